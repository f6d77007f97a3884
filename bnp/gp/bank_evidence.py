"""Evidence for noisy copies of displays under a bank of kernels; pure JAX.

With features Φ at the dots, a copy z with noise σ has, relative to noise alone, the log evidence
½ bᵀ(I + A/σ²)⁻¹b − ½ log|I + A/σ²|, where A = ΦᵀΦ and b = Φᵀz/σ². Both add over displays that
share a function, and one eigendecomposition of A serves every σ and every draw of the noise.
Matrices are factorised one at a time, as `map_on_cores` requires.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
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


class _Projected(NamedTuple):
    gram: Array  # (kernel, rank, rank)
    columns: Array  # (kernel, rank, display, 1 + draw / 2): the heights, then the noise


def _project(group: Group, dots: Dots) -> _Projected:
    series = group.coefficients
    columns = jnp.concatenate([dots.heights[..., None], dots.noise], axis=-1)
    return _Projected(
        jnp.einsum("krd,ksd->krs", series @ dots.gram, series),
        jnp.einsum("krd,hdm->krhm", series, columns),
    )


def _left(matrix: Array, columns: Array) -> Array:
    return jnp.einsum("krs,kshm->krhm", matrix, columns)


def _copies(columns: Array, noise: Array) -> Array:
    """Φᵀz/σ² for every draw."""
    heights, draws = columns[..., :1] / noise**2, columns[..., 1:] / noise
    return jnp.concatenate([heights + draws, heights - draws], axis=-1)


def _mixture(groups: Sequence[Group], evidences: Sequence[Array]) -> Array:
    """The log of the prior-weighted sum over the leading, kernel axes."""
    sums = [
        logsumexp(evidence + group.log_weights.reshape(-1, *[1] * (evidence.ndim - 1)), axis=0)
        for group, evidence in zip(groups, evidences, strict=True)
    ]
    return logsumexp(jnp.stack(sums), axis=0)


def _at_one_noise(seen: _Projected, noise: Array) -> tuple[Array, Array, Array]:
    """The evidence (kernel, display, draw), with L⁻¹ and L⁻¹b, where LLᵀ = I + A/σ²."""
    identity = jnp.eye(seen.gram.shape[1], dtype=seen.gram.dtype)

    def inverse_factor(precision: Array) -> Array:
        factor = jax.lax.linalg.cholesky(precision, symmetrize_input=False)
        return solve_triangular(factor, identity, lower=True)

    inverse = jax.lax.map(inverse_factor, identity + seen.gram / noise**2)
    whitened = _copies(_left(inverse, seen.columns), noise)
    volume = -jnp.log(jnp.diagonal(inverse, axis1=1, axis2=2)).sum(axis=1)
    return 0.5 * (whitened**2).sum(axis=1) - volume[:, None, None], inverse, whitened


def _over_noises(values: Array, columns: Array, noises: Array, known: Array | None = None) -> Array:
    """The evidence (kernel, noise, display, draw), in A's eigenbasis, with `known` added to b.

    Expanding (known + y/σ² ± ε/σ)² makes the sum over ranks a matrix product for all σ at once.
    """
    s = noises[:, None]
    ratio = values[:, None, :] / s**2
    weight = 0.5 / (1 + ratio)

    def total(power: int, product: Array) -> Array:
        return jnp.einsum("kgr,krhm->kghm", weight / s**power, product)

    heights, draws = columns[..., :1], columns[..., 1:]
    even = (
        total(4, heights**2) + total(2, draws**2) - 0.5 * jnp.log1p(ratio).sum(-1)[..., None, None]
    )
    odd = 2 * total(3, heights * draws)
    evidence = jnp.concatenate([even + odd, even - odd], axis=-1)
    if known is None:
        return evidence
    both = jnp.concatenate([draws, -draws], axis=-1)
    return (
        evidence + total(0, known**2) + 2 * total(2, known * heights) + 2 * total(1, known * both)
    )


def _diagonalised(gram: Array) -> tuple[Array, Array]:
    vectors, values = jax.lax.map(partial(jax.lax.linalg.eigh, symmetrize_input=False), gram)
    return jnp.maximum(values, 0), vectors.mT


@jax.jit
def by_kernel(groups: Sequence[Group], dots: Dots, noise: Array) -> Float[Array, "display kernel"]:
    """Each kernel's log prior plus log evidence for the first draw, at one noise level."""
    parts = [
        _at_one_noise(_project(group, dots), noise)[0][..., 0].T + group.log_weights
        for group in groups
    ]
    return jnp.concatenate(parts, axis=1)


@jax.jit
def alone(groups: Sequence[Group], dots: Dots, noises: Array) -> ByNoise:
    """The log evidence that the dots come from one function."""

    def evidence(group: Group) -> Array:
        seen = _project(group, dots)
        values, rotation = _diagonalised(seen.gram)
        return _over_noises(values, _left(rotation, seen.columns), noises)

    return _mixture(groups, [evidence(group) for group in groups]).swapaxes(0, 1)


@jax.jit
def given_probe(
    groups: Sequence[Group], dots: Dots, probe: Dots, noises: Array, probe_noise: Array
) -> ByNoise:
    """The log evidence for the dots, given that they share their function with the probe."""
    joint, probe_alone = [], []
    for group in groups:
        evidence, inverse, known = _at_one_noise(_project(group, probe), probe_noise)
        seen = _project(group, dots)
        values, rotation = _diagonalised(inverse @ seen.gram @ inverse.mT)
        swept = _over_noises(
            values, _left(rotation @ inverse, seen.columns), noises, _left(rotation, known)
        )
        joint.append(swept + (evidence - 0.5 * (known**2).sum(axis=1))[:, None])
        probe_alone.append(evidence)
    return (_mixture(groups, joint) - _mixture(groups, probe_alone)).swapaxes(0, 1)


@jax.jit
def recalled(
    groups: Sequence[Group], dots: Dots, noises: Array
) -> Float[Array, "display noise draw degree"]:
    """The posterior mean function over the whole bank, as a Chebyshev series."""
    parts = []
    for group in groups:
        seen = _project(group, dots)
        values, rotation = _diagonalised(seen.gram)
        columns = _left(rotation, seen.columns)
        parts.append((values, rotation, columns, _over_noises(values, columns, noises)))
    total = _mixture(groups, [part[-1] for part in parts])

    def at_noise(index: Array) -> Array:
        mean, noise = 0.0, noises[index]
        for group, (values, rotation, columns, evidence) in zip(groups, parts, strict=True):
            belief = jnp.exp(evidence[:, index] + group.log_weights[:, None, None] - total[index])
            weights = (
                _copies(columns, noise) / (1 + values / noise**2)[..., None, None] * belief[:, None]
            )
            mean += jnp.einsum("krhm,krd->hmd", weights, rotation @ group.coefficients)
        return jnp.asarray(mean)

    return jax.lax.map(at_noise, jnp.arange(len(noises))).swapaxes(0, 1)
