"""The function learners compared on people's data: `python -m benchmarks.functions_held_out`.

People are split into two halves. Each is scored with the parameters that best fit the other. Name
some learners to compare only those.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

import bnp
from benchmarks.measure import header, row
from memory.functions.catalogue import learner_named, learner_names

# The two that carry over need the order of tasks, which neither data set has.
LEARNERS = [name for name in learner_names() if not learner_named(name).carries]


def held_out(model: str, trials: pd.DataFrame, tables: dict, **settings: Any) -> tuple:
    """Each person's held-out log likelihood, and the fit."""
    fit = bnp.fit(
        model,
        trials,
        tables=tables,
        settings=settings,
        free=["adaptation"] * learner_named(settings["learner"]).uncertain,
        method="cv",
        cv="person",
        folds=2,
        starts=1,
        resume=False,
    )
    scores = fit["log_likelihood"]
    person = fit["constant_data"]["person"].to_numpy()[scores["first_row"]]
    return pd.Series(scores["response"].to_numpy().ravel()).groupby(person).sum(), fit


def table(
    model: str, trials: pd.DataFrame, tables: dict, variants: list[dict], **common: Any
) -> None:
    """A row for each variant, with its difference from the first."""
    header("Learner", "Log likelihood a person", "Less the first", "SE", "Converged", "Estimates")
    first = None
    for variant in variants:
        scores, fit = held_out(model, trials, tables, **common, **variant)
        first = scores if first is None else first
        estimates = bnp.estimates(fit).groupby("parameter", sort=False)["estimate"].median()
        row(
            ", ".join(f"{value}" for value in variant.values()),
            *(f"{v:.1f}" for v in (scores.mean(), (scores - first).mean(), (scores - first).sem())),
            bool(np.all(fit["estimates"]["converged"])),
            ", ".join(f"{name} {value:.3g}" for name, value in estimates.items()),
        )


def drawings(names: list[str]) -> None:
    """All drawings count as one participant's, so that each display is learned once."""
    published = bnp.data.get("little2022")
    trials = published.pop("trials").rename(columns={"participant": "person"})
    trials = trials.assign(participant="all", drawing=trials["person"] + "-" + trials["drawing"])
    variants: list[dict] = [{"learner": name} for name in names]
    kinds = ("correlated", "heavy-tailed", "white") * ("compositional" in names)
    variants += [{"learner": "compositional", "errors": kind} for kind in kinds]
    ranges = {"x_range": (-1, 1), "y_range": (-1.25, 1.25)}
    table("function-drawing", trials, published, variants, **ranges)


def predictions(names: list[str]) -> None:
    """Each way of presenting the function has its own parameters."""
    trials = bnp.data.get("preda2017")["trials"].rename(columns={"participant": "person"})
    trials = trials.assign(participant=trials["presentation"], task=trials["person"])
    variants: list[dict] = [{"learner": name} for name in names]
    more: list[dict] = [
        {"learner": "types", "memory": 5},
        {"learner": "compositional", "errors": "white"},
    ]
    variants += [variant for variant in more if variant["learner"] in names]
    table("function-prediction", trials, {}, variants, y_range=(0, 1))


if __name__ == "__main__":
    for section in (drawings, predictions):
        section(sys.argv[1:] or sorted(LEARNERS, key=lambda name: name != "compositional"))
