"""Random-effects model selection: people may differ in which model they follow."""

from typing import NamedTuple

import numpy as np
from scipy import special


class Selection(NamedTuple):
    """By model, but for `attribution` (person, model) and the Bayesian omnibus `risk`."""

    frequency: np.ndarray
    exceedance: np.ndarray
    protected_exceedance: np.ndarray
    attribution: np.ndarray
    risk: float


def select(log_evidence: np.ndarray) -> Selection:
    """The variational posterior over model frequencies r ~ Dirichlet(1, …, 1).

    A model's exceedance probability is that of its being the most frequent (Stephan et al. 2009).
    The protected one allows for the risk that all are equally frequent (Rigoux et al. 2014).

    Args:
        log_evidence: The shape is (person, model). Higher is better, as with −BIC / 2.
    """
    logs = log_evidence - log_evidence.max(axis=1, keepdims=True)
    counts = np.ones(models := logs.shape[1])
    for _ in range(100_000):
        attribution = special.softmax(logs + special.digamma(counts), axis=1)
        counts, last = 1 + attribution.sum(axis=0), counts
        if np.abs(counts - last).max() < 1e-9:
            break
    # With counts at their optimum, the terms in E log r cancel.
    normalisers = special.gammaln(counts).sum() - special.gammaln(counts.sum())
    varied = np.sum(attribution * logs + special.entr(attribution)) + normalisers
    varied += special.gammaln(models)
    equal = special.logsumexp(logs, axis=1, b=1 / models).sum()
    risk, exceedance = float(special.expit(equal - varied)), exceedance_of(counts)
    protected = (1 - risk) * exceedance + risk / models
    return Selection(counts / counts.sum(), exceedance, protected, attribution, risk)


def exceedance_of(counts: np.ndarray) -> np.ndarray:
    """P(rₖ is the largest) under a Dirichlet, by quadrature over the gamma variable behind rₖ."""
    nodes, weights = special.roots_legendre(400)
    own = special.gammaincinv(counts[:, None], (nodes + 1) / 2)
    below = special.gammainc(counts[:, None, None], own)
    below[np.diag_indices(len(counts))] = 1
    chances = below.prod(axis=0) @ weights
    return chances / chances.sum()
