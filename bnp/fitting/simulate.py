"""Simulate participants from a model."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd

from bnp import registry
from bnp.errors import InputError, NumericalError
from bnp.fitting.likelihood import respond, score
from bnp.fitting.model import Model, Tables
from bnp.fitting.parameters import Layout, Parameters
from bnp.fitting.people import People, Person, Trials
from bnp.fitting.plan import Plan, listed
from bnp.io.sheet import Source
from bnp.io.tables import Experiment, naming_cells, read_experiment, spell_choices, write_tables
from bnp.runtime import double_precision, map_on_cores, seed_for
from bnp.settings import configure

MAX_ROWS = 10_000_000


@dataclass(frozen=True)
class Simulation:
    """Simulated `trials` and side `tables` for `fit`, with the truth behind them.

    Attributes:
        parameters: Each participant's values.
        expected: The model's point prediction for each row, such as the probability of a yes.
    """

    trials: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    parameters: pd.DataFrame
    expected: pd.Series

    def write(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the trials to `path`, and the other tables beside it, where `fit` finds them."""
        truth = self.parameters.reset_index()
        return write_tables({"trials": self.trials, **self.tables, "parameters": truth}, path)


@double_precision()
def simulate(
    model: str | Model,
    *,
    participants: int | None = None,
    trials: int | None = None,
    design: Source | None = None,
    tables: Mapping[str, Source] | None = None,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    fix: Mapping[str, float] | None = None,
    free: Iterable[str] = (),
    vary: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    where: Mapping[str, Any] | None = None,
    keep: Iterable[str] = (),
    parameters: pd.DataFrame | None = None,
    seed: int = 0,
) -> Simulation:
    """Draw each participant's free parameters from the priors, and then their responses.

    Args:
        model: A registered name or a `Model`.
        participants, trials: The size of the model's own design, which everyone is given; 10
            and 200 by default.
        design: Your own trial table instead, with its own participants. Responses are ignored.
        tables, columns, settings, vary, priors, where, keep: As in `fit`.
        fix: Parameters that everyone shares, with their values.
        free: Parameters to draw although the model holds them by default.
        parameters: Each participant's own values, indexed by participant, in place of draws.
        seed: Picks the design, the parameters and the responses.
    """
    chosen: Model = configure(registry.models, model, settings)
    plan = Plan.checked([chosen], fix=fix, free=free, vary=vary, priors=priors, seed=seed)
    if design is None:
        if tables:
            raise InputError("Side tables need trials that refer to them. Give --design FILE too.")
        size = (10 if participants is None else participants, 200 if trials is None else trials)
        design, tables = default_design(chosen, *size, seed)
    elif (participants, trials) != (None, None):
        raise InputError(
            "A design has its own participants and trials, so do not give their numbers."
        )
    extra = [*plan.columns, *listed(keep)]
    experiment = read_experiment(
        chosen.schema, design, tables, columns, False, extra=extra, where=where
    )
    return simulate_experiment(chosen, experiment, plan, parameters)


def simulate_experiment(
    model: Model, experiment: Experiment, plan: Plan, parameters: pd.DataFrame | None = None
) -> Simulation:
    """`simulate`, for a design that has been read."""
    experiment = set_up(model, experiment, plan.seed)
    people = People(model, experiment, plan.seed, plan.varying(experiment, model.schema.unit))
    vector = Parameters(model, people, plan.fix, plan.free, plan.priors)
    responses, expected = np.empty((2, len(experiment.trials)))

    def play(person: Person) -> np.ndarray:
        drawn = np.asarray(vector.layout.draw(model, seed_for(plan.seed, person.name, "truth"), 1))[
            0
        ]
        held, _ = vector.held([person], drawn)
        values = np.where(np.isnan(held), drawn, held)
        if parameters is not None:
            if person.name not in parameters.index:
                raise InputError(f"parameters has no row for participant {person.name!r}.")
            for name, value in parameters.loc[person.name].dropna().items():
                values[vector.entries(name)] = vector.checked(name, value)
        sampled = _sample(model, vector.layout, values, people.padded([person]))
        for column, padded in zip((responses, expected), sampled, strict=True):
            column[person.rows[person.real]] = person.unpad(np.asarray(padded)[0])
        return values

    truth = map_on_cores(play, people.everyone, "Simulating", serial=True)
    if not np.isfinite(responses).all():
        raise NumericalError("The model gave responses that are not finite. Check its parameters.")
    table = recorded(model, experiment.trials, experiment.tables, responses)
    names = pd.Index([person.name for person in people.everyone], name="participant")
    return Simulation(
        spell_choices(table, model.schema).reset_index(drop=True),
        {name: side.reset_index(drop=True) for name, side in experiment.tables.items()},
        pd.DataFrame(truth, names, vector.labels),
        pd.Series(expected[experiment.trials.index.isin(table.index)], name="expected"),
    )


def set_up(model: Model, design: Experiment, seed: int) -> Experiment:
    """A design, with whatever its model adds for simulation."""
    rng = np.random.default_rng(seed_for(seed, "environment"))
    with naming_cells(design.sheet):
        trials, tables = model.set_up(design.trials, design.tables, rng)
    return replace(design, trials=trials, tables=dict(tables))


def recorded(
    model: Model, trials: pd.DataFrame, tables: Tables, responses: np.ndarray
) -> pd.DataFrame:
    """Trials with their simulated responses. Where a design asks for none, there is none."""
    name = model.schema.response.name
    if name in trials:
        responses = np.where(trials[name].isna(), np.nan, responses)
    return model.record(trials.assign(**{name: responses}), tables)


def default_design(
    model: Model, participants: int, trials: int, seed: int
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The model's own design, for each of some participants, and its side tables."""
    if min(participants, trials) < 1 or participants * trials > MAX_ROWS:
        raise InputError(
            f"{participants} participants of {trials} trials cannot be simulated: both must be "
            f"at least 1, and their product at most {MAX_ROWS:,}."
        )
    tables = model.design(trials, np.random.default_rng(seed_for(seed, "design")))
    one = tables.pop("trials")
    if model.schema.unit is None and "trial" not in one:
        one = one.assign(trial=np.arange(1, len(one) + 1))
    names = pd.DataFrame({"participant": [f"p{n + 1:02}" for n in range(participants)]})
    return names.merge(one, how="cross"), tables


@eqx.filter_jit
def _sample(
    model: Model, layout: Layout, values: Any, trials: Trials
) -> tuple[jax.Array, jax.Array]:
    responses = respond(model, layout, values, trials)
    answers = responses.astype(trials["response"].dtype)
    played = eqx.tree_at(lambda old: old.rows["response"], trials, answers)
    return responses, score(model, layout, values, played)[1]
