"""The response rule of a noisy observer: say yes when a statistic exceeds a criterion."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Bool, Float

from bnp.fitting.priors import BoundedNormal

CRITERION_PRIOR = BoundedNormal(0.0, 0.4, -3.0, 3.0)


@dataclass(frozen=True)
class NoiseGrid:
    """Noise levels at which a statistic is tabulated once, so that a fit only interpolates.

    They are Chebyshev nodes in the logarithm, and the interpolant is their polynomial.
    """

    low: float
    high: float
    size: int

    @property
    def _angles(self) -> np.ndarray:
        return np.pi * (np.arange(self.size) + 0.5) / self.size

    @property
    def nodes(self) -> np.ndarray:
        """The noise levels."""
        return self.low * (self.high / self.low) ** ((1 + np.cos(self._angles)) / 2)

    def weights(self, noise: ArrayLike) -> Float[Array, "... node"]:
        """What to multiply the tabulated values by. Noise past an end counts as that end."""
        position = 2 * jnp.log(jnp.asarray(noise) / self.low) / np.log(self.high / self.low) - 1
        powers = jnp.stack([jnp.clip(position, -1, 1) ** n for n in range(self.size)], axis=-1)
        return powers @ np.linalg.inv(np.vander(np.cos(self._angles), increasing=True))


def moments(draws: Any) -> Any:
    """The mean, SD and skewness over the last axis, stacked in its place; NumPy or JAX."""
    xp = draws.__array_namespace__()
    mean = draws.mean(axis=-1)
    centred = draws - mean[..., None]
    squared = centred * centred
    sd = xp.sqrt(squared.mean(axis=-1) + 1e-12)
    return xp.stack([mean, sd, (squared * centred).mean(axis=-1) / sd**3], axis=-1)


def exceeds_criterion(
    statistic: Float[Array, "trial 3"], criterion: Array, real: Bool[Array, " trial"]
) -> Float[Array, " trial"]:
    """P(statistic > threshold), from the statistic's `moments` over the observer's noise.

    The threshold lies `criterion` SDs above the statistic's mean, both taken over this person's
    trials and noise together. Without that scaling, noise and criterion would trade off. Skewness
    enters by Hall's (1992) monotone cubic transformation to normality.
    """
    mean, sd, skewness = statistic.T
    centre = jnp.mean(mean, where=real)
    spread = jnp.sqrt(jnp.mean((mean - centre) ** 2 + sd**2, where=real))
    z, bend = (centre + criterion * spread - mean) / sd, skewness / 6
    return ndtr(-(z - bend * z**2 + bend**2 * z**3 / 3 + bend))
