"""Gibbs steps that cut an item or a whole subtree from a tree, and graft it anywhere. Pure JAX.

The root is level 0 and the leaves the last. Every other level has slots for its nodes.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bnp.partitions.trees import log_node
from bnp.sampling import pick

type Links = list[Float[Array, "parents children"]]


class Tree(NamedTuple):
    """Each node's parent, by level below the root; and each item's leaf, or −1 for padding."""

    parents: list[Int[Any, " slots"]]
    leaves: Int[Any, " items"]

    def links(self) -> Links:
        """For each level below the root, which node above is whose parent."""
        above = [1, *map(len, self.parents[:-1])]
        return [jax.nn.one_hot(own, n, axis=0) for own, n in zip(self.parents, above, strict=True)]

    def paths(self) -> list[Any]:
        """By level from the root, each item's slot."""
        slots = [self.leaves]
        for parents in self.parents[::-1]:
            slots.insert(0, parents[slots[0]])
        return slots

    def counts(self) -> Array:
        """The number of items in each leaf."""
        return jax.ops.segment_sum(jnp.ones(len(self.leaves)), self.leaves, len(self.parents[-1]))


def upwards(links: Links, by_leaf: Array) -> list[Array]:
    """By level from the root, each node's sum over its leaves."""
    sums = [by_leaf]
    for link in links[::-1]:
        sums.insert(0, jnp.tensordot(link, sums[0], 1))
    return sums


def along_paths(links: Links, existing: list[Array], new: list[Array]) -> list[Array]:
    """For each host, the terms of the `existing` nodes down to it and of `new` ones below it."""
    reaching = [existing[0]]
    for link, own in zip(links, existing[1:], strict=False):
        reaching.append(reaching[-1] @ link + own)
    return [own + sum(new[level + 1 :]) for level, own in enumerate(reaching)]


class Likelihood(eqx.Module):
    """The items' data, with any hyperparameters. `sums` are its own statistics for each leaf.

    *Gains* have one array for each level from the root down to that above what was cut. They are
    log likelihoods, up to a constant, of grafting below each node, by way of new nodes if need be.
    """

    def sums(self, tree: Tree) -> Any:
        """Each leaf's statistics."""
        raise NotImplementedError

    def share(self, sums: Any, item: Array, leaf: Array, whole_leaf: Array) -> Any:
        """An item's part of the statistics."""
        raise NotImplementedError

    def added(self, sums: Any, share: Any, leaf: Array, sign: int) -> Any:
        """The statistics with or without a share."""
        raise NotImplementedError

    def item_gains(self, sums: Any, links: Links, share: Any) -> list[Array]:
        """For a share that is not in `sums`."""
        raise NotImplementedError

    def node_gains(self, sums: Any, links: Links, level: int, node: Array) -> list[Array]:
        """For a node that has no parent in `links`."""
        raise NotImplementedError

    def renewed(self, tree: Tree, key: Array) -> tuple[Any, Array]:
        """New values of `latent`, by steps that keep the posterior; and the log likelihood."""
        raise NotImplementedError

    latent: Any
    """What `renewed` moves."""


def log_prior(tree: Tree, concentration: Array) -> Array:
    """The tree's log probability under the nested CRP."""
    sizes = upwards(tree.links(), tree.counts())
    each = (_term(own, level, len(tree.parents), concentration) for level, own in enumerate(sizes))
    return jnp.concatenate(list(each)).sum()


def _term(sizes: Array, level: int, last: int, concentration: Array) -> Array:
    return jnp.where(
        sizes > 0, log_node(sizes, sizes * (level < last), level > 0, concentration), 0
    )


