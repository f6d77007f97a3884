"""The programs that fit a `StagedModel`; pure JAX. Each gives the loss of every fold at once."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bnp.fitting.model import StagedModel
from bnp.fitting.parameters import Layout
from bnp.fitting.people import Trials, over_people
from bnp.optimize import Box, Local, Vector, newton

# On a CPU, short loops over rows gain from wide vectors, and nothing from slower compilation.
_SHORT_LOOPS = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}


class Axes(NamedTuple):
    """Coordinates z in which 1 is a large step: logarithms, for values that cannot be negative.

    A parameter that can be 0 is shifted by a little first.
    """

    logged: Any
    shift: Any
    scale: Any
    least: Any
    most: Any

    @classmethod
    def of(cls, box: Box) -> "Axes":
        """For the same bounds, which it keeps values just inside."""
        shift = np.where(box.lower == 0, 0.02 * box.scale, 0.0)
        inset = 1e-9 * np.where(box.lower > 0, box.lower, box.scale)
        return cls(box.lower >= 0, shift, box.scale, box.lower + inset, box.upper - inset)

    def values(self, z: Any, xp: Any = np) -> Any:
        """The parameters at `z`, by NumPy or by JAX."""
        grown = xp.exp(xp.where(self.logged, z, 0.0)) - self.shift
        return xp.where(self.logged, grown, z * self.scale)

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `values`."""
        logs = np.log(np.where(self.logged, values + self.shift, 1.0))
        return np.where(self.logged, logs, values / self.scale)

    def slope(self, values: Any, xp: Any = np) -> Any:
        """The derivative of each value by its coordinate."""
        return xp.where(self.logged, values + self.shift, self.scale)


@dataclass(frozen=True)
class Stages:
    """What a program depends on. `moving` lists the entries that anyone has estimated."""

    model: StagedModel
    layout: Layout
    moving: tuple[int, ...]


class Folded(NamedTuple):
    """A group's trials, and for each fold the weight of each trial and of each entry's prior."""

    trials: Trials
    weights: Any
    prior_weights: Any
    axes: Axes


class Descent(NamedTuple):
    """Where a run ended, every fold's loss and gradient there, and its own curvature."""

    point: Any
    losses: Any
    gradients: Any
    curvature: Any
    settled: Any


def screen(stages: Stages, folded: Folded, points: Float[Array, "belief point entry"]) -> Array:
    """The losses (belief, point, fold). The points of a row share their `lasting` parameters."""
    model, layout = stages.model, stages.layout

    def believe(values: Vector, person: Trials, key: Array) -> Any:
        return model.believe(layout.params(values, person.levels), person)

    def score(values: Vector, person: Trials, key: Array, beliefs: Any) -> Array:
        return _scores(model, layout.params(values, person.levels), beliefs, person)

    def row(values: Array) -> Array:
        beliefs = over_people(partial(believe, values[0]), folded.trials)
        scores = jax.lax.map(
            lambda own: over_people(partial(score, own), folded.trials, beliefs).ravel(), values
        )
        priors = jax.vmap(partial(_log_prior, stages, folded))(values)
        return -scores @ folded.weights.T - priors @ folded.prior_weights.T

    return jax.lax.map(row, folded.axes.values(points, jnp))


