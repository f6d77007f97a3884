"""Grey patterns that slide rightwards by one pixel a frame. Row 0 is the bottom of an image."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from bnp.animation import as_gif

SIZE, WAVELENGTH = 96, 20.0
# The normals of two contours, in degrees. On one side of the true motion, they average far from it.
ONE_SIDED, TWO_SIDED, OBLIQUE = (50.0, 70.0), (-30.0, 60.0), 45.0
_Y, _X = np.indices((SIZE, SIZE)) - (SIZE - 1) / 2

# From a shift in pixels to an image from −1 to 1.
Pattern = Callable[[float], np.ndarray]


def _across(normal: float, shift: float) -> np.ndarray:
    return (_X - shift) * np.cos(np.radians(normal)) + _Y * np.sin(np.radians(normal))


def _inside(margin: np.ndarray) -> np.ndarray:
    """A soft edge, which finite differences can follow."""
    return expit(margin / 0.8)


def gratings(normals: Sequence[float], window: np.ndarray | float = 1.0) -> Pattern:
    """The mean of sine gratings, behind a window that stays still."""

    def image(shift: float) -> np.ndarray:
        waves = [np.sin(2 * np.pi * _across(normal, shift) / WAVELENGTH) for normal in normals]
        return window * np.mean(waves, axis=0)

    return image


def circle() -> np.ndarray:
    """A round window."""
    return _inside(0.44 * SIZE - np.hypot(_X, _Y))


def slot(aspect: float) -> np.ndarray:
    """A rectangular window whose height over its width is `aspect`."""
    width, height = 0.44 * SIZE * np.minimum([1 / aspect, aspect], 1)
    return _inside(width - np.abs(_X)) * _inside(height - np.abs(_Y))


def rhombus(normals: tuple[float, float]) -> Pattern:
    """A bright rhombus whose sides have these normals, and whose long diagonal is 80 pixels."""
    half = np.radians(normals[1] - normals[0]) / 2
    reach = 40 * min(np.sin(half), np.cos(half))
    return lambda shift: np.prod([_inside(reach - abs(_across(n, shift))) for n in normals], axis=0)


def vector_average(normals: Sequence[float]) -> float:
    """The direction, in degrees, of the mean of the contours' normal velocities."""
    angles = np.radians(normals)
    return float(np.angle(np.mean(np.cos(angles) * np.exp(1j * angles)), deg=True))


def shown(pattern: Pattern, contrast: float, shift: float) -> np.ndarray:
    """Grey levels from 0 to 1."""
    return (1 + contrast * pattern(shift)) / 2


def sliding(displays: Sequence[tuple[Pattern, float]]) -> bytes:
    """A GIF of patterns side by side, each at its contrast, that go right and then back."""
    shifts = np.arange(-7, 7)
    frames = [
        np.hstack([np.pad(shown(*d, shift)[::-1], 3, constant_values=1) for d in displays])
        for shift in (*shifts, *-shifts)
    ]
    # Fewer greys make a far smaller file.
    return as_gif(np.round(np.array(frames) * 64).repeat(2, axis=1).repeat(2, axis=2) / 64)
