"""Mean functions. Any JAX function from points (n, d) to values (n,) is one."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from bnp.gp.algebra import Points


class ConstantMean(eqx.Module):
    """m(x) = value."""

    value: Any = 0.0

    def __call__(self, x: Points) -> Array:
        return jnp.full(len(x), self.value, x.dtype)


class LinearMean(eqx.Module):
    """m(x) = slope·x + intercept, with one slope or one for each dimension."""

    slope: Any = 1.0
    intercept: Any = 0.0

    def __call__(self, x: Points) -> Array:
        return jnp.sum(x * jnp.asarray(self.slope), axis=1) + self.intercept
