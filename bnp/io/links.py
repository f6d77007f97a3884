"""Read one relation, from a matrix of links or from a list of them."""

import os
import re
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from bnp.errors import InputError
from bnp.io.cells import MISSING, as_text, without_decimals
from bnp.io.items import TICKS, open_table
from bnp.io.layout import Layout
from bnp.io.sheet import plain_name

MOST_AXES = 5
_MEANINGS = (
    dict.fromkeys((*MISSING, "-", "?"), np.nan)
    | dict.fromkeys(("1", "yes", "true", *TICKS), 1.0)
    | dict.fromkeys(("0", "no", "false"), 0.0)
)
_VALUE_HEADERS = {"value", "link", "weight", "count", "present", "strength", "rating"}
_EXPONENT = re.compile(r"(?<=\d)e\+00$", re.IGNORECASE)  # As NumPy saves 1 and 0.


class Axis(NamedTuple):
    """What the user calls one argument of a relation, and the ids of its entities."""

    header: str
    ids: np.ndarray
    named: bool = True


class Links(NamedTuple):
    """`cells` (listed, axes) index the axes' ids. Their `values`, and that of all `unlisted`
    cells, are 1, 0, or NaN for unknown."""

    place: str
    axes: list[Axis]
    cells: np.ndarray
    values: np.ndarray
    unlisted: float
    is_matrix: bool


def read_links(source: Any, roles: dict[str, str]) -> Links:
    """From a file, a DataFrame, an array with any number of axes, or a sparse matrix.

    `roles` may call a list's column `value`, and any table's `ignore`.
    """
    if scipy.sparse.issparse(source):
        entries = scipy.sparse.coo_array(source)
        axes = _unnamed_axes(entries.shape)
        values = _checked(entries.data.astype(float), "The matrix")
        return Links("The matrix", axes, np.column_stack(entries.coords), values, 0.0, True)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return _from_array(source)
    table, index = open_table(source)
    if table.cells.empty:
        raise InputError(f"{table.path}: there are no rows of data.")
    ignored = {table.position(key) for key, role in roles.items() if role == "ignore"}
    kept = [i for i in range(len(table.names)) if i not in ignored]
    rest = table._replace(cells=table.cells.iloc[:, kept], names=[table.names[i] for i in kept])
    is_file = not isinstance(source, pd.DataFrame)
    if kept and "value" not in roles.values() and _is_matrix(rest):
        rest = _with_numbered_header(rest) if is_file else rest
        return _from_matrix(rest, index[: len(rest.cells)])
    if table.headed and is_file:
        # A list of words has no header if the first row's words are ids in the others.
        table = _with_first_row(table, pd.unique(table.cells.to_numpy().ravel()))
    return _from_list(table, roles)


def read_cells(source: Any, headers: list[str], ids: np.ndarray) -> pd.DataFrame:
    """The columns of a list with these headers or, if it lacks any, just as many others.

    A file's first row is not a header if it holds known `ids`.
    """
    table = open_table(source)[0]
    is_file = not isinstance(source, pd.DataFrame)
    headed = table.headed and not (is_file and all(map(str.isdecimal, headers)))
    if headed and all(len(table.find(header)) == 1 for header in headers):
        positions = [table.position(header) for header in headers]
        return table.cells.iloc[:, positions].set_axis(headers, axis=1)
    if len(table.names) != len(headers):
        raise InputError(
            f"{table.path} needs the columns {', '.join(headers)}, or just {len(headers)} in that "
            f"order. {table.listing()}"
        )
    table = _with_first_row(table, ids) if is_file and table.headed else table
    return table.cells.set_axis(headers, axis=1)


def id_key(cell: object) -> str:
    """What two spellings of one id have in common."""
    return normalize("NFC", without_decimals(as_text(cell))).casefold()


def _unnamed_axes(shape: tuple[int, ...]) -> list[Axis]:
    if 0 in shape:
        raise InputError(f"A relation of the shape {shape} has no cells.")
    headers = ["row", "column"] if len(shape) == 2 else [f"axis {n + 1}" for n in range(len(shape))]
    return [Axis(h, np.arange(n).astype(str), False) for h, n in zip(headers, shape, strict=True)]


