"""Read objects' features, or documents' counts of words, and tell which they are."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from bnp.errors import InputError
from bnp.io.cells import read_column
from bnp.io.grids import only_grid, open_grids
from bnp.io.items import ItemColumn, Items, read_items
from bnp.io.layout import looks_like_number
from bnp.io.schema import Column
from bnp.io.sheet import SEPARATORS, open_sheet, plain_name

MOST_ROWS, MOST_COLUMNS, MOST_CELLS, MOST_TOKENS = 20_000, 10_000, 20_000_000, 2_000_000
_TALLIES = ("n", "counts", "freq", "frequency")
_LISTED = (
    Column("document", kind="label"),
    Column("word", kind="label"),
    Column("count", kind="integer", minimum=0, required=False),
)


def read_objects(
    table: Any, types: Mapping[Any, str] | None, data: str
) -> tuple[Items, np.ndarray | None]:
    """The table and, if it is of words, its counts (documents, words)."""
    if scipy.sparse.issparse(table):
        _check_size(*table.shape)
        table = table.toarray()
    listed = data != "features" and _lists_words(table)
    items = _from_list(table) if listed else read_items(table, types, (MOST_ROWS, MOST_COLUMNS))
    _check_size(len(items.names), sum(max(len(own.levels) - 1, 1) for own in items.columns))
    if data == "features":
        return items, None
    counts = _all_counts(items, data)
    if counts is None:
        return items, None
    # Ratings from 0 have some zeros too, but vary less than words' counts do.
    zeros = 0.2 if counts.var() > 1.5 * counts.mean() else 0.6
    sparse = counts.max() > 1 and (counts == 0).mean() >= zeros
    if not (listed or data == "words" or (sparse and counts.shape[1] >= 5)):
        return items, None
    if not listed:
        # As features, words such as `name` were left out, and those with only 1 and empty cells.
        words = read_items(table, types, (MOST_ROWS, MOST_COLUMNS), of_words=True)
        if (every := _all_counts(words, data)) is not None:
            items, counts = words, every
    if not counts.any():
        raise InputError("Every count of a word is 0.")
    if counts.sum() > MOST_TOKENS:
        raise InputError(
            f"{counts.sum():,.0f} words are more than the limit of {MOST_TOKENS:,}. If these are "
            "not counts of words, say --set data=features (in Python, data=)."
        )
    return items, counts


def _check_size(rows: int, columns: int) -> None:
    for size, limit, what in ((rows, MOST_ROWS, "rows"), (rows * columns, MOST_CELLS, "cells")):
        if size > limit:
            raise InputError(f"{size:,} {what} are more than the limit of {limit:,}.")


def _all_counts(items: Items, data: str) -> np.ndarray | None:
    each = [_counts(column) for column in items.columns]
    faulty = [column.name for column, own in zip(items.columns, each, strict=True) if own is None]
    if faulty and data == "words":
        raise InputError(f"Column {faulty[0]!r} does not hold counts of a word.")
    return None if faulty else np.array(each).T


def _counts(column: ItemColumn) -> np.ndarray | None:
    """With 0 for an empty cell."""
    if column.type == "categorical" or not all(map(looks_like_number, column.levels)):
        return None
    values = column.values
    if column.levels:
        values = np.array([*map(float, column.levels), 0])[
            np.nan_to_num(values, nan=-1).astype(int)
        ]
    values = np.nan_to_num(values)
    return values if ((values >= 0) & (values % 1 == 0)).all() else None


def _lists_words(table: Any) -> bool:
    rows = [list(map(str, getattr(table, "columns", [])))]
    if isinstance(table, str | os.PathLike):
        grid = only_grid(open_grids(Path(table)))
        rows = [row for separator in SEPARATORS for row in grid.rows(separator, 20)]
    return any(len(row) < 6 and {"document", "word"} <= set(map(plain_name, row)) for row in rows)


def _from_list(table: Any) -> Items:
    sheet = open_sheet(table, "words", _LISTED, {})
    others = [header for header in sheet.unread if header]
    if "count" not in sheet.cells and (tallies := [h for h in others if plain_name(h) in _TALLIES]):
        sheet = open_sheet(table, "words", _LISTED, {"count": tallies[0]})
        others.remove(tallies[0])
    read = {c.name: read_column(sheet, c.name, c) for c in _LISTED if c.name in sheet.cells}
    (rows, names), (columns, words) = map(
        pd.factorize, (read["document"], read["word"].str.lower().str.normalize("NFC"))
    )
    if min(len(names), len(words)) < 2 or len(words) > MOST_COLUMNS:
        raise InputError(f"{sheet.source} needs 2 documents, and 2 to {MOST_COLUMNS:,} words.")
    _check_size(len(names), len(words))
    counts = np.zeros((len(words), len(names)))
    np.add.at(counts, (columns, rows), read.get("count", 1))
    each = [ItemColumn(word, "count", own) for word, own in zip(words, counts, strict=True)]
    notes = [f"Column {name!r} was left out, as it is not called count." for name in others]
    return Items(np.array(names, object), each, notes)
