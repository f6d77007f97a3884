"""After three functions of one kind, a few points are enough to expect a fourth."""

import itertools
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bnp.gp.kernels import OrnsteinUhlenbeck
from bnp.io.results import to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, INK, heatmap, new_figure
from experiments.studies import function_tasks as tasks
from experiments.studies import transfer_tasks as transfer
from memory.functions.catalogue import values_for
from memory.functions.classification import classify
from memory.functions.curves import Curves
from memory.functions.noise import PEOPLE
from memory.functions.transfer import Hierarchical

GROUPS = {
    "Lin 1": transfer.line(0.02, 0.35, 0.47),
    "Lin 2": transfer.line(0.02, 0.7, -0.47),
    "Cos 1": transfer.cosine(0.05, 0.1),
    "Cos 2": transfer.cosine(0.05, 0.04),
    "OU 1": transfer.level(OrnsteinUhlenbeck(0.01, 1.0)),
    "OU 2": transfer.level(OrnsteinUhlenbeck(0.08, 1.0)),
}
_TYPES, _BLOCKS, _GUESSED = ("Lin", "Cos", "OU"), 3, 10
_TRAINING, _TESTED = np.linspace(0.05, 0.95, 32), np.linspace(0.25, 0.95, 20)
_GIVEN = {1: ([0.2], [0.5]), 3: ([0.05, 0.1, 0.2], [0.475, 0.525, 0.5])}
# People's share of right choices, and of extrapolations classified as the trained type.
_CHOSEN, _CLASSIFIED = {1: 53 / 93, 3: 35 / 99}, {1: 58 / 93, 3: 57 / 91}
_PARAMETERS = {
    "slope": ("Lin 1", "Lin 2", {1: 0.49, 3: 0.3}, "rising lines minus after falling ones"),
    "period": ("Cos 1", "Cos 2", {1: 0.13, 3: 0.0}, "slow cycles minus after fast ones"),
    "roughness": ("OU 2", "OU 1", {}, "strong wanders minus after weak ones"),
}


