"""A kernel whose parameters are a learner's, over options in a space or on a graph."""

import dataclasses
from collections.abc import Iterator
from functools import cache
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.errors import InputError
from bnp.fitting.model import Params
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.gp.algebra import Kernel, On, Scales
from bnp.gp.expressions import parse
from bnp.gp.graphs import Diffusion
from memory.exploration.space import Space, Vector

LENGTHSCALE = BoundedLogNormal(1.2, 0.7, 1e-3, 1e3)
_NOMINAL = Scales(np.array([-5.0]), np.array([10.0]), np.array([1.0]), np.array([[4.0]]))


class Similarity(eqx.Module):
    """`kernel` is an expression for `bnp.gp.parse`, `diffusion`, or `auto`: the diffusion kernel
    on a graph, and otherwise RBF. The diffusion kernel's α is called `lengthscale`."""

    kernel: str = "auto"

    def priors(self) -> dict[str, Distribution]:
        """The first base kernel's variance is left out, since the temperature would undo it."""
        return {name: prior for name, prior, *_ in _parameters(self._expression)}

    @property
    def _expression(self) -> str:
        return "RBF" if self.kernel.casefold() in ("auto", "diffusion") else self.kernel

    def check(self, space: Space) -> None:
        """Refuse a space that this kernel cannot work in."""
        if space.spectrum is None and self.kernel.casefold() == "diffusion":
            raise InputError("The diffusion kernel needs a graph. Give --table edges=FILE.")
        if space.spectrum is not None and self.kernel.casefold() not in ("auto", "diffusion"):
            raise InputError(f"A graph takes the diffusion kernel, not {self.kernel}.")

    def row(self, params: Params, space: Space, option: Array) -> Vector:
        """One option's covariance with every option."""
        if space.spectrum is not None:
            return Diffusion(params["lengthscale"], *space.spectrum).row(option)
        return self._built(params)(space.features[option][None], space.features)[0]

    def variances(self, params: Params, space: Space) -> Vector:
        """The prior variance of every option."""
        if space.spectrum is not None:
            return Diffusion(params["lengthscale"], *space.spectrum).variances()
        return self._built(params).diagonal(space.features)

    def _built(self, params: Params) -> Kernel:
        kernel = parse(self._expression)
        leaves = kernel.leaves()
        for name, _, number, field, entry in _parameters(self._expression):
            inner, value = _inner(leaves[number]), params[name]
            if entry is not None:
                value = jnp.asarray(getattr(inner, field), float).at[entry].set(value)
            changed = dataclasses.replace(inner, **{field: value})
            on = leaves[number]
            leaves[number] = On(changed, on.column) if isinstance(on, On) else changed
        return kernel.with_leaves(leaves)


def _inner(leaf: Kernel) -> Kernel:
    return leaf.kernel if isinstance(leaf, On) else leaf


@cache
def _parameters(expression: str) -> list[tuple[str, Distribution, int, str, int | None]]:
    """Each one's name and prior, and its base kernel, its field and its place in a vector."""
    leaves = [_inner(leaf) for leaf in parse(expression).leaves()]

    def each() -> Iterator[tuple[str, Distribution, int, str, int | None]]:
        for number, leaf in enumerate(leaves):
            if type(leaf).__name__ == "White":
                raise InputError("A learner has its own noise, error_sd, so leave White out.")
            for field, prior in leaf.priors(_NOMINAL).items():
                if (number, field) == (0, "variance"):
                    continue
                name, start = field + f"_{number + 1}" * (len(leaves) > 1), getattr(leaf, field)
                for entry in range(len(start)) if np.ndim(start) else [None]:
                    suffix = "" if entry is None else f"_{entry + 1}"
                    yield name + suffix, _prior(field, prior), number, field, entry

    with jax.ensure_compile_time_eval():
        return list(each())


def _prior(field: str, declared: Any) -> Distribution:
    """Wide, and within the bounds that the kernel gives for ten options in a row."""
    if field == "lengthscale":
        return LENGTHSCALE
    if field in ("variance", "weights"):
        return BoundedLogNormal(1.0, 1.0, 1e-4, 1e3)
    low = float(np.min(getattr(declared.support, "lower_bound", -100.0)))
    high = float(np.max(getattr(declared.support, "upper_bound", 100.0)))
    if low > 0:
        return BoundedLogNormal((low * high) ** 0.5, np.log(high / low) / 4, low, 10 * high)
    return BoundedNormal((low + high) / 2, (high - low) / 4, low, high)
