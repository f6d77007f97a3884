"""Expressions as light tuples, which a search can make by the thousand."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from bnp.gp.algebra import Kernel, On, Product, Sum
from bnp.gp.changepoint import Changepoint, Gate
from bnp.gp.discovery.bases import Base
from bnp.gp.kernels import Constant

Path = tuple[int, ...]


class Node(NamedTuple):
    """A leaf, a sum, a product, or a changepoint, whose own `base` is its gate.

    A leaf that stands in a product, and not first, is *pinned*: its variance counts as neutral
    whatever `u` holds, because the first factor already sets the scale.
    """

    op: Literal["leaf", "+", "*", "change"]
    children: tuple["Node", ...] = ()
    base: Base = None  # type: ignore[assignment]
    u: np.ndarray = np.empty(0)


class Factor(NamedTuple):
    """A base kernel in a term, the start of its coordinates, and for a gate its side."""

    base: Base
    start: int
    side: int = 0


class Flat(NamedTuple):
    """An expression multiplied out, over one vector of coordinates."""

    u: np.ndarray
    pinned: list[int]
    bases: list[Base]
    terms: list[tuple[Factor, ...]]


def leaf(base: Base, u: np.ndarray) -> Node:
    """A base kernel at the coordinates u."""
    return Node("leaf", (), base, u)


def walk(tree: Node, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    """Every subexpression, parents first."""
    yield path, tree
    for position, child in enumerate(tree.children):
        yield from walk(child, (*path, position))


def holders(tree: Node) -> list[Node]:
    """The leaves and changepoints, whose coordinates in this order are the expression's."""
    return [node for _, node in walk(tree) if node.base is not None]


def at(tree: Node, path: Path) -> Node:
    """The subexpression at `path`."""
    return at(tree.children[path[0]], path[1:]) if path else tree


def replaced(tree: Node, path: Path, new: Node) -> Node:
    """`tree` with `new` at `path`."""
    if not path:
        return new
    children = list(tree.children)
    children[path[0]] = replaced(children[path[0]], path[1:], new)
    return tree._replace(children=tuple(children))


def n_leaves(tree: Node) -> int:
    """The number of base kernels."""
    return sum(map(n_leaves, tree.children)) or 1


def n_parameters(tree: Node) -> int:
    """As Lloyd et al. (2014) count them: a product of m factors has m − 1 variances too many."""
    spare = len(tree.children) - 1 if tree.op == "*" else 0
    return len(tree.u) + sum(map(n_parameters, tree.children)) - spare


def is_noisy(tree: Node) -> bool:
    """Whether the expression has white noise on both sides of every changepoint."""
    if tree.op == "leaf":
        return tree.base.recipe.role == "white"
    return (all if tree.op == "change" else any)(map(is_noisy, tree.children))


def text(tree: Node) -> str:
    """The structure, equal for expressions that differ only in order, brackets or parameters."""
    if tree.op == "leaf":
        return tree.base.label
    if tree.op == "change":
        along = f"[{tree.base.column}]" if tree.base.column else ""
        return f"Changepoint{along}({', '.join(map(text, tree.children))})"
    operands = sorted(_operands(tree, tree.op), key=lambda node: _rank(node, tree.op))
    return f" {tree.op} ".join(f"({text(o)})" if o.op == "+" else text(o) for o in operands)


def _rank(node: Node, op: str) -> tuple:
    """Noise stands last in a sum. What can best carry the scale stands first in a product."""
    name = text(node)
    return (
        ("White" in name, name) if op == "+" else (node.op == "leaf", _lacks_variance(node), name)
    )


def _operands(tree: Node, op: str) -> list[Node]:
    if tree.op != op:
        return [tree]
    return [operand for child in tree.children for operand in _operands(child, op)]


def flatten(tree: Node) -> Flat:
    """The terms of an expression. Coordinates stand in the order of `walk`."""
    parts: list[np.ndarray] = []
    bases: list[Base] = []
    neutral: dict[int, float] = {}
    size = 0

    def expand(node: Node, pinned: bool) -> list[tuple[Factor, ...]]:
        nonlocal size
        start = size
        if node.base is not None:
            parts.append(node.u)
            bases.append(node.base)
            size += len(node.u)
        if node.op == "leaf":
            if pinned and node.base.variance is not None:
                neutral[start + node.base.variance] = node.base.neutral
            return [(Factor(node.base, start),)]
        each = [expand(c, node.op == "*" and i > 0) for i, c in enumerate(node.children)]
        if node.op == "*":
            return [sum(choice, ()) for choice in product(*each)]
        if node.op == "+":
            return [term for terms in each for term in terms]
        sides = zip((-1, 1), each, strict=True)
        return [(*term, Factor(node.base, start, side)) for side, terms in sides for term in terms]

    terms = expand(tree, False)
    u = np.concatenate(parts)
    u[list(neutral)] = list(neutral.values())
    return Flat(u, list(neutral), bases, terms)


