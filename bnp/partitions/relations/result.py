"""What `discover_relations` found."""

import math
import os
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError, unknown
from bnp.found import Found
from bnp.io.cells import as_text
from bnp.io.links import read_cells
from bnp.partitions.chains import Sampled, stacked
from bnp.partitions.relations.network import Network, positions_of
from bnp.partitions.relations.relation import Relation, Shape
from bnp.partitions.result import listed, paired_rows
from bnp.partitions.summaries import point_partition
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CELLS, _MOST_DESCRIBED = 25_000_000, 20


class Relations(Found):
    """A posterior over partitions of each type's entities, and one of each that stands for it."""

    kind = "relations"
    remedy = "Predictions average over the chains. For the groups, try more sweeps and chains."
    caption = (
        "Links, with the entities sorted by cluster; unknown cells are white. A relation with more "
        "than two arguments is shown for the clusters of the others that hold most links."
    )

    @cached_property
    def labels(self) -> dict[str, pd.Series]:
        """By type, each entity's cluster, numbered from 0 in order of first appearance."""
        by_type = self.table().set_index("entity").groupby("type", sort=False)
        return {kind: own["cluster"] for kind, own in by_type}

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: every entity's `labels`, each relation's `beta`, and `log_joint`."""
        return self.tree["posterior"].to_dataset()

    def co_clustering(self, kind: str | None = None, rows: Any = None) -> xr.DataArray:
        """The probability that two entities of a type share a cluster, for all or for positions."""
        own = self.tree["rows"]["type"].to_numpy() == _chosen("type", kind, self.labels)
        names = self.tree["rows"]["names"].to_numpy()[own]
        return paired_rows(self.posterior["labels"].to_numpy()[..., own], None, names, rows)

    def blocks(self, relation: str | None = None) -> xr.DataArray:
        """The probability of a link in each block of the clusters in `labels`."""
        number, own = self.relation(relation)
        labels = [seats.to_numpy() for seats in self.labels.values()]
        beta = self.posterior["beta"].to_numpy()[:, :, number].mean(axis=(0, 1))
        return xr.DataArray(_chances(own, labels, beta), dims=self._dimensions(own))

    def predict(self, cells: Any, relation: str | None = None) -> pd.DataFrame:
        """The `cells`, with the posterior `probability` of a link in each, even if it is known.

        `cells` is a table or a file, with one column of ids for each argument. Columns go by the
        relation's own headers if it has them all, and otherwise by position.
        """
        number, own = self.relation(relation)
        described = list(self.findings["relations"].values())[number]
        try:
            source = cells if isinstance(cells, str | os.PathLike) else pd.DataFrame(cells)
        except (TypeError, ValueError):
            raise InputError("cells must be a table, a file or a list of tuples.") from None
        table = read_cells(source, described["columns"], self.tree["rows"]["names"].to_numpy())
        entities, total = [], np.zeros(len(table))
        for kind, (header, ids) in zip(described["types"], table.items(), strict=True):
            entities.append(positions_of(ids, self.labels[kind].index.to_numpy()))
            for name in ids[entities[-1] < 0].iloc[:1]:
                raise InputError(f"Column {header!r}: {as_text(name)!r} is not a known {kind}.")
        for chances, seats in self._draws(number, own):
            total += chances[tuple(z[e] for z, e in zip(seats, entities, strict=True))]
        return table.reset_index(drop=True).assign(probability=total)

    def probabilities(self, relation: str | None = None) -> xr.DataArray:
        """The same for every cell, with one axis for each argument."""
        number, own = self.relation(relation)
        ids = [list(self.labels.values())[kind].index.to_numpy() for kind in own.shape.types]
        if math.prod(map(len, ids)) > _MOST_CELLS:
            raise InputError(f"There are over {_MOST_CELLS:,} cells. Give some to predict instead.")
        total = sum(chances[np.ix_(*seats)] for chances, seats in self._draws(number, own))
        return xr.DataArray(total, dict(zip(self._dimensions(own), ids, strict=True)))

    def relation(self, name: str | None = None) -> tuple[int, Relation]:
        """A relation's number, and its cells as they were read."""
        described = self.findings["relations"]
        name = _chosen("relation", name, described)
        number, own = list(described).index(name), described[name]
        kinds = tuple(map(list(self.labels).index, own["types"]))
        shape = Shape(kinds, own["unlisted"] == "absent", tuple(own["undirected"]))
        group = self.tree[f"links/{number}"].to_dataset()
        return number, Relation(shape, group["cells"].to_numpy(), group["values"].to_numpy())

    def table(self) -> pd.DataFrame:
        names = {"type": "type", "names": "entity", "labels": "cluster", "confidence": "confidence"}
        return pd.DataFrame({new: self.tree["rows"][old].to_numpy() for old, new in names.items()})

    def plot(self) -> "Figure":
        from bnp.partitions.relations.figures import relations_figure

        return relations_figure(self)

    def _dimensions(self, relation: Relation) -> list[str]:
        kinds, own = list(self.labels), relation.shape.types
        return [kinds[k] + f"_{n + 1}" * (own.count(k) > 1) for n, k in enumerate(own)]

    def _draws(self, number: int, relation: Relation) -> Iterator[tuple[np.ndarray, list]]:
        """Each draw's share of the blocks' probabilities, and each argument's labels."""
        labels, betas = self.posterior["labels"].to_numpy(), self.posterior["beta"].to_numpy()
        ends = np.cumsum([len(own) for own in self.labels.values()])[:-1]
        for draw in np.ndindex(labels.shape[:2]):
            seats = np.split(labels[draw], ends)
            chances = _chances(relation, seats, betas[draw][number]) / math.prod(labels.shape[:2])
            yield chances, [seats[kind] for kind in relation.shape.types]


