"""Subsets of the data that keep both its whole range and its fine detail."""

import numpy as np

_RUN = 12


def subset(x: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` rows of x, which is sorted by its first column. The choice does not depend on y.

    With one input, half are runs of neighbours, which show short-range structure, and these
    include the two ends, from which forecasts start. The rest are drawn at random.
    """
    n = len(x)
    chosen = np.zeros(n, bool)
    if x.shape[1] == 1:
        chosen[: size // 40] = chosen[n - size // 8 :] = True
        firsts = rng.integers(n - _RUN, size=size // 3 // _RUN)
        chosen[firsts[:, None] + np.arange(_RUN)] = True
    chosen[rng.choice(np.flatnonzero(~chosen), size - chosen.sum(), replace=False)] = True
    return np.flatnonzero(chosen)
