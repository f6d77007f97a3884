"""Which kernel did a person mean? Maximum likelihood for extrapolations, as in chapters 5 and 7 of
León-Villagrá's thesis, with a model of the hand that drew them.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array
from scipy.stats import qmc

from bnp.errors import InputError, NumericalError, unknown
from bnp.gp.gaussian import cholesky
from bnp.gp.inputs import as_numbers
from bnp.optimize import Box, minimize
from bnp.runtime import double_precision, map_on_cores, quickly_compiled
from bnp.sampling import either
from memory.functions.coverage import fast_cycles
from memory.functions.episodes import Axis, Range, as_vector
from memory.functions.noise import PEOPLE, Hand, log_error, steps

KERNELS = ("Lin", "Cos", "OU", "Lin+Cos", "Lin+OU", "Cos+OU")
# In the unit square. Without them a slow cosine is a line, and a brief OU process is white noise.
BOUNDS = {
    "cos_variance": (0.002, 0.2),
    "period": (0.12, 0.9),
    "ou_variance": (0.005, 0.2),
    "ou_lengthscale": (0.02, 1.0),
    "scatter": (0.002, 0.3),
}
MOST_POINTS, MOST_CURVES = 200, 100_000
_PARTS = {"Lin": ("slope",), "Cos": tuple(BOUNDS)[:2], "OU": tuple(BOUNDS)[2:4]}
_HANDS_DIFFER = 0.4  # The SD over people of the log size of their errors.
_CANDIDATES, _BANDS, _AT_ONCE = 1024, 16, 8
_STOP = 1e-8, 1000  # The optimiser's tolerance, and its most steps.


class _Task(NamedTuple):
    """All data, so that one program serves every kernel and both kinds of noise."""

    x: Any
    box: Box
    parts: Any
    hand: Hand
    wanders: Any
    starts: Any


@jax.jit
def _fit(task: _Task, u: Array, curves: Array) -> tuple[Array, Array]:
    """The log likelihood of each of some curves (point, curve), and their intercepts and slopes.

    `u` holds the coordinates of `BOUNDS`, of the hand's size, and of each step's log precision.
    Student's t is a normal whose precision is gamma. Maximising over those precisions gives a
    variational bound, which is exact for a step whose variance is all the hand's. For a step that
    owes nothing to the hand it is short by a constant, which would count against rough kernels. So
    that constant is charged by the hand's share of each step, and both extremes are exact.
    """
    x, (linear, cosine, rough), tails = task.x, task.parts, task.hand.tails
    values, (size,), log_precision = jnp.split(u, [len(BOUNDS), len(BOUNDS) + 1])
    cos_variance, period, ou_variance, lengthscale, scatter = task.box.values(values)
    apart = jnp.abs(x[:, None] - x)
    wave = jnp.stack([jnp.cos(2 * jnp.pi * x / period), jnp.sin(2 * jnp.pi * x / period)])
    noise = task.hand.noise * jnp.exp(_HANDS_DIFFER * size)
    scales = steps(jnp.r_[jnp.inf, jnp.diff(x)], noise, task.hand.reach)[1]
    wander = jnp.tril(jnp.exp(-apart / task.hand.reach)) * scales * jnp.exp(-log_precision / 2)
    factor = cholesky(
        cosine * cos_variance * wave.T @ wave
        + rough * ou_variance * jnp.exp(-apart / lengthscale)
        + task.wanders * wander @ wander.T
        + scatter**2 * jnp.eye(len(x))
    )
    columns = jnp.column_stack([jnp.ones_like(x), x, wander, curves])
    solved = solve_triangular(factor, columns, lower=True)
    level, ramp, own, heights = jnp.split(solved, [1, 2, 2 + len(x)], axis=1)

    def share(part: Array, whole: Array) -> Array:
        return (part * whole).sum(axis=0) / (part**2).sum()

    tilt = ramp - level * share(level, ramp)
    slope = linear * share(tilt, heights)
    intercept = share(level, heights - ramp * slope)
    squares = ((heights - ramp * slope - level * intercept) ** 2).sum(axis=0)
    normal = -0.5 * (squares + len(x) * math.log(2 * math.pi)) - jnp.log(factor.diagonal()).sum()
    each = log_error(0.0, 1.0, tails) + 0.5 * (1 + math.log(2 * math.pi))
    each -= (tails + 1) / 2 * jnp.log1p(1 / tails)
    charge = tails / 2 * (jnp.expm1(log_precision) - log_precision).sum() + size**2 / 2
    return normal - charge + task.wanders * (own**2).sum() * each, jnp.stack(
        [intercept, slope], axis=1
    )


def _best(_: None, task: _Task, candidates: Array, curves: Array) -> tuple[Array, ...]:
    """Screen (band, candidate) on all curves at once, and climb from the best of the best bands."""
    flat = candidates.reshape(-1, candidates.shape[-1])
    scores = jax.lax.map(lambda u: _fit(task, u, curves.T)[0], flat).T
    scores = scores.reshape(len(curves), *candidates.shape[:2])

    def one(given: tuple[Array, Array]) -> tuple[Array, ...]:
        curve, own = given
        bands = jnp.argsort(-own.max(axis=1))
        starts = candidates[bands, own[bands].argmax(axis=1)]

        def climb(number: Array, best: tuple) -> tuple:
            found = minimize(lambda u: -_fit(task, u, curve[:, None])[0][0], starts[number], *_STOP)
            # Of two runs that end alike, one that settled is the better witness.
            return either(found[1] - 1e-4 * found[2] < best[1] - 1e-4 * best[2], found, best)

        u, loss, settled = jax.lax.fori_loop(0, task.starts, climb, (starts[0], jnp.inf, False))
        values = jnp.r_[_fit(task, u, curve[:, None])[1][0], task.box.values(u[: len(BOUNDS)])]
        return -loss, values, settled

    return jax.lax.map(one, (curves, scores))


def _candidates(cosine: bool, points: int) -> np.ndarray:
    """Even quantiles, in bands of the parameter with most optima: the period, or the scatter."""
    quantiles = qmc.Sobol(len(BOUNDS), seed=0).random(_CANDIDATES)
    banded = quantiles[np.argsort(quantiles[:, list(BOUNDS).index("period") if cosine else -1])]
    u = np.pad(np.arcsin(0.98 * (2 * banded - 1)), ((0, 0), (0, 1 + points)))
    return u.reshape(_BANDS, -1, u.shape[-1])


def _box(bounds: Mapping[str, tuple[float, float]]) -> Box:
    for name, (low, high) in bounds.items():
        if name not in BOUNDS:
            raise unknown("bound", name, BOUNDS)
        if not 0 < low < high < np.inf:
            raise InputError(f"The bounds of {name} must have 0 < low < high, not {low}, {high}.")
    lower, upper = np.array(list({**BOUNDS, **bounds}.values()), float).T
    return Box(lower, upper, np.ones(len(BOUNDS)))


@double_precision()
def classify(
    x: Any,
    curves: Any,
    kernels: Sequence[str] = KERNELS,
    *,
    hand: Hand | None = PEOPLE,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    x_range: Range = None,
    y_range: Range = None,
    starts: int = 12,
) -> xr.Dataset:
    """Fit each kernel to each curve, and name the one with the lowest BIC.

    A curve is an intercept, white scatter, and the kernel's parts: `Lin` adds a slope, `Cos` the
    covariance v cos(2πτ / period), and `OU` v exp(−|τ| / lengthscale). To these `hand` adds the
    wandering error of `DrawnCurve`, whose size may differ a little from curve to curve.

    Args:
        x: The inputs, shape (point,).
        curves: Their heights, shape (curve, point) or (point,).
        kernels: Sums of `Lin`, `Cos` and `OU`.
        hand: None leaves only white noise, with which OU wins whatever was meant.
        bounds: In place of some of `BOUNDS`, which are in shares of the ranges.
        x_range, y_range: The screen on which people drew; by default the extent of the data.
        starts: The optimisations for Cos+OU, which has most optima, from the best of 16 bands of
            candidates. A kernel with Cos alone gets half as many, and the others a quarter.

    Returns:
        By curve, the `best` kernel. By curve and kernel, `log_likelihood`, `bic`, `converged`, and
        the parameters in the user's units, which are NaN where the kernel lacks them.
    """
    x, heights = as_vector(x, "x"), as_numbers(curves, "curves", None)
    heights = heights.T if np.ndim(curves) == 1 else heights
    if heights.shape[1] != len(x):
        raise InputError(f"x has {len(x)} points, but each curve has {heights.shape[1]}.")
    if len(np.unique(x)) < 8 or len(x) > MOST_POINTS or len(heights) > MOST_CURVES:
        raise InputError(f"Give 8 to {MOST_POINTS} different x, and up to {MOST_CURVES:,} curves.")
    kernels = [kernels] if isinstance(kernels, str) else list(dict.fromkeys(kernels))
    for part in {part for kernel in kernels for part in kernel.split("+")} - _PARTS.keys():
        raise unknown("part of a kernel", part, _PARTS)
    if not kernels or not 1 <= starts <= _BANDS:
        raise InputError(f"Give at least one kernel, and from 1 to {_BANDS} starts.")
    if hand is not None and not all(0 < value < np.inf for value in hand):
        raise InputError(f"{hand} is not valid: each of its values must be above 0.")
    # A drawing may stray off the screen, so only x is held to its range.
    across, up = Axis.of("x", x_range, x), Axis.of("y", y_range, [] if y_range else heights)
    order, box = np.argsort(x), _box(bounds or {})
    size = (-(-len(heights) // _AT_ONCE), _AT_ONCE, len(x))
    chunks = np.resize(up.to_unit(heights[:, order]), size)
    has = np.array([[part in kernel.split("+") for part in _PARTS] for kernel in kernels], float)
    candidates = [_candidates(bool(cosine), len(x)) for _, cosine, _ in has]
    efforts = np.ceil(starts / np.where(has[:, 1], 2 - has[:, 2], 4)).astype(int)
    drawn = Hand(*np.array(hand or PEOPLE, float)), np.array(float(hand is not None))

    def fit(job: tuple[int, int]) -> list[np.ndarray]:
        chunk, kernel = job
        task = _Task(across.to_unit(x[order]), box, has[kernel], *drawn, efforts[kernel])
        found = quickly_compiled(_best)(None, task, candidates[kernel], chunks[chunk])
        return list(map(np.asarray, found))

    done = map_on_cores(fit, list(np.ndindex(len(chunks), len(kernels))), "Classifying")
    scores, values, settled = (
        np.reshape(part, (len(chunks), len(kernels), _AT_ONCE, -1))
        .swapaxes(1, 2)
        .reshape(len(chunks) * _AT_ONCE, len(kernels), -1)[: len(heights)]
        for part in zip(*done, strict=True)
    )
    if not np.isfinite(scores).all():
        raise NumericalError("The likelihood of some curve is not finite. Check y_range.")
    log_likelihood = scores[..., 0] - len(x) * np.log(up.span)
    bic = np.log(len(x)) * (2 + has @ [len(own) for own in _PARTS.values()]) - 2 * log_likelihood
    found = {"log_likelihood": log_likelihood, "bic": bic, "converged": settled[..., 0]}
    found |= _in_own_units(values, has, across, up)
    if stopped := int((~settled[np.arange(len(bic)), bic.argmin(axis=1), 0]).sum()):
        warnings.warn(f"The best fit of {stopped} curves did not converge.", stacklevel=1)
    if has[:, 1].any():
        shortest = (BOUNDS | dict(bounds or {}))["period"][0]
        _check_periods(across.to_unit(x), up.to_unit(heights), shortest)
    return xr.Dataset(
        {name: (("curve", "kernel"), value) for name, value in found.items()}
        | {"best": ("curve", np.array(kernels)[bic.argmin(axis=1)])},
        {"kernel": kernels},
    )


def _check_periods(x: np.ndarray, curves: np.ndarray, shortest: float) -> None:
    fast = [cycles for y in curves if (cycles := fast_cycles(x, y, 1 / shortest))]
    if fast:
        warnings.warn(
            f"{len(fast)} curves repeat faster than Cos can, with periods down to "
            f"{1 / max(fast):.2g} of x's range where the bound is {shortest:g}. Lower it with "
            "bounds={'period': (LOW, HIGH)}.",
            stacklevel=1,
        )


def _in_own_units(values: np.ndarray, has: np.ndarray, across: Axis, up: Axis) -> dict[str, Any]:
    units = [up.span, up.span / across.span, *[up.span**2, across.span] * 2, up.span]
    named = dict(zip(["intercept", "slope", *BOUNDS], (values * units).T, strict=True))
    named["intercept"] = up.low + named["intercept"] - across.low * named["slope"]
    for present, names in zip(has.T, _PARTS.values(), strict=True):
        for name in names:
            named[name][present == 0] = np.nan
    return {name: value.T for name, value in named.items()}
