"""Split a cluster in two, or merge two, in one Metropolis-Hastings step (Jain & Neal 2004)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from bnp.partitions.prior import log_cohesion
from bnp.partitions.state import Chain, Mixture, tally

_SPLITS = 0.125  # Of all attempts. Most merges are refused before any row is looked at.
_LAUNCH_ROWS, _LAUNCH_STEPS = 512, 6


def split_merge(
    mixture: Mixture, chain: Chain, key: Array, attempts: ArrayLike = 8, greedy: ArrayLike = False
) -> Chain:
    """Make some attempts, each about two random rows.

    A split draws every other member's side at once, from a two-part mixture that is fitted
    starting from those two rows. With `greedy`, there are no splits, and a merge is taken if it
    raises the posterior: a way to tidy a start, which does not sample.
    """

    def attempt(number: Array, chain: Chain) -> Chain:
        own_key = jax.random.fold_in(key, number)
        kind, first, second, chance = jax.random.uniform(own_key, (4,))
        splitting = (kind < _SPLITS) & ~jnp.asarray(greedy)
        i, j = (jnp.stack([first, second]) * mixture.n).astype(int)
        a, free = chain.labels[i], jnp.argmin(chain.counts).astype(jnp.int32)
        b = jnp.where(splitting, free, chain.labels[j])
        slots, full = jnp.stack([a, b]), splitting & (chain.counts[free] > 0)
        counts, statistics = chain.counts[slots], chain.statistics[slots]
        opened = (chain.counts > 0).sum() - ~splitting
        choosing = jnp.log(counts.sum() / mixture.n) + math.log((1 - _SPLITS) / _SPLITS)

        def odds_of_split(counts: Array, statistics: Array) -> Array:
            sizes = jnp.append(counts, counts.sum())
            sums = jnp.vstack([statistics, statistics.sum(axis=0)])
            each = jax.lax.map(chain.component.log_marginal, sums)
            each += log_cohesion(sizes, mixture.discount)
            opening = mixture.log_opening[opened + 1] - mixture.log_opening[opened]
            return opening + each[0] + each[1] - each[2]

        def in_earnest() -> tuple[Array, Array, Array, Array]:
            members = (chain.labels == a) | (chain.labels == b)
            ranks = jnp.cumsum(members)
            other = jnp.where(splitting, jnp.argmax(ranks > second * counts.sum()), j)
            logits = _logits(chain, ranks, jnp.stack([i, other]))
            drawn = jax.random.uniform(jax.random.fold_in(own_key, 1), logits.shape)
            second_side = jnp.where(splitting, drawn < jax.nn.sigmoid(logits), chain.labels == b)
            second_side = second_side.at[i].set(False).at[other].set(True) & members
            each = members * jax.nn.log_sigmoid(jnp.where(second_side, logits, -logits))
            log_proposal = each.sum() - each[i] - each[other]
            sums = tally(chain.component, chain.rows, jnp.where(members, second_side, -1), 2)
            ratio = odds_of_split(*sums) + choosing - log_proposal
            taken = (jnp.log(chance) < jnp.where(splitting, ratio, -ratio)) & (other != i)
            return taken, second_side, *sums

        def merged(both: Array) -> Array:
            return jnp.stack([both.sum(axis=0), jnp.zeros_like(both[0])])

        def take(chain: Chain) -> Chain:
            labels = jnp.where(second_side, jnp.where(splitting, b, a), chain.labels)
            new = [jnp.where(splitting, both, merged(both)) for both in sums]
            return chain._replace(
                labels=labels,
                counts=chain.counts.at[slots].set(new[0]),
                statistics=chain.statistics.at[slots].set(new[1]),
            )

        # A proposal's probability is at most 1, so this bounds the chance of a merge.
        gain = -odds_of_split(counts, statistics)
        hopeful = jnp.where(splitting, counts[0] > 1, jnp.log(chance) < gain - choosing)
        taken, second_side, *sums = jax.lax.cond(
            hopeful & (a != b) & ~full & ~jnp.asarray(greedy),
            in_earnest,
            lambda: (greedy & (gain > 0) & (a != b), chain.labels == b, counts, statistics),
        )
        chain = jax.lax.cond(taken, take, lambda same: same, chain)
        return chain._replace(overflow=chain.overflow | full)

    return jax.lax.fori_loop(0, attempts, attempt, chain)


def _logits(chain: Chain, ranks: Array, anchors: Array) -> Array:
    """Each row's log odds of the second side. They must not depend on how members are now split."""
    component, wanted = chain.component, jnp.arange(min(_LAUNCH_ROWS, len(ranks)))
    some = jnp.minimum(jnp.searchsorted(ranks, wanted + 1), len(ranks) - 1)
    present = (wanted < ranks[-1]) & (some != anchors[0]) & (some != anchors[1])
    rows = chain.rows[jnp.concatenate([anchors, some])]
    statistics = jax.vmap(component.statistics)(rows)

    def odds(sides: tuple[Any, Array], rows: Array) -> Array:
        fits = jax.vmap(jax.vmap(component.log_predictive, (None, 0)), (0, None))(sides[0], rows)
        return fits[1] - fits[0] + sides[1]

    def refit(step: Array, state: tuple[Array, Any]) -> tuple[Array, Any]:
        weights = jnp.hstack([jnp.eye(2), state[0] * present])
        sizes = jnp.log(weights.sum(axis=1))
        sides = (jax.lax.map(component.predictor, weights @ statistics), sizes[1] - sizes[0])
        logits = odds(sides, rows[2:])
        # Soft shares from the start would blur two vague sides into one.
        shares = jnp.where(step < _LAUNCH_STEPS // 2, logits > 0, jax.nn.sigmoid(logits))
        return jnp.stack([1 - shares, shares]), sides

    shapes = jax.eval_shape(component.predictor, statistics[0])
    blank = jax.tree.map(lambda leaf: jnp.zeros((2, *leaf.shape), leaf.dtype), shapes)
    start = (jnp.zeros((2, len(some)), rows.dtype), (blank, jnp.zeros((), rows.dtype)))
    return odds(jax.lax.fori_loop(0, _LAUNCH_STEPS, refit, start)[1], chain.rows)
