"""Two or three dots, whose motions are seen as a common part and a relative part."""

from functools import partial
from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.animation import Animation, moving_dots
from bnp.settings import setting
from bnp.study import Effect, Panel
from experiments.studies import motion_parses as parses
from experiments.studies.motion_stimuli import FEW_DOTS, to_and_fro
from perception.motion import Motion, analyse
from perception.motion.discover import Positive

_SETS = {"Johansson's three dots": list(FEW_DOTS)[:3], "Two dots, and Gogel's": list(FEW_DOTS)[3:]}
_VISIBLE_DEGREES = 5.0


class Johansson(parses.PublishedDisplays):
    """Johansson's two and three dots, and Gogel's adjacency displays."""

    lengthscale: Positive = setting(None, "ℓ, in place of that of the constants")

    title: ClassVar[str] = "Johansson's dots: common and relative motion"
    question: ClassVar[str] = (
        "A dot moves diagonally between two that move sideways. Why does it seem to move straight "
        "up and down, inside a frame that moves sideways?"
    )
    account: ClassVar[str] = (
        "Each dot's velocity is the sum of smooth flow fields along its path in a tree. One field "
        "at the root explains what all the dots share. A dot gets a node of its own only if what "
        "is left is too large for noise, and that node's motion is what it is seen to do."
    )
    original: ClassVar[str] = f"The seven displays, each of one step, {parses.CONSTANTS}"
    reconstruction: ClassVar[str] = (
        f"The posterior is exact, where the authors anneal a sampler. {parses.CORRECTION} The "
        f"measures are ours, as is the {_VISIBLE_DEGREES:g}° taken to be visible. We have no human "
        "data. The percepts expected of one flanker, of two dots and of adjacency are the usual "
        "descriptions, which we have not checked against the papers."
    )

    def run(self, seed: int) -> xr.DataTree:
        results = self.parse(FEW_DOTS, seed, lengthscale=self.lengthscale)
        tilts = [self._tilt(FEW_DOTS[name], parses.parse_in(results, name)) for name in FEW_DOTS]
        results["tilts"] = xr.Dataset({"degrees": ("display", tilts)}, {"display": list(FEW_DOTS)})
        return results

    def _tilt(self, positions: np.ndarray, found: Motion) -> float:
        """How far dot 1's motion below the root points above the horizontal, over all trees."""
        observer = analyse(positions, constants=self.constants, lengthscale=self.lengthscale)
        x, y = np.sum(
            [
                weight * observer.decompose(paths)["mean"].to_numpy()[0, 1, 1:].sum(axis=0)
                for paths, weight in parses.weighted_trees(found)
            ],
            axis=0,
        )
        return float(np.degrees(np.arctan2(y, abs(x))))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        three, slight, flanked, two = (parses.parse_in(results, n) for n in list(FEW_DOTS)[:4])
        tilt = results["tilts"]["degrees"].to_series()
        x, y = three.components["mean"].to_numpy()[0, 1, 1]
        upright = np.degrees(np.arctan2(y, x))
        rigid = parses.chance(slight, lambda paths: (paths == paths[0]).all())
        weaker = parses.chance(three, _rides_on_first) - parses.chance(flanked, _rides_on_first)
        nearer = tilt["two dots"] - tilt["two dots, far apart"]
        effect = partial(parses.effect, self.constants)
        return [
            effect(
                "three-dots-split",
                "The outer dots form a frame, in which the middle one moves. That tree's "
                "probability; it must be the most probable.",
                three.probability("0 0.1 0"),
                three.structure == "0 0.1 0",
                f"The most probable tree is {three.structure}.",
            ),
            effect(
                "middle-dot-vertical",
                "The middle dot seems to move vertically. Its own motion's direction in degrees; "
                "on the screen it is 27.",
                upright,
                abs(upright - 90) < _VISIBLE_DEGREES,
                "The root does not take all the sideways motion.",
            ),
            effect(
                "smaller-slant-rigid",
                "With a smaller slant the three move as one. The probability of that.",
                rigid,
                rigid > 0.5,
                "The slant is too large to pass as noise.",
            ),
            effect(
                "one-flanker-weaker",
                "One flanker is a weaker frame than two. The fall in the probability that the "
                "slanting dot adds a motion to the lower dot's.",
                weaker,
                weaker > 0,
                "The second flanker adds no support to the first.",
            ),
            effect(
                "two-dots-approach",
                "Two dots at right angles approach each other while drifting diagonally. The "
                "probability of a node for each; it must be the most probable tree.",
                two.probability("0.1 0.2"),
                two.structure == "0.1 0.2",
                "One dot as the other's frame needs one node fewer, and either such tree has "
                f"probability {two.findings['probability']:.2f}. Only the average over trees is "
                "symmetric.",
            ),
            effect(
                "adjacency-two-dots",
                "A nearer dot deflects another's path more. The upward tilt of the sideways dot's "
                "relative motion in degrees, near minus far.",
                nearer,
                nearer > _VISIBLE_DEGREES,
                "Distance enters only through the fields' length scale, and the prior on trees "
                "ignores it. The effect needs a scale near the display's size: try lengthscale=3.",
            ),
            effect(
                "adjacency-third-dot",
                "Between a falling dot and a nearer rising one, the nearer is the frame. The "
                "downward tilt of the sideways dot's relative motion in degrees, with the third "
                "dot adjacent.",
                -tilt["third dot, adjacent"],
                -tilt["third dot, adjacent"] > _VISIBLE_DEGREES,
                "Over a display much smaller than the length scale, the root's field is almost "
                "uniform, so both dots count about equally. Try lengthscale=3.",
            ),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        caption = (
            "From the top: the dots' paths; each velocity as the root's motion (black) plus the "
            "dot's own, with rings at one standard deviation; and the most probable tree."
        )
        return [
            Panel(title, caption, parses.parses_figure(results, names))
            for title, names in _SETS.items()
        ]

    def animations(self, results: xr.DataTree) -> list[Animation]:
        return [
            Animation(
                title,
                f"From the left: {'; '.join(names)}. The model sees one sweep, as a single step.",
                moving_dots([to_and_fro(FEW_DOTS[name]) for name in names]),
            )
            for title, names in _SETS.items()
        ]


def _rides_on_first(paths: np.ndarray) -> bool:
    """Whether dot 1 has all of dot 0's nodes, and more."""
    first, second = paths[:2]
    return bool((first == second)[first >= 0].all() and (first != second).any())
