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
from bnp.partitions.trees import renumbered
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


def sweep_tree(
    score: Score, paths: Array, slots: int, concentration: Array, key: Array
) -> tuple[Array, Array, Array]:
    """New paths in order of first appearance, the old slot of each node, and whether slots ran out.

    An item may leave the others' tree at any node. Below that it takes one spare slot a level.
    """
    n, depth = paths.shape
    chances, levels = jax.random.uniform(key, (n + 1, slots + 1)), jnp.arange(depth)

    def visit(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        paths, overflow = state
        own, others = paths[i], jnp.where(paths.at[i].set(-1) < 0, slots, paths)
        sizes = jnp.bincount(others.ravel(), length=slots + 1).at[slots].set(0)
        going_on = jnp.zeros(slots + 1).at[others[:, :-1]].add(others[:, 1:] < slots)
        free = (sizes[:slots] == 0) & ~jnp.isin(jnp.arange(slots), own)
        drawn = jnp.argsort(jnp.where(free, chances[i, 1:], 2))
        # The item's own nodes are the spares at their levels, as in algorithm 8.
        needed = (own >= 0) & (sizes[own] > 0) & (levels > 0)
        spares = jnp.where(needed, drawn[jnp.minimum(jnp.cumsum(needed), slots) - 1], own)
        lacking = needed & (jnp.cumsum(needed) > free.sum())
        places = jnp.full(slots + 1, n * depth).at[others.ravel()].min(jnp.arange(n * depth))

        def leaving_at(node: Array) -> tuple[Array, Array]:
            host, level = jnp.divmod(places[node], depth)
            path = jnp.where(levels <= level, paths[host], spares)
            fresh = (levels > level) & (own >= 0)
            weights = jnp.where(fresh[1:], concentration, sizes[path[1:]])
            steps = jnp.log(weights / (going_on[path[:-1]] + concentration))
            prior = jnp.where((own[1:] >= 0) & (levels[1:] <= level + 1), steps, 0).sum()
            allowed = (sizes[node] > 0) & (own[level] >= 0) & ~(fresh & lacking).any()
            total = jax.lax.cond(allowed, lambda: score(paths.at[i].set(path)), lambda: -jnp.inf)
            return path, jnp.where(allowed & ~jnp.isnan(total), prior + total, -jnp.inf)

        options, scores = jax.lax.map(leaving_at, jnp.arange(slots))
        chosen = jnp.where(n > 1, options[pick(scores, chances[i, 0])], own)
        return paths.at[i].set(chosen), overflow | lacking.any()

    paths, overflow = jax.lax.fori_loop(0, n, visit, (paths, jnp.array(False)))
    shuffle = jnp.argsort(chances[-1, 1:])
    paths, order = renumbered(jnp.where(paths < 0, -1, jnp.argsort(shuffle)[paths]), slots)
    return paths, shuffle[order], overflow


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
