"""Extrapolation after training on bars, or on scatterplots with or without the earlier points."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, with heights that run upward in every presentation.

    The function spans 0.25 to 0.75, the middle half of the screen as in León-Villagrá's thesis.
    `y` is the feedback and `truth` the function. Training answers had to be corrected until they
    were right, so they are no predictions, and are left empty.
    """
    raw = pd.read_csv(folder / "trials.csv", dtype={"participant": str})
    targets = raw.groupby("participant")["target_px"]
    low, high = targets.transform("min"), targets.transform("max")
    upward = (raw["presentation"] == "bar") * 2 - 1
    truth, response = (
        0.5 + upward * (raw[column] - (low + high) / 2) / (2 * (high - low))
        for column in ("target_px", "response_px")
    )
    training = raw["phase"] == "train"
    trials = raw[["participant", "presentation", "function", "phase", "x"]].assign(
        trial=raw["x"], truth=truth, y=truth.where(training), response=response.mask(training)
    )
    return {"trials": trials}


DATASET = Dataset(
    description=(
        "Data availability: 106 people learn 40 points of a linear, quadratic or periodic function "
        "and extrapolate 40 more. For function-prediction."
    ),
    citation=(
        "Irina Preda's MSc experiment, with the design of León-Villagrá, Preda & Lucas (2018), "
        "Data availability and function extrapolation, but perhaps not its sample. No licence "
        "stated."
    ),
    folder="preda2017_data_availability",
    url=None,
    files={"trials.csv": "cb225338d5d1cf6f0bb0e368868452474524e50ff4efb6b5414f422b79ac3d7a"},
    read=read,
    originals="github.com/zero-point/FunctionLearning at 3884297c2cef39abc39e3a1cb93090f452a61564",
)
