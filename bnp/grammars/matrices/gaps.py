"""A complete stand-in for a matrix with empty cells, from which the first production starts.

Cells that are filled from a model bear that model out, and so pass for structure. The stand-in is
a low-rank fit plus the residuals over the share p of cells that are seen: about the signal, plus
even noise of 1 / p times the variance. Ranks, clusters and features are then found as usual.
"""

import numpy as np

from bnp.grammars.matrices.spectra import Spectrum, regression

_MARGIN, _WITHIN, _PASSES = 1.15, 0.25, 5


def stand_in(values: np.ndarray) -> np.ndarray:
    """The same `values` if none is NaN."""
    seen, (n, d) = ~np.isnan(values), values.shape
    if seen.all():
        return values
    share = seen.mean()
    # A row or column with few cells would otherwise seem to have little noise.
    rates = np.outer(seen.mean(axis=1), seen.mean(axis=0)) / share
    weights = seen / np.sqrt(np.maximum(rates, 1 / seen.size))
    fit, basis = np.zeros((n, d)), np.zeros((n, 0))

    def freedom(rank: int) -> int:
        return int(seen.sum()) - rank * (n + d - rank)

    while True:
        rank, rest = basis.shape[1], weights * np.nan_to_num(values - fit)
        noise = np.nansum((values - fit) ** 2) / freedom(rank)
        coordinates = Spectrum.of(rest).coordinates
        squares = np.sum(coordinates**2, axis=0)
        edge = _MARGIN * noise * (np.sqrt(n - rank) + np.sqrt(d - rank)) ** 2
        # Until strong directions are fitted, the gaps in them look like weak ones.
        new = int(np.sum(squares > max(edge, _WITHIN * squares[0])))
        while new and freedom(rank + new) < seen.sum() / 4:
            new -= 1
        if not new:
            wanted = noise / share * (n - rank) * (d - rank)
            return fit + rest * np.sqrt(wanted / max(squares.sum(), 1e-300))
        basis = np.column_stack([basis, coordinates[:, :new]])
        for _ in range(int(_PASSES / share)):
            whole = np.where(seen, values, fit)
            loadings = regression(basis, whole)
            basis = regression(loadings.T, whole.T).T
            fit = basis @ loadings
