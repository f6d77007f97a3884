"""Some categories are defined by how their members relate to those of others."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.partitions import Relations, discover, discover_relations
from bnp.partitions.summaries import adjusted_rand_index
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from experiments.studies.categories import ALIKE, found_panel, kept
from experiments.studies.relational_data import as_array, link_scores

_TERMS = ("sibling", "father", "mother", "spouse")
_TITLES = {
    "sections": "A generated society of four sections",
    "alyawarra": "Alyawarra kinship",
    "nations": "Relations among nations",
    "animals50": "Animals and their features",
}
_FLAT = {
    "bernoulli": "Against a mixture of binary links",
    "categorical": "Against a mixture that knows each pair has one term",
}
_HELD_OUT = 0.1


def society(people: int, noise: float, rng: np.random.Generator) -> tuple[xr.DataArray, np.ndarray]:
    """Which term each person uses for each other, and their sections.

    As in a Kariera system, the two sections decide the term, by the Klein four-group.
    """
    sections = rng.permutation(people) % 4
    stray = rng.random((people, people)) < noise
    terms = np.where(stray, rng.integers(4, size=stray.shape), sections[:, None] ^ sections)
    coords = {"person_a": np.arange(people), "person_b": np.arange(people), "term": list(_TERMS)}
    return xr.DataArray(1.0 * (terms[..., None] == np.arange(4)), coords), sections


def flat_labels(terms: xr.DataArray, component: str, seed: int) -> np.ndarray:
    """A flat mixture of people. Its `bernoulli` features are their links; its `categorical` ones
    are the terms that they use for each other person, and are called by."""
    table = terms.to_numpy().reshape(len(terms), -1)
    if component == "categorical":
        used = terms.argmax("term").where(terms.any("term")).to_numpy()
        table = np.hstack([used, used.T])
    return discover(table, component=component, seed=seed, chains=2, draws=10).labels


class RelationalSystems(Study):
    """The infinite relational model, on a generated society and on Kemp's relations."""

    people: int = setting(48, "in the generated society", ge=8, le=500)
    strays: float = setting(0.4, "the chance that a term is used at random", ge=0, le=1)
    sweeps: int = setting(60, "of each chain", ge=2, le=100_000)

    title: ClassVar[str] = "Systems of relations"
    question: ClassVar[str] = (
        "A member of a kinship section looks like anyone else. What places them is whom they call "
        "mother, sibling or spouse. Can a learner find such categories, and how many there are, "
        "from the relations alone?"
    )
    account: ClassVar[str] = (
        "The infinite relational model clusters each type of entity, so that the chance of a link "
        "depends only on the clusters that it joins. A flat mixture must learn each person's link "
        "to each other as a feature of its own."
    )
    original: ClassVar[str] = (
        "The model, the three published data sets, and the comparison of Alyawarra clusters with "
        "the 16 groups by section, sex and age."
    )
    reconstruction: ClassVar[str] = (
        "The generated society, the cut in age at 45, the flat mixtures' features, sampling in "
        "place of hill climbing, Beta priors that need not be symmetric, and the held-out tenth."
    )
    citation: ClassVar[str] = "Kemp, Tenenbaum, Griffiths, Yamada & Ueda (2006), AAAI."

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed)
        terms, sections = society(self.people, self.strays, rng)
        arrays, groups = {"sections": terms}, {"sections": sections}
        arrays |= {name: as_array(name) for name in [*_TITLES][1:] if bnp.data.is_present(name)}
        if "alyawarra" in arrays:
            people = bnp.data.get("alyawarra")["people"].set_index("person")
            groups["alyawarra"] = people.groupby(list(people)).ngroup().to_numpy()
        found, design = {}, xr.Dataset()
        for name, array in arrays.items():
            found[name] = discover_relations(array, seed=seed, sweeps=self.sweeps)
            hidden = array.notnull().to_numpy() & (rng.random(array.shape) < _HELD_OUT)
            rest = discover_relations(array.where(~hidden), seed=seed, sweeps=self.sweeps)
            truth, chances = array.to_numpy()[hidden], rest.probabilities().to_numpy()[hidden]
            density = np.full(len(truth), float(array.where(~hidden).mean()))
            scores = pd.DataFrame([link_scores(truth, own) for own in (chances, density)])
            design[f"{name} links"] = xr.DataArray(scores, dims=("predictor", "measure"))
        for name, own in groups.items():
            flat = [flat_labels(arrays[name], c, seed) for c in _FLAT if name == "alyawarra"]
            indices = [adjusted_rand_index(own, z) for z in (found[name].labels["person"], *flat)]
            design[f"{name} groups"] = (f"{name} model", indices)
        return kept(design, found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        design = results["design"]
        ours = design["sections groups"].item()
        claim = "Sections are found from the terms alone. The adjusted Rand index."
        note = f"{Relations(results['sections']).findings['headline']}."
        effects = [Effect("sections", claim, "IRM", ours, ours > ALIKE, reason=note)]
        if "alyawarra" in results:
            ours, *flat = design["alyawarra groups"].to_numpy().tolist()
            claim = (
                "Alyawarra clusters follow section, sex and age better than a flat mixture's. The "
                "IRM's adjusted Rand index."
            )
            for (component, rival), theirs in zip(_FLAT.items(), flat, strict=True):
                name, note = f"alyawarra-{component}", f"That mixture reaches {theirs:.2f}."
                effects.append(Effect(name, claim, rival, ours, ours > theirs, reason=note))
        claim = "Held-out links are predicted better than by density. The precision-recall area."
        for name in (name for name in _TITLES if name in results):
            ours, density = design[f"{name} links"].to_numpy()
            note = (
                f"ROC area {ours[1]:.3f}; log score {ours[0]:.3f} a cell, against {density[0]:.3f} "
                "for the density."
            )
            holds, model = bool(ours[0] > density[0]), f"IRM: {_TITLES[name]}"
            effects.append(Effect(f"links-{name}", claim, model, ours[2], holds, reason=note))
        return effects

    def panels(self, results: xr.DataTree) -> list[Panel]:
        return [found_panel(t, Relations(results[n])) for n, t in _TITLES.items() if n in results]
