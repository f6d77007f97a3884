"""Evidence for noisy copies of displays under a bank of kernels; pure JAX.

With features Φ at the dots, a copy z with noise σ has, relative to noise alone, the log evidence
½ bᵀ(I + A/σ²)⁻¹b − ½ log|I + A/σ²|, where A = ΦᵀΦ and b = Φᵀz/σ². Both add over displays that
share a function, and one eigendecomposition of A serves every σ and every draw of the noise.
Kernels are taken one at a time, which keeps the work in cache and is what `map_on_cores` needs.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp
from jaxtyping import Array, Float

from bnp.gp.features import Group

ByNoise = Float[Array, "display noise draw"]


class Dots(NamedTuple):
    """Displays on the same x, summarised in the Chebyshev basis T of shape (dot, degree).

    Attributes:
        gram: TᵀT.
        heights: Tᵀy, shape (display, degree).
        noise: Tᵀε for half of the draws, shape (display, degree, draw / 2).
    """

    gram: Any
    heights: Any
    noise: Any


class _Seen(NamedTuple):
    """Dots in one kernel's features."""

    gram: Float[Array, "rank rank"]
    columns: Float[Array, "rank display column"]  # The heights, then the noise.


def _each_kernel(groups: Sequence[Group], work: Callable[..., Any], *all_dots: Dots) -> list[Any]:
    """For each group, `work(log prior, *seen)` stacked over its kernels."""

    def project(series: Array, dots: Dots) -> _Seen:
        columns = jnp.concatenate([dots.heights[..., None], dots.noise], axis=-1)
        gram = jnp.einsum("krd,ksd->krs", series @ dots.gram, series)
        return _Seen(gram, jnp.einsum("krd,hdm->krhm", series, columns))

    return [
        jax.lax.map(
            lambda parts: work(*parts),
            (group.log_weights, *(project(group.coefficients, dots) for dots in all_dots)),
        )
        for group in groups
    ]


def _mixture(by_group: Sequence[Array]) -> Array:
    return logsumexp(jnp.concatenate(by_group), axis=0)


def _copies(columns: Array, noise: Array) -> Array:
    """Φᵀz/σ² for every draw."""
    heights, draws = columns[..., :1] / noise**2, columns[..., 1:] / noise
    return jnp.concatenate([heights + draws, heights - draws], axis=-1)


def _at_one_noise(seen: _Seen, noise: Array) -> tuple[Array, Array, Array]:
    """L⁻¹, L⁻¹b and log|L|, where LLᵀ = I + A/σ²."""
    identity = jnp.eye(len(seen.gram), dtype=seen.gram.dtype)
    factor = jax.lax.linalg.cholesky(identity + seen.gram / noise**2, symmetrize_input=False)
    inverse = solve_triangular(factor, identity, lower=True)
    whitened = _copies(jnp.tensordot(inverse, seen.columns, 1), noise)
    return inverse, whitened, jnp.log(factor.diagonal()).sum()


def _diagonalised(gram: Array) -> tuple[Array, Array]:
    vectors, values = jax.lax.linalg.eigh(gram, symmetrize_input=False, sort_eigenvalues=False)
    return jnp.maximum(values, 0), vectors.T


def _over_noises(values: Array, columns: Array, noises: Array, known: Array | None = None) -> Array:
    """The evidence (noise, display, draw) in A's eigenbasis, with `known` added to b.

    Expanding (known + y/σ² + ε/σ)² by powers of σ makes one matrix product serve every σ.
    """
    heights = columns[..., :1]
    draws = jnp.concatenate([columns[..., 1:], -columns[..., 1:]], axis=-1)
    by_power = {4: jnp.broadcast_to(heights**2, draws.shape), 3: 2 * heights * draws, 2: draws**2}
    if known is not None:
        by_power |= {2: draws**2 + 2 * known * heights, 1: 2 * known * draws, 0: known**2}
    ratio = values / noises[:, None] ** 2
    weights = jnp.hstack([0.5 / (1 + ratio) / noises[:, None] ** power for power in by_power])
    fit = jnp.tensordot(weights, jnp.concatenate(list(by_power.values())), 1)
    return fit - 0.5 * jnp.log1p(ratio).sum(axis=1)[:, None, None]


def crossed(first: Any, second: Any) -> Any:
    """Two displays' noise added with like signs, then with unlike signs; NumPy or JAX.

    At high noise the log odds follow the product of the two, which this makes symmetric.
    """
    return first.__array_namespace__().concat([first + second, first - second], axis=-1)


