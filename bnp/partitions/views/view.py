"""One view as a mixture component, so that the samplers of flat mixtures serve it."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from bnp.partitions.component import Columns, Separable
from bnp.sampling import metropolis_on_logs


class View(Columns):
    """A table's columns, of which only those `inside` count towards the likelihood.

    The statistics cover every column, since a column may move to any view that suits it better.
    Each hyperparameter of a part has one value for each of the part's columns.
    """

    parts: tuple[Separable, ...]
    inside: Float[Any, " columns"]

    @classmethod
    def of(cls, parts: list[Separable], widths: list[int]) -> "View":
        """With every column inside, and hyperparameters of its own."""

        def widened(part: Separable, width: int) -> Separable:
            each = [np.full(width, value, float) for value in part.hyperparameters()]
            return eqx.tree_at(lambda p: p.hyperparameters(), part, each)

        return cls(tuple(map(widened, parts, widths)), tuple(widths), np.ones(sum(widths)))

    def _spans(self) -> list[tuple[Separable, int, int]]:
        firsts = np.cumsum([0, *self.widths[:-1]]).tolist()
        return list(zip(self.parts, firsts, self.widths, strict=True))

    def owners(self) -> np.ndarray:
        """The column that each statistic belongs to."""
        return np.concatenate([first + part.owners(width) for part, first, width in self._spans()])

    def log_marginals(self, statistics: Array) -> Float[Array, " columns"]:
        """Each column's log likelihood in one cluster, whether it is inside or not."""
        shares: list[tuple[Any, Array]] = self._shares(statistics)
        return jnp.concatenate([part.log_marginals(own) for part, own in shares])

    def log_marginal(self, statistics: Array) -> Array:
        return jnp.sum(self.log_marginals(statistics) * self.inside)

    def log_predictive(self, predictor: Any, row: Array) -> Array:
        jobs = zip(self.parts, predictor, self._rows(row), self._rows(self.inside), strict=True)
        return sum(jnp.sum(p.log_predictives(own, cells) * on) for p, own, cells, on in jobs)  # type: ignore[return-value]

    def draw(self, statistics: Array, key: Array) -> Array:
        return super().draw(statistics, key) * self.inside[self.owners()]

    def log_likelihoods(self, statistics: Float[Array, "slots statistics"]) -> Array:
        """Each column's log likelihood under a partition."""

        def add(total: Array, own: Array) -> tuple[Array, None]:
            more = jax.lax.cond(own.any(), lambda: self.log_marginals(own), lambda: 0 * total)
            return total + more, None

        return jax.lax.scan(add, jnp.zeros(len(self.inside)), statistics)[0]

    def with_new_hyperparameters(
        self, centre: "View", statistics: Float[Array, "slots statistics"], key: Array
    ) -> tuple["View", Array]:
        """A Metropolis update, and `log_likelihoods`. Each column's statistics are its view's."""
        now, unravel = ravel_pytree(self.hyperparameters())
        columns = [
            first + np.arange(width)
            for part, first, width in self._spans()
            for _ in part.hyperparameters()
        ]

        def rebuilt(values: Array) -> View:
            return eqx.tree_at(lambda view: view.hyperparameters(), self, unravel(values))

        values, scores = metropolis_on_logs(
            lambda values: rebuilt(values).log_likelihoods(statistics),
            *(now, ravel_pytree(centre.hyperparameters())[0], np.concatenate(columns), key),
        )
        return rebuilt(values), scores
