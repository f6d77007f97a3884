"""The response rules, and the four kinds of table."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax

import bnp
from bnp.fitting.people import People
from bnp.io.tables import read_experiment
from memory.functions import (
    FunctionChoice,
    FunctionDrawing,
    FunctionPrediction,
    FunctionRating,
    Hand,
    extrapolate,
)
from memory.functions.catalogue import values_for
from memory.functions.learner import NOISE_LEVELS
from memory.functions.noise import DrawnCurve

RANGES = {"x_range": (0, 100), "y_range": (-50, 150)}
DOTS = pd.DataFrame({"display": "a", "x": [10, 30, 20, 40], "y": [5.0, 33, 18, 41]})


def distribution(model, trials, displays=None, **parameters):
    """The first participant's, with their responses."""
    tables = {} if displays is None else {"displays": displays}
    people = People(model, read_experiment(model.schema, trials.assign(participant=1), tables), 0)
    padded = people.padded(people.everyone)
    own = jax.tree.map(lambda rows: rows[0], padded.rows) | padded.shared
    found = jax.jit(model.predict)(values_for(model.mind, {}) | parameters, own, None)
    return found, own["response"]


def test_normal_drawing_errors_are_an_ornstein_uhlenbeck_process(float64):
    rng = np.random.default_rng(0)
    x, y, seen = (
        rng.permutation(9)[None] / 9,
        rng.normal(0, 0.3, (1, 9)),
        np.arange(9)[None] % 4 != 1,
    )
    score = jax.jit(lambda: DrawnCurve(0 * x, x, seen, np.argsort(x), 0.3, 0.2).log_prob(y))()
    covariance = 0.09 * np.exp(-np.abs(x[seen][:, None] - x[seen]) / 0.2)
    assert_allclose(score, stats.multivariate_normal(cov=covariance).logpdf(y[seen]), atol=1e-3)


def test_a_hands_steps_are_students_t():
    errors = Hand(0.1, 0.5, 3.0).errors(np.array([0.2, 0.3]), 20_000, np.random.default_rng(0))
    steps = (errors[:, 1] - np.exp(-0.2) * errors[:, 0]) / (0.1 * np.sqrt(1 - np.exp(-0.4)))
    assert (
        min(stats.kstest(own, stats.t(3).cdf).pvalue for own in (errors[:, 0] / 0.1, steps)) > 1e-3
    )


def test_a_drawing_is_scored_from_left_to_right_in_the_users_units(float64):
    x, drawn = np.array([90.0, 0, 50, 70]), np.array([99.0, 3, 48, 60])
    trials = pd.DataFrame({"drawing": 1, "display": "a", "x": x, "response": drawn})
    model = FunctionDrawing(learner="linear", **RANGES)
    found, responses = distribution(model, trials, DOTS, noise=0.05, reach=0.4, tails=3.0)
    errors = (drawn - extrapolate("linear", DOTS["x"], DOTS["y"], x, **RANGES)["mean"].values)[
        x.argsort()
    ]
    lasting = np.r_[0, np.exp(-np.diff(np.sort(x)) / 40)]
    expected = stats.t(3, lasting * np.roll(errors, 1), 10 * np.sqrt(1 - lasting**2)).logpdf(errors)
    assert_allclose(found.log_prob(responses)[0], expected.sum(), atol=1e-3)


def test_predictions_use_only_the_earlier_feedback_of_their_own_task(float64):
    trials = pd.DataFrame(
        {
            "task": list("abaabab"),
            "x": [10, 20, 60, 40, 80, 90, 50],
            "y": [12, 90, np.nan, 45, 30, np.nan, np.nan],
            "response": 0.0,
        }
    )
    model = FunctionPrediction(learner="linear", **RANGES)
    means = np.asarray(distribution(model, trials, noise=0.1, tails=4.0)[0].mean)
    cases = {1: ([10], [12], 60), 3: ([10, 40], [12, 45], 90), 6: ([20, 80], [90, 30], 50)}
    for row, (x, y, at) in cases.items():
        assert_allclose(means[row], extrapolate("linear", x, y, [at] * 4, **RANGES)["mean"][0])


def test_a_choice_follows_each_options_joint_density(float64):
    endings = {"up": [60.0, 80], "level": [45.0, 50]}
    options = [pd.DataFrame({"display": n, "x": [60, 80], "y": y}) for n, y in endings.items()]
    trials = pd.DataFrame([{"display": "a", "option_1": "up", "option_2": "level", "response": 2}])
    model = FunctionChoice(learner="linear", **RANGES)
    found, responses = distribution(
        model, trials, pd.concat([DOTS, *options]), sensitivity=0.5, lapse=0.1
    )
    u, scores = np.r_[DOTS["x"], 60, 80] / 100 - 0.5, []
    for ending in endings.values():
        y = (np.r_[DOTS["y"], ending] - 50) / 200
        each = [
            stats.multivariate_normal(cov=1 + np.outer(u, u) + sd**2 * np.eye(6)).logpdf(y)
            for sd in NOISE_LEVELS
        ]
        scores.append(logsumexp(each - 2 * np.log(NOISE_LEVELS / 0.05) ** 2))
    expected = 0.05 + 0.9 * softmax(0.5 * np.array(scores))[1]
    assert_allclose(np.exp(found.log_prob(responses)[0]), expected)


