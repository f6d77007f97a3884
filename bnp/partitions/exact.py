"""The posterior over every partition of a few rows."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float

from bnp.partitions.component import Component
from bnp.partitions.labels import all_partitions
from bnp.partitions.prior import PartitionPrior, log_cohesion


class Enumeration(NamedTuple):
    """Every partition's `labels` and log posterior, and the log evidence for the rows.

    `subsets` (2ⁿ, n) says which rows each possible cluster holds, `statistics` are its sums, and
    `cluster_probabilities` is the posterior probability that exactly those rows are a cluster.
    """

    labels: np.ndarray
    log_posterior: Float[Array, " partitions"]
    log_evidence: Float[Array, ""]
    subsets: np.ndarray
    statistics: Float[Array, "subsets statistics"]
    cluster_probabilities: Float[Array, " subsets"]

    def co_clustering(self) -> Float[Array, "n n"]:
        """The probability that two rows share a cluster."""
        return (self.subsets.T * self.cluster_probabilities) @ self.subsets


@cache
def _clusters(n: int) -> tuple[np.ndarray, np.ndarray]:
    """The subsets, and for each partition and label the number of that label's subset."""
    labels, bits = all_partitions(n), 2 ** np.arange(n, dtype=np.int16)
    numbers = np.stack([(labels == label) @ bits for label in range(n)], axis=1)
    return np.arange(2**n)[:, None] & bits > 0, numbers


def enumerate_posterior(
    component: Component, rows: Float[Array, "n columns"], prior: PartitionPrior
) -> Enumeration:
    """p(partition | rows) for up to 10 rows. Each of the 2ⁿ possible clusters is scored once.

    It works under `jit`, `vmap` and `grad`. A component that `fills` must be given whole rows.
    """
    n = len(rows)
    subsets, numbers = _clusters(n)
    statistics = subsets @ jax.vmap(component.statistics)(rows)
    scores = jax.vmap(component.log_marginal)(statistics)
    scores += log_cohesion(subsets.sum(axis=1), prior.discount)
    joint = scores[numbers].sum(axis=1) + prior.log_opening(n, n)[(numbers > 0).sum(axis=1)]
    total = logsumexp(joint)
    present = jnp.zeros(2**n).at[numbers].add(jnp.exp(joint - total)[:, None]).at[0].set(0)
    evidence = total + jax.vmap(component.log_base)(rows).sum()
    return Enumeration(all_partitions(n), joint - total, evidence, subsets, statistics, present)
