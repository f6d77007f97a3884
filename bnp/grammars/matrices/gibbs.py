"""Gibbs sampling of an expression's Gaussian matrices, scales and variances. M and B stay fixed.

Shapes differ from one candidate to the next and the work is a few calls of BLAS, so this is NumPy:
compiling a program would cost a hundred times as much as running it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs

from bnp.grammars.matrices.nodes import Gaussian, Walk, pooled

_SCALE_STEPS, _SETTLING_PASSES = 3, 2


class Gibbs(NamedTuple):
    """Each variance is Inverse-Gamma(shape, scale). With no `rng`, draws are conditional means."""

    rng: np.random.Generator | None
    shape: float = 1.0
    scale: float = 0.01

    def sweep(self, node: Gaussian, missing: np.ndarray | None = None) -> Gaussian:
        """Redraw all that lies beneath a node, and then the `missing` cells of its own value."""
        if node.scales is not None:
            node = self._with_scales(node)
        elif node.left is not None:
            node = self._with_left(self._with_left(node).T).T
        mean = node.mean()
        if self.rng is not None:
            squares = (node.value - mean) ** 2
            if node.scales is not None:
                squares *= np.exp(-node.scales.value)
            half = squares.size / node.variance.size / 2
            gammas = self.rng.standard_gamma(self.shape + half, node.variance.shape)
            variance = (self.scale + half * pooled(squares, node.variance)) / gammas
            node = node._replace(variance=variance)
        if missing is not None and missing.any():
            value = np.where(missing, mean, node.value)
            spread = np.broadcast_to(np.sqrt(node.variances()), value.shape)[missing]
            value[missing] += spread * self._normal(spread.shape)
            node = node._replace(value=value)
        return node

    def _normal(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape) if self.rng is None else self.rng.standard_normal(shape)

    def _with_left(self, node: Gaussian) -> Gaussian:
        if not isinstance(node.left, Gaussian):
            return node
        value = self._steps(node) if isinstance(node.right, Walk) else self._factor(node)
        return node._replace(left=self.sweep(node.left._replace(value=value)))

    def _factor(self, node: Gaussian) -> np.ndarray:
        """U in X = UV + noise. Its rows are independent, and often share their precision."""
        other, weights, prior = node.right.value, 1 / node.variance, 1 / node.left.variances()
        by_row, by_column = (weights, 1.0) if len(weights) > 1 else (np.ones((1, 1)), weights)
        weighted = other * by_column
        precision = by_row[..., None] * (weighted @ other.T) + prior[..., None] * np.eye(len(other))
        pull = by_row * (node.value @ weighted.T) + prior * node.left.mean()
        root, noise = np.linalg.cholesky(precision), self._normal(pull.shape)
        if len(precision) == 1:
            return (pull + noise @ root[0].T) @ np.linalg.inv(precision[0])
        return np.linalg.solve(precision, pull[..., None] + root @ noise[..., None])[..., 0]

    def _steps(self, node: Gaussian) -> np.ndarray:
        """U in X = UCᵀ + noise, by smoothing perturbed data under a perturbed prior."""
        shape, steps, root = node.value.shape, node.left, np.sqrt(node.right.gaps)
        data = node.value + np.sqrt(node.variance) * self._normal(shape)
        variances = steps.variances()
        moves = root * (steps.mean() + np.sqrt(variances) * self._normal(shape))
        path = smoothed(data, node.variance, moves, root**2 * variances)[0]
        return np.diff(path, axis=1, prepend=0) / root

    def _with_scales(self, node: Gaussian) -> Gaussian:
        """Metropolis steps on every cell of Z at once, where value ~ N(0, variance exp(Z))."""
        scales = node.scales
        if self.rng is not None:
            squares, mean, spread = node.value**2 / node.variance, scales.mean(), scales.variances()

            def log_density(z: np.ndarray) -> np.ndarray:
                return -(z + squares * np.exp(-z) + (z - mean) ** 2 / spread) / 2

            z, stride = scales.value, 2.4 / np.sqrt(0.5 + 1 / spread)
            now = log_density(z)
            for _ in range(_SCALE_STEPS):
                tried = z + stride * self._normal(z.shape)
                new = log_density(tried)
                taken = self.rng.standard_exponential(z.shape) > now - new
                z, now = np.where(taken, tried, z), np.where(taken, new, now)
            scales = scales._replace(value=z)
        return node._replace(scales=self.sweep(scales))


def smoothed(
    data: np.ndarray, noise: np.ndarray, moves: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean of walks along each row, and the pivots of each one's precision.

    A walk starts from 0, moves by N(moves, spread), and is seen with the variance `noise`. All the
    rows make one tridiagonal system, which costs what a Kalman smoother would.
    """
    stiffness, later = np.broadcast_to(1 / spread, data.shape), np.zeros(data.shape)
    later[:, :-1] = stiffness[:, 1:]
    pushes = stiffness * moves
    pull = data / noise + pushes
    pull[:, :-1] -= pushes[:, 1:]
    # LAPACK's wrapper needs two unknowns or more, so an idle one ends the system.
    pivots, ratios, _ = dpttrf(np.append(1 / noise + stiffness + later, 1), -later.ravel())
    path = dpttrs(pivots, ratios, np.append(pull, 0))[0][:-1].reshape(data.shape)
    return path, pivots[:-1].reshape(data.shape)


def settled(draw: Gaussian, missing: np.ndarray) -> Gaussian:
    """A draw moved to its conditional means, with their `error`. Missing cells stay drawn."""
    node = draw
    for _ in range(_SETTLING_PASSES):
        node = Gibbs(None).sweep(node, missing)
    return _with_errors(node._replace(value=draw.value), draw)


def _with_errors(node: Gaussian, draw: Gaussian) -> Gaussian:
    beneath: dict[str, Any] = {
        step: _with_errors(getattr(node, step), getattr(draw, step))
        for step in ("left", "right", "scales")
        if isinstance(getattr(node, step), Gaussian)
    }
    return node._replace(error=draw.value - node.value, **beneath)
