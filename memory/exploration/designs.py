"""Tasks to simulate in: default designs, the worlds that pay rewards, and the record of play."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.fitting.model import Tables
from memory.exploration import reading
from memory.exploration.options import Options
from memory.exploration.preparation import NOISE, offers, payoffs_of, scaled_contexts

ROUND = 25
_WORLDS = 40
_WAVES = 200


def default_design(
    task: str,
    choices: int,
    ranges: Mapping[str, reading.Range],
    scale: reading.Range,
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """Rounds of one shown option and 25 choices; 50 in a contextual task, and 10 in a risky one."""
    length = {"contextual": 50, "risky": 10}.get(task, ROUND)
    rounds, steps = np.divmod(np.arange(choices + -(-choices // length)), length + 1)
    trials = pd.DataFrame({"round": rounds + 1, "trial": steps, "forced": (steps == 0).astype(int)})
    if task == "graph":
        return {"trials": trials, "edges": pruned_lattice(8, 0.4, rng)}
    if task == "contextual":
        contexts = {f"context_{n}": rng.integers(-10, 11, len(trials)) for n in (1, 2, 3)}
        return {"trials": trials.assign(**contexts), "options": Options.arms(4).table}
    if task == "features":
        levels = {
            f"feature_{n + 1}": own for n, own in enumerate(np.indices((4, 4, 4)).reshape(3, -1))
        }
        return {"trials": trials, "options": Options.arms(64).table.assign(**levels)}
    usual = {"line": {"x": 29}, "risky": {"x": 10, "y": 10}}.get(task, {"x": 7, "y": 7})
    axes = {name: reading.steps_over(ranges[name] or (0, last)) for name, last in usual.items()}
    trials = trials.assign(threshold=sum(scale) / 2) if task == "risky" else trials
    return {"trials": trials, "options": Options.lattice(axes).table}


def pruned_lattice(side: int, share: float, rng: np.random.Generator) -> pd.DataFrame:
    """The edges of a square lattice, less a share of them, such that it stays in one piece."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    nodes = np.arange(side**2).reshape(side, side)
    a, b = np.r_[nodes[:, :-1].flat, nodes[:-1].flat], np.r_[nodes[:, 1:].flat, nodes[1:].flat]
    ranks = rng.uniform(1, 2, len(a))
    tree = minimum_spanning_tree(coo_array((ranks, (a, b)), (side**2, side**2))).toarray()
    spare = rng.permutation(np.flatnonzero(tree[a, b] + tree[b, a] == 0))
    kept = np.setdiff1d(np.arange(len(a)), spare[: round(share * len(a))])
    return pd.DataFrame({"a": a[kept], "b": b[kept]})


def smooth_functions(
    points: np.ndarray, count: int, lengthscale: float, rng: np.random.Generator
) -> np.ndarray:
    """(…, function) at points (…, dimension): draws from an RBF GP, as sums of random waves."""
    waves = rng.normal(size=(points.shape[-1], _WAVES)) / lengthscale
    heights = np.cos(points @ waves + rng.uniform(0, 2 * np.pi, _WAVES))
    return heights @ rng.normal(size=(_WAVES, count)) * np.sqrt(2 / _WAVES)


