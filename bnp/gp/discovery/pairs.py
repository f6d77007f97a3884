"""The pairs of inputs at which a kernel must be evaluated: on a grid, one for each distinct lag."""

from typing import Any, NamedTuple

import numpy as np

_OFF_GRID = 2e-4  # In median spacings: the rounding of a printed number, and no real irregularity.


class Pairs(NamedTuple):
    """Inputs (d, n), and m pairs (d, m) of which `same` marks an observation with itself."""

    points: Any
    first: Any
    second: Any
    same: Any


class Sample(NamedTuple):
    """Padded data. Entry (i, j) of a covariance is that of the pair `index[i, j]`, plus `level`."""

    pairs: Pairs
    index: Any
    y: Any
    observed: Any
    level: Any = 0.0


def sample_of(x: np.ndarray, y: np.ndarray, stationary: bool) -> Sample:
    """Lay out inputs (n, d) and outputs (n,), for kernels that are all `stationary` or not."""
    n, size = len(x), _padded(len(x))
    rows = np.minimum(np.arange(size), n - 1)
    x, observed = x[rows], np.arange(size) < n
    grid = _grid(x[:n, 0]) if stationary and x.shape[1] == 1 else None
    if grid is not None:
        step, ticks = grid
        apart = np.abs(ticks[rows, None] - ticks[rows]) + 1
        np.fill_diagonal(apart, 0)
        present = np.zeros(ticks.max() + 2, bool)
        present[apart] = True
        lags = np.flatnonzero(present)
        lags = np.resize(lags, 2 ** int(len(lags) - 1).bit_length())
        if len(lags) <= size * (size + 1) // 2:
            first = step * np.maximum(lags - 1.0, 0)[None]
            pairs = Pairs(x.T, first, np.zeros_like(first), (lags == 0).astype(float))
            index = (np.cumsum(present, dtype=np.int32) - 1)[apart]
            return Sample(pairs, index, y[rows] * observed, observed.astype(float))
    later, earlier = np.tril_indices(size)
    index = np.empty((size, size), np.int32)
    index[later, earlier] = index[earlier, later] = np.arange(len(later))
    pairs = Pairs(x.T, x[later].T, x[earlier].T, (later == earlier).astype(float))
    return Sample(pairs, index, y[rows] * observed, observed.astype(float))


def _padded(n: int) -> int:
    """Few sizes, so that programs are shared, but near n, because work grows as its cube."""
    step = 16 if n <= 240 else 40
    return -(-n // step) * step


def _grid(x: np.ndarray) -> tuple[float, np.ndarray] | None:
    """The step of a grid that holds every x, perhaps with gaps, and each x's place on it."""
    distinct, places = np.unique(x, return_inverse=True)
    gaps = np.diff(distinct)
    if not len(gaps):
        return None
    slack, span = _OFF_GRID * np.median(gaps), distinct[-1] - distinct[0]
    # Months are 28 to 31 days apart, so the step may show only as a difference between gaps.
    between = np.diff(np.unique(np.r_[0, gaps]))
    step = between[between > 4 * slack].min(initial=span)
    if span / step > 4e6:
        return None
    for reach in (1.5, 6, 40, np.inf):
        near = gaps[gaps < reach * gaps.min()]
        step = near.sum() / max(np.round(near / step).sum(), 1)
    ticks = np.round((distinct - distinct[0]) / step)
    if np.abs(distinct - distinct[0] - step * ticks).max() > slack:
        return None
    return step, ticks.astype(np.int32)[places]
