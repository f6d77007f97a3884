"""The methods `nuts`, `hierarchical` and `svi`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bnp.errors import InputError, NumericalError
from bnp.fitting.bayes.densities import Density, Hierarchy, Single
from bnp.fitting.bayes.link import Link, located
from bnp.fitting.bayes.population import Population, population_of
from bnp.fitting.bayes.result import population_summary, posterior_result, summarised
from bnp.fitting.bayes.sampling import Mapper, Sampler
from bnp.fitting.bayes.variational import first_guide, fitted_guide, has_settled
from bnp.fitting.estimate import local_optima
from bnp.fitting.likelihood import Objective
from bnp.fitting.people import Person
from bnp.fitting.problem import Problem, refuse_if_none
from bnp.io.tables import Experiment
from bnp.optimize import coordinates_in
from bnp.runtime import seed_for
from bnp.workers import Arrays, Failure, Workers

_CHAINS, _DRAWS = 4, 500
_SCORES_KEPT, _FEWEST_SCORED, _MOST_KEPT = 30_000_000, 100, 500_000_000


def fit_posterior(problem: Problem, experiment: Experiment, workers: Workers) -> xr.DataTree:
    """`svi` approximates the hierarchy, or for one set of parameters what `nuts` samples."""
    plan, parameters, groups = problem.plan, problem.parameters, problem.groups
    if not np.isnan(parameters.fixed).any():
        raise InputError("Every parameter is fixed, so there is nothing to sample.")
    if len(groups) < 2 and (plan.method == "hierarchical" or plan.effects):
        raise InputError("A hierarchy needs two participants or more. Say --method nuts.")
    chains, draws, every = _sizes(problem)
    kept = (
        len(problem.people.answered) * draws / every + len(groups) * len(parameters.fixed) * draws
    )
    if chains * kept > _MOST_KEPT:
        raise InputError(
            f"{chains} chains of {draws:,} draws would keep over {_MOST_KEPT:,} numbers for these "
            "data. Ask for fewer, or say --method map or cv."
        )
    link = Link.of(problem.model, problem.layout, parameters.box)
    if plan.method == "nuts" or len(groups) < 2:
        results = problem.map(
            workers, partial(_single, problem, link), range(len(groups)), "Sampling"
        )
        refuse_if_none(results)
        outcomes = [problem.outcome(*pair) for pair in zip(groups, results, strict=True)]
        return posterior_result(problem, experiment, outcomes, results, every)
    return _hierarchy(problem, experiment, link, workers)


def _sizes(problem: Problem) -> tuple[int, int, int]:
    """Chains, draws, and the spacing of the draws whose pointwise scores are kept."""
    chains, draws = problem.plan.chains or _CHAINS, problem.plan.draws or _DRAWS
    every = -(-chains * draws * len(problem.people.answered) // _SCORES_KEPT)
    return chains, draws, max(min(every, draws // _FEWEST_SCORED), 1)


def _single(problem: Problem, link: Link, number: int) -> Arrays:
    group, optimum = problem.groups[number], problem.optimum(number)
    if not optimum:
        return {}
    held = problem.parameters.held(group, problem.typical)[0][None]
    density = Single(problem.model, problem.layout, link, held, problem.people.padded(group))
    name = group[0].name if len(group) == 1 else None
    found = _posterior(
        problem, density, [optimum], name, lambda task, items, _: [*map(task, items)]
    )
    return summarised(found, held[0], slice(None), 0)


def _posterior(
    problem: Problem, density: Density, optima: Sequence[Arrays], name: str | None, mapper: Mapper
) -> Arrays:
    """Draws, begun from each person's own optimum."""
    values, errors = (np.array([own[field] for own in optima]) for field in ("values", "errors"))
    free, identity = np.isnan(density.held), (problem.plan.seed, name, "posterior")
    at, spread = located(
        density.link, np.where(free, values, np.nan), np.where(free, errors, np.nan)
    )
    guide, centre = first_guide(density, at, spread)
    spread = spread * free if guide.peaks is None else 1 / guide.roots.diagonal(axis1=1, axis2=2)
    smooth, bounds = not (problem.rough & free).any(), list[float]()
    variational = smooth and problem.plan.method == "svi"
    if variational or (smooth and guide.peaks is not None):
        rng = np.random.default_rng(seed_for(*identity, "guide"))
        guide, bounds = fitted_guide(density, guide, rng, 5 if variational else 1)
    others = np.empty((0, len(problem.typical)))
    if smooth and not variational and guide.peaks is None:
        others = _other_modes(problem, density, values[0], errors[0])
    sampler = Sampler(density, guide, centre, spread, others, smooth, *_sizes(problem), identity)
    if not variational:
        return sampler.sample(mapper)
    if not np.isfinite(bounds).any():
        raise NumericalError("The variational bound is not finite. Say --method hierarchical.")
    return sampler.approximate(mapper) | {"settled": np.array(has_settled(bounds, guide))}


