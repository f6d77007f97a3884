"""The scales of a data set, with the periods that its spectrum suggests."""

import numpy as np
from scipy import fft

from bnp.gp.algebra import Scales

_OVERSAMPLING = 8


def scales_of(x: np.ndarray, y: np.ndarray) -> Scales:
    """The `Scales` of inputs (n, d), each of which takes at least two values, and outputs (n,)."""
    span = np.ptp(x, axis=0)
    spacing = np.array([_spacing(np.diff(np.unique(column))) for column in x.T])
    trend = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / span])
    residual = y - trend @ np.linalg.lstsq(trend, y)[0]
    periods = []
    for column, step in zip(x.T, spacing, strict=True):
        frequencies, power = periodogram(column, residual, step)
        strongest = peak_periods(frequencies, power, 3)
        # A smooth trend swamps the low end, so peaks are ranked a second time, tilted against it.
        tilted = peak_periods(frequencies, power * frequencies**2, 2)
        # A pattern's strongest component may be its second harmonic.
        periods.append(np.r_[strongest, tilted, 2 * strongest[0]])
    return Scales(x.min(axis=0), span, spacing, np.column_stack(periods))


def _spacing(gaps: np.ndarray) -> float:
    """About the lower quartile of the gaps: irregular inputs resolve more than their median's.

    Small bunches that stand far apart resolve no more than their centres, and count as repeats.
    """
    ordered = np.sort(gaps)
    jumps = np.flatnonzero(ordered[1:] > 8 * ordered[:-1]) + 1
    bunches = len(gaps) - jumps
    widths = np.cumsum(ordered)[jumps - 1] / bunches
    bunched = jumps[(bunches >= max(8, len(gaps) / 10)) & (8 * widths < ordered[jumps])]
    ordered = ordered[bunched.max(initial=0) :]
    quartile = ordered[len(ordered) // 4]
    # Months differ in length, and their mean is the step that a year is a multiple of.
    alike = ordered[np.abs(ordered / quartile - 1) < 0.12]
    return float(max(alike.mean(), gaps.mean() / 200, gaps.sum() / 1e6))


def periodogram(
    x: np.ndarray, weights: np.ndarray, spacing: float, precision: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies from one cycle in all to 1 / (2 spacing), and the power |φᴴ weights|² of each.

    Here φ = exp(2πi frequency x). Given a model's `precision` K⁻¹, and K⁻¹y as the weights, the
    power is divided by φᴴK⁻¹φ. It is then what a sinusoid would add to the log likelihood.
    Irregular inputs are rounded to a sixth of `spacing`, so that an FFT does the work.
    """
    span, step = np.ptp(x), spacing / 6
    ticks = np.round((x - x.min()) / step).astype(np.int32)
    length = fft.next_fast_len(
        min(_OVERSAMPLING, max(2, 2**23 // (ticks.max() + 1))) * (ticks.max() + 1)
    )
    frequencies = fft.rfftfreq(length, step)
    kept = (frequencies >= 1 / span) & (frequencies <= max(0.501 / spacing, 2 / span))
    power = np.abs(fft.rfft(np.bincount(ticks, weights), length)[kept]) ** 2
    if precision is not None:
        by_lag = np.bincount(np.abs(ticks[:, None] - ticks).ravel(), precision.ravel())
        power /= np.maximum(fft.rfft(by_lag, length).real[kept], 1e-12 * by_lag[0])
    return frequencies[kept], power


def peak_periods(frequencies: np.ndarray, power: np.ndarray, count: int) -> np.ndarray:
    """The periods of the highest peaks, repeated if there are too few."""
    around = np.pad(power, 1)
    peaks = np.flatnonzero((power >= around[:-2]) & (power >= around[2:]))
    return 1 / frequencies[np.resize(peaks[np.argsort(-power[peaks])], count)]
