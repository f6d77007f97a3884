import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bnp
from bnp.fitting.counts import LogNormalCount, RoundedCount
from bnp.fitting.criterion import NoiseGrid, exceeds_criterion
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.fitting.responses import with_lapse

shares = st.floats(0.001, 0.999)


@pytest.fixture(scope="module", autouse=True)
def in_float64():
    with bnp.double_precision():
        yield


@given(st.floats(0.5, 150), st.floats(0.01, 0.6), shares, shares, st.floats(0, 8))
def test_count_masses_sum_to_one(median, noise, rounding, tens, growth):
    counts, median = jnp.arange(20_001), jnp.array(median)
    beyond = stats.t(4).sf(np.log(20_005 / median) / noise)
    mass = jnp.exp(RoundedCount(median, noise, rounding, tens, growth).log_prob(counts)).sum()
    assert mass + beyond == pytest.approx(1, abs=1e-6)
    assert jnp.exp(LogNormalCount(median, noise).log_prob(counts)).sum() == pytest.approx(1)


@pytest.mark.parametrize("median", [4.0, 33.0])
def test_draws_follow_the_mass(median):
    for rule in (
        RoundedCount(jnp.array(median), 0.3, 0.6, 0.4, 1.0),
        LogNormalCount(jnp.array(median), 0.3),
    ):
        draws = np.asarray(rule.sample(jax.random.key(0), (100_000,)), int)
        expected = len(draws) * np.exp(rule.log_prob(np.arange(200)))
        observed, common = np.bincount(np.minimum(draws, 200), minlength=201)[:200], expected > 20
        assert (
            stats.chi2(common.sum()).sf(((observed - expected) ** 2 / expected)[common].sum())
            > 1e-4
        )


def test_far_tails_keep_their_digits():
    edges = np.log(np.array([900.5, 901.5]) / 20) / 0.05
    rule = RoundedCount(jnp.array(20.0), 0.05, 0.5, 0.5, 0.0)
    assert rule.log_prob(901) == pytest.approx(np.log(-0.5 * np.diff(stats.t(4).sf(edges))[0]))
    assert LogNormalCount(jnp.array(20.0), 0.05).log_prob(901) == pytest.approx(
        stats.norm.logsf(edges[0]), abs=0.5
    )


def test_the_lapse_mixture_is_normalised():
    np.testing.assert_allclose(with_lapse(np.array([0.8, 0.2]), 0.1, 2), [0.77, 0.23])


def test_a_skewed_statistic_exceeds_the_criterion_as_often_as_it_should():
    statistic = stats.gamma(6)
    draws = statistic.ppf((np.arange(128) + 0.5) / 128)[None]
    for criterion in (-1.0, 0.0, 1.5):
        found = exceeds_criterion(jnp.array(draws), criterion, jnp.array([True]))
        assert found[0] == pytest.approx(statistic.sf(6 + criterion * 6**0.5), abs=0.012)


def test_the_noise_grid_interpolates():
    grid, noise = NoiseGrid(0.15, 4.0, 10), np.geomspace(0.15, 4, 50)
    splines = jnp.array(grid.splines(1 / (1 + grid.nodes[None, :, None] ** 2)))
    found = grid.interpolate(splines, jnp.zeros(50, int), jnp.array(noise))
    np.testing.assert_allclose(found[:, 0], 1 / (1 + noise**2), atol=2e-3)


def test_bounded_priors_match_scipy():
    reference, x = stats.truncnorm(-1, 2, 0.5, 0.4), np.array([0.2, 1.0])
    np.testing.assert_allclose(BoundedNormal(0.5, 0.4, 0.1, 1.3).log_prob(x), reference.logpdf(x))
    logged = BoundedLogNormal(*np.exp([0.5]), 0.4, *np.exp([0.1, 1.3]))
    np.testing.assert_allclose(logged.log_prob(np.exp(x)), reference.logpdf(x) - x)
    assert (
        stats.kstest(np.log(logged.sample(jax.random.key(0), (5000,))), reference.cdf).pvalue > 1e-3
    )
