"""Kemp's relations as arrays, and how well a model predicts the links that it has not seen."""

import numpy as np
import xarray as xr
from scipy.stats import rankdata

import bnp


def as_array(name: str) -> xr.DataArray:
    """`alyawarra`, `nations` or `animals50`, with NaN where a link is unknown."""
    table = bnp.data.get(name)["trials"]
    if name == "animals50":
        return xr.DataArray(table.set_index("animal").rename_axis(columns="feature").astype(float))
    if name == "alyawarra":
        return table.assign(value=1.0).set_index(list(table))["value"].to_xarray().fillna(0)
    return table.set_index(list(table)[:3])["value"].astype(float).to_xarray()


def link_scores(truth: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    """The mean log probability, and the areas under the ROC and precision-recall curves."""
    links = truth == 1
    ranks, among_links = (rankdata(-own, "max") for own in (chances, chances[links]))
    above = rankdata(chances)[links].mean() - (links.sum() + 1) / 2
    return {
        "log score": np.log(np.where(links, chances, 1 - chances)).mean(),
        "ROC area": above / (~links).sum(),
        "precision-recall area": (among_links / ranks[links]).mean(),
    }
