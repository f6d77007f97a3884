"""Predictions about eggs and sticks after each phase of four curricula."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset
from memory.concepts.curricula import CURRICULA, to_table

_SWAPPED = (2, 4)


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials` and `curricula`. `trial` numbers the stimuli, which people met in random order.

    Experiments 2 and 4 swapped the roles of stripes and spots. That is undone here, so `stripes`
    is always the feature that multiplies.
    """
    rows = pd.read_csv(folder / "trials.csv")
    swapped = rows["exp_id"].isin(_SWAPPED)
    trials = pd.DataFrame(
        {
            "participant": rows["ix"].astype(str),
            "experiment": rows["exp_id"],
            "curriculum": rows["condition"].replace("decon", "de-construct"),
            "phase": rows["phase"].map({"A": 1, "B": 2}),
            "trial": rows["trial"],
            "stripes": rows["stripe"].mask(swapped, rows["dot"]),
            "spots": rows["dot"].mask(swapped, rows["stripe"]),
            "segments": rows["segment"],
            "response": rows["prediction"],
        }
    )
    return {"trials": trials, "curricula": to_table(CURRICULA)}


DATASET = Dataset(
    description=(
        "Concept learning: 570 people predict what 8 eggs do to a stick, after each phase of one "
        "of four curricula. For adaptor-grammar, adaptor-search and their rivals."
    ),
    citation="Zhao, Lucas & Bramley (2024), Nature Human Behaviour. No licence stated.",
    folder="bootstrapping",
    url=(
        "https://raw.githubusercontent.com/zhaobn/comlog/"
        "5a938825126bfb190a77672a1af02ef8731bfa9d/data/osf/"
    ),
    files={"trials.csv": "40465d875559a625ab3d2da9c3a5dc1100a291f942aed36980b67e87230b5435"},
    read=read,
)