def with_worlds(
    options: Options,
    trials: pd.DataFrame,
    scale: reading.Range,
    smoothness: float,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials with a `world` each, and a payoffs table for those worlds."""
    if contexts := reading.numbered(trials, "context"):
        if len(options.graphs) > 1:
            raise InputError("To simulate contexts on several graphs, give --table payoffs=FILE.")
        distinct, worlds = np.unique(trials[contexts].to_numpy(), axis=0, return_inverse=True)
        drawn = smooth_functions(scaled_contexts(distinct), options.size, smoothness, rng)
        values, graphs = (drawn - drawn.min()) / np.ptp(drawn), np.zeros(len(drawn), int)
    else:
        each, rounds = -(-_WORLDS // len(options.graphs)), reading.round_numbers(trials).to_numpy()
        graphs = np.arange(len(options.graphs)).repeat(each)
        values = np.vstack([options.worlds(each, smoothness, rng, g) for g in graphs[::each]])
        worlds = rng.integers(each, size=rounds.max() + 1)[rounds]
        worlds += each * reading.graph_numbers(options, trials)
    world, option = np.nonzero(
        np.arange(options.size) < np.bincount(options.numbers[0])[graphs, None]
    )
    table = pd.DataFrame(
        {"world": (world + 1).astype(str), **reading.named(options, graphs[world], option)}
    )
    if len(options.graphs) > 1:
        table["graph"] = options.graphs[graphs[world]]
    table["payoff"] = _rounded(scale[0] + (scale[1] - scale[0]) * values[world, option], scale)
    return trials.assign(world=(worlds + 1).astype(str)), table


def any_worlds(trials: pd.DataFrame, payoffs: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """One of the payoffs table's worlds for each round."""
    if reading.numbered(trials, "context") or "graph" in payoffs:
        raise InputError("The design needs a world column, to say which payoffs apply to a trial.")
    rounds = reading.round_numbers(trials).to_numpy()
    return rng.choice(payoffs["world"].unique(), rounds.max() + 1)[rounds]


def with_shown_options(
    options: Options, trials: pd.DataFrame, tables: Tables, keep: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """With no option on a free trial. A forced one may `keep` its own, or gets a safe one."""
    forced, graphs = ~reading.is_free(trials).to_numpy(), reading.graph_numbers(options, trials)
    chosen = np.full(len(trials), -1)
    if keep and {"x", "arm"} & set(trials):
        chosen = np.where(forced, reading.locate(options, trials), -1)
    rows = np.flatnonzero(forced & (chosen < 0))
    payoffs, worlds = payoffs_of(options, trials, tables)
    own = payoffs[worlds[rows]]
    threshold = trials["threshold"].to_numpy()[rows, None] if "threshold" in trials else np.nan
    unsafe = own < threshold + 0.1 * (np.nanmax(payoffs) - np.nanmin(payoffs))
    ranks = rng.uniform(size=own.shape) - unsafe - 10 * np.isnan(own)
    if reading.numbered(trials, "offered"):
        ranks += 10 * (offers(options, trials)[rows, :, None] == np.arange(options.size)).any(
            axis=1
        )
    chosen[rows] = ranks.argmax(axis=1)
    bare = trials.drop(columns=["x", "y", "arm", "reward"], errors="ignore")
    return bare.assign(**reading.named(options, graphs, chosen))


def record(options: Options, trials: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """Played trials, with their options and rewards. A reward below the threshold ends a round."""
    chosen = trials["response"].fillna(pd.Series(reading.locate(options, trials), trials.index))
    payoffs, worlds = payoffs_of(options, trials, tables)
    chosen = chosen.to_numpy(int)
    rewards = np.round(payoffs[worlds, chosen] + trials[NOISE].to_numpy(), _decimals(payoffs))
    played = trials.drop(columns=["response", NOISE, "x", "y", "arm"], errors="ignore").assign(
        **reading.named(options, reading.graph_numbers(options, trials), chosen), reward=rewards
    )
    played = reading.with_numbered_order(played)
    if "threshold" not in played:
        return played
    caught = played["reward"] < played["threshold"]
    return played[caught.groupby(reading.round_numbers(played)).cumsum() == caught]


def reward_noise(
    size: int, share: float, scale: reading.Range, rng: np.random.Generator
) -> np.ndarray:
    """Normal noise whose SD is a share of the range of the rewards."""
    return _rounded(rng.normal(0, share * (scale[1] - scale[0]), size), scale)


def _rounded(rewards: np.ndarray, scale: reading.Range) -> np.ndarray:
    return np.round(rewards, 3 - int(np.floor(np.log10(scale[1] - scale[0]))))


def _decimals(payoffs: np.ndarray) -> int:
    """Enough to lose only the rounding error of a sum."""
    return 11 - int(np.floor(np.log10(np.nanmax(np.abs(payoffs)))))