def test_a_tidy_display_is_rated_above_a_scattered_one_of_another_size(float64):
    rng = np.random.default_rng(0)
    tidy = pd.DataFrame({"display": "tidy", "x": np.arange(7), "y": np.arange(7) / 7})
    loose = pd.DataFrame({"display": "loose", "x": np.arange(12) / 2, "y": rng.uniform(size=12)})
    trials = pd.DataFrame({"display": ["tidy", "loose"], "response": [7, 1]})
    model = FunctionRating(learner="linear", rating_range=(1, 7))
    found, responses = distribution(
        model, trials, pd.concat([tidy, loose]), bias=0.0, gain=1.0, noise=0.2
    )
    assert 7 > found.mean[0] > 5.5 > 3.5 > found.mean[1] > 1
    ends = [stats.norm(found.centre[0], 1.2).logsf(7), stats.norm(found.centre[1], 1.2).logcdf(1)]
    assert_allclose(found.log_prob(responses)[:2], ends)


def test_ratings_on_a_far_shorter_scale_are_refused():
    trials = pd.DataFrame({"display": "a", "response": [1, 7, 3, 4, 4]})
    with pytest.raises(bnp.InputError, match="No rating is above 7"):
        FunctionRating(learner="alm").prepare(trials, {"displays": DOTS})


def test_earlier_displays_teach_a_learner_that_carries_over(float64):
    x = np.linspace(0, 100, 16)
    lesson = pd.DataFrame({"display": "wave", "x": x, "y": 50 + 60 * np.sin(0.06 * np.pi * x)})
    trials = pd.DataFrame({"drawing": [1, 2], "display": ["wave", "a"], "x": 75, "response": 0.0})
    model = FunctionDrawing(learner="parts", errors="white", **RANGES)
    found, _ = distribution(model, trials, pd.concat([lesson, DOTS]), noise=0.1)
    alone, taught = (
        extrapolate("parts", DOTS["x"], DOTS["y"], 75, earlier=earlier, **RANGES)["mean"].item()
        for earlier in ([], [(x, lesson["y"])])
    )
    assert_allclose(found.mean[1, 0], taught)
    assert abs(taught - alone) > 1


def choices(**changes):
    return pd.DataFrame(
        [{"display": "a", "option_1": "a", "option_2": "a", "response": 1} | changes]
    )


@pytest.mark.parametrize(
    ("model", "trials", "message"),
    [
        (FunctionChoice, choices(response=3), "only 2 options"),
        (FunctionChoice, choices(option_2="b"), "equally many dots"),
        (FunctionChoice, choices().drop(columns="option_2"), "option_1, option_2"),
        (FunctionRating, choices(response=101), "rating_range"),
        (
            FunctionDrawing,
            pd.DataFrame({"drawing": 1, "display": ["a", "b"], "x": 1, "response": 0}),
            "began on another display",
        ),
    ],
)
def test_faulty_tables_are_refused(model, trials, message):
    displays = pd.concat([DOTS, DOTS.head(2).assign(display="b")])
    with pytest.raises(bnp.InputError, match=message):
        bnp.fit(model(), trials.assign(participant=1), tables={"displays": displays}, resume=False)


def test_the_published_tables_match_their_descriptions(published):
    drawings = published("little2022")
    assert drawings["trials"].groupby(["participant", "drawing"]).ngroups == 4021
    assert drawings["displays"].groupby("display").size().value_counts().to_dict() == {
        6: 12,
        24: 12,
    }
    trials = published("preda2017")["trials"]
    rising = trials[trials["function"] == "linear"]
    assert_allclose(rising["truth"], 0.25 + (rising["x"] - 1) / 158, atol=1e-6)
    pixels = 800 * (rising["response"] - rising["truth"]).abs()
    assert_allclose(pixels.groupby(rising["presentation"]).mean(), [72, 41, 110], atol=1)


def test_a_fit_recovers_the_noise_of_a_person_who_follows_a_line():
    x = np.random.default_rng(0).uniform(1950, 2020, 128)
    truth, told = 3e-4 * (x - 1950), np.arange(128) < 16
    responses = np.where(told, np.nan, np.random.default_rng(1).normal(truth, 0.002))
    trials = pd.DataFrame(
        {"participant": 1, "x": x, "y": np.where(told, truth, np.nan), "response": responses}
    )
    model = FunctionPrediction(learner="linear", errors="white", y_range=(0, 0.025))
    fit = bnp.fit(model, trials, method="mle", fix={"assumed_noise": 0.01}, starts=1, resume=False)
    found = bnp.estimates(fit).set_index("parameter")["estimate"]
    assert_allclose(0.025 * found["noise"], np.sqrt(np.nanmean((responses - truth) ** 2)), 0.01)
