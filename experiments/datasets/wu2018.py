"""Five adults search large grids, with a short and a long horizon."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset
from memory.exploration.options import Options

FILES = {"trials.csv": "0fb726011ec6001e46e39dd7c86c9964d1333855bd16ca3fc6bb6e4c21bc9bf1"}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, in which trial 0 of each round is the tile that was shown."""
    rows = pd.read_csv(folder / "trials.csv", dtype={"id": str})
    rows = rows.rename(columns={"id": "participant", "z": "reward", "environment": "condition"})
    kept = ["participant", "round", "trial", "x", "y", "reward", "condition", "goal", "horizon"]
    return {"trials": rows[kept], "options": Options.grid(11).table}


DATASET = Dataset(
    description=(
        "Search: 5 of the study's 80 adults make 20 or 40 choices in each of 8 rounds on grids of "
        "11 by 11 tiles. For gp-ucb and bmt-ucb."
    ),
    citation=(
        "Wu, Schulz, Speekenbrink, Nelson & Meder (2018), Nature Human Behaviour 2, 915-924; "
        "experiment 2. MIT licence."
    ),
    folder="wu2018_grid",
    url=None,
    originals="https://github.com/charleywu/gridsearch",
    files=FILES,
    read=read,
)
