"""The figure of a table's clusters."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from bnp.partitions.summaries import spread
from bnp.style import count_bars, heatmap, new_mosaic

if TYPE_CHECKING:
    from bnp.partitions.result import Clusters

_ROWS_PAIRED, _MOST_COLUMNS, _MOST_CLUSTERS = 300, 40, 20


def clusters_figure(found: "Clusters") -> Figure:
    """The rows, their co-clustering, the number of clusters, and each cluster's profile."""
    clusters, labels = found.tree["clusters"].to_dataset(), found.labels
    largest = np.sort(np.argsort(-clusters["size"].to_numpy(), kind="stable")[:_MOST_CLUSTERS])
    below = 1.6 + 0.2 * len(largest)
    figure, axes = new_mosaic("abc;ddd", 3 + below, height_ratios=[3, below - 0.9])

    projection = found.tree["projection"]
    whole = projection.to_dataset().dropna("shown")
    places, shown = whole["place"].to_numpy(), labels[whole["shown"].to_numpy()]
    colours = colormaps["tab10" if found.n_clusters <= 10 else "tab20"]
    flat = places.shape[1] == 1
    up = np.random.default_rng(0).uniform(size=len(shown)) if flat else places[:, 1]
    size = np.clip(3000 / max(len(shown), 1), 3, 25)
    axes["a"].scatter(places[:, 0], up, size, colours(shown % colours.N), linewidths=0)
    for k in np.intersect1d(largest, shown):
        middle = np.median(places[shown == k, 0]), np.median(up[shown == k])
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        axes["a"].text(*middle, str(k), ha="center", va="center", fontsize=8, bbox=box)
    across, upward = np.append(projection["axis"], "Spread at random")[:2]
    axes["a"].set_title("Rows")
    axes["a"].set_xlabel(str(across)[:30], parse_math=False)
    axes["a"].set_ylabel(str(upward)[:30], parse_math=False)

    some = spread(len(labels), _ROWS_PAIRED)
    some = some[np.lexsort([-found.confidence[some], labels[some]])]
    image = axes["b"].imshow(found.co_clustering(some), "Blues", vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, axes["b"].inset_axes((1.03, 0, 0.04, 1)), ticks=[0, 1])
    axes["b"].set(title="Same cluster", xlabel="Rows, sorted by cluster", xticks=[], yticks=[])

    count_bars(axes["c"], found.findings["n_clusters_posterior"], "Clusters, with passing ones")

    scores = clusters["score"].to_numpy()[largest]
    telling = np.sort(np.argsort(-np.nan_to_num(scores).std(axis=0))[:_MOST_COLUMNS])
    names = [f"{k} ({clusters['size'][k].item():,})" for k in largest]
    heatmap(axes["d"], scores[:, telling], names, clusters["column"].to_numpy()[telling], "SDs")
    axes["d"].set_ylabel("Cluster (rows)")
    return figure
