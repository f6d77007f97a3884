"""The grammar, its samplers and its scores, against rewriting, dense algebra and enumeration."""

import itertools
import re

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from bnp.grammars.matrices import discrete
from bnp.grammars.matrices.gaps import stand_in
from bnp.grammars.matrices.gibbs import Gibbs, smoothed
from bnp.grammars.matrices.nodes import Discrete, Gaussian, Walk, nodes, symbols
from bnp.grammars.matrices.predictive import log_predictive
from bnp.grammars.matrices.productions import Grower, productions
from bnp.grammars.matrices.search import folds_of
from bnp.grammars.matrices.spectra import Spectrum
from bnp.grammars.matrices.words import parts
from experiments.studies.model_grammars_stimuli import STRUCTURES, matrix
from tests.sampler_checks import assert_same_joint

ONE = np.ones((1, 1))


def leaf(values, variance=1.0):
    return Gaussian(values, variance * ONE)


@pytest.fixture(scope="module")
def random_designs():
    """M and B at random, which is quick, and harder on what follows than a good fit would be."""

    def clusters(points, sweeps, rng, start=None):
        return np.eye(3)[rng.permutation(len(points)) % 3][:, : len(points)]

    def features(points, noise, patience, rng, start=None):
        return np.c_[np.ones(len(points)), rng.random((len(points), rng.integers(4))) < 0.5]

    return {"clusters": clusters, "features": features}


def rewritings(text):
    """What the grammar makes of an expression, by rewriting its text."""
    sums = ["GG+G", "MG+G", "GMᵀ+G", "BG+G", "GBᵀ+G", "CG+G", "GCᵀ+G"]
    if text == "G":
        return set(sums)
    rules = {"G": [f"({own})" for own in [*sums, "exp(G)∘G"]]}
    rules |= {"M": ["(MG+G)", "B"], "Mᵀ": ["(GMᵀ+G)", "Bᵀ"], "B": ["(BG+G)"], "Bᵀ": ["(GBᵀ+G)"]}
    found = set()
    for match in re.finditer(r"(?<![+∘])[GMB]ᵀ?", text):
        before, after = text[: match.start()], text[match.end() :]
        bare = before.endswith("exp(") and after.startswith(")")
        options = sums if bare else rules[match[0]]
        # Scales end at "∘", and are never sparse themselves.
        in_scales = before.count("exp(") > before.count("∘")
        found |= {before + new + after for new in options if not (in_scales and "exp" in new)}
    return found


@given(seed=st.integers(0, 2**32), missing=st.sampled_from([0, 0.3]))
def test_every_production_rewrites_as_the_grammar_says_and_can_be_scored(
    random_designs, seed, missing
):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(10, 30, 2))
    values = matrix(rng.choice(list(STRUCTURES)[1:]), rng, shape, noise=0.1, components=3)
    fold = folds_of(np.where(rng.random(shape) < missing, np.nan, values), 1, rng)[0]
    node, seen = fold.start(rng), ~np.isnan(fold.training)
    with pytest.MonkeyPatch.context() as patch:
        for name, stub in random_designs.items():
            patch.setattr(discrete, name, stub)
        for _ in range(3):
            children = [fold.fitted(node, own, Grower(rng, 1)) for own in productions(node)]
            assert set(map(symbols, children)) == rewritings(symbols(node))
            node = children[rng.integers(len(children))]
            assert [len(own) for own in fold.scores(node, rng)] == list(map(len, fold.held))
            assert_allclose(node.value[seen], fold.training[seen])
            assert symbols(node.T.T) == symbols(node)
            names = [part.name for part, _ in parts(node)]
            assert len(set(names)) == len(list(nodes(node)))


