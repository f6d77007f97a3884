"""Cartesian products of two lines: grid and cylinder. Cells may be empty, but no row or column."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import permutations, product
from typing import ClassVar

import numpy as np
from scipy.special import logsumexp

from bnp.grammars.forms.grammar import NODE_COST, Form, log_stirling
from bnp.grammars.forms.graph import Edge, Graph, Nearness, neighbours
from bnp.grammars.forms.lines import Chain, Ring


class Grid(Form):
    """Chain × chain. A split divides a whole row or column."""

    lines: ClassVar[tuple[Chain, Chain]] = (Chain(), Chain())

    def split(self, edges: list[Edge], node: int, new: int) -> Iterable[list[Edge]]:
        return ()  # No cell splits alone: `node_moves` applies each factor's rule.

    def log_count(self, k: int, directed: bool) -> float:
        return self.lines[1].log_count(k, directed)  # Of one factor; `log_total` pairs them.

    def log_total(self, n: int, directed: bool) -> float:
        sizes = np.arange(1, n + 1)
        return float(logsumexp(self._log_pairs(n) - NODE_COST * np.outer(sizes, sizes)))

    def clusters(self, graph: Graph) -> int:
        return graph.size

    def _log_lines(self, n: int) -> list[np.ndarray]:
        return [
            log_stirling(n) + [line.log_count(k, False) for k in range(1, n + 1)]
            for line in self.lines
        ]

    def _log_pairs(self, n: int) -> np.ndarray:
        """Unordered pairs of chains: c(k) c(l) for k < l, and c (c + 1) / 2 for k = l."""
        chains = self._log_lines(n)[0]
        pairs = np.where(np.tri(n, dtype=bool), -np.inf, chains[:, None] + chains)
        np.fill_diagonal(pairs, chains + np.logaddexp(chains, 0) - np.log(2))
        return pairs

    def crossed(self, rows: Graph, columns: Graph) -> Graph:
        """The product of two lines whose nodes are numbered along them."""
        width = max(columns.origins) + 1
        return self._crossed((rows, columns), width)

    def _crossed(self, factors: Iterable[Graph], old_width: int) -> Graph:
        rows, columns = factors
        origins = [row * old_width + column for row in rows.origins for column in columns.origins]
        edges = _lattice(self.lines, rows.size, columns.size)
        homes = rows.homes * columns.size + columns.homes
        return Graph(len(origins), edges, homes, origins, (rows, columns))

    def seed(self, n: int) -> Graph:
        return self.crossed(super().seed(n), super().seed(n))

    def _coordinates(self, axes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for angle in np.arange(6) * np.pi / 6:
            turned = (axes[:, 0] + 1j * axes[:, 1]) * np.exp(1j * angle)
            yield turned.real, turned.imag
        yield axes[:, 0], axes[:, 2]

    def sketches(self, axes: np.ndarray) -> Iterator[Graph]:
        n = len(axes)
        sides = [side for side in (2, 3, 4, 5, 6, 7, 8, 10, 12, 16) if side <= n]
        for (down, across), height, width in product(self._coordinates(axes), sides, sides):
            if height * width <= 1.3 * n and self._is_sketched(height, width):
                rows, columns = (
                    self.lines[0].along(down, height),
                    self.lines[1].along(across, width),
                )
                yield self.crossed(rows, columns)

    def _is_sketched(self, height: int, width: int) -> bool:
        return height >= width

    def adapt(self, graph: Graph) -> Iterator[Graph]:
        factors = graph.factors or (graph, super().seed(len(graph.homes)))
        for down, across in permutations(factors):
            for pair in product(self.lines[0].adapt(down), self.lines[1].adapt(across)):
                yield self.crossed(*(line.settled() for line in pair))
                break

    def node_moves(
        self, graph: Graph, node: int, near: Nearness, rng: np.random.Generator
    ) -> Iterator[Graph]:
        """Move or swap a cell's entities, slide part of its lines, and change the lines."""
        shape = tuple(factor.size for factor in graph.factors)
        cell, members = divmod(node, shape[1]), graph.homes == node
        for axis, (line, factor) in enumerate(zip(self.lines, graph.factors, strict=True)):
            if cell[1 - axis] == 0:
                for moved in line.node_moves(factor, cell[axis], _on_axis(near, shape, axis), rng):
                    factors = list(graph.factors)
                    factors[axis] = line.in_order(moved)
                    yield self._crossed(factors, shape[1])
        if not members.any():
            return
        for other in self._cells_near(graph, node, near.nodes[node], near):
            homes = np.where(members, other, graph.homes)
            yield self._placed(graph, homes)
            yield self._placed(graph, np.where(graph.homes == other, node, homes))
        places = np.array(np.unravel_index(graph.homes, shape))
        for axis, side, step in product((0, 1), (-1, 1), (-1, 1)):
            slid = places.copy()
            sliding = (places[1 - axis] == cell[1 - axis]) & (
                side * (places[axis] - cell[axis]) >= 0
            )
            slid[axis, sliding] += step
            modes = ["wrap" if isinstance(line, Ring) else "clip" for line in self.lines]
            if sliding.sum() > members.sum():
                yield self._placed(graph, np.ravel_multi_index(slid, shape, modes))

    def entity_moves(self, graph: Graph, entity: int, near: Nearness) -> Iterator[Graph]:
        home = int(graph.homes[entity])
        if np.count_nonzero(graph.homes == home) > 1:
            for cell in self._cells_near(graph, home, near.entities_to_nodes[entity], near):
                yield self._placed(graph, graph.moving(np.array([entity]), cell).homes)

    def _cells_near(
        self, graph: Graph, home: int, distances: np.ndarray, near: Nearness
    ) -> list[int]:
        nearest = near.nearest(distances, set(range(graph.size)) - {home})
        return sorted({*nearest, *neighbours(graph.edges, home)})

    def _placed(self, graph: Graph, homes: np.ndarray) -> Graph:
        """With the entities in these cells, and without the lines that are left empty."""
        width = graph.factors[1].size
        factors = (
            line.in_order(factor._replace(homes=own), range(factor.size))
            for line, factor, own in zip(
                self.lines, graph.factors, divmod(homes, width), strict=True
            )
        )
        return self._crossed(factors, width)

    def layout(self, graph: Graph) -> np.ndarray:
        row, column = np.divmod(np.arange(graph.size), graph.factors[1].size)
        across, down = (column, row) if row.max() >= column.max() else (row, column)
        return np.column_stack([across, -down])


