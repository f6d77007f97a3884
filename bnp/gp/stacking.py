"""Kernel structure as data, so that one compiled program serves many expressions."""

from collections.abc import Hashable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from bnp.gp.algebra import Kernel, Matrix, Points


class Masked(Kernel):
    """A sum of products of the kernels in `slots`: `mask` says which each term multiplies."""

    slots: tuple[Kernel, ...]
    mask: Bool[Array, "term slot"]

    def matrix(self, a: Points, b: Points, same: bool) -> Matrix:
        matrices = [slot.matrix(a, b, same) for slot in self.slots]
        total = jnp.zeros((len(a), len(b)), a.dtype)
        for term in self.mask:
            product = term.any().astype(a.dtype)
            for used, matrix in zip(term, matrices, strict=True):
                product = product * jnp.where(used, matrix, 1)
            total += product
        return total


def mask_expressions(kernels: Sequence[Kernel]) -> tuple[list[Masked], list[list[int]]]:
    """Each expression as a `Masked` of one common shape, and the slot of each of its leaves."""
    slot_of: dict[Hashable, int] = {}
    fillers: list[Kernel] = []
    placements: list[list[int]] = []
    for kernel in kernels:
        kinds: list[Hashable] = []
        placements.append([])
        for leaf in kernel.leaves():
            values, structure = jax.tree.flatten(leaf)
            kinds.append((structure, tuple(map(np.shape, values))))
            key = (kinds[-1], kinds.count(kinds[-1]))
            if key not in slot_of:
                slot_of[key] = len(fillers)
                fillers.append(leaf)
            placements[-1].append(slot_of[key])

    most_terms = max(len(kernel.terms()) for kernel in kernels)
    masked = []
    for kernel, placement in zip(kernels, placements, strict=True):
        own = dict(zip(placement, kernel.leaves(), strict=True))
        slots = tuple(own.get(slot, filler) for slot, filler in enumerate(fillers))
        mask = np.zeros((most_terms, len(fillers)), bool)
        for row, term in enumerate(kernel.terms()):
            mask[row, [placement[leaf] for leaf in term]] = True
        masked.append(Masked(jax.tree.map(lambda value: np.asarray(value, float), slots), mask))
    return masked, placements


def gram_matrices(kernels: Sequence[Kernel], x: np.ndarray) -> np.ndarray:
    """Every kernel's covariance on the inputs `x`, shape (kernel, n, n)."""
    stacked = jax.tree.map(lambda *values: np.stack(values), *mask_expressions(kernels)[0])
    return np.asarray(_grams(stacked, x))


@jax.jit
def _grams(stacked: Masked, x: Array) -> Array:
    return jax.lax.map(lambda kernel: kernel(x), stacked)
