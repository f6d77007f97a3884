"""The change-detection likelihood as one would first write it, with NumPy and SciPy."""

import time

import equinox as eqx
import numpy as np
import pandas as pd
from scipy import linalg, optimize, special

import bnp
from bnp.fitting.likelihood import score
from bnp.fitting.parameters import Parameters
from bnp.fitting.people import People
from bnp.gp.displays import DRAWS, Displays
from bnp.gp.function_priors import compositional
from bnp.gp.observer import BANK_SIZE
from bnp.gp.stacking import gram_matrices
from bnp.io.tables import read_experiment
from perception.change_detection import ChangeDetection


def log_evidence(
    grams: np.ndarray, log_weights: np.ndarray, copies: np.ndarray, noise: float
) -> np.ndarray:
    """For each noisy copy, the log evidence summed over kernels: one factorisation a kernel."""
    each = []
    for gram, log_weight in zip(grams, log_weights, strict=True):
        factor = np.linalg.cholesky(gram + noise**2 * np.eye(len(gram)))
        whitened = linalg.solve_triangular(factor, copies, lower=True, check_finite=False)
        each.append(log_weight - 0.5 * (whitened**2).sum(axis=0) - np.log(factor.diagonal()).sum())
    return special.logsumexp(each, axis=0)


@bnp.double_precision()
def seconds_a_trial(trials: pd.DataFrame, table: pd.DataFrame, sample: int = 40) -> float:
    """One evaluation of one trial's log odds, with our bank and half our number of draws.

    Building the kernel matrices is left out of the time, in the baseline's favour.
    """
    bank, displays, rng = (
        compositional(BANK_SIZE),
        Displays.from_table(table),
        np.random.default_rng(0),
    )
    log_weights, total = np.log(bank.weights), 0.0
    for first, second in displays.find(trials[["study_display", "test_display"]][:sample]):
        grams = gram_matrices(bank.kernels, np.r_[displays.x[first], displays.x[second]])
        y, split = np.r_[displays.y[first], displays.y[second]], len(displays.y[first])
        copies = y[:, None] + 0.7 * rng.normal(size=(len(y), DRAWS))
        start = time.perf_counter()
        for part in (slice(None), slice(split), slice(split, None)):
            log_evidence(grams[:, part, part], log_weights, copies[part], 0.7)
        total += time.perf_counter() - start
    return total / sample


@bnp.double_precision()
def scipy_search(
    model: ChangeDetection, trials: pd.DataFrame, table: pd.DataFrame
) -> tuple[int, float]:
    """The evaluations that L-BFGS-B spends on everyone from one start, and the total it reaches.

    It climbs our own likelihood, which is the baseline's function computed quickly.
    """
    people = People(model, read_experiment(model.schema, trials, {"displays": table}), seed=0)
    parameters, scores = Parameters(model, people, {}, ()), eqx.filter_jit(score)

    def loss(free: np.ndarray, padded: object) -> float:
        return -float(
            scores(model, parameters.layout, np.r_[free, parameters.fixed[2]], padded)[0].sum()
        )

    bounds = list(zip(parameters.box.lower, parameters.box.upper, strict=True))[:2]
    found = [
        optimize.minimize(loss, [0.7, 0.0], (people.padded([person]),), bounds=bounds)
        for person in people.everyone
    ]
    return sum(run.nfev for run in found), -sum(run.fun for run in found)
