"""The contract suite: what every model must do, for every method to be right about it.

In a test, call `bnp.testing.check_model("my-model")`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import equinox as eqx
import jax
import numpy as np
import pandas as pd

from bnp import registry
from bnp.fitting.likelihood import replicates, score
from bnp.fitting.model import Model
from bnp.fitting.parameters import Layout, Parameters
from bnp.fitting.people import People, Trials
from bnp.fitting.simulate import default_design, recorded, set_up
from bnp.io.sheet import Source
from bnp.io.tables import Experiment, read_experiment, spell_choices, write_tables
from bnp.runtime import double_precision, seed_for
from bnp.settings import configure, to_json

_DRAWS, _PRIOR_DRAWS = 200, 20


def check_model(model: str | Model, **options: Any) -> None:
    """Raise an `AssertionError` that lists every check that fails. The options are of `faults`."""
    found = [f"{name}: {fault}" for name, fault in faults(model, **options).items() if fault]
    if found:
        raise AssertionError("\n".join(["The model breaks its contract.", *found]))


@double_precision()
def faults(
    model: str | Model,
    *,
    settings: Mapping[str, Any] | None = None,
    trials: int = 36,
    design: Source | None = None,
    tables: Mapping[str, Source] | None = None,
) -> dict[str, str]:
    """For each check, what is wrong, or "".

    Args:
        trials: The size of the model's own design.
        design, tables: Trials for a model that has no design of its own.
    """
    chosen: Model = configure(registry.models, model, settings)
    if design is None:
        design, tables = default_design(chosen, 2, trials, 0)
    read = read_experiment(chosen.schema, design, tables, responses=False)
    case = _Case(chosen, set_up(chosen, read, 0))
    found = {}
    for check in CHECKS:
        try:
            passed, reason = check(case), "It does not."
        except Exception as error:
            passed, reason = False, f"{type(error).__name__}: {error}"
        found[check.__name__] = "" if passed else f"{check.__doc__} {reason}"
    return found


@eqx.filter_jit
def _scores(model: Model, layout: Layout, values: Any, trials: Trials) -> Any:
    return score(model, layout, values, trials)[0][0]


class _Case:
    """A model's first participant, with simulated responses at typical values."""

    def __init__(self, model: Model, design: Experiment) -> None:
        self.model, self.design = model, design

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.model, People(self.model, self.design, 0), {}, ())

    @cached_property
    def prior_draws(self) -> np.ndarray:
        drawn = self.parameters.layout.draw(self.model, seed_for(0), _PRIOR_DRAWS)
        return np.where(np.isnan(self.parameters.fixed), drawn, self.parameters.fixed)

    @cached_property
    def values(self) -> np.ndarray:
        return np.median(self.prior_draws, axis=0)

    @cached_property
    def unanswered(self) -> Trials:
        return self.parameters.people.padded(self.parameters.people.everyone[:1])

    @cached_property
    def responses(self) -> np.ndarray:
        each = np.tile(self.values, (_DRAWS, 1))
        drawn = replicates(self.model, self.parameters.layout, each, self.unanswered)
        return np.asarray(drawn).astype(self.unanswered["response"].dtype)

    def trials(self, draw: int = 0, **rows: np.ndarray) -> Trials:
        own = self.unanswered.rows | {"response": self.responses[draw]} | rows
        return replace(self.unanswered, rows=own)

    def scores(self, trials: Trials, values: np.ndarray | None = None) -> np.ndarray:
        at = self.values if values is None else values
        return np.asarray(_scores(self.model, self.parameters.layout, at, trials))

    def table(self, draw: int = 0) -> pd.DataFrame:
        person = self.parameters.people.everyone[0]
        rows = self.design.trials.iloc[person.rows[person.real]]
        answers = 1.0 * person.unpad(self.responses[draw, 0])
        return recorded(self.model, rows, self.design.tables, answers).sort_index()

    def scores_of(self, experiment: Experiment) -> np.ndarray:
        people = People(self.model, experiment, 0)
        own = Parameters(self.model, people, {}, ())
        values = self.values[[self.parameters.labels.index(label) for label in own.labels]]
        return np.asarray(
            _scores(self.model, own.layout, values, people.padded(people.everyone[:1]))
        )


