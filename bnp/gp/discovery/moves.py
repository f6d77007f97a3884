"""The expressions one step from a given one (Lloyd et al. 2014). New parameters are NaN."""

from collections.abc import Iterable, Iterator

import numpy as np

from bnp.gp.discovery import trees
from bnp.gp.discovery.bases import Base
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.trees import Node, Path
from bnp.gp.expressions import CLOSED_UNDER_PRODUCTS

# Multiples of a period, each with a length scale to suit it.
_RETUNINGS = ((1 / 3, 2), (1 / 2, 1), (1 / 2, 4), (2, 0.8), (3, 0.5), (4, 0.4))


def neighbours(tree: Node, grammar: Grammar, unexplained: float) -> list[Node]:
    """Every edit, once. `unexplained` is the log variance that `tree` leaves over."""
    level = min(0.0, unexplained + 2)
    return _distinct([*_edits(tree, grammar, level), *_added_cycles(tree, grammar, level)], grammar)


def with_another_cycle(tree: Node, grammar: Grammar, unexplained: float) -> list[Node]:
    """Those of the `neighbours` that add a cycle.

    One drifting cycle can pass for two steady ones, so it comes only beside a smooth background.
    """

    def drifts(expression: Node) -> bool:
        return any(node.base.name == "RBF" for node in trees.holders(expression))

    added = _added_cycles(tree, grammar, min(0.0, unexplained + 1))
    return _distinct((new for new in added if drifts(new) == drifts(tree)), grammar)


def _distinct(candidates: Iterable[Node], grammar: Grammar) -> list[Node]:
    found: dict[str, Node] = {}
    for candidate in map(trees.tidied, candidates):
        if grammar.allows(candidate) and not _simplifies(candidate) and not _beats(candidate):
            found.setdefault(_signature(candidate), candidate)
    return list(found.values())


def _signature(tree: Node) -> str:
    """The structure and its shapes: an edit of one of two cycles is not that of the other."""
    shape = [u for i, u in enumerate(tree.u.tolist()) if i != tree.base.variance]
    children = [*map(_signature, tree.children)]
    inside = children if tree.op == "change" else sorted(children)
    return f"{tree.op}{tree.base.label if tree.base else ''}{shape}({','.join(inside)})"


def _added_cycles(tree: Node, grammar: Grammar, level: float) -> Iterator[Node]:
    """A cycle that drifts or grows gains little as a plain one, so it may come in one step."""
    for cycle in (base for base in grammar.bases if base.repeats):
        yield _sum(tree, _new(cycle, level))
        for base in grammar.bases:
            if base.name in ("RBF", "Linear") and base.column == cycle.column:
                slow = {
                    "lengthscale": base.scales.span,
                    "offset": base.scales.low - base.scales.span,
                }
                factor = trees.leaf(base, base.with_values(_new(base, 0).u, slow))
                yield _sum(tree, _product(_new(cycle, level), factor))


def _edits(tree: Node, grammar: Grammar, level: float) -> Iterator[Node]:
    one = grammar.constant
    for base in grammar.bases:
        yield _sum(tree, _new(base, level))
    if one:
        for gate in grammar.gates:
            yield _sum(tree, _change(gate, _new(one, level), _new(one, level)))

    for whole, path, node in _places(tree):
        size, parent = _log_size(node), trees.at(whole, path[:-1]).op if path else None
        edits = []
        for base in grammar.bases:
            if parent in ("*", "change"):
                edits.append(_sum(node, _new(base, size - 1)))
            if parent != "*":
                edits.append(_product(node, _new(base, 0)))
                if one and base not in (one, grammar.noise):
                    edits.append(_product(node, _sum(_new(one, 0), _new(base, -1))))
            if (path or node.op == "leaf") and (base is not node.base or len(node.u) > 1):
                edits.append(_new(base, size))
        for gate in grammar.gates if parent != "*" and len(path) < 2 else ():
            edits.append(_change(gate, node, node))
            if one:
                level_off = _new(one, max(size, level))
                edits += [_change(gate, node, level_off), _change(gate, level_off, node)]
                edits.append(_product(node, _change(gate, _new(one, 0), _new(one, 0))))
        edits += [_without(node, position) for position in range(len(node.children))]
        edits += _undistributed(node)
        yield from (trees.replaced(whole, path, edit) for edit in edits)


def _places(tree: Node) -> Iterator[tuple[Node, Path, Node]]:
    """Each subexpression, and the sum of all but the noise, each with a tree that holds it."""
    for path, node in trees.walk(tree):
        yield tree, path, node
    signal = [child for child in tree.children if not trees.is_noisy(child)]
    if tree.op == "+" and len(signal) > 1:
        regrouped = _sum(_sum(*signal), *filter(trees.is_noisy, tree.children))
        yield regrouped, (0,), regrouped.children[0]


