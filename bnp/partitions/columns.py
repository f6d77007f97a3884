"""From a table's columns to a component, and to rows that suit it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp import registry
from bnp.errors import InputError
from bnp.io.items import ItemColumn
from bnp.partitions.component import Columns, Component

MOST_CELLS = 50_000_000
_MOST_FULL, _ROWS_SURVEYED = 30, 5_000
_BY_TYPE = {"binary": "bernoulli", "categorical": "categorical", "count": "poisson"}


class Modelled(NamedTuple):
    """A component, the rows as it wants them, and the name of the one used for each type."""

    component: Component
    rows: np.ndarray
    names: dict[str, str]


def modelled(columns: list[ItemColumn], name: str | None, rng: np.random.Generator) -> Modelled:
    """With the component `name` for the columns of its type, and the usual ones for the others."""
    parts, blocks, used = [], [], {}
    for kind in dict.fromkeys(column.type for column in columns):
        own = [column.values for column in columns if column.type == kind]
        gaussian = "full-gaussian" if 1 < len(own) <= _MOST_FULL else "diagonal-gaussian"
        suits = name and registry.components.get(name).column_type == kind
        used[kind] = name if name and suits else _BY_TYPE.get(kind, gaussian)
        blocks.append(np.column_stack([smoothed(v, rng) for v in own] if kind == "real" else own))
        parts.append(registry.components.get(used[kind]).for_columns(blocks[-1]))
    widths = tuple(block.shape[1] for block in blocks)
    component = parts[0] if len(parts) == 1 else Columns(tuple(parts), widths)
    return Modelled(component, np.hstack(blocks), used)


def as_points(columns: list[ItemColumn]) -> np.ndarray:
    """The rows in a space where distance makes sense."""
    cells = len(columns[0].values) * sum(max(len(column.levels) - 1, 1) for column in columns)
    if cells > MOST_CELLS:
        raise InputError(f"{cells:,} cells are more than the limit of {MOST_CELLS:,}.")
    blocks = []
    for column in columns:
        if column.type == "categorical":
            marks = np.column_stack([values for _, values in column.indicators()])
            blocks.append(1.4 * (marks - np.nanmean(marks, axis=0)))
        else:
            blocks.append(_standardised(column.values ** (0.5 if column.type == "count" else 1)))
    return np.column_stack(blocks)


def derived(columns: list[ItemColumn]) -> list[int]:
    """The real columns that earlier ones give to within rounding, as a total's parts do.

    They would make every cluster flat in one direction, which swamps all other evidence.
    """
    real = [i for i, column in enumerate(columns) if column.type == "real"]
    if not 1 < len(real) <= 2 * _MOST_FULL:
        return []
    table = np.column_stack([_standardised(columns[i].values) for i in real])
    # Whole rows, and not a gross outlier, beside which all columns would look alike.
    table = table[(np.abs(table) < 4).all(axis=1)]
    table = table[:: len(table) // _ROWS_SURVEYED + 1]
    if len(table) < len(real) + 5:
        return []
    steps = np.array([np.diff(np.unique(own)).min(initial=1) for own in table.T])
    table, kept = table - table.mean(axis=0), [0]
    for j in range(1, len(real)):
        slopes = np.linalg.lstsq(table[:, kept], table[:, j])[0]
        rounding = np.hypot(steps[j], np.linalg.norm(slopes * steps[kept])) / 2
        if (
            np.std(table[:, j] - table[:, kept] @ slopes)
            > np.clip(rounding, 1e-3, 0.02) * table[:, j].std()
        ):
            kept.append(j)
    return [i for j, i in enumerate(real) if j not in kept]


def originals(columns: list[ItemColumn]) -> np.ndarray:
    """For each row, the number of the one that stands for it: rows that are copies count once.

    Equal rows are taken for copies only where the columns have too many values for that to be
    chance.
    """
    frame = pd.DataFrame(dict(enumerate(column.values for column in columns)))
    numbers = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    distinct = numbers.max() + 1
    real = [i for i, column in enumerate(columns) if column.type == "real"]
    if distinct < len(frame) and len(real) > 1:
        once = frame.loc[np.unique(numbers, return_index=True)[1], real]
        if distinct >= 10 and (once.nunique() > 0.9 * once.count()).sum() > 1:
            return numbers
    return np.arange(len(frame))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - np.nanmean(values)) / np.nanstd(values)


def smoothed(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With ties undone by noise. Otherwise rows that share a value are a perfect cluster.

    Its SD is half the column's step or, for a heap such as a ceiling, half the distance within
    which lie half as many other rows as the heap has.
    """
    values = _standardised(values)
    seen = values[~np.isnan(values)]
    distinct, counts = np.unique(seen[:: len(seen) // _ROWS_SURVEYED + 1], return_counts=True)
    if counts.max() == 1:
        return values
    reach = np.full(len(values), np.quantile(np.diff(distinct), 0.1) if len(distinct) > 1 else 1.0)
    for heap in np.flatnonzero(counts > max(2, 0.03 * counts.sum())):
        distances = np.sort(np.abs(np.repeat(distinct, counts) - distinct[heap]))
        own = distances[min(counts[heap] * 3 // 2, len(distances) - 1)]
        reach[values == distinct[heap]] = max(own, reach.min())
    return values + 0.5 * np.minimum(reach, 1) * rng.standard_normal(len(values))
