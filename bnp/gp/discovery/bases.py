"""Base kernels as the grammar holds them: a recipe to compile, and coordinates to move in."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import equinox as eqx
import jax
import numpy as np
from numpyro.distributions import Distribution, LogUniform, Uniform

from bnp.errors import InputError
from bnp.gp.algebra import Kernel, Scales
from bnp.gp.changepoint import Gate
from bnp.gp.kernels import Constant, Linear, White

Role = Literal["white", "linear", "gate", "stationary", "general"]

_BINS = 64
_WIDTH = 10.0  # A parameter that is not on a log scale spans this many units of its coordinate.


@dataclass(frozen=True)
class Recipe:
    """All that a compiled program knows of a base kernel. Equal recipes share a program."""

    template: Kernel = field(compare=False)
    shapes: tuple[tuple[str, tuple[int, ...]], ...]
    role: Role
    one_column: bool
    identity: Any

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each parameter stands in the kernel's flat vector."""
        ends = np.cumsum([0, *(np.prod(shape, dtype=int) for _, shape in self.shapes)]).tolist()
        return {name: slice(*ends[i : i + 2]) for i, (name, _) in enumerate(self.shapes)}

    @cached_property
    def size(self) -> int:
        """The length of that vector."""
        return max((place.stop for place in self.places.values()), default=0)

    @cached_property
    def is_envelope(self) -> bool:
        """Whether k(x, x′) is a constant times e(x) e(x′)."""
        return self.role in ("linear", "gate")

    def build(self, values: Any) -> Any:
        """The kernel with these parameters, which may be traced."""
        parts = [values[self.places[name]].reshape(shape)[()] for name, shape in self.shapes]
        if not parts:
            return self.template
        return eqx.tree_at(
            lambda k: [getattr(k, name) for name in self.places], self.template, parts
        )


@dataclass(frozen=True, eq=False)
class Base:
    """A base kernel on one column of given data, or on all of them.

    A parameter's value is exp(u) where `logged`, and `origin` + `unit` u elsewhere. Its prior is
    held as `knots`, which cut u into bins of equal mass: exact for a uniform or log-uniform one.
    """

    recipe: Recipe
    label: str
    column: int | None
    scales: Scales
    logged: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, kernel: Kernel, scales: Scales, column: int | None = None) -> "Base":
        """From a kernel whose fitted parameters give only their shapes."""
        label, inputs = type(kernel).__name__, len(scales.span)
        if column is not None:
            if not 0 <= column < inputs:
                raise InputError(
                    f"{label}[{column}] does not suit inputs of {inputs} dimension(s)."
                )
            label += f"[{column}]" * (inputs > 1 and type(kernel) not in (White, Constant))
            scales = Scales(*(part[..., column : column + 1] for part in scales))
        priors = kernel.priors(scales)
        for name in priors.keys() - {f.name for f in dataclasses.fields(kernel)}:
            raise InputError(
                f"{kernel} gives a prior for {name!r}, which is not one of its fields."
            )
        shapes = tuple((name, np.shape(getattr(kernel, name))) for name in priors)
        role = _role(kernel, len(scales.span))
        if role == "stationary" and not type(kernel).__module__.startswith("bnp."):
            _check_stationary(kernel, scales)
        held = eqx.tree_at(lambda k: [getattr(k, n) for n in priors], kernel, [0.0] * len(priors))
        values, structure = jax.tree.flatten(held)
        identity = (structure, tuple(repr(np.asarray(value).tolist()) for value in values))
        recipe = Recipe(kernel, shapes, role, column is not None, identity)

        rows = [row for name, shape in shapes for row in _coordinates(priors[name], shape)]
        table = np.array(rows).reshape(len(rows), _BINS + 4)
        return cls(
            recipe, label, column, scales, table[:, 0] > 0, table[:, 1], table[:, 2], table[:, 3:]
        )

    @cached_property
    def name(self) -> str:
        """The kernel's class, which is how expressions name it."""
        return type(self.recipe.template).__name__

    @cached_property
    def variance(self) -> int | None:
        """The position of the parameter that scales the whole kernel, if there is one."""
        place = self.recipe.places.get("variance")
        return (
            place.start if place and place.stop == place.start + 1 and self.logged[place] else None
        )

    @cached_property
    def repeats(self) -> bool:
        """Whether it has a period."""
        return "period" in self.recipe.places

    @cached_property
    def neutral(self) -> float:
        """The log variance at which a factor leaves a product about as large as it was."""
        linear = isinstance(self.recipe.template, Linear)
        return -float(np.log(np.sum(self.scales.span**2))) if linear else 0.0

    @cached_property
    def table(self) -> np.ndarray:
        """Rows of lower bounds, upper bounds, `logged`, `origin` and `unit`."""
        return np.stack([self.knots[:, 0], self.knots[:, -1], self.logged, self.origin, self.unit])

    def values(self, u: np.ndarray) -> np.ndarray:
        """The parameters at the coordinates u."""
        return np.where(self.logged, np.exp(u * self.logged), self.origin + self.unit * u)

    def value(self, u: np.ndarray, name: str) -> float:
        """One scalar parameter."""
        return float(self.values(u)[self.recipe.places[name].start])

    def with_values(self, u: np.ndarray, named: dict[str, Any]) -> np.ndarray:
        """The coordinates u, with some parameters set by name."""
        u = u.copy()
        for name, place in self.recipe.places.items():
            if name in named:
                value = np.ravel(named[name]) + np.zeros(place.stop - place.start)
                plain = (value - self.origin[place]) / self.unit[place]
                u[place] = np.where(self.logged[place], np.log(np.maximum(value, 1e-300)), plain)
        return u

    def quantile(self, shares: np.ndarray) -> np.ndarray:
        """The coordinates below which these shares of each prior lie."""
        edges = np.linspace(0, 1, _BINS + 1)
        return np.array(
            [np.interp(q, edges, row) for q, row in zip(shares, self.knots, strict=True)]
        )

    def log_prior(self, u: np.ndarray) -> float:
        """The log density of the coordinates."""
        bins = (u[:, None] > self.knots[:, 1:-1]).sum(axis=1)
        rows = np.arange(len(u))
        if ((u < self.knots[:, 0]) | (u > self.knots[:, -1])).any():
            return -np.inf
        return -float(np.log(_BINS * (self.knots[rows, bins + 1] - self.knots[rows, bins])).sum())


