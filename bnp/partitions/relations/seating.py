"""Move one type's entities between clusters, one at a time. Pure JAX."""

from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bnp.partitions.prior import seating
from bnp.partitions.relations.relation import UNSEATED, Relation, Shape
from bnp.runtime import padded_size
from bnp.sampling import log_beta, pick

type Profile = dict[tuple[int, ...], Array]
"""An entity's links and known cells, by the set of arguments that it fills and then by the other
arguments' clusters. The axes that it fills have the length 1."""


class Incident(NamedTuple):
    """A relation's listed cells, in pages that each belong to one entity of a type."""

    firsts: Int[Any, " entities+1"]
    cells: Int[Any, "pages arguments page"]
    weights: Float[Any, "pages page 2"]

    @classmethod
    def of(cls, relation: Relation, kind: int, size: int) -> "Incident":
        """For `size` entities, with padding."""
        own, arity = relation.cells[:, relation.shape.positions(kind)], len(relation.shape.types)
        # A cell counts once for an entity that fills several of its arguments.
        first = ~np.tril(own[:, :, None] == own[:, None], -1).any(axis=2)
        listed = np.nonzero(first)[0][np.argsort(own[first], kind="stable")]
        degrees = np.bincount(own[first], minlength=size)
        page = int(np.clip(2 ** np.ceil(np.log2(len(listed) / size + 1)), 8, 256))
        firsts = np.r_[0, np.cumsum(-(-degrees // page))]
        gaps = page * firsts[:-1] - degrees.cumsum() + degrees
        places, total = (
            np.arange(len(listed)) + gaps.repeat(degrees),
            page * padded_size(firsts[-1]),
        )
        cells, weights = np.zeros((total, arity), np.int32), np.zeros((total, 2))
        cells[places], weights[places] = relation.cells[listed], relation.weights().T[listed]
        by_page = cells.reshape(-1, page, arity).swapaxes(1, 2)
        return jax.device_put(cls(firsts, by_page, weights.reshape(-1, page, 2)))


class Scope(NamedTuple):
    """What is compiled for: the type that moves, each type's slots, and that type's relations."""

    kind: int
    slots: tuple[int, ...]
    shapes: tuple[Shape, ...]

    def fillings(self, shape: Shape) -> list[tuple[int, ...]]:
        """The sets of a relation's arguments that one entity may fill."""
        own = shape.positions(self.kind)
        return [some for size in range(len(own)) for some in combinations(own, size + 1)]


def _profile(
    scope: Scope, shape: Shape, incident: Incident, labels: list, sizes: list, entity: Array
) -> Profile:
    """`sizes` must not count the entity."""
    own = shape.positions(scope.kind)

    def unlisted(filled: tuple[int, ...]) -> Array:
        sides = [jnp.ones(1) if n in filled else sizes[kind] for n, kind in enumerate(shape.types)]
        return reduce(lambda a, b: a[..., None] * b, [*sides, np.array([0, shape.closed])])

    def add(page: Array, profile: Profile) -> Profile:
        cells, added = incident.cells[page], {}
        seats = [labels[kind][entities] for kind, entities in zip(shape.types, cells, strict=True)]
        for filled, sums in profile.items():
            fits = reduce(jnp.logical_and, [(cells[n] == entity) == (n in filled) for n in own])
            places = tuple(0 * seat if n in filled else seat for n, seat in enumerate(seats))
            added[filled] = sums.at[places].add(incident.weights[page] * fits[:, None], mode="drop")
        return added

    start = {filled: unlisted(filled) for filled in scope.fillings(shape)}
    profile = jax.lax.fori_loop(incident.firsts[entity], incident.firsts[entity + 1], add, start)
    return {filled: jnp.moveaxis(sums, -1, 0) for filled, sums in profile.items()}


def _sizes(scope: Scope, labels: list[Array]) -> list[Array]:
    pairs = zip(labels, scope.slots, strict=True)
    return [jnp.zeros(slots).at[own].add(1, mode="drop") for own, slots in pairs]


def _profiles(
    scope: Scope, incidents: list[Incident], labels: list, sizes: list, own: tuple, entity: Array
) -> list[Profile]:
    labels, sizes = list(labels), list(sizes)
    labels[scope.kind], sizes[scope.kind] = own
    pairs = zip(scope.shapes, incidents, strict=True)
    return [_profile(scope, shape, incident, labels, sizes, entity) for shape, incident in pairs]


def reseat_given_chances(
    scope: Scope,
    incidents: list[Incident],
    labels: list[Array],
    naturals: list[Float[Array, "2 ..."]],
    n: Array,
    chances: Float[Array, " entities"],
) -> Int[Array, " entities"]:
    """A Gibbs step for each entity, given each block's log odds of a link and log chance of none.

    It keeps the number of clusters, so an entity that is alone stays.
    """
    sizes, slots = _sizes(scope, labels), scope.slots[scope.kind]

    def table(natural: Array, filled: tuple[int, ...]) -> Array:
        front = jnp.moveaxis(natural, [n + 1 for n in filled], list(range(len(filled))))
        return front[(np.arange(slots),) * len(filled)].reshape(slots, -1)

    tables = [
        {filled: table(natural, filled) for filled in scope.fillings(shape)}
        for shape, natural in zip(scope.shapes, naturals, strict=True)
    ]

    def visit(entity: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        old = state[0][entity]
        counts = state[1] - (jnp.arange(slots) == old)
        profiles = _profiles(scope, incidents, labels, sizes, (state[0], counts), entity)
        scores = jnp.log(counts)
        for own, profile in zip(tables, profiles, strict=True):
            scores += sum(own[filled] @ sums.ravel() for filled, sums in profile.items())
        new = jnp.where(counts[old] > 0, pick(scores, chances[entity]), old)
        return state[0].at[entity].set(new), counts + (jnp.arange(slots) == new)

    return jax.lax.fori_loop(0, n, visit, (labels[scope.kind], sizes[scope.kind]))[0]


class Visits(NamedTuple):
    """The first `length` of `entities` move, each to its `forced` slot, or by chance if that is −1.

    They choose among the `allowed` slots that are in use, and if all are allowed, a new one.
    """

    length: Any
    entities: Int[Any, " size"]
    forced: Int[Any, " size"]
    chances: Float[Any, " size"]
    allowed: Bool[Any, " slots"]


def _joined(blocks: Array, profile: Profile, slot: Array, sign: Any = 1) -> Array:
    for filled, sums in profile.items():
        corner = [slot * (axis - 1 in filled) for axis in range(blocks.ndim)]
        before = jax.lax.dynamic_slice(blocks, corner, sums.shape)
        blocks = jax.lax.dynamic_update_slice(blocks, before + sign * sums, corner)
    return blocks


def _touching(scope: Scope, shape: Shape, blocks: Array, beta: Array, slot: Array) -> Array:
    """The log likelihood, up to a constant, of the blocks that have a side in one cluster."""
    sides, own = blocks.shape[1:], shape.positions(scope.kind)
    shares, total = shape.shares(sides), jnp.zeros(())
    for number, position in enumerate(own):

        def slab(whole: Any, position: int = position) -> Array:
            spread = jnp.broadcast_to(whole, sides)
            return jax.lax.dynamic_index_in_dim(spread, slot, position, keepdims=False)

        links, known = (slab(counts) * slab(shares[0]) for counts in blocks)
        each = log_beta(beta[0] + links, beta[1] + (known - links)) * slab(shares[1])
        for earlier in own[:number]:
            each *= slab(np.indices(sides, sparse=True)[earlier]) != slot
        total += each.sum()
    return total


def reseat_collapsed(
    scope: Scope,
    incidents: list[Incident],
    labels: list[Array],
    blocks: list[Array],
    betas: list[Array],
    log_opening: Array,
    visits: Visits,
) -> tuple[Array, list[Array], Array, Array]:
    """Gibbs steps with the blocks' chances summed out. An entity may start `UNSEATED`.

    Returns:
        The type's labels, the blocks, the log probability of the choices, and an overflow flag.
    """
    sizes, slots = _sizes(scope, labels), scope.slots[scope.kind]

    def visit(step: Array, state: tuple) -> tuple:
        own, counts, blocks, log_choices, overflow = state
        entity, forced = visits.entities[step], visits.forced[step]
        old = own[entity]
        counts, leaving = counts - (jnp.arange(slots) == old), -1.0 * (old != UNSEATED)
        profiles = _profiles(scope, incidents, labels, sizes, (own, counts), entity)
        blocks = [_joined(b, p, old, leaving) for b, p in zip(blocks, profiles, strict=True)]
        opened = (counts > 0).sum()
        new = jnp.exp(log_opening[opened + 1] - log_opening[opened]) * visits.allowed.all()
        weights = seating(counts, new) * visits.allowed

        def score(state: tuple[Array, Array]) -> tuple[Array, Array]:
            slot, gain = jnp.argmax(state[0]), jnp.zeros(())
            for shape, before, beta, p in zip(scope.shapes, blocks, betas, profiles, strict=True):
                after = _touching(scope, shape, _joined(before, p, slot), beta, slot)
                gain += after - _touching(scope, shape, before, beta, slot)
            return state[0].at[slot].set(False), state[1].at[slot].add(gain)

        scores = jax.lax.while_loop(lambda s: s[0].any(), score, (weights > 0, jnp.log(weights)))[1]
        slot = jnp.where(forced < 0, pick(scores, visits.chances[step]), forced)
        return (
            own.at[entity].set(slot),
            counts + (jnp.arange(slots) == slot),
            [_joined(b, p, slot) for b, p in zip(blocks, profiles, strict=True)],
            log_choices + jax.nn.log_softmax(scores)[slot],
            overflow | (visits.allowed.all() & (opened == slots)),
        )

    start = (labels[scope.kind], sizes[scope.kind], blocks, 0.0, False)
    own, _, blocks, log_choices, overflow = jax.lax.fori_loop(0, visits.length, visit, start)
    return own, blocks, log_choices, overflow
