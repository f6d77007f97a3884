"""One look for every figure. Nothing here changes matplotlib's global settings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

BLUE, ORANGE, GREY, INK, GREEN = "#0b62a4", "#d9730d", "#8a93a0", "#1d2430", "#e3f1e7"
PALETTE = (BLUE, ORANGE, "#2e8b57", "#b5368b", "#7a5fd0", "#17a2b8", "#a3872a", "#c23b3b")
_MOST_DRAWN, _MOST_NAMED = 600, 60


def new_figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure as wide as the report, and its axes with the shape (rows, columns)."""
    figure = Figure((9, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def new_mosaic(plan: str, height: float, **options: Any) -> tuple[Figure, dict[str, Axes]]:
    """The same, with axes laid out and named by letters, as in "ab;cc"."""
    figure = Figure((9, height), layout="constrained")
    axes = figure.subplot_mosaic(plan, **options)
    for ax in axes.values():
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def heatmap(ax: Axes, values: np.ndarray, rows: Iterable, columns: Iterable, unit: str) -> None:
    """Signed values, labelled with the user's own text."""
    limit = max(np.abs(np.nan_to_num(values)).max(), 1)
    signed = bool((values < 0).any())
    colours = "RdBu_r" if signed else "Reds"
    image = ax.imshow(values, colours, vmin=-limit * signed, vmax=limit, aspect="auto")
    names, sides = ([str(name)[:20] for name in axis] for axis in (columns, rows))
    slanted: dict[str, Any] = {"rotation": 60, "ha": "right"} if len("".join(names)) > 70 else {}
    ax.set_xticks(range(len(names)), names, parse_math=False, fontsize=8, **slanted)
    ax.set_yticks(range(len(sides)), sides, parse_math=False, fontsize=8)
    ax.figure.colorbar(image, ax.inset_axes((1.01, 0, 0.015, 1)), label=unit)


def by_rank(values: np.ndarray) -> np.ndarray:
    """Each column as shades from 0 to 1, so that a skewed one is not all one shade."""
    ranks = pd.DataFrame(values).rank()
    return ((ranks - ranks.min()) / (ranks.max() - ranks.min()).clip(lower=1)).to_numpy()


def sorted_matrix(
    ax: Axes,
    values: np.ndarray,
    labels: tuple[np.ndarray, np.ndarray],
    names: tuple[np.ndarray, np.ndarray],
) -> AxesImage:
    """Shades from 0 to 1, with rows and columns sorted by their `labels` and ruled between them.

    A long side is thinned evenly, and is named only if the names can be read.
    """
    orders = [np.argsort(own, kind="stable")[:: len(own) // _MOST_DRAWN + 1] for own in labels]
    image = ax.imshow(
        values[np.ix_(*orders)], "Blues", vmin=-0.08, vmax=1, aspect="auto", interpolation="nearest"
    )
    sides = zip(orders, labels, names, (ax.yaxis, ax.xaxis), (ax.axhline, ax.axvline), strict=True)
    for order, own, named, axis, rule in sides:
        for edge in np.flatnonzero(np.diff(own[order])):
            rule(edge + 0.5, color=ORANGE, linewidth=0.7)
        shown = [str(name)[:22] for name in named[order]] * (len(order) <= _MOST_NAMED)
        size = np.clip(260 / len(order), 4.5, 8)
        turn = 90 * (axis is ax.xaxis)
        axis.set_ticks(range(len(shown)), shown, parse_math=False, fontsize=size, rotation=turn)
    ax.tick_params(length=0, pad=2)
    ax.spines[:].set(visible=True, color=GREY)
    return image


def count_bars(ax: Axes, shares: Mapping[str, float], title: str) -> None:
    """A distribution over whole numbers, which are given as text."""
    counts = list(map(int, shares))
    ax.bar(counts, list(shares.values()), color=BLUE)
    ax.set(title=title, ylabel="Probability", xlim=(min(counts) - 0.9, max(counts) + 0.9))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
