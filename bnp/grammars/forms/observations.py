"""From a user's features or similarities to the moments that the likelihood takes."""

import numpy as np

from bnp.errors import InputError
from bnp.grammars.forms.gaussian import Features
from bnp.grammars.forms.graph import squared_distances

MOST_PATTERN_CELLS = 5_000_000
_TWIN_NOISE, _TWINS_WITHIN, _FEWEST_FOR_SCALE = 1e-3, 1e-6, 30


def from_features(values: np.ndarray, notes: list[str] | None = None) -> Features:
    """From a matrix (entity, feature) with NaN for missing cells.

    The grand mean is subtracted, and the largest second moment is scaled to 1: that of the
    commonest pattern of missing cells, or that of all cells if the pattern has under 30 features.
    """
    known, n = ~np.isnan(values), len(values)
    seen, group, counts = np.unique(known.T, axis=0, return_inverse=True, return_counts=True)
    if len(seen) * n**2 > MOST_PATTERN_CELLS:
        raise InputError(
            f"The empty cells fall in {len(seen):,} patterns, and with {n} rows the limit is "
            f"{MOST_PATTERN_CELLS // n**2:,}. Leave out some of the columns that have gaps."
        )
    centred = np.where(known, values - np.nanmean(values), 0)
    centred /= np.abs(centred).max()
    parts = (centred[:, group.ravel() == number] for number in range(len(seen)))
    moments = np.array([part @ part.T / part.shape[1] for part in parts])
    scale = moments[counts.argmax()].max()
    if counts.max() < _FEWEST_FOR_SCALE or not scale:
        scale = ((centred**2).sum(axis=1) / np.maximum(known.sum(axis=1), 1)).max()
    return _without_twins(moments / scale, counts, seen, [] if notes is None else notes)


def from_similarities(
    matrix: np.ndarray, count: int = 1000, notes: list[str] | None = None
) -> Features:
    """From a square matrix, which is taken for the second moments of `count` features.

    An empty cell takes its mirror image's value. Failing that, it takes the value that adds no
    dependence (the completion of largest determinant), or on the diagonal the largest value.
    """
    notes = [] if notes is None else notes
    if np.nanmax(np.abs(matrix - matrix.T), initial=0) > 1e-6 * np.nanmax(np.abs(matrix)):
        notes.append("The matrix is not symmetric, so each pair's two values were averaged.")
    mirrored = np.where(np.isnan(matrix), matrix.T, matrix)
    moments, top = (mirrored + mirrored.T) / 2, np.nanmax(mirrored)
    own = np.where(np.isnan(moments.diagonal()), top, moments.diagonal())
    if top <= 0 or (own <= 0).any() or own.mean() < np.nanmean(moments):
        raise InputError(
            "An entity must be similar to itself, but this diagonal is low. If these are "
            "distances, convert them, as with 1 − d / max(d). If the diagonal was not measured, "
            "leave it empty. If they are links or counts, say data=relation; if features, "
            "data=features."
        )
    if np.isnan(moments.diagonal()).any():
        notes.append(f"Empty cells on the diagonal were set to the largest value, {top:g}.")
    np.fill_diagonal(moments, own)
    if top != 1:
        notes.append(f"Similarities were divided by the largest, {top:g}.")
    moments /= top
    if gaps := np.isnan(moments).sum() // 2:
        notes.append(f"{gaps:,} empty pairs were inferred from the others, and count as data.")
        moments = _filled(moments)
    values, vectors = np.linalg.eigh(moments)
    if values[0] < -1e-8:
        share = -values[values < 0].sum() / np.abs(values).sum()
        notes.append(
            f"No features could give these similarities, so negative eigenvalues ({share:.1%} of "
            "the total) were set to 0."
        )
        moments = (vectors * np.maximum(values, 0)) @ vectors.T
    return _without_twins(moments[None], np.array([count]), np.ones((1, len(own)), bool), notes)


def _filled(moments: np.ndarray) -> np.ndarray:
    """Regress each entity on those that it was compared with, until the gaps settle."""
    known, n = ~np.isnan(moments), len(moments)
    filled = np.where(known, moments, np.nanmean(moments))
    for _ in range(30):
        for entity in np.flatnonzero(~known.all(axis=1)):
            given, gaps = known[entity] & (np.arange(n) != entity), ~known[entity]
            values, vectors = np.linalg.eigh(filled[np.ix_(given, given)])
            slopes = vectors @ (vectors.T @ filled[given, entity] / np.maximum(values, 0.01))
            guess = np.clip(filled[np.ix_(gaps, given)] @ slopes, -1, 1)
            filled[gaps, entity] = filled[entity, gaps] = guess
    return filled


def _without_twins(
    moments: np.ndarray, counts: np.ndarray, seen: np.ndarray, notes: list[str]
) -> Features:
    """Two equal rows would draw their edges to length 0, and the likelihood to infinity."""
    apart, shared = np.zeros((2, *moments.shape[1:]))
    for own, count, present in zip(moments, counts, seen, strict=True):
        both = count * np.outer(present, present)
        apart, shared = apart + both * squared_distances(own), shared + both
    if twins := np.triu(apart < _TWINS_WITHIN * shared, 1).sum():
        notes.append(
            f"{twins:,} pair{'s' * int(twins > 1)} of rows never differ, so noise of variance "
            f"{_TWIN_NOISE:g} was assumed in every row."
        )
        moments = moments + _TWIN_NOISE * seen[:, None] * np.eye(seen.shape[1])
    return Features(moments, counts, seen)
