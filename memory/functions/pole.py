"""A population of linear experts, after Kalish, Lewandowsky & Kruschke (2004)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.fitting.model import Params
from memory.functions.learner import Parameter, Stepwise, positive

SLOPES, HEIGHTS = (
    g.ravel() for g in np.meshgrid(np.linspace(-2, 2, 9), np.linspace(-0.2, 1.2, 15))
)
INSTANCES = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class POLE(Stepwise):
    """One of 135 fixed lines answers, chosen by a gate that learns which line suits which x.

    Instance j responds with aⱼ ∝ exp(−specificity |x − xⱼ|), and expert k answers with probability
    gₖ ∝ exp(bₖ + Σⱼ wₖⱼ aⱼ). At first bₖ = −slope_bias |mₖ − 1|, which favours rising lines. After
    feedback the gate shifts to g′ₖ ∝ gₖ exp(−shift (y − ŷₖ)²), a multiplicative step down the
    gate-weighted squared error. Then b gains bias_rate (g′ − g), and w gains rate (g′ − g) a.

    This is our reconstruction from the model's outline, and no replication: in particular the
    instances lie on a fixed grid.
    """

    def parameters(self) -> dict[str, Parameter]:
        return {
            "specificity": positive(10.0, 0.5, 60.0),
            "slope_bias": positive(1.0, 0.01, 20.0),
            "shift": positive(100.0, 1.0, 2000.0),
            "rate": positive(3.0, 0.01, 15.0),
            "bias_rate": positive(0.3, 0.001, 10.0),
        }

    def start(self, params: Params) -> Any:
        return -params["slope_bias"] * np.abs(SLOPES - 1), jnp.zeros((len(SLOPES), len(INSTANCES)))

    def _active(self, params: Params, x: Array) -> Array:
        active = jnp.exp(-params["specificity"] * jnp.abs(x - INSTANCES))
        return active / jnp.linalg.norm(active)

    def learn(self, params: Params, state: Any, x: Array, y: Array) -> Any:
        log_gate, lines = self.answer(params, state, x)
        change = jax.nn.softmax(log_gate - params["shift"] * (y - lines) ** 2) - jnp.exp(log_gate)
        return (
            state[0] + params["bias_rate"] * change,
            state[1] + params["rate"] * jnp.outer(change, self._active(params, x)),
        )

    def answer(self, params: Params, kept: Any, x: Array) -> tuple[Array, Array]:
        log_gate = jax.nn.log_softmax(kept[0] + kept[1] @ self._active(params, x))
        return log_gate, (x - 0.5) * SLOPES + HEIGHTS
