"""Redraw every row's cluster at once, given drawn parameters. The cost is two matrix products."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from bnp.partitions.state import Chain, Mixture, added, in_chunks
from bnp.sampling import log_gamma_draws, pick


def blocked_gibbs(mixture: Mixture, chain: Chain, key: Array) -> Chain:
    """An exact Gibbs step that keeps the number of clusters, so it needs no truncation.

    The rows are put in a random order. Given each cluster's first row, its parameters and
    weights ~ Dirichlet(counts − discount), any other row may join any cluster whose first row
    comes before it, independently of the rest. Other moves must open and close clusters.
    """
    component, slots = chain.component, len(chain.counts)
    for_rows, for_clusters = jax.random.split(key)
    places, chances = jax.random.uniform(for_rows, (2, len(chain.labels)))
    firsts = jax.ops.segment_min(places, chain.labels, slots)

    def parameters(cluster: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        count, statistics, own_key = cluster
        for_weight, for_rest = jax.random.split(own_key)
        return jax.lax.cond(
            count > 0,
            lambda: (
                log_gamma_draws(for_weight, count - mixture.discount),
                component.draw(statistics, for_rest),
            ),
            lambda: (count, statistics),  # No row can join an empty slot.
        )

    clusters = (chain.counts, chain.statistics, jax.random.split(for_clusters, slots))
    log_weights, natural = jax.lax.map(parameters, clusters)

    def assign(sums: tuple[Array, Array], chunk: list[Array]) -> tuple[tuple, Array]:
        rows, labels, place, chance = chunk
        statistics = jax.vmap(component.statistics)(rows)
        scores = jnp.matmul(statistics, natural.T, precision="highest") + log_weights
        drawn = pick(jnp.where(firsts <= place[:, None], scores, -jnp.inf), chance)
        labels = jnp.where((labels < 0) | (place == firsts[labels]), labels, drawn)
        return added(sums, labels, statistics), labels

    zeros = (jnp.zeros_like(chain.counts), jnp.zeros_like(chain.statistics))
    chunks = [in_chunks(array) for array in (chain.rows, chain.labels, places, chances)]
    (counts, statistics), labels = jax.lax.scan(assign, zeros, chunks)
    return chain._replace(labels=labels.ravel(), counts=counts, statistics=statistics)
