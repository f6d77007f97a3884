"""When do the predictions of cues add up?"""

from functools import cache
from typing import ClassVar

import pandas as pd
import xarray as xr

from bnp.io.results import from_frame, to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, new_figure
from experiments.studies import conditioning_tasks as tasks
from experiments.studies.conditioning_figures import learning_curves, scoreboard
from memory.conditioning import (
    CompoundGeneralization,
    KalmanFilter,
    LatentCause,
    RescorlaWagner,
    parse_schedule,
)
from memory.conditioning.task import ConditioningModel

_SIMULTANEOUS, _WITHIN = "compound-generalization", "less-summation-within-a-modality"
_ELEMENTS = "{n} A+, {n} B+"
_CONTRASTS = {
    "summation": tasks.Contrast(
        "Cues of two modalities, trained apart, get more response together. AB minus A.",
        f"{_ELEMENTS} | AB?",
        f"{_ELEMENTS} | A?",
    ),
    _WITHIN: tasks.Contrast(
        "Cues of one modality summate less (Kehoe et al. 1994). AB across modalities minus AB "
        "within one.",
        f"{_ELEMENTS} | AB?",
        f"{_ELEMENTS} | AB?",
    ),
    "overexpectation": tasks.Contrast(
        "Reinforcing two trained cues together weakens each. B before minus B after.",
        f"{_ELEMENTS} | B?",
        f"{_ELEMENTS} | {{n}} AB+ | B?",
    ),
    "negative-patterning": tasks.Contrast(
        "Animals can learn that two reinforced cues bring nothing together. B minus AB.",
        f"{_ELEMENTS}, {{n}} AB- | B?",
        f"{_ELEMENTS}, {{n}} AB- | AB?",
    ),
    "blocking": tasks.Contrast(
        "A trained cue keeps a new partner from being learned. B after AB+ alone minus B after "
        "A+ and then AB+.",
        "{n} AB+ | B?",
        "{n} A+ | {n} AB+ | B?",
    ),
}
_ADDITIVE = "A compound always predicts the sum of its cues."
_REASONS = {
    ("", "rescorla-wagner"): _ADDITIVE,
    ("", "kalman-filter"): _ADDITIVE,
    ("", "latent-cause"): "One cause acts at a time, so predictions neither add nor compete.",
    (_WITHIN, "latent-cause"): "Its cues have no positions, so it cannot tell modalities apart.",
    ("overexpectation", _SIMULTANEOUS): (
        "Its effect is weak, and near the sampler's error: a cause that is always active can "
        "carry the whole outcome."
    ),
    ("negative-patterning", _SIMULTANEOUS): (
        "Causes occur independently of one another, so the compound cannot signal which of a "
        "cue's causes is at work."
    ),
}


class Summation(Study):
    """Five effects of compound cues, in four learners."""

    trials: int = setting(10, "training trials of each type", ge=1, le=100)
    smallest_side: float = setting(0.3, "the least side of a cause's region", ge=1e-3, lt=5)
    schedule: str = setting("", "your own schedule to run as well, such as '10 A+ | 10 AB+ | B?'")

    title: ClassVar[str] = "Summation: when do the predictions of cues add up?"
    question: ClassVar[str] = (
        "A tone and a light that each predict food often bring more response together than "
        "apart. But two tones do not, and animals can even learn that a pair predicts nothing. "
        "When is a compound the sum of its parts, and when a thing of its own?"
    )
    account: ClassVar[str] = (
        "The Rescorla-Wagner rule and the Kalman filter always add. The latent-cause model gives "
        "each trial one cause, and never adds. Soto's model allows several causes at once, whose "
        "effects add, and infers whether two cues come from one cause or from two. Cues that one "
        "small region could have produced share a cause."
    )
    original: ClassVar[str] = (
        "Soto et al.'s priors, their positions for cues of one and of two modalities, and their "
        "result that only the latter summate."
    )
    reconstruction: ClassVar[str] = (
        "The numbers of trials, the least side of a region, the normalised likelihood and the "
        "sampler are ours. The paper simulates neither overexpectation nor negative patterning, "
        "and its blocking designs place the cues differently. No parameter is fitted; the "
        f"latent-cause model is local MAP with α = 1. {tasks.CRITERION}"
    )
    citation: ClassVar[str] = "Soto, Gershman & Niv (2014), Psychological Review 121, 526-558."

    def __check_init__(self) -> None:
        if self.schedule:
            parse_schedule(self.schedule)

    def _models(self, positions: str = "") -> dict[str, ConditioningModel]:
        return {
            "rescorla-wagner": RescorlaWagner(),
            "kalman-filter": KalmanFilter(),
            "latent-cause": LatentCause(),
            _SIMULTANEOUS: CompoundGeneralization(
                positions=positions, smallest_side=self.smallest_side
            ),
        }

    def run(self, seed: int) -> xr.DataTree:
        @cache
        def test(model: str, schedule: str, positions: str) -> tuple[float, float]:
            learner = self._models(positions)[model]
            return tasks.last_test(learner, schedule.format(n=self.trials), seed)

        rows = []
        for name, (_, more, less) in _CONTRASTS.items():
            positions = tasks.WITHIN_A_MODALITY if name == _WITHIN else tasks.ACROSS_MODALITIES
            for model in self._models():
                tests = test(model, more, tasks.ACROSS_MODALITIES), test(model, less, positions)
                rows.append(tasks.contrast_row(name, model, *tests))
        groups = {"contrasts": from_frame(pd.DataFrame(rows), "row")}
        if self.schedule:
            curves = tasks.curves(self._models(), self.schedule, seed)
            groups["schedule"] = from_frame(curves, "row")
        return xr.DataTree.from_dict(groups)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        claims = {name: contrast.claim for name, contrast in _CONTRASTS.items()}
        return tasks.effects_of(to_frame(results["contrasts"]), claims, _REASONS)

    def panels(self, results: xr.DataTree) -> list[Panel]:
        table = to_frame(results["contrasts"])
        panels = [scoreboard(table), _modalities(table)]
        if "schedule" in results:
            figure = learning_curves(to_frame(results["schedule"]), "expected outcome")
            panels.append(Panel("Your schedule", f"{self.schedule}. Diamonds are tests.", figure))
        return panels


def _modalities(table: pd.DataFrame) -> Panel:
    figure, (axes,) = new_figure(1, 4, 2.8, sharey=True)
    for ax, (model, own) in zip(axes, table.groupby("model", sort=False), strict=True):
        tests = own.set_index("effect")
        heights = [*tests.loc["summation", ["less", "more"]], tests.loc[_WITHIN, "less"]]
        ax.bar(["A", "AB\nacross", "AB\nwithin"], heights, color=[GREY, BLUE, BLUE])
        ax.set_title(model, fontsize=10)
    axes[0].set_ylabel("expected outcome")
    caption = (
        "Tests after A+ and B+. In Kehoe et al. (1994), as Soto et al. report it, the compound "
        "exceeds its cues across modalities and not within one."
    )
    return Panel("Summation across and within modalities", caption, figure)
