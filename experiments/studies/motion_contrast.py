"""Of two dots with one speed, that on the slower background looks faster."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bnp.animation import Animation, moving_dots
from bnp.runtime import seed_for
from bnp.study import Effect, Panel
from bnp.style import GREY, INK, new_figure
from experiments.studies import motion_parses as parses
from experiments.studies.motion_stimuli import BACKGROUND_DOTS, speed_gradient
from perception.motion import analyse
from perception.motion.figures import draw_tree

FIXED_TREE = "0 " * BACKGROUND_DOTS + "0.1 0.2"
# Not the colours of the tree's first nodes.
_COLOURS = [GREY] * BACKGROUND_DOTS + ["#2e8b57", "#b5368b"]
_VISIBLE_SPEED = 0.1


class MotionContrast(parses.PublishedDisplays):
    """Two targets of equal speed on a background whose speed rises from left to right."""

    title: ClassVar[str] = "Motion contrast: speed is seen against the background"
    question: ClassVar[str] = (
        "Two dots move at the same speed, one among slower dots and one among faster (Loomis & "
        "Nakayama 1973). Why does the first look faster?"
    )
    account: ClassVar[str] = (
        "The root's field is smooth but not uniform, so it can take the background's gradient of "
        "speed. A target's own node has what is left at its place: a forward motion where the "
        "background is slow, and a backward one where it is fast."
    )
    original: ClassVar[str] = f"The display, of 22 dots and one step, {parses.CONSTANTS}"
    reconstruction: ClassVar[str] = (
        "The dots' heights and the targets' jitter are drawn anew. The fixed tree, with the "
        "background at the root and a node for each target, is our statement of the account; we "
        f"also infer the tree. {parses.CORRECTION} A difference in speed of {_VISIBLE_SPEED:g} is "
        "taken to be visible. We have no human data."
    )

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed_for(seed, "motion-contrast"))
        display = speed_gradient(rng.uniform(0, 2, BACKGROUND_DOTS), rng.normal(0, 0.1, 2))
        results = self.parse({"inferred": display}, seed)
        observer = analyse(display, constants=self.constants)
        score = observer.log_prior(FIXED_TREE) + observer.log_likelihood(FIXED_TREE)
        results["fixed"] = observer.decompose(FIXED_TREE).assign(log_joint=score)
        return results

    def effects(self, results: xr.DataTree) -> list[Effect]:
        found = parses.parse_in(results, "inferred")
        fixed, inferred = (_contrast(parts) for parts in (results["fixed"], found.components))
        apart = parses.chance(found, _targets_stand_out)
        behind = results["fixed"]["log_joint"].item() - found.trees["log_joint"][0]
        absorbed = "The targets differ too little from their surroundings to need nodes."
        effect = partial(parses.effect, self.constants)
        return [
            effect(
                "slow-side-faster/fixed-tree",
                "The target on the slow side looks faster. Its own speed minus the other's, under "
                "the fixed tree.",
                fixed,
                fixed > _VISIBLE_SPEED,
                "The root's field does not follow the gradient.",
            ),
            effect(
                "slow-side-faster/inferred-tree",
                "That difference in speed, under the most probable tree.",
                inferred,
                inferred > _VISIBLE_SPEED,
                absorbed,
            ),
            effect(
                "targets-stand-out",
                "Both targets are seen apart from the background. The probability that neither "
                "has the path of most background dots.",
                apart,
                apart > 0.5,
                absorbed,
            ),
            effect(
                "fixed-tree-inferred",
                "The background is the frame of both targets. The fixed tree's log joint minus "
                "the most probable tree's.",
                behind,
                found.structure == FIXED_TREE,
                "The prior rewards each pair of dots of equal depth, and the fixed tree has 40 "
                "unequal pairs. So the most probable tree has background and targets on one level.",
            ),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        found = parses.parse_in(results, "inferred")
        x = found.tree["stimulus"]["position"].to_numpy()[0, :, 0]
        figure, ((left, middle, right),) = new_figure(1, 3, 3.2, width_ratios=(1, 1, 1.2))
        middle.sharey(left)
        _draw_speeds(left, x, results["fixed"], "Fixed tree")
        _draw_speeds(middle, x, found.components, "Most probable tree")
        left.set_ylabel("Rightward speed")
        left.legend(frameon=False)
        draw_tree(right, found)
        right.set_title(f"That tree (probability {found.findings['probability']:.2f})")
        caption = (
            "Each dot's speed, and the root's field. An arrow is a target's own motion, which it "
            "is seen to have. The targets are dots 20 and 21."
        )
        return [Panel("Speed against the root's field", caption, figure)]

    def animations(self, results: xr.DataTree) -> list[Animation]:
        display = results["inferred/stimulus/position"].to_numpy()
        caption = "The coloured dots have the same speed. The model sees one step, and no colour."
        return [Animation("Two targets", caption, moving_dots([display], [_COLOURS]))]


def _speeds(parts: xr.Dataset | xr.DataTree) -> tuple[np.ndarray, np.ndarray]:
    """Each dot's rightward speed from the root, and from its other nodes."""
    by_level = parts["mean"].to_numpy()[0, ..., 0]
    return by_level[:, 0], by_level[:, 1:].sum(axis=1)


def _contrast(parts: xr.Dataset | xr.DataTree) -> float:
    slow_side, fast_side = _speeds(parts)[1][-2:]
    return float(slow_side - fast_side)


def _targets_stand_out(paths: np.ndarray) -> bool:
    alike = (paths[-2:, None] == paths[:-2]).all(axis=-1)
    return bool((alike.mean(axis=1) < 0.5).all())


def _draw_speeds(ax: Axes, x: np.ndarray, parts: xr.Dataset | xr.DataTree, title: str) -> None:
    root, own = _speeds(parts)
    ax.scatter(x, parts["velocity"].to_numpy()[0, :, 0], 18, _COLOURS, zorder=3)
    ax.plot(x[:-2], root[:-2], color=INK, linewidth=1, label="the root's field")
    style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.012}
    ax.quiver(x[-2:], root[-2:], [0, 0], own[-2:], color=_COLOURS[-2:], **style)
    ax.set(title=title, xlabel="Position")
