"""Compositional patterns are remembered better."""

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
from bnp.style import INK, new_figure
from experiments.stimuli import KINDS, study_patterns
from experiments.studies import display_tasks as tasks
from experiments.studies import redrawing

_DOTS = 40
_LONGEST = 5
# Accuracy for lists of 1 to 5 with fast presentation, in the data of Donkin & Nosofsky (2012).
_HUMAN_ACCURACY = (0.978, 0.975, 0.972, 0.960, 0.942)


class ShortTermMemoryStudy(Study):
    """Accuracy in Sternberg's task by kind of pattern, length of list and lag."""

    patterns: int = setting(100, "generated patterns of each kind", ge=6, le=1000)
    noise: float = setting(1.2, "the noise SD on a lone item", ge=LEAST_NOISE, le=4)
    load: float = setting(0.25, "how noise grows with the length of the list", ge=0, le=1)
    decay: float = setting(0.25, "how noise grows with an item's lag", ge=0, le=1)

    title: ClassVar[str] = "Short-term memory: is structure easier to keep?"
    question: ClassVar[str] = (
        "People see a few patterns one after another, then a probe. Was it on the list? They do "
        "worse with longer lists, best with the latest item, and better with compositional "
        "patterns than with spectral ones. Can one observer that stores noisy copies explain all "
        "three?"
    )
    account: ClassVar[str] = (
        "The observer keeps a noisy copy of each item, and the noise grows with the length of "
        "the list and with the item's age. For each copy it computes the evidence that it and "
        "the probe come from one function, as in change detection. The mean of those likelihood "
        "ratios is the evidence that the probe is old.\n\n"
        "The prior acts twice, in opposite directions. A pattern that it expects is easier to "
        "recover from noise. But it is also more likely to resemble another item by chance, so a "
        "match counts for less."
    )
    original: ClassVar[str] = (
        "Sternberg's task with patterns, the sum of same-function evidence over the list, and the "
        "finding that compositional patterns are remembered better."
    )
    reconstruction: ClassVar[str] = (
        "The noisy copies and their growth with length and lag are ours, so those two effects "
        "are built in and not predicted; their sizes are not fitted to people. Lists hold 1 to 5 "
        f"patterns of one kind, with 40 dots each. {tasks.ABOUT_STIMULI}"
    )
    citation: ClassVar[str] = SCHULZ_2017

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed_for(seed, "short-term-memory"))
        patterns = study_patterns(self.patterns, rng)
        displays = {
            str(n): dots_on(pattern, _DOTS) for n, pattern in enumerate(patterns["height"].values)
        }
        trials = _lists(tasks.repeated(tasks.labels_of(patterns)), rng)
        fix = {"noise": self.noise, "load": self.load, "decay": self.decay, "criterion": 0.0}
        scored = []
        for prior, label in tasks.PRIORS.items():
            yes = tasks.predictions("short-term-memory", trials, displays, fix, prior=prior)
            scored.append(
                trials.assign(observer=label, score=np.where(trials["lag"] > 0, yes, 1 - yes))
            )
        groups = {"patterns": patterns, "accuracy": from_frame(pd.concat(scored), "row")}
        if bnp.data.is_present("donkin2012"):
            fast = bnp.data.get("donkin2012")["trials"].query(
                "presentation == 'fast' and set_size == @_LONGEST"
            )
            hits = (
                fast.dropna(subset=["lag", "response"])
                .groupby("lag", as_index=False)["response"]
                .mean()
            )
            groups["donkin2012"] = from_frame(hits.astype(float), "row")
        if bnp.data.is_present("schulz2020"):
            groups["redrawing"] = redrawing.code_lengths_and_errors()
        return xr.DataTree.from_dict(groups)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        own, model = _main_observer(results), "compositional prior; generated patterns"
        by_size = own.groupby(["size", "pattern"])["score"].mean()
        by_lag = own[own["size"] == _LONGEST].groupby(["lag", "pattern"])["score"].mean()
        hits = results["donkin2012"]["response"].values if "donkin2012" in results else [np.nan]
        effects = [
            *_advantages(results),
            tasks.difference(
                "set-size",
                "Accuracy falls as the list grows (Donkin & Nosofsky 2012). Accuracy with 1 item "
                "minus with 5.",
                model,
                by_size[1],
                by_size[_LONGEST],
                human=_HUMAN_ACCURACY[0] - _HUMAN_ACCURACY[-1],
            ),
            tasks.difference(
                "recency",
                "The latest item is recognised best. In lists of 5, the hit rate for the last "
                "item minus the first.",
                model,
                by_lag[1],
                by_lag[_LONGEST],
                human=hits[0] - hits[-1],
            ),
        ]
        return effects + (
            redrawing.effects(results["redrawing"].to_dataset()) if "redrawing" in results else []
        )

    def panels(self, results: xr.DataTree) -> list[Panel]:
        people = "People recognise compositional patterns better than spectral ones."
        panels = [
            _stimuli(results),
            _accuracy(results),
            tasks.advantage_panel(
                _advantages(results), "accuracy: compositional − spectral", people
            ),
        ]
        return panels + (
            [redrawing.panel(results["redrawing"].to_dataset())] if "redrawing" in results else []
        )


