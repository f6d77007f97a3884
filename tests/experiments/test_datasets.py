"""The loaders, against summary figures computed from the published files by other code."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bnp
from experiments.datasets.schulz2020 import redrawing_errors

NAMES = [name for name, dataset in bnp.registry.datasets.working().items() if dataset.url]


def assert_rounds_to(values, figures, decimals=3):
    assert_allclose(values, figures, rtol=0, atol=0.51 * 10.0**-decimals)


@pytest.mark.parametrize("name", NAMES)
def test_every_file_is_pinned_to_a_commit_and_a_checksum(name):
    dataset = bnp.registry.datasets.get(name)
    assert re.fullmatch(r"https://[\w./-]+/[0-9a-f]{40}/([\w./]+/)?", dataset.url)
    assert dataset.files
    assert all(re.fullmatch("[0-9a-f]{64}", checksum) for checksum in dataset.files.values())


@pytest.mark.parametrize(
    ("name", "people", "rows", "key"),
    [
        ("cheyette2019", 26, 1664, ["trial"]),
        ("rouder2008", 23, 12385, ["block", "trial"]),
        ("keshvari2013", 10, 18000, ["trial"]),
        ("donkin2012", 7, 26000, ["session", "block", "trial"]),
        ("schulz2019", 160, 33280, ["round", "trial"]),
        ("wu2018", 5, 1240, ["round", "trial"]),
        ("wu2021", 98, 22932, ["round", "trial"]),
        ("witte2024", 282, 29318, ["round", "trial"]),
    ],
)
def test_people_are_numbered_and_their_trials_are_distinct_and_in_order(
    published, name, people, rows, key
):
    trials = published(name)["trials"]
    assert (trials["participant"].nunique(), len(trials)) == (people, rows)
    assert trials["participant"].str.fullmatch(r"\d+").all()
    for _, own in trials.groupby("participant"):
        order = pd.MultiIndex.from_frame(own[key])
        assert order.is_unique and order.is_monotonic_increasing


def test_cheyette_estimates(published):
    trials = published("cheyette2019")["trials"]
    ratio = (trials["response"] / trials["n_dots"]).groupby(trials["duration"]).median()
    assert list(ratio.index) == [0.1, 0.3333, 1, 3]
    assert_rounds_to(ratio, [0.67, 0.71, 0.76, 0.83], decimals=2)
    exponent, _ = np.polyfit(np.log(trials["n_dots"]), np.log(trials["response"]), 1)
    assert_rounds_to(exponent, 0.763)


def test_cheyette_displays_hold_every_dot(published):
    tables = published("cheyette2019")
    counts = tables["displays"].groupby("display").size()
    assert counts.sum() == 82028
    assert counts.to_dict() == tables["trials"].set_index("display")["n_dots"].to_dict()


def test_rouder_hits_and_false_alarms(published):
    trials = published("rouder2008")["trials"]
    rates = trials.pivot_table("response", "change", "set_size")
    assert_rounds_to(rates, [[0.068, 0.248, 0.373], [0.959, 0.877, 0.790]])
    alarms = trials[trials["change"] == 0].groupby("condition")["response"].mean()
    assert_rounds_to(alarms[["0.3", "0.5", "0.7"]], [0.182, 0.245, 0.317])
    assert trials["rt"].min() > 0


def test_keshvari_accuracy_and_changes(published):
    trials = published("keshvari2013")["trials"]
    accuracy = (trials["response"] == trials["change"]).groupby(trials["set_size"]).mean()
    assert_rounds_to(accuracy, [0.832, 0.701, 0.629, 0.578])
    sizes = trials.groupby("change")["delta"]
    assert list(sizes.max()) == [0, 90]
    assert (sizes.get_group(1) == 0).sum() == 41


@pytest.mark.parametrize(
    ("presentation", "accuracy", "rt"),
    [
        ("fast", [0.978, 0.975, 0.972, 0.960, 0.942], [0.395, 0.431, 0.468, 0.508, 0.545]),
        ("slow", [0.991, 0.990, 0.981, 0.981, 0.968], [0.500, 0.540, 0.563, 0.595, 0.640]),
    ],
)
def test_donkin_accuracy_and_speed(published, presentation, accuracy, rt):
    usable = published("donkin2012")["trials"].dropna(subset="response")
    assert len(usable) == 25517
    usable = usable[usable["presentation"] == presentation]
    means = usable.assign(correct=usable["response"] == usable["old"]).groupby("set_size")
    assert_rounds_to(means["correct"].mean().astype(float), accuracy)
    assert_rounds_to(means["rt"].mean(), rt)


def test_donkin_lag_counts_back_from_the_last_item(published):
    trials = published("donkin2012")["trials"]
    assert trials.loc[trials["old"] == 0, ["position", "lag"]].isna().all(axis=None)
    placed = trials.dropna(subset="lag")
    assert len(placed) == trials["old"].sum() - 2
    assert placed["lag"].between(1, placed["set_size"]).all()
    assert ((placed["lag"] == 1) == (placed["position"] == placed["set_size"])).all()
    assert placed[placed["set_size"] == 5].groupby("lag")["response"].mean().idxmax() == 1


def test_schulz_tables(published):
    tables = published("schulz2020")
    assert list(tables["trials"]) == ["participant", "drawing", "display", "x", "response"]
    assert len(tables["trials"]) == 15261
    heights = tables["displays"].pivot(index="display", columns="x", values="y")
    assert heights.shape == (40, 101)
    assert_allclose(heights.loc["18"], heights.loc["15"])
    kinds = tables["patterns"].set_index("display")["kind"]
    assert list(kinds[["19", "20"]]) == ["spectral", "compositional"]


def test_compositional_patterns_are_redrawn_better(published):
    tables = published("schulz2020")
    errors = redrawing_errors(tables).merge(tables["patterns"])
    assert (len(errors), errors["display"].nunique()) == (304, 31)
    assert_rounds_to(errors.groupby("kind")["error"].mean(), [0.147, 0.169])
    means = errors.pivot_table("error", "participant", "kind")
    paired = stats.ttest_rel(means["compositional"], means["spectral"])
    assert paired.df == 50
    assert_rounds_to(paired.statistic, -2.71, decimals=2)


def test_redrawing_error_sorts_points_and_averages_those_at_one_x():
    displays = pd.DataFrame({"display": "a", "x": [0, 1, 2, 3], "y": 1.0})
    points = {"x": [2, 0, 2], "response": [2.0, 1.0, 4.0]}
    trials = pd.DataFrame({"participant": "1", "drawing": 1, "display": "a", **points})
    errors = redrawing_errors({"trials": trials, "displays": displays})
    assert_allclose(errors["error"], [np.mean([0, 1, 2, 2]) / 9])


def test_the_seven_series_have_their_published_sizes(published):
    series = published("lloyd2014")["trials"].groupby("series", sort=False)
    assert series.size().tolist() == [144, 402, 545, 180, 240, 476, 1000]
    assert_rounds_to(series["y"].mean()["airline"], 280.3, decimals=1)


def test_yang_choices_and_trajectories(published):
    tables = published("yang2021")
    trials, trajectories = tables["trials"], tables["trajectories"]
    assert trials.groupby("participant").size().tolist() == [100] * 12
    clustered = (trials["response"] == "C").groupby(trials["g"]).mean()
    assert_rounds_to(clustered, [0.683, 0.683, 0.650, 0.479, 0.296])
    assert len(trajectories) == 1200 * 201 * 3
    assert list(trajectories["display"].unique()) == list(trials["display"])
    assert (trajectories["period"] == 2 * np.pi).all()


def test_braddick_attraction_and_repulsion(published):
    trials = published("braddick2002")["trials"]
    assert list(trials) == ["opening_angle_deg", "bias_deg", "error_deg"]
    bias = trials.set_index("opening_angle_deg")["bias_deg"]
    assert_rounds_to(bias[[22.5, 45]], [-7.1, 17.8], decimals=1)
