"""Cluster labels in order of first appearance, which give each partition one spelling."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from bnp.errors import InputError

MOST_ENUMERATED = 10


def relabel(labels: Int[Array, " n"], capacity: int) -> tuple[Array, Array]:
    """Labels below `capacity` in order of first appearance, and the old label of each new one."""
    n = len(labels)
    order = jnp.argsort(jnp.full(capacity, n).at[labels].min(jnp.arange(n)))
    return jnp.argsort(order)[labels].astype(labels.dtype), order


def in_order(labels: Int[Array, "... n"]) -> Bool[Array, "..."]:
    """Whether labels start at 0, and each new one is the next whole number."""
    labels = jnp.asarray(labels)
    highest = jax.lax.cummax(labels, axis=labels.ndim - 1)
    whole = ((labels >= 0) & (labels % 1 == 0)).all(axis=-1)
    return whole & (labels[..., 0] == 0) & (jnp.diff(highest) <= 1).all(axis=-1)


@cache
def all_partitions(n: int) -> np.ndarray:
    """The labels of every partition of n items, with the shape (Bell(n), n)."""
    if not 1 <= n <= MOST_ENUMERATED:
        raise InputError(f"Partitions are listed for 1 to {MOST_ENUMERATED} items, not {n}.")
    listed = np.zeros((1, 1), np.int8)
    for _ in range(n - 1):
        parent, label = np.nonzero(np.arange(n) <= listed.max(axis=1, keepdims=True) + 1)
        listed = np.column_stack([listed[parent], label.astype(np.int8)])
    listed.setflags(write=False)
    return listed
