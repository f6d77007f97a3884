"""The posterior over a given set of kernel structures."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array
from numpyro.distributions import LogUniform
from scipy.special import softmax

from bnp.errors import InputError, NumericalError
from bnp.gp.algebra import Kernel, Product, Scales, Sum
from bnp.gp.function_priors import compositions
from bnp.gp.inputs import Curve, point_labels
from bnp.gp.kernels import RBF, Linear, Periodic
from bnp.gp.process import GP
from bnp.gp.regression import moments
from bnp.gp.spectrum import scales_of
from bnp.gp.stacking import Masked, mask_expressions
from bnp.optimize import Box, minimize
from bnp.runtime import double_precision, map_on_cores, padded_size, seed_for

MAX_POINTS = 2_000
_CANDIDATES_A_START = 12


@dataclass(frozen=True)
class StructurePosterior:
    """What `posterior` found.

    Attributes:
        summary: By structure, its `probability`, `log_marginal_likelihood` (of y in its own
            units, at the best hyperparameters), `n_parameters`, `noise_sd` and `converged`.
        kernels: Each fitted kernel, for x in the user's units and y standardised.
    """

    summary: xr.Dataset
    kernels: dict[str, Kernel]
    _curve: Curve = dataclasses.field(repr=False)

    @property
    def best(self) -> str:
        """The name of the most probable structure."""
        return str(self.summary["probability"].idxmax().item())

    @double_precision()
    def predict(self, at: Any) -> xr.Dataset:
        """The `mean` and `sd` of the noiseless function at `at`, averaged over structures."""
        x, y, points = self._curve.x, self._curve.y, self._curve.new_inputs(at)
        noises = (self.summary["noise_sd"].to_numpy() / y.std()) ** 2
        weights = self.summary["probability"].to_numpy()
        masked, _ = mask_expressions(list(self.kernels.values()))
        likely = np.flatnonzero(weights > 1e-9)
        each = [
            moments(GP(masked[i], x, noises[i]), (y - y.mean()) / y.std(), points) for i in likely
        ]
        centres, variances = (np.array([found[part] for found in each]) for part in (1, 2))
        centre = weights[likely] @ centres
        sd = np.sqrt(weights[likely] @ (variances + (centres - centre) ** 2))
        return xr.Dataset(
            {"mean": ("point", y.mean() + y.std() * centre), "sd": ("point", y.std() * sd)},
            point_labels(at),
        )


@double_precision()
def posterior(
    x: Any,
    y: Any,
    structures: Sequence[Kernel] | Mapping[str, Kernel] | None = None,
    *,
    prior: Sequence[float] | None = None,
    starts: int = 4,
    seed: int = 0,
) -> StructurePosterior:
    """Weigh kernel structures by how well they explain y.

    y is standardised. Each structure's hyperparameters and noise variance maximise the marginal
    likelihood L within their priors' bounds, with periods started from peaks of the data's
    spectrum. They are paid for as in BIC: p(structure | D) ∝ p(structure) L n^(−p/2), where a
    product of m kernels counts m − 1 variances fewer (Lloyd et al. 2014).

    Args:
        x: Numbers of shape (n,) or (n, d), or timestamps, which count as elapsed seconds.
        y: Outputs of shape (n,).
        structures: Kernels, whose parameters give only their shapes. By default, the 14 sums
            and products of a linear, an RBF and a periodic kernel.
        prior: A weight for each structure; equal by default.
        starts: The number of optimisations for each structure.
        seed: Picks the starting values.
    """
    curve = Curve.checked(x, y, MAX_POINTS)
    if len(curve.y) < 4 or np.ptp(curve.y) == 0 or (np.ptp(curve.x, axis=0) == 0).any():
        raise InputError("Structure needs at least 4 points, over which y and each input vary.")
    named = _named(structures, curve.x.shape[1])
    weights = np.ones(len(named)) if prior is None else np.asarray(prior, float)
    if weights.shape != (len(named),) or not np.all(weights > 0) or starts < 1:
        raise InputError("prior needs a positive weight for each structure, and starts at least 1.")

    n, standard = len(curve.y), (curve.y - curve.y.mean()) / curve.y.std()
    scales = scales_of(curve.x, standard)
    masked, placements = mask_expressions(list(named.values()))
    priors = [slot.priors(scales) for slot in masked[0].slots]
    entries = tuple(
        (slot, name, np.shape(getattr(masked[0].slots[slot], name)))
        for slot, own in enumerate(priors)
        for name in own
    )
    box = Box.around(
        [
            *(priors[slot][name].expand(shape) for slot, name, shape in entries),
            LogUniform(1e-6, 2.0),
        ]
    )
    rows = np.minimum(np.arange(padded_size(n) if n < 200 else n), n - 1)
    observed = np.arange(len(rows)) < n

    def fit_one(index: int) -> tuple[Kernel, float, float, bool]:
        name, kernel = list(named.items())[index]
        evidence = _Evidence(masked[index], entries, box, curve.x[rows], standard[rows], observed)
        rng = np.random.default_rng(seed_for(seed, name))
        suggested = np.array(
            [_suggestions(evidence, scales, rng) for _ in range(starts * _CANDIDATES_A_START)]
        )
        points, losses = map(
            np.asarray, _screen(evidence, rng.uniform(-0.7, 0.7, suggested.shape), suggested)
        )
        runs = [_descend(evidence, points[i]) for i in np.argsort(losses)[:starts]]
        (fitted, noise), loss, settled = jax.tree.map(
            np.asarray, min(runs, key=lambda run: float(run[1]))
        )
        if not np.isfinite(loss):
            raise NumericalError(f"The evidence for {name} is not finite at any starting value.")
        leaves = [fitted.slots[slot] for slot in placements[index]]
        return kernel.with_leaves(leaves), float(noise), -float(loss), bool(settled)

    kernels, noises, evidences, settled = zip(
        *map_on_cores(fit_one, range(len(named)), "Fitting"), strict=True
    )
    sizes = np.array([_n_parameters(kernel, scales) + 1 for kernel in kernels])
    log_likelihood = np.array(evidences) - n * np.log(curve.y.std())
    columns = {
        "probability": softmax(np.log(weights) + log_likelihood - sizes / 2 * np.log(n)),
        "log_marginal_likelihood": log_likelihood,
        "n_parameters": sizes,
        "noise_sd": np.sqrt(noises) * curve.y.std(),
        "converged": np.array(settled),
    }
    summary = xr.Dataset(
        {name: ("structure", v) for name, v in columns.items()}, {"structure": list(named)}
    )
    return StructurePosterior(summary, dict(zip(named, kernels, strict=True)), curve)


def _named(
    structures: Sequence[Kernel] | Mapping[str, Kernel] | None, dimensions: int
) -> dict[str, Kernel]:
    if structures is None:
        one = np.ones(dimensions) if dimensions > 1 else 1.0
        structures = compositions(Linear(offset=one), RBF(lengthscale=one), Periodic(period=one))
    if isinstance(structures, Mapping):
        named = dict(structures)
    else:
        named = {str(kernel): kernel for kernel in structures}
    if (
        not named
        or len(named) != len(structures)
        or not all(isinstance(k, Kernel) for k in named.values())
    ):
        raise InputError(
            "structures must be kernels that print differently, or a dict of kernels by name."
        )
    return named


def _n_parameters(kernel: Kernel, scales: Scales) -> int:
    if isinstance(kernel, Sum | Product):
        both = _n_parameters(kernel.left, scales) + _n_parameters(kernel.right, scales)
        return both - isinstance(kernel, Product)
    return sum(np.size(getattr(kernel, name)) for name in kernel.priors(scales))


class _Evidence(eqx.Module):
    """Minus the log marginal likelihood of one structure, in the coordinates of `box`."""

    kernel: Masked
    entries: tuple[tuple[int, str, tuple[int, ...]], ...] = eqx.field(static=True)
    box: Box
    x: Any
    y: Any
    observed: Any

    def unpack(self, u: Array) -> tuple[Masked, Array]:
        values = self.box.values(u)
        ends = np.cumsum([np.prod(shape, dtype=int) for *_, shape in self.entries], dtype=int)
        parts = jnp.split(values, ends)
        kernel = eqx.tree_at(
            lambda masked: [getattr(masked.slots[slot], name) for slot, name, _ in self.entries],
            self.kernel,
            [part.reshape(shape) for part, (*_, shape) in zip(parts, self.entries, strict=False)],
        )
        return kernel, values[-1]

    def __call__(self, u: Array) -> Array:
        kernel, noise = self.unpack(u)
        return -GP(kernel, self.x, noise, observed=self.observed).log_prob(self.y)


def _suggestions(evidence: _Evidence, scales: Scales, rng: np.random.Generator) -> np.ndarray:
    """One start: the values that the kernels suggest, and NaN for the rest."""
    own = [slot.starts(scales, rng) for slot in evidence.kernel.slots]
    parts = [
        np.broadcast_to(own[slot].get(name, np.nan), shape).ravel()
        for slot, name, shape in evidence.entries
    ]
    return np.concatenate([*parts, [np.nan]])


@eqx.filter_jit
def _screen(evidence: _Evidence, blind: np.ndarray, suggested: np.ndarray) -> tuple[Array, Array]:
    points = jnp.where(jnp.isnan(suggested), blind, jax.vmap(evidence.box.coordinates)(suggested))
    return points, jax.lax.map(evidence, points)


@eqx.filter_jit
def _descend(evidence: _Evidence, start: Array) -> tuple[tuple[Masked, Array], Array, Array]:
    point, loss, settled = minimize(evidence, start, tolerance=1e-4)
    return evidence.unpack(point), loss, settled
