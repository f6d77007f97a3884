"""Conjugate components for columns of yes and no, of categories and of counts."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Float

from bnp.partitions.component import Separable
from bnp.sampling import log_gamma_draws


class _Dirichlet(Separable):
    """Each statistic counts one level of one column."""

    strength: Float[Any, "..."] = eqx.field(default=1.0, kw_only=True)

    def _pseudo_counts(self, size: int) -> Array:
        raise NotImplementedError

    def _totals(self, by_level: Array) -> Array:
        raise NotImplementedError

    def _by_level(self, by_column: Array) -> Array:
        raise NotImplementedError

    def hyperparameters(self) -> list[Any]:
        return [self.strength]

    def log_marginals(self, statistics: Array) -> Array:
        def log_beta(counts: Array) -> Array:
            return self._totals(gammaln(counts)) - gammaln(self._totals(counts))

        prior = self._pseudo_counts(len(statistics))
        return log_beta(prior + statistics) - log_beta(prior)

    def predictor(self, statistics: Array) -> Array:
        """The log probability of each level of each column in the cluster's next row."""
        counts = self._pseudo_counts(len(statistics)) + statistics
        return jnp.log(counts / self._by_level(self._totals(counts)))

    def draw(self, statistics: Array, key: Array) -> Array:
        logs = log_gamma_draws(key, self._pseudo_counts(len(statistics)) + statistics)
        totals = self._totals(jnp.exp(logs)) + jnp.finfo(logs.dtype).tiny
        return logs - self._by_level(jnp.log(totals))


class Bernoulli(_Dirichlet):
    """Columns of 0 and 1. In a cluster, each has a probability θ ~ Beta(strength a, strength b).

    The statistics are each column's count of ones, and then its count of zeros.
    """

    column_type: ClassVar[str] = "binary"

    a: Float[Any, "..."] = 1.0
    b: Float[Any, "..."] = 1.0

    @classmethod
    def for_columns(cls, values: np.ndarray) -> "Bernoulli":
        ones, zeros = (values == 1).sum(axis=0) + 1, (values == 0).sum(axis=0) + 1
        return cls(2 * ones / (ones + zeros), 2 * zeros / (ones + zeros))

    def statistics(self, row: Array) -> Array:
        return jnp.concatenate([row == 1, row == 0]).astype(float)

    def _pseudo_counts(self, size: int) -> Array:
        halves = [jnp.broadcast_to(self.strength * half, size // 2) for half in (self.a, self.b)]
        return jnp.concatenate(halves, dtype=float)

    def log_predictives(self, predictor: Array, row: Array) -> Array:
        return self._totals(predictor * self.statistics(row))

    def owners(self, width: int) -> np.ndarray:
        return np.tile(np.arange(width), 2)

    def _totals(self, by_level: Array) -> Array:
        return by_level.reshape(2, -1).sum(axis=0)

    def _by_level(self, by_column: Array) -> Array:
        return jnp.tile(by_column, 2)


class Categorical(_Dirichlet):
    """Columns with `levels` values each, from 0, and probabilities ~ Dirichlet(strength weights).

    The statistics, and `weights` if they differ, run through each column's levels in turn.
    """

    column_type: ClassVar[str] = "categorical"

    levels: tuple[int, ...] = eqx.field(static=True)
    weights: Float[Any, "..."] = 1.0

    @classmethod
    def for_columns(cls, values: np.ndarray) -> "Categorical":
        counts = [np.bincount(column[~np.isnan(column)].astype(int)) + 1 for column in values.T]
        return cls(tuple(map(len, counts)), np.concatenate([2 * c / c.sum() for c in counts]))

    def owners(self, width: int) -> np.ndarray:
        return np.repeat(np.arange(width), self.levels)

    def log_predictives(self, predictor: Array, row: Array) -> Array:
        firsts = np.cumsum([0, *self.levels[:-1]])
        return jnp.where(row >= 0, predictor[firsts + jnp.nan_to_num(row).astype(int)], 0)

    def statistics(self, row: Array) -> Array:
        values = np.concatenate([np.arange(size) for size in self.levels])
        return (self._by_level(row) == values).astype(float)

    def _pseudo_counts(self, size: int) -> Array:
        return self._by_level(self.strength * jnp.ones(len(self.levels))) * self.weights

    def _totals(self, by_level: Array) -> Array:
        width = len(self.levels)
        return jax.ops.segment_sum(by_level, self.owners(width), width, True)

    def _by_level(self, by_column: Array) -> Array:
        return by_column[self.owners(len(self.levels))]


class Poisson(Separable):
    """Columns of counts. In a cluster, each has a rate λ ~ Gamma(shape, shape / mean)."""

    column_type: ClassVar[str] = "count"

    mean: Float[Any, "..."] = 1.0
    shape: Float[Any, "..."] = 1.0

    @classmethod
    def for_columns(cls, values: np.ndarray) -> "Poisson":
        return cls(np.nanmean(values, axis=0))

    def hyperparameters(self) -> list[Any]:
        return [self.shape]

    def statistics(self, row: Array) -> Array:
        return jnp.concatenate([jnp.nan_to_num(row), ~jnp.isnan(row)], dtype=float)

    def log_base(self, row: Array) -> Array:
        return -gammaln(jnp.nan_to_num(row) + 1.0).sum()

    def _posterior(self, statistics: Array) -> tuple[Array, Array]:
        events, cells = statistics.reshape(2, -1)
        return self.shape + events, jnp.divide(self.shape, self.mean) + cells

    def owners(self, width: int) -> np.ndarray:
        return np.tile(np.arange(width), 2)

    def log_marginals(self, statistics: Array) -> Array:
        prior = self._posterior(jnp.zeros_like(statistics))
        return _log_normaliser(*self._posterior(statistics)) - _log_normaliser(*prior)

    def predictor(self, statistics: Array) -> Array:
        """Each rate's posterior shape and rate, and their log normaliser."""
        posterior = self._posterior(statistics)
        return jnp.stack([*posterior, _log_normaliser(*posterior)])

    def log_predictives(self, predictor: Array, row: Array) -> Array:
        shape, rate, before = predictor
        after = _log_normaliser(shape + jnp.nan_to_num(row), rate + 1)
        return (after - before) * ~jnp.isnan(row)

    def draw(self, statistics: Array, key: Array) -> Array:
        shape, rate = self._posterior(statistics)
        logs = log_gamma_draws(key, shape) - jnp.log(rate)
        return jnp.concatenate([logs, -jnp.exp(logs)])


def _log_normaliser(shape: Array, rate: Array) -> Array:
    return gammaln(shape) - shape * jnp.log(rate)
