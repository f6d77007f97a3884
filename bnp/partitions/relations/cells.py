"""Tidy a relation's listed cells: repeats, direction, and pairs of an entity with itself."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError

MOST_LISTED = 10_000_000

type Pair = tuple[int, ...]


class Cells(NamedTuple):
    """`values` by their cells' flat positions among the `ids` of each argument."""

    place: str
    ids: list[np.ndarray]
    values: pd.Series
    unlisted: float

    @property
    def sides(self) -> list[int]:
        """The number of entities in each argument."""
        return [len(own) for own in self.ids]

    @property
    def closed(self) -> bool:
        """Whether unlisted cells are known to be 0."""
        return self.unlisted == 0

    def entities(self) -> list[np.ndarray]:
        """For each argument, the entity of each listed cell."""
        return list(np.unravel_index(self.values.index, self.sides))

    def once(self) -> "Cells":
        """Without repeats, which must agree."""
        grouped = self.values.groupby(level=0)
        highest = grouped.max()
        for cell in highest.index[highest > grouped.min()][:1]:
            places = zip(self.ids, np.unravel_index(cell, self.sides), strict=True)
            names = ", ".join(own[i] for own, i in places)
            raise InputError(f"{self.place}: the link {names} is given as both 1 and 0.")
        return self._replace(values=highest)

    def both_ways(self, pair: Pair) -> "Cells":
        """With each cell's mirror image."""
        mirrored = self.values.set_axis(self._mirror(pair))
        return self._replace(values=pd.concat([self.values, mirrored])).once()

    def forgetting(self, axis: int, entities: np.ndarray) -> "Cells":
        """With nothing known of some entities in one argument."""
        spans = [entities if n == axis else np.arange(side) for n, side in enumerate(self.sides)]
        return self._unknown(list(np.ix_(*spans))) if len(entities) else self

    def diagonal_varies(self, pair: Pair) -> bool:
        """If it is all 0 or all 1, it is a convention and not data."""
        links = (self.values[self._on_diagonal(pair)] == 1).sum()
        return 0 < links < math.prod(self.sides) // self.sides[pair[0]]

    def without_diagonal(self, pair: Pair) -> "Cells":
        """With nothing known of an entity's links to itself."""
        if not self.closed:
            return self._replace(values=self.values[~self._on_diagonal(pair)])
        grid = list(np.indices(self.sides, sparse=True))
        grid[pair[1]] = grid[pair[0]]
        return self._unknown(grid)

    def look_undirected(self, pair: Pair, is_matrix: bool) -> bool:
        """Whether links are given both ways, or only from one side of the diagonal."""
        linked = (self.values == 1).to_numpy() & ~self._on_diagonal(pair)
        default = self.unlisted if is_matrix else np.nan
        returned = self.values.reindex(self._mirror(pair)[linked], fill_value=default)
        if (returned == 0).any() or not linked.any():
            return False
        if (returned == 1).any():
            listed = returned.index.isin(self.values.index).all()
            return bool(listed if self.closed else (returned == 1).mean() > 0.5)
        first, second = (self.entities()[axis][linked] for axis in pair)
        if (first < second).all() or (first > second).all():
            return True
        raise InputError(
            f"{self.place}: no link is listed both ways, so they may or may not have a direction. "
            "Say --set directed=true or --set directed=false (in Python, directed=)."
        )

    def _mirror(self, pair: Pair) -> np.ndarray:
        entities = self.entities()
        entities[pair[0]], entities[pair[1]] = entities[pair[1]], entities[pair[0]]
        return np.ravel_multi_index(entities, self.sides)

    def _on_diagonal(self, pair: Pair) -> np.ndarray:
        return self._mirror(pair) == self.values.index

    def _unknown(self, grid: list[np.ndarray]) -> "Cells":
        if np.broadcast(*grid, 0).size > MOST_LISTED:
            raise InputError(f"More than the limit of {MOST_LISTED:,} cells are unknown.")
        cells = np.ravel_multi_index(np.broadcast_arrays(*grid), self.sides).ravel()
        kept = self.values[~self.values.index.isin(cells)]
        return self._replace(values=pd.concat([kept, pd.Series(np.nan, cells)]))
