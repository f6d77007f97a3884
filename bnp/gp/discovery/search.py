"""Greedy search over expressions, in the manner of the Automatic Statistician."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bnp.errors import NumericalError
from bnp.gp.discovery import trees
from bnp.gp.discovery.evidence import Evidence, Fit
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.moves import neighbours, retuned, unaliased_period, with_another_cycle
from bnp.gp.discovery.starts import Starts, blind_start
from bnp.gp.discovery.subsets import subset
from bnp.gp.discovery.trees import Node
from bnp.runtime import map_on_cores

Moves = Callable[[Node, Grammar, float], list[Node]]

_HEAT_POINTS, _SEMIFINAL_POINTS = 240, 920
_MOST_CYCLES, _KEPT = 4, 16
_RIVAL = 10.0  # Log units behind the leader, which a few edits can make up.
_FINE_GRID = 2**17 - 2


def bic(fit: Fit, n: int) -> float:
    """−2 log L + p log n."""
    return 2 * fit.loss + trees.n_parameters(fit.tree) * math.log(n)


def cost(fit: Fit, n: int) -> float:
    """Minus the log posterior of a structure: half its BIC, plus 1 for each base kernel.

    As in the corrected AIC, the charge for parameters grows without limit as they near n. A
    period that repeats c times is one of about c that could be told apart, and costs log(c / 2).
    One seen under about three times costs 4, because smooth wandering often looks like that.
    One that may be an alias of a whole number of steps costs 6 more.
    """
    summands = fit.tree.children if fit.tree.op == "+" else ()
    # Where an added line crosses zero says nothing that the level does not.
    lines = sum(node.op == "leaf" and node.base.recipe.role == "linear" for node in summands)
    size = trees.n_parameters(fit.tree) - lines
    correction = n / (n - size - 1) if n > size + 1 else np.inf
    cycles = [node for node in trees.holders(fit.tree) if node.base.repeats]
    repeats = [node.base.scales.span.max() / node.base.value(node.u, "period") for node in cycles]
    charges = trees.n_leaves(fit.tree) + sum(math.log(c / 2) if c >= 2.9 else 4.0 for c in repeats)
    charges += 6 * sum(unaliased_period(node) is not None for node in cycles)
    return fit.loss + correction * size / 2 * math.log(n) + charges


@dataclass(frozen=True)
class Search:
    """One search of `grammar`, with `restarts` starts for each new base kernel."""

    grammar: Grammar
    evidence: Evidence
    restarts: int
    rng: np.random.Generator

    def run(self, depth: int) -> list[Fit]:
        """The best fits of the leading structures, best first, with exact losses."""
        exact = self.evidence
        leading = dataclasses.replace(self, evidence=_on_a_grid(exact))._explore(depth)[:_KEPT]

        def finish(rank: int) -> Fit:
            return exact.climb(leading[rank].tree, 200 if rank < 2 else 1)

        ranked = self._ranked(map_on_cores(finish, range(len(leading)), "Finishing"))
        if not ranked[0].settled:
            ranked[0] = exact.climb(ranked[0].tree)
        return [fit for fit in ranked if np.isfinite(fit.loss)]

    def _explore(self, depth: int) -> list[Fit]:
        """Climb from noise alone, and again from the best sum of cycles if that is a rival."""
        noise = self.evidence.climb(trees.leaf(self.grammar.noise, np.zeros(1)))
        edited: dict[str, float] = {}
        found = self._greedy(noise, depth, edited)
        cyclic = self._ranked(self._peel_cycles(noise.tree, min(depth - 1, _MOST_CYCLES)))
        if cyclic and self._cost(cyclic[0]) < self._cost(found[0]) + _RIVAL:
            found += self._greedy(cyclic[0], depth // 2, edited)
        return self._ranked(found + cyclic)

    def _greedy(self, start: Fit, rounds: int, edited: dict[str, float]) -> list[Fit]:
        """Each round edits the best structure not yet `edited`, until two in a row gain little."""
        found, stalls = [start], 0
        for number in range(1, rounds + 1):
            fresh = [f for f in found if f.loss < edited.get(trees.text(f.tree), np.inf) - 1]
            if stalls == 2 or not fresh:
                break
            edited[trees.text(fresh[0].tree)], record = fresh[0].loss, self._cost(found[0])
            edits = self._race(fresh[0], neighbours, self.restarts, f"Searching, round {number}")
            found = self._ranked(found + edits)
            stalls = stalls + 1 if self._cost(found[0]) > record - 1 else 0
        return found

    def _cost(self, fit: Fit) -> float:
        return cost(fit, len(self.evidence.y))

    def _ranked(self, fits: Iterable[Fit]) -> list[Fit]:
        return _one_of_each(sorted(fits, key=self._cost))

    def _peel_cycles(self, noise: Node, most: int) -> Iterator[Fit]:
        """Add one cycle after another, beside a line and then beside a slow smooth function.

        A short smooth kernel explains several cycles at once, and no one cycle can then displace
        it. So greedy search alone would miss them.
        """
        for background in _backgrounds(noise, self.grammar):
            peeled = self.evidence.climb(background)
            for _ in range(most):
                fits = self._race(peeled, with_another_cycle, self.restarts + 1, "Finding cycles")
                if not fits or self._cost(fits[0]) > self._cost(peeled):
                    break
                peeled = fits[0]
                yield peeled._replace(tree=_released(peeled.tree, self.grammar))

    def _race(self, parent: Fit, moves: Moves, restarts: int, title: str) -> list[Fit]:
        """Give every start of every edit a step, and ever more steps to ever fewer of them."""
        everything, n = self.evidence, len(self.evidence.y)
        precision = everything.precision(parent.tree)
        spacing = self.grammar.scales.spacing
        starts = Starts(everything.x, everything.y, precision, spacing, restarts, self.rng)
        edits = moves(parent.tree, self.grammar, -np.log(np.median(precision.diagonal())))
        fits = [Fit(start, np.inf, False) for edit in edits for start in starts.of(edit)]

        def heat(on: Evidence, field: Sequence[Fit], steps: int) -> list[Fit]:
            fits = map_on_cores(lambda fit: on.climb(fit.tree, steps, 0.01), field, title)
            # A subset shows only part of each gain: less than all, but more than its share.
            scale = math.sqrt(n / len(on.y))
            fits.sort(key=lambda fit: self._cost(fit._replace(loss=scale * fit.loss)))
            return [fit for fit in fits if np.isfinite(self._cost(fit))]

        few = self._subset(_HEAT_POINTS)
        # A retuned period unsettles every other parameter, so one step says little about it.
        byes = [Fit(tree, np.inf, False) for tree in retuned(parent.tree)]
        fits = heat(few, fits, 2)
        fits = heat(few, fits[: max(16, len(fits) // 7)] + byes, 5)
        semifinal = self._subset(_SEMIFINAL_POINTS)
        fits = heat(semifinal, _one_of_each(fits)[: 8 if moves is neighbours else 3], 4)
        finalists = 1 if moves is not neighbours else 3 if semifinal is everything else 2
        also_ran = fits[finalists:] if semifinal is everything else heat(everything, fits[2:], 1)
        steps = 40 if semifinal is everything else 12
        return self._ranked(heat(everything, fits[:finalists], steps) + also_ran)

    def _subset(self, size: int) -> Evidence:
        whole = self.evidence
        if len(whole.y) <= size:
            return whole
        rows = subset(whole.x, size, self.rng)
        return Evidence(whole.recipes, whole.x[rows], whole.y[rows], whole.level)


def fit_structure(tree: Node, evidence: Evidence, restarts: int, rng: np.random.Generator) -> Fit:
    """The best parameters of one expression, from its own values and from random ones."""
    entrants = [tree, *(blind_start(tree, rng) for _ in range(5 * restarts))]
    fits = sorted((evidence.climb(start, 4) for start in entrants), key=lambda fit: fit.loss)
    best = min((evidence.climb(fit.tree) for fit in fits[:restarts]), key=lambda fit: fit.loss)
    if not np.isfinite(best.loss):
        raise NumericalError(f"The evidence for {trees.text(tree)} is not finite at any start.")
    return best


def _on_a_grid(exact: Evidence) -> Evidence:
    """Many irregular points on one axis, rounded finely: they then share lags, at half the cost."""
    x = exact.x
    step = np.ptp(x) / _FINE_GRID
    irregular = x.shape[1] == 1 and exact.sample.pairs.same.size > 2 * _FINE_GRID
    if not irregular or 20 * step > np.median(np.diff(x[:, 0])):
        return exact
    return Evidence(
        exact.recipes, x.min() + step * np.round((x - x.min()) / step), exact.y, exact.level
    )


def _one_of_each(fits: Iterable[Fit]) -> list[Fit]:
    firsts: dict[str, Fit] = {}
    for fit in fits:
        firsts.setdefault(trees.text(fit.tree), fit)
    return list(firsts.values())


def _backgrounds(noise: Node, grammar: Grammar) -> list[Node]:
    """Noise plus lines, and noise plus RBF kernels no shorter than a twelfth of their range."""
    lines, curves = [noise], [noise]
    for base in grammar.bases:
        if base.name == "Linear":
            lines.append(trees.leaf(base, np.array([base.neutral, base.knots[1].mean()])))
        elif base.name == "RBF":
            u = base.with_values(np.zeros(2), {"lengthscale": base.scales.span / 12})
            slow = dataclasses.replace(base, knots=np.maximum(base.knots, [[-np.inf], [u[1]]]))
            curves.append(trees.leaf(slow, u))
    sums = (trees.tidied(Node("+", tuple(terms))) for terms in (lines, curves))
    return list(filter(grammar.allows, sums))


def _released(tree: Node, grammar: Grammar) -> Node:
    """The same expression over the grammar's own bases, with their full bounds."""
    if tree.op != "leaf":
        return tree._replace(children=tuple(_released(child, grammar) for child in tree.children))
    twins = (b for b in grammar.bases if (b.recipe, b.label) == (tree.base.recipe, tree.base.label))
    return tree._replace(base=next(twins, tree.base))
