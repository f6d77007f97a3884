"""Several latent causes a trial (Soto, Gershman & Niv 2014): the density, and a sampler for it.

The causes' weights and regions are integrated out, so a state says only which cause gave each
stimulus, and which causes were active without giving any.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from bnp.features.distributions import log_patterns
from bnp.sampling import either, pick

_SILENT_MOVES = 0.15


class World(NamedTuple):
    """The learner's assumptions. `regions` is what `log_region_evidence` gives.

    Causes follow an IBP with this `concentration`. An active one emits with the probability
    `emission`, and then stops after each stimulus with the probability `stopping`. The outcome is
    normal about the sum of the active causes' weights, which are N(weight_mean, 1).
    """

    regions: Float[ArrayLike, "subsets stimuli"]
    concentration: ArrayLike = 5.0
    emission: ArrayLike = 0.99
    stopping: ArrayLike = 0.9
    weight_mean: ArrayLike = 0.0
    outcome_variance: ArrayLike = 0.01


class Experience(NamedTuple):
    """The first `n` rows are trials, and the others are blank. An unknown outcome is NaN."""

    shown: Bool[Array, "rows cues"]
    outcomes: Float[Array, " rows"]
    n: Int[Array, ""]


class Causes(NamedTuple):
    """The slot of the cause behind each cue that is shown, and the active causes with no cue."""

    sources: Int[Array, "rows cues"]
    silent: Bool[Array, "rows slots"]


class Assessment(NamedTuple):
    """A state's log density up to a constant, the last trial's mean outcome, and slots in use."""

    log_density: Float[Array, ""]
    expected: Float[Array, ""]
    used: Bool[Array, " slots"]


def assess(world: World, seen: Experience, causes: Causes) -> Assessment:
    """log p(causes, stimuli, outcomes), spread evenly over the ways to put the causes in slots.

    A trial's stimuli have no order, so a cause that emits j of them contributes j! p(j).
    """
    (_, cues), slots = seen.shown.shape, causes.silent.shape[1]
    emits = _emits(seen, causes)
    emitted = jnp.asarray(sum(emits))
    subsets = sum(one.any(axis=0) * 2**cue for cue, one in enumerate(emits))
    active = ((emitted > 0) | causes.silent).astype(float)
    counts = active.sum(axis=0)
    number = (counts > 0).sum()
    prior = log_patterns(counts, seen.n) + number * jnp.log(world.concentration)
    prior += gammaln(slots - number + 1.0)

    sizes = np.arange(1, cues + 1)
    by_size = np.cumsum(np.log(sizes)) + (sizes - 1) * jnp.log(1 - world.stopping)
    by_size = jnp.append(0.0, by_size + jnp.log(world.emission * world.stopping))
    # A cause cannot both emit and be silent.
    silence = jnp.where(emitted > 0, -jnp.inf, jnp.log(1 - world.emission))
    stimuli = jnp.where(causes.silent, silence, by_size[emitted]).sum()
    stimuli += jnp.asarray(world.regions)[subsets, emitted.sum(axis=0)].sum()

    outcomes, expected = _regress(world, seen, active)
    return Assessment(prior + stimuli + outcomes, expected, counts > 0)


def _regress(world: World, seen: Experience, active: Array) -> tuple[Array, Array]:
    """log p(outcomes | active causes) up to a constant, and the last trial's mean outcome."""
    slots, last = active.shape[1], active[seen.n - 1]
    residuals = jnp.nan_to_num(seen.outcomes) - world.weight_mean * active.sum(axis=1)
    both = jnp.column_stack([active, residuals]) * ~jnp.isnan(seen.outcomes)[:, None]
    # Bordering the weights' precision makes one factorisation give the fit and the forecast.
    gram = jnp.pad(both.T @ both / world.outcome_variance, (0, 1)) + jnp.eye(slots + 2)
    gram = gram.at[-1, :slots].set(last).at[-1, -1].set(1e30)
    root = jax.lax.linalg.cholesky(gram, symmetrize_input=False)
    log_evidence = -jnp.log(root.diagonal()[:slots].prod()) - root[slots, slots] ** 2 / 2
    return log_evidence, world.weight_mean * last.sum() + root[-1, :slots] @ root[-2, :slots]


