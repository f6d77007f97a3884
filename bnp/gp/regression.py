"""Exact regression with a given kernel, on a user's data."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
import xarray as xr

from bnp.errors import InputError, NumericalError
from bnp.gp.algebra import Kernel
from bnp.gp.inputs import Curve, point_labels
from bnp.gp.process import GP, Mean
from bnp.runtime import double_precision

MAX_POINTS = 10_000
_INPUTS_AT_ONCE = 4096


@double_precision()
def regress(
    kernel: Kernel, x: Any, y: Any, *, noise: Any, at: Any = None, mean: Mean = 0.0
) -> xr.Dataset:
    """Condition a GP on data, in float64 and with no jitter.

    Args:
        kernel: The covariance function, in the units of x and y.
        x: Numbers of shape (n,) or (n, d), or timestamps, which count as elapsed seconds.
        y: Outputs of shape (n,).
        noise: The noise variance: one number, or one for each point.
        at: Where to predict; by default at x.
        mean: A number or a mean function.

    Returns:
        The posterior `mean` and `sd` of the noiseless function, and `log_marginal_likelihood`.
    """
    curve = Curve.checked(x, y, MAX_POINTS)
    if np.shape(noise) not in ((), curve.y.shape) or not np.all(np.asarray(noise) >= 0):
        raise InputError("noise must be a variance of at least 0, or one for each point.")
    if not isinstance(kernel, Kernel):
        raise InputError(f"kernel must be an instance, such as RBF(), not {kernel!r}.")
    if not np.isfinite(GP(kernel, curve.x, mean=mean).mean).all():
        raise InputError("The mean function is not finite at every x.")
    at = x if at is None else at
    evidence, centre, variance = moments(
        GP(kernel, curve.x, noise, mean), curve.y, curve.new_inputs(at)
    )
    return xr.Dataset(
        {
            "mean": ("point", centre),
            "sd": ("point", np.sqrt(variance)),
            "log_marginal_likelihood": evidence,
        },
        point_labels(at),
    )


def moments(prior: GP, y: np.ndarray, at: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log marginal likelihood, and the posterior mean and variance of f at each input."""
    size = min(len(at), _INPUTS_AT_ONCE)
    batches = np.resize(at, (-(-len(at) // size), size, at.shape[1]))
    # As arrays, parameters are data, and a new value does not mean a new program.
    arrays = jax.tree.map(lambda leaf: np.asarray(leaf) if eqx.is_array_like(leaf) else leaf, prior)
    evidence, centre, variance = map(np.asarray, _moments(arrays, y, batches))
    if not np.isfinite(evidence):
        raise NumericalError(
            "The GP's covariance is singular even in float64. Raise the noise variance."
        )
    return float(evidence), centre.ravel()[: len(at)], variance.ravel()[: len(at)]


@eqx.filter_jit
def _moments(prior: GP, y: np.ndarray, batches: np.ndarray) -> tuple[jax.Array, ...]:
    given = prior.condition(y, batches[0])
    centre, variance = jax.lax.map(
        lambda at: (given.mean_function(at), given.kernel.diagonal(at)), batches
    )
    return prior.log_prob(y), centre, variance
