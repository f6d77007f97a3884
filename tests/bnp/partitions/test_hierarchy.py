import itertools
from collections import Counter

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import bnp
from bnp import partitions as p
from bnp.partitions.hierarchy.inheritance import Drift, Inheritance, Mutation
from bnp.partitions.hierarchy.reading import read_objects
from bnp.partitions.hierarchy.sampler import TreeRunner
from bnp.partitions.hierarchy.starts import by_shared_words
from bnp.partitions.hierarchy.topics import Latent, Topics
from experiments.planted import taxonomy
from tests import sampler_checks as checks

BASE = np.array([0.5, 0.3, 0.2])


def runner_at(likelihood, labels, rng, concentrations=(1.5,)):
    n, prior = len(labels[0]), p.PartitionPrior.among(np.array(concentrations))
    runner = TreeRunner(likelihood, n, n, prior, lambda _: np.array(labels), rng)
    runner.begin()
    runner.likelihood = likelihood
    return runner


def trees(n):
    """Of depth 3, with their probabilities, by seating each branch's items."""
    for upper, lower in itertools.product(checks.partitions(n), repeat=2):
        if len(set(zip(upper, lower, strict=True))) == len(set(lower)):
            parts = [np.array(lower)[np.equal(upper, k)].tolist() for k in set(upper)]
            yield (upper, lower), np.prod([checks.crp_probability(z, 1.5) for z in (upper, *parts)])


def tree_of(runner):
    return tuple(map(checks.in_order, runner.draw().labels))


def features(real, codes, depth):
    marks = 1.0 * (codes[:, None, None] == np.arange(3)[:, None])
    return Inheritance.of([Drift.of(real[:, None]), Mutation(marks, BASE[:, None])], depth)


def feature_likelihood(real, codes, upper, lower):
    same, seen = sum(np.equal.outer(z, z) for z in (upper, lower)), ~np.isnan(real)
    covariance = (1 + same / 3 + np.eye(len(real)))[np.ix_(seen, seen)]
    step, emit = ((np.eye(3) + odds * BASE) / (1 + odds) for odds in (1 / 3, 1))
    parents, total = dict(zip(lower, upper, strict=True)), BASE.copy()
    for branch in set(upper):
        below = np.ones(3)
        for leaf in (leaf for leaf in parents if parents[leaf] == branch):
            cells = codes[np.equal(lower, leaf) & ~np.isnan(codes)].astype(int)
            below *= step @ emit[:, cells].prod(axis=1)
        total *= step @ below
    return stats.multivariate_normal(cov=covariance).pdf(real[seen]) * total.sum()


@pytest.mark.parametrize(
    "moves", ["all items", pytest.param("one item and its node", marks=pytest.mark.slow)]
)
def test_trees_of_features_match_enumeration(moves, float64):
    real, codes = np.array([-1.0, -0.7, np.nan, 1.2]), np.array([0, 2, 2, np.nan])
    exact = {tree: prior * feature_likelihood(real, codes, *tree) for tree, prior in trees(4)}
    rng, seen = np.random.default_rng(0), []
    runner = runner_at(features(real, codes, 3), np.zeros((2, 4), int), rng)
    for _ in range(2000):
        for _ in range(2 if moves == "all items" else 12):
            runner.move(rng.permutation(4)[: 4 if moves == "all items" else 1])
        seen.append(tree_of(runner))
    checks.assert_frequencies(seen, exact)


def urn(draws, prior, kinds):
    return np.prod(
        [(draws[:i].count(d) + prior) / (i + kinds * prior) for i, d in enumerate(draws)]
    )


