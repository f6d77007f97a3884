"""Which expressions there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bnp.gp.algebra import Kernel, Scales
from bnp.gp.changepoint import Gate
from bnp.gp.discovery.bases import Base, Library
from bnp.gp.discovery.trees import Node, is_noisy, n_leaves, walk
from bnp.gp.kernels import Constant, White


@dataclass(frozen=True)
class Grammar:
    """Sums, products and changepoints (one of `gates` for each input) over `bases`.

    Every expression has `noise` at every x. If that is not among the bases, it is only added on.
    """

    bases: tuple[Base, ...]
    gates: tuple[Base, ...]
    noise: Base
    most_leaves: int
    scales: Scales

    @classmethod
    def of(
        cls, kernels: Sequence[Kernel], library: Library, changepoints: bool, most_leaves: int
    ) -> "Grammar":
        """Each kernel on each input."""
        columns = range(len(library.scales.span))
        bases = dict.fromkeys(
            library.base(kernel, column)
            for kernel in kernels
            for column in ([0] if type(kernel) in (White, Constant) else columns)
        )
        gates = [library.base(Gate(), column) for column in columns if changepoints]
        return cls(tuple(bases), tuple(gates), library.base(White()), most_leaves, library.scales)

    @cached_property
    def constant(self) -> Base | None:
        """The constant kernel, if it is among the bases."""
        return next((base for base in self.bases if base.name == "Constant"), None)

    def allows(self, tree: Node) -> bool:
        """Whether the expression is in the grammar."""
        if n_leaves(tree) > self.most_leaves:
            return False
        if self.noise in self.bases:
            return is_noisy(tree)
        whites = sum(node.base is self.noise for _, node in walk(tree))
        return whites == 1 and self._adds_noise(tree)

    def _adds_noise(self, tree: Node) -> bool:
        return tree.base is self.noise or (
            tree.op == "+" and any(map(self._adds_noise, tree.children))
        )
