"""Simulated partners, who search worlds like a participant's own."""

from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.fitting.model import Tables
from memory.exploration import preparation, reading
from memory.exploration.model import GPUCB
from memory.exploration.options import Options
from memory.exploration.playing import play
from memory.exploration.schema import ORDER

_DEMONSTRATORS, _LIKENESS = 3, 0.6
_TYPICAL = {"lengthscale": 1.0, "beta": 0.3, "temperature": 0.03}


def related_worlds(
    options: Options, worlds: np.ndarray, count: int, likeness: float, smoothness: float, seed: Any
) -> np.ndarray:
    """(world, count, option): worlds of the same range that correlate with each by `likeness`."""

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True)

    fresh = options.worlds(len(worlds) * count, smoothness, seed).reshape(len(worlds), count, -1)
    mixed = likeness * standard(worlds)[:, None] + np.sqrt(1 - likeness**2) * standard(fresh)
    unit = (mixed - mixed.min(-1, keepdims=True)) / np.ptp(mixed, axis=-1, keepdims=True)
    return worlds.min() + np.ptp(worlds) * unit


def demonstrators(
    options: Options,
    trials: pd.DataFrame,
    tables: Tables,
    smoothness: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A partners table: three typical lone searchers a round, in worlds like the participant's."""
    if len(options.graphs) > 1 or reading.numbered(trials, "context") or "trial" not in trials:
        raise InputError("To simulate partners in this design, give partners and payoffs tables.")
    payoffs, worlds = preparation.payoffs_of(options, trials, tables)
    rounds = reading.round_numbers(trials)
    steps = rounds.groupby(rounds).cumcount().to_numpy()
    theirs = related_worlds(
        options, payoffs[worlds[steps == 0]], _DEMONSTRATORS, _LIKENESS, smoothness, rng
    )
    independent = options.points is None and options.adjacency is None
    model, typical = GPUCB("tracker" if independent else "gp"), dict(_TYPICAL)
    typical["error_sd" if independent else "lengthscale"] = typical.pop("lengthscale")
    flat, seed = theirs.reshape(-1, options.size), int(rng.integers(2**31))
    played = play(model, options, flat, typical, trials=max(steps.max(), 1), seed=seed)
    rows = np.arange(len(trials)).repeat(_DEMONSTRATORS)
    at = (
        rounds.to_numpy()[rows] * _DEMONSTRATORS + np.arange(len(rows)) % _DEMONSTRATORS,
        steps[rows],
    )
    naming = reading.named(options, 0 * rows, played["option"].values[at])
    table = trials.filter(["participant", *ORDER]).iloc[rows].reset_index(drop=True)
    return table.assign(**naming, reward=played["reward"].values[at])
