from pathlib import Path
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import bnp
from bnp import gp
from bnp.io.results import as_png

X = np.arange(64.0)


def noise(sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, len(X))


Y = 20 + 0.1 * X + np.sin(2 * np.pi * X / 7.3) + noise(0.1)


@pytest.fixture(scope="module")
def found():
    return gp.discover(X, Y)


def test_a_trend_and_a_cycle_are_found_described_and_continued(found):
    assert found.structure == "Cycle + Linear + White"
    assert found.converged
    trend, cycle, rest = found.components
    assert (trend.first, trend.last) == pytest.approx((20, 26.3), abs=0.1)
    assert "rising, linear trend" in trend.description
    assert found.periods == pytest.approx([7.3], rel=0.005)
    assert (cycle.first, rest.first) == pytest.approx((1, 0.1), rel=0.2)
    ahead = np.arange(64.0, 90)
    forecast = found.predict(ahead)
    truth = 20 + 0.1 * ahead + np.sin(2 * np.pi * ahead / 7.3)
    assert (np.abs(forecast["mean"] - truth) < 3 * forecast["function_sd"]).all()
    assert (forecast["function_sd"] < forecast["sd"]).all()
    assert 0.08 < forecast["sd"][0] < 0.13 < forecast["sd"][-1] < 0.5


def test_the_reported_kernel_gives_the_reported_scores_and_components(found, float64):
    covariance, best = np.asarray(found.kernel(X)), found.summary.isel(structure=0)
    log_likelihood = multivariate_normal(cov=covariance).logpdf(Y - Y.mean())
    assert best["log_marginal_likelihood"] == pytest.approx(log_likelihood, abs=1e-3)
    assert best["bic"] == pytest.approx(-2 * log_likelihood + 6 * np.log(64), abs=1e-2)
    whole = gp.regress(found.kernel, X, Y, noise=0, mean=Y.mean(), at=[70.0, 3.5])
    parts = found.decompose([70.0, 3.5])
    np.testing.assert_allclose(parts["mean"].sum("component"), whole["mean"], atol=1e-4)
    assert parts["kind"].to_numpy().tolist() == ["trend", "cycle", "noise"]


def test_order_units_and_missing_outputs_change_nothing(found):
    order = np.random.default_rng(0).permutation(66)
    x, y = np.r_[X, 3.3, 70][order], np.r_[Y, np.nan, np.nan][order]
    again = gp.discover(x, y)
    assert gp.to_text(again.kernel) == gp.to_text(found.kernel)
    assert "2 of 66 points have no y" in again.describe()
    scaled = gp.discover(1.7e9 + 60 * X, 1e-9 * Y + 1e-3)
    assert scaled.structure == found.structure
    assert scaled.periods == pytest.approx([60 * found.periods[0]], rel=1e-4)
    forecast = scaled.predict([1.7e9 + 60 * 70])["mean"].item()
    assert (forecast - 1e-3) * 1e9 == pytest.approx(found.predict([70])["mean"].item(), abs=0.02)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_dates_count_in_days(found, unit):
    dates = pd.Series(pd.date_range("2026-03-01", periods=64, unit=unit, tz="UTC"), name="day")
    dated = gp.discover(dates, pd.Series(Y, name="cost in $ or $"))
    assert dated.periods == pytest.approx(found.periods, rel=1e-6)
    assert f"period of {found.periods[0]:.2f} days" in dated.describe()
    forecast = dated.predict(np.array(["2026-05-10"], "datetime64[D]"))
    assert forecast["mean"].item() == pytest.approx(found.predict([70])["mean"].item())
    assert forecast["x"].to_numpy()[0] == np.datetime64("2026-05-10")
    with pytest.raises(bnp.InputError, match="timestamps"):
        dated.predict([70.0])
    assert as_png(dated.plot()).startswith(b"\x89PNG")


