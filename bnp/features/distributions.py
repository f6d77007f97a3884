"""The Indian buffet process and its stick-breaking form as NumPyro distributions."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints, transforms
from numpyro.distributions.util import validate_sample

from bnp.partitions.distributions import NeedsGibbs, checked_size


def _comes_before(first: Array, second: Array) -> Array:
    """Whether a column is the larger, as a binary number read down the last axis."""
    difference = first.astype(jnp.int8) - second.astype(jnp.int8)
    place = jnp.argmax(difference != 0, axis=-1, keepdims=True)
    return jnp.take_along_axis(difference, place, axis=-1)[..., 0] > 0


def left_order(matrix: Array) -> Array:
    """The order of columns, for a matrix (..., n, K), that makes it left-ordered."""
    columns = jnp.swapaxes(matrix, -1, -2)
    ahead = _comes_before(columns[..., None, :, :], columns[..., :, None, :])
    return jnp.argsort(ahead.sum(axis=-1), axis=-1)


def log_patterns(counts: Array, n: ArrayLike) -> Array:
    """Σ log[(n − m)! (m − 1)! / n!], over the features that some m > 0 of n items have."""
    each = gammaln(n - counts + 1.0) + gammaln(jnp.maximum(counts, 1.0)) - gammaln(n + 1.0)
    return jnp.sum(each * (counts > 0), axis=-1)


def _is_binary(matrix: Array) -> Array:
    return ((matrix == 0) | (matrix == 1)).all(axis=(-1, -2))


class _LeftOrdered(constraints.ParameterFreeConstraint):
    is_discrete = True
    event_dim = 2

    def __call__(self, matrix: Array) -> Array:
        columns = jnp.swapaxes(matrix, -1, -2)
        return _is_binary(matrix) & ~_comes_before(columns[..., 1:, :], columns[..., :-1, :]).any(
            -1
        )

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.zeros_like(prototype)


class _Decreasing(constraints.ParameterFreeConstraint):
    event_dim = 1

    def __call__(self, x: Array) -> Array:
        return (jnp.diff(x) <= 0).all(axis=-1) & (x[..., 0] <= 1) & (x[..., -1] > 0)

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.broadcast_to(1 / jnp.arange(2, prototype.shape[-1] + 2), prototype.shape)


@transforms.biject_to.register(_Decreasing)
def _to_decreasing(_: _Decreasing) -> transforms.Transform:
    steps = [transforms.OrderedTransform(), transforms.AffineTransform(0.0, -1.0)]
    return transforms.ComposeTransform([*steps, transforms.SigmoidTransform()])


class _Buffet(Distribution):
    arg_constraints: ClassVar = {"concentration": constraints.positive}

    def __init__(
        self, concentration: ArrayLike, sizes: dict[str, int], validate_args: bool | None
    ) -> None:
        self.concentration = concentration
        event = tuple(checked_size(name, size) for name, size in sizes.items())
        super().__init__(jnp.shape(concentration), event, validate_args=validate_args)

    def expand(self, batch_shape: tuple[int, ...]) -> "_Buffet":
        """The same class over a larger batch, so that a kernel knows it inside a plate."""
        concentration = jnp.broadcast_to(self.concentration, batch_shape)
        kind: Any = type(self)
        return kind(concentration, *self.event_shape, validate_args=self._validate_args)


class IBP(NeedsGibbs, _Buffet):
    """The Indian buffet process over which of n items have which features.

    Item i takes a feature that m earlier items have with probability m / i, and Poisson(α / i) new
    ones (Griffiths & Ghahramani 2011). A value is a left-ordered matrix of 0 and 1, of the shape
    (n, max_features), whose last columns are empty. `log_prob` is that of its whole class,
    α^K exp(−α H_n) / ∏_h K_h! × ∏_k (n − m_k)! (m_k − 1)! / n!, where K_h counts equal columns. So
    neither the order of columns nor empty ones change it.

    `max_features` is room, not truncation: a draw that does not fit raises an error.
    """

    support = _LeftOrdered()

    def __init__(
        self,
        concentration: ArrayLike,
        n: int,
        max_features: int,
        *,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(concentration, {"n": n, "max_features": max_features}, validate_args)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        shape, (n, room) = (*sample_shape, *self.batch_shape), self.event_shape
        for_number, for_rest = jax.random.split(key)
        harmonic = np.cumsum(1 / np.arange(1, n + 1))
        number = jax.random.poisson(for_number, self.concentration * harmonic[-1], shape)
        number = eqx.error_if(
            number,
            number > room,
            f"A draw from the IBP has more than max_features={room} features. Raise that.",
        )
        # A feature starts at item i with weight 1 / i, and later ones take it at a rate Beta(1, i).
        chances = jax.random.uniform(for_rest, (*shape, n + 2, room))
        first = jnp.searchsorted(harmonic[:-1] / harmonic[-1], chances[..., :1, :])
        rate, items = 1 - chances[..., 1:2, :] ** (1 / (first + 1)), jnp.arange(n)[:, None]
        matrix = (items == first) | ((items > first) & (chances[..., 2:, :] < rate))
        matrix &= jnp.arange(room) < number[..., None, None]
        return jnp.take_along_axis(matrix, left_order(matrix)[..., None, :], axis=-1).astype(int)

    def log_prob(self, value: ArrayLike) -> Array:
        matrix, n = jnp.asarray(value, float), self.event_shape[0]
        if matrix.shape[-2:-1] != (n,):
            raise ValueError(f"An IBP over {n} items cannot score the shape {matrix.shape}.")
        counts = matrix.sum(axis=-2)
        shared = jnp.einsum("...nj,...nk->...jk", matrix, matrix, precision="highest")
        twins = jnp.tril((shared == counts[..., None]) & (shared == counts[..., None, :])).sum(-1)
        each = (counts > 0) * (jnp.log(self.concentration)[..., None] - jnp.log(twins))
        total = each.sum(axis=-1) - self.concentration * np.sum(1 / np.arange(1, n + 1))
        return jnp.where(_is_binary(matrix), total + log_patterns(counts, n), -jnp.inf)


class IBPSticks(_Buffet):
    """The probabilities of an IBP's commonest features, in decreasing order.

    Each is the one before times a draw from Beta(α, 1) (Teh, Görür & Ghahramani 2007). Those past
    `max_features` are left out; an item has α (α / (α + 1))^max_features of them on average.
    """

    support = _Decreasing()
    reparametrized_params: ClassVar = ["concentration"]

    def __init__(
        self, concentration: ArrayLike, max_features: int, *, validate_args: bool | None = None
    ) -> None:
        super().__init__(concentration, {"max_features": max_features}, validate_args)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        steps = jax.random.exponential(key, self.shape(sample_shape))
        logs = -jnp.cumsum(steps, axis=-1) / jnp.asarray(self.concentration)[..., None]
        return jnp.maximum(jnp.exp(logs), jnp.finfo(logs.dtype).tiny)

    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        logs, alpha = jnp.log(value), self.concentration
        return self.event_shape[0] * jnp.log(alpha) + alpha * logs[..., -1] - logs.sum(axis=-1)

    @property
    def mean(self) -> Array:
        alpha = jnp.asarray(self.concentration)[..., None]
        return (alpha / (alpha + 1)) ** jnp.arange(1, self.event_shape[0] + 1)
