import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS
from scipy.stats import multivariate_normal

import bnp
from bnp.partitions import trees
from bnp.partitions.subtrees import propose_subtree
from tests import motion_displays as reference
from tests.sampler_checks import assert_frequencies

KEY = jax.random.key(0)


def padded(paths):
    return np.array([[*path, -1, -1][:3] for path in paths])


def as_tuples(draws):
    return [tuple(tuple(n for n in path if n >= 0) for path in d) for d in draws.tolist()]


@pytest.mark.parametrize("depths", [(3, 3, 3, 3), (2, 3, 1, 3)])
def test_the_nested_crp_matches_seating_one_item_at_a_time(depths):
    exact = {tree: reference.nested_probability(tree, 1.7) for tree in reference.trees(depths)}
    prior = bnp.NestedCRP(1.7, 4, 3, depths)
    scores = jax.jit(prior.log_prob)(np.array([padded(tree) for tree in exact]))
    np.testing.assert_allclose(np.exp(scores), list(exact.values()), rtol=1e-5)
    assert sum(exact.values()) == pytest.approx(1)
    assert_frequencies(as_tuples(jax.jit(lambda key: prior.sample(key, (8000,)))(KEY)), exact)


def test_it_batches_has_a_gradient_and_knows_what_is_no_tree():
    prior = bnp.NestedCRP(jnp.array([0.01, 50.0]), 20, 3, validate_args=False)
    draws = jax.jit(lambda key: prior.sample(key, (5,)))(KEY)
    assert draws.shape == (5, 2, 20, 3)
    assert (draws[:, 0].max(axis=(1, 2)) < draws[:, 1].max(axis=(1, 2))).all()
    apart = np.array([[0, 1], [0, 2]])
    slope = jax.jit(jax.grad(lambda g: bnp.NestedCRP(g, 2, 2).log_prob(apart)))(2.0)
    assert slope == pytest.approx(1 / 2 - 1 / 3, rel=1e-5)
    wrong = [[0, 3, 2], [0, 2, 1], [1, 2, 3], [0, 1, 0], [0, -1, 2], [0, 1, 4], [0, 1, -1]]
    values = np.array([[[0, 1, 2], second] for second in wrong])
    assert np.isneginf(
        jax.jit(bnp.NestedCRP(1.0, 2, 3, validate_args=False).log_prob)(values)
    ).all()
    with pytest.raises(ValueError, match="depths must be"):
        bnp.NestedCRP(1.0, 2, 3, [1, 4])


def test_every_tree_is_listed_once_and_each_spelling_gives_the_other():
    listed = trees.all_trees(4, 3)
    expected = [t for d in itertools.product((1, 2, 3), repeat=4) for t in reference.trees(d)]
    paths = trees.paths_of(listed, 3)
    assert sorted(as_tuples(paths)) == sorted(expected)
    assert trees.count_trees(4, 3) == len(expected)
    assert (trees.shared_nodes(paths) == listed).all()
    assert all(
        as_tuples(trees.parse_tree(trees.tree_text(p))[None]) == as_tuples(p[None]) for p in paths
    )
    with pytest.raises(bnp.InputError, match="too many"):
        trees.all_trees(7, 3)


def test_subtree_moves_alone_visit_all_trees_alike(float64):
    listed, rng = trees.all_trees(4, 3), np.random.default_rng(0)
    distances = rng.uniform(size=(5, 5))

    def walk(shared, chances):
        def step(shared, chance):
            new, hastings = propose_subtree(shared, distances, 3, chance[1:])
            return jnp.where(jnp.log(chance[0]) < hastings, new, shared), None

        return jax.lax.scan(step, shared, chances)[0]

    starts = np.pad(listed, [(0, 0), (0, 1), (0, 1)]).repeat(16, axis=0)
    ends = np.asarray(jax.jit(jax.vmap(walk))(starts, rng.uniform(size=(len(starts), 20, 10))))
    assert (ends != starts).any(axis=(1, 2)).mean() > 0.9
    assert not ends[:, 4].any()
    assert_frequencies([end[:4, :4].tobytes() for end in ends], {t.tobytes(): 1 for t in listed})


def test_structure_gibbs_samples_a_tree_of_means():
    x, depths = np.array([-1.5, -1.0, 2.5, 0.4]), (3, 3, 3, 2)

    def model():
        paths = numpyro.sample("paths", bnp.NestedCRP(0.8, 4, 3, depths))
        steps = numpyro.sample("steps", dist.Normal(0.0, 1.0).expand([10]))
        numpyro.sample("x", dist.Normal(jnp.sum(steps[paths] * (paths >= 0), axis=1), 0.6), obs=x)

    exact = {
        tree: reference.nested_probability(tree, 0.8)
        * multivariate_normal.pdf(x, cov=reference.shared(tree) + 0.36 * np.eye(4))
        for tree in reference.trees(depths)
    }
    kernel = bnp.StructureGibbs(NUTS(model, max_tree_depth=4), {"paths": "steps"})
    mcmc = MCMC(kernel, num_warmup=100, num_samples=15_000, progress_bar=False)
    mcmc.run(KEY)
    assert_frequencies(as_tuples(mcmc.get_samples()["paths"]), exact, thinning=5)
