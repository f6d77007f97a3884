"""The displays of Gershman, Tenenbaum & Jäkel (2016), as positions (frame, dot, axis)."""

import numpy as np

# Where the dots start, and where they end.
_FEW_DOTS: dict[str, list[list[tuple[float, float]]]] = {
    "three dots": [[(0, 0), (0, 0.25), (0, 1)], [(1, 0), (1, 0.75), (1, 1)]],
    "smaller slant": [[(0, 0), (0, 0.4), (0, 1)], [(1, 0), (1, 0.6), (1, 1)]],
    "one flanker": [[(0, 0), (0, 0.25)], [(1, 0), (1, 0.75)]],
    "two dots": [[(0, 1), (1, 0)], [(0, 0), (0, 0)]],
    "two dots, far apart": [[(0, 2), (2, 0)], [(0, 1), (1, 0)]],
    "third dot": [[(0, 1), (1, 0), (1.5, 0.5)], [(0, 0.5), (0.5, 0), (1.5, 1)]],
    "third dot, adjacent": [[(0, 1), (0.8, 0), (1, 0.2)], [(0, 0), (0, 0), (1, 1)]],
}
FEW_DOTS = {name: np.array(places, float) for name, places in _FEW_DOTS.items()}
WHEELS = {"rim alone": (1.0,), "rim and hub": (1.0, 0.0), "off-centre hub": (1.0, 0.25)}
WHEEL_STEP = np.pi / 4
SHEET_DOTS, BACKGROUND_DOTS = 10, 20


def wheel(radii: tuple[float, ...], fineness: int = 1) -> np.ndarray:
    """Lights on one spoke of a rolling unit wheel, with `fineness` frames to each of 19 steps."""
    turned = WHEEL_STEP * np.linspace(0, 19, 19 * fineness + 1)[:, None]
    return np.stack([turned + np.sin(turned) * radii, np.cos(turned) * radii], axis=-1)


def two_sheets(starts: np.ndarray, degrees: float) -> np.ndarray:
    """One step of 0.2: along x for the first half of the dots, and at an angle for the rest."""
    angles = np.radians(np.repeat([0, degrees], len(starts) // 2))
    return np.stack([starts, starts + 0.2 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)])


def speed_gradient(heights: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """One step of a background that is faster to the right, and then two targets of one speed."""
    x, speeds, beside = np.linspace(0, 5, len(heights)), np.linspace(1, 3, len(heights)), [4, 14]
    starts = np.c_[np.r_[x, x[beside] + jitter], np.r_[heights, 1, 1]]
    steps = np.outer(np.r_[speeds, [speeds[beside].mean()] * 2], [1, 0])
    return np.stack([starts, starts + steps])


def to_and_fro(display: np.ndarray) -> np.ndarray:
    """A display of two frames as a smooth loop, for the eye only."""
    share = (1 - np.cos(np.linspace(0, 2 * np.pi, 32, endpoint=False))) / 2
    return display[0] + share[:, None, None] * (display[1] - display[0])


def drifting(display: np.ndarray) -> np.ndarray:
    """A display of two frames continued in the unit square, which dots re-enter; for the eye."""
    steps = np.linspace(0, 5, 40, endpoint=False)
    return (display[0] + steps[:, None, None] * (display[1] - display[0])) % 1
