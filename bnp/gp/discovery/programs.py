"""An expression as arrays, and the compiled code that turns any such arrays into covariances."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.gp.discovery.bases import Recipe
from bnp.gp.discovery.pairs import Pairs
from bnp.gp.discovery.trees import Flat

_COORDINATES, _ROWS = 32, 128


class Program(NamedTuple):
    """A sum of products, padded so that nearly all expressions have the same shapes.

    Attributes:
        numbers: Rows of coordinates, lower and upper bounds, and `Base`'s logged, origin, unit.
        factors: For each factor of each term: its recipe, first coordinate, column and side.
        terms: Each term's first factor and the one after its last; then zeros.
        tasks: For each derivative of a term: the term's two entries above, the coordinate, and
            whether that moves the term's envelope; then zeros.
    """

    numbers: Any
    factors: Any
    terms: Any
    tasks: Any


def program_of(flat: Flat, recipes: tuple[Recipe, ...]) -> Program:
    """Encode an expression whose base kernels are all among `recipes`."""
    size = len(flat.u)
    numbers = np.zeros((6, -(-size // _COORDINATES) * _COORDINATES))
    numbers[0, :size] = flat.u
    numbers[1:, :size] = np.concatenate([base.table for base in flat.bases], axis=1)
    numbers[1:3, flat.pinned] = flat.u[flat.pinned]

    factors, terms, tasks = [], [], []
    for term in flat.terms:
        reach = (len(factors), len(factors) + len(term))
        terms.append(reach)
        for base, start, side in term:
            factors.append((recipes.index(base.recipe), start, base.column or 0, side))
            enveloping = base.recipe.role in ("linear", "gate")
            tasks += [
                (*reach, start + own, enveloping and own != base.variance)
                for own in range(base.recipe.size)
                if start + own not in flat.pinned
            ]
    rows = -(-max(len(factors), len(tasks)) // _ROWS) * _ROWS
    return Program(numbers, _table(factors, rows, 4), _table(terms, rows, 2), _table(tasks, rows, 4))


def _table(entries: list, rows: int, columns: int) -> np.ndarray:
    table = np.zeros((rows, columns), np.int32)
    table[: len(entries)] = np.reshape(entries, (-1, columns))
    return table


def count(table: Array) -> Array:
    """The rows in use of `terms` or `tasks`."""
    return jnp.sum(table[:, 1] > 0, dtype=jnp.int32)


def row(table: Array, position: Array) -> Array:
    """One row, without the code that negative positions would need."""
    return jax.lax.dynamic_index_in_dim(table, position, 0, False, allow_negative_indices=False)


def parameter_values(program: Program, u: Array) -> Array:
    """The parameters at the coordinates u."""
    logged, origin, unit = program.numbers[3:]
    return jnp.where(logged > 0, jnp.exp(u * logged), origin + unit * u)


def term(
    recipes: tuple[Recipe, ...],
    program: Program,
    values: Array,
    reach: Array,
    pairs: Pairs,
    envelope: Array,
) -> tuple[Array, Array]:
    """One term, as k(xᵢ, xⱼ) = envelopeᵢ core(pair) envelopeⱼ: the core, and the envelope.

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

    return jax.lax.fori_loop(reach[0], reach[1], multiply, (jnp.ones_like(pairs.same), envelope))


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
