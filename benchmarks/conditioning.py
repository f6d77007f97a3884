"""The speed of fitting the latent-cause model."""

import statistics
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import bnp
from benchmarks.measure import SEED, header, row, timed
from memory.conditioning import concentration_posterior

PEOPLE, TRIALS, TIMED_IN_NUMPY = 100, 120, 10


def local_map(rows: np.ndarray, concentration: float, slots: int) -> np.ndarray:
    """Each trial's expected outcome, in plain NumPy. A row is the outcome and then the cues."""
    counts, ones, expected = np.zeros(slots), np.zeros((slots, rows.shape[1])), []
    for trial in rows:
        prior, opened = counts.copy(), np.count_nonzero(counts)
        if opened < slots:
            prior[opened] = concentration if opened else 1.0
        chances = (ones + 1) / (counts[:, None] + 2)
        likelihoods = np.where(trial == 1, chances, 1 - chances)
        weights = prior * likelihoods[:, 1:].prod(axis=1)
        expected.append(weights @ chances[:, 0] / weights.sum())
        cause = np.argmax(weights * likelihoods[:, 0])
        counts[cause] += 1
        ones[cause] += trial
    return np.array(expected)


def log_bayes_factor(trials: pd.DataFrame, slots: int) -> float:
    """One person's, from 50 values of α."""
    rows, responses = trials[["outcome", "A", "B"]].to_numpy(float), trials["response"].to_numpy()
    scores = []
    for concentration in np.linspace(0, 10, 50):
        expected = local_map(rows, concentration, slots)
        errors = responses - expected * (expected @ responses) / (expected @ expected)
        scores.append(-len(rows) / 2 * np.log(np.mean(errors**2)))
    return logsumexp(scores) - np.log(len(scores)) - scores[0]


def latent_cause(folder: Path) -> None:
    """50 values of α for 100 people, each with an order of 120 trials of their own."""
    header(
        "Causes",
        "NumPy (ms a person)",
        "Ours, warm (ms a person)",
        "NumPy's time over ours",
        "Ours for all, with compilation (s)",
        "Largest difference in log Bayes factor",
    )
    rng, model = np.random.default_rng(SEED), bnp.registry.models.get("latent-cause")()
    design = pd.concat(
        model.design(TRIALS, rng)["trials"].assign(participant=n) for n in range(PEOPLE)
    )
    trials = bnp.simulate(model, design=design.reset_index(drop=True), seed=SEED).trials
    some = [own for _, own in trials.groupby("participant", sort=False)][:TIMED_IN_NUMPY]
    for label, conventions, slots in (("Up to 10", "published", 10), ("Any", "correct", TRIALS)):
        settings = {"conventions": conventions}
        (cold, found), *later = (
            timed(lambda s=settings: concentration_posterior(trials, settings=s)) for _ in range(4)
        )
        ours = 1e3 * statistics.median(seconds for seconds, _ in later) / PEOPLE
        seconds, plain = timed(lambda k=slots: [log_bayes_factor(own, k) for own in some])
        theirs = 1e3 * seconds / len(some)
        difference = np.abs(found["log_bayes_factor"].to_numpy()[: len(some)] - plain).max()
        row(label, theirs, ours, theirs / ours, cold, float(difference))


SECTIONS = (latent_cause,)
