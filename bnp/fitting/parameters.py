"""A model's parameters as one vector: their names, bounds, and which of them are held."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.errors import InputError, unknown
from bnp.fitting.model import Model
from bnp.fitting.people import People, Person, Trials
from bnp.optimize import Box


@dataclass(frozen=True)
class Layout:
    """The parameter behind each entry of the vector. Hashable, so compiled code can rely on it."""

    owners: tuple[str, ...]

    def unpack(self, model: Model, values: Array, trials: Trials) -> dict[str, Array]:
        """The `params` of `predict` for one person."""
        params = {}
        for name in dict.fromkeys(self.owners):
            level = trials.levels.get(model.varies_by.get(name, ""), 0)
            params[name] = values[self.owners.index(name) + level]
        return params

    def log_prior(self, model: Model, values: Array) -> Array:
        """The log prior density of each entry."""
        priors = model.priors()
        return jnp.stack([priors[name].log_prob(values[i]) for i, name in enumerate(self.owners)])

    @eqx.filter_jit
    def draw(self, model: Model, seed: np.ndarray, count: int) -> Array:
        """Draws from the priors, shape (count, entry)."""
        priors = model.priors()
        keys = jax.random.split(
            jax.random.wrap_key_data(jnp.asarray(seed), impl="threefry2x32"), len(self.owners)
        )
        draws = [
            priors[name].sample(key, (count,)) for name, key in zip(self.owners, keys, strict=True)
        ]
        return jnp.stack(draws, axis=1)


class Parameters:
    """The vector for one model and experiment. An entry is labelled `name` or `name[level]`."""

    def __init__(
        self, model: Model, people: People, fix: Mapping[str, float], free: Iterable[str]
    ) -> None:
        self.model, self.people = model, people
        priors = checked_priors(model)
        self.levels = {
            name: list(people.levels[column][1])
            for name, column in model.varies_by.items()
            if column in people.levels and name in priors
        }
        entries = [(name, level) for name in priors for level in self.levels.get(name, [None])]
        self.labels = [name if level is None else f"{name}[{level}]" for name, level in entries]
        self.layout = Layout(tuple(name for name, _ in entries))
        self.box = Box.around(priors[name] for name in self.layout.owners)

        self.fixed = np.full(len(entries), np.nan)
        for name, value in model.fixed().items():
            self.fixed[self.entries(name)] = value
        self.freed = set(free)
        for name in self.freed:
            if name in fix:
                raise InputError(f"Parameter {name!r} cannot be both fixed and free.")
            self.fixed[self.entries(name)] = np.nan
        for name, value in fix.items():
            self.fixed[self.entries(name)] = self.checked(name, value)

    def entries(self, name: str) -> list[int]:
        """The positions of a parameter, or of one of its levels."""
        pairs = enumerate(zip(self.labels, self.layout.owners, strict=True))
        found = [i for i, names in pairs if name in names]
        if not found:
            raise unknown("parameter", name, self.labels)
        return found

    def checked(self, name: str, value: float | str) -> float:
        """`value` as a number within the parameter's bounds."""
        entry = self.entries(name)[0]
        low, high = self.box.lower[entry], self.box.upper[entry]
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = np.nan
        if not (np.isfinite(number) and low <= number <= high):
            raise InputError(
                f"{name}={value} is not valid: give a number from {low:g} to {high:g}."
            )
        return number

    def held(self, group: Sequence[Person], typical: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """The value of each entry that is not estimated for `group` (else NaN), and why."""
        values = self.fixed.copy()
        reasons: list[str] = []
        prepared = self.people.unpadded(group)
        if not prepared["answered"].any():
            return values, reasons
        for name, (value, reason) in self.model.unidentified(prepared).items():
            if name not in self.freed and np.isnan(values[self.entries(name)]).any():
                values[self.entries(name)] = value
                reasons.append(f"{name} is fixed at {value:g}: {reason}")
        for entry in self.unseen(group):
            values[entry] = typical[entry]
            reasons.append(f"{self.labels[entry]} is not estimated: no trial has that level")
        return values, reasons

    def unseen(self, group: Sequence[Person]) -> list[int]:
        """The free entries for levels that none of a group's answered trials has."""
        rows = self.people.positions(group)
        entries = []
        for name in self.levels:
            codes, _ = self.people.levels[self.model.varies_by[name]]
            seen = set(codes[rows[self.people.answered[rows]]])
            entries += [
                entry for level, entry in enumerate(self.entries(name)) if level not in seen
            ]
        return [entry for entry in entries if np.isnan(self.fixed[entry])]


def checked_priors(model: Model) -> dict:
    """The model's priors, refusing those that cannot be fitted or saved."""
    priors = model.priors()
    if not priors:
        raise InputError(f"{type(model).__name__} declares no parameters.")
    for name, prior in priors.items():
        if not name.isidentifier() or name in ("chain", "draw", "participant"):
            raise InputError(f"{name!r} cannot name a parameter: use letters, digits and _.")
        if prior.shape() or prior.support.is_discrete:
            raise InputError(
                f"The prior of {name!r} must be scalar and continuous. Sum over a discrete "
                "variable inside predict."
            )
    return priors
