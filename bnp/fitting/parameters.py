"""A model's parameters as one vector: their names, bounds, and which of them are held."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.errors import InputError, unknown
from bnp.fitting.learner import Learner
from bnp.fitting.levels import MOST_LEVELS
from bnp.fitting.model import Model, Params, StagedModel
from bnp.fitting.people import People, Person, Trials
from bnp.fitting.user_priors import Cut
from bnp.optimize import Box


@dataclass(frozen=True)
class Layout:
    """The parameter behind each entry of the vector. Hashable, so compiled code can rely on it.

    Attributes:
        replaced: Parameters with the user's own prior, and its text.
        by_cell: Parameters that vary by trial, although the model takes them as one number.
        cells: Each combination of their levels that some trial has.
    """

    owners: tuple[str, ...]
    replaced: tuple[tuple[str, str], ...] = ()
    by_cell: tuple[str, ...] = ()
    cells: tuple[tuple[int, ...], ...] = ()

    def priors(self, model: Model) -> dict[str, Any]:
        """The model's priors, or the user's within the model's bounds."""
        priors = model.priors()
        return priors | {name: Cut.within(text, priors[name]) for name, text in self.replaced}

    def params(self, values: Array, levels: Mapping[str, Any]) -> dict[str, Array]:
        """The values by name. A parameter that has `levels` gets a value for each of them."""
        first = {name: self.owners.index(name) for name in self.owners}
        return {name: values[entry + levels.get(name, 0)] for name, entry in first.items()}

    def apply(self, function: Callable[[Params], Any], values: Array, trials: Trials) -> Any:
        """`function(params)` for one person, which gives arrays with a row for each unit.

        If there are cells, it runs once with the values of each, and a unit takes its own cell's.
        """
        if not self.cells:
            return function(self.params(values, trials.levels))
        cells = jnp.array(self.cells)
        each = jax.lax.map(
            lambda cell: function(
                self.params(values, trials.levels | dict(zip(self.by_cell, cell, strict=True)))
            ),
            cells,
        )
        own = jnp.stack([trials.levels[name] for name in self.by_cell], axis=-1)
        cell = (own.reshape(len(own), -1, len(self.by_cell))[:, :1] == cells).all(-1).argmax(-1)
        return jax.tree.map(lambda rows: rows[cell, jnp.arange(len(cell))], each)

    def log_prior(self, model: Model, values: Array) -> Array:
        """The log prior density of each entry."""
        priors = self.priors(model)
        return jnp.stack([priors[name].log_prob(values[i]) for i, name in enumerate(self.owners)])

    @eqx.filter_jit
    def draw(self, model: Model, seed: np.ndarray, count: int) -> Array:
        """Draws from the priors, shape (count, entry)."""
        priors = self.priors(model)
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
        self,
        model: Model,
        people: People,
        fix: Mapping[str, float],
        free: Iterable[str],
        priors: Mapping[str, str] | None = None,
    ) -> None:
        self.model, self.people = model, people
        names = list(checked_priors(model))
        self.levels = {name: people.levels[name] for name in names if name in people.levels}
        entries = [
            (name, f"{name}[{level}]" if name in self.levels else name)
            for name in names
            for level in (self.levels[name].labels if name in self.levels else [None])
        ]
        self.labels = [label for _, label in entries]
        self.layout = Layout(
            tuple(name for name, _ in entries), tuple((priors or {}).items()), *self._cells()
        )
        in_force = self.layout.priors(model)
        self.box = Box.around(in_force[name] for name in self.layout.owners)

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

    def _cells(self) -> tuple[tuple[str, ...], tuple[tuple[int, ...], ...]]:
        """The parameters that vary but that `predict` takes as one number, and their cells."""
        model = self.model
        names = [name for name in self.levels if name not in (*model.varies_by, *model.by_trial)]
        if isinstance(model, StagedModel):
            self._refuse_change_within_episodes()
        if isinstance(model, Learner | StagedModel) or not names:
            return (), ()
        for name in set(names) & set(model.lasting()):
            if any(np.ptp(self.levels[name].codes[p.rows]) for p in self.people.everyone):
                raise InputError(
                    f"In this model {name!r} acts on later trials too, so it can differ only "
                    "between participants. If the conditions are separate experiments, give each "
                    "its own participant label."
                )
        cells = np.unique(np.column_stack([self.levels[name].codes for name in names]), axis=0)
        if len(cells) > MOST_LEVELS:
            raise InputError(f"The conditions make {len(cells)} cells. The limit is {MOST_LEVELS}.")
        return tuple(names), tuple(map(tuple, cells.tolist()))

    def _refuse_change_within_episodes(self) -> None:
        for name in self.levels.keys() & set(self.model.lasting()):
            codes = self.levels[name].codes
            episodes = self.people.rows.get("episode", 0 * codes)
            for person in self.people.everyone:
                if np.diff(codes[person.rows])[np.diff(episodes[person.rows]) == 0].any():
                    raise InputError(
                        f"{name!r} shapes what is learned, so it cannot change within a round, as "
                        f"it would for participant {person.name!r}."
                    )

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

    def held(
        self, group: Sequence[Person], typical: np.ndarray, scored: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[str]]:
        """The value of each entry that is not estimated for `group` (else NaN), and why."""
        values = self.fixed.copy()
        reasons: list[str] = []
        prepared = self.people.unpadded(group, scored)
        if not prepared["answered"].any():
            return values, reasons
        for name, (value, reason) in self.model.unidentified(prepared).items():
            if name not in self.freed and np.isnan(values[self.entries(name)]).any():
                values[self.entries(name)] = value
                reasons.append(f"{name} is fixed at {value:g}: {reason}")
        for entry in self.unseen(group, scored):
            values[entry] = typical[entry]
            reasons.append(f"{self.labels[entry]} is not estimated: no trial has that level")
        return values, reasons

    def unseen(self, group: Sequence[Person], scored: np.ndarray | None = None) -> list[int]:
        """The free entries for levels that none of a group's answered trials has."""
        rows = self.people.positions(group)
        rows, entries = rows[(self.people.answered if scored is None else scored)[rows]], []
        for name, levels in self.levels.items():
            seen = set(levels.codes[rows])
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
