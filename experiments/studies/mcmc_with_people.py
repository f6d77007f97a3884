"""A run of forced choices is a Markov chain that samples what a person believes."""

import itertools
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.io.results import to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import function_tasks as tasks
from memory.functions import ChoiceChains, Continuous, Discrete, modes, summarise
from memory.functions.catalogue import beliefs, group_probabilities
from memory.functions.curves import Curves
from memory.functions.episodes import Episode
from memory.functions.gaussian import PriorLearner

_X, _SERIES = np.linspace(0, 1, tasks.DOTS), ("airline", "mauna", "gas", "call-centre", "radio")
_LINES = {"intercept": Continuous(-0.5, 1.5, 0.14), "slope": Continuous(-1.5, 1.5, 0.21)}
_STARTS = [{"intercept": a, "slope": b} for a, b in ((0.12, 0.92), (0.1, -0.94), (0.58, -0.28))]
_SLOPES, _SPREADS = (0.5, 1.0, -0.5, -1.0), {"low": (0.05, 0.025), "high": (0.3, 0.15)}
_TRAINING, _TRIALS, _THESIS_R_HAT, _SHOWN = 25, 240, 2.0, (-1.0, "high")


class MCMCWithPeople(Study):
    """Chains over kernel structures and over the parameters of a line, with simulated people."""

    patterns: int = setting(6, "generated series, and people in each group", ge=3, le=100)
    choices: int = setting(1500, "choices about each series, over all people", ge=120, le=100_000)

    title: ClassVar[str] = "MCMC with people: sampling from a mind"
    question: ClassVar[str] = (
        "On each trial a person chooses between the last winner and a new proposal. The winners "
        "then form a sample of what they believe. Does that sample show the structure behind a "
        "series, and the spread of some lines that they were taught?"
    )
    account: ClassVar[str] = (
        "Choosing in proportion to belief is Barker's acceptance rule, so the chain converges to "
        "the chooser's posterior: here the compositional learner's over 14 structures, or the "
        "Bayesian prediction for a new line after 25 examples."
    )
    original: ClassVar[str] = (
        "From the thesis: the eight groups of table 4.1, three chains of 80 choices with their "
        "starts and proposals, exclusion at an R-hat of 2, and people's values. From Schulz: "
        "chains over structures on generated and real series."
    )
    reconstruction: ClassVar[str] = (
        "The series are ours: draws from the prior, and where present 32 months of five real ones. "
        "Simulated people choose between structures, and not between pictures of their endings. "
        "Proposals are reflected at the bounds. Modes are found for one group only. "
        f"{tasks.CRITERION}"
    )
    citation: ClassVar[str] = f"Sanborn & Griffiths (2008); {tasks.SCHULZ}; {tasks.THESIS}, ch. 4."

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed)
        people, draws = self._lines(rng)
        own = draws[(draws["taught"] == _SHOWN[0]) & (draws["spread"] == _SHOWN[1])]
        found = modes(own[list(_LINES)], seed=seed)
        return tasks.tree_of(
            structures=self._structures(rng), people=people, draws=own, modes=found
        )

    def _structures(self, rng: np.random.Generator) -> pd.DataFrame:
        learner = PriorLearner(prior="compositional")
        stack, names = learner.hypotheses.stack, learner.groups
        nothing = np.arange(0), np.empty((self.patterns, 0)), 1.0
        made, heights = Curves(learner.hypotheses, _X).draw(np.log(stack.weight), *nothing, rng)
        heights += rng.normal(0, 0.05, heights.shape)
        series = [
            ("generated", names[stack.group[h]], y) for h, y in zip(made, heights, strict=True)
        ]
        if bnp.data.is_present("lloyd2014"):
            real = bnp.data.get("lloyd2014")["trials"].groupby("series")["y"]
            months = (real.get_group(name).to_numpy()[: len(_X)] for name in _SERIES)
            series += [("real", "", (y - y.min()) / np.ptp(y)) for y in months]
        episodes = [Episode.asking(_X, y, _X[:1]) for *_, y in series]
        posteriors, rows = group_probabilities(learner, beliefs(learner, episodes))[:, 0], []
        for number, ((source, truth, _), posterior) in enumerate(
            zip(series, posteriors, strict=True)
        ):
            belief = dict(zip(names, np.log(np.maximum(posterior, 1e-300)), strict=True))
            chains = ChoiceChains({"structure": Discrete(names)}, seed=int(rng.integers(2**32)))
            chains.simulate(lambda structure, own=belief: own[structure], self.choices)
            visits = summarise(chains).draws["structure"].value_counts(normalize=True)
            columns = {
                "posterior": posterior,
                "visits": visits.reindex(names, fill_value=0).to_numpy(),
            }
            labels = {"series": number, "source": source, "true": np.array(names) == truth}
            rows.append(pd.DataFrame({"structure": names} | columns | labels))
        return pd.concat(rows, ignore_index=True)

    def _lines(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        people, draws = [], []
        for slope, (spread, sds), _ in itertools.product(
            _SLOPES, _SPREADS.items(), range(self.patterns)
        ):
            belief = _predictive(rng.normal((0.5 - slope / 2, slope), sds, (_TRAINING, 2)))
            chains = ChoiceChains(dict(_LINES), seed=int(rng.integers(2**32)), starts=_STARTS)
            found = summarise(chains.simulate(belief, _TRIALS), limit=_THESIS_R_HAT)
            group, kept = {"taught": slope, "spread": spread}, found.draws
            measures = {"slope": kept["slope"].mean(), "intercept_sd": kept["intercept"].std()}
            checks = {"converged": found.converged, "acceptance": found.acceptance}
            people.append(group | measures | checks)
            draws += [kept.assign(**group)] * found.converged
        return pd.DataFrame(people), pd.concat(draws, ignore_index=True)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        structures, found = to_frame(results["structures"]), []
        for source, own in structures.groupby("source"):
            claim = (
                f"On {source} series, people's chains match the model's posterior. Their "
                "correlation."
            )
            match = own["visits"].corr(own["posterior"])
            verdict = match, match > 0.9, np.nan, "The chains are too short."
            found.append(tasks.judged(f"posterior/{source}", claim, "compositional", *verdict))
        claim = "Chains favour the structure that made the series. Its share of visits minus 1/14."
        lead = (
            structures["visits"][structures["true"].astype(bool)]
            - 1 / structures["structure"].nunique()
        )
        found.append(tasks.advantage("true-structure", claim, "compositional", lead))

        people, model = to_frame(results["people"]), "Bayesian prediction of a line"
        contrasts = {
            "direction": (
                "Chains lean the way that was taught. The mean slope after rising lines minus that "
                "after falling ones.",
                ("slope", "taught > 0", "taught < 0", 0.35),
            ),
            "steepness-of-falling-lines": (
                "Steeper falling lines give steeper chains. The mean slope after −0.5 minus "
                "after −1.",
                ("slope", "taught == -0.5", "taught == -1", 0.24),
            ),
            "steepness-of-rising-lines": (
                "Rising lines give the reverse, against the thesis's prediction. The mean slope "
                "after 0.5 minus after 1.",
                ("slope", "taught == 0.5", "taught == 1", 0.24),
            ),
            "variability": (
                "Varied training gives wider chains. A person's SD of the intercept after high "
                "variance minus after low.",
                ("intercept_sd", "spread == 'high'", "spread == 'low'", 0.05),
            ),
        }
        for name, (claim, (measure, first, second, human)) in contrasts.items():
            gain = tasks.difference(people.query(first)[measure], people.query(second)[measure])
            found.append(tasks.advantage(name, claim, model, gain, human))
        count = (results["modes"]["weight"] >= 0.05).sum().item()
        claim = (
            "A group's draws have several modes. Those with 5% of the draws, after steep, varied "
            "falling lines."
        )
        why_not = "The ideal learner believes in one family of lines."
        return [*found, tasks.judged("several-modes", claim, model, count, count > 1, 5, why_not)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, ((left, middle, right),) = new_figure(1, 3, 3.2)
        structures, people, draws, found = (
            to_frame(results[name]) for name in ("structures", "people", "draws", "modes")
        )
        for (source, own), colour in zip(
            structures.groupby("source"), (BLUE, ORANGE), strict=False
        ):
            left.plot(own["posterior"], own["visits"], ".", color=colour, label=f"{source} series")
        left.set(xlabel="posterior of a structure", ylabel="share of visits")
        for (spread, own), shift, colour in zip(
            people.groupby("spread"), (-0.05, 0.05), (BLUE, ORANGE), strict=True
        ):
            middle.plot(
                own["taught"] + shift, own["slope"], ".", color=colour, label=f"{spread} variance"
            )
        middle.set(xlabel="slope taught", ylabel="a person's mean slope")
        for ax in (left, middle):
            ax.axline((0, 0), slope=1, color=GREY, lw=0.5)
            ax.legend(frameon=False, fontsize=8)
        right.plot(draws["intercept"], draws["slope"], ".", color=GREY, ms=2)
        spreads = found["slope_sd"], found["intercept_sd"]
        right.errorbar(found["intercept"], found["slope"], *spreads, "o", color=INK)
        right.set(xlabel="intercept", ylabel="slope", xlim=(-0.5, 1.5), ylim=(-1.5, 1.5))
        kept, accepted = people[["converged", "acceptance"]].mean()
        caption = (
            f"Left: chains over structures. Middle: chains over lines, of which {kept:.0%} had an "
            f"R-hat below 2, with {accepted:.0%} of proposals chosen (people: 51% and 39%). "
            "Right: the draws after steep, varied falling lines, and their modes."
        )
        if not found["converged"].all():
            caption += " The mixture's own chains disagree, so those are rough."
        return [Panel("What the chains recover", caption, figure)]


def _predictive(lines: np.ndarray) -> Callable[..., float]:
    """The log density of a new line, up to a constant: Student's t in each parameter."""
    count, centre = len(lines), lines.mean(axis=0)
    squares = (1 + 1 / count) * count * lines.var(axis=0)
    return lambda **line: -count / 2 * np.log1p((list(line.values()) - centre) ** 2 / squares).sum()
