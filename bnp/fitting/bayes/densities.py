"""A posterior in coordinates that a sampler can roam; pure JAX.

A point has a `top` that everyone shares, and a row of `own` coefficients for each person. A guide
maps a flat vector x onto points. Fitting the guide so that x is standard normal is variational
inference, and NUTS then finds x easy to sample. Whatever the guide, the posterior is exact.
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from bnp.fitting.bayes.link import Link
from bnp.fitting.likelihood import score
from bnp.fitting.model import Model
from bnp.fitting.parameters import Layout
from bnp.fitting.people import Trials


class Point(NamedTuple):
    """The population's coefficients and then the logs of its SDs; and each person's."""

    top: Float[Any, " top"]
    own: Float[Any, "person own"]


class Guide(NamedTuple):
    """A Gaussian, by its mean and lower factor with a log diagonal; and for a hierarchy, a
    Gaussian stand-in for each person's likelihood, by its peak and a root of its precision."""

    mean: Any
    factor: Any
    peaks: Any = None
    roots: Any = None

    def gaussian(self, x: Array) -> tuple[Array, Array]:
        """The point for standard normal x, and the log determinant of that map."""
        diagonal = self.factor.diagonal()
        return self.mean + jnp.exp(diagonal) * (x + jnp.tril(self.factor, -1) @ x), diagonal.sum()


class Density(eqx.Module):
    """`held` has the shape (person, entry), with NaN for what is estimated."""

    model: Model
    layout: Layout = eqx.field(static=True)
    link: Link
    held: Any
    trials: Trials

    @abstractmethod
    def place(self, guide: Guide, x: Array) -> tuple[Point, Array]:
        """The point of x, and the log determinant of that map."""

    @abstractmethod
    def shifted(self, guide: Guide, x: Array, top: Array, change: Array) -> Array:
        """The x whose point has the same top, and its people's coefficients moved by `change`."""

    @abstractmethod
    def moments(self, top: Array) -> tuple[Float[Array, "person own"], Float[Array, " own"]]:
        """The prior mean and SD of each person's coefficients, or roughly those."""

    @abstractmethod
    def log_prior(self, point: Point) -> tuple[Array, Float[Array, " person"]]:
        """Of the top, and of each person's coefficients given it, up to a constant."""

    @abstractmethod
    def coordinates(self, own: Array) -> Float[Array, "... person entry"]:
        """η."""

    def values(self, own: Array) -> Float[Array, "... person entry"]:
        """The parameters."""
        return jnp.where(jnp.isnan(self.held), self.link.values(self.coordinates(own)), self.held)

    def log_fit(self, own: Array) -> Float[Array, " person"]:
        """The log likelihood of each row of coefficients, of which pooled people have one."""
        by_unit = score(self.model, self.layout, self.values(own), self.trials)[0]
        total = by_unit.reshape(len(own), -1).sum(axis=1)
        return jnp.where(jnp.isnan(total), -jnp.inf, total)

    def potential(self, guide: Guide, x: Array) -> Array:
        """Minus the log density of x."""
        point, log_volume = self.place(guide, x)
        top, each = self.log_prior(point)
        return -(top + each.sum() + self.log_fit(point.own).sum() + log_volume)

    def _log_link_prior(self, coordinates: Array) -> Float[Array, " entry"]:
        own = self.layout.log_prior(self.model, self.link.values(coordinates))
        return own + self.link.log_slope(coordinates)


class Single(Density):
    """One set of parameters. A held entry is N(0, 1), so that one program serves everyone."""

    def place(self, guide: Guide, x: Array) -> tuple[Point, Array]:
        own, log_volume = guide.gaussian(x)
        return Point(jnp.zeros(0), own[None]), log_volume

    def shifted(self, guide: Guide, x: Array, top: Array, change: Array) -> Array:
        lower = jnp.eye(len(x)) + jnp.tril(guide.factor, -1)
        return x + _solve(lower[None], change / jnp.exp(guide.factor.diagonal()))[0]

    def moments(self, top: Array) -> tuple[Array, Array]:
        return jnp.zeros(self.held.shape), jnp.full(self.held.shape[1], 1.3)

    def log_prior(self, point: Point) -> tuple[Array, Array]:
        each = jnp.where(
            jnp.isnan(self.held), self._log_link_prior(point.own[0]), -0.5 * point.own**2
        )
        return jnp.zeros(()), each.sum(axis=1)

    def coordinates(self, own: Array) -> Array:
        return own


