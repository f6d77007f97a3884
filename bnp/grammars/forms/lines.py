"""The forms whose nodes stand in a row: chain, order and ring."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import lgamma, log
from typing import ClassVar

import numpy as np

from bnp.grammars.forms.grammar import Form, Labels
from bnp.grammars.forms.graph import Edge, Graph, Nearness, contracted, source, walk


class Chain(Form):
    """A line of clusters. A node becomes a → b: a takes its incoming edges, b its outgoing ones."""

    directions: ClassVar[tuple[bool, ...]] = (False, True)
    labels: ClassVar[Labels] = "beside"

    def split(self, edges: list[Edge], node: int, new: int) -> Iterable[list[Edge]]:
        return [[(new if a == node else a, b) for a, b in edges] + [(node, new)]]

    def log_count(self, k: int, directed: bool) -> float:
        return lgamma(k + 1) - log(2) * (k > 1 and not directed)

    def merge(self, edges: list[Edge], node: int, into: int) -> list[Edge]:
        return contracted(edges, node, into)

    def joined(self, order: Sequence[int]) -> list[Edge]:
        """The edges of nodes in this order."""
        return list(pairwise(order))

    def in_order(self, graph: Graph, order: Iterable[int] | None = None) -> Graph:
        """The occupied nodes, numbered along the graph or in `order`, and joined anew."""
        held = set(graph.homes.tolist())
        kept = [node for node in (path(graph) if order is None else order) if node in held]
        number = np.zeros(graph.size, int)
        number[kept] = range(len(kept))
        origins = [graph.origins[node] for node in kept]
        return Graph(len(kept), self.joined(range(len(kept))), number[graph.homes], origins)

    def along(self, values: np.ndarray, k: int) -> Graph:
        """Entities in order of `values`, in k clusters of about one size."""
        ranks = np.argsort(np.argsort(values))
        return Graph.of(self.joined(range(k)), ranks * k // len(values))

    def sketches(self, axes: np.ndarray) -> Iterator[Graph]:
        for k in sketch_sizes(len(axes)):
            yield self.along(axes[:, 0], k)
            yield self.along(np.arctan2(axes[:, 1], axes[:, 0]), k)

    def adapt(self, graph: Graph) -> Iterator[Graph]:
        if len(order := path(graph)) == graph.size:
            yield self.in_order(graph, order)
            yield self.in_order(graph, order[::-1])

    def rearrange(self, graph: Graph, node: int, near: Nearness) -> Iterator[Graph]:
        order = path(graph)
        here = order.index(node)
        stretches = [(0, here + 1), (here, graph.size)]
        for other in near.nearest(near.nodes[node], set(order) - {node}):
            first, last = sorted((here, order.index(other)))
            stretches += [(first + 1, last + 1), (first, last)]
        for start, stop in stretches:
            if stop - start > 2:
                turned = order[:start] + order[start:stop][::-1] + order[stop:]
                yield graph.rewired(self.joined(turned))
        yield graph.rewired(self.joined(order[here:] + order[:here]))

    def layout(self, graph: Graph) -> np.ndarray:
        return np.column_stack([np.zeros(graph.size), -np.argsort(path(graph))])


class Order(Chain):
    """A ranking: a directed chain in which each cluster relates to all those after it."""

    directions = (True,)

    def log_count(self, k: int, directed: bool) -> float:
        return super().log_count(k, True)

    def related(self, graph: Graph) -> np.ndarray:
        rank = np.argsort(path(graph))
        return rank[:, None] < rank


class Ring(Chain):
    """A circle of clusters. It splits as a chain does, but the first split makes a cycle."""

    labels = "around"

    def split(self, edges: list[Edge], node: int, new: int) -> Iterable[list[Edge]]:
        return super().split(edges, node, new) if edges else [self.joined([node, new])]

    def log_count(self, k: int, directed: bool) -> float:
        return lgamma(k) - log(2) * (k > 2 and not directed)

    def joined(self, order: Sequence[int]) -> list[Edge]:
        return list(pairwise([*order, order[0]])) if len(order) > 1 else []

    def layout(self, graph: Graph) -> np.ndarray:
        angles = 2 * np.pi * (np.argsort(path(graph)) + 0.5) / graph.size
        return np.column_stack([np.sin(angles), np.cos(angles)])


def path(graph: Graph) -> list[int]:
    """The nodes of a chain or ring in the direction of its edges; of other graphs, depth first."""
    start = source(graph)
    return list(walk(sorted(graph.edges, key=lambda edge: edge[0] != start), start))


def sketch_sizes(n: int) -> list[int]:
    """Numbers of clusters from 2 to n, further apart as they grow."""
    return np.unique(np.geomspace(2, n, 8).round().astype(int)).tolist()
