"""One Metropolis-Hastings proposal for every change to a tree: cut some parts, and graft them.

A node's *parts* are its children's subtrees and the items that stop at it. Cutting one part moves
a subtree; cutting all of them merges the node into another, or puts a new one above it; cutting
some splits it. A cut may be grafted at any node, or at the end of a chain of new ones.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jaxtyping import Array, Bool, Float

from bnp.partitions.trees import Shared, first_members
from bnp.sampling import pick

# A part joins the cut with log odds offset − slope × distance: never, always, by the toss of a
# coin, or if it lies within one of five distances.
_SLOPES = np.array([0, 0, 0, *[20.0] * 5])
_OFFSETS = np.array([-30, 30, 0, *(20 * np.linspace(0.1, 0.9, 5))])
_LOG_SHARES = np.log(np.array([4, 4, 1, *[1] * 5]) / 14)


def propose_subtree(
    shared: Shared, distances: Float[Array, "n n"], depth: int, chances: Float[Array, " n+4"]
) -> tuple[Shared, Array]:
    """A new tree, and the log of the reverse proposal's probability over this one's.

    Args:
        shared: The tree. Items of depth 0 are padding, and must come last.
        distances: How unlike two items are, from 0 to 1. They steer splits, and any will do.
        chances: Uniform on [0, 1).
    """
    real, distances = shared.diagonal() > 0, jnp.asarray(distances)
    anchor = (chances[0] * real.sum()).astype(int)
    level = (chances[1] * shared[anchor, anchor]).astype(shared.dtype)
    heads, odds, head_of = _parts(shared, anchor, level, distances[anchor])
    joins = chances[4:] < jax.nn.sigmoid(odds[pick(_LOG_SHARES, chances[2])])
    cut = (shared[anchor] > level) & (joins & heads | (jnp.arange(len(real)) == head_of[anchor]))[
        head_of
    ]

    inner = shared - level
    height = jnp.where(cut, inner.diagonal(), 0).max()
    places = first_members(shared, real & ~cut, depth)
    places = places.at[:, 0].set(jnp.arange(len(real)) == 0)  # The root, even if nothing is left.
    leave, arrive = jnp.arange(depth)[:, None], jnp.arange(depth)
    allowed = places[..., None] & (arrive >= leave) & (arrive + height <= depth)
    counted = jnp.cumsum(allowed.ravel())
    place = jnp.argmax(counted > chances[3] * counted[-1])
    host, left, new_level = (p.astype(int) for p in jnp.unravel_index(place, allowed.shape))
    across = jnp.minimum(shared[host], left + 1)
    grafted = jnp.where(cut[:, None], across, jnp.where(cut, across[:, None], shared))
    grafted = jnp.where(cut[:, None] & cut, inner + new_level, grafted).astype(shared.dtype)

    forward = _log_cut(heads, odds, cut) - jnp.log(1.0 * shared[anchor, anchor])
    heads, odds, _ = _parts(grafted, anchor, new_level, distances[anchor])
    return grafted, _log_cut(heads, odds, cut) - jnp.log(1.0 * grafted[anchor, anchor]) - forward


def _parts(shared: Shared, anchor: Array, level: Array, distances: Array) -> tuple[Array, ...]:
    """Of the anchor's node at a level: the first items of its other parts, their log odds of
    joining a cut under each rule, and the first item of each item's part."""
    items = jnp.arange(len(shared))
    together = (shared > level + 1) | (items[:, None] == items)
    head_of = jnp.where(together, items, len(items)).min(axis=1)
    heads = (shared[anchor] > level) & (head_of == items) & ~together[anchor]
    apart = jnp.where(together, distances, 0.0).sum(axis=1) / together.sum(axis=1)
    return heads, _OFFSETS[:, None] - _SLOPES[:, None] * apart, head_of


def _log_cut(heads: Bool[Array, " n"], odds: Float[Array, "rule n"], cut: Array) -> Array:
    each = jax.nn.log_sigmoid(jnp.where(cut, odds, -odds))
    return logsumexp(_LOG_SHARES + jnp.where(heads, each, 0.0).sum(axis=1))
