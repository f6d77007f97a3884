"""Choices among motion structures, against dense Gaussians and the authors' stored evidence."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import bnp
from bnp.io.tables import read_experiment
from perception.motion.candidates import parse_candidates
from perception.motion.choice import MotionStructure
from perception.motion.kalman import KalmanObserver
from perception.motion.task import choose_structure

pytestmark = pytest.mark.usefixtures("float64")

FOUR_DOTS = ("rigid: 0 0 0 0", "two pairs: 0.1 0.1 0.2 0.2 | 0 1 0 1", "arm: 0 0.1 0.1.2 0")
MODELS = [MotionStructure, KalmanObserver]


def table_of(positions, times=None, name="a"):
    frame, dot = np.indices(positions.shape[:2]).reshape(2, -1)
    axes = dict(zip("xy", positions.reshape(len(frame), -1).T, strict=False))
    clock = {} if times is None else {"time": times[frame]}
    return pd.DataFrame({"display": name, "frame": frame, "dot": dot, **axes, **clock})


def walk(frames, dots, axes, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((dots, axes)) + 0.05 * rng.normal(size=(frames, dots, axes)).cumsum(axis=0)


def evidence(model, table, noise=0.3):
    trials = pd.DataFrame({"participant": "p", "display": np.unique(table["display"])})
    read = read_experiment(model.schema, trials, {"trajectories": table}, responses=False)
    return np.asarray(model.evidence({"noise": noise}, model.prepare(read.trials, read.tables)))


@pytest.mark.parametrize("noise", [0.02, 0.37, 5.0])
def test_vector_analysis_matches_dense_gaussians_with_a_hidden_dot(noise):
    positions, model = walk(6, 4, 2), MotionStructure(candidates=FOUR_DOTS, lengthscale=2.0)
    positions[2, 1] = np.nan
    steps = np.diff(positions, axis=0)
    variance = np.nanmean(np.sum(steps**2, axis=-1))
    reach = 2 * np.sqrt(np.nanvar(positions, axis=(0, 1)).sum())
    expected = np.zeros(4)
    for places, step in zip(positions, steps, strict=False):
        seen = np.isfinite(step[:, 0])
        distances = np.sum((places[seen, None] - places[seen]) ** 2, axis=-1)
        for tree, shared in enumerate(model.structures.shared):
            field = np.exp(-distances / (2 * reach**2)) * shared[seen][:, seen]
            covariance = variance * (field + noise**2 * np.eye(seen.sum()))
            expected[tree] += stats.multivariate_normal(cov=covariance).logpdf(step[seen].T).sum()
    found = evidence(model, table_of(positions), noise)[0]
    assert_allclose(found, expected - expected.mean(), rtol=1e-5, atol=1e-4)


def test_the_kalman_filter_matches_the_dense_gaussian_of_a_whole_display():
    model = KalmanObserver(candidates=FOUR_DOTS, speed=0.7, position_noise=0.05, time_constant=0.9)
    positions, dt = walk(7, 4, 2), np.random.default_rng(1).uniform(0.05, 0.2, 6)
    # Each velocity, and then each position, as a sum of independent unit kicks.
    velocities = [np.eye(6)[0]]
    for frame in range(5):
        kick = np.sqrt(2 * dt[frame] / 0.9) * np.eye(6)[frame + 1]
        velocities.append((1 - dt[frame] / 0.9) * velocities[-1] + kick)
    travelled = np.cumsum(dt[:, None] * velocities, axis=0)
    expected = [
        stats.multivariate_normal(
            cov=np.kron(travelled @ travelled.T, 0.7**2 * among_dots) + 0.05**2 * np.eye(24)
        ).logpdf((positions[1:] - positions[0]).reshape(24, 2).T)
        for among_dots in model.structures.covariances(0.75, 1 / 64)
    ]
    table = table_of(positions, np.r_[0, dt.cumsum()])
    assert_allclose(evidence(model, table)[0], np.sum(expected, axis=1))


def test_known_structures_have_the_papers_covariances():
    sources = np.array([[1, 1, 1, 0, 0], [1, 1, 0, 1, 0], [1, 0, 0, 0, 1]])
    found = parse_candidates(tuple("IGCH")).covariances(0.75, 1 / 64)
    for tree, own, g in [(0, 4, 0), (1, 1 / 16, 1), (2, 1 / 16, 0), (5, 1 / 16, 0.75)]:
        common = g * (4 - own)
        strengths = [common, 4 - common - own, own, own, 4 - common]
        assert_allclose(4 * found[tree], sources * strengths @ sources.T)


def test_the_kalman_observer_is_near_the_authors_on_their_displays(published):
    tables = published("yang2021")
    stored = Path(os.environ.get("BNP_DATA", ""), "yang_2021/exp2_choices_loglik.csv")
    if not stored.is_file():
        pytest.skip("the authors' log likelihoods are not in BNP_DATA")
    theirs = pd.read_csv(stored).query("sigma_obs > 0")[["C_012", "H_012"]].to_numpy()[:200]
    ours = KalmanObserver().prepare(tables["trials"][:200], tables)["summary"][:, [0, 3]]
    # They start from the true velocities, which gains them a little.
    assert_allclose(theirs[0] - ours[0], [0.7, 2.3], atol=0.05)
    assert np.all(np.abs(np.mean(theirs - ours, axis=0) - 1) < 0.6)
    assert np.std(theirs - ours) < 2


def test_the_response_rule_is_the_papers():
    logs, owners = np.array([1.0, 3.0, -2.0, 0.5]), np.array([0, 1, 1, 1])
    weights = softmax(0.4 * (logs + np.array([0, 2, 2, 2]) - np.log([1, 3, 3, 3])))
    found = choose_structure(logs, owners, 0.4, np.array([0, 0.4 * 2]), 0.14)
    assert_allclose(found, 0.07 + 0.86 * np.array([weights[0], weights[1:].sum()]))


@pytest.mark.parametrize("kind", MODELS)
def test_units_seams_row_order_and_other_displays_do_not_matter(kind):
    def relative(table, **settings):
        logs = evidence(kind(**settings), table)
        return logs - logs[:, :1]

    angles = 3 * walk(20, 3, 1)
    expected = relative(table_of(angles % (2 * np.pi)).assign(period=2 * np.pi))
    turned = table_of(np.degrees(angles - angles[10, 0]) % 360)
    others = [table_of(100 * walk(n, 3, 1, n) % 360, name=f"b{n}") for n in (9, 20)]
    mixed = pd.concat([*others, turned]).sample(frac=1, random_state=0).reset_index(drop=True)
    assert_allclose(relative(mixed, period=360.0)[:1], expected, atol=1e-6)
    plane = walk(20, 3, 2)
    assert_allclose(relative(table_of(500 * plane + 40)), relative(table_of(plane)), atol=1e-6)


LINE, PLANE = table_of(walk(12, 3, 1)), table_of(walk(12, 3, 2))
SEAM = table_of((walk(12, 3, 1) - walk(12, 3, 1)[5, 0] - 1e-3) % (2 * np.pi))


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        (MotionStructure(), LINE, "a line or a circle"),
        (MotionStructure(period=0.0), LINE.assign(period=360), "both 0 and 360"),
        (MotionStructure(period=0.0), SEAM, "leaps across"),
        (MotionStructure(period=360.0), SEAM, "leaps across"),
        (MotionStructure(period=0.1), LINE, "more than the period"),
        (MotionStructure(period=360.0), PLANE, "cannot have a period"),
        (MotionStructure(candidates=FOUR_DOTS), PLANE, "display 'a'.*trees of 4 dots"),
        (MotionStructure(), PLANE[:3], "one frame"),
        (MotionStructure(), pd.concat([PLANE, PLANE[:1]], ignore_index=True), "two rows"),
        (MotionStructure(), PLANE.assign(x=1, y=PLANE["dot"]), "no dot moves"),
        (MotionStructure(), PLANE.assign(y=PLANE["y"].shift()), "empty on one axis"),
        (MotionStructure(), PLANE.assign(time=-PLANE["frame"]), "must rise"),
        (MotionStructure(), PLANE.assign(time=PLANE.index), "different times"),
        (KalmanObserver(), PLANE[1:], "missing from a frame"),
        (KalmanObserver(), PLANE.assign(time=20 * PLANE["frame"]), "in seconds"),
        (KalmanObserver(), PLANE.assign(frame=PLANE["frame"] / 50), "frame_rate=1"),
        (KalmanObserver(period=360.0), LINE, "--set speed="),
    ],
)
def test_trajectories_that_would_be_misread_are_refused(model, table, message):
    with pytest.raises(bnp.InputError, match=message):
        evidence(model, table)


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ("C", "at least two"),
        ("C,0 0 0", "needs a label"),
        ("C,pair: 0 0", "2 and of 3 dots"),
        ("C,c: 0 0 0", "same label"),
        ("C,odd: b a a", "listed twice"),
        ("C,odd: 0 0 0 |", "not a tree"),
    ],
)
def test_unusable_candidates_are_refused(candidates, message):
    with pytest.raises(bnp.InputError, match=message):
        bnp.simulate("motion-structure", settings={"candidates": candidates})


def test_a_simulated_file_gives_back_its_parameters(tmp_path):
    truth = {"noise": 0.2, "beta": 0.08, "bias_H": 2.0}
    bnp.simulate("motion-structure", participants=6, trials=60, fix=truth).write(tmp_path / "t.csv")
    fit = bnp.fit("motion-structure", tmp_path / "t.csv", method="mle", pool=True)
    found = bnp.estimates(fit).groupby("parameter").first().loc[list(truth)]
    assert ((found["estimate"] - pd.Series(truth)).abs() < 3 * found["standard_error"]).all()
    assert (found["standard_error"] < pd.Series(truth)).all()


@pytest.mark.parametrize("period", [0.0, 360.0])
def test_the_design_follows_the_users_candidates_and_geometry(period):
    model = KalmanObserver(candidates=FOUR_DOTS, period=period)
    assert list(model.priors()) == ["beta", "bias_two_pairs", "bias_arm", "lapse"]
    table = model.design(30, np.random.default_rng(0))["trajectories"]
    # The table alone says whether it is a line or a circle.
    best = evidence(KalmanObserver(candidates=FOUR_DOTS), table).argmax(axis=1)
    assert set(model.structures.owners[best]) == {0, 1, 2}
