"""The likelihood of a motion tree, with every node's flow field summed out; pure JAX.

In each frame and axis, velocities are N(0, K ∘ Φ + σ²I), where K is the field's covariance
between the dots' places and Φ counts the nodes that two dots share. All is in units of the
field's standard deviation. A frame has slots for only as many dots as are ever seen at once.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Int

from bnp.gp.gaussian import cholesky, inverse_from_factor
from bnp.gp.kernels import RBF
from bnp.partitions.trees import Shared
from bnp.runtime import padded_size, quickly_compiled


class Frames(NamedTuple):
    """Velocities by frame and slot. An empty slot holds dot −1, and zeros."""

    who: Int[Any, "frame slot"]
    closeness: Float[Any, "frame slot slot"]
    velocity: Float[Any, "frame slot axis"]
    noise: Float[Any, ""]

    @classmethod
    def of(
        cls, places: np.ndarray, velocities: np.ndarray, lengthscale: float, noise: float
    ) -> "Frames":
        """From arrays (frame, dot, axis) on the host, with NaN velocities for absent dots.

        Frames and slots are padded, so that displays of similar sizes share a program.
        """
        absent = np.isnan(velocities[..., 0])
        slots = padded_size((~absent).sum(axis=1).max(), 2)
        extra = [(0, padded_size(len(absent), 1) - len(absent)), (0, slots)]
        absent = np.pad(absent, extra, constant_values=True)
        order = np.argsort(absent, axis=1, kind="stable")[:, :slots]
        who = np.where(np.take_along_axis(absent, order, 1), -1, order).astype(np.int32)
        places, velocities = (
            np.take_along_axis(np.pad(values, [*extra, (0, 0)]), order[..., None], 1)
            for values in (places - np.nanmean(places, axis=(0, 1)), velocities)
        )
        filled = who[..., None] >= 0
        closeness = quickly_compiled(_closeness)(
            None, np.where(filled, places / lengthscale, 0), who
        )
        return cls(who, closeness, np.where(filled, velocities, 0.0), np.float64(noise))

    def local(self, shared: Shared) -> Int[Array, "frame slot slot"]:
        """Φ for the dots of each frame. Its entries for empty slots mean nothing."""
        return shared[self.who[..., :, None], self.who[..., None, :]]

    def map(self, function: Any, shared: Shared) -> Any:
        """`function(frame, factor)` for each frame and the Cholesky factor of its covariance."""

        def one(arrays: tuple[Array, Array, Array]) -> Any:
            frame = Frames(*arrays, self.noise)
            noise = jnp.diag(jnp.where(frame.who >= 0, self.noise, 1.0))
            return function(frame, cholesky(frame.closeness * frame.local(shared) + noise))

        return jax.lax.map(one, self[:3])


def _closeness(_: None, places: Array, who: Array) -> Array:
    both = (who[:, :, None] >= 0) & (who[:, None, :] >= 0)
    return jax.vmap(RBF(variance=1.0, lengthscale=1.0))(places) * both


def log_likelihood(frames: Frames, shared: Shared) -> Array:
    """Σ log N(v; 0, K ∘ Φ + σ²I) over frames and axes. The determinant counts once an axis."""

    def one(frame: Frames, factor: Array) -> tuple[Array, Array]:
        return solve_triangular(factor, frame.velocity, lower=True), factor.diagonal()

    whitened, pivots = frames.map(one, shared)
    volume = jnp.log(pivots).sum() + 0.5 * math.log(2 * math.pi) * (frames.who >= 0).sum()
    return -0.5 * jnp.sum(whitened**2) - whitened.shape[-1] * volume


def precision(frames: Frames, shared: Shared) -> Float[Array, "frame slot slot"]:
    """The inverse of each frame's covariance."""
    return frames.map(lambda _, factor: inverse_from_factor(factor), shared)


def components(
    depth: int, frames: Frames, shared: Shared
) -> tuple[Float[Array, "frame slot level axis"], Float[Array, "frame slot level"]]:
    """The posterior mean and variance, at each dot, of the field of its node at each level.

    With Kˡ the covariance among dots that share a node at level l, and A the whole covariance,
    these are KˡA⁻¹v and the diagonal of Kˡ − KˡA⁻¹Kˡ. Both are 0 below a dot's last node.
    """

    def one(frame: Frames, factor: Array) -> tuple[Array, Array]:
        whitened = solve_triangular(factor, frame.velocity, lower=True)
        means, variances = [], []
        for level in range(depth):
            own = frame.closeness * (frame.local(shared) > level)
            projected = solve_triangular(factor, own, lower=True)
            means.append(projected.T @ whitened)
            variances.append(own.diagonal() - jnp.sum(projected**2, axis=0))
        return jnp.stack(means, axis=1), jnp.stack(variances, axis=1)

    return frames.map(one, shared)
