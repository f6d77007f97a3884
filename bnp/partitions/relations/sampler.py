"""One Markov chain over every type's partition and every relation's Beta prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.partitions.chains import new_seed
from bnp.partitions.relations.relation import Shape
from bnp.partitions.relations.seating import reseat_given_chances
from bnp.partitions.relations.split_merge import merge_greedily, split_or_merge
from bnp.partitions.relations.state import State, System, beta_of
from bnp.runtime import quickly_compiled
from bnp.sampling import log_beta, metropolis_on_logs
from bnp.splitmix import quick_key

_BLOCKS_A_SWEEP, _MOST_VISITS, _ATTEMPTS, _FEWEST_MERGED = 20_000, 16, 4, 150


class Draw(NamedTuple):
    """Each type's labels, each relation's a and b, and the log probability of links and labels."""

    labels: list[np.ndarray]
    betas: np.ndarray
    log_joint: float


def _moved_prior(shape: Shape, blocks: Array, now: Array, centres: Array, seed: Array) -> Array:
    counted, scored = shape.shares(blocks.shape[1:])
    links, known = blocks * counted

    def log_likelihood(values: Array) -> Array:
        a, b = beta_of(values)
        return jnp.sum(scored * (log_beta(a + links, b + (known - links)) - log_beta(a, b)))[None]

    return metropolis_on_logs(log_likelihood, now, centres, np.zeros(2, int), quick_key(seed))[0]


@dataclass
class RelationsRunner:
    """`start` gives each type's labels."""

    system: System
    start: Callable[[np.random.Generator], list[np.ndarray]]
    rng: np.random.Generator

    def begin(self) -> None:
        self.state = State(self.system, self.start(self.rng))
        # A start has too many clusters. Large ones would take long to fade, so merges undo them.
        large = [kind for kind, n in enumerate(self.system.sizes) if n > _FEWEST_MERGED]
        for number in range(12 * bool(large)):
            self.move_priors()
            self.move_all()
            for kind in large * (number > 1 and number % 2):
                merge_greedily(self.state, kind)

    def sweep(self) -> None:
        self.move_priors()
        self.move_all()
        for kind in range(len(self.system.sizes)):
            self.move_some(kind)
            for _ in range(_ATTEMPTS):
                split_or_merge(self.state, kind, self.rng)

    def draw(self) -> Draw:
        state, sizes = self.state, self.system.sizes
        betas = np.array([beta_of(prior) for prior in state.priors])
        total = sum(map(state.log_prior, range(len(sizes))))
        for relation, blocks, beta in zip(self.system.relations, state.blocks, betas, strict=True):
            total += relation.log_likelihood(blocks, beta)
        labels = [own[:n].astype(np.int16) for own, n in zip(state.labels, sizes, strict=True)]
        return Draw(labels, betas, total)

    def move_priors(self) -> None:
        """Metropolis steps on each relation's a and b."""
        state = self.state
        for n, relation in enumerate(self.system.relations):
            given = (state.blocks[n], state.priors[n], self.system.centres[n], new_seed(self.rng))
            state.priors[n] = np.asarray(quickly_compiled(_moved_prior)(relation.shape, *given))

    def move_all(self) -> None:
        """Draw the blocks' chances, and then every entity's cluster."""
        state = self.state
        naturals = [self._natural(n) for n in range(len(state.blocks))]
        for kind, n in enumerate(self.system.sizes):
            own = [naturals[number] for number in self.system.involved[kind]]
            given = (self.system.incidents[kind], state.labels, own, n)
            chances = self.rng.random(len(state.labels[kind]))
            moved = quickly_compiled(reseat_given_chances)(state.scope(kind), *given, chances)
            state.labels[kind] = np.asarray(moved)
        state.recount()

    def move_some(self, kind: int) -> None:
        """A few entities may also open or close a cluster, which costs by the blocks."""
        state = self.state
        cost = sum(blocks[0].size for blocks in state.staying(kind).blocks)
        count = np.clip(_BLOCKS_A_SWEEP // cost, 1, _MOST_VISITS)
        entities = self.rng.permutation(self.system.sizes[kind])[:count]
        chances = self.rng.random(len(entities))
        while (moved := state.visit(state.staying(kind), entities, -1, chances))[2]:
            state.widen(kind)
        state.take(moved[0])

    def _natural(self, n: int) -> np.ndarray:
        """Each block's log odds of a link and log chance of none, drawn from their posterior."""
        state, relation = self.state, self.system.relations[n]
        used = reduce(np.logical_and.outer, [state.counts(k) > 0 for k in relation.shape.types])
        posterior = relation.posterior(state.blocks[n], beta_of(state.priors[n]))
        shapes = np.array([own[used] for own in posterior])
        # A Gamma draw of small shape would underflow, so it is made from one of shape + 1.
        logs = np.log(self.rng.gamma(shapes + 1)) - self.rng.exponential(size=shapes.shape) / shapes
        natural = np.zeros(state.blocks[n].shape)
        natural[0][used], natural[1][used] = logs[0] - logs[1], logs[1] - np.logaddexp(*logs)
        if not (pair := relation.shape.mirrored):
            return natural
        first, second = (np.indices(used.shape, sparse=True)[axis] for axis in pair)
        return np.where(first <= second, natural, natural.swapaxes(pair[0] + 1, pair[1] + 1)) / 2
