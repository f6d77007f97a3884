"""The Chinese restaurant process and its stick-breaking form as NumPyro distributions."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import betaln, xlogy
from jaxtyping import Array, ArrayLike
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.util import promote_shapes, validate_sample

from bnp.errors import InputError
from bnp.partitions.labels import in_order
from bnp.partitions.prior import log_cohesion


class _FirstAppearance(constraints.ParameterFreeConstraint):
    is_discrete = True
    event_dim = 1

    def __call__(self, labels: Array) -> Array:
        return in_order(labels)

    def feasible_like(self, prototype: Array) -> Array:
        return jnp.zeros_like(prototype)


def checked_size(name: str, size: Any) -> int:
    """A number of items, clusters or features, which fixes a shape and so cannot be traced."""
    if not hasattr(size, "__index__") or size < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {size!r}.")
    return int(size)


class _PitmanYor(Distribution):
    arg_constraints: ClassVar = {
        "concentration": constraints.positive,
        "discount": constraints.interval(0.0, 1.0 - 1e-6),
    }

    def __init__(
        self, concentration: ArrayLike, size: int, discount: ArrayLike, validate_args: bool | None
    ) -> None:
        self.concentration, self.discount = promote_shapes(concentration, discount)
        batch = jnp.broadcast_shapes(jnp.shape(concentration), jnp.shape(discount))
        super().__init__(batch, (size,), validate_args=validate_args)

    def expand(self, batch_shape: tuple[int, ...]) -> "_PitmanYor":
        """The same class over a larger batch, so that a kernel knows it inside a plate."""
        concentration = jnp.broadcast_to(self.concentration, batch_shape)
        kind: Any = type(self)
        return kind(
            concentration, *self.event_shape, self.discount, validate_args=self._validate_args
        )

    def _along_events(self) -> tuple[Array, Array]:
        return jnp.asarray(self.concentration)[..., None], jnp.asarray(self.discount)[..., None]


class NeedsGibbs:
    """NumPyro asks this of a discrete latent site just before its own inference gives up."""

    @property
    def has_enumerate_support(self) -> bool:
        raise InputError(
            f"A latent {type(self).__name__} cannot be summed out or moved by NumPyro's own "
            "methods. Sample it with MCMC(bnp.StructureGibbs(NUTS(model), per_cluster=...))."
        )


class CRP(NeedsGibbs, _PitmanYor):
    """The Chinese restaurant process over partitions of n items (Pitman & Yor 1997).

    Item i + 1 joins a cluster of m items with probability (m − d) / (α + i), and otherwise opens
    a new one. A value has the shape (n,), and holds labels in order of first appearance, so its
    probability is that of the partition:
    ∏_{k<K}(α + kd) ∏_k [Γ(m_k − d) / Γ(1 − d)] / ∏_{i<n}(α + i). Nothing is truncated.

    Args:
        concentration: α > 0.
        discount: d in [0, 1). Above 0, the sizes of clusters follow a power law.
    """

    support = _FirstAppearance()

    def __init__(
        self,
        concentration: ArrayLike,
        n: int,
        discount: ArrayLike = 0.0,
        *,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(concentration, checked_size("n", n), discount, validate_args)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        shape, (n,) = (*sample_shape, *self.batch_shape), self.event_shape
        chances = jax.random.uniform(key, (math.prod(shape), n, 2))
        flat = (jnp.broadcast_to(p, shape).ravel() for p in (self.concentration, self.discount))
        return jax.vmap(_seat_all)(chances, *flat).reshape(*shape, n)

    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        labels, (n,), (alpha, d) = jnp.asarray(value), self.event_shape, self._along_events()
        if labels.shape[-1:] != (n,):
            raise ValueError(f"A CRP over {n} items cannot score the shape {labels.shape}.")
        count = jnp.vectorize(lambda z: jnp.bincount(z, length=n), signature="(n)->(n)")
        counts, later = count(labels.astype(int)), jnp.arange(1, n)
        # Sums of logs, where Γ(α + n) / Γ(α) would lose a large α to rounding.
        steps = (counts[..., 1:] > 0) * jnp.log(alpha + later * d) - jnp.log(alpha + later)
        total = steps.sum(axis=-1) + log_cohesion(counts, d).sum(axis=-1)
        return jnp.where(in_order(labels), total, -jnp.inf)


def _seat_all(chances: Array, concentration: Array, discount: Array) -> Array:
    """Constant time an item: a weight m − d is 1 for each later member, and 1 − d for the first."""

    def seat(state: tuple[Array, Array], step: tuple[Array, Array]) -> tuple[tuple, Array]:
        (opened, joined), (i, (which, whom)) = state, step
        n_joined, point = i - opened, which * (concentration + i)
        by_member = joined[(whom * n_joined).astype(int)]
        by_cluster = jnp.minimum((whom * opened).astype(int), opened - 1)
        old = jnp.where(point < n_joined, by_member, by_cluster)
        label = jnp.where(point < i - discount * opened, old, opened)
        return (opened + (label == opened), joined.at[n_joined].set(label)), label

    start = (jnp.zeros((), int), jnp.zeros(len(chances), int))
    return jax.lax.scan(seat, start, (jnp.arange(len(chances)), chances))[1]


class CRPSticks(_PitmanYor):
    """The weights of a CRP's clusters by stick breaking (Ishwaran & James 2001).

    Cluster k, from 1, takes a share Beta(1 − d, α + kd) of what is left. The last of the
    `max_clusters` weights is all that remains, so a value sums to one. Unless that last weight
    is negligible, the truncation matters.
    """

    support = constraints.simplex
    reparametrized_params: ClassVar = ["concentration", "discount"]

    def __init__(
        self,
        concentration: ArrayLike,
        max_clusters: int,
        discount: ArrayLike = 0.0,
        *,
        validate_args: bool | None = None,
    ) -> None:
        size = checked_size("max_clusters", max_clusters)
        super().__init__(concentration, size, discount, validate_args)

    def _shapes(self) -> tuple[Array, ...]:
        alpha, d = self._along_events()
        return jnp.broadcast_arrays(1.0 - d, alpha + d * jnp.arange(1.0, self.event_shape[0]))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        shape = (*sample_shape, *self.batch_shape, self.event_shape[0] - 1, 2)
        # On a log scale, since a share may be too near 1 to subtract.
        logs = jax.nn.log_softmax(jax.random.loggamma(key, jnp.stack(self._shapes(), -1), shape))
        zero = jnp.zeros((*shape[:-2], 1))
        taken = jnp.concatenate([logs[..., 0], zero], axis=-1)
        left = jnp.concatenate([zero, jnp.cumsum(logs[..., 1], axis=-1)], axis=-1)
        return jnp.maximum(jnp.exp(taken + left), jnp.finfo(zero.dtype).tiny)

    @validate_sample
    def log_prob(self, value: ArrayLike) -> Array:
        weights, (a, b) = jnp.asarray(value), self._shapes()
        left = jnp.cumsum(weights[..., ::-1], axis=-1)[..., ::-1]
        each = xlogy(a - 1, weights[..., :-1]) + xlogy(b - 1, left[..., 1:]) - betaln(a, b)
        return jnp.sum(each - xlogy(a + b - 1, left[..., :-1]), axis=-1)

    @property
    def mean(self) -> Array:
        a, b = self._shapes()
        one = jnp.ones((*self.batch_shape, 1))
        left = jnp.concatenate([one, jnp.cumprod(b / (a + b), axis=-1) * one], axis=-1)
        return left * jnp.concatenate([a / (a + b) * one, one], axis=-1)
