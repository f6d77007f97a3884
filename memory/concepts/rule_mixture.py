"""The answers of a person who holds one of many rules; pure JAX."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
from numpyro.distributions import Distribution, constraints


class Responses(NamedTuple):
    """How a rule becomes an answer. That depends on whether it `fits` the examples so far.

    Attributes:
        answers: What each rule gives.
        followed: The probability of giving that answer because of the rule.
        other: The probability of giving each answer for any other reason.
    """

    answers: Int[Array, "trial rule"]
    fits: Bool[Array, "trial rule"]
    followed: Float[Array, "trial fit"]
    other: Float[Array, "trial fit answer"]

    def by_rule(self, given: Array, scale: Callable[[Array], Array]) -> Float[Array, "trial rule"]:
        """scale(p(the given answer | each rule)). There are only four values a trial to scale."""
        chosen = given[:, None] == jnp.arange(self.other.shape[-1])
        missed = (self.other * chosen[:, None]).sum(axis=-1)
        hit, miss = (
            jnp.where(self.fits, p[:, 1:], p[:, :1])
            for p in map(scale, (missed + self.followed, missed))
        )
        return jnp.where(self.answers == given[:, None], hit, miss)

    def sample(self, rule: Int[Array, " trial"], key: Array) -> Array:
        """An answer on each trial, under that trial's rule."""
        rows = jnp.arange(len(rule))
        fit, answer = self.fits[rows, rule].astype(int), self.answers[rows, rule]
        chances = self.other[rows, fit].at[rows, answer].add(self.followed[rows, fit])
        return jax.random.categorical(key, jnp.log(chances))


class RuleMixture(Distribution):
    """Answers under beliefs (trial, rule), for a batch of `length` whose end is padding.

    Only the answer that is scored is summed over the rules, and not every possible one.
    """

    support = constraints.nonnegative_integer
    pytree_data_fields = ("beliefs", "responses")

    def __init__(self, beliefs: Array, responses: Responses, length: int) -> None:
        self.beliefs, self.responses = beliefs, responses
        super().__init__((length,), validate_args=False)

    def log_prob(self, value: Array) -> Array:
        each = self.responses.by_rule(value[: len(self.beliefs)], jnp.asarray)
        return padded(jnp.log((self.beliefs * each).sum(axis=1)), *self.batch_shape)

    @property
    def mean(self) -> Array:
        answers, fits, followed, other = self.responses
        rest = other @ jnp.arange(other.shape[-1])
        fitting, not_fitting = (followed[:, f, None] * answers + rest[:, f, None] for f in (1, 0))
        each = jnp.where(fits, fitting, not_fitting)
        return padded((self.beliefs * each).sum(axis=1), *self.batch_shape)


def padded(values: Array, length: int) -> Array:
    """With zeros up to `length`."""
    return jnp.pad(values, (0, length - len(values)))
