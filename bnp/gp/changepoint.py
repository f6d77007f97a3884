"""One function giving way to another."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array
from numpyro.distributions import Distribution, LogUniform, Uniform

from bnp.errors import InputError
from bnp.gp.algebra import Kernel, Matrix, Point, Points, Scales


class Gate(Kernel):
    """k = s(x) s(x′), where the sigmoid s is near 1 after `location` (side 1) or before it (−1)."""

    location: Any = 0.0
    width: Any = 1.0
    side: Any = 1.0
    column: int = eqx.field(default=0, static=True)

    def share(self, x: Array) -> Array:
        """s at values of the gate's own column."""
        return jax.nn.sigmoid(self.side * (x - self.location) / self.width)

    def evaluate(self, a: Point, b: Point) -> Array:
        if not 0 <= self.column < len(a):
            raise InputError(f"Inputs of {len(a)} dimension(s) have no column {self.column}.")
        return self.share(a[self.column]) * self.share(b[self.column])

    def priors(self, scales: Scales) -> dict[str, Distribution]:
        low, span, spacing = (part[self.column] for part in scales[:3])
        # Each side needs some data, and a change that takes most of the range is no event.
        return {
            "location": Uniform(low + 0.05 * span, low + 0.95 * span),
            "width": LogUniform(min(spacing / 10, span / 100), span / 20),
        }


class Changepoint(Kernel):
    """k = (1 − s(x)) before (1 − s(x′)) + s(x) after s(x′) (Lloyd et al. 2014).

    s(x) = 1 / (1 + exp(−(x − location) / width)), along one `column` of the inputs.
    """

    before: Kernel
    after: Kernel
    location: Any = 0.0
    width: Any = 1.0
    column: int = eqx.field(default=0, static=True)

    def __check_init__(self) -> None:
        values = (self.location, self.width)
        if any(isinstance(value, jax.core.Tracer) for value in values):
            return
        if any(map(np.ndim, values)) or not (np.isfinite(values).all() and self.width > 0):
            raise InputError(f"{self} needs one finite location, and one width above 0.")

    def _expanded(self) -> Kernel:
        early, late = (Gate(self.location, self.width, side, self.column) for side in (-1.0, 1.0))
        return early * self.before + late * self.after

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        return self._expanded().matrix(a, b, same)

    def leaves(self) -> list[Kernel]:
        return self._expanded().leaves()

    def terms(self) -> list[tuple[int, ...]]:
        return self._expanded().terms()

    def with_leaves(self, leaves: Sequence[Kernel]) -> Kernel:
        sides: Any = self._expanded().with_leaves(leaves)
        gate = sides.left.left
        return dataclasses.replace(
            self,
            before=sides.left.right,
            after=sides.right.right,
            location=gate.location,
            width=gate.width,
        )

    def __str__(self) -> str:
        along = f"[{self.column}]" if self.column else ""
        return f"Changepoint{along}({self.before}, {self.after})"
