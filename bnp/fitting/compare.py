"""Compare fits of the same data."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError, unknown
from bnp.fitting.alignment import aligned
from bnp.fitting.criteria import CRITERIA, DEVIANCES, Scores, scores_of
from bnp.fitting.selection import select
from bnp.io.results import load, new_result

type Fit = xr.DataTree | str | os.PathLike[str]


def compare(
    fits: Mapping[str, Fit] | Sequence[Fit], *, criterion: str | None = None, unit: str = "trial"
) -> xr.DataTree:
    """Rank models by a criterion, with every other that their fits allow.

    Point fits give AIC and BIC; `cv` adds the held-out log likelihood and predictive R²; draws
    give WAIC and PSIS-LOO, as expected log predictive densities. A standard error is √n times the
    SD over units, which for AIC and BIC are participants. Random-effects selection takes each
    participant's score under the criterion as their log evidence.

    Args:
        fits: Results or their files, by name or in a list.
        criterion: `held_out`, `loo`, `waic`, `bic` or `aic`; by default the first that all have.
        unit: `trial`, or `participant` to leave out whole people in WAIC and PSIS-LOO.
    """
    if unit not in ("trial", "participant"):
        raise unknown("unit", unit, ("trial", "participant"))
    named = _named(fits)
    units, unfitted = aligned(named)
    scores = {n: scores_of(fit, units[n], unit == "participant") for n, fit in named.items()}
    criterion = _criterion(criterion, named, scores)
    ranked = sorted(scores, key=lambda name: -scores[name].by_criterion[criterion].sum())
    chosen = {name: scores[name].by_criterion[criterion] for name in ranked}
    evidence = pd.DataFrame({n: s.groupby(level=0, sort=False).sum() for n, s in chosen.items()})
    selection, rows = select(evidence.to_numpy()), []
    wins = best_counts(evidence.to_numpy())
    for place, name in enumerate(ranked):
        row: dict[str, Any] = {"method": named[name].attrs["method"], **scores[name].figures}
        for key, series in scores[name].by_criterion.items():
            row[key], row[f"{key}_se"] = _total(series, key)
        # Each series is in the common order, so differences pair up by position.
        gap = pd.Series(chosen[name].to_numpy() - chosen[ranked[0]].to_numpy())
        row["difference"], row["difference_se"] = _total(gap, criterion)
        row["best_for"] = wins[place]
        rows.append(
            row
            | {
                key: part[place]
                for key, part in zip(selection._fields, selection[:3], strict=False)
            }
        )
    table = pd.DataFrame(rows, pd.Index(ranked, name="model", dtype=object))
    by_person = {"log_evidence": evidence.to_numpy(), "attribution": selection.attribution}
    groups = {
        "models": xr.Dataset(
            {n: ("model", c.to_numpy()) for n, c in table.items()}, {"model": ranked}
        ),
        "participants": xr.Dataset(
            {name: (("participant", "model"), values) for name, values in by_person.items()},
            {"participant": evidence.index.to_numpy(str), "model": ranked},
        ),
    }
    shapes = {name: scores[name].pareto_k for name in ranked if criterion in ("loo", "waic")}
    if shapes:
        who = ("unit", chosen[ranked[0]].index.to_numpy(str))
        pointwise = {"pareto_k": (("model", "unit"), np.array(list(shapes.values())))}
        groups["pointwise"] = xr.Dataset(pointwise, {"model": ranked, "participant": who})
    unit = "participant" if criterion in DEVIANCES else unit
    return new_result(
        "comparison",
        groups,
        criterion=criterion,
        unit=unit,
        n_units=len(chosen[ranked[0]]),
        omnibus_risk=selection.risk,
        notes=json.dumps(_notes(named, scores, criterion, unit, unfitted)),
        settings="{}",
        seed="0",
    )


def best_counts(log_evidence: np.ndarray) -> np.ndarray:
    """For how many people each model is best. Models that tie share a person."""
    best = log_evidence > log_evidence.max(axis=1, keepdims=True) - 1e-3
    return np.sum(best / best.sum(axis=1, keepdims=True), axis=0)


def _named(fits: Mapping[str, Fit] | Sequence[Fit]) -> dict[str, xr.DataTree]:
    given = list(fits.values() if isinstance(fits, Mapping) else fits)
    if isinstance(fits, str | xr.DataTree) or len(given) < 2:
        raise InputError("A comparison needs two fits or more.")
    trees = [fit if isinstance(fit, xr.DataTree) else load(fit) for fit in given]
    for number, tree in enumerate(trees, start=1):
        if tree.attrs.get("kind") != "fit":
            raise InputError(f"Result {number} is a {tree.attrs.get('kind')}, not a fit.")
    paths = [Path(fit) for fit in given if not isinstance(fit, xr.DataTree)]
    models = [tree.attrs["model"] for tree in trees]
    numbered = [f"{model} ({number})" for number, model in enumerate(models, start=1)]
    choices = [list(map(str, fits))] if isinstance(fits, Mapping) else []
    choices += [models, [path.stem for path in paths], list(map(str, paths)), numbered]
    names = next(names for names in choices if len(set(names)) == len(trees))
    if len({tree.attrs["discrete"] for tree in trees if "discrete" in tree.attrs}) > 1:
        raise InputError(
            "Some of these fits score probabilities and others densities, which depend on the "
            "response's unit. Give the models the same kind of response distribution."
        )
    return dict(zip(names, trees, strict=True))


def _criterion(asked: str | None, fits: dict[str, xr.DataTree], scores: dict[str, Scores]) -> str:
    asked = asked and asked.lower().replace("-", "_")
    if asked and asked not in CRITERIA:
        raise unknown("criterion", asked, CRITERIA)
    shared = [c for c in CRITERIA if all(c in own.by_criterion for own in scores.values())]
    if not shared or (asked and asked not in shared):
        methods = ", ".join(f"{name} by {fit.attrs['method']}" for name, fit in fits.items())
        raise InputError(
            f"Not all these fits have {asked or 'a criterion in common'}: {methods}. AIC and BIC "
            "need map, mle or cv; held_out needs cv; loo and waic need nuts, hierarchical or svi."
        )
    criterion = asked or shared[0]
    ways = {f"{fit.attrs.get('cv')} in {fit.attrs.get('folds')} folds" for fit in fits.values()}
    if criterion == "held_out" and len(ways) > 1:
        raise InputError(
            f"The fits leave out {' and '.join(sorted(ways))}. Give all the same --cv and --folds."
        )
    return criterion


def _total(scores: pd.Series, criterion: str) -> tuple[float, float]:
    factor = -2 if criterion in DEVIANCES else 1
    return factor * scores.sum() + 0.0, abs(factor) * np.sqrt(len(scores)) * scores.std()


def _notes(
    fits: dict[str, xr.DataTree],
    scores: dict[str, Scores],
    criterion: str,
    unit: str,
    unfitted: list[str],
) -> list[str]:
    notes = [f"Left out, as not every model fitted them: {_some(unfitted)}."] * bool(unfitted)
    for name, fit in fits.items():
        converged = fit["estimates"]["converged"].to_series().drop(unfitted)
        if not converged.all():
            doubted = _some(converged.index[~converged])
            notes.append(f"Not converged: {name}, for {doubted}. Its scores cannot be trusted.")
        shapes, good = scores[name].pareto_k, scores[name].good_k
        if shapes is not None and (high := ~(shapes <= good)).any():
            again = "--method cv" + " --cv participant --pool" * (unit == "participant")
            notes.append(
                f"In {name}, {high.sum():,} of {len(high):,} {unit}s have a Pareto k above "
                f"{good:.2f} (of {_some(shapes.index[high].unique())}), so its LOO and WAIC are "
                f"too kind there. For exact scores, refit with {again}."
            )
    if criterion in DEVIANCES and any(fit.attrs["method"] != "mle" for fit in fits.values()):
        notes.append("AIC and BIC are taken at the estimates, which the priors have moved.")
    if any(fit.attrs["pooled"] for fit in fits.values()):
        notes.append("A pooled fit ties people together, which random-effects selection ignores.")
    return notes


def _some(names: Any) -> str:
    return ", ".join(list(names)[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)
