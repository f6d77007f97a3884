"""One chain, by NUTS or by Metropolis steps that need no gradient; pure JAX."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array
from numpyro.infer.hmc import hmc

from bnp.fitting.bayes.densities import Density, Guide, Hierarchy, Point, small_cholesky
from bnp.sampling import either

_DEEPEST_TREE, _MOST_DENSE, _REDRAWS = 8, 40, 4
_CENTRED_SWEEPS, _ACCEPTED = 3, 0.3


class Chain(NamedTuple):
    """By draw: the points, their log density and divergences. `end` can start another chain."""

    top: Any
    own: Any
    log_density: Any
    diverging: Any
    end: Any


class Effort(NamedTuple):
    """Steps for each draw, and the share of steps that NUTS tunes itself to accept."""

    thinning: Any
    acceptance: Any


def warmup_for(draws: int) -> int:
    """How many draws are tuned on and dropped."""
    return min(max(draws * 3 // 5, 150), 1000)


@eqx.filter_jit
def nuts(
    density: Density, guide: Guide, start: Array, seed: Any, effort: Effort, draws: int
) -> Chain:
    """NumPyro's No-U-Turn sampler on x. Its warm-up is not thinned."""
    begin, advance = hmc(lambda x: density.potential(guide, x), algo="NUTS")
    warmup = warmup_for(draws)
    state = begin(
        start,
        warmup,
        step_size=0.3,
        dense_mass=len(start) <= _MOST_DENSE,
        # A fitted guide has set the scales better than a short warm-up could.
        adapt_mass_matrix=guide.peaks is None,
        target_accept_prob=effort.acceptance,
        max_tree_depth=_DEEPEST_TREE,
        rng_key=jax.random.wrap_key_data(seed, impl="threefry2x32"),
    )

    def step(_: Array, carried: tuple[Any, Point, Array]) -> tuple[Any, Point, Array]:
        state = advance(carried[0])
        old = density.place(guide, state.z)[0]
        new = _redrawn(density, old, jax.random.fold_in(state.rng_key, 1))
        x = density.shifted(guide, state.z, old.top, new.own - old.own)
        energy, slope = jax.value_and_grad(density.potential, 1)(guide, x)
        moved = state._replace(z=x, potential_energy=energy, z_grad=slope)
        return moved, new, carried[2] | state.diverging

    def draw(state: Any, steps: Array) -> tuple[Any, tuple]:
        blank = Point(*map(jnp.zeros_like, jax.eval_shape(lambda: density.place(guide, start)[0])))
        state, point, diverged = jax.lax.fori_loop(0, steps, step, (state, blank, jnp.array(False)))
        return state, (*point, -state.potential_energy, diverged)

    steps = jnp.concatenate([jnp.array([warmup]), jnp.full(draws, effort.thinning)])
    state, drawn = jax.lax.scan(draw, state, steps)
    return Chain._make([*(part[1:] for part in drawn), state.z])


def _redrawn(density: Density, point: Point, key: Array) -> Point:
    """Metropolis proposals of some of each person's coefficients, afresh from about their prior.

    A person's likelihood often has a second mode, which NUTS alone would seldom enter or leave.
    """
    (mean, sd), (people, size) = density.moments(point.top), point.own.shape
    chances = jax.random.uniform(key, (_REDRAWS * size + 1, people, 2 * size + 2), minval=1e-15)

    def step(state: tuple[Array, Array], chance: Array) -> tuple[tuple, None]:
        own, weight = state
        chosen = (chance[:, :size] < 0.8 * chance[:, -1:]) & (weight[:, None] > -jnp.inf)
        new = jnp.where(chosen, mean + sd * jax.scipy.special.ndtri(chance[:, size:-2]), own)
        prior = density.log_prior(Point(point.top, new))[1]
        new_weight = density.log_fit(new) + prior + 0.5 * jnp.sum(((new - mean) / sd) ** 2, axis=1)
        taken = jnp.log(chance[:, -2]) < new_weight - weight
        return (jnp.where(taken[:, None], new, own), jnp.where(taken, new_weight, weight)), None

    # The first step changes nothing, and finds the weight of the present point.
    return Point(
        point.top, jax.lax.scan(step, (point.own, jnp.full(people, -jnp.inf)), chances)[0][0]
    )


class _Walk(NamedTuple):
    point: Point
    log_fit: Array
    log_steps: Array  # For each person; then for each of the top, non-centred; then centred.
    mean: Array
    covariance: Array


