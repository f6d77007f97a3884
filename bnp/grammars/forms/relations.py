"""A relation that holds mostly along a graph's edges, with its rates summed out."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.special import gammaln

from bnp.grammars.forms.grammar import Form
from bnp.grammars.forms.graph import Graph, Nearness, squared_distances
from bnp.grammars.forms.likelihood import Fit, Likelihood, Screen

STRENGTHS = 2.0 ** np.arange(-4, 6)
RATES = np.arange(0.05, 1, 0.1)
_REACH, _GRAPHS_AT_ONCE = 7, 64


class Relation(Likelihood):
    """The evidence of a binary relation or of counts, by blocks (Kemp & Tenenbaum 2008).

    Binary: each pair of clusters is Beta-Bernoulli, with one mean θ₁ and strength for the pairs
    that the graph relates, and another θ₀ ≤ θ₁ for the rest. Counts: a Dirichlet-multinomial over
    pairs, where one of q cells has the pseudo-count q ρ h if related and q (1 − ρ) h if not.
    Both are averaged over `RATES` and `STRENGTHS`. A graph is read in whichever way suits it
    best: with or without links inside clusters and, if directed, along or against its edges.

    Args:
        matrix: (from, to), with NaN where unknown. The diagonal is ignored, and a symmetric
            matrix counts each pair once.
    """

    def __init__(self, matrix: np.ndarray, form: Form, directed: bool) -> None:
        self.form, self.directed, self.symmetric = form, directed, is_symmetric(matrix)
        known = ~np.isnan(matrix) & ~np.eye(len(matrix), dtype=bool)
        events = np.where(known, matrix, 0)
        self.binary, self._cells = bool(events.max() <= 1), np.stack([events, known])
        self._versions = list(product((False, True)[: 1 + directed], (False, True)))
        # Entities are near if they have the same partners, or each other.
        level = np.sqrt(np.where(known, matrix, events.sum() / known.sum()))
        np.fill_diagonal(level, level.max() / 2)
        self._profiles = np.hstack([level, level.T])
        self.distances = squared_distances(self._profiles @ self._profiles.T)

    def fit(self, graph: Graph, start: Any = None, bar: float = -np.inf) -> Fit:
        scores = self.log_evidences([graph])[0] if start is None else start
        against, inside = self._versions[scores.argmax()]
        version = f"{'un' * (not self.directed)}directed, with{'out' * (not inside)} inner links"
        return Fit(graph.settled(), scores.max(), version=version, against=against)

    def screen(self, graphs: Sequence[Graph]) -> tuple[np.ndarray, list[np.ndarray]]:
        firsts = range(0, len(graphs), _GRAPHS_AT_ONCE)
        scores = np.vstack([self.log_evidences(graphs[i : i + _GRAPHS_AT_ONCE]) for i in firsts])
        return scores.max(axis=1), list(scores)

    def around(self, fit: Fit) -> tuple[Nearness, Screen]:
        members = (np.arange(fit.graph.size)[:, None] == fit.graph.homes) + 1e-9
        points = np.vstack([self._profiles, members @ self._profiles / members.sum(1)[:, None]])
        distances = squared_distances(points @ points.T)
        return Nearness.of(distances, len(self._profiles), _REACH), self.screen

    def log_evidences(self, graphs: Sequence[Graph]) -> np.ndarray:
        """ln p(relation | graph), with the shape (graph, way of reading it)."""
        size = max(graph.size for graph in graphs)
        members = np.eye(size)[np.array([graph.homes for graph in graphs])]
        blocks = members.transpose(0, 2, 1) @ self._cells[:, None] @ members
        if self.symmetric:
            blocks *= np.tri(size) - np.eye(size) / 2
        related = np.zeros((len(graphs), size, size), bool)
        for own, graph in zip(related, graphs, strict=True):
            own[: graph.size, : graph.size] = self.form.related(graph)
        if not self.directed:
            related |= related.transpose(0, 2, 1)

        # Blocks with the same counts have the same terms, so each kind is worked out once.
        which, a, b = np.nonzero(blocks[1])
        events, cells = blocks[:, which, a, b].astype(np.int64)
        base = cells.max() + 1
        kinds, kind = np.unique(events * base + cells, return_inverse=True)
        on = np.array(
            [
                (related[which, b, a] if against else related[which, a, b]) | (inside & (a == b))
                for against, inside in self._versions
            ]
        )
        slots = (which * len(on) + np.arange(len(on))[:, None]) * 2 + on
        shape = (len(graphs), len(on), 2, len(kinds))
        tallies = np.bincount((slots * len(kinds) + kind).ravel(), minlength=np.prod(shape))
        summed_out = _beta_bernoulli if self.binary else _dirichlet_multinomial
        return summed_out(tallies.reshape(shape).astype(float), *np.divmod(kinds, base))


def is_symmetric(matrix: np.ndarray) -> bool:
    """Whether a relation has no direction."""
    return np.array_equal(matrix, matrix.T, equal_nan=True)


def _log_rising(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return gammaln(start + steps) - gammaln(start)


def _beta_bernoulli(tallies: np.ndarray, ones: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`tallies` (..., unrelated or related, kind) count the blocks with `ones` in `cells`."""
    ones, cells, yes = ones[:, None, None], cells[:, None, None], np.outer(RATES, STRENGTHS)
    terms = _log_rising(yes, ones) + _log_rising(STRENGTHS - yes, cells - ones)
    by_rate = _log_mean(np.tensordot(tallies, terms - _log_rising(STRENGTHS, cells), 1))
    low, high = np.triu_indices(len(RATES))
    return _log_mean(by_rate[..., 0, low] + by_rate[..., 1, high])


def _dirichlet_multinomial(tallies: np.ndarray, events: np.ndarray, cells: np.ndarray) -> Any:
    shares = RATES[RATES > 0.5]
    per_cell = np.multiply.outer([1 - shares, shares], STRENGTHS).reshape(2, 1, -1)
    pseudo = per_cell * cells[:, None]
    terms = _log_rising(pseudo, events[:, None]) - (events * np.log(cells))[:, None]
    total = tallies.sum(axis=-2) @ events
    normaliser = _log_rising(np.tensordot(tallies, pseudo, 2), total[..., None])
    return _log_mean(np.tensordot(tallies, terms, 2) - normaliser)


def _log_mean(values: np.ndarray) -> np.ndarray:
    top = values.max(axis=-1)  # SciPy's logsumexp would take most of a search's time.
    return top + np.log(np.exp(values - top[..., None]).mean(axis=-1))