def drawn_from_the_prior(form, rng, n=4, d=3):
    """Every variance is Inverse-Gamma(4, 3)."""

    def gaussian(shape, like=(1, 1), left=None, right=None, scales=None):
        variance = 3 / rng.gamma(4, size=like)
        mean, spread = 0, variance * (1 if scales is None else np.exp(scales.value))
        if left is not None:
            design = np.tri(n) * np.sqrt(left.gaps) if isinstance(left, Walk) else left.value
            mean = design @ right.value
        return Gaussian(rng.normal(mean, np.sqrt(spread), shape), variance, left, right, scales)

    def walk(width, like):
        steps = gaussian((n, width), like)
        return gaussian((n, width), like, Walk(np.array([0, 1, 3, 4])), steps)

    if form == "CG+G":
        return walk(d, (1, 1))
    members = Discrete("M", np.eye(2)[[0, 0, 1, 0]])
    left = {
        "MG+G": lambda: members,
        "(CG+G)G+G": lambda: walk(2, (1, 2)),
        "(exp(G)∘G)G+G": lambda: gaussian((n, 2), (1, 2), scales=gaussian((n, 2))),
        "((GG+G)G+G)G+G": lambda: gaussian(
            (n, 2),
            (1, 2),
            gaussian((n, 2), (1, 2), gaussian((n, 1)), gaussian((1, 2))),
            gaussian((2, 2), (1, 2)),
        ),
    }[form]()
    return gaussian((n, d), (1, 1), left, gaussian((2, d), (2, 1)))


