"""Figures of the study of conceptual bootstrapping."""

from textwrap import shorten

import numpy as np
import pandas as pd

from bnp.study import Panel
from bnp.style import BLUE, GREEN, GREY, INK, PALETTE, new_figure
from experiments.studies.conditioning_figures import legend_beside
from memory.concepts import CURRICULA

_SHOWN = 4


def accuracy(people: pd.DataFrame, models: pd.DataFrame, fitted: bool) -> Panel:
    """Accuracy by phase, a plot for each curriculum."""
    figure, (axes,) = new_figure(1, len(CURRICULA), 3.0, sharey=True)
    colours = dict(zip(models["model"].unique(), PALETTE, strict=False))
    for ax, name in zip(axes, CURRICULA, strict=True):
        seen = people[people["curriculum"] == name]
        bars = {"color": "#d5d9df", "yerr": seen.get("error"), "label": "people"}
        ax.bar(seen["phase"], seen["accuracy"], 0.7, **bars)
        for shift, model in zip(np.linspace(-0.15, 0.15, len(colours)), colours, strict=True):
            own = models[(models["curriculum"] == name) & (models["model"] == model)]
            style = {"color": colours[model], "label": model, "lw": 1, "ms": 5}
            ax.plot(own["phase"] + shift, own["accuracy"], "o-", **style)
        ax.set(title=name, xlabel="phase", xticks=[1, 2])
    axes[0].set_ylabel("accuracy")
    legend_beside(figure)
    caption = "The share of the eight test answers that agree with stripes × segments − spots. "
    if fitted:
        caption += "Each model has fitted guesses, and parameters from the other three curricula."
        return Panel("Accuracy by phase, held out", caption, figure)
    caption += "The models have no lapse, and no parameter is fitted."
    return Panel("Accuracy by phase", caption, figure)


def comparison(scores: pd.DataFrame) -> Panel:
    """Each model's held-out total, with each kind of guess."""
    totals = scores.pivot_table("log_likelihood", "model", "guesses", "sum").sort_values("fitted")
    figure, ((ax,),) = new_figure(1, 1, 1.0 + 0.32 * len(totals))
    for guesses, colour, side in (("uniform", GREY, -1), ("fitted", BLUE, 1)):
        own = totals.reindex(columns=[guesses])[guesses].reset_index(drop=True).dropna()
        ax.plot(own, own.index, "o", color=colour, label=f"{guesses} guesses")
        place = {"textcoords": "offset points", "va": "center", "fontsize": 8, "color": colour}
        for row, total in own.items():
            text, align = f"−{-total:,.0f}", "left" if side > 0 else "right"
            ax.annotate(text, (total, row), (7 * side, 0), ha=align, **place)
    ax.hlines(range(len(totals)), totals.min(axis=1), totals.max(axis=1), GREY, lw=0.5, zorder=0)
    ax.set_yticks(range(len(totals)), totals.index)
    ax.set_xlabel("held-out log likelihood")
    ax.margins(0.13, 0.06)
    legend_beside(figure)
    caption = (
        "All 9,120 answers, each curriculum scored with parameters fitted to the other three. "
        "Only search-personal also uses a person's own earlier answers. The paper's totals, with "
        "uniform guesses, are −20,602 for AGR, −21,380 for RR and −21,452 for AG."
    )
    return Panel("Which model predicts people's answers", caption, figure)


def libraries(table: pd.DataFrame, title: str) -> Panel:
    """The likeliest cached formulas, a cell for each curriculum and phase."""
    cells = table.groupby(["curriculum", "phase"], sort=False)
    rows = -(-cells.ngroups // 2)
    figure, axes = new_figure(rows, 2, 1.25 * rows)
    for ax in axes.flat:
        ax.set(xlim=(0, 1), ylim=(_SHOWN - 0.5, -0.5))
        ax.axis("off")
    for ax, ((name, phase), own) in zip(axes.flat, cells, strict=False):
        failed = "" if own["explained"].all() else ": nothing within reach fits"
        heading = f"{str(name)[:20]}, phase {phase}{failed}"
        ax.set_title(heading, loc="left", fontsize=10, parse_math=False)
        for row, entry in enumerate(own.head(_SHOWN).itertuples()):
            ax.barh(row, entry.probability, 0.85, color=GREEN)
            text = shorten(f"{entry.probability:.2f}: {entry.formula}", 60, placeholder=" …")
            colour = INK if entry.formula else GREY
            ax.text(0.01, row, text if entry.formula else "empty", va="center", color=colour)
    caption = (
        f"The probability that AG's library holds each formula; up to {_SHOWN} are shown. What "
        "phase 1 cached is a part of what phase 2 finds."
    )
    return Panel(title, caption, figure)
