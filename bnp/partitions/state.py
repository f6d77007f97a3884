"""What every Markov chain over a mixture's partitions is given, and what it moves."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bnp.partitions.component import Component
from bnp.partitions.prior import PartitionPrior, log_cohesion

_ROWS_AT_ONCE = 1024


class Mixture(NamedTuple):
    """Rows, of which the first `n` are data and the rest padding, and their priors.

    `log_opening` is the partition prior's, for up to one cluster more than there are slots.
    """

    component: Component
    rows: Float[Array, "size columns"]
    n: Int[Array, ""]
    log_opening: Float[Array, " slots+2"]
    discount: Float[Array, ""]

    @classmethod
    def of(
        cls,
        component: Component,
        rows: Array,
        prior: PartitionPrior,
        slots: int,
        n: Array | int | None = None,
    ) -> "Mixture":
        """For chains with this many `slots`. By default no row is padding."""
        size = jnp.asarray(len(rows) if n is None else n)
        opening = prior.log_opening(size, slots + 1)
        return cls(component, jnp.asarray(rows), size, opening, jnp.asarray(prior.discount))


class Chain(NamedTuple):
    """Each row's slot, or −1 for padding, with the slots' sums and the present hyperparameters.

    `rows` has any missing cells drawn, if the component `fills`. Once `overflow` is set, a move
    has lacked a free slot, and the chain must be run again with more.
    """

    component: Component
    rows: Float[Array, "size columns"]
    labels: Int[Array, " size"]
    counts: Float[Array, " slots"]
    statistics: Float[Array, "slots statistics"]
    overflow: Bool[Array, ""]

    @classmethod
    def at(cls, component: Component, rows: Array, labels: Array, slots: int) -> "Chain":
        """From labels, and from rows that are whole if the component `fills`."""
        rows, labels = jnp.asarray(rows), jnp.asarray(labels, jnp.int32)
        component = jax.tree.map(lambda leaf: jnp.asarray(leaf, rows.dtype), component)
        sums = tally(component, rows, labels, slots)
        return cls(component, rows, labels, *sums, jnp.array(False))

    def log_likelihood(self) -> Array:
        """log p(rows | partition, hyperparameters), without the component's `log_base`."""

        def one(statistics: Array) -> Array:
            return jax.lax.cond(
                statistics.any(),
                lambda: self.component.log_marginal(statistics),
                lambda: statistics[0],
            )

        # One at a time, as everywhere here: a batch of factorisations can deadlock among threads.
        return jax.lax.map(one, self.statistics).sum()

    def log_prior(self, mixture: Mixture) -> Array:
        """log p(partition)."""
        cohesion = log_cohesion(self.counts, mixture.discount).sum()
        return mixture.log_opening[(self.counts > 0).sum()] + cohesion


def in_chunks(array: Array) -> Array:
    """The leading axis cut into pieces whose statistics stay in the cache."""
    size = len(array) if len(array) <= _ROWS_AT_ONCE else math.gcd(len(array), _ROWS_AT_ONCE)
    return array.reshape(-1, size, *array.shape[1:])


def added(sums: tuple[Array, Array], labels: Array, statistics: Array) -> tuple[Array, Array]:
    """Counts and statistics by slot, with some more rows."""

    def scattered() -> tuple[Array, Array]:
        at = {"mode": "drop", "wrap_negative_indices": False}
        return sums[0].at[labels].add(1, **at), sums[1].at[labels].add(statistics, **at)  # type: ignore[arg-type]

    def multiplied() -> tuple[Array, Array]:
        members = jax.nn.one_hot(labels, len(sums[0]), dtype=statistics.dtype, axis=0)
        return sums[0] + members.sum(axis=1), sums[1] + members @ statistics

    # A scatter is several times quicker on a CPU, but an accelerator would add in no fixed order.
    return jax.lax.platform_dependent(cpu=scattered, default=multiplied)


def tally(component: Component, rows: Array, labels: Array, slots: int) -> tuple[Array, Array]:
    """Each slot's count of rows, and the sum of their statistics."""

    def add(sums: tuple[Array, Array], chunk: tuple[Array, Array]) -> tuple[tuple, None]:
        return added(sums, chunk[1], jax.vmap(component.statistics)(chunk[0])), None

    size = jax.eval_shape(component.statistics, rows[0]).size
    zeros = (jnp.zeros(slots, rows.dtype), jnp.zeros((slots, size), rows.dtype))
    return jax.lax.scan(add, zeros, (in_chunks(rows), in_chunks(labels)))[0]
