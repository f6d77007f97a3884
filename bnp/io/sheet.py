"""Find the wanted columns in a file or DataFrame, keeping the place of every cell."""

import csv
import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from charset_normalizer import from_bytes

from bnp.errors import InputError
from bnp.io.schema import Column

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]

SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50


@dataclass(frozen=True)
class Sheet:
    """Cells whose columns are named by role and whose index is the row that the user sees."""

    cells: pd.DataFrame
    source: str
    headers: Mapping[str, str]
    unread: frozenset[str] = frozenset()

    def error(self, row: object, role: str, problem: str) -> InputError:
        """The error for one cell."""
        return InputError(f"{self.source}, row {row}, column {self.headers[role]!r}: {problem}")


def open_sheet(
    source: Source, name: str, columns: Sequence[Column], renamed: Mapping[str, str]
) -> Sheet:
    """The `columns` of a table, without its empty rows.

    A file's rows count from 1 at its first line; a DataFrame's from 0, as `iloc` does.
    """
    if isinstance(source, pd.DataFrame):
        place, header_place = f"The {name} table", f"The {name} table"
        frame = source.reset_index(drop=True).dropna(how="all")
    elif isinstance(source, str | os.PathLike):
        place = str(source)
        frame, header_row = _read_file(Path(source), columns, renamed)
        header_place = f"{place}, row {header_row}"
    else:
        raise InputError(f"The {name} table must be a DataFrame or a path, not {type(source)}.")

    headers = [str(header).strip() for header in frame.columns]
    positions = _find_columns(headers, columns, renamed)
    _check_columns(header_place, headers, positions, columns, renamed)
    for (role, found), (other, also) in combinations(positions.items(), 2):
        if found[0] == also[0]:
            raise InputError(
                f"{header_place}: column {headers[found[0]]!r} cannot be both {role!r} and "
                f"{other!r}. Name another column for one of them."
            )
    if frame.empty:
        raise InputError(f"{header_place}: the header has no rows of data below it.")
    cells = frame.iloc[:, [found[0] for found in positions.values()]]
    read = {role: headers[found[0]] for role, found in positions.items()}
    unread = frozenset(headers) - set(read.values())
    return Sheet(cells.set_axis(list(positions), axis=1), place, read, unread)


def plain_name(header: str) -> str:
    """A header without its letter case and punctuation."""
    return re.sub(r"[\s_.-]+", "_", header.strip().casefold())


def _find_columns(
    headers: Sequence[str], columns: Sequence[Column], renamed: Mapping[str, str]
) -> dict[str, list[int]]:
    """For each role that is present, the positions of the headers that name it."""
    plain = [plain_name(header) for header in headers]
    positions = {}
    for column in columns:
        roles = column.members({*plain, *renamed}) if column.numbered else [column.name]
        for role in roles:
            wanted = renamed.get(role, role)
            exact = [i for i, header in enumerate(headers) if header.strip() == wanted]
            found = exact or [i for i, name in enumerate(plain) if name == plain_name(wanted)]
            if found:
                positions[role] = found
    return positions


def _check_columns(
    place: str,
    headers: Sequence[str],
    positions: Mapping[str, list[int]],
    columns: Sequence[Column],
    renamed: Mapping[str, str],
) -> None:
    present = ", ".join(filter(None, headers))[:400]
    for column in columns:
        for role in column.members(renamed):
            if role not in positions:
                raise InputError(
                    f"{place}: no column {renamed[role]!r}, which was named for {role!r}. "
                    f"The columns are: {present}."
                )
        found = column.members(positions)
        expected = [column.name] if column.required or found else []
        if column.numbered and expected:
            expected = [f"{column.name}_{n + 1}" for n in range(max(len(found), 1))]
        for role in expected:
            if role not in positions:
                raise InputError(
                    f"{place}: no column {role!r} ({column.description or 'required'}). The "
                    f"columns are: {present}. If one of them is it, say --column {role}=NAME "
                    f"(in Python, columns={{'{role}': NAME}})."
                )
            if len(positions[role]) > 1:
                raise InputError(
                    f"{place}: column {headers[positions[role][0]]!r} appears more than once. "
                    "Rename or remove the one that is not meant."
                )


def _read_file(
    path: Path, columns: Sequence[Column], renamed: Mapping[str, str]
) -> tuple[pd.DataFrame, int]:
    """The text cells below the header, and the header's row."""
    file = TextFile(path)
    # The header is the row, under any separator, that names most of the wanted columns.
    *_, separator, header_row = max(
        (len(_find_columns(row, columns, renamed)), -rank, len(row), -number, separator, number)
        for rank, separator in enumerate(SEPARATORS)
        for number, row in enumerate(file.rows(separator, _HEADER_WITHIN), start=1)
    )
    header = file.rows(separator, header_row)[-1]
    return file.body(separator, header, header_row), header_row


class TextFile:
    """A table's text, before its separator and header are known."""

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
            raise InputError(f"{path} is not a text table. Save it as CSV, in UTF-8.")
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

    def body(self, separator: str, header: list[str], above: int) -> pd.DataFrame:
        """The cells below the first `above` rows, by row number, without empty rows."""
        kept, rows = {}, self.rows(separator)
        named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
        written = rows[above - 1 : above] == [header]
        for number, row in enumerate(rows[above:], start=above + 1):
            if not "".join(row).strip() or (written and row == header):
                continue
            if len(row) < named or "".join(row[len(header) :]).strip():
                usual = f"the header in row {above} has" if written else "other rows have"
                raise InputError(
                    f"{self.path}, row {number}: {len(row)} cells, where {usual} "
                    f"{len(header)}. Look for a stray or missing {separator!r} or quote."
                )
            kept[number] = row[:named]
        return pd.DataFrame(list(kept.values()), list(kept), header[:named], dtype=object)