def test_a_saved_result_opens_and_forecasts_the_same(found, tmp_path):
    bnp.save(found, tmp_path / "curve.nc")
    assert bnp.show(tmp_path / "curve.nc") == found.describe()
    again = gp.Discovery.restore(tmp_path / "curve.nc")
    assert again.describe() == found.describe()
    for name in ("mean", "sd"):
        np.testing.assert_allclose(again.predict([80])[name], found.predict([80])[name], rtol=1e-9)


def test_a_curve_saved_in_format_1_opens():
    saved = Path(__file__).parents[2] / "io" / "format-1-curve.nc"
    assert "A cycle with a period of 7.3" in bnp.show(saved)
    stored = bnp.load(saved)["forecast"]
    forecast = gp.Discovery.restore(saved).predict(stored["x"].to_numpy())
    np.testing.assert_allclose(forecast["mean"], stored["mean"], rtol=1e-9)


def test_noise_is_called_noise():
    structures = [gp.discover(X, noise(3, seed)).structure for seed in range(12)]
    assert structures.count("White") >= 11


def test_a_step_is_placed():
    stepped = gp.discover(X, 5 * (X > 40.5) + noise(0.5))
    baseline = stepped.components[0]
    assert baseline.changepoints == pytest.approx([40.5], abs=0.5)
    assert (baseline.first, baseline.last) == pytest.approx((0, 5), abs=0.5)
    forecast = stepped.predict([70])
    assert abs(forecast["mean"].item() - 5) < 2 * forecast["function_sd"].item() < 1


def test_two_cycles_that_a_smooth_kernel_could_absorb_are_both_found():
    y = np.sin(2 * np.pi * X / 17) + 0.8 * np.sin(2 * np.pi * X / 10.5 + 1) + noise(0.1)
    assert gp.discover(X, y).periods == pytest.approx([17, 10.5], rel=0.02)


def test_exact_data_has_no_noise():
    exact = gp.discover(X, 2 * X + 1)
    assert exact.structure == "Linear + White"
    assert exact.components[-1].description.startswith("No noise")
    assert exact.predict([100])["mean"].item() == pytest.approx(201, abs=0.01)


def test_four_points_are_not_fitted_exactly():
    assert gp.discover([1, 2, 3, 4], [1, 3, 2, 5]).predict([5])["sd"].item() > 1


def test_several_inputs_and_repeats():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 3, (40, 3)), columns=["dose", "age", "shoe"])
    table = pd.concat([table, table])
    y = np.tanh(2 * (table["dose"] - 1)) + 0.5 * table["age"] + rng.normal(0, 0.1, 80)
    several = gp.discover(table, y, depth=3, changepoints=False)
    assert "No effect was found of: shoe" in several.describe()
    at = pd.DataFrame({"shoe": [9.0], "age": [2.0], "dose": [2.0]})
    assert several.predict(at)["mean"].item() == pytest.approx(np.tanh(2) + 1, abs=0.15)
    assert as_png(several.plot()).startswith(b"\x89PNG")


@pytest.mark.slow
def test_many_points_go_through_a_subset_that_is_named():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1000, 100_000)
    many = gp.discover(x, np.sin(x) + rng.normal(0, 0.3, len(x)), points=600, depth=2)
    assert "600 of 100,000" in many.approximation
    assert many.approximation in " ".join(many.describe().split())
    assert many.periods == pytest.approx([2 * np.pi], rel=1e-3)


def test_a_given_structure_is_fitted():
    fitted = gp.discover(X, Y, structure="Linear + Periodic")
    assert fitted.structure == "Linear + Periodic + White"
    assert fitted.periods == pytest.approx([7.3], rel=0.005)


class Brownian(gp.Kernel):
    variance: float = 1.0
    description: ClassVar[str] = "a random walk from zero"

    def evaluate(self, a, b):
        return self.variance * jnp.minimum(a[0], b[0])

    def priors(self, scales):
        return {"variance": dist.LogNormal(-np.log(scales.span[0]), 2)}


