"""Read x and y from a table whose header, if it has one, we cannot know in advance."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import MISSING, read_column
from bnp.io.dates import DATE, holds_dates, read_dates
from bnp.io.schema import Column
from bnp.io.sheet import SEPARATORS, Sheet, TextFile, plain_name

_NUMBER = re.compile(
    r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|\d\d?:[\d:.]+", re.IGNORECASE
)
# Meant as a number, so its column counts as one and the cell's fault is named.
_DRESSED_NUMBER = re.compile(r"[-+−($€£]*\d[\d.,'\s]*[-%)$€£]?")
_SURVEYED = 200


class CurveTable(NamedTuple):
    """Inputs, outputs (NaN where a cell was empty), and the inputs of a second file, if any."""

    x: pd.DataFrame
    y: pd.Series
    at: pd.DataFrame | None


class _Table(NamedTuple):
    path: Path
    cells: pd.DataFrame
    names: list[str]
    headed: bool
    numeric: list[int]
    separator: str

    def find(self, name: str) -> list[int]:
        exact = [i for i, own in enumerate(self.names) if own == name.strip()]
        return exact or [
            i for i, own in enumerate(self.names) if plain_name(own) == plain_name(name)
        ]

    def position(self, name: str) -> int:
        found = self.find(name)
        if not found and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if len(found) != 1:
            problem = "more than one column" if found else "no column"
            raise InputError(f"{self.path}: {problem} {name!r}. {self.listing()}")
        return found[0]

    def listing(self) -> str:
        names = ", ".join(filter(None, self.names))[:400]
        return (
            f"The columns are: {names}."
            if self.headed
            else f"With no header, its columns are {names}."
        )

    def sheet(self, position: int) -> Sheet:
        cells = self.cells.iloc[:, [position]].set_axis(["value"], axis=1)
        return Sheet(cells, str(self.path), {"value": self.names[position]})


def read_curve(
    path: str | os.PathLike[str],
    x: str | Sequence[str] | None = None,
    y: str | None = None,
    at: str | os.PathLike[str] | None = None,
    day_first: bool | None = None,
) -> CurveTable:
    """Read a curve from a text table, with or without a header.

    Args:
        x, y: Columns by name, or by position from 1. Columns called x and y need not be named,
            nor need the only two columns of numbers or dates, of which x is the first.
        at: A second table with the same inputs: under the same headers, or else in the same
            positions, or else as its only columns.
        day_first: Whether 01/02/2024 is in February. It is needed only if no date settles that.
    """
    table = _open(Path(path), SEPARATORS)
    inputs, output = _choose(table, [x] if isinstance(x, str) else list(x or []), y)
    names = [table.names[i] if table.headed and table.names[i] else "x" for i in inputs]
    if len(set(names)) < len(names):
        names = [f"x{number}" for number in range(1, len(names) + 1)]
    dated = [holds_dates(table.cells.iloc[:, position]) for position in inputs]

    def read_inputs(source: _Table, positions: list[int]) -> pd.DataFrame:
        nonlocal day_first
        columns = {}
        for name, position, is_date in zip(names, positions, dated, strict=True):
            if is_date:
                columns[name], day_first = read_dates(source.sheet(position), "value", day_first)
            else:
                columns[name] = read_column(source.sheet(position), "value", Column("value"))
        return pd.DataFrame(columns)

    points = read_inputs(table, inputs)
    values = read_column(table.sheet(output), "value", Column("value", may_be_empty=True))
    values = values.rename(table.names[output] if table.headed else "y")
    if at is None:
        return CurveTable(points, values, None)
    other = _open(Path(at), table.separator + SEPARATORS)
    return CurveTable(points, values, read_inputs(other, _matching(other, table, inputs)))


def _choose(table: _Table, x: list[str], y: str | None) -> tuple[list[int], int]:
    if len(x) == 1 and not table.find(x[0]):
        x = x[0].split(",")
    inputs = [table.position(name) for name in x]
    outputs = [table.position(y)] if y else [i for i in table.find("y") if i not in inputs]
    inputs = inputs or [i for i in table.find("x") if i not in outputs]
    left = [i for i in table.numeric if i not in inputs + outputs]
    if len(left) > (not inputs) + (not outputs):
        left = [i for i in left if table.names[i]]  # A column of row numbers has no header.
    if len(left) == 2 and not inputs and not outputs:
        left.sort(key=lambda position: not holds_dates(table.cells.iloc[:, position]))
        inputs, outputs = left[:1], left[1:]
    elif len(left) == 1:
        inputs, outputs = (inputs, outputs or left) if inputs else (left, outputs)
    if not inputs or len(outputs) != 1 or (len(inputs) > 1 and not x):
        trouble = "it is not clear which columns are x and y"
        if len(table.numeric) < 2:
            trouble = (
                f"a curve needs two columns of numbers or dates, and there are {len(table.numeric)}"
            )
        raise InputError(
            f"{table.path}: {trouble}. {table.listing()} Name them with --x and --y (in Python, "
            "x= and y=)."
        )
    if len({*inputs, *outputs}) <= len(inputs):
        raise InputError(f"{table.path}: one column is named twice among x and y.")
    return inputs, outputs[0]


def _matching(other: _Table, table: _Table, inputs: list[int]) -> list[int]:
    """The columns of `other` that hold the inputs of `table`."""
    wanted = [table.names[i] if table.headed else "x" for i in inputs]
    if other.headed and len(set(wanted)) == len(wanted) and all(map(other.find, wanted)):
        return [other.position(name) for name in wanted]
    if len(other.names) == len(table.names) and not (other.headed and table.headed):
        return inputs
    if len(other.numeric) == len(inputs) and (len(inputs) == 1 or not other.headed):
        return other.numeric
    raise InputError(f"{other.path}: no column {', '.join(map(repr, wanted))}. {other.listing()}")


def _is_plain_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()) or DATE.fullmatch(cell.strip()))


def _is_value(cell: str) -> bool:
    return _is_plain_value(cell) or bool(_DRESSED_NUMBER.fullmatch(cell.strip()))


def _separator(file: TextFile, separators: str) -> str:
    """One that no number holds, if it parts the rows; else that which leaves most in values."""
    shares = {}
    for separator in separators:
        rows = [row for row in file.rows(separator, _SURVEYED) if "".join(row).strip()]
        cells = [cell.strip() for row in rows for cell in row]
        parted = sum(len(row) > 1 and any(map(_is_value, row[1:])) for row in rows)
        if separator in ";\t|" and parted > len(rows) / 2:
            return separator
        if separator == " " and parted <= len(rows) / 2:
            cells = []
        in_values = sum(len(cell) for cell in cells if _is_plain_value(cell))
        shares[separator] = in_values / max(sum(map(len, cells)), 1)
    return next(s for s in separators if shares[s] >= 0.8 * max(shares.values()))


def _open(path: Path, separators: str) -> _Table:
    """Data starts at the first row of values; a header is the nearest row of words above it."""
    file = TextFile(path)
    separator = _separator(file, separators)
    rows = file.rows(separator, _SURVEYED)
    filled = [row for row in rows if any(map(_is_value, row))]
    if not filled:
        raise InputError(f"{path}: there are no rows of numbers or dates.")
    width = Counter(map(len, filled)).most_common(1)[0][0]
    filled = [row for row in filled if len(row) == width]
    values = np.array([[_is_value(cell) for cell in row] for row in filled])
    empty = np.array([[cell.strip().casefold() in MISSING for cell in row] for row in filled])
    numeric = np.flatnonzero(values.sum(axis=0) >= np.maximum((~empty).sum(axis=0) / 2, 1)).tolist()
    first = rows.index(filled[np.argmax((values | empty)[:, numeric].all(axis=1))])

    def spans(row: list[str]) -> bool:
        return bool(numeric) and len(row) > numeric[-1] and bool(row[numeric[-1]].strip())

    headers = [
        number
        for number, row in enumerate(rows[:first])
        if spans(row) and not any(_is_value(row[i]) for i in numeric)
    ]
    if headers:
        above, header = headers[-1] + 1, rows[headers[-1]]
    else:
        # A first row with a slip in it is still data, and will be named as faulty.
        while first and len(rows[first - 1]) == width and any(map(_is_value, rows[first - 1])):
            first -= 1
        used = np.flatnonzero(~empty.all(axis=0)).max() + 1
        above, header = first, [str(i + 1) if i < used else "" for i in range(width)]
    cells = file.body(separator, header, above)
    names = [name.strip() for name in cells.columns]
    return _Table(path, cells, names, bool(headers), numeric, separator)
