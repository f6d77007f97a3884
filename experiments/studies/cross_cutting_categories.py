"""The same things fall into several systems of categories, each about its own features."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.partitions import Views, discover, discover_views
from bnp.partitions.summaries import adjusted_rand_index
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from experiments.studies.categories import ALIKE, found_panel, kept

_SYSTEMS = {
    "taxonomic": ("mammal", "bird", "reptile", "insect"),
    "ecological": ("land", "water", "air"),
}
_EACH, _NOISE = 4, 8
_PUBLISHED = {
    "animals50": ("Fifty animals", "swims", "flippers"),
    "satellites": ("Satellites", "Period_minutes", "Class_of_Orbit"),
}


def creatures(noise: float, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Four of each class in each habitat, with four features of each and some of neither."""
    labels = rng.permutation(np.indices([*map(len, _SYSTEMS.values()), 4]).reshape(3, -1), axis=1)[
        :2
    ]
    table = {
        f"{name} {n + 1}": (own == k) ^ (rng.random(len(own)) < noise)
        for own, names in zip(labels, _SYSTEMS.values(), strict=True)
        for k, name in enumerate(names)
        for n in range(_EACH)
    }
    table |= {f"random {n + 1}": rng.random(labels.shape[1]) < 0.5 for n in range(_NOISE)}
    classes, habitats = (
        np.array(names)[own] for own, names in zip(labels, _SYSTEMS.values(), strict=True)
    )
    names = [f"{habitat} {kind}" for habitat, kind in zip(habitats, classes, strict=True)]
    return pd.DataFrame(table, names).astype(int), labels


class CrossCuttingCategories(Study):
    """CrossCat and a flat mixture, on creatures with a class and a habitat."""

    flips: float = setting(0.05, "the chance that a feature is flipped", ge=0, le=0.5)
    sweeps: int = setting(100, "of each chain", ge=2, le=100_000)

    title: ClassVar[str] = "Cross-cutting categories"
    question: ClassVar[str] = (
        "A penguin is a bird, and also a sea creature. People sort the same animals by their "
        "biology or by their way of life, and foods by their kind or by the meal. How can one "
        "learner find several such systems, and which features belong to each?"
    )
    account: ClassVar[str] = (
        "CrossCat groups the features into views, and in each view groups the objects afresh. "
        "Two small systems are cheaper than the one large system that crosses them. A flat mixture "
        "has only one system."
    )
    original: ClassVar[str] = (
        "The model, and the finding of a taxonomic view, an ecological one and one of noise. The "
        "authors' matrices and people's sortings are not available to us."
    )
    reconstruction: ClassVar[str] = "The creatures, the hyperpriors, and the published tables' use."
    citation: ClassVar[str] = "Shafto, Kemp, Mansinghka & Tenenbaum (2011), Cognition."

    def run(self, seed: int) -> xr.DataTree:
        table, labels = creatures(self.flips, np.random.default_rng(seed))
        design = {
            "truth": (("system", "row"), labels),
            "flat": ("row", discover(table, seed=seed, component="bernoulli").labels),
        }
        tables = {"creatures": table}
        tables |= {n: bnp.data.get(n)["trials"] for n in _PUBLISHED if bnp.data.is_present(n)}
        found = {n: discover_views(own, seed=seed, sweeps=self.sweeps) for n, own in tables.items()}
        return kept(xr.Dataset(design), found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        found, truth = Views(results["creatures"]), results["design/truth"].to_numpy()
        sizes = [_EACH * len(names) for names in _SYSTEMS.values()]
        planted = np.repeat([0, 1], sizes)
        views = adjusted_rand_index(planted, found.views[:-_NOISE])
        claim = "Features fall into a taxonomic and an ecological view. The adjusted Rand index."
        note = f"{found.findings['headline']}."
        effects = [Effect("views", claim, "CrossCat", views, views > ALIKE, reason=note)]
        joined = float(found.dependence()[-_NOISE:, [0, len(planted) - 1]].sum("other").mean())
        claim = "Random features get a view of their own. Their probability of joining a system."
        note = "A column's inferred prior can make all clusters alike, and then any view will do."
        effects.append(Effect("noise", claim, "CrossCat", joined, joined < 0.5, reason=note))
        claim = "Both systems are learned. The adjusted Rand index of the one learned worse."
        for name, model, systems, reason in (
            ("both-systems", "CrossCat", found.labels.T, "The features are too noisy."),
            ("both-systems-flat", "Flat mixture", [results["design/flat"]], "It has one system."),
        ):
            value = min(max(adjusted_rand_index(z, own) for own in systems) for z in truth)
            holds = value > ALIKE
            effects.append(Effect(name, claim, model, value, holds, reason=reason * (not holds)))
        for name, (title, first, second) in _PUBLISHED.items():
            if name in results:
                found = Views(results[name])
                value = float(found.dependence().loc[first, second])
                claim = f"{first} and {second} go together. The probability that they share a view."
                reason = f"{found.findings['headline']}." + " The chains disagree." * (
                    not found.converged
                )
                effects.append(
                    Effect(name, claim, f"CrossCat: {title}", value, value > 0.9, reason=reason)
                )
        return effects

    def panels(self, results: xr.DataTree) -> list[Panel]:
        titles = {"creatures": "Generated creatures"} | {n: own[0] for n, own in _PUBLISHED.items()}
        return [found_panel(t, Views(results[n])) for n, t in titles.items() if n in results]