def is_described(case: _Case) -> bool:
    """It needs a docstring; `fixed`, `varies_by` and `without_gradient` must name parameters."""
    model = case.model
    named = {*model.fixed(), *model.varies_by, *model.without_gradient}
    return bool(type(model).__doc__) and named <= model.priors().keys()


def travels(case: _Case) -> bool:
    """It must be the same when rebuilt from its saved settings, or sent to a worker."""
    rebuilt = configure(registry.models, type(case.model), json.loads(to_json(case.model)))
    sent = cloudpickle.loads(cloudpickle.dumps(case.model))
    return to_json(rebuilt) == to_json(sent) == to_json(case.model)


def scores_are_numbers(case: _Case) -> bool:
    """Its own responses must be possible, and no draw of the priors may give NaN."""
    others = [case.scores(case.trials(), values) for values in case.prior_draws]
    return np.isfinite(case.scores(case.trials())).all() and not np.isnan(others).any()


def simulates_what_it_scores(case: _Case) -> bool:
    """At the true values, the slope of the log likelihood in each parameter must average zero."""
    steps = 0.02 * np.diag(case.prior_draws.std(axis=0))
    for step, name in zip(steps, case.parameters.layout.owners, strict=True):
        if step.any() and name not in case.model.without_gradient:
            ends = [
                [
                    case.scores(case.trials(draw), case.values + side * step).sum()
                    for side in (1, -1)
                ]
                for draw in range(_DRAWS)
            ]
            slopes = np.diff(ends)
            if not abs(slopes.mean()) <= 4.5 * slopes.std() / np.sqrt(_DRAWS) + 1e-9:
                raise ValueError(f"It does not in {name!r}. Is the distribution normalised?")
    return True


def has_its_gradients(case: _Case) -> bool:
    """Gradients must match finite differences, but for parameters named in `without_gradient`."""
    trials, layout = case.trials(), case.parameters.layout
    total = eqx.filter_jit(
        jax.grad(lambda values: _scores(case.model, layout, values, trials).sum())
    )
    gradient, steps = np.asarray(total(case.values)), 1e-5 * case.prior_draws.std(axis=0)
    for entry, step in enumerate(np.diag(steps)):
        if step.any() and layout.owners[entry] not in case.model.without_gradient:
            change = np.sum(
                case.scores(trials, case.values + step) - case.scores(trials, case.values - step)
            )
            if not np.isclose(2 * steps[entry] * gradient[entry], change, 1e-2, 1e-9):
                raise ValueError(f"That of {layout.owners[entry]!r} does not.")
    return True


def ignores_missing_responses(case: _Case) -> bool:
    """What stands in the place of a missing response, or in the padding, must change no score."""
    real = case.unanswered["answered"]
    answered = real & (np.arange(real.size).reshape(real.shape) % 3 != 1)
    swapped = np.where(answered, case.responses[0], case.responses[1])
    first, second = (
        case.trials(answered=answered, response=r) for r in (case.responses[0], swapped)
    )
    return np.allclose(case.scores(first), case.scores(second))


def never_looks_ahead(case: _Case) -> bool:
    """A score may depend on earlier responses only, and only in a sequential model."""
    units = int(
        case.unanswered["real"][0].reshape(len(case.scores(case.trials())), -1).any(axis=1).sum()
    )
    kept = np.arange(units // 2) if case.model.schema.sequential else np.arange(0, units, 2)
    mixed = case.responses[1].copy()
    mixed[:, kept] = case.responses[0][:, kept]
    return np.allclose(
        case.scores(case.trials())[kept], case.scores(case.trials(response=mixed))[kept]
    )


def reads_its_own_files(case: _Case) -> bool:
    """A participant, written to a file alone and read back, must get the same scores."""
    with TemporaryDirectory() as folder:
        tables = {"trials": spell_choices(case.table(), case.model.schema), **case.design.tables}
        path, *_ = write_tables(tables, Path(folder) / "trials.csv")
        alone = case.scores_of(read_experiment(case.model.schema, path))
    together = case.scores(case.trials())
    return np.allclose(alone, together[: len(alone)], atol=1e-6)


CHECKS: tuple[Callable[[_Case], Any], ...] = (
    is_described,
    travels,
    scores_are_numbers,
    simulates_what_it_scores,
    has_its_gradients,
    ignores_missing_responses,
    never_looks_ahead,
    reads_its_own_files,
)
