"""The speed and quality of fitting GP-UCB, and the speed of its agents."""

import json
import os
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import linalg, optimize, special
from threadpoolctl import threadpool_limits

import bnp
from benchmarks.measure import COMMAND, SEED, header, process, row, timed
from memory.exploration import Options, play

GRID = Options.grid(8)
APART = ((GRID.points[:, None] - GRID.points) ** 2).sum(axis=-1)
ADULT = {"lengthscale": 0.84, "beta": 0.233, "temperature": 0.036}
FOLDS, TIMED_FOLDS = 1280, 2
ONE_CORE = ["taskset", "-c", min(os.sched_getaffinity(0))] if sys.platform == "linux" else []


def loss(logs: np.ndarray, tiles: np.ndarray, rewards: np.ndarray) -> float:
    """Minus the log likelihood of some rounds, in plain NumPy with one Cholesky factor a round."""
    lengthscale, beta, temperature = np.exp(logs)
    prior, total = np.exp(-APART / (2 * lengthscale**2)), 0.0
    for seen, paid in zip(tiles, rewards, strict=True):
        root = np.linalg.cholesky(prior[np.ix_(seen[:-1], seen[:-1])] + 1e-4 * np.eye(25))
        solved = linalg.solve_triangular(root, np.c_[prior[seen[:-1]], paid[:-1]], lower=True)
        rows, whitened = solved[:, :-1], solved[:, -1:]
        sd = np.sqrt(np.abs(1 + 1e-4 - np.cumsum(rows**2, axis=0)))
        logits = np.clip(np.cumsum(rows * whitened, axis=0) + beta * sd, 1e-4, 100) / temperature
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        chosen = chances[np.arange(25), seen[1:]] / chances.sum(axis=1)
        total -= np.log(np.clip(chosen, 1e-5, 0.99999)).sum()
    return total


def evolution_seconds(trials: pd.DataFrame) -> float:
    """For one fold, under the authors' budget of 3,030 evaluations."""
    tiles = (trials["x"] + 8 * trials["y"]).to_numpy().reshape(-1, 8, 26)
    rewards = ((trials["reward"] - 25) / 50).to_numpy().reshape(-1, 8, 26)
    budget = {"popsize": 10, "maxiter": 100, "tol": 0, "atol": -1, "polish": False, "seed": SEED}
    with threadpool_limits(1):
        return statistics.median(
            timed(
                lambda p=person: optimize.differential_evolution(
                    loss, [(-5, 5)] * 3, (tiles[p, 1:], rewards[p, 1:]), **budget
                )
            )[0]
            for person in range(0, len(tiles), len(tiles) // TIMED_FOLDS)
        )


def cross_validate(folder: Path, *words: object, one_core: bool = False) -> tuple[float, ...]:
    """The command's seconds, peak gigabytes and predictive R², on an empty cache."""
    cache = folder / f"cache-{len(list(folder.iterdir()))}"
    line = [*ONE_CORE * one_core, COMMAND, "fit", *words, "--method", "cv", "--json"]
    seconds, peak, output = process(line, cache)
    found = json.loads(output)
    return seconds, peak, 1 + found["log_likelihood"] / found["n_trials"] / np.log(64)


def search_fitting(folder: Path) -> None:
    """All 1,280 folds of schulz2019, and ten times as many simulated ones."""
    trials = bnp.data.get("schulz2019")["trials"]
    header("Job", "Seconds", "GB", "Predictive R²", "NumPy (s a fold)", "NumPy's time over ours")
    bnp.simulate("gp-ucb", participants=1600, seed=SEED).write(folder / "many.csv")
    for label, words, one_core, folds in (
        ("Ours, one core", ["schulz2019"], True, FOLDS),
        (
            "Published conventions, one core",
            ["schulz2019", "--set=conventions=published"],
            True,
            FOLDS,
        ),
        ("Ours, two cores", ["schulz2019"], False, FOLDS),
        ("1,600 simulated people, two cores", [folder / "many.csv"], False, 10 * FOLDS),
    ):
        # Timed on both sides of ours, since a shared machine's speed drifts.
        before = evolution_seconds(trials)
        seconds, *others = cross_validate(folder, "gp-ucb", *words, one_core=one_core)
        theirs = (before + evolution_seconds(trials)) / 2
        row(label, seconds, *others, theirs, folds * theirs / seconds)


def search_models(folder: Path) -> None:
    """How well each combination of parts predicts schulz2019."""
    header("Settings", "Predictive R²")
    for settings in (
        "learner=tracker conventions=published",
        "learner=tracker",
        "value=mean",
        "choice=epsilon-greedy",
        "biases=stickiness,locality",
        "biases=stickiness,locality,novelty,momentum,anchoring",
    ):
        words = [f"--set={setting}" for setting in settings.split()]
        row(f"`{settings}`", cross_validate(folder, "gp-ucb", "schulz2019", *words)[2])


def refitting_agent(world: np.ndarray, rng: np.random.Generator) -> float:
    """One round's mean reward, by a plain loop that fits the GP afresh on each trial."""
    prior, seen = np.exp(-APART / (2 * ADULT["lengthscale"] ** 2)), [rng.integers(64)]
    for _ in range(25):
        among = prior[np.ix_(seen, seen)] + 1e-4 * np.eye(len(seen))
        weights = np.linalg.solve(among, prior[seen])
        sd = np.sqrt(np.abs(1 - (weights * prior[seen]).sum(axis=0)))
        values = (world[seen] - 0.5) @ weights + ADULT["beta"] * sd
        seen.append(rng.choice(64, p=special.softmax(values / ADULT["temperature"])))
    return world[seen[1:]].mean()


def search_agents(folder: Path) -> None:
    """Choices a second on smooth grids."""
    worlds, rng = GRID.worlds(400, 4.0, SEED), np.random.default_rng(SEED)
    with threadpool_limits(1):
        seconds, earned = timed(lambda: [refitting_agent(world, rng) for world in worlds])
    theirs = 25 * len(worlds) / seconds
    header("Agents", "Choices a second", "Over NumPy's", "With compilation (s)", "Mean reward")
    row("NumPy", theirs, "", "", float(np.mean(earned)))
    for repeats in (10, 400):
        agents = ADULT | {"beta": xr.DataArray(np.full(repeats, ADULT["beta"]), dims="repeat")}
        (cold, played), *later = (
            timed(lambda own=agents: play("gp-ucb", GRID, worlds, own)) for _ in range(4)
        )
        rewards = played["reward"][..., 1:]
        ours = rewards.size / statistics.median(seconds for seconds, _ in later)
        row(f"`play`, {rewards.size:,} choices", ours, ours / theirs, cold, float(rewards.mean()))
    (cold, _), (warm, _) = (timed(lambda: bnp.simulate("gp-ucb", participants=1000)) for _ in "ab")
    row("`simulate`, 200,000 choices", 2e5 / warm, 2e5 / warm / theirs, cold, "")


SECTIONS = (search_fitting, search_models, search_agents)
