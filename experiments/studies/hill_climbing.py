"""Stochastic optimizers on a lattice of heights, as in Giron et al. (2023)."""

import numpy as np

STEPS = 1500
ALGORITHMS = ("hill climbing", "annealing")
COOLINGS = {
    "fast": lambda step: 1 / (1 + step),
    "exponential": lambda step: np.exp(-np.cbrt(step)),
    "linear": lambda step: max(1 - (step + 1) / STEPS, 1e-9),
}


def refined(heights: np.ndarray, size: int) -> np.ndarray:
    """Noisy heights, smoothed a little and interpolated to `size` points along each axis."""
    from scipy.interpolate import CubicSpline
    from scipy.ndimage import gaussian_filter

    heights = gaussian_filter(heights, 0.5, mode="nearest")
    for axis, count in enumerate(heights.shape):
        heights = CubicSpline(np.arange(count), heights, axis)(np.linspace(0, count - 1, size))
    return heights


def climb(
    heights: np.ndarray, starts: np.ndarray, algorithm: str, cooling: str, rng: np.random.Generator
) -> np.ndarray:
    """Each climber's cell at each step, (step, climber, axis).

    Hill climbing moves to a neighbour, or stays, with a probability proportional to
    exp(height / T). Annealing proposes one at random, and accepts with min(1, exp(gain / T)).
    """
    walled = np.pad(heights, 1, constant_values=-np.inf)
    around = np.indices([3] * heights.ndim).reshape(heights.ndim, -1)
    moves, flat = np.array(walled.strides) // walled.itemsize @ (around - 1), walled.ravel()
    path = [np.ravel_multi_index(tuple(starts.T + 1), walled.shape)]
    for step in range(1, STEPS):
        near, temperature = path[-1][:, None] + moves, COOLINGS[cooling](step)
        scores = flat[near] / temperature if algorithm == ALGORITHMS[0] else 0 * near
        running = np.cumsum(
            np.where(np.isfinite(flat[near]), np.exp(scores - scores.max(1)[:, None]), 0), 1
        )
        picked = (running <= rng.uniform(size=(len(near), 1)) * running[:, -1:]).sum(axis=1)
        there = near[np.arange(len(near)), picked]
        refused = flat[there] - flat[path[-1]] < -temperature * rng.exponential(size=len(near))
        path.append(np.where(refused & (algorithm == ALGORITHMS[1]), path[-1], there))
    return np.stack(np.unravel_index(path, walled.shape), axis=-1) - 1
