"""Choose and read the x and y of a curve, and the x of a second table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import read_column
from bnp.io.dates import holds_dates, packed_format, read_dates
from bnp.io.layout import Layout, find_layout
from bnp.io.schema import Column
from bnp.io.sheet import SEPARATORS


class CurveTable(NamedTuple):
    """Inputs, outputs (NaN where a cell was empty), and the inputs of a second file, if any."""

    x: pd.DataFrame
    y: pd.Series
    at: pd.DataFrame | None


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
    table = find_layout(Path(path), SEPARATORS)
    inputs, output = _choose(table, [x] if isinstance(x, str) else list(x or []), y)
    names = [table.names[i] if table.headed and table.names[i] else "x" for i in inputs]
    if len(set(names)) < len(names):
        names = [f"x{number}" for number in range(1, len(names) + 1)]
    formats = [packed_format(table.cells.iloc[:, position]) for position in inputs]
    dated = [holds_dates(table.cells.iloc[:, position]) for position in inputs]

    def read_inputs(source: Layout, positions: list[int]) -> pd.DataFrame:
        nonlocal day_first
        columns = {}
        for name, position, is_date, form in zip(names, positions, dated, formats, strict=True):
            if is_date:
                columns[name], day_first = read_dates(
                    source.sheet(position), "value", day_first, form
                )
            else:
                columns[name] = read_column(source.sheet(position), "value", Column("value"))
        return pd.DataFrame(columns)

    points = read_inputs(table, inputs)
    values = read_column(table.sheet(output), "value", Column("value", may_be_empty=True))
    values = values.rename(table.names[output] if table.headed else "y")
    if at is None:
        return CurveTable(points, values, None)
    other = find_layout(Path(at), table.separator + SEPARATORS)
    return CurveTable(points, values, read_inputs(other, _matching(other, table, inputs)))


def _choose(table: Layout, x: list[str], y: str | None) -> tuple[list[int], int]:
    if len(x) == 1 and not table.find(x[0]):
        x = x[0].split(",")
    inputs = [table.position(name) for name in x]
    # A capital Y with no X beside it is as likely a year.
    called_y = table.find("y") if table.find("x") or "y" in table.names else []
    outputs = [table.position(y)] if y else [i for i in called_y if i not in inputs]
    inputs = inputs or [i for i in table.find("x") if i not in outputs]
    guessed = not inputs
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
    if guessed and table.cells.iloc[:, inputs[0]].duplicated().any():
        for other, name in enumerate(table.names):
            if name and other not in inputs + outputs and table.cells.iloc[:, other].nunique() > 1:
                x_name = table.names[inputs[0]]
                raise InputError(
                    f"{table.path}: {x_name!r} repeats, and {name!r} may be what tells those rows "
                    f"apart. Join the two into one date, keep one series, or say --x {x_name}."
                )
    if len({*inputs, *outputs}) <= len(inputs):
        raise InputError(f"{table.path}: one column is named twice among x and y.")
    return inputs, outputs[0]


def _matching(other: Layout, table: Layout, inputs: list[int]) -> list[int]:
    """The columns of `other` that hold the inputs of `table`."""
    wanted = [table.names[i] if table.headed else "x" for i in inputs]
    if other.headed and len(set(wanted)) == len(wanted) and all(map(other.find, wanted)):
        return [other.position(name) for name in wanted]
    if len(other.names) == len(table.names) and not (other.headed and table.headed):
        return inputs
    if len(other.numeric) == len(inputs) and (len(inputs) == 1 or not other.headed):
        return other.numeric
    raise InputError(f"{other.path}: no column {', '.join(map(repr, wanted))}. {other.listing()}")
