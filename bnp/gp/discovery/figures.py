"""The data, the forecast and each component, in one figure."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from bnp.gp.discovery.components import Part
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure

if TYPE_CHECKING:
    from bnp.gp.discovery.result import Discovery

_FEWEST, _MOST = 600, 1500


def curve_figure(found: "Discovery", at: np.ndarray | None) -> Figure:
    """With one input, the plots reach a tenth past the data, or as far as `at` reaches."""
    x, single = found.mixture.x, len(found.axes) == 1
    shown = [
        (p, c) for p, c in zip(found.parts, found.components, strict=True) if p.kind != "level"
    ]
    heights = [3.0] + [1.9] * len(shown)
    figure, axes = new_figure(len(heights), 1, sum(heights), height_ratios=heights)
    top, *below = axes[:, 0]
    fitted = found.y.mean() + sum(part.fitted for part in found.parts)

    grid = None
    if single:
        reach = x if at is None else np.vstack([x, at])
        if np.ptp(reach) < 1.001 * np.ptp(x):
            reach = np.append(x, x.max() + 0.1 * np.ptp(x))
        needed = 10 * np.ptp(reach) / min(found.periods, default=np.inf)
        steps = np.arange(int(np.clip(needed, _FEWEST, _MOST)), dtype=float)
        if needed > 2 * _MOST:  # At even steps, a short cycle would pass for a long one.
            steps[1:-1] += np.random.default_rng(0).uniform(-0.5, 0.5, len(steps) - 2)
        grid = reach.min() + np.ptp(reach) * steps[:, None] / steps[-1]
        forecast = found.predict(found.axes[0].labels(grid[:, 0]))
        _band(top, forecast["x"].values, forecast["mean"].values, forecast["sd"].values)
        _dots(top, found.axes[0].labels(x[:, 0]), found.y, INK)
        below[-1].set_xlabel(found.axes[0].name, parse_math=False)
    else:
        _dots(top, fitted, found.y, INK)
        top.axline((found.y.mean(),) * 2, slope=1, color=GREY, lw=1)
        top.set_xlabel("fitted value")
    _title(top, found.structure, found.output, weight="bold")

    for ax, (part, component) in zip(below, shown, strict=True):
        title, own = component.description, grid
        if single and component.periods and np.ptp(x) > 80 * component.periods[0]:
            own = x.max() + component.periods[0] * np.linspace(-8, 0, _FEWEST)[:, None]
            title += " The last eight periods are shown."
        elif single:
            ax.sharex(top)
        _component(ax, found, part, own, found.y - fitted)
        _title(ax, title, found.output)
    for ax in axes[:, 0]:
        if isinstance(locator := ax.xaxis.get_major_locator(), AutoDateLocator):
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return figure


def _component(
    ax: Axes, found: "Discovery", part: Part, grid: np.ndarray | None, residuals: np.ndarray
) -> None:
    x, columns = found.mixture.x, part.columns or [0]
    axis, offset = found.axes[columns[0]], found.y.mean() * part.has_mean
    along = axis.labels(x[:, columns[0]])
    if grid is None:
        ax.set_xlabel(axis.name, parse_math=False)
    if len(columns) > 1 and part.kind != "noise":
        dots = ax.scatter(along, part.fitted + offset, 8, x[:, columns[1]])
        bar = ax.figure.colorbar(dots, ax=ax, pad=0.01)
        bar.set_label(found.axes[columns[1]].name, parse_math=False)
        return
    points = part.sweep(columns[0]) if grid is None else grid
    mean, variance = part.moments(points)
    _band(ax, axis.labels(points[:, columns[0]]), mean + offset, np.sqrt(variance))
    if part.kind == "noise":
        _dots(ax, along, residuals, ORANGE)


def _band(ax: Axes, x: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> None:
    ax.fill_between(x, mean - 1.96 * sd, mean + 1.96 * sd, color=BLUE, alpha=0.18, lw=0)
    ax.plot(x, mean, color=BLUE, lw=1.1)


def _dots(ax: Axes, x: np.ndarray, y: np.ndarray, colour: str) -> None:
    ax.plot(x, y, ".", color=colour, ms=3.5 if len(y) < 500 else 1.8)


def _title(ax: Axes, text: str, output: str, weight: str = "normal") -> None:
    ax.set_title(
        textwrap.fill(text, 100 if weight == "normal" else 85),
        loc="left",
        size=9.5,
        weight=weight,
        parse_math=False,
    )
    ax.set_ylabel(textwrap.shorten(output, 24, placeholder="…"), parse_math=False)
