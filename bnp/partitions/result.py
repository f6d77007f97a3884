"""What `discover` found in a table's rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from bnp.errors import InputError
from bnp.found import Found
from bnp.io.items import ItemColumn, Items
from bnp.partitions import summaries
from bnp.partitions.prior import PartitionPrior
from bnp.runtime import padded_size, quickly_compiled
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PAIRED, _MOST_SHOWN, _MOST_DESCRIBED = 5_000, 3_000, 20


class Clusters(Found):
    """A posterior over partitions of a table's rows, and one partition that stands for it."""

    kind = "clusters"
    caption = (
        "Above: the rows, along their two main axes if need be; the probability that two rows "
        "share a cluster; and the posterior over the number of clusters. Below: each cluster's "
        "means, in standard deviations from those of the whole table."
    )

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster, numbered from 0 in order of first appearance."""
        return self.tree["rows"]["labels"].to_numpy()

    @property
    def confidence(self) -> np.ndarray:
        """The share of draws that put each row with that cluster."""
        return self.tree["rows"]["confidence"].to_numpy()

    @property
    def n_clusters(self) -> int:
        """The number of clusters in `labels`."""
        return self.findings["n_clusters"]

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: `labels`, `weight`, `n_clusters` and the mean `concentration`."""
        return self.tree["posterior"].to_dataset()

    @property
    def means(self) -> xr.DataArray:
        """By cluster and column: the mean, or for a level its share. It is NaN with no cells."""
        return self.tree["clusters"]["mean"]

    def co_clustering(self, rows: Any = None) -> xr.DataArray:
        """The probability that two rows share a cluster, for all or for these positions."""
        draws, names = self.posterior["labels"].to_numpy(), self.tree["rows"]["names"].to_numpy()
        return paired_rows(draws, self.posterior["weight"].to_numpy(), names, rows)

    def table(self) -> pd.DataFrame:
        names = self.tree["rows"]["names"].to_numpy()
        return pd.DataFrame({"row": names, "cluster": self.labels, "confidence": self.confidence})

    def plot(self) -> "Figure":
        from bnp.partitions.figures import clusters_figure

        return clusters_figure(self)


def paired_rows(
    draws: np.ndarray, weights: np.ndarray | None, names: np.ndarray, rows: Any
) -> xr.DataArray:
    """Labelled co-clustering, from labels (..., n), for the positions `rows` or else for all."""
    try:
        chosen = np.atleast_1d(np.arange(len(names))[slice(None) if rows is None else rows])
    except IndexError:
        raise InputError(f"rows must be positions from 0 to {len(names) - 1:,}.") from None
    if not 1 <= len(chosen) <= _MOST_PAIRED:
        raise InputError(f"Give the positions of up to {_MOST_PAIRED:,} rows to compare.")
    shares = summaries.co_clustering(draws[..., chosen], weights)
    return xr.DataArray(shares, {"row": names[chosen], "other": names[chosen]})


