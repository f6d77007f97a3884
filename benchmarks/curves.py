"""The speed and the quality of `bnp.gp.discover`."""

import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

import bnp
from benchmarks.measure import COMMAND, SEED, header, process, row, timed
from benchmarks.planted import has_periods, planted
from bnp.gp.discovery import programs, trees
from bnp.gp.discovery.bases import Library
from bnp.gp.discovery.evidence import Evidence, value_and_gradient
from bnp.gp.spectrum import scales_of

# Extrapolation RMSE of the accuracy variant of Lloyd et al. (2014), from their stored predictions.
ABCD = {
    "airline": 16.67,
    "solar": 0.3833,
    "mauna": 1.925,
    "call-centre": 40.68,
    "radio": 1.989,
    "gas": 3036,
    "births": 29.12,
}
LIKE_GPY = {
    "bases": "linear,periodic,rbf",
    "changepoints": False,
    "level": False,
    "depth": 4,
    "most_kernels": 5,
    "restarts": 3,
}

_IN_A_NEW_PROCESS = """
import json, sys, time, numpy, bnp.gp
data, settings = numpy.loadtxt(sys.argv[1], delimiter=","), json.loads(sys.argv[2])
for _ in range(2):
    start = time.perf_counter()
    found = bnp.gp.discover(*data.T, **settings)
    print(time.perf_counter() - start, found.summary["bic"].min().item())
"""


def _series(name: str) -> pd.DataFrame:
    return bnp.data.get("lloyd2014")["trials"].query("series == @name")


def curve_search(folder: Path) -> None:
    """The whole airline series against a greedy search in GPy: medians of three seeds."""
    from benchmarks.gpy_search import search

    data, path = _series("airline")[["x", "y"]].to_numpy(), folder / "airline.csv"
    np.savetxt(path, data, delimiter=",")
    header("Search", "With compilation (s)", "Warm (s)", "GPy's time over ours", "BIC")
    with threadpool_limits(1):  # Faster than more threads, for matrices this small.
        runs = [timed(lambda s=s: search(*data.T, 4, 3, SEED + s)[0]) for s in range(3)]
    theirs, bic = np.median(runs, axis=0)
    row("GPy", theirs, "", "", f"{bic:.1f}")
    for name, settings in (("Ours, GPy's grammar", LIKE_GPY), ("Ours, defaults", {})):
        line = [sys.executable, "-c", _IN_A_NEW_PROCESS, path]
        printed = [
            process([*line, json.dumps(settings | {"seed": SEED + s})], folder)[2] for s in range(3)
        ]
        cold, bic, warm, _ = np.median([np.array(p.split(), float) for p in printed], axis=0)
        row(name, cold, warm, theirs / cold, f"{bic:.1f}")


