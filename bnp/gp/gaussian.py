"""The one Cholesky path: a Gaussian log density that says when it cannot be trusted."""

import math
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float

from bnp.errors import NumericalError
from bnp.gp.algebra import Matrix


def cholesky(covariance: Matrix) -> Matrix:
    """The lower factor, with no jitter added.

    It fails when a pivot is lost in rounding error. That raises `NumericalError`, except under a
    trace, where the factor is NaN so that a sampler rejects the point; float32 then also warns.
    """
    factor = jax.lax.linalg.cholesky(covariance, symmetrize_input=False)
    rounding = len(covariance) * jnp.finfo(factor.dtype).eps * covariance.diagonal()
    sound = jnp.all(factor.diagonal() ** 2 > rounding)
    single = factor.dtype != jnp.float64
    if not isinstance(sound, jax.core.Tracer):
        if not sound:
            raise NumericalError(_advice(single))
    elif single:
        jax.lax.cond(sound, lambda _: None, lambda flag: jax.debug.callback(_warn, flag), sound)
    return jnp.where(sound, factor, jnp.nan)


def inverse_from_factor(factor: Matrix) -> Matrix:
    """(L Lᵀ)⁻¹ for one matrix, by halves: a third of the work of solving against the identity."""
    half = len(factor) // 2
    if half < 36:
        return cho_solve((factor, True), jnp.eye(len(factor), dtype=factor.dtype))
    corner, below = factor[:half, :half], factor[half:, :half]
    regression = solve_triangular(corner, below.T, lower=True, trans=1)
    last = inverse_from_factor(factor[half:, half:])
    across = regression @ last
    first = inverse_from_factor(corner) + across @ regression.T
    return jnp.block([[first, -across], [-across.T, last]])


def _advice(single: bool) -> str:
    if single:
        return (
            "The GP's covariance is singular in float32, JAX's default precision. Compute inside "
            "`with bnp.double_precision():`, or raise the noise variance."
        )
    return "The GP's covariance is singular even in float64. Raise the noise variance."


def _warn(sound: np.ndarray) -> None:
    if not np.all(sound):
        warnings.warn(_advice(single=True), UserWarning, stacklevel=1)


@jax.custom_jvp
def log_density(residual: Float[Array, " point"], covariance: Matrix) -> Array:
    """log N(residual; 0, covariance)."""
    return _from_factor(residual, cholesky(covariance))


def _from_factor(residual: Array, factor: Matrix) -> Array:
    whitened = solve_triangular(factor, residual, lower=True)
    constant = len(residual) * math.log(2 * math.pi)
    return -0.5 * (whitened @ whitened + constant) - jnp.log(factor.diagonal()).sum()


@log_density.defjvp
def _log_density_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple:
    # ½ tr((ααᵀ − K⁻¹) dK) − αᵀdr costs one inverse, where differentiating the factor costs several.
    (residual, covariance), (d_residual, d_covariance) = primals, tangents
    factor = cholesky(covariance)
    inverse = cho_solve((factor, True), jnp.eye(len(residual), dtype=factor.dtype))
    alpha = cho_solve((factor, True), residual)
    change = 0.5 * jnp.sum((jnp.outer(alpha, alpha) - inverse) * d_covariance) - alpha @ d_residual
    return _from_factor(residual, factor), change
