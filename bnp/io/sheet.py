"""Find the wanted columns in a file or DataFrame, keeping the place of every cell."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import pandas as pd

from bnp.errors import InputError
from bnp.io.grids import PARQUET, Grid, index_as_columns, only_grid, open_grids, read_parquet
from bnp.io.schema import Column

type Source = pd.DataFrame | str | os.PathLike[str]

SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50


@dataclass(frozen=True)
class Sheet:
    """Cells whose columns are named by role and whose index is the row that the user sees.

    Attributes:
        unread: The other columns, under their own headers.
        left_out: How many rows are not here, by reason.
        origins: For a folder, the file and row of each entry of the index.
    """

    cells: pd.DataFrame
    source: str
    headers: Mapping[str, str]
    unread: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: Counter[str] = field(default_factory=Counter)
    origins: pd.MultiIndex | None = None

    def error(self, row: object, role: str, problem: str) -> InputError:
        """The error for one cell."""
        source, row = (self.source, row) if self.origins is None else self.origins[row]
        return InputError(f"{source}, row {row}, column {self.headers[role]!r}: {problem}")

    def without(self, rows: pd.Series, reason: str) -> "Sheet":
        """Without the rows where `rows` is true, which are counted."""
        counted = self.left_out + Counter({reason: int(rows.sum())})
        return replace(self, cells=self.cells[~rows], unread=self.unread[~rows], left_out=counted)

    def including(self, name: str) -> tuple["Sheet", str]:
        """With the column that has this role or header among the `cells`, and its role there."""
        for role, header in self.headers.items():
            if plain_name(name) in (plain_name(role), plain_name(header)):
                return self, role
        found = _find_columns(list(self.unread), [Column(name)], {}).get(name, [])
        if len(found) != 1:
            present = ", ".join(filter(None, [*self.headers.values(), *self.unread]))[:400]
            problem = "more than one column" if found else "no column"
            raise InputError(f"{self.source}: {problem} {name!r}. The columns are: {present}.")
        role, cells = name.replace("/", "_"), self.unread.iloc[:, found[0]]
        headers = {**self.headers, role: str(cells.name)}
        return replace(self, cells=self.cells.assign(**{role: cells}), headers=headers), role


def open_sheet(
    source: Source, name: str, columns: Sequence[Column], renamed: Mapping[str, str]
) -> Sheet:
    """The `columns` of a table, without its empty rows.

    A file's rows count from 1 at its first line; a DataFrame's and Parquet's from 0.
    """
    place = f"The {name} table"
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in PARQUET:
        place, source = str(source), read_parquet(Path(source))
    if isinstance(source, pd.DataFrame):
        frame, header_place = index_as_columns(source).dropna(how="all"), place
        left_out = +Counter(empty=len(source) - len(frame))
    elif isinstance(source, str | os.PathLike):
        grid, frame, header_row = _read_file(Path(source), columns, renamed)
        place, left_out = str(grid.path), grid.left_out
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
    unread = frame.set_axis(headers, axis=1).drop(columns=list(read.values()))
    return Sheet(cells.set_axis(list(positions), axis=1), place, read, unread, left_out)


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
) -> tuple[Grid, pd.DataFrame, int]:
    """The text cells below the header, and the header's row."""
    # The header is the row, under any separator, that names most of the wanted columns.
    headers = {
        grid: max(
            (len(_find_columns(row, columns, renamed)), -rank, len(row), -number, separator, number)
            for rank, separator in enumerate(SEPARATORS)
            for number, row in enumerate(grid.rows(separator, _HEADER_WITHIN), start=1)
        )
        for grid in open_grids(path)
    }
    most = max(found[0] for found in headers.values())
    grid = only_grid([grid for grid, found in headers.items() if found[0] == most])
    *_, separator, header_row = headers[grid]
    header = grid.rows(separator, header_row)[-1]
    return grid, grid.body(separator, header, header_row), header_row
