"""The nested Chinese restaurant process as a NumPyro distribution."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.util import validate_sample

from bnp.partitions.distributions import NeedsGibbs, checked_size
from bnp.partitions.labels import in_order
from bnp.partitions.trees import Paths, log_nested, renumbered


class _Tree(constraints.ParameterFreeConstraint):
    is_discrete = True
    event_dim = 2

    def __call__(self, paths: Array) -> Array:
        return jnp.vectorize(_is_tree, signature="(n,d)->()")(paths)

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.zeros_like(prototype) + jnp.arange(prototype.shape[-1])


def _is_tree(paths: Paths) -> Array:
    """Whether nodes are numbered in order, all hang from one root, and each has one parent."""
    used, nodes = paths >= 0, jnp.maximum(paths, 0).astype(int)
    parents = jnp.where(used, jnp.pad(paths[:, :-1], [(0, 0), (1, 0)], constant_values=-2), -2)
    recorded = jnp.full(paths.size, -2, parents.dtype).at[nodes].max(parents)
    linked = (recorded[nodes] == parents) & (parents != -1)
    rooted = (paths[:, 0] == 0).all() & jnp.where(used, linked, paths == -1).all()
    return rooted & in_order(jnp.maximum(paths, 0).ravel())


class NestedCRP(NeedsGibbs, Distribution):
    """The nested Chinese restaurant process over trees (Blei, Griffiths & Jordan 2010).

    Every item starts at the root. Of the m items that have gone on from a node, it follows m_c to
    a child with probability m_c / (m + γ), and otherwise opens a new one. A value has the shape
    (n, depth): each item's nodes from the root down, numbered in order of first appearance, row by
    row. Its probability is that of the tree, a product of one CRP for each node.

    Args:
        concentration: γ > 0.
        depth: The number of levels, with the root's.
        depths: How many levels each item uses, if not all. Its path has −1 below those.
    """

    arg_constraints: ClassVar = {"concentration": constraints.positive}
    support = _Tree()
    pytree_data_fields = ("concentration", "depths")

    def __init__(
        self,
        concentration: ArrayLike,
        n: int,
        depth: int,
        depths: ArrayLike | None = None,
        *,
        validate_args: bool | None = None,
    ) -> None:
        shape = checked_size("n", n), checked_size("depth", depth)
        self.concentration = concentration
        self.depths = jnp.full(n, depth) if depths is None else jnp.asarray(depths)
        fitting = ((self.depths >= 1) & (self.depths <= depth) & (self.depths % 1 == 0)).all()
        if self.depths.shape != (n,) or not (isinstance(fitting, jax.core.Tracer) or fitting):
            raise ValueError(f"depths must be {n} whole numbers from 1 to {depth}.")
        super().__init__(jnp.shape(concentration), shape, validate_args=validate_args)

    def expand(self, batch_shape: tuple[int, ...]) -> "NestedCRP":
        """The same class over a larger batch, so that a kernel knows it inside a plate."""
        concentration = jnp.broadcast_to(self.concentration, batch_shape)
        n, depth = self.event_shape
        return NestedCRP(concentration, n, depth, self.depths, validate_args=self._validate_args)

    @property
    def used(self) -> Array:
        """Which entries of a value are nodes."""
        return jnp.arange(self.event_shape[1]) < self.depths[:, None]

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        shape = (*sample_shape, *self.batch_shape)
        chances = jax.random.uniform(key, (math.prod(shape), *self.event_shape))
        flat = jnp.broadcast_to(self.concentration, shape).ravel()
        drawn = jax.vmap(_grow, (0, 0, None))(chances, flat, self.used)
        return drawn.reshape(*shape, *self.event_shape)

    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        if jnp.shape(value)[-2:] != self.event_shape:
            raise ValueError(
                f"A nested CRP over {self.event_shape} cannot score the shape {jnp.shape(value)}."
            )

        def one(paths: Paths, concentration: Array) -> Array:
            nodes, used = jnp.maximum(paths, 0).astype(int), paths >= 0
            deeper = jnp.pad(used[:, 1:], [(0, 0), (0, 1)])
            counts = (jnp.zeros(paths.size).at[nodes].add(x)[nodes] * used for x in (used, deeper))
            total = log_nested(next(counts), next(counts), concentration)
            return jnp.where(_is_tree(paths) & (used == self.used).all(), total, -jnp.inf)

        return jnp.vectorize(one, signature="(n,d),()->()")(value, self.concentration)


def _grow(chances: Array, concentration: Array, used: Array) -> Paths:
    """Level by level, each item copies an earlier one from its node, or opens a child."""
    n, depth = chances.shape
    items, columns = jnp.arange(n), [jnp.zeros(n, int)]
    for level in range(1, depth):
        parents = jnp.where(used[:, level], columns[-1], -1)
        order = jnp.argsort(parents, stable=True)
        first = jnp.searchsorted(parents[order], parents[order])
        copied = first + jnp.floor(chances[:, level] * (items - first + concentration))
        source = jnp.minimum(copied, items).astype(int)
        opener = jax.lax.fori_loop(0, n.bit_length(), lambda _, to: to[to], source)
        columns.append(jnp.zeros(n, int).at[order].set(level * n + opener))
    return renumbered(jnp.where(used, jnp.stack(columns, axis=1), -1), n * depth)[0]
