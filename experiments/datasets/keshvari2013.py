"""Whole-display change detection with orientations, where a change has any size."""

from pathlib import Path

import numpy as np
import pandas as pd

from bnp.data import Dataset

FILES = {
    "subjCell.mat": "f34a186121c635ac9120ce424d9b8af366e9a118084893a5413e0108f09feeba",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, with `delta` in degrees of orientation (period 180) and `rt` in seconds.

    `change` is the authors' flag. On 41 change trials the size drawn was zero, so that the two
    displays were the same: there `change` is 1 and `delta` is 0.
    """
    from scipy.io import loadmat

    people = loadmat(folder / "subjCell.mat", simplify_cells=True)["subjCell"]
    trials = [
        pd.DataFrame(
            {
                "participant": str(number),
                "trial": np.arange(1, len(person["response"]) + 1),
                "set_size": person["setsize"].astype(int),
                "change": person["change"].astype(int),
                # These are whole degrees, stored as radians with rounding errors.
                "delta": np.degrees(person["delta"]).round().astype(int),
                "response": person["response"].astype(int),
                "rt": person["RT"] / 1000,
            }
        )
        for number, person in enumerate(people, 1)
    ]
    return {"trials": pd.concat(trials, ignore_index=True)}


DATASET = Dataset(
    description=(
        "Change detection: 10 people, 18,000 whole-display trials with 2 to 8 orientations and "
        "changes of 0 to 90 degrees. For change-detection-precision and change-detection-slots."
    ),
    citation=(
        "Keshvari, van den Berg & Ma (2013), PLoS Computational Biology 9, e1002927. "
        "No licence stated."
    ),
    folder="keshvari2013_change_detection",
    url=(
        "https://raw.githubusercontent.com/WeiJiMaLab/change_detection/"
        "185dc2d4c67e63be77b8b55348738cefdf19a760/data/"
    ),
    files=FILES,
    read=read,
)