def _checked(values: np.ndarray, place: str) -> np.ndarray:
    if len(other := values[(values != 0) & (values != 1) & ~np.isnan(values)]):
        raise InputError(f"{place} holds {other[0]:g}, and a link must be 1, 0 or NaN.")
    return values


def _from_array(source: Any) -> Links:
    try:
        array = np.ma.filled(np.ma.asarray(source, float), np.nan)
    except (TypeError, ValueError):
        raise InputError(
            "A relation must be a path, a DataFrame, or an array of 1, 0 and NaN."
        ) from None
    if not 1 <= array.ndim <= MOST_AXES:
        raise InputError(f"A relation has 1 to {MOST_AXES} axes, and this array has {array.ndim}.")
    axes = _unnamed_axes(array.shape)
    if isinstance(source, pd.Series):
        axes = [Axis(str(source.index.name or "row"), np.array(source.index.map(as_text)), False)]
    elif isinstance(source, xr.DataArray):
        axes = [Axis(str(dim), source[dim].to_numpy().astype(str)) for dim in source.dims]
    return _sparsely("The array", axes, _checked(array, "The array"))


def _sparsely(place: str, axes: list[Axis], array: np.ndarray) -> Links:
    for _, ids, _ in axes:
        if len(twice := ids[pd.Index(map(id_key, ids)).duplicated()]):
            raise InputError(f"{place}: {str(twice[0])!r} names more than one row or column.")
    unknown = np.isnan(array)
    closed = (array == 0).sum() >= unknown.sum()
    listed = array != 0 if closed else ~unknown
    return Links(place, axes, np.argwhere(listed), array[listed], 0.0 if closed else np.nan, True)


def _meanings(cells: pd.DataFrame) -> np.ndarray:
    """1, 0 or NaN, and −1 for a cell that is none of those."""
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    keys, known = [id_key(_EXPONENT.sub("", as_text(cell))) for cell in distinct], dict(_MEANINGS)
    for yes, no in ("yn", "tf"):  # Alone, such a letter is more likely an id.
        known |= {yes: 1.0, no: 0.0} if yes in keys and no in keys else {}
    meanings = [*(known.get(key, -1) for key in keys), np.nan]
    return np.array(meanings)[codes].reshape(cells.shape)


