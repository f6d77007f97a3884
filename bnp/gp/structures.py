"""The posterior over a given set of kernel structures."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

from bnp.errors import InputError
from bnp.gp.algebra import Kernel
from bnp.gp.discovery import trees
from bnp.gp.discovery.bases import Library
from bnp.gp.discovery.evidence import Evidence, Fit
from bnp.gp.discovery.forecast import Mixture
from bnp.gp.discovery.search import bic, fit_structure
from bnp.gp.function_priors import compositions
from bnp.gp.inputs import Curve, point_labels
from bnp.gp.kernels import RBF, Linear, Periodic, White
from bnp.gp.spectrum import scales_of
from bnp.runtime import double_precision, map_on_cores, seed_for

MAX_POINTS = 2_000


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
    _mixture: Mixture = dataclasses.field(repr=False)

    @property
    def best(self) -> str:
        """The name of the most probable structure."""
        return str(self.summary["probability"].idxmax().item())

    @double_precision()
    def predict(self, at: Any) -> xr.Dataset:
        """The `mean` and `sd` of the noiseless function at `at`, averaged over structures."""
        y = self._curve.y
        centre, variance, _ = self._mixture.moments(self._curve.new_inputs(at))
        sd = np.sqrt(variance)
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
    library = Library(scales_of(curve.x, standard))
    given = {name: trees.from_kernel(k + White(0.1), library.base) for name, k in named.items()}
    evidence = Evidence(library.recipes, curve.x, standard)

    def fit_one(name: str) -> Fit:
        rng = np.random.default_rng(seed_for(seed, name))
        return fit_structure(given[name], evidence, starts, rng)

    fits = map_on_cores(fit_one, list(named), "Fitting")
    fitted: list[Any] = [trees.to_kernel(fit.tree) for fit in fits]
    probability = softmax(np.log(weights) - [bic(fit, n) / 2 for fit in fits])
    columns = {
        "probability": probability,
        "log_marginal_likelihood": [-fit.loss - n * np.log(curve.y.std()) for fit in fits],
        "n_parameters": [trees.n_parameters(fit.tree) for fit in fits],
        "noise_sd": np.sqrt([kernel.right.variance for kernel in fitted]) * curve.y.std(),
        "converged": [fit.settled for fit in fits],
    }
    summary = xr.Dataset(
        {name: ("structure", v) for name, v in columns.items()}, {"structure": list(named)}
    )
    kernels = {name: kernel.left for name, kernel in zip(named, fitted, strict=True)}
    likely = [(p, fit.tree) for p, fit in zip(probability, fits, strict=True) if p > 1e-9]
    mixture = Mixture(library.recipes, likely, curve.x, standard)
    return StructurePosterior(summary, kernels, curve, mixture)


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
