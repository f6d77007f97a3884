"""What `discover` found of a matrix."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.found import Found
from bnp.grammars.matrices.nodes import Discrete, Gaussian, Walk, symbols
from bnp.grammars.matrices.refitting import Fit
from bnp.grammars.matrices.scaling import Matrix
from bnp.grammars.matrices.search import LEAST_GAIN, MOST_SEARCHED, Search
from bnp.grammars.matrices.words import name_of, parts
from bnp.io.results import from_frame, to_frame
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Decomposition(Found):
    """The chosen expression, fitted to the whole matrix."""

    kind = "matrix"
    caption = (
        "Above: the standardised matrix and its fit, and the score of each candidate. Below: the "
        "matrices of the structure. Rows and columns are sorted by their clusters or features."
    )

    @property
    def structure(self) -> str:
        """The expression, such as M(GMᵀ+G)+G."""
        return self.findings["structure"]

    @property
    def components(self) -> dict[str, xr.DataArray]:
        """The matrices beneath the top, by name, for the standardised table. C is left out."""
        groups = sorted(self.tree["components"].children.items(), key=lambda pair: int(pair[0]))
        return {own["value"].attrs["name"]: self._labelled(own["value"]) for _, own in groups}

    @property
    def candidates(self) -> pd.DataFrame:
        """Each expression scored: its `level`, `derivation`, and `gain` over G in nats."""
        return to_frame(self.tree["candidates"])

    @property
    def cells(self) -> xr.Dataset:
        """Each cell in the user's units: `observed`, and the predictive `mean` and `sd`."""
        return self.tree["cells"].to_dataset()

    def imputed(self) -> xr.DataArray:
        """The matrix, with its posterior mean in each empty cell."""
        observed = self.cells["observed"]
        return observed.copy(data=np.where(observed.isnull(), self.cells["mean"], observed))

    def _labelled(self, component: xr.DataArray) -> xr.DataArray:
        own = {name: self.cells[name].to_numpy() for name in ("row", "column")}
        return component.assign_coords({name: own[name] for name in own if name in component.dims})

    def table(self) -> pd.DataFrame:
        return self.imputed().to_pandas().reset_index(allow_duplicates=True)

    def plot(self) -> "Figure":
        from bnp.grammars.matrices.figures import decomposition_figure

        return decomposition_figure(self)


def decomposition_of(
    matrix: Matrix, searched: Search, fit: Fit, settings: Configurable, seed: int
) -> Decomposition:
    """Predictions for a binary column are kept between its two values."""
    mean, dims = matrix.origin + matrix.unit * fit.mean, ("row", "column")
    if np.ptp(matrix.origin):  # A column that has its own origin and never varies stays there.
        mean = np.where(
            np.nanmin(matrix.values, 0) == np.nanmax(matrix.values, 0), matrix.origin, mean
        )
    cells = {
        "observed": (dims, matrix.values),
        "mean": (dims, np.where(matrix.binary, mean.clip(*matrix.ends), mean)),
        "sd": (dims, matrix.unit * np.sqrt(fit.variance)),
        "origin": ("column", matrix.origin),
        "unit": ("column", matrix.unit),
    }
    groups = {
        "rows": xr.Dataset({"names": ("row", matrix.rows)}),
        "cells": xr.Dataset(cells, {"row": matrix.rows, "column": matrix.columns}),
        "candidates": from_frame(_candidates(searched), "candidate"),
        "components": xr.Dataset(),
    }
    described = list(parts(fit.root))
    for number, (part, _) in enumerate(described[1:]):
        if not isinstance(part.node, Walk):
            kind = part.node.letter if isinstance(part.node, Discrete) else symbols(part.node)
            attrs = {"name": part.name.removeprefix("the "), "symbols": kind}
            value = xr.DataArray(part.node.value, dims=(part.row, part.column), attrs=attrs)
            groups[f"components/{number}"] = xr.Dataset({"value": value})

    best, levels, n_missing = searched.best, _levels(searched), int(np.isnan(matrix.values).sum())
    name = name_of(fit.root)
    sentences = [sentence for _, sentence in described if sentence] + [_remainder(fit.root)]
    notes = [*_close_calls(searched), *searched.refusals, *matrix.notes]
    if n_missing:
        notes.append(f"{n_missing:,} empty cell{'s were' if n_missing > 1 else ' was'} imputed.")
    if max(mean.shape) > MOST_SEARCHED:
        notes.append(
            f"The structure was chosen on at most {MOST_SEARCHED} random rows and columns, and "
            "then fitted to all."
        )
    return Decomposition.of(
        groups,
        settings,
        seed,
        fit.doubts,
        notes,
        headline=f"{best.structure}: {name}, in {len(mean):,} rows by {mean.shape[1]:,} columns",
        sentences=sentences + [_verdict(level) for level in levels],
        structure=best.structure,
        name=name,
        description=" ".join(sentences),
        derivation=[str(production) for production in best.derivation],
        levels=levels,
        n_imputed=n_missing,
    )


def _candidates(searched: Search) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "level": level,
            "structure": own.structure,
            "derivation": "; ".join(map(str, own.derivation)),
            "gain": own.gain_over(searched.levels[0][0])[0],
        }
        for level, ranked in enumerate(searched.levels)
        for own in ranked
    )


def _levels(searched: Search) -> list[dict[str, Any]]:
    bests = [ranked[0] for ranked in searched.levels]
    return [
        {"level": level, "structure": best.structure, "accepted": level <= searched.depth}
        | dict(zip(("gain", "standard_error"), best.gain_over(bests[level - 1]), strict=True))
        for level, best in enumerate(bests)
        if level
    ]


def _verdict(level: dict[str, Any]) -> str:
    return (
        f"Level {level['level']}: {level['structure']} gains {level['gain']:.2f} ± "
        f"{level['standard_error']:.2f} nats for each held-out row and column"
        f"{'.' if level['accepted'] else f', short of the {LEAST_GAIN:g} needed.'}"
    )


def _remainder(root: Gaussian) -> str:
    if root.is_leaf:
        return "No structure predicts new rows and columns better than independent noise does."
    share = min(root.variance.item() / np.mean(root.value**2), 1)
    return f"The rest is noise, with {share:.0%} of the variance."


def _close_calls(searched: Search) -> list[str]:
    """Decisions that are within two standard errors of going the other way."""
    best, notes = searched.best, []
    for level in _levels(searched):
        if abs(level["gain"] - LEAST_GAIN) < 2 * level["standard_error"]:
            notes.append(f"Whether to accept level {level['level']} is too close to call.")
    leads = {own.structure: best.gain_over(own) for own in searched.levels[searched.depth][1:]}
    rivals = [structure for structure, (lead, error) in leads.items() if lead < 2 * error]
    if rivals:
        more = f" and {len(rivals) - 3} more" * (len(rivals) > 3)
        notes.append(f"About as good: {', '.join(rivals[:3])}{more}.")
    if searched.depth == len(searched.levels) - 1:
        notes.append("The search stopped at its depth, and a greater one might find more.")
    return notes
