"""One look for every figure. Nothing here changes matplotlib's global settings."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

BLUE, ORANGE, GREY, INK, GREEN = "#0b62a4", "#d9730d", "#8a93a0", "#1d2430", "#e3f1e7"


def new_figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure as wide as the report, and its axes with the shape (rows, columns)."""
    figure = Figure((9, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes
