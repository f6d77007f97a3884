"""The Bayesian observer of a change in one of N items on a circle, by quadrature.

Each item is measured in both displays, with von Mises noise of concentrations κ₁ and κ₂. If its
two measurements differ by θ, the likelihood ratio that it changed is

    d(θ) = I₀(κ₁) I₀(κ₂) / I₀(√(κ₁² + κ₂² + 2 κ₁ κ₂ cos θ)),

and the observer says "change" when Σᵢ dᵢ > N exp(criterion) (Keshvari, van den Berg & Ma 2013).

The authors simulate this. Here it is integrated, which is smooth in the parameters:

1. For an item that changed by δ, θ has the density 1 / (2π d(θ − δ)). Since d rises with |θ|,
   only the angles up to the one where d alone passes the threshold can end in "same".
2. The N − 1 unchanged items' ratios are independent, so their sum comes from one FFT.
3. The density of θ is a cosine series with coefficients Iₘ(κ₁) Iₘ(κ₂) / (I₀(κ₁) I₀(κ₂)), so the
   response probability is a cosine series in δ, and one pass serves every size of change.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import i0e
from jaxtyping import Array, ArrayLike, Float
from scipy import interpolate, special

MAX_SET_SIZE = 100

_CONCENTRATIONS = 20  # The grid of κ for variable precision.
_EVEN_BELOW = 0.05  # Its steps are even in κ below this, and in log κ above.
_QUANTILES = 48  # Nodes for the gamma distribution, which gives that grid its weights.
_ANGLES_EQUAL, _ANGLES_VARIABLE = 192, 16  # Nodes for θ, for each pair of precisions.
_BINS = 192  # Up to the threshold. Finer bins resolve single nodes and roughen the likelihood.
_HARMONICS = 64
_DAMPING = 12.0  # Sums that wrap around the FFT are reduced by exp(-_DAMPING).


class _Pairs(NamedTuple):
    """The concentrations of an item's two measurements, as indices into `kappa`, with weights."""

    kappa: Array
    first: np.ndarray
    second: np.ndarray
    weight: Array


def change_probability(
    delta: Float[ArrayLike, " change"],
    set_size: ArrayLike,
    precision: ArrayLike,
    criterion: ArrayLike = 0.0,
    scale: ArrayLike | None = None,
) -> Float[Array, " change"]:
    """The probability of answering "change", for each size of change; pure JAX.

    Args:
        delta: Changes in radians on a circle of period 2π; 0 for no change.
        set_size: The number of items N, at most `MAX_SET_SIZE`.
        precision: The mean Fisher information J = κ I₁(κ) / I₀(κ) of one measurement.
        criterion: The log likelihood ratio above which the answer is "change".
        scale: None for equal precision. Otherwise each measurement has its own J, drawn from a
            gamma distribution with this scale and the mean `precision`.
    """
    set_size = jnp.asarray(set_size)
    threshold = set_size * jnp.exp(criterion)
    pairs = _concentration_pairs(jnp.asarray(precision), scale)
    first, second = pairs.kappa[pairs.first, None], pairs.kappa[pairs.second, None]
    nodes, weights = _legendre(_ANGLES_EQUAL if scale is None else _ANGLES_VARIABLE)
    widest = _angle_at_ratio(first, second, threshold)
    cosine = jnp.cos(widest * nodes)
    measure = pairs.weight[:, None] * widest * weights / jnp.pi

    ratio = jnp.exp(_log_ratio(first, second, cosine))
    share = jnp.minimum(ratio / threshold, 1)
    says_same = _others_leave_room(share, measure / ratio, set_size - 1)

    moments = _von_mises_moments(pairs.kappa)
    spectrum = _cosine_transform(measure * says_same, cosine)
    series = (spectrum * moments[:, pairs.first] * moments[:, pairs.second]).sum(axis=1)
    orders = np.arange(_HARMONICS)
    waves = np.where(orders > 0, 2, 1) * jnp.cos(jnp.asarray(delta)[:, None] * orders)
    return jnp.clip(1 - waves @ series, 0, 1)


def _concentration_pairs(precision: Array, scale: ArrayLike | None) -> _Pairs:
    if scale is None:
        kappa = jnp.exp(_log_kappa_of_log_information()(jnp.log(precision)))[None]
        weights = jnp.ones(1)
    else:
        log_nodes, masses = _gamma_rule()(jnp.log(precision / scale))
        grid, weights_at = _concentration_grid()
        kappa = _to_jax(grid)
        weights = masses @ weights_at(jnp.log(precision) + log_nodes)
    # The ratio is symmetric in the two displays, so each unordered pair is computed once.
    first, second = np.triu_indices(len(kappa))
    weight = np.where(first == second, 1, 2) * weights[first] * weights[second]
    return _Pairs(kappa, first, second, weight)


def _log_i0(kappa: Array) -> Array:
    return jnp.log(i0e(kappa)) + kappa


def _log_ratio(first: Array, second: Array, cosine: Array) -> Array:
    squared = (first - second) ** 2 + 2 * first * second * (1 + cosine)
    return _log_i0(first) + _log_i0(second) - _log_i0(jnp.sqrt(squared + 1e-20))


def _angle_at_ratio(first: Array, second: Array, ratio: Array) -> Array:
    """The θ at which d(θ) is `ratio`: 0 if d is always above it, and π if always below."""
    log_i0 = _log_i0(first) + _log_i0(second) - jnp.log(ratio)
    combined = jnp.exp(_log_kappa_of_log_log_i0()(jnp.log(jnp.maximum(log_i0, 1e-30))))
    cosine = (combined**2 - first**2 - second**2) / (2 * first * second)
    inside = jnp.abs(cosine) < 1  # At the ends arccos has no finite gradient.
    return jnp.where(inside, jnp.arccos(jnp.where(inside, cosine, 0)), jnp.pi * (cosine < 0))


def _others_leave_room(share: Array, mass: Array, others: Array) -> Array:
    """P(share + the sum of `others` draws ≤ 1), where a draw is each `share` with its `mass`."""
    bins, weights = _spread(share * _BINS + 1)  # One bin up, so that none is negative.
    length = 2 * _BINS
    histogram = jnp.zeros(length).at[bins].add(weights * mass)
    damping = np.exp(-_DAMPING * np.arange(length) / length)
    transform = jnp.fft.rfft(histogram * damping)
    summed = jnp.fft.irfft(transform ** jnp.maximum(others, 1)) / damping
    below = jnp.cumsum(summed) - summed / 2
    bins, weights = _spread((1 - share) * _BINS + jnp.maximum(others, 1))
    return jnp.where(others > 0, (weights * below[bins]).sum(axis=0), 1)


def _spread(position: Array) -> tuple[Array, Array]:
    """Three bins and quadratic B-spline weights, which keep the gradient continuous."""
    nearest = jnp.round(position)
    offset = position - nearest
    weights = jnp.stack([(0.5 - offset) ** 2 / 2, 0.75 - offset**2, (0.5 + offset) ** 2 / 2])
    return jnp.stack([nearest - 1, nearest, nearest + 1]).astype(int), weights


def _von_mises_moments(kappa: Array) -> Float[Array, "harmonic kappa"]:
    """Iₘ(κ) / I₀(κ) = E[cos mθ], by the midpoint rule, which is spectrally accurate here."""
    angles = np.pi * (np.arange(2 * _HARMONICS) + 0.5) / (2 * _HARMONICS)
    density = jax.nn.softmax(np.cos(angles)[:, None] * kappa, axis=0)
    return np.cos(np.outer(np.arange(_HARMONICS), angles)) @ density


def _cosine_transform(values: Array, cosine: Array) -> Float[Array, "harmonic pair"]:
    """Σ values · cos mθ over the angles, by Chebyshev's recurrence."""

    def step(terms: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        this, following = terms
        return (following, 2 * cosine * following - this), this.sum(axis=-1)

    return jax.lax.scan(step, (values, values * cosine), length=_HARMONICS)[1]


def _legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = special.roots_legendre(count)
    return (nodes + 1) / 2, weights / 2


@cache
def _gamma_rule() -> Callable[[Array], Array]:
    """From the log shape to a rule for a gamma of mean 1: its log nodes and their weights.

    The nodes are quantiles. A small shape puts most of the mass at precisions too low to tell
    from zero, so the first node stands for all of those.
    """
    log_shape = np.linspace(-16, 12, 281)
    shape = np.exp(log_shape)[:, None]
    negligible = 1e-9 * np.minimum(shape * 1e3, 1)
    rest = special.gammaincc(shape, negligible)
    nodes, weights = _legendre(_QUANTILES - 1)
    quantiles = np.hstack([negligible / 100, special.gammainccinv(shape, rest * nodes)])
    rule = np.stack([np.log(quantiles / shape), np.hstack([1 - rest, rest * weights])], axis=1)
    return _spline(log_shape, rule)


@cache
def _concentration_grid() -> tuple[np.ndarray, Callable[[Array], Array]]:
    """A fixed grid of κ, and from log J the weights that interpolate between its points.

    Each pair of concentrations meets the threshold at a kink. On a grid that moved with the
    parameters these kinks would roughen the likelihood; here only the weights move.
    """
    kappa = np.geomspace(1e-3, 1e3, 800)
    along = np.arcsinh(kappa / _EVEN_BELOW)
    knots = np.linspace(along[0], along[-1], _CONCENTRATIONS)
    weights = interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="clamped")(along)
    return _EVEN_BELOW * np.sinh(knots), _spline(_log_information(kappa), weights)


@cache
def _log_kappa_of_log_information() -> Callable[[Array], Array]:
    kappa = np.geomspace(1e-4, 1e3, 400)
    return _spline(_log_information(kappa), np.log(kappa))


def _log_information(kappa: np.ndarray) -> np.ndarray:
    return np.log(kappa * special.i1e(kappa) / special.i0e(kappa))


@cache
def _log_kappa_of_log_log_i0() -> Callable[[Array], Array]:
    kappa = np.geomspace(1e-5, 1e4, 2000)
    return _spline(np.log(np.log(special.i0e(kappa)) + kappa), np.log(kappa))


def _spline(x: np.ndarray, y: np.ndarray) -> Callable[[Array], Array]:
    """A cubic spline through the points for use in JAX, level beyond the ends."""
    knots = np.linspace(x[0], x[-1], len(x))
    cubics = interpolate.CubicSpline(knots, interpolate.CubicSpline(x, y)(knots)).c
    step = knots[1] - knots[0]

    def evaluate(at: Array) -> Array:
        along = jnp.clip(at, x[0], x[-1]) - x[0]
        piece = jnp.minimum(along / step, len(x) - 2).astype(int)
        a, b, c, d = _to_jax(cubics)[:, piece]
        offset = jnp.reshape(along - piece * step, piece.shape + (1,) * (y.ndim - 1))
        return ((a * offset + b) * offset + c) * offset + d

    return evaluate


def _to_jax(kept: np.ndarray) -> Array:
    # JAX remembers the precision in which it first traced an array, so it gets a copy.
    return jnp.asarray(kept.copy())
