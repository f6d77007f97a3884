"""A display of moving dots: where each is in each frame, and how it moves to the next."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError, unknown
from bnp.io.cells import read_column
from bnp.io.schema import Column
from bnp.io.sheet import Sheet, open_sheet

MOST_DOTS, MOST_POSITIONS = 1_000, 5_000_000
AXES = ("x", "y", "z")
COLUMNS = (
    Column("frame", "a frame's number, or its time as a number"),
    Column("dot", "which dot", "label"),
    Column("x", "the position", may_be_empty=True),
    *(Column(axis, required=False, may_be_empty=True) for axis in AXES[1:]),
)
_LONGEST_INTERVAL = 3.0


@dataclass(frozen=True)
class Scene:
    """Trajectories. NaN stands where a dot is not shown, or has no step to the next frame.

    Attributes:
        frames: Each frame's number or time, in order.
        names: Each dot's label.
        positions: The shape is (frame, dot, axis).
        velocities: Displacements in the usual interval between frames, with one frame fewer.
        period: The circumference, if the one axis runs round a circle.
    """

    frames: np.ndarray
    names: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    period: float | None
    notes: list[str]

    @property
    def moving(self) -> np.ndarray:
        """Which dots have a velocity in each frame but the last."""
        return ~np.isnan(self.velocities[..., 0])

    @property
    def places(self) -> np.ndarray:
        """Positions in a space with straight distances: a circle lies in the plane."""
        return self.positions if self.period is None else on_circle(self.positions, self.period)

    @property
    def mean_squared_displacement(self) -> float:
        """The mean of ‖v‖² over dots and frames."""
        return float(np.mean(np.sum(self.velocities[self.moving] ** 2, axis=-1)))

    @property
    def spread(self) -> float:
        """The root mean square distance of all positions from their centre."""
        return float(np.sqrt(np.nanvar(self.places, axis=(0, 1)).sum()))


def on_circle(positions: np.ndarray, period: float) -> np.ndarray:
    """Positions (..., 1) along a circle of that circumference, as points (..., 2) in the plane."""
    angles = 2 * np.pi * positions / period
    return period / (2 * np.pi) * np.concatenate([np.cos(angles), np.sin(angles)], axis=-1)


def relative_intervals(frames: np.ndarray) -> np.ndarray:
    """The time from each frame to the next, in units of the median."""
    return np.diff(frames) / np.quantile(np.diff(frames), 0.5, method="lower")


def read_scene(
    trajectories: Any,
    columns: Mapping[str, str] | None = None,
    period: float | None = None,
    jump: float | None = 8.0,
) -> Scene:
    """Check trajectories, and take their velocities.

    Args:
        trajectories: A file or DataFrame with the columns `frame`, `dot`, `x` and, as needed, `y`
            and `z`; or an array (frame, dot, axis), with NaN where a dot is not shown.
        columns: Your own column names by role.
        period: The circumference, for dots on a circle.
        jump: A lone step this many times the usual length is a dot vanishing and reappearing.
    """
    if not isinstance(trajectories, pd.DataFrame | str | os.PathLike):
        trajectories = _as_table(trajectories)
    frames, names, positions, source = _read(trajectories, dict(columns or {}))
    if period is not None and positions.shape[-1] > 1:
        raise InputError(f"{source}: with a period, give the angle as x, and no other axis.")
    if period is not None and np.nanmax(positions) - np.nanmin(positions) > 1.001 * period:
        raise InputError(
            f"{source}: x spans more than the period, {period:g}. Give the period in x's units, "
            "and take x modulo the period."
        )
    if len(frames) < 2:
        raise InputError(f"{source} has one frame. Motion needs at least two.")
    steps, intervals = np.diff(positions, axis=0), relative_intervals(frames)
    if period is not None:
        steps = (steps + period / 2) % period - period / 2
    velocities, notes = steps / intervals[:, None, None], []
    if (breaks := intervals > _LONGEST_INTERVAL).any():
        velocities[breaks] = np.nan
        notes.append(
            f"No motion was taken across {breaks.sum():,} of {len(breaks):,} intervals between "
            f"frames, which are over {_LONGEST_INTERVAL:g} times the usual."
        )
    if np.isnan(velocities).all():
        raise InputError(
            f"{source}: no dot is in two frames running. Dots seen together must have the same "
            "frame, and a dot must keep its label."
        )
    if jump is not None and (jumps := _jumps(velocities, jump)).any():
        velocities[jumps] = np.nan
        notes.append(
            f"Lone steps of over {jump:g} times the usual length ({jumps.sum():,} in all) were "
            "taken as a dot vanishing and reappearing. To count them as motion, set jump=none."
        )
    if not np.nanmax(np.abs(velocities)) > 0:
        raise InputError(f"{source}: no dot moves.")
    return Scene(frames, names, positions, velocities, period, notes)


def _as_table(array: Any) -> pd.DataFrame:
    expected = "An array of trajectories must hold numbers, in the shape (frame, dot, 1 to 3 axes)"
    try:
        positions = np.asarray(array, float)
    except (TypeError, ValueError):
        raise InputError(f"{expected}.") from None
    if positions.ndim != 3 or not 1 <= positions.shape[2] <= len(AXES):
        raise InputError(f"{expected}, not {positions.shape}.")
    frame, dot = np.indices(positions.shape[:2]).reshape(2, -1)
    by_axis = {name: p.ravel() for name, p in zip(AXES, np.moveaxis(positions, 2, 0), strict=False)}
    return pd.DataFrame({"frame": frame, "dot": dot, **by_axis})


def _read(source: Any, renamed: dict[str, str]) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    for role in renamed.keys() - {column.name for column in COLUMNS}:
        raise unknown("column role", role, [column.name for column in COLUMNS])
    sheet = open_sheet(source, "trajectories", COLUMNS, renamed)
    if (times := sheet.cells["frame"]).dtype.kind in "mM":
        seconds = (times - times.min()).dt.total_seconds()
        sheet = replace(sheet, cells=sheet.cells.assign(frame=seconds))
    read = {c.name: read_column(sheet, c.name, c) for c in COLUMNS if c.name in sheet.headers}
    table = pd.DataFrame(read)
    table["frame"], table["dot"] = _merged(table["frame"]), table["dot"].str.normalize("NFC")
    _check_spellings(sheet, table)
    points = table[[axis for axis in AXES if axis in table and table[axis].notna().any()] or ["x"]]
    _check_axes(sheet, points)
    if (again := table.duplicated(["frame", "dot"])).any():
        raise sheet.error(
            again.idxmax(),
            "dot",
            "this dot already has a row in this frame. A file must hold one display.",
        )
    frame, frames = pd.factorize(table["frame"], sort=True)
    names = pd.Series(table["dot"].unique())
    if (numbers := pd.to_numeric(names, errors="coerce")).notna().all():
        names = names[np.argsort(numbers.to_numpy(), kind="stable")]
    if len(names) > MOST_DOTS or len(names) * len(frames) > MOST_POSITIONS:
        raise InputError(
            f"{sheet.source} has {len(names):,} dots and {len(frames):,} frames. The limits are "
            f"{MOST_DOTS:,} dots, and {MOST_POSITIONS:,} for dots times frames."
        )
    positions = np.full((len(frames), len(names), points.shape[1]), np.nan)
    positions[frame, pd.Index(names).get_indexer(table["dot"])] = points
    return frames.to_numpy(float), names.to_numpy(str), positions, sheet.source


def _merged(times: pd.Series) -> np.ndarray:
    """With times that differ only by rounding made equal."""
    distinct, which = np.unique(times, return_inverse=True)
    gaps = np.diff(distinct)
    opens = np.r_[True, gaps > 1e-6 * np.quantile(gaps, 0.9)] if len(gaps) else np.ones(1, bool)
    return distinct[opens][np.cumsum(opens) - 1][which]


def _check_spellings(sheet: Sheet, table: pd.DataFrame) -> None:
    """Labels that differ only in letter case, and are never seen together, are one dot mistyped."""
    plain = table["dot"].str.casefold()
    together = pd.DataFrame({"frame": table["frame"], "dot": plain}).duplicated()
    distinct = table["dot"].drop_duplicates()
    twins = plain[distinct.index].duplicated() & ~plain[distinct.index].isin(plain[together])
    if twins.any():
        problem = "differs from another label only in letter case. Spell them alike, or apart."
        raise sheet.error(twins.idxmax(), "dot", f"{distinct[twins.idxmax()]!r} {problem}")


def _check_axes(sheet: Sheet, points: pd.DataFrame) -> None:
    empty = points.isna()
    if (partly := empty.any(axis=1) & ~empty.all(axis=1)).any():
        row = partly.idxmax()
        problem = "this is empty, but another axis is not. Fill it in, or empty them all."
        raise sheet.error(row, empty.loc[row].idxmax(), problem)
    if "y" not in sheet.headers:
        # Reading x alone would parse another display than the user's.
        x = sheet.headers["x"].casefold()
        twins = {x[:i] + "y" + x[i + 1 :] for i, letter in enumerate(x) if letter == "x"}
        for header in sorted(sheet.unread):
            if header.casefold() in twins or header.casefold().startswith("y"):
                raise InputError(
                    f"{sheet.source}: column {header!r} looks like a second axis. Say --column "
                    f"y={header}, or remove it if the motion is along x alone."
                )


def _jumps(velocities: np.ndarray, factor: float) -> np.ndarray:
    """Steps far longer than the dot's usual and the display's, if they stand alone or if the next
    undoes them, as when a tracker writes 0, 0 for a lost marker."""
    lengths = pd.DataFrame(np.linalg.norm(velocities, axis=-1))
    usual = np.fmax(lengths.median(), lengths.stack().median()).to_numpy()
    long = (lengths > factor * usual).to_numpy() & (usual > 0)
    jumps = long & (lengths > factor / 2 * np.fmax(lengths.shift(1), lengths.shift(-1))).to_numpy()
    left = np.linalg.norm(velocities[:-1] + velocities[1:], axis=-1)
    undone = long[:-1] & long[1:] & (left < lengths.to_numpy()[1:] / 2)
    return jumps | np.pad(undone, [(0, 1), (0, 0)]) | np.pad(undone, [(1, 0), (0, 0)])
