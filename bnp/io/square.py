"""Read a matrix whose rows and columns are the same entities: similarities, or a relation."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import MISSING, as_text, read_column, without_decimals
from bnp.io.grids import only_grid, open_grids
from bnp.io.items import open_table
from bnp.io.layout import Layout, looks_like_number
from bnp.io.rows import TOTALS
from bnp.io.schema import Column
from bnp.io.sheet import SEPARATORS, Sheet, plain_name

_HEADER_WITHIN, _SHARED = 30, 0.7
_BLANK_MARKS = ["-", "–", "—", "."]
_SENDERS = {"from", "source", "sender"}
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class Square(NamedTuple):
    """`values` is (row, column) in the order of `names`, with NaN for empty cells.

    `named` is whether the header and the rows have the same names.
    """

    names: np.ndarray
    values: np.ndarray
    named: bool


def read_square(source: Any, most: int) -> Square | None:
    """From a file, a DataFrame or an array; or None if the table is of another kind.

    Either the header and the first column (or the index) name the same entities, in any order and
    letter case; or the table's numbers form a square.
    """
    is_file = isinstance(source, str | os.PathLike)
    table = _from_file(Path(source), most) if is_file else _from_memory(source)
    if table is None:
        table, index = open_table(source)
        _refuse_pairs(table)
        if (moved := _names_first(table, most)) is None:
            return _half_named(table, index, most)
        table = moved
    if len(table.cells) > most + 1:
        raise InputError(f"{table.path}: there are more rows than the limit of {most:,}.")
    if not table.headed:
        # As for any table, a file's rows count from 1 and an array's from 0.
        return Square(np.arange(len(table.cells)) + is_file, _numbers(table), False)
    names = table.cells.iloc[:, 0].map(as_text)
    names = names[[_key(name) not in TOTALS for name in names]]
    columns = [i for i, name in enumerate(table.names) if i and _key(name) not in TOTALS]
    down, across = [*map(_key, names)], [_key(table.names[i]) for i in columns]
    spellings = dict(zip(down + across, [*names, *(table.names[i] for i in columns)], strict=True))
    for own, other, side in ((down, across, "row"), (across, down, "column")):
        for key, count in Counter(own).items():
            if count > 1 or key not in other:
                fault = f"more than one {side}" if count > 1 else f"only a {side}"
                raise InputError(
                    f"{table.path}: {spellings[key]!r} names {fault}. In a square matrix, each "
                    "entity has one row and one column. If the columns are features, say "
                    "data=features."
                )
    order = [columns[across.index(key)] for key in down]
    cells, headers = table.cells.loc[names.index].iloc[:, order], [table.names[i] for i in order]
    return Square(names.to_numpy(), _numbers(table._replace(cells=cells, names=headers)), True)


def _refuse_pairs(table: Layout) -> None:
    """A list of links would otherwise pass for two or three features."""
    if len(table.names) in (2, 3):
        first, second = (table.cells.iloc[:1000, i].map(as_text).tolist() for i in (0, 1))
        worded = len(set(first)) > 2 and not any(map(looks_like_number, first))
        if _key(table.names[0]) in _SENDERS or (worded and _alike(first, second, 0.3)):
            raise InputError(
                f"{table.path}: this looks like a list of pairs. Make it a square matrix, with a "
                "row and a column for each entity. If the columns are features, say data=features."
            )


def _names_first(table: Layout, most: int) -> Layout | None:
    """If a later column has the header's names, the table with that one in front."""
    if table.headed and max(table.cells.shape) <= most + 2:
        for i in range(1, len(table.names)):
            own = table.cells.iloc[:, i].map(as_text).tolist()
            if not all(map(_is_cell, own)) and _alike(own, table.names):
                order = [i, *range(i), *range(i + 1, len(table.names))]
                names = [table.names[j] for j in order]
                return table._replace(cells=table.cells.iloc[:, order], names=names)
    return None


def _half_named(table: Layout, names: np.ndarray, most: int) -> Square | None:
    """A square of numbers under a title, or with names on one side, or others on each."""
    rows, columns = table.cells.shape
    if not 1 < rows <= most or columns - rows not in (0, 1):
        return None
    if columns > rows:
        first = table.cells.iloc[:, 0].map(as_text).to_numpy()
        if any(first):
            names = first
            if len(set(names)) < rows or any(_is_cell(n) and not n.isdecimal() for n in names):
                return None
        table = table._replace(cells=table.cells.iloc[:, 1:], names=table.names[1:])
    if table.headed and names.dtype.kind in "iu":
        names = np.array(table.names)
    if not _is_bare(table.cells.map(as_text).to_numpy().tolist()):
        return None
    return Square(names, _numbers(table), False)


def _key(name: object) -> str:
    return plain_name(normalize("NFC", without_decimals(as_text(name))))


def _alike(down: list[Any], across: list[Any], share: float = _SHARED) -> bool:
    rows, columns = ({*map(_key, names)} - {"", *TOTALS} for names in (down, across))
    return len(rows & columns) > max(1, share * max(len(rows), len(columns)))


