"""The options of a task: on a line or a grid, in a feature space, or on graphs."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.gp.graphs import Diffusion
from memory.exploration.space import Space

MAX_OPTIONS = 2500
_MAX_GRAPH_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Options:
    """Make one with `line`, `grid`, `features`, `graph` or `arms`.

    Attributes:
        table: A row for each option, with the columns that name it: `x` and `y`, or `arm`. With
            graphs there is a row for each node of each `graph`.
        points: (option, dimension), in steps between neighbours.
        adjacency: (graph, node, node), padded with zeros.
    """

    table: pd.DataFrame
    points: np.ndarray | None = None
    adjacency: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_count(self.size)

    @classmethod
    def line(cls, length: int) -> "Options":
        """Options at x = 0, 1, and so on."""
        return cls.lattice({"x": np.arange(length)})

    @classmethod
    def grid(cls, width: int, height: int | None = None) -> "Options":
        """Tiles, numbered x + width × y. A square by default."""
        return cls.lattice({"x": np.arange(width), "y": np.arange(height or width)})

    @classmethod
    def lattice(cls, axes: dict[str, np.ndarray]) -> "Options":
        """Every combination of evenly spaced coordinates, of which the first changes fastest."""
        check_count(int(np.prod([len(values) for values in axes.values()])))
        steps = np.indices([len(values) for values in axes.values()][::-1]).reshape(len(axes), -1)
        table = {
            name: own[step] for (name, own), step in zip(axes.items(), steps[::-1], strict=True)
        }
        return cls(pd.DataFrame(table), 1.0 * steps[::-1].T)

    @classmethod
    def features(cls, values: Any, table: pd.DataFrame | None = None) -> "Options":
        """Options with features (option, dimension). A step is the median distance to the
        nearest other option, so the features may have any unit, but must share it."""
        from scipy.spatial import KDTree

        points = np.asarray(values, float).reshape(len(values), -1)
        check_count(len(points))
        if not np.isfinite(points).all():
            raise InputError("Every option needs a finite value for every feature.")
        distinct = np.unique(points, axis=0)
        step = np.median(KDTree(distinct).query(distinct, [2])[0]) if len(distinct) > 1 else 1.0
        return cls(cls.arms(len(points)).table if table is None else table, points / step)

    @classmethod
    def arms(cls, names: Any) -> "Options":
        """Options of which nothing is known but their names, or their number."""
        labels = map(str, range(1, int(names) + 1)) if isinstance(names, Integral) else names
        return cls(pd.DataFrame({"arm": list(labels)}, dtype=object))

    @classmethod
    def graph(cls, edges: Any) -> "Options":
        """From pairs of nodes, or a table with `a` and `b`, and perhaps `graph` and `weight`.

        Edges have no direction. An edge from a node to itself only says that the node exists.
        """
        edges = (
            edges if isinstance(edges, pd.DataFrame) else pd.DataFrame(edges, columns=["a", "b"])
        )
        edges = edges.assign(graph=edges.get("graph", ""), weight=edges.get("weight", 1.0))
        if not (edges["weight"] > 0).all():
            raise InputError("The weight of an edge must be above 0.")
        edges = edges.astype(dict.fromkeys(["graph", "a", "b"], str))
        nodes = edges.melt("graph", ["a", "b"], value_name="arm")[
            ["graph", "arm"]
        ].drop_duplicates()
        table = nodes.sort_values(["graph", "arm"], key=natural_order, ignore_index=True)
        graphs, places = (
            pd.factorize(table["graph"])[0],
            table.groupby("graph").cumcount().to_numpy(),
        )
        check_count(size := places.max() + 1)
        if (graphs.max() + 1) * size**2 > _MAX_GRAPH_CELLS:
            raise InputError(f"Graphs × nodes² must be at most {_MAX_GRAPH_CELLS:,}.")
        index = pd.MultiIndex.from_frame(table)
        a, b = (index.get_indexer(pd.MultiIndex.from_frame(edges[["graph", end]])) for end in "ab")
        adjacency = np.zeros((graphs.max() + 1, size, size))
        adjacency[graphs[a], places[a], places[b]] = edges["weight"] * (a != b)
        return cls(table, adjacency=np.maximum(adjacency, adjacency.swapaxes(1, 2)))

    @property
    def size(self) -> int:
        """How many options there are; for graphs, in the largest."""
        return len(self.table) if self.adjacency is None else self.adjacency.shape[-1]

    @cached_property
    def graphs(self) -> pd.Index:
        """Their names, in order."""
        return pd.Index(self.table["graph"].unique() if "graph" in self.table else [""])

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row of `table`, the number of its graph and its number there."""
        graphs = pd.Series(self.graphs.get_indexer(self.table.get("graph", [""] * self.size)))
        return graphs.to_numpy(), graphs.groupby(graphs).cumcount().to_numpy()

    @cached_property
    def _spectra(self) -> tuple[np.ndarray, ...]:
        assert self.adjacency is not None
        kernels = [Diffusion.on(one) for one in self.adjacency]
        return tuple(
            np.stack([getattr(k, p) for k in kernels]) for p in ("eigenvalues", "eigenvectors")
        )

    def space(self, distances: bool = False) -> Space:
        """As an agent sees them. With graphs, each array has a leading axis for the graph."""
        exists = np.zeros((len(self.graphs), self.size), bool)
        exists[self.numbers] = True
        logs = np.log(np.maximum(self._distances(), 1.0)) if distances else None
        if self.adjacency is not None:
            return Space(exists, spectrum=self._spectra, log_distance=logs)
        if self.points is None:
            return Space(exists[0])
        centre = (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        return Space(exists[0], self.points - centre, log_distance=logs)

    def _distances(self) -> np.ndarray:
        """City-block steps, or edges. Nodes with no path between them are as far as can be."""
        from scipy.sparse.csgraph import shortest_path
        from scipy.spatial.distance import cdist

        if self.adjacency is None:
            return cdist(self.points, self.points, "cityblock")
        paths = [shortest_path(one, unweighted=True) for one in self.adjacency]
        return np.minimum(paths, self.size)

    def worlds(
        self, count: int, smoothness: float, seed: Any = 0, graph: int = 0, scaled: bool = True
    ) -> np.ndarray:
        """Mean rewards (world, option), drawn from a GP of that length scale or diffusion.

        Each world is `scaled` to run from 0 to 1. Arms with no features are independent.
        """
        from scipy.spatial.distance import cdist

        if not smoothness > 0:
            raise InputError(f"smoothness must be above 0, not {smoothness}.")
        noise = np.random.default_rng(seed).normal(size=(count, self.size))
        if self.adjacency is not None:
            rates, vectors = (part[graph] for part in self._spectra)
            variances = np.exp(-smoothness * rates)
        elif self.points is not None:
            apart = cdist(self.points, self.points, "sqeuclidean")
            variances, vectors = np.linalg.eigh(np.exp(-apart / (2 * smoothness**2)))
        else:
            variances, vectors = np.ones(self.size), np.eye(self.size)
        # The symmetric root is the same whichever eigenvectors LAPACK picks.
        drawn = (noise @ vectors * np.sqrt(np.maximum(variances, 0))) @ vectors.T
        own = drawn[:, : np.sum(self.numbers[0] == graph)]
        return (drawn - own.min(1)[:, None]) / np.ptp(own, axis=1)[:, None] if scaled else drawn


def check_count(count: int) -> None:
    """Refuse too few options, or too many."""
    if not 2 <= count <= MAX_OPTIONS:
        raise InputError(f"A task needs 2 to {MAX_OPTIONS:,} options, but this has {count:,}.")


def natural_order(labels: pd.Series) -> pd.Series:
    """A key that sorts 2 before 10."""
    return labels.astype(str).str.rjust(40)
