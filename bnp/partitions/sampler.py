"""Run Markov chains over a mixture's partitions until they agree."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
from jaxtyping import Array

from bnp.errors import InputError, NumericalError
from bnp.partitions.blocked import blocked_gibbs
from bnp.partitions.chains import new_seed
from bnp.partitions.collapsed import collapsed_gibbs, update_hyperparameters
from bnp.partitions.component import Component
from bnp.partitions.prior import MOST_CLUSTERS, PartitionPrior
from bnp.partitions.split_merge import split_merge
from bnp.partitions.starts import Start
from bnp.partitions.state import Chain, Mixture
from bnp.partitions.summaries import CLOSE, Posterior, disagreement, same_clusters
from bnp.runtime import map_on_cores, padded_size, quickly_compiled
from bnp.splitmix import quick_key

FIRST_SLOTS = 32
_DOUBLINGS, _VISITS_AT_RANDOM, _FEWEST_MERGED = 4, 64, 300


def more_slots(slots: int) -> int:
    """The next capacity, after a run has overflowed."""
    if slots >= MOST_CLUSTERS:
        raise InputError(f"These rows need more than the limit of {MOST_CLUSTERS:,} clusters.")
    return 2 * slots


def _begin(
    slots: int, component: Component, rows: Array, prior: PartitionPrior, n: Array, state: tuple
) -> tuple[Mixture, Chain]:
    return Mixture.of(component, rows, prior, slots, n), Chain.at(
        state[0], state[1], state[2], slots
    )


def _sweep(
    blocked: bool, mixture: Mixture, chain: Chain, visited: Array, seed: Array, greedy: Array
) -> tuple[Chain, Array]:
    keys = jax.random.split(quick_key(seed), 4)
    if blocked:
        chain = blocked_gibbs(mixture, chain, keys[0])
    chain = collapsed_gibbs(mixture, chain, keys[1], visited)
    chain = split_merge(mixture, chain, keys[2], (8 if blocked else 32) + 200 * greedy, greedy)
    chain, log_likelihood = update_hyperparameters(mixture, chain, keys[3])
    return chain, log_likelihood + chain.log_prior(mixture)


@dataclass
class _Runner:
    """One chain, which takes more slots when it needs them."""

    component: Component
    rows: np.ndarray
    prior: PartitionPrior
    blocked: bool
    rng: np.random.Generator

    def begin(self, start: Start) -> None:
        n = len(self.rows)
        self.padding = padded_size(n) - n
        incomplete = np.isnan(self.rows).any(axis=1) & self.component.fills
        self.watched = np.union1d(start.outliers, np.flatnonzero(incomplete))
        whole = np.where(np.isnan(self.rows) & self.component.fills, start.guesses, self.rows)
        labels = np.pad(start.labels, (0, self.padding), constant_values=-1)
        self._resume(FIRST_SLOTS, self.component, self._padded(whole), labels.astype(np.int32))

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, ((0, self.padding), (0, 0)))

    def _resume(self, slots: int, *state: object) -> None:
        given = (self.component, self._padded(self.rows), self.prior, len(self.rows), state)
        self.mixture, self.chain = quickly_compiled(_begin)(slots, *given)

    def _visits(self) -> np.ndarray:
        """Rows to move one at a time. Any choice is valid that ignores the chain's state."""
        n = len(self.rows)
        if not self.blocked:
            return np.arange(n + self.padding)
        rows = np.r_[self.watched, self.rng.integers(n, size=_VISITS_AT_RANDOM)]
        return np.pad(rows, (0, padded_size(len(rows), 256) - len(rows)), constant_values=n)

    def sweep(self, greedy: bool = False) -> tuple[np.ndarray, float]:
        given = (self._visits(), new_seed(self.rng), greedy)
        while True:
            chain, score = quickly_compiled(_sweep)(self.blocked, self.mixture, self.chain, *given)
            if not chain.overflow:
                break
            old = self.chain
            self._resume(more_slots(len(old.counts)), old.component, old.rows, old.labels)
        if not np.isfinite(score):
            raise NumericalError("The clusters' likelihood is not finite. Look for extreme values.")
        self.chain = chain
        return np.asarray(chain.labels)[: len(self.rows)].astype(np.int16), float(score)


def sample_partitions(
    component: Component,
    rows: np.ndarray,
    prior: PartitionPrior,
    starts: list[Start],
    blocked: bool,
    draws: int,
    rng: np.random.Generator,
) -> Posterior:
    """One chain from each start. While they disagree, they run twice as long again, to 16 times.

    A start has too many clusters. Large ones would take long to fade, so greedy merges undo them.
    """
    runners = [_Runner(component, rows, prior, blocked, own) for own in rng.spawn(len(starts))]

    def begin(number: int) -> None:
        runners[number].begin(starts[number])
        runners[number].sweep()

    def run(runner: _Runner, doubling: int) -> list[tuple[np.ndarray, float]]:
        for number in range(max(draws // 2, 10) * (doubling == 0)):
            runner.sweep(greedy=2 <= number < 6 and len(rows) > _FEWEST_MERGED)
        return [[runner.sweep() for _ in range(2**doubling)][-1] for _ in range(draws)]

    map_on_cores(begin, range(len(runners)), "Starting")
    for doubling in range(_DOUBLINGS + 1):
        runs = map_on_cores(partial(run, doubling=doubling), runners, "Sampling", warm=True)
        labels, scores = (np.array([[draw[i] for draw in own] for own in runs]) for i in (0, 1))
        apart = disagreement(labels)
        if apart < CLOSE:
            return Posterior(labels, None, scores, [], [])
        rough = f"the chains differ on up to {min(apart, 1):.0%} of a row's companions"
        if doubling and same_clusters(labels):
            note = f"Each chain finds these clusters, but probabilities are rough: {rough}."
            return Posterior(labels, None, scores, [], [note])
    return Posterior(labels, None, scores, [f"{rough}, and find different clusters"], [])
