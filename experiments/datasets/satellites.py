"""A table of mixed types with empty cells, on which CrossCat programs are commonly compared."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """One row a satellite."""
    return {"trials": pd.read_csv(folder / "satellites.csv")}


DATASET = Dataset(
    description="1,164 satellites by 20 real and categorical columns. For bnp discover views.",
    citation="From the examples of Lace (promised-ai/lace), whose MIT licence may not cover them.",
    folder="crosscat_tables",
    url=(
        "https://raw.githubusercontent.com/promised-ai/lace/"
        "0c10a6818ee2452aee2921d573d7fe61cc2a95a9/cli/resources/datasets/satellites/"
    ),
    files={"satellites.csv": "239eb10a605df2e83101b2732ebee1459c56d96d498b0327be95b5ccc73c6d17"},
    published_as={"satellites.csv": "data.csv"},
    read=read,
)