def _graft(
    tree: Tree, counts: Array, size: Array, gains: list[Array], concentration: Array, chance: Array
) -> tuple[list[Array], Array, Array]:
    """The parents, the node from which the graft hangs, and whether a level had no free slot."""
    links, last = tree.links(), len(tree.parents)
    sizes = upwards(links, counts)[: len(gains)]
    rises = [
        _term(own + size, level, last, concentration) - _term(own, level, last, concentration)
        for level, own in enumerate(sizes)
    ]
    opened = [_term(size, level, last, concentration) for level in range(len(sizes))]
    priors = along_paths(links, rises, opened)
    present = jnp.concatenate(sizes).at[0].set(1) > 0
    scores = jnp.where(present, jnp.concatenate(priors) + jnp.concatenate(gains), -jnp.inf)
    place, firsts = pick(scores, chance), np.cumsum([0, *map(len, sizes)])
    parents, node = list(tree.parents), jnp.zeros((), jnp.int32)
    for level in range(1, len(sizes)):
        is_new, free = place < firsts[level], jnp.argmin(sizes[level]).astype(jnp.int32)
        own = parents[level - 1]
        parents[level - 1] = own.at[free].set(jnp.where(is_new, node, own[free]))
        node = jnp.where(is_new, free, place - int(firsts[level]))
    return parents, node, jnp.stack([False, *((own > 0).all() for own in sizes[1:])]).any()


def move_items(
    likelihood: Likelihood,
    tree: Tree,
    concentration: Array,
    items: Int[Array, " visits"],
    visits: Array,
    chances: Float[Array, " visits"],
    whole_leaves: Array,
) -> tuple[Tree, Array]:
    """Redraw the paths of the first `visits` of `items`, and flag an overflow.

    With `whole_leaves` an item takes its leaf along, which may merge it into another. That tidies
    a start, and does not sample.
    """

    def visit(step: Array, state: tuple) -> tuple:
        tree, counts, sums, overflow = state
        item, leaf = items[step], tree.leaves[items[step]]
        size = jnp.where(whole_leaves, counts[leaf], 1)
        share = likelihood.share(sums, item, leaf, whole_leaves)
        counts, sums = counts.at[leaf].add(-size), likelihood.added(sums, share, leaf, -1)
        gains = likelihood.item_gains(sums, tree.links(), share)
        parents, new, full = _graft(tree, counts, size, gains, concentration, chances[step])
        leaves = jnp.where(whole_leaves & (tree.leaves == leaf), new, tree.leaves).at[item].set(new)
        sums = likelihood.added(sums, share, new, 1)
        return Tree(parents, leaves), counts.at[new].add(size), sums, overflow | full

    start = (tree, tree.counts(), likelihood.sums(tree), False)
    tree, _, _, overflow = jax.lax.fori_loop(0, visits, visit, start)
    return tree, overflow


def move_nodes(
    likelihood: Likelihood,
    tree: Tree,
    concentration: Array,
    level: int,
    items: Array,
    chances: Array,
) -> tuple[Tree, Array]:
    """Regraft each item's node at a level from 2 down, and flag an overflow.

    A node is moved only by the first of its items in `items`, in which −1 is padding. No move here
    changes which items share such a node, so that choice keeps the posterior.
    """
    counts, sums = tree.counts(), likelihood.sums(tree)
    slots = len(tree.parents[level - 1])
    nodes = jnp.where(items >= 0, tree.paths()[level][items], -1)
    firsts = jax.ops.segment_min(jnp.arange(len(items)), nodes, slots)
    order, sizes = jnp.argsort(firsts), upwards(tree.links(), counts)[level]

    def with_parent(parents: list[Array], node: Array, parent: Any) -> Tree:
        own = parents[level - 1].at[node].set(parent)
        return Tree([*parents[: level - 1], own, *parents[level:]], tree.leaves)

    def visit(step: Array, state: tuple[Tree, Array]) -> tuple[Tree, Array]:
        node = order[step]
        cut = with_parent(state[0].parents, node, -1)
        gains = likelihood.node_gains(sums, cut.links(), level, node)
        parents, host, full = _graft(cut, counts, sizes[node], gains, concentration, chances[step])
        return with_parent(parents, node, host), state[1] | full

    return jax.lax.fori_loop(0, (firsts < len(items)).sum(), visit, (tree, jnp.array(False)))