def test_trees_of_words_match_enumeration(float64):
    tokens, exact = [(0, 0), (0, 0), (1, 0), (1, 1), (2, 1), (2, 2)], Counter()
    for (tree, prior), levels in itertools.product(trees(3), itertools.product(range(3), repeat=6)):
        topics = {}
        for (document, word), level in zip(tokens, levels, strict=True):
            topics.setdefault((level, level and tree[level - 1][document]), []).append(word)
        shares = [urn(levels[first : first + 2], 3.0, 3) for first in (0, 2, 4)]
        exact[tree] += prior * np.prod([*shares, *(urn(own, 0.1, 3) for own in topics.values())])
    model, rng = Topics.of(np.array([[2, 0, 0], [1, 1, 0], [0, 1, 1]]), 3), np.random.default_rng(0)
    runner, seen = runner_at(model, np.zeros((2, 3), int), rng), []
    for _ in range(4000):
        runner.sweep()
        held = model.latent._replace(levels=runner.likelihood.latent.levels)
        runner.likelihood = eqx.tree_at(lambda own: own.latent, model, held)
        seen.append(tree_of(runner))
    checks.assert_frequencies(seen, exact, thinning=4)


def feature_world(paths, rng):
    shared = np.exp(rng.normal(0, 2, (2, 5))) / [4, 4, 4, 1, 1]
    own = np.exp(rng.normal(0, 2, (2, 1)))
    rates, noise = shared[:, :3], shared[:, 3:4] * own ** (shared[:, 4:] / (1 + shared[:, 4:]))
    real, codes = np.full(len(paths), rng.normal()), np.full(len(paths), rng.choice(3, p=BASE))
    steps = zip([*paths.T[1:], np.arange(len(paths))], np.hstack([rates, noise]).T, strict=True)
    for nodes, (variance, odds) in steps:
        real += rng.normal(0, variance**0.5, paths.size)[nodes]
        redrawn = (rng.random(paths.size) < odds / (1 + odds))[nodes]
        codes = np.where(redrawn, rng.choice(3, paths.size, p=BASE)[nodes], codes)
    real[0] = np.nan
    latent = list(zip(shared, own, strict=True))
    return eqx.tree_at(lambda own: own.latent, features(real, codes, 4), latent), codes


def word_world(paths, rng):
    smoothing, shares = np.exp(rng.normal(0, 2, (2, 4))) * [[0.1], [3.0]]
    topics = {
        node: rng.dirichlet(np.full(3, smoothing[n]))
        for path in paths
        for n, node in enumerate(path)
    }
    levels = np.array([rng.choice(4, 4, p=rng.dirichlet(shares)) for _ in paths], np.int32)
    words = np.array(
        [
            [rng.choice(3, p=topics[path[n]]) for n in own]
            for path, own in zip(paths, levels, strict=True)
        ]
    )
    vocabulary, documents = np.tile(np.arange(3), (len(paths), 1)), np.arange(len(paths)).repeat(4)
    latent = Latent(levels.ravel(), smoothing, shares)
    return Topics(latent, vocabulary, documents, words.ravel(), words.size, 3), words[:, 0]


@pytest.mark.parametrize("world", [feature_world, word_world])
def test_the_chain_keeps_the_joint_distribution(world, float64):
    rng, before, after = np.random.default_rng(1), [], []
    gammas = rng.choice([0.5, 2.0], 1000)
    drawn = np.asarray(jax.jit(bnp.NestedCRP(gammas, 5, 4).sample)(jax.random.key(0)))

    def measure(labels, latent, gamma, cells):
        leaves = [np.asarray(leaf, float) for leaf in jax.tree.leaves(latent)]
        logs = np.concatenate([np.log(leaf) if len(leaf) < 6 else leaf[:2] for leaf in leaves])
        same = labels[:, None] == labels[..., None]
        alike = (same * (cells[:, None] == cells)).sum(axis=(1, 2))
        return np.r_[logs, logs**2, gamma, gamma * same.sum(), same.sum(axis=(1, 2)), alike]

    for paths, gamma in zip(drawn, gammas, strict=True):
        model, cells = world(paths, rng)
        runner = runner_at(model, paths.T[1:], rng, (0.5, 2.0))
        runner.concentration = gamma
        before.append(measure(paths.T[1:], model.latent, gamma, cells))
        runner.sweep()
        after.append(
            measure(runner.draw().labels, runner.likelihood.latent, runner.concentration, cells)
        )
    checks.assert_same_joint(before, after)


WIDTHS = {"binary": 80, "real": 40, "words": 200}


