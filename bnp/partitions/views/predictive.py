"""What one column's next cell may be, in each cluster of each draw, in the user's own units."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaln, stdtr

_GRID = 160


@dataclass
class Predictive(ABC):
    """`parameters` (draws, slots, ...) are a component's predictor; `seen` the column's cells."""

    parameters: np.ndarray
    seen: np.ndarray

    @abstractmethod
    def log_density(self, values: np.ndarray) -> np.ndarray:
        """With the shape (draws, slots, values)."""

    @abstractmethod
    def cumulative(self, grid: np.ndarray) -> np.ndarray:
        """P(cell ≤ each point), with the shape (draws, slots, points)."""

    @abstractmethod
    def sample(self, draws: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One cell from each pair of a draw and a slot."""

    def grid(self) -> np.ndarray:
        """Points that are dense where the cells are, and reach far beyond them."""
        low, high = self.seen.min(), self.seen.max()
        beyond = (high - low) * np.geomspace(1e-3, 1e3, 40)
        shares = np.linspace(0, 1, _GRID)
        inside = np.r_[np.quantile(self.seen, shares), low + (high - low) * shares[::2]]
        return np.unique(np.r_[low - beyond, inside, high + beyond])


class StudentT(Predictive):
    """For a real column."""

    def _fields(self) -> tuple[np.ndarray, ...]:
        centre, precision, power, constant = np.moveaxis(self.parameters, -1, 0)
        mean, sd = self.seen.mean(), self.seen.std()
        return mean + sd * centre, precision / sd**2, 2 * power - 1, constant - np.log(sd)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        centre, precision, dof, constant = (field[..., None] for field in self._fields())
        return constant - (dof + 1) / 2 * np.log1p(precision * (values - centre) ** 2)

    def cumulative(self, grid: np.ndarray) -> np.ndarray:
        centre, precision, dof, _ = (field[..., None] for field in self._fields())
        return stdtr(dof, (grid - centre) * np.sqrt(precision * dof))

    def sample(self, draws: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        centre, precision, dof, _ = (field[draws, slots] for field in self._fields())
        # A cluster with no cells in this column can have tails so heavy that draws overflow.
        chi_square = np.maximum(rng.chisquare(dof), 1e-100)
        return centre + rng.standard_normal(len(draws)) / np.sqrt(precision * chi_square)


class NegativeBinomial(Predictive):
    """For a column of counts."""

    def log_density(self, values: np.ndarray) -> np.ndarray:
        shape, rate = self.parameters[..., :1], self.parameters[..., 1:2]
        ways = gammaln(shape + values) - gammaln(shape) - gammaln(values + 1)
        return ways - shape * np.log1p(1 / rate) - values * np.log1p(rate)

    def cumulative(self, grid: np.ndarray) -> np.ndarray:
        shape, rate = self.parameters[..., :1], self.parameters[..., 1:2]
        return betainc(shape, grid + 1, rate / (rate + 1))

    def sample(self, draws: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape, rate, _ = self.parameters[draws, slots].T
        return rng.poisson(np.minimum(rng.gamma(shape) / rate, 1e18)).astype(float)

    def grid(self) -> np.ndarray:
        return np.unique(np.r_[np.arange(30), super().grid().round().clip(0)])


class Levels(Predictive):
    """For a binary or categorical column."""

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self.parameters[..., values.astype(int)]

    def cumulative(self, grid: np.ndarray) -> np.ndarray:
        return np.exp(self.parameters).cumsum(axis=-1)

    def sample(self, draws: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        logs = self.parameters[draws, slots]
        return (logs + rng.gumbel(size=logs.shape)).argmax(axis=1).astype(float)

    def grid(self) -> np.ndarray:
        return np.arange(self.parameters.shape[-1])


BY_TYPE: dict[str, type[Predictive]] = {
    "real": StudentT,
    "count": NegativeBinomial,
    "binary": Levels,
    "categorical": Levels,
}
