"""Choices among motion structures, by Kalman filters that each assume one of them."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from bnp.errors import InputError
from bnp.settings import setting
from perception.motion.candidates import GLOBAL_SHARE, OWN_SHARE
from perception.motion.clips import Clips, refuse_displays
from perception.motion.task import FRAME_RATE, SPEED, TIME_CONSTANT, YANG_2021, StructureChoice

_BLUR = 0.55  # Seconds: the paper's noise of 1.1 rad, at its speed of 2 rad/s.
_SPEED_TOLERANCE = 5.0


class KalmanObserver(StructureChoice):
    """An ideal observer of noisy positions, which knows how each structure makes the dots move.

    Each node of a tree is a rigid source whose velocity wanders as an Ornstein-Uhlenbeck process.
    One Kalman filter a tree tracks the dots, and its prediction errors give the tree's log
    likelihood. The response is a softmax over trees, with a bias for each label and a lapse.
    """

    speed: Annotated[float, Meta(gt=0)] | None = setting(
        None, "a dot's RMS speed a second on an axis; 2 rad on a circle, and otherwise the table's"
    )
    position_noise: Annotated[float, Meta(ge=0)] | None = setting(
        None, "the sd of a seen position; by default 0.55 s times the speed"
    )
    time_constant: float = setting(TIME_CONSTANT, "how long a velocity lasts, in seconds", gt=0)
    frame_rate: float = setting(FRAME_RATE, "frames a second, if there is no time column", gt=0)
    global_share: float = setting(
        GLOBAL_SHARE, "g, the share of variance that a node with children takes", gt=0, lt=1
    )
    own_share: float = setting(OWN_SHARE, "the share that each dot has to itself", ge=1e-6, lt=1)

    citation: ClassVar[str] = (
        f"{YANG_2021} Their filter starts from the true velocities, and ours from zero."
    )

    def summarise(self, batches: list[Clips]) -> list[np.ndarray]:
        """Each tree's log likelihood, with the shape (display, tree)."""
        intervals = [self._intervals(clips) for clips in batches]
        speed = self.speed or _usual_speed(batches, intervals)
        noise = _BLUR * speed if self.position_noise is None else self.position_noise
        covariances = speed**2 * self.structures.covariances(self.global_share, self.own_share)
        return [
            log_evidence(clips, seconds, covariances, self.time_constant, noise)
            for clips, seconds in zip(batches, intervals, strict=True)
        ]

    def _intervals(self, clips: Clips) -> np.ndarray:
        """Seconds between frames, of displays that the filter can follow."""
        problem = "a dot is missing from a frame. The Kalman observer needs them all throughout."
        refuse_displays(np.isnan(clips.positions), clips.names, problem)
        seconds = np.diff(clips.times)
        if not clips.in_seconds:
            if self.frame_rate == FRAME_RATE:
                problem = (
                    "frames do not count in ones. Add a time column in seconds, or say "
                    "frame_rate=1 if they are seconds, or 1000 if they are milliseconds."
                )
                refuse_displays(seconds.min(axis=1) != 1, clips.names, problem)
            seconds = seconds / self.frame_rate
        problem = (
            f"frames are further apart than the time constant, {self.time_constant:g} s. Give "
            "the time in seconds, or set frame_rate or time_constant."
        )
        refuse_displays(seconds > self.time_constant, clips.names, problem)
        return seconds


def _usual_speed(batches: list[Clips], intervals: list[np.ndarray]) -> float:
    rates = [c.steps / s[..., None, None] for c, s in zip(batches, intervals, strict=True)]
    measured = np.sqrt(sum(np.sum(v**2) for v in rates) / sum(v.size for v in rates))
    if batches[0].period is None:
        return measured
    assumed = SPEED * batches[0].period
    if not 1 / _SPEED_TOLERANCE < measured / assumed < _SPEED_TOLERANCE:
        raise InputError(
            f"The dots' RMS speed is {measured:.3g} a second, far from the {assumed:.3g} that the "
            f"observer assumes on this circle. Check the times, or say --set speed={measured:.3g}."
        )
    return assumed


def log_evidence(
    clips: Clips, intervals: np.ndarray, covariances: np.ndarray, time_constant: float, noise: float
) -> np.ndarray:
    """The log density of each display's positions after its first, with the shape (display, tree).

    By Euler steps, x′ = x + v dt and v′ = (1 − dt/τ) v + N(0, 2Σ dt/τ), and x is seen with noise.
    The filter starts from the first positions, known exactly, and v ~ N(0, Σ). Along each
    eigenvector of Σ it is a separate filter of two states, so no matrix is inverted.

    Args:
        intervals: dt, with the shape (display, frame − 1).
        covariances: Σ, with the shape (tree, dot, dot).
        time_constant: τ.
        noise: The sd of a seen position.
    """
    strengths, modes = np.linalg.eigh(covariances)
    strengths = strengths[..., None]
    # All arrays broadcast to (display, tree, dot or mode, axis).
    position, velocity = clips.positions[:, None, 0], np.zeros_like(strengths)
    position_variance, covariance, velocity_variance = 0.0, 0.0, strengths
    total = np.zeros((len(intervals), len(covariances)))
    for frame, dt in enumerate(intervals.T[..., None, None, None], start=1):
        kept = 1 - dt / time_constant
        position_variance = position_variance + 2 * dt * covariance + dt**2 * velocity_variance
        covariance = kept * (covariance + dt * velocity_variance)
        velocity_variance = kept**2 * velocity_variance + 2 * (1 - kept) * strengths
        position = position + modes @ (dt * velocity)

        error = modes.mT @ clips.wrapped(clips.positions[:, None, frame] - position)
        variance = position_variance + noise**2
        total -= np.sum(error**2 / variance + np.log(2 * np.pi * variance), axis=(2, 3)) / 2

        position = position + modes @ (position_variance / variance * error)
        velocity = kept * velocity + covariance / variance * error
        velocity_variance = velocity_variance - covariance**2 / variance
        position_variance, covariance = (
            noise**2 / variance * old for old in (position_variance, covariance)
        )
    return total
