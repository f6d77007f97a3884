"""Figures that the conditioning studies share."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bnp.study import Panel
from bnp.style import BLUE, GREEN, GREY, INK, ORANGE, new_figure
from experiments.studies.conditioning_tasks import CRITERION


def scoreboard(table: pd.DataFrame, criterion: str = CRITERION) -> Panel:
    """A table of which model gives which effect."""
    effects, models = (list(table[column].unique()) for column in ("effect", "model"))
    figure, ((ax,),) = new_figure(1, 1, 0.7 + 0.38 * len(effects))
    for row in table.to_dict("records"):
        x, y = models.index(row["model"]), effects.index(row["effect"])
        if row["holds"]:
            ax.add_patch(Rectangle((x - 0.48, y - 0.45), 0.96, 0.9, color=GREEN))
        text = f"{'yes' if row['holds'] else 'no'}  ({round(row['value'], 2) + 0:+.2f})"
        ax.text(x, y, text, ha="center", va="center", color=INK if row["holds"] else GREY)
    ax.set(xlim=(-0.5, len(models) - 0.5), ylim=(len(effects) - 0.5, -0.5))
    ax.set_xticks(range(len(models)), models, fontsize=9)
    ax.set_yticks(range(len(effects)), [name.replace("-", " ") for name in effects])
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    caption = f"Each number is the difference that its effect names. {criterion}"
    return Panel("Which model gives which effect", caption, figure)


def learning_curves(curves: pd.DataFrame, unit: str) -> Figure:
    """A plot for each model of the trials that `tasks.curves` gives."""
    figure, (axes,) = new_figure(1, curves["model"].nunique(), 2.9, sharey=True)
    for ax, (model, trials) in zip(axes, curves.groupby("model", sort=False), strict=True):
        _learning_curve(ax, trials)
        ax.set_title(model, fontsize=10)
    axes[0].set_ylabel(unit)
    legend_beside(figure)
    return figure


def legend_beside(figure: Figure) -> None:
    """The first plot's legend, for all."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", frameon=False)


def _learning_curve(ax: Axes, trials: pd.DataFrame) -> None:
    """The expectation on each trial, a line for each type, with tests as diamonds."""
    colours = [BLUE, ORANGE, GREY, "#2a8c5a", "#8456a8"]
    for number, (kind, own) in enumerate(trials.groupby("type", sort=False)):
        style = "D" if str(kind).endswith("?") else ".-"
        colour = colours[number % len(colours)]
        ax.plot(own["trial"], own["expectation"], style, color=colour, label=kind, ms=5)
    for start in trials["trial"][np.diff(trials["phase"], prepend=1) > 0]:
        ax.axvline(start - 0.5, color=GREY, lw=0.5)
    ax.set_xlabel("trial")
