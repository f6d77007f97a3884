"""Can a design tell parameters, and models, apart? Simulate, fit, and see."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp import registry
from bnp.errors import InputError, unknown
from bnp.fitting.compare import best_counts, compare
from bnp.fitting.fit import fit_experiment
from bnp.fitting.model import Model
from bnp.fitting.plan import Plan
from bnp.fitting.simulate import MAX_ROWS, Simulation, default_design, simulate_experiment
from bnp.io.cells import read_column
from bnp.io.results import from_frame, new_result
from bnp.io.sheet import Source
from bnp.io.tables import Experiment, read_experiment
from bnp.runtime import double_precision
from bnp.settings import configure
from bnp.summary import estimates
from bnp.workers import Workers

_PARTICIPANTS, _TRIALS = 30, 200


@double_precision()
def recover(
    models: str | Model | Sequence[str | Model] | Mapping[str, str | Model],
    *,
    design: Source | None = None,
    participants: int | None = None,
    trials: int | None = None,
    criterion: str | None = None,
    tables: Mapping[str, Source] | None = None,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    scheduler: Any = None,
    resume: bool = True,
    **options: Any,
) -> xr.DataTree:
    """Simulate people from each model's priors, and fit every model to each of them.

    Args:
        models: Names or `Model`s; in a dict, under your own labels.
        design: Your trial table, whose responses are ignored. By default it is that of the first
            model whose own design suits them all.
        participants: How many to simulate from each model, taking the design's in turn; by
            default as many as it has, and at least 30.
        trials: The size of a model's own design; 200 by default.
        criterion: What picks each person's best model, as in `compare`.
        settings: Each goes to the models that have it, as do `fix`, `free`, `vary` and `priors`.
        tables, columns, where, scheduler, resume, options: As in `fit`; among the options are
            `method` and `seed`.
    """
    chosen = _configured(models, settings or {})
    for name in options.keys() - Plan.__dataclass_fields__.keys():
        raise unknown("option", name, Plan.__dataclass_fields__)
    plan = Plan.checked(list(chosen.values()), **options)
    if plan.pool:
        raise InputError("Recovery draws each participant's own parameters, so it cannot pool.")
    if design is not None and trials is not None:
        raise InputError("A design has its own trials, so do not give their number.")
    reading = {"columns": columns, "extra": plan.columns, "where": where}
    designs = _designs(chosen, design, tables, trials, plan.seed, reading)
    designs = {name: _repeated(own, participants) for name, own in designs.items()}
    found, choices, notes = [], [], []
    with Workers(scheduler, resume) as workers:
        for source, generator in chosen.items():
            own = replace(plan.for_model(generator), effects={})
            simulation = simulate_experiment(generator, designs[source], own)
            fits = {
                name: fit_experiment(
                    model,
                    _answered(designs[name], model, simulation, generator, designs[source]),
                    plan.for_model(model),
                    workers,
                )
                for name, model in chosen.items()
            }
            truth = simulation.parameters.rename_axis(columns="parameter").stack().rename("true")
            table = estimates(fits[source]).join(truth, on=["participant", "parameter"])
            found.append(table[table["flag"] != "fixed"].assign(model=source))
            for name, fit in fits.items():
                if doubted := int((~fit["estimates"]["converged"]).sum()):
                    notes.append(
                        f"{doubted} fits of {name} to {source} failed or did not converge."
                    )
            if len(fits) > 1:
                compared = compare(fits, criterion=criterion)
                criterion = compared.attrs["criterion"]
                evidence = compared["participants"]["log_evidence"].sel(model=list(chosen)).values
                choices.append(best_counts(evidence))
    return _result(pd.concat(found), list(chosen), choices, notes, plan, criterion, settings)


def _configured(models: Any, settings: Mapping[str, Any]) -> dict[str, Model]:
    given = [models] if isinstance(models, str | Model) else models
    plain = [
        configure(registry.models, m)
        for m in (given.values() if isinstance(given, Mapping) else given)
    ]
    names = [registry.models.name_of(type(model)) for model in plain]
    names = list(map(str, given)) if isinstance(given, Mapping) else names
    if len(set(names)) < max(len(names), 1):
        raise InputError("Name each model once. In Python, a dict can label variants of one.")
    known = {setting for model in plain for setting in model.settings()}
    for setting in settings.keys() - known:
        raise unknown("setting", setting, sorted(known))
    return {
        name: configure(
            registry.models, m, {k: v for k, v in settings.items() if k in m.settings()}
        )
        for name, m in zip(names, plain, strict=True)
    }


def _designs(
    models: dict[str, Model], design: Any, tables: Any, trials: int | None, seed: int, reading: dict
) -> dict[str, Experiment]:
    def read(source: Source, side: Any) -> dict[str, Experiment]:
        return {
            name: read_experiment(
                model.schema, source, side, responses=False, **_own(model, reading)
            )
            for name, model in models.items()
        }

    if design is not None:
        return read(design, tables)
    if tables:
        raise InputError("Side tables need trials that refer to them. Give --design FILE too.")
    faults = []
    for model in models.values():
        try:
            return read(*default_design(model, 1, _TRIALS if trials is None else trials, seed))
        except InputError as error:
            faults.append(str(error))
    raise InputError(f"No model's own design suits all, so give --design FILE. {faults[0]}")


def _own(model: Model, reading: dict) -> dict:
    """Without the names of columns that only a rival reads."""
    schema = model.schema
    columns: Iterable = (
        *schema.columns,
        schema.response,
        *(c for t in schema.tables for c in t.columns),
    )
    known = [role for column in columns for role in column.members(reading["columns"] or {})]
    roles = {"participant", *schema.order, *known}
    return reading | {
        "columns": {k: v for k, v in (reading["columns"] or {}).items() if k in roles}
    }


def _repeated(design: Experiment, count: int | None) -> Experiment:
    """With `count` participants. The index is the same for all models, whatever order they read."""
    people = design.trials.sort_index()["participant"].unique()
    count = max(len(people), _PARTICIPANTS) if count is None else count
    if not 2 <= count <= MAX_ROWS * len(people) / len(design.trials):
        raise InputError(
            f"{count} participants cannot be simulated: give 2 or more, and at most "
            f"{MAX_ROWS:,} rows."
        )
    copies, origins = [], design.sheet.origins
    stride = design.trials.index.max() + 1
    for turn, first in enumerate(range(0, count, len(people))):
        rows = design.trials[design.trials["participant"].isin(people[: count - first])]
        names = rows["participant"] + f" #{turn + 1}" * (count > len(people))
        copies.append(rows.assign(participant=names).set_axis(rows.index + turn * stride))
    places = np.arange(stride * len(copies)) % stride
    origins = (
        pd.MultiIndex.from_product([[design.sheet.source], places])
        if origins is None
        else origins[places]
    )
    cells = design.sheet.cells.reindex(places).reset_index(drop=True)
    sheet = replace(design.sheet, cells=cells.loc[pd.concat(copies).index], origins=origins)
    return replace(design, trials=pd.concat(copies), sheet=sheet)


def _answered(
    design: Experiment, model: Model, simulation: Simulation, generator: Model, source: Experiment
) -> Experiment:
    """A model's own reading of the design, with the responses of a simulation of `source`."""
    if model.schema.derive or generator.schema.derive:
        # The choices decide what the other columns hold, so the whole table is read again.
        extra = source.roles.values()
        played = read_experiment(model.schema, simulation.trials, simulation.tables, extra=extra)
        return replace(played, roles=source.roles)
    responses = simulation.trials[generator.schema.response.name].set_axis(source.trials.index)
    column = replace(model.schema.response, may_be_empty=True)
    headers = {**design.sheet.headers, column.name: "simulated response"}
    sheet = replace(
        design.sheet, cells=design.sheet.cells.assign(**{column.name: responses}), headers=headers
    )
    trials = design.trials.assign(**{column.name: read_column(sheet, column.name, column)})
    return replace(design, trials=trials, sheet=sheet)


