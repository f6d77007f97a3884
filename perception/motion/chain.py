"""A Markov chain over motion trees: Gibbs sweeps over dots, in turn with moves of subtrees."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bnp.partitions.subtrees import propose_subtree
from bnp.partitions.trees import Shared
from bnp.runtime import quickly_compiled
from bnp.sampling import either, pick
from bnp.splitmix import quick_key
from perception.motion.gibbs import Lives, gibbs_sweep
from perception.motion.likelihood import Frames, log_likelihood
from perception.motion.prior import TreePrior

_SWEEPS_A_CALL = 32
_LENIENCE = 6.0


class Target(NamedTuple):
    """What a chain samples.

    Attributes:
        screen: A few of the frames, on which a hopeless move of a subtree is turned down early.
        distances: How unlike two dots' motions are, from 0 to 1.
        modes: Distinct trees among which the chain may leap, with their log joints in `heights`.
            A height of −∞ marks an unused entry.
    """

    frames: Frames
    screen: Frames
    lives: Lives
    distances: Float[Any, "dot dot"]
    prior: TreePrior
    modes: Int[Any, "mode dot dot"]
    heights: Float[Any, " mode"]


class Heat(NamedTuple):
    """The powers of the prior and likelihood, a factor on `agreement`, and `pinned`."""

    prior: Any = 1.0
    likelihood: Any = 1.0
    agreement: Any = 1.0
    pinned: Any = 0.0


def move_subtrees(
    target: Target, depth: int, shared: Shared, key: Array, moves: Any, powers: Any = (1.0, 1.0)
) -> tuple[Shared, Array]:
    """Metropolis-Hastings moves, and the log likelihood after them.

    Acceptance is delayed (Christen & Fox 2005): the screen's verdict is tested first and then taken
    out of the full ratio. It changes sign with the direction of the move, so the chain is exact.
    """

    def attempt(number: Array, old: tuple) -> tuple:
        shared, prior, screened, full = old
        chances = jax.random.uniform(jax.random.fold_in(key, number), (len(shared) + 6,))
        new, hastings = propose_subtree(shared, target.distances, depth, chances[2:])
        new_prior, first, second = target.prior.log_prob(new, depth), *jnp.log(chances[:2])

        def screen() -> tuple:
            new_screened = log_likelihood(target.screen, new)
            change = powers[1] * (new_screened - screened)
            verdict = change - jnp.clip(change, -_LENIENCE, _LENIENCE)

            def judge() -> tuple:
                new_full = log_likelihood(target.frames, new)
                ratio = powers[0] * (new_prior - prior) + powers[1] * (new_full - full) + hastings
                return either(
                    second < ratio - verdict, (new, new_prior, new_screened, new_full), old
                )

            return jax.lax.cond(first < verdict, judge, lambda: old)

        return jax.lax.cond((new != shared).any(), screen, lambda: old)

    scores = (log_likelihood(frames, shared) for frames in (target.screen, target.frames))
    start = (shared, target.prior.log_prob(shared, depth), *scores)
    shared, *_, full = jax.lax.fori_loop(0, moves, attempt, start)
    return shared, full


def leap(target: Target, shared: Shared, score: Array, chance: Array) -> tuple[Shared, Array]:
    """A Gibbs step among the modes, if the tree is one: mirror images lie too far apart to walk."""
    among = ((target.modes == shared).all(axis=(1, 2)) & (target.heights > -jnp.inf)).any()
    chosen = pick(target.heights, chance)
    return either(among, (target.modes[chosen], target.heights[chosen]), (shared, score))


def _sweeps(
    depth: int, target: Target, shared: Shared, seed: Array, heats: Heat, count: Array, moves: Array
) -> tuple[Array, Array]:
    def sweep(number: Array, state: tuple[Shared, Array, Array]) -> tuple[Shared, Array, Array]:
        (shared, trees, scores), heat = state, Heat(*(part[number] for part in heats))
        for_dots, for_moves = jax.random.split(jax.random.fold_in(quick_key(seed), number))
        agreement = target.prior.agreement * heat.agreement
        prior = target.prior._replace(agreement=agreement, pinned=heat.pinned)
        chances = jax.random.uniform(for_dots, (len(shared) + 1,))
        shared = gibbs_sweep(target.frames, target.lives, prior, depth, shared, chances, heat[:2])
        shared, fit = move_subtrees(
            target._replace(prior=prior), depth, shared, for_moves, moves, heat[:2]
        )
        shared, score = leap(
            target, shared, fit + target.prior.log_prob(shared, depth), chances[-1]
        )
        return shared, trees.at[number].set(shared), scores.at[number].set(score)

    empty = jnp.zeros((_SWEEPS_A_CALL, *shared.shape), shared.dtype), jnp.zeros(_SWEEPS_A_CALL)
    return jax.lax.fori_loop(0, count, sweep, (shared, *empty))[1:]


def run_chain(
    target: Target,
    depth: int,
    start: np.ndarray,
    sweeps: int,
    moves: int,
    rng: np.random.Generator,
    heat: Heat | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The tree after each sweep, and its log joint. A part of `heat` may have a value a sweep."""
    trees, scores = [start[None]], [np.empty(0)]
    schedule = [np.broadcast_to(np.float64(part), sweeps) for part in heat or Heat()]
    for first in range(0, sweeps, _SWEEPS_A_CALL):
        count = min(sweeps - first, _SWEEPS_A_CALL)
        heats = Heat(*(np.resize(part[first:], _SWEEPS_A_CALL) for part in schedule))
        seed = rng.integers(2**32, size=2, dtype=np.uint32)
        drawn = quickly_compiled(_sweeps)(depth, target, trees[-1][-1], seed, heats, count, moves)
        for kept, new in zip((trees, scores), drawn, strict=True):
            kept.append(np.asarray(new)[:count])
    return np.concatenate(trees[1:]), np.concatenate(scores)
