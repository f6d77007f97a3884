"""Where a chain over trees begins."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from bnp.io.items import ItemColumn
from bnp.partitions.starts import start_from

_AXES_AT_START, _CLEAR_GAP = 24, 0.1


def nested_clusters(points: np.ndarray, depth: int, rng: np.random.Generator) -> np.ndarray:
    """k-means with too many centres, and then again on those centres for each level above."""
    most = min(max(len(points) // 3, 1), 24)
    labels = [np.unique(start_from(points, points, rng, most).labels, return_inverse=True)[1]]
    for level in range(depth - 2, 0, -1):
        members = labels[0] == np.arange(labels[0].max() + 1)[:, None]
        centres = members @ np.nan_to_num(points) / members.sum(axis=1, keepdims=True)
        count = min(round(1.3 * most ** (level / (depth - 1))), len(centres))
        above = start_from(centres, centres, rng, count).labels
        labels.insert(0, np.unique(above, return_inverse=True)[1][labels[0]])
    return np.array(labels)


def frequencies(counts: np.ndarray, rng: np.random.Generator) -> list[ItemColumn]:
    """The main axes of the words' root frequencies, mixed at random so that columns are alike."""
    roots = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    roots -= roots.mean(axis=0)
    axes = rng.standard_normal((roots.shape[1], _AXES_AT_START))
    for _ in range(2):
        axes = np.linalg.qr(roots.T @ (roots @ axes))[0]
    mixed = roots @ axes @ np.linalg.qr(rng.standard_normal((axes.shape[1],) * 2))[0]
    return [ItemColumn("", "real", own + 1e-9 * rng.standard_normal(len(own))) for own in mixed.T]


def by_shared_words(labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The same leaves, joined by the share of their words that they have in common.

    Siblings share their parent's topic, so that share falls in steps. Without a clear step for
    each level, the `labels` stay as they are.
    """
    leaves = np.unique(labels[-1], return_inverse=True)[1]
    if len(labels) == 1 or leaves.max() < len(labels):
        return labels
    shares = (np.arange(leaves.max() + 1)[:, None] == leaves) @ counts
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    merges = linkage(shares / 2, "average", "cityblock")
    gaps = np.diff(merges[:, 2])
    steps = np.sort(np.argsort(-gaps)[: len(labels) - 1])[::-1]
    if gaps[steps].min() < _CLEAR_GAP:
        return labels
    return np.array([*(fcluster(merges, merges[n, 2], "distance")[leaves] for n in steps), leaves])
