"""A greedy kernel search as researchers write it with GPy: the peer for `bnp.gp.discover`."""

import warnings
from collections.abc import Iterator
from typing import Any

import GPy
import numpy as np

BASES = {"linear": GPy.kern.Linear, "periodic": GPy.kern.StdPeriodic, "rbf": GPy.kern.RBF}


def _expansions(kernel: Any, name: str) -> Iterator[tuple[Any, str]]:
    for base, make in BASES.items():
        if kernel is None:
            yield make(1), base
        else:
            yield kernel.copy() + make(1), f"{name} + {base}"
            yield kernel.copy() * make(1), f"({name}) * {base}"


def search(x: np.ndarray, y: np.ndarray, depth: int, restarts: int, seed: int) -> tuple[float, str]:
    """The best BIC, for y in its own units, and its structure.

    Each round adds or multiplies each base, and goes on from the best. As in ours, a product is
    not charged for its redundant variance.
    """
    np.random.seed(seed)  # noqa: NPY002 (GPy draws its restarts from the global generator.)
    inputs, outputs = (x - x.min())[:, None], ((y - y.mean()) / y.std())[:, None]
    kernel, name, best = None, "", (np.inf, "")
    for _ in range(depth):
        scored = []
        for candidate, label in _expansions(kernel, name):
            model = GPy.models.GPRegression(inputs, outputs, candidate)
            with warnings.catch_warnings(action="ignore"):
                model.optimize_restarts(restarts, robust=True, verbose=False)
            size = model.size - label.count("*")
            evidence = model.log_likelihood() - len(y) * np.log(y.std())
            scored.append((-2 * evidence + size * np.log(len(y)), label, model.kern))
        bic, name, kernel = min(scored, key=lambda entry: entry[0])
        best = min(best, (float(bic), name))
    return best