def _median_milliseconds(jobs: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The jobs take turns, so that each meets the same state of the machine."""
    times = [[timed(job)[0] for job in jobs for _ in range(10)] for _ in range(rounds)]
    each = np.reshape(times, (rounds, len(jobs), 10))
    return (1e3 * np.median(each, axis=(0, 2))).tolist()


@bnp.double_precision()
def curve_gradient(folder: Path) -> None:
    """Value and gradient of LIN + PER * RBF + RBF, plus noise, on a regular grid."""
    header(
        "Points", "LAPACK (ms)", "Ours (ms)", "Over the floor", "With curvature, from a tree (ms)"
    )
    kernel = bnp.gp.parse(
        "Linear(0.01, 3) + Periodic(0.5, 1) * RBF(1, 5) + RBF(0.3, 1) + White(0.1)"
    )
    for n in (144, 1000):
        x, y = np.linspace(0, 12, n)[:, None], np.random.default_rng(SEED).normal(size=n)
        library = Library(scales_of(x, y))
        tree = trees.from_kernel(kernel, library.base)
        evidence, matrix = Evidence(library.recipes, x, y), np.asfortranarray(kernel(x))
        program = jax.device_put(programs.program_of(trees.flatten(tree), library.recipes))
        arguments = (library.recipes, program, evidence.sample, program.numbers[0])
        jobs: list[Callable[[], Any]] = [
            lambda m=matrix: lapack.dpotri(lapack.dpotrf(m, lower=1)[0], lower=1, overwrite_c=1),
            lambda a=arguments: jax.block_until_ready(value_and_gradient(*a)),
            lambda e=evidence, t=tree: e.local(t),
        ]
        with threadpool_limits(1):
            floor, ours, more = _median_milliseconds(jobs, 100 if n < 500 else 5)
        row(n, floor, ours, ours / floor, more)


def curve_forecasts(folder: Path) -> None:
    """The last tenth of seven series from the rest: RMSE over ABCD-acc's."""
    header("Settings", *ABCD, "Geometric mean", "Covered", "Seconds")
    for settings in (
        *({"seed": seed} for seed in range(3)),
        {"drift": False},
        {"method": "mcmc", "draws": 100},
    ):
        seconds, scores = timed(lambda s=settings: [_extrapolate(name, s) for name in ABCD])
        ratios, covered = zip(*scores, strict=True)
        label = ", ".join(f"`{name}={value}`" for name, value in settings.items())
        mean, share = statistics.geometric_mean(ratios), np.concatenate(covered).mean()
        row(label, *(f"{ratio:.2f}" for ratio in ratios), mean, share, seconds)


def _extrapolate(name: str, settings: dict[str, Any]) -> tuple[float, np.ndarray]:
    """The relative RMSE, and whether each test point is in its 95% interval."""
    train, test = (_series(name).query(f"part == '{part}'") for part in ("train", "test"))
    forecast = bnp.gp.discover(train["x"], train["y"], **settings).predict(test["x"])
    errors = test["y"].to_numpy() - forecast["mean"].to_numpy()
    covered = np.abs(errors) < 1.96 * forecast["sd"].to_numpy()
    return np.sqrt(np.mean(errors**2)) / ABCD[name], covered


def curve_recovery(folder: Path) -> None:
    """100 series with planted components, and 100 of noise."""
    header(
        "Series", "Every period within 2%", "A period too many", "Exact structure", "Seconds each"
    )
    series = [planted(np.random.default_rng([SEED, number])) for number in range(100)]
    seconds, found = timed(lambda: [bnp.gp.discover(one.x, one.y) for one in series])
    pairs = list(zip(found, series, strict=True))
    cyclic = [has_periods(own.periods, one.periods) for own, one in pairs if one.periods]
    row(
        "100 planted",
        f"{100 - cyclic.count(False)} ({sum(cyclic)} of the {len(cyclic)} that have any)",
        sum(len(own.periods) > len(one.periods) for own, one in pairs),
        sum(own.structure == one.structure for own, one in pairs),
        seconds / 100,
    )
    rng = np.random.default_rng(SEED)
    seconds, found = timed(lambda: [bnp.gp.discover(one.x, rng.normal(size=150)) for one in series])
    exact = sum(own.structure == "White" for own in found)
    row("100 of noise", "", sum(bool(own.periods) for own in found), exact, seconds / 100)


def curve_sizes(folder: Path) -> None:
    """The command on a trend, two cycles and noise, with a forecast at 100 points."""
    header("Points", "x", "Cold (s)", "Again (s)", "Peak (GB)", "Both periods found")
    rng = np.random.default_rng(SEED)
    np.savetxt(folder / "at.csv", np.linspace(100, 110, 100))
    for n, regular in ((150, True), (1000, True), (1000, False), (2000, True), (100_000, False)):
        x = np.linspace(0, 100, n) if regular else rng.uniform(0, 100, n)
        y = x / 30 + np.sin(2 * np.pi * x / 13) + np.abs(np.sin(np.pi * x / 3.1)) * 2
        np.savetxt(folder / "t.csv", np.c_[x, y + rng.normal(0, 0.3, n)], delimiter=",")
        line = [COMMAND, "discover", "curve", folder / "t.csv", "--at", folder / "at.csv", "--json"]
        cold, peak, printed = process(line, folder / f"{n}{regular}")
        again = process(line, folder / f"{n}{regular}")[0] if n <= 1000 else ""
        found = has_periods(json.loads(printed)["periods"], [13, 3.1])
        row(
            f"{n:,}",
            "regular" if regular else "irregular",
            cold,
            again,
            peak,
            "yes" if found else "no",
        )


SECTIONS = (curve_search, curve_gradient, curve_forecasts, curve_recovery, curve_sizes)
