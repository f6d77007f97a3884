"""Run an agent through all of one participant's rounds side by side; pure JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from bnp.fitting.model import Params, Prepared
from memory.exploration.agent import Agent, Trial, View
from memory.exploration.space import Space

_BY_TRIAL = (
    "reward",
    "offered",
    "threshold",
    "partner_options",
    "partner_rewards",
    "world",
    "noise",
)


def run_rounds(
    agent: Agent,
    params: Params,
    prepared: Prepared,
    lasting: tuple[str, ...],
    key: Array | None = None,
    after: bool = False,
) -> tuple[View, Array, Array]:
    """What `Agent.run` gives, with a row for each of the participant's trials.

    Args:
        key: Makes the agent choose for itself.
        after: Give each view as the trial ends, and not as it begins.
    """
    count, length = prepared["rounds"].shape[:2]
    episode, steps = prepared["episode"], jnp.arange(length + after)
    sizes = jnp.bincount(episode, prepared["real"].astype(int), length=count)
    rows = (jnp.cumsum(sizes) - sizes)[:, None] + jnp.minimum(steps, sizes[:, None] - 1)
    within = steps < sizes[:, None]

    playing = "payoffs" in prepared
    option = prepared["option"]
    option = jnp.where(prepared["answered"], prepared["response"], option) if playing else option
    trials: dict[str, Any] = {name: prepared[name][rows] for name in _BY_TRIAL if name in prepared}
    trials["option"] = jnp.where(within, option[rows], -1)
    varied = {name: value[rows] for name, value in params.items() if jnp.ndim(value)}
    by_round = {name: value[:, 0] for name, value in varied.items() if name in lasting}
    if key is not None:
        trials |= {"free": prepared["answered"][rows], "params": varied}
    own = {"contexts": prepared["contexts"][rows]} if "contexts" in prepared else {}
    space: Space = prepared["space"]
    if space.spectrum is not None:
        graphs = jax.tree.map(lambda each: each[prepared["graph"][rows[:, 0]]], space)
        own |= {name: part for name, part in graphs._asdict().items() if part is not None}

    def pay(trial: Trial, option: Array) -> Array:
        return prepared["payoffs"][trial["world"], option] + trial["noise"]

    def one(trials: Trial, own: dict, by_round: dict, number: Array) -> Any:
        draw = None if key is None else jax.random.fold_in(key, number)
        here = space._replace(**own)
        return agent.run({**params, **by_round}, here, trials, pay if playing else None, draw)

    found = jax.vmap(one, out_axes=1)(trials, own, by_round, jnp.arange(count))
    return jax.tree.map(lambda part: part[prepared["position"] + after, episode], found)
