"""Run the model of a fit again, on its own trials."""

import json

import equinox as eqx
import numpy as np
import pandas as pd
import xarray as xr

from bnp import registry
from bnp.errors import InputError
from bnp.fitting.likelihood import replicates, score
from bnp.fitting.model import Model
from bnp.fitting.parameters import Parameters
from bnp.fitting.people import People, Person
from bnp.fitting.plan import Plan
from bnp.fitting.result import REPLICATES, replicates_group, saved_tables
from bnp.io.tables import read_experiment
from bnp.runtime import double_precision
from bnp.settings import configure


@double_precision()
def predict(result: xr.DataTree, *, model: Model | None = None) -> pd.DataFrame:
    """The fitted trials, with the model's point prediction for each in the column `predicted`.

    This runs the model again at the estimates, so it must be installed, or given as `model`.
    A participant who was not fitted gets NaN.
    """
    trials, rows, parameters, estimates = restored(result, model)
    predicted, people = np.full(len(trials), np.nan), parameters.people
    for person, values in zip(people.everyone, estimates, strict=True):
        padded = people.padded([person])
        _, expected = eqx.filter_jit(score)(parameters.model, parameters.layout, values, padded)
        predicted[rows[person.rows[person.real]]] = person.unpad(np.asarray(expected)[0])
    return trials.assign(predicted=predicted)


@double_precision()
def with_replicates(result: xr.DataTree, *, model: Model | None = None) -> xr.DataTree:
    """The fit with a `posterior_predictive` group. A point fit's is simulated at its estimates."""
    if "posterior_predictive" in result.children:
        return result
    trials, rows, parameters, estimates = restored(result, model)
    drawn, people = np.full((1, REPLICATES, len(trials)), np.nan, np.float32), parameters.people
    for person, values in zip(people.everyone, estimates, strict=True):
        if not np.isnan(values).all():
            _check_unchanged(result, parameters, person, values)
            each = np.tile(np.where(np.isnan(values), np.nanmean(values), values), (REPLICATES, 1))
            own = replicates(parameters.model, parameters.layout, each, people.padded([person]))
            drawn[0][:, rows[person.rows[person.real]]] = person.unpad(np.asarray(own)[:, 0], 1)
    tree = result.copy()
    tree["posterior_predictive"] = replicates_group(parameters.model, drawn)
    return tree


def _check_unchanged(
    result: xr.DataTree, parameters: Parameters, person: Person, values: np.ndarray
) -> None:
    table, trials = (
        result["estimates"].sel(participant=person.name),
        parameters.people.padded([person]),
    )
    now = eqx.filter_jit(score)(parameters.model, parameters.layout, values, trials)[0].sum()
    then = table.get("log_likelihood_fitted", table["log_likelihood"]).item()
    if not np.isclose(now, then, 1e-4, 1e-2):
        raise InputError(
            f"The model has changed since this fit: participant {person.name!r} had the log "
            f"likelihood {then:.2f}, and now has {now:.2f}. Fit it again."
        )


def restored(
    result: xr.DataTree, model: Model | None
) -> tuple[pd.DataFrame, np.ndarray, Parameters, np.ndarray]:
    """The trials, the place among them of each row as it is read, and each person's values."""
    if result.attrs.get("kind") != "fit":
        raise InputError("This needs the result of bnp.fit.")
    chosen: Model = configure(
        registry.models, model or result.attrs["model"], json.loads(result.attrs["settings"])
    )
    trials, tables = saved_tables(result, chosen.schema)
    plan = Plan(**json.loads(result.attrs.get("options", "{}")))
    renamed = json.loads(result.attrs.get("roles", "{}"))
    experiment = read_experiment(chosen.schema, trials, tables, extra=renamed.values())
    experiment.roles.update(renamed)
    people = People(chosen, experiment, int(result.attrs["seed"]), plan.varying(experiment))
    parameters = Parameters(chosen, people, {}, ())
    names = [person.name for person in people.everyone]
    estimates = result["estimates"]["estimate"].sel(participant=names, parameter=parameters.labels)
    return trials, experiment.trials.index.to_numpy(), parameters, estimates.to_numpy()
