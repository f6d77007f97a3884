"""Split one cluster of entities in two, or merge two."""

import math
from itertools import combinations

import numpy as np

from bnp.partitions.relations.relation import UNSEATED
from bnp.partitions.relations.state import Move, State

_SPLITS, _MEMBERS_A_SPLIT = 0.25, 300


def _merged(state: State, kind: int, a: int, b: int) -> Move:
    _, labels, now = state.staying(kind)
    blocks = [own.copy() for own in now]
    for shape, own in zip(state.scope(kind).shapes, blocks, strict=True):
        for axis in shape.positions(kind):
            front = own.swapaxes(0, axis + 1)
            front[a], front[b] = front[a] + front[b], 0
    return Move(kind, np.where(labels == b, a, labels).astype(np.int32), blocks)


def merge_greedily(state: State, kind: int) -> None:
    """The best disjoint pairs that raise the posterior. It tidies a start, and does not sample."""

    def gain(pair: tuple) -> float:
        return state.gain(_merged(state, kind, *pair), pair)

    taken: set = set()
    gains = {pair: gain(pair) for pair in combinations(np.flatnonzero(state.counts(kind)), 2)}
    for pair in sorted(gains, key=lambda pair: -gains[pair]):
        if gains[pair] > 0 and taken.isdisjoint(pair) and gain(pair) > 0:
            state.take(_merged(state, kind, *pair))
            taken.update(pair)


def split_or_merge(state: State, kind: int, rng: np.random.Generator) -> None:
    """A Metropolis-Hastings step, whose split seats the members in turn (Dahl 2003)."""
    n, own = state.system.sizes[kind], state.labels[kind]
    splitting, (i, j) = rng.random() < _SPLITS, rng.integers(n, size=2)
    if splitting and state.counts(kind).all():
        state.widen(kind)
    pair = a, b = own[i], np.argmin(state.counts(kind)) if splitting else own[j]
    members = np.flatnonzero((own == a) | (own == b))
    # A split and its merge are passed over equally often, the more so the more they cost.
    if a == b or len(members) < 2 or rng.random() * len(members) > _MEMBERS_A_SPLIT:
        return
    j = rng.choice(members[members != i]) if splitting else j
    choosing = math.log((len(members) - 1) / n * (1 - _SPLITS) / _SPLITS)
    bar = -rng.exponential()
    if not splitting:
        merged = _merged(state, kind, a, b)
        bar += choosing - state.gain(merged, pair)
        if bar > 0:  # No proposal has a probability above 1.
            return
    others, emptied = rng.permutation(members[(members != i) & (members != j)]), own.copy()
    emptied[others], emptied[j] = UNSEATED, b
    forced, chances = -1 if splitting else own[others], rng.random(len(others))
    split, log_choices, _ = state.visit(state.moving(kind, emptied), others, forced, chances, pair)
    if splitting and bar < state.gain(split, pair) + choosing - log_choices:
        state.take(split)
    elif not splitting and bar < log_choices:
        state.take(merged)
