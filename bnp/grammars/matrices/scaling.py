"""From a user's table to a standardised matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr

from bnp.errors import InputError
from bnp.grammars.matrices.gaps import stand_in
from bnp.grammars.matrices.spectra import Spectrum, regression
from bnp.io.items import read_items

FEWEST, MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 10, 10_000, 5_000, 1_000_000
_BINARY_NOISE, _LEAST_NOISE = 0.1, 1e-4
_UNLIKE, _DERIVED = 3.0, 0.05
_MOST_MISSING, _FEWEST_CELLS = 0.9, 50


class Matrix(NamedTuple):
    """`values`, with NaN for empty cells, are modelled as (values − origin) / unit.

    Both have an entry for each column. `binary` marks the columns that hold only the two `ends`:
    0 and 1, or the only two values in the table.
    """

    rows: np.ndarray
    columns: list[str]
    values: np.ndarray
    binary: np.ndarray
    ends: tuple[float, float]
    origin: np.ndarray
    unit: np.ndarray
    notes: list[str]

    def standardised(self, rng: np.random.Generator) -> np.ndarray:
        """With a little noise, as values that repeat exactly would have an unbounded density."""
        standard = (self.values - self.origin) / self.unit
        # Among other columns, more noise than a binary one's share would pass for a factor.
        variances = 1 if self.binary.all() else np.nanvar(standard, axis=0)
        spread = np.sqrt(np.maximum(self.binary * _BINARY_NOISE * variances, _LEAST_NOISE))
        return standard + rng.normal(0, spread, standard.shape)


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
    values = np.column_stack([pair[1] for pair in named])
    missing = np.isnan(values)
    if missing.mean() > _MOST_MISSING or np.sum(~missing) < _FEWEST_CELLS:
        raise InputError(
            f"{missing.sum():,} of the {missing.size:,} cells are empty. At least "
            f"{1 - _MOST_MISSING:.0%} of them, and at least {_FEWEST_CELLS}, must have a value."
        )
    ends = np.nanmin(values), np.nanmax(values)
    ends = ends if np.isin(values[~missing], ends).all() else (0, 1)
    binary = (np.isin(values, ends) | missing).all(axis=0)
    origin, unit, notes = _scales(values, binary, scale)
    columns = [pair[0] for pair in named]
    return Matrix(items.names, columns, values, binary, ends, origin, unit, items.notes + notes)


def _numbers(column: Any) -> list[tuple[str, np.ndarray]]:
    """Indicators for words. Numbers stay as they are, even where a column has only one or two."""
    try:
        levels = np.array([*map(float, column.levels), np.nan])
    except ValueError:
        return list(column.indicators())
    if column.type != "binary":
        return list(column.indicators())
    return [(column.name, levels[np.nan_to_num(column.values, nan=-1).astype(int)])]


def _noise_sds(centred: np.ndarray) -> np.ndarray:
    """Each column's unique SD, by some steps of factor analysis. Every column must vary."""
    spreads = np.sqrt(np.nanmean(centred**2, axis=0))
    standard = stand_in(centred / spreads)
    free = _underived(standard)
    standard, noise = standard[:, free], np.ones(free.sum())
    reach = min(np.sqrt(len(standard)), _UNLIKE**2)
    # With few columns, more steps are needed, and they cost less.
    for step in range(np.clip(1000 // min(standard.shape), 4, 60)):
        scaled = standard / noise
        spectrum = Spectrum.of(scaled)
        rank = min(spectrum.rank, min(scaled.shape) // 2)
        loadings = regression(spectrum.coordinates[:, :rank], scaled)
        errors = scaled - spectrum.coordinates[:, :rank] @ loadings
        squares, own = np.sum(errors**2, axis=0) / (len(scaled) - rank), np.sum(loadings**2, axis=0)
        # It starts from what the other columns leave, or one could pass for a factor of its own.
        squares = squares + own * spectrum.noise if step else squares / (1.001 - own) ** 2
        noise *= np.sqrt(squares)
        noise = noise.clip(max(np.median(noise) / reach, _LEAST_NOISE**0.5), standard.std(0))
    shares = np.full(len(free), np.median(noise))
    shares[free] = noise
    return shares * spreads


def _underived(standard: np.ndarray) -> np.ndarray:
    """A mask without copies and sums of other columns, which would seem to have no noise."""
    if len(standard) <= standard.shape[1] + 1:
        return np.ones(standard.shape[1], bool)
    triangle, order = qr(standard, mode="r", pivoting=True)
    left = np.abs(triangle.diagonal())
    return (left >= _DERIVED * np.median(left))[np.argsort(order)]


def _scales(
    values: np.ndarray, binary: np.ndarray, scale: str
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Origins, units and a note. The grammar has one noise variance, so units follow the noise."""
    origin, unit = np.full(len(binary), np.nanmean(values)), np.ones(len(binary))
    means, notes = np.nanmean(values, axis=0), []
    varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    if scale == "columns" or (scale == "auto" and not binary.all()):
        centred = (values - means)[:, varies]
        # With the noise that they will be fitted with: a word's columns predict each other exactly.
        added = np.sqrt(binary[varies] * _BINARY_NOISE * np.nanvar(centred, axis=0))
        centred = np.random.default_rng(0).normal(centred, added)
        noise, counts = _noise_sds(centred), np.sum(~np.isnan(centred), axis=0)
        gaps, chance = np.abs(np.log(noise / np.median(noise))), 1 / np.sqrt(counts - 1)
        uneven = (gaps > np.log(_UNLIKE) + 4 * chance).any() or np.median(gaps - chance) > 0.15
        if scale == "columns" or uneven:
            origin, unit = means, unit * np.median(noise)
            unit[varies] = noise
            notes = ["Each column was centred, and scaled by its own noise."]
        elif means.std() > _UNLIKE * np.nanstd(centred):
            origin, notes = means, ["Each column was centred."]
    return origin, unit * np.nanstd((values - origin) / unit), notes