def metropolis(
    world: World, seen: Experience, causes: Causes, key: Array, steps: int, focus: ArrayLike = 0.3
) -> tuple[Causes, Float[Array, ""], Bool[Array, ""]]:
    """The next state, the last trial's mean expectation on the way, and whether slots ran out.

    A share `focus` of the proposals move the last trial alone. Most of the others are leaps,
    which chain several moves of whole trial types and are judged only where they end, because
    between rival accounts of a schedule lie far poorer ones.
    """

    def step(state: tuple[Causes, Assessment], chances: Array) -> tuple[tuple, tuple]:
        (old, here), (length, luck, aim), mood = state, chances[:, -1], chances[0, -2]
        of_last = aim < focus
        moves = 1 + (~of_last & (length > 0.35)) * (1 + (length > 0.85))
        # A leap's moves are all exchanges, a mixture, or all of silent causes.
        quiet = jnp.where(moves > 1, 0.5 * (mood > 0.45) + 0.5 * (mood > 0.7), _SILENT_MOVES)

        def move(number: Array, path: tuple[Causes, Array, Array]) -> tuple[Causes, Array, Array]:
            before, used, ratio = path
            after, source, target = _propose(
                seen, before, used, of_last, moves > 1, quiet, chances[number]
            )
            now = (after.silent | (sum(_emits(seen, after)) > 0)).any(axis=0)
            barred, undo = jnp.where(source < 0, -1, target), jnp.where(source < 0, target, source)
            ratio *= _offers(now, barred)[undo] / _offers(used, source)[target]
            return after, now, ratio

        new, _, ratio = jax.lax.fori_loop(0, moves, move, (old, here.used, jnp.ones(())))
        there = assess(world, seen, new)
        accepted = jnp.log(luck / ratio) < there.log_density - here.log_density
        state = either(accepted, (new, there), state)
        return state, (state[1].expected, state[1].used.all())

    start, chances = (causes, assess(world, seen, causes)), jax.random.uniform(key, (steps, 3, 9))
    (causes, _), (expected, full) = jax.lax.scan(step, start, chances)
    return causes, expected.mean(), full.any()


def _emits(seen: Experience, causes: Causes) -> list[Int[Array, "rows slots"]]:
    """For each cue, 1 where a cause gave it."""
    slots = jnp.arange(causes.silent.shape[1])
    sources = jnp.where(seen.shown, causes.sources, -1)
    return [(column[:, None] == slots).astype(jnp.int32) for column in sources.T]


def _offers(used: Array, barred: Array) -> Float[Array, " slots"]:
    """Each cause but `barred` is offered equally often, and so is a new one."""
    weights = jnp.where(used, jnp.arange(len(used)) != barred, 1 / jnp.maximum((~used).sum(), 1))
    return weights / weights.sum()


def _propose(
    seen: Experience,
    old: Causes,
    used: Array,
    of_last: Array,
    whole_types: Array,
    quiet: Array,
    chances: Array,
) -> tuple[Causes, Array, Array]:
    """Exchange a source and a target cause in a block of stimuli, or toggle a silent target there.

    The block does not depend on the state, so the move is its own inverse. It is one trial, those
    with its cues and outcome, those with its outcome, or all; and one cue or all. Whole blocks
    split and merge causes in one step. A share `quiet` are silent moves, whose source is −1.
    """
    kind, where, which, reach, width, along, to = chances[:7]
    (rows, cues), slots = seen.shown.shape, len(used)
    index, patterns = jnp.arange(rows), (seen.shown * 2 ** jnp.arange(cues)).sum(axis=1)
    trial = jnp.where(of_last, seen.n - 1, (where * seen.n).astype(int))
    cue = pick(jnp.where(seen.shown[trial], 0.0, -1e9), which)
    alike = (seen.outcomes == seen.outcomes[trial]) & (
        (patterns == patterns[trial]) | (reach > 0.8)
    )
    alike |= ((index == seen.n - 1) & (along < 0.5)) | (reach > 0.9)
    alone = ((reach < 0.5) & ~whole_types) | of_last
    block = (index == trial) | (alike & ~alone & (index < seen.n))

    silently = (kind < quiet) | ~seen.shown[trial].any()
    source = jnp.where(silently, -1, old.sources[trial, cue])
    target = pick(jnp.log(_offers(used, source)), to)
    cells = block[:, None] & ((jnp.arange(cues) == cue) | (width < 0.25)) & ~silently
    cells &= seen.shown & ((old.sources == source) | (old.sources == target))
    sources = jnp.where(cells, source + target - old.sources, old.sources)
    silent = old.silent ^ (silently & block[:, None] & (jnp.arange(slots) == target))
    return Causes(sources, silent), source, target
