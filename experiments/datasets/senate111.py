"""Votes of the 111th US Senate, from Lake, Lawrence & Tenenbaum (2018)."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset


def _read(folder: Path) -> dict[str, pd.DataFrame]:
    votes = pd.read_csv(folder / "votes.csv").convert_dtypes()
    return {
        "trials": votes.rename(columns={"entity": "senator"}),
        "senators": pd.read_csv(folder / "senators.csv"),
    }


DATASET = Dataset(
    description=(
        "How 98 senators voted on 696 roll calls, with 3.5% missing, and which are Democrats. For "
        "bnp discover matrix."
    ),
    citation=(
        "Lake, Lawrence & Tenenbaum (2018). The source repository is MIT, which may not cover "
        "these data."
    ),
    folder="senate111",
    url=None,
    originals="https://github.com/brendenlake/structural-sparsity",
    files={
        "votes.csv": "ecd8f6580a075ca8e73fe917ed64096ed716662d07cc80dbfcd1ac586ec49e07",
        "senators.csv": "8ebbe30c5762b6d5906f4aa4689c9358358169c91f1a140eaf906bb7ec950185",
    },
    read=_read,
)