@partial(jax.jit, static_argnums=0, compiler_options=_SHORT_LOOPS)
def descend(
    stages: Stages,
    folded: Folded,
    fold: Any,
    start: Vector,
    known: Any,
    bounds: Any,
    stop: tuple[Any, Any],
) -> Descent:
    """Damped Newton steps on one fold's loss.

    Far from an optimum, the curvature comes from the outer products of the trials' scores (Berndt,
    Hall, Hall & Hausman 1974). Near one, BFGS takes over, from `known` if that is not zero.
    `stop` has the tolerance and the most steps.
    """
    weights, prior_weights = folded.weights[fold], folded.prior_weights[fold]

    def improve(point: Vector, here: Local, steps: Array) -> Local:
        values = folded.axes.values(point, jnp)
        slope = folded.axes.slope(values, jnp)
        scores, slopes = over_people(partial(_with_slopes, stages, values), folded.trials)
        slopes = slopes.reshape(len(weights), -1) * slope
        priors, prior_slopes = jax.jvp(partial(_log_prior, stages, folded), (values,), (slope,))
        losses = -folded.weights @ scores.ravel() - folded.prior_weights @ priors
        gradients = -folded.weights @ slopes - folded.prior_weights * prior_slopes
        gradient = gradients[fold]
        centred = slopes - weights @ slopes / weights.sum()
        outer = (weights * centred.T) @ centred + jnp.diag(0.5 * prior_weights + 1e-6)
        near = jnp.where(steps > 0, here.loss - losses[fold] < 1, known.any())
        curvature = jnp.where(near, here.curvature, outer)
        corrected = _secant(curvature, point - here.extra[0], gradient - here.gradient)
        curvature = jnp.where(jnp.isfinite(corrected).all(), corrected, curvature)
        there = Local(losses[fold], gradient, curvature, (point, losses, gradients))
        better = (there.loss < here.loss) & jnp.isfinite(gradient).all()
        return jax.tree.map(lambda new, old: jnp.where(better, new, old), there, here)

    nowhere, zeros = jnp.full(len(folded.weights), jnp.inf), jnp.zeros_like(start)
    blank = Local(nowhere[0], zeros, known, (start, nowhere, jnp.zeros_like(folded.prior_weights)))
    point, best, settled = newton(improve, blank, start, tuple(bounds), *stop)
    _, losses, gradients = best.extra
    return Descent(point, losses, gradients, best.curvature, settled)


def _secant(curvature: Array, move: Vector, change: Vector) -> Array:
    """The BFGS update, with Powell's damping to keep it positive. NaN if there was no move."""
    bent = curvature @ move
    expected, found = bent @ move, change @ move
    share = jnp.where(found < 0.2 * expected, 0.8 * expected / (expected - found), 1.0)
    change = share * change + (1 - share) * bent
    return (
        curvature + jnp.outer(change, change) / (change @ move) - jnp.outer(bent, bent) / expected
    )


def _scores(model: StagedModel, params: Any, beliefs: Any, person: Trials) -> Array:
    log_prob = model.decide(params, beliefs, person).log_prob(person["response"])
    return jnp.where(person["answered"], log_prob, 0.0)


def _log_prior(stages: Stages, folded: Folded, values: Vector) -> Vector:
    """Zero for a held entry, whose value may be one that its prior rules out."""
    densities = stages.layout.log_prior(stages.model, values)
    return jnp.where(folded.prior_weights.any(axis=0), densities, 0.0)


def _with_slopes(stages: Stages, values: Vector, person: Trials, key: Array) -> tuple[Array, Array]:
    """Each trial's score, and its derivatives (trial, entry).

    Those of the beliefs' parameters go forward. For the others, each trial gets a copy of its own,
    so one pass backward gives every trial's.
    """
    model, layout = stages.model, stages.layout
    lasting = [entry for entry in stages.moving if layout.owners[entry] in model.lasting()]
    params = layout.params(values, person.levels)
    quick = {layout.owners[entry] for entry in stages.moving if entry not in lasting}
    copies = {name: jnp.broadcast_to(params[name], person["real"].shape) for name in quick}

    def through_beliefs(own: Vector) -> tuple[Array, Any]:
        moved = layout.params(values.at[np.array(lasting, int)].set(own), person.levels)
        changed = {layout.owners[entry]: moved[layout.owners[entry]] for entry in lasting}
        beliefs = model.believe(params | changed, person)
        return _scores(model, params | changed | copies, beliefs, person), beliefs

    if len(lasting) == 1:
        # XLA sums far more slowly beside the axis of length 1 that jacfwd would add.
        own = values[np.array(lasting)]
        _, slope, beliefs = jax.jvp(through_beliefs, (own,), (jnp.ones(1),), has_aux=True)
        forward = slope[:, None]
    elif lasting:
        forward, beliefs = jax.jacfwd(through_beliefs, has_aux=True)(values[np.array(lasting)])
    else:
        beliefs = model.believe(params, person)
    scores, backward = jax.vjp(lambda own: _scores(model, params | own, beliefs, person), copies)
    (by_name,) = backward(jnp.ones_like(scores))

    def column(entry: int, name: str) -> Array:
        if entry not in stages.moving:
            return jnp.zeros_like(scores)
        if entry in lasting:
            return forward[:, lasting.index(entry)]
        return by_name[name] * (person.levels.get(name, 0) == entry - layout.owners.index(name))

    return scores, jnp.stack([column(*pair) for pair in enumerate(layout.owners)], axis=1)
