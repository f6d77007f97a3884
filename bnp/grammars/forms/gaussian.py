"""Features that vary smoothly over a graph: the likelihood, its derivatives and Laplace's method.

Graphs change size at every move and a fit takes about a millisecond, so this is NumPy with
analytic derivatives, and nothing is compiled.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from bnp.grammars.forms.field import (
    MEAN_LENGTH,
    inverses,
    log_length_prior,
    precision,
    terminals,
)
from bnp.grammars.forms.graph import Graph, Nearness, squared_distances
from bnp.grammars.forms.likelihood import Fit, Likelihood, Screen
from bnp.grammars.forms.screening import FIRST_SIGMA, screen_graphs

_MOST_STEPS, _LONGEST_STEP, _LARGEST_LOG_WEIGHT = 100, 1.5, 16.0
_TOLERANCE, _CELLS_AT_ONCE, _REACH = 1e-4, 2**20, 4


class _Point(NamedTuple):
    """The log joint density at some weights, and the matrices that its derivatives need."""

    log_weights: np.ndarray
    value: float
    covariance: np.ndarray
    precisions: np.ndarray


class Features(Likelihood):
    """Independent Gaussian features, each with the covariance Σ that a graph implies.

    ln p(D | graph, w, σ) = −½ Σ_g m_g [n_g ln 2π + ln det Σ_g + tr(Σ_g⁻¹ C_g)], over groups g of
    features that are seen for the same entities (Kemp & Tenenbaum 2008).

    Args:
        moments: C_g, with the shape (group, entity, entity), and 0 where an entity is not seen.
        counts: m_g, the number of features in each group.
        seen: Which entities each group is seen for; by default all.
    """

    def __init__(self, moments: np.ndarray, counts: Any, seen: np.ndarray | None = None) -> None:
        self.moments, self.counts, self.n = moments, np.asarray(counts, float), moments.shape[-1]
        self.seen = np.ones(moments.shape[:2], bool) if seen is None else seen
        self.complete = len(moments) == 1 and bool(self.seen.all())
        self._both_seen = self.seen[:, :, None] & self.seen[:, None, :]
        self._constant = self.counts @ self.seen.sum(axis=1) * np.log(2 * np.pi)
        # Screening holds missing cells at their present estimates, so it can undersell a move
        # by hundreds of nats, and serves only to rank them.
        self.slack = 4 + self.counts.sum() / 50 if self.complete else np.inf
        self.pooled = np.eye(self.n)
        for _ in range(1 if self.complete else 20):  # EM, for a covariance of no structure.
            self.pooled = self.completed(self.pooled + 0.01 * np.eye(self.n))
        self.distances = squared_distances(self.pooled)

    def completed(self, covariance: np.ndarray) -> np.ndarray:
        """The second moments of all entities, with missing cells inferred under `covariance`."""
        if self.complete:
            return self.moments[0]
        precisions = self._precisions(covariance)[0]
        surprise = precisions @ self.moments @ precisions - precisions
        mean = np.tensordot(self.counts, surprise, 1) / self.counts.sum()
        return covariance + covariance @ mean @ covariance

    def stand_in(self, fit: Fit | None = None) -> "Features":
        """Complete data that are quick to score, as inferred under a fit or under no structure."""
        moments = self.pooled
        if fit is not None:
            covariance = self._at(terminals(fit.graph), fit.graph.size, fit.log_weights).covariance
            moments = self.completed(covariance[: self.n, : self.n])
        return Features(moments[None], [self.counts @ self.seen.mean(axis=1)])

    def screen(self, graphs: Sequence[Graph]) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        return screen_graphs(graphs, self.pooled, self.counts.sum(), FIRST_SIGMA, None, steps=4)

    def around(self, fit: Fit) -> tuple[Nearness, Screen]:
        n, ends = self.n, terminals(fit.graph)
        prior = self._at(ends, fit.graph.size, fit.log_weights).covariance[:-1, :-1]
        moments = self.completed(prior[:n, :n])
        regression = prior[:, :n] @ inverses(prior[None, :n, :n])[0][0]
        posterior = prior + regression @ (moments - prior[:n, :n]) @ regression.T
        distances = squared_distances(posterior)
        # An edge keeps its length, a new one spans the gap, and a split starts at half the usual.
        lengths, fitted, (a, b) = distances + 1e-6, np.exp(-fit.log_weights[1:]), ends[:, n:]
        lengths[a, b] = lengths[b, a] = fitted
        both = np.r_[a, b]
        np.fill_diagonal(lengths, np.bincount(both, np.tile(fitted, 2)) / np.bincount(both) / 2)
        screen = partial(
            screen_graphs,
            moments=moments,
            count=self.counts.sum(),
            sigma=np.exp(fit.log_weights[0]),
            lengths=lengths,
            steps=2,
        )
        return Nearness.of(distances, n, _REACH), screen

    def fit(
        self, graph: Graph, start: Any = None, bar: float = -np.inf, tolerance: float = _TOLERANCE
    ) -> Fit | None:
        """Newton's method, and then E(x̂) + (p/2) ln 2π − ½ ln det(−∇²E(x̂))."""
        ends = terminals(graph)
        here = self._at(ends, graph.size, self.screen([graph])[1][0] if start is None else start)
        evidence = -np.inf
        for _ in range(_MOST_STEPS):
            gradient, curvature, information = self._derivatives(ends, here)
            root, indefinite = dpotrf(curvature, lower=1)
            if indefinite:
                root = dpotrf(information + np.diag(0.3 * np.abs(gradient)), lower=1)[0]
            step = dpotrs(root, gradient, lower=1)[0]
            promised = gradient @ step / 2
            volume = len(step) * np.log(2 * np.pi) / 2 - np.log(root.diagonal()).sum()
            evidence = here.value + volume
            if promised < tolerance and not indefinite:
                return Fit(graph.settled(), evidence, True, here.log_weights)
            if evidence + 2 * promised + min(2, 0.1 + 4 * promised**0.5) < bar:
                return None
            step *= min(1, _LONGEST_STEP / np.abs(step).max())
            if (there := self._uphill(ends, graph.size, here, step)) is None:
                break
            here = there
        return Fit(graph.settled(), evidence, False, here.log_weights)

    def _uphill(self, ends: np.ndarray, size: int, here: _Point, step: np.ndarray) -> _Point | None:
        for halvings in range(12):
            moved = np.minimum(here.log_weights + step / 2**halvings, _LARGEST_LOG_WEIGHT)
            if (there := self._at(ends, size, moved)).value > here.value:
                return there
        return None

    def _precisions(self, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ_g⁻¹, with zeros for the entities that are not seen, and ln det Σ_g."""
        if self.complete:
            return inverses(covariance[None])
        inverse, log_det = inverses(np.where(self._both_seen, covariance, np.eye(self.n)))
        return inverse * self._both_seen, log_det

    def _at(self, ends: np.ndarray, size: int, log_weights: np.ndarray) -> _Point:
        n = self.n
        covariance = np.zeros((n + size + 1,) * 2)  # The last node is the ground, fixed at 0.
        matrix = precision(ends, _edge_weights(log_weights, n), n + size)
        covariance[:-1, :-1] = inverses(matrix[None])[0][0]
        precisions, log_dets = self._precisions(covariance[:n, :n])
        misfit = self.counts @ (log_dets + np.einsum("gij,gij->g", precisions, self.moments))
        value = log_length_prior(log_weights).sum() - (misfit + self._constant) / 2
        return _Point(log_weights, value, covariance, precisions)

    def _derivatives(self, ends: np.ndarray, at: _Point) -> tuple[np.ndarray, ...]:
        """The gradient, minus the Hessian, and its expectation, all in the log weights.

        An edge's weight changes Σ by −v vᵀ, where v is the entities' covariance with the
        difference across it. With X = VᵀΣ⁻¹V, Y = VᵀΣ⁻¹CΣ⁻¹V and G the differences' covariance,
        a group adds m diag(X − Y) / 2 to the gradient and m [X∘(X/2 − Y) − G∘(X − Y)] to the
        Hessian.
        """
        n, (a, b) = self.n, ends
        root = np.sqrt(_edge_weights(at.log_weights, n))[:, None]
        across = (at.covariance[a] - at.covariance[b]) * root
        own, between = np.ascontiguousarray(across[:, :n]), (across.T[a] - across.T[b]) * root
        excess, information, overlap = np.zeros((3, len(a), len(a)))
        chunk = max(_CELLS_AT_ONCE // len(a) ** 2, 1)
        for first in range(0, len(self.counts), chunk):
            some = slice(first, first + chunk)
            whitened, counts = own @ at.precisions[some], self.counts[some]
            expected = whitened @ own.T
            found = whitened @ self.moments[some] @ whitened.transpose(0, 2, 1)
            excess += np.einsum("g,gij->ij", counts, expected - found)
            information += np.einsum("g,gij,gij->ij", counts / 2, expected, expected)
            overlap += np.einsum("g,gij,gij->ij", counts, expected, found)
        slope, prior = excess.diagonal() / 2, np.exp(-at.log_weights) / MEAN_LENGTH
        curvature = between * excess + overlap - information - np.diag(slope)
        gradient = np.r_[-2 * slope[:n].sum(), slope[n:]] + prior - 1
        return gradient, _tied(curvature, n, prior), _tied(information, n, prior)


def _edge_weights(log_weights: np.ndarray, n: int) -> np.ndarray:
    """The first n edges join the entities to the ground, each with the weight 1/σ²."""
    return np.exp(np.concatenate([np.full(n, -2 * log_weights[0]), log_weights[1:]]))


def _tied(matrix: np.ndarray, n: int, diagonal: np.ndarray) -> np.ndarray:
    """A curvature in ln σ in place of the n edges to the ground, plus the prior's."""
    tied = matrix[n - 1 :, n - 1 :].copy()
    tied[0, 1:] = tied[1:, 0] = -2 * matrix[:n, n:].sum(axis=0)
    tied[0, 0] = 4 * matrix[:n, :n].sum()
    tied.flat[:: len(tied) + 1] += diagonal
    return tied
