"""Score each trial with parameters that were fitted without it.

A held-out trial is only left out of the sum that is maximised. A learner still sees it.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.fitting.estimate import NOT_CONVERGED
from bnp.fitting.levels import checked_labels
from bnp.fitting.model import Model
from bnp.fitting.plan import SCHEMES, Plan
from bnp.fitting.problem import Problem, refuse_if_none
from bnp.fitting.result import Outcome, fit_result
from bnp.io.tables import Experiment
from bnp.runtime import seed_for
from bnp.workers import Arrays, Failure, Workers

_FOLDS, _MOST_LEFT_SINGLY = 8, 12


class Folds(NamedTuple):
    """Each row's fold, or −1 for one that is never held out."""

    scheme: str
    of_row: np.ndarray

    def training(self, fold: int) -> np.ndarray:
        """The rows from which a fold is predicted."""
        return self.of_row < fold if self.scheme == "next" else self.of_row != fold


def scheme_of(model: Model, plan: Plan, trials: pd.DataFrame) -> str:
    """What is left out: the user's choice, the model's, or what suits the table."""
    if plan.cv:
        return plan.cv
    own, order = model.schema.left_out, model.schema.order
    if own in order:
        # Without that column, a block or a session plays its part.
        present = [name for name in order[: order.index(own) + 1] if name in trials]
        several = trials.drop_duplicates(["participant", *present]).duplicated("participant").any()
        return present[-1] if several else "next"
    if own:
        return own
    if not model.schema.sequential:
        return "k-fold"
    blocks = "block" in trials and trials.groupby("participant")["block"].nunique().min() > 1
    return "block" if blocks else "next"


def folds_of(problem: Problem, experiment: Experiment) -> Folds:
    """They depend on the seed and each participant's own rows, so rival models get the same."""
    plan, people, trials = problem.plan, problem.people, experiment.trials
    scheme = scheme_of(problem.model, plan, trials)
    scheme = experiment.roles.get(scheme, scheme)
    of_row = np.full(len(trials), -1)
    if scheme in SCHEMES:
        for person in people.everyone:
            rows = person.rows.reshape(len(person.rows), -1)[person.units(people.answered)]
            order, count = np.arange(len(rows)), plan.folds or _FOLDS
            if scheme == "next":
                folds = order * min(count + 1, len(rows)) // max(len(rows), 1) - 1
            else:
                shuffled = np.random.default_rng(seed_for(plan.seed, person.name)).permutation(
                    order
                )
                folds = shuffled[np.argsort(np.argsort(trials.index[rows[:, 0]]))] % count
            of_row[rows] = folds[:, None]
    elif scheme not in trials:
        raise InputError(f"This model leaves out each {scheme}, but there is no such column.")
    elif scheme == "participant" and not plan.pool:
        raise InputError("To leave participants out, they must share parameters. Say --pool.")
    else:
        # Real block numbers restart in each session.
        outer = problem.model.schema.order
        outer = outer[: outer.index(scheme)] if scheme in outer else ()
        keys = trials[[name for name in outer if name in trials]]
        keys = keys.assign(**{scheme: checked_labels(experiment, scheme)})
        codes = keys.groupby(list(keys)).ngroup().to_numpy()
        for group in problem.groups:
            rows = people.positions(group)
            rows = rows[people.answered[rows]]
            levels, own = np.unique(codes[rows], return_inverse=True)
            count = plan.folds or (len(levels) if len(levels) <= _MOST_LEFT_SINGLY else _FOLDS)
            of_row[rows] = own % count
    return Folds(scheme, np.where(people.answered, of_row, -1))


