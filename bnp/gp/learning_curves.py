"""How a GP's error falls with the number of examples, from its kernel's spectrum."""

from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy.optimize import brentq

from bnp.errors import InputError, unknown
from bnp.gp.algebra import Kernel
from bnp.gp.inputs import as_numbers
from bnp.gp.stacking import gram_matrices
from bnp.runtime import double_precision

MOST_INPUTS = 4_000
METHODS = ("lower", "upper", "bound")


@double_precision()
def eigenvalues(kernel: Kernel, inputs: Any = None) -> np.ndarray:
    """The kernel's eigenvalues under the distribution of `inputs`, largest first.

    They are those of K / m on the m inputs, which are by default 512 even points on [0, 1].
    """
    points = as_numbers((np.arange(512) + 0.5) / 512 if inputs is None else inputs, "inputs", None)
    if not 2 <= len(points) <= MOST_INPUTS:
        raise InputError(f"Give from 2 to {MOST_INPUTS:,} inputs, not {len(points):,}.")
    gram = gram_matrices([kernel], points)[0]
    return np.maximum(np.linalg.eigvalsh(gram / len(points))[::-1], 0)


def learning_curve(
    kernel: Kernel | np.ndarray,
    noise: float,
    examples: Any,
    *,
    inputs: Any = None,
    method: Literal["lower", "upper", "bound"] = "upper",
) -> xr.DataArray:
    """The mean squared error ε about the noiseless function after n random examples.

    With g(h) = Σ λ / (1 + hλ) over the eigenvalues λ, and the noise variance σ²:

    - `bound` is g(n / σ²), which the true error never falls below (Opper & Vivarelli 1999);
    - `lower` solves ε = g(n / (σ² + ε)), and tends to be low (Sollich 1999);
    - `upper` is g(h) where σ² h + Σ log(1 + hλ) = n, and tends to be high (Sollich 1999).

    Args:
        kernel: A kernel, or what `eigenvalues` gave for one.
        noise: σ².
        examples: The values of n.
        inputs: A sample of the inputs, as in `eigenvalues`. It should far outnumber n.
    """
    counts = as_numbers(np.atleast_1d(examples), "examples", None)[:, 0]
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if not 0 < noise < np.inf or (counts < 0).any():
        raise InputError("noise must be a variance above 0, and examples at least 0.")
    spectrum = kernel if isinstance(kernel, np.ndarray) else eigenvalues(kernel, inputs)
    if (counts > len(spectrum)).any():
        raise InputError(
            f"{len(spectrum)} inputs do not resolve the error after {counts.max():g} examples. "
            "Give more inputs."
        )

    def error(precision: float) -> float:
        return float(np.sum(spectrum / (1 + precision * spectrum)))

    def needed(precision: float) -> float:
        if method == "upper":
            return noise * precision + np.log1p(precision * spectrum).sum()
        return precision * (noise + (method == "lower") * error(precision))

    precisions = [brentq(lambda h, n=n: needed(h) - n, 0, (n + 1) / noise) for n in counts]
    return xr.DataArray(list(map(error, precisions)), {"examples": counts}, "examples", "error")
