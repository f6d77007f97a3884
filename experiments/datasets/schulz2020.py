"""Forty compositional and spectral patterns, and people's redrawings of them from memory."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bnp.data import Dataset

FILES = {
    "function-communication-exp-2-export.json": (
        "9ac0d78dd00dd91e87dc17d1f8f68e5a60a5a83acf47d3c58309c07473b19747"
    ),
    "list.csv": "32f155a5f65879e26f7a39d453722828d61a77631c69a32997f734f795deb8ee",
}

_HEIGHT = 9  # The top of the canvas, in the patterns' units.
_FIRST_COMPOSITIONAL = 20


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials` (one row a point, in the order drawn), `displays`, and each kind in `patterns`."""
    heights = pd.read_csv(folder / "list.csv", index_col=0).rename(columns=int)
    wide = heights.rename(index=str).rename_axis(index="display", columns="x")
    displays = pd.DataFrame({"y": wide.stack()}).reset_index()
    kind = np.where(heights.index >= _FIRST_COMPOSITIONAL, "compositional", "spectral")
    patterns = pd.DataFrame({"display": heights.index.astype(str), "kind": kind})

    people = json.loads((folder / "function-communication-exp-2-export.json").read_bytes())
    points = [
        (str(number), drawing, str(response["shownDescription"]["plot_number"]), x, y * _HEIGHT)
        for number, person in enumerate(people.values(), 1)
        for drawing, response in enumerate(person["responses"], 1)
        for x, y in response["datapoints"][2:]  # After a header and a dummy point.
    ]
    trials = pd.DataFrame(points, columns=["participant", "drawing", "display", "x", "response"])
    return {"trials": trials, "displays": displays, "patterns": patterns}


def redrawing_errors(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The `error` of each drawing, with its `participant` and `display`.

    It is the mean absolute distance from the pattern, as a share of the canvas's height. The
    drawing is interpolated linearly to the pattern's x and held level beyond its ends; points
    drawn at the same x are averaged.
    """
    patterns = {str(display): dots for display, dots in tables["displays"].groupby("display")}
    drawings = tables["trials"].groupby(["participant", "drawing", "display"], sort=False)
    errors = []
    for (participant, _, display), points in drawings:
        pattern, drawn = patterns[str(display)], points.groupby("x")["response"].mean()
        distance = np.abs(np.interp(pattern["x"], drawn.index, drawn) - pattern["y"])
        errors.append((participant, display, distance.mean() / _HEIGHT))
    return pd.DataFrame(errors, columns=["participant", "display", "error"])


DATASET = Dataset(
    description=(
        "Memory for patterns: 20 compositional and 20 spectral curves of 101 points, and 304 "
        "redrawings of 31 of them from memory by 51 people."
    ),
    citation=(
        "Schulz, Quiroga & Gershman (2020), Communicating compositional patterns, Open Mind. "
        "No licence stated."
    ),
    folder="schulz2020_patterns",
    url=(
        "https://raw.githubusercontent.com/ericschulz/function_communication/"
        "04f9411c4ae7351aa83bec5471ef20d47f0f31d9/data/"
    ),
    files=FILES,
    read=read,
)
