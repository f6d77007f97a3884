"""The speed of parsing motion, and how often a planted tree is found."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size

import bnp
from benchmarks.measure import COMMAND, SEED, header, process, row, timed
from bnp.runtime import map_on_cores
from perception.motion import analyse, discover
from perception.motion.chain import run_chain
from perception.motion.target import moves_a_sweep, target_of
from tests.motion_displays import covariance, display, drawn_paths, numbered, prior_weight, shared


def textbook_gibbs(
    positions: np.ndarray, paths: tuple, noise: float, sweeps: int, rng: np.random.Generator
) -> np.ndarray:
    """Each sweep's log joint. Every candidate path refactorises all frames, in one batch."""
    fields = np.array([covariance(places, 1, 1.0, 10.0, 0.0) for places in positions[:-1]])
    steps, state, scores = np.diff(positions, axis=0), list(paths), []
    counts, diagonal = shared(paths), noise * np.eye(len(paths))

    def place(dot: int, path: tuple) -> None:
        state[dot] = path
        counts[dot] = counts[:, dot] = [len({*path} & {*other}) for other in state]

    def log_seating(path: tuple, others: list) -> float:
        total = sum(len(other) == len(path) for other in others) - 0.1 * len(path)
        for level in range(1, len(path)):
            ahead = [p[level] for p in others if len(p) > level and p[level - 1] == path[level - 1]]
            total += np.log((ahead.count(path[level]) or 1) / (len(ahead) + 1))
        return total

    for _ in range(sweeps):
        for dot in range(len(state)):
            others = state[:dot] + state[dot + 1 :]
            fresh = max(map(max, others)) + 1
            stems = {other[:level] for other in others for level in (1, 2, 3)}
            options = [(*s, fresh, fresh + 1)[:d] for s in stems for d in range(len(s), 4)]
            fits = []
            for path in options:
                place(dot, path)
                factors = np.linalg.cholesky(fields * counts + diagonal)
                volume = 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum()
                fits.append(-0.5 * np.sum(np.linalg.solve(factors, steps) ** 2) - volume)
            weights = np.add(fits, [log_seating(path, others) for path in options])
            chosen = np.argmax(weights + rng.gumbel(size=len(options)))
            place(dot, options[chosen])
        scores.append(fits[chosen] + np.log(prior_weight(numbered(state), 1.0, 1.0, 0.1)))
    return np.array(scores)


@bnp.double_precision()
def _sampling_rates(noise: float) -> np.ndarray:
    """For NumPy, and ours on one core and on all: ESS a second within chains, and across them."""
    rng = np.random.default_rng(SEED)
    paths = drawn_paths(rng, [3] * 12)
    positions = display(rng, paths, 20, (1.0, 10.0, noise))
    starts = [paths, *((tuple(range(depth)),) * 12 for depth in (1, 2, 3))]
    target = target_of(analyse(positions, constants="published", noise=noise))

    def ours(task: tuple, sweeps: int = 5000) -> np.ndarray:
        return run_chain(target, 3, shared(task[0]), sweeps, moves_a_sweep(target), task[1])[1]

    def theirs(task: tuple) -> np.ndarray:
        return textbook_gibbs(positions, task[0], noise, 500, task[1])

    ours((paths, rng), 1)
    rates = []
    for sampler, serial in ((theirs, True), (ours, True), (ours, False)):
        tasks = list(zip(starts, rng.spawn(4), strict=True))
        seconds, chains = timed(partial(map_on_cores, sampler, tasks, "", serial, warm=True))
        kept = np.array(chains)[:, 50:]
        within = sum(effective_sample_size(chain[None]) for chain in kept)
        rates.append(np.array([within, effective_sample_size(kept)]) / seconds)
    return np.array(rates)


def motion_sampler(folder: Path) -> None:
    """Effective samples of the log joint a second, at 12 dots and 20 frames."""
    header("Noise variance", "ESS", "NumPy", "Ours, one core", "Ratio", "Ours, two cores", "Ratio")
    for noise in (1.0, 3.0, 10.0):
        rates = _sampling_rates(noise).T
        for kind, (theirs, one, two) in zip(("within", "across"), rates, strict=True):
            row(
                noise,
                kind,
                theirs,
                round(one),
                round(one / theirs),
                round(two),
                round(two / theirs),
            )


def motion_recovery(folder: Path) -> None:
    """Trees of 30 dots at depth 3 from the nested CRP, over 100 frames with τ = 1 and σ² = 0.01."""
    header("Length scale", "Constants", "Recovered, of 10", "As probable as the truth", "Seconds")
    for lengthscale, constants in ((10, "true"), (100, "true"), (100, "fitted"), (100, "scaled")):
        true = {"variance": 1, "lengthscale": lengthscale, "noise": 0.01}
        settings = true if constants == "true" else {"constants": constants}
        exact = as_probable = total = 0
        for rng in np.random.default_rng(SEED).spawn(10):
            paths = drawn_paths(rng, [3] * 30)
            positions = display(rng, paths, 100, true.values())
            seconds, found = timed(partial(discover, positions, **settings))
            observer = analyse(positions, **found.findings["constants"])
            truth = observer.log_prior(paths) + observer.log_likelihood(paths)
            exact += np.array_equal(shared(found.paths), shared(paths))
            as_probable += found.trees["log_joint"][0] > truth - 1e-6
            total += seconds
        row(lengthscale, constants, exact, as_probable, total / 10)


def motion_sizes(folder: Path) -> None:
    """The command on planted trees, with their true constants."""
    header(
        "Dots",
        "Frames",
        "A dot's life",
        "Cold (s)",
        "Again (s)",
        "Peak (GB)",
        "Pairs right",
        "Converged",
    )
    for dots, frames, life in (
        (3, 100, 100),
        (12, 20, 20),
        (30, 1000, 1000),
        (200, 100, 100),
        (200, 100, 20),
    ):
        rng = np.random.default_rng(SEED)
        paths = drawn_paths(rng, [3] * dots)
        positions = display(rng, paths, frames, (1, 100, 0.01))
        frame, dot = np.indices(positions.shape[:2]).reshape(2, -1)
        table = pd.DataFrame(positions.reshape(-1, 2), columns=["x", "y"]).assign(
            frame=frame, dot=dot
        )
        age = frame - rng.integers(frames - life + 1, size=dots)[dot]
        table[(age >= 0) & (age <= life)].to_csv(folder / "dots.csv", index=False)
        line = [
            COMMAND,
            "discover",
            "motion",
            folder / "dots.csv",
            "--json",
            "--set=variance=1",
            "--set=lengthscale=100",
        ]
        cache = folder / f"{dots}-{life}"
        (cold, peak, printed), (again, *_) = (process(line, cache) for _ in range(2))
        found = json.loads(printed)
        right = float(np.mean(shared(found["paths"]) == shared(paths)))
        row(dots, frames, life, cold, again, peak, right, found["converged"])


SECTIONS = (motion_sampler, motion_recovery, motion_sizes)
