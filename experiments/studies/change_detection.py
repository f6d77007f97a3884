"""A change is easier to see in a compositional pattern."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.fitting.display_model import SCHULZ_2017
from bnp.gp.observer import LEAST_NOISE
from bnp.gp.patterns import dots_on, with_swaps
from bnp.io.results import from_frame, to_frame
from bnp.runtime import seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, INK, new_figure
from experiments.stimuli import KINDS, study_patterns
from experiments.studies import display_tasks as tasks

_DOTS = 50
_MOVED = (4, 8, 16)
_OBSERVERS = {"same-function": "same function", "recall-and-compare": "recall and compare"}


class ChangeDetectionStudy(Study):
    """Accuracy of both observers, under each prior, when some dots swap heights."""

    patterns: int = setting(200, "generated patterns of each kind", ge=6, le=1000)
    noise: float = setting(1.0, "the same-function observer's noise SD", ge=LEAST_NOISE, le=4)
    memory_noise: float = setting(
        1.5, "recall-and-compare's noise SD in memory", ge=LEAST_NOISE, le=4
    )

    title: ClassVar[str] = "Change detection: does structure reveal a change?"
    question: ClassVar[str] = (
        "A display of dots appears for a second, vanishes, and comes back. Did any dots move? "
        "People are better at this when the dots lie on a compositional pattern than on a "
        "spectral one that is just as regular by other measures. What kind of observer has that "
        "advantage?"
    )
    account: ClassVar[str] = (
        "The observer takes dots for noisy samples of a function, and has a Gaussian-process "
        "prior over functions. A compositional prior expects sums and products of three parts: "
        "lines, smooth curves and repeating patterns. Its rivals expect only smoothness (RBF), "
        "or any mixture of frequencies (spectral).\n\n"
        "The same-function observer holds a noisy copy of each display and asks whether one "
        "function made both, or two functions one each. Both answers have closed forms, which it "
        "sums over kernels before taking their ratio.\n\n"
        "But a few moved dots are not a new function, and a prior that fits a pattern well does "
        "little to reveal them. So we add a second observer, recall and compare. It stores the "
        "first display with much noise, uses the prior to clean that memory up, and measures its "
        "distance from the second display. Here a better prior means a better memory."
    )
    original: ClassVar[str] = (
        "The task, in which a change swaps the heights of some dots; the same-function observer; "
        "and the finding that changes are easier to detect in compositional displays."
    )
    reconstruction: ClassVar[str] = (
        "The noisy copies, the recall-and-compare observer, the 50 dots and the sizes of change "
        "are ours. Accuracy is the mean of the hit and correct-rejection rates, with the "
        f"criterion at the mean of the observer's statistic. {tasks.ABOUT_STIMULI}"
    )
    citation: ClassVar[str] = SCHULZ_2017

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed_for(seed, "change-detection"))
        patterns = study_patterns(self.patterns, rng)
        conditions = pd.DataFrame(
            [(moved, change) for moved in _MOVED for change in (0, 1)], columns=["moved", "change"]
        )
        trials = tasks.repeated(tasks.labels_of(patterns)).merge(conditions, how="cross")
        trials["study_display"] = trials["pattern"].astype(str)
        trials["test_display"] = trials["study_display"] + (
            "-" + trials.index.to_series().astype(str)
        ).where(trials["change"] == 1, "")
        displays = {
            str(n): dots_on(pattern, _DOTS) for n, pattern in enumerate(patterns["height"].values)
        }
        for trial in trials[trials["change"] == 1].itertuples():
            displays[trial.test_display] = with_swaps(
                displays[trial.study_display], trial.moved, rng
            )

        scored = []
        for (observer, name), noise in zip(
            _OBSERVERS.items(), (self.noise, self.memory_noise), strict=True
        ):
            for prior, label in tasks.PRIORS.items():
                fix = {"noise": noise, "criterion": 0.0}
                yes = tasks.predictions(
                    "change-detection", trials, displays, fix, prior=prior, observer=observer
                )
                scored.append(
                    trials.assign(
                        observer=f"{name}, {label}", score=np.where(trials["change"], yes, 1 - yes)
                    )
                )
        groups = {"patterns": patterns, "accuracy": from_frame(pd.concat(scored), "row")}
        examples = (
            trials.query("moved == 8 and change == 1 and source == 'generated'")
            .groupby("kind")
            .head(2)
        )
        shown = [
            [displays[name][1] for name in pair]
            for pair in examples[["study_display", "test_display"]].values
        ]
        groups["examples"] = xr.Dataset(
            {"height": (("example", "order", "dot"), shown)},
            {"kind": ("example", list(examples["kind"]))},
        )
        if bnp.data.is_present("rouder2008"):
            fitted = bnp.predict(bnp.fit("change-detection-slots", "rouder2008", seed=seed))
            rates = fitted.groupby(["set_size", "change"], as_index=False)[
                ["response", "predicted"]
            ].mean()
            groups["rouder2008"] = from_frame(rates, "row")
        return xr.DataTree.from_dict(groups)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        effects = _advantages(results)
        if "rouder2008" in results:
            rates = to_frame(results["rouder2008"]).set_index(["change", "set_size"])
            accuracy = (rates.loc[1] + 1 - rates.loc[0]) / 2
            fall = accuracy.iloc[0] - accuracy.iloc[-1]
            claim = (
                "With separate items, accuracy falls as items are added. Accuracy with 2 minus "
                "with 8; it holds within 0.05."
            )
            model = "slots; fitted to Rouder et al.'s 23 people"
            holds = abs(fall["predicted"] - fall["response"]) < 0.05
            effects.append(
                Effect("set-size", claim, model, fall["predicted"], holds, human=fall["response"])
            )
        return effects

    def panels(self, results: xr.DataTree) -> list[Panel]:
        people = "People detect changes better in compositional displays than in spectral ones."
        panels = [
            _stimuli(results),
            _accuracy(results),
            tasks.advantage_panel(
                _advantages(results), "accuracy: compositional − spectral", people
            ),
        ]
        return [*panels, _people(results)] if "rouder2008" in results else panels


def _advantages(results: xr.DataTree) -> list[Effect]:
    return tasks.advantages(
        "compositional-advantage",
        "Changes are easier to detect in compositional displays. Accuracy, compositional minus "
        "spectral.",
        to_frame(results["accuracy"]),
        "For this observer the spectral patterns are the easier ones.",
    )


def _stimuli(results: xr.DataTree) -> Panel:
    figure, axes = new_figure(2, 4, 3.3)
    examples, x = results["examples"], np.linspace(0, 1, _DOTS)
    for pair, (before, after), kind in zip(
        axes.reshape(-1, 2), examples["height"].values, examples["kind"].values, strict=True
    ):
        tasks.draw_display(pair[0], (x, before), tasks.COLOURS[kind], "study")
        tasks.draw_display(pair[1], (x, after), tasks.COLOURS[kind], "test")
        pair[1].scatter(
            x[before != after], after[before != after], 60, "none", edgecolors=INK, lw=0.7
        )
    for row, kind in zip(axes, KINDS, strict=True):
        row[0].set_ylabel(kind)
    return Panel(
        "The stimuli",
        "Four trials on which 8 of 50 dots swap heights. The rings were not shown to the observer.",
        figure,
    )


def _accuracy(results: xr.DataTree) -> Panel:
    accuracy = to_frame(results["accuracy"]).query("source == 'generated'")
    figure, (axes,) = new_figure(1, 2, 3.2, sharey=True)
    for ax, name in zip(axes, _OBSERVERS.values(), strict=True):
        tasks.plot_means(
            ax, accuracy[accuracy["observer"] == f"{name}, compositional prior"], "moved", "score"
        )
        ax.axhline(0.5, ls=":", color=INK, lw=1)
        ax.set(title=name.capitalize(), xlabel="dots moved")
    axes[0].set_ylabel("accuracy")
    axes[0].legend(frameon=False)
    caption = (
        "Both observers with the compositional prior, on generated patterns. The dotted line is "
        "chance."
    )
    return Panel("Accuracy", caption, figure)


def _people(results: xr.DataTree) -> Panel:
    figure, (axes,) = new_figure(1, 2, 2.9, sharey=True)
    by_change = to_frame(results["rouder2008"]).groupby("change")
    for ax, (_, rates), title in zip(axes, by_change, ("False alarms", "Hits"), strict=True):
        ax.plot(rates["set_size"], rates["predicted"], color=BLUE, label="slots")
        ax.plot(rates["set_size"], rates["response"], "D", color=INK, mfc="white", label="people")
        ax.set(title=title, xlabel="items", xticks=rates["set_size"], ylim=(0, 1))
    axes[0].set_ylabel('P("change")')
    axes[0].legend(frameon=False)
    caption = (
        "Rouder et al. (2008) showed unrelated coloured squares, which have no structure to "
        "exploit. There a memory of about three slots, fitted to each person, is enough."
    )
    return Panel("Model against people: displays without structure", caption, figure)
