"""What a chain over relations is given, and the partitions and block counts that it moves."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bnp.errors import InputError
from bnp.partitions.prior import PartitionPrior, log_partition, opening_table
from bnp.partitions.relations.relation import UNSEATED, Relation
from bnp.partitions.relations.seating import Incident, Scope, Visits, reseat_collapsed
from bnp.partitions.sampler import FIRST_SLOTS, more_slots
from bnp.runtime import padded_size, quickly_compiled

MOST_BLOCKS, _FIRST_BLOCKS = 5_000_000, 40_000


class System(NamedTuple):
    """What chains share. By type: its size, its relations' numbers, and their cells by entity."""

    relations: list[Relation]
    sizes: list[int]
    involved: list[list[int]]
    incidents: list[list[Incident]]
    centres: list[np.ndarray]
    prior: PartitionPrior

    @classmethod
    def of(
        cls, relations: list[Relation], sizes: list[int], centres: list, prior: PartitionPrior
    ) -> "System":
        """`centres` are those of the log-normal priors on each relation's a + b and a / b."""
        kinds = range(len(sizes))
        involved = [[n for n, r in enumerate(relations) if k in r.shape.types] for k in kinds]
        incidents = [
            [Incident.of(relations[n], kind, padded_size(sizes[kind], 8)) for n in involved[kind]]
            for kind in kinds
        ]
        return cls(relations, sizes, involved, incidents, centres, prior)

    def first_slots(self, kind: int) -> int:
        """Fewer for a relation with many arguments, whose blocks multiply."""
        arity = max(len(self.relations[n].shape.types) for n in self.involved[kind])
        affordable = int(_FIRST_BLOCKS ** (1 / arity))
        return min(FIRST_SLOTS, affordable, padded_size(self.sizes[kind] + 1, 8))


class Move(NamedTuple):
    """New labels for one type, and new blocks for its relations."""

    kind: int
    labels: np.ndarray
    blocks: list[np.ndarray]


def beta_of(strength_and_odds: Any) -> tuple:
    """a and b, from a + b and a / b."""
    strength, odds = strength_and_odds
    return strength * odds / (1 + odds), strength / (1 + odds)


@dataclass
class State:
    """Each type's `labels` and `slots`, and each relation's `blocks` and its Beta's `priors`."""

    system: System
    labels: list[np.ndarray]

    def __post_init__(self) -> None:
        sizes = self.system.sizes
        self.slots = [self.system.first_slots(kind) for kind in range(len(sizes))]
        self.priors = list(self.system.centres)
        self.labels = [
            np.pad(own.astype(np.int32), (0, padded_size(n, 8) - n), constant_values=UNSEATED)
            for own, n in zip(self.labels, sizes, strict=True)
        ]
        self.recount()

    def recount(self) -> None:
        """Bring the blocks up to date with the labels."""
        self.blocks = [own.tally(self.labels, self.slots) for own in self.system.relations]

    def counts(self, kind: int, labels: np.ndarray | None = None) -> np.ndarray:
        """The number of entities in each slot, now or under other labels."""
        own = self.labels[kind] if labels is None else labels
        return np.bincount(own[: self.system.sizes[kind]], minlength=self.slots[kind])

    def scope(self, kind: int) -> Scope:
        """For moving one type."""
        shapes = tuple(self.system.relations[n].shape for n in self.system.involved[kind])
        return Scope(kind, tuple(self.slots), shapes)

    def widen(self, kind: int) -> None:
        """Give a type more slots."""
        self.slots[kind] = more_slots(self.slots[kind])
        for relation in self.system.relations:
            if math.prod(self.slots[own] for own in relation.shape.types) > MOST_BLOCKS:
                raise InputError(f"These links need more than the limit of {MOST_BLOCKS:,} blocks.")
        self.recount()

    def staying(self, kind: int) -> Move:
        """The move that changes nothing."""
        return Move(kind, self.labels[kind], [self.blocks[n] for n in self.system.involved[kind]])

    def moving(self, kind: int, own: np.ndarray) -> Move:
        """The move to other labels."""
        labels = [own if k == kind else now for k, now in enumerate(self.labels)]
        relations = [self.system.relations[n] for n in self.system.involved[kind]]
        return Move(kind, own, [relation.tally(labels, self.slots) for relation in relations])

    def take(self, move: Move) -> None:
        """Make a move."""
        self.labels[move.kind] = move.labels
        for n, own in zip(self.system.involved[move.kind], move.blocks, strict=True):
            self.blocks[n] = own

    def visit(
        self, start: Move, entities: Any, forced: Any, chances: Any, pair: tuple = ()
    ) -> tuple[Move, float, bool]:
        """`reseat_collapsed` from `start`, among all slots or a `pair`."""
        system, (kind, own, blocks) = self.system, start
        labels = [own if k == kind else now for k, now in enumerate(self.labels)]
        allowed = np.isin(np.arange(self.slots[kind]), pair) | (not pair)
        lists = np.zeros((3, len(own)))
        lists[:, : len(entities)] = np.broadcast_arrays(entities, forced, chances)
        visits = Visits(len(entities), *lists[:2].astype(np.int32), lists[2], allowed)  # type: ignore[call-arg]
        betas = [np.array(beta_of(self.priors[n])) for n in system.involved[kind]]
        opening = opening_table(system.prior, system.sizes[kind])
        moved, counted, log_choices, overflow = quickly_compiled(reseat_collapsed)(
            self.scope(kind), system.incidents[kind], labels, blocks, betas, opening, visits
        )
        move = Move(kind, np.asarray(moved), [np.asarray(each) for each in counted])
        return move, float(log_choices), bool(overflow)

    def log_prior(self, kind: int, labels: np.ndarray | None = None) -> float:
        """log p(a type's partition)."""
        return log_partition(self.system.prior, self.counts(kind, labels))

    def gain(self, move: Move, pair: tuple) -> float:
        """The rise in the log posterior from a move that changes only a `pair` of slots."""
        total = self.log_prior(move.kind, move.labels) - self.log_prior(move.kind)
        for n, after in zip(self.system.involved[move.kind], move.blocks, strict=True):
            relation, grid = self.system.relations[n], np.indices(after.shape[1:], sparse=True)
            sides = [grid[axis] for axis in relation.shape.positions(move.kind)]
            among = reduce(np.logical_or, [(s == pair[0]) | (s == pair[1]) for s in sides])
            total += relation.log_likelihood(after, beta_of(self.priors[n]), among)
            total -= relation.log_likelihood(self.blocks[n], beta_of(self.priors[n]), among)
        return total
