"""Each criterion of one saved fit, as log scores: by unit where it has them, or by participant."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from bnp.errors import InputError

CRITERIA = ("held_out", "loo", "waic", "bic", "aic")
DEVIANCES = ("bic", "aic")


@dataclass(frozen=True)
class Scores:
    """A fit's scores, where higher is better.

    Attributes:
        by_criterion: For AIC and BIC, minus half of it for each participant.
        figures: What else the table shows.
        pareto_k: For each unit of `loo`, above `good_k` where its score cannot be trusted.
    """

    by_criterion: dict[str, pd.Series]
    figures: dict[str, float]
    pareto_k: pd.Series | None = None
    good_k: float = 0.7


def scores_of(fit: xr.DataTree, units: np.ndarray, by_participant: bool) -> Scores:
    """The scores of the `units` at these positions, in this order. Series are indexed by person."""
    (logs,) = fit["log_likelihood"].to_dataset().isel(unit=units).data_vars.values()
    who = pd.Index(logs["participant"].to_numpy())
    if "sampler" in fit.attrs:
        return _from_draws(logs.to_numpy(), who, by_participant)
    own = pd.Series(logs.to_numpy()[0, 0], who)
    table = fit["estimates"].to_dataset().sel(participant=who.unique())
    free = (table["flag"] != "fixed").sum("parameter").to_series()
    counts, scores, figures = table["n_trials"].to_series(), {}, {}
    fitted = table.get("log_likelihood_fitted", table["log_likelihood"]).to_series()
    if fit.attrs["method"] == "cv":
        scores["held_out"] = own.groupby(level=0, sort=False).sum() if by_participant else own
        figures["predictive_r2"] = _predictive_r2(fit, own, logs.coords.get("n_options"))
        answered = fit["observed_data"].to_dataset().to_dataarray()[0].notnull().to_numpy()
        names = fit["constant_data"]["participant"].to_numpy()[answered]
        # The first trials are fitted but never held out. A unit of several rows is counted once.
        unscored = pd.Series(fit["folds"]["of_row"].to_numpy()[answered] < 0).groupby(names).mean()
        counts = counts / (1 - unscored[counts.index])
    if fit.attrs["pooled"]:
        free, counts = free * counts / counts.sum(), 0 * counts + counts.sum()
    scores |= {"bic": fitted - free * np.log(counts) / 2, "aic": fitted - free}
    return Scores(scores, figures | {"log_likelihood": fitted.sum(), "n_parameters": free.sum()})


def _predictive_r2(fit: xr.DataTree, held_out: pd.Series, offered: xr.DataArray | None) -> float:
    """Among options, 1 − log likelihood / that of chance. For a number, the share of its variance
    about each participant's mean that the held-out predictions explain."""
    if options := fit.attrs["n_options"]:
        return 1 + held_out.mean() / np.log(options if offered is None else offered.values).mean()
    (name,) = fit["observed_data"].data_vars
    rows = pd.DataFrame({group: fit[group][name] for group in ("observed_data", "predictions")})
    rows = rows.assign(who=fit["constant_data"]["participant"]).dropna()
    rows = rows[rows["who"].isin(held_out.index)]
    spread = rows["observed_data"] - rows.groupby("who")["observed_data"].transform("mean")
    errors = rows["observed_data"] - rows["predictions"]
    return 1 - np.sum(errors**2) / np.sum(spread**2) if spread.any() else np.nan


def _from_draws(logs: np.ndarray, who: pd.Index, by_participant: bool) -> Scores:
    """WAIC (Watanabe 2010), and leave-one-out by Pareto-smoothed importance sampling (Vehtari,
    Gelman & Gabry 2017), from log likelihoods (chain, draw, unit)."""
    draws = logs.reshape(-1, logs.shape[-1]).T.astype(float)
    if by_participant:
        summed = pd.DataFrame(draws, who).groupby(level=0, sort=False).sum()
        draws, who = summed.to_numpy(), summed.index
    fitted = logsumexp(draws, axis=1, b=1 / draws.shape[1])
    variance = draws.var(axis=1, ddof=1)
    loo, shapes = fitted.copy(), np.zeros(len(draws))
    # Trials of the same condition and response have the same draws, and are smoothed once.
    varied = np.flatnonzero(variance > 1e-14)
    _, first, same = np.unique(
        np.c_[fitted, variance, draws[:, 0]][varied], axis=0, return_index=True, return_inverse=True
    )
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        smoothed = [_smoothed(draws[unit]) for unit in varied[first]]
    loo[varied], shapes[varied] = np.reshape(smoothed, (-1, 2))[same].T
    if not np.isfinite(loo).all():
        raise InputError("A fit's draws give no finite leave-one-out score. Use --method cv.")
    scores = {"loo": pd.Series(loo, who), "waic": pd.Series(fitted - variance, who)}
    figures = {"p_loo": np.sum(fitted - loo), "p_waic": variance.sum()}
    good = min(1 - 1 / np.log10(draws.shape[1]), 0.7)
    return Scores(scores, figures, pd.Series(shapes, who), good)


def _smoothed(logs: np.ndarray) -> tuple[float, float]:
    from arviz_stats.base import array_stats

    try:
        weights, shape = array_stats.psislw(logs)
    except ValueError:
        weights, shape = np.nan, np.nan
    if not np.isfinite(weights).all():
        # No Pareto fits a tail of equal values, as a lapse's floor gives. Even weights need none.
        weights, shape = -logs, 0.0 if softmax(-logs).max() < 10 / len(logs) else np.inf
    return np.logaddexp.reduce(weights + logs) - np.logaddexp.reduce(weights), float(shape)
