"""Find one optimum from several starts, check that it is one, and measure its curvature."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from bnp.fitting.likelihood import Objective
from bnp.optimize import minimize

_GAIN_LEFT = 1e-3  # An optimum has converged when no probe gains this much log likelihood.
_OTHER_BASIN = 0.05  # Starts that end this far apart show that more are needed.
_WITHIN_REACH = 8.0
_RESTARTS = 4
_BATCH = 4
_SCAN = np.arcsin(np.linspace(-0.98, 0.98, 12))

AT_BOUND = "at bound"
NOT_IDENTIFIED = "not identified"
NOT_CONVERGED = "not converged"
FIXED = "fixed"
NO_BETTER = (
    "The model does no better than a constant response rate, so its estimates mean little. Check "
    "how responses are coded, and that the model suits the task"
)


@dataclass(frozen=True)
class Estimate:
    """Parameters with standard errors and flags, and the scores there, shaped (person, unit)."""

    values: np.ndarray
    errors: np.ndarray
    flags: np.ndarray
    converged: bool
    log_likelihood: np.ndarray
    expected: np.ndarray


class Probe(NamedTuple):
    """An objective at some points. `slope` is that of the values in the coordinates."""

    loss: Any
    gradient: Any
    values: Any
    slope: Any
    at_bound: Any
    log_likelihood: Any
    expected: Any


@eqx.filter_jit
def _probe_batch(objective: Objective, points: Any, smooth: bool) -> Probe:
    def one(u: Any) -> Probe:
        if smooth:
            (loss, scores), gradient = jax.value_and_grad(objective.with_scores, has_aux=True)(u)
        else:
            (loss, scores), gradient = objective.with_scores(u), jnp.zeros_like(u)
        values, slope = jax.jvp(objective.values, (u,), (jnp.ones_like(u),))
        loss = jnp.where(jnp.isnan(loss), jnp.inf, loss)
        return Probe(loss, gradient, values, slope, objective.box.at_bound(u), *scores)

    return jax.lax.map(one, points)


@eqx.filter_jit
def _descend(objective: Objective, start: Any) -> tuple[Any, Any, Any]:
    return minimize(objective, start)


class Surface:
    """An objective as the host sees it: two compiled programs, whatever is asked of it."""

    def __init__(self, objective: Objective, smooth: bool) -> None:
        self.objective, self.smooth = objective, smooth
        self.free = np.isnan(objective.held)
        self.axes = np.eye(len(self.free))[self.free]
        # Without a gradient the surface may be a staircase, so differences must span its steps.
        self.step = 1e-3 if smooth else 0.05
        self.quadratic = False  # Whether the last `derivatives` are known to hold all round.

    def at(self, point: np.ndarray) -> Probe:
        return Probe(*(part[0] for part in self.probe(point[None])))

    def probe(self, points: np.ndarray) -> Probe:
        size = _BATCH if self.smooth else 1
        padded = np.resize(points, (-(-len(points) // size), size, points.shape[1]))
        batches = [_probe_batch(self.objective, batch, self.smooth) for batch in padded]
        return Probe(*(np.concatenate(part)[: len(points)] for part in zip(*batches, strict=True)))

    def gradients(self, points: np.ndarray) -> np.ndarray:
        if self.smooth:
            return self.probe(points).gradient[:, self.free]
        shifted = points[:, None, None] + self.step * np.stack([self.axes, -self.axes])
        losses = self.probe(shifted.reshape(-1, points.shape[1])).loss.reshape(len(points), 2, -1)
        return (losses[:, 0] - losses[:, 1]) / (2 * self.step)

    def descend(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        if self.smooth:
            point, loss, _ = _descend(self.objective, start)
            return np.asarray(point), float(loss)
        from scipy import optimize

        found = optimize.minimize(
            lambda move: self.probe((start + move @ self.axes)[None]).loss[0],
            np.zeros(len(self.axes)),
            method="Nelder-Mead",
            options={
                "initial_simplex": 0.3 * np.eye(len(self.axes) + 1, len(self.axes), k=-1),
                "xatol": 1e-3,
                "fatol": 1e-5,
            },
        )
        return start + found.x @ self.axes, float(found.fun)

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and Hessian in the free coordinates.

        Differences are taken on each side of `point` and not across it, because an optimum
        often sits on a kink, such as a capacity equal to a set size, whose curvature is no
        evidence of precision.
        """
        offsets = self.step * np.array([2, 1, -1, -2])[:, None, None] * self.axes
        gradients = self.gradients(np.vstack([point, point + np.vstack(offsets)]))
        far, near, back, far_back = gradients[1:].reshape(4, len(self.axes), -1)
        hessian = (far - near + back - far_back) / (2 * self.step)
        return gradients[0], (hessian + hessian.T) / 2


