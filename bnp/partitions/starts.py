"""Where a chain over partitions begins: k-means with too many centres."""

from typing import NamedTuple

import numpy as np

_MOST_CENTRES, _ROWS_FITTED, _STEPS, _OUTLIERS = 24, 2000, 4, 128


class Start(NamedTuple):
    """Labels, a guess for every cell, and the rows likeliest to want a cluster of their own."""

    labels: np.ndarray
    guesses: np.ndarray
    outliers: np.ndarray


def start_from(
    rows: np.ndarray,
    points: np.ndarray,
    rng: np.random.Generator,
    centres_at_most: int | None = None,
) -> Start:
    """`points` are the rows in a space where distance makes sense. Missing cells count for none."""
    n = len(points)
    some = points[rng.permutation(n)[:_ROWS_FITTED]]
    centres = np.nan_to_num(some[:1])
    nearest = _distances(some, centres)[:, 0]
    most = min(n // 6, _MOST_CENTRES) if centres_at_most is None else centres_at_most
    while len(centres) < most and nearest.sum() > 0:
        new = np.nan_to_num(some[rng.choice(len(some), 1, p=nearest / nearest.sum())])
        centres, nearest = (
            np.vstack([centres, new]),
            np.minimum(nearest, _distances(some, new)[:, 0]),
        )
    for _ in range(_STEPS):
        labels = np.unique(_distances(some, centres).argmin(axis=1), return_inverse=True)[1]
        centres = _means(some, labels)
    distances = _distances(points, centres)
    labels = distances.argmin(axis=1)
    sizes = np.bincount(labels, minlength=len(centres))
    remoteness = distances[:, sizes >= 0.1 * n / len(centres)].min(axis=1)
    guesses = _means(rows, labels)[labels] if np.isnan(rows).any() else rows
    return Start(labels, guesses, np.argsort(-remoteness)[:_OUTLIERS])


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    seen, known = ~np.isnan(points), np.nan_to_num(points)
    squares = np.hstack([seen, known]) @ np.hstack([centres**2, -2 * centres]).T
    squares += np.einsum("ij,ij->i", known, known)[:, None]
    return np.maximum(squares, 0, out=squares)


def _means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    members = (np.arange(labels.max() + 1)[:, None] == labels).astype(float)
    return members @ np.nan_to_num(points) / np.maximum(members @ ~np.isnan(points), 1)
