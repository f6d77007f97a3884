"""A graph of clusters, with entities hanging from them, and the edits that all forms share."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bnp.errors import InputError

type Edge = tuple[int, int]


class Graph(NamedTuple):
    """Cluster nodes are numbered from 0, and entity i hangs from the node `homes[i]`.

    Attributes:
        edges: Pairs (from, to). Only a relation can tell their direction.
        origins: For each node, the one that it came from in the graph before the last move.
            Edges start from the lengths that they had there.
        factors: For a product, its rows and its columns. The node is row × columns + column.
    """

    size: int
    edges: list[Edge]
    homes: np.ndarray
    origins: list[int]
    factors: tuple["Graph", ...] = ()

    @classmethod
    def of(cls, edges: Iterable[Edge], homes: Iterable[int]) -> "Graph":
        """From its edges and each entity's node."""
        pairs, nodes = [(int(a), int(b)) for a, b in edges], np.array(list(homes), int)
        if not len(nodes) or nodes.min() < 0 or any(a == b or min(a, b) < 0 for a, b in pairs):
            raise InputError("Each entity needs a node, numbered from 0, and each edge two nodes.")
        size = max([int(nodes.max()), *map(max, pairs)]) + 1
        return cls(size, pairs, nodes, list(range(size)))

    def settled(self) -> "Graph":
        """The same graph, as the origin of further moves."""
        factors = tuple(factor.settled() for factor in self.factors)
        return self._replace(origins=list(range(self.size)), factors=factors)

    def occupied(self) -> list[int]:
        """The nodes that hold entities."""
        return sorted(set(self.homes.tolist()))

    def links(self) -> list[Edge]:
        """The edges without direction, so that a cycle of two nodes is one link."""
        return list(dict.fromkeys([(a, b) if a < b else (b, a) for a, b in self.edges]))

    def check_connected(self) -> None:
        """A node that no entity can reach would have no scale."""
        for node in range(self.size):
            if not walk(self.edges, node).keys() & self.occupied():
                raise InputError(f"The graph's node {node} is not connected to any entity.")

    def adjacency(self) -> np.ndarray:
        """Whether there is an edge, with the shape (from, to)."""
        matrix = np.zeros((self.size, self.size), bool)
        matrix[tuple(np.array(self.edges, int).reshape(-1, 2).T)] = True
        return matrix

    def moving(self, entities: np.ndarray, node: int | np.ndarray) -> "Graph":
        """With these entities at that node."""
        homes = self.homes.copy()
        homes[entities] = node
        return Graph(self.size, self.edges, homes, self.origins)

    def rewired(self, edges: list[Edge]) -> "Graph":
        """With other edges among the same nodes."""
        return Graph(self.size, edges, self.homes, self.origins)

    def compact(self) -> "Graph":
        """Without the nodes that have neither entities nor edges."""
        kept = sorted({*self.homes.tolist(), *(node for edge in self.edges for node in edge)})
        number = dict(zip(kept, range(len(kept)), strict=True))
        edges = [(number[a], number[b]) for a, b in self.edges]
        origins = [self.origins[node] for node in kept]
        return Graph(len(kept), edges, np.searchsorted(kept, self.homes), origins)

    def signature(self, directed: bool) -> int:
        """A hash that ignores how nodes are numbered, by Weisfeiler-Lehman refinement."""
        colours = [0] * self.size
        for entity, node in enumerate(self.homes.tolist()):
            colours[node] = hash((colours[node], entity))
        edges = self.edges if directed else self.links()
        for _ in range(3):
            ahead, behind = [0] * self.size, [0] * self.size
            for a, b in edges:
                ahead[a] += colours[b]
                (behind if directed else ahead)[b] += colours[a]
            colours = list(map(hash, zip(colours, ahead, behind, strict=True)))
        return hash(tuple(sorted(colours)))


class Nearness(NamedTuple):
    """Squared distances that say which moves are worth trying: those to the `reach` nearest."""

    entities: np.ndarray
    entities_to_nodes: np.ndarray
    nodes: np.ndarray
    reach: int

    @classmethod
    def of(cls, distances: np.ndarray, n: int, reach: int) -> "Nearness":
        """From distances among n entities and then the nodes."""
        return cls(distances[:n, :n], distances[:n, n:], distances[n:, n:], reach)

    def nearest(self, distances: np.ndarray, among: Iterable[int]) -> list[int]:
        """The first few of some nodes."""
        return sorted(among, key=distances.tolist().__getitem__)[: self.reach]


def squared_distances(products: np.ndarray) -> np.ndarray:
    """From a matrix of inner products."""
    own = products.diagonal()
    return np.maximum(own[:, None] + own - 2 * products, 0)


def main_axes(distances: np.ndarray, count: int) -> np.ndarray:
    """Classical scaling of squared distances, with the shape (point, count)."""
    centred = distances - distances.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.mean(axis=1, keepdims=True) - centred)
    axes = (vectors * np.sqrt(np.maximum(values, 0) / 2))[:, ::-1][:, :count]
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


def neighbours(edges: Iterable[Edge], node: int) -> list[int]:
    """The nodes joined to one, in either direction."""
    return list(dict.fromkeys(a + b - node for a, b in edges if node in (a, b)))


def contracted(edges: Iterable[Edge], node: int, into: int) -> list[Edge]:
    """With one node's edges handed to another."""
    moved = ((into if a == node else a, into if b == node else b) for a, b in edges)
    return list(dict.fromkeys((a, b) for a, b in moved if a != b))


def exchanged(edges: Iterable[Edge], one: int, other: int) -> list[Edge]:
    """With two nodes in each other's places."""
    swap = {one: other, other: one}
    return [(swap.get(a, a), swap.get(b, b)) for a, b in edges]


def walk(edges: Iterable[Edge], root: int) -> dict[int, int]:
    """The parent of each node that `root` is connected to, depth first. The root's is −1."""
    around: dict[int, list[int]] = {root: []}
    for a, b in edges:
        around.setdefault(a, []).append(b)
        around.setdefault(b, []).append(a)
    parents, waiting = {}, [(root, -1)]
    while waiting:
        node, parent = waiting.pop()
        if node not in parents:
            parents[node] = parent
            waiting += [(other, node) for other in reversed(around[node]) if other != parent]
    return parents


def away_from(edges: Iterable[Edge], root: int) -> list[Edge]:
    """A spanning tree whose edges point away from `root`."""
    return [(parent, node) for node, parent in walk(edges, root).items() if parent >= 0]


def source(graph: Graph) -> int:
    """A node that no edge enters, or else the first."""
    return min(set(range(graph.size)) - {b for _, b in graph.edges}, default=0)
