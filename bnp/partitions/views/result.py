"""What `discover_views` found in a table."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.found import Found
from bnp.io.items import ItemColumn, Items
from bnp.partitions.chains import Sampled, stacked
from bnp.partitions.result import by_type, listed, paired_rows
from bnp.partitions.summaries import co_clustering, point_partition, spread
from bnp.partitions.views.predictive import BY_TYPE
from bnp.partitions.views.queries import Queries
from bnp.runtime import seed_for
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VIEWS_COMPARED, _ROWS_COMPARED, _MOST_DESCRIBED, _MOST_PRINTED = 4, 2000, 20, 100
_MOST_SIMULATED = 50_000_000


class Views(Found):
    """A posterior over a table's views and their clusters, and one of each that stands for it."""

    kind = "views"
    remedy = "Predictions average over the chains. For the groups, try more sweeps and chains."
    caption = (
        "First, the probability that two columns share a view. Then each view's columns, with the "
        "rows sorted by that view's clusters; darker is higher, and empty cells are white."
    )

    @property
    def views(self) -> np.ndarray:
        """Each column's view, numbered from 0 in order of first appearance."""
        return np.array(self.findings["views"])

    @property
    def types(self) -> dict[str, str]:
        """What each column was taken for."""
        return self.findings["types"]

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster in each view, with the shape (rows, views)."""
        return self.tree["rows"]["labels"].to_numpy()

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: the columns' `views`, each view's `labels`, and `log_likelihood`."""
        return self.tree["posterior"].to_dataset()

    def dependence(self) -> xr.DataArray:
        """The probability that two columns share a view, and so may depend on each other."""
        names = self.findings["columns"]
        shares = co_clustering(self.posterior["views"].to_numpy())
        return xr.DataArray(shares, {"column": names, "other": names})

    def similarity(self, rows: Any = None, column: str | None = None) -> xr.DataArray:
        """The probability that two rows share a cluster in a column's view, or in a random one's.

        `rows` are positions, by default all.
        """
        queries, names = self._queries, self.tree["rows"]["names"].to_numpy()
        views = queries.views if column is None else queries.views[:, [queries.position(column)]]
        weights = (views[:, None] == np.arange(queries.labels.shape[1])[:, None]).sum(axis=2)
        return paired_rows(queries.labels, weights, names, rows)

    def impute(self, level: float = 0.9) -> pd.DataFrame:
        """One line for each empty cell: its `row`, `column` and `value`.

        A number is the posterior median, with `lower` and `upper` ends of an equal-tailed interval
        of probability `level`. A category is the likeliest, with its `probability`.
        """
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, and is {level}.")
        queries, names = self._queries, self.tree["rows"]["names"].to_numpy()
        parts = [
            queries.impute(j, level).assign(column=column.name)
            for j, column in enumerate(queries.columns)
            if np.isnan(column.values).any()
        ]
        cells = pd.concat(parts).sort_index(kind="stable") if parts else pd.DataFrame()
        cells = cells.assign(row=names[cells.index]).reset_index(drop=True)
        return cells.reindex(columns=["row", "column", "value", "lower", "upper", "probability"])

    def simulate(
        self, n: int, given: Mapping[Any, Any] | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """New rows from the posterior predictive distribution, with some cells `given`."""
        most = _MOST_SIMULATED // len(self.views)
        if not (isinstance(n, int | np.integer) and 1 <= n <= most):
            raise InputError(f"n must be a whole number from 1 to {most:,}, and is {n!r}.")
        rng = np.random.default_rng(seed_for(seed, "simulate"))
        cells = dict(given) if isinstance(given, Mapping | pd.Series) else given
        if cells is not None and (not isinstance(cells, dict) or any(map(np.ndim, cells.values()))):
            raise InputError("given must map each of some columns to one value.")
        return self._queries.simulate(n, cells or {}, rng)

    def log_probability(self, rows: pd.DataFrame) -> np.ndarray:
        """The log predictive density of each new row's filled cells, in the table's own units."""
        try:
            rows = pd.DataFrame(rows)
        except (TypeError, ValueError):
            raise InputError("rows must be a DataFrame, or a list of rows.") from None
        if isinstance(rows.columns, pd.RangeIndex):
            rows = rows.set_axis(rows.columns + 1, axis=1)
        if rows.empty:
            raise InputError("There are no cells to score.")
        return self._queries.log_probability(rows)

    def table(self) -> pd.DataFrame:
        by_view = {f"view_{view}": labels for view, labels in enumerate(self.labels.T)}
        return pd.DataFrame({"row": self.tree["rows"]["names"].to_numpy(), **by_view})

    def plot(self) -> "Figure":
        from bnp.partitions.views.figures import views_figure

        return views_figure(self)

    @cached_property
    def columns(self) -> list[ItemColumn]:
        """The table as it was read."""
        data, types = self.tree["data"], self.types
        parts = zip(
            types.items(), data["values"].to_numpy(), data["levels"].to_numpy(), strict=True
        )
        return [ItemColumn(*named, values, tuple(json.loads(own))) for named, values, own in parts]

    @cached_property
    def _queries(self) -> Queries:
        draws = {name: v.to_numpy().reshape(-1, *v.shape[2:]) for name, v in self.posterior.items()}
        owners = self.tree["data"]["owner"].to_numpy()
        predictives = [
            BY_TYPE[column.type](
                draws["predictors"][..., owners == j].astype(float),
                column.values[~np.isnan(column.values)],
            )
            for j, column in enumerate(self.columns)
        ]
        return Queries(self.columns, predictives, draws["views"], draws["labels"], draws["weights"])


def _view_labels(views: np.ndarray, labels: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """In each draw, the rows' labels in the view that holds most of these columns."""
    held = (views[..., columns, None] == np.arange(labels.shape[2])).sum(axis=2)
    chains, draws = np.indices(held.shape[:2])
    return labels[chains, draws, held.argmax(axis=2)]


def partitions_of(draws: list[list[Any]]) -> dict[str, np.ndarray]:
    """What chains must agree on: the views, and the rows' clusters in the largest ones."""
    rows = spread(draws[0][0].labels.shape[1], _ROWS_COMPARED)
    views, labels = stacked(draws, lambda d: d.views), stacked(draws, lambda d: d.labels[:, rows])
    point = point_partition(views)[0]
    compared = {"columns": views}
    for rank, view in enumerate(np.argsort(-np.bincount(point))[:_VIEWS_COMPARED]):
        name = f"rows in the {('', 'second ', 'third ', 'fourth ')[rank]}largest view"
        compared[name] = _view_labels(views, labels, point == view)
    return compared


def views_of(
    items: Items,
    sampled: Sampled,
    rows: np.ndarray,
    columns: np.ndarray,
    settings: Configurable,
    seed: int,
) -> Views:
    """Summarise draws. `rows` and `columns` say where the sampler kept each of the user's."""
    draws, names = sampled.draws, [column.name for column in items.columns]
    views = stacked(draws, lambda draw: draw.views[columns])
    labels = stacked(draws, lambda draw: draw.labels[:, rows], -1)
    point, confidence = point_partition(views)
    clusters = [
        point_partition(_view_labels(views, labels, point == view))[0]
        for view in range(point.max() + 1)
    ]
    # Each part's parameters go column by column, so that they follow the sampler's order.
    predictors = stacked(
        draws,
        lambda d: np.hstack([np.moveaxis(p, 1, -1).reshape(len(p), -1) for p in d.predictors]),
        1,
    )
    sizes = np.array([len(c.levels) or (4 if c.type == "real" else 3) for c in items.columns])
    by_draw = ("chain", "draw")
    groups = {
        "rows": xr.Dataset(
            {"names": ("row", items.names), "labels": (("row", "view"), np.transpose(clusters))}
        ),
        "data": xr.Dataset(
            {
                "values": (("column", "row"), np.array([c.values for c in items.columns])),
                "levels": ("column", [json.dumps(c.levels) for c in items.columns]),
                "owner": ("parameter", np.repeat(columns.argsort(), sizes[columns.argsort()])),
            }
        ),
        "posterior": xr.Dataset(
            {
                "views": ((*by_draw, "column"), views),
                "labels": ((*by_draw, "view", "row"), labels),
                "weights": ((*by_draw, "view", "slot"), stacked(draws, lambda d: d.weights)),
                "predictors": ((*by_draw, "slot", "parameter"), predictors),
                "log_likelihood": (by_draw, stacked(draws, lambda d: d.log_likelihood)),
            }
        ),
    }
    sentences = [
        _sentence(view, np.array(names)[point == view], own) for view, own in enumerate(clusters)
    ]
    types = {column.name: column.type for column in items.columns}
    basis = by_type(types, 20)
    return Views.of(
        groups,
        settings,
        seed,
        sampled.doubts,
        [f"Columns: {basis}.", *sampled.notes, *items.notes],
        headline=f"{len(clusters)} view{'s' * (len(clusters) > 1)} of {len(rows):,} rows",
        sentences=sentences,
        columns=names,
        views=point.tolist(),
        confidence=confidence.tolist(),
        n_clusters=[int(own.max()) + 1 for own in clusters],
        dependence=co_clustering(views).round(3).tolist() if len(names) <= _MOST_PRINTED else None,
        types=types,
        sweeps=sampled.sweeps,
    )


def _sentence(view: int, names: np.ndarray, labels: np.ndarray) -> str:
    sizes = np.sort(np.bincount(labels))[::-1]
    found = f"{len(sizes)} clusters, of {listed(sizes)} rows" if len(sizes) > 1 else "no clusters"
    return f"View {view}: {listed(names, _MOST_DESCRIBED)}; {found}."