def recovers(kind, seed, **settings):
    table, truth = taxonomy(kind, 3, 8, WIDTHS[kind], np.random.default_rng(seed))
    found = p.discover_tree(table, **settings)
    scores = [adjusted_rand_score(*pair) for pair in zip(truth, found.paths.T[1:], strict=True)]
    return min(scores) > 0.9, found


@pytest.mark.slow
@pytest.mark.parametrize("kind", WIDTHS)
def test_planted_trees_are_recovered_on_nine_seeds_of_ten(kind):
    assert sum(recovers(kind, seed)[0] for seed in range(100, 110)) >= 9


@pytest.mark.slow
def test_pure_noise_has_one_category():
    found = p.discover_tree(np.random.default_rng(0).normal(size=(48, 60)))
    assert found.findings["n_categories"] == [1, 1]


def test_a_tree_is_found_described_and_saved(tmp_path):
    right, found = recovers("binary", 0, sweeps=12, chains=2)
    assert right
    assert np.isfinite(bnp.NestedCRP(1.0, 72, 3).log_prob(found.paths))
    assert found.nodes.groupby("level")["size"].sum().tolist() == [72] * 3
    assert (found.nodes["parent"][found.paths[:, 2]].to_numpy() == found.paths[:, 1]).all()
    assert (found.co_clustering(1) >= found.co_clustering(2)).all()
    bnp.save(found, tmp_path / "tree.nc")
    assert p.Hierarchy.restore(tmp_path / "tree.nc").as_data() == found.as_data()


def test_counts_are_told_from_features_and_may_be_listed(tmp_path):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(taxonomy("words", 2, 3, 30, rng)[0]).add_prefix("w")
    wide = wide.loc[:, wide.std() > 0]
    np.testing.assert_array_equal(read_objects(wide, None, "auto")[1], wide)
    listed = wide.stack().rename_axis(["Document", "Word"]).rename("Count").reset_index()
    listed.to_csv(tmp_path / "words.csv", sep=";", index=False)
    np.testing.assert_array_equal(read_objects(tmp_path / "words.csv", None, "auto")[1], wide)
    for table in (rng.integers(2, size=(20, 9)), rng.integers(5, size=(20, 9)), wide + 0.5):
        assert read_objects(table, None, "auto")[1] is None
    assert read_objects(wide, None, "features")[1] is None
    with pytest.raises(bnp.InputError, match="does not hold counts"):
        p.discover_tree(wide - 1, data="words")
    with pytest.raises(bnp.InputError, match="limit of 2,000,000"):
        p.discover_tree(wide * 10_000)


def test_no_word_and_no_count_is_lost():
    counts = np.array([[3, 0, 0, 1, 0], [0, 2, 0, 0, 4], [0, 0, 5, 0, 0], [1, 0, 0, 1, 0]])
    wide = pd.DataFrame(counts, columns=["name", "subject", "cat", "rare", "dog"])
    wide.insert(0, "document", [17, 3, 40, 29])
    wide["unused"] = 0
    items, read = read_objects(wide.replace({"rare": {0: np.nan}}), None, "words")
    np.testing.assert_array_equal(read, counts)
    assert (items.names.tolist(), items.notes) == (["17", "3", "40", "29"], [])
    listed = pd.DataFrame({"document": [1, 2], "word": ["cat", "dog"], "n": [2, 3], "tf": 0.5})
    items, read = read_objects(listed, None, "auto")
    assert read.tolist() == [[2, 0], [0, 3]]
    assert "'tf' was left out" in items.notes[0]
    with pytest.raises(bnp.InputError, match="Every count"):
        read_objects(listed.assign(n=0), None, "auto")


def test_leaves_of_documents_start_under_those_that_share_their_words():
    leaves = np.arange(12) % 4
    counts = 20 * np.hstack([np.ones((12, 1)), np.eye(2)[leaves // 2], np.eye(4)[leaves]])
    joined = by_shared_words(np.array([leaves, leaves]), counts)
    assert checks.in_order(joined[0]) == checks.in_order(leaves // 2)
    flat = by_shared_words(np.array([leaves, leaves]), np.delete(counts, [1, 2], axis=1))
    assert flat[0].tolist() == leaves.tolist()