def cross_validate(problem: Problem, experiment: Experiment, workers: Workers) -> xr.DataTree:
    """The estimates are from all trials, and the scores and predictions are held out."""
    folds, people = folds_of(problem, experiment), problem.people
    parts = []
    for number, group in enumerate(problem.groups):
        rows = people.positions(group)
        own = np.unique(folds.of_row[rows[people.answered[rows]]]).tolist()
        # A single fold has nothing to be predicted from. Fold −1 stands for the whole fit.
        parts.append([(number, fold) for fold in sorted({-1, *own * (len(own) > 1)})])
    if all(len(own) == 1 for own in parts):
        raise InputError(
            f"No participant has two folds under {folds.scheme!r}. Choose another --cv."
        )
    if problem.staged:
        joint = problem.map(workers, partial(_fit_folds, problem, folds), parts, "Cross-validating")
        done = [_of_fold(r, fold) for r, own in zip(joint, parts, strict=True) for _, fold in own]
    else:
        tasks = [task for own in parts for task in own]
        done = problem.map(workers, partial(_fit_fold, problem, folds), tasks, "Cross-validating")
    refuse_if_none(done)
    results = iter(done)
    each = [{fold: next(results) for _, fold in own} for own in parts]
    wholes = [problem.outcome(g, own.pop(-1)) for g, own in zip(problem.groups, each, strict=True)]
    outcomes = [_held_out(problem, folds, *pair) for pair in zip(wholes, each, strict=True)]
    tree = fit_result(experiment, problem.parameters, outcomes, folds.of_row >= 0)
    fitted = [
        whole.estimate.log_likelihood[member].sum() if whole.estimate else np.nan
        for whole in wholes
        for member in range(len(whole.group))
    ]
    tree["estimates"]["log_likelihood_fitted"] = xr.DataArray(fitted, dims="participant")
    tree["folds"] = xr.Dataset(
        {"of_row": ("row", folds.of_row), "estimate": _fold_estimates(problem, folds, each)},
        {"participant": tree["estimates"]["participant"], "parameter": problem.parameters.labels},
    )
    tree.attrs |= {"cv": folds.scheme, "folds": int(folds.of_row.max() + 1)}
    return tree


def _fit_fold(problem: Problem, folds: Folds, task: tuple[int, int]) -> Arrays:
    number, fold = task
    training = None if fold < 0 else problem.people.answered & folds.training(fold)
    return problem.optimum(number, training)


def _fit_folds(problem: Problem, folds: Folds, tasks: list[tuple[int, int]]) -> Arrays:
    """All of one group's folds at once, with each field under the name `fold field`."""
    answered, own = problem.people.answered, [fold for _, fold in tasks]
    found = problem.optima(tasks[0][0], [answered & (folds.training(f) | (f < 0)) for f in own])
    pairs = zip(own, found, strict=True)
    return {f"{fold} {name}": value for fold, fields in pairs for name, value in fields.items()}


def _of_fold(joint: Arrays | Failure, fold: int) -> Arrays | Failure:
    if isinstance(joint, Failure):
        return joint
    return {key.split()[1]: value for key, value in joint.items() if key.split()[0] == str(fold)}


def _held_out(
    problem: Problem, folds: Folds, whole: Outcome, each: dict[int, Arrays | Failure]
) -> Outcome:
    if whole.estimate is None:
        return whole
    if not each:
        few = "trials" if folds.scheme in SCHEMES else f"levels of {folds.scheme}"
        return Outcome(whole.group, None, [f"Not fitted: there are too few {few} for two folds"])
    scores = np.zeros_like(whole.estimate.log_likelihood)
    expected, converged = np.full_like(whole.estimate.expected, np.nan), True
    for fold, result in each.items():
        if isinstance(result, Failure) or not result:
            reason = str(result or "no finite start")
            return Outcome(whole.group, None, [f"Not fitted: a fold failed ({reason})"])
        rows = problem.people.mask(whole.group, folds.of_row == fold)
        units = rows.reshape(*scores.shape, -1).any(axis=-1)
        scores[units], expected[rows] = result["log_likelihood"][units], result["expected"][rows]
        converged &= NOT_CONVERGED not in result["flags"]
    if not np.isfinite(scores).all():
        reason = "Not fitted: a held-out response is impossible. The model may need a lapse"
        return Outcome(whole.group, None, [reason])
    converged_all = converged and whole.estimate.converged
    found = replace(
        whole.estimate, log_likelihood=scores, expected=expected, converged=converged_all
    )
    doubt = ["A fold did not converge; try more --starts"] * (not converged)
    return Outcome(whole.group, found, whole.notes + doubt)


def _fold_estimates(problem: Problem, folds: Folds, each: list[dict]) -> tuple:
    values = np.full((len(each), folds.of_row.max() + 1, len(problem.typical)), np.nan)
    for row, own in zip(values, each, strict=True):
        for fold, result in own.items():
            if result and not isinstance(result, Failure):
                row[fold] = result["values"]
    sizes = [len(group) for group in problem.groups]
    return ("participant", "fold", "parameter"), values.repeat(sizes, axis=0)
