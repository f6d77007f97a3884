"""Greedy search over expressions, in the manner of the Automatic Statistician."""

import dataclasses
import math
import os
from collections.abc import Callable, Sequence

import numpy as np

from bnp.errors import NumericalError
from bnp.gp.algebra import Scales
from bnp.gp.discovery import trees
from bnp.gp.discovery.evidence import Evidence, Fit
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.moves import neighbours, with_another_cycle
from bnp.gp.discovery.starts import Starts, blind_start
from bnp.gp.discovery.subsets import subset
from bnp.gp.discovery.trees import Node
from bnp.runtime import map_on_cores

Moves = Callable[[Node, Grammar, float], list[Node]]

_HEAT_POINTS = 240
OPT = dict(leaf=1.0, patience=1, s1=3, k1=0.2, s2=6, k2=12, k3=4, peel=4, more=1, slow=12, g=0.1)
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
    n = len(evidence.y)
    current = evidence.climb(trees.leaf(grammar.noise, np.zeros(1)))
    found: dict[str, Fit] = {}

    def keep(fits: Sequence[Fit]) -> None:
        for fit in fits:
            name = trees.text(fit.tree)
            found[name] = min(fit, found.get(name, fit), key=lambda rival: rival.loss)

    def around(fit: Fit, moves: Moves, count: int) -> list[Node]:
        precision = evidence.precision(fit.tree)
        starts = Starts(evidence.x, evidence.y, precision, scales, count, rng)
        templates = moves(fit.tree, grammar, -np.log(np.median(precision.diagonal())))
        return [start for template in templates for start in starts.of(template)]

    keep([current])
    # A short smooth kernel explains several cycles at once, and then no one cycle can displace it.
    # So cycles are first peeled off beside a smooth kernel that is kept long.
    peeled = evidence.climb(_slow_background(current.tree, grammar))
    for _ in range(min(depth - 1, OPT["peel"])):
        fits = _race(around(peeled, with_another_cycle, restarts + OPT["more"]), evidence, rng, "Finding cycles")
        if not fits or cost(fits[0], n) > cost(peeled, n):
            break
        peeled = fits[0]
        keep([peeled._replace(tree=_released(peeled.tree, grammar))])

    expanded: dict[str, float] = {}
    stalls = 0
    for number in range(1, depth + 1):
        expanded[trees.text(current.tree)] = current.loss
        record = min(cost(fit, n) for fit in found.values())
        keep(_race(around(current, neighbours, restarts), evidence, rng, f"Searching, round {number}"))
        gained = min(cost(fit, n) for fit in found.values()) < record - OPT["g"]
        stalls = 0 if gained or (number == 1 and record < cost(current, n)) else stalls + 1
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


def _slow_background(noise: Node, grammar: Grammar) -> Node:
    """Noise, plus an RBF kernel on each input that cannot vary within a twelfth of its range."""
    terms = [noise]
    for base in (base for base in grammar.bases if base.name == "RBF"):
        u = base.with_values(np.zeros(2), {"lengthscale": base.scales.span / OPT["slow"]})
        knots = np.maximum(base.knots, np.where(np.arange(2) == base.variance, -np.inf, u)[:, None])
        terms.append(trees.leaf(dataclasses.replace(base, knots=knots), u))
    background = trees.tidied(Node("+", tuple(terms)))
    return background if grammar.allows(background) else noise


def _released(tree: Node, grammar: Grammar) -> Node:
    """The same expression over the grammar's own bases."""
    if tree.op == "leaf":
        twins = (base for base in grammar.bases if (base.recipe, base.column) == (tree.base.recipe, tree.base.column))
        return tree._replace(base=next(twins, tree.base))
    return tree._replace(children=tuple(_released(child, grammar) for child in tree.children))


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
