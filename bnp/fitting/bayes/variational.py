"""Fit a guide by stochastic variational inference, with optax's Adam."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from bnp.fitting.bayes.densities import Density, Guide, Hierarchy, Point

_STEPS, _RATE, _JUDGED_ON = 800, 0.04, 100


def first_guide(density: Density, optima: np.ndarray, errors: np.ndarray) -> tuple[Guide, Point]:
    """From each person's optimum and standard errors as η, a guide and the point at its centre."""
    if not isinstance(density, Hierarchy):
        return Guide(optima[0], np.diag(np.log(errors[0]))), Point(np.zeros(0), optima)
    inverse = np.linalg.pinv(density.loadings)
    peaks, spread = optima @ inverse.T, np.sqrt(errors**2 @ inverse.T**2)
    flat = density.predictors.reshape(-1, density.predictors.shape[-1])
    b = np.linalg.solve(flat.T @ flat + 1e-3 * np.eye(flat.shape[1]), flat.T @ peaks.ravel())
    sd = np.maximum(np.std(peaks - density.predictors @ b, axis=0), np.median(spread, axis=0) / 2)
    widths = np.r_[(sd @ density.predictors.any(axis=0)), np.ones(len(sd))] / np.sqrt(len(peaks))
    top = np.r_[b, np.log(sd)]
    roots = np.eye(len(sd)) / spread[:, :, None]
    return Guide(top, np.diag(np.log(widths)), peaks, roots), Point(top, peaks)


def size_of(guide: Guide) -> int:
    """The length of x."""
    return len(guide.mean) + (0 if guide.peaks is None else guide.peaks.size)


def fitted_guide(
    density: Density, guide: Guide, rng: np.random.Generator, rounds: int
) -> tuple[Guide, list[float]]:
    """The best guide, and the ELBO up to a constant after each round. Rounds grow longer, and stop
    when one gains next to nothing, judged on the same draws."""
    judged, bounds = rng.standard_normal((_JUDGED_ON, size_of(guide))), []
    best = guide
    for round_ in range(rounds):
        seed = rng.integers(2**32, size=2, dtype=np.uint32)
        new, bound = _improve(density, best, seed, np.array(_STEPS * 2**round_), judged)
        bounds.append(float(np.nan_to_num(bound, nan=-np.inf, neginf=-np.inf)))
        if bounds[-1] >= max(bounds) > -np.inf:
            best = jax.tree.map(np.asarray, new)
        if has_settled(bounds, guide):
            break
    return best, bounds


def has_settled(bounds: list[float], guide: Guide) -> bool:
    """Whether the last round changed the ELBO by under a nat and 0.01 for each dimension."""
    finite = len(bounds) > 1 and np.isfinite(bounds[-2:]).all()
    return bool(finite and abs(bounds[-1] - bounds[-2]) < 1 + 0.01 * size_of(guide))


@eqx.filter_jit
def _improve(density: Density, guide: Guide, seed: Any, steps: Any, judged: Any) -> tuple:
    # Adam's steps are of one size, so each number moves in units of its own scale.
    units = Guide(2 * jnp.exp(guide.factor.diagonal()), 1.0)
    if guide.peaks is not None:
        sharpness = jnp.linalg.norm(guide.roots, axis=-1) + 0.5
        units = units._replace(peaks=2 / sharpness, roots=0.5 * sharpness[..., None])
    adam, key = optax.scale_by_adam(b2=0.99), jax.random.wrap_key_data(seed, impl="threefry2x32")

    def step(number: Array, state: tuple[Guide, Any]) -> tuple[Guide, Any]:
        # In mirrored pairs, whose errors cancel.
        x = jax.random.normal(jax.random.fold_in(key, number // 2), judged.shape[1:])
        gradient = jax.grad(density.potential)(state[0], x * (-1) ** number)
        gradient = jax.tree.map(lambda g, u: jnp.where(jnp.isfinite(g), g * u, 0), gradient, units)
        moves, moments = adam.update(gradient, state[1])
        rate = _RATE * jnp.cos(jnp.pi / 2 * number / steps) ** 2
        return jax.tree.map(lambda v, m, u: v - rate * m * u, state[0], moves, units), moments

    guide = jax.lax.fori_loop(0, steps, step, (guide, adam.init(guide)))[0]
    return guide, -jax.lax.map(lambda x: density.potential(guide, x), judged).mean()


@eqx.filter_jit
def guide_draws(density: Density, guide: Guide, normals: Any) -> Point:
    """The points for standard normal x."""
    return jax.lax.map(lambda x: density.place(guide, x)[0], normals)
