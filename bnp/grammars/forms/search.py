"""Greedy search for the best graph of each form."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from bnp.grammars.forms.grammar import Form
from bnp.grammars.forms.graph import Graph, main_axes
from bnp.grammars.forms.likelihood import Fit, Likelihood
from bnp.runtime import with_progress

LEAST_GAIN = 0.01
_FITS_A_BATCH, _FITTED_STARTS, _JOLTS = 2, 3, 4
_CONTENDING = 40.0


class Search:
    """The search for one form on one set of data. `best` is the best fit so far."""

    best: Fit

    def __init__(self, form: Form, data: Likelihood, rng: np.random.Generator) -> None:
        self.form, self.data, self.rng = form, data, rng
        self.margin = _CONTENDING + data.slack
        self._seed = form.seed(len(data.distances))
        self.best = Fit(self._seed, -np.inf, False)
        self._tried, self._ends = set[int](), set[int]()
        self._sketches: list[Graph] | None = None

    def log_prior(self, graph: Graph) -> float:
        """ln P(graph | form)."""
        return self.form.log_prior(graph, self.data.directed)

    def score(self, fit: Fit) -> float:
        """ln P(data, graph | form)."""
        return fit.log_evidence + self.log_prior(fit.graph)

    def grow(self) -> None:
        """Climb from a single cluster."""
        self._keep(self.climb(self.data.fit(self._seed) or self.best))

    def sketch(self) -> None:
        """Climb from the next best of the graphs laid over the entities' main axes."""
        if self._sketches is None:
            drawn = list(self.form.sketches(main_axes(self.data.distances, 3)))
            self._sketches = [graph for graph, _ in self._by_promise(drawn)]
        self.start_from(self._sketches[:_FITTED_STARTS])
        del self._sketches[:_FITTED_STARTS]

    def restart(self) -> None:
        """Grow anew. A product grows slowly and badly, so it takes its next sketch instead."""
        if self._seed.factors and self._sketches:
            self.sketch()
        else:
            self.grow()

    def borrow(self, graphs: Iterable[Graph]) -> None:
        """Climb from the nearest thing to other forms' graphs."""
        self.start_from(chain.from_iterable(map(self.form.adapt, graphs)), self.margin)

    def shake(self) -> None:
        """Climb again after a few random moves from the best graph."""
        fit = self.best
        for _ in range(_JOLTS):
            near, screen = self.data.around(fit)
            node = int(self.rng.integers(fit.graph.size))
            if moves := list(self.form.node_moves(fit.graph, node, near, self.rng)):
                # Splits are many, and the climb would just undo them.
                moves = [graph for graph in moves if graph.size <= fit.graph.size] or moves
                graph = moves[self.rng.integers(len(moves))]
                fit = self.data.fit(graph, screen([graph])[1][0]) or fit
        self._keep(self.climb(fit))

    def start_from(self, graphs: Iterable[Graph], within: float = np.inf) -> None:
        """Climb from the best new one of these graphs, if it is `within` some nats of `best`."""
        new = {self._signature(graph): graph for graph in graphs}
        if not (starts := [graph for key, graph in new.items() if key not in self._ends]):
            return
        fits = (self.data.fit(*start) for start in self._by_promise(starts)[:_FITTED_STARTS])
        first = max(filter(None, fits), key=self._merit)
        self._ends.add(self._signature(first.graph))
        if self.score(first) > self.score(self.best) - within:
            self._keep(self.climb(first))

    def _by_promise(self, graphs: list[Graph]) -> list[tuple[Graph, object]]:
        """The graphs, best first, each with a start for its fit."""
        if not graphs:
            return []
        scores, starts = self.data.screen(graphs)
        order = np.argsort(-scores - [self.log_prior(graph) for graph in graphs])
        return [(graphs[i], starts[i]) for i in order]

    def _keep(self, fit: Fit) -> None:
        self._ends.add(self._signature(fit.graph))
        self.best = max(self.best, fit, key=self._merit)

    def _merit(self, fit: Fit) -> tuple[bool, float]:
        return fit.converged, self.score(fit)

    def climb(self, fit: Fit) -> Fit:
        """Visit each node and each entity in turn, and take any move that gains, until none do."""
        self._tried = {self._signature(fit.graph)}
        near, screen = self.data.around(fit)
        n, idle = len(fit.graph.homes), set[int]()
        # Sites below n are entities, and the others nodes.
        while sites := [s for s in range(n + fit.graph.size) if s not in idle]:
            for site in self.rng.permutation(sites).tolist():
                if site < n:
                    moves = self.form.entity_moves(fit.graph, site, near)
                elif site - n < fit.graph.size:
                    moves = self.form.node_moves(fit.graph, site - n, near, self.rng)
                else:
                    continue
                graphs = _distinct([fit.graph, *moves])
                idle.add(site)
                if len(graphs) > 1 and (better := self._better(fit, graphs, *screen(graphs))):
                    fit, idle = better, set()
                    near, screen = self.data.around(fit)
        return fit

    def _better(
        self, fit: Fit, graphs: list[Graph], scores: np.ndarray, starts: Iterable
    ) -> Fit | None:
        """Fit the most promising of `graphs`, whose first is the present one."""
        priors, starts = np.array([self.log_prior(graph) for graph in graphs]), list(starts)
        gains, fitted = scores + priors - scores[0] - priors[0], 0
        bar = fit.log_evidence + priors[0] + LEAST_GAIN
        for i in np.argsort(-gains):
            if gains[i] <= -self.data.slack or fitted == _FITS_A_BATCH:
                break
            if i and (signature := self._signature(graphs[i])) not in self._tried:
                self._tried.add(signature)
                found, fitted = self.data.fit(graphs[i], starts[i], bar - priors[i]), fitted + 1
                if found and found.converged and found.log_evidence + priors[i] > bar:
                    return found
        return None

    def _signature(self, graph: Graph) -> int:
        return graph.signature(self.data.directed)


def run(searches: Sequence[Search], restarts: int) -> None:
    """Search for each form, and then search harder for those that could still win."""

    offered = dict.fromkeys(searches, -np.inf)

    def share() -> None:
        """Offer each new best graph to the other forms, until there is none."""
        while fresh := [s for s in searches if s.score(s.best) > offered[s] + LEAST_GAIN]:
            offered.update({search: search.score(search.best) for search in fresh})
            graphs = {search: search.best.graph for search in fresh}
            for search in searches:
                search.borrow([graph for other, graph in graphs.items() if other is not search])

    for search in with_progress(searches, "Searching", len(searches)):
        search.sketch()
        search.restart()
    share()
    for _ in with_progress(range(restarts), "Refining", restarts):
        ranked, shaken = sorted(searches, key=lambda s: -s.score(s.best)), set()
        for search in ranked:
            behind = ranked[0].score(ranked[0].best) - search.score(search.best)
            # A partition is quick to search, and is the yardstick for all structure.
            if behind < search.margin or not search.best.graph.edges:
                search.restart()
                # Forms often share a graph, as a chain is also an order and a narrow grid.
                if (evidence := round(search.best.log_evidence, 1)) not in shaken:
                    shaken.add(evidence)
                    search.shake()
    share()


def _distinct(graphs: list[Graph]) -> list[Graph]:
    firsts: dict[tuple, Graph] = {}
    for graph in graphs:
        firsts.setdefault((frozenset(graph.edges), graph.homes.tobytes()), graph)
    return list(firsts.values())
