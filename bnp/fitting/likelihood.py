"""The likelihood that follows from `Model.predict`; pure JAX."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from numpyro.distributions import (
    BernoulliLogits,
    BernoulliProbs,
    CategoricalLogits,
    CategoricalProbs,
)

from bnp.fitting.model import Model, Params
from bnp.fitting.parameters import Layout
from bnp.fitting.people import Trials, over_people
from bnp.optimize import Box, Vector


def score(
    model: Model, layout: Layout, values: Any, trials: Trials
) -> tuple[Float[Array, "person unit"], Array]:
    """Each unit's log likelihood, zero where it is not scored, and each row's point prediction."""

    def one(person: Trials, key: Array, params: Params) -> tuple[Array, Array]:
        distribution = model.predict(params, person, key)
        answered = person["answered"]
        log_prob = distribution.log_prob(person["response"])
        if log_prob.shape not in (answered.shape, answered.shape[:1]):
            raise TypeError(
                f"{type(model).__name__}.predict scores the shape {log_prob.shape}, "
                f"but the responses have the shape {answered.shape}."
            )
        scored = answered if log_prob.shape == answered.shape else answered.any(axis=1)
        by_unit = jnp.where(scored, log_prob, 0.0).reshape(len(answered), -1).sum(axis=1)
        try:
            expected = jnp.broadcast_to(model.expected(distribution), answered.shape)
        except NotImplementedError:
            expected = jnp.full(answered.shape, jnp.nan)
        return by_unit, expected

    return _each_person(one, layout, values, trials)


def respond(model: Model, layout: Layout, values: Vector, trials: Trials, number: Any = 0) -> Array:
    """Simulated responses in the shape of the trials. Each `number` gives others."""

    def one(person: Trials, key: Array, params: Params) -> Array:
        # Apart from `key`, so that a fit with the same seed does not know the responses' noise.
        draw = jax.random.fold_in(key, jnp.uint32(2**31) + jnp.uint32(number))
        return model.sample(params, person, key, draw)

    return _each_person(one, layout, values, trials)


@eqx.filter_jit
def replicates(model: Model, layout: Layout, draws: Any, trials: Trials, first: Any = 1) -> Array:
    """Responses for each of some draws of the values, with their own noise from `first` on."""
    numbers = first + jnp.arange(len(draws))
    return jax.lax.map(lambda own: respond(model, layout, own[0], trials, own[1]), (draws, numbers))


def response_support(model: Model, layout: Layout, values: Any, trials: Trials) -> dict[str, int]:
    """Whether scores are probabilities or densities, and among how many options if a choice."""
    found = {}

    def note(person: Trials, key: Array, params: Params) -> Array:
        distribution = model.predict(params, person, key)
        distribution = getattr(distribution, "trials", distribution)
        found["discrete"] = int(getattr(distribution.support, "is_discrete", False) is True)
        found["n_options"] = 2 * isinstance(distribution, BernoulliProbs | BernoulliLogits)
        if isinstance(distribution, CategoricalProbs | CategoricalLogits):
            found["n_options"] = distribution.probs.shape[-1]
        found["n_options"] = getattr(distribution, "n_options", found["n_options"])
        return person["real"]

    jax.eval_shape(lambda: _each_person(note, layout, jnp.asarray(values), trials))
    return found


def _each_person(function: Any, layout: Layout, values: Array, trials: Trials) -> Any:
    """`values` has the shape (entry,) for all, or (person, entry)."""

    def one(person: Trials, key: Array, own: Array) -> Any:
        return layout.apply(partial(function, person, key), own, person)

    each = jnp.broadcast_to(values, (len(trials.seed), len(layout.owners)))
    return over_people(one, trials, each)


class Objective(eqx.Module):
    """Minus the log likelihood, or log posterior density, in the coordinates of `box`.

    `held` is NaN for an entry that is estimated, and `prior_weight` is 0 or 1. Both are data,
    so one program serves every participant and both methods.
    """

    model: Model
    layout: Layout = eqx.field(static=True)
    box: Box
    held: Any
    prior_weight: Any
    trials: Trials

    def values(self, u: Vector) -> Vector:
        """The parameters at `u`."""
        return jnp.where(jnp.isnan(self.held), self.box.values(u), self.held)

    def with_scores(self, u: Vector) -> tuple[Array, tuple[Array, Array]]:
        """The loss, with what `score` gives."""
        by_unit, expected = score(self.model, self.layout, self.values(u), self.trials)
        log_prior = self.layout.log_prior(self.model, self.box.values(u))
        counted = jnp.isnan(self.held) & (self.prior_weight > 0)
        fitted = jnp.where(
            self.trials.scored.reshape(*by_unit.shape, -1).any(axis=-1), by_unit, 0.0
        )
        return -fitted.sum() - jnp.where(counted, log_prior, 0.0).sum(), (by_unit, expected)

    def __call__(self, u: Vector) -> Array:
        return self.with_scores(u)[0]
