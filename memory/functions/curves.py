"""Whole curves under a set of hypotheses: their evidence, and draws from their posterior."""

import numpy as np
from scipy.special import softmax

from bnp.runtime import double_precision
from memory.functions.hypotheses import Hypotheses


class Curves:
    """The hypotheses' joint normals on fixed inputs `x`, on the host.

    Methods take the positions in `x` of the points that were `shown`, their `heights` with the
    shape (curve, shown), and the SD of their `noise`.
    """

    @double_precision()
    def __init__(self, hypotheses: Hypotheses, x: np.ndarray) -> None:
        self.means, self.covariances = hypotheses.stack.mean(x), hypotheses.covariances(x)

    def _shown(self, chosen: np.ndarray | slice, shown: np.ndarray, noise: float) -> np.ndarray:
        return self.covariances[chosen][:, shown[:, None], shown] + noise**2 * np.eye(len(shown))

    def log_evidence(self, shown: np.ndarray, heights: np.ndarray, noise: float) -> np.ndarray:
        """log p(heights | hypothesis), shape (curve, hypothesis)."""
        covariances = self._shown(slice(None), shown, noise)
        residuals = heights.T - self.means[:, shown, None]
        squares = (residuals * np.linalg.solve(covariances, residuals)).sum(axis=1).T
        return -0.5 * (squares + np.linalg.slogdet(2 * np.pi * covariances)[1])

    def draw(
        self,
        log_prior: np.ndarray,
        shown: np.ndarray,
        heights: np.ndarray,
        noise: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each curve, a hypothesis and then a noiseless function on `x`, from the posterior.

        A draw from the prior is moved by the regression of what it misses of the heights.
        """
        posterior = softmax(log_prior + self.log_evidence(shown, heights, noise), axis=1)
        chosen = rng.multinomial(1, posterior).argmax(axis=1)
        distinct, own = np.unique(chosen, return_inverse=True)
        variances, directions = np.linalg.eigh(self.covariances[distinct])
        roots = directions * np.sqrt(np.maximum(variances, 0))[:, None]
        prior = (
            self.means[chosen] + (roots[own] @ rng.normal(size=(*roots[own].shape[:2], 1)))[..., 0]
        )
        missed = heights - prior[:, shown] - rng.normal(0, noise, heights.shape)
        gains = np.linalg.solve(
            self._shown(distinct, shown, noise), self.covariances[distinct][:, shown]
        )
        return chosen, prior + np.einsum("cs,csx->cx", missed, gains[own])
