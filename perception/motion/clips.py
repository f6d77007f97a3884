"""Many displays of moving dots in one side table, read into batches of equal length."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.io.schema import Column, Table
from perception.motion.scene import AXES, COLUMNS, MOST_POSITIONS

TRAJECTORIES = Table(
    "trajectories",
    (
        Column("display", "the display's id", "label"),
        *COLUMNS,
        Column("time", "the frame's time in seconds", required=False),
        Column("period", "the circumference in x's units; 0 on a line", required=False, minimum=0),
    ),
)
_POSITIONS_AT_ONCE = 100_000
_LEAP = 8.0


@dataclass(frozen=True)
class Clips:
    """Displays with the same number of frames.

    Attributes:
        names: Each display's id.
        times: The shape is (display, frame). They are the frames' numbers unless `in_seconds`.
        positions: The shape is (display, frame, dot, axis), with NaN where a dot is not shown.
        period: The circumference, if the one axis runs round a circle.
    """

    names: np.ndarray
    times: np.ndarray
    in_seconds: bool
    positions: np.ndarray
    period: float | None

    def wrapped(self, difference: np.ndarray) -> np.ndarray:
        """A difference of positions, taken the short way round a circle."""
        if self.period is None:
            return difference
        return difference - self.period * np.round(difference / self.period)

    @property
    def steps(self) -> np.ndarray:
        """Each dot's displacement to the next frame."""
        return self.wrapped(np.diff(self.positions, axis=1))


def refuse_displays(bad: np.ndarray, names: Any, problem: str) -> None:
    """Raise an `InputError` that names the first display, if any, where `bad` is true."""
    if bad.any():
        name = np.asarray(names, object)[bad.reshape(len(bad), -1).any(axis=1).argmax()]
        raise InputError(f"The trajectories table, display {name!r}: {problem}")


def read_clips(table: pd.DataFrame, dots: int, period: float | None) -> Iterator[Clips]:
    """Check a table read as `TRAJECTORIES`, and split it into batches.

    Args:
        dots: How many each display must have. They are ordered by their labels if those are all
            numbers, and otherwise as they first appear in the table.
        period: The user's setting, which may stand in for the table's column.
    """
    axes = [axis for axis in AXES if axis in table and table[axis].notna().any()] or ["x"]
    period = _period(table, len(axes), period)
    display, names = pd.factorize(table["display"])
    labels, distinct = pd.factorize(table["dot"])
    numbers = pd.to_numeric(distinct, errors="coerce").to_numpy(float)
    dot, counts = _ranks(display, labels if np.isnan(numbers).any() else numbers[labels])
    problem = f"the candidates are trees of {dots} dots, and this display has another number."
    refuse_displays(counts != dots, names, f"{problem} Give your own with --set candidates=...")
    frame, lengths = _ranks(display, table["frame"].to_numpy())
    refuse_displays(lengths < 2, names, "it has one frame. Motion needs at least two.")
    problem = f"dots times frames is over the limit of {MOST_POSITIONS:,}."
    refuse_displays(lengths * dots > MOST_POSITIONS, names, problem)

    first = np.cumsum(lengths) - lengths
    place = first[display] + frame
    clock = table["time" if "time" in table else "frame"].to_numpy()
    times, positions = np.empty(lengths.sum()), np.full((lengths.sum(), dots, len(axes)), np.nan)
    times[place], positions[place, dot] = clock, table[axes]
    empty = table[axes].isna().to_numpy()
    for bad, problem in (
        (pd.Index(place * dots + dot).duplicated(), "a dot has two rows in one frame."),
        (times[place] != clock, "the dots of one frame have different times."),
        (empty.any(axis=1) != empty.all(axis=1), "a position is empty on one axis, but not all."),
    ):
        refuse_displays(bad, table["display"], problem)

    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        size = max(_POSITIONS_AT_ONCE // (length * dots), 1)
        for batch in np.split(alike, range(size, len(alike), size)):
            rows = first[batch, None] + np.arange(length)
            ids = np.asarray(names[batch])
            yield _checked(Clips(ids, times[rows], "time" in table, positions[rows], period))


def circular_table(names: Any, times: np.ndarray, x: np.ndarray, period: float) -> pd.DataFrame:
    """The table for times (display, frame) and x (display, frame, dot). A period of 0 is a line."""
    display, frame, dot = np.indices(x.shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "display": np.asarray(names)[display],
            "frame": frame,
            "time": times[display, frame],
            "dot": dot + 1,
            "x": x.ravel(),
            "period": period,
        }
    )


def _ranks(display: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among its display's distinct values, and how many each display has."""
    ranks = pd.Series(values).groupby(display).rank(method="dense").astype(int)
    return ranks.to_numpy() - 1, ranks.groupby(display).max().to_numpy()


def _period(table: pd.DataFrame, axes: int, setting: float | None) -> float | None:
    stated = [] if setting is None else [setting]
    stated += list(table["period"].unique()) if "period" in table else []
    if not stated and axes == 1:
        raise InputError(
            "The trajectories table has one axis, which could be a line or a circle. Say --set "
            "period=0 for a line, or give the circumference in x's units, as in period=360. A "
            "column 'period' does the same. If there is a second axis, say --column y=NAME."
        )
    if stated and not np.allclose(stated, stated[0], rtol=1e-3, atol=0):
        raise InputError(
            f"The period is given as both {min(stated):g} and {max(stated):g}. The setting and "
            "every row of the trajectories table must agree."
        )
    if not any(stated):
        return None
    if axes > 1:
        raise InputError(
            f"The trajectories table has {axes} axes, so it cannot have a period. For dots on a "
            "circle, give the angle as x, and no other axis."
        )
    return float(stated[-1])


def _checked(clips: Clips) -> Clips:
    names, lengths = clips.names, np.linalg.norm(clips.steps, axis=-1)
    refuse_displays(np.diff(clips.times) <= 0, names, "the time must rise from frame to frame.")
    moving = lengths > 0
    refuse_displays(~moving.any(axis=(1, 2)), names, "no dot moves from one frame to the next.")
    extent = np.nanmax(clips.positions, axis=(1, 2)) - np.nanmin(clips.positions, axis=(1, 2))
    if clips.period is not None:
        refuse_displays(
            extent > 1.001 * clips.period,
            names,
            f"x spans more than the period, {clips.period:g}. Give the period in x's units, and "
            "take x modulo the period. For a line, the period is 0.",
        )
    # One such step would outweigh all the others in the evidence.
    usual = np.nanmedian(np.where(moving, lengths, np.nan), axis=(1, 2))
    across = (np.abs(clips.steps) > extent[:, None, None] / 2).any(axis=-1)
    refuse_displays(
        across & (lengths > _LEAP * usual[:, None, None]),
        names,
        "a dot leaps across the display in one frame. If it goes round a circle, give the right "
        "period. If it vanishes and reappears, leave its position empty for a frame.",
    )
    return clips