def with_coordinates(tree: Node, u: np.ndarray) -> Node:
    """The same expression at other coordinates, given in the order of `walk`."""
    used = 0

    def fill(node: Node) -> Node:
        nonlocal used
        own = u[used : used + len(node.u)]
        used += len(own)
        return Node(node.op, tuple(map(fill, node.children)), node.base, own)

    return fill(tree)


def log_scale(node: Node) -> float:
    """How far a leaf's log variance is from neutral; 0 for anything else."""
    has_variance = node.op == "leaf" and node.base.variance is not None
    return float(node.u[node.base.variance]) - node.base.neutral if has_variance else 0.0


def scaled(tree: Node, log_factor: float) -> Node:
    """The expression times exp(`log_factor`), where its leaves have variances."""
    if tree.op == "leaf":
        shift = np.arange(len(tree.u)) == tree.base.variance
        return tree._replace(u=tree.u + log_factor * shift)
    reach = 1 if tree.op == "*" else len(tree.children)
    changed = (scaled(child, log_factor) for child in tree.children[:reach])
    return tree._replace(children=(*changed, *tree.children[reach:]))


def tidied(tree: Node) -> Node:
    """The same kernel with nested sums and products merged, and its scale on first factors.

    It takes every variance at face value, so pinned ones must be neutral already.
    """
    children = [tidied(child) for child in tree.children]
    if tree.op in ("leaf", "change"):
        return tree._replace(children=tuple(children))
    operands = [operand for child in children for operand in _operands(child, tree.op)]
    if len(operands) == 1:
        return operands[0]
    operands.sort(key=lambda node: _rank(node, tree.op))
    if tree.op == "*":
        spare = [log_scale(node) for node in operands[1:]]
        rest = (scaled(node, -own) for node, own in zip(operands[1:], spare, strict=True))
        operands = [scaled(operands[0], sum(spare)), *rest]
    return Node(tree.op, tuple(operands))


def _lacks_variance(node: Node) -> bool:
    return node.op == "leaf" and node.base.variance is None


def binary(tree: Node) -> Node:
    """The same expression with two operands to each operator."""
    children = tuple(map(binary, tree.children))
    if len(children) <= 2:
        return tree._replace(children=children)
    return reduce(lambda left, right: Node(tree.op, (left, right)), children)


def to_kernel(tree: Node, variance: float = 1.0) -> Kernel:
    """The kernel, times `variance`."""

    def convert(node: Node, scale: float) -> Kernel:
        if node.op == "leaf":
            base, values = node.base, node.base.values(node.u)
            if base.variance is not None:
                values[base.variance] *= scale
            kernel = base.recipe.build(values)
            kernel = kernel if base.label == base.name else On(kernel, base.column or 0)
            return kernel if base.variance is not None or scale == 1 else Constant(scale) * kernel
        if node.op == "change":
            before, after = (convert(child, scale) for child in node.children)
            location, width = node.base.values(node.u)
            return Changepoint(before, after, location, width, node.base.column or 0)
        first, *rest = node.children
        if node.op == "+":
            return reduce(operator.add, (convert(child, scale) for child in node.children))
        return reduce(operator.mul, (convert(child, 1.0) for child in rest), convert(first, scale))

    return convert(with_coordinates(tree, flatten(tree).u), variance)


def from_kernel(kernel: Kernel, base_for: Callable[[Kernel, int | None], Base]) -> Node:
    """The tree of a kernel, in its own order. `base_for` gives a leaf's `Base` on a column."""
    if isinstance(kernel, Sum | Product):
        left, right = (from_kernel(side, base_for) for side in (kernel.left, kernel.right))
        if isinstance(kernel, Sum):
            return Node("+", (left, right))
        if not any(_lacks_variance(node) for _, node in walk(left)):
            return Node("*", (scaled(left, log_scale(right)), scaled(right, -log_scale(right))))
        # Nothing on the left can take the scale over, and a sum of one is not pinned.
        return Node("*", (left, Node("+", (right,))))
    if isinstance(kernel, Changepoint):
        base = base_for(Gate(), kernel.column)
        sides = tuple(from_kernel(side, base_for) for side in (kernel.before, kernel.after))
        return Node("change", sides, base, _coordinates(base, kernel))
    inner, column = (kernel.kernel, kernel.column) if isinstance(kernel, On) else (kernel, None)
    base = base_for(inner, column)
    return leaf(base, _coordinates(base, inner))


def _coordinates(base: Base, kernel: Kernel) -> np.ndarray:
    named = {name: getattr(kernel, name) for name in base.recipe.places}
    return base.with_values(np.zeros(base.recipe.size), named)
