"""Choices of the pattern that composes two others by the rule of one example."""

from pathlib import Path

import numpy as np
import pandas as pd

from bnp.data import Dataset

FILES = {
    "results1.csv": "1d9c89e07a12333f659b37e78966de5722e35015bd921db9b932ef3f6d04e157",
    "results2.csv": "225bb53e7bb54e09f35484613595a70409bb15278836a2bda5fd48b47071fbdd",
    "results3.csv": "8a86d9d19166c60ec13f6bfbc2d2b66d78cc622e3142a58b4f42cdb1cf6dc442",
    "results4.csv": "220d533ba9db2ff4dee406eeee421f5f480db6d0d401ffdbf6aa6eb308084947",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, whose `response` is the `true` composition, the `other`, or a `single` kernel."""
    parts = []
    for experiment, file in enumerate(FILES, 1):
        raw = pd.read_csv(folder / file)
        columns = {
            "participant": f"{experiment}-" + raw["id"].astype(str),
            "experiment": experiment,
            "operator": raw["composition"],
            "kernels": raw["kernels"],
            "response": np.select([raw["correct"] == 1, raw["other"]], ["true", "other"], "single"),
        }
        parts.append(pd.DataFrame(columns))
    return {"trials": pd.concat(parts, ignore_index=True)}


DATASET = Dataset(
    description=(
        "One-shot composition: four experiments, each of 50 people who make 10 choices among four "
        "patterns. The patterns were not recorded."
    ),
    citation=(
        "León-Villagrá, Schulz, Speekenbrink, Gershman & Lucas, One-shot compositional function "
        "learning. No licence stated."
    ),
    folder="leonvillagra_oneshot",
    url=(
        "https://raw.githubusercontent.com/ericschulz/oneshotcomp/"
        "42113d9f6fb9a9d8bcec9b5689a1bbf510da848e/Data/"
    ),
    files=FILES,
    read=read,
)
