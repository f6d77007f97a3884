"""Curves that people drew through scatterplots."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "function_estimation_responses.dat": (
        "5dc83cd8e667812bacdd6b49001ecc68136abe9e54f469799cae62403bf6042a"
    ),
    "function_estimation_stimuli.dat": (
        "bba97809992f3be010163dced612644d2ddad588aa2a3743fbd16d6519ed1ea2"
    ),
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials` (one row a drawn point) and `displays`.

    The files pad every drawing to 40 points with copies of its ends. Those are dropped, since they
    are no further responses.
    """
    keys, labels = ["participant", "display"], {"participant": str, "display": str}
    drawn, shown = (
        pd.read_csv(folder / file, names=[*keys, "x", *columns], dtype=labels)
        for file, columns in zip(
            FILES, (["response"], ["y", "dots", "zoom", "degree"]), strict=True
        )
    )
    shown = shown[
        shown["participant"] == shown.groupby("display")["participant"].transform("first")
    ]
    shown = shown.assign(zoom=shown["zoom"].map({1: "in", 2: "out"}))
    conditions = shown[["display", "dots", "zoom", "degree"]].drop_duplicates()
    trials = drawn.drop_duplicates([*keys, "x"]).merge(conditions, on="display")
    trials.insert(1, "drawing", trials["display"])
    return {"trials": trials, "displays": shown[["display", "x", "y"]].reset_index(drop=True)}


DATASET = Dataset(
    description=(
        "Function estimation: 4,021 curves drawn by 169 people through 24 scatterplots of 6 or 24 "
        "dots. For function-drawing."
    ),
    citation="Little, Shiffrin & Laham (2024), Memory & Cognition. No licence stated.",
    folder="little2022_function_estimation",
    url=(
        "https://raw.githubusercontent.com/knowlabUnimelb/FUNCTION_ESTIMATION/"
        "f1f95622d9b446c8aff6d0e5f8df84b1780e9acd/"
    ),
    files=FILES,
    read=read,
)
