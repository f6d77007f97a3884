"""What a kernel is, and how kernels combine."""

import dataclasses
from collections.abc import Sequence
from numbers import Real
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from numpyro.distributions import Distribution

from bnp.errors import InputError

Point = Float[Array, " dimension"]
Points = Float[Array, "point dimension"]
Matrix = Float[Array, "row column"]


class Scales(NamedTuple):
    """What a kernel may know of the inputs when it sets its priors and starting values.

    Each has one entry an input dimension; `periods` has a row for each peak of the spectrum.
    Outputs are standardised.
    """

    low: np.ndarray
    span: np.ndarray
    spacing: np.ndarray
    periods: np.ndarray


def as_points(x: ArrayLike) -> Array:
    """Inputs with a last axis for their dimensions. A vector is n points of one dimension."""
    points = jnp.asarray(x, float)
    return points.reshape(-1, 1) if points.ndim < 2 else points


class Kernel(eqx.Module):
    """A covariance function. A new one has its parameters as fields and defines `evaluate`.

    Attributes:
        stationary: Whether it depends on x − x′ alone.
        description: Its functions, in words.
    """

    stationary: ClassVar[bool] = False
    description: ClassVar[str] = ""

    def evaluate(self, a: Point, b: Point) -> Array:
        """k(a, b) for one pair of points."""
        raise NotImplementedError(f"{type(self).__name__} must define evaluate(a, b).")

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        """A prior for each parameter that is fitted. Its support gives the bounds."""
        return {}

    def starts(self, scales: Scales, rng: np.random.Generator) -> dict[str, ArrayLike]:
        """One random starting value for each parameter that a blind start would not find."""
        return {}

    def __call__(self, x: ArrayLike, other: ArrayLike | None = None) -> Matrix:
        """The covariance of the points `x`, shape (n,) or (n, d), with themselves or `other`."""
        a = as_points(x)
        b = a if other is None else as_points(other)
        if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
            raise ValueError(f"Inputs must be (n, d) and (m, d), not {a.shape} and {b.shape}.")
        return self.matrix(a, b, other is None)

    def diagonal(self, x: ArrayLike) -> Float[Array, " point"]:
        """The variance at each point."""
        return jax.vmap(lambda point: self(point[None])[0, 0])(as_points(x))

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        """Every pair's value. `same` says that `a` and `b` are the same observations."""
        return jax.vmap(lambda row: jax.vmap(lambda column: self.evaluate(row, column))(b))(a)

    def leaves(self) -> list["Kernel"]:
        """The base kernels of an expression, from left to right."""
        return [self]

    def terms(self) -> list[tuple[int, ...]]:
        """The expression multiplied out: for each term, the positions of its `leaves`."""
        return [(0,)]

    def with_leaves(self, leaves: Sequence["Kernel"]) -> "Kernel":
        """The same expression over other base kernels."""
        return leaves[0]

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return Sum(self, _as_kernel(other))

    def __radd__(self, other: float) -> "Kernel":
        return self if other == 0 else Sum(_as_kernel(other), self)  # sum() starts from 0.

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, _as_kernel(other))

    def __rmul__(self, other: float) -> "Kernel":
        return Product(_as_kernel(other), self)

    def __str__(self) -> str:
        return type(self).__name__


def _as_kernel(value: "Kernel | float") -> Kernel:
    from bnp.gp.kernels import Constant

    if isinstance(value, Kernel):
        return value
    if jnp.ndim(value) or (isinstance(value, Real) and value < 0):
        raise ValueError(f"A kernel combines with a kernel or a number of at least 0, not {value}.")
    return Constant(value)


class On(Kernel):
    """A base kernel that sees one column of the inputs, counted from 0."""

    kernel: Kernel
    column: int = eqx.field(static=True)

    @property
    def stationary(self) -> bool:  # type: ignore[override]
        return self.kernel.stationary

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        if not 0 <= self.column < a.shape[1]:
            raise InputError(f"{self} does not suit inputs of {a.shape[1]} dimension(s).")
        return self.kernel.matrix(a[:, self.column, None], b[:, self.column, None], same)

    def __check_init__(self) -> None:
        if len(self.kernel.leaves()) > 1 or isinstance(self.kernel, On):
            raise InputError(f"On takes one base kernel, not {self.kernel}.")

    def __str__(self) -> str:
        return f"{self.kernel}[{self.column}]"


class _Pair(Kernel):
    left: Kernel
    right: Kernel

    @property
    def stationary(self) -> bool:  # type: ignore[override]
        return self.left.stationary and self.right.stationary

    def leaves(self) -> list[Kernel]:
        return self.left.leaves() + self.right.leaves()

    def with_leaves(self, leaves: Sequence[Kernel]) -> Kernel:
        split = len(self.left.leaves())
        left, right = self.left.with_leaves(leaves[:split]), self.right.with_leaves(leaves[split:])
        return dataclasses.replace(self, left=left, right=right)

    def _right_terms(self) -> list[tuple[int, ...]]:
        split = len(self.left.leaves())
        return [tuple(split + leaf for leaf in term) for term in self.right.terms()]


class Sum(_Pair):
    """k₁ + k₂: the sum of two independent functions."""

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        return self.left.matrix(a, b, same) + self.right.matrix(a, b, same)

    def terms(self) -> list[tuple[int, ...]]:
        return self.left.terms() + self._right_terms()

    def __str__(self) -> str:
        return f"{self.left} + {self.right}"


class Product(_Pair):
    """k₁ k₂: one function modulated by another."""

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        return self.left.matrix(a, b, same) * self.right.matrix(a, b, same)

    def terms(self) -> list[tuple[int, ...]]:
        return [left + right for left in self.left.terms() for right in self._right_terms()]

    def __str__(self) -> str:
        sides = (self.left, self.right)
        return " * ".join(f"({side})" if isinstance(side, Sum) else str(side) for side in sides)