def test_a_registered_kernel_joins_the_search(monkeypatch, tmp_path):
    walk = np.cumsum(noise(1, 3))
    walk -= walk.mean() * np.minimum(X, 1) * 64 / 63 + walk[0] * (X == 0)
    with monkeypatch.context() as patch:
        patch.setattr(bnp.registry.kernels, "_registered", {})
        bnp.registry.kernels.register("walk")(Brownian)
        assert "walk" in gp.discover(X, walk, depth=1).as_data()["settings"]["bases"]
        own = gp.discover(X, walk, bases="walk,linear", depth=2, changepoints=False)
        assert "Brownian" in own.structure
        assert "random walk from zero" in own.describe()
        bnp.save(own, tmp_path / "own.nc")
        assert gp.Discovery.restore(tmp_path / "own.nc").structure == own.structure
    assert "Brownian" in bnp.show(tmp_path / "own.nc")
    with pytest.raises(bnp.InputError, match="Unknown kernel 'Brownian'"):
        gp.Discovery.restore(tmp_path / "own.nc")


def test_a_kernel_that_wrongly_claims_to_be_stationary_is_refused():
    class Mistaken(Brownian):
        stationary: ClassVar[bool] = True

    with pytest.raises(bnp.InputError, match="stationary"):
        gp.discover(X, Y, bases=[Mistaken])


@pytest.mark.parametrize(
    ("x", "y", "settings", "cause"),
    [
        (np.arange(100_001), np.arange(100_001), {}, "limit of 100,000"),
        (np.ones((64, 11)), Y, {}, "limit of 10"),
        (X, np.ones(64), {}, "y does not vary"),
        (np.ones(64), Y, {}, "x does not vary"),
        (X[:3], Y[:3], {}, "at least 4"),
        (X, Y[:5], {}, "64 points"),
        (np.r_[np.nan, X[1:]], Y, {}, "missing or infinite at position 0"),
        (X, np.r_[Y[1:], np.inf], {}, "missing or infinite at position 63"),
        (X, 1e200 * Y, {}, "Rescale"),
        (["a"] * 64, Y, {}, "must hold numbers"),
        (X, Y, {"detph": 2}, "Did you mean 'depth'"),
        (X, Y, {"method": "smc"}, "choose from"),
        (X, Y, {"bases": ["rfb"]}, "Unknown kernel"),
        (X, Y, {"bases": [gp.RBF() + gp.Linear()]}, "base kernels"),
        (X, Y, {"structure": "RBF[1]"}, "1 dimension"),
        (X, Y, {"structure": "RBF", "method": "mcmc"}, "method=nuts"),
    ],
)
def test_bad_input_is_refused_with_its_cause(x, y, settings, cause):
    with pytest.raises(bnp.InputError, match=cause):
        gp.discover(x, y, **settings)


def test_a_forecast_that_overflows_is_an_error(found):
    with pytest.raises(bnp.NumericalError, match="too far"):
        found.predict([1e200])


def test_a_drifting_model_shares_only_in_forecasts_past_the_data(found, float64):
    alone, drift = gp.discover(X, Y, drift=False), found.mixture.drift
    assert alone.mixture.drift is None
    inside, outside = [0.0, 20.5, 63.0], [-5.0, 64.0, 90.0]
    np.testing.assert_allclose(found.predict(inside)["mean"], alone.predict(inside)["mean"])
    kernel = gp.parse(found.to_tree(figure=False)["members"].attrs["drift"])
    cross, standard = np.asarray(kernel(np.r_[X, outside])), (Y - Y.mean()) / Y.std()
    own = Y.mean() + Y.std() * cross[64:, :64] @ np.linalg.solve(cross[:64, :64], standard)
    expected = drift.weight * own + (1 - drift.weight) * alone.predict(outside)["mean"]
    np.testing.assert_allclose(found.predict(outside)["mean"], expected, atol=1e-3)
    again = gp.Discovery.restore(found.to_tree(figure=False))
    np.testing.assert_allclose(again.predict(outside)["sd"], found.predict(outside)["sd"])


def test_drift_gives_way_to_a_structure_that_forecasts_far_better():
    curved = gp.discover(X, (X / 10) ** 2 + noise(0.02))
    assert curved.as_data()["drift_weight"] < 0.05
    assert curved.predict([70.0])["mean"].item() == pytest.approx(49, abs=0.15)
