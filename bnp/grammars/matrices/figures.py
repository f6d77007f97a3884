"""The figure of a matrix's decomposition."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bnp.style import BLUE, GREY, ORANGE, new_figure

if TYPE_CHECKING:
    from bnp.grammars.matrices.result import Decomposition

_ACROSS, _MOST_NAMED = 3, 16


def decomposition_figure(found: "Decomposition") -> Figure:
    """The matrix, its fit and the search, above each component."""
    components, cells = list(found.components.values()), found.cells
    down = 1 - (-len(components) // _ACROSS)
    figure, axes = new_figure(down, _ACROSS, 0.4 + 2.7 * down)
    figure.suptitle(f"{found.structure}: {found.findings['name']}")
    order = orders(found)
    observed, mean = (
        (cells[own] - cells["origin"]) / cells["unit"] for own in ("observed", "mean")
    )
    limit = np.nanquantile(np.abs(observed), 0.98)
    draw_matrix(axes[0, 0], observed.isel(order), "The matrix", limit)
    draw_matrix(axes[0, 1], mean.isel(order), "Its fit", limit)
    _search(axes[0, 2], found)
    for ax, own in zip(axes[1:].flat, components, strict=False):
        title = f"{own.attrs['symbols']}\n{own.attrs['name']}"
        draw_matrix(ax, own.isel(order, missing_dims="ignore"), title)
    for ax in axes[1:].flat[len(components) :]:
        ax.set_axis_off()
    return figure


def orders(found: "Decomposition") -> dict[str, np.ndarray]:
    """Rows and columns by their first M or B, unless they have a walk, which needs their order."""
    order: dict[str, np.ndarray] = {}
    components = found.components
    for axis in ("row", "column"):
        designs = [c for c in components.values() if c.attrs["symbols"] in "MB" and axis in c.dims]
        if designs and f"steps between {axis}s" not in components:
            order[axis] = np.lexsort(-designs[0].transpose(..., axis).to_numpy()[::-1])
    return order


def draw_matrix(ax: Axes, matrix: xr.DataArray, title: str, limit: float | None = None) -> None:
    """Red above 0, blue below and grey where empty; or black and white for M and B."""
    values = matrix.to_numpy()
    if matrix.attrs.get("symbols") in ("M", "B"):
        ax.imshow(values, "Greys", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    else:
        limit = limit or np.nanquantile(np.abs(values), 0.98) or 1.0
        colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
        ax.imshow(values, colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    ax.set_title(title, fontsize=9)
    for axis, name, turn in zip((ax.yaxis, ax.xaxis), matrix.dims, (0, 90), strict=True):
        size = matrix.sizes[name]
        axis.set_label_text(f"{size:,} {name}{'s' * (size != 1)}", fontsize=8)
        names = matrix[name].to_numpy() if name in matrix.coords and size <= _MOST_NAMED else []
        labels = [str(own)[:14] for own in names]
        axis.set_ticks(range(len(labels)), labels, parse_math=False, fontsize=7, rotation=turn)


def _search(ax: Axes, found: "Decomposition") -> None:
    scored = found.candidates
    bests = scored.groupby("level")["gain"].max()
    chosen = len(found.findings["derivation"])
    ax.scatter(scored["level"], scored["gain"], 60, GREY, marker="_", linewidths=0.8)
    ax.plot(bests.index, bests, color=BLUE)
    ax.scatter(chosen, bests[chosen], 45, ORANGE, zorder=3, label="chosen")
    ax.set_title("The search", fontsize=9)
    ax.set_xlabel("Level", fontsize=8)
    ax.set_ylabel("Held-out gain over G (nats)", fontsize=8)
    ax.tick_params(labelsize=8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower right", fontsize=8)
