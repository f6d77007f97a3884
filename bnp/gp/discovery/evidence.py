"""The marginal likelihood of any expression, its derivatives and its maximum, compiled once."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array

from bnp.gp.discovery import programs, trees
from bnp.gp.discovery.bases import Recipe
from bnp.gp.discovery.pairs import Sample, sample_of
from bnp.gp.discovery.programs import Program
from bnp.gp.discovery.trees import Node
from bnp.gp.gaussian import cholesky, inverse_from_factor
from bnp.optimize import Local, newton
from bnp.runtime import quickly_compiled

# Noise that is always there, as a share of y's variance. Without it, the best expression for exact
# data would be the one that multiplies its noise down furthest.
NOISE_FLOOR = 1e-7


class Fit(NamedTuple):
    """An expression, minus its log marginal likelihood, and whether that is a local optimum."""

    tree: Node
    loss: float
    settled: bool


class Evidence:
    """Scores expressions over `recipes` on one data set. Use it inside `double_precision`.

    `level` is the prior variance of a constant that is added to every expression.
    """

    def __init__(
        self, recipes: tuple[Recipe, ...], x: np.ndarray, y: np.ndarray, level: float = 0.0
    ) -> None:
        self.recipes, self.x, self.y, self.level = recipes, x, y, level
        stationary = all(recipe.role != "general" for recipe in recipes)
        self.sample = jax.device_put(sample_of(x, y, stationary)._replace(level=np.float64(level)))

    def _run(self, tree: Node, steps: int, sloped: int, tolerance: float = 0) -> tuple[int, tuple]:
        flat = trees.flatten(tree)
        program = programs.program_of(flat, self.recipes)
        limits = np.array([steps, sloped, tolerance], float)
        return len(flat.u), quickly_compiled(_climb)(self.recipes, program, self.sample, limits)

    def loss(self, tree: Node) -> float:
        """−log p(y | expression), which is infinite where the covariance is singular."""
        return float(np.asarray(self._run(tree, 1, 0)[1][0])[0])

    def local(self, tree: Node) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, its gradient in the coordinates, and the average information matrix."""
        size, (head, gradient, curvature, _) = self._run(tree, 1, 1)
        loss = float(np.asarray(head)[0])
        return loss, np.asarray(gradient)[:size], np.asarray(curvature)[:size, :size]

    def precision(self, tree: Node) -> np.ndarray:
        """K⁻¹."""
        return np.asarray(self._run(tree, 1, 1)[1][3])[: len(self.y), : len(self.y)]

    def climb(self, tree: Node, steps: int = 200, tolerance: float = 1e-4) -> Fit:
        """Raise the marginal likelihood, evaluating it at most `steps` times."""
        nodes = trees.holders(tree)
        lower, upper = np.concatenate([node.base.table[:2] for node in nodes], axis=1)
        u = np.concatenate([node.u for node in nodes])
        if steps > 1 and ((u < lower) | (u > upper)).any():
            tree = trees.with_coordinates(tree, np.clip(u, lower, upper))
        size, (head, *_) = self._run(tree, steps, steps - 1, tolerance)
        head = np.asarray(head)
        return Fit(trees.with_coordinates(tree, head[2 : 2 + size]), float(head[0]), bool(head[1]))


