"""Response rules that rival models share, so that a comparison is about the theories."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float
from numpyro.distributions import BernoulliProbs, Distribution, constraints

from bnp.fitting.priors import BoundedNormal

LAPSE = 0.02
LAPSE_PRIOR = BoundedNormal(0.02, 0.1, 0.0, 1.0)
LAPSE_MEANING = "the share of trials answered by tossing a coin"
UNAVAILABLE = -1e30  # Finite, so that no gradient is NaN.


def with_lapse(probabilities: ArrayLike, lapse: ArrayLike, options: ArrayLike) -> Array:
    """(1 − lapse) p + lapse / options: on a lapse, every option is equally likely."""
    return (1 - jnp.asarray(lapse)) * probabilities + jnp.asarray(lapse) / options


def yes_or_no(probability: ArrayLike, lapse: ArrayLike = 0.0) -> BernoulliProbs:
    """A binary response that is 1 with `probability`, except on a lapse."""
    lapsed = with_lapse(probability, lapse, 2)
    return BernoulliProbs(jnp.clip(lapsed, 1e-12, 1 - 1e-12), validate_args=False)


class Choice(Distribution):
    """One of several options: p = (1 − lapse) softmax(logits) + lapse / the number on offer.

    An option that is not on offer has the logit `UNAVAILABLE`. A log probability is clipped to
    `limits`, which some published fits need. With limits it is no longer a proper distribution.
    """

    support = constraints.nonnegative_integer
    pytree_data_fields = ("logits", "lapse", "on_offer")
    pytree_aux_fields = ("limits",)

    def __init__(
        self,
        logits: Float[Array, "*batch option"],
        lapse: ArrayLike,
        on_offer: ArrayLike,
        limits: tuple[float, float] | None = None,
    ) -> None:
        self.logits, self.lapse, self.on_offer, self.limits = logits, lapse, on_offer, limits
        super().__init__(logits.shape[:-1], validate_args=False)

    @property
    def n_options(self) -> int:
        """Whether on offer or not."""
        return self.logits.shape[-1]

    @property
    def mean(self) -> Array:
        """The likeliest option, since options have no order to average in."""
        return self.logits.argmax(axis=-1).astype(self.logits.dtype)

    def log_prob(self, value: Array) -> Array:
        own = jnp.take_along_axis(self.logits, value[..., None], axis=-1, mode="clip")[..., 0]
        highest = jax.lax.stop_gradient(self.logits.max(axis=-1))
        meant = own - highest - jnp.log(jnp.exp(self.logits - highest[..., None]).sum(axis=-1))
        if self.limits:
            return jnp.clip(meant, *self.limits)
        # Without a lapse, a probability may be too small for its exponential.
        lapses = jnp.asarray(self.lapse) > 0
        mixed = with_lapse(jnp.exp(meant), self.lapse, self.on_offer)
        return jnp.where(lapses, jnp.log(jnp.where(lapses, mixed, 1.0)), meant)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        # Single precision is twice as fast, and moves no option's probability by a millionth.
        lapse, spot = jax.random.uniform(key, (2, *sample_shape, *self.batch_shape, 1), "float32")
        weights = jnp.exp((self.logits - self.logits.max(axis=-1, keepdims=True)).astype("float32"))
        lapsed = lapse < jnp.asarray(self.lapse)[..., None]
        running = _running_sum(jnp.where(lapsed, self.logits > UNAVAILABLE, weights))
        # Where the logits are NaN no option passes, and the answer is −1.
        passed = (running >= (1 - spot) * running[..., -1:]).sum(axis=-1)
        return jnp.where(passed > 0, self.n_options - passed, -1)


def _running_sum(weights: Array) -> Array:
    """For few options, a product with a triangle of ones is several times faster than `cumsum`."""
    size = weights.shape[-1]
    if size > 128:
        return jnp.cumsum(weights, axis=-1)
    return jnp.matmul(weights, jnp.tri(size, dtype=weights.dtype).T, precision="highest")
