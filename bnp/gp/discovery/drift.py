"""A second opinion for forecasts past the data, from a model in which everything drifts.

The structure that best explains a real series tends to carry its past on too firmly, or to return
to an old level. A structural time-series model (Harvey 1989) errs in other ways.
"""

import dataclasses

import numpy as np

from bnp.gp.discovery import trees
from bnp.gp.discovery.evidence import Evidence
from bnp.gp.discovery.forecast import Conditioned, Drift
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.trees import Node

_FEWEST_POINTS, _MOST_CYCLES, _STEPS, _ORIGINS = 20, 3, 60, 12


def drifting_rival(best: Node, level: Node, grammar: Grammar, evidence: Evidence) -> Drift | None:
    """A random walk, a line, short-lived departures, drifting copies of `best`'s cycles, and noise.

    Its weight is the median ratio of `best`'s squared error to its own, in forecasts from within
    the data, and at most a half. There is none for several inputs, or outside the `grammar`.
    """
    bases, (n, inputs) = {base.name: base for base in grammar.bases}, evidence.x.shape
    in_grammar = {"OrnsteinUhlenbeck", "Linear"} <= bases.keys()
    if inputs > 1 or n < _FEWEST_POINTS or not in_grammar or best.op == "leaf":
        return None

    def made(name: str, **values: float) -> Node:
        base = bases.get(name, grammar.noise)
        return trees.leaf(base, base.with_values(np.zeros(base.recipe.size), values))

    span, rough = float(np.ptp(evidence.x)), "OrnsteinUhlenbeck"
    left = 1 / np.median(evidence.precision(best).diagonal()[-n // 5 :])
    terms = [
        # With its length scale held far beyond the data, this kernel is a random walk.
        _holding(made(rough, variance=1, lengthscale=5 * span), "lengthscale"),
        made("Linear", variance=span**-2, offset=evidence.x.mean()),
        made(rough, variance=2 * left, lengthscale=span / 40),
        made("White", variance=left),
    ]
    for cycle in [node for node in trees.holders(best) if node.base.repeats][:_MOST_CYCLES]:
        sized = cycle._replace(u=cycle.base.with_values(cycle.u, {"variance": 0.2}))
        terms.append(Node("*", (_holding(sized, "period"), made(rough, lengthscale=span))))
    fit = evidence.climb(trees.tidied(Node("+", tuple(terms))), _STEPS, 0.01)
    if not np.isfinite(fit.loss):
        return None
    both = [Node("+", (tree, level)) if evidence.level else tree for tree in (best, fit.tree)]
    own, rival = (_past_errors(tree, evidence) for tree in both)
    return Drift(min(0.5, float(np.median(own / rival))), both[1])


def _holding(node: Node, name: str) -> Node:
    """The leaf with one parameter's bounds closed on its value."""
    knots, place = node.base.knots.copy(), node.base.recipe.places[name]
    knots[place] = node.u[place, None]
    return node._replace(base=dataclasses.replace(node.base, knots=knots))


def _past_errors(tree: Node, evidence: Evidence) -> np.ndarray:
    """The squared error over a ninth of the points, from each of some origins in the later half."""
    n = len(evidence.y)
    given = Conditioned(evidence.recipes, tree, evidence.x, evidence.y)
    origins = np.linspace(n // 2, n - n // 9, _ORIGINS).astype(int)
    errors = [given.errors_ahead(slice(origin, origin + n // 9)) for origin in origins]
    return np.mean(np.square(errors), axis=1) + np.finfo(float).eps
