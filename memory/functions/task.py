"""What the four kinds of function-learning task share: any learner can answer in any of them."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from msgspec import Meta
from numpyro.distributions import Distribution

from bnp.fitting.model import Model, Params, Prepared, Shared, Tables
from bnp.gp.displays import DISPLAYS
from bnp.gp.patterns import GRID, display_table
from bnp.io.schema import Column, Schema
from bnp.settings import setting
from memory.functions.catalogue import MEANINGS, learner_named
from memory.functions.coverage import check_coverage
from memory.functions.episodes import Axis, Episode, axes, stacked
from memory.functions.learner import FunctionLearner, read_beliefs
from memory.functions.noise import NOISE_MEANINGS

DISPLAY = Column("display", "the id of the dots shown", "label", refers_to="displays")
Dots = dict[str, tuple[np.ndarray, np.ndarray]]


class FunctionModel(Model):
    """A function learner with a rule for responding."""

    learner: str = setting(
        "compositional",
        "linear, polynomial, power, exponential, logarithmic, alm, exam, pole, network, rbf, "
        "spectral-mixture, compositional, types, experts, wholes or parts",
    )
    memory: Annotated[int, Meta(ge=1)] | None = setting(
        None, "how many of the latest examples are remembered; by default all"
    )
    x_range: tuple[float, float] | None = setting(None, "LOW,HIGH; by default the extent of all x")
    y_range: tuple[float, float] | None = setting(
        None, "LOW,HIGH; by default the y shown fill the same share of it as their x do of x_range"
    )

    citation: ClassVar[str] = (
        "DeLosh, Busemeyer & McDaniel (1997); Kalish, Lewandowsky & Kruschke (2004); Lucas, "
        "Griffiths, Williams & Kalish (2015); Schulz, Tenenbaum, Duvenaud, Speekenbrink & Gershman "
        "(2017)."
    )
    meanings: ClassVar[dict[str, str]] = MEANINGS | NOISE_MEANINGS

    def __check_init__(self) -> None:
        learner_named(self.learner, self.memory)

    @property
    def mind(self) -> FunctionLearner:
        """The learner that the settings name."""
        return learner_named(self.learner, self.memory)

    @abstractmethod
    def response_priors(self) -> dict[str, Distribution]:
        """The priors of the response rule's parameters."""

    def priors(self) -> dict[str, Distribution]:
        own = {name: parameter.prior for name, parameter in self.mind.parameters().items()}
        return own | self.response_priors()

    def fixed(self) -> dict[str, float]:
        return {"adaptation": 1.0} if "adaptation" in self.mind.parameters() else {}

    def lasting(self) -> tuple[str, ...]:
        return tuple(self.mind.parameters()) if self.schema.sequential else ()

    def on_displays(self, columns: tuple[Column, ...], response: Column, **more: Any) -> Schema:
        """A schema in which each trial shows one display, and so is a task of its own."""
        carries = self.mind.carries
        return Schema(columns, response, (DISPLAYS,), sequential=carries, left_out="k-fold", **more)

    def dots(self, tables: Tables, *more_x: Any) -> tuple[Dots, Axis, Axis]:
        """Each display's dots in the unit square and in the table's order, and the two axes."""
        table = tables["displays"]
        across, up = axes(self.x_range, self.y_range, table["x"], table["y"], *more_x)
        x, y = across.to_unit(table["x"]), up.to_unit(table["y"])
        rows = table.groupby("display", sort=False).indices
        return {str(name): (x[own], y[own]) for name, own in rows.items()}, across, up

    def studied(self, episodes: Sequence[Episode]) -> tuple[dict[str, Any], np.ndarray]:
        """The entries of `prepare` that `read` needs, and each episode's place in them."""
        check_coverage(self.mind, episodes)
        distinct, index = stacked(episodes)
        return {"episodes": Shared(distinct), "studied": Shared(self.mind.study(distinct))}, index

    def read(self, params: Params, prepared: Prepared, own: Any, *reader: Any) -> Any:
        """`read_beliefs` for the episodes at the places `own`."""
        episodes, studied = prepared["episodes"], prepared["studied"]
        return read_beliefs(self.mind, params, episodes, studied, own, *reader)


def practice_function(rng: np.random.Generator) -> np.ndarray:
    """A line, a bend and a wave in random measure, on `GRID` and well within the unit square."""
    slope, bend, wave = rng.uniform(-1, 1, 3) * rng.permutation([1, 0.5, 0.1])
    cycles = np.sin(2 * np.pi * (rng.uniform(2, 4) * GRID + rng.uniform()))
    heights = slope * GRID + bend * (2 * GRID - 1) ** 2 + 0.5 * wave * cycles
    return 0.15 + 0.7 * (heights - heights.min()) / np.ptp(heights)


def practice_dots(x: np.ndarray, scatter: float, rng: np.random.Generator) -> tuple:
    """Noisy dots on a new `practice_function`."""
    heights = np.interp(x, GRID, practice_function(rng)) + rng.normal(0, scatter, len(x))
    return x, np.clip(heights, 0, 1)


def practice_displays(x: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Twelve displays, from nearly noiseless to noisy."""
    scatters = enumerate(np.geomspace(0.01, 0.15, 12), 1)
    return display_table({f"d{n}": practice_dots(x, scatter, rng) for n, scatter in scatters})
