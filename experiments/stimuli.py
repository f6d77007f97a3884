"""Compositional and spectral patterns for the case studies."""

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

import bnp
from bnp.gp.patterns import GRID, draw_patterns

KINDS = ("compositional", "spectral")
_CANDIDATES_A_PAIR = 10


def spectral_entropy(patterns: np.ndarray) -> np.ndarray:
    """The entropy of each row's periodogram over its greatest value: 0 for a sine, 1 for noise."""
    power = np.abs(np.fft.rfft(patterns)[..., 1:]) ** 2
    return entr(power / power.sum(axis=-1, keepdims=True)).sum(axis=-1) / np.log(power.shape[-1])


def matched_patterns(pairs: int, rng: np.random.Generator) -> np.ndarray:
    """Draws from the two priors, paired off by spectral entropy; shape (kind, pair, x)."""
    compositional, spectral = (
        draw_patterns(prior, _CANDIDATES_A_PAIR * pairs, rng)
        for prior in ("compositional", "spectral-mixture")
    )
    own, other = spectral_entropy(compositional), spectral_entropy(spectral)
    # The first draws that the other prior can match: taking the closest would favour the typical.
    low, high = np.quantile(other, [0.02, 0.98])
    chosen = np.argsort((own < low) | (own > high), kind="stable")[:pairs]
    _, partners = linear_sum_assignment((own[chosen, None] - other) ** 2)
    return np.stack([compositional[chosen], spectral[partners]])


def study_patterns(pairs: int, rng: np.random.Generator) -> xr.Dataset:
    """Generated patterns and, where present, the 40 published ones, with heights from 0 to 1."""
    heights = np.concatenate(matched_patterns(pairs, rng))
    kinds, sources = list(np.repeat(KINDS, pairs)), ["generated"] * len(heights)
    if bnp.data.is_present("schulz2020"):
        tables = bnp.data.get("schulz2020")
        published = tables["displays"].pivot(index="display", columns="x", values="y")
        published = published.loc[tables["patterns"]["display"]].to_numpy()
        heights = np.vstack([heights, (published - published.min()) / np.ptp(published)])
        kinds += list(tables["patterns"]["kind"])
        sources += ["published"] * len(published)
    columns = {"kind": kinds, "source": sources, "spectral_entropy": spectral_entropy(heights)}
    return xr.Dataset(
        {
            "height": (("pattern", "x"), heights),
            **{name: ("pattern", v) for name, v in columns.items()},
        },
        {"pattern": np.arange(len(heights)), "x": GRID},
    )
