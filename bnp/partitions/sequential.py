"""One pass through the rows: a particle filter, or local MAP (Sanborn, Griffiths & Navarro 2010).

A model with its own prior over clusters, or that predicts before it learns, calls the steps.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp
from jaxtyping import Array, Bool, Float, Int

from bnp.partitions.component import Component
from bnp.partitions.prior import PartitionPrior, seating


class Particles(NamedTuple):
    """Equally weighted partitions of the rows so far. Slots fill from the first."""

    counts: Float[Array, "particles slots"]
    statistics: Float[Array, "particles slots statistics"]

    @classmethod
    def empty(cls, component: Component, width: int, particles: int, slots: int) -> "Particles":
        """Before any row of `width` columns."""
        size = jax.eval_shape(component.statistics, jnp.zeros(width)).size
        return cls(jnp.zeros((particles, slots)), jnp.zeros((particles, slots, size)))

    def log_predictive(self, component: Component, row: Array) -> Float[Array, "particles slots"]:
        """log p(the row's observed cells | each cluster), without the component's `log_base`."""

        def one(statistics: Array) -> Array:
            return component.log_predictive(component.predictor(statistics), row)

        return jax.vmap(jax.vmap(one))(self.statistics)

    def joined(self, parents: Array, labels: Array, statistics: Array) -> "Particles":
        """Copies of `parents`, each with a row of these statistics added to its `labels`."""
        chosen = jax.nn.one_hot(labels, self.counts.shape[1], dtype=self.counts.dtype)
        added = chosen[:, :, None] * statistics[..., None, :]
        return Particles(self.counts[parents] + chosen, self.statistics[parents] + added)


def choose(
    log_joint: Float[Array, "particles slots"], offset: Array | None
) -> tuple[Int[Array, " particles"], Int[Array, " particles"]]:
    """The parent and the cluster of each next particle.

    With `offset` uniform on [0, 1), these are systematic draws from all pairs of particle and
    cluster. With None, each particle takes its likeliest cluster, the first of any ties.
    """
    size = len(log_joint)
    if offset is None:
        return jnp.arange(size), jnp.argmax(log_joint, axis=1)
    # Cluster by cluster. Particle by particle, equal particles would all make the same choice.
    totals = jnp.cumsum(jnp.exp(log_joint - log_joint.max()).T.ravel())
    points = (jnp.arange(size) + 1 - offset) / size * totals[-1]
    labels, parents = jnp.divmod(jnp.searchsorted(totals, jnp.minimum(points, totals[-1])), size)
    return parents, labels


class Filtered(NamedTuple):
    """The particles' whole histories, and each row's log probability given those before it.

    If `overflow` is set, some particle ran out of slots and the rest is not to be used.
    """

    labels: Int[Array, "particles n"]
    log_predictive: Float[Array, " n"]
    overflow: Bool[Array, ""]


def particle_filter(
    component: Component,
    rows: Float[Array, "n columns"],
    prior: PartitionPrior,
    key: Array,
    particles: int,
    slots: int,
    greedy: bool = False,
) -> Filtered:
    """Assign the rows in their order. With `greedy` and one particle, this is local MAP."""

    def step(state: Particles, given: tuple[Array, Array, Array]) -> tuple[Particles, tuple]:
        seen, row, own_key = given
        for_choice, for_cells = jax.random.split(own_key)
        opened = (state.counts > 0).sum(axis=1)
        before, after = (prior.log_opening(size, slots + 1) for size in (seen, seen + 1))
        weights = seating(state.counts, jnp.exp(after[opened + 1] - after[opened]), prior.discount)
        log_prior = jnp.log(weights) + (after - before)[opened, None]
        log_joint = log_prior + state.log_predictive(component, row)
        parents, labels = choose(log_joint, None if greedy else jax.random.uniform(for_choice))
        predictors = jax.vmap(component.predictor)(state.statistics[parents, labels])
        keys = jax.random.split(for_cells, particles)
        whole = jax.vmap(component.fill, (0, None, 0))(predictors, row, keys)
        state = state.joined(parents, labels, jax.vmap(component.statistics)(whole))
        score = logsumexp(log_joint) - jnp.log(particles) + component.log_base(row)
        return state, (parents, labels, score, (opened == slots).any())

    def trace_back(line: Array, moves: tuple[Array, Array]) -> tuple[Array, Array]:
        return moves[0][line], moves[1][line]

    n, width = rows.shape
    start = Particles.empty(component, width, particles, slots)
    given = (jnp.arange(n), rows, jax.random.split(key, n))
    parents, labels, scores, full = jax.lax.scan(step, start, given)[1]
    line = jnp.arange(particles, dtype=parents.dtype)
    histories = jax.lax.scan(trace_back, line, (parents, labels), reverse=True)[1]
    return Filtered(histories.T, scores, full.any())
