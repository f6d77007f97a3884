"""Greedy search over expressions, in the manner of the Automatic Statistician."""

import math
import os
from collections.abc import Sequence

import numpy as np

from bnp.errors import NumericalError
from bnp.gp.algebra import Scales
from bnp.gp.discovery import trees
from bnp.gp.discovery.evidence import Evidence, Fit
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.moves import neighbours
from bnp.gp.discovery.starts import Starts, blind_start
from bnp.gp.discovery.subsets import subset
from bnp.gp.discovery.trees import Node
from bnp.runtime import map_on_cores

_HEAT_POINTS = 240
OPT = dict(leaf=1.0, patience=1, s1=3, k1=0.2, s2=6, k2=12, k3=4)
OPT.update(eval(os.environ.get("OPT", "{}")))


def bic(fit: Fit, n: int) -> float:
    """−2 log L + p log n."""
    return 2 * fit.loss + trees.n_parameters(fit.tree) * math.log(n)


def cost(fit: Fit, n: int) -> float:
    """Minus the log posterior of a structure: half its BIC, and a charge for each base kernel."""
    return bic(fit, n) / 2 + OPT["leaf"] * trees.n_leaves(fit.tree)


def search(
    grammar: Grammar,
    evidence: Evidence,
    scales: Scales,
    depth: int,
    restarts: int,
    rng: np.random.Generator,
) -> list[Fit]:
    """The best fit of each structure that reached a final, best first."""
    x, y, n = evidence.x, evidence.y, len(evidence.y)
    current = evidence.climb(trees.leaf(grammar.noise, np.zeros(1)))
    found, expanded, stalls = {trees.text(current.tree): current}, {}, 0
    for number in range(1, depth + 1):
        expanded[trees.text(current.tree)] = current.loss
        record = min(cost(fit, n) for fit in found.values())
        precision = evidence.precision(current.tree)
        starts = Starts(x, y, precision, scales, restarts, rng)
        templates = neighbours(current.tree, grammar, -np.log(np.median(precision.diagonal())))
        entrants = [start for template in templates for start in starts.of(template)]
        for fit in _race(entrants, evidence, rng, f"Searching, depth {number}"):
            name = trees.text(fit.tree)
            found[name] = min(fit, found.get(name, fit), key=lambda rival: rival.loss)

        stalls = 0 if min(cost(fit, n) for fit in found.values()) < record - 0.1 else stalls + 1
        fresh = [fit for name, fit in found.items() if fit.loss < expanded.get(name, np.inf) - 1]
        if stalls > OPT["patience"] or not fresh:
            break
        current = min(fresh, key=lambda fit: cost(fit, n))
    ranked = sorted(found.values(), key=lambda fit: cost(fit, n))
    ranked[:2] = map_on_cores(lambda fit: evidence.climb(fit.tree), ranked[:2], "Finishing")
    return sorted(ranked, key=lambda fit: cost(fit, n))


def fit_structure(tree: Node, evidence: Evidence, restarts: int, rng: np.random.Generator) -> Fit:
    """The best parameters of one expression, from its own values and from random ones."""
    entrants = [tree, *(blind_start(tree, rng) for _ in range(5 * restarts))]
    fits = sorted((evidence.climb(start, 4) for start in entrants), key=lambda fit: fit.loss)
    best = min((evidence.climb(fit.tree) for fit in fits[:restarts]), key=lambda fit: fit.loss)
    if not np.isfinite(best.loss):
        raise NumericalError(f"The evidence for {trees.text(tree)} is not finite at any start.")
    return best


def _race(
    entrants: Sequence[Node], evidence: Evidence, rng: np.random.Generator, title: str
) -> list[Fit]:
    """Give every entrant a few steps, and ever more to ever fewer. Heats may use a subset."""
    n = len(evidence.y)

    def heat(on: Evidence, field: Sequence[Node], steps: int, places: int) -> list[Fit]:
        fits = map_on_cores(lambda tree: on.climb(tree, steps, 0.01), field, title)
        # A subset shows a part of each gain, and so pays that part of each charge.
        share = n / len(on.y)
        fits.sort(key=lambda fit: cost(fit._replace(loss=math.sqrt(share) * fit.loss), n))
        return [fit for fit in fits if np.isfinite(fit.loss)][:places]

    def distinct(fits: list[Fit], places: int) -> list[Node]:
        firsts: dict[str, Node] = {}
        for fit in fits:
            firsts.setdefault(trees.text(fit.tree), fit.tree)
        return list(firsts.values())[:places]

    small = evidence
    if n > _HEAT_POINTS:
        rows = subset(evidence.x, _HEAT_POINTS, rng)
        small = Evidence(evidence.recipes, evidence.x[rows], evidence.y[rows])
    fits = heat(small, entrants, OPT["s1"], max(16, int(len(entrants) * OPT["k1"])))
    fits = heat(small, [fit.tree for fit in fits], OPT["s2"], len(fits))
    fits = heat(evidence, distinct(fits, OPT["k2"]), 4, OPT["k2"])
    return heat(evidence, distinct(fits, OPT["k3"]), 40, OPT["k3"]) + fits[OPT["k3"] :]
