"""Fit a display's three constants, for motion whose sizes are not the classic ones."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from perception.motion.analysis import LEAST_NOISE, Constants, VectorAnalysis
from perception.motion.posterior import best_tree, enumerated
from perception.motion.target import squared_differences

_MOST_TURNS = 6


def with_fitted_constants(
    analysis: VectorAnalysis, free: np.ndarray, exact: bool
) -> VectorAnalysis:
    """Take the best tree and its likeliest `free` constants in turn, and keep the best pair met.

    A deep tree with a small variance and a shallow one with a large variance each hold the other
    off, so the turns start once from the variance that suits each depth.
    """
    scene, fitted = analysis.scene, {}
    each_axis = scene.mean_squared_displacement / scene.velocities.shape[-1]
    # With too little noise every dot gets a node of its own, and then needs no noise.
    apart = squared_differences(scene.velocities[:, analysis.dots]) / (
        2 * scene.velocities.shape[-1]
    )
    noise = np.quantile(np.fmin(apart, each_axis / 10).min(axis=1), 0.25) + each_axis / 1000
    for levels in range(1, analysis.depth + 1) if free[0] else [1]:
        guess = Constants.for_scene(scene, each_axis / levels, noise=noise)
        start = np.where(free, guess, analysis.constants)
        current = replace(analysis, constants=_sound(start, free))
        for _ in range(_MOST_TURNS):
            tree = enumerated(current).best if exact else best_tree(current)
            if tree.tobytes() in fitted:
                break
            current = replace(current, constants=_likeliest(current, tree, free))
            fitted[tree.tobytes()] = current.scores(tree[None]).sum(), current.constants
    return replace(analysis, constants=max(fitted.values())[1])


def _likeliest(analysis: VectorAnalysis, tree: np.ndarray, free: np.ndarray) -> Constants:
    """Given Φ, and within a factor of 1,000 of the scaled constants."""
    scaled, reach = np.log(Constants.for_scene(analysis.scene)), np.log(1000)

    def constants(point: np.ndarray) -> Constants:
        values = np.array(analysis.constants)
        values[free] = np.exp(scaled[free] + point)
        return _sound(values, free)

    def loss(point: np.ndarray) -> float:
        return -replace(analysis, constants=constants(point)).scores(tree[None])[1, 0]

    start = (np.log(analysis.constants) - scaled)[free].clip(-reach, reach)
    simplex = start - np.eye(len(start) + 1, len(start), -1)
    options = {"initial_simplex": simplex, "xatol": 0.02, "fatol": 0.1}
    bounds = [(-reach, reach)] * len(start)
    return constants(minimize(loss, start, method="Nelder-Mead", bounds=bounds, options=options).x)


def _sound(values: np.ndarray, free: np.ndarray) -> Constants:
    """With enough noise for the covariance to be factorised."""
    variance, lengthscale, noise = values.tolist()
    if free[2]:
        noise = max(noise, LEAST_NOISE * variance)
    elif free[0]:
        variance = min(variance, 0.99 * noise / LEAST_NOISE)
    return Constants(variance, lengthscale, noise)
