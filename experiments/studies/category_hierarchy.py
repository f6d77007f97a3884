"""Categories lie within categories, and a learner can find every level at once."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.partitions import Hierarchy, discover_tree
from bnp.partitions.summaries import adjusted_rand_index
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from experiments.planted import taxonomy
from experiments.studies.categories import ALIKE, found_panel, kept

_TITLES = {
    "binary": "Generated objects",
    "words": "Generated documents",
    "animals50": "Fifty animals",
}
_SEA = ["blue whale", "humpback whale", "killer whale", "dolphin", "seal", "walrus"]


class CategoryHierarchy(Study):
    """Nested-CRP trees of objects and of documents."""

    branches: int = setting(3, "the children of each node", ge=2, le=5)
    each: int = setting(8, "the rows in each leaf", ge=2, le=100)
    sweeps: int = setting(40, "of each chain", ge=2, le=100_000)

    title: ClassVar[str] = "Hierarchies of categories"
    question: ClassVar[str] = (
        "A collie is a dog, and a dog is an animal. Nobody tells a learner how many categories "
        "there are at each level, or which lie within which. Can the tree be found from features "
        "alone, or a tree of topics from words?"
    )
    account: ClassVar[str] = (
        "Each object takes a path through nested Chinese restaurants. Features change now and then "
        "along the branches, so near relatives are alike. A document takes its words from one "
        "topic at each node on its path, so words that all documents use rise to the root."
    )
    original: ClassVar[str] = (
        "The nested CRP, the model of words, and the test on a simulated tree."
    )
    reconstruction: ClassVar[str] = (
        "The model of features, after the mutation process of Kemp, Perfors & Tenenbaum (2004); "
        "the generated data; and the use of the animals. There is no human data here."
    )
    citation: ClassVar[str] = "Blei, Griffiths & Jordan (2010), Journal of the ACM."

    def run(self, seed: int) -> xr.DataTree:
        rng, tables, design = np.random.default_rng(seed), {}, xr.Dataset()
        for kind, width, prefix in (("binary", 80, "feature "), ("words", 200, "word ")):
            table, truth = taxonomy(kind, self.branches, self.each, width, rng)
            tables[kind], design[kind] = (
                pd.DataFrame(table).add_prefix(prefix),
                (("level", "row"), truth),
            )
        if bnp.data.is_present("animals50"):
            tables["animals50"] = bnp.data.get("animals50")["trials"]
        found = {n: discover_tree(own, seed=seed, sweeps=self.sweeps) for n, own in tables.items()}
        return kept(design, found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        effects = []
        for kind, truth in results["design"].data_vars.items():
            found = Hierarchy(results[kind])
            levels = zip(truth.to_numpy(), found.paths.T[1:], strict=True)
            value = min(adjusted_rand_index(*pair) for pair in levels)
            claim = "Both levels of a tree are found. The adjusted Rand index of the worse."
            model, note = f"Nested CRP: {_TITLES[kind]}", f"{found.findings['headline']}."
            effects.append(Effect(f"tree-{kind}", claim, model, value, value > ALIKE, reason=note))
        if "animals50" in results:
            found = Hierarchy(results["animals50"])
            value = float(found.co_clustering(1).loc[_SEA, _SEA].min())
            claim = "Whales, seals and their like are one kind. The least sure pair's probability."
            model, note = f"Nested CRP: {_TITLES['animals50']}", f"{found.findings['headline']}."
            effects.append(Effect("sea-mammals", claim, model, value, value > 0.5, reason=note))
        return effects

    def panels(self, results: xr.DataTree) -> list[Panel]:
        return [found_panel(t, Hierarchy(results[n])) for n, t in _TITLES.items() if n in results]
