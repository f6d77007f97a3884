"""What the studies of Bayesian vector analysis share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnp.settings import setting
from bnp.study import Effect, Study
from bnp.style import new_figure
from perception.motion import Motion, discover
from perception.motion.figures import draw_stimulus, draw_tree, draw_vectors

CITATION = (
    "Gershman, Tenenbaum & Jäkel (2016), Discovering hierarchical motion structure, "
    "Vision Research."
)
CONSTANTS = (
    "the constants τ = 1, ℓ = 10 and σ² = 0.01, and the prior on trees, as in the authors' code."
)
CORRECTION = "We count the likelihood's determinant for both axes, where that code counts it once."
Drawing = Callable[[Axes, Motion], None]


class PublishedDisplays(Study):
    """A study of the authors' own displays."""

    constants: Literal["published", "scaled"] = setting(
        "published", "τ, ℓ and σ²: the authors', or scaled to each display"
    )

    citation: ClassVar[str] = CITATION

    def parse(self, displays: Mapping[str, np.ndarray], seed: int, **settings: Any) -> xr.DataTree:
        """A group for each display, from which `Motion` rebuilds its parse."""
        parses = {
            name: discover(positions, constants=self.constants, seed=seed, **settings).tree
            for name, positions in displays.items()
        }
        return xr.DataTree(children=parses)


def effect(
    constants: str, name: str, claim: str, value: Any, holds: Any, reason: str, **more: float
) -> Effect:
    """An effect that gives its reason only if it does not hold."""
    model = f"vector analysis; {constants} constants"
    return Effect(
        name, claim, model, float(value), bool(holds), reason="" if holds else reason, **more
    )


def parse_in(results: xr.DataTree, name: str) -> Motion:
    """The parse that a study stored under `name`."""
    return Motion(results.children[name])


def weighted_trees(found: Motion) -> Iterator[tuple[np.ndarray, float]]:
    """Each listed or drawn tree's paths, with its weight."""
    paths, weights = (found.posterior[name].to_numpy() for name in ("paths", "weight"))
    return zip(paths.reshape(-1, *paths.shape[2:]), weights.ravel(), strict=True)


def chance(found: Motion, is_so: Callable[[np.ndarray], Any]) -> float:
    """The posterior probability of a statement about a tree's paths."""
    return float(sum(weight for paths, weight in weighted_trees(found) if is_so(paths)))


def parses_figure(
    results: xr.DataTree,
    names: Sequence[str],
    drawings: Sequence[Drawing] = (draw_stimulus, draw_vectors),
    heights: Sequence[float] = (2.0, 2.2, 1.5),
) -> Figure:
    """A column for each display: the drawings, and then its most probable tree."""
    figure, axes = new_figure(len(heights), len(names), sum(heights), height_ratios=heights)
    for column, name in zip(axes.T, names, strict=True):
        found = parse_in(results, name)
        for ax, draw in zip(column, (*drawings, draw_tree), strict=True):
            draw(ax, found)
        column[0].set_title(name.capitalize())
        column[-1].set_xlabel(f"Probability {found.findings['probability']:.2f}")
    return figure
