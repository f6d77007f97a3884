"""The response rule of a noisy observer: say yes when a statistic exceeds a criterion."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bnp.fitting.priors import BoundedNormal

CRITERION_PRIOR = BoundedNormal(0.0, 0.4, -3.0, 3.0)
_BANDWIDTH = 0.3  # The kernel's SD, over that of a trial's draws.


@dataclass(frozen=True)
class NoiseGrid:
    """Noise levels at which a statistic is tabulated once, so that a fit only interpolates.

    They are even in the logarithm, and joined by a cubic spline.
    """

    low: float
    high: float
    size: int

    @property
    def nodes(self) -> np.ndarray:
        """The noise levels."""
        return np.geomspace(self.low, self.high, self.size)

    def splines(self, table: np.ndarray) -> np.ndarray:
        """B-spline coefficients for a table (row, node, draw), with two more along its nodes."""
        conditions = np.zeros((self.size + 2, self.size + 2))
        for node in range(self.size):
            conditions[node, node : node + 3] = np.array([1, 4, 1]) / 6
        # Not-a-knot ends: the first two pieces are one cubic, and so are the last two.
        conditions[-2, :5] = conditions[-1, -5:] = [1, -4, 6, -4, 1]
        return np.linalg.inv(conditions)[:, : self.size].astype(table.dtype) @ table

    def interpolate(self, splines: Array, rows: Array, noise: Array) -> Float[Array, "... draw"]:
        """The draws of each of `rows` at its `noise`. Noise past an end counts as that end."""
        steps = jnp.log(noise / self.low) / np.log(self.high / self.low) * (self.size - 1)
        position = jnp.broadcast_to(jnp.clip(steps, 0, self.size - 1), rows.shape)
        piece = jnp.minimum(position.astype(int), self.size - 2)
        t, s = position - piece, 1 - (position - piece)
        weights = jnp.stack([s**3, 3 * t**3 - 6 * t**2 + 4, 3 * s**3 - 6 * s**2 + 4, t**3], -1) / 6
        near = splines[rows[..., None], piece[..., None] + jnp.arange(4)]
        return jnp.einsum("...c,...cm->...m", weights, near)


def exceeds_criterion(
    statistic: Float[Array, "trial draw"], criterion: Array, real: Bool[Array, " trial"]
) -> Float[Array, " trial"]:
    """P(statistic > threshold), from fixed draws of the statistic over the observer's noise.

    The threshold lies `criterion` SDs above the statistic's mean, both taken over this person's
    trials and noise together. Without that scaling, noise and criterion would trade off. The
    share of draws above it is smoothed with a logistic kernel, which gives it a gradient, and the
    draws are shrunk so that smoothing adds no variance.
    """
    mean = statistic.mean(axis=1, keepdims=True)
    variance = ((statistic - mean) ** 2).mean(axis=1, keepdims=True) + 1e-12
    centre = jnp.mean(mean[:, 0], where=real)
    spread = jnp.sqrt(jnp.mean(((mean - centre) ** 2 + variance)[:, 0], where=real))
    above = mean - centre - criterion * spread + (statistic - mean) * np.sqrt(1 - _BANDWIDTH**2)
    return jax.nn.sigmoid(above * np.pi / jnp.sqrt(3 * _BANDWIDTH**2 * variance)).mean(axis=1)
