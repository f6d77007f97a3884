"""Sum a Gaussian likelihood over binary or sparse coefficients, by sequential Monte Carlo."""

from typing import NamedTuple

import numpy as np


class Sites(NamedTuple):
    """Independent coefficients, each a mixture of Gaussians that may have no variance.

    `weights`, `means` and `variances` have the shape (sites, atoms). `stretches` multiply the
    variances, and are draws from their prior, of the shape (rows, particles, sites).
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    stretches: np.ndarray


def log_expectation(
    sites: Sites, pulls: np.ndarray, precisions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each row, the log of an unbiased estimate of E exp(s·h − s J sᵀ / 2).

    `pulls` h has the shape (rows, sites), and `precisions` J (rows or 1, sites, sites). The sum is
    first done exactly under a Gaussian with each site's moments. One site after another then takes
    its true prior and is drawn, while those to come stay summed out.
    """
    n, particles, width = sites.stretches.shape
    centre = np.sum(sites.weights * sites.means, axis=1)
    spread = np.sum(sites.weights * (sites.means - centre[:, None]) ** 2, axis=1)
    spread += np.sum(sites.weights * sites.variances, axis=1) * sites.stretches.mean(axis=(0, 1))
    roots = _root_of_inverse(precisions + np.diag(1 / spread))
    whitened = ((pulls + centre / spread)[:, None] @ roots)[:, 0]
    posterior = (roots @ whitened[..., None])[..., 0]
    widths = np.diagonal(roots, axis1=1, axis2=2)
    total = np.sum(whitened**2 - centre**2 / spread + np.log(widths**2 / spread), axis=1) / 2

    rows, scores = np.arange(n)[:, None], np.zeros((n, particles, width))
    ancestors = np.tile(np.arange(particles), (n, 1))
    for k in range(width):
        sd = widths[:, k, None]
        mean = posterior[:, k, None] + (scores[..., :k] @ roots[:, k, :k, None])[..., 0]
        # What the data and the other sites say of this one, as exp(pull s − precision s² / 2).
        pull, precision = (
            mean / sd**2 - centre[k] / spread[k],
            np.maximum(sd**-2 - 1 / spread[k], 0),
        )
        variances = sites.stretches[rows, ancestors, k][..., None] * sites.variances[k]
        logs = _log_tilted(sites.means[k], variances, pull[..., None], precision[..., None])
        logs -= _log_tilted(centre[k], spread[k], pull, precision)[..., None]
        logs = (logs + np.log(sites.weights[k])).reshape(n, -1)
        log_total, chosen = _resampled(logs, particles, rng)
        total += log_total - np.log(particles)

        parents, atoms = np.divmod(chosen, sites.weights.shape[1])
        variance = variances[rows, parents, atoms]
        shrink = 1 / (1 + precision * variance)
        drawn = (sites.means[k, atoms] + pull[rows, parents] * variance) * shrink
        drawn += np.sqrt(variance * shrink) * rng.standard_normal(drawn.shape)
        scores, ancestors = scores[rows, parents], ancestors[rows, parents]
        scores[..., k] = (drawn - mean[rows, parents]) / sd
    return total


def _root_of_inverse(precisions: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of each inverse, without forming the inverse."""
    backwards = np.linalg.inv(np.linalg.cholesky(precisions[:, ::-1, ::-1]))
    return np.ascontiguousarray(backwards.mT[:, ::-1, ::-1])


def _log_tilted(
    mean: np.ndarray, variance: np.ndarray, pull: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """log ∫ N(s | mean, variance) exp(pull s − precision s² / 2) ds."""
    growth = 1 + precision * variance
    return (
        (pull**2 * variance + mean * (2 * pull - precision * mean)) / growth - np.log(growth)
    ) / 2


def _resampled(logs: np.ndarray, number: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each row's log total weight, and `number` of its options by systematic resampling."""
    (n, options), top = logs.shape, logs.max(axis=1)
    totals = np.cumsum(np.exp(logs - top[:, None]), axis=1)
    reached = np.floor(totals / totals[:, -1:] * number + 0.999999 * rng.random((n, 1))).astype(int)
    copies = np.diff(reached, axis=1, prepend=0).ravel()
    chosen = np.repeat(np.tile(np.arange(options), n), copies).reshape(n, number)
    return top + np.log(totals[:, -1]), chosen
