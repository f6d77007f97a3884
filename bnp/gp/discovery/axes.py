"""A user's inputs as numbers, and numbers back in the user's own terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.gp.inputs import as_numbers, is_timestamps

_DAY = 86_400.0
_UNITS = {"year": 365.25, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / _DAY}


@dataclass(frozen=True)
class Axis:
    """One input. Timestamps count as days since `origin`, and durations as seconds."""

    name: str
    origin: pd.Timestamp | None
    span: float
    is_duration: bool = False

    def labels(self, numbers: np.ndarray) -> np.ndarray:
        """Values of this input, as the user would give them."""
        if self.origin is None:
            return numbers
        microseconds = np.round(numbers * _DAY * 1e6).astype("timedelta64[us]")
        return self.origin.as_unit("us").to_datetime64() + microseconds

    def place(self, number: float) -> str:
        """A value in words, to about a thousandth of the range."""
        if self.origin is None:
            return f"{self.name} = {spelled(number, self.span / 10)}" + " s" * self.is_duration
        unit = "D" if self.span > 30 else "m" if self.span > 0.05 else "ms"
        return np.datetime_as_string(self.labels(np.array(number)), unit).replace("T", " ")

    def unit(self, length: float) -> tuple[str, float]:
        """The unit that suits a length, and its size."""
        if self.origin is None and not self.is_duration:
            return f"unit of {self.name}", 1.0
        sizes = {unit: days * (_DAY if self.is_duration else 1) for unit, days in _UNITS.items()}
        unit = next((unit for unit, size in sizes.items() if length > 0.95 * size), "second")
        return unit, sizes[unit]

    def length(self, length: float) -> str:
        """A length in words."""
        if self.origin is None and not self.is_duration:
            return f"{spelled(length)} in {self.name}"
        unit, size = self.unit(length)
        return f"{spelled(length / size)} {unit}s"


def spelled(number: float, size: float | None = None) -> str:
    """A number to three significant digits of `size`, which is by default its own."""
    size = abs(size or number) or 1.0
    decimals = 2 - int(np.floor(np.log10(size * 1.0005)))
    if not -6 <= decimals <= 8:
        digits = 2 + max(0, int(np.log10(abs(number) / size))) if number else 0
        return f"{number:.{digits}e}"
    return f"{round(number, decimals) + 0.0:.{max(decimals, 0)}f}"


def axes_of(x: Any) -> tuple[tuple[Axis, ...], np.ndarray]:
    """Each input's `Axis`, and the inputs as numbers of shape (n, d)."""
    axes, numbers = [], []
    for name, column in _columns(x, "x").items():
        origin = pd.DatetimeIndex(column).min() if is_timestamps(column) else None
        numbers.append(_numbers(column, name, origin))
        axes.append(Axis(name, origin, float(np.ptp(numbers[-1])), column.dtype.kind == "m"))
    return tuple(axes), np.column_stack(numbers)


def numbers_on(axes: tuple[Axis, ...], at: Any) -> np.ndarray:
    """Further inputs as numbers. A table's columns are matched by name if it has those names."""
    names = [axis.name for axis in axes]
    if isinstance(at, pd.DataFrame):
        spellings = {str(own).casefold(): own for own in at.columns} | {
            str(c): c for c in at.columns
        }
        matched = [spellings.get(name, spellings.get(name.casefold())) for name in names]
        both_named = names[0] != "x[0]" and isinstance(at.columns[0], str)
        if None not in matched:
            at = at[matched]
        elif len(axes) > 1 and both_named:
            raise InputError(f"The new inputs need the columns {', '.join(names)}.")
    columns = list(_columns(at, "at").values())
    if len(columns) != len(axes):
        raise InputError(f"x has {len(axes)} dimension(s), but at has {len(columns)}.")
    for axis, column in zip(axes, columns, strict=True):
        if is_timestamps(column) != (axis.origin is not None):
            raise InputError(
                f"{axis.name} must be timestamps in both x and at, or numbers in both."
            )
    return np.column_stack(
        [_numbers(c, "at", a.origin) for a, c in zip(axes, columns, strict=True)]
    )


def _numbers(column: pd.Series, name: str, origin: pd.Timestamp | None) -> np.ndarray:
    return as_numbers(column, name, origin)[:, 0] / (1.0 if origin is None else _DAY)


def _columns(x: Any, fallback: str) -> dict[str, pd.Series]:
    if np.ma.is_masked(x):
        raise InputError(f"{fallback} has masked values. Leave those points out.")
    try:
        frame = pd.DataFrame(
            [x]
            if np.ndim(x) == 0
            else x
            if hasattr(x, "name") or hasattr(x, "columns")
            else np.asarray(x)
        )
    except ValueError:
        raise InputError(f"{fallback} must have the shape (n,) or (n, d).") from None
    if frame.empty or frame.columns.has_duplicates:
        raise InputError(f"{fallback} must have the shape (n,) or (n, d), with distinct names.")
    columns = {}
    for number, (name, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if is_timestamps(column):
            column = pd.to_datetime(column, utc=True).dt.tz_localize(None)
        unnamed = fallback if frame.shape[1] == 1 else f"{fallback}[{number}]"
        columns[name if isinstance(name, str) else getattr(x, "name", None) or unnamed] = column
    return columns
