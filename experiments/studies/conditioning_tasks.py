"""What the conditioning studies share: effects as contrasts between the tests of schedules."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnp.study import Effect
from memory.conditioning.task import ConditioningModel

LEAST_EFFECT = 0.05
CRITERION = (
    f"To hold, an effect must exceed {LEAST_EFFECT} of the outcome and, where it has one, twice "
    "its standard error."
)
ACROSS_MODALITIES = "A=1,0; B=0,1"
WITHIN_A_MODALITY = f"A={2**0.5},0; B=0,0"


class Contrast(NamedTuple):
    """A claim that the last test of the schedule `more` gets more response than that of `less`."""

    claim: str
    more: str
    less: str


def last_test(model: ConditioningModel, schedule: str, seed: int) -> tuple[float, float]:
    """The expectation on a schedule's last test, and its standard error or NaN."""
    row = model.expect(schedule, only_tests=True, seed=seed).iloc[-1]
    return row["expectation"], row.get("standard_error", np.nan)


def curves(models: Mapping[str, ConditioningModel], schedule: str, seed: int) -> pd.DataFrame:
    """Each model's expectation on every trial of a schedule."""
    each = (model.expect(schedule, seed=seed).assign(model=name) for name, model in models.items())
    return pd.concat(each)[["model", "trial", "phase", "type", "expectation"]]


def contrast_row(
    name: str, model: str, more: tuple[float, float], less: tuple[float, float]
) -> dict[str, Any]:
    """One model's two tests, their difference, and whether that is an effect."""
    row = {"effect": name, "model": model, "more": more[0], "less": less[0]}
    return row | judged(more[0] - less[0], np.hypot(more[1], less[1]))


def judged(value: float, error: float) -> dict[str, Any]:
    """`value`, `standard_error` and `holds`, by the studies' one criterion."""
    holds = value > max(LEAST_EFFECT, 2 * np.nan_to_num(error))
    return {"value": value, "standard_error": error, "holds": bool(holds)}


def effects_of(
    table: pd.DataFrame,
    claims: Mapping[str, str],
    reasons: Mapping[tuple[str, str], str],
    human: Mapping[str, float] | None = None,
) -> list[Effect]:
    """An effect for each row. `reasons`, by effect or "" and model, explain those that fail."""
    effects = []
    for row in table.to_dict("records"):
        name, model, holds = row["effect"], row["model"], bool(row["holds"])
        reason = reasons.get((name, model)) or reasons.get(("", model), "")
        effects.append(
            Effect(
                f"{name}/{model}",
                claims[name],
                model,
                row["value"],
                holds,
                row["standard_error"],
                (human or {}).get(name, np.nan),
                "" if holds else reason or "The difference is too small, or has the other sign.",
            )
        )
    return effects
