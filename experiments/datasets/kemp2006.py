"""The tables and relations of Kemp, Tenenbaum, Griffiths, Yamada & Ueda (2006)."""

from functools import partial
from pathlib import Path

import pandas as pd

from bnp.data import Dataset

_derived = partial(
    Dataset, url=None, originals="the examples in https://github.com/probcomp/hierarchical-irm"
)
_CREDIT = (
    "; as used by Kemp, Tenenbaum, Griffiths, Yamada & Ueda (2006), AAAI. The source repository "
    "is Apache-2.0, which may not cover these data."
)


def _animals(folder: Path) -> dict[str, pd.DataFrame]:
    table = pd.read_csv(folder / "animals50_binary.csv")
    return {"trials": table.rename(columns={"entity": "animal"})}


def _alyawarra(folder: Path) -> dict[str, pd.DataFrame]:
    terms = pd.read_csv(folder / "kin_terms.csv")
    return {"trials": terms, "people": pd.read_csv(folder / "people.csv")}


def _nations(folder: Path) -> dict[str, pd.DataFrame]:
    relations = pd.read_csv(folder / "relations.csv", dtype={"value": "Int64"})
    attributes = pd.read_csv(folder / "attributes.csv").convert_dtypes()
    return {
        "trials": relations.drop(columns="relation_id"),
        "attributes": attributes.rename(columns={"entity": "country"}),
    }


ANIMALS = _derived(
    description="50 animals by 85 binary features. For bnp discover views, relations and tree.",
    citation=f"Osherson et al.{_CREDIT}",
    folder="animals50",
    files={
        "animals50_binary.csv": "f46095ec525cce2ac6cb6f0e835c81d45527e64a84be19761fa20e50705d9cec"
    },
    read=_animals,
)
ALYAWARRA = _derived(
    description=(
        "Which of 26 kinship terms each of 104 Alyawarra uses for each other, with their sections, "
        "sexes and ages. For bnp discover relations."
    ),
    citation=f"Denham{_CREDIT}",
    folder="alyawarra",
    files={
        "kin_terms.csv": "8110896d4085896f433ae65d7ed713471fe9865b206bfbd009d077a4eabf2fb4",
        "people.csv": "020123c80ac3a984bbca3ef6b1b6673844d7589da658f7a11bc62380d0a988d4",
    },
    read=_alyawarra,
)
NATIONS = _derived(
    description=(
        "56 relations among 14 countries, and 111 attributes of each. For bnp discover relations."
    ),
    citation=f"Rummel{_CREDIT}",
    folder="nations",
    files={
        "relations.csv": "6f550c2760a5730f124dcecdd9d8ea4051d9ec7db40c3b6b003db9ad3418fc63",
        "attributes.csv": "85013d4374fbc155ee030d1940cc4bb8a674148026f1069c042de6377ac6ed53",
    },
    read=_nations,
)
