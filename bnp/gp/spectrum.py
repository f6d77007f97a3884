"""The scales of a data set, with the periods that its spectrum suggests."""

import numpy as np

from bnp.gp.algebra import Scales

_OVERSAMPLING = 10


def scales_of(x: np.ndarray, y: np.ndarray) -> Scales:
    """The `Scales` of inputs (n, d), each of which takes at least two values, and outputs (n,)."""
    span = np.ptp(x, axis=0)
    spacing = np.array([np.median(np.diff(np.unique(column))) for column in x.T])
    trend = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / span])
    residual = y - trend @ np.linalg.lstsq(trend, y)[0]
    periods = [
        _peak_periods(column, residual, step) for column, step in zip(x.T, spacing, strict=True)
    ]
    return Scales(x.min(axis=0), span, spacing, np.column_stack(periods))


def _peak_periods(x: np.ndarray, y: np.ndarray, spacing: float) -> np.ndarray:
    """Six candidates from the Lomb-Scargle periodogram, which allows irregular inputs."""
    from scipy.signal import lombscargle

    span = np.ptp(x)
    most_cycles = np.clip(span / spacing / 2, 2, 2 * len(x))
    cycles = np.arange(1, most_cycles, 1 / _OVERSAMPLING)
    pieces = np.array_split(2 * np.pi * cycles, -(-len(cycles) // 1024))
    power = np.concatenate([lombscargle((x - x.min()) / span, y, piece) for piece in pieces])
    around = np.pad(power, 1)
    peaks = np.flatnonzero((power >= around[:-2]) & (power >= around[2:]))
    strongest = np.resize(peaks[np.argsort(-power[peaks])], 3)
    # A smooth trend swamps the low end, so peaks are ranked a second time, tilted against it.
    tilted = np.resize(peaks[np.argsort(-(power * cycles**2)[peaks])], 2)
    # A pattern's strongest component may be its second harmonic.
    return span / np.r_[cycles[strongest], cycles[tilted], cycles[strongest[0]] / 2]
