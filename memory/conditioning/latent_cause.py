"""Conditioning as clustering: each trial has one latent cause (Gershman & Niv 2012)."""

from functools import partial
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jaxtyping import Array, ArrayLike, Float

from bnp.fitting.model import Params, Prepared
from bnp.partitions.discrete import Bernoulli
from bnp.partitions.prior import seating
from bnp.partitions.sequential import Particles, choose
from bnp.sampling import either
from bnp.settings import setting
from memory.conditioning.one_cause import OneCauseModel, Pass, weigh_causes, with_room
from memory.conditioning.task import RESPONSE_MEANINGS

PUBLISHED_CAP = 10
_FIRST_SLOTS, _STAGES = 48, 4
_TIE = 1e-12  # So that the first of equally likely causes wins, whatever the rounding.


def local_map(
    cues: Float[Array, "trials cues"],
    outcomes: Float[Array, " trials"],
    concentration: ArrayLike = 1.0,
    stickiness: ArrayLike = 0.0,
    *,
    a: float = 1.0,
    b: float = 1.0,
    published: bool = False,
) -> Float[Array, "learners trials"]:
    """V = P(outcome | this trial's cues, earlier trials), each in its likeliest cause at the time.

    A cause has the prior weight n + stickiness × [it was the last], and a new one α. Under a
    cause, the outcome and each cue occur with their own probability, which is Beta(a, b) at
    first. A NaN outcome marks a test. There is a learner for each entry of `concentration`.

    `published` follows the authors' code: there are no more than 10 causes, and stickiness
    favours the first of them before the first trial.
    """
    rows, alpha = jnp.column_stack([outcomes, cues]), jnp.atleast_1d(concentration)

    # Learners lie along the last axis, which is four times faster than vmap over `Particles`.
    def step(state: tuple, row: Array) -> tuple[tuple, Array]:
        counts, ones, last = state
        slot = jnp.arange(len(counts))[:, None]

        def first(where: Array) -> Array:
            return jnp.where(where, slot, len(slot)).min(axis=0)

        sticky = counts + stickiness * (slot == last)
        empty = first(sticky == 0)
        alone = (empty == 0) & (last < 1)  # On the first trial, even α = 0 opens a cause.
        prior = jnp.where(slot == empty, jnp.where(alone, 1.0, alpha), sticky)
        share = 1 / (counts + a + b)
        chances = [(own + a) * share for own in ones]
        before, after = weigh_causes(prior, chances, row)
        cause, learns = first(after >= (1 - _TIE) * after.max(axis=0)), ~jnp.isnan(row[0])
        joins = (slot == cause) & learns
        ones = [own + (joins & (seen == 1)) for own, seen in zip(ones, row, strict=True)]
        expected = (before * chances[0]).sum(axis=0) / before.sum(axis=0)
        return (counts + joins, ones, jnp.where(learns, cause, last)), expected

    expected: list[Array] = []
    blank = jnp.zeros((0, len(alpha)))
    sums, last = (blank, [blank] * rows.shape[1]), jnp.full(len(alpha), 0 if published else -1)
    # With a large α every trial gets a cause of its own, so room is added in step with the trials.
    for some in jnp.array_split(rows, 1 if published else min(_STAGES, len(rows))):
        more = ((0, PUBLISHED_CAP if published else len(some)), (0, 0))
        roomier = jax.tree.map(partial(jnp.pad, pad_width=more), sums)
        (counts, ones, last), own = jax.lax.scan(step, (*roomier, last), some)
        sums, expected = (counts, ones), [*expected, own]
    return jnp.concatenate(expected).T


