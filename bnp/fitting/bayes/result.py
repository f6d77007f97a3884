"""Summarise draws, and add them to a fit in ArviZ's schema."""

import json
from collections.abc import Sequence

import numpy as np
import xarray as xr

from bnp.errors import NumericalError
from bnp.fitting.bayes.link import Link, linked
from bnp.fitting.bayes.population import Population
from bnp.fitting.bayes.sampling import MOST_DIVERGING, diagnostics, passes
from bnp.fitting.estimate import FIXED, NOT_CONVERGED
from bnp.fitting.problem import Problem
from bnp.fitting.result import Outcome, fit_result, posterior_group, replicates_group
from bnp.io.tables import Experiment
from bnp.workers import Arrays, Failure

_INTERVAL = 0.95
_CHECKS = ("r_hat", "ess_bulk", "ess_tail")


def summarised(
    found: Arrays, held: np.ndarray, members: slice, row: int, trusted: bool = True
) -> Arrays:
    """The fields of an `Estimate` and its draws, for `members` who share a `row` of values."""
    draws, scores, free = found["draws"][:, :, row], found["scores"][:, :, members], np.isnan(held)
    if not np.isfinite(scores).all():
        raise NumericalError(
            "Some draws make the responses impossible. The model may need a lapse."
        )
    summary = _described(draws, found)
    flags = np.where(free, np.where(summary.pop("converged") & trusted, "", NOT_CONVERGED), FIXED)
    return summary | {
        "values": np.where(free, summary["estimate"], held),
        "errors": np.where(free, summary["sd"], np.nan),
        "flags": flags,
        "converged": np.array(NOT_CONVERGED not in flags),
        "log_likelihood": scores.mean(axis=(0, 1), dtype=float),
        "expected": found["expected"][:, members].mean(axis=0),
        "draws": draws,
        "scores": scores,
        "replicates": found["replicates"][:, :, members],
        **{name: found[name] for name in ("diverging",) if name in found},
    }


def _described(draws: np.ndarray, found: Arrays) -> Arrays:
    """Of draws (chain, draw, quantity). Those of a guide are independent, and need no checks."""
    lower, upper = np.quantile(draws, [(1 - _INTERVAL) / 2, (1 + _INTERVAL) / 2], axis=(0, 1))
    moments = {"estimate": draws.mean(axis=(0, 1)), "sd": draws.std(axis=(0, 1), ddof=1)}
    summary = moments | {"lower": lower, "upper": upper}
    if "settled" in found:
        return summary | {"converged": np.full(len(lower), found["settled"])}
    checks = diagnostics(draws)
    converged = passes(checks) & (found["diverging"].mean() <= MOST_DIVERGING)
    return summary | checks | {"converged": converged}


def population_summary(population: Population, link: Link, found: Arrays) -> xr.Dataset:
    """On each parameter's own scale: its median, the effects on that, and the people's spread.

    A spread is half the distance between the people who lie one SD above and below the median.
    """
    top, terms = found["top"], population.terms
    rows: dict[str, tuple[str, np.ndarray]] = {}

    def value(entry: int, coordinates: np.ndarray) -> np.ndarray:
        every = np.repeat(coordinates[..., None], len(population.loadings), axis=-1)
        return np.asarray(linked(link, every))[..., entry]

    for number, term in enumerate(terms):
        base, b = top[..., term.intercept], top[..., number]
        if term.intercept == number:
            rows[term.label] = "median", value(term.entry, base)
        elif term.step is None:
            rows[term.label] = "effect", value(term.entry, base + b) - value(term.entry, base)
        else:
            change = value(term.entry, base + b / 2) - value(term.entry, base - b / 2)
            rows[term.label] = "effect", change / term.step
        if term.own not in [earlier.own for earlier in terms[:number]]:
            sd = np.exp(top[..., len(terms) + term.own])
            width = value(term.entry, base + sd) - value(term.entry, base - sd)
            rows[f"sd({term.label})"] = "spread", np.abs(width) / 2 / (term.step or 1)
    kinds = np.array([kind for kind, _ in rows.values()])
    draws = np.stack([own for _, own in rows.values()], axis=-1)
    positive = np.where(kinds == "effect", (draws > 0).mean(axis=(0, 1)), np.nan)
    columns = {"kind": kinds} | _described(draws, found) | {"p_positive": positive}
    variables = {name: ("term", column) for name, column in columns.items()}
    return xr.Dataset(variables | {"draws": (("chain", "draw", "term"), draws)}, {"term": [*rows]})


