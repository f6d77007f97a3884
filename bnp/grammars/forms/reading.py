"""Decide whether a table holds features, similarities or a relation, and check it."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bnp.errors import InputError
from bnp.grammars.forms.relations import is_symmetric
from bnp.io.items import read_items
from bnp.io.square import read_square

FEWEST_ENTITIES, MOST_ENTITIES, MOST_COLUMNS, MOST_EVENTS = 3, 100, 20_000, 10**9
_UNEVEN_SPREAD = 30


class Table(NamedTuple):
    """`values` has a row for each entity, and NaN where a cell is empty."""

    kind: str
    names: np.ndarray
    values: np.ndarray
    notes: list[str]


def read_table(source: Any, kind: str, types: Mapping[Any, str] | None, standardise: bool) -> Table:
    """`kind` is `features`, `similarity`, `relation`, or `auto` to judge by the table."""
    place = source if isinstance(source, str | os.PathLike) else "The table"
    wants_features = kind == "features" or (kind == "auto" and bool(types or standardise))
    square = None if wants_features else read_square(source, MOST_ENTITIES)
    if kind == "auto":
        kind = _kind_of(square.values, square.named, place) if square else "features"
    if kind == "features":
        table = _features(source, types, standardise)
    elif square is None:
        raise InputError(
            f"{place}: a {kind} must be a square matrix, with the same names in its header and "
            "its first column, or with no names at all."
        )
    else:
        table = Table(kind, square.names, square.values, [])

    n = len(table.names)
    if not FEWEST_ENTITIES <= n <= MOST_ENTITIES:
        raise InputError(
            f"{place}: forms need {FEWEST_ENTITIES} to {MOST_ENTITIES} rows, and there are {n}."
        )
    known = ~np.isnan(table.values)
    if kind != "features":
        known = (known | known.T) & ~np.eye(n, dtype=bool)
    for name in table.names[~known.any(axis=1)]:
        raise InputError(f"{place}: {str(name)!r} has no values. Fill them in, or remove it.")
    if kind == "relation":
        _check_relation(table, place)
    return table


def _kind_of(values: np.ndarray, named: bool, place: Any) -> str:
    others = values[~np.eye(len(values), dtype=bool) & ~np.isnan(values)]
    own = np.nan_to_num(values.diagonal())
    whole = bool(((others >= 0) & (others % 1 == 0)).all())
    mirrored = np.where(np.isnan(values), values.T, values)
    unlike = np.nan_to_num(np.abs(mirrored - mirrored.T)).max()
    if whole and others.max(initial=0) <= 1:
        return "relation" if named or not own.any() or is_symmetric(values) else "features"
    if unlike > 1e-6 * np.abs(others).max() and not (named and own.min() >= others.max()):
        if not named:
            return "relation" if whole and not own.any() else "features"
        return "relation" if whole else "similarity"
    if whole and not own.any():
        raise InputError(
            f"{place}: these whole numbers could be counts of a relation, or ratings. Say "
            "data=relation, or data=similarity with an empty diagonal. Convert distances first, "
            "as with 1 − d / max(d)."
        )
    return "similarity"


def _features(source: Any, types: Mapping[Any, str] | None, standardise: bool) -> Table:
    items = read_items(source, types, (MOST_ENTITIES, MOST_COLUMNS), keep_constant=True)
    values = np.column_stack([cells for c in items.columns for _, cells in c.indicators()])
    spreads, notes = np.nanstd(values, axis=0), items.notes
    if standardise:
        values = (values - np.nanmean(values, axis=0)) / np.where(spreads, spreads, 1)
    elif spreads.max() > _UNEVEN_SPREAD * np.median(spreads[spreads > 0]):
        notes.append(
            "The columns differ greatly in scale, and the widest decides the form. Say "
            "standardise=true if they have different units."
        )
    return Table("features", items.names, values, notes)


def _check_relation(table: Table, place: Any) -> None:
    values = np.where(np.eye(len(table.names)), np.nan, table.values)
    for row, column in np.argwhere((values < 0) | (values % 1 > 0)):
        raise InputError(
            f"{place}: the cell from {str(table.names[row])!r} to {str(table.names[column])!r} is "
            f"{values[row, column]:g}, but a relation holds 0 and 1, or counts."
        )
    if np.nanmin(values) == np.nanmax(values):
        raise InputError(f"{place}: the relation is the same for every pair, so it has no form.")
    if np.nansum(values) > MOST_EVENTS:
        raise InputError(f"{place}: the counts add up to more than the limit of {MOST_EVENTS:,}.")
