"""Parse a display of moving dots into a tree of motions."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from bnp import registry
from bnp.partitions.trees import MOST_TREES, count_trees
from bnp.runtime import double_precision, seed_for
from bnp.settings import Configurable, configure, setting
from perception.motion.analysis import PUBLISHED, Constants, VectorAnalysis
from perception.motion.constants import with_fitted_constants
from perception.motion.posterior import enumerated, sampled
from perception.motion.prior import TreePrior
from perception.motion.result import Motion, motion_of
from perception.motion.scene import read_scene

Positive = Annotated[float, Meta(gt=0)] | None
_LISTED_FRAMES = 300_000


class MotionSettings(Configurable):
    """The settings of `discover`."""

    constants: Literal["scaled", "published", "fitted"] = setting(
        "scaled", "where the next three come from, if they are not given"
    )
    variance: Positive = setting(None, "τ; scaled, it is the mean squared displacement a frame")
    lengthscale: Positive = setting(None, "ℓ; scaled, ten times the RMS spread of positions")
    noise: Positive = setting(None, "σ²; scaled, a hundredth of τ")
    depth: int = setting(3, "the most levels, with the root's", ge=1, le=6)
    concentration: float = setting(1.0, "γ of the nested CRP", ge=1e-6, le=1e6)
    agreement: float = setting(1.0, "α, for each pair of dots of equal depth", ge=0, le=100)
    depth_cost: float = setting(0.1, "ρ, for each level of each dot", ge=-100, le=100)
    period: Annotated[float, Meta(ge=0)] | None = setting(
        None, "the circumference of a circle; 0 is a line"
    )
    jump: Annotated[float, Meta(ge=2)] | None = setting(
        8.0, "a lone step this many times the usual is a dot reappearing elsewhere"
    )
    method: Literal["auto", "exact", "mcmc"] = setting("auto", "auto is exact for few dots")
    chains: Annotated[int, Meta(ge=2, le=64)] | None = setting(None, "4, or 2 for a large display")
    draws: Annotated[int, Meta(ge=4, le=100_000)] | None = setting(
        None, "kept from each chain; 250, or fewer for a large display"
    )


@double_precision()
def analyse(
    trajectories: Any, *, columns: Mapping[str, str] | None = None, **settings: Any
) -> VectorAnalysis:
    """The observer of `discover`, with which to score and decompose trees of your own."""
    return _analysis(trajectories, columns, configure(registry.models, MotionSettings, settings))


@double_precision()
def discover(
    trajectories: Any, *, columns: Mapping[str, str] | None = None, seed: int = 0, **settings: Any
) -> Motion:
    """The posterior over motion trees, and each dot's motion by node of the most probable one.

    The model is that of `VectorAnalysis` (Gershman, Tenenbaum & Jäkel 2016).

    Args:
        trajectories: A file or DataFrame with the columns `frame`, `dot`, `x` and, as needed, `y`
            and `z`; or an array (frame, dot, axis), with NaN where a dot is not shown.
        columns: Your own column names by role.
        seed: Picks the draws.
        settings: Those of `MotionSettings`.
    """
    chosen = configure(registry.models, MotionSettings, settings)
    analysis = _analysis(trajectories, columns, chosen)
    if _is_exact(analysis, chosen.method):
        return motion_of(analysis, enumerated(analysis), "exact", chosen, seed)
    rng = np.random.default_rng(seed_for(seed, "motion"))
    return motion_of(
        analysis, sampled(analysis, chosen.chains, chosen.draws, rng), "mcmc", chosen, seed
    )


def _analysis(
    trajectories: Any, columns: Mapping[str, str] | None, chosen: MotionSettings
) -> VectorAnalysis:
    scene = read_scene(trajectories, columns, chosen.period or None, chosen.jump)
    given = chosen.variance, chosen.lengthscale, chosen.noise
    constants = Constants.for_scene(scene, *given)
    if chosen.constants == "published":
        constants = Constants(
            *(own or theirs for own, theirs in zip(given, PUBLISHED, strict=True))
        )
    prior = TreePrior(*map(float, (chosen.concentration, chosen.agreement, chosen.depth_cost)))
    analysis = VectorAnalysis(scene, constants, prior, chosen.depth)
    free = np.array([value is None for value in given])
    if chosen.constants == "fitted" and free.any():
        analysis = with_fitted_constants(analysis, free, _is_exact(analysis, chosen.method))
    return analysis


def _is_exact(analysis: VectorAnalysis, method: str) -> bool:
    trees = count_trees(len(analysis.dots), analysis.depth)
    cheap = trees <= MOST_TREES and trees * len(analysis.scene.frames) <= _LISTED_FRAMES
    few = len(analysis.dots) <= 3 or cheap
    return method == "exact" or trees <= analysis.depth or (method == "auto" and few)
