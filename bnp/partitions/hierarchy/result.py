"""What `discover_tree` found."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.found import Found
from bnp.io.items import Items
from bnp.partitions.chains import Sampled, stacked
from bnp.partitions.hierarchy.topics import Topics
from bnp.partitions.result import by_type, listed, paired_rows, profiles
from bnp.partitions.summaries import overlaps, point_partition, spread
from bnp.partitions.trees import parse_tree
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DESCRIBED, _MARKS, _ROWS_SHOWN, _COLUMNS_SHOWN = 60, 4, 600, 60


class Hierarchy(Found):
    """A posterior over trees of a table's rows, and one tree that stands for it."""

    kind = "tree"
    remedy = "Try more sweeps and chains, or another depth."
    caption = (
        "The tree, with what marks each category, beside the rows and the columns that tell its "
        "categories apart best. Darker is higher, and empty cells are white."
    )

    @property
    def paths(self) -> np.ndarray:
        """Each row's nodes from the root down, numbered in order of first appearance."""
        return self.tree["rows"]["paths"].to_numpy()

    @property
    def nodes(self) -> pd.DataFrame:
        """By node: its `parent`, `level`, `size`, and its `marks` among features or words."""
        return pd.DataFrame(self.findings["nodes"]).set_index("node")

    @property
    def profiles(self) -> xr.DataArray:
        """By node and column: the mean of its rows' features, or its own topic's word shares."""
        return self.tree["nodes"]["profile"]

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: `labels` by level and row, the `concentration`, and `log_joint`."""
        return self.tree["posterior"].to_dataset()

    def co_clustering(self, level: int = 1, rows: Any = None) -> xr.DataArray:
        """The probability that two rows share a node at a level, for all or for these positions."""
        if level not in range(1, self.paths.shape[1]):
            raise InputError(
                f"level must be from 1 to {self.paths.shape[1] - 1}, and is {level!r}."
            )
        draws = self.posterior["labels"].sel(level=level).to_numpy()
        return paired_rows(draws, None, self.tree["rows"]["names"].to_numpy(), rows)

    def table(self) -> pd.DataFrame:
        by_level = {f"level_{n}": nodes for n, nodes in enumerate(self.paths.T) if n}
        return pd.DataFrame({"row": self.tree["rows"]["names"].to_numpy(), **by_level})

    def plot(self) -> "Figure":
        from bnp.partitions.hierarchy.figures import tree_figure

        return tree_figure(self)


def _point_paths(draws: np.ndarray) -> np.ndarray:
    """The leaves' point partition. Above it, a node joins the one that most of its rows are in."""
    levels = [point_partition(draws[:, :, -1])[0]]
    for level in reversed(range(draws.shape[2] - 1)):
        above = point_partition(draws[:, :, level])[0]
        levels.insert(0, overlaps(levels[0], above).argmax(axis=1)[levels[0]])
    return parse_tree(np.array([0 * levels[0], *levels]).T).astype(int)