class FunctionTransfer(Study):
    """The hierarchical learner on the six groups of the thesis's chapter 5."""

    patterns: int = setting(24, "simulated people in each group", ge=3, le=200)
    points: Literal[1, 3] = setting(3, "dots shown of the new function")
    concentration: float = setting(1.0, "the learner's readiness for a new kind", ge=0.01, le=100)

    title: ClassVar[str] = "Transfer: what carries over to the next function?"
    question: ClassVar[str] = (
        "People learn three lines, cycles or rough wanders. They then see only a few dots of a new "
        "function, and choose or draw the rest. Do they carry over its type, and its parameters?"
    )
    account: ClassVar[str] = (
        "The learner caches each function that it has met, and expects the next to be like one of "
        "them. Three dots say little, so its extrapolation shows that expectation."
    )
    original: ClassVar[str] = (
        "The kernels of table 5.1, three training blocks with ten guesses each, the transfer dots, "
        "six options drawn through them, and people's values."
    )
    reconstruction: ClassVar[str] = (
        "The learner, its choice rule, and letting an option's intercept move to meet the dots. "
        "Blocks have 32 points and extrapolations 20, for 35 and 30. Simulated people draw one "
        "function from their posterior, with people's drawing errors. Types are recovered by "
        "greatest likelihood, as in the thesis, but under that model of errors. "
        f"{tasks.CRITERION}"
    )
    citation: ClassVar[str] = f"{tasks.THESIS}, ch. 5."

    def run(self, seed: int) -> xr.DataTree:
        rng, learner = np.random.default_rng(seed), Hierarchical(reuse="wholes")
        teacher = transfer.Generators(GROUPS, _TRAINING)
        orders = list(itertools.permutations(range(_BLOCKS)))
        turns = np.resize(orders, (self.patterns, _BLOCKS))
        blocks = np.concatenate([teacher.draw(name, _BLOCKS, rng)[turns] for name in GROUPS])
        log_priors, errors = transfer.trained(
            learner, _TRAINING, blocks, _GUESSED, self.concentration
        )

        given, heights = _GIVEN[self.points]
        x, count, shown = np.r_[given, _TESTED], len(blocks), np.arange(self.points)
        offers, mind = transfer.Generators(GROUPS, x, transfer.SHIFT), Curves(learner.hypotheses, x)
        options = np.stack([offers.draw(name, count, rng, heights) for name in GROUPS], axis=1)
        untrained = np.tile(learner.log_weights(values_for(learner, {})), (count, 1))
        chosen = [transfer.choices(mind, prior, options) for prior in (log_priors, untrained)]
        drawn = mind.draw(
            log_priors, shown, np.tile(heights, (count, 1)), transfer.SEEN_NOISE, rng
        )[1]
        drawn += PEOPLE.errors(x, count, rng)
        fits = classify(x, drawn, _TYPES, x_range=(0, 1), y_range=(0, 1))
        rough, rows = fits.sel(kernel="OU"), np.arange(count)
        people = {
            "group": np.repeat(list(GROUPS), self.patterns),
            "trained": chosen[0][rows, rows // self.patterns],
            "untrained": chosen[1][rows, rows // self.patterns],
            "log_change": np.log(errors[:, -1] / errors[:, 0]),
            "classified": fits["log_likelihood"].idxmax("kernel"),
            "converged": fits["converged"].all("kernel"),
            "slope": fits["slope"].sel(kernel="Lin"),
            "period": fits["period"].sel(kernel="Cos"),
            "roughness": np.log(rough["ou_variance"] / rough["ou_lengthscale"]),
        }
        curves = {"drawn": (("person", "x"), drawn), "chosen": (("person", "option"), chosen[0])}
        return tasks.tree_of(people=pd.DataFrame(people), curves=xr.Dataset(curves, {"x": x}))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        people, model = to_frame(results["people"]), "wholes"
        right = people["classified"] == people["group"].str.split().str[0]
        cases = {
            "chooses-the-trained-function": (
                "People choose the option of the type and parameters that they were trained on. "
                "Its share minus 1/6.",
                people["trained"] - 1 / 6,
                _CHOSEN[self.points] - 1 / 6,
            ),
            "more-than-without-training": (
                "They do so more than people without training. The difference in that share.",
                people["trained"] - people["untrained"],
                np.nan,
            ),
            "type-recovered": (
                "The trained type can be told from an extrapolation. The share classified rightly "
                "minus 1/3.",
                right - 1 / 3,
                _CLASSIFIED[self.points] - 1 / 3,
            ),
            "errors-fall": (
                "Errors fall over the blocks, by about a tenth in each, though every block shows a "
                "new function. The fall in log error from the first to the third.",
                -people["log_change"].groupby(people["group"]).mean(),
                np.nan,
            ),
        }
        groups = people.groupby("group")
        for name, (first, second, human, words) in _PARAMETERS.items():
            claim = f"Extrapolations keep the trained {name}. Its estimate after {words}."
            claim += "" if name == "slope" else " In people this was not significant."
            gain = tasks.difference(*(groups.get_group(group)[name] for group in (first, second)))
            cases[f"{name}-recovered"] = claim, gain, human.get(self.points, np.nan)
        reasons = {"errors-fall": "After 22 dots of a function, its prior hardly matters any more."}
        return [
            tasks.advantage(name, claim, model, values, human, reasons.get(name, ""))
            for name, (claim, values, human) in cases.items()
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        people, curves = to_frame(results["people"]), results["curves"]
        drawings, (axes,) = new_figure(1, len(GROUPS), 2.0, sharey=True)
        for ax, (group, own) in zip(axes, people.groupby("group", sort=False), strict=True):
            ax.plot(curves["x"], curves["drawn"][own.index[:6]].T, color=BLUE, lw=0.7)
            ax.plot(*_GIVEN[self.points], "o", color=INK, ms=3)
            ax.set(title=group, ylim=(-0.1, 1.1), xticks=(0, 0.5, 1))
        tables, ((left, right),) = new_figure(1, 2, 3.0, width_ratios=(2, 1))
        chosen = curves["chosen"].to_pandas().groupby(people["group"], sort=False).mean()
        heatmap(left, chosen.to_numpy(), GROUPS, GROUPS, "share")
        types = pd.crosstab(people["group"], people["classified"], normalize="index")
        types = types.reindex(index=list(GROUPS), columns=_TYPES, fill_value=0)
        heatmap(right, types.to_numpy(), GROUPS, _TYPES, "share")
        left.set(xlabel="option chosen", ylabel="training")
        right.set(xlabel="extrapolation classified as")
        caption = f"{people['converged'].mean():.0%} of the extrapolations' fits converged."
        return [
            Panel(
                "From the same dots", "Six extrapolations after each kind of training.", drawings
            ),
            Panel("Choices and recovered types", caption, tables),
        ]
