"""The regression that ties participants together: which coefficients there are, and for whom.

On the scale of the link, a participant's entries are η = Z r. Their own coefficients r are an
intercept for each parameter and a slope for each effect within a participant, and r ~ N(X b, s²).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.fitting.levels import checked_labels
from bnp.fitting.plan import column_of
from bnp.fitting.problem import Problem
from bnp.io.cells import MISSING, read_column
from bnp.io.schema import Column
from bnp.io.tables import Experiment


class Term(NamedTuple):
    """A coefficient b. An effect's `step` is the change in its predictor that b = 1 stands for."""

    label: str
    entry: int
    intercept: int  # The term of the intercept that it adds to, which may be itself.
    own: int  # The participant's coefficient that it feeds.
    step: float | None = None


class Population(NamedTuple):
    """The terms, Z (entry, own) and X (person, own, term)."""

    terms: list[Term]
    loadings: np.ndarray
    predictors: np.ndarray
    notes: list[str]


def population_of(problem: Problem, experiment: Experiment, free: np.ndarray) -> Population:
    """An intercept for each `free` entry, or for each parameter whose levels have an effect."""
    parameters, everyone = problem.parameters, problem.people.everyone
    firsts = [person.rows.flat[0] for person in everyone]
    terms: list[Term] = []
    loadings, predictors, notes = list[np.ndarray](), list[np.ndarray](), list[str]()

    def add(
        label: str, entry: int, intercept: int, loading: np.ndarray, step: float | None
    ) -> None:
        terms.append(Term(label, entry, intercept, len(loadings), step))
        loadings.append(loading)
        predictors.append(np.ones(len(everyone)))

    for name in dict.fromkeys(problem.layout.owners):
        entries = np.array(parameters.entries(name))
        table = parameters.levels[name].table if name in parameters.levels else pd.DataFrame([[]])
        effects = {
            experiment.roles[column_of(term)]: term for term in problem.plan.effects.get(name, ())
        }
        coded = {role: _coded(experiment, role, term, notes) for role, term in effects.items()}
        # Levels that no effect accounts for each have an intercept of their own.
        rest = table.drop(columns=list(effects), errors="ignore")
        strata = np.array([", ".join(level) for level in rest.to_numpy()])
        for stratum in dict.fromkeys(strata[free[entries]].tolist()):
            places = np.flatnonzero((strata == stratum) & free[entries])
            label, own = f"{name}[{stratum}]" if stratum else name, entries[places]
            intercept, among = len(terms), np.isin(np.arange(len(free)), own) * 1.0
            add(label, own[0], intercept, among, None)
            for role, (labels, contrasts) in coded.items():
                for effect, (by_label, step) in contrasts.items():
                    title = f"{label}: {effect}"
                    if role in table:
                        slope = among.copy()
                        slope[own] = by_label[table[role][places]]
                        add(title, own[0], intercept, slope, step)
                    else:
                        terms.append(Term(title, own[0], intercept, terms[intercept].own, step))
                        predictors.append(by_label[labels.iloc[firsts]].to_numpy())
    design = np.zeros((len(everyone), len(loadings), len(terms)))
    design[:, [term.own for term in terms], np.arange(len(terms))] = np.transpose(predictors)
    population = Population(terms, np.transpose(loadings), design, list(dict.fromkeys(notes)))
    _refuse_confounded(population, problem)
    return population


def _coded(
    experiment: Experiment, role: str, term: str, notes: list[str]
) -> tuple[pd.Series, dict[str, tuple[pd.Series, float | None]]]:
    """A column's labels, and for each of its effects the predictor by label, and any step."""
    labels = checked_labels(experiment, role)
    levels = np.sort(labels.unique())
    if (missing := labels.str.casefold().isin(MISSING - {"none"})).any():
        problem = "a predictor cannot be missing. Fill it in, or leave the rows out with --where."
        raise experiment.sheet.error(missing.idxmax(), role, problem)
    if role == "participant":
        raise InputError("Participants have a spread already, so they cannot be an effect too.")
    if len(levels) < 2:
        raise InputError(f"Column {role!r} does not vary, so it can have no effect.")
    numeric = pd.Series(levels).str.fullmatch(r"[-+−]?[\d.,]+(e[-+]?\d+)?", case=False)
    if numeric.mean() > 0.5 and len(levels) > 2 and term == column_of(term):
        numbers = read_column(experiment.sheet, role, Column(role))[labels.index]
        each = numbers.groupby([experiment.trials["participant"], labels]).first()
        mean, sd = each.mean(), each.std(ddof=0)
        notes.append(f"The effect of {role} is for one unit, at its mean of {mean:.4g}.")
        return labels, {role: ((numbers.groupby(labels).first() - mean) / sd, sd)}
    notes.append(f"Effects of {role} are against {levels[0]!r}.")
    return labels, {
        f"{role}[{level}]": (pd.Series(1.0 * (levels == level), levels), None)
        for level in levels[1:]
    }


def _refuse_confounded(population: Population, problem: Problem) -> None:
    """Effects that the design cannot tell apart would be reported at their priors' mercy."""
    rows = np.einsum("er,prk->pek", population.loadings, population.predictors)
    for person, own in zip(problem.people.everyone, rows, strict=True):
        own[problem.parameters.unseen([person])] = 0
    gram = np.einsum("pek,pel->kl", rows, rows)
    for count, term in enumerate(population.terms, start=1):
        block = gram[term.intercept : count, term.intercept : count]
        if len(block) > 1 and np.linalg.matrix_rank(block) < len(block):
            raise InputError(
                f"The effect {term.label!r} cannot be told from the terms before it in these "
                "data. Leave one of them out."
            )
