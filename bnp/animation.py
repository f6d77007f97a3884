"""Moving stimuli as looping GIFs, which a result can hold and a report can show."""

import io
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import xarray as xr
from PIL import Image, ImageDraw

from bnp.style import INK

_WIDTH, _HEIGHT, _MARGIN, _FINE = 900, 260, 16, 2
_MOST_FRAMES, _FEWEST_FRAMES, _MILLISECONDS = 120, 24, 50


class Animation(NamedTuple):
    """A moving picture. A notebook shows it."""

    title: str
    caption: str
    gif: bytes

    def group(self) -> xr.Dataset:
        """As a group of a result, to stand under `animations/NUMBER`."""
        gif = {"gif": ("byte", np.frombuffer(self.gif, np.uint8))}
        return xr.Dataset(gif, attrs={"title": self.title, "caption": self.caption})

    def _repr_html_(self) -> str:
        from base64 import b64encode

        return f'<img src="data:image/gif;base64,{b64encode(self.gif).decode()}">'


def as_gif(frames: Sequence[Image.Image] | np.ndarray) -> bytes:
    """From images, or grey levels from 0 to 1 of the shape (frame, row, column), at 20 a second."""
    if isinstance(frames, np.ndarray):
        frames = [Image.fromarray(f) for f in (255 * frames.clip(0, 1)).astype(np.uint8)]
    file = io.BytesIO()
    first, *rest = frames
    first.save(file, "GIF", save_all=True, append_images=rest, duration=_MILLISECONDS, loop=0)
    return file.getvalue()


def moving_dots(
    displays: Sequence[np.ndarray], colours: Sequence[Sequence[str] | None] | None = None
) -> bytes:
    """A GIF of displays side by side, each on its own scale and stretched to one length of time.

    Args:
        displays: Positions of the shape (frame, dot, 2), with NaN where a dot is not shown.
        colours: For each display, one for each dot, or None for black.
    """
    count = int(np.clip(max(map(len, displays)), _FEWEST_FRAMES, _MOST_FRAMES))
    width = _WIDTH // len(displays)
    placed = [_placed(_resampled(display, count), width) for display in displays]
    images = []
    for frame in range(count):
        # Drawn large and then reduced, which smooths the edges.
        image = Image.new("RGB", (_WIDTH * _FINE, _HEIGHT * _FINE), "white")
        pen = ImageDraw.Draw(image)
        for number, (places, own) in enumerate(zip_longest(placed, colours or [])):
            left, radius = number * width, 5 if places.shape[1] <= 30 else 3
            box = np.array([left + 3, 3, left + width - 3, _HEIGHT - 3]) * _FINE - (0, 0, 1, 1)
            pen.rectangle(box.tolist(), outline="#e1e5ea", width=_FINE)
            for dot in np.flatnonzero(~np.isnan(places[frame, :, 0])).tolist():
                centre = (places[frame, dot] + (left, 0)) * _FINE
                pen.circle(centre.tolist(), radius * _FINE, own[dot] if own else INK)
        images.append(image.reduce(_FINE).quantize(64, Image.Quantize.FASTOCTREE))
    return as_gif(images)


def _resampled(positions: np.ndarray, count: int) -> np.ndarray:
    times = np.linspace(0, len(positions) - 1, count)
    before, after = (positions[side(times).astype(int)] for side in (np.floor, np.ceil))
    if len(positions) >= _FEWEST_FRAMES:
        return before
    return before + (times % 1)[:, None, None] * (after - before)


def _placed(positions: np.ndarray, width: int) -> np.ndarray:
    """In pixels, centred in a cell, with y up."""
    low, high = np.nanmin(positions, axis=(0, 1)), np.nanmax(positions, axis=(0, 1))
    cell = np.array([width, _HEIGHT])
    unit = ((high - low) / (cell - 2 * _MARGIN)).max() or 1.0
    return cell / 2 + (positions - (low + high) / 2) / unit * (1, -1)
