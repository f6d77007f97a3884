"""The speed and the quality of finding clusters and features."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import poisson
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture
from threadpoolctl import threadpool_limits

import bnp
from benchmarks.images import PATTERNS, has_patterns, images
from benchmarks.measure import COMMAND, SEED, header, process, row, timed
from bnp.features import LinearGaussian
from bnp.features.sampler import FeatureRunner

_IN_A_NEW_PROCESS = """
import sys, time, numpy, bnp.partitions
points = numpy.load(sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    labels = bnp.partitions.discover(points).labels
    print(time.perf_counter() - start)
numpy.save(sys.argv[2], labels)
"""


def _gaussians(n: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(SEED)
    means, truth = rng.normal(0, 5, (8, 8)), rng.integers(8, size=n)
    return truth, means[truth] + rng.normal(size=(n, 8))


def clusters(folder: Path) -> None:
    """Eight separated Gaussians in 8 dimensions, against scikit-learn's time to an ARI of 0.99."""
    truth, points = _gaussians(50_000)
    peer = BayesianGaussianMixture(n_components=30, max_iter=25, warm_start=True, random_state=SEED)
    theirs = score = 0.0
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        while score < 0.99 and theirs < 600:
            seconds, labels = timed(lambda: peer.fit_predict(points))
            theirs, score = theirs + seconds, adjusted_rand_score(truth, labels)
    header("Method", "Rows", "With compilation (s)", "Warm (s)", "Ratio", "Peak (GB)", "ARI")
    row("scikit-learn", "50,000", theirs, "", "", "", score)
    for n in (50_000, 500_000):
        truth, points = _gaussians(n)
        np.save(folder / "x.npy", points)
        line = [sys.executable, "-c", _IN_A_NEW_PROCESS, folder / "x.npy", folder / "z.npy"]
        _, peak, printed = process(line, folder)
        cold, warm = map(float, printed.split())
        score = adjusted_rand_score(truth, np.load(folder / "z.npy"))
        row("Ours", f"{n:,}", cold, warm, theirs / cold if n == 50_000 else "", peak, score)


def textbook_sweep(rows: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Collapsed Gibbs as Griffiths & Ghahramani (2011) state it, with fixed hyperparameters."""
    (n, d), noise, spread = rows.shape, 0.25, 1.0

    def log_likelihood(z: np.ndarray) -> float:
        gram, projected = z.T @ z + noise / spread * np.eye(z.shape[1]), z.T @ rows
        left = np.sum(rows**2) - np.sum(projected * np.linalg.solve(gram, projected))
        volume = np.linalg.slogdet(gram)[1] + z.shape[1] * np.log(spread / noise)
        return -d / 2 * volume - left / (2 * noise)

    log_priors = poisson.logpmf(np.arange(4), 1 / n)
    for i in range(n):
        for k in range(owners.shape[1]):
            if others := owners[:, k].sum() - owners[i, k]:
                scores = np.log([n - others, others])
                for value in (0, 1):
                    owners[i, k] = value
                    scores[value] += log_likelihood(owners)
                owners[i, k] = np.argmax(scores + rng.gumbel(size=2))
        owners = owners[:, owners.sum(axis=0) > owners[i]]
        options = [np.c_[owners, np.outer(np.arange(n) == i, np.ones(new))] for new in range(4)]
        scores = log_priors + [log_likelihood(option) for option in options]
        owners = options[np.argmax(scores + rng.gumbel(size=4))]
    return owners


@bnp.double_precision()
def features(folder: Path) -> None:
    """One sweep over the 6 by 6 images against plain NumPy, and how often the four are found."""
    header("Images", "NumPy (ms a sweep)", "Ours, warm (ms)", "Ratio")
    rng = np.random.default_rng(SEED)
    for n in (100, 400):
        owners, rows = images(rng, n)
        runner = FeatureRunner(LinearGaussian(), rows, rng)
        runner.chain = runner.with_features(owners, PATTERNS)
        runner.draw(5)
        with threadpool_limits(1):
            ours = timed(lambda r=runner: r.draw(200))[0] * 5
            job = lambda z=owners, x=rows: textbook_sweep(x, z * 1.0, rng)  # noqa: E731
            theirs = 1e3 * float(np.median([timed(job)[0] for _ in range(9)]))
        row(n, theirs, ours, theirs / ours)
    header("Data sets", "All four patterns and no others", "Seconds each, warm")
    tables = [images(rng)[1] for _ in range(10)]
    seconds, found = timed(lambda: [bnp.features.discover(t, seed=s) for s, t in enumerate(tables)])
    row(10, sum(has_patterns(own.loadings.to_numpy()) for own in found), seconds / 10)


def table_commands(folder: Path) -> None:
    """The two commands, at a usual size and at ten times that."""
    header("Command", "Rows", "Cold (s)", "Again (s)", "Peak (GB)", "Found")
    rng = np.random.default_rng(SEED)
    for name, n in (("clusters", 300), ("clusters", 3000), ("features", 100), ("features", 1000)):
        table = _gaussians(n)[1] if name == "clusters" else images(rng, n)[1]
        np.savetxt(folder / "t.csv", table, delimiter=",")
        line = [COMMAND, "discover", name, folder / "t.csv", "--json"]
        (cold, peak, printed), again = (process(line, folder / f"{name}{n}") for _ in range(2))
        row(f"`{name}`", f"{n:,}", cold, again[0], peak, json.loads(printed)[f"n_{name}"])


SECTIONS = (clusters, features, table_commands)
