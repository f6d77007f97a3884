"""A hierarchical learner, for which each function teaches what to expect of the next."""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float

from bnp.fitting.model import Params
from bnp.gp.kernels import Linear, OrnsteinUhlenbeck, SpectralMixture
from memory.functions.hypotheses import BankLearner, Hypotheses, Hypothesis
from memory.functions.learner import Bayesian, Parameter, Studied, positive

# The values that each part can take: a slope, a number of cycles, and a variance.
PARTS = {
    "Lin": (-1.0, -0.5, 0.5, 1.0),
    "Cos": tuple(np.arange(2, 13) / 2),
    "OU": (0.01, 0.03, 0.09),
}
_SLOPE_SD, _CYCLES_SD, _CYCLE_VARIANCE = 0.2, 0.12, 0.04


@cache
def wholes() -> pd.DataFrame:
    """Each hypothesis's value of each part, 0 where it is absent, and its `composition`."""
    table = pd.DataFrame(itertools.product(*((0.0, *v) for v in PARTS.values())), columns=[*PARTS])
    names = ["+".join(itertools.compress(PARTS, row)) or "flat" for row in table.to_numpy()]
    return table.assign(composition=names)


@cache
def _sums() -> Hypotheses:
    each = []
    for slope, cycles, roughness, _ in wholes().itertuples(index=False):
        kernel = (
            Linear(bool(slope) * _SLOPE_SD**2, 0.5)
            + SpectralMixture((bool(cycles) * _CYCLE_VARIANCE,), (cycles,), (_CYCLES_SD,))
            + OrnsteinUhlenbeck(roughness, 1.0)
        )
        values = zip(PARTS, (slope, cycles, roughness), strict=True)
        name = "+".join(f"{part}({value:g})" for part, value in values if value) or "flat"
        each.append(Hypothesis(name, kernel, trend=(0.5 - slope / 2, slope, 0.0)))
    return Hypotheses(each, {hypothesis.group: 0.0 for hypothesis in each})


def _alike(labels: pd.Series) -> np.ndarray:
    """(hypothesis, distinct label): which label each has."""
    return pd.get_dummies(labels).to_numpy(float)


def _reused(counts: Array, total: Array, base: Array | np.ndarray | float, alpha: Array) -> Array:
    """The Chinese restaurant's next dish: an old one by its count, or a draw from `base`."""
    return (counts + alpha * base) / (total + alpha)


@dataclass(frozen=True)
class Hierarchical(BankLearner):
    """Functions are sums of up to three parts: a line, a cycle and a rough (OU) wander.

    At first each part is present with probability ½, and its values are equally likely. After
    n tasks, with the concentration α:

    - By `wholes`, p(h) = (n_h + α p(c) p₀(h | c)) / (n + α) for a whole h of composition c, where
      p(c) = (n_c + α / 8) / (n + α). It reuses a whole, or else a composition with new values.
    - By `parts`, each part is present with probability (n_part + α / 2) / (n + α), and then has the
      value v with probability (n_v + α p₀(v)) / (n_part + α), whatever the other parts are.

    The counts add up each task's posterior as it stood at the end of that task. The parts are
    those of chapters 5 and 7 of León-Villagrá's thesis; this learner is ours.
    """

    reuse: Literal["wholes", "parts"] = "wholes"
    carries: ClassVar[bool] = True

    @property
    def hypotheses(self) -> Hypotheses:
        return _sums()

    @property
    def most_cycles(self) -> float:
        return max(PARTS["Cos"])

    def parameters(self) -> dict[str, Parameter]:
        return Bayesian.parameters(self) | {"concentration": positive(1.0, 0.01, 100.0, 1.5)}

    def log_prior(self, params: Params) -> Array:
        return self.expectation(params, jnp.zeros(len(self.groups)))

    def expectation(self, params: Params, counts: Float[Array, " hypothesis"]) -> Array:
        """The log prior of the next function, given how often each has been met."""
        alpha, total = params["concentration"], counts.sum()
        if self.reuse == "wholes":
            member = _alike(wholes()["composition"])
            composition = _reused(counts @ member, total, 1 / member.shape[1], alpha)
            return jnp.log(_reused(counts, total, member @ (composition / member.sum(0)), alpha))
        log_prior = jnp.zeros_like(counts)
        for part, values in PARTS.items():
            member, has = _alike(wholes()[part]), wholes()[part].to_numpy() != 0
            present = _reused(counts @ has, total, 0.5, alpha)
            value = _reused(member @ (counts @ member), counts @ has, 1 / len(values), alpha)
            log_prior += jnp.log(jnp.where(has, present * value, 1 - present))
        return log_prior

    def carried(self, params: Params, studied: Studied) -> Studied:
        def task(counts: Array, log_evidence: Array) -> tuple[Array, Array]:
            log_prior = self.expectation(params, counts)
            posterior = logsumexp(self.log_posterior(params, log_prior, log_evidence), axis=0)
            return counts + jnp.exp(posterior), log_prior

        lessons = studied["lesson"]
        priors = jax.lax.scan(task, jnp.zeros(len(self.groups)), lessons[:, 0])[1]
        return studied | {"log_prior": jnp.repeat(priors[:, None], lessons.shape[1], axis=1)}
