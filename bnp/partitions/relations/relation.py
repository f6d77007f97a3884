"""A relation's cells, and their counts in the blocks that clusters of entities make."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

UNSEATED = 2**14


class Shape(NamedTuple):
    """The type of each argument; whether unlisted cells are known to be 0; and the two arguments,
    if any, that can be swapped. Such a relation lists each pair both ways."""

    types: tuple[int, ...]
    closed: bool
    mirrored: tuple[int, ...] = ()

    def positions(self, kind: int) -> list[int]:
        """The arguments of one type."""
        return [position for position, own in enumerate(self.types) if own == kind]

    def shares(self, slots: Sequence[int]) -> tuple[Any, Any]:
        """By block, the share of its counts and of its score that count each pair once."""
        if not self.mirrored:
            return 1.0, 1.0
        first, second = (np.indices(slots, sparse=True)[axis] for axis in self.mirrored)
        return np.where(first == second, 0.5, 1), np.where(first == second, 1, 0.5)


class Relation(NamedTuple):
    """Listed `cells` (listed, arguments), and their `values`: 1, 0, or NaN for unknown."""

    shape: Shape
    cells: np.ndarray
    values: np.ndarray

    def weights(self) -> np.ndarray:
        """What each listed cell adds to its block's links, and to its known cells."""
        return np.array([self.values == 1, 1.0 * ~np.isnan(self.values) - self.shape.closed])

    def tally(self, labels: Sequence[np.ndarray], slots: Sequence[int]) -> np.ndarray:
        """Links and known cells by block, (2, slots...), without entities past the last slot.

        Unlisted cells are counted from the clusters' sizes, so they cost nothing.
        """
        sides = [int(slots[kind]) + 1 for kind in self.shape.types]
        own = [np.minimum(labels[kind], slots[kind]).astype(np.intp) for kind in self.shape.types]
        places: Any = 0
        for side, seats, entities in zip(sides, own, self.cells.T, strict=True):
            places = places * side + seats[entities]
        blocks = np.array([np.bincount(places, w, np.prod(sides)) for w in self.weights()], float)
        blocks = blocks.reshape(2, *sides)
        if self.shape.closed:
            sizes = [np.bincount(z, minlength=n) * 1.0 for z, n in zip(own, sides, strict=True)]
            blocks[1] += reduce(np.multiply.outer, sizes)
        return np.ascontiguousarray(blocks[(slice(None), *[slice(-1)] * len(sides))])

    def posterior(self, blocks: np.ndarray, beta: Any) -> tuple[np.ndarray, np.ndarray]:
        """The two parameters of each block's Beta posterior."""
        links, known = blocks * self.shape.shares(blocks.shape[1:])[0]
        return beta[0] + links, beta[1] + known - links

    def log_likelihood(self, blocks: np.ndarray, beta: Any, among: Any = True) -> float:
        """Σ log B(a + links, b + others) / B(a, b), over all blocks or `among` some."""
        used = (blocks[1] > 0) & among
        counted, scored = (
            np.broadcast_to(share, used.shape)[used] if self.shape.mirrored else share
            for share in self.shape.shares(used.shape)
        )
        links, known = blocks[0][used] * counted, blocks[1][used] * counted
        each = betaln(beta[0] + links, beta[1] + known - links) - betaln(*beta)
        return float(np.sum(each * scored))
