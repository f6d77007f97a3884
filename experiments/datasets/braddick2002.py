"""The perceived angle between two transparent motions, digitised from a published figure."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "repulsion.csv": "7d650c2ac4c078e4f73c706d39956006dd89c977f4e829e552bad4e32813060f",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, with one row for each opening angle. A positive bias is repulsion."""
    return {"trials": pd.read_csv(folder / "repulsion.csv")}


DATASET = Dataset(
    description=(
        "Motion repulsion: the mean bias in the perceived angle between two transparent "
        "motions, at 12 angles. For the study transparent-motion."
    ),
    citation=(
        "Braddick et al. (2002), figure 3C, as digitised by Bill for Bill, Gershman & "
        "Drugowitsch (2022). BSD 3-clause licence."
    ),
    folder="braddick_2002",
    url=None,
    originals="the digitised figure in https://github.com/DrugowitschLab/structure-in-motion",
    files=FILES,
    read=read,
)
