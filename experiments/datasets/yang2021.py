"""Clustered or hierarchical? Judgements of three dots that move round a circle (experiment 2)."""

from pathlib import Path

import numpy as np
import pandas as pd

from bnp.data import Dataset
from perception.motion.clips import circular_table

FILES = {
    "exp2_trials.csv": "62394eca487c924b27a8bf678ff869e07c8396b8e0a0dc28694f5ff1617ba505",
    "exp2_trajectories.npz": "4995d5c8611f82d038183ebd12653e9e59f6d016a54ddf6ad4140497285c1ca5",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, where `g` is the global source's share, and `trajectories` in radians."""
    rows = pd.read_csv(folder / "exp2_trials.csv", dtype={"subject": str})
    trials = pd.DataFrame(
        {
            "participant": rows["subject"],
            "trial": rows["trial"],
            "display": rows["subject"] + "-" + rows["trial"].astype(str),
            "g": rows["glo"],
            "response": rows["choice"],
            "confidence": rows["confidence"],
            "rt": rows["rt_s"],
        }
    )
    with np.load(folder / "exp2_trajectories.npz", allow_pickle=False) as arrays:
        table = circular_table(trials["display"], arrays["time"], arrays["angle"], 2 * np.pi)
    return {"trials": trials, "trajectories": table}


DATASET = Dataset(
    description=(
        "Motion structure: 12 people each call 100 displays of three dots on a circle clustered "
        "or hierarchical. For motion-structure and motion-kalman."
    ),
    citation=(
        "Yang, Bill, Drugowitsch & Gershman (2021), Scientific Reports; experiment 2. MIT licence."
    ),
    folder="yang_2021",
    url=None,
    originals="the logs in https://github.com/DrugowitschLab/motion-structure-identification",
    files=FILES,
    read=read,
)