def _lists(labels: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each pattern as the probe, old and new, at each length. A new probe has lag 0."""
    rows = []
    for _, pool in labels.groupby(["source", "kind"], sort=False):
        for turn, probe in enumerate(pool.to_dict("records")):
            others = pool.loc[pool["pattern"] != probe["pattern"], "pattern"].unique()
            foils = list(rng.choice(others, _LONGEST, replace=False))
            for size in range(1, _LONGEST + 1):
                for lag in (0, 1 + turn % size):
                    items = [probe["pattern"] if size - n == lag else foils[n] for n in range(size)]
                    cells = {f"study_{n + 1}": str(item) for n, item in enumerate(items)}
                    rows.append(
                        probe | cells | {"probe": str(probe["pattern"]), "size": size, "lag": lag}
                    )
    return pd.DataFrame(rows).fillna("")


def _main_observer(results: xr.DataTree) -> pd.DataFrame:
    return to_frame(results["accuracy"]).query(
        "observer == 'compositional prior' and source == 'generated'"
    )


def _advantages(results: xr.DataTree) -> list[Effect]:
    return tasks.advantages(
        "compositional-advantage",
        "Compositional patterns are remembered better. Accuracy, compositional minus spectral.",
        to_frame(results["accuracy"]),
        "For this observer the spectral patterns are easier to tell apart.",
    )


def _stimuli(results: xr.DataTree) -> Panel:
    figure, axes = new_figure(2, 5, 3.0)
    trials, heights = (
        _main_observer(results).query("size == 4"),
        results["patterns"]["height"].values,
    )
    columns = [*(f"study_{n}" for n in range(1, 5)), "probe"]
    for row, kind, lag in zip(axes, KINDS, (3, 0), strict=True):
        trial = trials[(trials["kind"] == kind) & (trials["lag"] == lag)].iloc[0]
        titles = [*(f"item {n}" for n in range(1, 5)), "probe: old" if lag else "probe: new"]
        for ax, column, title in zip(row, columns, titles, strict=True):
            tasks.draw_display(
                ax, dots_on(heights[int(trial[column])], _DOTS), tasks.COLOURS[kind], title
            )
        row[0].set_ylabel(kind)
    return Panel(
        "The stimuli",
        "Two trials with lists of four. In the first, the probe repeats item 2.",
        figure,
    )


def _accuracy(results: xr.DataTree) -> Panel:
    own = _main_observer(results)
    figure, ((left, right),) = new_figure(1, 2, 3.2, sharey=True)
    tasks.plot_means(left, own, "size", "score")
    left.plot(range(1, _LONGEST + 1), _HUMAN_ACCURACY, "D", color=INK, mfc="white", label="people")
    left.set(xlabel="items in the list", ylabel="proportion correct", title="All probes")
    left.legend(frameon=False)
    tasks.plot_means(right, own[(own["size"] == _LONGEST) & (own["lag"] > 0)], "lag", "score")
    if "donkin2012" in results:
        right.plot(*to_frame(results["donkin2012"]).values.T, "D", color=INK, mfc="white")
    right.set(xlabel="lag (1 is the latest item)", title="Old probes, lists of five")
    caption = (
        "The compositional observer on generated patterns. The people are Donkin & Nosofsky's "
        "(2012), whose items were not dot patterns: compare the directions, not the levels."
    )
    return Panel("Model against people: length and recency", caption, figure)
