"""Bounded priors, whose ends are also the bounds of a maximum-likelihood fit.

NumPyro's truncated distributions give the same densities. These keep their normalising constants
on the host, which takes them out of every compiled program.
"""

import math
from statistics import NormalDist

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints


class BoundedNormal(Distribution):
    """A normal distribution cut to [low, high]. The arguments are Python numbers."""

    pytree_aux_fields = ("centre", "sd", "low", "high")

    def __init__(self, centre: float, sd: float, low: float, high: float) -> None:
        self.centre, self.sd, self.low, self.high = centre, sd, low, high
        super().__init__(validate_args=False)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def _ends(self) -> tuple[float, float]:
        normal = NormalDist(self.centre, self.sd)
        return normal.cdf(self.low), normal.cdf(self.high)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        below, above = self._ends()
        quantile = jax.random.uniform(key, sample_shape, minval=below, maxval=above)
        return jnp.clip(self.centre + self.sd * ndtri(quantile), self.low, self.high)

    def log_prob(self, value: ArrayLike) -> Array:
        below, above = self._ends()
        mass = (above - below) * self.sd * math.sqrt(2 * math.pi)
        density = -0.5 * ((jnp.asarray(value) - self.centre) / self.sd) ** 2 - math.log(mass)
        return jnp.where(self.support(value), density, -jnp.inf)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.centre:g}, {self.sd:g})"


class BoundedLogNormal(BoundedNormal):
    """A log-normal cut to [low, high]: `centre` is its median, and `sd` that of the log."""

    def _logged(self) -> BoundedNormal:
        return BoundedNormal(
            math.log(self.centre), self.sd, math.log(self.low), math.log(self.high)
        )

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.exp(self._logged().sample(key, sample_shape))

    def log_prob(self, value: ArrayLike) -> Array:
        return self._logged().log_prob(jnp.log(value)) - jnp.log(value)
