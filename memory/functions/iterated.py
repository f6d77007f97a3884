"""Iterated learning: each learner's answers are the next one's examples (Kalish et al. 2007)."""

from typing import Any

import numpy as np
import xarray as xr

from bnp.errors import InputError
from bnp.runtime import one_blas_thread, seed_for
from memory.functions.catalogue import beliefs, learner_named, values_for
from memory.functions.curves import Curves
from memory.functions.episodes import Episode, as_vector
from memory.functions.hypotheses import BankLearner
from memory.functions.learner import FunctionLearner

POINTS = np.linspace(0, 1, 32)
MOST_LEARNERS, MOST_CHAINS = 1_000_000, 10_000


def iterate(
    learner: str | FunctionLearner,
    first: Any,
    *,
    generations: int = 20,
    chains: int = 100,
    examples: int = 4,
    noise: float = 0.15,
    seed: int = 0,
    **parameters: float,
) -> xr.Dataset:
    """Pass a function down chains of learners, in the unit square.

    Each generation sees `examples` random points of the last one's function, with normal errors
    of SD `noise`. A learner with a set of GP hypotheses knows that SD, and hands on a draw from its
    posterior. That is a Gibbs sampler, so the chains converge to its prior (Griffiths & Kalish
    2007). Any other learner hands on its mean prediction, and sees nothing outside the square.

    Args:
        first: The first function's heights at even steps of x from 0 to 1.
        parameters: In place of the learner's typical values.

    Returns:
        The `function` by generation, chain and x, where generation 0 is `first`. With hypotheses,
        also the `share` of chains in each group by generation, and each group's `prior`.
    """
    chosen, heights = learner_named(learner), as_vector(first, "first")
    if min(generations, chains) < 1 or chains > MOST_CHAINS or generations * chains > MOST_LEARNERS:
        raise InputError(
            f"Give 1 to {MOST_CHAINS:,} chains, and 1 to {MOST_LEARNERS:,} learners in all."
        )
    if not 1 <= examples <= len(POINTS) or not 1e-3 <= noise < np.inf:
        raise InputError(f"examples must be from 1 to {len(POINTS)}, and noise at least 0.001.")
    if np.abs(heights - 0.5).max() > 1.5:
        raise InputError("first lies far outside the unit square. Scale its heights to [0, 1].")
    values, rng = values_for(chosen, parameters), np.random.default_rng(seed_for(seed, "iterate"))
    start = np.interp(POINTS, np.linspace(0, 1, len(heights)), heights)
    functions, shares = [np.tile(start, (chains, 1))], []
    if isinstance(chosen, BankLearner):
        curves, log_prior = Curves(chosen.hypotheses, POINTS), chosen.log_weights(values)
        group, names = chosen.hypotheses.stack.group, chosen.groups
    for _ in range(generations):
        shown = rng.choice(len(POINTS), examples, replace=False)
        seen = functions[-1][:, shown] + rng.normal(0, noise, (chains, examples))
        if isinstance(chosen, BankLearner):
            kept = slice(-(chosen.memory or examples), None)
            with one_blas_thread():
                drawn, function = curves.draw(log_prior, shown[kept], seen[:, kept], noise, rng)
            shares.append(np.bincount(group[drawn], minlength=len(names)) / chains)
        else:
            episodes = [Episode.asking(POINTS[shown], y, POINTS) for y in np.clip(seen, 0, 1)]
            function = beliefs(chosen, episodes, chains, **parameters).mean
        functions.append(function)

    found = xr.Dataset(
        {"function": (("generation", "chain", "x"), np.array(functions))},
        {"generation": np.arange(generations + 1), "x": POINTS},
    )
    if shares:
        found["share"] = ("generation", "group"), np.vstack([np.full(len(names), np.nan), *shares])
        found["prior"] = xr.DataArray(np.bincount(group, np.exp(log_prior)), {"group": names})
    return found