def _spread(core: Array, sample: Sample) -> Array:
    return core.at[sample.index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _factorised(
    recipes: tuple[Recipe, ...], program: Program, sample: Sample, u: Array
) -> tuple[Array, Array]:
    """The loss and the covariance's Cholesky factor. Padding has the identity's rows."""
    values = programs.parameter_values(program, u)

    def add(position: Array, total: Array) -> Array:
        reach = programs.row(program.groups, position)
        core, envelope = programs.group(
            recipes, program, values, reach, sample.pairs, sample.observed
        )
        return total + _spread(core, sample) * jnp.outer(envelope, envelope)

    padding = jnp.eye(len(sample.y)) * jnp.where(sample.observed > 0, NOISE_FLOOR, 1.0)
    always = padding + sample.level * jnp.outer(sample.observed, sample.observed)
    factor = cholesky(jax.lax.fori_loop(jnp.int32(0), programs.count(program.groups), add, always))
    whitened = solve_triangular(factor, sample.y, lower=True)
    each = 0.5 * (whitened**2 + math.log(2 * math.pi) * sample.observed)
    return jnp.sum(each + jnp.log(factor.diagonal())), factor


def _derivatives(
    recipes: tuple[Recipe, ...], program: Program, sample: Sample, u: Array, factor: Array
) -> tuple[Array, Array, Array]:
    """The gradient ½ tr((K⁻¹ − ααᵀ) Kᵢ), the curvature ½ αᵀ Kᵢ K⁻¹ Kⱼ α, and K⁻¹.

    That curvature is the average information (Gilmour, Thompson & Cullis 1995). Unlike the
    Hessian it is never negative, and it costs no more than the gradient.
    """
    precision = inverse_from_factor(factor)
    alpha = precision @ sample.y
    weights = precision - jnp.outer(alpha, alpha)
    values, slopes = jax.jvp(partial(programs.parameter_values, program), (u,), (jnp.ones_like(u),))

    def add(position: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        task = programs.row(program.derivatives, position)
        chosen, enveloping = jnp.arange(len(u)) == task[2], task[3] > 0
        (core, envelope), (d_core, d_envelope) = jax.jvp(
            lambda v: programs.group(recipes, program, v, task, sample.pairs, sample.observed),
            (values,),
            (slopes * chosen,),
        )
        # The term's derivative is S + Sᵀ, where S = diag(half) spread diag(envelope).
        half = jnp.where(enveloping, d_envelope, envelope / 2)
        spread = _spread(jnp.where(enveloping, core, d_core), sample)
        slope = half @ ((weights * spread) @ envelope)
        by_envelope, by_half = jnp.stack([envelope * alpha, half * alpha]) @ spread
        push = half * by_envelope + envelope * by_half
        return totals[0] + chosen * slope, totals[1] + jnp.outer(chosen, push)

    zeros = (jnp.zeros_like(u), jnp.zeros((len(u), len(alpha))))
    gradient, pushes = jax.lax.fori_loop(
        jnp.int32(0), programs.count(program.derivatives), add, zeros
    )
    return gradient, 0.5 * pushes @ precision @ pushes.T, precision


@partial(jax.jit, static_argnums=0)
def value_and_gradient(
    recipes: tuple[Recipe, ...], program: Program, sample: Sample, u: Array
) -> tuple[Array, Array]:
    """The loss and its gradient at the coordinates u; pure JAX."""
    loss, factor = _factorised(recipes, program, sample, u)
    return loss, _derivatives(recipes, program, sample, u, factor)[0]


def _climb(recipes: tuple[Recipe, ...], program: Program, sample: Sample, limits: Array) -> tuple:
    """One program for all needs: the first `sloped` of its `steps` evaluations have slopes."""
    (start, lower, upper), (steps, sloped, tolerance) = program.numbers[:3], limits

    def improve(u: Array, best: Local, done: Array) -> Local:
        loss, factor = _factorised(recipes, program, sample, u)
        slopes = jax.lax.cond(
            (loss < best.loss) & (done < sloped),
            lambda: _derivatives(recipes, program, sample, u, factor),
            lambda: tuple(best[1:]),
        )
        return Local(jnp.fmin(loss, best.loss), *slopes)

    size, n = len(start), len(sample.y)
    blank = Local(jnp.array(np.inf), jnp.zeros(size), jnp.zeros((size, size)), jnp.zeros((n, n)))
    u, best, settled = newton(improve, blank, start, (lower, upper), tolerance, steps)
    return jnp.concatenate([jnp.stack([best.loss, settled]), u]), *best[1:]
