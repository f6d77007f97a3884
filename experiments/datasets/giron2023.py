"""The authors' GP-UCB estimates for people aged 5 to 55."""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "modelFit.csv": "cac084baae50d81cca0cfc5c83ef8c6836bddee68abdf9530fe27586a5543244",
    "paramsYoungestAgegroup.csv": (
        "64708a1b07009fe874b987c99407dc98c4a66a99552f4cd13bb5fa3891cdc550"
    ),
}
_NAMES = {"id": "participant", "age_years": "age", "lambda": "lengthscale", "tau": "temperature"}


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, with one row for each person, and `youngest`, with each fold of ages 5 and 6."""
    everyone, youngest = (pd.read_csv(folder / name, dtype={"id": str}) for name in FILES)
    full = everyone[(everyone["kernel"] == "RBF") & (everyone["acq"] == "UCB")]
    tables = {"trials": full.reset_index(drop=True), "youngest": youngest}
    return {name: rows[[*_NAMES, "beta"]].rename(columns=_NAMES) for name, rows in tables.items()}


DATASET = Dataset(
    description=(
        "Development of search: published GP-UCB parameters of 281 people, with no trials. For "
        "the study exploration-development."
    ),
    citation=(
        "Giron, Ciranka, Schulz, van den Bos, Ruggeri, Meder & Wu (2023), Nature Human Behaviour, "
        "doi 10.1038/s41562-023-01662-1. No licence stated."
    ),
    folder="giron2023_fits",
    url=(
        "https://raw.githubusercontent.com/AnnaGiron/developmental_trajectory/"
        "193af2aab89ee52b9a68e3de847312c2e320c737/data/"
    ),
    files=FILES,
    read=read,
)
