"""Which expressions there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bnp.gp.algebra import Kernel, Scales
from bnp.gp.changepoint import Gate
from bnp.gp.discovery.bases import Base, Recipe
from bnp.gp.discovery.trees import Node, n_leaves, walk
from bnp.gp.kernels import Constant, White


@dataclass(frozen=True)
class Grammar:
    """Sums, products and changepoints (one of `gates` for each input) over `bases`.

    Every expression has `noise` at every x. If that is not among the bases, it is only added on.
    """

    bases: tuple[Base, ...]
    gates: tuple[Base, ...]
    noise: Base

    @classmethod
    def of(cls, kernels: Sequence[Kernel], scales: Scales, changepoints: bool) -> "Grammar":
        """Each kernel on each input."""
        columns = range(len(scales.span))
        noise = Base.of(White(), scales, 0)
        bases = [
            noise if type(kernel) is White else Base.of(kernel, scales, column)
            for kernel in kernels
            for column in ([0] if type(kernel) in (White, Constant) else columns)
        ]
        gates = [Base.of(Gate(), scales, column) for column in columns if changepoints]
        return cls(tuple(bases), tuple(gates), noise)

    @cached_property
    def recipes(self) -> tuple[Recipe, ...]:
        """What the compiled program must know."""
        return tuple(dict.fromkeys(b.recipe for b in (self.noise, *self.bases, *self.gates)))

    @cached_property
    def constant(self) -> Base | None:
        """The constant kernel, if it is among the bases."""
        return next((base for base in self.bases if base.name == "Constant"), None)

    def allows(self, tree: Node, most_leaves: int) -> bool:
        """Whether the expression is in the grammar."""
        if n_leaves(tree) > most_leaves:
            return False
        if self.noise in self.bases:
            return self.is_noisy(tree)
        whites = sum(node.base is self.noise for _, node in walk(tree))
        return whites == 1 and self._adds_noise(tree)

    def is_noisy(self, tree: Node) -> bool:
        """Whether the expression has white noise on both sides of every changepoint."""
        if tree.op == "leaf":
            return tree.base is self.noise
        return (all if tree.op == "change" else any)(map(self.is_noisy, tree.children))

    def _adds_noise(self, tree: Node) -> bool:
        return tree.base is self.noise or (
            tree.op == "+" and any(map(self._adds_noise, tree.children))
        )
