"""Conjugate components for columns of real numbers."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import cholesky
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import gammaln
from jaxtyping import Array, Float

from bnp.partitions.component import Component, Separable
from bnp.sampling import log_gamma_draws

_LOG_PI, _LOG_2PI = math.log(math.pi), math.log(2 * math.pi)


class _Normal(Component):
    """A variance is worth `dof` rows of variance `scale`, and a mean `strength` rows at `mean`."""

    mean: Float[Any, "..."] = 0.0
    scale: Float[Any, "..."] = 1.0
    strength: Float[Any, "..."] = 1.0
    dof: Float[Any, "..."] = 3.0

    def hyperparameters(self) -> list[Any]:
        return [self.scale, self.strength, self.dof]


class DiagonalGaussian(_Normal, Separable):
    """Independent columns, each with σ² ~ Scaled-Inv-χ²(dof, scale), μ ~ N(mean, σ² / strength)."""

    @classmethod
    def for_columns(cls, values: np.ndarray) -> "DiagonalGaussian":
        width = values.shape[1]
        return cls(scale=np.full(width if width <= 30 else (), 0.3), strength=0.3)

    def statistics(self, row: Array) -> Array:
        centred = jnp.nan_to_num(row - self.mean)
        return jnp.concatenate([~jnp.isnan(row), centred, centred**2])

    def _posterior(self, statistics: Array) -> tuple[Array, Array, Array, Array]:
        count, total, squares = statistics.reshape(3, -1)
        strength = self.strength + count
        spread = self.dof * self.scale + jnp.maximum(squares - total**2 / strength, 0)
        return total / strength, strength, self.dof + count, spread

    def owners(self, width: int) -> np.ndarray:
        return np.tile(np.arange(width), 3)

    def log_marginals(self, statistics: Array) -> Array:
        def log_normaliser(of: Array) -> Array:
            _, strength, dof, spread = self._posterior(of)
            logs = jnp.log(strength) + dof * (jnp.log(spread) + _LOG_PI)
            return gammaln(dof / 2) - logs / 2

        return log_normaliser(statistics) - log_normaliser(jnp.zeros_like(statistics))

    def predictor(self, statistics: Array) -> Array:
        centre, strength, dof, spread = self._posterior(statistics)
        precision = strength / (spread * (strength + 1))
        constant = gammaln((dof + 1) / 2) - gammaln(dof / 2) + (jnp.log(precision) - _LOG_PI) / 2
        return jnp.stack([self.mean + centre, precision, (dof + 1) / 2, constant])

    def log_predictives(self, predictor: Array, row: Array) -> Array:
        centre, precision, power, constant = predictor
        each = constant - power * jnp.log1p(precision * (jnp.nan_to_num(row) - centre) ** 2)
        return each * ~jnp.isnan(row)

    def draw(self, statistics: Array, key: Array) -> Array:
        centre, strength, dof, spread = self._posterior(statistics)
        for_variance, for_mean = jax.random.split(key)
        precision = 2 * jnp.exp(log_gamma_draws(for_variance, dof / 2)) / spread
        mean = centre + jax.random.normal(for_mean, centre.shape) / jnp.sqrt(strength * precision)
        constant = (jnp.log(precision) - _LOG_2PI - precision * mean**2) / 2
        return jnp.concatenate([constant, precision * mean, -precision / 2])


class _StudentT(NamedTuple):
    """The density is proportional to (1 + (x − centre)ᵀ precision (x − centre))^(−(dof + d)/2)."""

    centre: Array
    precision: Array
    log_determinant: Array
    dof: Array


class FullGaussian(_Normal):
    """Σ ~ Inverse-Wishart(dof + d − 1, dof diag(scale)), and μ ~ N(mean, Σ / strength).

    Each column alone then has the prior of `DiagonalGaussian`. Samplers draw missing cells, so
    say `gaps=False` to spare them that where there are none.
    """

    gaps: bool = eqx.field(default=True, static=True)

    @classmethod
    def for_columns(cls, values: np.ndarray) -> "FullGaussian":
        scale = np.full(values.shape[1], 0.3)
        return cls(scale=scale, strength=0.3, gaps=bool(np.isnan(values).any()))

    @property
    def fills(self) -> bool:
        return self.gaps

    def statistics(self, row: Array) -> Array:
        """The lower triangle of (1, x)(1, x)ᵀ."""
        extended = jnp.concatenate([jnp.ones(1), row - self.mean])
        later, earlier = np.tril_indices(len(extended))
        return extended[later] * extended[earlier]

    def _factor(self, statistics: Array) -> Array:
        """The Cholesky factor of prior plus data: √κ, then √κ μ beside the factor of Ψ."""
        places = _places(len(statistics))
        spread = self.dof * self.scale * jnp.ones(len(places) - 1)
        total = statistics[places] + jnp.diag(jnp.append(self.strength, spread))
        return cholesky(total, symmetrize_input=False)

    def log_marginal(self, statistics: Array) -> Array:
        logs, count = jnp.log(self._factor(statistics).diagonal()), statistics[0]
        d = len(logs) - 1
        shapes = (self.dof + jnp.arange(d)) / 2
        after, before = gammaln(jnp.stack([shapes + count / 2, shapes])).sum(axis=1)
        prior_spread = jnp.sum(jnp.log(self.dof * self.scale) * jnp.ones(d)) * shapes[-1]
        spread = prior_spread - (2 * shapes[-1] + count) * logs[1:].sum()
        return (
            after - before + spread + d * ((jnp.log(self.strength) - count * _LOG_PI) / 2 - logs[0])
        )

    def predictor(self, statistics: Array) -> _StudentT:
        factor, count = self._factor(statistics), statistics[0]
        d, shrink = len(factor) - 1, (self.strength + count) / (self.strength + count + 1)
        inverse = solve_triangular(factor[1:, 1:], jnp.eye(d), lower=True)
        log_determinant = d * jnp.log(shrink) - 2 * jnp.log(factor.diagonal()[1:]).sum()
        centre = self.mean + factor[1:, 0] / factor[0, 0]
        return _StudentT(centre, shrink * inverse.T @ inverse, log_determinant, self.dof + count)

    def log_predictive(self, predictor: _StudentT, row: Array) -> Array:
        missing = jnp.isnan(row) if self.gaps else np.zeros(len(row), bool)
        offset = jnp.where(missing, 0, row - predictor.centre)
        pull = jnp.sum(predictor.precision * offset, axis=1)
        state = (missing, predictor.precision, pull, jnp.sum(pull * offset), 0.0)
        if self.gaps:
            state = jax.lax.while_loop(lambda state: state[0].any(), _sum_out_a_cell, state)
        *_, distance, log_pivots = state
        seen, half_dof = (~missing).sum() / 2, predictor.dof / 2
        constant = gammaln(half_dof + seen) - gammaln(half_dof) - seen * _LOG_PI
        spread = (predictor.log_determinant - log_pivots) / 2
        return constant + spread - (half_dof + seen) * jnp.log1p(jnp.maximum(distance, 0))

    def fill(self, predictor: _StudentT, row: Array, key: Array) -> Array:
        if not self.gaps:
            return row
        missing = jnp.isnan(row)
        offset = jnp.where(missing, 0, row - predictor.centre)
        pull = predictor.precision @ offset
        among = jnp.where(jnp.outer(missing, missing), predictor.precision, jnp.eye(len(row)))
        factor = cholesky(among)
        shift = cho_solve((factor, True), pull * missing)
        for_size, for_direction = jax.random.split(key)
        chi_square = 2 * jax.random.gamma(for_size, (predictor.dof + (~missing).sum()) / 2)
        size = jnp.sqrt((1 + jnp.maximum(pull @ (offset - shift), 0)) / chi_square)
        noise = solve_triangular(factor.T, jax.random.normal(for_direction, row.shape))
        return jnp.where(missing, predictor.centre - shift + size * noise, row)

    def draw(self, statistics: Array, key: Array) -> Array:
        """By Bartlett's decomposition, as the matrix R for which R (1, x) is standard normal."""
        factor = self._factor(statistics)
        d = len(factor) - 1
        for_diagonal, for_rest = jax.random.split(key)
        squares = 2 * jax.random.gamma(for_diagonal, (self.dof + statistics[0] + jnp.arange(d)) / 2)
        bartlett = jnp.tril(jax.random.normal(for_rest, (d, d + 1)))
        bartlett += jnp.sqrt(squares)[:, None] * jnp.eye(d, d + 1, 1)
        whitening = solve_triangular(factor.T, bartlett.T).T
        constant = jnp.sum(jnp.log(squares) - _LOG_2PI) / 2 - jnp.log(factor.diagonal()[1:]).sum()
        later, earlier = np.tril_indices(d + 1)
        quadratic = (whitening.T @ whitening)[later, earlier] * np.where(later == earlier, 0.5, 1)
        return constant * (later == 0) - quadratic


def _places(size: int) -> np.ndarray:
    """For each cell of a symmetric matrix, its place among the `size` of the lower triangle."""
    steps = np.arange(math.isqrt(2 * size))
    later, earlier = np.maximum.outer(steps, steps), np.minimum.outer(steps, steps)
    return later * (later + 1) // 2 + earlier


def _sum_out_a_cell(state: tuple) -> tuple:
    """One step of Gaussian elimination on the precision, which leaves that of the other cells."""
    missing, precision, pull, distance, log_pivots = state
    cell = jnp.argmax(missing)
    column = precision[cell]
    ratios = column / column[cell]
    return (
        missing.at[cell].set(False),
        precision - jnp.outer(ratios, column),
        pull - ratios * pull[cell],
        distance - pull[cell] ** 2 / column[cell],
        log_pivots + jnp.log(column[cell]),
    )
