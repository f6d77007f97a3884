"""Where a chain over views begins: columns that depend on each other, clustered together.

With many rows, a view's clusters fit its own columns so closely that no column can leave, so the
start has to get the views about right.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from bnp.io.items import ItemColumn
from bnp.partitions.columns import as_points
from bnp.partitions.starts import start_from
from bnp.partitions.views.sampler import rows_at_start

_ROWS_TESTED, _MOST_MARKS, _FEWEST_SURE, _SURE = 4000, 3000, 2000, 8.0


def dependence_scores(columns: list[ItemColumn]) -> np.ndarray:
    """For each pair of columns, Pearson's χ² on coarse bins as a standard normal deviate."""
    n, width = min(len(columns[0].values), _ROWS_TESTED), len(columns)
    bins = int(np.clip(min(np.cbrt(n) * 0.7, _MOST_MARKS / width), 3, 8))
    codes = np.column_stack([_binned(column.values[:n], column.type, bins) for column in columns])
    marks = (codes[..., None] == np.arange(bins)).reshape(n, -1).astype(np.float32)
    seen = (marks.T @ marks).reshape(width, bins, width, bins).swapaxes(1, 2)
    down, across = seen.sum(axis=3, keepdims=True), seen.sum(axis=2, keepdims=True)
    expected = down * across / np.maximum(down.sum(axis=2, keepdims=True), 1)
    chi_square = ((seen - expected) ** 2 / np.maximum(expected, 1e-9)).sum(axis=(2, 3))
    dof = np.maximum(((down > 0).sum(axis=(2, 3)) - 1) * ((across > 0).sum(axis=(2, 3)) - 1), 1)
    # Wilson and Hilferty's transformation.
    return (np.cbrt(chi_square / dof) - 1 + 2 / (9 * dof)) / np.sqrt(2 / (9 * dof))


def _binned(values: np.ndarray, kind: str, bins: int) -> np.ndarray:
    seen, codes = ~np.isnan(values), np.full(len(values), -1)
    if kind in ("binary", "categorical"):
        levels = values[seen].astype(int)
        codes[seen] = np.minimum(np.argsort(np.argsort(-np.bincount(levels)))[levels], bins - 1)
    elif seen.any():
        # Edges just above quantiles, so that a heap at either end is parted from the rest.
        edges = np.minimum(
            np.quantile(values[seen], np.arange(1, bins) / bins),
            np.nextafter(values[seen].max(), -np.inf),
        )
        codes[seen] = np.searchsorted(edges, values[seen])
    return codes


@dataclass
class Starts:
    """A start is a view for each column, and labels for the rows in each view.

    The tests leave doubt, the more with few rows, so a call gives those of a few thresholds.
    """

    columns: list[ItemColumn]

    def __post_init__(self) -> None:
        few = rows_at_start(len(self.columns[0].values))
        self.points = [as_points([column])[:few].astype(np.float32) for column in self.columns]
        scores = np.minimum(dependence_scores(self.columns), _SURE)
        apart = _SURE - scores[np.triu_indices(len(scores), 1)]
        self.merges = linkage(apart, "average") if len(apart) else None

    def __call__(self, rng: np.random.Generator) -> list[tuple[np.ndarray, list[np.ndarray]]]:
        cuts = [rng.uniform(3.5, 5), rng.uniform(1.5, 2.5)]
        if len(self.columns[0].values) < _FEWEST_SURE:
            cuts.append(rng.uniform(0, 1.2))
        groups = [
            [1] if self.merges is None else fcluster(self.merges, _SURE - c, "distance")
            for c in cuts
        ]
        return [self._start(own, rng) for own in np.unique(groups, axis=0)]

    def _start(self, groups: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, list]:
        # Columns that depend on no other share one view, with one cluster.
        alone = np.bincount(groups)[groups] == 1
        numbers, views = np.unique(np.where(alone, 0, groups), return_inverse=True)
        labels = [np.zeros(len(self.points[0]), int)] * int(alone.any())
        for number in numbers[numbers > 0]:
            points = np.hstack([self.points[j] for j in np.flatnonzero(groups == number)])
            labels.append(start_from(points[:, :0], points, rng).labels)
        return views, labels
