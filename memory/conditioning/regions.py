"""Consequential regions: boxes from which a cause draws its stimuli uniformly."""

from functools import cache

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, ndtr

LARGEST_SIDE = 5.0
CENTRE_VARIANCE = 10.0
IMPOSSIBLE = -1e9  # Finite, so that a chain which starts there can tell which way is out.
_NODES = 96


def log_region_evidence(
    positions: Float[np.ndarray, "cues dimensions"], smallest_side: float, most: int
) -> Float[np.ndarray, "subsets most+1"]:
    """log p(n stimuli at a subset of the cues' positions), with their box integrated out.

    On each axis the centre is N(0, 10) and the side s is uniform from `smallest_side` to 5. Each
    stimulus within the box has the density 1 / s, which is the size principle. Bit c of a row's
    number says whether cue c is in the subset, and the column is n.
    """
    table = np.zeros((2 ** len(positions), most + 1))
    for subset in range(1, len(table)):
        inside = positions[subset >> np.arange(len(positions)) & 1 > 0]
        for low, high in zip(inside.min(axis=0), inside.max(axis=0), strict=True):
            table[subset] += _on_one_axis(low, high, smallest_side, most)
    return table


@cache
def _rule() -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on (0, 1), dense near 0, where s^−n puts its mass."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    roots = (nodes + 1) / 2
    return roots**5, 2.5 * weights * roots**4


def _on_one_axis(low: float, high: float, smallest_side: float, most: int) -> np.ndarray:
    least = max(smallest_side, high - low)
    if least >= LARGEST_SIDE:
        return np.full(most + 1, IMPOSSIBLE)
    nodes, weights = _rule()
    sides = least + (LARGEST_SIDE - least) * nodes
    # Mirrored to the negative side, where the normal's tail keeps its precision.
    middle, play = -abs(low + high) / 2, (sides - (high - low)) / 2
    covers = np.subtract(*(ndtr((middle + end) / CENTRE_VARIANCE**0.5) for end in (play, -play)))
    masses = covers * weights * (LARGEST_SIDE - least) / (LARGEST_SIDE - smallest_side)
    return logsumexp(-np.outer(np.arange(most + 1), np.log(sides)), axis=1, b=masses)
