"""A smooth map from the whole real line onto each parameter's range."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.fitting.model import Model
from bnp.fitting.parameters import Layout
from bnp.optimize import Box, coordinates_in
from bnp.runtime import seed_for

_PRIOR_DRAWS = 4000


class Link(Box):
    """θ = g(centre + scale × η), where the prior of η has median 0 and the quartiles of N(0, 1).

    g is the logistic function onto an interval, on a log scale if that is positive; the
    exponential onto a half line; and otherwise the identity.
    """

    centre: Any

    @classmethod
    def of(cls, model: Model, layout: Layout, bounds: Box) -> "Link":
        """From draws of the priors. All entries of one parameter share a link."""
        plain = cls(bounds.lower, bounds.upper, 1.0, 0.0)
        draws = layout.draw(model, seed_for("link"), _PRIOR_DRAWS)
        low, centre, high = np.quantile(coordinates_in(plain, draws), [0.25, 0.5, 0.75], axis=0)
        first = [layout.owners.index(name) for name in layout.owners]
        return cls(bounds.lower, bounds.upper, (high - low)[first] / 1.349, centre[first])

    def values(self, u: Array) -> Array:
        interval, logged, start, width, half, edge, direction = self._parts()
        u = self.centre + self.scale * u
        inside = start + width * jax.nn.sigmoid(u)
        inside = jnp.where(logged, jnp.exp(jnp.where(logged, inside, 0)), inside)
        beyond = edge + direction * jnp.exp(jnp.where(half, u, 0))
        return jnp.where(interval, inside, jnp.where(half, beyond, u))

    def coordinates(self, values: Any, margin: float = 1e-12) -> Array:
        interval, logged, start, width, half, edge, direction = self._parts()
        share = (jnp.where(logged, jnp.log(jnp.where(logged, values, 1)), values) - start) / width
        odds = jax.scipy.special.logit(jnp.clip(share, margin, 1 - margin))
        reach = jnp.log(jnp.maximum(direction * (values - edge), 1e-300))
        return (
            jnp.where(interval, odds, jnp.where(half, reach, values)) - self.centre
        ) / self.scale

    def log_slope(self, u: Array) -> Array:
        """log |dθ / dη|."""
        return jnp.log(jnp.abs(jax.jvp(self.values, (u,), (jnp.ones_like(u),))[1]))


@eqx.filter_jit
def _located(link: Link, values: Array) -> tuple[Array, Array]:
    at = link.coordinates(values)
    return at, jnp.exp(-link.log_slope(at))


def located(link: Link, values: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Optima and their standard errors as η. One at a bound lies at infinity, and is drawn in."""
    at, stretch = map(np.asarray, _located(link, np.nan_to_num(values)))
    with np.errstate(invalid="ignore"):
        spread = errors * stretch
    vague = ~(spread < 1)
    at = np.where(np.isnan(values), 0, np.where(vague, at.clip(-2, 2), at))
    return at, np.where(vague, 1.0, spread.clip(1e-9))


@eqx.filter_jit
def linked(link: Link, coordinates: Any) -> Array:
    """`Link.values`, compiled."""
    return link.values(coordinates)
