"""From a user's table to a standardised matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bnp.errors import InputError
from bnp.grammars.matrices.spectra import Spectrum, unexplained
from bnp.io.items import read_items

FEWEST, MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 10, 10_000, 5_000, 1_000_000
_BINARY_NOISE, _LEAST_NOISE = 0.1, 1e-4
_UNLIKE = 3.0
_MOST_MISSING = 0.9


class Matrix(NamedTuple):
    """`values`, with NaN for empty cells, are modelled as (values − origin) / unit.

    Both have an entry for each column. `binary` marks the columns that hold only 0 and 1.
    """

    rows: np.ndarray
    columns: list[str]
    values: np.ndarray
    binary: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    notes: list[str]

    def standardised(self, rng: np.random.Generator) -> np.ndarray:
        """With a little noise, as values that repeat exactly would have an unbounded density."""
        spread = np.sqrt(np.where(self.binary, _BINARY_NOISE, _LEAST_NOISE))
        return (self.values - self.origin) / self.unit + rng.normal(0, spread, self.values.shape)


def read_matrix(table: Any, types: Mapping[Any, str] | None, scale: str) -> Matrix:
    """`scale` is `matrix` for one origin and unit, `columns` for each column's own, or `auto`."""
    items = read_items(table, types, (MOST_ROWS, MOST_COLUMNS), keep_constant=True)
    shape = len(items.names), sum(len(c.levels) if len(c.levels) > 2 else 1 for c in items.columns)
    if shape[0] * shape[1] > MOST_CELLS:
        raise InputError(
            f"{shape[0] * shape[1]:,} cells are more than the limit of {MOST_CELLS:,}."
        )
    if min(shape) < FEWEST:
        raise InputError(
            f"The matrix has {shape[0]:,} rows and {shape[1]:,} columns of data. At least {FEWEST} "
            "of each are needed, since some of both are held out."
        )
    named = [pair for column in items.columns for pair in _numbers(column)]
    values, notes = np.column_stack([pair[1] for pair in named]), list(items.notes)
    missing = np.isnan(values)
    if missing.mean() > _MOST_MISSING:
        raise InputError(
            f"{missing.mean():.0%} of the cells are empty, and the limit is {_MOST_MISSING:.0%}."
        )
    binary = (np.isin(values, (0, 1)) | missing).all(axis=0)
    origin, unit = (np.full(len(binary), own(values)) for own in (np.nanmean, np.nanstd))
    if scale == "columns" or (scale == "auto" and not binary.all() and _units_differ(values)):
        origin, unit = np.nanmean(values, axis=0), _spreads(values)
        notes.append("Each column was standardised by itself.")
    return Matrix(items.names, [pair[0] for pair in named], values, binary, origin, unit, notes)


def _numbers(column: Any) -> list[tuple[str, np.ndarray]]:
    """Indicators for words. Numbers stay as they are, even where a column has only one or two."""
    try:
        levels = np.array([*map(float, column.levels), np.nan])
    except ValueError:
        return list(column.indicators())
    if column.type != "binary":
        return list(column.indicators())
    return [(column.name, levels[np.nan_to_num(column.values, nan=-1).astype(int)])]


def _spreads(values: np.ndarray) -> np.ndarray:
    """Each column's SD. One that does not vary borrows the least of the others'."""
    spreads, varies = (
        np.nanstd(values, axis=0),
        np.nanmax(values, axis=0) > np.nanmin(values, axis=0),
    )
    return np.where(varies, spreads, spreads[varies].min())


def _units_differ(values: np.ndarray) -> bool:
    """Whether the columns' noise is much less alike as they stand than once each is standardised."""
    spreads, means, seen = _spreads(values), np.nanmean(values, axis=0), ~np.isnan(values)
    standard = np.nan_to_num((values - means) / spreads)
    spectrum = Spectrum.of(standard)
    rest = unexplained(spectrum.coordinates[:, : spectrum.rank], standard)
    noise = np.sqrt(np.sum(seen * rest**2, axis=0) / seen.sum(axis=0))
    # Columns that are nearly empty, or that follow from the others, say little of the noise.
    telling = (noise > 1e-6) & (seen.sum(axis=0) >= min(np.median(seen.sum(axis=0)), 20))
    if means.std() > _UNLIKE * np.sqrt(np.mean(spreads**2)):
        return True
    if not telling.any():
        return False
    own, alike = (np.ptp(np.log(each[telling])) for each in (noise * spreads, noise))
    return bool(own > max(np.log(_UNLIKE), alike))
