"""Split prepared trials by participant, and pad them so that one program serves everyone."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from bnp.fitting.levels import Levels
from bnp.fitting.model import Model, Note, Shared
from bnp.io.tables import Experiment, naming_cells
from bnp.runtime import padded_size, seed_for

# Up to this many units, padding a short table to the longest costs less than compiling again.
_CHEAP_PADDING = 2048


class Trials(eqx.Module, Mapping[str, Any]):  # type: ignore[misc]
    """What `predict` receives, read like one dict, with the arrays that steer it."""

    rows: dict[str, Any]
    shared: dict[str, Any]
    levels: dict[str, Any]
    seed: Any
    scored: Any

    def __getitem__(self, name: str) -> Any:
        return self.rows[name] if name in self.rows else self.shared[name]

    def __iter__(self) -> Iterator[str]:
        return iter((*self.rows, *self.shared))

    def __len__(self) -> int:
        return len(self.rows) + len(self.shared)


@dataclass(frozen=True)
class Person:
    """One participant: `rows` gives the position in the table of each unit or (unit, point)."""

    name: str
    rows: np.ndarray
    real: np.ndarray

    def units(self, marked: np.ndarray) -> np.ndarray:
        """Which of this person's units have a row that is `marked` in the table."""
        return (marked[self.rows] & self.real).reshape(len(self.rows), -1).any(axis=1)

    def unpad(self, padded: np.ndarray, leading: int = 0) -> np.ndarray:
        """One value for each of this person's rows, from the padded shape after `leading` axes."""
        before: list[Any] = [slice(None)] * leading
        return padded[*before, *map(slice, self.real.shape)][*before, self.real]


class People:
    """An experiment after `Model.prepare`. `vary` gives columns for parameters to vary by."""

    def __init__(
        self,
        model: Model,
        experiment: Experiment,
        seed: int,
        vary: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        trials, schema = experiment.trials, model.schema
        with naming_cells(experiment.sheet), warnings.catch_warnings(record=True) as doubts:
            prepared = model.prepare(trials, experiment.tables)
        self.notes = [entry.text for entry in prepared.values() if isinstance(entry, Note)]
        # A saved result should keep what the model warned of.
        self.notes += [str(doubt.message) for doubt in doubts if doubt.category is UserWarning]
        for doubt in doubts:
            warnings.warn_explicit(doubt.message, doubt.category, doubt.filename, doubt.lineno)
        prepared = {name: entry for name, entry in prepared.items() if not isinstance(entry, Note)}
        self.seed = seed
        self.shared = {
            name: jax.tree.map(jnp.asarray, entry.value)
            for name, entry in prepared.items()
            if isinstance(entry, Shared)
        }
        self.rows = {name: np.asarray(v) for name, v in prepared.items() if name not in self.shared}
        for name, column in self.rows.items():
            if column.shape[:1] != (len(trials),):
                raise TypeError(f"prepare: {name!r} needs one row a trial, or to be bnp.Shared.")

        # A design has no responses yet, and every trial of it is about to be answered.
        response = trials.get(schema.response.name, pd.Series(0.0, trials.index))
        self.answered = response.notna().to_numpy()
        # A real response stands in for a missing one, since a masked NaN still spoils gradients.
        filled = response.fillna(response[self.answered].iloc[0] if self.answered.any() else 0)
        dtype = float if schema.response.kind == "number" else int
        self.rows |= {"response": filled.to_numpy(dtype)}

        by = {name: [column] for name, column in model.varies_by.items() if column in trials}
        for name, columns in (vary or {}).items():
            by[name] = list(dict.fromkeys([*by.get(name, []), *columns]))
        self.levels = {name: Levels.of(experiment, columns) for name, columns in by.items()}
        units = None if schema.unit is None else trials[schema.unit].to_numpy()
        self.everyone = [
            _person(str(name), rows, units)
            for name, rows in trials.groupby("participant", sort=False).indices.items()
        ]
        self.shapes = _padded_shapes([person.rows.shape for person in self.everyone])

    def unpadded(self, group: Sequence[Person], scored: np.ndarray | None = None) -> dict[str, Any]:
        """The rows of a group of people, end to end. Only those `scored` count as answered."""
        rows, answered = self.positions(group), self.answered if scored is None else scored
        own = {name: column[rows] for name, column in self.rows.items()}
        return own | self.shared | {"answered": answered[rows]}

    @staticmethod
    def positions(group: Sequence[Person]) -> np.ndarray:
        """The positions in the table of a group's rows."""
        return np.concatenate([person.rows[person.real] for person in group])

    def padded(self, group: Sequence[Person], scored: np.ndarray | None = None) -> Trials:
        """The trials of a group, with a leading axis for its people.

        `scored` marks the rows of the table that a fit counts; by default all with a response.
        """
        rows, real = self._places(group)
        masks = {"real": real, "answered": real & self.answered[rows]}
        return Trials(
            {name: column[rows] for name, column in self.rows.items()} | masks,
            self.shared,
            {name: levels.codes[rows] for name, levels in self.levels.items()},
            np.stack([seed_for(self.seed, person.name) for person in group]),
            masks["answered"] if scored is None else real & scored[rows],
        )

    def mask(self, group: Sequence[Person], marked: np.ndarray) -> np.ndarray:
        """The rows of the table that are `marked`, in the padded shape of a group's trials."""
        rows, real = self._places(group)
        return real & marked[rows]

    def _places(self, group: Sequence[Person]) -> tuple[np.ndarray, np.ndarray]:
        shape = np.max([self.shapes[person.rows.shape] for person in group], axis=0)
        widths = [[(0, extra) for extra in shape - person.rows.shape] for person in group]
        rows = np.stack([np.pad(p.rows, w, "edge") for p, w in zip(group, widths, strict=True)])
        return rows, np.stack([np.pad(p.real, w) for p, w in zip(group, widths, strict=True)])


def over_people(function: Any, trials: Trials, *more: Any) -> Any:
    """Apply `function(one person's trials, key, *more)` along the leading axis; pure JAX."""

    def one(rows: dict, levels: dict, seed: Any, scored: Any, *own: Any) -> Any:
        key = jax.random.wrap_key_data(seed, impl="threefry2x32")
        return function(Trials(rows, trials.shared, levels, seed, scored), key, *own)

    return jax.vmap(one)(trials.rows, trials.levels, trials.seed, trials.scored, *more)


def _person(name: str, rows: np.ndarray, units: np.ndarray | None) -> Person:
    if units is None:
        return Person(name, rows, np.ones(len(rows), bool))
    unit, _ = pd.factorize(units[rows])
    counts = np.bincount(unit)
    points = np.arange(counts.max())
    first = np.cumsum(counts) - counts
    grid = first[:, None] + np.minimum(points, counts[:, None] - 1)
    return Person(name, rows[np.argsort(unit, kind="stable")][grid], points < counts[:, None])


def _padded_shapes(shapes: list[tuple[int, ...]]) -> dict[tuple[int, ...], tuple[int, ...]]:
    """One shape for all, unless a very long table would make a far shorter one slow."""
    points = tuple(padded_size(size, 4) for size in np.max(shapes, axis=0)[1:])
    padded, length = {}, None
    for shape in sorted(shapes, reverse=True):
        if length is None or length > max(_CHEAP_PADDING, 8 * shape[0]):
            length = padded_size(shape[0], 64)
        padded[shape] = (length, *points)
    return padded
