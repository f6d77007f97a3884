"""What every function learner is given, and what it gives back.

Learners work in the unit square: `Axis` maps the user's x and y onto [0, 1].
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike

from bnp.errors import InputError
from bnp.gp.inputs import as_numbers

Range = tuple[float, float] | None


def as_vector(values: Any, name: str) -> np.ndarray:
    """Finite numbers of the shape (n,), or an error that names them."""
    numbers = as_numbers(values, name, None)
    if numbers.shape[1] != 1:
        raise InputError(f"{name} must be a vector, not of the shape {np.shape(values)}.")
    return numbers[:, 0]


class Axis(NamedTuple):
    """One side of the space in which the learner expects the function to lie."""

    low: float
    span: float

    @classmethod
    def of(cls, name: str, given: Range, *values: Any) -> "Axis":
        """The range that is `given`, which must hold the values; or else their extent."""
        known = np.concatenate([np.ravel(np.asarray(part, float)) for part in values])
        known = known[~np.isnan(known)]
        if given is None:
            if not len(known) or np.ptp(known) == 0:
                raise InputError(
                    f"{name} does not vary, so its scale is unknown. Set {name}_range=LOW,HIGH."
                )
            return cls(float(known.min()), float(np.ptp(known)))
        if len(given) != 2 or not -np.inf < given[0] < given[1] < np.inf:
            raise InputError(f"{name}_range={given} is not valid: give LOW,HIGH with LOW < HIGH.")
        low, high = map(float, given)
        slack = 1e-9 * (high - low)
        for value in known[(known < low - slack) | (known > high + slack)][:1]:
            raise InputError(f"{name} = {value:g} is outside {name}_range={low:g},{high:g}.")
        return cls(low, high - low)

    def to_unit(self, values: Any) -> np.ndarray:
        """Shares of the range, rounded so that equal stimuli are recognised as such."""
        return np.round((np.asarray(values, float) - self.low) / self.span, 12)

    def from_unit(self, shares: Any) -> Any:
        """The user's values; NumPy or JAX."""
        return self.low + self.span * shares


def axes(x_range: Range, y_range: Range, x: Any, y: Any, *asked: Any) -> tuple[Axis, Axis]:
    """The space of the examples (x, y), of which y may be NaN, and of the inputs `asked` about.

    By default the examples fill the same share of y's range as of x's. A line through them then
    has a slope of ±1, as the learners expect, and room to go on beyond them.
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    across, up = Axis.of("x", x_range, x, *asked), Axis.of("y", y_range, y)
    told = x[~np.isnan(y)]
    if y_range is not None or np.ptp(told) == 0:
        return across, up
    span = up.span * across.span / float(np.ptp(told))
    return across, Axis(up.low - (span - up.span) / 2, span)


class Episode(NamedTuple):
    """The examples of one function in the order met, and the questions asked about it.

    Attributes:
        x, y, context: The examples, shape (example,). A context is a whole number.
        at, at_context: The questions, shape (query,).
        seen: How many examples come before each question; shape (1,) if the same for all.
        shown: How many examples were real, and so can teach a later task. The rest are supposed.
    """

    x: Any
    y: Any
    context: Any
    at: Any
    at_context: Any
    seen: Any
    shown: Any

    @classmethod
    def asking(cls, x: Any, y: Any, at: Any) -> "Episode":
        """Questions that come after all the examples."""
        plain, asked = np.zeros(len(x), int), np.zeros(len(at), int)
        return cls(np.asarray(x), np.asarray(y), plain, at, asked, np.array([len(x)]), len(x))

    @classmethod
    def one_by_one(cls, x: Any, y: Any, first: int = 0) -> "Episode":
        """Each example from `first` on is predicted from those before it."""
        return cls.asking(x, y, x[first:])._replace(seen=np.arange(first, len(x)))


def stacked(episodes: Sequence[Episode]) -> tuple[Episode, np.ndarray]:
    """The distinct episodes along a leading axis, and each one's place among them.

    Padding repeats the last question, and adds examples that no question has seen.
    """
    places: dict[tuple, int] = {}
    keys = [tuple(np.asarray(part, float).tobytes() for part in episode) for episode in episodes]
    index = np.array([places.setdefault(key, len(places)) for key in keys])
    distinct = [episodes[first] for first in np.unique(index, return_index=True)[1]]

    def padded(parts: Sequence[np.ndarray]) -> np.ndarray:
        parts = [part if len(part) else np.zeros(1, part.dtype) for part in parts]
        width = max(map(len, parts))
        return np.stack([np.pad(part, (0, width - len(part)), "edge") for part in parts])

    *arrays, shown = zip(*distinct, strict=True)
    return Episode._make([*map(padded, arrays), np.array(shown)]), index


class Belief(NamedTuple):
    """A mixture of Gaussians about y at each question, with the shape (..., query, component).

    A learner that has no uncertainty gives variances of 0.
    """

    log_weights: Any
    means: Any
    variances: Any

    @property
    def mean(self) -> Any:
        """The expected y."""
        weights = self.log_weights.__array_namespace__().exp(self.log_weights)
        return (weights * self.means).sum(axis=-1)

    @property
    def variance(self) -> Any:
        """The variance of a new observation."""
        spread = self.variances + (self.means - self.mean[..., None]) ** 2
        return self._replace(means=spread).mean

    def log_density(self, y: Array, tolerance: ArrayLike) -> Array:
        """The log density of each y, with every component widened by the SD `tolerance`."""
        sds = jnp.sqrt(self.variances + jnp.square(tolerance))
        return logsumexp(self.log_weights + norm.logpdf(y[..., None], self.means, sds), axis=-1)
