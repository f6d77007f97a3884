"""Adults search grids in safe rounds, and in risky ones that a low reward ends (study 1)."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset
from memory.exploration.options import Options

FILES = {"trials.csv": "61aa19073e6bfd64cfc9cce62ea1f904a83df7dcedae14bd31701c3973dda16a"}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`. Risky rounds ended at a reward of 50 or less, so their `threshold` is 50.5."""
    rows = pd.read_csv(folder / "trials.csv", dtype={"id": str})
    rows = rows.rename(columns={"id": "participant", "z": "reward"}).astype({"x": int, "y": int})
    return {
        "trials": rows.assign(threshold=rows["risky"].map({1: 50.5})),
        "options": Options.grid(11).table,
    }


DATASET = Dataset(
    description=(
        "Safe search: 282 adults make up to 10 choices in each of 11 safe or risky rounds on grids "
        "of 11 by 11 tiles. For gp-ucb."
    ),
    citation="Witte, Wise, Huys & Schulz (2024), doi 10.31234/osf.io/td8xh. MIT licence.",
    folder="witte2024_safe",
    url=None,
    originals="https://github.com/KristinWitte/worried_exploration",
    files=FILES,
    read=read,
)
