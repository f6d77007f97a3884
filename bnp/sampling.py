"""Small pieces that discrete samplers share."""

from collections.abc import Callable
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

HYPERPRIOR_SD = 2.0
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def pick(
    log_weights: Float[Array, "... options"], chance: Float[Array, "..."]
) -> Int[Array, "..."]:
    """An option drawn by its weight, given a `chance` uniform on [0, 1) drawn outside the loop."""
    weights = jnp.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    # A product with a triangle of ones is several times quicker than cumsum, on a CPU.
    triangle = jnp.tri(weights.shape[-1], dtype=weights.dtype).T
    totals = jnp.matmul(weights, triangle, precision="highest")
    reached = (totals >= (1 - chance)[..., None] * totals[..., -1:]) & (weights > 0)
    return jnp.argmax(reached, axis=-1).astype(jnp.int32)


def log_gamma_draws(key: Array, shapes: Float[Array, "..."]) -> Float[Array, "..."]:
    """The logs of Gamma(shape, 1) draws (Marsaglia & Tsang 2000).

    One loop retries the whole array, which is six times quicker on a CPU than JAX's loop for each.
    """
    mode = shapes + 2 / 3

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        number, logs, pending = state
        for_normal, for_chance = jax.random.split(jax.random.fold_in(key, number))
        normal = jax.random.normal(for_normal, mode.shape, mode.dtype)
        root = 1 + normal / jnp.sqrt(9 * mode)
        tried = 3 * jnp.log(root)
        chance = jnp.log(jax.random.uniform(for_chance, mode.shape, mode.dtype))
        refused = (root <= 0) | (chance > normal**2 / 2 + mode * (1 - root**3 + tried))
        return number + 1, jnp.where(pending, tried, logs), pending & refused

    start = (jnp.array(1), jnp.zeros_like(mode), jnp.ones(mode.shape, bool))
    logs = jax.lax.while_loop(lambda state: state[2].any(), attempt, start)[1]
    # That was a draw for shape + 1, which a power of a uniform scales down.
    shrinking = jax.random.exponential(jax.random.fold_in(key, 0), mode.shape, mode.dtype)
    return logs + jnp.log(mode) - shrinking / shapes


def log_beta(a: Array, b: Array) -> Array:
    """log B(a, b) for positive numbers, in four logs where three log gammas take a dozen.

    Each argument is raised by 6, where Stirling's series is good to 1e-12.
    """

    def stirling(x: Array) -> Array:
        y = x + 6
        series = reduce(lambda total, term: total * (1 / y) ** 2 + term, _STIRLING, 0 * y) / y
        return (y - 0.5) * jnp.log(y) + series

    def rising(x: Array) -> Array:
        pair = x * (x + 5)
        return pair * (pair + 4) * (pair + 6)

    raised = stirling(a) + stirling(b) - stirling(a + b) + np.log(2 * np.pi) / 2 - 6
    return raised + jnp.log(rising(a + b) / (rising(a) * rising(b)))


def metropolis_on_logs(
    log_likelihoods: Callable[[Array], Float[Array, " groups"]],
    values: Float[Array, " size"],
    centres: Float[Array, " size"],
    groups: np.ndarray,
    key: Array,
    rounds: int = 2,
) -> tuple[Array, Array]:
    """New positive values, with log-normal priors about `centres`, and their `log_likelihoods`.

    Each of those depends only on the values in its own group, so the groups all move at once.
    """
    order = np.argsort(groups, kind="stable")
    ranks = (np.arange(len(groups)) - np.searchsorted(groups[order], groups[order]))[
        order.argsort()
    ]
    sizes = np.bincount(groups)
    steps = rounds * sizes.max() + 1
    widths, jumps, chances = jax.random.uniform(key, (3, steps, len(sizes)), values.dtype)
    # Steps from 0.03 to 3, since a posterior may be as wide as the prior or far narrower. The
    # first goes nowhere, and only scores the start.
    jumps = (3 * 0.01**widths * (2 * jumps - 1)).at[0].set(0)

    def log_priors(values: Array) -> Array:
        each = -0.5 * (jnp.log(values / centres) / HYPERPRIOR_SD) ** 2
        return jax.ops.segment_sum(each, groups, len(sizes))

    def step(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        values, scores = state
        tried = values * jnp.exp(jumps[number, groups] * (number % sizes[groups] == ranks))
        new = log_likelihoods(tried)
        taken = jnp.log(chances[number]) < new + log_priors(tried) - scores - log_priors(values)
        return jnp.where(taken[groups], tried, values), jnp.where(taken, new, scores)

    return jax.lax.fori_loop(0, steps, step, (values, jnp.full(len(sizes), -jnp.inf, values.dtype)))


def either[Tree](condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    """One of two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
