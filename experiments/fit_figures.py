"""Figures of a fit, a comparison or a recovery, drawn from the saved result."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnp.errors import InputError
from bnp.fitting.predictive import CAPTION, plot_predictive
from bnp.study import Panel
from bnp.style import BLUE, GREY, ORANGE, new_figure
from bnp.summary import estimates

Panels = tuple[list[Panel], list[str]]


def fit_panels(fit: xr.DataTree, by: Sequence[str] = ()) -> Panels:
    """The figures of a fit, and why any is missing."""
    remarks = []
    try:
        predictive = Panel("Predictive check", CAPTION, plot_predictive(fit, by))
    except InputError as error:
        if by:
            raise
        predictive, remarks = (
            None,
            [f"The predictive check needs the fitted model, installed or by --plugin. {error}"],
        )
    panels = (_population(fit), _estimates(fit), predictive, _agreement(fit))
    return [panel for panel in panels if panel], remarks


def comparison_panels(comparison: xr.DataTree, by: Sequence[str] = ()) -> Panels:
    """Each model's distance from the best, in all and for each participant."""
    table, evidence = estimates(comparison), comparison["participants"]["log_evidence"].to_numpy()
    figure, ((left, middle, right),) = new_figure(1, 3, 1.3 + 0.55 * len(table), sharey=True)
    left.errorbar(
        table["difference"], table.index, xerr=table["difference_se"], fmt="o", color=BLUE
    )
    gaps = evidence - evidence[:, :1]
    jitter = np.linspace(-0.2, 0.2, len(gaps))[:, None]
    middle.plot(gaps[:, 1:], table.index.to_numpy()[1:] + jitter, ".", color=BLUE, alpha=0.5)
    right.barh(table.index, table["protected_exceedance"], 0.5, color=BLUE)
    for ax in (left, middle):
        ax.axvline(0, color=GREY, lw=1)
        ax.locator_params("x", nbins=4)
    left.set_yticks(table.index, table["model"], parse_math=False)
    name = comparison.attrs["criterion"].replace("_", "-")
    left.set(xlabel=f"Difference in {name}", ylim=(len(table) - 0.5, -0.5))
    middle.set(xlabel="Each person's log score,\nless that under the best")
    right.set(xlabel="Protected exceedance\nprobability", xlim=(0, 1))
    caption = "The best model is at the top. Bars are one standard error of the difference."
    return [Panel("The models", caption, figure)], []


def recovery_panels(recovery: xr.DataTree, by: Sequence[str] = ()) -> Panels:
    """Estimates against true values for each model, and any confusion matrix."""
    panels = []
    for model, table in estimates(recovery).dropna(subset="estimate").groupby("model", sort=False):
        groups = table.groupby("parameter", sort=False)
        figure, axes = _grid(len(groups))
        for ax, (name, own) in zip(axes, groups, strict=True):
            values = own[["true", "estimate"]].to_numpy()
            ax.plot(*[[values.min(), values.max()]] * 2, color=GREY, lw=1)
            ax.scatter(
                own["true"],
                own["estimate"],
                14,
                np.where(own["flag"] == "", BLUE, ORANGE),
                zorder=3,
            )
            if 0 < 100 * values.min() < values.max():
                ax.set(xscale="log", yscale="log")
            ax.set_title(name, parse_math=False)
            ax.set(xlabel="true", ylabel="estimate")
        caption = "One dot for each simulated participant. Orange marks a flagged estimate."
        panels.append(Panel(f"Parameters of {model}", caption, figure))
    if "confusion" in recovery.children:
        shares = recovery["confusion"]["share"]
        figure, ((ax,),) = new_figure(1, 1, 1.8 + 0.6 * len(shares))
        ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.6 else "black"
            ax.text(column, row, f"{share:.2f}", color=colour, ha="center", va="center")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(range(len(shares)), shares["fitted"].to_numpy(), parse_math=False)
        ax.set(xlabel="Fitted best", ylabel="Simulated from")
        panels.append(Panel("Confusion", "Each row is the shares of its participants.", figure))
    return panels, []


PANELS = {"fit": fit_panels, "comparison": comparison_panels, "recovery": recovery_panels}


def _grid(count: int, height: float = 2.4) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure, axes = new_figure(rows, columns, height * rows)
    for ax in axes.flat[count:]:
        ax.remove()
    return figure, list(axes.flat[:count])


def _population(fit: xr.DataTree) -> Panel | None:
    if "population" not in fit.children:
        return None
    draws = next(v for v in fit["posterior"].data_vars.values() if "term" in v.dims)
    figure, axes = _grid(draws.sizes["term"], 1.5)
    for ax, term, kind in zip(
        axes, draws["term"].values, fit["population"]["kind"].values, strict=True
    ):
        chains = draws.sel(term=term).to_numpy()
        low, high = np.quantile(chains, [0.002, 0.998])
        ax.hist(
            list(chains),
            24,
            range=(low, high),
            histtype="step",
            color=[BLUE] * len(chains),
            alpha=0.6,
        )
        if kind == "effect":
            ax.axvline(0, color=ORANGE, lw=1)
        ax.set_title(term, parse_math=False, fontsize=9)
        ax.set(yticks=[])
        ax.locator_params("x", nbins=4)
        ax.spines["left"].set_visible(False)
    caption = "The posterior of each median, effect and spread. There is a line for each chain."
    return Panel("The population", caption, figure)


def _estimates(fit: xr.DataTree) -> Panel | None:
    by_parameter = (
        estimates(fit)
        .query("flag != 'fixed'")
        .dropna(subset="estimate")
        .groupby("parameter", sort=False)
    )
    if not len(by_parameter):
        return None
    figure, axes = _grid(len(by_parameter))
    for ax, (name, table) in zip(axes, by_parameter, strict=True):
        ranked = table.sort_values("estimate", ignore_index=True)
        reach = ranked["standard_error"]
        ends = (
            ranked.get("lower", ranked["estimate"] - reach),
            ranked.get("upper", ranked["estimate"] + reach),
        )
        ax.vlines(ranked.index, *ends, color=GREY, lw=1)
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
        "Bars are a standard error each way, or a posterior's 95% interval. Orange marks a flag.",
        figure,
    )


def _agreement(fit: xr.DataTree) -> Panel | None:
    (name,) = fit["observed_data"].data_vars
    pairs = pd.DataFrame(
        {group: fit[group][name] for group in ("observed_data", "predictions")}
    ).dropna()
    if pairs.empty or "unordered" in fit.attrs:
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
