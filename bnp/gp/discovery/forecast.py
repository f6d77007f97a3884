"""What an expression, given the data, says of new inputs and of each of its own terms."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.linalg import cho_solve, cholesky, solve_triangular

from bnp.errors import NumericalError
from bnp.gp.discovery import programs, trees
from bnp.gp.discovery.bases import Recipe
from bnp.gp.discovery.evidence import NOISE_FLOOR
from bnp.gp.discovery.pairs import Pairs
from bnp.gp.discovery.programs import Program
from bnp.gp.discovery.trees import Factor, Node
from bnp.runtime import map_on_cores, quickly_compiled

_PAIRS_AT_ONCE = 8192
_CELLS_AT_ONCE = 2**21


def is_noise(term: Sequence[Factor]) -> bool:
    """Whether a term is uncorrelated from one observation to the next."""
    return any(factor.base.recipe.role == "white" for factor in term)


class Conditioned:
    """An expression whose likelihood is finite, given data with a prior mean of zero."""

    def __init__(
        self, recipes: tuple[Recipe, ...], tree: Node, x: np.ndarray, y: np.ndarray
    ) -> None:
        self.recipes, self.x, self.y, self.flat = recipes, x, y, trees.flatten(tree)
        self.noise = [term for term in self.flat.terms if is_noise(term)]
        self.signal = [term for term in self.flat.terms if not is_noise(term)]
        later, earlier = np.tril_indices(len(x))
        covariance = np.diag(self.noise_variance(x))
        covariance[later, earlier] += self._between(self.signal, x[later], x[earlier], False)
        # The likelihood was finite under another order of sums, so allow for rounding error.
        covariance[np.diag_indices(len(x))] *= 1 + len(x) * np.finfo(float).eps
        self._factor = cholesky(covariance, lower=True, overwrite_a=True)
        self._weights = cho_solve((self._factor, True), y)

    def noise_variance(self, at: np.ndarray) -> np.ndarray:
        """What a new observation has beyond the function's variance."""
        return self.prior_variance(self.noise, at) + NOISE_FLOOR * self.y.var()

    def prior_variance(self, terms: list[tuple[Factor, ...]], at: np.ndarray) -> np.ndarray:
        """The variance of a sum of terms at each input, before any data."""
        return self._between(terms, at, at, True)

    def mean(self, terms: list[tuple[Factor, ...]], at: np.ndarray) -> np.ndarray:
        """The posterior mean of a sum of terms that are not noise."""
        return np.concatenate([cross @ self._weights for cross in self._crosses(terms, at)])

    def moments(
        self, terms: list[tuple[Factor, ...]], at: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """That mean, and its variance."""
        means, explained = [], []
        with np.errstate(all="ignore"):  # Callers check for overflow, far from the data.
            for cross in self._crosses(terms, at):
                whitened = solve_triangular(self._factor, cross.T, lower=True, check_finite=False)
                means.append(cross @ self._weights)
                explained.append(np.einsum("ij,ij->j", whitened, whitened))
            left = self.prior_variance(terms, at) - np.concatenate(explained)
        return np.concatenate(means), np.maximum(left, 0)

    def errors_ahead(self, rows: slice) -> np.ndarray:
        """y at these rows of the data, minus its forecast from the rows before them."""
        return self._factor[rows, rows] @ (self._factor[:, rows].T @ self._weights)

    def _crosses(self, terms: list[tuple[Factor, ...]], at: np.ndarray) -> Iterator[np.ndarray]:
        """The covariance of `at` with the data, some rows at a time."""
        for piece in np.array_split(at, -(-len(at) * len(self.x) // _CELLS_AT_ONCE)):
            pairs = np.repeat(piece, len(self.x), axis=0), np.tile(self.x, (len(piece), 1))
            yield self._between(terms, *pairs, False).reshape(len(piece), len(self.x))

    def _between(
        self, terms: list[tuple[Factor, ...]], a: np.ndarray, b: np.ndarray, same: bool
    ) -> np.ndarray:
        program = jax.device_put(programs.program_of(self.flat._replace(terms=terms), self.recipes))
        padding = ((0, 0), (0, -len(a) % _PAIRS_AT_ONCE))
        first, second = (np.pad(side.T, padding, mode="edge") for side in (a, b))
        pieces = (
            np.split(side, side.shape[1] // _PAIRS_AT_ONCE, axis=1) for side in (first, second)
        )
        run = quickly_compiled(_covariances)
        parts = [run(self.recipes, program, *sides, same) for sides in zip(*pieces, strict=True)]
        return np.concatenate(parts)[: len(a)]


class Drift(NamedTuple):
    """An expression that takes this share of the weight outside the range of the data."""

    weight: float
    tree: Node


class Mixture(NamedTuple):
    """Weighted expressions, and the data that they are given."""

    recipes: tuple[Recipe, ...]
    members: Sequence[tuple[float, Node]]
    x: np.ndarray
    y: np.ndarray
    drift: Drift | None = None

    def moments(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The function's mean and variance, with the spread between members, and the noise's."""

        def one(tree: Node) -> tuple[np.ndarray, ...]:
            given = Conditioned(self.recipes, tree, self.x, self.y)
            return *given.moments(given.signal, at), given.noise_variance(at)

        shares, members = zip(*self.members, strict=True)
        weights = np.outer(shares, np.ones(len(at))) / sum(shares)
        outside = np.maximum(self.x.min() - at[:, 0], at[:, 0] - self.x.max())
        if self.drift and outside.max() > 0:
            # It comes in over one mean step, so that the forecast does not jump at the edge.
            share = self.drift.weight * np.clip(outside * (len(self.x) - 1) / np.ptp(self.x), 0, 1)
            weights, members = (
                np.vstack([weights * (1 - share), share]),
                (*members, self.drift.tree),
            )
        means, variances, noises = np.stack(map_on_cores(one, members, "Forecasting"), axis=1)
        with np.errstate(all="ignore"):
            if len(members) > len(shares):
                # The rival takes every step or burst for drift, so only its mean is heeded.
                for own in (variances, noises):
                    own[-1] = np.average(own[:-1], axis=0, weights=shares)
            mean = np.sum(weights * means, axis=0)
            spreads = np.sum(weights * [variances + (means - mean) ** 2, noises], axis=1)
            found = mean, spreads[0], spreads[1]
        if not np.isfinite(found).all():
            raise NumericalError("The forecast overflows: some inputs are too far from the data.")
        return found


def _covariances(
    recipes: tuple[Recipe, ...], program: Program, first: Array, second: Array, same: bool
) -> Array:
    size = first.shape[1]
    pairs = Pairs(jnp.hstack([first, second]), first, second, jnp.full(size, same, first.dtype))
    values = programs.parameter_values(program, program.numbers[0])

    def add(position: Array, total: Array) -> Array:
        reach = programs.row(program.groups, position)
        core, envelope = programs.group(recipes, program, values, reach, pairs, jnp.ones(2 * size))
        return total + core * envelope[:size] * envelope[size:]

    return jax.lax.fori_loop(jnp.int32(0), programs.count(program.groups), add, jnp.zeros(size))
