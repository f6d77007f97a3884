"""One pass over a site's items, given a function that scores any value of that site.

Clusters and features sit in slots, each with parameters. Those of unused slots are draws from
their prior, so they serve as the auxiliary parameters of Neal's (2000) algorithm 8.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from bnp.features.distributions import left_order
from bnp.partitions.labels import relabel
from bnp.sampling import pick

Score = Callable[[Array], Array]

_AUXILIARIES, _SCORED_AT_ONCE = 3, 8


def sweep_partition(
    score: Score, labels: Array, slots: int, concentration: Array, discount: Array, key: Array
) -> tuple[Array, Array, Array]:
    """New labels in order of first appearance, the old slot of each, and whether slots ran out."""
    chances = jax.random.uniform(key, (len(labels) + 1, slots + 1))
    width = min(_SCORED_AT_ONCE, slots)

    def visit(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        labels, overflow = state
        counts = jnp.bincount(labels, length=slots).at[labels[i]].add(-1)
        opened = (counts > 0).sum()
        # Clusters in use come first, then the item's own if it was alone, then others at random.
        order = jnp.argsort(jnp.where(counts > 0, -2, chances[i, 1:].at[labels[i]].set(-1)))
        extra = jnp.minimum(_AUXILIARIES, slots - opened)
        new = (concentration + discount * opened) / extra

        def score_some(chunk: Array, scores: Array) -> Array:
            places = jnp.minimum(chunk * width + jnp.arange(width), slots - 1)
            return scores.at[places].set(
                jax.vmap(lambda k: score(labels.at[i].set(k)))(order[places])
            )

        scores = jax.lax.fori_loop(0, -(-(opened + extra) // width), score_some, jnp.zeros(slots))
        scores += jnp.log(jnp.where(counts[order] > 0, counts[order] - discount, new))
        allowed = (jnp.arange(slots) < opened + extra) & ~jnp.isnan(scores)
        chosen = order[pick(jnp.where(allowed, scores, -jnp.inf), chances[i, 0])]
        return labels.at[i].set(chosen.astype(labels.dtype)), overflow | (extra == 0)

    labels, overflow = jax.lax.fori_loop(0, len(labels), visit, (labels, jnp.array(False)))
    # Unused slots are shuffled, so that their order says nothing of their parameters.
    shuffle = jnp.argsort(chances[-1, 1:])
    labels, order = relabel(jnp.argsort(shuffle)[labels].astype(labels.dtype), slots)
    return labels, shuffle[order], overflow


def sweep_features(
    score: Score, matrix: Array, concentration: Array, key: Array
) -> tuple[Array, Array, Array]:
    """A new left-ordered matrix, the old slot of each column, and whether slots ran out.

    An item redraws each feature that others have. Then its own are proposed afresh from the prior.
    """
    n, slots = matrix.shape
    for_numbers, for_rest = jax.random.split(key)
    numbers = jax.random.poisson(for_numbers, concentration / n, (n,))
    chances = jax.random.uniform(for_rest, (n + 1, 3, slots))

    def visit(i: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        matrix, present, overflow = state
        others = matrix.sum(axis=0) - matrix[i]
        order = jnp.argsort(jnp.where(others > 0, -1, 1) + chances[i, 0])
        shared = (others > 0).sum()

        def flip(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            (matrix, present), k = state, order[step]
            tried = matrix.at[i, k].set(1 - matrix[i, k])
            new = score(tried)
            prior_odds = (2 * tried[i, k] - 1) * jnp.log(others[k] / (n - others[k]))
            taken = chances[i, 1, k] < jax.nn.sigmoid(new - present + prior_odds)
            return jnp.where(taken, tried, matrix), jnp.where(taken, new, present)

        matrix, present = jax.lax.fori_loop(0, shared, flip, (matrix, present))
        own = jnp.argsort(order) < shared + numbers[i]
        tried = matrix.at[i].set(jnp.where(others > 0, matrix[i], own))
        new, fits = score(tried), shared + numbers[i] <= slots
        taken = jnp.log(chances[i, 2, 0]) < new - present
        matrix, present = (
            jnp.where(taken & fits, tried, matrix),
            jnp.where(taken & fits, new, present),
        )
        return matrix, present, overflow | ~fits

    matrix, _, overflow = jax.lax.fori_loop(0, n, visit, (matrix, score(matrix), jnp.array(False)))
    shuffle = jnp.argsort(chances[-1, 0])
    order = shuffle[left_order(matrix[:, shuffle])]
    return matrix[:, order], order, overflow
