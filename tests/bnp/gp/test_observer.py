import numpy as np
import pandas as pd
import pytest

import bnp
from bnp import gp
from bnp.gp.patterns import display_table
from tests.noisy_observer import BruteForce

AREA = (0, 1, 0, 1)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, other = rng.uniform(size=40), rng.uniform(size=25)
    shapes = {
        "wave": (x, 0.5 + 0.4 * np.sin(20 * x)),
        "same wave": (other, 0.5 + 0.4 * np.sin(20 * other)),
        "line": (x, x),
        "scatter": (x, rng.uniform(size=40)),
        "stacked": (np.repeat([0.2, 0.7], 3), rng.uniform(size=6)),
        "lone": (x[:1], x[:1]),
    }
    return display_table(shapes)


@pytest.mark.parametrize("prior", ["compositional", "rbf", "spectral-mixture"])
@pytest.mark.parametrize("noise", [0.5, 2.0])
def test_low_rank_code_length_matches_full_covariances(table, prior, noise):
    exact, found = BruteForce(table, prior), gp.code_length(table, prior, noise=noise, area=AREA)
    for name, length in found["code_length"].to_series().items():
        expected = -exact.evidence(exact.exact(name, noise))[0] - len(exact.y[name]) * np.log(noise)
        assert length == pytest.approx(expected, rel=0.005)


def test_log_odds_match_full_covariances_with_different_x(table):
    exact, pairs = BruteForce(table), [("wave", "same wave"), ("wave", "line"), ("lone", "stacked")]
    expected = [
        exact.log_odds_same(*(exact.exact(name, 0.5) for name in pair))[0] for pair in pairs
    ]
    np.testing.assert_allclose(
        gp.log_odds_same(table, pairs, area=AREA), expected, rtol=0.01, atol=0.05
    )
    assert expected[0] > 0 > expected[1]


def test_structure_compresses_and_is_named(table):
    found = gp.code_length(table, area=AREA)
    compression, best = (
        found["compression"].to_series(),
        found["probability"].idxmax("structure").to_series(),
    )
    assert compression["line"] > compression["wave"] > 0.3
    assert compression["scatter"] == 0
    assert best["line"].startswith("Linear")
    assert "Periodic" in best["wave"]
    assert found.sizes["structure"] == 14


def test_units_and_row_order_change_nothing(table):
    pixels = table.assign(x=200 + 1500 * table["x"], y=900 * table["y"] - 40).sample(
        frac=1, random_state=0
    )
    expected, found = (gp.code_length(t)["code_length"].sortby("display") for t in (table, pixels))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_registered_prior_is_used_and_one_too_rough_is_refused(table):
    bnp.registry.function_priors.register("flat")(lambda size: gp.Bank([gp.Constant()], [1.0]))
    bnp.registry.function_priors.register("rough")(
        lambda size: gp.Bank([gp.OrnsteinUhlenbeck(1.0, 0.05)], [1.0])
    )
    assert gp.code_length(table, "flat")["compression"].sel(display="line") == 0
    with pytest.raises(bnp.InputError, match="too rough"):
        gp.code_length(table, "rough")


def test_limits_are_named(table):
    with pytest.raises(bnp.InputError, match="outside area"):
        gp.code_length(table, area=(0, 0.5, 0, 1))
    with pytest.raises(bnp.InputError, match="limit is 5,000"):
        gp.code_length(pd.DataFrame({"display": "big", "x": np.arange(5001), "y": np.arange(5001)}))
    with pytest.raises(bnp.InputError, match="Unknown display 'wav'"):
        gp.log_odds_same(table, [("wav", "line")])
