"""Score each curriculum's answers with parameters that were fitted to the other curricula.

This gives what `bnp fit MODEL --method cv --cv curriculum --pool --estimator mle` gives, far
sooner, by counting equal answers once. Everyone must have had the same stimuli.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from bnp.errors import NumericalError
from bnp.fitting.likelihood import score
from bnp.fitting.parameters import Layout, Parameters
from bnp.fitting.people import People, Trials
from bnp.io.tables import read_experiment
from bnp.optimize import Local, newton
from bnp.runtime import quickly_compiled
from memory.concepts import AdaptorGrammar, RandomAnswers
from memory.concepts.task import GUESS_PRIORS, ConceptModel

_TOLERANCE = 0.005  # In log likelihood.


class HeldOut(NamedTuple):
    """Each person's `scores`, and for each curriculum the `parameters` fitted without it."""

    scores: pd.Series
    parameters: pd.DataFrame


def held_out(
    model: ConceptModel, trials: pd.DataFrame, guesses: Sequence[str] = ("uniform", "fitted")
) -> dict[str, HeldOut]:
    """The result with each kind of `guesses`. Every fit starts from the priors' centres."""
    model = replace(model, guesses="fitted")
    table = trials.assign(weight=1.0) if model.schema.sequential else _counted(trials, model)
    experiment = read_experiment(model.schema, table)
    people = People(model, experiment, 0)
    parameters = Parameters(model, people, {}, ())
    # Everyone has as many trials, so no padding is needed.
    rows = table.iloc[experiment.trials.index[people.positions(people.everyone)]]
    shape = (len(people.everyone), -1)
    weights, names = (rows[c].to_numpy().reshape(shape) for c in ("weight", "curriculum"))
    padded = people.padded(people.everyone)
    own = jax.tree.map(lambda array: array[:, : weights.shape[1]], (padded.rows, padded.scored))
    given = replace(padded, rows=own[0], scored=own[1])

    centres = np.array([prior.centre for prior in model.priors().values()])
    ranges = [centres, parameters.box.lower, parameters.box.upper]
    descend, curricula = quickly_compiled(_descend), list(trials["curriculum"].unique())
    uniform = np.where(np.isin(parameters.labels, list(GUESS_PRIORS)), 0.0, parameters.fixed)
    keys = [column.name for column in model.schema.columns] + ["response"]
    found = {}
    for kind in guesses:
        held = uniform if kind == "uniform" else parameters.fixed
        scores, estimates = np.zeros(weights.shape), []
        start, *bounds = np.where(np.isnan(held), ranges, held)
        for name in curricula:
            arrays = (start, bounds, given, weights * (names != name))
            values, each, settled = descend((_scorer(model), parameters.layout), *arrays)
            if not settled:
                raise NumericalError(f"{type(model).__name__} did not converge without {name}.")
            scores = np.where(names == name, each, scores)
            estimates.append(np.asarray(values))
        estimated = pd.DataFrame(estimates, curricula, parameters.labels)
        scored = rows.assign(log_likelihood=scores.ravel())
        if not model.schema.sequential:
            scored = trials.merge(scored[[*keys, "log_likelihood"]], on=keys)
        by_person = scored.groupby(["curriculum", "participant"])["log_likelihood"].sum()
        found[kind] = HeldOut(by_person, estimated)
    return found


def _scorer(model: ConceptModel) -> ConceptModel:
    """One model for all that differ only in `prepare`, so that they share a compiled program."""
    if not model.learning_priors():
        return RandomAnswers(guesses="fitted", longest=model.longest)
    if isinstance(model, AdaptorGrammar):
        return AdaptorGrammar(guesses="fitted", longest=model.longest, reprocessing=True)
    return model


def _counted(trials: pd.DataFrame, model: ConceptModel) -> pd.DataFrame:
    """For each curriculum and answer, one who always gives it, weighted by how many people did."""
    keys = [column.name for column in model.schema.columns]
    answers = pd.DataFrame({"response": np.arange(model.longest + 1)})
    table = trials[keys].drop_duplicates().merge(answers, how="cross")
    counts = trials.value_counts([*keys, "response"]).rename("weight")
    table = table.join(counts, on=[*keys, "response"]).fillna({"weight": 0.0})
    return table.assign(participant=table["curriculum"] + table["response"].astype(str))


def _descend(
    form: tuple[ConceptModel, Layout], start: Any, bounds: Any, trials: Trials, weights: Any
) -> tuple[Array, ...]:
    """Newton steps, with the scores' outer products for the curvature (Berndt et al. 1974)."""

    def improve(values: Array, best: Local, step: Array) -> Local:
        slopes, each = jax.jacfwd(lambda v: 2 * (score(*form, v, trials)[0],), has_aux=True)(values)
        flat = slopes.reshape(-1, len(values)).T
        weighted = flat * weights.ravel()
        here = Local(-jnp.sum(weights * each), -weighted.sum(axis=1), weighted @ flat.T, each)
        return jax.tree.map(partial(jnp.where, here.loss < best.loss), here, best)

    blank = Local(jnp.array(jnp.inf), 0 * start, 0 * jnp.outer(start, start), 0 * weights)
    values, best, settled = newton(improve, blank, start, bounds, _TOLERANCE, 200)
    return values, best.extra, settled
