"""ALM and EXAM (DeLosh, Busemeyer & McDaniel 1997)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.fitting.model import Params
from memory.functions.learner import Parameter, Stepwise, positive

INPUTS, OUTPUTS, OUTPUT_WIDTH = np.linspace(0, 1, 101), np.linspace(-0.25, 1.25, 31), 0.05
_NEVER, _FAR = -1e9, 12


def _log_activation(params: Params, x: Any) -> Array:
    return -0.5 * ((jnp.asarray(x)[..., None] - INPUTS) / params["width"]) ** 2


@dataclass(frozen=True)
class ALM(Stepwise):
    """The associative learning model: similar inputs call up similar outputs.

    Input node i has the activation aᵢ ∝ exp(−(x − Xᵢ)² / 2 width²), and output node j has
    oⱼ = Σᵢ wⱼᵢ aᵢ. The response is Σⱼ Yⱼ oⱼ / Σⱼ oⱼ. After the feedback z, wⱼᵢ gains
    rate × (fⱼ(z) − oⱼ) aᵢ, where f is a Gaussian bump. The activations have unit length, so that
    any rate up to 1 is stable, and weights stay at or above 0, so that outputs are probabilities.
    """

    def parameters(self) -> dict[str, Parameter]:
        return {"width": positive(0.03, 0.01, 0.5), "rate": positive(0.3, 0.005, 1.0)}

    def start(self, params: Params) -> Any:
        return jnp.zeros((len(OUTPUTS), len(INPUTS))), jnp.zeros(len(INPUTS), bool)

    def learn(self, params: Params, state: Any, x: Array, y: Array) -> Any:
        (weights, trained), closeness = state, _log_activation(params, x)
        active = jnp.exp(closeness) / jnp.linalg.norm(jnp.exp(closeness))
        error = jnp.exp(-0.5 * ((y - OUTPUTS) / OUTPUT_WIDTH) ** 2) - weights @ active
        nearest = jnp.arange(len(INPUTS)) == jnp.round(x * (len(INPUTS) - 1))
        return jnp.maximum(
            weights + params["rate"] * jnp.outer(error, active), 0
        ), trained | nearest

    def kept(self, params: Params, state: Any) -> Any:
        return np.stack([OUTPUTS - 0.5, np.ones_like(OUTPUTS)]) @ state[0], state[1]

    def recalled(self, params: Params, kept: Any, x: Any) -> Array:
        """ALM's response: the middle of the range before any example."""
        moment, total = kept[0] @ jnp.exp(_log_activation(params, x)).T
        return 0.5 + moment / (total + jnp.finfo(total.dtype).tiny ** (1 / 3))

    def answer(self, params: Params, kept: Any, x: Array) -> tuple[Array, Array]:
        # Further from all trained inputs the response no longer changes, but activations underflow.
        nearest = jnp.asarray(INPUTS)[jnp.where(kept[1], jnp.abs(x - INPUTS), 2).argmin()]
        near = nearest + jnp.clip(x - nearest, -_FAR * params["width"], _FAR * params["width"])
        return jnp.zeros(1), self.recalled(params, kept, near)[None]


@dataclass(frozen=True)
class EXAM(ALM):
    """ALM's learning, with a linear rule at the moment of answering.

    It retrieves a trained input Xᵢ with probability ∝ aᵢ(x), and answers m(Xᵢ) + (x − Xᵢ) × slope.
    Here m is ALM's response, and the slope is m's between the trained inputs on either side of Xᵢ,
    or on its one side at the ends. A trained input counts as its nearest node.
    """

    def answer(self, params: Params, kept: Any, x: Array) -> tuple[Array, Array]:
        trained, node, nodes = kept[1], jnp.arange(len(INPUTS)), jnp.asarray(INPUTS)
        below = jnp.r_[-1, jax.lax.cummax(jnp.where(trained, node, -1))[:-1]]
        above = jnp.r_[jax.lax.cummin(jnp.where(trained, node, len(node)), reverse=True)[1:], -1]
        below, above = (jnp.where((s >= 0) & (s < len(node)), s, node) for s in (below, above))
        heights, run = self.recalled(params, kept, INPUTS), nodes[above] - nodes[below]
        slopes = (heights[above] - heights[below]) / jnp.where(run > 0, run, 1)
        retrieval = jnp.where(trained, _log_activation(params, x), _NEVER)
        return jax.nn.log_softmax(retrieval), heights + (x - nodes) * slopes