def filter_causes(
    cues: Float[Array, "trials cues"],
    outcomes: Float[Array, " trials"],
    key: Array,
    concentration: ArrayLike = 1.0,
    stickiness: ArrayLike = 0.0,
    *,
    a: float = 1.0,
    b: float = 1.0,
    particles: int = 100,
    published: bool = False,
) -> Float[Array, " trials"]:
    """V in the model of `local_map`, averaged over groupings of the trials by a particle filter.

    `published` follows the authors' code: there are no more than 10 causes, stickiness always
    favours the first, and V weights the particles equally however well each predicts the cues.
    """
    n, width, component = len(cues), cues.shape[1] + 1, Bernoulli(a, b)

    def step(state: tuple[Particles, Array], given: tuple) -> tuple[tuple, Pass]:
        (causes, last), (row, offset) = state, given
        sticky = causes.counts + stickiness * (jnp.arange(causes.counts.shape[1]) == last[:, None])
        prior = seating(sticky, jnp.where(sticky.any(axis=1), concentration, 1.0))
        ones = jnp.moveaxis(causes.statistics[..., :width], -1, 0)
        chances = (ones + a) / (causes.counts + a + b)
        before, after = weigh_causes(prior / prior.sum(axis=1, keepdims=True), chances, row)
        if published:
            before /= before.sum(axis=1, keepdims=True)
        parents, labels = choose(jnp.log(after), offset)
        learned = causes.joined(parents, labels, component.statistics(row))
        latest = last if published else labels.astype(last.dtype)
        expected = (before * chances[0]).sum() / before.sum()
        state = either(jnp.isnan(row[0]), state, (learned, latest))
        return state, (expected, causes.counts[:, -1].any())

    def run(slots: int, outcomes: Array) -> Pass:
        rows = jnp.column_stack([outcomes, cues])
        last = jnp.full(particles, 0 if published else -1)
        start = (Particles.empty(component, width, particles, slots), last)
        expected, full = jax.lax.scan(step, start, (rows, jax.random.uniform(key, (n,))))[1]
        return expected, full.any()

    return run(PUBLISHED_CAP, outcomes)[0] if published else with_room(run, outcomes, _FIRST_SLOTS)


class LatentCause(OneCauseModel):
    """The learner groups trials by their latent cause, and expects what that cause has brought.

    Causes follow a Chinese restaurant process, and each has its own probability of the outcome
    and of every cue, so an absent cue is evidence too. The response is normal about
    baseline + gain × P(outcome | cues).
    """

    a: float = setting(1.0, "a new cause's prior count of each feature's presence", gt=0)
    b: float = setting(1.0, "a new cause's prior count of each feature's absence", gt=0)
    conventions: Literal["correct", "published"] = setting(
        "correct", "published follows the authors' code, with its cap of 10 causes"
    )

    citation: ClassVar[str] = (
        "Gershman & Niv (2012), Learning & Behavior; Gershman & Hartley (2015), Learning & "
        "Behavior 43, 243-250."
    )
    meanings: ClassVar[dict[str, str]] = {
        "concentration": "α, the prior weight of a new cause; 0 means a single cause",
        "stickiness": "the extra prior weight of the last trial's cause",
        **RESPONSE_MEANINGS,
    }
    typical: ClassVar[dict[str, float]] = {"concentration": 1.0, "stickiness": 0.0}
    held: ClassVar[tuple[str, ...]] = ("stickiness",)
    without_gradient: ClassVar[tuple[str, ...]] = tuple(typical)

    def learning_priors(self) -> dict[str, dist.Distribution]:
        return {"concentration": dist.Uniform(0.0, 10.0), "stickiness": dist.Uniform(0.0, 10.0)}

    def expectations(self, params: Params, prepared: Prepared, key: Array) -> Array:
        points = {name: jnp.atleast_1d(params[name]) for name in self.typical}
        return self.expectations_at(points, prepared, key)[0]

    def expectations_at(self, points: Params, prepared: Prepared, key: Array) -> Array:
        values = jax.lax.stop_gradient((points["concentration"], points["stickiness"]))
        cues, outcomes = prepared["cues"], prepared["outcome"]
        published = self.conventions == "published"
        options: dict[str, Any] = {"a": self.a, "b": self.b, "published": published}
        if self.particles == 1:
            return local_map(cues, outcomes, *values, **options)
        options["particles"] = self.particles
        return jax.vmap(lambda a, s: filter_causes(cues, outcomes, key, a, s, **options))(*values)
