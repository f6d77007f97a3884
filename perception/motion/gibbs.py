"""Redraw each dot's path given the others', with no factorisation for any candidate.

Given the other dots, a dot's velocity is Gaussian with mean bᵀα and variance a − bᵀPb, where P is
their precision, α = Pv, and b = k ∘ φ is the dot's covariance with them. φ grows by one node's
members at each step down the tree, so both forms are running sums over nodes. Every place in the
tree is thus scored in the time of a few products with P, and P changes by rank two if a dot moves.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bnp.partitions.trees import Shared
from bnp.runtime import padded_size
from perception.motion.likelihood import Frames, precision
from perception.motion.prior import TreePrior


class Lives(NamedTuple):
    """Each dot's slot in each frame, or −1, and a window of frames that holds all of its life."""

    slots: Int[Any, "frame dot"]
    starts: Int[Any, " dot"]
    window: Int[Any, " length"]  # Only its length counts.

    @classmethod
    def of(cls, who: np.ndarray, dots: int) -> "Lives":
        """From `Frames.who`."""
        slots = np.full((len(who), dots + 1), -1, np.int32)
        np.put_along_axis(slots, who, np.arange(who.shape[1]), axis=1)
        seen = slots[:, :-1] >= 0
        first, last = seen.argmax(axis=0), len(who) - seen[::-1].argmax(axis=0)
        length = min(padded_size((last - first)[seen.any(axis=0)].max(), 1), len(who))
        return cls(slots[:, :-1], np.minimum(first, len(who) - length), np.arange(length))


class _State(NamedTuple):
    shared: Shared
    local: Int[Array, "frame slot slot"]
    precision: Float[Array, "frame slot slot"]
    alpha: Float[Array, "frame axis slot"]


class _Dot(NamedTuple):
    """One dot over its window. Where it is absent, `here`, `closeness` and `row` are zero."""

    here: Float[Array, "frame slot"]
    closeness: Float[Array, "frame slot"]
    row: Float[Array, "frame slot"]
    pivot: Float[Array, " frame"]
    alpha: Float[Array, "frame axis"]
    velocity: Float[Array, "frame axis"]
    seen: Array


def gibbs_sweep(
    frames: Frames,
    lives: Lives,
    prior: TreePrior,
    depth: int,
    shared: Shared,
    chances: Float[Array, " dot"],
    powers: tuple[Any, Any] = (1.0, 1.0),
) -> Shared:
    """One pass over two or more dots, under prior ** powers[0] × likelihood ** powers[1]."""
    real, dots = shared.diagonal() > 0, jnp.arange(len(shared))

    def visit(i: Array, state: _State) -> _State:
        def window(arrays: Any) -> Any:
            size = len(lives.window)
            return jax.tree.map(
                lambda a: jax.lax.dynamic_slice_in_dim(a, lives.starts[i], size), arrays
            )

        own, slots = Frames._make([*window(frames[:3]), frames.noise]), window(lives.slots)
        now = _State(state.shared, *window(state[1:]))
        dot, others = _dot(own, now, slots[:, i]), real & (dots != i)
        scores = powers[0] * prior.log_places(state.shared, others, depth)
        scores += jnp.where(
            scores > -jnp.inf, powers[1] * _log_places(own, now, dot, slots, depth), 0
        )
        totals = jnp.cumsum(jnp.exp(scores - scores.max()).ravel())
        host, left, last = jnp.unravel_index(
            jnp.argmax(totals > chances[i] * totals[-1]), scores.shape
        )
        row = jnp.where(dots == i, last + 1, jnp.minimum(state.shared[host], left + 1))
        row = row.astype(shared.dtype)

        def move(_: Array, state: _State) -> _State:
            new = _moved(own, _State(state.shared, *window(state[1:])), dot, i, row)
            placed = (
                jax.lax.dynamic_update_slice_in_dim(whole, part, lives.starts[i], 0)
                for whole, part in zip(state[1:], new[1:], strict=True)
            )
            return _State(new.shared, *placed)

        # A loop of no turns or one updates in place, where a conditional would copy.
        return jax.lax.fori_loop(0, (row != state.shared[i]).any().astype(int), move, state)

    inverse = precision(frames, shared)
    alpha = jnp.einsum("tsa,tsr->tar", frames.velocity, inverse)
    start = _State(shared, frames.local(shared), inverse, alpha)
    return jax.lax.fori_loop(0, real.sum(), visit, start).shared


