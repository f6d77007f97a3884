"""Figures of a fit, drawn from the saved result alone."""

import numpy as np
import pandas as pd
import xarray as xr

from bnp.study import Panel
from bnp.style import BLUE, GREY, ORANGE, new_figure
from bnp.summary import estimates


def fit_panels(fit: xr.DataTree) -> list[Panel]:
    """The estimates, and the responses against the model's predictions, where there are any."""
    return [panel for panel in (_estimates(fit), _agreement(fit)) if panel]


def _estimates(fit: xr.DataTree) -> Panel | None:
    by_parameter = (
        estimates(fit)
        .query("flag != 'fixed'")
        .dropna(subset="estimate")
        .groupby("parameter", sort=False)
    )
    if not len(by_parameter):
        return None
    columns = min(len(by_parameter), 4)
    rows = -(-len(by_parameter) // columns)
    figure, axes = new_figure(rows, columns, 2.4 * rows)
    for ax in axes.flat[len(by_parameter) :]:
        ax.remove()
    for ax, (name, table) in zip(axes.flat, by_parameter, strict=False):
        ranked = table.sort_values("estimate", ignore_index=True)
        ax.errorbar(
            ranked.index, ranked["estimate"], ranked["standard_error"], fmt="none", color=GREY, lw=1
        )
        ax.scatter(
            ranked.index,
            ranked["estimate"],
            14,
            np.where(ranked["flag"] == "", BLUE, ORANGE),
            zorder=3,
        )
        ax.set_title(name, parse_math=False)
        ax.set(xticks=[], xlabel="participants, ranked")
    return Panel(
        "Estimates",
        "Bars are one standard error each way. Orange marks a flagged estimate.",
        figure,
    )


def _agreement(fit: xr.DataTree) -> Panel | None:
    (name,) = fit["observed_data"].data_vars
    pairs = pd.DataFrame(
        {group: fit[group][name] for group in ("observed_data", "predictions")}
    ).dropna()
    if pairs.empty:
        return None
    bins = pairs["predictions"].rank(method="first", pct=True).mul(12).apply(np.ceil)
    # A few wild estimates would drag a mean away, and the median of yes and no says little.
    centre = "mean" if pairs["observed_data"].nunique() <= 10 else "median"
    binned = pairs.groupby(bins).agg(centre)
    figure, ((ax,),) = new_figure(1, 1, 3.8)
    ends = [binned.min(axis=None), binned.max(axis=None)]
    ax.plot(ends, ends, color=GREY, lw=1)
    ax.plot(binned["predictions"], binned["observed_data"], "o", color=BLUE)
    ax.set(xlabel="predicted", ylabel=f"{centre} response", box_aspect=1)
    caption = (
        "All scored trials, in twelve equal groups by prediction. The line is perfect agreement."
    )
    return Panel("Responses against predictions", caption, figure)
