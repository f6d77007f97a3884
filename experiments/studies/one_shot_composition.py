"""From one example of two patterns and their offspring, people can sometimes apply the rule."""

import itertools
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

import bnp
from bnp.gp.algebra import Kernel
from bnp.gp.kernels import RBF, Linear, OrnsteinUhlenbeck, Periodic
from bnp.io.results import to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import INK, new_figure
from experiments.studies import function_tasks as tasks
from memory.functions.analyses import choice_rate
from memory.functions.curves import Curves
from memory.functions.hypotheses import Hypotheses, Hypothesis

_X, _PAIRS = np.linspace(0, 10, 51), list(itertools.combinations(range(3), 2))
_RESPONSES, _OBSERVERS = ("true", "other", "single"), ("rule", "resemblance")
# For each experiment: whether the third kernel is rough, whether the test has a new parent, whether
# parents are shown, and the thesis's estimates for the true composition and the other one.
_DESIGNS = {
    1: (False, False, True, 0.41, 0.25),
    2: (False, True, True, 0.32, 0.32),
    3: (True, True, True, 0.40, 0.28),
    4: (True, True, False, 0.28, 0.23),
}
_CLAIMS = {
    1: "With the same two parents, people choose the true composition over the other.",
    2: "With a new parent, and a smooth kernel among the three, they do not.",
    3: "With a new parent, and a rough kernel in its place, they do.",
    4: "With no parents shown, they do not.",
}
_LEAST = 0.1