def _dot(frames: Frames, state: _State, slot: Int[Array, " frame"]) -> _Dot:
    seen, each = slot >= 0, jnp.arange(len(slot))
    here = slot[:, None] == jnp.arange(frames.who.shape[1])
    return _Dot(
        here * 1.0,
        frames.closeness[each, slot] * (seen[:, None] & ~here),
        state.precision[each, slot] * seen[:, None],
        state.precision[each, slot, slot],
        state.alpha[each, :, slot],
        frames.velocity[each, slot],
        seen,
    )


def _log_places(
    frames: Frames, state: _State, dot: _Dot, slots: Int[Array, "frame dot"], depth: int
) -> Float[Array, "dot depth depth"]:
    """The dot's log likelihood at each place, up to a constant."""
    k, levels = dot.closeness, range(depth)
    masked = [jnp.where(state.local > at, state.precision * k[:, None], 0) for at in levels]
    # One pass for all levels is ten times quicker than a sum for each.
    within = jax.lax.reduce(masked, [0.0] * depth, partial(jax.tree.map, jnp.add), (2,))
    # A node adds its members' products with each other, and twice those with its ancestors'.
    quadratic = jnp.stack([k * (within[at] + 2 * sum(within[:at])) for at in levels], axis=1)
    linear = jnp.concatenate([dot.row[:, None], state.alpha], axis=1) * k[:, None]
    by_slot = jnp.concatenate([quadratic, linear], axis=1)
    by_dot = by_slot[jnp.arange(len(slots)), :, slots.T] * (slots.T >= 0)[..., None]
    by_dot = jnp.swapaxes(by_dot, 1, 2)

    sums, scores = jnp.zeros(()), []
    for at in levels:
        own = jnp.concatenate([by_dot[:, at : at + 1], by_dot[:, depth:]], axis=1)
        sums += jnp.tensordot((state.shared > at) * 1.0, own, 1)
        along = sums[:, 1] / dot.pivot
        misses = dot.velocity.T - sums[:, 2:] + along[:, None] * dot.alpha.T
        left = frames.noise - sums[:, 0] + along * sums[:, 1]
        variance = left[:, None] + jnp.arange(at + 1, depth + 1)[:, None]
        terms = jnp.sum(misses**2, axis=1)[:, None] / variance + misses.shape[1] * jnp.log(variance)
        scores.append(jnp.pad(jnp.where(dot.seen, terms, 0).sum(axis=-1), [(0, 0), (at, 0)]))
    return -0.5 * jnp.stack(scores, axis=1)


def _moved(frames: Frames, state: _State, dot: _Dot, i: Array, row: Array) -> _State:
    """Take the dot out of the precision, and put it back with its new `row` of Φ."""
    counts = row[frames.who]
    b, out = dot.closeness * counts, dot.row / dot.pivot[:, None]
    along = jnp.sum(out * b, axis=1, keepdims=True)
    u = jnp.einsum("tsr,tr->ts", state.precision, b) - along * dot.row - dot.here
    into = u / (row[i] + frames.noise - jnp.sum(u * b, axis=1, keepdims=True))
    inverse = state.precision - out[:, :, None] * dot.row[:, None] + into[:, :, None] * u[:, None]
    pull = jnp.sum(u[..., None] * frames.velocity, axis=1)
    alpha = state.alpha - dot.alpha[..., None] * out[:, None] + pull[..., None] * into[:, None]
    here = dot.here > 0
    local = jnp.where(here[:, :, None], counts[:, None], state.local)
    local = jnp.where(here[:, None], counts[:, :, None], local)
    return _State(state.shared.at[i].set(row).at[:, i].set(row), local, inverse, alpha)
