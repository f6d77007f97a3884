"""Print the tables of docs/performance.md. Name sections to run only those."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bnp
from benchmarks import (
    categories,
    concepts,
    conditioning,
    curves,
    devices,
    exploration,
    forms,
    functions,
    matrices,
    motion,
    tables,
    textbook,
    workflow,
)
from benchmarks.measure import COMMAND, SEED, header, process, row, timed
from bnp.gp.patterns import GRID, display_table, mixed_patterns, with_swaps
from perception.change_detection import ChangeDetection

KEPT: dict[str, Any] = {}


class Keeping(ChangeDetection):
    """Keeps the timed fit's tables, so that counting SciPy's evaluations need not remake them."""

    def prepare(self, trials: pd.DataFrame, tables: Any) -> dict[str, Any]:
        KEPT.update(KEPT or super().prepare(trials, tables))
        return KEPT


def own_displays(pairs: int, share_x: bool) -> dict[str, Any]:
    """Distinct pairs of 20 to 60 dots at random x, which a pair's two displays may share."""
    rng, displays = np.random.default_rng(SEED), {}
    patterns = mixed_patterns(pairs, rng)
    for n, pattern in enumerate(patterns):
        x, other = (rng.uniform(size=rng.integers(20, 61)) for _ in range(2))
        displays[f"a{n}"] = (x, np.interp(x, GRID, pattern))
        test = displays[f"a{n}"] if share_x else (other, np.interp(other, GRID, pattern))
        displays[f"b{n}"] = with_swaps(test, 12, rng) if n % 2 else test
    number = pd.Series(range(pairs))
    design = {
        "participant": number // 200,
        "study_display": "a" + number.astype(str),
        "test_display": "b" + number.astype(str),
    }
    return {
        "design": pd.DataFrame(design),
        "tables": {"displays": display_table(displays)},
        "settings": {"prior": "rbf"},
    }


def change_detection(folder: Path) -> None:
    """30 people of 200 trials, against the textbook likelihood under SciPy."""
    header(
        "Displays",
        "Python, warm (s)",
        "Baseline (s)",
        "Ratio",
        "Log likelihood over baseline's",
        "Command, cold (s)",
        "Peak (GB)",
    )
    designs: dict[str, Callable[[], dict[str, Any]]] = {
        "default design": lambda: {"participants": 30},
        "6,000 pairs, each with its own x": lambda: own_displays(6000, share_x=True),
        "6,000 pairs, each display with its own x": lambda: own_displays(6000, share_x=False),
    }
    for number, (name, design) in enumerate(designs.items()):
        made = bnp.simulate("change-detection", seed=SEED, **design())
        trials, table = made.trials, made.tables["displays"]
        KEPT.clear()
        bnp.fit(Keeping(), trials[:200], tables=made.tables)
        KEPT.clear()
        warm, fit = timed(partial(bnp.fit, Keeping(), trials, tables=made.tables, method="mle"))
        evaluations, reached = textbook.scipy_search(Keeping(), trials, table)
        with threadpool_limits(1):  # Faster than more threads, for matrices this small.
            baseline = evaluations * 200 * textbook.seconds_a_trial(trials, table)
        path = made.write(folder / "trials.csv")[0]
        cold, peak, _ = process(
            [COMMAND, "fit", "change-detection", path], folder / f"cache{number}"
        )
        gain = float(fit["estimates"]["log_likelihood"].sum()) - reached
        row(name, warm, f"{baseline:,.0f}", f"{baseline / warm:,.0f}", f"{gain:+.2f}", cold, peak)


def models(folder: Path) -> None:
    """Each model on its own design, at the usual size and with ten times the people."""
    header(
        "Model",
        "Python, warm (s)",
        "Command, cold (s)",
        "Command, again (s)",
        "Peak (GB)",
        "300 people, again (s)",
        "Peak (GB)",
    )
    for model in bnp.registry.models.names():
        small, large = (bnp.simulate(model, participants=n, seed=SEED) for n in (30, 300))
        warm = [
            timed(lambda m=model, s=small: bnp.fit(m, s.trials, tables=s.tables))[0]
            for _ in range(2)
        ][1]
        line, cache = [COMMAND, "fit", model, folder / f"{model}.csv"], folder / model
        small.write(line[-1])
        (cold, peak, _), (again, _, _) = process(line, cache), process(line, cache)
        large.write(line[-1])
        row(f"`{model}`", warm, cold, again, peak, *process(line, cache)[:2])


def structures(folder: Path) -> None:
    """The posterior over 14 structures, against scikit-learn with as many restarts."""
    import warnings

    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process import kernels as peer

    header(
        "Points",
        "First call (s)",
        "Warm (s)",
        "scikit-learn (s)",
        "Ratio, warm",
        "Best log evidence over scikit-learn's",
    )
    for n in (80, 300):
        rng = np.random.default_rng(SEED)
        x = np.sort(rng.uniform(0, 10, n))
        y = 0.3 * x + np.sin(2 * np.pi * x / 1.3) + rng.normal(0, 0.2, n)
        y = (y - y.mean()) / y.std()
        (first, _), (warm, found) = (
            timed(lambda x=x, y=y: bnp.gp.posterior(x, y)) for _ in range(2)
        )
        bases = (
            peer.DotProduct(1.0, (1e-2, 1e2)),
            peer.RBF(1.0, (0.02, 100)),
            peer.ExpSineSquared(1.0, 1.0, (0.2, 10), (0.05, 10)),
        )
        kernels = bnp.gp.function_priors.compositions(
            *(peer.ConstantKernel(1.0, (1e-4, 1e3)) * base for base in bases)
        )
        fits = (
            GaussianProcessRegressor(
                k + peer.WhiteKernel(0.1, (1e-6, 2)), n_restarts_optimizer=3, random_state=0
            ).fit(x[:, None], y)
            for k in kernels
        )
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            theirs, best = timed(
                lambda fits=fits: max(fit.log_marginal_likelihood_value_ for fit in fits)
            )
        row(
            n,
            first,
            warm,
            theirs,
            theirs / warm,
            f"{float(found.summary['log_marginal_likelihood'].max()) - best:+.1f}",
        )


def command(folder: Path) -> None:
    """Starting up, and the case studies without published data."""
    header("Job", "Seconds")
    for name, line in {
        "bnp --help": [COMMAND, "--help"],
        'python -c "import jax"': [sys.executable, "-c", "import jax"],
    }.items():
        row(
            f"`{name}`",
            statistics.median(
                timed(lambda line=line: subprocess.check_output(line))[0] for _ in range(9)
            ),
        )
    os.environ.pop("BNP_DATA", None)
    for when in ("cold", "again"):
        row(
            f"`bnp run all`, {when}",
            process([COMMAND, "run", "all", "--out", folder], folder / "cache")[0],
        )


if __name__ == "__main__":
    sections = {
        job.__name__: job
        for job in (
            change_detection,
            models,
            structures,
            *curves.SECTIONS,
            *tables.SECTIONS,
            *categories.SECTIONS,
            *conditioning.SECTIONS,
            *motion.SECTIONS,
            *exploration.SECTIONS,
            *functions.SECTIONS,
            *concepts.SECTIONS,
            *forms.SECTIONS,
            *matrices.SECTIONS,
            *workflow.SECTIONS,
            *devices.SECTIONS,
            command,
        )
    }
    for chosen in sys.argv[1:] or sections:
        with tempfile.TemporaryDirectory() as scratch:
            sections[chosen](Path(scratch))