def _chosen(what: str, name: str | None, names: Any) -> str:
    if name is None and len(names) > 1:
        raise InputError(f"Say which {what}: {', '.join(names)}.")
    if name is not None and name not in names:
        raise unknown(what, name, list(names))
    return name or next(iter(names))


def _chances(relation: Relation, labels: list[np.ndarray], beta: np.ndarray) -> np.ndarray:
    a, b = relation.posterior(relation.tally(labels, [own.max() + 1 for own in labels]), beta)
    return a / (a + b)


def relations_of(
    network: Network,
    sampled: Sampled,
    draws: dict[str, np.ndarray],
    settings: Configurable,
    seed: int,
) -> Relations:
    """Summarise each type's `draws` of labels."""
    points = {kind: point_partition(own) for kind, own in draws.items()}
    rows = {
        "type": np.array([kind for kind, own in network.ids.items() for _ in own], object),
        "names": np.concatenate(list(network.ids.values())),
        "labels": np.concatenate([own[0] for own in points.values()]),
        "confidence": np.concatenate([own[1] for own in points.values()]),
    }
    by_draw = ("chain", "draw")
    groups = {
        "rows": xr.Dataset({name: ("row", values) for name, values in rows.items()}),
        "posterior": xr.Dataset(
            {
                "labels": ((*by_draw, "row"), np.concatenate(list(draws.values()), axis=-1)),
                "beta": ((*by_draw, "relation", "a_b"), stacked(sampled.draws, lambda d: d.betas)),
                "log_joint": (by_draw, stacked(sampled.draws, lambda d: d.log_joint)),
            }
        ),
    }
    described = {}
    for number, (name, (shape, cells, values)) in enumerate(network.relations.items()):
        listing = {"cells": (("listed", "argument"), cells), "values": ("listed", values)}
        groups[f"links/{number}"] = xr.Dataset(listing)
        described[name] = {
            "types": [list(points)[kind] for kind in shape.types],
            "columns": network.headers[name],
            "unlisted": "absent" if shape.closed else "unknown",
            "undirected": shape.mirrored,
        }
    counts = {kind: int(own[0].max()) + 1 for kind, own in points.items()}
    sentences = []
    for kind, (labels, _) in points.items():
        largest = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_DESCRIBED])
        ids = network.ids[kind]
        sentences += [f"Cluster {k} of {kind}: {listed(ids[labels == k])}." for k in largest]
        if counts[kind] > len(largest):
            sentences.append(f"The other {counts[kind] - len(largest)} of {kind} are no larger.")
    return Relations.of(
        groups,
        settings,
        seed,
        sampled.doubts,
        [*network.notes, *sampled.notes],
        headline="; ".join(f"{k} cluster{'s' * (k > 1)} of {kind}" for kind, k in counts.items()),
        sentences=sentences,
        n_clusters=counts,
        relations=described,
        sweeps=sampled.sweeps,
    )