class Library:
    """The bases of one data set, made on demand, and the recipes that a program needs for them."""

    def __init__(self, scales: Scales) -> None:
        self.scales = scales
        self._bases: dict[tuple[Recipe, int | None], Base] = {}

    def base(self, kernel: Kernel, column: int | None = None) -> Base:
        """The same object for kernels that differ only in their fitted parameters."""
        if column is None and (len(self.scales.span) == 1 or type(kernel) in (White, Constant)):
            column = 0
        made = Base.of(kernel, self.scales, column)
        return self._bases.setdefault((made.recipe, column), made)

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        """Those of every base so far, in an order that does not depend on when each was made."""
        used = dict.fromkeys(recipe for recipe, _ in self._bases)
        return tuple(sorted(used, key=lambda recipe: type(recipe.template).__name__))


def _role(kernel: Kernel, dimensions: int) -> Role:
    if type(kernel) is White:
        return "white"
    if type(kernel) is Gate:
        return "gate"
    if type(kernel) is Linear and dimensions == 1:
        return "linear"
    return "stationary" if kernel.stationary else "general"


def _check_stationary(kernel: Kernel, scales: Scales) -> None:
    """On a grid a stationary kernel is given lags alone, so a false claim would go unnoticed."""
    points = np.linspace(0.1, 1.3, 3)[:, None] * np.ones(len(scales.span))
    if not np.allclose(kernel(points), kernel(points + 0.77), equal_nan=True):
        raise InputError(f"{kernel} says that it is stationary, but changes when x is shifted.")


def _coordinates(prior: Distribution, shape: tuple[int, ...]) -> list[list[float]]:
    """For each scalar: whether it is logged, its origin and unit, and its knots."""
    edges = np.linspace(0, 1, _BINS + 1)
    if isinstance(prior, Uniform | LogUniform):
        low, high = (np.broadcast_to(end, shape).ravel() for end in (prior.low, prior.high))
        logged = np.full(len(low), isinstance(prior, LogUniform))
        space = np.geomspace if isinstance(prior, LogUniform) else np.linspace
        quantiles = space(low.astype(float), high.astype(float), _BINS + 1, axis=1)
    else:
        draws = np.asarray(prior.expand(shape).sample(jax.random.key(0), (20_000,)))
        quantiles = np.quantile(draws.reshape(len(draws), -1), edges, axis=0).T
        logged = np.full(len(quantiles), np.all(getattr(prior.support, "lower_bound", -1) >= 0))
    rows = []
    for is_logged, row in zip(logged, quantiles, strict=True):
        origin, unit = (0.0, 1.0) if is_logged else (row[0], np.ptp(row) / _WIDTH)
        rows.append(
            [is_logged, origin, unit, *(np.log(row) if is_logged else (row - origin) / unit)]
        )
    return rows
