"""A file as rows of text cells, before its header is known."""

import csv
import datetime
import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from bnp.errors import InputError

WORKBOOKS, PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")


class Grid(ABC):
    """`left_out` counts the rows that `body` last passed over, by reason."""

    path: Path
    left_out: Counter[str]

    @abstractmethod
    def rows(self, separator: str, most: int | None = None) -> list[list[str]]:
        """The first `most` rows, or all."""

    def body(self, separator: str, header: list[str], above: int) -> pd.DataFrame:
        """The cells below the first `above` rows, by row number, without empty rows."""
        kept, rows = {}, self.rows(separator)
        self.left_out = +Counter({"above the header": above - 1})
        named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
        written = rows[above - 1 : above] == [header]
        for number, row in enumerate(rows[above:], start=above + 1):
            if not "".join(row).strip() or (written and row == header):
                self.left_out["repeating the header" if row == header else "empty"] += 1
                continue
            if len(row) < named or "".join(row[len(header) :]).strip():
                usual = f"the header in row {above} has" if written else "other rows have"
                raise InputError(
                    f"{self.path}, row {number}: {len(row)} cells, where {usual} "
                    f"{len(header)}. Look for a stray or missing {separator!r} or quote."
                )
            kept[number] = row[:named]
        return pd.DataFrame(list(kept.values()), list(kept), header[:named], dtype=object)


class TextFile(Grid):
    """A table's text, under any separator."""

    def __init__(self, path: Path) -> None:
        try:
            readings = from_bytes(
                path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
            )
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        # Text that is valid UTF-8 is that, however odd its characters look.
        as_utf8 = (reading for reading in readings if "utf_8" in reading.could_be_from_charset)
        decoded = next(as_utf8, readings.best())
        self.path, self._text = path, str(decoded)
        if decoded is None or "\0" in self._text:
            raise InputError(
                f"{path} is not a text table. Save it as CSV, in UTF-8, or "
                "end its name in .xlsx or .parquet if it is such."
            )
        if not self._text.strip():
            raise InputError(
                f"{path}, row 1: the file is empty. It needs a header and rows of data."
            )

    def rows(self, separator: str, most: int | None = None) -> list[list[str]]:
        """The first `most` rows however they are quoted, or else all rows, strictly."""
        lines = io.StringIO(self._text, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=most is None)
        try:
            return list(islice(reader, most))
        except csv.Error as error:
            raise InputError(
                f"{self.path} cannot be read as a table: {error}. Check its quotes."
            ) from None


class Cells(Grid):
    """A worksheet, or any table whose cells are parted already."""

    def __init__(self, path: Path, rows: list[list]) -> None:
        self.path, self._rows = path, [list(map(_as_written, row)) for row in rows]

    def rows(self, separator: str, most: int | None = None) -> list[list[str]]:
        return self._rows[:most]


def _as_written(cell: object) -> str:
    if isinstance(cell, float):
        text = f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e15 else str(cell)
        # A fourth decimal shows that the point does not mark thousands.
        return text + "0" * bool(re.search(r"\.\d{3}$", text))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ")
    return str(cell).strip()


def read_parquet(path: Path) -> pd.DataFrame:
    """With any named index as columns."""
    try:
        frame = pd.read_parquet(path)
    except Exception as error:  # Each engine has errors of its own.
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
    return index_as_columns(frame)


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """With rows numbered from 0, and an index that has a name of its own among the columns."""
    names = set(frame.index.names)
    return frame.reset_index(drop=bool(names & {None, "index", *frame.columns}))


def open_grids(path: Path) -> list[Grid]:
    """One grid, or one for each worksheet with anything in it. `book.xlsx#Name` picks a sheet."""
    name, _, wanted = path.name.rpartition("#")
    file, wanted = (path, "") if path.exists() or not name else (path.with_name(name), wanted)
    if path.suffix.lower() in PARQUET:
        frame = read_parquet(path)
        cells = frame.astype(object).where(frame.notna(), "")
        return [Cells(path, [list(frame.columns), *cells.to_numpy().tolist()])]
    if path.suffix.lower() == ".json":
        raise InputError(f"{path}: JSON is not read. Export the data as CSV.")
    if file.suffix.lower() not in WORKBOOKS:
        return [TextFile(path)]
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(file) as book:
            names = [name for name in book.sheet_names if name == wanted or not wanted]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                for name in names
            }
            listed = ", ".join(book.sheet_names)
    except (CalamineError, OSError) as error:
        raise InputError(f"{file} cannot be read as a workbook: {error}.") from None
    if not (filled := {name: rows for name, rows in sheets.items() if rows}):
        raise InputError(f"{path}: no such sheet has anything in it. The sheets are: {listed}.")
    return [
        Cells(path if len(sheets) == 1 else Path(f"{file}#{name}"), rows)
        for name, rows in filled.items()
    ]


def only_grid(grids: list[Grid]) -> Grid:
    """Refuse to guess among worksheets."""
    if len(grids) > 1:
        choices = " or ".join(str(grid.path) for grid in grids)
        raise InputError(
            f"The workbook has more than one sheet that could be meant. Say {choices}."
        )
    return grids[0]
