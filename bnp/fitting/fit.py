"""Fit a model to trials."""

from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr

from bnp import registry
from bnp.fitting.crossvalidation import cross_validate
from bnp.fitting.likelihood import response_support
from bnp.fitting.model import Model
from bnp.fitting.plan import Plan, listed
from bnp.fitting.problem import Problem, refuse_if_none
from bnp.fitting.result import fit_result
from bnp.io.sheet import Source
from bnp.io.tables import Experiment, read_experiment
from bnp.runtime import double_precision
from bnp.settings import configure, to_json
from bnp.workers import Workers


@double_precision()
def fit(
    model: str | Model,
    trials: Source,
    *,
    method: str = "map",
    tables: Mapping[str, Source] | None = None,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    recode: Mapping[Any, Any] | None = None,
    keep: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    fix: Mapping[str, float] | None = None,
    free: Iterable[str] = (),
    vary: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    effects: Mapping[str, Any] | None = None,
    pool: bool = False,
    starts: int = 6,
    cv: str | None = None,
    folds: int | None = None,
    estimator: str | None = None,
    chains: int | None = None,
    draws: int | None = None,
    scheduler: Any = None,
    resume: bool = True,
    seed: int = 0,
) -> xr.DataTree:
    """Estimate each participant's parameters.

    `mle` maximises Σₜ log p(responseₜ | θ) within the priors' bounds, and `map` adds log p(θ),
    the density of the parameters as they are reported. `cv` scores each trial with parameters
    fitted without it. `nuts` samples each participant's posterior. `hierarchical` samples all of
    them under a population, and `svi` approximates that.

    Args:
        model: A registered name or a `Model`.
        trials: A DataFrame, a file, a folder of files, or the name of a published data set.
        tables: Side tables, such as `{"displays": frame}`, or `participants` for covariates.
        columns: Your own column names by role, such as `{"participant": "subject"}`.
        where: The rows to keep, such as `{"task": "test"}`.
        recode: What responses stand for, such as `{"f": "same", "j": "change"}`.
        keep: More columns to save with the fit, for predictive plots.
        settings: The model's settings.
        fix: Parameters to hold at given values.
        free: Parameters to estimate although the model holds them by default.
        vary: For a parameter, the column or columns in each level of which it has its own value.
        priors: For a parameter, a NumPyro distribution or its text, such as `"Normal(3, 1)"`.
        effects: For a parameter of a hierarchy, its predictors, such as `"group + age"`.
        pool: Give all participants one set of parameters.
        starts: The number of optimisations, from the best of eight times as many prior draws.
        cv: What to leave out: `k-fold`, `next` or a column. By default, what suits the model.
        folds: How many; by default 8, or one for each of up to 12 levels of a column.
        estimator: How each fold is fitted: `map`, the default, or `mle`.
        chains, draws: 4, and 500 kept from each, by default.
        scheduler: A Dask address or `Client`, or `serial`. By default, the local cores.
        resume: Take up the finished parts of the same fit, if it was interrupted.
        seed: Picks starts, folds and draws, and the `key` of a Monte Carlo likelihood.

    Returns:
        A tree in ArviZ's schema. `bnp.estimates` turns it into a table.
    """
    chosen: Model = configure(registry.models, model, settings)
    plan = Plan.checked(
        [chosen],
        method=method,
        fix=fix,
        free=free,
        vary=vary,
        priors=priors,
        effects=effects,
        pool=pool,
        starts=starts,
        cv=cv,
        folds=folds,
        estimator=estimator,
        chains=chains,
        draws=draws,
        seed=seed,
    )
    extra = [*plan.columns, *listed(keep)]
    experiment = read_experiment(
        chosen.schema, trials, tables, columns, extra=extra, where=where, recode=recode
    )
    with Workers(scheduler, resume) as workers:
        return fit_experiment(chosen, experiment, plan, workers)


def fit_experiment(
    model: Model, experiment: Experiment, plan: Plan, workers: Workers
) -> xr.DataTree:
    """`fit`, for tables that have been read."""
    problem = Problem(model, experiment, plan)
    if plan.method == "cv":
        tree = cross_validate(problem, experiment, workers)
    elif plan.method in ("map", "mle"):
        results = problem.map(workers, problem.optimum, range(len(problem.groups)), "Fitting")
        refuse_if_none(results)
        outcomes = [problem.outcome(*pair) for pair in zip(problem.groups, results, strict=True)]
        tree = fit_result(experiment, problem.parameters, outcomes)
    else:
        from bnp.fitting.bayes.methods import fit_posterior

        tree = fit_posterior(problem, experiment, workers)
    trials = problem.people.padded(problem.groups[0][:1])
    tree.attrs |= response_support(model, problem.layout, problem.typical, trials) | {
        "model": registry.models.name_of(type(model)),
        "settings": to_json(model),
        "method": plan.method,
        "options": plan.to_json(),
        "optimizer": problem.optimizer,
        "pooled": int(plan.pool),
        "starts": plan.starts,
        "resumed": workers.resumed,
        "seed": str(plan.seed),
    }
    return tree
