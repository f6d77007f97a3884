"""The likelihood, the posterior and its samplers."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import chi2

from bnp.partitions.trees import all_trees
from perception.motion import analyse, discover
from perception.motion.chain import run_chain
from perception.motion.search import search
from perception.motion.target import target_of, with_modes
from tests import motion_displays as reference
from tests.sampler_checks import assert_frequencies, assert_same_joint

CONSTANTS = {"variance": 0.4, "lengthscale": 2.0, "noise": 0.3}
PRIOR = {"concentration": 1.5, "agreement": 0.3, "depth_cost": 0.2}
TREES = [t for depths in itertools.product((1, 2, 3), repeat=4) for t in reference.trees(depths)]
WEIGHTS = np.array([reference.prior_weight(tree, *PRIOR.values()) for tree in TREES])


def stored(name):
    path = Path(os.environ.get("BNP_DATA", "")) / "motion_reference" / f"{name}.csv"
    if not path.is_file():
        pytest.skip("motion_reference is not in the folder that BNP_DATA names")
    return pd.read_csv(path, dtype={"paths": str})


def with_gaps(positions):
    positions[0, 1] = positions[4:, 2] = np.nan
    return positions


@pytest.fixture(scope="module")
def small():
    """A display with dots that appear and vanish, and its posterior by brute force."""
    rng = np.random.default_rng(0)
    positions = with_gaps(reference.display(rng, TREES[300], 5, CONSTANTS.values()))
    fits = [
        reference.log_likelihood(positions, reference.shared(t), *CONSTANTS.values()) for t in TREES
    ]
    return positions, np.log(WEIGHTS / WEIGHTS.sum()) + fits


def test_the_exact_posterior_matches_the_reference():
    stimuli = stored("stimuli")
    for sim, rows in stored("exact_posterior_recomputed").groupby("sim"):
        found = discover(stimuli[stimuli["sim"] == sim], constants="published")
        ours = [found.probability(tree) for tree in rows["paths"]]
        np.testing.assert_allclose(ours, rows["posterior_logdet_twice"], rtol=1e-8, atol=1e-14)
        assert found.findings["probability"] == pytest.approx(max(ours))


def test_component_means_match_the_authors():
    stimuli, means, compared = stored("stimuli"), stored("component_means"), 0
    for (sim, seed), dots in stored("trees").groupby(["sim", "seed"]):
        paths = [row[1 : row[0] + 1] for row in dots[["depth", "node1", "node2", "node3"]].values]
        # Their code can give one number to nodes with different parents, which is no tree.
        if len({n for p in paths for n in p}) != len(
            {n for p in reference.numbered(paths) for n in p}
        ):
            continue
        ours = analyse(stimuli[stimuli["sim"] == sim], constants="published").decompose(paths)
        for row in means[(means["sim"] == sim) & (means["seed"] == seed)].itertuples():
            levels = np.flatnonzero(paths[row.dot - 1] == row.node)
            mean = ours["mean"].values[row.frame - 1, row.dot - 1, levels].sum(axis=0)
            np.testing.assert_allclose(mean, [row.vx, row.vy], atol=1e-9)
            compared += 1
    assert compared > 250


def test_enumeration_matches_brute_force(small):
    positions, joint = small
    found = discover(positions, **CONSTANTS, **PRIOR)
    assert found.findings["method"] == "exact"
    np.testing.assert_allclose(np.sort(found.posterior["log_joint"][0]), np.sort(joint))
    assert tuple(map(tuple, found.paths)) == TREES[joint.argmax()]
    expected = np.tensordot(softmax(joint), [reference.shared(tree) for tree in TREES], 1)
    np.testing.assert_allclose(found.sharing().sum("level"), expected)


def test_components_are_the_gaussian_conditional(small):
    positions, tree = small[0], ((0, 1, 2), (0, 1), (0, 3), (0,))
    parts = analyse(positions, **CONSTANTS).decompose(tree).isel(frame=1)
    field = reference.covariance(positions[1], 1, 0.4, 2.0, 0.0)
    whole = reference.covariance(positions[1], reference.shared(tree), *CONSTANTS.values())
    own = field * np.outer([1, 1, 0, 0], [1, 1, 0, 0])
    gain = own @ np.linalg.inv(whole)
    np.testing.assert_allclose(parts["mean"][:2, 1], (gain @ (positions[2] - positions[1]))[:2])
    np.testing.assert_allclose(parts["sd"][:2, 1] ** 2, np.diag(own - gain @ own)[:2])


@pytest.mark.parametrize(("moves", "leaps"), [(0, False), (12, False), (2, True)])
def test_the_chain_matches_enumeration(small, float64, moves, leaps):
    positions, joint = small
    target = target_of(analysis := analyse(positions, **CONSTANTS, **PRIOR))
    listed = np.array([reference.shared(tree) for tree in TREES])
    scores = joint - analysis.log_constants.sum()
    if leaps:
        best = np.argsort(-joint)[[0, 1, 1, 5, 30]]
        target = with_modes(target, listed[best], scores[best])
    trees, logs = run_chain(target, 3, listed[0], 9000, moves, np.random.default_rng(1))
    keys = [tree.tobytes() for tree in listed]
    assert_frequencies(
        [t.tobytes() for t in trees], dict(zip(keys, softmax(joint), strict=True)), 3
    )
    np.testing.assert_allclose(logs[:50], [scores[keys.index(t.tobytes())] for t in trees[:50]])


def test_the_chain_keeps_the_joint_distribution(float64):
    rng, before, after = np.random.default_rng(2), [], []
    for number in rng.choice(len(TREES), 300, p=WEIGHTS / WEIGHTS.sum()):
        positions = with_gaps(reference.display(rng, TREES[number], 5, CONSTANTS.values()))
        analysis, start = analyse(positions, **CONSTANTS, **PRIOR), reference.shared(TREES[number])
        end = run_chain(target_of(analysis), 3, start, 3, 6, rng)[0][-1]
        for statistics, tree in ((before, start), (after, end)):
            fit = analysis.scores(tree[None])[1, 0]
            statistics.append([tree.trace(), tree.sum(), tree[0, 3], fit])
    assert_same_joint(before, after)


def test_short_lives_in_a_long_display_are_sampled_exactly(float64):
    rng = np.random.default_rng(3)
    positions = reference.display(rng, ((0, 1), (0, 1), (0,), (0, 2)), 9, CONSTANTS.values(), 1)
    age = np.arange(10)[:, None] - [0, 2, 4, 6]
    positions[(age < 0) | (age > 3)] = np.nan
    analysis, listed = analyse(positions, depth=2, **CONSTANTS, **PRIOR), all_trees(4, 2)
    target = target_of(analysis)
    assert (target.frames.who.shape[1], len(target.lives.window)) == (2, 3)
    exact = {
        tree.tobytes(): weight
        * np.exp(reference.log_likelihood(positions, tree, *CONSTANTS.values()))
        for tree, weight in zip(map(reference.shared, TREES), WEIGHTS, strict=True)
        if tree.max() < 3
    }
    trees, _ = run_chain(target, 2, listed[0], 6000, 0, rng)
    assert_frequencies([tree.tobytes() for tree in trees], exact, 3)


def test_the_seed_moves_the_draws_but_not_the_best_tree(small):
    positions, joint = small
    runs = [discover(positions, method="mcmc", seed=s, **CONSTANTS, **PRIOR) for s in (0, 1)]
    assert all(run.converged for run in runs)
    assert {tuple(map(tuple, run.paths)) for run in runs} == {TREES[joint.argmax()]}
    assert not runs[0].posterior.equals(runs[1].posterior)
    assert runs[0].findings["probability"] == pytest.approx(softmax(joint).max(), abs=0.03)


@pytest.mark.slow
def test_the_search_does_as_well_as_a_planted_tree_whatever_it_draws(float64):
    # Here a flat tree is a trap, 29 nats below the truth.
    rng = np.random.default_rng(2)
    paths = reference.drawn_paths(rng, [3] * 30)
    positions = reference.display(rng, paths, 32, (1, 100, 0.01))
    analysis = analyse(positions, variance=1, lengthscale=100)
    first, second = (search(analysis, target_of(analysis), stream) for stream in (1, 2))
    assert (first.trees[0] == second.trees[0]).all()
    assert (first.trees[0][:30, :30] == reference.shared(paths)).all()


def test_fitted_constants_are_likeliest_and_consistent_with_the_true_ones():
    paths = ((0, 1, 2), (0, 1, 3), (0, 4, 5), (0, 4, 5))
    positions = reference.display(np.random.default_rng(0), paths, 160, (4.0, 30.0, 0.2))
    found = discover(positions, constants="fitted")
    assert tuple(map(tuple, found.paths)) == paths
    true = {"variance": 4.0, "lengthscale": 30.0, "noise": 0.2}
    ours, truth = (
        analyse(positions, **c).log_likelihood(paths) for c in (found.findings["constants"], true)
    )
    assert 0 < 2 * (ours - truth) < chi2(3).ppf(0.99)
