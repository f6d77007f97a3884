"""The same examples teach a concept in one order, and not in the other."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bnp import data
from bnp.errors import InputError, unknown
from bnp.io.results import from_frame, to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from experiments.studies import concept_figures as figures
from experiments.studies.concept_scores import held_out
from memory.concepts import (
    CURRICULA,
    TESTS,
    AdaptorGrammar,
    AdaptorSearch,
    RandomAnswers,
    RationalRules,
    Regression,
    Similarity,
    read_curricula,
)
from memory.concepts.curricula import FEATURES, Curriculum
from memory.concepts.task import CITATION, ConceptModel

MODELS: dict[str, ConceptModel] = {
    "AG": AdaptorGrammar(),
    "AGR": AdaptorGrammar(reprocessing=True),
    "RR": RationalRules(),
    "search": AdaptorSearch(),
    "search-personal": AdaptorSearch(personal=True),
    "AG-published": AdaptorGrammar(conventions="published"),
    "AGR-published": AdaptorGrammar(conventions="published", reprocessing=True),
    "similarity": Similarity(),
    "linear": Regression(),
    "multinomial": Regression(kind="multinomial"),
    "GP": Regression(kind="gp"),
    "random": RandomAnswers(),
}
_SYMBOLIC = ("AG", "AGR", "RR")
# For when the data are absent: in each phase, the shares of the 570 people's answers that agree
# with the true rule and with its rival.
PEOPLE = {
    "construct": ((0.210, 0.167), (0.447, 0.293)),
    "de-construct": ((0.146, 0.221), (0.266, 0.243)),
    "combine": ((0.206, 0.159), (0.429, 0.340)),
    "flip": ((0.104, 0.326), (0.352, 0.288)),
}
_LEAST_EFFECT = 0.02
_CONTRASTS = {
    "order-effect": (
        "The same six examples teach more when the simple ones come first. Final accuracy in "
        "construct minus that in de-construct.",
        ("construct", 2, "accuracy"),
        ("de-construct", 2, "accuracy"),
    ),
    "some-recover": (
        "Some people escape from the bad order. Accuracy in de-construct after phase 2 minus "
        "after phase 1.",
        ("de-construct", 2, "accuracy"),
        ("de-construct", 1, "accuracy"),
    ),
    "first-concept-goes-inside": (
        "When the examples do not say how two concepts combine, their order does. Final accuracy "
        "in combine minus that in flip.",
        ("combine", 2, "accuracy"),
        ("flip", 2, "accuracy"),
    ),
    "flip-does-not-reverse": (
        "Even after flip, more answers follow stripes × segments − spots than stripes × "
        "(segments − spots). The first share minus the second.",
        ("flip", 2, "accuracy"),
        ("flip", 2, "rival"),
    ),
}
_NO_ORDER = "Its posterior depends on the examples and not on their order."
_INSIDE = "It builds on the concept that it met first, which in flip is the subtraction."
_REASONS = {
    ("order-effect", "RR"): _NO_ORDER,
    ("first-concept-goes-inside", "RR"): _NO_ORDER,
    ("order-effect", "search"): (
        "Fitted to the other curricula, it lets too many people recover in de-construct."
    ),
    ("some-recover", "AG"): "It cached nothing in phase 1, so it has nothing to build on.",
    ("flip-does-not-reverse", "RR"): "Its prior gives the two rules about the same weight.",
} | {("flip-does-not-reverse", model): _INSIDE for model in ("AG", "AGR", "search")}


class ConceptBootstrapping(Study):
    """Four curricula for one compound concept, in the adaptor grammar and its rivals."""

    compared: tuple[str, ...] = setting(
        tuple(MODELS), "the models to score on people's answers, if zhao2024 is present"
    )
    curricula: str = setting("", "a file of your own curricula, whose libraries are drawn too")

    title: ClassVar[str] = "Conceptual bootstrapping: why does the order of lessons matter?"
    question: ClassVar[str] = (
        "An egg touches a stick, whose length becomes stripes × segments − spots. People who "
        "first see eggs without spots often find that rule. Those who see the same examples in "
        "the other order seldom do. Why?"
    )
    account: ClassVar[str] = (
        "The learner can add only one operator at a time, but caches what it finds, and may use a "
        "cached concept as a part. So stripes × segments, once learned, brings the whole rule "
        "within reach. That is the adaptor grammar, AG. AGR also goes through the phases in "
        "reverse. Rational rules, RR, has neither limit nor cache. In search, people differ in "
        "whether they find a concept."
    )
    original: ClassVar[str] = (
        "The four curricula, the eight tests, the language, α = 1 and δ = 0.2, the rival models, "
        "the uniform lapse, and scoring each curriculum with parameters fitted to the others."
    )
    reconstruction: ClassVar[str] = (
        "AG and AGR use the Pitman-Yor posterior, unless marked as published. RR is summed "
        "exactly up to three operators, and the regressions have weak priors. The search model "
        "and the fitted guesses are ours, and we chose their form after seeing all of these "
        "data: only their parameters are held out. The effects of AG, AGR and RR have no "
        "lapse and no fitted parameter, with 0.4 of AGR's answers reversed; those of search are "
        f"held out. An effect holds if it exceeds {_LEAST_EFFECT}, and a gain in log "
        "likelihood if it exceeds two standard errors over people."
    )
    citation: ClassVar[str] = CITATION

    def __check_init__(self) -> None:
        for name in self.compared:
            if name not in MODELS:
                raise unknown("model to compare", name, MODELS)

    def run(self, seed: int) -> xr.DataTree:
        own = read_curricula(self.curricula) if self.curricula else {}
        if len(own) > 12:
            raise InputError(f"{self.curricula} has {len(own)} curricula. Up to 12 can be drawn.")
        seeded: dict[str, Any] = {"sampler_seed": seed}
        models: dict[str, Any] = {
            name: replace(model, **seeded) if hasattr(model, "sampler_seed") else model
            for name, model in MODELS.items()
        }
        people = [(name, k + 1, *p) for name, both in PEOPLE.items() for k, p in enumerate(both)]
        frames = {
            "people": pd.DataFrame(people, columns=["curriculum", "phase", "accuracy", "rival"]),
            "unfitted": pd.concat(_agreement(name, models[name]) for name in _SYMBOLIC),
            "libraries": _libraries(models["AG"], CURRICULA),
        }
        if own:
            frames["own_libraries"] = _libraries(models["AG"], own)
        if data.is_present("zhao2024"):
            trials = data.get("zhao2024")["trials"]
            frames["people"] = observed(trials)
            frames |= _comparison({name: models[name] for name in self.compared}, trials)
        return xr.DataTree.from_dict({name: from_frame(f, "row") for name, f in frames.items()})

    def effects(self, results: xr.DataTree) -> list[Effect]:
        def contrast(table: pd.DataFrame, *cells: tuple[str, int, str]) -> float:
            indexed = table.set_index(["curriculum", "phase"])
            first, second = (indexed.loc[cell[:2], cell[2]] for cell in cells)
            return float(first - second)

        people, models = to_frame(results["people"]), to_frame(results["unfitted"])
        if "fitted" in results:
            models = pd.concat([models, to_frame(results["fitted"]).query("model == 'search'")])
        found = []
        for name, (claim, *cells) in _CONTRASTS.items():
            for model, own in models.groupby("model", sort=False):
                value, human = contrast(own, *cells), contrast(people, *cells)
                holds = value > _LEAST_EFFECT
                reason = "" if holds else _REASONS.get((name, model), "")
                found.append(
                    Effect(f"{name}/{model}", claim, model, value, holds, np.nan, human, reason)
                )
        return found + (_gains(to_frame(results["scores"])) if "scores" in results else [])

    def panels(self, results: xr.DataTree) -> list[Panel]:
        frames = {name: to_frame(group) for name, group in results.children.items()}
        panels = [figures.accuracy(frames["people"], frames["unfitted"], fitted=False)]
        if "fitted" in frames:
            panels.append(figures.accuracy(frames["people"], frames["fitted"], fitted=True))
        if "scores" in frames:
            panels.append(figures.comparison(frames["scores"]))
        titles = {"libraries": "The library after each phase", "own_libraries": "Your curricula"}
        return panels + [figures.libraries(frames[n], t) for n, t in titles.items() if n in frames]


def _rules(stimuli: Any) -> dict[str, np.ndarray]:
    stripes, spots, segments = np.asarray(stimuli).T
    both = {"accuracy": stripes * segments - spots, "rival": stripes * (segments - spots)}
    return {name: np.maximum(outputs, 0) for name, outputs in both.items()}


def observed(trials: pd.DataFrame) -> pd.DataFrame:
    """The shares of answers that agree with each rule, and accuracy's standard error by person."""
    agrees = {n: trials["response"] == y for n, y in _rules(trials[list(FEATURES)]).items()}
    each = trials.assign(**agrees).groupby(["curriculum", "phase", "participant"])[list(agrees)]
    cells = each.mean().groupby(["curriculum", "phase"])
    return cells.mean().assign(error=cells.sem()["accuracy"]).reset_index()


