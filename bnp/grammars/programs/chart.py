"""Every formula within a learner's reach, as its outputs and its prior probability.

Routers change a program's probability and not its outputs, so they are summed out here, and
drawn only for the formulas that a sampler picks.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bnp.errors import InputError
from bnp.grammars.programs.adaptor import Adaptor, Library
from bnp.grammars.programs.terms import Application, Columns, Primitive, Program, routes

MOST_FORMULAS, MOST_OUTPUTS = 2_000_000, 30_000_000

Inputs = tuple[int, ...]


class _Routing(NamedTuple):
    """The routes from one set of inputs, with each operand's set as a bit mask."""

    routers: list[tuple[str, ...]]
    masks: np.ndarray
    probabilities: np.ndarray


@cache
def _routing(mask: int, arity: int) -> _Routing:
    routers, reached, probabilities = zip(*routes(_members(mask), arity), strict=True)
    masks = [[sum(1 << i for i in inputs) for inputs in each] for each in reached]
    return _Routing(list(routers), np.array(masks), np.array(probabilities))


def _members(mask: int) -> Inputs:
    return tuple(i for i in range(mask.bit_length()) if mask >> i & 1)


class Chart:
    """The prior of the next program, given a library, on the rows of some columns.

    Formulas are numbered: the library's tables, then leaves, then a block for each primitive.

    Attributes:
        outputs: (formula, row).
        prior: (formula,), which sums to one.
    """

    def __init__(self, adaptor: Adaptor, library: Library, columns: Columns) -> None:
        self.adaptor, self.library, self.columns = adaptor, library, columns
        self.language, self.everything = adaptor.language, 2 ** len(adaptor.language.inputs) - 1
        # Each is asked for again and again, and must be forgotten with this chart.
        self._leaves, self._size = cache(self._find_leaves), cache(self._count)
        self._outputs, self._weights = cache(self._run), cache(self._weigh)
        self._choices = cache(self._find_choices)
        top = (self.language.returns, adaptor.depth)
        size, rows = self._size(*top), len(next(iter(columns.values())))
        if size > MOST_FORMULAS or size * rows > MOST_OUTPUTS:
            raise InputError(
                f"Depth {adaptor.depth} reaches {size:,} formulas, to be run on {rows:,} rows. The "
                f"limits are {MOST_FORMULAS:,} formulas and {MOST_OUTPUTS:,} outputs. Lower the "
                "depth, or teach the concept's parts in earlier phases."
            )
        self.prior = self._weights(*top, self.everything)
        if not self.prior.any():
            raise InputError(f"No program of the type {top[0]!r} can be built at depth {top[1]}.")
        self.outputs = self._outputs(*top)

    def program(self, formula: int, library: Library, rng: np.random.Generator) -> Program:
        """A formula with its routers drawn. `library` must have this chart's counts."""
        top = (self.language.returns, self.adaptor.depth)
        return self._draw(*top, self.everything, formula, library, rng)

    def _tables(self, kind: str) -> Sequence[Program]:
        return self.library.programs if kind == self.language.returns else ()

    def _primitives(self, kind: str, depth: int) -> list[Primitive]:
        return [p for p in self.language.primitives if p.returns == kind and depth > 0]

    def _find_leaves(self, kind: str) -> list[Program]:
        each = (self.language.leaves(kind, _members(mask)) for mask in range(self.everything + 1))
        return list(dict.fromkeys(itertools.chain(*each)))

    def _shape(self, primitive: Primitive, depth: int) -> list[int]:
        return [self._size(kind, depth - 1) for kind in primitive.arguments]

    def _count(self, kind: str, depth: int) -> int:
        built = sum(math.prod(self._shape(p, depth)) for p in self._primitives(kind, depth))
        return len(self._tables(kind)) + len(self._leaves(kind)) + built

    def _run(self, kind: str, depth: int) -> np.ndarray:
        parts = [p.run(self.columns)[None] for p in (*self._tables(kind), *self._leaves(kind))]
        for primitive in self._primitives(kind, depth):
            if all(shape := self._shape(primitive, depth)):
                grid = np.ix_(*map(range, shape))
                operands = zip(primitive.arguments, grid, strict=True)
                outputs = primitive(*(self._outputs(k, depth - 1)[axis] for k, axis in operands))
                parts.append(outputs.reshape(-1, outputs.shape[-1]))
        return np.concatenate(parts)

    def _weigh(self, kind: str, depth: int, mask: int) -> np.ndarray:
        """Each formula's probability in a slot that `mask` reaches; zeros if none can fill it."""
        own, primitives = self.language.leaves(kind, _members(mask)), self._primitives(kind, depth)
        parts = [np.array([leaf in own for leaf in self._leaves(kind)]) / max(len(own), 1)]
        parts += [self._applied(p, depth, mask) / len(primitives) for p in primitives]
        built = np.concatenate(parts)
        reuse = np.zeros(len(self._tables(kind)))
        if built.any():
            built /= built.sum()
        if len(reuse) and mask == self.everything:
            chances = self.adaptor.chances(self.library.counts)
            reuse, built = chances[:-1], chances[-1] * built
        weights = np.concatenate([reuse, built])
        return weights / weights.sum() if weights.any() else weights

    def _operand_weights(self, kind: str, depth: int) -> np.ndarray:
        return np.stack([self._weights(kind, depth - 1, m) for m in range(self.everything + 1)])

    def _applied(self, primitive: Primitive, depth: int, mask: int) -> np.ndarray:
        routing = _routing(mask, len(primitive.arguments))
        joint = np.zeros((self.everything + 1,) * len(primitive.arguments))
        np.add.at(joint, tuple(routing.masks.T), routing.probabilities)
        for kind in primitive.arguments:
            joint = np.tensordot(joint, self._operand_weights(kind, depth), (0, 0))
        return joint.ravel()

    def _find_choices(self, kind: str, depth: int, mask: int, formula: int) -> tuple:
        """An application's primitive, its operands' numbers, and its routes' running total."""
        formula -= len(self._tables(kind)) + len(self._leaves(kind))
        for primitive in self._primitives(kind, depth):
            if formula < math.prod(shape := self._shape(primitive, depth)):
                break
            formula -= math.prod(shape)
        operands = [int(number) for number in np.unravel_index(formula, shape)]
        routing = _routing(mask, len(shape))
        weights = routing.probabilities
        for own, number, masks in zip(primitive.arguments, operands, routing.masks.T, strict=True):
            weights = weights * self._operand_weights(own, depth)[masks, number]
        return primitive, operands, np.cumsum(weights)

    def _draw(
        self,
        kind: str,
        depth: int,
        mask: int,
        formula: int,
        library: Library,
        rng: np.random.Generator,
    ) -> Program:
        tables, leaves = len(self._tables(kind)), self._leaves(kind)
        if formula < tables + len(leaves):
            return library.programs[formula] if formula < tables else leaves[formula - tables]
        primitive, numbers, totals = self._choices(kind, depth, mask, formula)
        routing = _routing(mask, len(numbers))
        route = totals.searchsorted(rng.random() * totals[-1], "right")
        slots = zip(primitive.arguments, routing.masks[route].tolist(), numbers, strict=True)
        operands = (self._draw(k, depth - 1, m, n, library, rng) for k, m, n in slots)
        return Application(primitive, tuple(operands), routing.routers[route])
