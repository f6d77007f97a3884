"""Every way in which the walker was shown to the model, and how a parse of it is scored."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from bnp.partitions.summaries import adjusted_rand_index
from experiments.studies.walker import limbs_of, walker
from perception.motion import Motion, analyse, discover

PLANNED, BEFORE, AFTER = "the planned test", "listed before any score", "added after seeing scores"
WALKING, IN_PLACE, LATE_ARMS = "walking", "walking in place", "arms out of step"


class Attempt(NamedTuple):
    """When it was chosen, arguments of `walker` and of `discover`, and factors on constants."""

    chosen: str
    display: Mapping[str, Any] = {}
    settings: Mapping[str, Any] = {}
    factors: Mapping[str, float] = {}


_FITTED = {"constants": "fitted"}
ATTEMPTS = {
    WALKING: Attempt(PLANNED),
    "seen from 45°": Attempt(BEFORE, {"view": 45}),
    "three axes": Attempt(BEFORE, {"view": None}),
    "two cycles": Attempt(BEFORE, {"cycles": 2}),
    "16 frames a cycle": Attempt(BEFORE, {"frames": 16}),
    "64 frames a cycle": Attempt(BEFORE, {"frames": 64}),
    "17 markers": Attempt(BEFORE, {"markers": "extremities"}),
    "25 markers": Attempt(BEFORE, {"markers": "segments"}),
    "fitted constants": Attempt(BEFORE, settings=_FITTED),
    "published constants": Attempt(BEFORE, settings={"constants": "published"}),
    "length scale × 0.3": Attempt(BEFORE, factors={"lengthscale": 0.3}),
    "length scale × 0.1": Attempt(BEFORE, factors={"lengthscale": 0.1}),
    "length scale × 3": Attempt(AFTER, factors={"lengthscale": 3}),
    "noise × 0.1": Attempt(AFTER, factors={"noise": 0.1}),
    "depth 2": Attempt(AFTER, settings={"depth": 2}),
    "depth 4": Attempt(AFTER, settings={"depth": 4}),
    "no reward for equal depths": Attempt(AFTER, settings={"agreement": 0}),
    "17 markers, fitted": Attempt(AFTER, {"markers": "extremities"}, _FITTED),
    "25 markers, fitted": Attempt(AFTER, {"markers": "segments"}, _FITTED),
    IN_PLACE: Attempt(AFTER, {"in_place": True}),
    LATE_ARMS: Attempt(AFTER, {"arm_lag": 0.25}),
}


def parse(attempt: Attempt, constants: str, seed: int) -> Motion:
    """The attempt's parse, with the markers' names for its dots."""
    positions, names = walker(**attempt.display), list(true_limbs(attempt))
    index = pd.MultiIndex.from_product([range(len(positions)), names], names=["frame", "dot"])
    axes = list("xyz"[: positions.shape[-1]])
    table = pd.DataFrame(positions.reshape(len(index), -1), index, axes).reset_index()
    # The search finds the best tree, and the draws give only its probability.
    settings = {"constants": constants, "draws": 100, **attempt.settings}
    for name, factor in attempt.factors.items():
        settings[name] = factor * getattr(analyse(table, constants=constants).constants, name)
    return discover(table, seed=seed, **settings)


def true_limbs(attempt: Attempt) -> dict[str, str]:
    """The limb of each of the attempt's markers."""
    return limbs_of(attempt.display.get("markers", "joints"))


def branches(found: Motion) -> list[int]:
    """Each dot's node just below the root. Dots that stop at the root form one group."""
    return [path[:2][-1] for path in found.paths]


def scores(attempt: Attempt, found: Motion) -> dict[str, Any]:
    """Agreement with the true limbs, of the branches and of the dots' last nodes."""
    limbs = list(true_limbs(attempt).values())
    return {
        "branches": adjusted_rand_index(limbs, branches(found)),
        "leaves": adjusted_rand_index(limbs, [path[-1] for path in found.paths]),
        "structure": found.structure,
        "converged": found.converged,
    }
