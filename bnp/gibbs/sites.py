"""A CRP or IBP site of a NumPyro model, with the sites that have a value for each of its slots."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array
from numpyro import handlers

from bnp.errors import InputError
from bnp.features.distributions import IBP
from bnp.gibbs.sweeps import sweep_features, sweep_partition, sweep_tree
from bnp.partitions.labels import relabel
from bnp.partitions.nested import NestedCRP
from bnp.partitions.trees import renumbered

Values = dict[str, Array]


@dataclass(frozen=True)
class Site:
    """The slots of each `dependent` site run along the axis after this site's `batch`."""

    name: str
    is_buffet: bool
    batch: tuple[int, ...]
    event: tuple[int, ...]
    slots: int
    dependents: tuple[str, ...]
    levels: Array | None  # For a nested CRP, which entries of its paths are nodes.

    @classmethod
    def of(cls, name: str, dependents: Sequence[str], trace: dict[str, Any]) -> "Site":
        """From a trace of the model."""
        prior = trace[name]["fn"]
        batch, is_buffet = prior.batch_shape, isinstance(prior, IBP)
        shapes = {other: jnp.shape(trace[other]["value"]) for other in dependents}
        leading = {shape[: len(batch) + 1] for shape in shapes.values()}
        levels = prior.used if isinstance(prior, NestedCRP) else None
        slots = prior.event_shape[-1] if levels is None else levels.size
        if leading and not is_buffet:
            slots = max(leading, key=len)[-1:][0] if any(leading) else slots
        if leading - {(*batch, slots)}:
            raise InputError(
                f"The sites listed for {name!r} must each have one value for each cluster or "
                f"feature, in a shape that starts with {(*batch, slots)}. They have {shapes}."
            )
        if levels is not None and slots < levels.shape[1]:
            raise InputError(f"The sites listed for {name!r} need room for a node at each level.")
        return cls(name, is_buffet, batch, prior.event_shape, slots, tuple(dependents), levels)

    def start(self, key: Array) -> Array:
        """One random feature, or a few random clusters or branches."""
        size, (n, *_) = math.prod(self.batch), self.event
        if self.is_buffet:
            first = jnp.arange(self.slots) < 1
            value = jax.random.bernoulli(key, 0.5, (size, n, 1)) * first
        elif self.levels is not None:
            below = jnp.arange(self.event[1])
            branches = min(max(self.slots // (2 * len(below)), 1), 6)
            branch = jax.random.randint(key, (size, n, 1), 0, branches)
            paths = jnp.where(self.levels, (below > 0) * (branch * len(below) + below), -1)
            value = jax.vmap(lambda own: renumbered(own, self.slots)[0])(paths)
        else:
            labels = jax.random.randint(key, (size, n), 0, min(self.slots // 2 + 1, 6))
            value = jax.vmap(lambda own: relabel(own, self.slots)[0])(labels)
        return value.astype(int).reshape(*self.batch, *self.event)

    def used(self, value: Array) -> Array:
        """Which slots are in use, with the shape (*batch, slots)."""
        flat = value.reshape(*self.batch, -1, 1)
        members = value if self.is_buffet else flat == jnp.arange(self.slots)
        return members.any(axis=-2)

    def rotated(self, values: Values) -> Values:
        """The same state with every slot moved on by one, which must not change the density."""
        own, axis = values[self.name], len(self.batch)
        moved = jnp.where(own < 0, own, (own + 1) % self.slots)
        moved = jnp.roll(own, 1, -1) if self.is_buffet else moved
        return (
            values | {self.name: moved} | {d: jnp.roll(values[d], 1, axis) for d in self.dependents}
        )

    def mixed(self, kept: Array, own: Array, other: Array) -> Array:
        """A dependent site's `own` value in the `kept` slots, and the `other` elsewhere."""
        return jnp.where(jnp.expand_dims(kept, tuple(range(kept.ndim, own.ndim))), own, other)

    def redrawn(self, model: Callable[[], Any], values: Values, kept: Array, key: Array) -> Values:
        """With the parameters of all but the `kept` slots drawn from their prior, parents first."""
        new = dict(values)

        def value_of(message: dict[str, Any]) -> Any:
            name = message["name"]
            if message["type"] == "sample" and name in self.dependents:
                own_key = jax.random.fold_in(key, self.dependents.index(name))
                drawn = message["fn"].sample(own_key, message["kwargs"]["sample_shape"])
                new[name] = self.mixed(kept, values[name], drawn)
            return new.get(name) if message["type"] == "sample" else None

        handlers.substitute(model, substitute_fn=value_of)()
        return new

    def sweep(
        self, score: Callable[[Values], Array], prior: Any, values: Values, key: Array
    ) -> tuple[Values, Array]:
        """Redraw each item of each member of the batch, and say whether slots ran out."""

        def member(number: Array, state: tuple[Values, Array]) -> tuple[Values, Array]:
            values, own_key = state[0], jax.random.fold_in(key, number)
            at = jnp.unravel_index(number, self.batch) if self.batch else ()
            whole = values[self.name]
            alpha = jnp.broadcast_to(prior.concentration, self.batch)[at]

            def own_score(value: Array) -> Array:
                return score(values | {self.name: whole.at[at].set(value)})

            if self.is_buffet:
                new, order, overflow = sweep_features(own_score, whole[at], alpha, own_key)
            elif self.levels is not None:
                new, order, overflow = sweep_tree(own_score, whole[at], self.slots, alpha, own_key)
            else:
                discount = jnp.broadcast_to(prior.discount, self.batch)[at]
                new, order, overflow = sweep_partition(
                    own_score, whole[at], self.slots, alpha, discount, own_key
                )
            moved = {d: values[d].at[at].set(values[d][at][order]) for d in self.dependents}
            return values | moved | {self.name: whole.at[at].set(new)}, state[1] | overflow

        return jax.lax.fori_loop(0, math.prod(self.batch), member, (values, jnp.array(False)))
