"""The learners by name, and their use without a trial table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr

from bnp import registry
from bnp.errors import InputError, NumericalError, unknown
from bnp.runtime import double_precision, quickly_compiled
from memory.functions.associative import ALM, EXAM
from memory.functions.coverage import check_coverage
from memory.functions.episodes import Belief, Episode, Range, as_vector, axes, stacked
from memory.functions.experts import Experts
from memory.functions.gaussian import PriorLearner, Types
from memory.functions.learner import Bayesian, FunctionLearner, read_beliefs
from memory.functions.network import Network
from memory.functions.pole import POLE
from memory.functions.rules import RULES, Rule
from memory.functions.transfer import Hierarchical

MOST_QUESTIONS = 5_000
MEANINGS = {
    "assumed_noise": "the SD that the learner expects of examples, as a share of y's range",
    "adaptation": "how far it learns that SD from the examples: 1 is Bayes's rule",
    "simplicity": "the log prior odds that it charges for each step of complexity",
    "concentration": "how readily it supposes a new expert, or a new kind of function",
    "width": "the SD of an input node's activation, as a share of x's range",
    "rate": "the learning rate",
    "specificity": "how fast an instance's response falls with distance",
    "slope_bias": "the initial preference for lines of slope 1",
    "shift": "how sharply the gate moves to the experts with least error",
    "bias_rate": "the learning rate of the experts' biases",
    "steepness": "the initial slope of the hidden units",
}
_BUILT_IN: dict[str, FunctionLearner] = {
    **{family: Rule(family=family) for family in RULES},
    "alm": ALM(),
    "exam": EXAM(),
    "pole": POLE(),
    "network": Network(),
    "types": Types(),
    "experts": Experts(),
    "wholes": Hierarchical(reuse="wholes"),
    "parts": Hierarchical(reuse="parts"),
}


def learner_names() -> list[str]:
    """Every learner. Each registered function prior gives a GP learner of the same name."""
    return [*_BUILT_IN, *registry.function_priors.names()]


def learner_named(name: str | FunctionLearner, memory: int | None = None) -> FunctionLearner:
    """The learner of that name, which remembers only the latest `memory` examples if given."""
    if isinstance(name, str) and name not in learner_names():
        raise unknown("learner", name, learner_names())
    learner = _BUILT_IN.get(name, PriorLearner(prior=name)) if isinstance(name, str) else name
    if memory is None:
        return learner
    if not isinstance(learner, Bayesian):
        raise InputError(f"{name} keeps weights and not examples, so it has no memory to limit.")
    if not isinstance(memory, int | np.integer) or memory < 1:
        raise InputError(f"memory={memory!r} is not valid: give a whole number of at least 1.")
    return replace(learner, memory=int(memory))


def values_for(learner: FunctionLearner, given: Mapping[str, float]) -> dict[str, Any]:
    """The learner's typical parameters, with those that are `given` in their place."""
    parameters = learner.parameters()
    for name, value in given.items():
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        support = parameters[name].prior.support
        low, high = support.lower_bound, support.upper_bound
        if not isinstance(value, int | float | np.number) or not low <= value <= high:
            raise InputError(f"{name}={value!r} is not valid: it must be from {low:g} to {high:g}.")
    return {name: np.array(float(given.get(name, p.typical))) for name, p in parameters.items()}


@double_precision()
def beliefs(
    learner: str | FunctionLearner,
    episodes: Sequence[Episode],
    people: int = 1,
    **parameters: float,
) -> Belief:
    """NumPy beliefs about episodes in the unit square, shape (episode, query, component).

    The episodes are the tasks of one person in turn, or in equal shares of several `people`.
    """
    chosen = learner_named(learner)
    values, (distinct, index) = values_for(chosen, parameters), stacked(episodes)
    studied, run = chosen.study(distinct), quickly_compiled(read_beliefs)
    # What is left of a limit on memory is in `studied`, so all limits share one program.
    program = replace(chosen, memory=None) if isinstance(chosen, Bayesian) else chosen
    each = [run(program, values, distinct, studied, own) for own in index.reshape(people, -1, 1)]
    found = jax.tree.map(lambda *parts: np.concatenate(parts)[:, 0], *each)
    if np.isnan(found).any():
        raise NumericalError("The learner's predictions are not numbers at these parameters.")
    return found


def _examples(x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    x, y = as_vector(x, "x"), as_vector(y, "y")
    if len(x) != len(y):
        raise InputError(f"x has {len(x)} points, but y has {len(y)}.")
    return x, y


def extrapolate(
    learner: str | FunctionLearner,
    x: Any,
    y: Any,
    at: Any,
    *,
    earlier: Sequence[tuple[Any, Any]] = (),
    memory: int | None = None,
    x_range: Range = None,
    y_range: Range = None,
    **parameters: float,
) -> xr.Dataset:
    """What a learner predicts at the inputs `at`, after meeting the examples (x, y) in order.

    Args:
        earlier: The (x, y) of earlier tasks, for the learners `wholes` and `parts`.
        memory: How many of the latest examples it remembers.
        x_range, y_range: The space that the learner sees; by default that of `axes`.
        parameters: In place of the learner's typical values.

    Returns:
        The `mean` and `sd` of y at each point. A Bayesian learner adds the posterior
        `probability` of each of its groups of hypotheses.
    """
    chosen, at = learner_named(learner, memory), as_vector(np.atleast_1d(at), "at")
    if len(earlier) and not chosen.carries:
        raise InputError("Only the learners wholes and parts learn from earlier tasks.")
    if len(at) > MOST_QUESTIONS:
        raise InputError(f"{len(at):,} points are more than the limit of {MOST_QUESTIONS:,}.")
    inputs, outputs = zip(*(_examples(*task) for task in (*earlier, (x, y))), strict=True)
    across, up = axes(x_range, y_range, np.concatenate(inputs), np.concatenate(outputs), at)
    episodes = [
        Episode.asking(across.to_unit(own), up.to_unit(heights), across.to_unit(at))
        for own, heights in zip(inputs, outputs, strict=True)
    ]
    check_coverage(chosen, episodes)
    belief = Belief(*(part[-1] for part in beliefs(chosen, episodes, 1, **parameters)))
    found = xr.Dataset(
        {
            "mean": ("point", up.from_unit(belief.mean)),
            "sd": ("point", up.span * np.sqrt(belief.variance)),
        },
        {"x": ("point", at)},
    )
    if isinstance(chosen, Bayesian):
        shares = pd.Series(group_probabilities(chosen, belief)[0], chosen.groups)
        shares = shares.groupby(level=0, sort=False).sum()
        found["probability"] = xr.DataArray(shares.to_numpy(), {"group": list(shares.index)})
    return found


def group_probabilities(learner: Bayesian, belief: Belief) -> np.ndarray:
    """The posterior over the learner's groups, in place of the belief's last axis."""
    weights = np.exp(belief.log_weights)
    return weights.reshape(*weights.shape[:-1], -1, len(learner.groups)).sum(axis=-2)
