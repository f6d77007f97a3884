"""Response rules that rival models share, so that a comparison is about the theories."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike
from numpyro.distributions import BernoulliProbs

from bnp.fitting.priors import BoundedNormal

LAPSE = 0.02
LAPSE_PRIOR = BoundedNormal(0.02, 0.1, 0.0, 1.0)
LAPSE_MEANING = "the share of trials answered by tossing a coin"


def with_lapse(probabilities: ArrayLike, lapse: ArrayLike, options: int) -> Array:
    """(1 − lapse) p + lapse / options: on a lapse, every option is equally likely."""
    return (1 - jnp.asarray(lapse)) * probabilities + jnp.asarray(lapse) / options


def yes_or_no(probability: ArrayLike, lapse: ArrayLike = 0.0) -> BernoulliProbs:
    """A binary response that is 1 with `probability`, except on a lapse."""
    lapsed = with_lapse(probability, lapse, 2)
    return BernoulliProbs(jnp.clip(lapsed, 1e-12, 1 - 1e-12), validate_args=False)
