"""Read a table with one row for each item, and decide what each of its columns holds."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from bnp.errors import InputError, unknown
from bnp.io.cells import MISSING, read_column
from bnp.io.layout import Layout, find_any_layout, looks_like_number
from bnp.io.rows import TOTALS
from bnp.io.schema import Column
from bnp.io.sheet import plain_name

TYPES = ("real", "binary", "categorical", "count", "name", "ignore")
MOST_LEVELS = 200
_NAMING = re.compile(
    r"|index|row|name|item|object|unnamed:_0|(.+_)?id|id_.+"
    r"|(participant|subject|subj|sub|ppt|pp|p)_?(id|no|nr|num|number)|participant|subject|subj|ppt"
)
TICKS = {"x", "✓", "✔"}
_YES = {"1", "yes", "y", "true", "t", "present"}


class ItemColumn(NamedTuple):
    """Numbers with NaN for empty cells. Those of a binary or categorical column index `levels`."""

    name: str
    type: str
    values: np.ndarray
    levels: tuple[str, ...] = ()

    def indicators(self) -> Iterator[tuple[str, np.ndarray]]:
        """The column under a name that says what its numbers mean, or one for each category."""
        if self.type == "categorical":
            for code, level in enumerate(self.levels):
                marks = np.where(np.isnan(self.values), np.nan, self.values == code)
                yield f"{self.name}={level}", marks
        else:
            plain = not self.levels or self.levels[-1].casefold() in _YES
            yield self.name if plain else f"{self.name}={self.levels[-1]}", self.values


class Items(NamedTuple):
    """The rows' names, the columns that hold data, and notes on those left out."""

    names: np.ndarray
    columns: list[ItemColumn]
    notes: list[str]


def read_items(
    source: Any,
    types: Mapping[Any, str] | None,
    limits: tuple[int, int],
    keep_constant: bool = False,
    find_counts: bool = False,
    of_words: bool = False,
) -> Items:
    """From a file, a DataFrame or an array, of at most `limits` rows and columns.

    A column of two values is `binary`, one of other words `categorical`, and one of other numbers
    `real`. `types` overrides that for columns given by name or by position from 1, or as "*".
    With `find_counts`, small whole numbers that include 0 and vary as counts do are a `count`.
    With `of_words`, a header such as `name` may be a word, and an empty cell among numbers is 0.
    """
    table, names = open_table(source)
    notes = []
    if len(table.cells) and _sums_up(table, names[-1]):
        table, names = table._replace(cells=table.cells[:-1]), names[:-1]
        notes.append("The last row was left out, as it sums up the others.")
    for size, limit, what in zip(table.cells.shape, limits, ("rows", "columns"), strict=True):
        if size > limit:
            raise InputError(f"{table.path}: {size:,} {what} are more than the limit of {limit:,}.")
    if len(table.cells) < 2:
        raise InputError(
            f"{table.path}: at least 2 rows are needed, and there are {len(table.cells)}."
        )
    for chosen in set((types or {}).values()) - set(TYPES):
        raise unknown("column type", chosen, TYPES)
    given = {table.position(str(key)): kind for key, kind in (types or {}).items() if key != "*"}

    columns, left_out, named = [], {}, False
    for position, name in enumerate(table.names):
        naming = position not in given and _names_rows(table, position)
        counted = of_words and _holds_numbers(table.cells.iloc[:, position])
        if counted and position not in given:
            naming |= not position and plain_name(name) in ("doc", "document")
            naming &= table.cells.iloc[:, position].is_unique
        kind = "name" if naming else given.get(position, (types or {}).get("*"))
        if kind == "name" and (not named or position in given):
            names, named = table.cells.iloc[:, position].astype(str).str.strip().to_numpy(), True
        elif kind == "name":
            left_out[name] = "it only names rows"
        elif kind != "ignore":
            column = _typed(table, position, kind or ("real" if counted else None))
            if counted and not column.levels:
                column = column._replace(values=np.nan_to_num(column.values))
            seen = column.values[~np.isnan(column.values)]
            if find_counts and not kind and column.type == "real" and _are_counts(seen):
                column = column._replace(type="count")
            if counted and not column.levels and not seen.any():
                continue  # A vocabulary may have thousands of unused words, too many for notes.
            if not len(seen):
                left_out[name] = "it is empty"
            elif seen.min() == seen.max() and not (keep_constant and column.type != "categorical"):
                left_out[name] = "it does not vary"
            else:
                twin = table.names.count(name) > 1
                columns.append(column._replace(name=f"{name} ({position + 1})") if twin else column)
    notes += [f"Column {name!r} was left out, as {why}." for name, why in left_out.items() if name]
    if not any(np.nanmin(column.values) < np.nanmax(column.values) for column in columns):
        raise InputError(" ".join([f"{table.path}: no column of data varies.", *notes[:5]]))
    return Items(names, columns, notes)


