"""The diffusion kernel, for functions on the nodes of a graph."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from bnp.errors import InputError
from bnp.gp.algebra import Kernel, Matrix, Points


class Diffusion(Kernel):
    """K = exp(−diffusion L), with L = D − A the graph's Laplacian (Kondor & Lafferty 2002).

    Inputs are node numbers, counted from 0. On a fine lattice it is proportional to an RBF kernel
    with lengthscale² = 2 diffusion. Make one with `Diffusion.on`.
    """

    diffusion: Any
    eigenvalues: Any
    eigenvectors: Any
    description: ClassVar[str] = "a function that is smooth along a graph's edges"

    @classmethod
    def on(cls, adjacency: ArrayLike, diffusion: Any = 1.0) -> "Diffusion":
        """For a symmetric matrix of the edges' weights."""
        weights = np.asarray(adjacency, float)
        if weights.ndim != 2 or not np.array_equal(weights, weights.T) or (weights < 0).any():
            raise InputError("An adjacency matrix must be symmetric, with no negative weight.")
        return cls(diffusion, *np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights))

    def _heat(self) -> Array:
        return jnp.exp(-self.diffusion * self.eigenvalues)

    def row(self, node: ArrayLike) -> Float[Array, " node"]:
        """One node's covariance with every node."""
        vectors = jnp.asarray(self.eigenvectors)
        return vectors @ (vectors[node] * self._heat())

    def variances(self) -> Float[Array, " node"]:
        """The variance at every node."""
        return self.eigenvectors**2 @ self._heat()

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        left, right = (jnp.asarray(self.eigenvectors)[x[:, 0].astype(int)] for x in (a, b))
        return (left * self._heat()) @ right.T
