"""Latent causes whose prior weight fades with time, which gives spontaneous recovery."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Array, ArrayLike, Bool, Float

from bnp.fitting.model import Params, Prepared, Tables
from bnp.io.schema import Column
from bnp.io.tables import refuse_rows
from bnp.partitions.prior import seating
from bnp.partitions.sequential import choose
from bnp.sampling import either
from bnp.settings import setting
from memory.conditioning.one_cause import OneCauseModel, Pass, weigh_causes, with_room
from memory.conditioning.task import RESPONSE_MEANINGS, binary_outcome

_FIRST_SLOTS = 28
_FIRST_OUTCOME_CHANCE, _FIRST_CUE_CHANCE = 0.05, 0.5


class _Memory(NamedTuple):
    opened: Bool[Array, "particles slots"]
    recency: Float[Array, "particles slots"]
    chances: Float[Array, "particles features slots"]
    log_joint: Float[Array, " particles"]

    def of(self, parents: Array) -> "_Memory":
        return jax.tree.map(lambda part: part[parents], self)


def timed_latent_cause(
    cues: Float[Array, "trials cues"],
    outcomes: Float[Array, " trials"],
    hours: Float[Array, " trials"],
    key: Array,
    concentration: ArrayLike = 0.2,
    decay: ArrayLike = 0.1,
    *,
    floor: float = 0.1,
    rate: float = 0.2,
    outcome_rate: float = 0.4,
    consolidation: float = 24.0,
    particles: int = 100,
) -> Float[Array, " trials"]:
    """V = P(outcome | this trial's cues, earlier trials). A NaN outcome marks a test.

    A cause has the prior weight floor + Σ exp(−decay × hours since each of its trials), and a new
    one α. Its probabilities start at 0.05 for the outcome and 0.5 for a cue, and follow a delta
    rule, at `outcome_rate` for an outcome that occurs and otherwise at `rate`. After a gap of
    `consolidation` hours, only the likeliest of the particles' histories is kept.
    """
    is_outcome = jnp.arange(cues.shape[1] + 1) == 0
    offsets = None if particles == 1 else jax.random.uniform(key, (len(cues),))

    def step(state: tuple[_Memory, Array], given: tuple) -> tuple[tuple, Pass]:
        (memory, then), (row, now, offset) = state, given
        kept = jnp.where(
            now - then >= consolidation, memory.log_joint.argmax(), jnp.arange(particles)
        )
        memory = memory.of(kept)
        memory = memory._replace(recency=memory.recency * jnp.exp((then - now) * decay))
        new = jnp.where(memory.opened.any(axis=1), concentration, 1.0)
        prior = seating(memory.recency + floor * memory.opened, new)
        prior /= prior.sum(axis=1, keepdims=True)
        before, after = weigh_causes(prior, memory.chances.swapaxes(0, 1), row)
        expected = (before * memory.chances[:, 0]).sum() / before.sum()

        parents, labels = choose(jnp.log(after), offset)
        old, chosen = memory.of(parents), jnp.arange(after.shape[1]) == labels[:, None]
        rates = jnp.where(is_outcome & (row == 1), outcome_rate, rate)[:, None] * chosen[:, None]
        learned = _Memory(
            old.opened | chosen,
            old.recency + chosen,
            old.chances + rates * (jnp.nan_to_num(row)[:, None] - old.chances),
            old.log_joint + jnp.log(after[parents, labels]),
        )
        state = either(jnp.isnan(row[0]), state, (learned, now))
        return state, (expected, memory.opened[:, -1].any())

    def run(slots: int, outcomes: Array) -> Pass:
        rows = jnp.column_stack([outcomes, cues])
        first = jnp.where(is_outcome, _FIRST_OUTCOME_CHANCE, _FIRST_CUE_CHANCE)[:, None]
        blank, chances = jnp.zeros((particles, slots)), first * jnp.ones((particles, 1, slots))
        start = _Memory(blank > 0, blank, chances, blank[:, 0])
        expected, full = jax.lax.scan(step, (start, hours[0]), (rows, hours, offsets))[1]
        return expected, full.any()

    return with_room(run, outcomes, _FIRST_SLOTS)


class TimedLatentCause(OneCauseModel):
    """A latent-cause learner that prefers recent causes, so that old ones return after a delay.

    Each cause learns by a delta rule, and a night's gap leaves only the likeliest grouping of the
    trials so far. The response is normal about baseline + gain × P(outcome | cues).
    """

    particles: int = setting(100, "the filter's particles; 1 is local MAP", ge=1, le=100_000)
    floor: float = setting(0.1, "the prior weight that a cause never loses", gt=0)
    rate: float = setting(0.2, "the learning rate of a cause's probabilities", gt=0, lt=1)
    outcome_rate: float = setting(0.4, "that rate for an outcome that occurs", gt=0, lt=1)
    consolidation: float = setting(24.0, "the gap in hours that leaves one grouping", gt=0)

    citation: ClassVar[str] = (
        "After the code at github.com/mingyus/fear-extinction-latent-cause-inference, which "
        "models the rats of Gershman, Jones, Norman, Monfils & Niv (2013)."
    )
    meanings: ClassVar[dict[str, str]] = {
        "concentration": "α, the prior weight of a new cause",
        "decay": "how fast a trial's weight fades, per hour",
        **RESPONSE_MEANINGS,
    }
    typical: ClassVar[dict[str, float]] = {"concentration": 0.2, "decay": 0.1}
    held: ClassVar[tuple[str, ...]] = ("decay",)
    without_gradient: ClassVar[tuple[str, ...]] = tuple(typical)
    own_columns: ClassVar[tuple[Column, ...]] = (
        binary_outcome(),
        Column("time", "hours since any fixed moment"),
    )

    def learning_priors(self) -> dict[str, dist.Distribution]:
        return {"concentration": dist.Uniform(0.0, 1.0), "decay": dist.Uniform(0.0, 1.0)}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        refuse_rows(
            trials.groupby("participant")["time"].diff() < 0,
            "time",
            "this is earlier than the trial before. Count hours from one moment, across days.",
        )
        return super().prepare(trials, tables)

    def expectations(self, params: Params, prepared: Prepared, key: Array) -> Array:
        return timed_latent_cause(
            prepared["cues"],
            prepared["outcome"],
            prepared["time"],
            key,
            *jax.lax.stop_gradient((params["concentration"], params["decay"])),
            floor=self.floor,
            rate=self.rate,
            outcome_rate=self.outcome_rate,
            consolidation=self.consolidation,
            particles=self.particles,
        )
