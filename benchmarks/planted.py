"""Series with known components, drawn in NumPy with nothing from the library."""

from typing import NamedTuple

import numpy as np

KINDS = ("line", "smooth", "sinusoid", "pattern", "growing pattern", "drifting pattern")
_WRITTEN = ("Linear", "RBF", "Cycle", "Cycle", "Cycle * Linear", "Cycle * RBF")


class Planted(NamedTuple):
    """A series, its periods, and the expression that made it."""

    x: np.ndarray
    y: np.ndarray
    periods: list[float]
    terms: list[str]

    @property
    def structure(self) -> str:
        """The expression, as the search would print it."""
        return " + ".join([*sorted(self.terms), "White"])

    @property
    def truth(self) -> str:
        """The expression with its periods, as a start for fitting it."""
        written = " + ".join(self.terms).replace("Cycle", "Cycle(period={})")
        written = written.replace("* RBF", "* RBF(lengthscale=8)")
        return written.replace("* Linear", "* Linear(0.01, -2)").format(*self.periods)


def planted(rng: np.random.Generator, n: int = 150) -> Planted:
    """One to three components of like size, with noise at a tenth of their sum's SD.

    Half of the series have irregular x. A period repeats 3 to 25 times, and no two periods are
    within 15% of each other or of a ratio of two or three, where they could be one pattern.
    """
    x = np.sort(rng.uniform(0, 10, n)) if rng.uniform() < 0.5 else np.linspace(0, 10, n)
    lags = x[:, None] - x

    def draw(covariance: np.ndarray) -> np.ndarray:
        variances, directions = np.linalg.eigh(covariance)
        return directions @ (np.sqrt(variances.clip(0)) * rng.normal(size=n))

    signal, periods = np.zeros(n), []
    chosen = rng.choice(len(KINDS), rng.integers(1, 4), replace=False)
    for kind in (KINDS[i] for i in chosen):
        if kind == "line":
            part = x * rng.choice([-1, 1])
        elif kind == "smooth":
            part = draw(np.exp(-0.5 * (lags / rng.uniform(0.7, 2)) ** 2))
        else:
            periods.append(_new_period(periods, rng))
            pattern = np.exp(-2 * np.sin(np.pi * lags / periods[-1]) ** 2)
            pattern -= np.exp(-1) * np.i0(1)
            if kind == "sinusoid":
                part = np.sin(2 * np.pi * (x / periods[-1] + rng.uniform()))
            elif kind == "drifting pattern":
                part = draw(pattern * np.exp(-0.5 * (lags / (5 * periods[-1] + 2)) ** 2))
            else:
                part = draw(pattern) * (x + 2 if kind == "growing pattern" else 1)
        signal += rng.uniform(0.5, 1) * (part - part.mean()) / part.std()
    y = signal + rng.normal(0, signal.std() / 10, n)
    return Planted(x, y, periods, [_WRITTEN[i] for i in chosen])


def _new_period(others: list[float], rng: np.random.Generator) -> float:
    while True:
        period = float(np.exp(rng.uniform(np.log(10 / 25), np.log(10 / 3))))
        ratios = [max(period / other, other / period) for other in others]
        if all(abs(ratio / whole - 1) > 0.15 for ratio in ratios for whole in (1, 2, 3)):
            return period


def has_periods(found: list[float], periods: list[float]) -> bool:
    """Whether every planted period is matched within 2%."""
    return all(any(abs(own / period - 1) < 0.02 for own in found) for period in periods)