def _without(node: Node, position: int) -> Node:
    rest = node.children[:position] + node.children[position + 1 :]
    kept = rest[0] if len(rest) == 1 else Node(node.op, rest)
    return trees.scaled(kept, _log_size(node.children[position])) if node.op == "*" else kept


def _undistributed(node: Node) -> Iterator[Node]:
    """From (a + b) × f, both a + b × f and a × f + b: f may have been meant for part of the sum."""
    if node.op == "*" and (total := node.children[0]).op == "+":
        factors, size = node.children[1:], sum(map(_log_size, node.children[1:]))
        for position, one in enumerate(total.children):
            rest = _without(total, position)
            yield _sum(trees.scaled(one, size), _product(rest, *factors))
            yield _sum(_product(one, *factors), trees.scaled(rest, size))


def retuned(tree: Node) -> Iterator[Node]:
    """Each period at its multiples and fractions: optima that no small step leads between.

    A longer period needs a sharper pattern, and may make its harmonics' own terms needless.
    """
    for path, node in trees.walk(tree):
        if node.op != "leaf" or not node.base.repeats:
            continue
        own = node.base.value(node.u, "period")
        options = [(own * ratio, lengthscale) for ratio, lengthscale in _RETUNINGS]
        if whole := unaliased_period(node):
            options += [(whole, 0.15), (whole, 0.5)]
        for period, lengthscale in options:
            changes = {"period": period, "lengthscale": lengthscale}
            u = node.base.with_values(node.u, changes)
            if np.isfinite(node.base.log_prior(u)):
                changed = trees.replaced(tree, path, node._replace(u=u))
                yield changed
                kept = tuple(t for t in changed.children if not _is_harmonic(t, period))
                if tree.op == "+" and 1 < len(kept) < len(changed.children):
                    yield trees.tidied(_sum(*kept))


def unaliased_period(cycle: Node) -> float | None:
    """For a pattern too sharp for its sampling, the whole number of steps that it may stand for.

    On a grid, a period of 12 / 5 steps visits the same phases as one of 12, in another order.
    """
    base = cycle.base
    if base.name not in ("Cycle", "Periodic") or base.recipe.size != 3:
        return None
    step = float(base.scales.spacing[0])
    steps, harmonics = (
        base.value(cycle.u, "period") / step,
        1 + 2 / base.value(cycle.u, "lengthscale"),
    )
    if 2 * harmonics < steps:
        return None
    for multiple in range(1, 13):
        whole = round(multiple * steps)
        # Over all the data, the two may drift apart by half a step.
        if abs(multiple * steps / whole - 1) < 0.5 * step / base.scales.span[0]:
            return whole * step if multiple > 1 and 2 * whole * step < base.scales.span[0] else None
    return None


def _is_harmonic(term: Node, period: float) -> bool:
    cycles = [node for node in trees.holders(term) if node.base.repeats]
    ratios = [period / node.base.value(node.u, "period") for node in cycles]
    near = [ratio > 1.5 and abs(ratio / round(ratio) - 1) < 0.05 for ratio in ratios]
    return bool(near) and all(near) and not trees.is_noisy(term)


def _simplifies(tree: Node) -> bool:
    """Whether a shorter expression gives the same kernels."""
    for _, node in trees.walk(tree):
        bases = [child.base for child in node.children if child.op == "leaf"]
        names = [base.name for base in bases]
        if node.op == "+" and max(names.count("White"), names.count("Constant")) > 1:
            return True
        if node.op == "*":
            closed = [base for base in bases if type(base.recipe.template) in CLOSED_UNDER_PRODUCTS]
            steady = sum(base.recipe.template.stationary for base in bases)
            if "Constant" in names or len(set(closed)) < len(closed):
                return True
            if "White" in names and steady > 1:
                return True
    return False


def _beats(tree: Node) -> bool:
    """Whether two cycles on one input multiply, which mimics two others and hides their periods."""
    for _, node in trees.walk(tree):
        if node.op == "*":
            cycling = [
                {n.base.column for n in trees.holders(child) if n.base.repeats}
                for child in node.children
            ]
            if sum(map(len, cycling)) > len(set().union(*cycling)):
                return True
    return False


def _log_size(node: Node) -> float:
    """Roughly the log variance of the subexpression's functions."""
    sizes = list(map(_log_size, node.children))
    return sum(sizes) if node.op == "*" else max(sizes, default=trees.log_scale(node))


def _new(base: Base, log_size: float) -> Node:
    is_variance = np.arange(base.recipe.size) == base.variance
    return trees.leaf(base, np.where(is_variance, base.neutral + log_size, np.nan))


def _sum(*nodes: Node) -> Node:
    return Node("+", nodes)


def _product(*nodes: Node) -> Node:
    return Node("*", nodes)


def _change(gate: Base, before: Node, after: Node) -> Node:
    return Node("change", (before, after), gate, np.full(2, np.nan))