def _recovered(own: pd.DataFrame) -> dict[str, float]:
    """Over the participants whose fit converged."""
    own = own[own["estimate"].notna() & (own["flag"] != "not converged")]
    errors, reach = own["estimate"] - own["true"], 1.96 * own["standard_error"]
    lower, upper = (
        own.get(n, own["estimate"] + s * reach) for n, s in (("lower", -1), ("upper", 1))
    )
    varies = len(own) > 2 and own["true"].nunique() > 1 and own["estimate"].nunique() > 1
    return {
        "n": len(own),
        "r": own["true"].corr(own["estimate"]) if varies else np.nan,
        "rank_r": own["true"].rank().corr(own["estimate"].rank()) if varies else np.nan,
        "bias": errors.mean(),
        "rmse": np.sqrt((errors**2).mean()),
        "coverage": own["true"].between(lower, upper)[lower.notna()].mean(),
    }


def _result(
    table: pd.DataFrame,
    names: list[str],
    choices: list[np.ndarray],
    notes: list[str],
    plan: Plan,
    criterion: str | None,
    settings: Mapping[str, Any] | None,
) -> xr.DataTree:
    summary = [
        {"model": model, "parameter": parameter, **_recovered(own)}
        for (model, parameter), own in table.groupby(["model", "parameter"], sort=False)
    ]
    if not summary:
        raise InputError("Every parameter is fixed, so there is nothing to recover.")
    kept = ["model", "participant", "parameter", "true", "estimate", "standard_error", "flag"]
    groups = {
        "estimates": from_frame(table[kept], "row"),
        "parameters": from_frame(pd.DataFrame(summary), "entry"),
    }
    if choices:
        counts, dims = np.array(choices), ("simulated", "fitted")
        shares = counts / counts.sum(axis=1, keepdims=True)
        groups["confusion"] = xr.Dataset(
            {"count": (dims, counts), "share": (dims, shares)}, dict.fromkeys(dims, names)
        )
    return new_result(
        "recovery",
        groups,
        method=plan.method,
        criterion=criterion if choices and criterion else "",
        options=plan.to_json(),
        notes=json.dumps(notes),
        settings=json.dumps(dict(settings or {}), default=str),
        seed=str(plan.seed),
    )
