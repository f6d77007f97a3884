"""A light on a rolling wheel bounces along a cycloid, until a second light makes it go round."""

from functools import partial
from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.animation import Animation, moving_dots
from bnp.study import Effect, Panel
from experiments.studies import motion_parses as parses
from experiments.studies.motion_stimuli import WHEEL_STEP, WHEELS, wheel
from perception.motion.figures import draw_percept, draw_stimulus

_TOLERANCE = 0.1


class DunckerWheel(parses.PublishedDisplays):
    """A light on a wheel's rim: alone, with the hub, and with a light off the centre."""

    title: ClassVar[str] = "Duncker's wheel: a cycloid or a rotation?"
    question: ClassVar[str] = (
        "In the dark, a light on the rim of a rolling wheel seems to hop. Why does the same light "
        "seem to go round in a circle once the hub is lit too?"
    )
    account: ClassVar[str] = (
        "One light needs one motion, so the root takes the whole cycloid. With the hub, the root "
        "takes the translation that both lights share, and the rim's own node is left with a "
        "rotation. The model knows nothing of wheels, and treats every frame apart."
    )
    original: ClassVar[str] = f"The three displays, of 20 frames 45° apart, {parses.CONSTANTS}"
    reconstruction: ClassVar[str] = (
        f"The posterior is exact, where the authors anneal a sampler. {parses.CORRECTION} The "
        f"measures are ours: a motion counts as seen if its RMS error is under {_TOLERANCE:g} of "
        "its RMS speed. We have no human data."
    )

    def run(self, seed: int) -> xr.DataTree:
        return self.parse({name: wheel(radii) for name, radii in WHEELS.items()}, seed)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        alone, hub, off_centre = (parses.parse_in(results, name) for name in WHEELS)
        cycloid = np.diff(wheel((1.0,))[:, 0], axis=0)
        translation = np.broadcast_to([WHEEL_STEP, 0], cycloid.shape)
        expected = {
            "cycloid-alone": ("Alone, the rim traces a cycloid", alone, 0, cycloid),
            "translation-with-hub": ("With the hub, the whole rolls level", hub, 0, translation),
            "rotation-with-hub": ("With the hub, the rim circles", hub, 1, cycloid - translation),
        }
        effect, effects = partial(parses.effect, self.constants), []
        for name, (claim, found, level, truth) in expected.items():
            seen = found.components["mean"].to_numpy()[:, 0, level]
            error = np.linalg.norm(seen - truth) / np.linalg.norm(truth)
            claim += f". The relative error of {('the root', 'its own node')[level]} from that."
            reason = f"The tree is {found.structure}, and its fields share the motion otherwise."
            effects.append(effect(name, claim, error, error < _TOLERANCE, reason))
        inner = effect(
            "inner-dot-is-the-frame",
            "With the second light off the centre, the rim circles that light. That tree's "
            "probability; it must be the most probable.",
            off_centre.probability("0.1 0"),
            off_centre.structure == "0.1 0",
            f"The most probable tree is {off_centre.structure}.",
        )
        return [*effects, inner]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        drawings = draw_stimulus, draw_percept
        figure = parses.parses_figure(results, list(WHEELS), drawings, (1.4, 2.0, 1.5))
        caption = (
            "From the top: the lights' paths; the path that each node's motion traces alone; and "
            "the most probable tree. Dot 0 is on the rim, and has the same path in all three."
        )
        return [Panel("Three wheels", caption, figure)]

    def animations(self, results: xr.DataTree) -> list[Animation]:
        caption = "The model sees every second frame."
        return [
            Animation(name.capitalize(), caption, moving_dots([wheel(radii, fineness=2)]))
            for name, radii in WHEELS.items()
        ]
