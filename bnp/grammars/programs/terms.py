"""Programs as trees of applications, whose routers pass the inputs down (Liang et al. 2010).

f(a, b) is ((f a) b): two applications, each with a letter for every input that reaches it.
B passes that input to the right, C to the left, S to both and K to neither.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnp.errors import InputError

MOST_ARGUMENTS = 3
_INFIX_WORDS = ("and", "or", "xor", "implies", "iff", "mod")

Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Primitive:
    """A typed function, such as `Primitive("+", ("num", "num"), "num", np.add)`.

    Attributes:
        name: How it prints: between two operands if it is a symbol or a word such as `and`.
        arguments: The names of its one to three argument types.
        returns: The name of its result's type.
        function: It must work element by element on arrays that broadcast together.
    """

    name: str
    arguments: Sequence[str]
    returns: str
    function: Callable[..., Any]

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str) or not 1 <= len(self.arguments) <= MOST_ARGUMENTS:
            raise InputError(
                f"The primitive {self.name!r} needs a list of 1 to {MOST_ARGUMENTS} argument "
                f"types, not {self.arguments!r}."
            )

    def __call__(self, *operands: np.ndarray) -> np.ndarray:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        try:
            # A program that overflows or divides by zero is merely wrong.
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(*operands))
            if result.shape != shape:
                raise ValueError(f"it gave the shape {result.shape}, not {shape}")
        except (TypeError, ValueError, ArithmeticError) as error:
            raise InputError(
                f"The primitive {self.name!r} failed: {error}. It must work element by element "
                "on arrays of its argument types; wrap a scalar function in numpy.vectorize."
            ) from error
        return result


class Program:
    """A tree of applications. `str` gives its formula, and `routed` the whole tree."""

    @property
    def formula(self) -> str:
        """As one would write it, without the routers."""
        raise NotImplementedError

    @property
    def routed(self) -> str:
        """With each application as [router left right]."""
        return self.formula

    def run(self, columns: Columns) -> np.ndarray:
        """Its output for each row of the columns."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.formula


@dataclass(frozen=True)
class Constant(Program):
    """A value that needs no input."""

    value: Any

    @property
    def formula(self) -> str:
        return f"{self.value:g}" if isinstance(self.value, float) else str(self.value)

    def run(self, columns: Columns) -> np.ndarray:
        return np.full(len(next(iter(columns.values()))), self.value)


@dataclass(frozen=True)
class Read(Program):
    """An input, or one feature of an input that is an object."""

    column: str

    @property
    def formula(self) -> str:
        return self.column

    def run(self, columns: Columns) -> np.ndarray:
        return columns[self.column]


@dataclass(frozen=True)
class Application(Program):
    """A primitive applied to its operands in turn, with the router of each application."""

    primitive: Primitive
    operands: tuple[Program, ...]
    routers: tuple[str, ...]

    @cached_property
    def formula(self) -> str:
        name = self.primitive.name
        if not self._is_infix:
            return f"{name}({', '.join(operand.formula for operand in self.operands)})"
        return f" {name} ".join(
            f"({operand})" if getattr(operand, "_is_infix", False) else operand.formula
            for operand in self.operands
        )

    @property
    def _is_infix(self) -> bool:
        name = self.primitive.name
        return len(self.operands) == 2 and (name in _INFIX_WORDS or not name.isidentifier())

    @property
    def routed(self) -> str:
        text = self.primitive.name
        for router, operand in zip(self.routers, self.operands, strict=True):
            text = f"[{' '.join(filter(None, (router, text, operand.routed)))}]"
        return text

    def run(self, columns: Columns) -> np.ndarray:
        return self.primitive(*(operand.run(columns) for operand in self.operands))


class Route(NamedTuple):
    """Routers for one primitive's applications, and the inputs that then reach each operand."""

    routers: tuple[str, ...]
    reached: tuple[tuple[int, ...], ...]
    probability: float


def sides(inputs: tuple[int, ...], router: str) -> list[tuple[int, ...]]:
    """The inputs that a router passes to the left, and those that it passes to the right."""
    pairs = list(zip(inputs, router, strict=True))
    return [tuple(i for i, letter in pairs if letter in side) for side in ("CS", "BS")]


def routes(inputs: tuple[int, ...], arity: int) -> Iterator[Route]:
    """Every way to route `inputs` to `arity` operands, with each letter equally likely.

    The primitive itself takes no input, so the innermost letters are only B and K.
    """
    if not arity:
        yield Route((), (), 1.0)
        return
    letters = "BK" if arity == 1 else "BCSK"
    for router in map("".join, itertools.product(letters, repeat=len(inputs))):
        left, right = sides(inputs, router)
        for inner in routes(left, arity - 1):
            yield Route(
                (*inner.routers, router),
                (*inner.reached, right),
                inner.probability / len(letters) ** len(inputs),
            )
