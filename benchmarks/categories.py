"""CrossCat against pylace and the IRM against hirm, as CPU time to the same held-out log score."""

import json
import os
import subprocess
import time
import venv
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bnp
from benchmarks.measure import COMMAND, SEED, header, process, row
from bnp.io.files import cache_folder
from bnp.io.items import read_items
from bnp.partitions import discover_relations, discover_views
from experiments.planted import block_chances, crossed_table, sparse_communities, taxonomy
from experiments.studies.relational_data import as_array

_COLUMNS = ("Peer's sweeps", "Its score", "Its time (s)", "Our sweeps", "Our score", "Warm (s)")


@cache
def _peers() -> Path:
    """A Python with pylace and hirm, whose pinned libraries cannot stand beside ours."""
    python = cache_folder() / "peers" / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True)
        for wanted in (["pylace"], ["--no-deps", "hirm"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
    return python


def _race(
    name: str, peer: str, folder: Path, marks: list[int], ours: Callable[[int], Callable[[], float]]
) -> None:
    """At each of the peer's marks, the shortest of our runs, by doubling, that scores as well."""
    line = [_peers(), Path(__file__).with_name("peers.py"), peer, folder, *map(str, marks)]
    theirs = json.loads(subprocess.check_output(line, env=os.environ | {"RAYON_NUM_THREADS": "1"}))

    def spent(sweeps: int) -> tuple[float, Callable[[], float]]:
        start = time.process_time()
        score = ours(sweeps)
        return time.process_time() - start, score

    @cache
    def run(sweeps: int) -> tuple[float, float, float]:
        (first, _), (warm, score) = spent(sweeps), spent(sweeps)
        return score(), warm, max(first - warm, 0)

    jax.clear_caches()
    for mark, (seconds, target) in zip(marks, theirs, strict=True):
        compiling = 0.0
        for sweeps in (2, 4, 8, 16, 32):
            score, warm, more = run(sweeps)
            compiling += more
            if score >= target:
                break
        ratio = seconds / warm if score >= target else "not reached"
        row(name, mark, f"{target:.4g}", seconds, sweeps, f"{score:.4g}", warm, compiling, ratio)


def _mixed_table(n: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    return crossed_table(n, [10] * 5, [2, 3, 4, 5, 6], np.random.default_rng(SEED))


def views(folder: Path) -> None:
    """The mean log density of held-out rows. Both sides run the same number of chains."""
    header("Table", *_COLUMNS, "Compiling (s)", "Ratio")
    tables = {"20,000 × 50": (_mixed_table(21_000)[0], 1000, 2, [30, 100, 300])}
    if bnp.data.is_present("satellites"):
        satellites = bnp.data.get("satellites")["trials"].drop(columns="ID")
        tables["Satellites"] = (satellites, 116, 4, [100, 1000])
    for name, (table, held, chains, marks) in tables.items():
        test = table.sample(held, random_state=SEED)
        train = table.drop(test.index)
        columns = read_items(train, None, (len(train), 100), find_counts=True).columns
        types = {column.name: column.type for column in columns}
        for column in (column.name for column in columns if column.levels):
            test[column] = test[column].where(test[column].isin(train[column]))
        for part, rows in (("train", train), ("test", test)):
            rows.to_csv(folder / f"{part}.csv", index=False)
        (folder / "job.json").write_text(
            json.dumps({"types": types, "chains": chains, "seed": SEED})
        )

        def ours(sweeps: int, given: tuple = (train, test, chains)) -> Callable[[], float]:
            found = discover_views(given[0], chains=given[2], sweeps=sweeps, seed=SEED)
            return lambda: found.log_probability(given[1]).mean()

        _race(name, "lace", folder, marks, ours)


def _relations() -> Iterator[tuple[str, np.ndarray, list[str], list[int]]]:
    rng = np.random.default_rng(SEED)
    labels = rng.integers(8, size=300)
    chances = block_chances((8, 8), rng)[np.ix_(labels, labels)]
    yield "300 × 300, planted", 1.0 * (rng.random(chances.shape) < chances), ["a", "a"], [3, 6]
    for name, marks in (
        ("alyawarra", [2, 4]),
        ("nations", [10, 30]),
        ("animals50", [10, 30]),
    ):
        if bnp.data.is_present(name):
            array = as_array(name).to_numpy()
            yield name, array, ["a", "a", "b"][-array.ndim :], marks


def relations(folder: Path) -> None:
    """The mean log probability of held-out cells. Both sides run one chain."""
    header("Relation", *_COLUMNS, "Compiling (s)", "Ratio")
    for name, array, domains, marks in _relations():
        known = np.random.default_rng(SEED).permutation(np.argwhere(~np.isnan(array)))
        listed = np.c_[known, array[tuple(known.T)]].astype(int)
        test, train = np.split(listed, [len(listed) // 10])
        np.save(folder / "train.npy", train)
        np.save(folder / "test.npy", test)
        (folder / "job.json").write_text(json.dumps({"domains": domains, "seed": SEED}))
        seen = array.copy()
        seen[tuple(test.T[:-1])] = np.nan

        def ours(sweeps: int, seen: np.ndarray = seen, test: np.ndarray = test) -> Callable:
            found = discover_relations(seen, chains=1, sweeps=sweeps, seed=SEED)
            chance = lambda: found.predict(test[:, :-1])["probability"]  # noqa: E731
            return lambda: np.log(np.abs(1 - test[:, -1] - chance())).mean()

        _race(name, "hirm", folder, marks, ours)


def _inputs(scale: int) -> Iterator[tuple[str, str, pd.DataFrame, Callable[[dict], float]]]:
    rng = np.random.default_rng(SEED)
    table, _, labels = _mixed_table(20_000 * scale)
    yield (
        "views",
        f"{len(table):,} × 50",
        table,
        lambda found: adjusted_rand_score(labels[-1], [own[-1] for own in found["labels"]]),
    )
    links, clusters = sparse_communities(5_000 * scale, 8, 10, rng)
    yield (
        "relations",
        f"{len(clusters):,} entities, {len(links):,} links",
        links,
        lambda found: adjusted_rand_score(
            clusters[list(map(int, found["names"]))], found["labels"]
        ),
    )
    for kind, width in (("binary", 80), ("words", 200)):
        rows, truth = taxonomy(kind, 3, 10 * scale, width, rng)
        yield (
            "tree",
            f"{len(rows):,} × {width}, {kind}",
            pd.DataFrame(rows).add_prefix("c"),
            lambda found, own=truth[-1]: adjusted_rand_score(own, [p[-1] for p in found["paths"]]),
        )


def category_commands(folder: Path) -> None:
    """The three commands with their defaults, at two sizes."""
    header("Command", "Input", "Cold (s)", "Again (s)", "Peak (GB)", "ARI", "Converged")
    for scale in (1, 10):
        for number, (name, size, table, score) in enumerate(_inputs(scale)):
            table.to_csv(folder / "t.csv", index=False, float_format="%.4f")
            line = [COMMAND, "discover", name, folder / "t.csv", "--json"]
            cold, peak, printed = process(line, folder / f"{scale}-{number}")
            again = process(line, folder / f"{scale}-{number}")[0] if scale == 1 else ""
            found = json.loads(printed)
            row(f"`{name}`", size, cold, again, peak, score(found), found["converged"])


SECTIONS = (views, relations, category_commands)
