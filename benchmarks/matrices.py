"""The speed of the search over matrix decompositions, and the structures that it recovers.

`python -m benchmarks.matrices` times the search; add `matrix_recovery` for the table of structures.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import COMMAND, SEED, header, process, row
from benchmarks.tables import textbook_sweep
from bnp.features.sampler import FeatureRunner
from bnp.grammars.matrices import discover, discrete
from bnp.grammars.matrices.spectra import unexplained
from bnp.runtime import seed_for
from experiments.studies.model_grammars_stimuli import STRUCTURES, matrix

NOISES = (0.1, 1.0, 3.0, 10.0)
_SAMPLED = 12


class Call(NamedTuple):
    """One run of a compiled sampler during a search, and the M or B that it ended with."""

    points: np.ndarray
    design: np.ndarray
    sweeps: int
    seconds: float


def _cpu_timed(job: Callable[..., Any], *given: Any, **named: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = job(*given, **named)
    return time.process_time() - start, result


def _recorded_search(values: np.ndarray) -> tuple[float, str, list[Call], list[Call]]:
    """A depth-2 search's CPU seconds and structure, and its runs of the CRP and of the IBP."""
    crp, ibp, sweeps = [], [], []
    clusters, features, swept = discrete.clusters, discrete.features, FeatureRunner.swept

    def recorded_clusters(points: np.ndarray, number: int, *rest: Any) -> np.ndarray:
        seconds, design = _cpu_timed(clusters, points, number, *rest)
        crp.append(Call(points, design, number, seconds))
        return design

    def recorded_features(points: np.ndarray, *rest: Any) -> np.ndarray:
        sweeps.clear()
        seconds, design = _cpu_timed(features, points, *rest)
        ibp.append(Call(points, design, sum(sweeps), seconds))
        return design

    def counted(runner: FeatureRunner, chain: Any, number: int = 1) -> Any:
        sweeps.append(number)
        return swept(runner, chain, number)

    with (
        patch.multiple(discrete, clusters=recorded_clusters, features=recorded_features),
        patch.object(FeatureRunner, "swept", counted),
    ):
        seconds, found = _cpu_timed(discover, values, depth=2)
    return seconds, found.structure, crp, ibp


def _textbook_crp_sweep(rows: np.ndarray, members: np.ndarray, rng: np.random.Generator) -> None:
    """Neal's algorithm 3, with the variances of `textbook_sweep`, over all clusters at once."""
    noise, members = 0.25, np.pad(members, ((0, 0), (0, 8)))
    labels, counts, sums = members.argmax(axis=1), members.sum(axis=0), members.T @ rows
    for i, own in enumerate(rows):
        counts[labels[i]] -= 1
        sums[labels[i]] -= own
        spread = noise + noise / (counts + noise)
        squares = np.sum((own - sums / (counts + noise)[:, None]) ** 2, axis=1)
        scores = np.log(np.where(counts, counts, 1 / max(np.sum(counts == 0), 1)))
        scores -= (squares / spread + len(own) * np.log(spread)) / 2
        labels[i] = np.argmax(scores + rng.gumbel(size=len(scores)))
        counts[labels[i]] += 1
        sums[labels[i]] += own


def _textbook_seconds(calls: list[Call], sweep: Callable[..., Any]) -> float:
    """One sweep is timed for each of some runs, picked by their share of all the sweeps."""
    rng, totals = np.random.default_rng(SEED), np.cumsum([call.sweeps for call in calls])
    times = []
    for index in np.searchsorted(totals, (np.arange(_SAMPLED) + 0.5) / _SAMPLED * totals[-1]):
        points, design = calls[index][:2]
        rows = (points - points.mean(axis=0)) / (2 * unexplained(design, points).std() + 1e-9)
        times.append(_cpu_timed(sweep, rows, design.copy(), rng)[0])
    return float(np.mean(times) * totals[-1])


def matrix_search(folder: Path) -> None:
    """Depth 2 at 200 by 200, against the same search with textbook NumPy samplers for M and B.

    The baseline makes as many sweeps as we do. The rest of the search is NumPy already, and counts
    for both. Its starts, split-merge moves and hyperparameters are not counted.
    """
    header(
        "Matrix",
        "Found",
        "Python, warm (CPU s)",
        "Baseline (CPU s)",
        "Ratio",
        "Command, cold (s)",
        "Peak (GB)",
    )
    for kind in ("low rank", "co-clusters"):
        values = matrix(kind, np.random.default_rng(seed_for(SEED, kind)))
        np.savetxt(folder / "x.csv", values, delimiter=",")
        line = [COMMAND, "discover", "matrix", folder / "x.csv", "--set", "depth=2", "--json"]
        cold, peak, printed = process(line, folder / kind)
        with threadpool_limits(1):
            discover(values, depth=2)
            ours, structure, crp, ibp = _recorded_search(values)
            theirs = ours - sum(call.seconds for call in crp + ibp)
            theirs += _textbook_seconds(crp, _textbook_crp_sweep)
            theirs += _textbook_seconds(ibp, textbook_sweep)
        assert json.loads(printed)["structure"] == structure
        row(kind, f"`{structure}`", ours, f"{theirs:,.0f}", theirs / ours, cold, peak)


def matrix_recovery(folder: Path, noises: tuple[float, ...] = NOISES, seed: int = SEED) -> None:
    """One 200 by 200 matrix of each kind at each noise variance, with the default settings."""
    header("Kind", "Structure", *(f"Noise {noise:g}" for noise in noises), "Longest (CPU s)")
    hits = np.zeros(len(noises), int)
    for kind, truths in STRUCTURES.items():
        tables = (
            matrix(kind, np.random.default_rng(seed_for(seed, kind)), noise=v) for v in noises
        )
        runs = [_cpu_timed(discover, table, seed=seed) for table in tables]
        right = np.array([found.structure in truths for _, found in runs])
        hits += right * (kind != "noise")
        cells = [
            "found" if hit else f"`{found.structure}`"
            for hit, (_, found) in zip(right, runs, strict=True)
        ]
        row(kind, f"`{truths[0]}`", *cells, f"{max(seconds for seconds, _ in runs):.0f}")
    row("Found, of the ten kinds", "", *hits, "")


SECTIONS = (matrix_search, matrix_recovery)

if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["matrix_search"]:
        with tempfile.TemporaryDirectory() as scratch:
            {job.__name__: job for job in SECTIONS}[chosen](Path(scratch))
