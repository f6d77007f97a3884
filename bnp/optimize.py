"""The optimiser drivers: L-BFGS for any loss, and damped Newton steps for one with a curvature."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Bool, Float
from numpyro.distributions import Distribution

Vector = Float[Array, " parameter"]

_MARGIN = 1e-9  # Keeps values off open bounds, where a log density is infinite.
_STUCK = 4


class Box(eqx.Module):
    """A map from free coordinates u onto bounded values.

    An interval is covered by (1 + sin u) / 2, on a log scale if it is positive, and a half line
    by cosh u − 1. Unlike a sigmoid these reach a bound at a finite u, so an optimum there is
    found as fast as any other, and no flat tail passes for convergence. `scale` is the typical
    size of a value whose range is infinite.
    """

    lower: Any
    upper: Any
    scale: Any

    @classmethod
    def around(cls, priors: Iterable[Distribution], scale: Any = 1.0) -> "Box":
        """The box that the supports of `priors` span, one coordinate for each scalar."""
        ends = [
            [
                np.broadcast_to(getattr(prior.support, end, default), prior.batch_shape).ravel()
                for end, default in (("lower_bound", -np.inf), ("upper_bound", np.inf))
            ]
            for prior in priors
        ]
        lower, upper = np.concatenate([np.empty((2, 0)), *ends], axis=1)
        return cls(lower, upper, np.broadcast_to(scale, lower.shape))

    def _parts(self) -> tuple[Array, ...]:
        below, above = jnp.isfinite(self.lower), jnp.isfinite(self.upper)
        interval = below & above
        logged = interval & (self.lower > 0)
        start = jnp.where(interval, self.lower, 0.0)
        stop = jnp.where(interval, self.upper, 1.0)
        start, stop = (
            jnp.where(logged, jnp.log(jnp.where(logged, end, 1)), end) for end in (start, stop)
        )
        edge = jnp.where(below, self.lower, jnp.where(above, self.upper, 0.0))
        return interval, logged, start, stop - start, below ^ above, edge, jnp.where(below, 1, -1)

    def values(self, u: Vector) -> Vector:
        """The bounded values at `u`."""
        interval, logged, start, width, half, edge, direction = self._parts()
        inside = start + width * (0.5 + (0.5 - _MARGIN) * jnp.sin(u))
        inside = jnp.where(logged, jnp.exp(jnp.where(logged, inside, 0)), inside)
        beyond = edge + direction * self.scale * (jnp.cosh(jnp.where(half, u, 0)) - 1 + _MARGIN)
        return jnp.where(interval, inside, jnp.where(half, beyond, self.scale * u))

    def coordinates(self, values: Any, margin: float = 1e-3) -> Vector:
        """A `u` for `values`, moved `margin` inside the bounds, since a bound has no gradient."""
        interval, logged, start, width, half, edge, direction = self._parts()
        inside = jnp.where(logged, jnp.log(jnp.where(logged, values, 1)), values)
        angle = jnp.arcsin(jnp.clip(2 * (inside - start) / width - 1, margin - 1, 1 - margin))
        reach = jnp.arccosh(1 + jnp.maximum(direction * (values - edge) / self.scale, margin**2))
        return jnp.where(interval, angle, jnp.where(half, reach, values / self.scale))

    def at_bound(self, u: Vector) -> Bool[Array, " parameter"]:
        """Whether each value is within 0.01% of its range (or scale) from a bound."""
        interval, _, _, _, half, _, _ = self._parts()
        return jnp.where(interval, jnp.abs(jnp.sin(u)) > 1 - 2e-4, half & (jnp.cosh(u) < 1 + 1e-4))


@eqx.filter_jit
def coordinates_in(box: Box, values: Any) -> Array:
    """`box.coordinates`, compiled. `values` may have leading axes."""
    return box.coordinates(values)


def minimize(
    loss: Callable[[Vector], Array], start: Vector, tolerance: float = 1e-7, max_steps: int = 300
) -> tuple[Vector, Array, Array]:
    """Run L-BFGS from `start`; pure JAX.

    Returns:
        The best point, its loss (infinite if no finite one was met), and whether the run settled.
        It has when the squared gradient, or the gain of three steps in a row, is below
        `tolerance`, or when no step goes downhill and the gradient is nearly that small.
    """
    search = optax.scale_by_zoom_linesearch(max_linesearch_steps=15, initial_guess_strategy="one")
    optimiser = optax.lbfgs(linesearch=search)
    value_and_grad = optax.value_and_grad_from_state(loss)

    def step(carry: tuple) -> tuple:
        point, best, state, stalls, steps = carry
        value, grad = value_and_grad(point, state=state)
        update, state = optimiser.update(grad, state, point, value=value, grad=grad, value_fn=loss)
        reached = optax.tree.get(state, "value")
        # A failed line search may end uphill or on NaN. That ends the run where it stood.
        downhill = reached <= value
        stalls = jnp.where(value - reached > tolerance, 0, jnp.where(downhill, stalls + 1, _STUCK))
        stalls = jnp.where(jnp.sum(optax.tree.get(state, "grad") ** 2) < tolerance, 3, stalls)
        best = jnp.where(downhill, reached, value)
        return jnp.where(downhill, point + update, point), best, state, stalls, steps + 1

    first = (start, jnp.array(jnp.inf, start.dtype), optimiser.init(start), 0, 0)
    point, best, state, stalls, _ = jax.lax.while_loop(
        lambda carry: (carry[3] < 3) & (carry[4] < max_steps), step, first
    )
    nearly_flat = jnp.sum(optax.tree.get(state, "grad") ** 2) < 1e4 * tolerance
    settled = (stalls == 3) | ((stalls == _STUCK) & nearly_flat)
    return point, jnp.where(jnp.isfinite(best), best, jnp.inf), settled


class Local(NamedTuple):
    """A loss near one point. `curvature` is a positive semi-definite stand-in for the Hessian."""

    loss: Array
    gradient: Vector
    curvature: Float[Array, "parameter parameter"]
    extra: Any


def newton(
    improve: Callable[[Vector, Local, Array], Local],
    blank: Local,
    start: Vector,
    bounds: tuple[Vector, Vector],
    tolerance: Any,
    max_steps: Any,
) -> tuple[Vector, Local, Array]:
    """Levenberg-Marquardt steps within bounds, in coordinates where 1 is a large step; pure JAX.

    Args:
        improve: Gives the `Local` at a point if its loss is below that of the second argument,
            and otherwise that argument, so that a rejected step need not pay for derivatives.
            The third counts the calls so far.
        blank: Zeros, with an infinite loss.
        max_steps: The most calls of `improve`. The first is at `start`.

    Returns:
        The best point, its `Local`, and whether the run settled: two steps in a row, or one
        that was hardly damped, promised less than `tolerance`.
    """
    lower, upper = bounds

    def step(carry: tuple) -> tuple:
        point, here, move, promised, damping, quiet, steps = carry
        there = improve(point + move, here, steps)
        gain = here.loss - there.loss
        point = jnp.where(gain > 0, point + move, point)
        factor = jnp.where(gain > 0.6 * promised, 0.25, jnp.where(gain > 0.2 * promised, 1.0, 6.0))
        damping = jnp.maximum(damping * factor, 1e-4)

        gradient = there.gradient
        free = jnp.where(gradient > 0, point > lower, point < upper)
        curvature = there.curvature * jnp.outer(free, free)
        # The gradient's own size on the diagonal keeps a flat direction's step near 1.
        ridge = damping * (1 + jnp.abs(gradient) + 0.01 * curvature.diagonal())
        ridge += 0.3 * jnp.abs(gradient)
        root = jax.lax.linalg.cholesky(curvature + jnp.diag(ridge), symmetrize_input=False)
        move = -cho_solve((root, True), gradient * free)
        promised = -move @ (gradient + 0.5 * curvature @ move)
        quiet = jnp.where(promised < tolerance, quiet + 1 + (damping < 0.1), 0)
        move = jnp.clip(point + move, lower, upper) - point
        return point, there, move, promised, damping, quiet, steps + 1

    def going(carry: tuple) -> Array:
        here, quiet, steps = carry[1], carry[5], carry[6]
        return (steps == 0) | ((quiet < 2) & (steps < max_steps) & jnp.isfinite(here.loss))

    zero = jnp.zeros((), start.dtype)
    first = (start, blank, jnp.zeros_like(start), zero, zero + 0.4, 0, 0)
    point, best, *_, quiet, steps = jax.lax.while_loop(going, step, first)
    return point, best, (quiet >= 2) & (steps < max_steps) & jnp.isfinite(best.loss)