def _from_file(path: Path, most: int) -> Layout | None:
    file = only_grid(open_grids(path))
    for separator in SEPARATORS:
        rows = file.rows(separator, 3 * most + _HEADER_WITHIN)
        if max(map(len, rows), default=0) > 3 * most:
            return None  # Far too wide, so not worth a search for its header.
        filled = [(number, row) for number, row in enumerate(rows, 1) if "".join(row).strip()]
        margin = min(
            (next(i for i, c in enumerate(row) if c.strip()) for _, row in filled), default=0
        )
        for place, (_, header) in enumerate(filled[:_HEADER_WITHIN]):
            below = {n: row for n, row in filled[place + 1 :] if row != header}
            firsts = [row[margin] for row in below.values()]
            # R leaves out the corner above the rows' names.
            cornerless = max(map(len, below.values()), default=0) == len(header) + 1
            cornerless &= _key(header[margin]) in map(_key, firsts)
            names = [name.strip() for name in [""] * cornerless + header[margin:]]
            distinct = len({*map(_key, firsts)}) > len(firsts) * _SHARED
            if distinct and _alike(firsts, names[1:]) and not _are_values(names, below, margin):
                return _headed(path, names, {n: row[margin:] for n, row in below.items()})
        if _is_bare([row for _, row in filled]):
            cells = pd.DataFrame([row for _, row in filled], [n for n, _ in filled], dtype=object)
            return Layout(path, cells, [str(i + 1) for i in cells.columns], False, [], separator)
    return None


def _are_values(header: list[str], below: dict[int, list[str]], margin: int) -> bool:
    """A symmetric matrix's first row and column agree, just as numbers that are names would."""
    corner, *others = header
    if looks_like_number(corner):
        return True
    worded = corner.isidentifier() and corner.casefold() not in {*MISSING, "inf"}
    numbers = pd.to_numeric(pd.Index(others), errors="coerce")
    if worded or not all(map(_is_cell, others)) or numbers.is_monotonic_increasing:
        return False
    diagonal = "".join(next(iter(below.values()))[margin + 1 : margin + 2]).strip()
    return diagonal.casefold() in MISSING or not all(map(str.isdecimal, others))


def _is_cell(text: str) -> bool:
    return looks_like_number(text) or text.strip().casefold() in MISSING


def _is_bare(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and all(len(row) == len(rows) and all(map(_is_cell, row)) for row in rows)


def _headed(path: Path, names: list[str], rows: dict[int, list[str]]) -> Layout:
    """A row may stop at the diagonal, as in a lower triangle, and notes may follow the last."""
    width = max(i for i, name in enumerate(names) if name) + 1
    keys = [*map(_key, names[1:width])]
    while not "".join((last := rows[max(rows)])[1:]).strip() and _key(last[0]) not in keys:
        rows.popitem()
    triangle = all(len(row) - place in (1, 2) for place, row in enumerate(rows.values()))
    for number, row in rows.items():
        if (len(row) < width and not triangle) or "".join(row[width:]).strip():
            raise InputError(
                f"{path}, row {number}: {len(row)} cells, where the header has {width}. Look for "
                "a stray or missing separator."
            )
    cells = [(row + [""] * width)[:width] for row in rows.values()]
    return Layout(path, pd.DataFrame(cells, list(rows), dtype=object), names[:width], True, [], "")


def _from_memory(source: Any) -> Layout | None:
    try:
        frame = pd.DataFrame(source)
    except (TypeError, ValueError):
        return None
    headers, place = [str(name) for name in frame.columns], Path("The table")
    if isinstance(frame.columns, pd.RangeIndex) and isinstance(frame.index, pd.RangeIndex):
        square = len(frame) == len(headers) > 1 and all(t.kind in "iufb" for t in frame.dtypes)
        return Layout(place, frame.astype(float), headers, False, [], "") if square else None
    if len(headers) > 1 and _alike(list(frame.iloc[:, 0]), headers[1:]):
        return Layout(place, frame.reset_index(drop=True), headers, True, [], "")
    if _alike(list(frame.index), headers):
        cells = frame.set_axis(range(1, len(headers) + 1), axis=1).reset_index(names=[0])
        return Layout(place, cells, ["", *headers], True, [], "")
    return None


def _numbers(table: Layout) -> np.ndarray:
    """All cells are read as one column, so that together they say what a comma means."""
    rows, columns = table.cells.shape
    cells = pd.Series(table.cells.to_numpy().ravel())
    if cells.dtype.kind not in "iuf":
        texts = cells.map(as_text).str.casefold()
        cells = cells.mask(texts.isin(_BLANK_MARKS), "").mask(texts.isin(_WORDS), texts.map(_WORDS))
    places = [f"{row}, column {name!r}" for row in table.cells.index for name in table.names]
    sheet = _Cells(cells.set_axis(places).to_frame("value"), str(table.path), {})
    rule = Column("value", may_be_empty=True, minimum=-1e100, maximum=1e100)
    return read_column(sheet, "value", rule).to_numpy(float).reshape(rows, columns)


class _Cells(Sheet):
    """A column whose index says both the row and the column that a cell came from."""

    def error(self, row: object, role: str, problem: str) -> InputError:
        return InputError(f"{self.source}, row {row}: {problem}")
