"""Draw patterns from a function prior, and put dots on them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bnp import registry
from bnp.gp.observer import BANK_SIZE
from bnp.gp.stacking import gram_matrices
from bnp.runtime import double_precision

GRID = np.linspace(0, 1, 101)
Display = tuple[np.ndarray, np.ndarray]


@double_precision()
def draw_patterns(prior: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Functions on `GRID`, each stretched to run from 0 to 1; shape (count, 101)."""
    bank = registry.function_priors.get(prior)(BANK_SIZE)
    chosen = rng.choice(len(bank.kernels), count, p=bank.weights / np.sum(bank.weights))
    factors = np.linalg.cholesky(gram_matrices(bank.kernels, GRID) + 1e-9 * np.eye(len(GRID)))
    heights = np.array([factors[kernel] @ rng.normal(size=len(GRID)) for kernel in chosen])
    return (heights - heights.min(axis=1, keepdims=True)) / np.ptp(heights, axis=1, keepdims=True)


def mixed_patterns(count: int, rng: np.random.Generator) -> np.ndarray:
    """Compositional and spectral patterns in turn."""
    both = [
        draw_patterns(prior, -(-count // 2), rng) for prior in ("compositional", "spectral-mixture")
    ]
    return np.stack(both, axis=1).reshape(-1, len(GRID))[:count]


def dots_on(pattern: np.ndarray, count: int) -> Display:
    """`count` evenly spaced dots on a pattern."""
    x = np.linspace(0, 1, count)
    return x, np.interp(x, GRID, pattern)


def with_swaps(dots: Display, moved: int, rng: np.random.Generator) -> Display:
    """The same dots, except that `moved` of them pass their heights round."""
    x, y = dots
    chosen, changed = rng.choice(len(y), moved, replace=False), y.copy()
    changed[chosen] = y[np.roll(chosen, 1)]
    return x, changed


def display_table(displays: Mapping[str, Display]) -> pd.DataFrame:
    """The side table of displays, with the columns display, x and y."""
    xs, ys = zip(*displays.values(), strict=True)
    ids = np.repeat(list(displays), [len(x) for x in xs])
    return pd.DataFrame({"display": ids, "x": np.concatenate(xs), "y": np.concatenate(ys)})