class Hierarchy(Density):
    """The regression of `population`. An intercept has the model's own prior, through the link;
    an effect is N(0, 1), and an SD half-normal with scale 1.

    Attributes:
        intercepts: For each term, one-hot for its entry if it is an intercept, and else zero.
    """

    loadings: Float[Any, "entry own"]
    predictors: Float[Any, "person own term"]
    intercepts: Float[Any, "term entry"]

    def moments(self, top: Array) -> tuple[Array, Array]:
        terms = len(self.intercepts)
        return self.predictors @ top[:terms], jnp.exp(top[terms:])

    def place(self, guide: Guide, x: Array) -> tuple[Point, Array]:
        """Non-centred: r = mean + SD × z, where z is whitened by the person's own evidence.

        With no evidence z is x itself. With much, r follows x and hardly the population.
        """
        top, log_volume = guide.gaussian(x[: len(guide.mean)])
        mean, sd = self.moments(top)
        scaled, factor = _sharpened(guide, sd)
        misses = jnp.sum(guide.roots * (guide.peaks - mean)[..., None], axis=1)
        pull = _solve(factor, jnp.sum(scaled * misses[:, None], axis=-1))
        shifted = pull + x[len(top) :].reshape(mean.shape)
        z = _solve(factor.mT[:, ::-1, ::-1], shifted[:, ::-1])[:, ::-1]
        log_volume += jnp.log(sd / factor.diagonal(axis1=1, axis2=2)).sum()
        return Point(top, mean + sd * z), log_volume

    def shifted(self, guide: Guide, x: Array, top: Array, change: Array) -> Array:
        sd = self.moments(top)[1]
        whitened = jnp.sum(_sharpened(guide, sd)[1] * (change / sd)[..., None], axis=1)
        return x.at[len(top) :].add(whitened.ravel())

    def log_prior(self, point: Point) -> tuple[Array, Array]:
        (mean, sd), b = self.moments(point.top), point.top[: len(self.intercepts)]
        intercepts = self.intercepts @ self._log_link_prior(b @ self.intercepts)
        top = jnp.where(self.intercepts.any(axis=1), intercepts, -0.5 * b**2).sum()
        top += jnp.sum(jnp.log(sd) - 0.5 * sd**2)
        return top, jnp.sum(-0.5 * ((point.own - mean) / sd) ** 2 - jnp.log(sd), axis=1)

    def coordinates(self, own: Array) -> Array:
        return own @ self.loadings.T


def _sharpened(guide: Guide, sd: Array) -> tuple[Array, Array]:
    """For z: a root of the precision of each person's evidence, and a factor of the whole."""
    scaled = sd[:, None] * guide.roots
    precision = jnp.eye(len(sd)) + jnp.sum(scaled[:, :, None] * scaled[:, None], axis=-1)
    return scaled, small_cholesky(precision)


def small_cholesky(matrices: Float[Array, "person k k"]) -> Array:
    """Many tiny factors at once. LAPACK takes them singly, and can deadlock among threads."""

    def column(rest: Array, k: Array) -> tuple[Array, Array]:
        own = rest[:, k] * jax.lax.rsqrt(rest[:, k, k, None]) * (jnp.arange(rest.shape[1]) >= k)
        return rest - own[:, :, None] * own[:, None], own

    return jnp.moveaxis(jax.lax.scan(column, matrices, jnp.arange(matrices.shape[1]))[1], 0, -1)


def _solve(lower: Float[Array, "person k k"], right: Float[Array, "person k"]) -> Array:
    def step(rest: Array, k: Array) -> tuple[Array, Array]:
        own = rest[:, k] / lower[:, k, k]
        return rest - own[:, None] * lower[:, :, k], own

    return jax.lax.scan(step, right, jnp.arange(right.shape[1]))[1].T
