"""Pulls on a choice that owe nothing to beliefs. Each is a cue, times a parameter of its name."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from memory.exploration.space import Observation, Space, Vector


class History(NamedTuple):
    """The round so far. An option that there has not yet been is −1."""

    last: Any
    before_last: Any
    last_reward: Any
    best: Any
    best_reward: Any
    visited: Any
    partners: Any

    @classmethod
    def empty(cls, space: Space, partners: int) -> "History":
        """Before the first trial."""
        none, zero = jnp.array(-1, int), jnp.zeros(())
        unvisited = jnp.zeros(space.size, bool)
        return cls(none, none, zero, none, zero - jnp.inf, unvisited, jnp.full(partners, none))

    def after(self, option: Array, own: Observation, partners: Array) -> "History":
        """After a trial on which `option` was chosen, or −1 if none was."""
        chose, better = option >= 0, own.seen & (own.reward > self.best_reward)
        return History(
            jnp.where(chose, option, self.last),
            jnp.where(chose, self.last, self.before_last),
            own.reward,
            jnp.where(better, option, self.best),
            jnp.where(better, own.reward, self.best_reward),
            self.visited | (jnp.arange(len(self.visited)) == option),
            partners,
        )


class Bias(NamedTuple):
    """A cue, and what it must know of the options: `distance`, `features` or `nothing`."""

    cue: Callable[[Space, History], Vector]
    needs: str = "nothing"


def nearness(space: Space, option: Array) -> Vector:
    """−log max(1, distance from `option`)."""
    return jnp.where(option >= 0, -space.log_distance[option], 0.0)


def _momentum(space: Space, history: History) -> Vector:
    onward = 2 * space.features[history.last] - space.features[history.before_last]
    moved = (history.before_last >= 0) & (history.last != history.before_last)
    return moved & (jnp.abs(space.features - onward).sum(axis=1) < 0.5)


def _imitation(space: Space, history: History) -> Vector:
    chosen = (history.partners[:, None] == jnp.arange(space.size)).sum(axis=0)
    return chosen / jnp.maximum(chosen.sum(), 1)


BIASES = {
    "stickiness": Bias(lambda space, history: jnp.arange(space.size) == history.last),
    "locality": Bias(lambda space, history: nearness(space, history.last), "distance"),
    "anchoring": Bias(lambda space, history: nearness(space, history.best), "distance"),
    "novelty": Bias(lambda space, history: ~history.visited),
    "momentum": Bias(_momentum, "features"),
    "imitation": Bias(_imitation),
}
