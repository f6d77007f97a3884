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
        self._seed = form.seed(len(data.distances))
        self.best = Fit(self._seed, -np.inf, False)
        self._tried, self._ends = set[int](), set[int]()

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
        """Climb from a graph laid over the entities' main axes."""
        self.start_from(self.form.sketches(main_axes(self.data.distances, 3)))

    def borrow(self, graphs: Iterable[Graph]) -> None:
        """Climb from the nearest thing to other forms' graphs."""
        self.start_from(chain.from_iterable(map(self.form.adapt, graphs)))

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

    def start_from(self, graphs: Iterable[Graph]) -> None:
        """Climb from the best of these graphs that has not been a start or an end before."""
        new = {self._signature(graph): graph for graph in graphs}
        if not (starts := [graph for key, graph in new.items() if key not in self._ends]):
            return
        scores, weights = self.data.screen(starts)
        order = np.argsort(-scores - [self.log_prior(graph) for graph in starts])
        fits = (self.data.fit(starts[i], weights[i]) for i in order[:_FITTED_STARTS])
        first = max(filter(None, fits), key=self._merit)
        self._ends.add(self._signature(first.graph))
        self._keep(self.climb(first))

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

    def share() -> None:
        for search in searches:
            search.borrow([other.best.graph for other in searches if other is not search])

    for search in with_progress(searches, "Searching", len(searches)):
        search.sketch()
        if not (search.best.graph.factors and search.best.converged):
            search.grow()
    share()
    for _ in with_progress(range(restarts), "Refining", restarts):
        top = max((search.score(search.best) for search in searches), default=0)
        for search in searches:
            if search.score(search.best) > top - _CONTENDING - search.data.slack:
                if not search.best.graph.factors:  # A product grows slowly, and badly.
                    search.grow()
                search.shake()
    share()


def _distinct(graphs: list[Graph]) -> list[Graph]:
    firsts: dict[tuple, Graph] = {}
    for graph in graphs:
        firsts.setdefault((frozenset(graph.edges), graph.homes.tobytes()), graph)
    return list(firsts.values())