@eqx.filter_jit
def metropolis(
    density: Density, spread: Any, start: Point, seed: Any, effort: Effort, draws: int
) -> Chain:
    """Random walks of all people at once, tuned in the warm-up from the SDs `spread`.

    In a hierarchy the top moves in turn given the people, and carrying them along, which between
    them suit strong and weak evidence (Yu & Meng 2011).
    """
    (people, size), tops, warmup = start.own.shape, len(start.top), warmup_for(draws)
    moving = spread > 0
    steps = (2 * size + tops // 2) * effort.thinning

    def draw(walk: _Walk, given: tuple[Array, Array]) -> tuple[_Walk, tuple]:
        number, key = given
        rate = (number < warmup) * 2 / (number + 8.0) ** 0.75
        factor = small_cholesky(walk.covariance + 1e-18 * jnp.eye(size))

        def step(turn: Array, walk: _Walk) -> _Walk:
            own_key = jax.random.fold_in(key, turn)
            normals = jax.random.normal(own_key, (people + 1, size + 3))
            carrying = (tops > 0) & (turn % (2 * size + tops // 2) >= 2 * size)
            return _step(density, walk, factor, moving, normals, carrying, rate / 2)

        walk = jax.lax.fori_loop(0, steps, step, walk)
        if tops:
            walk = _centred(density, walk, jax.random.fold_in(key, steps), rate)
        away = walk.point.own - walk.mean
        seen = away[:, :, None] * away[:, None]
        walk = walk._replace(
            mean=walk.mean + rate / 2 * away,
            covariance=walk.covariance + rate / 2 * (seen - walk.covariance),
        )
        top, each = density.log_prior(walk.point)
        return walk, (*walk.point, top + jnp.sum(each + walk.log_fit), jnp.array(False))

    log_steps = jnp.concatenate([jnp.zeros(people), jnp.full(2 * tops, -1.5)])
    covariance = spread[:, :, None] ** 2 * jnp.eye(size)
    first = _Walk(start, density.log_fit(start.own), log_steps, start.own, covariance)
    keys = jax.random.split(jax.random.wrap_key_data(seed, impl="threefry2x32"), warmup + draws)
    walk, drawn = jax.lax.scan(draw, first, (jnp.arange(len(keys)), keys))
    return Chain._make([*(part[warmup:] for part in drawn), walk.point])


def _step(
    density: Density,
    walk: _Walk,
    factor: Array,
    moving: Array,
    normals: Array,
    carrying: Array,
    rate: Array,
) -> _Walk:
    """One evaluation of the likelihood, for a move of each person or of one entry of the top."""
    old, (people, size) = walk.point, moving.shape
    chances = jax.scipy.special.ndtr(normals[:, size:])
    # Mostly along the covariance, at lengths that vary; at times a leap in one coordinate.
    leaping = chances[:people, 1] < 0.15
    lengths = jnp.exp(walk.log_steps[:people] + 0.7 * normals[:people, -1])
    along = lengths[:, None] * jnp.sum(factor * normals[:people, None, :size], axis=-1)
    chosen = jnp.argmax(moving * jnp.abs(normals[:people, :size]), axis=1)
    leap = (jnp.arange(size) == chosen[:, None]) * 1.5 * normals[:people, -1:]
    new = Point(old.top, old.own + moving * jnp.where(leaping[:, None], leap, along))
    entry = (chances[-1, 1] * len(old.top)).astype(int)
    if isinstance(density, Hierarchy):
        top = old.top.at[entry].add(jnp.exp(walk.log_steps[people + entry]) * normals[-1, 0])
        (mean, sd), (new_mean, new_sd) = density.moments(old.top), density.moments(top)
        new = either(carrying, Point(top, new_mean + new_sd / sd * (old.own - mean)), new)

    log_fit = density.log_fit(new.own)
    (top_before, before), (top_after, after) = density.log_prior(old), density.log_prior(new)
    alone = jnp.log(chances[:people, 0]) < log_fit - walk.log_fit + after - before
    together = jnp.log(chances[-1, 0]) < jnp.sum(log_fit - walk.log_fit) + top_after - top_before
    taken = jnp.where(carrying, together, alone)
    tuned = jnp.zeros_like(walk.log_steps).at[:people].set((alone - _ACCEPTED) * ~leaping)
    for_top = (jnp.arange(len(tuned)) == people + entry) * 4 * (together - _ACCEPTED)
    return walk._replace(
        point=Point(
            jnp.where(together, new.top, old.top), jnp.where(taken[:, None], new.own, old.own)
        ),
        log_fit=jnp.where(taken, log_fit, walk.log_fit),
        log_steps=walk.log_steps + rate * jnp.where(carrying, for_top, tuned),
    )


def _centred(density: Density, walk: _Walk, key: Array, rate: Array) -> _Walk:
    """Steps in each entry of the top given the people, which need no likelihood."""
    own, tops = walk.point.own, len(walk.point.top)

    def log_prior(top: Array) -> Array:
        shared, each = density.log_prior(Point(top, own))
        return shared + each.sum()

    def step(state: tuple, given: tuple) -> tuple[tuple, None]:
        (top, height, log_steps), (entry, (normal, chance)) = state, given
        new = top.at[entry].add(jnp.exp(log_steps[entry - tops]) * normal)
        new_height = log_prior(new)
        taken = jax.scipy.special.log_ndtr(chance) < new_height - height
        tuned = log_steps.at[entry - tops].add(rate * (taken - _ACCEPTED))
        return (*either(taken, (new, new_height), (top, height)), tuned), None

    entries = jnp.tile(jnp.arange(tops), _CENTRED_SWEEPS)
    start = (walk.point.top, log_prior(walk.point.top), walk.log_steps)
    given = (entries, jax.random.normal(key, (len(entries), 2)))
    top, _, log_steps = jax.lax.scan(step, start, given)[0]
    return walk._replace(point=Point(top, own), log_steps=log_steps)
