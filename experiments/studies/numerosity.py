"""Dots on a compositional pattern look fewer."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.fitting.display_model import SCHULZ_2017
from bnp.gp.observer import LEAST_NOISE
from bnp.gp.patterns import dots_on
from bnp.io.results import from_frame, to_frame
from bnp.runtime import seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, INK, new_figure
from experiments.stimuli import KINDS, study_patterns
from experiments.studies import display_tasks as tasks

_NUMBERS = (20, 40, 60, 80)
# Median estimate over true number for 10-29, 30-49, 50-69 and 70-90 random dots, in the data of
# Cheyette & Piantadosi (2019).
_HUMAN_RATIOS = (0.93, 0.76, 0.69, 0.64)


class NumerosityStudy(Study):
    """Median estimates of number on compositional, spectral and scattered displays."""

    patterns: int = setting(100, "generated patterns of each kind", ge=6, le=1000)
    w: float = setting(0.4, "the share of compression that is lost from the number", ge=0, le=1)
    noise: float = setting(0.5, "the observer's noise SD", ge=LEAST_NOISE, le=4)

    title: ClassVar[str] = "Numerosity: does structure hide number?"
    question: ClassVar[str] = (
        "Flash some dots and ask how many there were. People say fewer than there are, and fewer "
        "still when the dots lie on a pattern made of simple parts, such as a trend plus a "
        "repeating wave. Why should the shape that dots trace change how many there seem to be?"
    )
    account: ClassVar[str] = (
        "The observer takes the dots for noisy samples of a function, with a Gaussian-process "
        "prior whose kernel it does not know. A compositional observer considers sums and "
        "products of three parts: lines, smooth curves and repeating patterns. Its rivals expect "
        "only smoothness (RBF), or any mixture of frequencies (spectral).\n\n"
        "A display that the prior finds probable has a short description, of −ln p(display) "
        "nats. Compression is the share saved against listing each dot's height. Dots that are "
        "predicted by their neighbours count for less: the effective number is N × (1 − w × "
        "compression), and the estimate is a power of that. With w = 0 this is the classic power "
        "law, which is blind to arrangement."
    )
    original: ClassVar[str] = (
        "The task, the two kinds of pattern, the compositional and spectral kernels, and the "
        "finding that compositional displays look less numerous."
    )
    reconstruction: ClassVar[str] = (
        "The link from code length to number is ours. The gain (0.82) and exponent (0.77) are the "
        "means of our fits to Cheyette & Piantadosi (2019), so underestimation is built in and not "
        f"predicted. {tasks.ABOUT_STIMULI}"
    )
    citation: ClassVar[str] = SCHULZ_2017

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed_for(seed, "numerosity"))
        patterns = study_patterns(self.patterns, rng)
        labels = tasks.labels_of(patterns)
        scattered = labels[: self.patterns].assign(kind="scattered")
        trials = pd.concat([labels, scattered]).merge(
            pd.DataFrame({"n_dots": _NUMBERS}), how="cross"
        )
        trials["display"] = trials.index.astype(str)
        displays, heights = {}, patterns["height"].to_numpy()
        for trial in trials.itertuples():
            x, y = dots_on(heights[trial.pattern], trial.n_dots)
            displays[trial.display] = (
                x,
                rng.uniform(size=len(x)) if trial.kind == "scattered" else y,
            )

        fix = {"gain": 0.82, "exponent": 0.77, "w": self.w}
        estimates = pd.concat(
            trials.assign(
                observer=label,
                estimate=tasks.predictions(
                    "numerosity", trials, displays, fix, prior=prior, observer_noise=self.noise
                ),
            )
            for prior, label in tasks.PRIORS.items()
        )
        estimates["ratio"] = estimates["estimate"] / estimates["n_dots"]
        groups = {"patterns": patterns, "estimates": from_frame(estimates, "row")}
        if bnp.data.is_present("cheyette2019"):
            groups["cheyette2019"] = from_frame(_fitted_people(seed), "row")
        return xr.DataTree.from_dict(groups)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        own = _main_observer(results)
        by_pattern = own.groupby(["kind", "pattern"])["ratio"].mean()
        scattered = own[own["kind"] == "scattered"].set_index("pattern")
        model = "compositional prior; generated patterns"
        effects = [
            *_advantages(results),
            tasks.difference(
                "structure-looks-fewer",
                "Regular displays look less numerous than random ones (Zhao & Yu 2016, with "
                "colours). Estimate over true number, scattered minus spectral.",
                model,
                by_pattern["scattered"],
                by_pattern["spectral"],
            ),
            tasks.difference(
                "underestimation-grows",
                "Larger numbers are underestimated more. Estimate over true number, at 20 dots "
                "minus at 80.",
                "compositional prior; scattered dots",
                scattered.query("n_dots == 20")["ratio"],
                scattered.query("n_dots == 80")["ratio"],
                human=_HUMAN_RATIOS[0] - _HUMAN_RATIOS[-1],
            ),
        ]
        if "cheyette2019" in results:
            people = to_frame(results["cheyette2019"])
            human, simulated = (
                (people[name] % 5 == 0).mean() for name in ("response", "simulated")
            )
            claim = (
                "Most estimates are round numbers. The share that are multiples of 5; it holds "
                "within 0.05."
            )
            model = "power law with rounding; fitted to Cheyette & Piantadosi's 26 people"
            effects.append(
                Effect(
                    "round-numbers",
                    claim,
                    model,
                    simulated,
                    abs(simulated - human) < 0.05,
                    human=human,
                )
            )
        return effects

    def panels(self, results: xr.DataTree) -> list[Panel]:
        people = "People find compositional displays less numerous than spectral ones."
        panels = [
            _stimuli(results),
            _ratios(results),
            tasks.advantage_panel(
                _advantages(results), "estimate / number: spectral − compositional", people
            ),
        ]
        return [*panels, _people(results)] if "cheyette2019" in results else panels


def _fitted_people(seed: int) -> pd.DataFrame:
    """Cheyette and Piantadosi's trials, with each person's fitted median and a simulated answer."""
    trials = bnp.data.get("cheyette2019")["trials"]
    fit = bnp.fit("numerosity-power-law", trials, seed=seed)
    fitted = fit["estimates"]["estimate"].to_pandas()
    again = bnp.simulate("numerosity-power-law", design=trials, parameters=fitted, seed=seed)
    return trials[["n_dots", "duration", "response"]].assign(
        predicted=again.expected, simulated=again.trials["response"]
    )


def _main_observer(results: xr.DataTree) -> pd.DataFrame:
    return to_frame(results["estimates"]).query(
        "observer == 'compositional prior' and source == 'generated'"
    )


def _advantages(results: xr.DataTree) -> list[Effect]:
    estimates = to_frame(results["estimates"])
    return tasks.advantages(
        "compositional-looks-fewer",
        "Compositional displays look less numerous than spectral ones. Estimate over true number, "
        "spectral minus compositional.",
        estimates.assign(score=-estimates["ratio"]),
        "Under this prior the spectral patterns have the shorter descriptions.",
    )


def _stimuli(results: xr.DataTree) -> Panel:
    patterns = results["patterns"]
    rows = [(kind, source) for source in dict.fromkeys(patterns["source"].values) for kind in KINDS]
    figure, axes = new_figure(len(rows), 5, 1.3 * len(rows))
    for row, (kind, source) in zip(axes, rows, strict=True):
        for ax, pattern in zip(row, tasks.heights_of(patterns, kind, source), strict=False):
            tasks.draw_display(ax, dots_on(pattern, 60), tasks.COLOURS[kind])
        row[0].set_ylabel(f"{source}\n{kind}")
    entropy = (
        patterns["spectral_entropy"]
        .where(patterns["source"] == "generated")
        .groupby(patterns["kind"])
        .mean()
    )
    caption = (
        "The first five patterns of each kind, each with 60 dots. The generated kinds are "
        f"matched in how spread out their frequencies are: mean spectral entropy {entropy[0]:.3f} "
        f"and {entropy[1]:.3f}."
    )
    return Panel("The stimuli", caption, figure)


def _ratios(results: xr.DataTree) -> Panel:
    figure, ((ax,),) = new_figure(1, 1, 3.4)
    tasks.plot_means(ax, _main_observer(results), "n_dots", "ratio")
    ax.plot(_NUMBERS, _HUMAN_RATIOS, "D", color=INK, mfc="white", label="people, scattered dots")
    ax.set(xlabel="dots shown", ylabel="estimate / true number")
    figure.legend(loc="outside right center", frameon=False)
    caption = (
        "The compositional observer's median estimates, beside people's for random displays "
        "(Cheyette & Piantadosi 2019). Any curve lowers the estimate a lot; the kind of curve "
        "matters far less."
    )
    return Panel("Estimates", caption, figure)


def _people(results: xr.DataTree) -> Panel:
    trials = to_frame(results["cheyette2019"])
    figure, ((left, right),) = new_figure(1, 2, 3.2, width_ratios=(2, 3))
    medians = trials.groupby(np.minimum(trials["n_dots"], 89) // 10).median()
    left.plot([10, 90], [10, 90], ":", color=INK, lw=1, label="correct")
    left.plot(medians["n_dots"], medians["predicted"], color=BLUE, label="model")
    left.plot(medians["n_dots"], medians["response"], "D", color=INK, mfc="white", label="people")
    left.set(xlabel="dots shown", ylabel="median estimate")
    left.legend(frameon=False)
    for column, sign, colour, label in (
        ("response", 1, INK, "people"),
        ("simulated", -1, BLUE, "model"),
    ):
        counts = trials.loc[trials[column] <= 100, column].value_counts()
        right.bar(counts.index, sign * counts, color=colour, label=label)
    right.yaxis.set_major_formatter(lambda count, _: f"{abs(count):.0f}")
    right.set(xlabel="estimate", ylabel="trials")
    right.legend(frameon=False)
    caption = (
        "Cheyette & Piantadosi's 26 people on random displays, and the model fitted to each. "
        "Random displays do not compress, so this tests the power law and the rounding, not the "
        "GP."
    )
    return Panel("Model against people: estimates of random dots", caption, figure)
