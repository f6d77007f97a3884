"""The usual demonstration of the IBP: noisy 6 by 6 images made of four patterns."""

import numpy as np

_CORNERS = ["010111010", "111101111", "100110111", "111010010"]
PATTERNS = np.array(
    [
        np.kron(np.eye(4)[k].reshape(2, 2), np.reshape([*map(int, cells)], (3, 3))).ravel()
        for k, cells in enumerate(_CORNERS)
    ]
)


def images(rng: np.random.Generator, n: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """Which patterns each image has, and the images, with noise of SD 0.5."""
    owners = rng.random((n, 4)) < 0.5
    return owners, owners @ PATTERNS + rng.normal(0, 0.5, (n, 36))


def has_patterns(loadings: np.ndarray) -> bool:
    """Whether these are the four patterns and no more, each within a correlation of 0.9."""
    return len(loadings) == 4 and np.corrcoef(PATTERNS, loadings)[:4, 4:].max(axis=1).min() > 0.9
