"""A bank of kernels as low-rank features, so that cost does not depend on sharing inputs.

On [0, 1] each kernel is k(x, x′) ≈ φ(x)·φ(x′), where φ holds its leading eigenfunctions as
Chebyshev series. Evidence then takes a matrix of that rank, typically 16, whatever the dots.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from bnp import registry
from bnp.errors import InputError
from bnp.gp.function_priors import Bank
from bnp.gp.stacking import gram_matrices
from bnp.runtime import double_precision, map_on_cores

DEGREE = 128
MAX_BANK_SIZE = 4096
VARIANCE_LEFT_OUT = 1e-3  # On average over the display; the least observer noise has 20 times this.
_RANKS = np.array([8, 12, 16, 24, 32, 48, 96])


class Group(NamedTuple):
    """Kernels of one rank: Chebyshev coefficients (kernel, rank, degree), and log prior weights."""

    coefficients: Any
    log_weights: Any


@dataclass(frozen=True)
class Features:
    """The groups, and the structure of each of their kernels in turn."""

    groups: tuple[Group, ...]
    structures: np.ndarray


def features_of(prior: str, size: int) -> Features:
    """The features of a registered function prior, computed once."""
    if not 16 <= size <= MAX_BANK_SIZE:
        raise InputError(f"bank_size={size} is not valid: give 16 to {MAX_BANK_SIZE}.")
    return _features(registry.function_priors.get(prior), size)


@lru_cache(maxsize=8)
@double_precision()
def _features(prior: Callable[[int], Bank], size: int) -> Features:
    bank = prior(size)
    weights = np.asarray(bank.weights, float)
    if weights.shape != (len(bank.kernels),) or not np.all(weights > 0):
        raise InputError("A function prior needs one positive weight for each of its kernels.")
    nodes = chebpts1(DEGREE)
    # With these quadrature weights, eigenvalues are variances averaged over the display.
    root = np.sqrt(np.sqrt(1 - nodes**2) * np.pi / (2 * DEGREE))
    grams = gram_matrices(bank.kernels, (nodes + 1) / 2) * np.outer(root, root)
    pieces = map_on_cores(np.linalg.eigh, np.array_split(grams, 16), "Preparing the prior")
    variances, vectors = (np.concatenate(part) for part in zip(*pieces, strict=True))
    variances, vectors = np.maximum(variances[:, ::-1], 0), vectors[:, :, ::-1]
    needed = (np.cumsum(variances[:, ::-1], axis=1) > VARIANCE_LEFT_OUT).sum(axis=1)
    if needed.max() > _RANKS[-1]:
        roughest = bank.kernels[int(needed.argmax())]
        raise InputError(
            f"The kernel {roughest} of this prior is too rough for a display "
            f"observer: it needs more than {_RANKS[-1]} features. Use smoother kernels."
        )
    to_series = np.linalg.inv(chebvander(nodes, DEGREE - 1)) / root
    ranks = np.minimum(_RANKS[np.searchsorted(_RANKS, needed)], needed.max())
    groups, order = [], []
    for rank in np.unique(ranks):
        members = np.flatnonzero(ranks == rank)
        scaled = vectors[members, :, :rank] * np.sqrt(variances[members, None, :rank])
        groups.append(
            Group((to_series @ scaled).swapaxes(1, 2), np.log(weights / weights.sum())[members])
        )
        order += members.tolist()
    return Features(tuple(groups), np.array([str(bank.kernels[i]) for i in order]))
