"""Check that fits are of the same data, and line up their scored units."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.io.results import to_frame

_SAME = "Only fits of the same data can be compared."


def aligned(fits: Mapping[str, xr.DataTree]) -> tuple[dict[str, np.ndarray], list[str]]:
    """For each fit, the positions of its units in a common order; and who was left out, since
    some fit has no score for them. Rows may be in any order, and rivals may read other columns."""
    tables = {name: _rows(fit) for name, fit in fits.items()}
    common = [c for c in next(iter(tables.values())) if all(c in t for t in tables.values())]
    ordered = {name: table[common].sort_values(common) for name, table in tables.items()}
    (first, reference), ranks, learner = next(iter(ordered.items())), {}, ""
    for name, table in ordered.items():
        _refuse_different(f"{first!r} and {name!r}", reference, table)
        if fits[name].attrs.get("sequential"):
            learner = learner or name
            one, other = (
                tables[n][common].sort_values("participant", kind="stable") for n in (learner, name)
            )
            if (one.to_numpy() != other.to_numpy()).any():
                raise InputError(f"{learner!r} and {name!r} learned in different orders. {_SAME}")
        _refuse_other_tables(f"{first!r} and {name!r}", fits[first], fits[name])
        rows = fits[name]["log_likelihood"]["first_row"].to_numpy()
        ranks[name] = np.argsort(table.index.to_numpy())[rows]
    unfitted = {
        person
        for fit in fits.values()
        for person, score in fit["estimates"]["log_likelihood"].to_series().items()
        if np.isnan(score)
    }
    units, lined = {}, None
    for name, fit in fits.items():
        kept = np.flatnonzero(~np.isin(fit["log_likelihood"]["participant"], list(unfitted)))
        units[name] = kept[np.argsort(ranks[name][kept])]
        if lined is not None and not np.array_equal(lined, ranks[name][units[name]]):
            raise InputError(
                f"{first!r} and {name!r} score different trials, or group them into different "
                "units. Fit both with the same --method, --cv and --folds."
            )
        lined = ranks[name][units[name]]
    if not len(units[first]):
        raise InputError("No participant was fitted by every model.")
    return units, sorted(unfitted)


def _rows(fit: xr.DataTree) -> pd.DataFrame:
    """The trials as the user wrote them, whichever way a model reads or codes a column."""
    (response,) = fit["observed_data"].data_vars
    table = to_frame(fit["constant_data"]).join(to_frame(fit["observed_data"]))
    for name, words in json.loads(fit.attrs.get("levels", "{}")).items():
        table[name] = table[name].map(dict(enumerate(words)))
    table = table.rename(columns={response: "the response"})
    return table.apply(lambda column: column if column.name == "participant" else _plain(column))


def _plain(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column)
    numbers = pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce")
    texts = [str(d) if np.isnan(n) else f"{n:.12g}" for d, n in zip(distinct, numbers, strict=True)]
    return pd.Series(np.array([*texts, ""], object)[codes], column.index)


def _refuse_different(pair: str, one: pd.DataFrame, other: pd.DataFrame) -> None:
    for person in sorted(set(one["participant"]) ^ set(other["participant"])):
        raise InputError(f"Only one of {pair} has participant {person!r}. {_SAME}")
    if len(one) != len(other):
        raise InputError(f"{pair} have {len(one):,} and {len(other):,} trials. {_SAME}")
    for row, column in np.argwhere(one.to_numpy() != other.to_numpy())[:1]:
        raise InputError(
            f"{pair} differ in {one.columns[column]}, for participant "
            f"{one['participant'].iloc[row]!r}. {_SAME}"
        )


def _refuse_other_tables(pair: str, one: xr.DataTree, other: xr.DataTree) -> None:
    if "tables" not in one.children or "tables" not in other.children:
        return
    for name in one["tables"].children.keys() & other["tables"].children.keys():
        first, second = (to_frame(fit["tables"][name]) for fit in (one, other))
        shared = first.columns.intersection(second.columns)
        sums = [pd.util.hash_pandas_object(t[shared], index=False).sum() for t in (first, second)]
        if sums[0] != sums[1]:
            raise InputError(f"{pair} have different {name} tables. {_SAME}")
