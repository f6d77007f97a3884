"""The features, similarities and relations of Kemp & Tenenbaum (2008)."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from bnp.data import Dataset

_REAL = {
    "animals_features.csv": "ee0c8562ecba4adabab67e73e8b42a027a5fc37a8900b63d4fd62b6b32c003d8",
    "judges_votes.csv": "ead413314db2cd03a49638ac5a4437a27708fdbc01c787fe9ab76ac1b186dbec",
    "colors_similarity.csv": "625328bacb37a4411a901f57eb8579ff0a6ce51f85a2bc4c1fbed4462aa04604",
    "cities_similarity.csv": "469f1f76d78e38db9d40302a151b7d868121b8bf5cd69f1912b24f0e72162df7",
    "mangabeys_relation.csv": "52903140e9329cbd386c4cadc621cb1bc5fa233f7cb22785707f0b0436d8e1f6",
    "kularing_relation.csv": "8bb568e619bfced950b5423a458e798dc68a9489994acdf95e332c9889b38590",
    "reference_edges.csv": "e3c2be32a1ad8885c016e5e19e5285bf751e69be23674d908380c913ef4c9f14",
    "reference_scores.csv": "6b9c3eb0e1a8e5d6349730948d94bfcda5385fc90c324c5114976106907776a1",
}
_SYNTHETIC = {
    "synthpartition_features.csv": (
        "2ae501b017698209ae354cfec3f889f28868c3b82a9c117986d23a1645f9ce7a"
    ),
    "synthchain_features.csv": "d25c033ab28d4558eda342c08446ab14db17ffaaf627e79aabc2b9ae06bd2d0f",
    "synthring_features.csv": "3a3e0ed953445d6b30242a96fcb2d7ee91a2b4e5aacc9b25ab66594df1d8509d",
    "synthtree_features.csv": "79d65d3c945c10f4712c0f1de6407064ee01e16c4cca9e44c89d0d4bec97b6b5",
    "synthgrid_features.csv": "2675430204a7229f0ba4ce0273b50e4702029891940d3d86189964d261d0b531",
    "demo_chain_feat_features.csv": (
        "94b0b37bc7fe1effeda021c0ec0f817fa84caabb056518b8a4b190e3d9d4e9dc"
    ),
    "demo_ring_feat_features.csv": (
        "b1ce7c877ae84bf258743fc1f886ee3bd89035f4cb63afbea94f60e0d1f79be4"
    ),
    "demo_tree_feat_features.csv": (
        "5dc769c5eb34b43c3845833b2dfdc6a1be59a76e30ae10255da225488558ec77"
    ),
}


def _read(files: Mapping[str, str], folder: Path) -> dict[str, pd.DataFrame]:
    """The first file is `trials`. The others are named without the kind of data in them."""
    stems = [Path(file).stem for file in files]
    names = [stem if stem.startswith("reference") else stem.rpartition("_")[0] for stem in stems]
    return {
        name: pd.read_csv(folder / file, dtype={"entity": str})
        for name, file in zip(["trials", *names[1:]], files, strict=True)
    }


_derived = partial(
    Dataset,
    url=None,
    originals="the copy of Kemp's release in "
    "https://github.com/DerekLeeCS/Computational_Cognitive_Science",
    citation="Kemp & Tenenbaum (2008), PNAS 105, 10687-10692. No licence is stated.",
)

REAL = _derived(
    description=(
        "33 animals by 102 features; in side tables, judges' votes, similarities of colours and "
        "of cities, dominance among mangabeys, Kula exchanges, and the graphs and scores of a "
        "third party's run of Kemp's code. For bnp discover form."
    ),
    folder="structural_forms",
    files=_REAL,
    read=partial(_read, _REAL),
)
SYNTHETIC = _derived(
    description=(
        "40 entities by 2,000 features drawn over a partition; in side tables, over a chain, a "
        "ring, a tree and a grid, and three sets of 8 by 1,000. For bnp discover form."
    ),
    folder="structural_forms_synthetic",
    files=_SYNTHETIC,
    read=partial(_read, _SYNTHETIC),
)
