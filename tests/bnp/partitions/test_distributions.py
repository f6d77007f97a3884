import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro.distributions.transforms import biject_to
from scipy.stats import beta

import bnp
from bnp.partitions import PartitionPrior, all_partitions, relabel
from bnp.partitions.prior import log_cohesion
from tests import sampler_checks as checks

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("float64")


def rows(array):
    return list(map(tuple, np.asarray(array).tolist()))


@pytest.mark.parametrize("discount", [0.0, 0.4])
def test_the_crp_scores_and_draws_partitions_as_customers_would_sit(discount):
    exact = {z: checks.crp_probability(z, 2.0, discount) for z in checks.partitions(5)}
    assert rows(all_partitions(5)) == list(exact)
    crp = bnp.CRP(2.0, 5, discount)
    np.testing.assert_allclose(np.exp(crp.log_prob(all_partitions(5))), list(exact.values()))
    checks.assert_frequencies(rows(crp.sample(KEY, (20_000,))), exact)


def test_a_summed_out_concentration_gives_the_mean_probability():
    z, prior = (0, 1, 0, 2, 0), PartitionPrior.among(np.array([0.5, 3.0]), 0.2)
    ours = prior.log_opening(5, 5)[3] + log_cohesion(np.array([3, 1, 1, 0]), 0.2).sum()
    assert np.exp(ours) == pytest.approx(
        np.mean([checks.crp_probability(z, a, 0.2) for a in (0.5, 3)])
    )


def test_other_labellings_have_no_probability():
    labels = np.array([[0, 0, 1, 2], [1, 1, 0, 2], [0, 2, 1, 1], [0, -1, 0, 0], [0, 0.5, 1, 1]])
    crp = bnp.CRP(2.0, 4, validate_args=False)
    assert crp.support(labels).tolist() == [True, False, False, False, False]
    np.testing.assert_allclose(np.exp(crp.log_prob(labels)), [1 / 15, 0, 0, 0, 0])


@given(st.lists(st.integers(0, 5), min_size=6, max_size=6))
def test_relabelling_keeps_the_partition(labels):
    new, order = relabel(jnp.array(labels), 6)
    assert tuple(new.tolist()) == checks.in_order(labels)
    assert order[new].tolist() == labels


def test_nothing_caps_the_clusters():
    counts = bnp.CRP(10.0, 100).sample(KEY, (2000,)).max(axis=1) + 1
    assert counts.mean() == pytest.approx(24.44, abs=0.35)


def test_the_ibp_scores_and_draws_classes_of_matrices():
    ibp, exact = bnp.IBP(0.8, 3, 14), dict(checks.feature_classes(3, 9, 0.8))
    drawn = ibp.sample(KEY, (10_000,))
    assert ibp.support(drawn).all()
    classes = list(map(checks.histories, np.asarray(drawn)))
    checks.assert_frequencies(classes, exact)
    np.testing.assert_allclose(np.exp(ibp.log_prob(drawn[:200])), [exact[c] for c in classes[:200]])
    same = np.array([[[1, 1, 0], [1, 0, 0]], [[0, 1, 1], [0, 0, 1]]])
    np.testing.assert_allclose(bnp.IBP(2.0, 2, 3).log_prob(same), -3)
    assert bnp.IBP(2.0, 2, 3).support(same).tolist() == [True, False]


def test_an_ibp_draw_that_does_not_fit_is_an_error():
    with pytest.raises(RuntimeError, match="max_features=3"):
        bnp.IBP(10.0, 50, 3).sample(KEY)


def test_sticks_have_the_density_of_their_breaks():
    breaks = jnp.array([0.3, 0.6, 0.2])

    def weights(v):
        return jnp.append(v, 1) * jnp.append(1, jnp.cumprod(1 - v))

    for sticks, value, densities in (
        (bnp.CRPSticks(2.0, 4, 0.3), weights, beta(0.7, 2 + 0.3 * np.arange(1, 4))),
        (bnp.IBPSticks(2.0, 3), jnp.cumprod, beta(2, 1)),
    ):
        volume = np.linalg.slogdet(jax.jacobian(value)(breaks)[:3])[1]
        assert sticks.log_prob(value(breaks)) == pytest.approx(
            densities.logpdf(breaks).sum() - volume
        )
        np.testing.assert_allclose(
            sticks.sample(KEY, (20_000,)).mean(axis=0), sticks.mean, atol=0.01
        )
        assert sticks.support(biject_to(sticks.support)(breaks))


@pytest.mark.parametrize(
    "make",
    [
        lambda alpha: bnp.CRP(alpha, 4, 0.2),
        lambda alpha: bnp.IBP(alpha, 4, 30),
        lambda alpha: bnp.CRPSticks(alpha, 4),
        lambda alpha: bnp.IBPSticks(alpha, 4),
    ],
)
def test_plates_batches_jit_and_gradients(make):
    alphas = jnp.array([0.5, 2.0])

    @jax.jit
    def drawn(prior):
        with numpyro.handlers.seed(rng_seed=0), numpyro.plate("groups", 3, dim=-2):
            value = numpyro.sample("value", prior)
        return value, prior.log_prob(value), prior.support(value)

    value, scores, inside = drawn(make(alphas))
    assert value.shape == (3, 2, *make(1.0).event_shape)
    assert inside.all()
    one = jax.jit(jax.value_and_grad(lambda alpha: make(alpha).log_prob(value[2, 1])))
    slope = (one(2.001)[0] - one(1.999)[0]) / 0.002
    np.testing.assert_allclose(one(2.0), [scores[2, 1], slope], rtol=1e-4)
    with pytest.raises(ValueError, match="concentration"):
        make(-1.0)
