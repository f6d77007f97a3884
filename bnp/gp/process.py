"""A Gaussian process at given inputs, as a NumPyro distribution; pure JAX."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints

from bnp.gp.algebra import Kernel, Matrix, Points, as_points
from bnp.gp.gaussian import cholesky, log_density
from bnp.gp.means import ConstantMean

Mean = Callable[[Points], Array] | ArrayLike


class GP(Distribution):
    """y = f(x) + ε, with f ~ GP(mean, kernel) and ε ~ N(0, noise).

    `log_prob(y)` is the log marginal likelihood, −½ rᵀA⁻¹r − ½ log|A| − (n/2) log 2π, where
    r = y − m(x) and A = K + noise I (Rasmussen & Williams 2006, chapter 2).

    Args:
        kernel: The covariance function.
        x: Inputs of shape (n,) or (n, d), or (..., n, d) for a batch of independent functions.
        noise: The noise *variance*: one number, or one for each point.
        mean: A number or a mean function.
        observed: A mask over the points. Those that are false are integrated out, whatever y
            holds there.
    """

    support = constraints.real_vector
    pytree_data_fields = ("kernel", "x", "noise", "mean_function", "observed")

    def __init__(
        self,
        kernel: Kernel,
        x: ArrayLike,
        noise: ArrayLike = 0.0,
        mean: Mean = 0.0,
        observed: ArrayLike = True,
    ) -> None:
        self.kernel, self.x = kernel, as_points(x)
        shape = self.x.shape[:-1]
        self.noise = jnp.broadcast_to(jnp.asarray(noise, self.x.dtype), shape)
        self.observed = jnp.broadcast_to(jnp.asarray(observed, bool), shape)
        if not callable(mean):
            mean = ConstantMean(mean)
        self.mean_function: Any = (
            mean if isinstance(mean, eqx.Module) else jax.tree_util.Partial(mean)
        )
        super().__init__(shape[:-1], shape[-1:], validate_args=False)

    def _covariance(self, x: Points, noise: Array, observed: Array) -> Matrix:
        """A, with the rows and columns of the identity for points that are not observed."""
        covariance = self.kernel(x) + jnp.diag(noise)
        return jnp.where(jnp.outer(observed, observed), covariance, jnp.eye(len(x)))

    def _mean(self, x: Points) -> Array:
        return self.mean_function(x).reshape(len(x))

    def _checked(self, y: ArrayLike) -> Array:
        if jnp.shape(y)[-1:] != self.event_shape:
            raise ValueError(
                f"y has the shape {jnp.shape(y)}, but x has {self.event_shape[0]} points."
            )
        return jnp.asarray(y, self.x.dtype)

    @property
    def mean(self) -> Array:
        """m(x)."""
        return jnp.vectorize(self._mean, signature="(n,d)->(n)")(self.x)

    @property
    def covariance_matrix(self) -> Array:
        """A = K + noise I."""
        full = jnp.vectorize(self._covariance, signature="(n,d),(n),(n)->(n,n)")
        return full(self.x, self.noise, jnp.ones_like(self.observed))

    @property
    def variance(self) -> Array:
        """The diagonal of A."""
        return jnp.vectorize(self.kernel.diagonal, signature="(n,d)->(n)")(self.x) + self.noise

    def log_prob(self, value: ArrayLike) -> Array:
        def one(y: Array, x: Points, noise: Array, observed: Array) -> Array:
            residual = jnp.where(observed, jnp.where(observed, y, 0) - self._mean(x), 0)
            stand_ins = 0.5 * math.log(2 * math.pi) * jnp.sum(~observed)
            return log_density(residual, self._covariance(x, noise, observed)) + stand_ins

        batched = jnp.vectorize(one, signature="(n),(n,d),(n),(n)->()")
        return batched(self._checked(value), self.x, self.noise, self.observed)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        # Eigenvectors, because a smooth kernel without noise has no Cholesky factor.
        variances, directions = jnp.linalg.eigh(self.covariance_matrix)
        normal = jax.random.normal(key, sample_shape + self.shape(), self.x.dtype)
        scaled = jnp.sqrt(jnp.maximum(variances, 0)) * normal
        return self.mean + jnp.einsum("...ij,...j->...i", directions, scaled)

    def condition(self, y: ArrayLike, at: ArrayLike, noise: ArrayLike = 0.0) -> "GP":
        """The distribution of f at the inputs `at` given y, plus new noise of variance `noise`.

        Its mean is m* + K*ᵀA⁻¹r and its covariance K** − K*ᵀA⁻¹K*.
        """
        if self.batch_shape or jnp.ndim(y) != 1:
            raise ValueError("condition takes one function's y, of shape (n,). Use vmap for more.")
        factor = cholesky(self._covariance(self.x, self.noise, self.observed))
        residual = jnp.where(
            self.observed, jnp.where(self.observed, self._checked(y), 0) - self.mean, 0
        )
        kernel = _Conditioned(self.kernel, self.x, self.observed, factor)
        mean = _ConditionedMean(
            self.mean_function, kernel, solve_triangular(factor, residual, lower=True)
        )
        return GP(kernel, at, noise, mean)


class _Conditioned(Kernel):
    prior: Kernel
    x: Points
    observed: Array
    factor: Matrix

    def whitened(self, at: Points) -> Matrix:
        cross = self.prior(self.x, at) * self.observed[:, None]
        return solve_triangular(self.factor, cross, lower=True)

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        return self.prior.matrix(a, b, same) - self.whitened(a).T @ self.whitened(b)

    def diagonal(self, x: ArrayLike) -> Array:
        explained = jnp.sum(self.whitened(as_points(x)) ** 2, axis=0)
        return jnp.maximum(self.prior.diagonal(x) - explained, 0)


class _ConditionedMean(eqx.Module):
    prior: Any
    kernel: _Conditioned
    whitened_residual: Array

    def __call__(self, at: Points) -> Array:
        return self.prior(at).reshape(len(at)) + self.whitened_residual @ self.kernel.whitened(at)


def log_bayes_factor_same(
    kernels: Kernel | Sequence[Kernel],
    first: tuple[ArrayLike, ArrayLike],
    second: tuple[ArrayLike, ArrayLike],
    noise: float | tuple[float, float],
    mean: Mean = 0.0,
) -> Array:
    """The evidence that two data sets (x, y) share one function rather than having one each.

    This is log p(D₁, D₂ | one f) − log p(D₁) − log p(D₂). Given several kernels, each of the
    three is averaged over them before the ratio is taken. `noise` is a variance, or one for each
    data set. The two need not have the same x.
    """
    kernels = [kernels] if isinstance(kernels, Kernel) else kernels
    noises = noise if isinstance(noise, tuple | list) else (noise, noise)
    data = [
        (as_points(x), jnp.asarray(y), jnp.full(jnp.shape(y), variance, float))
        for (x, y), variance in zip((first, second), noises, strict=True)
    ]

    def evidence(x: Array, y: Array, variance: Array) -> Array:
        each = jnp.stack([GP(kernel, x, variance, mean).log_prob(y) for kernel in kernels])
        return logsumexp(each) - math.log(len(kernels))

    together = (jnp.concatenate(parts) for parts in zip(*data, strict=True))
    return evidence(*together) - evidence(*data[0]) - evidence(*data[1])
