"""What a participant's chains show: burn-in, convergence and modes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.partitions.discover import discover
from bnp.runtime import seed_for
from memory.functions.chains import ChoiceChains, Discrete

_BURN_INS_TRIED = 9


class ChainSummary(NamedTuple):
    """The analysis of one participant's chains.

    Attributes:
        burn_in: The steps dropped from each chain.
        r_hat: The largest rank-normalised R-hat over the dimensions, after that burn-in.
        converged: Whether it is below the limit.
        acceptance: The share of proposals that were chosen.
        draws: The rows of `ChoiceChains.table` after the burn-in.
    """

    burn_in: int
    r_hat: float
    converged: bool
    acceptance: float
    draws: pd.DataFrame


def summarise(chains: ChoiceChains, least: int = 20, limit: float = 1.1) -> ChainSummary:
    """Choose the burn-in with the lowest R-hat, of nine that drop and keep at least `least` steps.

    This follows chapter 4 of León-Villagrá's thesis, which kept people with an R-hat below 2.
    Taking the lowest flatters convergence a little. A discrete dimension counts as one indicator
    for each option, and a continuous one that never moves has an infinite R-hat.
    """
    from arviz_stats.base import array_stats

    steps = chains.trials // chains.chains
    if chains.chains < 2 or least < 4 or steps < 2 * least:
        raise InputError(
            f"R-hat needs at least 2 chains of 2 × least steps, with least from 4. There are "
            f"{chains.chains} of {steps} steps, and least={least}."
        )
    table = chains.table().head(steps * chains.chains)
    named = [name for name, d in chains.space.items() if isinstance(d, Discrete)]
    numbers = pd.get_dummies(table[list(chains.space)], columns=named).to_numpy(float)
    draws = numbers.reshape(steps, chains.chains, -1).swapaxes(0, 1)
    sliding = np.arange(draws.shape[-1]) < len(chains.space) - len(named)

    def worst(burn_in: int) -> float:
        kept = draws[:, burn_in:]
        moves = np.ptp(kept, axis=(0, 1)) > 0
        if (sliding & ~moves).any():
            return np.inf
        with np.errstate(all="ignore"):
            each = [array_stats.rhat(kept[..., column]) for column in np.flatnonzero(moves)]
        return float(np.where(np.isnan(each), np.inf, each).max(initial=1.0))

    tried = np.unique(np.linspace(least, steps - least, _BURN_INS_TRIED).astype(int)).tolist()
    r_hat, burn_in = min((worst(count), count) for count in tried)
    kept = table[table["step"] > burn_in].reset_index(drop=True)
    return ChainSummary(burn_in, r_hat, r_hat < limit, float(table["accepted"].mean()), kept)


def modes(draws: pd.DataFrame, most: int = 120, seed: int = 0) -> pd.DataFrame:
    """The clusters of a Dirichlet process mixture in the continuous dimensions of some draws.

    Args:
        draws: `ChainSummary.draws`, or several participants' end to end.
        most: The draws are thinned to this many, since the mixture takes them to be independent.

    Returns:
        A row for each cluster, largest first: its `weight`, each dimension's mean and SD, and
        whether the mixture's own chains `converged`.
    """
    points = draws.select_dtypes(float)
    if not points.shape[1] or len(points.drop_duplicates()) < 10 or most < 10:
        raise InputError("Modes need a continuous dimension, and at least 10 different states.")
    rng = np.random.default_rng(seed_for(seed, "modes"))
    points = points.iloc[rng.permutation(len(points))[:most]]
    # A chain that stays put repeats a state, which would pass for a cluster of no width. A tenth of
    # the spread undoes that, and so modes closer than this are not told apart.
    shaken = points + 0.1 * points.std().to_numpy() * rng.normal(size=points.shape)
    mixture = discover(shaken.to_numpy(), seed=seed, chains=2, draws=20)
    clusters = points.groupby(mixture.labels)
    found = clusters.mean().join(clusters.std(ddof=0).add_suffix("_sd"))
    found.insert(0, "weight", clusters.size() / len(points))
    found["converged"] = mixture.converged
    return found.sort_values("weight", ascending=False, ignore_index=True)
