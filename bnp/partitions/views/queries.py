"""Questions put to CrossCat's draws: empty cells, new rows, and how probable rows are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from bnp.errors import InputError, unknown
from bnp.io.cells import MISSING, as_text
from bnp.io.items import ItemColumn
from bnp.partitions.views.predictive import Predictive

_NUMBERS_AT_ONCE = 2**23


@dataclass
class Queries:
    """Draws of `views` (draws, columns), `labels` (draws, views, rows) and `weights`."""

    columns: list[ItemColumn]
    predictives: list[Predictive]
    views: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def position(self, name: Any) -> int:
        """A column's, by its name."""
        names = [column.name for column in self.columns]
        if str(name).strip() not in names:
            raise unknown("column", str(name), names)
        return names.index(str(name).strip())

    def impute(self, position: int, level: float) -> pd.DataFrame:
        """A column's empty cells, by the position of their rows."""
        column, predictive = self.columns[position], self.predictives[position]
        rows, grid = np.flatnonzero(np.isnan(column.values)), predictive.grid()
        draws, _, slots = self.weights.shape
        labels = self.labels[np.arange(draws), self.views[:, position]][:, rows].T
        places = (labels + slots * np.arange(draws)).ravel()
        shares = csr_array(
            (np.full(len(places), 1 / draws), places, np.arange(len(rows) + 1) * draws),
            (len(rows), draws * slots),
        )
        below = shares @ predictive.cumulative(grid).reshape(draws * slots, -1)
        if column.levels:
            chances = np.diff(below, prepend=0)
            value = self.spelled(position, chances.argmax(axis=1))
            return pd.DataFrame({"value": value, "probability": chances.max(axis=1)}, rows)
        shares = {"value": 0.5, "lower": (1 - level) / 2, "upper": (1 + level) / 2}
        exact = column.type == "real"
        return pd.DataFrame({k: _quantile(grid, below, q, exact) for k, q in shares.items()}, rows)

    def log_probability(self, rows: pd.DataFrame) -> np.ndarray:
        """Of each new row's filled cells."""
        cells, step = self._coded(rows), max(_NUMBERS_AT_ONCE // self.weights.size, 1)
        each = [
            _by_draw(self._scores({j: v[first : first + step] for j, v in cells.items()}))
            for first in range(0, len(rows), step)
        ]
        return logsumexp(np.hstack(each), axis=0) - np.log(len(self.views))

    def simulate(self, n: int, given: Mapping[Any, Any], rng: np.random.Generator) -> pd.DataFrame:
        """New rows that have the `given` cells."""
        cells = self._coded(pd.DataFrame(dict(given), index=[0])) if given else {}
        scores = self._scores(cells)
        draws = rng.choice(len(scores), n, p=softmax(_by_draw(scores)[:, 0]))
        slots = np.empty((n, scores.shape[1]), int)
        for view in range(scores.shape[1]):
            own = scores[draws, view, :, 0]
            slots[:, view] = (own + rng.gumbel(size=own.shape)).argmax(axis=1)
        table = {}
        for j, (column, predictive) in enumerate(zip(self.columns, self.predictives, strict=True)):
            values = predictive.sample(draws, slots[np.arange(n), self.views[draws, j]], rng)
            if j in cells and not np.isnan(cells[j][0]):
                values[:] = cells[j][0]
            table[column.name] = self.spelled(j, values)
        return pd.DataFrame(table)

    def spelled(self, position: int, values: np.ndarray) -> Any:
        """Cells as the user wrote them."""
        column = self.columns[position]
        if not column.levels:
            return values.astype(int) if column.type == "count" else values
        levels = pd.Series(column.levels)
        numbers = pd.to_numeric(levels, errors="coerce")
        same = numbers.notna().all() and list(map(as_text, numbers)) == list(levels)
        return (numbers if same else levels).to_numpy()[values.astype(int)]

    def _coded(self, rows: pd.DataFrame) -> dict[int, np.ndarray]:
        coded = {}
        for name, cells in rows.items():
            position = self.position(name)
            column = self.columns[position]
            if column.levels:
                codes = {level.casefold(): code for code, level in enumerate(column.levels)}
                values = cells.astype(object).map(lambda c: as_text(c).casefold()).map(codes)
                wanted = f"one of {', '.join(column.levels[:20])}"
            else:
                values = pd.to_numeric(cells, errors="coerce").astype(float)
                values = values.where(values.abs() < 1e100)
                if column.type == "count":
                    values = values.where((values >= 0) & (values % 1 == 0))
                wanted = "a count" if column.type == "count" else "a finite number"
            for text in map(as_text, cells[values.isna() & cells.notna()]):
                if text.casefold() not in MISSING:
                    raise InputError(f"Column {name!r}: {text!r} is not {wanted}.")
            coded[position] = values.to_numpy(float)
        return coded

    def _scores(self, cells: dict[int, np.ndarray]) -> np.ndarray:
        """log p(cluster, cells), with the shape (draws, views, slots, rows)."""
        logs = np.log(
            self.weights, out=np.full(self.weights.shape, -np.inf), where=self.weights > 0
        )
        logs[self.weights.sum(axis=2) == 0, 0] = 0  # A view that a draw lacks adds nothing.
        scores = np.repeat(logs[..., None], max(map(len, cells.values()), default=1), axis=-1)
        for j, values in cells.items():
            each = self.predictives[j].log_density(np.nan_to_num(values))
            scores[np.arange(len(scores)), self.views[:, j]] += each * ~np.isnan(values)
        return scores


def _by_draw(scores: np.ndarray) -> np.ndarray:
    return logsumexp(scores, axis=2).sum(axis=1)


def _quantile(grid: np.ndarray, below: np.ndarray, share: float, between: bool) -> np.ndarray:
    after = np.minimum((below < share).sum(axis=1), len(grid) - 1)
    if not between:
        return grid[after]
    before, rows = np.maximum(after - 1, 0), np.arange(len(below))
    rise = np.maximum(below[rows, after] - below[rows, before], 1e-300)
    way = np.minimum((share - below[rows, before]).clip(0), rise) / rise
    return grid[before] + way * (grid[after] - grid[before])
