"""The studies of Bayesian vector analysis. The command's tests draw their figures."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bnp
from experiments.studies import motion_stimuli as stimuli
from experiments.studies.biological_motion import BiologicalMotion
from experiments.studies.duncker_wheel import DunckerWheel
from experiments.studies.johansson import Johansson
from experiments.studies.motion_contrast import FIXED_TREE, MotionContrast
from experiments.studies.transparent_motion import TransparentMotion, judge
from experiments.studies.walker import BONES, body, limbs_of, walker
from experiments.studies.walker_attempts import ATTEMPTS, adjusted_rand_index, true_limbs
from perception.motion import analyse


def reference(name):
    path = Path(os.environ.get("BNP_DATA", "absent")) / "motion_reference" / f"{name}.csv"
    if not path.is_file():
        pytest.skip("motion_reference is not in the folder that BNP_DATA names")
    return pd.read_csv(path)


def outcome(study, results=None):
    """Each effect's value, and the names of those that do not hold."""
    effects = study.effects(study.run(0) if results is None else results)
    assert all(effect.holds or effect.reason for effect in effects)
    return {e.name: e.value for e in effects}, {e.name for e in effects if not e.holds}


def test_the_displays_are_the_authors():
    ours = [*stimuli.FEW_DOTS.values(), *map(stimuli.wheel, stimuli.WHEELS.values())]
    theirs = reference("stimuli").set_index(["sim", "frame", "dot"]).sort_index()
    for number, display in zip((2, 7, 10, 1, 6, 8, 9, 4, 3, 5), ours, strict=True):
        np.testing.assert_allclose(display.reshape(-1, 2), theirs.loc[number], atol=1e-12)


def test_transparency_matches_the_authors_but_for_half_a_determinant():
    layouts = reference("transparent_positions").groupby("case")
    for row in reference("transparent").itertuples():
        starts = layouts.get_group(row.case)[["x", "y"]].to_numpy()
        ours = judge(starts, np.degrees(row.theta), "published")
        field = np.exp(-np.sum((starts[:, None] - starts) ** 2, axis=-1) / 200)
        one, two = (
            np.linalg.slogdet(field * shared + 0.01 * np.eye(20))[1]
            for shared in (2, 1 + np.kron(np.eye(2), np.ones((10, 10))))
        )
        assert ours["log_odds"] == pytest.approx(row.score_diff - (two - one) / 2, abs=1e-7)
        assert np.radians(ours["deflection"]) == pytest.approx(row.repulsion, abs=1e-8)
        assert ours["bias_if_two"] == pytest.approx(2 * ours["deflection"], abs=0.2)


def test_contrast_matches_the_authors():
    theirs = reference("motion_contrast_fixed_tree")
    x, y = theirs["x"].to_numpy(), theirs["y"].to_numpy()
    display = stimuli.speed_gradient(y[:20], x[20:] - x[[4, 14]])
    np.testing.assert_allclose(display[0], theirs[["x", "y"]])
    np.testing.assert_allclose(display[1] - display[0], theirs[["vx", "vy"]])
    means = analyse(display, constants="published").decompose(FIXED_TREE)["mean"]
    np.testing.assert_allclose(means[0, :, :2, 0], theirs[["root_vx", "own_vx"]], atol=1e-8)


def test_three_dots_split_but_distance_hardly_matters():
    values, failing = outcome(Johansson())
    assert failing == {"two-dots-approach", "adjacency-two-dots", "adjacency-third-dot"}
    assert values["three-dots-split"] == pytest.approx(0.36, abs=0.01)
    assert values["middle-dot-vertical"] == pytest.approx(90, abs=1)


def test_a_shorter_length_scale_gives_adjacency():
    assert outcome(Johansson(lengthscale=3.0))[1].isdisjoint(
        {"adjacency-two-dots", "adjacency-third-dot"}
    )


@pytest.mark.parametrize("constants", ["published", "scaled"])
def test_a_hub_turns_a_cycloid_into_a_rotation(constants):
    values, failing = outcome(DunckerWheel(constants=constants))
    assert (len(values), failing) == (4, set())


def test_contrast_survives_inference_though_the_fixed_tree_does_not():
    values, failing = outcome(MotionContrast())
    assert failing == {"fixed-tree-inferred"}
    assert values["slow-side-faster/fixed-tree"] == pytest.approx(1.05, abs=0.15)


def test_sheets_repel_too_much_and_too_late():
    study = TransparentMotion(layouts=2)
    results = study.run(0)
    values, failing = outcome(study, results.drop_nodes("braddick2002", errors="ignore"))
    assert (len(values), failing) == (4, set())
    # With equal uniform fields, the root takes two thirds of the sheets' mean velocity.
    halves = np.radians([45, 67.5, 90, 112.5]) / 2
    expected = 2 * np.degrees(np.arctan(3 * np.tan(halves)) - halves).mean()
    assert values["repulsion"] == pytest.approx(expected, abs=0.5)
    if bnp.data.is_present("braddick2002"):
        assert outcome(study, results)[1] == {"repulsion-size", "repulsion-onset"}


def test_the_walker_is_rigid_and_its_feet_grip_the_floor():
    cycles = np.linspace(0, 1, 101)
    at = body(cycles)
    for upper, lower in (*BONES, ("right heel", "right toe"), ("left hip", "left thigh")):
        assert np.ptp(np.linalg.norm(at[upper] - at[lower], axis=1)) < 1e-12
    for name, stance in (("right heel", slice(5, 25)), ("right toe", slice(15, 55))):
        assert np.ptp(at[name][stance], axis=0).max() < 0.02
        assert at[name][:, 1].min() == pytest.approx(0, abs=0.01)
    np.testing.assert_allclose(at["head"][-1] - at["head"][0], [1.5, 0, 0], atol=0.01)
    np.testing.assert_allclose(at["left ankle"][50:, 1], at["right ankle"][:51, 1], atol=1e-9)


def test_every_attempt_has_a_limb_for_each_marker():
    assert [len(limbs_of(name)) for name in ("joints", "extremities", "segments")] == [13, 17, 25]
    for attempt in ATTEMPTS.values():
        assert walker(**attempt.display).shape[1] == len(true_limbs(attempt))
    still = walker(in_place=True)
    np.testing.assert_allclose(still[0], still[-1], atol=1e-12)


def test_the_adjusted_rand_index_is_scikit_learns():
    rng = np.random.default_rng(0)
    cases = [([0] * 4, [1] * 4), ([0, 1, 2], [5, 4, 3]), ([0] * 3, [0, 1, 2]), (["a"], ["b"])]
    cases += [(rng.integers(3, size=13), rng.integers(k, size=13)) for k in range(1, 12)]
    for first, second in cases:
        assert adjusted_rand_index(first, second) == pytest.approx(
            adjusted_rand_score(first, second)
        )


def test_the_walker_translates_and_each_arm_joins_the_opposite_leg():
    values, failing = outcome(BiologicalMotion())
    assert failing == {"limbs-recovered", "four-limbs"}
    assert values["four-limbs"] == 4
    assert values["limbs-recovered"] == pytest.approx(0.592, abs=1e-3)
