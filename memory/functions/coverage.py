"""Warnings for stimuli on a scale that fixed grids and bounds do not cover."""

import warnings
from collections.abc import Iterable

import numpy as np
from scipy.signal import lombscargle

from memory.functions.episodes import Episode
from memory.functions.learner import FunctionLearner

LEAST_SHARE = 0.15
_FEWEST, _MOST, _CHANCE = 10, 128, 1e-7


def fast_cycles(x: np.ndarray, y: np.ndarray, most: float) -> float | None:
    """The cycles per unit of x that fit detrended y far better than any up to `most` do, if any."""
    x, y = x[-_MOST:], y[-_MOST:]
    count = len(np.unique(x))
    if count < _FEWEST:
        return None
    wiggle = y - np.polyval(np.polyfit(x, y, 1), x)
    # Faster cycles than these would be aliases at even steps of x.
    cycles = np.arange(0.5, count / 2 - 0.5, 0.1) / np.ptp(x)
    if cycles[-1] <= most or wiggle.std() < 1e-3:
        return None
    left = 1 - lombscargle(x, wiggle, 2 * np.pi * cycles, normalize=True).clip(0, 1 - 1e-12)
    best, covered = left.argmin(), left[cycles <= most + 0.5].min(initial=1.0)
    clear = left[best] < 0.5 and (left[best] / covered) ** (count / 2 - 2) < _CHANCE
    return float(cycles[best]) if clear else None


def check_coverage(learner: FunctionLearner, episodes: Iterable[Episode]) -> None:
    """Warn of the first function whose detail is too fine for the learner."""
    shown = {(e.x[: e.shown].tobytes(), e.y[: e.shown].tobytes()): e for e in episodes}
    for episode in shown.values():
        x, y = episode.x[: episode.shown], episode.y[: episode.shown]
        if len(np.unique(x)) >= _FEWEST and np.ptp(x) < LEAST_SHARE:
            problem = f"fill only {np.ptp(x):.1%} of x's range, too little for the learner's grid"
        elif learner.most_cycles and (cycles := fast_cycles(x, y, learner.most_cycles)):
            problem = (
                f"repeat about {cycles:.0f} times across x's range, and this learner knows up to "
                f"{learner.most_cycles:g} cycles"
            )
        else:
            continue
        warnings.warn(
            f"The examples of a function {problem}, so its predictions may be poor. Ask about a "
            "narrower range of x, or fit stimuli on different scales apart.",
            stacklevel=1,
        )
        return
