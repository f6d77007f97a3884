"""An expression as arrays, and the compiled code that turns any such arrays into covariances."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.gp.discovery.bases import Recipe
from bnp.gp.discovery.pairs import Pairs
from bnp.gp.discovery.trees import Factor, Flat

_COORDINATES, _ROWS = 48, 256


class Program(NamedTuple):
    """A sum of products, padded so that nearly all expressions have the same shapes.

    Terms whose lines and gates are the same form a *group*, which costs one pass over a matrix.

    Attributes:
        numbers: Rows of coordinates, lower and upper bounds, and `Base`'s logged, origin, unit.
        tables: The four tables below, in one array because each argument of a call costs time.
    """

    numbers: Any
    tables: Any

    @property
    def factors(self) -> Array:
        """Rows of a recipe, its first coordinate, its column and its side."""
        return self.tables[0]

    @property
    def terms(self) -> Array:
        """Rows that start with a range of `factors`."""
        return self.tables[1]

    @property
    def groups(self) -> Array:
        """Rows that start with a range of `terms`."""
        return self.tables[2]

    @property
    def derivatives(self) -> Array:
        """Rows of a range of one group's `terms`, a coordinate, and if that is the envelope's."""
        return self.tables[3]


def program_of(flat: Flat, recipes: tuple[Recipe, ...]) -> Program:
    """Encode an expression whose base kernels are all among `recipes`."""
    size = len(flat.u)
    numbers = np.zeros((6, -(-size // _COORDINATES) * _COORDINATES))
    numbers[0, :size] = flat.u
    numbers[1:, :size] = np.concatenate([base.table for base in flat.bases], axis=1)
    numbers[1:3, flat.pinned] = flat.u[flat.pinned]

    factors: list[tuple] = []
    by_envelope: dict[tuple, dict[Factor | None, list[tuple]]] = {}
    for term in flat.terms:
        reach = (len(factors), len(factors) + len(term), 0, 0)
        factors += [
            (recipes.index(b.recipe), start, b.column or 0, side) for b, start, side in term
        ]
        envelope = tuple(factor for factor in term if factor.base.recipe.is_envelope)
        users = by_envelope.setdefault(envelope, {})
        for factor in (None, *term):
            users.setdefault(factor, []).append(reach)

    terms: list[tuple] = []
    groups, derivatives = [], []
    for users in by_envelope.values():
        for factor, reaches in users.items():
            span = (len(terms), len(terms) + len(reaches))
            terms += reaches
            if factor is None:
                groups.append((*span, 0, 0))
                continue
            base, start, _ = factor
            derivatives += [
                (*span, start + own, base.recipe.is_envelope and own != base.variance)
                for own in range(base.recipe.size)
                if start + own not in flat.pinned
            ]
    lists: tuple[list, ...] = (factors, terms, groups, derivatives)
    tables = np.zeros((4, (max(map(len, lists)) // _ROWS + 1) * _ROWS, 4), np.int32)
    for table, rows in zip(tables, lists, strict=True):
        table[: len(rows)] = rows or 0
    return Program(numbers, tables)


def count(table: Array) -> Array:
    """The rows in use of `groups` or `derivatives`."""
    return jnp.sum(table[:, 1] > 0, dtype=jnp.int32)


def row(table: Array, position: Array) -> Array:
    """One row, without the code that negative positions would need."""
    return jax.lax.dynamic_index_in_dim(table, position, 0, False, allow_negative_indices=False)


def parameter_values(program: Program, u: Array) -> Array:
    """The parameters at the coordinates u."""
    logged, origin, unit = program.numbers[3:]
    return jnp.where(logged > 0, jnp.exp(u * logged), origin + unit * u)


def group(
    recipes: tuple[Recipe, ...],
    program: Program,
    values: Array,
    reach: Array,
    pairs: Pairs,
    envelope: Array,
) -> tuple[Array, Array]:
    """A range of terms, as k(xᵢ, xⱼ) = envelopeᵢ core(pair) envelopeⱼ: the core, and the envelope.

    Lines and gates have rank one and go into the envelope, which leaves the core stationary.
    Loops run over what the expression uses, so padding costs nothing.
    """
    branches = [_branch(recipe, pairs) for recipe in recipes]
    widest = max(recipe.size for recipe in recipes)
    values = jnp.pad(values, (0, widest))

    def multiply(position: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        recipe, start, column, side = row(program.factors, position)
        own = jax.lax.dynamic_slice_in_dim(values, start, widest, allow_negative_indices=False)
        return jax.lax.switch(recipe, branches, own, column, side, *so_far)

    def add(position: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        first, after = row(program.terms, position)[:2]
        core, own = jax.lax.fori_loop(first, after, multiply, (jnp.ones_like(pairs.same), envelope))
        return so_far[0] + core, own

    return jax.lax.fori_loop(reach[0], reach[1], add, (jnp.zeros_like(pairs.same), envelope))


def _branch(recipe: Recipe, pairs: Pairs) -> Callable[..., tuple[Array, Array]]:
    def branch(own: Array, column: Array, side: Array, core: Array, envelope: Array) -> tuple:
        def seen(inputs: Array) -> Array:
            return row(inputs, column)[None] if recipe.one_column and len(inputs) > 1 else inputs

        kernel = recipe.build(own)
        if recipe.role == "white":
            return core * kernel.variance * pairs.same, envelope
        if recipe.role == "linear":
            return core * kernel.variance, envelope * (seen(pairs.points)[0] - kernel.offset)
        if recipe.role == "gate":
            mirrored = kernel.location + side * (seen(pairs.points)[0] - kernel.location)
            return core, envelope * kernel.share(mirrored)
        one_pair = lambda a, b: kernel.matrix(a[None], b[None], False)[0, 0]  # noqa: E731
        return core * jax.vmap(one_pair, 1)(seen(pairs.first), seen(pairs.second)), envelope

    return branch
