"""Mean extrapolations of a linear, an exponential and a quadratic function."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, with the group's mean `response` at each `x` of each `function`."""
    means = pd.read_csv(folder / "means.csv").rename(columns={"mean_response": "response"})
    return {"trials": means.assign(participant="group mean")}


DATASET = Dataset(
    description=(
        "Group means at 126 test points, apparently digitised from a figure by a third party. For "
        "qualitative checks, as in the study extrapolation."
    ),
    citation=(
        "DeLosh, Busemeyer & McDaniel (1997), Extrapolation: the sine qua non for abstraction in "
        "function learning, JEP: LMC 23. No licence stated."
    ),
    folder="delosh1997_means",
    url=None,
    files={"means.csv": "4678d9455da9d6a2f6a553f158d4422301d5d01e03ac8432035f0e71f85abc86"},
    read=read,
    originals="github.com/tegorman13/htw at bb7c6ad299df43ae248e3ca08d647a91268da915",
)
