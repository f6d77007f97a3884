"""Lay a fit out as a DataTree in ArviZ's schema."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bnp.fitting.estimate import FIXED, Estimate
from bnp.fitting.model import Model
from bnp.fitting.parameters import Parameters
from bnp.fitting.people import Person
from bnp.io.results import from_frame, new_result, to_frame
from bnp.io.schema import Schema
from bnp.io.tables import Experiment, spell_choices

NOT_FITTED = "not fitted"
REPLICATES = 100


class Outcome(NamedTuple):
    """What came of fitting one set of parameters to a group of people."""

    group: Sequence[Person]
    estimate: Estimate | None
    notes: list[str]


def fit_result(
    experiment: Experiment,
    parameters: Parameters,
    outcomes: list[Outcome],
    counted: np.ndarray | None = None,
) -> xr.DataTree:
    """The groups of a fit, which docs/results.md describes. Only `counted` rows have a score."""
    trials, schema = experiment.trials, parameters.model.schema
    response, answered = schema.response.name, parameters.people.answered
    predicted = np.full(len(trials), np.nan)
    rows, unit_scores, unit_people, unit_rows = [], [], [], []
    for group, found, notes in outcomes:
        for member, person in enumerate(group):
            scored = person.units(answered if counted is None else counted)
            scores = np.full(scored.sum(), np.nan)
            if found is not None:
                scores = found.log_likelihood[member, : len(scored)][scored]
                predicted[person.rows[person.real]] = person.unpad(found.expected[member])
            rows.append(_summary(found, scores, notes, len(parameters.labels)))
            unit_scores.append(scores)
            unit_people += [person.name] * len(scores)
            unit_rows.append(person.rows.reshape(len(scored), -1)[scored, 0])

    names = [person.name for outcome in outcomes for person in outcome.group]
    dims = ("participant", "parameter")
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    estimates = xr.Dataset(
        {name: (dims[: column.ndim], column) for name, column in columns.items()},
        {"participant": names, "parameter": parameters.labels},
    )
    log_likelihood = xr.Dataset(
        {response: (("chain", "draw", "unit"), np.concatenate(unit_scores)[None, None])},
        {"participant": ("unit", unit_people), "first_row": ("unit", np.concatenate(unit_rows))},
    )
    if (options := parameters.people.rows.get("n_options")) is not None:
        log_likelihood.coords["n_options"] = ("unit", options[np.concatenate(unit_rows)])
    groups = {
        "estimates": estimates,
        "posterior": posterior_group(
            parameters, estimates["estimate"].expand_dims(chain=[0], draw=[0])
        ),
        "log_likelihood": log_likelihood.assign_coords(chain=[0], draw=[0]),
        "observed_data": from_frame(trials[[response]], "row"),
        "constant_data": from_frame(trials.drop(columns=response), "row"),
        "predictions": xr.Dataset({response: ("row", predicted)}),
        **{f"tables/{name}": from_frame(table, "row") for name, table in experiment.tables.items()},
    }
    concerned: dict[str, list[str]] = {}
    for outcome in outcomes:
        for note in outcome.notes:
            concerned.setdefault(note, []).extend(person.name for person in outcome.group)
    notes = [f"{note} ({_who(people, len(names))})." for note, people in concerned.items()]
    if not answered.all() and not schema.derive:
        notes.append(
            f"{(~answered).sum()} of {len(answered)} rows have no response and are not scored."
        )
    n_parameters = sum(
        int((outcome.estimate.flags != FIXED).sum()) for outcome in outcomes if outcome.estimate
    )
    words = {
        role: [spellings[0] for spellings in column.levels]
        for column in (*schema.columns, schema.response)
        for role in column.members(trials.columns)
        if column.levels
    }
    notes_text = json.dumps(experiment.notes + parameters.people.notes + notes)
    return new_result(
        "fit",
        groups,
        n_parameters=n_parameters,
        notes=notes_text,
        roles=json.dumps(experiment.roles),
        rows_left_out=json.dumps(experiment.sheet.left_out),
        sequential=int(schema.sequential),
        levels=json.dumps(words),
        **({"unordered": 1} if schema.derive else {}),
    )


def _who(people: list[str], everyone: int) -> str:
    if len(people) == everyone:
        return "all participants"
    return f"{len(people)} of {everyone}: {', '.join(people[:10])}{', ...' * (len(people) > 10)}"


def _summary(found: Estimate | None, scores: np.ndarray, notes: list[str], size: int) -> dict:
    missing = np.full(size, np.nan)
    return {
        "estimate": found.values if found else missing,
        "standard_error": found.errors if found else missing,
        "flag": found.flags.astype(str) if found else np.full(size, NOT_FITTED),
        "log_likelihood": scores.sum() if found else np.nan,
        "n_trials": len(scores),
        "converged": bool(found and found.converged),
        "notes": json.dumps(notes),
    }


def posterior_group(parameters: Parameters, draws: xr.DataArray) -> xr.Dataset:
    """Draws (chain, draw, participant, parameter), with a variable for each parameter."""
    variables = {}
    for name in dict.fromkeys(parameters.layout.owners):
        entries = draws.isel(parameter=parameters.entries(name))
        if name in parameters.levels:
            levels = parameters.levels[name]
            column = "_".join(levels.table)
            column += "_level" * (column in (*parameters.layout.owners, *draws.dims))
            variables[name] = entries.rename(parameter=column).assign_coords(
                {column: levels.labels}
            )
        else:
            variables[name] = entries.squeeze("parameter", drop=True)
    return xr.Dataset(variables)


def replicates_group(model: Model, responses: np.ndarray) -> xr.Dataset:
    """Simulated responses (chain, draw, row) as `posterior_predictive`."""
    coords = {"chain": np.arange(responses.shape[0]), "draw": np.arange(responses.shape[1])}
    return xr.Dataset({model.schema.response.name: (("chain", "draw", "row"), responses)}, coords)


def saved_tables(
    result: xr.DataTree, schema: Schema
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The trials and side tables of a fit, in a form that can be read again."""
    trials = to_frame(result["constant_data"]).join(to_frame(result["observed_data"]))
    side = result["tables"].children if "tables" in result else {}
    return spell_choices(trials, schema), {name: to_frame(table) for name, table in side.items()}
