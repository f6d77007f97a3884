"""People extrapolate, roughly along straight lines, and learn simple functions first."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.io.results import to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import GREEN, GREY, INK, PALETTE, new_figure
from experiments.stimuli import KINDS, matched_patterns
from experiments.studies import function_tasks as tasks
from memory.functions.catalogue import beliefs, learner_named
from memory.functions.episodes import Episode

FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: 2.2 * x + 30,
    "exponential": lambda x: 200 * (1 - np.exp(-x / 25)),
    "quadratic": lambda x: 210 - (x - 50) ** 2 / 12,
}
TRAINED, TESTED = np.linspace(30, 70, 20), np.linspace(0, 100, 26)
_WIDTH, _HEIGHT, _BLOCKS = 100, 250, 10
_PRIORS = ("compositional", "spectral-mixture")
_LEAST_SLOPE, _LEAST_BIAS = 0.5, 5.0


class Extrapolation(Study):
    """Rules, associative learners and Gaussian processes beyond the range of their training."""

    learners: tuple[str, ...] = setting(
        ("polynomial", "alm", "exam", "pole", "network", "types"), "the learners to compare"
    )
    patterns: int = setting(24, "functions of each kind learned trial by trial", ge=3, le=200)

    title: ClassVar[str] = "Extrapolation: what is learned beyond the examples?"
    question: ClassVar[str] = (
        "People learn which response goes with each of some magnitudes, and are then tested on "
        "smaller and larger ones. Do they repeat the nearest response, follow a rule, or do "
        "something between? And which functions do they learn fastest?"
    )
    account: ClassVar[str] = (
        "ALM only associates, so it levels off outside its training. EXAM adds a line through the "
        "nearest associations. A rule extrapolates perfectly if it is the right one. Bayesian "
        "learners are quickest on the functions that their prior expects."
    )
    original: ClassVar[str] = (
        "DeLosh's three functions, with 200 trials on 20 inputs from 30 to 70 and tests from 0 to "
        "100, as a third party reports them. People's values are that party's reading of a figure."
    )
    reconstruction: ClassVar[str] = (
        "Parameters are our typical values, not the paper's, and none is fitted. Bayesian learners "
        "remember the last block, which holds every input once. Carroll's finding is tested on the "
        "first block of DeLosh's design. The compositional and spectral functions are our own "
        f"draws, met at {tasks.DOTS} inputs in one random order. {tasks.CRITERION}"
    )
    citation: ClassVar[str] = (
        f"Carroll (1963); DeLosh, Busemeyer & McDaniel (1997); {tasks.SCHULZ}."
    )

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed)
        x = np.concatenate([rng.permutation(TRAINED) for _ in range(_BLOCKS)])
        at, first = np.r_[x[: len(TRAINED)], TESTED], np.arange(len(TRAINED))
        seen = np.r_[first, np.full(len(TESTED), len(x))]
        episodes = [
            Episode.asking(x / _WIDTH, f(x) / _HEIGHT, at / _WIDTH)._replace(seen=seen)
            for f in FUNCTIONS.values()
        ]
        rows = []
        for name in dict.fromkeys(self.learners):
            memory = len(TRAINED) if learner_named(name).uncertain else None
            means = beliefs(learner_named(name, memory), episodes, len(episodes)).mean * _HEIGHT
            rows += [
                pd.DataFrame({"x": at, "response": own, "test": seen == len(x)}).assign(
                    learner=name, function=function
                )
                for function, own in zip(FUNCTIONS, means, strict=True)
            ]
        if bnp.data.is_present("delosh1997"):
            means = bnp.data.get("delosh1997")["trials"].drop(columns="participant")
            rows.append(means.assign(learner="people", test=True))
        return tasks.tree_of(delosh=pd.concat(rows, ignore_index=True), learning=self._learn(rng))

    def _learn(self, rng: np.random.Generator) -> xr.Dataset:
        dots = tasks.dotted(np.concatenate(matched_patterns(self.patterns, rng)))
        order = rng.permutation(tasks.DOTS)
        episodes = [Episode.one_by_one(x[order], y[order]) for x, y in dots]
        errors = [tasks.misses(beliefs(prior, episodes).mean, episodes) for prior in _PRIORS]
        shaped = np.abs(errors).reshape(len(_PRIORS), len(KINDS), self.patterns, -1)
        coords = {"prior": list(_PRIORS), "kind": list(KINDS)}
        return xr.Dataset({"error": (("prior", "kind", "pattern", "trial"), shaped)}, coords)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        trials = to_frame(results["delosh"])
        measured = {str(name): measures(own) for name, own in trials.groupby("learner", sort=False)}
        people, found = measured.pop("people", {}), []
        for name, (claim, least, why_not) in _CLAIMS.items():
            for learner, values in measured.items():
                verdict = values[name], values[name] > least, people.get(name, np.nan), why_not
                found.append(tasks.judged(f"{name}/{learner}", claim, learner, *verdict))
        claim = (
            "Compositional functions are learned more easily. The mean error on spectral functions "
            "minus that on compositional ones, as a share of the range."
        )
        errors = results["learning"]["error"].mean("trial")
        for prior in _PRIORS:
            gain = errors.sel(prior=prior).diff("kind")
            found.append(tasks.advantage(f"compositional-is-easier/{prior}", claim, prior, gain))
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        tests = to_frame(results["delosh"]).query("test")
        figure, (axes,) = new_figure(1, 3, 3.4, sharey=True)
        for ax, (function, f) in zip(axes, FUNCTIONS.items(), strict=True):
            ax.axvspan(TRAINED[0], TRAINED[-1], color=GREEN)
            ax.plot(TESTED, f(TESTED), ":", color=GREY, label="function")
            own = tests[tests["function"] == function].groupby("learner", sort=False)
            for number, (learner, points) in enumerate(own):
                style = {"color": PALETTE[number % len(PALETTE)], "lw": 1.2}
                if learner == "people":
                    style = {"color": INK, "marker": "o", "ms": 2.5, "lw": 0}
                ax.plot(points["x"], points["response"], label=learner, **style)
            ax.set(title=function, xlabel="input", ylim=(-10, 270))
        axes[0].set_ylabel("mean response")
        tasks.legend_below(figure)

        learning, (axes,) = new_figure(1, 2, 2.8, sharey=True)
        errors = results["learning"]["error"].mean("pattern")
        for ax, prior in zip(axes, _PRIORS, strict=True):
            for kind, colour in zip(KINDS, PALETTE, strict=False):
                curve = errors.sel(prior=prior, kind=kind)
                ax.plot(1 + curve["trial"], curve, color=colour, label=f"{kind} functions")
            ax.set(title=f"{prior} learner", xlabel="trial")
        axes[0].set(ylabel="absolute error", ylim=(0, None))
        tasks.legend_below(learning)
        return [
            Panel("Beyond the training range", "Training covered the shaded range.", figure),
            Panel("Learning trial by trial", "Each input is met once, in random order.", learning),
        ]


_CLAIMS = {
    "extrapolates": (
        "People carry a line on beyond their training. Their slope outside it over the true slope; "
        f"it counts from {_LEAST_SLOPE}.",
        _LEAST_SLOPE,
        "It levels off outside the training range.",
    ),
    "overestimates-the-quadratic": (
        "They carry a parabola on too straight. The mean response minus the truth outside the "
        f"training range; it counts from {_LEAST_BIAS:g}.",
        _LEAST_BIAS,
        "It finds the parabola, or falls even faster.",
    ),
    "underestimates-the-line": (
        "They answer too low on both sides of a line. The truth minus the mean response, on the "
        f"side where that is smaller; it counts from {_LEAST_BIAS:g}.",
        _LEAST_BIAS,
        "Nothing in this learner pulls both ends downward.",
    ),
    "simple-first": (
        "A line is learned faster than a parabola (Carroll). The mean error in the first block on "
        "the parabola minus that on the line, each over its function's SD.",
        0.0,
        "It has no preference for lines.",
    ),
}


def measures(trials: pd.DataFrame) -> dict[str, float]:
    """The value of each claim, for one learner or for people."""
    truth = trials.apply(lambda row: FUNCTIONS[row["function"]](row["x"]), axis=1)
    side = np.sign(trials["x"] - trials["x"].clip(TRAINED[0], TRAINED[-1]))
    trials = trials.assign(error=trials["response"] - truth, side=side)
    outside = trials[trials["side"] != 0]
    line = outside[outside["function"] == "linear"].groupby("side")
    slopes = [np.polyfit(own["x"], own["response"], 1)[0] for _, own in line]
    early = trials[~trials["test"].astype(bool)]
    effort = {
        name: early["error"][early["function"] == name].abs().mean() / f(TRAINED).std()
        for name, f in FUNCTIONS.items()
    }
    return {
        "extrapolates": float(np.mean(slopes) / np.diff(FUNCTIONS["linear"](np.arange(2)))[0]),
        "overestimates-the-quadratic": outside["error"][outside["function"] == "quadratic"].mean(),
        "underestimates-the-line": -line["error"].mean().max(),
        "simple-first": effort["quadratic"] - effort["linear"],
    }
