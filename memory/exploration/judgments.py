"""What a fitted learner expects of options, to set beside people's own judgments."""

import os
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.fitting.parameters import Layout
from bnp.fitting.people import Trials, over_people
from bnp.fitting.predict import restored
from bnp.fitting.result import saved_tables
from bnp.io.results import load
from bnp.io.schema import PARTICIPANT, Table
from bnp.io.sheet import Source, open_sheet
from bnp.io.tables import read_experiment, read_table
from bnp.runtime import double_precision
from memory.exploration import reading
from memory.exploration.model import GPUCB
from memory.exploration.rounds import run_rounds
from memory.exploration.schema import NAMING, ORDER, PLACE

_PROBES = Table("probes", (PARTICIPANT, *PLACE, *NAMING))


@double_precision()
def judgments(
    fit: xr.DataTree | str | os.PathLike[str],
    probes: Source | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    model: GPUCB | None = None,
) -> pd.DataFrame:
    """Each participant's fitted learner's `estimate` of a reward, its `sd`, and its `confidence`.

    The estimate and the SD are in the rewards' own units. Confidence is 1 − SD / prior SD: 0 for
    an option of which nothing has been learned, and 1 for one that is certain. A learner with no
    uncertainty has neither, and a participant who was not fitted has none of the three.

    Args:
        fit: From `bnp.fit`, or the file that it was saved in.
        probes: What was judged, and when: `participant`, `round`, the option, and the `trial` after
            which it was asked; with no trial, at the end of the round. Its rows and other
            columns are kept. By default, every option at the end of every round.
        columns: The probes' own column names, by role.
        model: The model, if it is not registered.
    """
    fit = fit if isinstance(fit, xr.DataTree) else load(fit)
    _, _, parameters, estimates = restored(fit, model)
    chosen, people = parameters.model, parameters.people
    if not isinstance(chosen, GPUCB):
        raise InputError("Judgments need a fit of gp-ucb or bmt-ucb.")
    task = read_experiment(chosen.schema, *saved_tables(fit, chosen.schema))
    trials, options = task.trials, chosen.options(task.trials, task.tables)
    graphs = reading.graph_numbers(options, trials)
    if probes is None:
        ends = np.flatnonzero(~reading.round_numbers(trials).duplicated(keep="last"))
        end, option = np.nonzero(np.atleast_2d(options.space().exists)[graphs[ends]])
        rows = ends[end]
        asked = trials.filter(["participant", *ORDER]).iloc[rows]
        asked = asked.assign(**reading.named(options, graphs[rows], option))
    else:
        asked = read_table(probes, _PROBES, columns)
        others = open_sheet(probes, "probes", _PROBES.columns, columns or {}).unread
        rows = _rows(trials, asked)
        option = reading.locate(options, asked.assign(graph=options.graphs[graphs[rows]]), "probes")
        for row in asked.index[option < 0][:1]:
            raise InputError(f"The probes table, row {row}: it names no option.")
        # People's own judgments keep their place beside the model's, under a name of their own.
        taken = {*asked, "estimate", "sd", "confidence"}
        asked = asked.join(
            others.rename(columns=lambda name: f"{name}_given" if name in taken else name)
        )

    found = np.full((3, len(rows)), np.nan)
    owners = pd.Series(rows).groupby(trials["participant"].to_numpy()[rows]).indices
    for person, values in zip(people.everyone, estimates, strict=True):
        if (own := owners.get(person.name)) is not None and not np.isnan(values).all():
            beliefs = _beliefs(chosen, parameters.layout, values, people.padded([person]))
            found[:, own] = np.asarray(beliefs)[0][:, rows[own] - person.rows[0], option[own]]
    (low, high), (mean, sd, before) = chosen.scale(trials, task.tables), found
    sd = sd if chosen.agent.learner.uncertain else np.nan * sd
    return reading.with_numbered_order(asked.reset_index(drop=True)).assign(
        estimate=(low + high) / 2 + (high - low) * mean,
        sd=(high - low) * sd,
        confidence=np.maximum(1 - sd / before, 0.0),
    )


def _rows(trials: pd.DataFrame, probes: pd.DataFrame) -> np.ndarray:
    """For each probe, the position of the last trial that came before it."""
    order = [name for name in ORDER if name in trials]
    if missing := [name for name in order if name not in probes and name != "trial"]:
        raise InputError(f"The probes table needs the trials' column {missing[0]!r}.")
    if "trial" in probes and "trial" not in trials:
        raise InputError("The probes have trial numbers, but the fitted trials have none.")

    def keys(table: pd.DataFrame) -> pd.DataFrame:
        blank = pd.Series("", table.index)
        own = {name: reading.labels(table.get(name, blank)) for name in (*order, "trial")}
        return table[["participant"]].assign(**own)

    known = keys(trials).assign(row=np.arange(len(trials)))
    ends = known.assign(trial="").drop_duplicates(list(keys(probes)), keep="last")
    found = keys(probes).merge(pd.concat([known[known["trial"] != ""], ends]), "left")["row"]
    for row in probes.index[found.isna()][:1]:
        raise InputError(f"The probes table, row {row}: the fit has no such round or trial.")
    return found.to_numpy(int)


@eqx.filter_jit
def _beliefs(model: GPUCB, layout: Layout, values: Any, trials: Trials) -> Any:
    def one(person: Trials, key: Any) -> Any:
        params = layout.params(values, person.levels)
        after = run_rounds(model.agent, params, person, model.lasting(), after=True)[0].outlook
        start = jnp.arange(len(person["real"])) - person["position"]
        first = jax.lax.cummax(jnp.where(person["real"], start, 0))
        return jnp.stack([after.mean, after.sd, model.believe(params, person).outlook.sd[first]])

    return over_people(one, trials)
