"""Rivals that regress the result on the three features."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.special import softmax

from bnp.errors import NumericalError
from bnp.gp.kernels import RBF
from bnp.gp.process import GP
from bnp.gp.regression import regress
from bnp.optimize import minimize
from bnp.runtime import double_precision, quickly_compiled
from bnp.settings import setting
from memory.concepts.curricula import FEATURES, MOST_EXAMPLES, Curriculum, examples_of
from memory.concepts.task import ConceptModel

# A few examples are separable and can be interpolated, so plain likelihoods have no maximum.
_WEIGHT_SD = 10.0
# Normal priors on the logs of the GP's variance, its noise and its length scales.
_LOG_CENTRES = np.log([10.0, 0.3, *[3.0] * len(FEATURES)])
_LOG_SDS = np.array([2.0, 2.0, *[1.5] * len(FEATURES)])
_ROUNDING = 1 / 12  # Added to the noise, which repeated examples would otherwise drive to 0.


class Regression(ConceptModel):
    """Linear, multinomial or Gaussian-process regression on the examples so far.

    linear shares its prediction between the two nearest answers. multinomial chooses among the
    results that were seen. gp has an RBF kernel with a length scale for each feature, and weighs
    the answers by its predictive density.
    """

    kind: Literal["linear", "multinomial", "gp"] = setting("linear", "the regression")

    @double_precision()
    def learned(self, seen: Curriculum, stimuli: np.ndarray) -> dict[str, np.ndarray]:
        examples, answers = examples_of(seen), np.arange(self.longest + 1)
        method = {"linear": _linear, "multinomial": _multinomial, "gp": _gp}[self.kind]
        return {"shares": method(examples[:, :-1], examples[:, -1], stimuli, answers)}


def _with_intercept(x: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x])


def _linear(x: np.ndarray, y: np.ndarray, at: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Least squares, without any column that the ones before it already span."""
    design = _with_intercept(x)
    ranks = [np.linalg.matrix_rank(design[:, : n + 1]) for n in range(design.shape[1])]
    kept = np.diff(ranks, prepend=0) > 0
    fitted = _with_intercept(at)[:, kept] @ np.linalg.lstsq(design[:, kept], y)[0]
    return np.maximum(1 - np.abs(np.clip(fitted, 0, answers[-1])[:, None] - answers), 0)


def _multinomial(x: np.ndarray, y: np.ndarray, at: np.ndarray, answers: np.ndarray) -> np.ndarray:
    chosen = y[:, None] == answers
    start = np.zeros((x.shape[1] + 1) * len(answers))
    weights = _optimum(_multinomial_loss, start, _with_intercept(x), chosen)
    odds = _with_intercept(at) @ weights.reshape(-1, len(answers))
    return softmax(np.where(chosen.any(axis=0), odds, -np.inf), axis=1)


def _multinomial_loss(weights: Array, real: Array, design: Array, chosen: Array) -> Array:
    odds = jnp.where(chosen.any(axis=0), design @ weights.reshape(design.shape[1], -1), -1e9)
    fit = jnp.where(chosen & real[:, None], jax.nn.log_softmax(odds), 0).sum()
    return 0.5 * jnp.sum((weights / _WEIGHT_SD) ** 2) - fit


def _gp(x: np.ndarray, y: np.ndarray, at: np.ndarray, answers: np.ndarray) -> np.ndarray:
    variance, noise, *lengthscales = np.exp(_optimum(_gp_loss, _LOG_CENTRES, x, y))
    noise += _ROUNDING
    found = regress(RBF(variance, lengthscales), x, y, noise=noise, at=at)
    mean, sd = (found[name].to_numpy()[:, None] for name in ("mean", "sd"))
    return softmax(-0.5 * (answers - mean) ** 2 / (sd**2 + noise), axis=1)


def _gp_loss(logs: Array, real: Array, x: Array, y: Array) -> Array:
    values = jnp.exp(logs)
    fit = GP(RBF(values[0], values[2:]), x, values[1] + _ROUNDING, observed=real).log_prob(y)
    return 0.5 * jnp.sum(((logs - _LOG_CENTRES) / _LOG_SDS) ** 2) - fit


def _optimum(loss: Callable[..., Array], start: np.ndarray, *data: np.ndarray) -> np.ndarray:
    n = len(data[0])
    rows = np.arange(8 if n <= 8 else MOST_EXAMPLES)
    padded = [array[np.minimum(rows, n - 1)] for array in data]
    point, _, settled = quickly_compiled(_descend)(loss, start, rows < n, *padded)
    if not settled:
        raise NumericalError("The regression on a curriculum's examples did not converge.")
    return np.asarray(point)


def _descend(loss: Callable[..., Array], start: Array, *data: Array) -> tuple[Array, ...]:
    return minimize(lambda point: loss(point, *data), start, max_steps=5000)