def crossed_log_odds(together: Any, first: Any, second: Any) -> Any:
    """Joint evidence for `crossed` noise, less each display's own evidence for the same draws."""
    plus, minus = np.split(np.arange(first.shape[-1]), 2)
    apart = (
        first[..., np.r_[plus, plus, minus, minus]] + second[..., np.r_[plus, minus, minus, plus]]
    )
    return together - apart


@jax.jit
def by_kernel(groups: Sequence[Group], dots: Dots, noise: Array) -> Float[Array, "display kernel"]:
    """Each kernel's log prior plus log evidence for the first draw, at one noise level."""

    def evidence(log_prior: Array, seen: _Seen) -> Array:
        _, whitened, volume = _at_one_noise(seen, noise)
        return log_prior + 0.5 * (whitened[..., 0] ** 2).sum(axis=0) - volume

    return jnp.concatenate(_each_kernel(groups, evidence, dots)).T


@jax.jit
def alone(groups: Sequence[Group], dots: Dots, noises: Array) -> ByNoise:
    """The log evidence that the dots come from one function."""

    def evidence(log_prior: Array, seen: _Seen) -> Array:
        values, rotation = _diagonalised(seen.gram)
        return log_prior + _over_noises(values, jnp.tensordot(rotation, seen.columns, 1), noises)

    return _mixture(_each_kernel(groups, evidence, dots)).swapaxes(0, 1)


@jax.jit
def on_one_layout(groups: Sequence[Group], first: Dots, second: Dots, noises: Array) -> ByNoise:
    """The log odds of one function against two, for pairs on the same x: A serves all three."""

    def evidence(log_prior: Array, one: _Seen, other: _Seen) -> list[Array]:
        values, rotation = _diagonalised(one.gram)
        a, b = (jnp.tensordot(rotation, seen.columns, 1) for seen in (one, other))
        noise = crossed(a[..., 1:], b[..., 1:])
        together = jnp.concatenate([a[..., :1] + b[..., :1], noise], axis=-1)
        cases = ((2 * values, together), (values, a), (values, b))
        return [log_prior + _over_noises(*case, noises) for case in cases]

    both, a, b = map(_mixture, zip(*_each_kernel(groups, evidence, first, second), strict=True))
    return crossed_log_odds(both, a, b).swapaxes(0, 1)


@jax.jit
def given_probe(
    groups: Sequence[Group], dots: Dots, probe: Dots, noises: Array, probe_noise: Array
) -> ByNoise:
    """The log evidence for the dots, given that they share their function with the probe."""

    def evidence(log_prior: Array, seen: _Seen, probe_seen: _Seen) -> tuple[Array, Array]:
        inverse, known, volume = _at_one_noise(probe_seen, probe_noise)
        values, rotation = _diagonalised(inverse @ seen.gram @ inverse.T)
        columns = jnp.tensordot(rotation @ inverse, seen.columns, 1)
        together = _over_noises(values, columns, noises, jnp.tensordot(rotation, known, 1))
        return log_prior - volume + together, log_prior - volume + 0.5 * (known**2).sum(axis=0)

    together, probe_alone = zip(*_each_kernel(groups, evidence, dots, probe), strict=True)
    return (_mixture(together) - _mixture(probe_alone)).swapaxes(0, 1)


@jax.jit
def recalled(
    groups: Sequence[Group], dots: Dots, noises: Array
) -> Float[Array, "display noise draw degree"]:
    """The posterior mean function over the whole bank, as a Chebyshev series."""

    def decompose(log_prior: Array, seen: _Seen) -> tuple[Array, ...]:
        values, rotation = _diagonalised(seen.gram)
        columns = jnp.tensordot(rotation, seen.columns, 1)
        return log_prior + _over_noises(values, columns, noises), values, columns, rotation

    evidence, *parts, rotations = zip(*_each_kernel(groups, decompose, dots), strict=True)
    turned = [turn @ group.coefficients for turn, group in zip(rotations, groups, strict=True)]
    # From here on, one row for each feature of each kernel.
    values, columns, series = (
        jnp.concatenate([part.reshape(-1, *part.shape[2:]) for part in by_group])
        for by_group in (*parts, turned)
    )
    ranks = [group.coefficients.shape[1] for group in groups for _ in range(len(group.log_weights))]
    owner = np.repeat(np.arange(len(ranks)), ranks)
    beliefs = jax.nn.softmax(jnp.concatenate(evidence), axis=0).swapaxes(0, 1)

    def at_noise(inputs: tuple[Array, Array]) -> Array:
        noise, belief = inputs
        weights = _copies(columns, noise) * belief[owner] / (1 + values / noise**2)[:, None, None]
        return jnp.tensordot(series.T, weights, 1)

    return jax.lax.map(at_noise, (noises, beliefs)).transpose(2, 0, 3, 1)
