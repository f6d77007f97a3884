"""The forms without cycles or a single line: partition, hierarchy and tree."""

from collections.abc import Iterable, Iterator
from math import log

import numpy as np
from scipy.sparse.csgraph import shortest_path

from bnp.grammars.forms.grammar import Form
from bnp.grammars.forms.graph import (
    Edge,
    Graph,
    Nearness,
    away_from,
    contracted,
    neighbours,
    source,
    walk,
)


class Partition(Form):
    """Clusters with no edges between them."""

    labels = "beside"

    def split(self, edges: list[Edge], node: int, new: int) -> Iterable[list[Edge]]:
        return [[]]

    def log_count(self, k: int, directed: bool) -> float:
        return 0.0

    def sketches(self, axes: np.ndarray) -> Iterable[Graph]:
        """Every entity alone, which no single split leads towards if they are independent."""
        return [Graph.of([], range(len(axes)))]

    def adapt(self, graph: Graph) -> Iterable[Graph]:
        return [graph.rewired([]).compact()]

    def layout(self, graph: Graph) -> np.ndarray:
        return np.column_stack([np.zeros(graph.size), -np.arange(graph.size)])


class Hierarchy(Form):
    """A tree with entities at every node. The new node is a child, an heir or a sibling."""

    directions = (False, True)
    labels = "beside"

    def split(self, edges: list[Edge], node: int, new: int) -> Iterator[list[Edge]]:
        yield [*edges, (node, new)]
        yield [(new if a == node else a, b) for a, b in edges] + [(node, new)]
        yield from ([*edges, (a, new)] for a, b in edges if b == node)

    def log_count(self, k: int, directed: bool) -> float:
        return (k - 2 + directed) * log(k)

    def merge(self, edges: list[Edge], node: int, into: int) -> list[Edge]:
        return contracted(edges, node, into)

    def adapt(self, graph: Graph) -> Iterator[Graph]:
        held = graph.occupied()
        edges = away_from(graph.edges, source(graph))
        if len(edges) < graph.size - 1:
            return
        for node in set(range(graph.size)) - set(held):
            into = min(neighbours(edges, node), key=lambda other: other not in held)
            edges = contracted(edges, node, into)
        yield graph.rewired(edges).compact()

    def rearrange(self, graph: Graph, node: int, near: Nearness) -> Iterator[Graph]:
        root = source(graph)
        yield graph.rewired(away_from(graph.edges, node))
        for other in neighbours(graph.edges, node):
            rest = [edge for edge in graph.edges if edge not in ((node, other), (other, node))]
            for target in near.nearest(near.nodes[node], walk(rest, other).keys() - {other}):
                yield graph.rewired(away_from([*rest, (node, target)], root))

    def layout(self, graph: Graph) -> np.ndarray:
        parents = walk(graph.edges, source(graph))
        return np.column_stack([_depths(parents), -np.argsort(list(parents))])


class Tree(Form):
    """An unrooted binary tree with entities at its leaves. A leaf becomes a fork with two."""

    directions = ()
    labels = "beside"

    def split(self, edges: list[Edge], node: int, new: int) -> Iterator[list[Edge]]:
        if not edges:
            yield [(node, new)]
        yield from (_grafted(edges, edge, new + 1, new) for edge in edges if node in edge)

    def log_count(self, k: int, directed: bool) -> float:
        return sum(map(log, range(1, 2 * k - 4, 2)))

    def merge(self, edges: list[Edge], node: int, into: int) -> list[Edge]:
        rest = contracted(edges, node, into)
        return contracted(rest, into, neighbours(rest, into)[0]) if rest else []

    def adapt(self, graph: Graph) -> Iterator[Graph]:
        """Each cluster of a spanning tree hangs from a run of forks, one for each child."""
        parents, held = walk(graph.edges, source(graph)), graph.occupied()
        if len(parents) < graph.size or len(held) < 3:
            return
        edges: list[Edge] = []
        size = graph.size
        tops: dict[int, list[int]] = {node: [node] * (node in held) for node in [*parents, -1]}
        for node, parent in reversed(parents.items()):
            while len(tops[node]) > 1:
                edges += [(tops[node].pop(0), size), (tops[node].pop(0), size)]
                tops[node].insert(0, size)
                size += 1
            tops[parent] += tops[node]
        edges[-2:] = [(edges[-2][0], edges[-1][0])]  # The last fork is the root, which goes.
        yield Graph.of(edges, graph.homes).compact()

    def rearrange(self, graph: Graph, node: int, near: Nearness) -> Iterator[Graph]:
        """Prune each subtree that meets at a fork, and graft it onto another edge."""
        around = neighbours(graph.edges, node)
        apart = [edge for edge in graph.edges if node not in edge]
        for branch in around if len(around) == 3 else ():
            a, b = (other for other in around if other != branch)
            rest = [*apart, (a, b)]
            targets = {a, b, *near.nearest(near.nodes[branch], walk(rest, a))[:-1]}
            for edge in apart:
                if ends := targets.intersection(edge):
                    origins = graph.origins.copy()
                    origins[node] = origins[min(ends, key=near.nodes[branch].__getitem__)]
                    yield Graph(
                        graph.size, _grafted(rest, edge, node, branch), graph.homes, origins
                    )

    def layout(self, graph: Graph) -> np.ndarray:
        centre = int(shortest_path(graph.adjacency(), directed=False).max(axis=1).argmin())
        parents, held = walk(graph.edges, centre), graph.occupied()
        leaves, heights = [node for node in parents if node in held], np.zeros(graph.size)
        for node in reversed(parents):
            children = [child for child, parent in parents.items() if parent == node]
            heights[node] = -leaves.index(node) if node in held else heights[children].mean()
        depths = _depths(parents)
        depths[held] = depths.max()
        return np.column_stack([depths, heights])


def _grafted(edges: list[Edge], onto: Edge, fork: int, branch: int) -> list[Edge]:
    return [edge for edge in edges if edge != onto] + [(end, fork) for end in (*onto, branch)]


def _depths(parents: dict[int, int]) -> np.ndarray:
    depths = np.zeros(len(parents))
    for node, parent in parents.items():
        depths[node] = depths[parent] + 1 if parent >= 0 else 0
    return depths