def _agreement(name: str, model: ConceptModel, values: pd.DataFrame | None = None) -> pd.DataFrame:
    """The same shares for a model, with each curriculum's row of `values` as its parameters."""
    rows = []
    for curriculum in CURRICULA:
        own = {} if values is None else values.loc[curriculum].to_dict()
        for phase, chances in enumerate(model.generalize(curriculum, **own).to_numpy(), start=1):
            shares = {n: chances[range(len(y)), y].mean() for n, y in _rules(TESTS).items()}
            rows.append({"model": name, "curriculum": curriculum, "phase": phase} | shares)
    return pd.DataFrame(rows)


def _libraries(model: AdaptorGrammar, curricula: Mapping[str, Curriculum]) -> pd.DataFrame:
    rows = [
        (name, phase, concepts.explained, formula, probability)
        for name, curriculum in curricula.items()
        for phase, concepts in enumerate(model.concepts(curriculum), start=1)
        for formula, probability in list(concepts.library.items()) or [("", 0.0)]
    ]
    columns = ["curriculum", "phase", "explained", "formula", "probability"]
    return pd.DataFrame(rows, columns=columns).astype({"explained": int})


def _comparison(models: Mapping[str, ConceptModel], trials: pd.DataFrame) -> dict[str, Any]:
    parts: dict[str, list[pd.DataFrame]] = {"scores": [], "parameters": [], "fitted": []}
    for name, model in models.items():
        # Its fits take the longest, and the others show what the kind of guess is worth.
        kinds = ("fitted",) if model.schema.sequential else ("uniform", "fitted")
        for guesses, (scores, values) in held_out(model, trials, kinds).items():
            long = values.rename_axis(index="curriculum", columns="parameter").stack()
            for part, series in (("scores", scores), ("parameters", long.rename("estimate"))):
                parts[part].append(series.reset_index().assign(model=name, guesses=guesses))
            if name in (*_SYMBOLIC, "search") and guesses == "fitted":
                parts["fitted"].append(_agreement(name, replace(model, guesses="fitted"), values))
    return {part: pd.concat(frames) for part, frames in parts.items() if frames}


def _gains(scores: pd.DataFrame) -> list[Effect]:
    fitted = scores[scores["guesses"] == "fitted"]
    each = fitted.pivot_table("log_likelihood", "participant", "model")
    totals = each.sum()
    rivals = totals.drop(["search", "search-personal"], errors="ignore")
    claims = {
        "search": "People are a mixture of those who find a concept and those who do not.",
        "search-personal": "Each person keeps to one rule, so earlier answers predict later ones.",
    }
    found = []
    for name in claims:
        if name not in totals or rivals.empty:
            continue
        gains = each[name] - each[rivals.idxmax()]
        gain, error = float(gains.sum()), float(gains.std() * np.sqrt(len(gains)))
        claim = (
            f"{claims[name]} The held-out log likelihood, {totals[name]:,.0f}, minus that of the "
            f"best rival with the same guesses, {rivals.idxmax()}."
        )
        holds = gain > 2 * error
        reason = "" if holds else "It does not lead by two standard errors over people."
        found.append(
            Effect(f"held-out-gain/{name}", claim, name, gain, holds, error, np.nan, reason)
        )
    return found
