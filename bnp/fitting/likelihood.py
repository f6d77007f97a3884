"""The likelihood that follows from `Model.predict`; pure JAX."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from bnp.fitting.model import Model
from bnp.fitting.parameters import Layout
from bnp.fitting.people import Trials, over_people
from bnp.optimize import Box, Vector


def score(
    model: Model, layout: Layout, values: Vector, trials: Trials
) -> tuple[Float[Array, "person unit"], Array]:
    """Each unit's log likelihood, zero where it is not scored, and each row's point prediction."""

    def one(person: Trials, key: Array) -> tuple[Array, Array]:
        distribution = model.predict(layout.unpack(model, values, person), person, key)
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

    return over_people(one, trials)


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
        return -by_unit.sum() - jnp.where(counted, log_prior, 0.0).sum(), (by_unit, expected)

    def __call__(self, u: Vector) -> Array:
        return self.with_scores(u)[0]
