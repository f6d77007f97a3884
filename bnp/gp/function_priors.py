"""What an observer expects of a display: a fixed, weighted bank of kernels.

A function prior takes a size and returns a `Bank`. Its kernels see a display whose x runs from 0
to 1, and whose heights have variance 1 if scattered evenly. The structures are those of Schulz
et al. (2017); the ranges of the hyperparameters are ours.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import i0e

from bnp.gp.algebra import Kernel
from bnp.gp.kernels import RBF, Linear, Periodic, SpectralMixture

MOST_CYCLES = 8.0


@dataclass(frozen=True)
class Bank:
    """Kernels with fixed hyperparameters, and their prior weights, which need not sum to one."""

    kernels: Sequence[Kernel]
    weights: Sequence[float] | np.ndarray


def compositions(linear: Kernel, smooth: Kernel, periodic: Kernel) -> list[Kernel]:
    """The 14 sums of products that use each of three kernels at most once."""
    pairs = [(linear, smooth, periodic), (linear, periodic, smooth), (periodic, smooth, linear)]
    return [
        linear,
        smooth,
        periodic,
        *(a + b for a, b, _ in pairs),
        *(a * b for a, b, _ in pairs),
        *(a * b + c for a, b, c in pairs),
        linear + smooth + periodic,
        linear * smooth * periodic,
    ]


def compositional(size: int) -> Bank:
    """Sums and products of linear, RBF and periodic kernels, each structure equally likely.

    Periodic structures get most of the bank, because evidence is sharp in the period.
    """
    structures = compositions(Linear(), RBF(), Periodic())
    shares = np.array([4 if "Periodic" in str(kernel) else 1 for kernel in structures])
    edges = np.rint(np.r_[0, np.cumsum(shares)] * size / shares.sum()).astype(int)
    kernels, weights = [], []
    for index, (structure, count) in enumerate(
        zip(structures, np.maximum(np.diff(edges), 1), strict=True)
    ):
        # Offset grids of frequencies interleave across structures, so together they are finer.
        along = (np.arange(count) + (0.5 + index * 0.618) % 1) / count
        for first, rest in zip(along, _evenly(count, 6, index), strict=True):
            kernels.append(_composition(structure, first, rest))
            weights.append(1 / count)
    return Bank(kernels, weights)


def _composition(structure: Kernel, first: float, rest: np.ndarray) -> Kernel:
    """`structure` with hyperparameters at the given quantiles of their ranges."""
    kinds, terms = [type(leaf) for leaf in structure.leaves()], structure.terms()
    offset, smoothness, sharpness, *sizes = rest
    if Periodic not in kinds:
        offset, smoothness = (offset, first) if RBF in kinds else (first, smoothness)
    # Beside a repeating pattern, the smooth part is a trend or an envelope, not detail.
    lengthscale = _log_between(*((0.1, 0.8) if Periodic in kinds else (0.03, 0.5)), smoothness)
    harmonics = _log_between(0.8, 2.0, sharpness)
    # Each base varies by about 1 across the display, and the terms share a total near 1.
    scale = np.ones(len(kinds))
    for term, quantile in zip(terms, sizes, strict=False):
        scale[term[0]] = _log_between(0.4, 2.5, quantile) / len(terms)
    make: dict[type, Callable[[float], Kernel]] = {
        Linear: lambda size: Linear(size / ((offset - 0.5) ** 2 + 1 / 12), offset),
        RBF: lambda size: RBF(size, lengthscale),
        Periodic: lambda size: Periodic(
            size / (1 - i0e(harmonics**-2)), 1 / (1.5 + (MOST_CYCLES - 1.5) * first), harmonics
        ),
    }
    return structure.with_leaves(
        [make[kind](size) for kind, size in zip(kinds, scale, strict=True)]
    )


def rbf(size: int) -> Bank:
    """Smooth functions only: RBF kernels over a range of length scales and variances."""
    count = max(size // 8, 4)  # Two hyperparameters, in neither of which evidence is sharp.
    lengthscales = _log_between(0.03, 0.5, (np.arange(count) + 0.5) / count)
    variances = _log_between(0.4, 2.5, _evenly(count, 1)[:, 0])
    return Bank(list(map(RBF, variances, lengthscales)), np.ones(count))


def spectral_mixture(size: int) -> Bank:
    """Stationary functions whose spectrum is a mixture of four Gaussians (Wilson & Adams 2013)."""
    kernels = []
    for total, *quantiles in _evenly(size, 13):
        shares, frequencies, bandwidths = np.reshape(quantiles, (3, 4))
        weights = _log_between(0.4, 2.5, total) * np.log(shares) / np.log(shares).sum()
        kernels.append(
            SpectralMixture(
                weights, MOST_CYCLES * frequencies**2, _log_between(0.2, 1.5, bandwidths)
            )
        )
    return Bank(kernels, np.ones(size))


def _evenly(count: int, dimensions: int, skip: int = 0) -> np.ndarray:
    """Quantiles that fill the unit cube evenly: multiples of the square roots of primes."""
    steps = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41][:dimensions])
    return np.outer(np.arange(1, count + 1) + 1000 * skip, steps) % 1


def _log_between(low: float, high: float, quantile: np.ndarray | float) -> np.ndarray:
    return low * (high / low) ** np.asarray(quantile)
