"""A prior for slow, smooth motion explains what is seen through apertures and at low contrast."""

from typing import Any, ClassVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bnp.animation import Animation
from bnp.gp.kernels import RBF
from bnp.runtime import map_on_cores, quickly_compiled
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import flow_stimuli as stimuli
from experiments.studies.flow_stimuli import OBLIQUE, ONE_SIDED, SIZE, TWO_SIDED, Pattern
from perception.motion.flow import Constraints, measure, perceived_flow

_CONTRASTS, _LOW = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0), 0.1
_ASPECTS = (0.25, 0.5, 1.0, 2.0, 4.0)
_AVERAGE = stimuli.vector_average(ONE_SIDED)
_NEAR, _LEAST_TURN, _LEAST_SLOWING = 5.0, 1.0, 0.01
_SHOWN = {
    "Apertures": [("circle", 1.0), ("slot 4", 1.0), ("slot 0.25", 1.0), ("circle", _LOW)],
    "Plaids and rhombuses": [
        ("plaid", 1.0),
        ("plaid", _LOW),
        ("thin rhombus", 1.0),
        ("thin rhombus", _LOW),
        ("fat rhombus", _LOW),
    ],
}


class SlowAndSmooth(Study):
    """Gratings, plaids and rhombuses, seen by an observer who expects slow, smooth motion."""

    noise: float = setting(0.01, "the sd of a patch's change in brightness", ge=1e-4, le=10)
    prior_speed: float = setting(1.0, "the prior's sd; the true speed is 1", ge=1e-2, le=100)
    lengthscale: float = setting(0.7, "the prior's length scale, in image widths", ge=0.01, le=1e3)

    title: ClassVar[str] = "Slow and smooth: motion where the image leaves it open"
    question: ClassVar[str] = (
        "Every pattern here slides straight to the right, at one speed. Why do the shape of a "
        "window and the contrast change the direction and speed that people see?"
    )
    account: ClassVar[str] = (
        "A patch of an image fixes only the motion across its contours, and fixes it less well at "
        "low contrast. The observer fills in the rest from a Gaussian process prior on velocity "
        "fields, which favours slow and smooth ones. Strong evidence from two orientations gives "
        "the one motion that suits both, the intersection of constraints. Weak evidence gives a "
        "slower one, near the average of the motions across each contour. It is vector analysis "
        "with a root alone, which sees gradients where that model sees dots' velocities."
    )
    original: ClassVar[str] = (
        "The idea of the prior, the gradient constraint, and the kinds of display. We did not "
        "check them against the paper, so the claims are directions only, with no human values."
    )
    reconstruction: ClassVar[str] = (
        "The RBF kernel, the images, the pooling of pixels into patches, and every constant. The "
        "percept is the mean of the field, weighted by the squared gradient. Nothing is random. "
        f"A direction is near another within {_NEAR:g}°, and a change counts from "
        f"{_LEAST_TURN:g}° or {_LEAST_SLOWING:.0%} of speed."
    )
    citation: ClassVar[str] = "Weiss & Adelson (1998), Slow and smooth."

    def run(self, seed: int) -> xr.DataTree:
        patterns = _patterns()
        prior = np.array([self.prior_speed**2, self.lengthscale * SIZE, self.noise**2])

        def watch(pattern: Pattern) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            seen = measure(stimuli.shown(pattern, 1.0, -0.5), stimuli.shown(pattern, 1.0, 0.5))
            weights = np.sum(seen.gradients**2, axis=1).reshape(-1, 2).sum(axis=1)
            # Gradients and changes are both in proportion to contrast.
            scaled = (
                Constraints(seen.places, c * seen.gradients, c * seen.changes) for c in _CONTRASTS
            )
            field = np.array([quickly_compiled(_field)(None, prior, s) for s in scaled])
            return seen.places[::2], field, np.average(field, axis=1, weights=weights) @ [1, 1j]

        watched = map_on_cores(watch, list(patterns.values()), "Watching", serial=True)
        places, fields, percepts = zip(*watched, strict=True)
        found = xr.Dataset(
            {
                "field": (("display", "contrast", "patch", "axis"), np.array(fields)),
                "place": (("patch", "axis"), places[0]),
                "direction": (("display", "contrast"), np.angle(percepts, deg=True)),
                "speed": (("display", "contrast"), np.abs(percepts)),
            },
            {"display": list(patterns), "contrast": list(_CONTRASTS), "axis": ["x", "y"]},
        )
        return xr.DataTree(found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        def direction(display: str, contrast: float = 1.0) -> float:
            return results["direction"].sel(display=display, contrast=contrast).item()

        speed = results["speed"].sel(display="circle")
        turn = (_LEAST_TURN, np.inf)
        claims = {
            "aperture": (
                "A grating in a round window moves across its stripes. Degrees from that.",
                abs(direction("circle") - OBLIQUE),
                (0, _NEAR),
            ),
            "barber-pole": (
                "In a slot it moves towards the long axis. Degrees, a tall slot minus a wide one.",
                direction("slot 4") - direction("slot 0.25"),
                turn,
            ),
            "intersection-of-constraints": (
                "A strong plaid moves nearer the intersection of constraints than the vector "
                "average. Its direction, from 0 at the one to 1 at the other.",
                direction("plaid") / _AVERAGE,
                (-0.5, 0.5),
            ),
            "faint-plaid": (
                "A faint plaid turns towards the vector average. Degrees, faint minus strong.",
                direction("plaid", _LOW) - direction("plaid"),
                turn,
            ),
            "thin-rhombus": (
                "A thin rhombus turns the same way when faint. Degrees, faint minus strong.",
                direction("thin rhombus", _LOW) - direction("thin rhombus"),
                turn,
            ),
            "fat-rhombus": (
                "A faint, fat rhombus keeps its true direction. Degrees from it.",
                abs(direction("fat rhombus", _LOW)),
                (0, _NEAR),
            ),
            "contrast": (
                "A faint grating looks slower. The share of a strong one's speed that it loses.",
                1 - (speed.sel(contrast=_LOW) / speed.sel(contrast=1.0)).item(),
                (_LEAST_SLOWING, np.inf),
            ),
        }
        reason = "At these settings the prior weighs too much or too little, or is too local."
        return [
            Effect(name, claim, "slow and smooth", value, holds, reason="" if holds else reason)
            for name, (claim, value, (low, high)) in claims.items()
            for holds in [low <= value <= high]
        ]

    def animations(self, results: xr.DataTree) -> list[Animation]:
        patterns = _patterns()
        return [
            Animation(
                title,
                "Each slides right and then back, at the same speed. From the left: "
                f"{'; '.join(_name(*display).lower() for display in displays)}.",
                stimuli.sliding([(patterns[name], contrast) for name, contrast in displays]),
            )
            for title, displays in _SHOWN.items()
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        fields = [_fields(results, title, displays) for title, displays in _SHOWN.items()]
        return [*fields, _curves(results)]


def _field(_: None, prior: Any, seen: Constraints) -> Any:
    variance, lengthscale, noise = prior
    return perceived_flow(RBF(variance, lengthscale), *seen, noise, seen.places[::2])[0]


def _patterns() -> dict[str, Pattern]:
    return {
        "circle": stimuli.gratings([OBLIQUE], stimuli.circle()),
        **{f"slot {a:g}": stimuli.gratings([OBLIQUE], stimuli.slot(a)) for a in _ASPECTS},
        "plaid": stimuli.gratings(ONE_SIDED),
        "thin rhombus": stimuli.rhombus(ONE_SIDED),
        "fat rhombus": stimuli.rhombus(TWO_SIDED),
    }


def _name(display: str, contrast: float) -> str:
    words = {"circle": "round window", "slot 4": "tall slot", "slot 0.25": "wide slot"}
    return (words.get(display, display) + ", faint" * (contrast < 1)).capitalize()


def _fields(results: xr.DataTree, title: str, displays: list[tuple[str, float]]) -> Panel:
    figure, (axes,) = new_figure(1, len(displays), 9 / len(displays) + 0.4)
    patterns, places = _patterns(), results["place"].to_numpy()
    sparse = (np.isin(places, np.unique(places)[1::3])).all(axis=1)
    for ax, (display, contrast) in zip(axes, displays, strict=True):
        image = stimuli.shown(patterns[display], contrast, 0.0)
        ax.imshow(image, "gray", vmin=0, vmax=1, origin="lower")
        field = results["field"].sel(display=display, contrast=contrast).to_numpy()
        look = {"color": ORANGE, "scale": 5, "width": 0.014, "pivot": "middle"}
        ax.quiver(*places[sparse].T, *field[sparse].T, **look)
        ax.set_title(_name(display, contrast), fontsize=10)
        ax.set_axis_off()
    caption = (
        "The posterior mean of the velocity field. The true motion is to the right, and would be "
        f"an arrow a fifth of the image long. Faint patterns have a contrast of {_LOW:g}."
    )
    return Panel(f"{title}: the inferred fields", caption, figure)


def _curves(results: xr.DataTree) -> Panel:
    figure, ((left, middle, right),) = new_figure(1, 3, 3.2)
    direction = results["direction"]
    slots = direction.sel(display=[f"slot {a:g}" for a in _ASPECTS], contrast=1.0)
    left.plot(_ASPECTS, slots, "o-", color=BLUE)
    left.set(title="Barber pole", xlabel="height over width", ylabel="direction (°)", xscale="log")
    left.set_xticks(_ASPECTS, [f"{a:g}" for a in _ASPECTS])
    left.minorticks_off()
    _mark(left, {90: "up", OBLIQUE: "across the stripes", 0: "right"})
    for display, colour in (("plaid", BLUE), ("thin rhombus", ORANGE), ("fat rhombus", INK)):
        middle.plot(_CONTRASTS, direction.sel(display=display), "o-", color=colour, label=display)
    middle.set(title="Two orientations", xlabel="contrast", ylabel="direction (°)", xscale="log")
    _mark(middle, {_AVERAGE: "vector average", 0: ""})
    middle.legend(frameon=False, fontsize=8, loc="upper right", bbox_to_anchor=(1.05, 0.85))
    speed = results["speed"].sel(display="circle")
    right.plot(_CONTRASTS, speed / speed.sel(contrast=1.0), "o-", color=BLUE)
    right.set(
        title="Grating", xlabel="contrast", ylabel="relative speed", xscale="log", ylim=(0, 1.05)
    )
    caption = (
        "Directions are anticlockwise from the true motion, which is also the intersection of "
        "constraints. The vector average is that of the plaid and the thin rhombus."
    )
    return Panel("Perceived direction and speed", caption, figure)


def _mark(ax: Axes, levels: dict[float, str]) -> None:
    for level, text in levels.items():
        ax.axhline(level, color=GREY, lw=1, ls=":")
        where = ax.get_yaxis_transform()
        ax.text(1, level, text, color=GREY, fontsize=8, ha="right", va="bottom", transform=where)
    ax.margins(y=0.1)
