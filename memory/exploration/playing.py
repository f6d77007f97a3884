"""Many agents at once, each searching a world of its own."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array

from bnp import registry
from bnp.errors import InputError, NumericalError, unknown
from bnp.runtime import double_precision, map_on_cores, seed_for
from bnp.settings import configure
from bnp.splitmix import quick_key
from memory.exploration import preparation
from memory.exploration.model import GPUCB
from memory.exploration.options import Options
from memory.exploration.space import Space

MAX_CHOICES = 100_000_000
_AT_ONCE = 50_000  # Numbers in the beliefs of a batch of agents, so that they stay in the cache.
_BATCHES = 32
_ENDS = (("lower_bound", -np.inf), ("upper_bound", np.inf))


@double_precision()
def play(
    model: str | GPUCB,
    options: Options,
    payoffs: Any,
    parameters: Mapping[str, Any],
    *,
    trials: int = 25,
    noise: float = 0.0,
    contexts: Any = None,
    threshold: float | None = None,
    start: Any = None,
    teams: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Let an agent play one round in each world: one option is shown, and then it chooses.

    Args:
        model, settings: As in `bnp.fit`.
        options: A line, a grid, a feature space, one graph, or arms.
        payoffs: Mean rewards (world, option), or (world, trials + 1, option) if they change. Their
            range is the agent's scale, unless the model has a `reward_range`.
        parameters: Numbers, or `xarray.DataArray`s, which broadcast by their dimensions' names;
            `world` is that of the payoffs. A lapse is 0 unless it is given.
        noise: The SD of a reward about its payoff.
        contexts: (world, trials + 1, dimension).
        threshold: A reward below it ends the round.
        start: The option that is shown in each world; by default a random one, and safe.
        teams: `payoffs` has an axis after `world` for members, who all see one another.

    Returns:
        `option` and `reward`, over the parameters' dimensions, `world`, any `member`, and `trial`,
        whose 0 is the option that was shown. After a round has ended they are −1 and NaN.
    """
    chosen: GPUCB = configure(registry.models, model, settings)
    if not (isinstance(chosen, GPUCB) and isinstance(options, Options)):
        raise InputError("play needs gp-ucb or bmt-ucb, and Options such as Options.grid(8).")
    payoffs = _checked_payoffs(payoffs, options, trials, teams)
    agent, (worlds, members) = chosen.agent, payoffs.shape[:2]
    if preparation.watches(agent) and not teams:
        raise InputError("An agent that learns from others needs teams=True.")
    if agent.value.risky and threshold is None:
        raise InputError("Safe exploration needs a threshold.")
    space = preparation.space_for(agent, options, contexts is not None)
    preparation.check_work(agent, options.size, trials + 1, members * teams, contexts is not None)
    space = space if space.spectrum is None else jax.tree.map(lambda each: each[0], space)
    low, high = chosen.reward_range or (payoffs.min(), payoffs.max())
    if not (high > low and noise >= 0):
        raise InputError("The payoffs must vary, and the noise cannot be negative.")
    centre, span = (low + high) / 2, high - low

    values = _checked_parameters(chosen, parameters, worlds)
    world, *varied = xr.broadcast(xr.DataArray(np.arange(worlds), dims="world"), *values.values())
    if world.size * members * trials > MAX_CHOICES:
        raise InputError(f"That is more than {MAX_CHOICES:,} choices. Play them in parts.")
    world, *varied = (own.transpose(..., "world") for own in (world, *varied))
    rng, numbers = np.random.default_rng(seed_for(seed, "start")), world.values.ravel()
    each = {
        "world": numbers,
        "start": _starts(payoffs, numbers, start, threshold, rng),
        "seed": rng.integers(2**32, size=(world.size, members, 2), dtype=np.uint32),
        "params": {name: own.values.ravel() for name, own in zip(values, varied, strict=True)},
    }
    task = {"payoffs": (payoffs - centre) / span, "noise": noise / span}
    task["threshold"] = preparation.NO_DANGER if threshold is None else (threshold - centre) / span
    if contexts is not None:
        if np.shape(contexts)[:-1] != (worlds, trials + 1) or not np.isfinite(contexts).all():
            raise InputError(
                f"contexts must be finite, with the shape ({worlds}, {trials + 1}, d)."
            )
        task["contexts"] = preparation.scaled_contexts(np.asarray(contexts, float))
    option, reward = _in_parts(chosen, jax.device_put((space, task)), each, trials + 1, teams)
    if (option < 0).any():
        raise NumericalError("With these parameters, the agent's beliefs are not finite.")
    reward = centre + span * reward
    if threshold is not None:
        over = np.cumsum(reward < threshold, axis=-1) > (reward < threshold)
        option, reward = np.where(over, -1, option), np.where(over, np.nan, reward)
    dims, shape = (*world.dims, "member", "trial"), (*world.shape, members, trials + 1)
    found = xr.Dataset(
        {"option": (dims, option.reshape(shape)), "reward": (dims, reward.reshape(shape))},
        {**world.coords, "trial": np.arange(trials + 1)},
    )
    return found if teams else found.squeeze("member")


