"""GP predictions after each number of examples, from one factorisation; pure JAX."""

import math

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Int

from bnp.gp.algebra import Matrix
from bnp.gp.gaussian import cholesky


def after_prefixes(
    covariance: Matrix,
    cross: Float[Array, "example query"],
    residuals: Float[Array, "function example"],
    seen: Int[Array, " query"],
) -> tuple[Float[Array, "function query"], Float[Array, "function query"], Float[Array, " query"]]:
    """For each query, given only the first `seen` examples: their log evidence, what they add to
    its prior mean, and what they take from its prior variance.

    The leading block of a Cholesky factor L is the factor of the leading block. So with
    z = L⁻¹ residual and V = L⁻¹ cross, all three are partial sums: of −½ z² − log Lᵢᵢ − ½ log 2π,
    of V z and of V². `covariance` includes the noise.
    """
    factor = cholesky(covariance)
    solved = solve_triangular(factor, jnp.hstack([residuals.T, cross]), lower=True)
    used = jnp.arange(len(factor))[:, None] < seen
    surprises, gains = solved[:, : len(residuals)].T, solved[:, len(residuals) :] * used
    terms = -0.5 * (surprises**2 + math.log(2 * math.pi)) - jnp.log(factor.diagonal())
    return terms @ used, surprises @ gains, (gains**2).sum(axis=0)
