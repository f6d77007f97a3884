"""The Study contract: one published experiment, run on a model and its rivals."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bnp import registry
from bnp.errors import NumericalError
from bnp.io.results import figure_group, from_frame, new_result
from bnp.runtime import double_precision
from bnp.settings import Configurable, configure, to_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bnp.animation import Animation


@dataclass(frozen=True)
class Effect:
    """A claim about people, and whether a model reproduces it.

    Attributes:
        name: An identifier, unique within the study.
        claim: What people do, and the quantity that `value` measures.
        model: The model and stimuli behind `value`.
        value: The model's value.
        holds: Whether the model shows the effect. One that does not is a finding.
        standard_error: Of `value`, over stimuli; NaN where there is none.
        human: People's value; NaN where only the direction is published.
        reason: Why it does not hold, or what else a reader should know.
    """

    name: str
    claim: str
    model: str
    value: float
    holds: bool
    standard_error: float = np.nan
    human: float = np.nan
    reason: str = ""


class Panel(NamedTuple):
    """One figure of a study."""

    title: str
    caption: str
    figure: "Figure"


class Study(Configurable):
    """Subclass this, fill in the text, and add settings as fields.

    Attributes:
        title: Its heading in the report.
        question: What the experiment asks, for a reader new to it.
        account: How the model answers.
        original: What is taken from the paper.
        reconstruction: What is ours.
        citation: The paper.
    """

    title: ClassVar[str] = ""
    question: ClassVar[str] = ""
    account: ClassVar[str] = ""
    original: ClassVar[str] = ""
    reconstruction: ClassVar[str] = ""
    citation: ClassVar[str] = ""

    @abstractmethod
    def run(self, seed: int) -> xr.DataTree:
        """Build the design and run the models. This must work offline."""

    @abstractmethod
    def effects(self, results: xr.DataTree) -> list[Effect]:
        """Each claim, computed from what `run` gave."""

    @abstractmethod
    def panels(self, results: xr.DataTree) -> list[Panel]:
        """The figures, drawn from what `run` gave."""

    def animations(self, results: xr.DataTree) -> list["Animation"]:
        """Moving stimuli, which the report shows before the figures."""
        return []


class StudyResult(NamedTuple):
    """A finished study. `tree` holds everything that its report needs, and can be saved."""

    tree: xr.DataTree
    effects: list[Effect]
    panels: list[Panel]


@double_precision()
def run(
    study: str | Study, *, settings: Mapping[str, Any] | None = None, seed: int = 0
) -> StudyResult:
    """Run a case study, given by name or as a `Study`."""
    chosen: Study = configure(registry.studies, study, settings)
    results = chosen.run(seed)
    effects, panels = chosen.effects(results), chosen.panels(results)
    for effect in effects:
        if not np.isfinite(effect.value):
            raise NumericalError(
                f"The effect {effect.name!r} has no finite value with these settings."
            )

    groups = {"effects": from_frame(pd.DataFrame(map(asdict, effects)), "effect")}
    for number, panel in enumerate(panels, start=1):
        groups[f"figures/{number}"] = figure_group(*panel)
    for number, animation in enumerate(chosen.animations(results), start=1):
        groups[f"animations/{number}"] = animation.group()
    texts = ("title", "question", "account", "original", "reconstruction", "citation")
    tree = new_result(
        "study",
        groups,
        study=registry.studies.name_of(type(chosen)),
        settings=to_json(chosen),
        seed=str(seed),
        **{text: getattr(chosen, text) for text in texts},
    )
    tree["results"] = results
    return StudyResult(tree, effects, panels)
