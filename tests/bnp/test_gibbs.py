import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS
from scipy import stats

import bnp
from tests import sampler_checks as checks

X = np.array([-1.5, -1.0, 0.8, 2.5])
KEY = jax.random.key(0)


def mixture(x, slots=4):
    """Laplace noise about a normal mean is not conjugate."""
    alpha = numpyro.sample("alpha", dist.Gamma(2.0, 2.0))
    z = numpyro.sample("z", bnp.CRP(alpha, 4, 0.2))
    with numpyro.plate("clusters", slots):
        mu = numpyro.sample("mu", dist.Normal(0.0, 2.0))
    numpyro.deterministic("first", mu[z[0]])
    numpyro.sample("x", dist.Laplace(mu[z], 0.7), obs=x)


def features(x, slots=12):
    owners = numpyro.sample("Z", bnp.IBP(0.5, 3, slots))
    weights = numpyro.sample("w", dist.Normal(0.0, 1.5).expand([slots]))
    numpyro.sample("x", dist.Normal(owners @ weights, 0.6), obs=x)


def sampled(model, per_cluster, *args, draws=12_000, **options):
    kernel = bnp.StructureGibbs(NUTS(model, max_tree_depth=4), per_cluster)
    mcmc = MCMC(kernel, num_warmup=200, num_samples=draws, progress_bar=False, **options)
    mcmc.run(KEY, *args)
    return jax.tree.map(np.asarray, mcmc.get_samples())


def test_a_non_conjugate_mixture_matches_enumeration():
    means, alphas = np.linspace(-10, 10, 4001), np.linspace(0.001, 12, 1200)
    cells = stats.laplace(means, 0.7).pdf(X[:, None])
    exact, first = {}, 0
    for z in checks.partitions(4):
        each = [stats.norm(0, 2).pdf(means) * cells[np.equal(z, k)].prod(0) / 200 for k in set(z)]
        prior = stats.gamma(2, scale=0.5).pdf(alphas) @ checks.crp_probability(z, alphas, 0.2)
        exact[z] = prior * np.sum(each, axis=1).prod()
        first += exact[z] * np.average(means, weights=each[0])
    draws = sampled(mixture, {"z": ["mu"]}, X, draws=8000, num_chains=2, chain_method="vectorized")
    checks.assert_frequencies(list(map(tuple, draws["z"].tolist())), exact, thinning=5)
    assert draws["first"].mean() == pytest.approx(first / sum(exact.values()), abs=0.04)
    unused = draws["mu"][draws["z"].max(axis=1) < 3, 3]
    assert (unused.mean(), unused.std()) == pytest.approx((0, 2), abs=0.1)


def test_a_feature_model_matches_enumeration(float64):
    x, exact = np.array([2.0, 1.7, -0.3]), {}
    for columns, prior in checks.feature_classes(3, 6, 0.5):
        owners = np.reshape(columns, (-1, 3)).T
        exact[columns] = prior * stats.multivariate_normal.pdf(
            x, cov=2.25 * owners @ owners.T + 0.36 * np.eye(3)
        )
    draws = sampled(features, {"Z": "w"}, x, draws=30_000)
    assert bnp.IBP.support(draws["Z"]).all()
    checks.assert_frequencies(list(map(checks.histories, draws["Z"])), exact, thinning=15)


def test_the_joint_distribution_is_kept_with_plates_and_both_processes(float64):
    def model(x=None):
        spread = numpyro.sample("spread", dist.LogNormal(0.0, 0.3))
        with numpyro.plate("people", 2):
            z = numpyro.sample("z", bnp.CRP(1.0, 3))
        mu = numpyro.sample("mu", dist.Normal(0.0, spread).expand([2, 5]).to_event(2))
        owners = numpyro.sample("Z", bnp.IBP(0.5, 3, 12))
        w = numpyro.sample("w", dist.Exponential(1.0).expand([12]))
        numpyro.sample("x", dist.Normal(jnp.take_along_axis(mu, z, 1) + owners @ w, 0.5), obs=x)

    def measure(v, x):
        fit = jnp.take_along_axis(v["mu"], v["z"], 1) + v["Z"] @ v["w"]
        about = [
            v["spread"],
            v["z"][1].max(),
            v["Z"].sum(),
            v["w"][0],
            (v["z"][0, 1] == 0) * x[0, 0] * x[0, 1],
        ]
        return jnp.r_[jnp.stack(about), ((fit - x) ** 2).sum(), v["mu"][1] ** 2]

    inner = NUTS(
        model, step_size=0.2, max_tree_depth=2, adapt_step_size=False, adapt_mass_matrix=False
    )
    kernel = bnp.StructureGibbs(inner, {"z": ["mu"], "Z": ["w"]})
    blank = kernel.init(KEY, 0, None, (np.zeros((2, 3)),), {})

    def one(keys):
        world = numpyro.handlers.trace(numpyro.handlers.seed(model, keys[0])).get_trace()
        x, values = world["x"]["value"], {name: world[name]["value"] for name in blank.z}
        state = blank._replace(
            z=values, rng_key=keys[1], hmc_state=blank.hmc_state._replace(rng_key=keys[2])
        )
        state = jax.lax.fori_loop(0, 3, lambda _, state: kernel.sample(state, (x,), {}), state)
        return measure(values, x), measure(state.z, x)

    checks.assert_same_joint(*jax.lax.map(one, jax.random.split(KEY, (3000, 3))))


def test_too_little_room_stops_the_run_even_with_nothing_continuous():
    def model():
        numpyro.sample("Z", bnp.IBP(5.0, 10, 4))

    with pytest.raises(Exception, match="needs room for more than 4"):
        sampled(model, {}, draws=20)


def test_models_that_would_be_sampled_wrongly_are_refused():
    def with_a_coin():
        numpyro.sample("z", bnp.CRP(1.0, 3))
        numpyro.sample("coin", dist.Bernoulli(0.5))

    def with_means(prior, centre):
        z, mu = numpyro.sample("z", bnp.CRP(1.0, 4)), numpyro.sample("mu", prior)
        numpyro.sample("x", dist.Normal((mu - centre * mu.mean())[z]), obs=X)

    with pytest.raises(bnp.InputError, match="StructureGibbs"):
        MCMC(NUTS(mixture), num_warmup=1, num_samples=1).run(KEY, X)
    for model, per_cluster, args, message in (
        (with_means, {"z": "mu"}, (dist.ZeroSumNormal(1.0, (5,)), 0), "ties clusters"),
        (with_means, {"z": "mu"}, (dist.Normal().expand([5]), 1), "leaves empty"),
        (mixture, {}, (X,), "List every site that has one value for each"),
        (mixture, {"z": ["nu"]}, (X,), "Unknown continuous latent site 'nu'"),
        (mixture, {"z": ["mu", "alpha"]}, (X,), "one value for each cluster"),
        (with_a_coin, {}, (), "'coin' is discrete"),
    ):
        with pytest.raises(bnp.InputError, match=message):
            sampled(model, per_cluster, *args)
