"""A display, laid out for a chain."""

import numpy as np

from perception.motion.analysis import VectorAnalysis
from perception.motion.chain import Target
from perception.motion.gibbs import Lives

_SCREENED, _MODES = 3, 8


def target_of(analysis: VectorAnalysis, seen: int | None = None) -> Target:
    """The posterior given all frames, or given about `seen` of them for each dot."""
    frames = analysis.frames if seen is None else analysis.frames_at(_some_frames(analysis, seen))
    distances = _distances(analysis)
    extra = len(analysis.padded(distances)) - len(distances)
    return Target(
        frames,
        analysis.frames_at(_some_frames(analysis, _SCREENED)),
        Lives.of(frames.who, len(distances) + extra),
        np.pad(distances, (0, extra)),
        analysis.prior,
        np.zeros((_MODES, *[len(distances) + extra] * 2), np.int8),
        np.full(_MODES, -np.inf),
    )


def with_modes(target: Target, trees: np.ndarray, scores: np.ndarray) -> Target:
    """The same posterior, with leaps among the first few distinct `trees`."""
    firsts = list({tree.tobytes(): i for i, tree in enumerate(trees)}.values())[:_MODES]
    modes, heights = np.zeros_like(target.modes), np.full(_MODES, -np.inf)
    modes[: len(firsts)], heights[: len(firsts)] = trees[firsts], scores[firsts]
    return target._replace(modes=modes, heights=heights)


def _some_frames(analysis: VectorAnalysis, seen: int) -> np.ndarray:
    moving = analysis.scene.moving[:, analysis.dots]
    busy = np.flatnonzero(moving.any(axis=1))
    count = int(np.ceil(len(busy) * seen / np.median(moving.sum(axis=0))))
    # Steps of the golden ratio, since even ones might all fall on one phase of a cycle.
    return np.sort(busy[np.argsort(np.arange(len(busy)) * (np.sqrt(5) - 1) / 2 % 1)[:count]])


def squared_differences(velocities: np.ndarray) -> np.ndarray:
    """The mean of ‖v − v′‖² for each two dots, or NaN if they are never seen together."""
    seen, filled = 1.0 * ~np.isnan(velocities[..., 0]), np.nan_to_num(velocities)
    flat = filled.swapaxes(0, 1).reshape(seen.shape[1], -1)
    met, own = seen.T @ seen * (1 - np.eye(len(flat))), np.sum(filled**2, axis=2).T @ seen
    return (own + own.T - 2 * flat @ flat.T) / np.where(met > 0, met, np.nan)


def _distances(analysis: VectorAnalysis) -> np.ndarray:
    """The log of those differences, scaled to each dot's range."""
    apart = squared_differences(analysis.scene.velocities[:, analysis.dots])
    known, logs = ~np.isnan(apart), np.log(np.fmax(apart, analysis.constants.noise / 10))
    low = logs.min(axis=1, where=known, initial=logs.max(), keepdims=True)
    high = logs.max(axis=1, where=known, initial=logs.min(), keepdims=True)
    return np.where(known, (logs - low) / np.maximum(high - low, 1e-9), 0.5)


def sweep_cost(target: Target) -> int:
    """About how many entries of the precision one sweep reads."""
    return len(target.distances) * len(target.lives.window) * target.frames.who.shape[1] ** 2


def moves_a_sweep(target: Target) -> int:
    """How many moves of subtrees to try. They matter most where few frames leave depth in doubt."""
    dots, few_frames = len(target.distances), len(target.frames.who) <= _SCREENED
    return min(max(dots, 12) // (1 if few_frames else 4), 60)
