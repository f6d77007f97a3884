"""Find the views in a table's columns, and the clusters of rows in each."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from bnp import registry
from bnp.errors import InputError
from bnp.io.items import ItemColumn, read_items
from bnp.partitions.chains import ChainSettings, run_chains
from bnp.partitions.columns import smoothed
from bnp.partitions.component import Separable
from bnp.partitions.discrete import Categorical, Poisson
from bnp.partitions.gaussian import DiagonalGaussian
from bnp.partitions.prior import PartitionPrior
from bnp.partitions.views.result import Views, partitions_of, views_of
from bnp.partitions.views.sampler import Table, ViewsRunner
from bnp.partitions.views.starts import Starts
from bnp.partitions.views.view import View
from bnp.runtime import double_precision, one_blas_thread, seed_for
from bnp.settings import configure

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 2_000_000, 1_000, 100_000_000
_FAMILIES = {"real": 0, "count": 1, "binary": 2, "categorical": 2}


@double_precision()
def discover_views(
    table: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Views:
    """CrossCat's posterior for a table (Shafto et al. 2011; Mansinghka et al. 2016).

    p = CRP(views) ∏_views CRP(rows) ∏_columns ∏_clusters m(cells), where m is the marginal
    likelihood of a conjugate component. Empty cells are skipped.

    Args:
        table: A path, a DataFrame, or an array of the shape (rows, columns).
        types: For some columns, one of `real`, `binary`, `categorical`, `count`, `name`, `ignore`.
        seed: Picks starts and draws.
        settings: `chains` and `sweeps`.
    """
    chosen = configure(registry.components, ChainSettings, settings)
    items = read_items(table, types, (MOST_ROWS, MOST_COLUMNS), find_counts=True)
    n, rng = len(items.names), np.random.default_rng(seed_for(seed, "views"))
    cells = n * sum(max(len(column.levels), 1) for column in items.columns)
    if cells > MOST_CELLS:
        raise InputError(
            f"{cells:,} cells, one for each category, are more than the limit of {MOST_CELLS:,}."
        )
    # Moves that look at a cluster's first few rows need those to be a fair sample.
    rows = rng.permutation(n)
    order = np.argsort([_FAMILIES[column.type] for column in items.columns], kind="stable")
    columns = [items.columns[j]._replace(values=items.columns[j].values[rows]) for j in order]
    with one_blas_thread():
        runner = partial(ViewsRunner, _table(columns, rng), Starts(columns))
    sampled = run_chains(runner, partitions_of, chosen, n > 10_000, rng)
    return views_of(items, sampled, np.argsort(rows), np.argsort(order), chosen, seed)


def _table(columns: list[ItemColumn], rng: np.random.Generator) -> Table:
    rows = np.column_stack(
        [smoothed(c.values, rng) if c.type == "real" else c.values for c in columns]
    )
    families = np.array([_FAMILIES[column.type] for column in columns])
    parts: list[Separable] = []
    for family in np.unique(families):
        own = rows[:, families == family]
        if family == 0:
            parts.append(DiagonalGaussian(scale=0.3, strength=0.3))
        else:
            parts.append((Poisson if family == 1 else Categorical).for_columns(own))
    view = View.of(parts, np.unique(families, return_counts=True)[1].tolist())
    return Table.of(view, rows, PartitionPrior.vague())
