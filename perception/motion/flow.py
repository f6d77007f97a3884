"""Slow and smooth: the velocity field that an observer infers from an image's gradients.

Brightness that moves with velocity v obeys ∇I·v + Iₜ = 0, which fixes only the part of v across
a contour. With a Gaussian prior that favours slow, smooth fields, the percept is GP regression
on those projections. The idea is Weiss and Adelson's; this formulation is our own.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float

from bnp.errors import InputError
from bnp.gp.algebra import Kernel
from bnp.gp.gaussian import cholesky


class Constraints(NamedTuple):
    """Local measurements of motion, in the order that `perceived_flow` takes them."""

    places: np.ndarray
    gradients: np.ndarray
    changes: np.ndarray


def measure(before: np.ndarray, after: np.ndarray, patch: int = 8) -> Constraints:
    """Two measurements for each square patch of two frames, whose axes are (y, x).

    Their squared errors add up to the mean of (∇I·v + Iₜ)² over the patch's pixels, but for a
    constant. Places are (x, y) in pixels, and velocities in pixels a frame. Derivatives are finite
    differences, so a step must be small beside the pattern's detail.
    """
    before, after = np.asarray(before, float), np.asarray(after, float)
    if before.ndim != 2 or before.shape != after.shape or not 2 <= patch <= min(before.shape):
        raise InputError(
            "Give two grey images of one shape, and a patch from 2 pixels to their size, not "
            f"{before.shape}, {after.shape} and {patch}."
        )
    if not np.isfinite(before + after).all():
        raise InputError("The images have a pixel that is not a finite number.")
    rows, columns = np.array(before.shape) // patch
    layers = [*np.indices(before.shape)[::-1], *np.gradient((before + after) / 2)[::-1]]
    pixels = np.stack([*layers, after - before], axis=-1)[: rows * patch, : columns * patch]
    pixels = pixels.reshape(rows, patch, columns, patch, 5).swapaxes(1, 2).reshape(-1, patch**2, 5)
    # R of a QR factorisation keeps every sum of squares, and its last row involves no velocity.
    reduced = np.linalg.qr(pixels[..., 2:] / patch).R[:, :2].reshape(-1, 3)
    places = np.repeat(pixels[..., :2].mean(axis=1), 2, axis=0)
    return Constraints(places, reduced[:, :2], reduced[:, 2])


def perceived_flow(
    kernel: Kernel,
    places: Float[ArrayLike, "point axis"],
    gradients: Float[ArrayLike, "point axis"],
    changes: Float[ArrayLike, " point"],
    noise: ArrayLike,
    at: Float[ArrayLike, "place axis"] | None = None,
) -> tuple[Float[Array, "place axis"], Float[Array, "place axis axis"]]:
    """The posterior mean and covariance of the velocity at each place; pure JAX.

    Each axis of v is an independent GP(0, k), and −Iₜ = ∇I·v + N(0, σ²) at each point. So the
    observations have covariance A = K ∘ GGᵀ + σ²I, and v(s) has the mean Σₙ k(s, sₙ) gₙ αₙ, with
    α = −A⁻¹Iₜ. A constant kernel of variance σₚ² allows one translation only, and gives
    v = −(GᵀG + (σ/σₚ)² I)⁻¹ GᵀIₜ.

    Args:
        kernel: k. A small variance favours slow fields, and a long length scale smooth ones.
        places: Where the image is measured. A place may have several measurements.
        gradients: G, the spatial gradients of brightness, which grow with contrast.
        changes: Iₜ, its rates of change in time.
        noise: The variance σ², one for all points or one for each.
        at: Where to give the velocity; by default at `places`.
    """
    places, gradients, changes = map(jnp.asarray, (places, gradients, changes))
    at = places if at is None else jnp.asarray(at)
    if not (
        places.ndim == 2
        and gradients.shape == places.shape
        and changes.shape == places.shape[:1]
        and at.shape[1:] == places.shape[1:]
    ):
        raise InputError(
            "places, gradients and at need the shape (point, axis), and changes (point,), not "
            f"{places.shape}, {gradients.shape}, {at.shape} and {changes.shape}."
        )
    points, axes = gradients.shape
    factor = cholesky(kernel(places) * (gradients @ gradients.T) + noise * jnp.eye(points))
    across = kernel(places, at)[:, :, None] * gradients[:, None]
    whitened = solve_triangular(
        factor, jnp.column_stack([-changes, across.reshape(points, -1)]), lower=True
    )
    projected = whitened[:, 1:].reshape(across.shape)
    prior = kernel.diagonal(at)[:, None, None] * jnp.eye(axes)
    return (
        jnp.einsum("n,npa->pa", whitened[:, 0], projected),
        prior - jnp.einsum("npa,npb->pab", projected, projected),
    )
