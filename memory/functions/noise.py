"""Response noise that suits people: heavy-tailed, and correlated along a drawn curve."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln, logsumexp
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints

from bnp.fitting.priors import BoundedLogNormal
from bnp.sampling import pick

# No answer is finer than this share of the range, about a pixel. It keeps repeats of x finite.
RESOLUTION = 1e-3
NOISE_PRIORS = {
    "noise": BoundedLogNormal(0.05, 1.0, 0.002, 2.0),
    "tails": BoundedLogNormal(4.0, 0.7, 1.0, 100.0),
    "reach": BoundedLogNormal(0.5, 1.5, 0.002, 50.0),
}
NOISE_MEANINGS = {
    "noise": "the scale of response errors, as a share of the response's range",
    "tails": "their Student's t degrees of freedom: the fewer, the more large slips",
    "reach": "the share of x's range over which an error fades to 1/e along a curve",
}


def log_error(error: Any, scale: Any, tails: Any) -> Array:
    """The log density of Student's t, or of the normal if `tails` is None."""
    square = (error / scale) ** 2
    if tails is None:
        return -0.5 * (square + math.log(2 * math.pi)) - jnp.log(scale)
    constant = gammaln((tails + 1) / 2) - gammaln(tails / 2) - 0.5 * jnp.log(jnp.pi * tails)
    return constant - (tails + 1) / 2 * jnp.log1p(square / tails) - jnp.log(scale)


def standard_errors(chances: Any, tails: Any) -> Any:
    """Draws of that t from two uniforms on [0, 1) each (Bailey 1994); NumPy or JAX."""
    xp = chances.__array_namespace__()
    square = -2 * xp.log1p(-chances[0])
    if tails is not None:
        square = tails * xp.expm1(square / tails)
    return xp.sqrt(square) * xp.cos(2 * math.pi * chances[1])


def steps(gaps: Any, noise: Any, reach: Any) -> tuple[Any, Any]:
    """Over each gap in x, the share ρ of an error that lasts, and the scale of the new error."""
    xp = gaps.__array_namespace__()
    lasting = xp.exp(-gaps / reach)
    return lasting, xp.sqrt(noise**2 * (1 - lasting**2) + RESOLUTION**2)


class Hand(NamedTuple):
    """The parameters of a `DrawnCurve`'s error, in shares of the ranges of y and x."""

    noise: float
    reach: float
    tails: float

    def errors(self, x: np.ndarray, curves: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of that error at increasing x, on the host; shape (curve, point)."""
        lasting, scales = steps(np.r_[np.inf, np.diff(x)], self.noise, self.reach)
        errors = scales * standard_errors(rng.uniform(size=(2, curves, len(x))), self.tails)
        for point in range(1, len(x)):
            errors[:, point] += lasting[point] * errors[:, point - 1]
        return errors


# Rounded from the compositional learner's fit to the drawings of Little, Shiffrin & Laham (2024).
PEOPLE = Hand(noise=0.09, reach=1.7, tails=3.0)


class Answer(Distribution):
    """One of some intended values, chosen by `log_weights` along the last axis, plus an error."""

    support = constraints.real
    pytree_data_fields = ("log_weights", "intended", "scale", "tails")

    def __init__(self, log_weights: Array, intended: Array, scale: Array, tails: Any) -> None:
        self.log_weights, self.intended, self.scale, self.tails = (
            log_weights,
            intended,
            scale,
            tails,
        )
        super().__init__(intended.shape[:-1], validate_args=False)

    @property
    def mean(self) -> Array:
        return (jnp.exp(self.log_weights) * self.intended).sum(axis=-1)

    def log_prob(self, value: Array) -> Array:
        errors = log_error(value[..., None] - self.intended, self.scale, self.tails)
        return logsumexp(self.log_weights + errors, axis=-1)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        chances = jax.random.uniform(key, (3, *sample_shape, *self.batch_shape))
        chosen = jax.nn.one_hot(pick(self.log_weights, chances[2]), self.intended.shape[-1])
        errors = self.scale * standard_errors(chances, self.tails)
        return (chosen * self.intended).sum(axis=-1) + errors


class DrawnCurve(Distribution):
    """An intended curve plus an error that wanders along it.

    From left to right, eᵢ = ρ eᵢ₋₁ + noise √(1 − ρ²) tᵢ, where ρ = exp(−(xᵢ − xᵢ₋₁) / reach) and tᵢ
    is Student's t. With normal steps this is the Ornstein-Uhlenbeck process. Its density costs
    O(points), and needs no factorisation.

    Args:
        intended, x, observed: Shape (curve, point). Points that are not observed are skipped.
        order: The positions of each curve's points from left to right.
        noise: The scale of the error, as a share of `span`.
        reach: In the units of x; None for independent errors.
        tails: The degrees of freedom; None for normal errors.
        span: The range of y.
    """

    support = constraints.real_vector
    pytree_data_fields = ("intended", "order", "before", "observed", "lasting", "scale", "tails")

    def __init__(
        self,
        intended: Array,
        x: Array,
        observed: Array,
        order: Array,
        noise: ArrayLike,
        reach: ArrayLike | None = None,
        tails: ArrayLike | None = None,
        span: ArrayLike = 1.0,
    ) -> None:
        self.intended, self.order, self.tails = intended, order, tails
        self.observed, x = _along(observed, order), _along(x, order)
        latest = jax.lax.cummax(jnp.where(self.observed, jnp.arange(x.shape[1]), -1), axis=1)
        before = jnp.pad(latest[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
        self.before = jnp.maximum(before, 0)
        self.lasting, scale = jnp.zeros_like(x), noise * jnp.ones_like(x)
        if reach is not None:
            lasting, step = steps(jnp.abs(x - _along(x, self.before)), noise, reach)
            self.lasting, scale = (before >= 0) * lasting, jnp.where(before >= 0, step, scale)
        self.scale = span * scale
        super().__init__(x.shape[:1], x.shape[1:], validate_args=False)

    @property
    def mean(self) -> Array:
        return self.intended

    def log_prob(self, value: Array) -> Array:
        errors = jnp.where(self.observed, _along(value - self.intended, self.order), 0)
        new = errors - self.lasting * _along(errors, self.before)
        return jnp.where(self.observed, log_error(new, self.scale, self.tails), 0).sum(axis=1)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        chances = jax.random.uniform(key, (2, *sample_shape, *self.intended.shape))
        new = self.scale * standard_errors(chances, self.tails)

        def step(last: Array, point: tuple[Array, ...]) -> tuple[Array, Array]:
            error = point[0] + point[1] * last
            return jnp.where(point[2], error, last), error

        points = tuple(jnp.moveaxis(part, -1, 0) for part in (new, self.lasting, self.observed))
        errors = jnp.moveaxis(jax.lax.scan(step, 0 * new[..., 0], points)[1], 0, -1)
        back = jnp.broadcast_to(jnp.argsort(self.order, axis=1), errors.shape)
        return self.intended + _along(errors, back)


def _along(values: Array, positions: Array) -> Array:
    return jnp.take_along_axis(values, positions, axis=-1)
