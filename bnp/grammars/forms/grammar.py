"""A form is a rule that splits a node. Its prior and its moves follow from that rule."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.special import logsumexp

from bnp.grammars.forms.graph import (
    Edge,
    Graph,
    Nearness,
    contracted,
    exchanged,
    main_axes,
    neighbours,
)

type Labels = Literal["inside", "beside", "around"]

NODE_COST = 3.0
_SEED_PAIRS = 10


class Form(ABC):
    """A family of graphs (Kemp & Tenenbaum 2008). A subclass needs `split` and `log_count`.

    Attributes:
        directions: The versions that a relation is fitted with: undirected (False), directed
            (True), both or neither.
        labels: Where `layout` leaves room for the entities' names.
    """

    directions: ClassVar[tuple[bool, ...]] = (False,)
    labels: ClassVar[Labels] = "inside"

    @abstractmethod
    def split(self, edges: list[Edge], node: int, new: int) -> Iterable[list[Edge]]:
        """All the edges after each way of splitting `node` into itself and `new`.

        Both get entities. Any node numbered above `new` is added too, and stays empty.
        """

    @abstractmethod
    def log_count(self, k: int, directed: bool) -> float:
        """ln C(k): the number of this form's graphs on k labelled clusters."""

    def log_prior(self, graph: Graph, directed: bool = False) -> float:
        """ln P(S | F) = −3k − ln Σⱼ S₂(n, j) C(j) e⁻³ʲ, for k nodes that may hold entities."""
        return -NODE_COST * self.clusters(graph) - _log_total(self, len(graph.homes), directed)

    def clusters(self, graph: Graph) -> int:
        """The number of nodes that may hold entities."""
        return len(set(graph.homes.tolist()))

    def log_total(self, n: int, directed: bool) -> float:
        """The logarithm of the prior's normaliser."""
        sizes = np.arange(1, n + 1)
        counts = [self.log_count(k, directed) for k in sizes.tolist()]
        return float(logsumexp(log_stirling(n) + counts - NODE_COST * sizes))

    def related(self, graph: Graph) -> np.ndarray:
        """The pairs of nodes (from, to) whose entities a relation is expected to join."""
        return graph.adjacency()

    def seed(self, n: int) -> Graph:
        """The graph that all others grow from."""
        return Graph.of([], np.zeros(n, int))

    def sketches(self, axes: np.ndarray) -> Iterable[Graph]:
        """Other starts, from the entities' places on their three main axes."""
        return ()

    def adapt(self, graph: Graph) -> Iterable[Graph]:
        """Starts that resemble another form's best graph."""
        return ()

    def merge(self, edges: list[Edge], node: int, into: int) -> list[Edge] | None:
        """The edges without `node`, if a split of `into` could have made it; otherwise None."""
        merged, kind = contracted(edges, node, into), tuple if any(self.directions) else frozenset
        last = max([node, into, *map(max, edges)]) + 1
        for made in self.split(merged, into, last):
            made = exchanged(made, last, node)
            for side in (made, exchanged(made, node, into)):
                if set(map(kind, side)) == set(map(kind, edges)):
                    return merged
        return None

    def rearrange(self, graph: Graph, node: int, near: Nearness) -> Iterable[Graph]:
        """Other graphs of this form on the same clusters, changed around `node`."""
        return ()

    def layout(self, graph: Graph) -> np.ndarray:
        """Each node's place in a figure, with the shape (node, 2)."""
        steps = shortest_path(graph.adjacency(), directed=False)
        steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() + 1
        places = main_axes(steps**2, 2) + np.random.default_rng(0).normal(0, 0.01, (graph.size, 2))
        for _ in range(200):  # Stress majorisation parts the nodes that scaling leaves together.
            apart = places[:, None] - places
            lengths = np.linalg.norm(apart, axis=-1) + np.eye(graph.size)
            places = (apart * (steps / lengths)[..., None]).mean(axis=1)
        return places

    def node_moves(
        self, graph: Graph, node: int, near: Nearness, rng: np.random.Generator
    ) -> Iterator[Graph]:
        """Split a cluster, merge it, move it, or swap it with another."""
        yield from self.rearrange(graph, node, near)
        members = np.flatnonzero(graph.homes == node)
        if not len(members):
            return
        for half in _halves(members, near.entities, rng):
            yield from self._sprouts(graph, half, node)
        others = [other for other in graph.occupied() if other != node]
        targets = near.nearest(near.nodes[node], others)
        for other in targets:
            yield graph.rewired(exchanged(graph.edges, node, other))
        for into in near.nearest(near.nodes[node], neighbours(graph.edges, node) or targets):
            if (edges := self.merge(graph.edges, node, into)) is not None:
                rest = graph.rewired(edges)
                moves = self._placements(rest, members, node, near.nodes[node], near)
                yield from (moved.compact() for moved in moves)
                break

    def entity_moves(self, graph: Graph, entity: int, near: Nearness) -> Iterator[Graph]:
        """Move an entity that has company to another node, or to a new one."""
        home, alone = int(graph.homes[entity]), np.array([entity])
        if np.count_nonzero(graph.homes == home) > 1:
            yield from self._placements(graph, alone, home, near.entities_to_nodes[entity], near)
            yield from self._sprouts(graph, alone, home)

    def _placements(
        self, graph: Graph, group: np.ndarray, home: int, distances: np.ndarray, near: Nearness
    ) -> Iterator[Graph]:
        held = set(graph.occupied()) - {home}
        for node in near.nearest(distances, held):
            yield graph.moving(group, node)
        for node in near.nearest(distances, held.union(*graph.edges) - {home})[:-1] or held:
            yield from self._sprouts(graph, group, node)

    def _sprouts(self, graph: Graph, group: np.ndarray, node: int) -> Iterator[Graph]:
        """The group at a new node, on either side of each split of `node`."""
        new, homes = graph.size, graph.moving(group, graph.size).homes
        for edges in self.split(graph.edges, node, new):
            size = max([new, *map(max, edges)]) + 1
            origins = graph.origins + [graph.origins[node]] * (size - new)
            yield Graph(size, edges, homes, origins)
            if node in homes:
                yield Graph(size, exchanged(edges, node, new), homes, origins)


@cache
def log_stirling(n: int) -> np.ndarray:
    """ln S₂(n, k) for k = 1..n: the ways to divide n entities into k clusters."""
    row = np.r_[0, np.full(n - 1, -np.inf)]
    for _ in range(n - 1):
        row = np.logaddexp(np.log(np.arange(1, n + 1)) + row, np.r_[-np.inf, row[:-1]])
    return row


@lru_cache
def _log_total(form: Form, n: int, directed: bool) -> float:
    return form.log_total(n, directed)


def _halves(
    members: np.ndarray, distances: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """One side of some divisions of a cluster: around pairs of members, and across its length."""
    if len(members) < 3:
        return [members[1:]] * (len(members) - 1)
    within = distances[np.ix_(members, members)]
    pairs = np.array(list(combinations(range(len(members)), 2)))
    sides = [main_axes(within, 1)[:, 0] > 0]
    for a, b in rng.permutation(pairs)[:_SEED_PAIRS]:
        side = within[a] < within[b]
        if side.any() and not side.all():  # One step of 2-means.
            spread = [within[s].mean(0) - within[np.ix_(s, s)].mean() / 2 for s in (side, ~side)]
            sides.append(spread[0] < spread[1])
    distinct = {(side != side[0]).tobytes(): members[side != side[0]] for side in sides}
    return [half for half in distinct.values() if len(half)]
