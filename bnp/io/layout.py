"""Find the separator and any header of a table whose column names we cannot know in advance."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import MISSING
from bnp.io.dates import DATE
from bnp.io.grids import Grid, only_grid, open_grids
from bnp.io.sheet import SEPARATORS, Sheet, plain_name

_NUMBER = re.compile(
    r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|\d\d?:[\d:.]+", re.IGNORECASE
)
# Meant as a number, so its column counts as one and the cell's fault is named.
_DRESSED_NUMBER = re.compile(r"[-+−($€£]*\d[\d.,'\s]*[-%)$€£]?")
_DECIMAL = re.compile(r"\d*[.,]?\d+")
_NUMBER_AS_NAME = re.compile(r"\d|(?:19|20)\d\d")
_SURVEYED = 200


class Layout(NamedTuple):
    """A table's text cells. `numeric` are the columns of numbers or dates."""

    path: Path
    cells: pd.DataFrame
    names: list[str]
    headed: bool
    numeric: list[int]
    separator: str

    def find(self, name: str) -> list[int]:
        """The columns with this header."""
        exact = [i for i, own in enumerate(self.names) if own == name.strip()]
        return exact or [
            i for i, own in enumerate(self.names) if plain_name(own) == plain_name(name)
        ]

    def position(self, name: str) -> int:
        """The one column with this header or, failing that, this number."""
        found = self.find(name)
        if not found and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if len(found) != 1:
            problem = "more than one column" if found else "no column"
            raise InputError(f"{self.path}: {problem} {name!r}. {self.listing()}")
        return found[0]

    def listing(self) -> str:
        """The columns, for a message."""
        names = ", ".join(filter(None, self.names))[:400]
        return (
            f"The columns are: {names}."
            if self.headed
            else f"With no header, its columns are {names}."
        )

    def sheet(self, position: int) -> Sheet:
        """One column, in the role `value`."""
        cells = self.cells.iloc[:, [position]].set_axis(["value"], axis=1)
        return Sheet(cells, str(self.path), {"value": self.names[position]})


def find_layout(path: Path, separators: str) -> Layout:
    """Data starts at the first row of values; a header is the nearest row of words above it."""
    file = only_grid(open_grids(path))
    return _layout_of_values(file, _separator(file, separators))


def find_any_layout(path: Path) -> Layout:
    """For a table that may hold only words, or whose header may count its columns."""
    file = only_grid(open_grids(path))
    for separator in (_separator(file, SEPARATORS), *";\t|,"):
        rows = file.rows(separator, _SURVEYED)
        width = Counter(len(row) for row in reversed(rows) if any(row)).most_common(1)
        if width and width[0][0] > 1:
            break
    widest = max(sum(map(bool, row)) for row in rows)
    above = next(n for n, row in enumerate(rows, 1) if sum(map(bool, row)) > widest / 2)
    header = rows[above - 1]
    numbers = header[not header[0] :]
    counting = len(numbers) > 3 and numbers in (
        [*map(str, range(first, len(numbers) + first))] for first in (0, 1)
    )
    data = [row[len(row) > 1 :] for row in rows[above:] if any(row)]
    if not counting and sum(any(map(_is_value, row)) for row in data) > len(data) / 10:
        return _layout_of_values(file, separator)
    header = [""] * (len(header) == width[0][0] - 1) + header if width else header
    cells = file.body(separator, header, above)
    return Layout(path, cells, [name.strip() for name in cells.columns], True, [], separator)


def looks_like_number(cell: str) -> bool:
    """Whether a cell is meant as a number, though it may have a fault."""
    return (_is_value(cell) and not DATE.fullmatch(cell.strip())) or bool(_DECIMAL.fullmatch(cell))


def _layout_of_values(file: Grid, separator: str) -> Layout:
    path, rows = file.path, file.rows(separator)
    surveyed = rows[:_SURVEYED] + rows[_SURVEYED :: len(rows) // _SURVEYED + 1]
    filled = [row for row in surveyed if any(map(_is_value, row))]
    if not filled:
        raise InputError(f"{path}: there are no rows of numbers or dates.")
    width = Counter(map(len, reversed(filled))).most_common(1)[0][0]
    filled = [row for row in filled if len(row) == width]
    values = np.array([[_is_value(cell) for cell in row] for row in filled])
    empty = np.array([[cell.strip().casefold() in MISSING for cell in row] for row in filled])
    numeric = np.flatnonzero(values.sum(axis=0) >= np.maximum((~empty).sum(axis=0) / 2, 1)).tolist()
    first = rows.index(filled[np.argmax((values | empty)[:, numeric].all(axis=1))])
    if width > 1 and rows[first] == ["", *map(str, range(width - 1))]:
        first += 1  # pandas wrote that header, over its index.
    elif (
        width > 1
        and rows[first] == [*map(str, range(width))]
        and not all(cell.strip().isdecimal() for row in rows[first:_SURVEYED] for cell in row[:1])
    ):
        raise InputError(
            f"{path}, row {first + 1}: this could be data, or the header that pandas writes by "
            "default. Give the file a header of words, such as x,y."
        )

    named = {n: h for n, row in enumerate(rows[:first]) if (h := _as_header(row, width, numeric))}
    if named:
        above = max(named) + 1
        is_units = all(re.fullmatch(r"|[\[(].*[\])]", cell.strip()) for cell in named[above - 1])
        # Not every column has a unit.
        is_units |= sum(map(bool, named[above - 1])) < sum(map(bool, named.get(above - 2, [])))
        header = named.get(above - 2, named[above - 1]) if is_units else named[above - 1]
    else:
        # A first row with a slip in it is still data, and will be named as faulty.
        while first and len(rows[first - 1]) == width and any(map(_is_value, rows[first - 1])):
            first -= 1
        used = np.flatnonzero(~empty.all(axis=0)).max() + 1
        above, header = first, [str(i + 1) if i < used else "" for i in range(width)]
    cells = file.body(separator, header, above)
    names = [name.strip() for name in cells.columns]
    return Layout(path, cells, names, bool(named), numeric, separator)


def _as_header(row: list[str], width: int, numeric: list[int]) -> list[str] | None:
    """The row as names, if it can be. NumPy puts a # first; R leaves row numbers unnamed."""
    if row and row[0].startswith("#"):
        row = [*filter(None, [row[0].lstrip("# ")]), *row[1:]]
    if len(row) == width - 1 > 1:
        row = ["", *row]
    if not numeric or len(row) <= numeric[-1] or not row[numeric[-1]].strip():
        return None
    leading, *others = (row[i].strip() for i in numeric)
    worded = not re.search(r"\d", leading)
    if not any(_is_value(row[i]) for i in numeric):
        return row
    years = all(_NUMBER_AS_NAME.fullmatch(cell) or not _is_value(cell) for cell in others)
    is_name = leading.casefold() not in {*MISSING, "inf", "-inf"} - {""} and "#" not in leading
    return row if worded and years and is_name else None


def _is_plain_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()) or DATE.fullmatch(cell.strip()))


def _is_value(cell: str) -> bool:
    return _is_plain_value(cell) or bool(_DRESSED_NUMBER.fullmatch(cell.strip()))


def _separator(file: Grid, separators: str) -> str:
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
