"""The same jobs on the CPU and on an accelerator. `python -m benchmarks.devices JOB` runs one."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np

import bnp
from benchmarks.images import images
from benchmarks.measure import SEED, header, row, timed
from experiments.planted import crossed_table, sparse_communities, taxonomy

Job = Callable[[], float]
"""Gives a figure by which two devices' answers can be compared."""


def _fit(model: str, people: int, method: str = "map") -> Job:
    made = bnp.simulate(model, participants=people, seed=SEED)
    fit = partial(bnp.fit, model, made.trials, tables=made.tables, method=method)
    return lambda: float(fit()["estimates"]["log_likelihood"].sum())


def _curve(n: int) -> Job:
    rng = np.random.default_rng(SEED)
    x = np.sort(rng.uniform(0, 10, n))
    y = 0.3 * x + np.sin(2 * np.pi * x / 1.3) + rng.normal(0, 0.2, n)
    return lambda: bnp.gp.discover(x, y).as_data()["periods"][0]


def _clusters(n: int) -> Job:
    rng = np.random.default_rng(SEED)
    points = rng.normal(0, 5, (8, 8))[rng.integers(8, size=n)] + rng.normal(size=(n, 8))
    return lambda: bnp.partitions.discover(points).n_clusters


def _features(n: int) -> Job:
    table = images(np.random.default_rng(SEED), n)[1]
    return lambda: bnp.features.discover(table).findings["n_features"]


def _views(n: int) -> Job:
    table = crossed_table(n, [10] * 5, [2, 3, 4, 5, 6], np.random.default_rng(SEED))[0]
    return lambda: sum(bnp.partitions.discover_views(table, sweeps=20).findings["n_clusters"])


def _relations(n: int) -> Job:
    links = sparse_communities(n, 4, 10, np.random.default_rng(SEED))[0]
    return lambda: bnp.partitions.discover_relations(links, sweeps=20).labels["entity"].nunique()


def _tree(each: int) -> Job:
    table = taxonomy("binary", 3, each, 80, np.random.default_rng(SEED))[0]
    return lambda: bnp.partitions.discover_tree(table, sweeps=20).findings["n_categories"][-1]


def _study(name: str) -> Job:
    return lambda: sum(effect.holds for effect in bnp.run(name).effects)


JOBS: dict[str, Callable[[], Job]] = {
    "change-detection": partial(_fit, "change-detection", 30),
    "precision": partial(_fit, "change-detection-precision", 4),
    "numerosity": partial(_fit, "numerosity", 30),
    "latent-cause": partial(_fit, "latent-cause", 30),
    "gp-ucb": partial(_fit, "gp-ucb", 30),
    "function-drawing": partial(_fit, "function-drawing", 10),
    "adaptor-grammar": partial(_fit, "adaptor-grammar", 10),
    "nuts": partial(_fit, "change-detection-slots", 4, "nuts"),
    "curve-100": partial(_curve, 100),
    "curve-1000": partial(_curve, 1000),
    "clusters-300": partial(_clusters, 300),
    "clusters-500000": partial(_clusters, 500_000),
    "features-100": partial(_features, 100),
    "views-200": partial(_views, 200),
    "views-100000": partial(_views, 100_000),
    "relations-500": partial(_relations, 500),
    "tree-72": partial(_tree, 8),
    "johansson": partial(_study, "johansson"),
}


def devices(folder: Path) -> None:
    """Each job twice in a new process, first with only the CPU in sight and then with all."""
    if jax.default_backend() == "cpu":
        print("\nJAX has no accelerator here.")
        return
    header("Job", "CPU, cold (s)", "Warm (s)", "Answer", "GPU, cold (s)", "Warm (s)", "Answer")
    for name in JOBS:
        line = [sys.executable, "-m", __name__, name]
        runs = (
            subprocess.check_output(line, env=os.environ | {"JAX_PLATFORMS": platforms})
            for platforms in ("cpu", "")
        )
        row(f"`{name}`", *(cell for printed in runs for cell in json.loads(printed)))


SECTIONS = (devices,)

if __name__ == "__main__":
    job = JOBS[sys.argv[1]]()
    (cold, _), (warm, answer) = timed(job), timed(job)
    print(json.dumps([cold, warm, f"{answer:.6g}"]))
