"""Starting values for new parameters, read from what the present model fails to explain."""

import numpy as np

from bnp.gp.discovery import trees
from bnp.gp.discovery.bases import Base
from bnp.gp.discovery.trees import Node
from bnp.gp.spectrum import peak_periods, periodogram


class Starts:
    """`count` starts for each base kernel, given the data and a model's precision K⁻¹.

    Periods and changepoints start where they would gain most. The other parameters are spread
    evenly over the middle of their priors, unless the kernel's own `starts` says otherwise.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        precision: np.ndarray,
        spacings: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        weights = precision @ y
        self.count, self._rng = count, rng
        self._made: dict[Base, np.ndarray] = {}
        self._periods = [
            _likely_periods(*periodogram(column, weights, spacing, precision), count)
            for column, spacing in zip(x.T, spacings, strict=True)
        ]
        self._changes = [_likely_changes(column, weights, precision, count) for column in x.T]

    def of(self, template: Node) -> list[Node]:
        """The expression with its NaN coordinates filled in each way."""
        nodes = trees.holders(template)
        u = np.concatenate([node.u for node in nodes])
        if not np.isnan(u).any():
            return [template]
        each = np.hstack([self._for(node.base) for node in nodes])
        return [trees.with_coordinates(template, np.where(np.isnan(u), own, u)) for own in each]

    def _for(self, base: Base) -> np.ndarray:
        if base not in self._made:
            size, column = base.recipe.size, base.column or 0
            strata = self._rng.permuted(np.tile(np.arange(self.count), (size, 1)), axis=1).T
            shares = (strata + self._rng.uniform(0.2, 0.8, strata.shape)) / self.count
            made = []
            for number, share in enumerate(shares):
                u = _start(base, share, self._periods[column][number, None, None], self._rng)
                if base.name in ("Cycle", "Periodic"):
                    u = base.with_values(u, {"lengthscale": (1.5, 0.8)[number % 2]})
                if base.recipe.role == "gate":
                    u = base.with_values(u, {"location": self._changes[column][number]})
                made.append(u)
            self._made[base] = np.array(made)
        return self._made[base]


def blind_start(tree: Node, rng: np.random.Generator) -> Node:
    """A random start for a whole expression, with periods from the data's own spectrum."""
    parts = []
    for base in (node.base for node in trees.holders(tree)):
        parts.append(_start(base, rng.uniform(size=base.recipe.size), base.scales.periods, rng))
        if base.variance is not None:
            parts[-1][base.variance] = base.neutral - rng.uniform(0, 2) - 2 * (base.name == "White")
    return trees.with_coordinates(tree, np.concatenate(parts))


def _start(
    base: Base, shares: np.ndarray, periods: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    suggested = base.recipe.template.starts(base.scales._replace(periods=periods), rng)
    return base.with_values(base.quantile(0.1 + 0.7 * shares), suggested)


def _likely_periods(frequencies: np.ndarray, power: np.ndarray, count: int) -> np.ndarray:
    """The best periods for a sinusoid and, in turn, for a pattern with four harmonics."""
    gains = np.maximum(power, 1) - np.log(np.maximum(power, 1)) - 1
    harmonics = sum(np.interp(h * frequencies, frequencies, gains, right=0) for h in range(1, 5))
    twice = frequencies >= 1.9 * frequencies[0]
    ranked = [peak_periods(frequencies, p * twice, count) for p in (power, harmonics + gains / 5)]
    chosen: list[float] = []
    for number in range(count):
        options = ranked[number % 2]
        unlike = (
            p for p in options if all(abs(1 / p - 1 / q) > frequencies[0] / 2 for q in chosen)
        )
        chosen.append(next(unlike, options[0]))
    return np.array(chosen)


def _likely_changes(
    x: np.ndarray, weights: np.ndarray, precision: np.ndarray, count: int
) -> np.ndarray:
    """Places where a step in the level, and in turn one in the variance, would gain most."""
    order, n = np.argsort(x, kind="stable"), len(x)
    x, before = x[order], np.arange(1, n)
    corner = precision[np.ix_(order, order)].cumsum(axis=0).cumsum(axis=1).diagonal()
    level = np.cumsum(weights[order])[:-1] ** 2 / np.maximum(corner[:-1], 1e-300)
    squares = np.cumsum((weights**2 / precision.diagonal())[order] + 1e-12)
    early, late = squares[:-1] / before, (squares[-1] - squares[:-1]) / (n - before)
    spread = -before * np.log(early) - (n - before) * np.log(late)

    between = (x[1:] + x[:-1]) / 2
    place = (between - x[0]) / np.ptp(x)
    open_, chosen = (np.diff(x) > 0) & (np.abs(place - 0.5) < 0.45), []
    for number in range(count):
        best = np.argmax(np.where(open_, (level, spread)[number % 2], -np.inf))
        chosen.append(between[best])
        open_ &= np.abs(place - place[best]) > 0.03
    return np.array(chosen)