class OneShotComposition(Study):
    """Two ideal observers on the four experiments of the thesis's chapter 6."""

    trials: int = setting(500, "trials in each experiment", ge=20, le=20_000)
    noise: float = setting(1.0, "the SD with which a point is seen", ge=0.01, le=100)

    title: ClassVar[str] = "One-shot composition: is it a sum or a product?"
    question: ClassVar[str] = (
        "People see two patterns and their offspring, which is their sum or product. Given two "
        "more parents, they choose the offspring among the sum, the product and each parent's "
        "own kind. Have they learned the operation, or do they pick whatever looks like the "
        "first offspring?"
    )
    account: ClassVar[str] = (
        "The rule observer infers the parents' kernels and the operation, and applies it to the "
        "new parents. The resemblance observer ignores parents, and looks for the first "
        "offspring's kernel again. Only the first can succeed with a new parent."
    )
    original: ClassVar[str] = (
        "The four designs, the linear, periodic and OU kernels, and people's estimates. With the "
        "data present, those are computed anew by the thesis's hierarchical binomial model."
    )
    reconstruction: ClassVar[str] = (
        "Both observers, which match probabilities, and their noise. The patterns were not "
        "recorded, so ours are new draws on 51 points. The thesis's RBF length scale of 0.1 "
        "would not look smooth on a range of 10, so we read it as a tenth of the range. A "
        f"preference counts from {_LEAST}."
    )
    citation: ClassVar[str] = f"{tasks.THESIS}, ch. 6."

    def run(self, seed: int) -> xr.DataTree:
        rng, rows = np.random.default_rng(seed), []
        minds = {rough: _mind(rough) for rough in (False, True)}
        for experiment, (rough, new_parent, parents, *_) in _DESIGNS.items():
            chances = self._choices(minds[rough], new_parent, parents, rng)
            for observer, own in zip(_OBSERVERS, chances, strict=True):
                shares = dict(zip(_RESPONSES, (*own.T[:2], own[:, 2:].sum(axis=1)), strict=True))
                rows.append(pd.DataFrame(shares).assign(experiment=experiment, observer=observer))
        people = pd.DataFrame(
            [(e, *design[3:]) for e, design in _DESIGNS.items()],
            columns=["experiment", *_RESPONSES[:2]],
        )
        if bnp.data.is_present("leonvillagra_oneshot"):
            experiments = bnp.data.get("leonvillagra_oneshot")["trials"].groupby("experiment")
            for response in _RESPONSES[:2]:
                rates = (choice_rate(own, response, 0.25, seed=seed) for _, own in experiments)
                people[response] = [rate.loc["population", "mean"] for rate in rates]
        return tasks.tree_of(choices=pd.concat(rows, ignore_index=True), people=people)

    def _choices(
        self, mind: Curves, new_parent: bool, parents: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """(observer, trial, option), for the true offspring, the other, and the two parents."""
        pair, operation = rng.integers(3, size=self.trials), rng.integers(2, size=self.trials)
        test = (pair + new_parent * rng.integers(1, 3, self.trials)) % 3
        old, new = np.array(_PAIRS)[pair].T, np.array(_PAIRS)[test].T
        offspring = [3 + 2 * pair + operation, 3 + 2 * test + operation, 4 + 2 * test - operation]
        kernels = np.concatenate([*old, *new, *offspring, *new])
        nothing = np.arange(0), np.empty((len(kernels), 0)), 1.0
        drawn = mind.draw(np.where(np.eye(9)[kernels], 0, -np.inf), *nothing, rng)[1]
        seen = drawn + rng.normal(0, self.noise, drawn.shape)
        evidence = mind.log_evidence(np.arange(len(_X)), seen, self.noise).reshape(
            9, self.trials, 9
        )
        first, second, third, fourth, example, *options = evidence

        def of_pairs(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            each = [
                np.logaddexp(one[:, a] + other[:, b], one[:, b] + other[:, a]) for a, b in _PAIRS
            ]
            return parents * np.transpose(each)[..., None]

        wholes = example[:, 3:]
        rule = logsumexp(of_pairs(first, second) + wholes.reshape(-1, 3, 2), axis=1, keepdims=True)
        expected = [(rule + of_pairs(third, fourth)).reshape(-1, 6), wholes]
        # An option is the offspring, or else a draw from any of the nine kernels.
        odds = np.array([own[:, 3:] - logsumexp(own, axis=1, keepdims=True) for own in options])
        return softmax([logsumexp(own + odds, axis=-1).T for own in expected], axis=-1)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        people, found = to_frame(results["people"]).set_index("experiment"), []
        for (experiment, observer), own in to_frame(results["choices"]).groupby(
            ["experiment", "observer"]
        ):
            lead, prefer = own["true"] - own["other"], experiment in (1, 3)
            why_not = (
                "It has no preference." if prefer else "It prefers the true one, unlike people."
            )
            human = people["true"][experiment] - people["other"][experiment]
            verdict = lead.mean(), (lead.mean() > _LEAST) == prefer, human, why_not, lead.sem()
            claim = f"{_CLAIMS[experiment]} The difference between their shares."
            found.append(
                tasks.judged(f"experiment-{experiment}/{observer}", claim, observer, *verdict)
            )
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, (axes,) = new_figure(1, len(_DESIGNS), 2.9, sharey=True)
        people = to_frame(results["people"]).set_index("experiment")
        for ax, (experiment, own) in zip(
            axes, to_frame(results["choices"]).groupby("experiment"), strict=True
        ):
            shares = own.groupby("observer", sort=False)[list(_RESPONSES)].mean().T
            tasks.grouped_bars(ax, shares, title=f"experiment {experiment}")
            rates = people.loc[experiment]
            ax.plot([*rates, 1 - rates.sum()], "D", color=INK, mfc="white", label="people")
        axes[0].set_ylabel("share of choices")
        tasks.legend_below(figure)
        caption = "The true composition, the other one, and the two single kernels together."
        return [Panel("Observers against people", caption, figure)]


def _mind(rough: bool) -> Curves:
    """Three base kernels, and then the sum and the product of each pair."""
    third = OrnsteinUhlenbeck(1.0, 2 * 3.0**2) if rough else RBF(1.0, 1.0)
    kernels: list[Kernel] = [Linear(1.0, 2.0), Periodic(1.0, 1.0, 2.0), third]
    kernels += [k for a, b in _PAIRS for k in (kernels[a] + kernels[b], kernels[a] * kernels[b])]
    each = [Hypothesis(str(k), k, trend=(0.0,) * 3, spread=(0.0,) * 3) for k in kernels]
    return Curves(Hypotheses(each, {hypothesis.group: 0.0 for hypothesis in each}), _X)
