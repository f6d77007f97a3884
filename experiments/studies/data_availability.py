"""With fewer examples at hand, extrapolation falls back on the prior."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

import bnp
from bnp.io.results import to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREEN, INK, ORANGE, new_figure
from experiments.studies import function_tasks as tasks
from memory.functions.catalogue import values_for
from memory.functions.curves import Curves
from memory.functions.gaussian import Types

_STEPS = np.arange(1, 81)
_X, _TRAINED, _NOISE = np.linspace(0, 1, len(_STEPS)), 40, 0.05
_RAW = {"linear": _STEPS, "quadratic": _STEPS**2, "periodic": np.sin(np.pi * (_STEPS / 16 + 1.5))}
FUNCTIONS = {name: 0.25 + 0.5 * (y - y.min()) / np.ptp(y) for name, y in _RAW.items()}
_MEMORIES, _SPARSE = np.array([1, 5, 10, 20, 40]), 10
_TEST = np.arange(_TRAINED, len(_X))
# The share of people in the thesis whose condition was recovered.
_RECOVERED = {"linear": 65 / 108, "quadratic": 46 / 106, "periodic": 41 / 108}


class DataAvailability(Study):
    """The prior over function types, given all 40 training points or only the last few."""

    patterns: int = setting(30, "simulated people for each function and memory", ge=3, le=500)
    simplicity: float = setting(1.0, "1 is the prior of Lucas et al., and 0 flat", ge=-10, le=20)

    title: ClassVar[str] = "Data availability: does it help to keep the dots on the screen?"
    question: ClassVar[str] = (
        "People extrapolate better from a scatterplot than after trial-by-trial training. Is that "
        "the picture, or only that the earlier points are still there to see?"
    )
    account: ClassVar[str] = (
        "One learner serves both. When points vanish it has only the last few, and its prior for "
        "rising lines wins. So the number of points in use can be read back from an extrapolation."
    )
    original: ClassVar[str] = (
        "The three functions, 40 training and 40 test points, the priors of table 3.2, a noise "
        "SD of 0.05, memories of 1, 5, 10, 20 or 40 points, and calling a person sparse if 10 or "
        "fewer fit best. People's values are the thesis's; Preda's sample is classified where "
        "present."
    )
    reconstruction: ClassVar[str] = (
        "Simulated people draw one function from their posterior and add white noise. The formulae "
        "are those of Preda's code. Hyperparameters are averaged over a grid, and the periodic "
        f"type's prior weight is ours. {tasks.CRITERION}"
    )
    citation: ClassVar[str] = f"León-Villagrá, Preda & Lucas (2018), CogSci; {tasks.THESIS}, ch. 3."

    def run(self, seed: int) -> xr.DataTree:
        rng, learner = np.random.default_rng(seed), Types()
        mind = Curves(learner.hypotheses, _X)
        log_prior = learner.log_weights(values_for(learner, {"simplicity": self.simplicity}))
        people, curves = [], []
        for function, y in FUNCTIONS.items():
            for memory in _MEMORIES:
                kept = np.arange(_TRAINED - memory, _TRAINED)
                drawn = mind.draw(
                    log_prior, kept, np.tile(y[kept], (self.patterns, 1)), _NOISE, rng
                )
                curves.append(
                    drawn[1][:, _TEST] + rng.normal(0, _NOISE, (self.patterns, len(_TEST)))
                )
                labels = {"source": "simulated", "function": function, "memory": memory}
                people += [labels | {"sparse": memory <= _SPARSE}] * self.patterns
        if bnp.data.is_present("preda2017"):
            tests = bnp.data.get("preda2017")["trials"].query("phase == 'test'")
            for (_, function, shown), own in tests.groupby(
                ["participant", "function", "presentation"]
            ):
                curves.append(own["response"].to_numpy()[None])
                labels = {"source": "people", "function": function, "memory": np.nan}
                people.append(labels | {"sparse": shown != "scatter_fullmem"})
        table, answers = pd.DataFrame(people), np.concatenate(curves)
        for function, rows in table.groupby("function").indices.items():
            y = FUNCTIONS[str(function)]
            table.loc[rows, "error"] = np.abs(answers[rows] - y[_TEST]).mean(axis=1)
            table.loc[rows, "recovered"] = _likeliest_memory(mind, log_prior, y, answers[rows])
        drawn = xr.Dataset({"answer": (("person", "x"), answers)}, {"x": _X[_TEST]})
        return tasks.tree_of(people=table, answers=drawn)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        everyone = to_frame(results["people"]).astype({"sparse": bool})
        everyone["right"] = (everyone["recovered"] <= _SPARSE) == everyone["sparse"]
        people = everyone[everyone["source"] == "simulated"]

        def contrast(name: str, claim: str, first: str, second: str, human: float) -> Effect:
            errors = (
                people.query(f"memory in (5, 40) and {own}")["error"] for own in (first, second)
            )
            return tasks.advantage(name, claim, "types", tasks.difference(*errors), human)

        claim = "Errors are larger when points vanish. The mean error with 5 points minus with 40."
        found = [contrast("availability", claim, "sparse", "not sparse", 0.09)]
        for function, human in (("periodic", 0.13), ("quadratic", 0.03)):
            claim = (
                f"The {function} function is harder than the line. The difference in mean error."
            )
            kinds = f"function == '{function}'", "function == 'linear'"
            found.append(contrast(f"{function}-is-harder", claim, *kinds, human))
        for (source, function), own in everyone.groupby(["source", "function"], sort=False):
            claim = (
                f"Whether points vanished can be told from a {function} extrapolation. The mean of "
                "the two conditions' rates of correct classification, minus a half."
            )
            rates = own.groupby("sparse")["right"]
            lead, error = rates.mean().mean() - 0.5, np.sqrt((rates.sem() ** 2).sum()) / 2
            why_not = (
                "The memories predict too alike, or not as people answer. The thesis classified "
                f"{_RECOVERED[function]:.0%} of its people correctly."
            )
            model = "types, on " + ("Preda's people" if source == "people" else "simulated people")
            verdict = lead, lead > 2 * error, np.nan, why_not, error
            found.append(tasks.judged(f"condition/{function}-{source}", claim, model, *verdict))
        claim = "The number of points in use can be recovered. Its rank correlation with the truth."
        match = people["memory"].corr(people["recovered"], method="spearman")
        holds, why_not = match > 2 / np.sqrt(len(people)), "The memories predict too alike."
        return [
            *found,
            tasks.judged("memory-recovered", claim, "types", match, holds, np.nan, why_not),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        people, answers = to_frame(results["people"]), results["answers"]["answer"].to_numpy()
        shown = people[people["memory"].isin([5, 40]) | people["memory"].isna()]
        sources = shown.groupby("source", sort=False)
        figure, axes = new_figure(
            len(sources), 3, 0.6 + 2.3 * len(sources), sharex=True, sharey=True
        )
        for row, (source, own) in zip(axes, sources, strict=True):
            for ax, (function, y) in zip(row, FUNCTIONS.items(), strict=True):
                ax.axvspan(0, _X[_TRAINED - 1], color=GREEN)
                for sparse, colour, label in (
                    (1, ORANGE, "points vanish"),
                    (0, BLUE, "points stay"),
                ):
                    rows = own.index[(own["function"] == function) & (own["sparse"] == sparse)]
                    ax.plot(_X[_TEST], answers[rows[:10]].T, color=colour, lw=0.4, alpha=0.5)
                    ax.plot(_X[_TEST], np.median(answers[rows], axis=0), colour, lw=2, label=label)
                ax.plot(_X, y, ":", color=INK, label="function")
                ax.set(title=f"{function}, {source}", ylim=(0, 1.1))
        tasks.legend_below(figure)
        caption = (
            "Up to ten extrapolations and their group's median. Simulated people keep 5 points "
            "when points vanish. Training is shaded."
        )
        return [Panel("Extrapolations", caption, figure)]


def _likeliest_memory(
    mind: Curves, log_prior: np.ndarray, y: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """For each extrapolation, the k that maximises p(answers | the last k training points)."""
    scores = []
    for memory in _MEMORIES:
        points = np.arange(_TRAINED - memory, len(_X))
        kept = np.tile(y[points[:memory]], (len(answers), 1))
        both = mind.log_evidence(points, np.hstack([kept, answers]), _NOISE)
        alone = mind.log_evidence(points[:memory], kept[:1], _NOISE)
        scores.append(logsumexp(log_prior + both, axis=1) - logsumexp(log_prior + alone))
    return _MEMORIES[np.argmax(scores, axis=0)]
