import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import bnp
from bnp import gp


def noisy_sine(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 30, 80))
    return x, np.sin(2 * np.pi * x / 3.7) + rng.normal(0, 0.1, 80)


@pytest.mark.parametrize("seed", range(3))
def test_the_period_is_found_from_the_spectrum(seed):
    found = gp.posterior(*noisy_sine(seed))
    assert found.best == "Periodic"
    assert found.kernels["Periodic"].period == pytest.approx(3.7, rel=0.02)
    assert found.summary["converged"].all()
    assert found.summary["probability"].sum() == pytest.approx(1)
    ahead = np.array([31.0, 33.0])
    np.testing.assert_allclose(
        found.predict(ahead)["mean"], np.sin(2 * np.pi * ahead / 3.7), atol=0.15
    )


def test_a_trend_plus_a_cycle_is_found_in_any_units():
    x, y = noisy_sine(5)
    found = gp.posterior(1e6 + 1000 * x, 5000 + 300 * (y + 0.3 * x))
    assert found.best == "Linear + Periodic"
    assert found.kernels[found.best].right.period == pytest.approx(3700, rel=0.02)
    assert found.summary["noise_sd"].sel(structure=found.best) == pytest.approx(30, rel=0.25)


def test_evidence_reaches_the_optimum_of_scikit_learn_and_is_charged_by_bic():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, (60, 2))
    y = np.sin(2 * x[:, 0]) + 0.3 * x[:, 1] ** 2 + rng.normal(0, 0.2, 60)
    y = (y - y.mean()) / y.std()
    peers = [1.0 * peer.RBF([1, 1]), 1.0 * peer.Matern(1.0, nu=1.5)]
    best = [
        GaussianProcessRegressor(k + peer.WhiteKernel(0.1)).fit(x, y).log_marginal_likelihood_value_
        for k in peers
    ]
    summary = gp.posterior(x, y, [gp.RBF(lengthscale=[1, 1]), gp.Matern32()], prior=[1, 3]).summary
    np.testing.assert_allclose(summary["log_marginal_likelihood"], best, atol=0.01)
    log_odds = np.log(summary["probability"][0] / summary["probability"][1])
    assert log_odds == pytest.approx(best[0] - best[1] - 0.5 * np.log(60) - np.log(3), abs=0.02)


def test_every_base_kernel_can_be_weighed():
    kernels = {name: bnp.registry.kernels.get(name)() for name in bnp.registry.kernels.names()}
    summary = gp.posterior(*noisy_sine(0), kernels, starts=2).summary
    assert summary["probability"].idxmax() == "cosine"
    assert np.isfinite(summary["log_marginal_likelihood"]).all()


def test_data_without_variation_is_refused():
    with pytest.raises(bnp.InputError, match="vary"):
        gp.posterior(np.arange(9), np.ones(9))
