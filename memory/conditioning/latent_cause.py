"""Conditioning as clustering: each trial has one latent cause (Gershman & Niv 2012)."""

from typing import ClassVar, Literal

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
_FIRST_SLOTS = 48


def latent_cause(
    cues: Float[Array, "trials cues"],
    outcomes: Float[Array, " trials"],
    concentration: ArrayLike = 1.0,
    stickiness: ArrayLike = 0.0,
    *,
    a: float = 1.0,
    b: float = 1.0,
    particles: int = 1,
    key: Array | None = None,
    published: bool = False,
) -> Float[Array, " trials"]:
    """V = P(outcome | this trial's cues, earlier trials). A NaN outcome marks a test.

    A cause has the prior weight n + stickiness × [it was the last], and a new one α. Under a
    cause, the outcome and each cue occur with their own probability, which is Beta(a, b) at
    first. One particle is local MAP; more are a particle filter, which needs a `key`.

    `published` follows the authors' code: no more than 10 causes; stickiness favours the first
    cause before the first trial and, with several particles, throughout; and V gives the
    particles equal weight however well each predicts the cues.
    """
    if particles > 1 and key is None:
        raise ValueError("A particle filter needs a key.")
    rows, component = jnp.column_stack([outcomes, cues]), Bernoulli(a, b)
    n, width = rows.shape
    offsets = None if key is None or particles == 1 else jax.random.uniform(key, (n,))

    def step(state: tuple[Particles, Array], given: tuple) -> tuple[tuple, Pass]:
        (causes, last), (row, offset) = state, given
        sticky = causes.counts + stickiness * (jnp.arange(causes.counts.shape[1]) == last[:, None])
        prior = seating(sticky, jnp.where(sticky.any(axis=1), concentration, 1.0))
        ones = jnp.moveaxis(causes.statistics[..., :width], -1, 0)
        chances = (ones + a) / (causes.counts + a + b)
        before, after = weigh_causes(prior, chances, row)
        if published:
            before /= before.sum(axis=1, keepdims=True)
        parents, labels = choose(jnp.log(after), offset)
        learned = causes.joined(parents, labels, component.statistics(row))
        latest = last if published and particles > 1 else labels.astype(last.dtype)
        expected = (before * chances[0]).sum() / before.sum()
        state = either(jnp.isnan(row[0]), state, (learned, latest))
        return state, (expected, causes.counts[:, -1].any())

    def run(slots: int) -> Pass:
        last = jnp.full(particles, 0 if published else -1)
        start = (Particles.empty(component, width, particles, slots), last)
        expected, full = jax.lax.scan(step, start, (rows, offsets))[1]
        return expected, full.any()

    if published or particles == 1:
        # With a large α, local MAP gives every trial a cause of its own.
        return run(PUBLISHED_CAP if published else n)[0]
    return with_room(run, _FIRST_SLOTS, n)


class LatentCause(OneCauseModel):
    """The learner groups trials by their latent cause, and expects what that cause has brought.

    Causes follow a Chinese restaurant process, and each has its own probability of the outcome
    and of every cue, so an absent cue is evidence too. The response is normal about
    baseline + gain × P(outcome | cues).
    """

    particles: int = setting(1, "1 for local MAP, or more for a particle filter", ge=1, le=100_000)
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
        return latent_cause(
            prepared["cues"],
            prepared["outcome"],
            *jax.lax.stop_gradient((params["concentration"], params["stickiness"])),
            a=self.a,
            b=self.b,
            particles=self.particles,
            key=key,
            published=self.conventions == "published",
        )
