"""What the three studies of dot displays share: running observers, contrasts and figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

import bnp
from bnp.gp.patterns import Display, display_table
from bnp.study import Effect, Panel
from bnp.style import BLUE, GREEN, GREY, INK, ORANGE, new_figure
from experiments.stimuli import KINDS

PRIORS = {
    "compositional": "compositional prior",
    "rbf": "RBF prior",
    "spectral-mixture": "spectral prior",
}
COLOURS = {"compositional": BLUE, "spectral": ORANGE, "scattered": GREY}
ABOUT_STIMULI = (
    "The trial data and exact designs are not available to us, so only the direction of the "
    "paper's effects is compared. We draw patterns from our compositional and spectral priors "
    "and pair them by spectral entropy. These suit the observer whose prior drew them, so the "
    "paper's own 40 patterns are the fairer test; the command bnp data get schulz2020 adds them. "
    "A difference holds when it lies two standard errors, taken over patterns, on people's side "
    "of zero."
)


def predictions(
    model: str,
    trials: pd.DataFrame,
    displays: Mapping[str, Display],
    fix: Mapping[str, float],
    **settings: Any,
) -> np.ndarray:
    """A model's point prediction for each trial. Each source of patterns is one participant."""
    design = trials.assign(participant=trials["source"])
    tables = {"displays": display_table(displays)}
    simulation = bnp.simulate(
        model, design=design, tables=tables, fix=fix, settings={"area": (0, 1, 0, 1), **settings}
    )
    return simulation.expected.to_numpy()


def difference(
    name: str,
    claim: str,
    model: str,
    more: pd.Series,
    less: pd.Series,
    if_reversed: str = "",
    human: float = np.nan,
) -> Effect:
    """The effect that `more` exceeds `less` on average, where each has a value for each pattern."""
    if more.index.equals(less.index):
        value, error = (more - less).mean(), (more - less).sem()
    else:
        value, error = more.mean() - less.mean(), np.hypot(more.sem(), less.sem())
    margin = max(2 * error, 1e-9)  # Rounding error is no effect.
    holds, reason = value > margin, ""
    if value < -margin:
        reason = f"The model goes the other way. {if_reversed}".strip()
    elif not holds:
        side = "On people's side, but" if value > 0 else "On the other side, and"
        reason = f"{side} within two standard errors of zero."
    return Effect(name, claim, model, float(value), bool(holds), float(error), human, reason)


def advantages(name: str, claim: str, scores: pd.DataFrame, if_reversed: str) -> list[Effect]:
    """For each observer and source, whether compositional patterns get the higher `score`."""
    effects = []
    for (source, observer), rows in scores.groupby(["source", "observer"], sort=False):
        by_pattern = rows.groupby(["kind", "pattern"])["score"].mean()
        compositional, spectral = (by_pattern[kind] for kind in KINDS)
        suffix = f"{observer} {source}".lower().replace(",", "").replace(" ", "-")
        model = f"{observer}; {source} patterns"
        effects.append(
            difference(f"{name}/{suffix}", claim, model, compositional, spectral, if_reversed)
        )
    return effects


def advantage_panel(effects: Sequence[Effect], quantity: str, people: str) -> Panel:
    """Each observer's compositional advantage, against the side of zero that people are on."""
    observers, sources = zip(*(effect.model.split("; ") for effect in effects), strict=True)
    rows, columns = list(dict.fromkeys(observers)), list(dict.fromkeys(sources))
    figure, (axes,) = new_figure(1, len(columns), 1.3 + 0.38 * len(rows), sharex=True, sharey=True)
    for effect, observer, source in zip(effects, observers, sources, strict=True):
        axes[columns.index(source)].errorbar(
            effect.value,
            rows.index(observer),
            xerr=2 * effect.standard_error,
            fmt="o",
            color=INK,
            mfc=INK if effect.holds else "white",
        )
    reach = 1.1 * max(abs(effect.value) + 2 * effect.standard_error for effect in effects) or 1
    for ax, source in zip(axes, columns, strict=True):
        ax.axvspan(0, reach, color=GREEN, zorder=0)
        ax.axvline(0, color=GREY, lw=1)
        ax.text(0.97 * reach, -0.62, "people's side", ha="right", va="center", color="#14683b")
        ax.set(
            title=source.capitalize(),
            xlabel=quantity,
            xlim=(-reach, reach),
            ylim=(len(rows) - 0.5, -1),
        )
        ax.locator_params(axis="x", nbins=5)
        ax.set_yticks(range(len(rows)), rows)
    caption = (
        f"{people} Bars are two standard errors over patterns; a filled dot is an effect that "
        "holds."
    )
    return Panel("Model against people: the compositional advantage", caption, figure)


def draw_display(ax: Axes, dots: Display, colour: Any = INK, title: str = "") -> None:
    """Dots in a frame, as a participant would see them."""
    ax.scatter(*dots, 9, colour)
    ax.set(xticks=[], yticks=[], xlim=(-0.06, 1.06), ylim=(-0.12, 1.12))
    ax.set_title(title, fontsize=10)
    ax.spines[:].set(visible=True, color="#c9ced6")


def heights_of(
    patterns: xr.DataTree | xr.Dataset, kind: str, source: str = "generated"
) -> np.ndarray:
    """The patterns of one kind and source, shape (pattern, x)."""
    return patterns["height"].to_numpy()[
        (patterns["kind"] == kind) & (patterns["source"] == source)
    ]


def labels_of(patterns: xr.Dataset) -> pd.DataFrame:
    """The columns pattern, kind and source."""
    return patterns[["kind", "source"]].to_dataframe().reset_index()


def repeated(labels: pd.DataFrame) -> pd.DataFrame:
    """The rows of `labels` with a column `repeat`: the few published patterns come five times."""
    times = np.where(labels["source"] == "published", 5, 1)
    rows = labels.loc[labels.index.repeat(times)]
    return rows.assign(repeat=rows.groupby(level=0).cumcount()).reset_index(drop=True)


def plot_means(ax: Axes, rows: pd.DataFrame, by: str, column: str) -> None:
    """A line for each kind of pattern, with standard errors over patterns."""
    for kind, own in rows.groupby("kind", sort=False):
        each = own.groupby([by, "pattern"])[column].mean().groupby(by)
        ax.errorbar(
            each.mean().index,
            each.mean(),
            each.sem(),
            fmt="o-",
            ms=4,
            color=COLOURS[kind],
            label=kind,
        )
    ax.set_xticks(rows[by].unique())
