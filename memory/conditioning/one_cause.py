"""What learners that give each trial one latent cause share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bnp.fitting.model import Params, Prepared, ProfiledModel
from bnp.fitting.people import Trials, over_people
from bnp.io.schema import Column
from bnp.settings import setting
from memory.conditioning.task import GAIN, NOISE, ConditioningModel, binary_outcome

_BATCH = 25

Pass = tuple[Float[Array, " trials"], Bool[Array, ""]]


def weigh_causes(prior: Array, chances: Iterable[Array], row: Array) -> tuple[Array, Array]:
    """Each cause's prior times its likelihood of the cues, and of the cues and the outcome.

    `row` holds the outcome and then the cues, with NaN for one that is not observed. `chances`
    has, for each of those, every cause's probability that it is 1.
    """
    weights = prior
    factors = [
        jnp.where(seen == 1, chance, jnp.where(seen == 0, 1 - chance, 1.0))
        for seen, chance in zip(row, chances, strict=True)
    ]
    for factor in factors[1:]:
        weights *= factor
    return weights, weights * factors[0]


def with_room(
    run: Callable[[int, Array], Pass], outcomes: Float[Array, " trials"], first: int
) -> Float[Array, " trials"]:
    """`run(first, outcomes)` or, if that runs out of slots, the same with a slot for each trial."""
    most = len(outcomes)
    if most <= 1.5 * first:
        return run(most, outcomes)[0]

    def again(tried: Pass) -> Pass:
        # Depending on `tried` keeps the compiler from moving this work out of the loop.
        return run(most, jnp.where(tried[1], outcomes, 0))[0], jnp.array(False)

    # Under vmap a loop is skipped when no one needs it, where a cond would run both branches.
    return jax.lax.while_loop(lambda tried: tried[1], again, run(first, outcomes))[0]


class OneCauseModel(ConditioningModel, ProfiledModel):
    """V jumps wherever a change of parameter gives some trial another cause, so fits use a grid."""

    particles: int = setting(1, "1 for local MAP, or more for a particle filter", ge=1, le=100_000)

    own_columns: ClassVar[tuple[Column, ...]] = (binary_outcome(),)

    @property
    def scan_points(self) -> int:
        # A finer grid would only follow a particle filter's noise.
        return 512 if self.particles == 1 else 32

    def expectations_at(
        self, points: Params, prepared: Prepared, key: Array
    ) -> Float[Array, "points trials"]:
        """`expectations` at several values of the parameters."""
        return jax.vmap(lambda params: self.expectations(params, prepared, key))(points)

    def profile(
        self, values: Mapping[str, np.ndarray], people: Trials
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        scored = people["answered"]
        expected = self.at_points(values, people)[:, scored]
        response, log_likelihood = _least_squares(expected, people["response"][scored], values)
        return {**values, **response}, log_likelihood

    def knowing(self, values: Mapping[str, float], people: Trials) -> Trials:
        (expected,) = self.at_points({name: np.array([v]) for name, v in values.items()}, people)
        return replace(people, rows=people.rows | {"expectation": expected})

    def at_points(
        self, values: Mapping[str, np.ndarray], people: Trials
    ) -> Float[np.ndarray, "points people trials"]:
        """V at each point of a grid, which has an array for each parameter. Host code."""
        size, batch = len(values["concentration"]), _BATCH if self.particles == 1 else 1
        batches = [
            _over_points(self, {name: values[name][points % size] for name in self.typical}, people)
            for points in np.arange(-(-size // batch) * batch).reshape(-1, batch)
        ]
        return np.concatenate(batches)[:size]


@eqx.filter_jit
def _over_points(model: OneCauseModel, points: Any, people: Trials) -> Array:
    return over_people(partial(model.expectations_at, points), people).swapaxes(0, 1)


def _least_squares(
    expected: Float[np.ndarray, "points trials"],
    responses: Float[np.ndarray, " trials"],
    values: Mapping[str, np.ndarray],
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The likeliest of the response rule's parameters that are NaN, and the log likelihood."""

    def or_else(name: str, best: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values[name]), best, values[name])

    means = expected.mean(axis=1)
    x = expected - np.where(np.isnan(values["baseline"]), means, 0)[:, None]
    y = responses - or_else("baseline", responses.mean())[:, None]
    slope = (x * y).sum(axis=1) / np.maximum((x * x).sum(axis=1), np.finfo(float).eps)
    gain = or_else("gain", slope.clip(GAIN.low, GAIN.high))
    baseline = or_else("baseline", responses.mean() - gain * means)
    error = np.mean((y - gain[:, None] * x) ** 2, axis=1)
    noise = or_else("noise", np.sqrt(error).clip(NOISE.low, NOISE.high))
    log_likelihood = -len(responses) / 2 * (error / noise**2 + np.log(2 * np.pi * noise**2))
    return {"gain": gain, "noise": noise, "baseline": baseline}, log_likelihood
