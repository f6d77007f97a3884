"""The base kernels. Below, τ = x − x′ and r = |τ / lengthscale|.

A length scale, period or offset is one number, or a vector with one for each input dimension.
The forms are those of Rasmussen & Williams (2006), chapter 4, unless a docstring says otherwise.
"""

import dataclasses
import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, LogUniform, Uniform

from bnp.errors import InputError
from bnp.gp.algebra import Kernel, Matrix, Point, Points, Scales


def _as_array(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    traced = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
    return jnp.asarray(value) if traced else np.asarray(value, float)


def _parameter(default: Any, lowest: str = "above 0") -> Any:
    return eqx.field(default=default, converter=_as_array, metadata={"lowest": lowest})


class _Checked(Kernel):
    """Refuses impossible parameters where their values are known, that is, outside a trace."""

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, lowest = getattr(self, field.name), field.metadata["lowest"]
            if isinstance(value, jax.core.Tracer):
                continue
            value = np.asarray(value)
            allowed = {"above 0": value > 0, "at least 0": value >= 0, "finite": True}[lowest]
            if not np.all(allowed & np.isfinite(value)):
                raise InputError(f"{self}: {field.name} must be {lowest}, not {value}.")


def _like(value: Any, per_dimension: np.ndarray, pool: Any = np.mean) -> np.ndarray:
    """One entry a dimension if `value` has them, and otherwise one for all."""
    return per_dimension if np.ndim(value) else pool(per_dimension)


def _per_dimension(value: Any, point: Point) -> Any:
    if jnp.shape(value) not in ((), (1,), point.shape):
        raise InputError(
            f"A kernel parameter of shape {jnp.shape(value)} does not suit inputs of "
            f"{len(point)} dimension(s). For a batch of kernels, use jax.vmap."
        )
    return value


def _sine_squared(turns: Array) -> Array:
    """sin²(π turns) to rounding error. XLA vectorises a polynomial, and not its own sine."""
    angle = jnp.pi * (turns - jnp.round(turns))
    square, series = angle * angle, 0.0
    for power in range(10, -1, -1):
        series = series * square + (-1) ** power / math.factorial(2 * power + 1)
    return square * series * series


def _variance_prior() -> Distribution:
    return LogUniform(1e-7, 1e3)


class Constant(_Checked):
    """k = variance."""

    variance: Any = _parameter(1.0, "at least 0")
    stationary: ClassVar[bool] = True
    description: ClassVar[str] = "a constant"

    def evaluate(self, a: Point, b: Point) -> Array:
        return jnp.asarray(self.variance, a.dtype)

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        return {"variance": _variance_prior()}


class White(_Checked):
    """k = variance for an observation with itself, and 0 otherwise, even at the same x."""

    variance: Any = _parameter(1.0, "at least 0")
    stationary: ClassVar[bool] = True
    description: ClassVar[str] = "uncorrelated noise"

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        return self.variance * jnp.eye(len(a), len(b), dtype=a.dtype) * same

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        return {"variance": LogUniform(1e-10, 10.0)}


class Linear(_Checked):
    """k = variance (x − offset)·(x′ − offset)."""

    variance: Any = _parameter(1.0, "at least 0")
    offset: Any = _parameter(0.0, "finite")
    description: ClassVar[str] = "a linear trend"

    def evaluate(self, a: Point, b: Point) -> Array:
        offset = _per_dimension(self.offset, a)
        return self.variance * jnp.sum((a - offset) * (b - offset))

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        slope = 1 / np.sum(scales.span**2)
        low = _like(self.offset, scales.low - 2 * scales.span, np.min)
        high = _like(self.offset, scales.low + 3 * scales.span, np.max)
        return {"variance": LogUniform(1e-3 * slope, 1e3 * slope), "offset": Uniform(low, high)}


class _Radial(_Checked):
    variance: Any = _parameter(1.0, "at least 0")
    lengthscale: Any = _parameter(1.0)
    stationary: ClassVar[bool] = True

    def _squared(self, a: Point, b: Point) -> Array:
        return jnp.sum(((a - b) / _per_dimension(self.lengthscale, a)) ** 2)

    def _distance(self, a: Point, b: Point) -> Array:
        # The root's derivative is infinite at 0, and would be so even in a branch not taken.
        squared = self._squared(a, b)
        return jnp.where(squared > 0, jnp.sqrt(jnp.where(squared > 0, squared, 1)), 0)

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        shortest = _like(self.lengthscale, scales.spacing, np.min)
        longest = _like(self.lengthscale, 10 * scales.span, np.max)
        return {"variance": _variance_prior(), "lengthscale": LogUniform(shortest, longest)}


class RBF(_Radial):
    """k = variance exp(−r² / 2), the squared exponential."""

    description: ClassVar[str] = "a smooth function"

    def evaluate(self, a: Point, b: Point) -> Array:
        return self.variance * jnp.exp(-0.5 * self._squared(a, b))


class OrnsteinUhlenbeck(_Radial):
    """k = variance exp(−r), the Matérn kernel of order 1/2."""

    description: ClassVar[str] = "a rough function, like a random walk"

    def evaluate(self, a: Point, b: Point) -> Array:
        return self.variance * jnp.exp(-self._distance(a, b))


class Matern32(_Radial):
    """k = variance (1 + s) exp(−s), with s = √3 r."""

    description: ClassVar[str] = "a function with one derivative"

    def evaluate(self, a: Point, b: Point) -> Array:
        s = math.sqrt(3) * self._distance(a, b)
        return self.variance * (1 + s) * jnp.exp(-s)


class Matern52(_Radial):
    """k = variance (1 + s + s² / 3) exp(−s), with s = √5 r."""

    description: ClassVar[str] = "a function with two derivatives"

    def evaluate(self, a: Point, b: Point) -> Array:
        s = math.sqrt(5) * self._distance(a, b)
        return self.variance * (1 + s + s**2 / 3) * jnp.exp(-s)


class RationalQuadratic(_Radial):
    """k = variance (1 + r² / (2 alpha))^(−alpha), a mixture of RBF kernels over length scales."""

    alpha: Any = _parameter(1.0)
    description: ClassVar[str] = "a function that is smooth on several scales"

    def evaluate(self, a: Point, b: Point) -> Array:
        return self.variance * jnp.exp(
            -self.alpha * jnp.log1p(self._squared(a, b) / (2 * self.alpha))
        )

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        return super().priors(scales) | {"alpha": LogUniform(0.05, 100.0)}


class _Repeating(_Checked):
    variance: Any = _parameter(1.0, "at least 0")
    period: Any = _parameter(1.0)
    stationary: ClassVar[bool] = True

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        shortest = _like(self.period, 2 * scales.spacing, np.min)
        longest = _like(self.period, np.maximum(scales.span, 4 * scales.spacing), np.max)
        return {"variance": _variance_prior(), "period": LogUniform(shortest, longest)}

    def starts(self, scales: Scales, rng: np.random.Generator) -> dict[str, ArrayLike]:
        return {"period": _like(self.period, rng.choice(scales.periods), rng.choice)}


class Periodic(_Repeating):
    """k = variance exp(−2 Σ sin²(π τ / period) / lengthscale²), summed over dimensions."""

    lengthscale: Any = _parameter(1.0)
    description: ClassVar[str] = "a repeating pattern"

    def evaluate(self, a: Point, b: Point) -> Array:
        apart = _sine_squared((a - b) / _per_dimension(self.period, a))
        return self.variance * jnp.exp(
            -2 * jnp.sum(apart / _per_dimension(self.lengthscale, a) ** 2)
        )

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        return super().priors(scales) | {"lengthscale": LogUniform(0.2, 10.0)}


class Cycle(_Repeating):
    """`Periodic` without its constant part, so that its functions average to zero.

    k = variance (exp(κ cos(2π τ / period)) − I₀(κ)) / (exp κ − I₀(κ)), with κ = 1 / lengthscale²,
    multiplied over dimensions (Lloyd et al. 2014). A long length scale gives a sinusoid.
    """

    lengthscale: Any = _parameter(1.0)
    description: ClassVar[str] = "a cycle"

    def evaluate(self, a: Point, b: Point) -> Array:
        sharpness = 1 / jnp.asarray(_per_dimension(self.lengthscale, a), a.dtype) ** 2
        apart = _sine_squared((a - b) / _per_dimension(self.period, a))
        level = jax.scipy.special.i0e(sharpness)
        return self.variance * jnp.prod((jnp.exp(-2 * sharpness * apart) - level) / (1 - level))

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        # What has not been seen twice is not known to repeat.
        halved = scales._replace(span=scales.span / 2)
        return super().priors(halved) | {"lengthscale": LogUniform(0.1, 10.0)}


class Cosine(_Repeating):
    """k = variance cos(2π Σ τ / period)."""

    description: ClassVar[str] = "a sinusoid"

    def evaluate(self, a: Point, b: Point) -> Array:
        return self.variance * jnp.cos(
            2 * jnp.pi * jnp.sum((a - b) / _per_dimension(self.period, a))
        )


class SpectralMixture(_Checked):
    """k = Σ_q weight_q exp(−2π² |τ bandwidth_q|²) cos(2π τ·frequency_q) (Wilson & Adams 2013).

    The spectral density is a mixture of Gaussians with means `frequencies` and standard
    deviations `bandwidths`, in cycles per unit of x. `weights` has the shape (q,), and the
    others (q,) or (q, d).
    """

    weights: Any = _parameter((0.5, 0.5), "at least 0")
    frequencies: Any = _parameter((0.0, 1.0), "finite")
    bandwidths: Any = _parameter((0.2, 0.2), "at least 0")
    stationary: ClassVar[bool] = True
    description: ClassVar[str] = "a mixture of drifting oscillations"

    def __check_init__(self) -> None:
        counts = {jnp.shape(part)[:1] for part in (self.weights, self.frequencies, self.bandwidths)}
        if len(counts) > 1 or jnp.ndim(self.weights) != 1:
            raise InputError(f"{self} needs a weight, frequency and bandwidth for each component.")

    def evaluate(self, a: Point, b: Point) -> Array:
        frequencies, bandwidths = (
            jnp.reshape(part, (len(self.weights), -1))
            for part in (self.frequencies, self.bandwidths)
        )
        decay = jnp.exp(-2 * jnp.pi**2 * jnp.sum(((a - b) * bandwidths) ** 2, axis=1))
        at_a, at_b = (2 * jnp.pi * jnp.sum(point * frequencies, axis=1) for point in (a, b))
        wave = jnp.cos(at_a) * jnp.cos(at_b) + jnp.sin(at_a) * jnp.sin(at_b)
        return jnp.sum(self.weights * decay * wave)

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        nyquist = _like(self.frequencies[0], 0.5 / scales.spacing, np.max)
        narrowest = _like(self.bandwidths[0], 0.01 / scales.span, np.min)
        widest = _like(self.bandwidths[0], 0.2 / scales.spacing, np.max)
        return {
            "weights": _variance_prior(),
            "frequencies": Uniform(0.0, nyquist),
            "bandwidths": LogUniform(narrowest, widest),
        }

    def starts(self, scales: Scales, rng: np.random.Generator) -> dict[str, ArrayLike]:
        peaks = np.vstack([1 / scales.periods, 0.1 / scales.span])
        chosen = rng.choice(peaks, len(self.weights), replace=len(self.weights) > len(peaks))
        return {"frequencies": chosen if np.ndim(self.frequencies) == 2 else chosen[:, 0]}
