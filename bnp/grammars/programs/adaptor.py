"""The Pitman-Yor adaptor: reuse a cached program, or have the grammar build a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral, Real
from typing import NamedTuple

import jax
import numpy as np

from bnp.errors import InputError
from bnp.grammars.programs.language import Language
from bnp.grammars.programs.terms import Program
from bnp.partitions.prior import seating
from bnp.runtime import double_precision, padded_size

MOST_DEPTH = 3


class Library(NamedTuple):
    """A Chinese restaurant: the program at each table, and how often each table was chosen."""

    programs: tuple[Program, ...] = ()
    counts: tuple[int, ...] = ()

    def seated(self, table: int, program: Program) -> "Library":
        """With one more use of `table`. A table past the last is new, and serves `program`."""
        if table >= len(self.counts):
            return Library((*self.programs, program), (*self.counts, 1))
        return Library(self.programs, tuple(c + (t == table) for t, c in enumerate(self.counts)))


@dataclass(frozen=True)
class Adaptor:
    """An adaptor grammar (Johnson, Griffiths & Goldwater 2007; Liang, Jordan & Klein 2010).

    With K tables of counts c and total C, the next program is that of table k with probability
    (c_k − δ) / (α + C), and is newly built with probability (α + Kδ) / (α + C).

    To build a program of a type from the inputs that reach it, a fair coin picks a leaf or an
    application. Leaves, primitives and router letters are uniform, and choices that cannot be
    completed are left out. An operand of the output's type that gets every input is drawn from
    the adaptor again, so it may be a cached program. Only whole programs are cached and counted.

    Attributes:
        depth: How many applications may nest in one act of building, from 1 to 3. A cached
            program counts as a leaf, which is how a library extends the learner's reach.
        concentration: α > 0.
        discount: δ in [0, 1).
    """

    language: Language
    depth: int = 1
    concentration: float = 1.0
    discount: float = 0.2

    def __post_init__(self) -> None:
        if not (isinstance(self.depth, Integral) and 1 <= self.depth <= MOST_DEPTH):
            raise InputError(f"depth={self.depth!r} is not valid: give 1 to {MOST_DEPTH}.")
        if not (isinstance(self.concentration, Real) and 0 < self.concentration < np.inf):
            raise InputError(f"concentration={self.concentration!r} is not valid: it must be > 0.")
        if not (isinstance(self.discount, Real) and 0 <= self.discount < 1):
            raise InputError(f"discount={self.discount!r} is not valid: give 0 to below 1.")

    def chances(self, counts: Sequence[int]) -> np.ndarray:
        """The probability of each table, and last that of a new one."""
        return _chances(tuple(counts), float(self.concentration), float(self.discount))


_seating = jax.jit(seating)


@lru_cache(maxsize=1024)
@double_precision()
def _chances(counts: tuple[int, ...], concentration: float, discount: float) -> np.ndarray:
    slots = np.zeros(padded_size(len(counts) + 1))
    slots[: len(counts)] = counts
    weights = np.asarray(_seating(slots, concentration + discount * len(counts), discount))
    return weights[: len(counts) + 1] / weights.sum()
