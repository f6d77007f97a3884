"""One model on one experiment: what every method of fitting starts from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpyro import handlers

import bnp
from bnp.errors import InputError, NumericalError
from bnp.fitting.estimate import FIXED, NO_BETTER, Estimate, estimate
from bnp.fitting.likelihood import Objective
from bnp.fitting.model import Model, ProfiledModel, StagedModel
from bnp.fitting.parameters import Parameters
from bnp.fitting.people import People, Person
from bnp.fitting.plan import Plan
from bnp.fitting.result import Outcome
from bnp.fitting.scan import estimate_by_scan
from bnp.fitting.together import Search
from bnp.io.tables import Experiment
from bnp.optimize import Box, coordinates_in
from bnp.runtime import calls_lapack, seed_for
from bnp.settings import to_json
from bnp.workers import Arrays, Failure, Workers, digest

_CANDIDATES_A_START = 8


class Problem:
    """It goes to workers whole, so it holds arrays and not the user's tables.

    Attributes:
        groups: The people who share each set of parameters.
        rough: Which entries are estimated without a gradient.
        identity: A digest of the data, the options, and the likelihood's own program.
    """

    def __init__(self, model: Model, experiment: Experiment, plan: Plan) -> None:
        self.model, self.plan, response = model, plan, model.schema.response.name
        if experiment.trials[response].isna().all():
            if model.schema.derive:
                raise InputError(f"{experiment.sheet.source}: there is no free choice to score.")
            first = experiment.trials.index[0]
            raise experiment.sheet.error(first, response, "every response is empty.")
        vary = plan.varying(experiment, model.schema.unit)
        self.people = people = People(model, experiment, plan.seed, vary)
        self.parameters = Parameters(model, people, plan.fix, plan.free, plan.priors)
        self.layout, bounds = self.parameters.layout, self.parameters.box
        count = _CANDIDATES_A_START * plan.starts
        draws = np.asarray(self.layout.draw(model, seed_for(plan.seed), count))
        self.typical = np.median(draws, axis=0)
        self.box = Box(bounds.lower, bounds.upper, draws.std(axis=0))
        self.candidates = np.asarray(coordinates_in(self.box, draws))
        jumps = np.isin(self.layout.owners, model.without_gradient)
        self.rough = jumps & np.isnan(self.parameters.fixed)
        self.scanning = self.rough.any() and isinstance(model, ProfiledModel) and not people.levels
        self.groups = [people.everyone] if plan.pool else [[person] for person in people.everyone]
        self.staged = isinstance(model, StagedModel) and np.isnan(self.parameters.fixed).any()
        self.search = Search.of(self.parameters, self.box, plan, count) if self.staged else None

        objective = self.objective(self.groups[0], self.parameters.fixed)
        with handlers.substitute(substitute_fn=_refuse_latent):
            program = jax.make_jaxpr(lambda u: objective(u))(self.candidates[0])
        self.serial = calls_lapack(program)
        self.identity = digest(
            (bnp.__version__, type(model).__qualname__, to_json(model), plan.to_json()),
            (re.sub("0x[0-9a-f]+", "", str(program)), program.consts),
            (people.rows, people.shared, people.answered),
            [(person.name, person.rows) for person in people.everyone],
            [experiment.trials[role].to_numpy() for role in experiment.roles.values()],
        )

    @property
    def optimizer(self) -> str:
        """How an optimum is found."""
        if self.staged:
            return "evolution" if self.rough.any() else "Newton"
        return "grid" if self.scanning else "Nelder-Mead" if self.rough.any() else "L-BFGS"

    def map(
        self,
        workers: Workers,
        task: Callable[[Any], Arrays],
        items: Sequence[Any],
        description: str,
    ) -> list[Arrays | Failure]:
        """Run parts of this problem."""
        return workers.map(task, items, description, self.identity, self.serial)

    def objective(
        self, group: Sequence[Person], held: np.ndarray, scored: np.ndarray | None = None
    ) -> Objective:
        """The loss of a group, over the rows that are `scored`."""
        folds = self.plan.method == "cv" and (self.plan.estimator or self.model.estimator())
        weight = np.array(float("mle" not in (self.plan.method, folds)))
        trials = self.people.padded(group, scored)
        return Objective(self.model, self.layout, self.box, held, weight, trials)

    def optimum(self, number: int, scored: np.ndarray | None = None) -> Arrays:
        """The fields of a group's `Estimate`; none if it has no response or no finite start."""
        group, scored = self.groups[number], self.people.answered if scored is None else scored
        if not scored[self.people.positions(group)].any():
            return {}
        if self.staged:
            return self.optima(number, [scored])[0]
        held, _ = self.parameters.held(group, self.typical, scored)
        objective, jumping = self.objective(group, held, scored), self.rough & np.isnan(held)
        if self.scanning and jumping.any():
            found = estimate_by_scan(objective, jumping)
        else:
            found = estimate(objective, self.candidates, self.plan.starts, not jumping.any())
        return _fields(found)

    def optima(self, number: int, trainings: Sequence[np.ndarray]) -> list[Arrays]:
        """For a staged model, `optimum` for each set of rows. Only the first has errors."""
        assert self.search is not None
        group = self.groups[number]
        held = np.array([self.parameters.held(group, self.typical, own)[0] for own in trainings])
        objective = self.objective(group, held[0], trainings[0])
        masks = np.array([self.people.mask(group, own) for own in trainings])
        return list(map(_fields, self.search.run(objective, masks, held)))

    def outcome(self, group: Sequence[Person], result: Arrays | Failure) -> Outcome:
        """A group's result, with its notes."""
        if isinstance(result, Failure):
            return Outcome(group, None, [f"Not fitted: {result}"])
        if not self.people.answered[self.people.positions(group)].any():
            return Outcome(group, None, ["Not fitted: there is no response to score"])
        if not result:
            reason = "Not fitted: the responses are impossible at every starting value"
            return Outcome(group, None, [reason])
        fields: dict[str, Any] = {name: result[name] for name in Estimate.__dataclass_fields__}
        found = replace(Estimate(**fields), values=result["values"].copy())
        found.values[self.parameters.unseen(group)] = np.nan
        notes = self.parameters.held(group, self.typical)[1]
        return Outcome(group, found, notes + self._doubts(group, found))

    def _doubts(self, group: Sequence[Person], found: Estimate) -> list[str]:
        """A note if, by AIC, fixed rates of each choice explain the responses as well."""
        if self.model.schema.response.kind != "choice":
            return []
        prepared = self.people.unpadded(group)
        _, counts = np.unique(prepared["response"][prepared["answered"]], return_counts=True)
        constant = np.sum(counts * np.log(counts / counts.sum())) - (len(counts) - 1)
        better = found.log_likelihood.sum() - np.sum(found.flags != FIXED) > constant
        return [] if better else [NO_BETTER]


def _fields(found: Estimate | None) -> Arrays:
    return {} if found is None else vars(found) | {"flags": found.flags.astype(str)}


def refuse_if_none(results: Sequence[Arrays | Failure]) -> None:
    """If nobody was fitted, the fault is the model's or the options', so it is raised."""
    if any(result and not isinstance(result, Failure) for result in results):
        return
    for result in results:
        if isinstance(result, Failure):
            raise result.error
    raise NumericalError(
        "No participant could be fitted: the likelihood is zero or NaN at every starting "
        "value. Check the fixed parameters, and whether the model allows these responses."
    )


def _refuse_latent(site: dict[str, Any]) -> None:
    if site["type"] == "sample" and site["value"] is None and site["kwargs"].get("rng_key") is None:
        raise InputError(
            f"The model's predict samples the latent site {site['name']!r}, which no method of fit "
            "can infer. Sum over it, as with bnp.partitions.all_partitions; or average over draws "
            "from `key`; or write a NumPyro model for bnp.StructureGibbs."
        )
