"""Priors that a user writes as text, such as `Normal(3, 1)`, cut to a parameter's own bounds."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints

from bnp.errors import InputError, unknown

# NumPyro's arguments, and from them SciPy's name and arguments. SciPy has every quantile function.
_FAMILIES: dict[str, tuple[str, Callable[..., tuple]]] = {
    "Normal": ("loc, scale", lambda m, s: ("norm", m, s)),
    "HalfNormal": ("scale", lambda s: ("halfnorm", 0, s)),
    "LogNormal": ("loc, scale", lambda m, s: ("lognorm", s, 0, np.exp(m))),
    "Uniform": ("low, high", lambda a, b: ("uniform", a, b - a)),
    "LogUniform": ("low, high", lambda a, b: ("loguniform", a, b)),
    "Beta": ("concentration1, concentration0", lambda a, b: ("beta", a, b)),
    "Gamma": ("concentration, rate", lambda a, r: ("gamma", a, 0, 1 / r)),
    "Exponential": ("rate", lambda r: ("expon", 0, 1 / r)),
    "StudentT": ("df, loc, scale", lambda n, m, s: ("t", n, m, s)),
    "Cauchy": ("loc, scale", lambda m, s: ("cauchy", m, s)),
    "HalfCauchy": ("scale", lambda s: ("halfcauchy", 0, s)),
    "Laplace": ("loc, scale", lambda m, s: ("laplace", m, s)),
}
_SHARES = (1 - np.cos(np.linspace(0, np.pi, 2051)[1:-1])) / 2


def prior_text(prior: Any) -> str:
    """Checked text for text or a NumPyro distribution, which is what a result can record."""
    name = type(prior).__name__
    if isinstance(prior, Distribution) and name in _FAMILIES and not prior.shape():
        given = (getattr(prior, argument) for argument in _FAMILIES[name][0].split(", "))
        prior = f"{name}({', '.join(str(float(value)) for value in given)})"
    name, values = _parse(prior if isinstance(prior, str) else f"{name}()")
    return f"{name}({', '.join(f'{value:.12g}' for value in values)})"


def _parse(text: str) -> tuple[str, tuple[float, ...]]:
    parts = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
    if not parts:
        raise InputError(f"{text!r} is not a prior. Write it as in 'Normal(0, 1)'.")
    names = {name.casefold(): name for name in _FAMILIES}
    if (name := names.get(parts[1].casefold().replace("_", ""))) is None:
        raise unknown("family of prior", parts[1], _FAMILIES)
    try:
        values = tuple(map(float, parts[2].split(",")))
        if np.isfinite([*values, _frozen(name, values).median()]).all():
            return name, values
    except (TypeError, ValueError, ZeroDivisionError):
        pass
    raise InputError(f"{text!r} is not a valid prior. It takes {name}({_FAMILIES[name][0]}).")


def _frozen(name: str, values: tuple[float, ...]) -> Any:
    from scipy import stats

    family, *arguments = _FAMILIES[name][1](*values)
    with np.errstate(all="ignore"):
        return getattr(stats, family)(*arguments)


@cache
def _cut(text: str, low: float, high: float) -> tuple[float, float, float, np.ndarray]:
    """The bounds that remain, the log of the mass between them, and a table of quantiles."""
    frozen = _frozen(*_parse(text))
    below, above = frozen.cdf([low, high])
    if not above - below > 1e-6:
        raise InputError(
            f"The prior {text} lies outside the parameter's range, {low:g} to {high:g}."
        )
    low, high = np.clip(frozen.support(), low, high).tolist()
    return low, high, float(np.log(above - below)), frozen.ppf(below + _SHARES * (above - below))


class Cut(Distribution):
    """The distribution of `text`, given that it lies in [low, high]."""

    pytree_aux_fields = ("text", "low", "high")

    def __init__(self, text: str, low: float, high: float) -> None:
        self.text, (self.low, self.high, *_) = text, _cut(text, low, high)
        super().__init__(validate_args=False)

    @classmethod
    def within(cls, text: str, prior: Distribution) -> "Cut":
        """Cut to the support of the model's own prior."""
        ends = (("lower_bound", -np.inf), ("upper_bound", np.inf))
        return cls(text, *(float(getattr(prior.support, end, default)) for end, default in ends))

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        quantiles = _cut(self.text, self.low, self.high)[3]
        return jnp.interp(jax.random.uniform(key, sample_shape), _SHARES.copy(), quantiles.copy())

    def log_prob(self, value: ArrayLike) -> Array:
        name, values = _parse(self.text)
        density = getattr(dist, name)(*values, validate_args=False).log_prob(value)
        return jnp.where(
            self.support(value), density - _cut(self.text, self.low, self.high)[2], -jnp.inf
        )
