"""Learners whose prior is a finite, weighted set of Gaussian processes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.fitting.model import Params
from bnp.fitting.priors import BoundedNormal
from bnp.gp.algebra import Kernel
from bnp.gp.prefixes import after_prefixes
from bnp.gp.stacking import mask_expressions
from bnp.runtime import double_precision, quickly_compiled
from memory.functions.episodes import Episode
from memory.functions.learner import FUNCTIONS_AT_ONCE, NOISE_LEVELS, Bayesian, Parameter

_QUESTIONS_AT_ONCE = 128


class Hypothesis(NamedTuple):
    """f(x) = a + bx + cx² + g(x), with g ~ GP(0, gain × kernel).

    The coefficients are independent normals, with the means `trend` and the variances `spread`.
    `weight` is relative to the other hypotheses of the same `group`.
    """

    group: Any
    kernel: Kernel
    weight: Any = 1.0
    trend: Any = (0.5, 0.0, 0.0)
    spread: Any = (0.1, 0.0, 0.0)
    gain: Any = 1.0

    def mean(self, x: Any) -> Any:
        """The prior mean; NumPy or JAX."""
        return self.trend @ _powers(x).T

    def covariance(self, a: Array, b: Array) -> Array:
        """The prior covariance between two vectors of inputs."""
        return self.gain * self.kernel(a, b) + (_powers(a) * self.spread) @ _powers(b).T

    def variance(self, x: Array) -> Array:
        """Its diagonal."""
        return self.gain * self.kernel.diagonal(x) + _powers(x) ** 2 @ self.spread


def _powers(x: Any) -> Any:
    return x.__array_namespace__().stack([x * 0 + 1, x, x * x], axis=-1)


class Hypotheses:
    """Hypotheses stacked so that one program serves them all.

    Attributes:
        complexity: By the name of each group, what a taste for simplicity charges it.
        stack: The hypotheses along a leading axis, by group, with weights that sum to 1 in each.
    """

    def __init__(self, each: Sequence[Hypothesis], complexity: Mapping[str, float]) -> None:
        self.complexity = dict(complexity)
        position = {name: number for number, name in enumerate(complexity)}
        ordered = sorted(each, key=lambda hypothesis: position[hypothesis.group])
        names, kernels, *numbers = zip(*ordered, strict=True)
        group = np.array([position[name] for name in names])
        weight, trend, spread, gain = (np.array(part, float) for part in numbers)
        kernel = jax.tree.map(lambda *values: np.stack(values), *mask_expressions(kernels)[0])
        self.mass = np.bincount(group, weight)
        self.stack = Hypothesis(group, kernel, weight / self.mass[group], trend, spread, gain)

    def covariances(self, x: np.ndarray) -> np.ndarray:
        """Each hypothesis's prior covariance, shape (hypothesis, point, point)."""
        full = quickly_compiled(_covariances)(None, self.stack, _padded(x))
        return np.asarray(full)[:, : len(x), : len(x)]

    def tabulate(self, episode: Episode) -> np.ndarray:
        """What `Bayesian.tabulate` gives: each group as one Gaussian of the same moments."""
        count, x, parts = len(episode.y), _padded(episode.x), []
        y = np.zeros((FUNCTIONS_AT_ONCE if count > 1 else 1, len(x)))
        y[:count, : len(episode.x)] = episode.y
        for first in range(0, len(episode.at), _QUESTIONS_AT_ONCE):
            at, seen = (part[first:][:_QUESTIONS_AT_ONCE] for part in (episode.at, episode.seen))
            found = quickly_compiled(_each)(None, self.stack, x, y, _padded(at), _padded(seen))
            parts.append([np.asarray(part)[:, :, :count, : len(at)] for part in found])
        log_evidence, means, variances = (
            np.concatenate(part, axis=-1).transpose(2, 3, 1, 0) for part in zip(*parts, strict=True)
        )

        group = self.stack.group
        firsts = np.flatnonzero(np.diff(group, prepend=-1))
        best = np.maximum.reduceat(log_evidence, firsts, axis=-1)
        weights = self.stack.weight * np.exp(log_evidence - best[..., group])
        total = np.add.reduceat(weights, firsts, axis=-1)
        mean = np.add.reduceat(weights * means, firsts, axis=-1) / total
        spread = weights * (variances + (means - mean[..., group]) ** 2)
        return np.stack([best + np.log(total), mean, np.add.reduceat(spread, firsts, -1) / total])


def _padded(values: np.ndarray) -> np.ndarray:
    size = len(values)
    whole = next((step for step in (16, 32, 64) if size <= step), -(-size // 64) * 64)
    return np.pad(values, (0, whole - size))


def _covariances(_: None, stack: Hypothesis, x: Array) -> Array:
    return jax.lax.map(lambda hypothesis: hypothesis.covariance(x, x), stack)


def _each(_: None, stack: Hypothesis, x: Array, y: Array, at: Array, seen: Array) -> tuple:
    """The log evidence, mean and variance, shape (hypothesis, noise, function, query)."""

    def one(hypothesis: Hypothesis) -> tuple:
        own, cross = jnp.split(hypothesis.covariance(x, jnp.r_[x, at]), [len(x)], axis=1)
        residual, mean, variance = (
            y - hypothesis.mean(x),
            hypothesis.mean(at),
            hypothesis.variance(at),
        )

        def at_noise(noise: Array) -> tuple:
            covariance = own + noise * jnp.eye(len(x))
            evidence, shift, explained = after_prefixes(covariance, cross, residual, seen)
            return evidence, mean + shift, jnp.maximum(variance - explained, 0)[None] + noise

        return jax.lax.map(at_noise, NOISE_LEVELS**2)

    return jax.lax.map(one, stack)


@dataclass(frozen=True)
class BankLearner(Bayesian):
    """Averages over `hypotheses`. A group's prior is its mass × exp(−simplicity × complexity)."""

    @property
    @abstractmethod
    def hypotheses(self) -> Hypotheses:
        """They should be cached, since building them takes a moment."""

    @property
    def typical_simplicity(self) -> float:
        """The value of `simplicity` when none is given."""
        return 0.0

    @property
    def groups(self) -> list[str]:
        return list(self.hypotheses.complexity)

    def parameters(self) -> dict[str, Parameter]:
        if len(set(self.hypotheses.complexity.values())) == 1:
            return super().parameters()
        typical = self.typical_simplicity
        taste = Parameter(typical, BoundedNormal(typical, 2.0, -10.0, 20.0))
        return super().parameters() | {"simplicity": taste}

    def tabulate(self, episode: Episode) -> np.ndarray:
        return self.hypotheses.tabulate(episode)

    def log_prior(self, params: Params) -> Array:
        charges = np.array(list(self.hypotheses.complexity.values()))
        mass = np.log(self.hypotheses.mass)
        return jax.nn.log_softmax(mass - params.get("simplicity", 0.0) * charges)

    @double_precision()
    def log_weights(self, params: Params) -> np.ndarray:
        """The log prior probability of each single hypothesis, on the host."""
        stack, by_group = (
            self.hypotheses.stack,
            quickly_compiled(type(self).log_prior)(self, params),
        )
        return np.asarray(by_group)[stack.group] + np.log(stack.weight)