def posterior_result(
    problem: Problem,
    experiment: Experiment,
    outcomes: list[Outcome],
    results: Sequence[Arrays | Failure],
    scored_every: int,
    population: xr.Dataset | None = None,
    notes: Sequence[str] = (),
) -> xr.DataTree:
    """A fit whose estimates are posterior means, with the draws behind them."""
    tree = fit_result(experiment, problem.parameters, outcomes)
    estimates, people = tree["estimates"].to_dataset(), problem.people
    found = {n: own for n, own in enumerate(results) if own and not isinstance(own, Failure)}
    example = next(iter(found.values()))
    chains, draws, _ = example["draws"].shape

    def by_person(name: str) -> np.ndarray:
        blank = np.full(example[name].shape, np.nan)
        each = [found[n][name] if n in found else blank for n in range(len(outcomes))]
        return np.repeat(each, [len(outcome.group) for outcome in outcomes], axis=0)

    known = estimates["estimate"].notnull().to_numpy()
    for name in ("lower", "upper", *_CHECKS):
        if name in example:
            estimates[name] = estimates["estimate"].dims, np.where(known, by_person(name), np.nan)
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    drawn = np.where(known, np.moveaxis(by_person("draws"), 0, 2), np.nan)
    every = xr.DataArray(
        drawn, coords | dict(estimates.coords), [*coords, *estimates["estimate"].dims]
    )
    posterior = posterior_group(problem.parameters, every)
    if population is not None:
        name = "population" + "_" * ("population" in posterior)
        posterior[name] = population["draws"]
        tree["population"] = population.drop_vars("draws")
    if "diverging" in example:
        diverging = np.nan_to_num(by_person("diverging")) > 0
        estimates["divergences"] = "participant", diverging.sum(axis=(1, 2))
        tree["sample_stats"] = xr.Dataset({"diverging": ([*coords], diverging.any(axis=0))}, coords)

    units = tree["log_likelihood"].to_dataset().drop_vars(["chain", "draw"])
    response, place = problem.model.schema.response.name, 0
    scores = np.full((*example["scores"].shape[:2], units.sizes["unit"]), np.nan, np.float32)
    replicates = np.full(
        (*example["replicates"].shape[:2], len(people.answered)), np.nan, np.float32
    )
    for number, outcome in enumerate(outcomes):
        for member, person in enumerate(outcome.group):
            scored = np.flatnonzero(person.units(people.answered))
            if number in found:
                scores[..., place : place + len(scored)] = found[number]["scores"][
                    :, :, member, scored
                ]
                own = person.unpad(found[number]["replicates"][:, :, member], 2)
                replicates[..., person.rows[person.real]] = own
            place += len(scored)
    kept = coords | {"draw": coords["draw"][::scored_every]} | dict(units.coords)
    tree["estimates"], tree["posterior"] = estimates, posterior
    tree["log_likelihood"] = xr.Dataset({response: (("chain", "draw", "unit"), scores)}, kept)
    tree["posterior_predictive"] = replicates_group(problem.model, replicates)

    sampler = "NUTS" if "diverging" in example else "variational"
    if problem.rough.any():
        rough = dict.fromkeys(np.array(problem.layout.owners)[problem.rough].tolist())
        sampler = "adaptive Metropolis"
        notes = [f"There is no gradient in {', '.join(rough)}, so {sampler} drew these.", *notes]
    elif sampler == "variational":
        notes = ["These draws are from a Gaussian approximation, and may be too narrow.", *notes]
    tree.attrs |= {
        "sampler": sampler,
        "interval": f"{_INTERVAL:.0%} equal-tailed",
        "notes": json.dumps([*notes, *json.loads(tree.attrs["notes"])]),
    }
    return tree
