"""Summaries of sampled partitions, none of which depends on how clusters are labelled."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

CLOSE = 0.15
_PAIRS_AT_ONCE = 2**24
_CANDIDATES, _VOTERS, _ROWS_COMPARED, _ROWS_WATCHED = 20, 100, 2000, 200


class Posterior(NamedTuple):
    """Labels (chains, draws, n), any weights and scores, reasons not to trust them, and notes."""

    labels: np.ndarray
    weights: np.ndarray | None
    log_joint: np.ndarray | None
    doubts: list[str]
    notes: list[str]


def co_clustering(draws: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The probability that two items share a cluster, from labels of the shape (..., n)."""
    draws = np.reshape(draws, (-1, np.shape(draws)[-1]))
    weights = np.ones(len(draws)) if weights is None else np.ravel(weights)
    n = draws.shape[1]
    total, step = np.zeros((n, n)), max(_PAIRS_AT_ONCE // n**2, 1)
    for first in range(0, len(draws), step):
        some = draws[first : first + step]
        total += np.einsum(
            "s,sij->ij", weights[first : first + step], some[:, None] == some[..., None]
        )
    return total / weights.sum()


def n_clusters(draws: np.ndarray) -> np.ndarray:
    """The number of clusters in each draw, from labels of the shape (..., n)."""
    return 1 + (np.diff(np.sort(draws, axis=-1, kind="stable")) > 0).sum(axis=-1)


def point_partition(
    draws: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One partition, with labels in order of first appearance, and each item's confidence in it.

    It starts from the draw of least expected variation of information (Wade & Ghahramani 2018).
    Each draw then votes an item into the cluster that holds most of its companions in that draw,
    which removes passing outliers. The confidence is the winning share of the votes.
    """
    draws = np.reshape(draws, (-1, np.shape(draws)[-1]))
    totals = np.cumsum(np.ones(len(draws)) if weights is None else weights)
    count = _VOTERS if weights is not None else min(_VOTERS, len(draws))
    voters = draws[np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])]
    some = voters[:, spread(draws.shape[1], _ROWS_COMPARED)]
    candidates = spread(count, _CANDIDATES)
    losses = [sum(_variation(some[number], other) for other in some) for number in candidates]
    labels = np.unique(voters[candidates[np.argmin(losses)]], return_inverse=True)[1]
    items = np.arange(len(labels))
    for _ in range(2):
        votes = np.zeros((len(labels), labels.max() + 1), np.uint8)
        for voter in voters:
            votes[items, overlaps(voter, labels).argmax(axis=1)[voter]] += 1
        _, firsts, labels = np.unique(votes.argmax(axis=1), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[labels], votes.max(axis=1) / count


def disagreement(draws: np.ndarray) -> float:
    """How far a chain's co-clustering strays from that of all, from labels (chains, draws, n).

    It is a share of an item's companions: the 95th percentile over items, in the worst chain.
    """
    some = draws[..., spread(draws.shape[-1], _ROWS_WATCHED)]
    each = np.array([co_clustering(own) for own in some])
    pooled = each.mean(axis=0)
    return np.quantile(np.abs(each - pooled).sum(axis=2) / pooled.sum(axis=1), 0.95, axis=1).max()


def same_clusters(draws: np.ndarray) -> bool:
    """Whether each cluster of five or more in one chain's point partition is in every other's."""
    for first, second in permutations([point_partition(own)[0] for own in draws], 2):
        both = overlaps(first, second)
        sizes = both.sum(axis=1)
        likeness = (both / (sizes[:, None] + both.sum(axis=0) - both)).max(axis=1)
        if (likeness[sizes >= 5] < 0.6).any():
            return False
    return True


def verdict(draws: np.ndarray) -> str:
    """Whether chains' labels are `close`, only `rough`ly alike, or `apart`."""
    if disagreement(draws) < CLOSE:
        return "close"
    return "rough" if same_clusters(draws) else "apart"


def adjusted_rand_index(first: Any, second: Any) -> float:
    """How alike two partitions are: 1 if the same, and 0 by chance (Hubert & Arabie 1985)."""
    both = overlaps(*(np.unique(own, return_inverse=True)[1] for own in (first, second)))
    cells, rows, columns, total = (
        (c * (c - 1.0)).sum() for c in (both, both.sum(axis=1), both.sum(axis=0), both.sum())
    )
    chance = rows * columns / max(total, 1)
    room = (rows + columns) / 2 - chance
    return float((cells - chance) / room) if room else 1.0


def spread(size: int, most: int) -> np.ndarray:
    """Up to `most` of `size` positions, scattered, and the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How many items have each pair of labels."""
    height, width = int(first.max()) + 1, int(second.max()) + 1
    cells = first.astype(int) * width + second
    return np.bincount(cells, minlength=height * width).reshape(height, width)


def _variation(first: np.ndarray, second: np.ndarray) -> float:
    both = overlaps(first, second)
    rows, columns, cells = (xlogy(c, c).sum() for c in (both.sum(1), both.sum(0), both[both > 0]))
    return rows + columns - 2 * cells
