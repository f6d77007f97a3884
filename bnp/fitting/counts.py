"""Response rules for estimates of a number: distributions over 0, 1, 2, ..."""

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr, logit
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints

REFERENCE = 30.0


class LogNormalCount(Distribution):
    """The nearest integer to median × exp(noise × z), with z standard normal."""

    support = constraints.nonnegative_integer
    pytree_data_fields: tuple[str, ...] = ("median", "noise")

    def __init__(self, median: Array, noise: ArrayLike) -> None:
        self.median, self.noise = median, jnp.broadcast_to(noise, median.shape)
        super().__init__(median.shape, validate_args=False)

    def _standard(self, edges: Array) -> Array:
        """Edges of shape (..., edge) as values of z."""
        logs = jnp.log(jnp.maximum(edges, 1e-300 if edges.dtype == jnp.float64 else 1e-30))
        return (logs - jnp.log(self.median)[..., None]) / self.noise[..., None]

    def log_prob(self, value: ArrayLike) -> Array:
        z = self._standard(jnp.asarray(value)[..., None] + jnp.array([-0.5, 0.5]))
        # Mirrored into the lower tail, where a difference of CDFs keeps its digits.
        logs = log_ndtr(jnp.where(z.sum(axis=-1, keepdims=True) > 0, -z[..., ::-1], z))
        return logs[..., 1] + jnp.log(-jnp.expm1(logs[..., 0] - logs[..., 1]))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        z = jax.random.normal(key, sample_shape + self.batch_shape)
        return jnp.round(self.median * jnp.exp(self.noise * z))


class RoundedCount(LogNormalCount):
    """A heavy-tailed estimate that is sometimes reported as a multiple of 5 or 10.

    The estimate k is the nearest integer to median × exp(noise × t), with t Student's on four
    degrees of freedom. It is rounded with odds (k/30)^growth times those of `rounding`; and if
    so, to tens rather than fives with odds (k/30)^growth times those of `tens`. A tie goes either
    way, and an estimate below 5, or 10, is never rounded to that grain.
    """

    pytree_data_fields = ("rounding", "tens", "growth")

    def __init__(
        self,
        median: Array,
        noise: ArrayLike,
        rounding: ArrayLike,
        tens: ArrayLike,
        growth: ArrayLike,
    ) -> None:
        self.rounding, self.tens, self.growth = map(jnp.asarray, (rounding, tens, growth))
        super().__init__(median, noise)

    def _grains(self, k: Array) -> tuple[Array, Array, Array]:
        """The probabilities that estimates (..., k) are reported as they are, in fives, in tens."""
        size = self.growth[..., None] * jnp.log(jnp.maximum(k, 1) / REFERENCE)
        rounds = jax.nn.sigmoid(logit(self.rounding)[..., None] + size) * (k >= 5)
        in_tens = jax.nn.sigmoid(logit(self.tens)[..., None] + size) * (k >= 10)
        return 1 - rounds, rounds * (1 - in_tens), rounds * in_tens

    def log_prob(self, value: ArrayLike) -> Array:
        reported, away = jnp.asarray(value)[..., None], jnp.arange(-5.0, 6.0)
        t = self._standard(reported + jnp.arange(-5.5, 6.0))
        tail = _t4_tail(jnp.where(t > 0, t, -t))
        # The CDF as a step at the median plus a signed tail, so that far tails keep their digits.
        mass = jnp.diff(1.0 * (t > 0), axis=-1) + jnp.diff(jnp.where(t > 0, -tail, tail), axis=-1)
        exact, fives, tens = self._grains(reported + away)
        reaches = (
            exact * (away == 0)
            + fives * (reported % 5 == 0) * (jnp.abs(away) < 3)
            + tens * (reported % 10 == 0) * jnp.where(jnp.abs(away) == 5, 0.5, 1)
        )
        return jnp.log(jnp.sum(mass * reaches, axis=-1))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        quantile, choice, tie = jnp.moveaxis(
            jax.random.uniform(key, (*sample_shape, *self.batch_shape, 3)), -1, 0
        )
        x = 2 * jnp.sin(jnp.arcsin(2 * quantile - 1) / 3)  # The inverse of the CDF's cubic.
        t = 2 * x / jnp.sqrt(1 - x**2)
        k = jnp.round(jnp.minimum(self.median * jnp.exp(self.noise * t), 1e12))
        exact, fives, _ = (share[..., 0] for share in self._grains(k[..., None]))
        grain = jnp.where(choice < exact, 1, jnp.where(choice < exact + fives, 5, 10))
        return grain * jnp.round((k + (tie - 0.5) / 2) / grain)


def _t4_tail(t: Array) -> Array:
    """P(T > t) for t ≥ 0: with x = t / √(4 + t²) it is (1 − x)² (2 + x) / 4."""
    root = jnp.sqrt(4 + t**2)
    gap = 4 / (root * (root + t))
    return gap**2 * (3 - gap) / 4