@pytest.mark.parametrize("replicates", [500, pytest.param(8000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("form", ["MG+G", "CG+G", "(CG+G)G+G", "(exp(G)∘G)G+G", "((GG+G)G+G)G+G"])
def test_a_sweep_keeps_the_joint_distribution(form, replicates):
    rng, missing = np.random.default_rng(0), np.eye(4, 3, dtype=bool)

    def statistics(root):
        return [
            value
            for _, own in nodes(root)
            if isinstance(own, Gaussian)
            for value in (
                np.log(own.variance).mean(),
                np.log(np.mean(own.value**2)),
                np.log(np.mean((own.value - own.mean()) ** 2 / own.variances())),
                np.tanh(own.value[0, 0] * own.value[-1, 0]),
            )
        ]

    before = [drawn_from_the_prior(form, rng) for _ in range(replicates)]
    assert symbols(before[0]) == form
    gibbs = Gibbs(rng, shape=4, scale=3)
    after = [gibbs.sweep(gibbs.sweep(own, missing), missing) for own in before]
    assert_same_joint(*([statistics(own) for own in roots] for roots in (before, after)))


def test_smoothing_is_the_gaussian_conditional():
    rng = np.random.default_rng(0)
    data, moves, spread = *rng.normal(size=(2, 2, 5)), rng.uniform(0.1, 2, (2, 5))
    path = smoothed(data, 0.3 * ONE, moves, spread)[0]
    for k in range(2):
        mean, covariance = moves[k].cumsum(), np.tri(5) * spread[k] @ np.tri(5).T
        pull = np.linalg.solve(covariance + 0.3 * np.eye(5), data[k] - mean)
        assert_allclose(path[k], mean + covariance @ pull)


def test_a_clusters_evidence_is_that_of_its_cells(float64):
    rng, component = np.random.default_rng(0), discrete.Spherical(5.0, 0.7, 2.0)
    # The three remainders are orthogonal, as the component takes them to be.
    cells = np.c_[rng.normal(size=(3, 2)), np.diag([0.5, 1.0, 2.0])]
    rows = np.c_[cells[:, :2], np.sum(cells[:, 2:] ** 2, axis=1)]
    own = jax.jit(lambda r: component.log_marginal(jax.vmap(component.statistics)(r).sum(0)))(rows)
    assert_allclose(own, multivariate_normal(cov=0.7 * (np.eye(3) + 2)).logpdf(cells.T).sum())


class TestHeldOutRows:
    """Five cells, of which the last row lacks two."""

    rng = np.random.default_rng(1)
    effects, rows = rng.normal(size=(3, 5)), rng.normal(0, 1.5, (3, 5))
    rows[2, :2] = np.nan

    def ours(self, left, right=None, repeats=1, **options):
        root = Gaussian(np.zeros((8, 5)), 0.5 * ONE, left, right or leaf(self.effects))
        rows, rng = np.tile(self.rows, (repeats, 1)), np.random.default_rng(0)
        scores = log_predictive(root, rows, np.zeros(len(rows)), rng, **options)
        return logsumexp(scores.reshape(repeats, -1), axis=0) - np.log(repeats)

    def mixture(self, weights, means, covariances):
        def one(row, seen):
            errors, own = (
                (row - means)[:, seen],
                (covariances + 0.5 * np.eye(5))[:, seen][..., seen],
            )
            squares = np.sum(errors * np.linalg.solve(own, errors[..., None])[..., 0], axis=1)
            return logsumexp(-(squares + np.linalg.slogdet(2 * np.pi * own)[1]) / 2, b=weights)

        return [one(row, ~np.isnan(row)) for row in self.rows]

    def test_low_rank_with_any_level(self):
        covariance = 2 * self.effects.T @ self.effects + 9
        ours = self.ours(leaf(np.r_[np.eye(4, 3), -np.eye(4, 3)], 2.0), level_sd=3.0)
        assert_allclose(ours, self.mixture(1, np.zeros((1, 5)), covariance[None]))

    def test_a_constant_factor_is_a_mean(self):
        factor = np.c_[np.ones(8), np.r_[np.eye(4, 2), -np.eye(4, 2)]]
        covariance = self.effects[1:].T @ self.effects[1:]
        assert_allclose(
            self.ours(leaf(factor)), self.mixture(1, self.effects[:1], covariance[None])
        )

    def test_clusters(self):
        members = Discrete("M", np.eye(3)[[0, 0, 0, 0, 0, 1, 1, 2]])
        expected = self.mixture(np.array([6, 3, 2]) / 11, self.effects, np.zeros((1, 5, 5)))
        assert_allclose(self.ours(members), expected)

    def test_features_against_enumeration(self):
        owners, rates = 1.0 * (np.arange(8)[:, None] < [8, 4, 1]), np.array([9, 5, 2]) / 10
        every = np.array(list(itertools.product((0, 1), repeat=3)))
        weights = np.where(every, rates, 1 - rates).prod(axis=1)
        expected = self.mixture(weights, every @ self.effects, np.zeros((1, 5, 5)))
        assert_allclose(self.ours(Discrete("B", owners), repeats=20), expected, atol=0.02)

    def test_sparse_weights_against_a_grid(self):
        grid = np.array(list(itertools.product(np.linspace(-5, 5, 21), repeat=3)))
        weights = norm.pdf(grid).prod(axis=1)
        covariances = (self.effects.T * 0.8 * np.exp(np.sqrt(2) * grid)[:, None]) @ self.effects
        expected = self.mixture(weights / weights.sum(), np.zeros((1, 5)), covariances)
        sparse = Gaussian(np.ones((8, 3)), 0.8 * ONE, scales=leaf(np.zeros((8, 3)), 2.0))
        assert_allclose(self.ours(sparse, repeats=50), expected, atol=0.03)


def test_a_row_between_steps_of_a_walk_is_the_gaussian_conditional():
    rng, walk = np.random.default_rng(0), Walk(np.array([0, 1, 3, 4]))
    cells, row = rng.normal(size=(4, 3)), rng.normal(size=(1, 3))
    times = np.r_[walk.times, 2] - walk.origin
    covariance = 0.2 * np.minimum.outer(times, times) + 0.5 * np.eye(5)
    joint = multivariate_normal(cov=covariance).logpdf(np.r_[cells, row].T)
    expected = np.sum(joint - multivariate_normal(cov=covariance[:4, :4]).logpdf(cells.T))
    root = Gaussian(cells, 0.5 * ONE, walk, leaf(cells, 0.2))
    assert_allclose(log_predictive(root, row, np.array([2]), rng), expected)


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_gaps_do_not_pass_for_factors(share):
    rng, ranks = np.random.default_rng(0), []
    for _ in range(9):
        values = matrix("low rank", rng, (80, 50), noise=0.25, components=3)
        ranks.append(Spectrum.of(stand_in(np.where(rng.random((80, 50)) < share, np.nan, values))))
    assert np.median([own.rank for own in ranks]) == 3


def test_folds_hold_out_each_row_and_column_once():
    folds = folds_of(np.zeros((23, 400)), 5, np.random.default_rng(0))
    rows, columns = (np.concatenate([fold.held[axis] for fold in folds]) for axis in (0, 1))
    assert sorted(rows) == list(range(23))
    assert len(set(columns)) == len(columns) == 320
    assert not any(set(fold.held[axis]) & set(fold.kept[axis]) for fold in folds for axis in (0, 1))