def open_table(source: Any) -> tuple[Layout, np.ndarray]:
    """The table, and names for rows that no column names."""
    if isinstance(source, str | os.PathLike):
        table = find_any_layout(Path(source))
        return table, np.arange(1, len(table.cells) + 1)
    try:
        frame = pd.DataFrame(source if hasattr(source, "columns") else _as_rows(source))
    except (TypeError, ValueError):
        raise InputError("The table must be a path, a DataFrame or an array of rows.") from None
    headed = not isinstance(frame.columns, pd.RangeIndex)
    headers = [str(name if headed else name + 1) for name in frame.columns]
    names = frame.index.to_numpy() if frame.index.dtype.kind in "iu" else frame.index.map(str)
    table = Layout(Path("The table"), frame.reset_index(drop=True), headers, headed, [], "")
    return table, np.asarray(names)


def _are_counts(values: np.ndarray) -> bool:
    whole = values.min() == 0 and not (values % 1).any()
    return bool(whole and values.mean() <= min(20, values.var() / 0.8))


def _sums_up(table: Layout, name: object) -> bool:
    """Whether the last row, and no other, is called a total or a mean."""
    firsts = table.cells.iloc[:, :1].to_numpy().ravel()
    if str(name).casefold() in TOTALS:
        return True
    called = len(firsts) and str(firsts[-1]).strip(" :").casefold() in TOTALS
    return bool(called and (firsts == firsts[-1]).sum() == 1)


def _as_rows(source: Any) -> Any:
    return (
        source
        if isinstance(source, Mapping | pd.Series) or np.ma.isMA(source)
        else np.asarray(source)
    )


def _words(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's level, or −1 if it is empty, and the levels, which ignore letter case."""
    codes, distinct = pd.factorize(cells)
    texts = [str(text).strip() for text in distinct]
    plain = [normalize("NFKC", text).casefold().rstrip(".") for text in texts]
    spellings = dict(zip(plain[::-1], texts[::-1], strict=True))
    keys = sorted(spellings.keys() - MISSING, key=lambda key: (key in _YES, key))
    places = {key: place for place, key in enumerate(keys)}
    recoded = np.array([*(places.get(key, -1) for key in plain), -1])
    return recoded[codes], [spellings[key] for key in keys]


def _holds_numbers(cells: pd.Series) -> bool:
    if cells.dtype.kind in "iufb" or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.dtype.kind in "iuf"
    texts = Counter(map(str, cells.iloc[:: len(cells) // 1000 + 1].tolist()))
    filled = {text: n for text, n in texts.items() if text.strip().casefold() not in MISSING}
    return sum(n if looks_like_number(text.strip()) else -n for text, n in filled.items()) > 0


def _names_rows(table: Layout, position: int) -> bool:
    cells, header = table.cells.iloc[:, position], plain_name(table.names[position])
    if not _holds_numbers(cells):
        codes, levels = _words(cells)
        return len(levels) > max(2, 0.8 * (codes >= 0).sum())
    if table.headed and _NAMING.fullmatch(header):
        return True
    if position or len(table.names) == 1 or len(cells) < 5:
        return False
    steps = np.diff(pd.to_numeric(cells, errors="coerce").to_numpy(float))
    return bool((steps > 0).all() and (steps == 1).mean() > 0.8)


def _typed(table: Layout, position: int, kind: str | None) -> ItemColumn:
    cells, name = table.cells.iloc[:, position], table.names[position]
    if kind in ("real", "count") or (_holds_numbers(cells) and kind != "categorical"):
        rule = Column("value", kind="integer", may_be_empty=True, minimum=0)
        if kind != "count":
            rule = Column("value", may_be_empty=True, minimum=-1e100, maximum=1e100)
        values = read_column(table.sheet(position), "value", rule).to_numpy()
        distinct = np.sort(pd.unique(values[~np.isnan(values)]))
        if kind in ("real", "count") or (kind is None and len(distinct) > 2):
            return ItemColumn(name, kind or "real", values)
        distinct = np.array([0.0, 1.0]) if set(distinct) <= {0, 1} else distinct
        codes = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
        levels = [f"{value:.15g}" for value in distinct]
    else:
        codes, levels = _words(cells)
        if len(levels) == 1 and levels[0].casefold() in TICKS:
            codes, levels = codes + 1, ["no", "yes"]
    most = 2 if kind == "binary" else MOST_LEVELS
    if len(levels) > most:
        raise InputError(
            f"{table.path}, column {name!r}: {len(levels):,} different values are more than the "
            f"{most} of a {kind or 'categorical'} column. Give it another type, as with --type "
            f"'{name}=ignore' (in Python, types=)."
        )
    kind = kind or ("binary" if len(levels) <= 2 else "categorical")
    return ItemColumn(name, kind, np.where(codes < 0, np.nan, codes), tuple(levels))
