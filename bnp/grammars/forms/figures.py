"""The figure of a labelled graph, above the ranking of the forms."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnp.grammars.forms.result import CLOSE
from bnp.style import BLUE, GREEN, GREY, INK, new_mosaic

if TYPE_CHECKING:
    from bnp.grammars.forms.result import Forms

_LONGEST_NAME, _LINE = 24, 0.15
_TEXT: dict[str, Any] = {"parse_math": False, "fontsize": 8, "color": INK, "va": "center"}


def forms_figure(found: "Forms", form: str) -> Figure:
    """One form's best graph, and how far behind each form is."""
    graph, names = found.structure(form), found.tree["rows"]["names"].to_numpy()
    above, below = graph_height(graph, names), 0.6 + 0.2 * len(found.ranking)
    figure, axes = new_mosaic("a;b", above + below + 0.8, height_ratios=[above, below - 0.5])
    draw_graph(axes["a"], graph, names)
    axes["a"].set_title(f"The best {form}", parse_math=False)
    behind, ax = found.ranking["behind"], axes["b"]
    ax.axvspan(0, CLOSE, color=GREEN)
    bars = ax.barh(range(len(behind)), behind, 0.6, color=BLUE)
    ax.bar_label(bars, [f"{value:,.1f}" for value in behind], padding=3, fontsize=8)
    ax.set_yticks(range(len(behind)), behind.index, parse_math=False, fontsize=9)
    ax.set_xscale("symlog", linthresh=1, linscale=0.5)
    ax.set(xlim=(0, 2 * max(behind.max(), CLOSE)), xlabel="Nats behind the best form")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.invert_yaxis()
    return figure


def graph_height(graph: xr.Dataset, names: np.ndarray) -> float:
    """The inches that `draw_graph` needs at the report's width."""
    if graph.attrs["labels"] == "around":
        return 6.0
    lines = max(text.count("\n") + 1 for text in _labels(graph, names).values())
    rows = len(np.unique(graph["place"].values[graph["home"].values, 1].round(1)))
    boxed = graph.attrs["labels"] == "inside"
    return float(
        np.clip(rows * (_LINE * lines + (0.4 if boxed else 0.08)), 1.5, 7 if boxed else 24)
    )


def draw_graph(ax: Axes, graph: xr.Dataset, names: np.ndarray) -> None:
    """A graph of `Forms.structure`, with each cluster's names where its form left room."""
    places, style, labels = graph["place"].values, graph.attrs["labels"], _labels(graph, names)
    lengths = graph["length"].values if "length" in graph else np.full(graph.sizes["edge"], 0.5)
    ends, directed = graph["ends"].values.tolist(), graph.attrs["directed"]
    for (a, b), length in zip(ends, lengths, strict=True):
        start, stop = places[[a, b]]
        bend = 0.15 * _is_hidden(places, a, b) + 0.15 * ([b, a] in ends)
        route = f"arc3,rad={bend}"
        if style == "beside" and start[0] != stop[0]:
            route = "angle,angleA={},angleB={}".format(
                *((90, 0) if start[0] < stop[0] else (0, 90))
            )
        line = {
            "arrowstyle": "-|>" if directed else "-",
            "connectionstyle": route,
            "color": GREY,
            "linewidth": np.clip(1 / np.sqrt(length), 0.5, 3.5),
            "shrinkA": 0,
            "shrinkB": 4 * directed,
        }
        ax.annotate("", stop, start, arrowprops=line, zorder=1)
    sizes = [30 if node in labels else 6 for node in range(len(places))]
    ax.scatter(places[:, 0], places[:, 1], s=sizes, color=BLUE, zorder=2)
    for node, text in labels.items():
        ax.annotate(
            text, places[node], textcoords="offset points", **_TEXT, **_placing(style, places[node])
        )

    (left, low), (right, high) = places.min(axis=0), places.max(axis=0)
    ax.set(xlim=(left - 0.6, right + 0.6), ylim=(low - 0.6, high + 0.6))
    if style == "around":
        ax.set(xlim=(-2.2, 2.2), ylim=(-2.2, 2.2), aspect="equal")
    elif style == "beside":
        ax.set_xlim(left - 0.6, right + 1.3 * max(right - left, 2))
    ax.set_axis_off()


def _labels(graph: xr.Dataset, names: np.ndarray) -> dict[int, str]:
    homes, style = graph["home"].values, graph.attrs["labels"]
    across = len(np.unique(graph["place"].values[:, 0].round(1)))
    width = {"beside": 70, "around": 24, "inside": max(100 // across - 4, 12)}[style]
    shown = np.array([" ".join(str(name).split())[:_LONGEST_NAME] for name in names])
    return {
        int(node): textwrap.fill(", ".join(shown[homes == node]), width, break_long_words=False)
        for node in np.unique(homes)
    }


def _placing(style: str, place: np.ndarray) -> dict[str, Any]:
    if style == "beside":
        return {"xytext": (8, 0)}
    if style == "inside":
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": BLUE}
        return {"xytext": (0, 0), "ha": "center", "bbox": box}
    on_left = place[0] < 0
    angle = np.degrees(np.arctan2(place[1], place[0])) + 180 * on_left
    side = "right" if on_left else "left"
    return {"xytext": 8 * place, "ha": side, "rotation": angle, "rotation_mode": "anchor"}


def _is_hidden(places: np.ndarray, a: int, b: int) -> bool:
    """Whether a straight edge would pass through another node, as a cylinder's seam does."""
    to_a, to_b = (np.linalg.norm(places - places[end], axis=1) for end in (a, b))
    return bool(np.isclose(to_a + to_b, to_a[b]).sum() > 2)
