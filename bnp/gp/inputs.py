"""Check a user's x and y before any of it reaches JAX."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError


@dataclass(frozen=True)
class Curve:
    """Finite inputs (n, d) and outputs (n,). Timestamps become seconds since `origin`."""

    x: np.ndarray
    y: np.ndarray
    origin: pd.Timestamp | None

    @classmethod
    def checked(cls, x: Any, y: Any, most: int) -> "Curve":
        """The data, refusing more than `most` points."""
        origin = pd.DatetimeIndex(x).min() if is_timestamps(x) else None
        points, values = as_numbers(x, "x", origin), as_numbers(y, "y", None)
        if values.shape != (len(points), 1):
            raise InputError(f"x has {len(points)} points, but y has the shape {np.shape(y)}.")
        if len(points) > most:
            raise InputError(f"{len(points):,} points are more than the limit of {most:,}.")
        return cls(points, values[:, 0], origin)

    def new_inputs(self, at: Any) -> np.ndarray:
        """Further inputs, converted as x was."""
        if is_timestamps(at) != (self.origin is not None):
            raise InputError("The new inputs and x must both be timestamps, or both be numbers.")
        points = as_numbers(at, "at", self.origin)
        if points.shape[1] != self.x.shape[1]:
            raise InputError(f"x has {self.x.shape[1]} dimension(s), but at has {points.shape[1]}.")
        return points


def point_labels(at: Any) -> dict[str, Any]:
    """The coordinate that labels predictions with the user's own inputs, if they are a vector."""
    return {"x": ("point", np.asarray(at))} if np.ndim(at) == 1 else {}


def is_timestamps(x: Any) -> bool:
    """Whether x is a vector of dates or times."""
    first = np.ravel(x)[:1]
    return np.ndim(x) == 1 and any(isinstance(v, np.datetime64 | datetime.date) for v in first)


def as_numbers(values: Any, name: str, origin: pd.Timestamp | None) -> np.ndarray:
    """Finite numbers of shape (n, d). Timestamps count as seconds since `origin`."""
    if origin is not None:
        values = pd.DatetimeIndex(values) - origin
    array = np.asarray(values)
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    try:
        if array.dtype.kind == "M":
            raise TypeError
        array = array.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must hold numbers, or be a vector of timestamps or durations. Convert text "
            "with pandas.to_datetime, and times of day to seconds."
        ) from None
    if array.size == 0 or array.ndim > 2:
        raise InputError(f"{name} must have the shape (n,) or (n, d), not {array.shape}.")
    array = array.reshape(-1, 1) if array.ndim < 2 else array
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(
            f"{name} is missing or infinite at position {position}. Leave that point out."
        )
    return array
