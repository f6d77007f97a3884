"""Run chains until they pass their checks, and score their draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from bnp.errors import NumericalError
from bnp.fitting.bayes.densities import Density, Guide, Hierarchy, Point
from bnp.fitting.bayes.kernels import Effort, metropolis, nuts
from bnp.fitting.bayes.variational import guide_draws, size_of
from bnp.fitting.likelihood import replicates, score
from bnp.fitting.result import REPLICATES
from bnp.runtime import seed_for
from bnp.workers import Arrays

HIGHEST_R_HAT, LEAST_ESS, MOST_DIVERGING = 1.05, 100, 0.005
_THINNINGS, _ACCEPTANCES = (1, 2, 5), (0.8, 0.93, 0.99)

# Runs a function on each of some items, for a step with a name.
Mapper = Callable[[Callable[[Any], Arrays], Sequence[Any], str], list[Arrays]]


@dataclass(frozen=True)
class Sampler:
    """What a chain needs.

    Attributes:
        centre: A point near the mode, with the SDs `spread` of its coefficients, 0 where held.
        modes: For one set of parameters, optima at which the chains of NUTS start in turn.
        scored_every: Only one draw in so many has its pointwise log likelihood kept.
        identity: What, with a chain's number, picks its random numbers.
    """

    density: Density
    guide: Guide
    centre: Point
    spread: np.ndarray
    modes: np.ndarray
    smooth: bool
    chains: int
    draws: int
    scored_every: int
    identity: tuple

    def sample(self, mapper: Mapper) -> Arrays:
        """Arrays by chain and draw. Chains that fail their checks are run again, longer and if they
        diverged with smaller steps, from the ends of those not stranded far below the best."""
        starts: list[Any] = [None] * self.chains
        diverged = 0
        for attempt, thinning in enumerate(_THINNINGS):
            effort = Effort(np.array(thinning), np.array(_ACCEPTANCES[diverged]))
            run = partial(self._chain, effort, starts)
            chains = mapper(run, range(self.chains), f"Sampling{' again' * attempt}")
            found = stacked(chains)
            checks = diagnostics(self.watched(found))
            if not np.isfinite(found["log_density"]).any():
                raise NumericalError("The posterior density is not finite where the chains began.")
            if passes(checks).all() and found["diverging"].mean() <= MOST_DIVERGING:
                break
            diverged += bool(found["diverging"].mean() > MOST_DIVERGING)
            heights = np.nan_to_num(found["log_density"].mean(axis=1), nan=-np.inf)
            reach = 8 + 2 * found["log_density"][heights.argmax()].std()
            near = np.flatnonzero(heights > heights.max() - reach)
            starts = [chains[number]["end"] for number in np.resize(near, self.chains)]
        return found | self._scored(found, mapper)

    def approximate(self, mapper: Mapper) -> Arrays:
        """The same arrays from the guide alone."""
        rng, shape = np.random.default_rng(seed_for(*self.identity)), (self.chains, self.draws)
        normals = rng.standard_normal((self.chains * self.draws, size_of(self.guide)))
        top, own = (np.asarray(p) for p in guide_draws(self.density, self.guide, normals))
        found = {
            "top": top.reshape(*shape, top.shape[1]),
            "own": own.reshape(*shape, *own.shape[1:]),
        }
        return found | self._scored(found, mapper)

    def watched(self, found: Arrays) -> np.ndarray:
        """Every quantity that is sampled, with the shape (chain, draw, quantity)."""
        return np.concatenate([found["top"], found["own"][:, :, self.spread > 0]], axis=-1)

    def _chain(self, effort: Effort, starts: list[Any], number: int) -> Arrays:
        seed = seed_for(*self.identity, int(effort.thinning), number)
        rng, start = np.random.default_rng(seed), starts[number]
        if self.smooth:
            if start is None:
                start = 1.5 * rng.standard_normal(size_of(self.guide))
                if len(self.modes):
                    start += (self.modes[number % len(self.modes)] - self.guide.mean) / np.exp(
                        self.guide.factor.diagonal()
                    )
            chain = nuts(self.density, self.guide, start, seed, effort, self.draws)
            return jax.tree.map(np.asarray, chain._asdict())
        # A single person's walks start as far apart as the prior, to show any other mode.
        widely = number > 0 and not isinstance(self.density, Hierarchy)
        (top, own), far = self.centre, rng.standard_normal(self.spread.shape) * (self.spread > 0)
        point = Point(top, far if widely else own + self.spread * far)
        if start is not None:
            point = Point(start[: len(top)], start[len(top) :].reshape(own.shape))
        chain = metropolis(self.density, self.spread, point, seed, effort, self.draws)
        end = np.concatenate([np.ravel(part) for part in chain.end])
        return jax.tree.map(np.asarray, chain._replace(end=end)._asdict())

    def _scored(self, found: Arrays, mapper: Mapper) -> Arrays:
        return stacked(mapper(partial(self._score, found["own"]), range(self.chains), "Scoring"))

    def _score(self, own: np.ndarray, number: int) -> Arrays:
        """A chain's values, pointwise scores, mean predictions and simulated responses."""
        density, count = self.density, -(-REPLICATES // self.chains)
        values, scores, expected = map(np.asarray, _scores(density, own[number], self.scored_every))
        some = values[np.linspace(0, self.draws - 1, count).astype(int)]
        first = np.array(1 + number * count)
        drawn = replicates(density.model, density.layout, some, density.trials, first)
        return {
            "draws": values,
            "scores": scores,
            "expected": expected,
            "replicates": np.asarray(drawn, np.float32),
        }


@eqx.filter_jit
def _scores(density: Density, own: Any, every: int) -> tuple:
    values = density.values(own)

    def one(total: Any, draw: Any) -> tuple[Any, Any]:
        by_unit, expected = score(density.model, density.layout, draw, density.trials)
        return total + expected, by_unit.astype(jnp.float32)

    kept = values[::every]
    total, scores = jax.lax.scan(one, jnp.zeros(density.trials.scored.shape), kept)
    return values, scores, total / len(kept)


def stacked(parts: list[Arrays]) -> Arrays:
    """The parts' arrays along a new first axis."""
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}


def diagnostics(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Rank-normalised R-hat, and the bulk and tail ESS (Vehtari et al. 2021), of (chain, draw, …).

    They are NaN for a quantity that never changes.
    """
    from arviz_stats.base import array_stats

    flat = draws.reshape(*draws.shape[:2], -1)
    moves, found = np.ptp(flat, axis=(0, 1)) > 0, np.full((3, flat.shape[-1]), np.nan)
    if moves.any():
        some = np.moveaxis(flat[..., moves], -1, 0)
        with np.errstate(all="ignore"):
            tail = array_stats.ess(some, method="tail", prob=(0.05, 0.95))
            found[:, moves] = array_stats.rhat(some), array_stats.ess(some), tail
    names = ("r_hat", "ess_bulk", "ess_tail")
    return dict(zip(names, found.reshape(3, *draws.shape[2:]), strict=True))


def passes(checks: dict[str, np.ndarray]) -> np.ndarray:
    """Which quantities can be trusted."""
    enough = np.minimum(checks["ess_bulk"], checks["ess_tail"]) >= LEAST_ESS
    return enough & (checks["r_hat"] <= HIGHEST_R_HAT)
