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
_UNEVEN_SPREAD, _INTRANSITIVE, _FEWEST_TO_TELL = 30, 1.4, 6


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
    notes: list[str] = []
    if square and kind != "relation":
        square = square._replace(values=_without_padding(square.values, notes))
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
        values = _both_ways(square.values, notes) if kind == "relation" else square.values
        table = Table(kind, square.names, values, notes)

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


def _without_padding(values: np.ndarray, notes: list[str]) -> np.ndarray:
    """A triangle of similarities is often saved with 0 in the other half."""
    below, own = np.tri(len(values), k=-1, dtype=bool), values.diagonal()
    for padding in (below, below.T):
        half = values[padding.T & ~np.isnan(values)]
        graded = (half % 1).any() or len(np.unique(half[half > 0])) > 1
        if graded and not values[padding].any() and own.min() >= half.max():
            notes.append("One half of the matrix is all 0, and was taken for empty.")
            return np.where(padding, np.nan, values)
    return values


def _both_ways(values: np.ndarray, notes: list[str]) -> np.ndarray:
    """A triangle has no direction. One without a 0 may be an order whose zeros are left blank."""
    below = np.tri(len(values), k=-1, dtype=bool)
    for empty in (below, below.T):
        if np.isnan(values[empty]).all() and (values[empty.T] == 0).any():
            notes.append("One half of the matrix is empty, so the relation holds both ways.")
            return np.where(empty, values.T, values)
    return values


def _are_distances(values: np.ndarray) -> bool:
    """Two things like a third are alike, so the main contrast of similarities is positive."""
    if len(values) < _FEWEST_TO_TELL:
        return False
    others = np.where(np.eye(len(values)), np.nan, values)
    centring = np.eye(len(values)) - 1 / len(values)
    contrasts = centring @ np.nan_to_num(others - np.nanmean(others)) @ centring
    lowest, *_, highest = np.linalg.eigvalsh(contrasts + contrasts.T)
    return bool(-lowest > _INTRANSITIVE * highest + 1e-9 * np.nanmax(np.abs(others)))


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
    if np.isnan(values.diagonal()).all() and others.min() >= 0 and _are_distances(mirrored):
        raise InputError(
            f"{place}: these look like distances. Convert them, as with 1 − d / max(d), or say "
            "data=similarity if a larger number does mean more alike."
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
