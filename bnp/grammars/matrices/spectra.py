"""Spectral estimates, from which samplers start close to where they will end."""

from typing import NamedTuple

import numpy as np

_LEAST_NOISE, _ICA_STEPS, _FEWEST_TO_TELL = 1e-8, 60, 8


class Spectrum(NamedTuple):
    """A matrix's rows along its principal directions, of which the first `rank` stand out."""

    coordinates: np.ndarray
    rank: int
    noise: float

    @classmethod
    def of(
        cls, values: np.ndarray, noise: float | None = None, centred: bool = False
    ) -> "Spectrum":
        """A direction stands out if it passes the largest that noise would give, σ (√n + √d).

        If the `noise` variance is given, it stands out if it varies more than that. With
        `centred`, the mean row is taken out first.
        """
        (n, d), values = values.shape, values - centred * values.mean(axis=0)
        squares, vectors = np.linalg.eigh(values.T @ values if d < n else values @ values.T)
        squares, vectors = np.maximum(squares[::-1], 0), vectors[:, ::-1]
        coordinates = values @ vectors if d < n else vectors * np.sqrt(squares)
        if noise is not None:
            return cls(coordinates, int(np.sum(squares > n * noise)), noise)
        n = max(n - centred, 1)
        k, squares = np.arange(min(n, d)), squares[:n]
        noises = np.maximum(np.cumsum(squares[::-1])[::-1] / ((n - k) * (d - k)), _LEAST_NOISE)
        passes = squares > noises * (np.sqrt(n - k) + np.sqrt(d - k)) ** 2
        # Strong directions can hide one another, so the last that passes counts.
        rank = int(np.max(np.flatnonzero(passes[: len(k) // 2]) + 1, initial=0))
        rank += int(np.argmin(passes[rank:]))
        return cls(coordinates, rank, float(noises[rank]))

    @property
    def leading(self) -> np.ndarray:
        """The coordinates that stand out, or else the first."""
        return self.coordinates[:, : max(self.rank, 1)]


def rows_are_alike(values: np.ndarray) -> bool:
    """Whether rows differ by no more than even noise would make them, give or take chance."""
    (n, d), centred = values.shape, values - values.mean(axis=0)
    if min(n, d) < _FEWEST_TO_TELL:
        return False
    edge = np.sum(centred**2) / ((n - 1) * d) * (np.sqrt(n - 1) + np.sqrt(d)) ** 2
    largest = np.sum(Spectrum.of(centred).leading[:, 0] ** 2)
    return bool(largest <= edge * (1 + 1.5 * (n * d) ** (-1 / 3)))


def regression(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least-squares coefficients, which are 0 where the design says nothing."""
    return np.linalg.pinv(design.T @ design, 1e-10, hermitian=True) @ (design.T @ values)


def unexplained(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least-squares residuals."""
    return values - design @ regression(design, values)


def whitening(values: np.ndarray) -> np.ndarray:
    """An invertible A for which the columns of `values` A are orthogonal, of mean square 1 or 0."""
    squares, vectors = np.linalg.eigh(values.T @ values / len(values))
    return vectors / np.sqrt(np.maximum(squares, 1e-6 * squares[-1] + 1e-12))


def unmixing(values: np.ndarray, skewed: bool, rng: np.random.Generator) -> np.ndarray:
    """An A that makes the columns of `values` A independent: FastICA (Hyvärinen 1999).

    It looks for `skewed` columns, or else for those whose tails are least Gaussian.
    """
    first = whitening(values)
    white, turn = values @ first, np.linalg.qr(rng.standard_normal(first.shape))[0]
    for _ in range(_ICA_STEPS):
        sources = white @ turn
        bent = sources**2 if skewed else np.tanh(sources)
        slopes = 2 * sources if skewed else 1 - bent**2
        left, _, right = np.linalg.svd(white.T @ bent - turn * slopes.sum(axis=0))
        turn, before = left @ right, turn
        if np.abs(np.sum(turn * before, axis=0)).min() > 0.9999:
            break
    return first @ turn