def clusters_of(
    items: Items,
    points: np.ndarray,
    posterior: summaries.Posterior,
    prior: PartitionPrior,
    method: str,
    components: dict[str, str],
    settings: Configurable,
    seed: int,
) -> Clusters:
    """Summarise a posterior. `points` are the rows in a space where distance makes sense."""
    labels, confidence = summaries.point_partition(posterior.labels, posterior.weights)
    counts, n = summaries.n_clusters(posterior.labels), len(labels)
    weights = np.full(counts.shape, 1 / counts.size)
    weights = weights if posterior.weights is None else posterior.weights
    by_count = quickly_compiled(_log_joint)(padded_size(counts.max(), 64), prior, n)
    concentration = (np.asarray(prior.concentrations) @ softmax(by_count, axis=0))[counts]
    by_draw = {"weight": weights, "n_clusters": counts, "concentration": concentration}
    by_draw |= {} if posterior.log_joint is None else {"log_joint": posterior.log_joint}
    clusters, shown = profiles(items.columns, labels), summaries.spread(n, _MOST_SHOWN)
    groups = {
        "rows": xr.Dataset(
            {
                "names": ("row", items.names),
                "labels": ("row", labels),
                "confidence": ("row", confidence),
            }
        ),
        "clusters": clusters,
        "projection": _projection(items.columns, points, shown),
        "posterior": xr.Dataset(
            {"labels": (("chain", "draw", "row"), posterior.labels)}
            | {name: (("chain", "draw"), values) for name, values in by_draw.items()}
        ),
    }
    sizes, shares = clusters["size"].to_numpy(), np.bincount(counts.ravel(), weights.ravel())
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_DESCRIBED])
    sentences = [_sentence(clusters.isel(cluster=k), items.names[labels == k]) for k in largest]
    if len(sizes) > len(largest):
        sentences.append(f"The other {len(sizes) - len(largest)} are smaller.")
    basis = "; ".join(
        f"{listed([c.name for c in items.columns if c.type == kind])} as {kind} ({name})"
        for kind, name in components.items()
    )
    return Clusters.of(
        groups,
        settings,
        seed,
        posterior.doubts,
        [f"Columns: {basis}. Method: {method}.", *posterior.notes, *items.notes],
        headline=f"{len(sizes)} cluster{'s' * (len(sizes) > 1)} in {n:,} rows",
        sentences=sentences,
        n_clusters=len(sizes),
        sizes=sizes.tolist(),
        n_clusters_posterior={str(k): share for k, share in enumerate(shares.tolist()) if share},
        concentration=float(np.sum(weights * concentration)),
        method=method,
        types={column.name: column.type for column in items.columns},
        components=components,
    )


def _log_joint(most: int, prior: PartitionPrior, n: int) -> Any:
    return prior.log_joint(n, most)


def listed(names: Any, most: int = 8) -> str:
    """The first few names, and a count of the rest."""
    return ", ".join(map(str, names[:most])) + f" and {len(names) - most:,} more" * (
        len(names) > most
    )


def by_type(types: dict[str, str], most: int = 8) -> str:
    """What the columns were taken for, in words."""
    return "; ".join(
        f"{listed([name for name in types if types[name] == kind], most)} as {kind}"
        for kind in dict.fromkeys(types.values())
    )


def _projection(columns: list[ItemColumn], points: np.ndarray, shown: np.ndarray) -> xr.Dataset:
    """One or two columns of numbers as they are, and otherwise the main axes."""
    if len(columns) <= 2 and not any(column.levels for column in columns):
        places = np.column_stack([column.values[shown] for column in columns])
        names = [column.name for column in columns]
    else:
        known = np.nan_to_num(points[shown])
        places = known @ np.linalg.svd(known, full_matrices=False)[2][:2].T
        names = ["First axis", "Second axis"][: places.shape[1]]
    return xr.Dataset({"place": (("shown", "axis"), places)}, {"shown": shown, "axis": names})


def profiles(columns: list[ItemColumn], labels: np.ndarray) -> xr.Dataset:
    """Each cluster's `size`, and by column its `mean` and that as a standard `score`."""
    names, means, scores = [], [], []
    for column in columns:
        seen = ~np.isnan(column.values)
        own, size = labels[seen], labels.max() + 1
        counts = np.bincount(own, minlength=size)
        for name, cells in column.indicators():
            values = cells[seen]
            names.append(name)
            means.append(np.bincount(own, values, size) / np.where(counts, counts, np.nan))
            scores.append((means[-1] - values.mean()) / (values.std() or 1))
    dims = ("cluster", "column")
    values = {"mean": (dims, np.transpose(means)), "score": (dims, np.transpose(scores))}
    coords = {"cluster": np.arange(labels.max() + 1), "column": names}
    return xr.Dataset(values | {"size": ("cluster", np.bincount(labels))}, coords)


def _sentence(cluster: xr.Dataset, names: np.ndarray) -> str:
    scores = np.nan_to_num(cluster["score"].to_numpy())
    marks = [
        f"{'high' if scores[i] > 0 else 'low'} {cluster['column'][i].item()} "
        f"({cluster['mean'][i].item():.4g})"
        for i in np.argsort(-np.abs(scores))[:3]
        if abs(scores[i]) > 0.3
    ]
    examples = f", such as {', '.join(names[:4])}" if names.dtype.kind not in "iu" else ""
    text = f"Cluster {cluster['cluster'].item()}: {len(names):,} row{'s' * (len(names) > 1)}"
    return f"{text}{examples}{'; ' * bool(marks)}{', '.join(marks)}."
