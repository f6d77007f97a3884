"""The figure of a table's views."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bnp.style import by_rank, new_mosaic, sorted_matrix

if TYPE_CHECKING:
    from bnp.partitions.views.result import Views

_MOST_VIEWS = 5


def views_figure(found: "Views") -> Figure:
    """The columns' dependence, and the table sorted in each of the largest views."""
    views, names = found.views, np.array(found.findings["columns"])
    largest = np.sort(np.argsort(-np.bincount(views), kind="stable")[:_MOST_VIEWS])
    letters = "bcdef"[: len(largest)]
    widths = np.bincount(views)[largest]
    figure, axes = new_mosaic(
        f"{'a' * len(letters)};{letters}", 11, width_ratios=np.maximum(widths, widths.sum() / 10)
    )
    image = sorted_matrix(axes["a"], found.dependence().to_numpy(), (views, views), (names, names))
    axes["a"].set(title="Columns in the same view", box_aspect=1)
    figure.colorbar(image, axes["a"].inset_axes((1.03, 0, 0.03, 1)), label="Probability")

    rows = found.tree["rows"]["names"].to_numpy()
    for letter, view in zip(letters, largest, strict=True):
        own = np.flatnonzero(views == view)
        shades = by_rank(np.array([found.columns[j].values for j in own]).T)
        labels = (found.labels[:, view], np.zeros(len(own), int))
        sorted_matrix(axes[letter], shades, labels, (rows, names[own]))
        axes[letter].set_title(f"View {view}")
    return figure
