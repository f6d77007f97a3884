"""The Chinese restaurant's probabilities, with a concentration that is known or summed out."""

import math
from functools import lru_cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, logsumexp
from jaxtyping import Array, ArrayLike, Float

from bnp.runtime import quickly_compiled

MOST_CLUSTERS = 1024


def log_opening(concentration: ArrayLike, discount: ArrayLike, n: ArrayLike, most: int) -> Array:
    """log V(n, K) = log ∏_{k<K}(α + kd) / ∏_{i<n}(α + i), for K from 0 to `most`.

    A partition's probability is V(n, K) times a weight for each of its K clusters.
    """
    alpha, d = jnp.asarray(concentration)[..., None], jnp.asarray(discount)[..., None]
    # The first factor cancels above and below, which keeps a concentration of 0 finite.
    k = jnp.arange(-1, most)
    opened = jnp.cumsum(jnp.log(jnp.where(k > 0, alpha + k * d, 1.0)), axis=-1)
    return opened - gammaln(alpha + jnp.maximum(n, 1)) + gammaln(alpha + 1)


def log_cohesion(counts: ArrayLike, discount: ArrayLike) -> Array:
    """log Γ(m − d) / Γ(1 − d), the weight of a cluster of m items. It is 0 for an empty one."""
    return gammaln(jnp.maximum(counts, 1) - discount) - gammaln(1.0 - jnp.asarray(discount))


def seating(counts: Float[Array, "... slots"], new: ArrayLike, discount: ArrayLike = 0.0) -> Array:
    """Weights for the next item: m − d for each cluster, and `new` for the first empty slot."""
    empty = counts == 0
    first_empty = empty & (jnp.cumsum(empty, axis=-1) == 1)
    return jnp.where(empty, first_empty * jnp.asarray(new)[..., None], counts - discount)


class PartitionPrior(NamedTuple):
    """A Pitman-Yor prior whose concentration takes each of some values with a given probability."""

    concentrations: Float[ArrayLike, " values"]
    log_weights: Float[ArrayLike, " values"]
    discount: Float[ArrayLike, ""] = 0.0

    @classmethod
    def among(cls, concentrations: ArrayLike, discount: ArrayLike = 0.0) -> "PartitionPrior":
        """One concentration, or several that are equally likely. They may be traced."""
        values = concentrations * np.ones(np.size(concentrations))
        return cls(values, np.full(len(values), -np.log(len(values))), discount)

    @classmethod
    def vague(cls, discount: float = 0.0) -> "PartitionPrior":
        """A concentration with the prior Gamma(1, 1), on 64 values from 0.005 to 200."""
        values = np.geomspace(0.005, 200, 64)
        log_masses = np.log(values) - values
        return cls(values, log_masses - np.logaddexp.reduce(log_masses), discount)

    def log_joint(self, n: ArrayLike, most: int) -> Float[Array, "values clusters"]:
        """The weight of each concentration times its V(n, K), for K from 0 to `most`."""
        opening = log_opening(self.concentrations, self.discount, n, most)
        return jnp.asarray(self.log_weights)[:, None] + opening

    def log_opening(self, n: ArrayLike, most: int) -> Float[Array, " clusters"]:
        """log V(n, K), with the concentration summed out."""
        return logsumexp(self.log_joint(n, most), axis=0)


def opening_table(prior: PartitionPrior, n: int) -> np.ndarray:
    """`log_opening` on the host, for every number of clusters that a sampler may ask about."""
    return _opening_table(tuple(np.asarray(part, float).tobytes() for part in prior), n)


def log_partition(prior: PartitionPrior, counts: np.ndarray) -> float:
    """On the host, the log probability of a partition with these counts, under no discount."""
    sizes = counts[counts > 0].tolist()
    return opening_table(prior, int(sum(sizes)))[len(sizes)] + sum(map(math.lgamma, sizes))


@lru_cache(64)
def _opening_table(packed: tuple[bytes, ...], n: int) -> np.ndarray:
    concentrations, log_weights, (discount,) = (np.frombuffer(part) for part in packed)
    prior = PartitionPrior(concentrations, log_weights, discount)
    return np.asarray(quickly_compiled(_log_opening)(MOST_CLUSTERS + 1, prior, n))


def _log_opening(most: int, prior: PartitionPrior, n: Array) -> Array:
    return prior.log_opening(n, most)
