"""Rough scores for a whole batch of graphs, which decide the few that are worth a fit.

Entities are leaves, so they can be eliminated, and only matrices over cluster nodes are inverted.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from bnp.grammars.forms.field import MEAN_LENGTH, inverses, laplacians, log_length_prior
from bnp.grammars.forms.graph import Graph

FIRST_SIGMA = 2.5
_CELLS_AT_ONCE = 2**19


def screen_graphs(
    graphs: Sequence[Graph],
    moments: np.ndarray,
    count: float,
    sigma: float,
    lengths: np.ndarray | None,
    steps: int,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each graph's approximate log evidence up to a constant, and log weights to fit it from.

    Args:
        moments: The second moments of `count` complete features.
        lengths: The first length of an edge between any two entities or origins.
        steps: How often all lengths are updated, each as if the others were fixed.
    """
    n, size = len(moments), max(graph.size for graph in graphs)
    if len(graphs) > 1 and len(graphs) * size * (n + size) > _CELLS_AT_ONCE:
        halves = graphs[: len(graphs) // 2], graphs[len(graphs) // 2 :]
        first, last = (screen_graphs(h, moments, count, sigma, lengths, steps) for h in halves)
        return np.r_[first[0], last[0]], first[1] + last[1]
    links = [graph.links() for graph in graphs]
    numbers = np.array([n + len(own) for own in links])
    real = np.arange(numbers.max()) < numbers[:, None]
    ends = np.zeros((len(graphs), numbers.max() - n, 2), int)
    ends[real[:, n:]] = np.fromiter(chain.from_iterable(chain(*links)), int).reshape(-1, 2)
    homes, which = np.array([graph.homes for graph in graphs]), np.arange(len(graphs))[:, None]
    a, b = ends[..., 0], ends[..., 1]
    weights = np.full(real.shape, 1 / MEAN_LENGTH)
    if lengths is not None:
        origins = n + np.array([g.origins + [0] * (size - g.size) for g in graphs])
        weights[:, :n] = 1 / lengths[np.arange(n), origins[which, homes]]
        weights[:, n:] = 1 / lengths[origins[which, a], origins[which, b]]
    padding = np.arange(size) >= np.array([graph.size for graph in graphs])[:, None]

    for _ in range(steps):
        fit, expected, found = _spreads(homes, a, b, padding, weights * real, moments, sigma**-2)
        log_weights, prior = np.log(weights), 1 / (MEAN_LENGTH * weights)
        # The slope in ln w is `up − down`, and the step to w × up / down gains about `gains`.
        up = count / 2 * weights * np.maximum(expected, 0) + prior
        down = count / 2 * weights * np.maximum(found, 0) + 1
        gains = up * np.log(up / down) - up + down
        widths = np.log(2 * np.pi / (count / 2 * (weights * expected) ** 2 + prior)) / 2
        scores = count / 2 * fit + ((log_length_prior(log_weights) + gains + widths) * real).sum(1)
        weights = weights * np.clip(up / down, 0.05, 20)
    starts = np.log(np.column_stack([np.full(len(graphs), sigma), weights]))
    return scores, [start[: number + 1] for start, number in zip(starts, numbers, strict=True)]


def _spreads(
    homes: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    padding: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
    ground: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """ln det Σ⁻¹ − tr(Σ⁻¹C); and, for each edge, the mean square of the inferred difference
    across it, as the graph expects it and as the data have it."""
    n, size = len(moments), padding.shape[1]
    which, entities, nodes = np.arange(len(homes))[:, None], np.arange(n), np.arange(size)
    own, total = weights[:, :n], weights[:, :n] + ground
    hanging = np.zeros((len(homes), size, n))
    hanging[which, homes, entities] = own
    # The nodes' precision given the entities, and with the entities summed out.
    both = np.stack([laplacians(a, b, weights[:, n:], size)] * 2)
    both[0][:, nodes, nodes] += hanging.sum(axis=2) + padding
    both[1][:, nodes, nodes] += (hanging @ (ground / total)[..., None])[..., 0] + padding
    inverse, log_dets = inverses(both.reshape(-1, size, size))
    (given, prior), log_dets = inverse.reshape(both.shape), log_dets.reshape(2, -1)

    regression = given @ hanging
    with_entities = (regression.reshape(-1, n) @ moments).reshape(regression.shape)
    inferred = with_entities @ regression.transpose(0, 2, 1)
    with_own, variances = with_entities[which, homes, entities], moments.diagonal()
    fit = (np.log(total) - total * variances + own * with_own).sum(axis=1)

    def across(matrices: np.ndarray) -> np.ndarray:
        return matrices[which, a, a] + matrices[which, b, b] - 2 * matrices[which, a, b]

    at_home = (which, homes, homes)
    expected = (ground / total) ** 2 * prior[at_home] + 1 / total - given[at_home]
    found = variances - 2 * with_own + inferred[at_home]
    return (
        fit + log_dets[1] - log_dets[0],
        np.hstack([expected, across(prior - given)]),
        np.hstack([found, across(inferred)]),
    )
