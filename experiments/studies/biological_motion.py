"""A point-light walker, parsed into a common translation and the motions beneath it."""

from functools import partial
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bnp.animation import Animation, moving_dots
from bnp.io.results import from_frame, to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import motion_parses as parses
from experiments.studies import walker_attempts as tried
from experiments.studies.walker import BONES, limbs_of, walker
from experiments.studies.walker_attempts import ATTEMPTS, IN_PLACE, LATE_ARMS, WALKING
from perception.motion import Motion
from perception.motion.figures import dot_colours, draw_percept, draw_tree

_AIM, _TOLERANCE = 0.7, 0.1
_DRAWN = (WALKING, IN_PLACE, LATE_ARMS)
_LIMB_ENDS = ("left wrist", "right wrist", "left ankle", "right ankle")
_STAGES = {tried.PLANNED: INK, tried.BEFORE: BLUE, tried.AFTER: ORANGE}


class BiologicalMotion(Study):
    """Whether the parse of a point-light walker finds its limbs."""

    constants: Literal["scaled", "fitted", "published"] = setting(
        "scaled", "τ, ℓ and σ²: scaled to the display, fitted to it, or the authors'"
    )
    attempts: Literal["planned", "controls", "all"] = setting(
        "planned", "one walker; also two controls; or all 21 that were tried, which take minutes"
    )

    title: ClassVar[str] = "Biological motion: a walker's parts"
    question: ClassVar[str] = (
        "Thirteen lights on the joints of a walker are seen at once as a body with swinging "
        "limbs. How much of that follows from motion alone, with no knowledge of bodies?"
    )
    account: ClassVar[str] = (
        "The root takes the motion of the whole body, and dots that swing together share a node "
        "beneath it. But the model groups by common velocity, and knows nothing of rigid links. "
        "In walking, each arm swings with the opposite leg, so those two share a node."
    )
    original: ClassVar[str] = "The model only. The paper's walker and settings were not available."
    reconstruction: ClassVar[str] = (
        "The walker is ours: rigid segments, joint angles typical of adult gait, the usual 13 "
        "markers, and one cycle of 32 steps seen from the side. It was built for realism, and "
        f"fixed with the measure and the aim of {_AIM} before it was scored. Of 20 variants, 11 "
        "were listed before any score, and none of those did better. Nine were added after seeing "
        "scores. Two of those pass the aim, walking in place and a tenth of the noise, but both "
        "still join an arm to a leg. The setting attempts=all runs every one, and "
        "attempts=controls adds only walking in place and arms out of step."
    )
    citation: ClassVar[str] = parses.CITATION

    def run(self, seed: int) -> xr.DataTree:
        results, rows = xr.DataTree(), []
        for name in {"planned": [WALKING], "controls": _DRAWN, "all": ATTEMPTS}[self.attempts]:
            attempt = ATTEMPTS[name]
            found = tried.parse(attempt, self.constants, seed)
            rows.append({"name": name, "chosen": attempt.chosen, **tried.scores(attempt, found)})
            if name in _DRAWN:
                results[name] = found.tree
        results["attempts"] = from_frame(pd.DataFrame(rows), "attempt")
        return results

    def effects(self, results: xr.DataTree) -> list[Effect]:
        walking = parses.parse_in(results, WALKING)
        index = to_frame(results["attempts"]).set_index("name")["branches"]
        parts = walking.components
        trunk = parts["velocity"][:, np.array(list(limbs_of().values())) == "trunk"].mean("dot")
        root = parts["mean"].sel(level=0).mean("dot")
        error = np.linalg.norm(root - trunk) / np.linalg.norm(trunk)
        beneath = sum(branch > 0 for branch in _end_branches(walking))
        effect = partial(parses.effect, self.constants)
        unsplit = "With these constants the limbs' motions pass as noise."
        joined = (
            "Each arm swings with the opposite leg and shares its node, and an elbow moves too "
            "little to be sure of leaving the trunk."
            if beneath
            else unsplit
        )
        effects = [
            effect(
                "common-translation",
                "The body moves as a whole. The relative error of the root's motion from the "
                f"trunk's, which must be under {_TOLERANCE}.",
                error,
                error < _TOLERANCE,
                "The root follows the limbs as well as the trunk.",
            ),
            effect(
                "limbs-beneath",
                "Limbs swing relative to the body. How many of the four wrists and ankles have a "
                "node below the root.",
                beneath,
                beneath == len(_LIMB_ENDS),
                unsplit,
            ),
            effect(
                "limbs-recovered",
                "People see a trunk, two arms and two legs. The adjusted Rand index of the nodes "
                f"just below the root against those, aiming at {_AIM}. This is the planned test.",
                index[WALKING],
                index[WALKING] >= _AIM,
                joined,
            ),
            effect(
                "four-limbs",
                "Arms and legs are distinct. Of the six pairs among wrists and ankles, how many "
                "are on different branches.",
                _pairs_apart(walking),
                _pairs_apart(walking) == 6,
                joined,
            ),
        ]
        if LATE_ARMS not in results:
            return effects
        late = parses.parse_in(results, LATE_ARMS)
        return [
            *effects,
            effect(
                "limbs-recovered/in-place",
                "That index for a walker on a treadmill, which was chosen after seeing scores. "
                "Passing the aim does not mean that arms and legs are told apart.",
                index[IN_PLACE],
                index[IN_PLACE] >= _AIM,
                joined,
            ),
            effect(
                "four-limbs/arms-out-of-step",
                "Those pairs with the arms a quarter of a cycle late: a control for common swing, "
                "added after seeing scores, and not a natural gait.",
                _pairs_apart(late),
                _pairs_apart(late) == 6,
                unsplit,
            ),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        panels = [
            _parse(name, parses.parse_in(results, name)) for name in _DRAWN if name in results
        ]
        table = to_frame(results["attempts"])
        return [*panels, _attempts(table)] if len(table) > 1 else panels

    def animations(self, results: xr.DataTree) -> list[Animation]:
        displays = [walker(cycles=2, frames=22, in_place=still)[:-1] for still in (False, True)]
        colours = dot_colours(parses.parse_in(results, WALKING))
        caption = "Left: the walker. Right: the same without its drift, and coloured by its parse."
        return [Animation("A point-light walker", caption, moving_dots(displays, [None, colours]))]


def _end_branches(found: Motion) -> list[int]:
    branches = dict(zip(found.names, tried.branches(found), strict=True))
    return [branches[name] for name in _LIMB_ENDS]


def _pairs_apart(found: Motion) -> int:
    return sum(one != other for one, other in combinations(_end_branches(found), 2))


def _draw_poses(ax: Axes, found: Motion) -> None:
    for number, pose in enumerate(found.tree["stimulus"]["position"].to_numpy()[[0, 8, 16]]):
        places = dict(zip(found.names, pose - (pose[0, 0] - number, 0), strict=True))
        for bone in BONES:
            if set(bone) <= set(places):
                ax.plot(*np.transpose([places[end] for end in bone]), color="#c9ced6", lw=1)
        x, y = np.transpose(list(places.values()))
        ax.scatter(x, y, 16, dot_colours(found), zorder=3)
    ax.set_aspect("equal", "datalim")
    ax.set_axis_off()


def _parse(name: str, found: Motion) -> Panel:
    figure, ((left, middle, right),) = new_figure(1, 3, 3.2)
    _draw_poses(left, found)
    draw_percept(middle, found)
    middle.legend().remove()
    draw_tree(right, found)
    left.set_title("Three poses")
    middle.set(title="Each node's motion alone", xlabel="Metres")
    right.set_title(f"Tree (probability {found.findings['probability']:.2f})")
    caption = (
        "A dot has the colour of its last node in the most probable tree. The model does not see "
        "the bones. Left and right are symmetric, so a lopsided tree ties with its mirror."
    )
    return Panel(name.capitalize(), caption, figure)


def _attempts(table: pd.DataFrame) -> Panel:
    figure, ((ax,),) = new_figure(1, 1, 1.3 + 0.22 * len(table))
    for stage, own in table.groupby("chosen", sort=False):
        ax.barh(own.index, own["branches"], color=_STAGES[str(stage)], label=stage)
    ax.plot(table["leaves"], table.index, "D", color=GREY, mec="white", label="by last nodes")
    ax.axvline(_AIM, color=GREY, linestyle="--")
    doubted = table["name"] + np.where(table["converged"], "", " (not converged)")
    ax.set_yticks(table.index, doubted)
    ax.set(xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), xlabel="Adjusted Rand index")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    caption = (
        "Bars score the nodes just below the root against the five true parts, and diamonds score "
        "each dot's last node. The dashed line is the aim. Only the first row is a test of it. "
        "The index is lenient: the trunk with each other one of 13 dots alone would score 0.80."
    )
    return Panel("Agreement with the true limbs", caption, figure)
