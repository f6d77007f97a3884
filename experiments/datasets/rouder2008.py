"""Single-probe change detection with coloured squares, at three probabilities of a change."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "lk2clean.csv": "128648830bcbae086b5829e75998fb5eb0862a66e1ea704b134ffa76b589bb0b",
}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, with the probability of a change as `condition` and `rt` in seconds."""
    published = pd.read_csv(folder / "lk2clean.csv", dtype={"sub": str, "prch": str})
    trials = pd.DataFrame(
        {
            "participant": published["sub"],
            "block": published["blk"],
            "trial": published["trl"],
            "set_size": published["N"],
            "change": published["ischange"],
            "condition": published["prch"],
            "response": published["resp"],
            "rt": published["RT"].where(published["RT"] > 0),  # 40 trials have -1.
        }
    )
    return {"trials": trials}


DATASET = Dataset(
    description=(
        "Change detection: 23 people, 12,385 single-probe trials with 2, 5 or 8 coloured "
        "squares and three probabilities of a change. For change-detection-slots."
    ),
    citation="Rouder et al. (2008), PNAS 105, 5975. No licence stated.",
    folder="rouder2008_change_detection",
    url=(
        "https://raw.githubusercontent.com/PerceptionCognitionLab/data0/"
        "3ae53d2f844b68fb26778abdd7c0cf9b60badd22/wmPNAS2008/"
    ),
    files=FILES,
    read=read,
)
