"""A point-light walker from forward kinematics: metres, with x forward, y up and z to its right.

The joint angles are smooth curves through round figures typical of adult walking. They are our
own approximation, and not a recording.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline

# Degrees forward of hanging straight down, by percent of the cycle from that leg's heel strike.
_THIGH = {0: 22, 12: 20, 30: 1, 52: -19, 62: -8, 75: 15, 87: 25}
_UPPER_ARM = {0: -20, 25: -6, 50: 8, 75: -6}
# Degrees of flexion, and for the foot, of the toes above the horizontal.
_KNEE = {0: 4, 14: 18, 28: 11, 40: 5, 50: 12, 60: 37, 72: 62, 85: 36, 95: 7}
_ELBOW = {0: 18, 25: 27, 52: 45, 75: 29}
_FOOT = {0: 18, 9: 2, 18: 0, 28: -1, 38: -4, 50: -20, 63: -62, 75: -40, 87: -3, 96: 17}
_TWIST = np.radians(4)
_HEEL, _BALL = (-0.06, -0.07), (0.14, -0.07)
_FINE, _HARMONICS = 400, 6

_JOINTS = {"trunk": ("shoulder", "hip"), "arm": ("elbow", "wrist"), "leg": ("knee", "ankle")}
_ENDS = {"arm": ("hand",), "leg": ("toe",)}
_MIDDLES = {"arm": ("upper arm", "forearm"), "leg": ("thigh", "shank")}
_SIDES = {"left": -1, "right": 1}
MARKER_SETS = {
    "joints": (_JOINTS,),
    "extremities": (_JOINTS, _ENDS),
    "segments": (_JOINTS, _ENDS, _MIDDLES),
}
BONES = (
    *(
        (f"{side} {upper}", f"{side} {lower}")
        for side in _SIDES
        for chain in (("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "toe"))
        for upper, lower in pairwise(chain)
    ),
    ("left shoulder", "right shoulder"),
    ("left hip", "right hip"),
)


def limbs_of(markers: str = "joints") -> dict[str, str]:
    """Each marker of a set, with its true limb. Shoulders and hips belong to the trunk."""
    return {"head": "trunk"} | {
        f"{side} {name}": limb if limb == "trunk" else f"{side} {limb}"
        for limb in _JOINTS
        for side in _SIDES
        for part in MARKER_SETS[markers]
        for name in part.get(limb, ())
    }


def body(cycles: np.ndarray, arm_lag: float = 0.0) -> dict[str, np.ndarray]:
    """Every landmark's positions (time, 3), at times in gait cycles from a right heel strike."""
    pelvis = _pelvis(cycles)
    return {name: pelvis + place for name, place in _pose(cycles, arm_lag).items()}


def walker(
    markers: str = "joints",
    frames: int = 32,
    cycles: int = 1,
    view: float | None = 0.0,
    in_place: bool = False,
    arm_lag: float = 0.0,
) -> np.ndarray:
    """Positions (frame, marker, axis), in the order of `limbs_of`.

    Args:
        markers: One of `MARKER_SETS`.
        frames: In each gait cycle, of about 1.1 s.
        cycles: How many are shown.
        view: The camera's degrees from side-on towards head-on, or None for all three axes.
        in_place: Whether it walks as on a treadmill.
        arm_lag: The share of a cycle by which the arms swing late, as no one's do.
    """
    landmarks = body(np.arange(frames * cycles + 1) / frames, arm_lag)
    points = np.stack([landmarks[name] for name in limbs_of(markers)], axis=1)
    if in_place:
        points -= np.linspace(0, points[-1] - points[0], len(points))
    if view is None:
        return points
    turn = np.radians(view)
    return points @ np.array([[np.cos(turn), 0], [0, 1], [-np.sin(turn), 0]])


def _angle(degrees: Mapping[int, int], phase: np.ndarray) -> np.ndarray:
    curve = CubicSpline([*degrees, 100], [*degrees.values(), degrees[0]], bc_type="periodic")
    return np.radians(curve(100 * phase))


def _turned(offset: tuple[float, float], angle: np.ndarray) -> np.ndarray:
    """An offset (forward, up), rotated in the plane of walking."""
    point = complex(*offset) * np.exp(1j * angle)
    return np.stack([point.real, point.imag, 0 * angle], axis=-1)


def _pose(cycles: np.ndarray, arm_lag: float = 0.0) -> dict[str, np.ndarray]:
    """Landmarks relative to the middle of the pelvis."""
    # The pelvis turns with the leading leg, and the shoulders against it.
    twist = _TWIST * np.cos(2 * np.pi * cycles)
    across = np.stack([np.sin(twist), 0 * twist, np.cos(twist)], axis=-1)
    pose = {"head": np.tile([0.03, 0.72, 0], (len(cycles), 1))}
    for side, sign in _SIDES.items():
        phase = cycles + (side == "left") / 2
        thigh, foot = _angle(_THIGH, phase), _angle(_FOOT, phase)
        arm = _angle(_UPPER_ARM, phase - arm_lag)
        shank, forearm = thigh - _angle(_KNEE, phase), arm + _angle(_ELBOW, phase - arm_lag)
        hip, shoulder = 0.1 * sign * across, (0, 0.5, 0) + 0.19 * sign * across * (-1, 1, 1)
        knee, elbow = hip + _turned((0, -0.43), thigh), shoulder + _turned((0, -0.31), arm)
        ankle, wrist = knee + _turned((0, -0.43), shank), elbow + _turned((0, -0.26), forearm)
        own = {
            "hip": hip,
            "thigh": (hip + knee) / 2,
            "knee": knee,
            "shank": (knee + ankle) / 2,
            "ankle": ankle,
            "heel": ankle + _turned(_HEEL, foot),
            "toe": ankle + _turned(_BALL, foot),
            "shoulder": shoulder,
            "upper arm": (shoulder + elbow) / 2,
            "elbow": elbow,
            "forearm": (elbow + wrist) / 2,
            "wrist": wrist,
            "hand": wrist + _turned((0, -0.09), forearm),
        }
        pose |= {f"{side} {name}": place for name, place in own.items()}
    return pose


def _pelvis(cycles: np.ndarray) -> np.ndarray:
    """The path that keeps still whatever bears the weight: a heel, and then that foot's toe."""
    edges = np.linspace(0, 1, _FINE + 1)
    pose, middles = _pose(edges), (edges[1:] + edges[:-1]) / 2
    steps = np.zeros((_FINE, 3))
    for side in _SIDES:
        phase = (middles + (side == "left") / 2) % 1
        load = np.interp(phase, [0, 0.1, 0.5, 0.6], [0, 1, 1, 0])
        on_toe = np.interp(phase, [0.15, 0.3], [0, 1])
        for name, share in (("heel", 1 - on_toe), ("toe", on_toe)):
            steps -= (load * share)[:, None] * np.diff(pose[f"{side} {name}"], axis=0)
    # A few harmonics smooth the change of feet. Only the forward drift is kept: the floor is level.
    spectrum = np.fft.rfft(np.cumsum(steps - steps.mean(axis=0), axis=0), axis=0) / _FINE
    orders = np.arange(1, _HARMONICS + 1)
    waves = np.exp(2j * np.pi * np.outer(cycles - 1 / _FINE, orders))
    drift = np.outer(cycles, [steps[:, 0].sum(), 0, 0])
    return (0, 0.91, 0) + drift + 2 * (waves @ spectrum[orders]).real