def _is_matrix(table: Layout) -> bool:
    some = _meanings(table.cells[:: len(table.cells) // 1000 + 1])
    linking = (some < 0).mean(axis=0) < 0.3
    square = set(map(id_key, table.names[1:])) == set(map(id_key, table.cells.iloc[:100, 0]))
    many = len(table.names) > 2 * MOST_AXES
    if table.find("value") and not many:
        return False
    return bool(many or (table.headed and square) or (len(linking) > 2 and linking[1:].all()))


def _as_links(table: Layout, positions: list[int]) -> np.ndarray:
    values = _meanings(table.cells.iloc[:, positions])
    for row, column in np.argwhere(values < 0)[:1]:
        header = table.names[positions[column]]
        raise table.sheet(positions[column]).error(
            table.cells.index[row],
            "value",
            f"{as_text(table.cells.iloc[row, positions[column]])!r} is not 1, 0 or empty. Links "
            f"have no weights: recode them, or in a list of links say --type '{header}=ignore'.",
        )
    return values


def _from_matrix(table: Layout, index: np.ndarray) -> Links:
    # Rows' ids may begin 0, 1, so they are told from links by not repeating.
    first = table.cells.iloc[:, 0]
    labelled = len(first) > 2 and (_meanings(first.to_frame()) < 0).mean() > 0.3
    labelled |= len(first) <= 2 and (_meanings(first.to_frame()) < 0).all()
    values = _as_links(table, list(range(int(labelled), len(table.names))))
    body = table.cells.iloc[:, int(labelled) :]
    if not (values == 0).any() and body.isin([*TICKS, "X"]).any(axis=None):
        values[body.fillna("").map(as_text).to_numpy() == ""] = 0  # Ticks and blanks.
    rows = np.array([as_text(cell) for cell in (first if labelled else index)])
    columns = np.array(table.names[int(labelled) :])
    named = labelled or not any(np.array_equal(index, np.arange(len(rows)) + n) for n in (0, 1))
    if not table.headed:
        columns = (np.arange(len(columns)) + (0 if named else index[0])).astype(str)
    own_columns = table.headed or (not labelled and set(rows) == set(columns))
    if len(rows) == len(columns) and not (named and own_columns):
        rows = columns = rows if named else columns
    header = table.names[0] if labelled and table.headed and table.names[0] else "row"
    axes = [Axis(header, rows, False), Axis("column", columns, False)]
    return _sparsely(str(table.path), axes, values)


def _with_numbered_header(table: Layout) -> Layout:
    """Columns' ids such as 101, 102 look like data, but neither repeat nor are 1 and 0."""
    names = list(map(as_text, table.cells.iloc[0]))
    distinct = len(table.cells) > 1 and len(set(names)) == len(names) > 3
    if table.headed or not distinct or (_meanings(table.cells[:1]) < 0).mean() <= 0.5:
        return table
    return table._replace(cells=table.cells[1:], names=names, headed=True)


def _with_first_row(table: Layout, ids: np.ndarray) -> Layout:
    """With the header as a row of data, if half of it is among `ids`."""
    keys = set(map(id_key, ids))
    if sum(id_key(name) in keys for name in table.names) < len(table.names) / 2:
        return table
    row = table.cells.index[0] - 1 if len(table.cells) else 1
    first = pd.DataFrame([table.names], [row], table.cells.columns)
    names = [str(number + 1) for number in range(len(table.names))]
    return table._replace(cells=pd.concat([first, table.cells]), names=names, headed=False)


def _from_list(table: Layout, roles: dict[str, str]) -> Links:
    given = {
        table.position(key): role for key, role in roles.items() if role in ("value", "ignore")
    }
    # A column with no header holds the row numbers that R and pandas write.
    kept = [
        i
        for i, name in enumerate(table.names)
        if name not in ("", "Unnamed: 0") and given.get(i) != "ignore"
        if any(map(as_text, table.cells.iloc[:, i].dropna()))
    ]
    typed = {position for key in roles for position in table.find(key)}
    valued = [i for i in kept if given.get(i) == "value"] or [
        i for i in kept if plain_name(table.names[i]) in _VALUE_HEADERS and i not in typed
    ]
    one_each = len(kept) == 2 and table.headed and table.cells.iloc[:, kept[0]].is_unique
    if not valued and (len(kept) > 2 or one_each) and kept[-1] not in typed:
        last = table.cells.iloc[:, kept[-1]]
        fractional = not one_each and (pd.to_numeric(last, errors="coerce") % 1 > 0).any()
        # A few slips among 1 and 0 are to be named, and not to make the column one of ids.
        valued = kept[-1:] * bool(fractional or (_meanings(last.to_frame()) < 0).mean() < 0.05)
    positions = [i for i in kept if i not in valued[:1]]
    if not 2 - len(valued) <= len(positions) <= MOST_AXES:
        raise InputError(
            f"{table.path} is neither a matrix of 1 and 0 nor a list of links with 2 to "
            f"{MOST_AXES} columns of ids. {table.listing()}"
        )
    values = _as_links(table, valued[:1])[:, 0] if valued else np.ones(len(table.cells))
    axes, cells = [], []
    for position in positions:
        codes, distinct = pd.factorize(table.cells.iloc[:, position])
        ids = np.array([*map(as_text, distinct), ""])
        for row in table.cells.index[ids[codes] == ""][:1]:
            raise table.sheet(position).error(row, "value", "an id is needed here.")
        axes.append(Axis(table.names[position], ids[:-1], table.headed))
        cells.append(codes)
    unlisted = np.nan if (values == 0).any() else 0.0
    return Links(str(table.path), axes, np.column_stack(cells), values, unlisted, False)
