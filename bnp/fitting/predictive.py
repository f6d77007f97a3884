"""Posterior predictive plots: people's responses beside simulated ones, by condition."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnp.errors import InputError
from bnp.io.cells import as_text
from bnp.io.results import to_frame
from bnp.io.sheet import plain_name
from bnp.style import PALETTE, new_figure

_MOST_LEVELS, _BINS, _MOST_PANELS = 12, 8, 6
_ORDER = ("participant", "session", "block", "trial")
CAPTION = (
    "Dots are people's responses, averaged over all scored trials. Lines and bands are the mean "
    "and the middle 95% of the same average in simulated experiments."
)


def plot_predictive(fit: xr.DataTree, by: str | Iterable[str] = (), *, model: Any = None) -> Figure:
    """Set the mean response in each condition beside its posterior predictive distribution.

    A fit that has no draws is simulated at its estimates, for which its model must be installed.

    Args:
        by: Up to three columns of the fit: for the x axis, for the lines, and for the panels. By
            default each column that the model read gets a panel. Many numbers are binned.
        model: The model, if it is not registered.
    """
    if fit.attrs.get("kind") != "fit":
        raise InputError("A predictive plot needs the result of bnp.fit.")
    trials = to_frame(fit["constant_data"])
    names = [_column(name, trials) for name in ([by] if isinstance(by, str) else by)]
    if len(names) > 3:
        raise InputError("Give up to three columns: for the x axis, the lines and the panels.")
    if "posterior_predictive" not in fit.children:
        from bnp.fitting.predict import with_replicates

        fit = with_replicates(fit, model=model)
    responses, label, centre = _responses(fit)
    trials = trials.loc[responses.index]
    words = json.loads(fit.attrs.get("levels", "{}"))
    # The other columns of an unordered choice follow from it, and are no condition.
    telling = _telling(trials.filter(["round", "trial"]) if "unordered" in fit.attrs else trials)
    levels = {name: _levels(trials[name], words.get(name)) for name in names or telling}
    levels = levels or {"all": pd.Series(pd.Categorical(["all"] * len(trials)), trials.index)}
    panels: list[tuple[str, pd.DataFrame, list[pd.Series]]] = []
    if len(names) == 3:
        groups = responses.groupby(levels[names[2]], observed=True)
        panels = [(f"{names[2]} {key}", own, [levels[n] for n in names[:2]]) for key, own in groups]
    for keys in [] if panels else [names] if names else [[name] for name in levels]:
        panels.append(("", responses, [levels[name] for name in keys]))
    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    figure, axes = new_figure(down, across, 3.2 * down + 0.6 * (across == 1), sharey=True)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    for ax, (title, own, keys) in zip(axes.flat, panels, strict=False):
        _draw(ax, own, keys, centre, legend=ax is axes[0, 0])
        ax.set_title(title, parse_math=False)
    for ax in axes[:, 0]:
        ax.set_ylabel(label, parse_math=False)
    return figure


def _column(name: str, trials: pd.DataFrame) -> str:
    for column in trials:
        if plain_name(column) == plain_name(name):
            return str(column)
    raise InputError(
        f"The fit has no column {name!r}, only {', '.join(trials)}. To save another with it, fit "
        f"again with --keep {name}."
    )


def _responses(fit: xr.DataTree) -> tuple[pd.DataFrame, str, str]:
    """Scored rows with the response and then each simulated one; their axis label and average."""
    (name,) = fit["observed_data"].data_vars
    drawn = fit["posterior_predictive"][name].to_numpy()
    table = pd.DataFrame(np.c_[fit["observed_data"][name], drawn.reshape(-1, drawn.shape[-1]).T])
    if "unordered" in fit.attrs:
        before = table[0].groupby(fit["constant_data"]["participant"].to_numpy()).shift()
        repeats = table.eq(before, axis=0)[before.notna() & table[0].notna()]
        return 1.0 * repeats, "Share of choices that repeat the last", "mean"
    table, words = table.dropna(), json.loads(fit.attrs.get("levels", "{}")).get(name, [])
    if fit.attrs.get("n_options") == 2 or len(words) == 2:
        return table, f"Share of responses that are {(words or '01')[1]}", "mean"
    if words:
        commonest = int(table[0].mode()[0])
        return 1.0 * (table == commonest), f"Share of responses that are {words[commonest]}", "mean"
    # With heavy tails, one wild response would decide a mean.
    centre = "median" if table.iloc[:, 1:].kurt().mean() > 20 else "mean"
    return table, f"{centre.capitalize()} {name}", centre


def _telling(trials: pd.DataFrame) -> list[str]:
    """The model's own columns that vary and can be laid along an axis, and then the order."""
    names = [*(n for n in trials if n not in _ORDER), *(n for n in _ORDER[:0:-1] if n in trials)]
    numeric = {n for n in names if pd.to_numeric(trials[n], errors="coerce").notna().all()}
    fitting = [n for n in names if n in numeric or trials[n].nunique() <= _MOST_LEVELS]
    varied = [name for name in fitting if trials[name].nunique() > 1]
    return [n for i, n in enumerate(varied) if n not in _ORDER or i < 3][:_MOST_PANELS]


def _levels(column: pd.Series, words: list[str] | None) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    if words:
        texts = column.map(dict(enumerate(words)))
    elif column.name == "participant" or numbers[column.notna()].isna().any():
        return column.astype("category")
    elif numbers.nunique() > _MOST_LEVELS:
        bins = pd.qcut(numbers, _BINS, duplicates="drop")
        texts = numbers.groupby(bins, observed=True).transform("median").map("{:.3g}".format)
    else:
        texts = numbers.map(as_text)
    texts = texts.where(numbers.notna(), "empty")
    return texts.astype(pd.CategoricalDtype(texts[numbers.sort_values().index].unique()))


def _draw(
    ax: Axes, responses: pd.DataFrame, keys: list[pd.Series], centre: str, legend: bool
) -> None:
    ticks = list(keys[0].cat.categories)
    lines = responses.groupby(keys[1], observed=True) if len(keys) > 1 else [("", responses)]
    handles, labels = [], []
    for number, (label, own) in enumerate(lines):
        means = own.groupby(keys[0], observed=True).agg(centre)
        x, colour = [ticks.index(key) for key in means.index], PALETTE[number % len(PALETTE)]
        simulated = means.iloc[:, 1:].to_numpy()
        lower, upper = np.quantile(simulated, [0.025, 0.975], axis=1)
        ax.fill_between(x, lower, upper, color=colour, alpha=0.15, linewidth=0)
        ax.vlines(x, lower, upper, color=colour, alpha=0.35, linewidth=5)
        ax.plot(x, simulated.mean(axis=1), color=colour, linewidth=1)
        handles += ax.plot(x, means[0], "o", color=colour, markersize=5, markeredgecolor="white")
        labels.append(f"{keys[-1].name} {label}"[:30])
    names = [str(tick)[:16] for tick in ticks]
    ax.set_xticks(
        range(len(ticks)), names, parse_math=False, rotation=90 * (len("".join(names)) > 30)
    )
    ax.set_xlabel(str(keys[0].name or ""), parse_math=False)
    ax.set_xlim(-0.5, len(ticks) - 0.5)
    if legend and len(keys) > 1:
        for text in ax.legend(
            handles[:_MOST_LEVELS], labels[:_MOST_LEVELS], frameon=False
        ).get_texts():
            text.set_parse_math(False)
