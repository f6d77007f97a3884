"""Children and adults search grids whose rewards are spatially correlated."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset
from memory.exploration.options import Options

FILES = {"B1Fulldata.csv": "904acfdbd3ca8e79fd5d6119511b16ce87db669f855f1e71255145df301d7532"}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, in which trial 0 of each round is the tile that was shown."""
    published = pd.read_csv(folder / "B1Fulldata.csv", dtype={"id": str})
    names = {"id": "participant", "z": "reward", "cond": "condition", "agegroup": "age_group"}
    order = ["participant", "round", "trial", "x", "y", "reward", "condition", "age", "age_group"]
    return {"trials": published.rename(columns=names)[order], "options": Options.grid(8).table}


DATASET = Dataset(
    description=(
        "Search: 110 children and 50 adults make 25 choices in each of 8 rounds on smooth or rough "
        "grids of 8 by 8 tiles. For gp-ucb and bmt-ucb."
    ),
    citation=(
        "Schulz, Wu, Ruggeri & Meder (2019), Psychological Science, doi 10.1177/0956797619863663. "
        "No licence stated."
    ),
    folder="schulz2019_grid",
    url=(
        "https://raw.githubusercontent.com/ericschulz/kwg/"
        "912d1a4f037418792174e51b8d527f86cfdb55c0/B_Data/"
    ),
    files=FILES,
    read=read,
)
