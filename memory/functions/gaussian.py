"""Gaussian process learners: over a function prior's kernels, or over types of function."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from bnp import registry
from bnp.gp.function_priors import MOST_CYCLES, Bank
from bnp.gp.kernels import RBF, Periodic
from bnp.gp.observer import BANK_SIZE
from memory.functions.hypotheses import BankLearner, Hypotheses, Hypothesis

TYPE_WEIGHTS = {"rising": 8.0, "falling": 1.0, "quadratic": 0.1, "smooth": 0.01, "periodic": 0.01}
# Of 1, x and x², from table 3.2 of León-Villagrá's thesis: the means, and then the variances.
TYPE_TRENDS = {
    "rising": ((0.0, 1.0, 0.0), (0.25, 0.01, 0.0)),
    "falling": ((1.0, -1.0, 0.0), (0.25, 0.01, 0.0)),
    "quadratic": ((0.5, 0.0, 0.0), (1.0, 1.0, 4.0)),
    "smooth": ((0.5, 0.0, 0.0), (1.0, 0.0, 0.0)),
    "periodic": ((0.5, 0.0, 0.0), (1.0, 0.0, 0.0)),
}
TYPE_VARIANCE = 1 / 6


@cache
def _of_prior(make: Callable[[int], Bank], size: int) -> Hypotheses:
    bank = make(size)
    if all(isinstance(kernel, RBF) for kernel in bank.kernels):
        scales = np.array([kernel.lengthscale for kernel in bank.kernels])  # type: ignore[attr-defined]
        charges = -np.round(2 * np.log2(scales)) / 2
        names = [f"RBF, length scale {2**-charge:.2g}" for charge in charges]
    else:
        charges = np.array([len(kernel.leaves()) for kernel in bank.kernels])
        names = list(map(str, bank.kernels))
    # A bank's heights have variance 1 if scattered evenly; in the unit square that is 1 / 12.
    each = [
        Hypothesis(name, kernel, weight, gain=1 / 12)
        for name, kernel, weight in zip(names, bank.kernels, bank.weights, strict=True)
    ]
    return Hypotheses(each, dict(zip(names, map(float, charges), strict=True)))


@dataclass(frozen=True)
class PriorLearner(BankLearner):
    """GP regression averaged over the kernels of a registered function prior (Schulz et al. 2017).

    `simplicity` charges a structure for each base kernel, or an RBF kernel for each halving of
    its length scale.
    """

    prior: str = "compositional"
    bank_size: int = BANK_SIZE

    @property
    def hypotheses(self) -> Hypotheses:
        return _of_prior(registry.function_priors.get(self.prior), self.bank_size)

    @property
    def most_cycles(self) -> float | None:
        # A plugin's bank does not say how far it reaches.
        return MOST_CYCLES if self.prior in ("rbf", "spectral-mixture", "compositional") else None


def _quantiles(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


_PERIODS = 0.5 + 0.25 * ndtri(0.06 + 0.94 * _quantiles(24))


@cache
def _types() -> Hypotheses:
    variances = -TYPE_VARIANCE * np.log1p(-_quantiles(3))
    lengthscales = 1 + 0.25 * ndtri(_quantiles(3))
    each = []
    for variance, (name, (trend, spread)) in itertools.product(variances, TYPE_TRENDS.items()):
        if name == "smooth":
            kernels: list = [RBF(variance, scale) for scale in lengthscales]
        elif name == "periodic":
            kernels = [Periodic(variance, period, 1.0) for period in _PERIODS]
        else:
            # The variance is that of a linear kernel, and so widens the slope.
            kernels, spread = [RBF(0.0)], (spread[0], spread[1] + variance, spread[2])
        each += [Hypothesis(name, k, 1 / len(kernels), trend, spread) for k in kernels]
    return Hypotheses(each, {name: -math.log(weight) for name, weight in TYPE_WEIGHTS.items()})


@dataclass(frozen=True)
class Types(BankLearner):
    """The prior over types of function of Lucas et al. (2015), with a periodic type added.

    Rising and falling lines, quadratics, smooth and periodic functions have the weights
    8 : 1 : 0.1 : 0.01 : 0.01 to the power `simplicity`, so 0 gives a flat prior. The priors within
    each type are those of table 3.2 of León-Villagrá's thesis, on a grid of quantiles.
    """

    @property
    def hypotheses(self) -> Hypotheses:
        return _types()

    @property
    def most_cycles(self) -> float:
        return round(float(1 / _PERIODS.min()), 1)

    @property
    def typical_simplicity(self) -> float:
        return 1.0
