"""Two sheets of dots are seen as one or as two, and two seem further apart than they are."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

import bnp
from bnp.animation import Animation, moving_dots
from bnp.io.results import from_frame, to_frame
from bnp.runtime import seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import motion_parses as parses
from experiments.studies.motion_stimuli import SHEET_DOTS, drifting, two_sheets
from perception.motion import analyse

COHERENT, TRANSPARENT = ("0.1 " * SHEET_DOTS + f"0.{node} " * SHEET_DOTS for node in (1, 2))
_ANGLES = 11.25 * np.array([0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16])
_NARROW, _MIDDLING, _WIDE = [5.625, 11.25, 22.5], [45, 67.5, 90, 112.5], [157.5, 180]
_SHOWN = (22.5, 90, 135)


class TransparentMotion(parses.PublishedDisplays):
    """Transparency and direction repulsion, by the angle between two sheets of dots."""

    layouts: int = setting(
        6, "random placings of the dots, each shown at every angle", ge=2, le=200
    )

    title: ClassVar[str] = "Transparent motion and direction repulsion"
    question: ClassVar[str] = (
        "When do two intermingled sets of dots look like two sheets, sliding over each other? And "
        "why does the angle between them then look too wide?"
    )
    account: ClassVar[str] = (
        "A second node pays only when the directions differ by more than noise would explain. "
        "The root then takes part of what the sheets share. If a sheet is seen to move as its own "
        "node does, the two directions are pushed apart. If one node wins, they merge."
    )
    original: ClassVar[str] = (
        "The display, of 20 dots and one step, the two trees that are compared, reading a sheet's "
        f"direction from its own node, {parses.CONSTANTS}"
    )
    reconstruction: ClassVar[str] = (
        f"{parses.CORRECTION} That lowers the log odds of two sheets by about 3.6. The angles "
        "outside 45° to 135° are ours. The authors measure one sheet's deflection; people's bias "
        "is in the angle between the sheets, so we measure that, which is twice as large. "
        "Averaging over the two trees, with an angle of 0 for one sheet, is ours. Braddick's "
        "displays were not these, and nothing is fitted to his data."
    )
    citation: ClassVar[str] = f"{parses.CITATION} Data: Braddick et al. (2002), figure 3C."

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed_for(seed, "transparent-motion"))
        starts = rng.uniform(size=(self.layouts, 2 * SHEET_DOTS, 2))
        rows = [
            {"layout": number, "angle": angle, **judge(own, angle, self.constants)}
            for number, own in enumerate(starts)
            for angle in _ANGLES
        ]
        groups = {
            "judgements": from_frame(pd.DataFrame(rows), "row"),
            "layouts": xr.Dataset({"start": (("layout", "dot", "axis"), starts)}),
        }
        if bnp.data.is_present("braddick2002"):
            groups["braddick2002"] = from_frame(bnp.data.get("braddick2002")["trials"], "row")
        return xr.DataTree.from_dict(groups)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        table, people = _by_angle(results), _people(results)
        two, given, mean = (table[name] for name in ("transparent", "bias_if_two", "bias"))
        effect = partial(parses.effect, self.constants)
        rise, middling = _summary(two[135] - two[5.625]), _summary(given[_MIDDLING].mean(axis=1))
        fading = _summary(given[_MIDDLING].mean(axis=1) - given[_WIDE].mean(axis=1))
        narrow = _summary(mean[_NARROW].mean(axis=1))
        repelled = people[_MIDDLING].mean()
        effects = [
            effect(
                "transparent-when-wide",
                "Wide angles look transparent. The probability of two sheets, at 135° minus 5.6°.",
                holds=rise["value"] > 0.5,
                reason="One tree wins at both angles.",
                **rise,
            ),
            effect(
                "repulsion",
                "Two sheets repel. The bias in their angle from 45° to 112.5°, given two sheets.",
                holds=middling["value"] > 0,
                reason="The root takes none of the common motion.",
                human=repelled,
                **middling,
            ),
            effect(
                "repulsion-fades",
                "Nearly opposite sheets hardly repel. That bias minus the one from 157.5° on.",
                holds=fading["value"] > 0,
                reason="The root takes as much from opposite sheets.",
                human=repelled - people[_WIDE].mean(),
                **fading,
            ),
            effect(
                "attraction-when-narrow",
                "Narrow angles look narrower still. The bias up to 22.5°, over both trees.",
                holds=narrow["value"] < 0,
                reason="The noise is so small that even narrow angles are split, and so repelled.",
                human=people[_NARROW].mean(),
                **narrow,
            ),
        ]
        if people.isna().all():
            return effects
        onset = _summary(mean.apply(_onset, axis=1))
        return [
            *effects,
            effect(
                "repulsion-size",
                "Repulsion is modest. The bias from 45° to 112.5°, given two sheets, which must "
                "be within a factor of two of people's.",
                holds=0.5 < middling["value"] / repelled < 2,
                reason="The root takes about two thirds of the common motion, and the readout "
                "drops it all. Adding it all back would leave no bias; people lie between.",
                human=repelled,
                **middling,
            ),
            effect(
                "repulsion-onset",
                "Attraction turns to repulsion between 22.5° and 45°. The angle at which the bias "
                "over both trees first becomes positive.",
                holds=22.5 <= onset["value"] <= 45,
                reason="The angle at which a second node pays depends on the ratio of speed to "
                "noise and on the number of frames, and these were not set for Braddick's display.",
                human=_onset(people),
                **onset,
            ),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        table = _by_angle(results)
        figure, ((left, right),) = new_figure(1, 2, 3.6, sharex=True)
        left.plot(table["transparent"].T, color=GREY, linewidth=0.5)
        left.plot(table["transparent"].mean(), "o-", color=BLUE, markersize=3)
        left.set(title="Transparency", ylabel="Probability of two sheets")
        right.axhline(0, color=GREY, linewidth=0.5)
        right.plot(table["bias_if_two"].mean(), color=ORANGE, label="given two sheets")
        right.plot(table["bias"].mean(), "o-", color=BLUE, markersize=3, label="over both trees")
        if "braddick2002" in results:
            people = to_frame(results["braddick2002"])
            points = people["opening_angle_deg"], people["bias_deg"], people["error_deg"]
            right.errorbar(*points, fmt="o", color=INK, markersize=3, label="people (Braddick)")
        right.set(title="Repulsion", ylabel="Seen minus true angle (°)")
        right.legend(frameon=False, fontsize=9)
        for ax in (left, right):
            ax.set(xlabel="Angle between the sheets (°)", xticks=range(0, 181, 45))
        caption = (
            "Left: each layout in grey, and their mean. Right: the bias in the angle between the "
            "sheets. Above zero is repulsion; below it, the sheets merge."
        )
        return [Panel("One sheet or two, and how far apart", caption, figure)]

    def animations(self, results: xr.DataTree) -> list[Animation]:
        starts = results["layouts"]["start"].to_numpy()[0]
        gif = moving_dots([drifting(two_sheets(starts, angle)) for angle in _SHOWN])
        caption = "The sheets are 22.5°, 90° and 135° apart. The model sees a fifth of a crossing."
        return [Animation("Two sheets of dots", caption, gif)]


def judge(starts: np.ndarray, angle: float, constants: str) -> dict[str, float]:
    """The log odds of two sheets, and in degrees, the angle's bias and the first dot's own turn."""
    observer = analyse(two_sheets(starts, angle), constants=constants)
    trees = np.stack([observer.shared(tree) for tree in (COHERENT, TRANSPARENT)])
    one, two = observer.scores(trees).sum(axis=0)
    own = observer.decompose(TRANSPARENT)["mean"].to_numpy()[0, :, 1] @ [1, 1j]
    first, second = own.reshape(2, -1).mean(axis=1)
    seen = np.angle(second / first, deg=True) % 360
    return {
        "log_odds": two - one,
        "transparent": expit(two - one),
        "deflection": -np.angle(own[0], deg=True),
        "bias_if_two": seen - angle,
        "bias": expit(two - one) * seen - angle,
    }


def _by_angle(results: xr.DataTree) -> pd.DataFrame:
    return to_frame(results["judgements"]).pivot(index="layout", columns="angle")


def _people(results: xr.DataTree) -> pd.Series:
    """Braddick's bias by angle, or NaN without his data."""
    if "braddick2002" not in results:
        return pd.Series(np.nan, _ANGLES)
    return to_frame(results["braddick2002"]).set_index("opening_angle_deg")["bias_deg"]


def _summary(by_layout: pd.Series) -> dict[str, float]:
    return {"value": by_layout.mean(), "standard_error": by_layout.sem()}


def _onset(bias: pd.Series) -> float:
    """Where the bias first rises through zero, by linear interpolation."""
    first = int(np.argmax(bias.to_numpy() > 0))
    around = bias.iloc[max(first - 1, 0) : first + 1]
    return float(np.interp(0, around, around.index))