class Cylinder(Grid):
    """Chain × ring. A split divides a whole row or column."""

    lines = (Chain(), Ring())

    def _log_pairs(self, n: int) -> np.ndarray:
        return np.add.outer(*self._log_lines(n))

    def _coordinates(self, axes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for along, (x, y) in enumerate(((1, 2), (0, 2), (0, 1))):
            yield axes[:, along], np.arctan2(axes[:, y], axes[:, x])

    def _is_sketched(self, height: int, width: int) -> bool:
        return True


@cache
def _lattice(lines: tuple[Chain, Chain], height: int, width: int) -> list[Edge]:
    down, across = lines[0].joined(range(height)), lines[1].joined(range(width))
    return [(a * width + c, b * width + c) for a, b in down for c in range(width)] + [
        (r * width + a, r * width + b) for a, b in across for r in range(height)
    ]


def _on_axis(near: Nearness, shape: tuple[int, ...], axis: int) -> Nearness:
    """Distances to and between whole rows (axis 0) or columns."""
    to_lines = near.entities_to_nodes.reshape(-1, *shape).min(axis=2 - axis)
    between = np.einsum(("acbc->ab", "rarb->ab")[axis], near.nodes.reshape(*shape, *shape))
    return Nearness(near.entities, to_lines, between, min(near.reach, 3))
