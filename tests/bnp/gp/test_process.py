import datetime

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
import pytest
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

import bnp
from bnp import gp

rng = np.random.default_rng(1)
X, Y, AT = rng.normal(size=(15, 2)), rng.normal(size=15), rng.normal(size=(4, 2))
KERNEL, PEER = (
    gp.RBF(1.5, [0.8, 2.0]) + gp.Linear(0.3),
    1.5 * peer.RBF([0.8, 2.0]) + 0.3 * peer.DotProduct(0.0, "fixed"),
)
EVEN = np.linspace(0, 1, 200)


def test_regression_matches_scikit_learn():
    trend = gp.LinearMean(np.array([1.0, -2.0]), 0.5)
    theirs = GaussianProcessRegressor(PEER, alpha=0.1, optimizer=None).fit(X, Y - X @ [1, -2] - 0.5)
    mean, sd = theirs.predict(AT, return_std=True)
    ours = gp.regress(KERNEL, X, Y, noise=0.1, at=AT, mean=trend)
    np.testing.assert_allclose(ours["mean"], mean + AT @ [1, -2] + 0.5)
    np.testing.assert_allclose(ours["sd"], sd)
    assert ours["log_marginal_likelihood"] == pytest.approx(theirs.log_marginal_likelihood_value_)


def test_gradient_matches_scikit_learn(float64):
    theirs = GaussianProcessRegressor(
        peer.RBF(0.8) + peer.WhiteKernel(0.1), alpha=0, optimizer=None
    ).fit(X, Y)
    _, expected = theirs.log_marginal_likelihood(np.log([0.8, 0.1]), eval_gradient=True)
    gradient = jax.grad(lambda t: gp.GP(gp.RBF(1.0, jnp.exp(t[0])), X, jnp.exp(t[1])).log_prob(Y))
    np.testing.assert_allclose(gradient(np.log([0.8, 0.1])), expected)


def test_posterior_draws_have_the_exact_moments(float64):
    mean, covariance = (
        GaussianProcessRegressor(PEER, alpha=0.1, optimizer=None)
        .fit(X, Y)
        .predict(AT, return_cov=True)
    )
    draws = np.asarray(gp.GP(KERNEL, X, 0.1).condition(Y, AT).sample(jax.random.key(0), (100_000,)))
    error = 5 * np.sqrt(2 / len(draws)) * covariance.max()
    np.testing.assert_allclose(
        draws.mean(axis=0), mean, atol=5 * np.sqrt(covariance.max() / len(draws))
    )
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=error)


def test_a_noiseless_smooth_function_can_be_sampled():
    assert np.isfinite(gp.GP(gp.RBF(), EVEN).sample(jax.random.key(0))).all()


def test_unobserved_points_are_integrated_out_in_a_batch(float64):
    observed = np.stack([np.arange(15) < 9, np.arange(15) % 2 == 0])
    batch = gp.GP(KERNEL, np.stack([X, X]), 0.1, mean=0.4, observed=observed)
    expected = [
        stats.multivariate_normal(np.full(o.sum(), 0.4), PEER(X[o]) + 0.1 * np.eye(o.sum())).logpdf(
            Y[o]
        )
        for o in observed
    ]
    np.testing.assert_allclose(batch.log_prob(np.where(observed, Y, np.nan)), expected)


def test_evidence_for_one_function_matches_the_sum_and_difference_form(float64):
    second, noise = Y + rng.normal(0, 0.5, 15), 0.25 * np.eye(15)
    grams = [PEER(X), peer.RBF(0.3)(X)]

    def mixture(y, scale):
        return np.log(
            np.mean([stats.multivariate_normal(cov=scale * k + noise).pdf(y) for k in grams])
        )

    same = (
        mixture((Y + second) / np.sqrt(2), 2)
        + stats.norm(0, 0.5).logpdf((Y - second) / np.sqrt(2)).sum()
    )
    found = gp.log_bayes_factor_same([KERNEL, gp.RBF(1.0, 0.3)], (X, Y), (X, second), 0.25)
    assert found == pytest.approx(same - mixture(Y, 1) - mixture(second, 1))


def test_nuts_on_a_gp_matches_quadrature(float64):
    x = np.linspace(0, 5, 12)
    y = np.sin(x) + np.random.default_rng(2).normal(0, 0.3, 12)

    def model():
        lengthscale = numpyro.sample("lengthscale", dist.Uniform(0.2, 4))
        numpyro.sample("y", gp.GP(gp.RBF(1.0, lengthscale), x, noise=0.09), obs=y)

    chain = MCMC(NUTS(model), num_warmup=300, num_samples=2000, progress_bar=False)
    chain.run(jax.random.key(0))
    draws = np.asarray(chain.get_samples()["lengthscale"])
    grid = np.linspace(0.2, 4, 400)
    weights = [
        stats.multivariate_normal(cov=peer.RBF(g)(x[:, None]) + 0.09 * np.eye(12)).pdf(y)
        for g in grid
    ]
    error = draws.std() / np.sqrt(numpyro.diagnostics.effective_sample_size(draws[None]))
    assert draws.mean() == pytest.approx(np.average(grid, weights=weights), abs=4 * error)


def test_an_ill_conditioned_problem_is_exact_by_default_and_explained_in_float32():
    kernel, y = gp.RBF(1.0, 0.5), np.sin(3 * EVEN)
    assert gp.regress(kernel, EVEN, y, noise=1e-8)["log_marginal_likelihood"] == pytest.approx(
        1592.99, abs=0.01
    )
    with pytest.raises(bnp.NumericalError, match="float32"):
        gp.GP(kernel, EVEN, 1e-8).log_prob(y)
    with pytest.warns(UserWarning, match="float32"):
        assert np.isnan(jax.jit(lambda y: gp.GP(kernel, EVEN, 1e-8).log_prob(y))(y))
        jax.effects_barrier()
    with pytest.raises(bnp.NumericalError, match="even in float64"):
        gp.regress(kernel, EVEN, y, noise=0.0)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_timestamps_count_as_elapsed_seconds(unit):
    times = pd.date_range("2026-03-01 09:00", periods=12, freq="10s", unit=unit)
    expected = gp.regress(gp.RBF(1.0, 25.0), 10.0 * np.arange(12), Y[:12], noise=0.1, at=[50.0])
    found = gp.regress(gp.RBF(1.0, 25.0), times, Y[:12], noise=0.1, at=times[5:6])
    np.testing.assert_allclose(found["mean"], expected["mean"])


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([datetime.time(9), datetime.time(10)], [1, 2], "times of day"),
        ([1, 2, 3], [1, np.nan, 2], "position 1"),
        ([1, 2, 3], [1, 2], "3 points"),
        (np.arange(10_001), np.arange(10_001), "limit of 10,000"),
    ],
)
def test_bad_data_is_named(x, y, message):
    with pytest.raises(bnp.InputError, match=message):
        gp.regress(gp.RBF(), x, y, noise=0.1)
