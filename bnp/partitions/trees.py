"""Trees of nested clusters, in two spellings that each give a tree one form.

*Paths* have the shape (n, depth): each item's nodes from the root down, and −1 below its last.
Nodes are numbered in order of first appearance, row by row, so the root is 0.
*Shared* has the shape (n, n): how many nodes two items both use. Its diagonal is their depths.
"""

from collections.abc import Sequence
from functools import cache
from math import comb

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from bnp.errors import InputError
from bnp.partitions.labels import relabel
from bnp.partitions.prior import log_cohesion

Paths = Int[Array, "n depth"]
Shared = Int[Array, "n n"]
type Tree = str | Sequence[Sequence[object]] | np.ndarray

MOST_TREES = 100_000


def shared_nodes(paths: np.ndarray) -> np.ndarray:
    """From paths (..., n, depth) to shared (..., n, n)."""
    mine, yours = paths[..., :, None, :], paths[..., None, :, :]
    return ((mine == yours) & (mine >= 0)).sum(axis=-1, dtype="int8")


def paths_of(shared: np.ndarray, depth: int) -> np.ndarray:
    """From shared (..., n, n) to paths (..., n, depth), on the host."""
    n = shared.shape[-1]
    first = np.stack([(shared > level).argmax(axis=-1) for level in range(depth)], axis=-1)
    used = shared.diagonal(axis1=-2, axis2=-1)[..., None] > np.arange(depth)
    opens = used & (first == np.arange(n)[:, None])
    numbers = opens.reshape(*opens.shape[:-2], -1).cumsum(axis=-1).reshape(opens.shape) - 1
    return np.where(used, np.take_along_axis(numbers, first, axis=-2), -1).astype(np.int16)


def renumbered(paths: Paths, capacity: int) -> tuple[Paths, Array]:
    """Node numbers below `capacity` in order of first appearance, and the old number of each."""
    labels, order = relabel(jnp.where(paths < 0, paths[0, 0], paths).ravel(), capacity)
    return jnp.where(paths < 0, -1, labels.reshape(paths.shape)), order


def parse_tree(tree: Tree) -> np.ndarray:
    """Paths from text such as "0 0.1 0", or from lists. A name counts only below its parent."""
    words = tree.split() if isinstance(tree, str) else None
    listed = tree if words is None else [[] if w == "-" else w.split(".") for w in words]
    named = [[str(name) for name in path if str(name) != "-1"] for path in listed]
    if not any(named) or not all(map(all, named)):
        raise InputError(f"{tree!r} is not a tree. Write each item's path, as in '0 0.1 0'.")
    numbers: dict[tuple[str, ...], int] = {}
    paths = np.full((len(named), max(map(len, named))), -1, np.int16)
    for row, path in zip(paths, named, strict=True):
        for level in range(len(path)):
            row[level] = numbers.setdefault(tuple(path[: level + 1]), len(numbers))
    return paths


def tree_text(paths: np.ndarray) -> str:
    """The inverse of `parse_tree`. An empty path is a dash."""
    return " ".join(".".join(str(node) for node in path if node >= 0) or "-" for path in paths)


@cache
def all_trees(n: int, depth: int) -> np.ndarray:
    """Every tree of n items that may each stop at any level, as shared (trees, n, n)."""
    if count_trees(n, depth) > MOST_TREES:
        raise InputError(
            f"{n} items have over {MOST_TREES:,} trees of depth {depth}, too many to list."
        )
    trees = np.arange(1, depth + 1, dtype=np.int8).reshape(-1, 1, 1)
    for size in range(1, n):
        grown = []
        for level in range(1, depth + 1):
            inside = trees >= level
            tree, item = np.nonzero(inside.any(axis=2) & (inside.argmax(axis=2) == np.arange(size)))
            for own in range(level, depth + 1):
                larger = np.pad(trees[tree], [(0, 0), (0, 1), (0, 1)], constant_values=own)
                larger[:, -1, :-1] = larger[:, :-1, -1] = np.minimum(trees[tree, item], level)
                grown.append(larger)
        trees = np.concatenate(grown)
    trees.setflags(write=False)
    return trees


def count_trees(n: int, depth: int) -> float:
    """How many `all_trees` would give, or infinity if that is far too many."""
    if depth == 1 or n > 12:
        return 1 if depth == 1 else np.inf
    counts = [1] * (n + 1)
    for _ in range(depth - 1):
        below, counts = counts, [1]
        for size in range(1, n + 1):
            # The first item stops at the root, or goes to a child with `others` more.
            branching = (comb(size - 1, o) * below[o + 1] * counts[-1 - o] for o in range(size))
            counts.append(counts[-1] + sum(branching))
    return counts[n]


def log_node(
    size: ArrayLike, going_on: ArrayLike, opened: ArrayLike, concentration: ArrayLike
) -> Array:
    """One node's term in a tree's log probability. All but the root were `opened` by an item."""
    cohesion = opened * (jnp.log(concentration) + log_cohesion(size, 0.0))
    return cohesion - gammaln(concentration + jnp.asarray(going_on)) + gammaln(concentration)


def log_nested(sizes: ArrayLike, going_on: ArrayLike, concentration: ArrayLike) -> Array:
    """A tree's log probability under the nested CRP, given each item's depth.

    Both counts have the shape (n, depth), for the node that an item uses at a level: how many
    items use it, and how many of those go deeper. They are 0 where the item has stopped.
    """
    sizes, opened = jnp.asarray(sizes), jnp.arange(jnp.shape(sizes)[-1]) > 0
    nodes = log_node(sizes, going_on, opened, concentration)
    return jnp.where(sizes > 0, nodes / jnp.maximum(sizes, 1), 0.0).sum(axis=(-2, -1))


def node_counts(shared: Shared, among: Bool[Array, " n"], depth: int) -> tuple[Array, Array]:
    """The two counts of `log_nested`, over the items that are `among` those counted."""
    levels = jnp.arange(depth, dtype=shared.dtype)
    inside = (shared[:, None, :] > levels[:, None]) & among
    deeper = shared.diagonal() > levels[:, None] + 1
    return inside.sum(axis=-1, dtype=float), (inside & deeper).sum(axis=-1, dtype=float)


def log_seating(
    shared: Shared, among: Bool[Array, " n"], depth: int, concentration: ArrayLike
) -> Float[Array, "n depth depth"]:
    """For one more item of a given depth, the log probability of each place in the tree.

    Entry [j, a, b] follows item j down to level a, and then opens new nodes down to level b.
    It is −∞ where that is no place, or where an item before j names it.
    """
    sizes, going_on = node_counts(shared, among, depth)
    staying = jnp.log(sizes[:, 1:] / (going_on[:, :-1] + concentration))
    reaching = jnp.pad(jnp.cumsum(staying, axis=1), [(0, 0), (1, 0)])
    leaving = jnp.log(concentration / (going_on + concentration))
    extra = jnp.arange(depth) - jnp.arange(depth)[:, None]
    total = reaching[..., None] + (extra > 0) * leaving[..., None]
    return jnp.where(first_members(shared, among, depth)[..., None] & (extra >= 0), total, -jnp.inf)


def first_members(shared: Shared, among: Bool[Array, " n"], depth: int) -> Bool[Array, "n depth"]:
    """Whether an item is the first, `among` some, in its node at each level: one for each node."""
    earlier = among & jnp.tri(len(shared), k=-1, dtype=bool)
    met = jnp.where(earlier, shared, 0).max(axis=1)
    levels = jnp.arange(depth)
    return among[:, None] & (levels >= met[:, None]) & (levels < shared.diagonal()[:, None])
