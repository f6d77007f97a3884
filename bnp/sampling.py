"""Small pieces that discrete samplers share."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Tree = TypeVar("Tree")


def pick(
    log_weights: Float[Array, "... options"], chance: Float[Array, "..."]
) -> Int[Array, "..."]:
    """An option drawn by its weight, given a `chance` uniform on [0, 1) drawn outside the loop."""
    weights = jnp.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    # A product with a triangle of ones is several times quicker than cumsum, on a CPU.
    triangle = jnp.tri(weights.shape[-1], dtype=weights.dtype).T
    totals = jnp.matmul(weights, triangle, precision="highest")
    reached = (totals >= (1 - chance)[..., None] * totals[..., -1:]) & (weights > 0)
    return jnp.argmax(reached, axis=-1).astype(jnp.int32)


def either(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    """One of two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
