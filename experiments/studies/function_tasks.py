"""What the studies of function learning share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnp.gp.patterns import dots_on
from bnp.io.results import from_frame
from bnp.study import Effect
from bnp.style import PALETTE
from memory.functions.episodes import Episode

THESIS = "León-Villagrá, Representational principles of function generalization (PhD thesis)"
SCHULZ = "Schulz, Tenenbaum, Duvenaud, Speekenbrink & Gershman (2017), Cognitive Psychology 99"
DOTS = 32
CRITERION = "A difference counts if it is more than twice its standard error."


def judged(
    name: str,
    claim: str,
    model: str,
    value: float,
    holds: Any,
    human: float = np.nan,
    why_not: str = "",
    standard_error: float = np.nan,
) -> Effect:
    """An effect, which gives its reason only if it does not hold."""
    reason = "" if holds else why_not
    return Effect(name, claim, model, float(value), bool(holds), standard_error, human, reason)


def advantage(
    name: str, claim: str, model: str, values: Any, human: float = np.nan, why_not: str = ""
) -> Effect:
    """The claim that the mean of independent `values` is above 0."""
    values = pd.Series(np.ravel(values), dtype=float)
    holds = bool(values.mean() > 2 * np.nan_to_num(values.sem()) + 1e-9)
    reason = why_not or "The difference is absent, or within twice its standard error."
    return judged(name, claim, model, values.mean(), holds, human, reason, values.sem())


def difference(first: Any, second: Any) -> np.ndarray:
    """Paired off in order, so that independent samples give independent differences."""
    first, second = np.ravel(first), np.ravel(second)
    return first[: len(second)] - second[: len(first)]


def tree_of(**groups: pd.DataFrame | xr.Dataset) -> xr.DataTree:
    """A study's results."""
    return xr.DataTree.from_dict(
        {n: from_frame(g, "row") if isinstance(g, pd.DataFrame) else g for n, g in groups.items()}
    )


def dotted(patterns: Iterable[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Even dots on each pattern."""
    return [dots_on(pattern, DOTS) for pattern in patterns]


def misses(mean: np.ndarray, episodes: Iterable[Episode]) -> np.ndarray:
    """The signed error of each prediction in some episodes of `Episode.one_by_one`."""
    return mean - np.array([episode.y[episode.seen] for episode in episodes])


def grouped_bars(ax: Axes, table: pd.DataFrame, **labels: Any) -> None:
    """A cluster of bars for each row, with a colour for each column."""
    width, places = 0.8 / table.shape[1], np.arange(len(table))
    for number, (name, heights) in enumerate(table.items()):
        shift = (number + 0.5) * width - 0.4
        ax.bar(places + shift, heights, width, color=PALETTE[number], label=str(name))
    ax.set_xticks(places, list(map(str, table.index)), fontsize=8)
    ax.set(**labels)


def legend_below(figure: Figure) -> None:
    """One entry for each label on any of the axes."""
    entries: Mapping[str, Any] = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=8, frameon=False, fontsize=8
    )
