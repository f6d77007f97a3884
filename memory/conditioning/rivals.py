"""Elemental learners, for which a compound predicts the sum of its cues' weights."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jaxtyping import Array, ArrayLike, Float

from bnp.fitting.model import Params, Prepared
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from memory.conditioning.task import RESPONSE_MEANINGS, ConditioningModel


def rescorla_wagner(
    cues: Float[Array, "trials cues"], outcomes: Float[Array, " trials"], rate: ArrayLike
) -> Float[Array, " trials"]:
    """V = w·x on each trial, after which w gains rate × (outcome − V) x. NaN marks a test."""

    def step(weights: Array, trial: tuple[Array, ...]) -> tuple[Array, Array]:
        shown, outcome, own_rate = trial
        expected = weights @ shown
        error = ~jnp.isnan(outcome) * (jnp.nan_to_num(outcome) - expected)
        return weights + own_rate * error * shown, expected

    trials = (jnp.nan_to_num(cues), *jnp.broadcast_arrays(outcomes, rate))
    return jax.lax.scan(step, jnp.zeros(cues.shape[1]), trials)[1]


def kalman_filter(
    cues: Float[Array, "trials cues"],
    outcomes: Float[Array, " trials"],
    drift: ArrayLike,
    outcome_variance: ArrayLike,
) -> Float[Array, " trials"]:
    """E[w·x | earlier trials], where the outcome is N(w·x, outcome_variance).

    The weights start as N(0, I), and take a step N(0, drift × I) after each trial that is not a
    test. NaN marks a test.
    """
    identity = jnp.eye(cues.shape[1])

    def step(belief: tuple[Array, Array], trial: tuple[Array, ...]) -> tuple[tuple, Array]:
        (mean, covariance), (shown, outcome, wander, noise) = belief, trial
        learns, expected, shared = ~jnp.isnan(outcome), mean @ shown, covariance @ shown
        rates = learns * shared / (shown @ shared + noise)
        mean += rates * (jnp.nan_to_num(outcome) - expected)
        return (mean, covariance - jnp.outer(rates, shared) + learns * wander * identity), expected

    start = (jnp.zeros(cues.shape[1]), identity)
    trials = (jnp.nan_to_num(cues), *jnp.broadcast_arrays(outcomes, drift, outcome_variance))
    return jax.lax.scan(step, start, trials)[1]


class RescorlaWagner(ConditioningModel):
    """The cues that are present share one prediction error, and each learns from it at one rate.

    The response is normal about baseline + gain × the sum of their weights.
    """

    citation: ClassVar[str] = "Rescorla & Wagner (1972), in Classical Conditioning II."
    meanings: ClassVar[dict[str, str]] = {"rate": "the learning rate", **RESPONSE_MEANINGS}
    typical: ClassVar[dict[str, float]] = {"rate": 0.2}
    by_trial: ClassVar[tuple[str, ...]] = tuple(typical)

    def learning_priors(self) -> dict[str, dist.Distribution]:
        return {"rate": BoundedNormal(0.2, 0.3, 0.0, 1.0)}

    def expectations(self, params: Params, prepared: Prepared, key: Array) -> Array:
        return rescorla_wagner(prepared["cues"], prepared["outcome"], params["rate"])


class KalmanFilter(ConditioningModel):
    """Bayesian learning of weights that drift, in which uncertainty sets each cue's rate.

    The weights start as N(0, 1). The response is normal about baseline + gain × the sum of the
    mean weights of the cues that are present.
    """

    citation: ClassVar[str] = "Dayan & Kakade (2001), Advances in NIPS 13."
    meanings: ClassVar[dict[str, str]] = {
        "drift": "the variance of a weight's step from one trial to the next",
        "outcome_variance": "the variance of the outcome, given the weights",
        **RESPONSE_MEANINGS,
    }
    typical: ClassVar[dict[str, float]] = {"drift": 0.01, "outcome_variance": 1.0}
    by_trial: ClassVar[tuple[str, ...]] = tuple(typical)

    def learning_priors(self) -> dict[str, dist.Distribution]:
        return {
            "drift": BoundedLogNormal(0.02, 1.5, 1e-6, 100.0),
            "outcome_variance": BoundedLogNormal(1.0, 1.0, 1e-3, 1e3),
        }

    def expectations(self, params: Params, prepared: Prepared, key: Array) -> Array:
        return kalman_filter(
            prepared["cues"], prepared["outcome"], params["drift"], params["outcome_variance"]
        )