def _other_modes(
    problem: Problem, density: Density, best: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """As η, where descents from the prior end, if that is nearly as good as the `best` values."""
    held, box, count = density.held[0], problem.box, _sizes(problem)[0]
    objective = Objective(problem.model, problem.layout, box, held, np.array(1.0), density.trials)
    starts = np.vstack(
        [coordinates_in(box, np.nan_to_num(best)[None]), problem.candidates[1:count]]
    )
    ends = np.where(np.isnan(held), local_optima(objective, starts), np.nan)
    return located(density.link, np.resize(ends, starts.shape), errors)[0]


def _hierarchy(
    problem: Problem, experiment: Experiment, link: Link, workers: Workers
) -> xr.DataTree:
    """Those whose own optimum cannot be found are left out, so that they spare the rest."""
    everyone = problem.people.everyone
    held, reasons = _held_for_all(problem)
    population = population_of(problem, experiment, np.isnan(held))
    results = problem.map(workers, problem.optimum, range(len(everyone)), "Fitting each alone")
    refuse_if_none(results)
    kept = [n for n, own in enumerate(results) if own and not isinstance(own, Failure)]
    density = _density(problem, link, held, population, kept)

    def mapper(task: Callable[[Any], Arrays], items: Sequence[Any], step: str) -> list[Any]:
        parts = problem.map(workers, task, items, f"{step} {len(kept):,} people")
        for part in parts:
            if isinstance(part, Failure):
                raise part.error
        return parts

    optima: list[Any] = [results[number] for number in kept]
    found = _posterior(problem, density, optima, None, mapper)
    summary = population_summary(population, link, found)
    for member, number in enumerate(kept):
        own = slice(member, member + 1)
        results[number] = summarised(found, held, own, member, bool(summary["converged"].all()))
    outcomes = [problem.outcome(*pair) for pair in zip(problem.groups, results, strict=True)]
    for group, estimate, notes in outcomes:
        if estimate is not None:
            # What one person's trials cannot tell comes from the population, and is not held.
            alone = set(problem.parameters.held(group, problem.typical)[1])
            notes[:] = [n for n in notes if n not in alone or "not estimated" in n] + reasons
    every = _sizes(problem)[2]
    return posterior_result(
        problem, experiment, outcomes, results, every, summary, population.notes
    )


def _held_for_all(problem: Problem) -> tuple[np.ndarray, list[str]]:
    """Entries that nobody's trials can estimate, nor all of them together."""
    parameters, answered = problem.parameters, problem.people.answered
    together, reasons = parameters.held(problem.people.everyone, problem.typical)
    for group in problem.groups:
        if answered[problem.people.positions(group)].any():
            together[np.isnan(parameters.held(group, problem.typical)[0])] = np.nan
    if not np.isnan(together).any():
        raise InputError(f"There is nothing to sample: {'; '.join(reasons)}.")
    return together, reasons


def _density(
    problem: Problem, link: Link, held: np.ndarray, population: Population, kept: list[int]
) -> Hierarchy:
    people: list[Person] = [problem.people.everyone[number] for number in kept]
    intercepts = np.zeros((len(population.terms), len(held)))
    for number, term in enumerate(population.terms):
        intercepts[number, term.entry] = term.intercept == number
    return Hierarchy(
        problem.model,
        problem.layout,
        link,
        np.tile(held, (len(people), 1)),
        problem.people.padded(people),
        population.loadings,
        population.predictors[kept],
        intercepts,
    )
