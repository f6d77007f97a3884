"""Search for parameters in which the likelihood jumps, where no descent can be trusted."""

from collections.abc import Callable
from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import softmax

from bnp.fitting.estimate import AT_BOUND, NOT_IDENTIFIED, Estimate, estimate
from bnp.fitting.likelihood import Objective
from bnp.fitting.model import ProfiledModel
from bnp.optimize import coordinates_in

_MOST_ZOOMS = 3
_POINTS_A_PEAK = 128
_PLAUSIBLE = 1.92  # Half the 95% point of χ² with one degree of freedom.

Scored = tuple[np.ndarray, np.ndarray]


def estimate_by_scan(objective: Objective, scanned: np.ndarray) -> Estimate | None:
    """Search a grid over the `scanned` entries, zoom in on its peaks, and polish the others.

    Curvature says nothing at a jump. So a scanned entry's standard error is the root mean square
    distance of the grid from the estimate, weighted by the profile. The same distance is added
    in quadrature to the other errors.
    """
    model = objective.model
    assert isinstance(model, ProfiledModel)
    lower, upper = objective.box.lower[scanned], objective.box.upper[scanned]

    def score(points: np.ndarray) -> Scored:
        given = np.tile(objective.held, (len(points), 1))
        given[:, scanned] = np.clip(points, lower, upper)
        return _profile(model, objective, given)

    size = max(round(model.scan_points ** (1 / len(lower))), 5)
    grid, heights = score(_mesh(np.linspace(lower, upper, size)))
    if not np.isfinite(heights).any():
        return None
    surface = heights.reshape([size] * len(lower))
    peaks = np.flatnonzero(surface == maximum_filter(surface, 3))
    peaks = peaks[np.argsort(-heights[peaks])][: max(model.scan_points // _POINTS_A_PEAK, 1)]
    best = _zoom(score, grid[peaks], scanned, (upper - lower) / (size - 1))

    trials = model.knowing(dict(zip(objective.layout.owners, best, strict=True)), objective.trials)
    held = replace(objective, held=np.where(scanned, best, objective.held), trials=trials)
    found = estimate(held, np.asarray(coordinates_in(objective.box, best))[None], 1, smooth=True)
    if found is None:
        return None
    spread = np.sqrt(softmax(heights) @ np.nan_to_num(grid - found.values) ** 2)
    plausible = grid[heights > heights.max() - _PLAUSIBLE][:, scanned]
    vague = np.ptp(plausible, axis=0) > (upper - lower) / 2
    edge = np.minimum(best[scanned] - lower, upper - best[scanned]) < 1e-4 * (upper - lower)
    flags, errors = found.flags.copy(), np.hypot(found.errors, spread)
    flags[scanned] = np.where(vague, NOT_IDENTIFIED, np.where(edge, AT_BOUND, ""))
    resolution = (upper - lower) / (size - 1) / np.sqrt(12)
    errors[scanned] = np.where(vague | edge, np.nan, np.maximum(spread[scanned], resolution))
    return replace(found, flags=flags, errors=errors)


def _mesh(axes: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*axes.T, indexing="ij"), axis=-1).reshape(-1, axes.shape[1])


def _zoom(
    score: Callable[[np.ndarray], Scored], peaks: np.ndarray, scanned: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """The best point of ever finer grids around each peak. A coarse scan has one of each."""
    size = 15 if len(step) == 1 else 5
    for _ in range(min(len(peaks), _MOST_ZOOMS)):
        offsets = _mesh(np.outer(np.arange(size) - size // 2, step / (size // 2)))
        points, heights = score(np.vstack(peaks[:, None, scanned] + offsets))
        chosen = heights.reshape(len(peaks), -1).argmax(axis=1) + len(offsets) * np.arange(
            len(peaks)
        )
        peaks, step = points[chosen], step / (size // 2)
    return peaks[heights[chosen].argmax()]


def _profile(model: ProfiledModel, objective: Objective, given: np.ndarray) -> Scored:
    """`given` with its NaNs at their likeliest values, and minus the loss there."""
    names = objective.layout.owners
    trials = objective.trials
    trials = replace(trials, rows=trials.rows | {"answered": trials.scored})
    filled, heights = model.profile(dict(zip(names, given.T, strict=True)), trials)
    bounds = zip(names, objective.box.lower, objective.box.upper, strict=True)
    filled = {name: np.clip(filled[name], low, high) for name, low, high in bounds}
    points = np.column_stack([filled[name] for name in names])
    if objective.prior_weight > 0:
        priors = np.asarray(_log_priors(objective, points))
        heights = heights + priors[:, np.isnan(objective.held)].sum(axis=1)
    return points, np.where(np.isnan(heights), -np.inf, heights)


@eqx.filter_jit
def _log_priors(objective: Objective, points: np.ndarray) -> jax.Array:
    box = objective.box
    # Through the box, so that a value on a bound has a finite density.
    return jax.vmap(
        lambda point: objective.layout.log_prior(
            objective.model, box.values(box.coordinates(point))
        )
    )(points)
