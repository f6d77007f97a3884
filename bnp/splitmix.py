"""Random keys that cost little to compile.

Each use of JAX's default generator becomes a loop of its own, and a gamma draw has a dozen: a third
of a sampler's compilation. SplitMix64 (Steele, Lea & Flood 2014) fuses into its neighbours.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import Array, UInt32

_STRIDE, _FIRST, _SECOND = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64
)


def _outputs(key: Array, positions: Array) -> Array:
    word = (key[0].astype(jnp.uint64) << 32 | key[1]) + _STRIDE * (positions.astype(jnp.uint64) + 1)
    word = (word ^ word >> 30) * _FIRST
    word = (word ^ word >> 27) * _SECOND
    return word ^ word >> 31


def _first_outputs(key: Array, shape: tuple[int, ...]) -> Array:
    return _outputs(key, jnp.arange(math.prod(shape)).reshape(shape))


def _as_keys(words: Array) -> Array:
    return (words[..., None] >> np.array([32, 0], np.uint64)).astype(jnp.uint32)


# Keys come from the stream of the key's complement, so that none repeats a number drawn from it.
_SPLITMIX = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _as_keys(seed.astype(jnp.uint64)),
    split=lambda key, shape: _as_keys(_first_outputs(~key, tuple(shape))),
    fold_in=lambda key, number: _as_keys(_outputs(~key, jnp.asarray(number))),
    random_bits=lambda key, width, shape: _first_outputs(key, tuple(shape)).astype(f"uint{width}"),
    name="splitmix64",
)


def quick_key(seed: UInt32[Array, "2"]) -> Array:
    """A key for `jax.random`, from two random words. It works only inside `double_precision`."""
    return jax.random.wrap_key_data(seed, impl=_SPLITMIX)
