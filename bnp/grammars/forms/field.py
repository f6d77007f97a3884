"""The Gaussian field on a graph, whose precision is the Laplacian plus 1/σ² at the entities."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from scipy.linalg.lapack import dpotrf, dtrtri

from bnp.errors import NumericalError
from bnp.grammars.forms.graph import Graph

MEAN_LENGTH = 0.4


def covariance(graph: Graph, weights: ArrayLike, sigma: ArrayLike) -> Float[Array, "entity entity"]:
    """The entities' covariance. This is pure JAX, for use under `jit`, `grad` or in NumPyro.

    Args:
        weights: One over each edge's length: the entities' own, then those of `graph.links()`.
        sigma: The scale of a feature.
    """
    n, (a, b) = len(graph.homes), terminals(graph)
    nodes = np.eye(n + graph.size + 1)[:-1]
    incidence = nodes[:, a] - nodes[:, b]
    grounded = jnp.concatenate([jnp.ones(n) / sigma**2, jnp.ones(len(a) - n) * weights])
    return jnp.linalg.inv((incidence * grounded) @ incidence.T)[:n, :n]


def terminals(graph: Graph) -> np.ndarray:
    """The two ends of each edge, among n entities, then the nodes, and last the ground.

    The edges are the entities' to the ground, the entities' to their nodes, and the links.
    """
    n = len(graph.homes)
    entities, (a, b) = np.arange(n), np.array(graph.links(), int).reshape(-1, 2).T + n
    ground = np.full(n, n + graph.size)
    return np.concatenate([entities, entities, a, ground, graph.homes + n, b]).reshape(2, -1)


def precision(ends: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """The Laplacian of `size` nodes and the ground, without the ground's row and column."""
    return laplacians(ends[:1], ends[1:], weights[None], size + 1)[0, :-1, :-1]


def laplacians(a: np.ndarray, b: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    """For a batch of graphs. The ends and the weights have the shape (graph, edge)."""
    matrices, which = np.zeros((len(a), size, size)), np.arange(len(a))[:, None]
    matrices[which, a, b] = matrices[which, b, a] = -weights
    matrices.reshape(len(a), -1)[:, :: size + 1] -= matrices.sum(axis=2)
    return matrices


def log_length_prior(log_weights: np.ndarray) -> np.ndarray:
    """The density of ln w, when the length 1/w is exponential."""
    return -np.log(MEAN_LENGTH) - log_weights - np.exp(-log_weights) / MEAN_LENGTH


def inverses(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of positive definite matrices, with their log determinants: twice as fast as `inv`."""
    roots = np.empty_like(matrices)
    for number, matrix in enumerate(matrices):
        factor, failed = dpotrf(matrix.T, lower=1)
        if failed:
            raise NumericalError("A graph's covariance is singular. Look for extreme values.")
        roots[number] = dtrtri(factor, lower=1, overwrite_c=1)[0].T
    log_dets = -2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return roots @ roots.transpose(0, 2, 1), log_dets
