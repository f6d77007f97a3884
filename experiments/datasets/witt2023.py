"""Groups of four search similar grids, and see one another's choices and rewards."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset
from memory.exploration.options import Options

FILES = {"trials.csv": "1c9ca7da6b93f65f6e20d450b4221bd3a3b24676f52e26bd67719be270e0c03d"}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`. One that the computer chose is `forced`."""
    rows = pd.read_csv(folder / "trials.csv")
    trials = rows.assign(
        participant=rows["group"].astype(str) + "-" + rows["agent"].astype(str),
        x=rows["arm"] % 11,
        y=rows["arm"] // 11,
        forced=rows["is_random"],
    )
    return {
        "trials": trials[["participant", "group", "round", "trial", "x", "y", "reward", "forced"]],
        "options": Options.grid(11).table,
    }


DATASET = Dataset(
    description=(
        "Social search: the authors' teaching sample of 3 groups of 4, with 14 choices in each of "
        "8 rounds on grids of 11 by 11 tiles. For gp-ucb with social=true."
    ),
    citation="Witt, Toyokawa, Lala, Gaissmaier & Wu (2023), PsyArXiv c3fuq. No licence stated.",
    folder="witt2023_social",
    url=None,
    originals="https://github.com/AlexandraWitt/socialGeneralization_COSMOS",
    files=FILES,
    read=read,
)