def hierarchy_of(
    items: Items, sampled: Sampled, topics: list[Topics], settings: Configurable, seed: int
) -> Hierarchy:
    """Summarise draws. For words, `topics` are the chains' last states."""
    draws = stacked(sampled.draws, lambda draw: draw.labels)
    paths = _point_paths(draws)
    rows, levels = np.divmod(np.unique(paths, return_index=True)[1], paths.shape[1])
    parents, sizes = np.where(levels, paths[rows, levels - 1], -1), np.bincount(paths.ravel())
    by_level = [profiles(items.columns, own) for own in paths.T]
    means, scores = (
        np.array([by_level[level][name][node] for node, level in enumerate(levels)])
        for name in ("mean", "score")
    )
    names = by_level[0]["column"].to_numpy()
    contrasts = np.nan_to_num(scores - scores[np.maximum(parents, 0)])
    if topics:
        counts = sum(own.counts(paths) for own in topics)
        means = counts / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
        names = np.array([column.name for column in items.columns])
        marks = [[names[j] for j in np.argsort(-own)[:_MARKS] if own[j]] for own in means]
    else:
        two_valued = [bool(c.levels) for c in items.columns for _ in c.indicators()]
        marks = [_marks(names, two_valued, own) for own in contrasts]
    described: list[dict[str, Any]] = [
        {"node": k, "parent": int(parents[k]), "level": int(levels[k]), "size": int(sizes[k])}
        | {"marks": ", ".join(marks[k])}
        for k in range(len(sizes))
    ]
    by_draw = ("chain", "draw")
    groups = {
        "rows": xr.Dataset({"names": ("row", items.names), "paths": (("row", "level"), paths)}),
        "nodes": xr.Dataset({"profile": (("node", "column"), means)}, {"column": names}),
        "shown": _shown(items, contrasts, sizes),
        "posterior": xr.Dataset(
            {
                "labels": ((*by_draw, "level", "row"), draws),
                "concentration": (by_draw, stacked(sampled.draws, lambda d: d.concentration)),
                "log_joint": (by_draw, stacked(sampled.draws, lambda d: d.log_joint)),
            },
            {"level": np.arange(1, paths.shape[1])},
        ),
    }
    types = {column.name: "count" if topics else column.type for column in items.columns}
    basis = by_type(types)
    data, widths = "words" if topics else "features", np.bincount(levels)[1:].tolist()
    return Hierarchy.of(
        groups,
        settings,
        seed,
        sampled.doubts,
        [f"The columns were taken for {data}: {basis}.", *sampled.notes, *items.notes],
        headline=f"A tree of {len(paths):,} rows, with {' then '.join(map(str, widths))} "
        f"categor{'ies' if widths[-1] > 1 else 'y'}",
        sentences=_sentences(described, paths, items.names),
        n_categories=widths,
        nodes=described,
        data=data,
        types=types,
        sweeps=sampled.sweeps,
    )


def _marks(names: np.ndarray, two_valued: list[bool], contrasts: np.ndarray) -> list[str]:
    words = {True: ("not ", ""), False: ("low ", "high ")}
    # What a category has says more than what it lacks.
    telling = np.abs(contrasts) * np.where(np.array(two_valued) & (contrasts < 0), 0.6, 1)
    best = [j for j in np.argsort(-telling)[:_MARKS] if abs(contrasts[j]) > 0.3]
    return [words[two_valued[j]][int(contrasts[j] > 0)] + names[j] for j in best]


def _shown(items: Items, contrasts: np.ndarray, sizes: np.ndarray) -> xr.Dataset:
    """The cells that the figure shows, with columns in the order of the nodes that they mark."""
    weighted = contrasts * np.sqrt(sizes)[:, None]
    telling = np.argsort(-(weighted**2).sum(axis=0), kind="stable")[:_COLUMNS_SHOWN]
    rows = spread(len(items.names), _ROWS_SHOWN)
    cells = [(name, own[rows]) for column in items.columns for name, own in column.indicators()]
    return xr.Dataset(
        {
            "value": (("column", "shown"), np.array([cells[j][1] for j in telling])),
            "node": ("column", weighted.argmax(axis=0)[telling]),
        },
        {"shown": rows, "column": [cells[j][0] for j in telling]},
    )


def _sentences(nodes: list[dict[str, Any]], paths: np.ndarray, names: np.ndarray) -> list[str]:
    order = pd.unique(paths[np.lexsort(paths.T[::-1])].ravel())
    sentences = []
    for node in (nodes[k] for k in order[:_MOST_DESCRIBED] if k or nodes[k]["marks"]):
        rows = paths[:, node["level"]] == node["node"]
        path = ".".join(map(str, paths[rows.argmax(), : node["level"] + 1]))
        members = f" ({listed(names[rows], 6)})" * (node["level"] == paths.shape[1] - 1)
        marks = f": {node['marks']}" * bool(node["marks"])
        sentences.append(
            f"Node {path}, {node['size']:,} row{'s' * (node['size'] > 1)}{members}{marks}."
        )
    return sentences + [f"There are {len(order) - _MOST_DESCRIBED} more."] * (
        len(order) > _MOST_DESCRIBED
    )
