"""Rule learners, which fit a family of formulae by regression (Carroll 1963)."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.gp.algebra import Kernel, Point, Scales
from memory.functions.hypotheses import BankLearner, Hypotheses, Hypothesis

_SHAPES = {
    "linear": np.array([1.0]),
    "polynomial": np.arange(1.0, 5.0),
    "power": np.geomspace(1 / 8, 8, 49),
    "exponential": np.linspace(-10, 10, 50),
    "logarithmic": np.geomspace(0.3, 1000, 40),
}
RULES = tuple(_SHAPES)


class _Formula(Kernel):
    """Σ g(x) g(x′) over a rule's terms g, each of which spans about 1 across [0, 1]."""

    family: str = eqx.field(static=True)
    shape: Any

    def _terms(self, x: Array) -> Array:
        if self.family == "power":
            return x**self.shape - 0.5
        if self.family == "exponential":
            return jnp.expm1(self.shape * x) / jnp.expm1(self.shape) - 0.5
        if self.family == "logarithmic":
            return jnp.log1p(self.shape * x) / jnp.log1p(self.shape) - 0.5
        u = 2 * x - 1
        chebyshev = jnp.r_[u, 2 * u**2 - 1, 4 * u**3 - 3 * u, 8 * u**4 - 8 * u**2 + 1]
        return 0.5 * chebyshev * (jnp.arange(4) < self.shape)

    def evaluate(self, a: Point, b: Point) -> Array:
        return jnp.sum(self._terms(a) * self._terms(b))

    def priors(self, scales: Scales) -> dict[str, Any]:
        return {}


@cache
def _formulae(family: str) -> Hypotheses:
    by_degree = family == "polynomial"
    names = [f"degree {shape:g}" if by_degree else family for shape in _SHAPES[family]]
    each = [
        Hypothesis(name, _Formula(family, shape), spread=(1.0, 0.0, 0.0))
        for name, shape in zip(names, _SHAPES[family], strict=True)
    ]
    return Hypotheses(each, {name: order for order, name in enumerate(dict.fromkeys(names))})


@dataclass(frozen=True)
class Rule(BankLearner):
    """y = a + b g(x), where g is x, xᵖ, eᵏˣ or log(1 + cx); or a polynomial of degree 1 to 4.

    x is measured from the low end of its range. The coefficients have broad normal priors, so
    with a few examples this is least squares. The shape p, k or c is averaged over a grid.
    """

    family: str = "linear"

    @property
    def hypotheses(self) -> Hypotheses:
        return _formulae(self.family)
