"""What is said of a curve is true of it."""

import numpy as np
import pandas as pd
import pytest

import bnp
from bnp import gp

T = np.arange(96.0)


def noise(sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, len(T))


def wave(period):
    return np.sin(2 * np.pi * T / period)


@pytest.mark.parametrize("seed", range(3))
def test_a_sharp_pattern_is_not_taken_for_its_alias(seed):
    months = pd.date_range("2015-01-01", periods=96, freq="MS")
    december = gp.discover(months, 30 * (T % 12 == 11) + noise(1, seed), seed=seed)
    assert december.periods[0] == pytest.approx(365.25, rel=0.02)
    profile = np.random.default_rng(seed).normal(0, 10, 7)
    weekly = gp.discover(T, profile[T.astype(int) % 7] + noise(1, seed), seed=seed)
    assert any(period == pytest.approx(7, rel=0.02) for period in weekly.periods)


def test_a_short_sinusoid_keeps_its_period():
    assert gp.discover(T, wave(3.5) + noise(0.1)).periods == pytest.approx([3.5], rel=0.01)


def test_waves_with_a_common_multiple_are_named():
    periods = gp.discover(T, 5 * wave(12) + 2 * wave(8) + noise(0.3)).periods
    assert periods[:2] == pytest.approx([12, 8], rel=0.02)


def test_near_repeats_do_not_invite_short_periods():
    x = 3 * (T // 2) + 0.01 * (T % 2)
    found = gp.discover(x, np.sin(2 * np.pi * x / 20) + noise(0.1))
    assert found.periods == pytest.approx([20], rel=0.02)


def test_a_subset_of_repeats_does_not_depend_on_y():
    x, y = np.repeat(np.arange(20.0), 500), np.random.default_rng(0).normal(size=10_000)
    found = gp.discover(x, y, points=200, depth=2)
    assert found.structure == "White"
    assert np.abs(found.predict([0, 19])["mean"]).max() < 0.3


def test_amplitudes_are_measured_on_each_side_of_a_change():
    y = 5 * np.where(T < 48, wave(8), wave(5)) + noise(0.3)
    structure = "(Cycle(period=8) + Cycle(period=5)) * Changepoint(1, 1, location=47.5, width=0.1)"
    cycles = [c for c in gp.discover(T, y, structure=structure).components if c.kind == "cycle"]
    ends = {round(cycle.periods[0]): (cycle.first, cycle.last) for cycle in cycles}
    assert ends == {8: pytest.approx((5, 0), abs=0.6), 5: pytest.approx((0, 5), abs=0.6)}


def test_a_valley_and_a_line_far_from_zero():
    valley = gp.discover(T, (T - 40) ** 2 / 100 + noise(0.5)).components[0]
    assert "falls from" in valley.description and "rises to" in valley.description
    assert "linear trend" in gp.discover(T, 1e9 + 0.001 * T + noise(0.005)).describe()


def test_a_small_effect_beside_a_large_one_and_columns_by_name():
    x = pd.DataFrame(np.random.default_rng(1).uniform(0, 1, (96, 2)), columns=["a", "b"])
    found = gp.discover(
        x, 500 * x["a"] + 6 * x["b"] + noise(0.2), structure="Linear[0] + Linear[1]"
    )
    assert found.components[0].description.count("rises") == 2
    assert found.predict(pd.DataFrame({"B": [0], "A": [1]}))["mean"] == pytest.approx(500, abs=1)
    with pytest.raises(bnp.InputError, match="need the columns a, b"):
        found.predict(pd.DataFrame({"c": [0], "d": [1]}))


def test_masked_outputs_and_durations():
    y = np.ma.masked_equal(np.where(T % 10 == 3, -999, wave(24) + noise(0.1)), -999)
    found = gp.discover(pd.to_timedelta(T, "h"), y)
    assert found.periods == pytest.approx([86_400], rel=0.01)
    assert " days" in found.components[1].description
    assert "10 of 96 points" in found.notes[0]
    assert gp.Discovery.restore(found.to_tree(figure=False)).describe() == found.describe()
