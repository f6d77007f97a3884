"""An expression of the grammar, together with a value for each of its matrices.

The noise of a sum is never expanded, so an expression is a tree of Gaussian matrices. Whatever is
done to columns is done to the rows of the transposed tree.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

Place = tuple[str, ...]
"""The way from the root to a node, in steps named `left`, `right` and `scales`."""


class Discrete(NamedTuple):
    """M, whose rows are one-hot, or B, which is binary. B's first feature belongs to every row."""

    letter: Literal["M", "B"]
    value: np.ndarray

    @property
    def T(self) -> "Discrete":
        return Discrete(self.letter, self.value.T)


class Walk(NamedTuple):
    """C, which sums steps up to each of some increasing `times`.

    A step is scaled by the root of the time that it spans. The first spans as long as the whole
    walk, so that a walk need not start near 0.
    """

    times: np.ndarray
    letter: str = "C"

    @property
    def T(self) -> "Walk":
        return self

    @property
    def origin(self) -> float:
        """The time at which the walk was at 0."""
        return 2 * self.times[0] - self.times[-1] - 1

    @property
    def gaps(self) -> np.ndarray:
        """The time that each step spans."""
        return self.times - np.concatenate([[self.origin], self.times[:-1]])

    def summed(self, steps: np.ndarray) -> np.ndarray:
        """steps Cᵀ."""
        return np.cumsum(steps * np.sqrt(self.gaps), axis=1)


class Gaussian(NamedTuple):
    """`value` ~ N(left right, variance ∘ exp(scales)): G, XY+G or exp(Z)∘G.

    `variance` has the shape (1, 1), (1, columns) or (rows, 1). Where `value` is a posterior mean,
    `error` is a posterior draw less that mean.
    """

    value: np.ndarray
    variance: np.ndarray
    left: Any = None
    right: Any = None
    scales: Any = None
    error: np.ndarray | None = None

    @property
    def T(self) -> "Gaussian":
        parts = (self.right, self.left, self.scales, self.error)
        return Gaussian(self.value.T, self.variance.T, *(p if p is None else p.T for p in parts))

    @property
    def is_leaf(self) -> bool:
        """Whether it is a plain G."""
        return self.left is None and self.scales is None

    def mean(self) -> np.ndarray:
        """That of `value`, given the matrices beneath it."""
        if self.left is None:
            return np.zeros((1, 1))
        if isinstance(self.left, Walk):
            return self.left.summed(self.right.value.T).T
        if isinstance(self.right, Walk):
            return self.right.summed(self.left.value)
        return self.left.value @ self.right.value

    def variances(self) -> np.ndarray:
        """Those of `value`, given the matrices beneath it."""
        return self.variance if self.scales is None else self.variance * np.exp(self.scales.value)


Node = Gaussian | Discrete | Walk


def pooled(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Means over the cells that share an entry of `like`."""
    axes = tuple(axis for axis in (0, 1) if like.shape[axis] == 1)
    return values.sum(axis=axes, keepdims=True) * (like.size / values.size)


def nodes(node: Node, place: Place = ()) -> Iterator[tuple[Place, Node]]:
    """Every node with its place, each before those beneath it."""
    yield place, node
    for step in ("left", "right", "scales"):
        if (child := getattr(node, step, None)) is not None:
            yield from nodes(child, (*place, step))


def symbols(node: Node, transposed: bool = False) -> str:
    """The expression as Grosse et al. write it, such as M(GMᵀ+G)+G."""
    if not isinstance(node, Gaussian):
        return node.letter + "ᵀ" * transposed
    if node.scales is not None:
        return f"exp({symbols(node.scales)})∘G"
    if node.left is None:
        return "G"
    factors = (symbols(node.left), symbols(node.right, transposed=True))
    return "".join(f"({text})" if len(text) > 2 else text for text in factors) + "+G"
