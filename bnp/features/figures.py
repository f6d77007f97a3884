"""The figure of a table's features."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bnp.partitions.summaries import spread
from bnp.style import count_bars, heatmap, new_mosaic

if TYPE_CHECKING:
    from bnp.features.result import Features

_MOST_FEATURES, _MOST_COLUMNS, _MOST_ROWS = 20, 50, 400


def features_figure(found: "Features") -> Figure:
    """The loadings, as pictures if the columns seem to be pixels; the owners; and their number."""
    loadings, columns = found.loadings.to_numpy()[:_MOST_FEATURES], found.findings["columns"]
    above = 1.2 + 0.22 * max(len(loadings), 2)
    figure, axes = new_mosaic("aaa;bbc", above + 3.2, height_ratios=[above - 0.4, 2.4])
    count_bars(axes["c"], found.findings["n_features_posterior"], "Features, with passing ones")
    if not len(loadings):
        axes["a"].text(0.5, 0.5, "No lasting features", ha="center")
        axes["a"].set_axis_off()
        axes["b"].set_axis_off()
        return figure

    side = math.isqrt(len(columns))
    numbered = len({re.sub(r"\d+", "", name) for name in columns}) == 1
    if side > 3 and side**2 == len(columns) and numbered:
        _pictures(axes["a"], loadings.reshape(-1, side, side))
    else:
        unit = found.tree["features"]["unit"].to_numpy()
        sizes = loadings / np.where(unit > 0, unit, 1)
        telling = np.sort(np.argsort(-np.abs(sizes).max(axis=0))[:_MOST_COLUMNS])
        meaning = "Probability" if found.findings["likelihood"] == "noisy-or" else "SDs"
        heatmap(axes["a"], sizes[:, telling], range(len(sizes)), np.take(columns, telling), meaning)
        axes["a"].set_ylabel("Feature")

    owners = found.probabilities[spread(len(found.owners), _MOST_ROWS), :_MOST_FEATURES]
    owners = owners[np.lexsort(-owners.round().T[::-1])]
    axes["b"].imshow(owners.T, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes["b"].set(title="Which rows have them", xlabel="Rows, sorted", ylabel="Feature", xticks=[])
    axes["b"].yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _pictures(ax: Axes, images: np.ndarray) -> None:
    ax.set_axis_off()
    across, limit = min(len(images), 10), np.abs(images).max()
    down = -(-len(images) // across)
    for k, image in enumerate(images):
        box = (k % across / across, 1 - (k // across + 1) / down, 0.9 / across, 0.85 / down)
        own = ax.inset_axes(box, xticks=[], yticks=[])
        own.imshow(image, "RdBu_r", vmin=-limit, vmax=limit)
        own.set_title(f"Feature {k}", fontsize=9)