def estimate(
    objective: Objective, candidates: np.ndarray, starts: int, smooth: bool
) -> Estimate | None:
    """Minimise `objective` from the best `starts` of `candidates`; None if it is nowhere finite."""
    surface = Surface(objective, smooth)
    free = surface.free
    losses = surface.probe(candidates if free.any() else candidates[:1]).loss
    chosen = [candidates[i] for i in np.argsort(losses) if np.isfinite(losses[i])]
    if not chosen:
        return None
    best = chosen[0], losses.min()
    if free.any():
        with np.errstate(invalid="ignore"):
            ends = list(map(surface.descend, chosen[:starts]))
            if smooth and np.ptp([loss for _, loss in ends]) > _OTHER_BASIN:
                ends += map(surface.descend, chosen[starts : 3 * starts])
            best = min(ends, key=lambda found: found[1])
            others = map(surface.descend, _other_basins(surface, best[0])[:starts])
            best = min([best, *others], key=lambda found: found[1])
    return assess(surface, *best)


def assess(surface: Surface, point: np.ndarray, loss: float) -> Estimate:
    """The estimate at or near the best point of a search, with its errors and flags."""
    objective, free = surface.objective, surface.free
    hessian, converged = np.empty((0, 0)), True
    if free.any():
        with np.errstate(invalid="ignore"):
            point, hessian, converged = _settle(surface, point, loss)
    there = surface.at(point)
    flags = np.where(free, np.where(there.at_bound, AT_BOUND, ""), FIXED).astype(object)
    inside = free & ~there.at_bound
    errors = np.full(len(free), np.nan)
    if converged:
        spread = _spread(hessian[np.ix_(inside[free], inside[free])])
        errors[inside] = spread * np.abs(there.slope[inside])
        width = objective.box.upper - objective.box.lower
        vague = inside & (errors > np.where(np.isfinite(width), width, 20 * objective.box.scale))
        flags[vague], errors[vague] = NOT_IDENTIFIED, np.nan
    else:
        flags[free] = NOT_CONVERGED
    return Estimate(there.values, errors, flags, converged, there.log_likelihood, there.expected)


def local_optima(objective: Objective, starts: np.ndarray) -> np.ndarray:
    """The values at which descents from `starts` end, but for those far worse than the best."""
    surface = Surface(objective, smooth=True)
    there = surface.probe(np.array([surface.descend(start)[0] for start in starts]))
    return there.values[there.loss < there.loss.min() + _WITHIN_REACH]


def _other_basins(surface: Surface, point: np.ndarray) -> list[np.ndarray]:
    """Dips away from `point` in a scan of each bounded parameter's whole range, deepest first.

    The best prior draws tend to share one basin, and never reach one where the prior is thin.
    """
    box = surface.objective.box
    dips: list[tuple[float, np.ndarray]] = []
    for entry in np.flatnonzero(surface.free & np.isfinite(box.upper - box.lower)):
        line = np.tile(point, (len(_SCAN), 1))
        line[:, entry] = _SCAN
        losses = surface.probe(line).loss
        around = np.pad(losses, 1, constant_values=np.inf)
        lowest = losses < np.minimum(around[:-2], around[2:]) - _GAIN_LEFT
        away = np.abs(np.sin(_SCAN) - np.sin(point[entry])) > 2 / (len(_SCAN) - 1)
        dips += zip(losses[lowest & away], line[lowest & away], strict=True)
    return [start for _, start in sorted(dips, key=lambda dip: dip[0])]


def _settle(
    surface: Surface, point: np.ndarray, loss: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Probe around an optimum, and descend again for as long as a probe beats it."""
    for _ in range(_RESTARTS + 1):
        gradient, hessian = surface.derivatives(point)
        if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
            break
        newton = -_inverse(hessian) @ gradient
        bowl = surface.quadratic and np.linalg.eigvalsh(hessian).min() > 1
        if bowl and -gradient @ newton < _GAIN_LEFT:
            return point, hessian, True
        newton /= max(1.0, np.abs(newton).max())
        joint = np.outer([1, 0.25, 0.05], newton)
        alone = [np.diag(newton), *(size * np.eye(len(newton)) for size in (0.1, -0.1))]
        probes = point + np.vstack([joint, *alone]) @ surface.axes
        losses = surface.probe(probes).loss
        if loss - losses.min() < _GAIN_LEFT:
            return point, hessian, True
        point, loss = surface.descend(probes[losses.argmin()])
    return point, hessian, False


def _inverse(hessian: np.ndarray) -> np.ndarray:
    """The inverse, in which a direction without positive curvature allows a vast step."""
    curvatures, directions = np.linalg.eigh(hessian)
    return (directions / np.maximum(curvatures, 1e-8)) @ directions.T


def _spread(hessian: np.ndarray) -> np.ndarray:
    """Standard errors in free coordinates: infinite for those that a flat direction moves."""
    curvatures, directions = np.linalg.eigh(hessian)
    flat = curvatures < 1e-2  # An SD of 10 spans any coordinate's range several times.
    variances = directions[:, ~flat] ** 2 @ (1 / curvatures[~flat])
    return np.where((directions[:, flat] ** 2).sum(axis=1) > 1e-3, np.inf, np.sqrt(variances))
