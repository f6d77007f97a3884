"""Sternberg's task: was the probe in the list just shown?"""

from pathlib import Path

import pandas as pd

from bnp.data import Dataset

FILES = {
    "subj1.txt": "063b540072e1c93cca92c7099ef2fde20eaf172691b34dccc812b43b4610e529",
    "subj2.txt": "047148951043b3309217e4af747566119d65c5b148850a6a4bd82416cc1c40ea",
    "subj3.txt": "548bd0b91d460d60b307a03ef82ef2a0572dfad204b86e41e1c073664c309137",
    "subj4.txt": "4740274e5acf572f5b175ebdab2a5b2ae7bf2f810024eb780e4a39985dc53939",
    "subj5.txt": "e4d43a8d6e6d45a40b6023b4e5577bd484592ac8c36a691a30b2a2e4e3772b3a",
    "subj6.txt": "c268906e25228d5e5bad2b6137a6c19dc3983766b8be5d1989c01057c86c8b91",
    "subj7.txt": "1697c3af5c02eb17d79b975541199c000243bec0b1b982813eba8e5652a66c92",
}

# The headers differ between files, so columns are read by position.
_HEADER = "subject code block trial set_size position key old correct rt use"
_LAST_FAST_SUBJECT = 4


def read(folder: Path) -> dict[str, pd.DataFrame]:
    """`trials`, where `position` counts from the start of the list and `lag` from its end.

    Both are empty for a new probe, and for the two old probes that are recorded beyond their
    list. `response` is empty where the authors flag a trial as unusable.
    """
    return {"trials": pd.concat([_read_person(folder / file) for file in FILES], ignore_index=True)}


def _read_person(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, sep=r"\s+", skiprows=1, names=_HEADER.split(), dtype={"use": str})
    in_list = (rows["old"] == 1) & (rows["position"] <= rows["set_size"])
    position = rows["position"].astype("Int64").where(in_list)
    return pd.DataFrame(
        {
            "participant": rows["subject"].astype(str),
            # The published session code is constant for three people and out of order for one.
            "session": (rows["block"].diff() < 0).cumsum() + 1,
            "block": rows["block"],
            "trial": rows["trial"],
            "presentation": (rows["subject"] <= _LAST_FAST_SUBJECT).map(
                {True: "fast", False: "slow"}
            ),
            "set_size": rows["set_size"],
            "position": position,
            "lag": rows["set_size"] + 1 - position,
            "old": rows["old"],
            "response": rows["key"].astype("Int64").where(rows["use"].isin(["1", "TRUE"])),
            "rt": rows["rt"],
        }
    )


DATASET = Dataset(
    description=(
        "Short-term memory: 7 people, 26,000 old/new judgements of lists of 1 to 5 items. The "
        "items were not recorded, so it shows the effects of set size and recency only."
    ),
    citation="Donkin & Nosofsky (2012), as shared by Oberauer et al. (2018). No licence stated.",
    folder="donkin2012_sternberg",
    url=(
        "https://raw.githubusercontent.com/oberauer/BenchmarksWM/"
        "a50e7a96220a3f588e2626654731ce8270acbd89/"
        "BenchmarksWM.Data/BM1.2.SetsizeRT/Donkin.Sternberg/"
    ),
    files=FILES,
    read=read,
)
