"""From beliefs to the value of choosing each option. All are pure JAX, for one trial."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jax.scipy.stats import norm
from jaxtyping import Array

from bnp.fitting.model import Params
from bnp.gp.gaussian import cholesky
from memory.exploration.space import Vector

_TAIL = 5.0
_LEVELS = np.r_[0.0, np.geomspace(5e-4, 0.15, 32), np.linspace(0.15, 1, 24)[1:]]
_SOFTNESS = 0.01
_DRAWS, _JITTER = 512, 0.02


class Outlook(NamedTuple):
    """What a value may read.

    Attributes:
        offered: Which options can be chosen, or None for all.
        threshold: The reward below which an option is unsafe.
        covariance: (option, option), for a value that asks for it; None if independent.
    """

    mean: Vector
    sd: Vector
    offered: Any = None
    threshold: Any = None
    covariance: Any = None

    def best(self, values: Array) -> Array:
        """The highest of `values` among the options on offer."""
        return values.max(axis=-1, where=self.offered, initial=-1e3)


class Value(NamedTuple):
    """A rule, whether it reads `beta`, and the size of a typical temperature for it."""

    function: Callable[[Params, Outlook], Vector]
    has_beta: bool = False
    temperature: float = 0.08
    risky: bool = False
    joint: bool = False


def upper_confidence_bound(params: Params, outlook: Outlook) -> Vector:
    """m + β s."""
    return outlook.mean + params["beta"] * outlook.sd


def probability_of_improvement(params: Params, outlook: Outlook) -> Vector:
    """Φ(u), with u = (m − the best mean) / s."""
    return norm.cdf((outlook.mean - outlook.best(outlook.mean)) / outlook.sd)


def expected_improvement(params: Params, outlook: Outlook) -> Vector:
    """s (u Φ(u) + φ(u))."""
    lead = (outlook.mean - outlook.best(outlook.mean)) / outlook.sd
    return outlook.sd * (lead * norm.cdf(lead) + norm.pdf(lead))


def probability_of_being_best(params: Params, outlook: Outlook) -> Vector:
    """The chance that an option has the highest of independent draws from each N(m, s²).

    The distribution of the maximum is ∏ Fₐ. Its mass between two levels is shared among the options
    by their ΔFₐ / Fₐ. Levels crowd at the bottom, where the sharp beliefs lie.
    """
    low, high = (outlook.best(outlook.mean + side * _TAIL * outlook.sd) for side in (-1, 1))
    heights = (low + (high - low) * _LEVELS[:, None] - outlook.mean) / outlook.sd
    below = norm.cdf(jnp.maximum(heights, -_TAIL))
    below = below if outlook.offered is None else jnp.where(outlook.offered, below, 1.0)
    growth = jnp.diff(below, axis=0) / (below[1:] + below[:-1])
    mass = jnp.diff(jnp.exp(jnp.log(below).sum(axis=1)))
    return mass / (growth.sum(axis=1) + 1e-30) @ growth


def thompson(params: Params, outlook: Outlook) -> Vector:
    """The log probability of being the best of one draw from the joint belief, so that a
    temperature of 1 is Thompson sampling.

    For correlated beliefs it averages over 512 quasi-random draws. In each, an option's chance of
    passing all the others is exact given their values, which makes the average smooth. Each
    option's value gets independent noise of SD 0.02.
    """
    if outlook.covariance is None:
        return jnp.log(probability_of_being_best(params, outlook) + 1e-12)
    from scipy.stats import qmc

    size = len(outlook.mean)
    root = cholesky(outlook.covariance + _JITTER**2 * jnp.eye(size))
    inverse = solve_triangular(root, jnp.eye(size), lower=True)
    normals = qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(_DRAWS)
    precision = (inverse**2).sum(axis=0)
    drawn = outlook.mean + normals @ root.T
    first = outlook.best(drawn)[:, None]
    second = outlook.best(jnp.where(drawn == first, -1e3, drawn))[:, None]
    lead = drawn - normals @ inverse / precision - jnp.where(drawn == first, second, first)
    return jnp.log(norm.cdf(lead * jnp.sqrt(precision)).mean(axis=0) + 1e-12)


def probability_of_safety(params: Params, outlook: Outlook) -> Vector:
    """Φ((m − threshold) / s)."""
    return norm.cdf((outlook.mean - outlook.threshold) / outlook.sd)


def safe_optimization(params: Params, outlook: Outlook) -> Vector:
    """SafeOpt (Sui et al. 2015): the widest interval m ∓ β s among the safe options that might be
    the best, or that might prove another option safe.

    So that it has a gradient, an option that misses these sets by d loses about 100 d.
    """
    mean, sd, beta = outlook.mean, outlook.sd, params["beta"]
    lower, upper = mean - beta * sd, mean + beta * sd
    # Row a holds every option's beliefs once a has paid its upper bound, without noise.
    shift = jnp.diag(sd) if outlook.covariance is None else outlook.covariance / sd[:, None]
    after = mean + beta * (shift - jnp.sqrt(jnp.maximum(sd**2 - shift**2, 1e-12)))
    expands = outlook.best(jnp.minimum(after - outlook.threshold, outlook.threshold - lower))
    margin = jnp.minimum(
        lower - outlook.threshold, jnp.maximum(upper - outlook.best(lower), expands)
    )
    return sd + jax.nn.log_sigmoid(margin / _SOFTNESS)


VALUES = {
    "ucb": Value(upper_confidence_bound, has_beta=True),
    "mean": Value(lambda params, outlook: outlook.mean, temperature=0.2),
    "variance": Value(lambda params, outlook: outlook.sd, temperature=0.5),
    "probability-of-improvement": Value(probability_of_improvement, temperature=0.2),
    "expected-improvement": Value(expected_improvement),
    "probability-of-best": Value(probability_of_being_best),
    "thompson": Value(thompson, temperature=1.5, joint=True),
    "safety": Value(probability_of_safety, temperature=0.2, risky=True),
    "safe": Value(safe_optimization, has_beta=True, temperature=0.5, risky=True, joint=True),
}
