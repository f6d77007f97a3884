"""What a mixture needs to know of the rows in one cluster."""

from itertools import accumulate
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


class Component(eqx.Module):
    """A likelihood for rows, with a conjugate prior on its parameters θ.

    log p(row | θ) = η(θ) · statistics(row) + log_base(row). A subclass needs `statistics` and
    `log_marginal`, and `draw` for the blocked sampler. Every method is pure JAX, on one row or
    one cluster. A missing cell is NaN.
    """

    column_type: ClassVar[str] = "real"
    """What `for_columns` is given: `real` columns standardised, or `binary`, `categorical` or
    `count` ones as whole numbers from 0."""

    @classmethod
    def for_columns(cls, values: np.ndarray) -> "Component":
        """The component with a prior that suits these rows."""
        return cls()

    def hyperparameters(self) -> list[Any]:
        """The positive fields that samplers infer, each with a log-normal prior about its value."""
        return []

    def statistics(self, row: Float[Array, " columns"]) -> Float[Array, " statistics"]:
        """Numbers that add up over a cluster's rows. A missing cell adds nothing."""
        raise NotImplementedError

    def log_marginal(self, statistics: Float[Array, " statistics"]) -> Float[Array, ""]:
        """log ∫ exp(η(θ) · statistics) p(θ) dθ, which is 0 for an empty cluster."""
        raise NotImplementedError

    def draw(self, statistics: Array, key: Array) -> Float[Array, " statistics"]:
        """η(θ), for θ drawn from its posterior."""
        raise NotImplementedError

    def log_base(self, row: Array) -> Array:
        """The part of a row's log likelihood that no parameter changes."""
        return jnp.zeros(())

    def predictor(self, statistics: Array) -> Any:
        """Whatever `log_predictive` can work out before it sees a row."""
        return statistics, self.log_marginal(statistics)

    def log_predictive(self, predictor: Any, row: Array) -> Array:
        """log p(the row's observed cells | a cluster's rows), without `log_base`."""
        statistics, log_marginal = predictor
        return self.log_marginal(statistics + self.statistics(row)) - log_marginal

    @property
    def fills(self) -> bool:
        """Whether `statistics` needs whole rows, so that samplers must call `fill`."""
        return False

    def fill(self, predictor: Any, row: Array, key: Array) -> Array:
        """The row with its missing cells drawn from the cluster's predictive distribution."""
        return row


class Separable(Component):
    """A component whose columns are independent within a cluster, and can be scored one by one."""

    def log_marginals(self, statistics: Array) -> Float[Array, " columns"]:
        """Each column's term of `log_marginal`."""
        raise NotImplementedError

    def log_predictives(self, predictor: Any, row: Array) -> Float[Array, " columns"]:
        """Each column's term of `log_predictive`."""
        raise NotImplementedError

    def owners(self, width: int) -> np.ndarray:
        """The column that each statistic belongs to, for rows of this width."""
        raise NotImplementedError

    def log_marginal(self, statistics: Array) -> Array:
        return self.log_marginals(statistics).sum()

    def log_predictive(self, predictor: Any, row: Array) -> Array:
        return self.log_predictives(predictor, row).sum()


class Columns(Component):
    """Independent components side by side, each on the next of `widths` columns."""

    parts: tuple[Component, ...]
    widths: tuple[int, ...] = eqx.field(static=True)

    def _rows(self, row: Array) -> list[Array]:
        return jnp.split(row, list(accumulate(self.widths))[:-1])

    def _shares(self, statistics: Array) -> list[tuple[Component, Array]]:
        sizes = [
            jax.eval_shape(part.statistics, jnp.zeros(width)).size
            for part, width in zip(self.parts, self.widths, strict=True)
        ]
        shares = jnp.split(statistics, list(accumulate(sizes))[:-1])
        return list(zip(self.parts, shares, strict=True))

    def hyperparameters(self) -> list[Any]:
        return [field for part in self.parts for field in part.hyperparameters()]

    def statistics(self, row: Array) -> Array:
        cells = zip(self.parts, self._rows(row), strict=True)
        return jnp.concatenate([part.statistics(own) for part, own in cells])

    def log_marginal(self, statistics: Array) -> Array:
        return jnp.stack([part.log_marginal(own) for part, own in self._shares(statistics)]).sum()

    def draw(self, statistics: Array, key: Array) -> Array:
        jobs = zip(self._shares(statistics), jax.random.split(key, len(self.parts)), strict=True)
        return jnp.concatenate([part.draw(own, own_key) for (part, own), own_key in jobs])

    def log_base(self, row: Array) -> Array:
        cells = zip(self.parts, self._rows(row), strict=True)
        return jnp.stack([part.log_base(own) for part, own in cells]).sum()

    def predictor(self, statistics: Array) -> Any:
        return [part.predictor(own) for part, own in self._shares(statistics)]

    def log_predictive(self, predictor: Any, row: Array) -> Array:
        jobs = zip(self.parts, predictor, self._rows(row), strict=True)
        return jnp.stack([part.log_predictive(own, cells) for part, own, cells in jobs]).sum()

    @property
    def fills(self) -> bool:
        return any(part.fills for part in self.parts)

    def fill(self, predictor: Any, row: Array, key: Array) -> Array:
        keys = jax.random.split(key, len(self.parts))
        jobs = zip(self.parts, predictor, self._rows(row), keys, strict=True)
        return jnp.concatenate([part.fill(*arguments) for part, *arguments in jobs])
