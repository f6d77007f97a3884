"""A small neural network that learns a function by backpropagation."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.fitting.model import Params
from memory.functions.learner import Parameter, Stepwise, positive

HIDDEN, REHEARSED, STEPS = 8, 24, 10


def _output(weights: Any, x: Array) -> Array:
    inward, biases, outward, level = weights
    return level + jnp.tanh(inward * (x[..., None] - 0.5) + biases) @ outward / np.sqrt(HIDDEN)


@dataclass(frozen=True)
class Network(Stepwise):
    """One layer of 8 tanh units.

    After each example it takes 10 steps of size `rate` down half the mean squared error on the
    latest 24. The hidden units start evenly spaced along x with the slope `steepness`, and the
    output starts flat, so nothing is random.
    """

    def parameters(self) -> dict[str, Parameter]:
        return {"rate": positive(0.5, 0.005, 1.0), "steepness": positive(5.0, 0.5, 40.0)}

    def start(self, params: Params) -> Any:
        inward = params["steepness"] * jnp.ones(HIDDEN)
        weights = inward, inward * np.linspace(-0.5, 0.5, HIDDEN), jnp.zeros(HIDDEN), jnp.array(0.5)
        return weights, jnp.zeros((REHEARSED, 3))

    def learn(self, params: Params, state: Any, x: Array, y: Array) -> Any:
        recent = jnp.vstack([jnp.array([x, y, 1.0]), state[1][:-1]])
        inputs, targets, filled = recent.T

        def loss(weights: Any) -> Array:
            return 0.5 * filled @ (_output(weights, inputs) - targets) ** 2 / filled.sum()

        def descend(weights: Any, _: None) -> tuple[Any, None]:
            slopes = jax.grad(loss)(weights)
            return jax.tree.map(lambda w, g: w - params["rate"] * g, weights, slopes), None

        return jax.lax.scan(descend, state[0], length=STEPS)[0], recent

    def kept(self, params: Params, state: Any) -> Any:
        return state[0]

    def answer(self, params: Params, kept: Any, x: Array) -> tuple[Array, Array]:
        return jnp.zeros(1), _output(kept, x)[None]
