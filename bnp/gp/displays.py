"""Dot displays in an observer's coordinates, with the fixed draws of its noise."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.fft import idct

from bnp.errors import InputError
from bnp.io.schema import Column, Table
from bnp.runtime import seed_for

Area = tuple[float, float, float, float]

COLUMNS = (
    Column("display", "the display's id", "label"),
    Column("x", "a dot's horizontal position"),
    Column("y", "its height"),
)
DISPLAYS = Table("displays", COLUMNS)
MAX_DOTS = 5_000
DRAWS = 192


@dataclass(frozen=True)
class Displays:
    """Each display's dots in order of x, which runs over [0, 1].

    Heights are centred on the area, and have variance 1 if scattered evenly over it. Displays
    with the same `layout` have the same x.
    """

    ids: pd.Index
    x: list[np.ndarray]
    y: list[np.ndarray]
    layout: np.ndarray

    @classmethod
    def from_table(cls, table: pd.DataFrame, area: Area | None = None) -> "Displays":
        """Scale a checked table by `area` (left, right, bottom, top), by default its extent."""
        x, y = table["x"].to_numpy(float), table["y"].to_numpy(float)
        left, right, bottom, top = area or (x.min(), x.max(), y.min(), y.max())
        if area and not (left < right and bottom < top):
            raise InputError(f"area={area} is not valid: give x min, x max, y min, y max.")
        if bottom == top:
            raise InputError("Every dot has the same y, so heights have no scale. Set area.")
        outside = (x < left) | (x > right) | (y < bottom) | (y > top)
        if outside.any():
            raise InputError(
                f"The displays table, row {table.index[outside.argmax()]}: the dot lies outside "
                f"area={area}. Widen the area, or leave it unset to use the extent of the dots."
            )
        # Rounded, so that displays in other units get the same order and layouts.
        x = np.round((x - left) / ((right - left) or 1), 9)
        y = np.round((y - (bottom + top) / 2) / (top - bottom) * np.sqrt(12), 9)
        codes, ids = pd.factorize(table["display"])
        counts = np.bincount(codes)
        if counts.max() > MAX_DOTS:
            raise InputError(
                f"Display {ids[counts.argmax()]!r} has {counts.max():,} dots; the limit is "
                f"{MAX_DOTS:,}."
            )
        order = np.lexsort((y, x, codes))
        xs, ys = (np.split(values[order], np.cumsum(counts)[:-1]) for values in (x, y))
        layout, _ = pd.factorize(np.array([values.tobytes() for values in xs], object))
        return cls(pd.Index(ids), xs, ys, layout)

    def find(self, ids: Iterable[str] | np.ndarray) -> np.ndarray:
        """The position of each id, in the same shape; −1 for an empty one."""
        ids = np.asarray(ids, object)
        return self.ids.get_indexer(ids.ravel()).reshape(ids.shape)

    def noise(self, display: int, role: int) -> np.ndarray:
        """Unit noise on a display's heights, shape (dot, DRAWS / 2); the rest is its negative.

        The draws depend only on the rank order of the heights, so not on ids or units. They are
        balanced: noise in the two roles (0 for what is remembered, 1 for the test) is exactly
        uncorrelated, and its 48 smoothest components have exactly unit covariance.
        """
        dots, size = len(self.y[display]), DRAWS // 4
        rng = np.random.default_rng(
            seed_for(np.argsort(self.y[display], kind="stable").tolist(), role)
        )
        components = rng.normal(size=(dots, size))
        orthonormal, triangle = np.linalg.qr(components[:size].T)
        components[:size] = (orthonormal * np.sign(triangle.diagonal())).T
        components /= np.linalg.norm(components, axis=1, keepdims=True)
        return idct(components, axis=0, norm="ortho") @ _roles()[role]


@cache
def _roles() -> np.ndarray:
    """Two orthogonal subspaces of the draws, shape (2, DRAWS / 4, DRAWS / 2)."""
    half = DRAWS // 2
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(half, half)))
    return np.sqrt(half) * rotation.reshape(2, -1, half)