def _checked_payoffs(given: Any, options: Options, trials: int, teams: bool) -> np.ndarray:
    """With the shape (world, member, 1 or trial, option)."""
    payoffs = np.asarray(given, float)
    payoffs = payoffs if teams else np.atleast_2d(payoffs)[:, None]
    payoffs = payoffs[:, :, None] if payoffs.ndim == 3 else payoffs
    shapes = [(length, options.size) for length in (1, trials + 1)]
    if (
        trials < 1
        or payoffs.shape[2:] not in shapes
        or not payoffs.size
        or not np.isfinite(payoffs).all()
    ):
        raise InputError(
            f"payoffs must be finite, with the shape (world, {'member, ' * teams}{options.size}), "
            f"and perhaps an axis of trials + 1 before the last; not {np.shape(given)}."
        )
    if len(options.graphs) > 1:
        raise InputError("Play one graph at a time.")
    return payoffs


def _checked_parameters(model: GPUCB, given: Mapping[str, Any], worlds: int) -> dict[str, Any]:
    priors = model.priors()
    for name in given.keys() - priors.keys():
        raise unknown("parameter", name, priors)
    values, checked = {"lapse": 0.0, **model.fixed(), **given}, {}
    for name, prior in priors.items():
        if name not in values:
            raise InputError(f"The parameter {name!r} needs a value.")
        if np.ndim(values[name]) and not isinstance(values[name], xr.DataArray):
            raise InputError(f"For several values of {name!r}, give an xarray.DataArray.")
        checked[name] = own = xr.DataArray(values[name]).astype(float)
        low, high = (getattr(prior.support, end, far) for end, far in _ENDS)
        if (
            not ((low <= own) & (own <= high) & np.isfinite(own)).all()
            or own.sizes.get("world", worlds) != worlds
        ):
            raise InputError(f"{name} must be from {low:g} to {high:g}, and suit {worlds} worlds.")
    return checked


def _starts(
    payoffs: np.ndarray, worlds: np.ndarray, given: Any, threshold: Any, rng: np.random.Generator
) -> np.ndarray:
    first = payoffs[:, :, 0]
    if given is not None:
        if not np.isin(given, np.arange(first.shape[-1])).all() or np.size(given) not in (
            1,
            len(first),
            first[..., 0].size,
        ):
            raise InputError("start must be the number of an option, or one for each world.")
        own = np.asarray(given, int)
        return np.broadcast_to(own.reshape(-1, 1) if own.ndim < 2 else own, first.shape[:2])[worlds]
    safe = first >= (-np.inf if threshold is None else threshold + 0.1 * np.ptp(payoffs))
    counts, members = np.maximum(safe.sum(axis=-1), 1)[worlds], np.arange(first.shape[1])
    return np.argsort(-first, axis=-1)[worlds[:, None], members, rng.integers(counts)]


def _in_parts(
    model: GPUCB, shared: Any, each: dict, length: int, teams: bool
) -> tuple[np.ndarray, ...]:
    count, members = each["start"].shape
    batch = int(np.clip(_AT_ONCE // (length * shared[0].size * members), 1, 64))
    size = batch * (_BATCHES if count > 4 * batch else 1)

    def part(first: int) -> list[np.ndarray]:
        rows = np.minimum(np.arange(first, first + size), count - 1).reshape(-1, batch)
        own = jax.tree.map(lambda column: column[rows], each)
        used = -(-min(size, count - first) // batch)
        played = _play((model, length, teams), *shared, own, used)
        return [np.asarray(found).reshape(size, members, length) for found in played]

    parts = map_on_cores(
        part,
        range(0, count, size),
        "Playing",
        model.agent.learner.refits or model.agent.value.joint,
    )
    return tuple(np.concatenate(found)[:count] for found in zip(*parts, strict=True))


@partial(jax.jit, static_argnums=0)
def _play(static: tuple[GPUCB, int, bool], space: Space, task: dict, each: dict, used: Any) -> Any:
    model, length, teams = static

    def member(own: dict, number: Array, start: Array, seed: Array) -> tuple[Array, Array]:
        key, other = jax.random.split(quick_key(seed))
        payoffs, world = task["payoffs"], own["world"]
        trials = {
            "option": jnp.full(length, start),
            "free": jnp.arange(length) > 0,
            "noise": task["noise"] * jax.random.normal(other, (length,)),
            "threshold": jnp.full(length, task["threshold"]),
            "params": {},
        }

        def pay(trial: Any, option: Array) -> Array:
            return (
                payoffs[world, number, trial["number"] % payoffs.shape[2], option] + trial["noise"]
            )

        here = space._replace(contexts=task["contexts"][world]) if "contexts" in task else space
        return model.agent.run(own["params"], here, trials, pay, key, "team" if teams else None)[1:]

    def team(own: dict) -> Any:
        numbers = jnp.arange(len(own["start"]))
        return jax.vmap(partial(member, own), axis_name="team")(numbers, own["start"], own["seed"])

    def batch(number: Array, found: Any) -> Any:
        played = jax.vmap(team)(jax.tree.map(lambda column: column[number], each))
        return jax.tree.map(
            lambda old, new: old.at[number].set(new.astype(old.dtype)), found, played
        )

    shape = (*each["start"].shape, length)
    return jax.lax.fori_loop(0, used, batch, (jnp.zeros(shape, jnp.int16), jnp.zeros(shape)))
