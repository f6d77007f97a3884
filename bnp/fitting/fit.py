"""Fit a model to trials, and predict from a fit."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import xarray as xr

from bnp import registry
from bnp.errors import InputError, NumericalError, unknown
from bnp.fitting.estimate import FIXED, NO_BETTER, Estimate, estimate
from bnp.fitting.likelihood import Objective, score
from bnp.fitting.model import Model, ProfiledModel
from bnp.fitting.parameters import Parameters, checked_priors
from bnp.fitting.people import People, Person
from bnp.fitting.result import Outcome, fit_result, saved_tables
from bnp.fitting.scan import estimate_by_scan
from bnp.io.sheet import Source
from bnp.io.tables import read_experiment
from bnp.optimize import Box
from bnp.runtime import calls_lapack, double_precision, map_on_cores, seed_for
from bnp.settings import configure, to_json

METHODS = ("map", "mle")
_CANDIDATES_A_START = 8


@double_precision()
def fit(
    model: str | Model,
    trials: Source,
    *,
    method: str = "map",
    tables: Mapping[str, Source] | None = None,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
    fix: Mapping[str, float] | None = None,
    free: Iterable[str] = (),
    pool: bool = False,
    starts: int = 6,
    seed: int = 0,
) -> xr.DataTree:
    """Estimate each participant's parameters.

    `mle` maximises Σₜ log p(responseₜ | θ) within the priors' bounds, and `map` adds log p(θ),
    the density of the parameters as they are reported. Standard errors come from the curvature
    of that objective at its maximum.

    Args:
        model: A registered name or a `Model`.
        trials: A DataFrame, a file, or the name of a published data set.
        method: `map` or `mle`.
        tables: Side tables, such as `{"displays": frame}`.
        columns: Your own column names by role, such as `{"participant": "subject"}`.
        settings: The model's settings.
        fix: Parameters to hold at given values.
        free: Parameters to estimate although the model holds them by default.
        pool: Give all participants one set of parameters.
        starts: The number of optimisations, from the best of eight times as many prior draws.
        seed: Picks those draws, and the `key` of a Monte Carlo likelihood.

    Returns:
        A tree in ArviZ's schema. `bnp.estimates` turns it into a table.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if starts < 1:
        raise InputError(f"starts={starts} is not valid: at least one is needed.")
    chosen: Model = configure(registry.models, model, settings)
    checked_priors(chosen)
    experiment = read_experiment(chosen.schema, trials, tables, columns)
    if experiment.trials[chosen.schema.response.name].isna().all():
        raise experiment.sheet.error(
            experiment.trials.index[0], chosen.schema.response.name, "every response is empty."
        )
    people = People(chosen, experiment, seed)
    parameters = Parameters(chosen, people, fix or {}, [free] if isinstance(free, str) else free)

    layout = parameters.layout
    draws = np.asarray(layout.draw(chosen, seed_for(seed), _CANDIDATES_A_START * starts))
    box = Box(parameters.box.lower, parameters.box.upper, draws.std(axis=0))
    candidates = np.asarray(_coordinates(box, draws))
    rough = np.isin(layout.owners, chosen.without_gradient) & np.isnan(parameters.fixed)
    scanning = rough.any() and isinstance(chosen, ProfiledModel)

    def objective_of(group: list[Person], held: np.ndarray) -> Objective:
        weight = np.array(float(method == "map"))
        return Objective(chosen, layout, box, held, weight, people.padded(group))

    def fit_group(group: list[Person]) -> Outcome:
        held, notes = parameters.held(group, np.median(draws, axis=0))
        found: Estimate | None = None
        if people.answered[people.positions(group)].any():
            objective, jumping = objective_of(group, held), rough & np.isnan(held)
            if scanning and jumping.any():
                found = estimate_by_scan(objective, jumping)
            else:
                found = estimate(objective, candidates, starts, smooth=not jumping.any())
            if found is None:
                notes = ["Not fitted: the responses are impossible at every starting value"]
            else:
                found.values[parameters.unseen(group)] = np.nan
                notes += _doubts(chosen, people.unpadded(group), found)
        else:
            notes = ["Not fitted: there is no response to score"]
        return Outcome(group, found, notes)

    groups = [people.everyone] if pool else [[person] for person in people.everyone]
    serial = calls_lapack(lambda u: objective_of(groups[0], parameters.fixed)(u), candidates[0])
    outcomes = map_on_cores(fit_group, groups, "Fitting", serial)
    if all(outcome.estimate is None for outcome in outcomes):
        raise NumericalError(
            "No participant could be fitted: the likelihood is zero or NaN at every starting "
            "value. Check the fixed parameters, and whether the model allows these responses."
        )
    return fit_result(
        experiment,
        parameters,
        outcomes,
        model=registry.models.name_of(type(chosen)),
        settings=to_json(chosen),
        method=method,
        optimizer="grid" if scanning else "Nelder-Mead" if rough.any() else "L-BFGS",
        pooled=int(pool),
        starts=starts,
        seed=str(seed),
    )


def _doubts(model: Model, prepared: Mapping[str, Any], found: Estimate) -> list[str]:
    """A note if, by AIC, fixed rates of each choice explain the responses as well as the model."""
    if model.schema.response.kind != "choice":
        return []
    _, counts = np.unique(prepared["response"][prepared["answered"]], return_counts=True)
    constant = np.sum(counts * np.log(counts / counts.sum())) - (len(counts) - 1)
    if found.log_likelihood.sum() - np.sum(found.flags != FIXED) > constant:
        return []
    return [NO_BETTER]


@eqx.filter_jit
def _coordinates(box: Box, values: np.ndarray) -> jax.Array:
    return jax.vmap(box.coordinates)(values)


@double_precision()
def predict(result: xr.DataTree, *, model: Model | None = None) -> pd.DataFrame:
    """The fitted trials, with the model's point prediction for each in the column `predicted`.

    This runs the model again at the estimates, so it must be installed, or given as `model`.
    A participant who was not fitted gets NaN.
    """
    if result.attrs.get("kind") != "fit":
        raise InputError("predict needs the result of bnp.fit.")
    chosen: Model = configure(
        registry.models, model or result.attrs["model"], json.loads(result.attrs["settings"])
    )
    trials, tables = saved_tables(result, chosen.schema)
    experiment = read_experiment(chosen.schema, trials, tables)
    people = People(chosen, experiment, int(result.attrs["seed"]))
    parameters = Parameters(chosen, people, {}, ())
    estimates = result["estimates"]["estimate"].sel(parameter=parameters.labels)
    predicted = np.full(len(trials), np.nan)
    for person in people.everyone:
        values = estimates.sel(participant=person.name).to_numpy()
        _, expected = eqx.filter_jit(score)(
            chosen, parameters.layout, values, people.padded([person])
        )
        predicted[person.rows[person.real]] = person.unpad(np.asarray(expected)[0])
    return trials.assign(predicted=pd.Series(predicted, experiment.trials.index))
