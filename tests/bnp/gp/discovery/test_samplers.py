"""The samplers against enumeration, quadrature and their own joint distribution."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpyro.diagnostics import effective_sample_size
from scipy.special import logsumexp

from bnp import gp
from bnp.gp.discovery import trees
from bnp.gp.discovery.bases import Library
from bnp.gp.discovery.chain import LEAF, Chain, State
from bnp.gp.discovery.evidence import NOISE_FLOOR, Evidence
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.spectrum import scales_of

X = np.linspace(0, 1, 6)
Y = np.array([-1.2, -0.9, 0.4, -0.3, 1.3, 0.9])
Y = (Y - Y.mean()) / Y.std()


def log_uniform(rng, low, high, size):
    return np.exp(rng.uniform(np.log(low), np.log(high), (size, 1, 1)))


def prior_matrices(name, rng, size, pinned):
    """Draws of a base kernel's covariance on X, under the priors that the manual states."""
    low, high = {"White": (1e-10, 10), "Linear": (1e-3, 1e3), "RBF": (1e-7, 1e3)}[name]
    variance = 1.0 if pinned else log_uniform(rng, low, high, size)
    if name == "White":
        return variance * np.eye(6) * np.ones((size, 1, 1))
    if name == "Linear":
        arms = X - rng.uniform(-2, 3, (size, 1))
        return variance * arms[:, :, None] * arms[:, None]
    return variance * np.exp(-0.5 * ((X[:, None] - X) / log_uniform(rng, 0.2, 10, size)) ** 2)


def log_likelihoods(covariances):
    covariances = covariances + NOISE_FLOOR * np.eye(6) + 1  # The level has unit variance.
    return -0.5 * (np.linalg.slogdet(covariances)[1] + np.linalg.solve(covariances, Y) @ Y)


def binary_expressions(names, leaves, operators="+*"):
    if leaves == 1:
        return list(names)
    return [
        (operator, left, right)
        for split in range(1, leaves)
        for operator, left, right in product(
            operators,
            binary_expressions(names, split, operators),
            binary_expressions(names, leaves - split, operators),
        )
    ]


def written(tree):
    return tree if isinstance(tree, str) else f"({written(tree[1])} {tree[0]} {written(tree[2])})"


@pytest.mark.slow
def test_mcmc_matches_the_enumeration_of_a_small_grammar():
    rng, names = np.random.default_rng(0), ("White", "Linear", "RBF")

    def draw(tree, pinned=False):
        if isinstance(tree, str):
            return prior_matrices(tree, rng, 20_000, pinned)
        operator, left, right = tree
        return draw(left) + draw(right) if operator == "+" else draw(left) * draw(right, True)

    def has_noise_added(tree):
        return tree == "White" or (tree[0] == "+" and any(map(has_noise_added, tree[1:])))

    library, exact = Library(scales_of(X[:, None], Y)), Counter()
    for leaves in (1, 2, 3):
        prior = (LEAF / 3) ** leaves * ((1 - LEAF) / 2) ** (leaves - 1)
        for tree in binary_expressions(names, leaves):
            if written(tree).count("White") == 1 and has_noise_added(tree):
                name = trees.text(trees.from_kernel(gp.parse(written(tree)), library.base))
                exact[name] += prior * np.exp(logsumexp(log_likelihoods(draw(tree))))

    settings = {"bases": ["linear", "rbf"], "changepoints": False, "most_kernels": 3}
    found = gp.discover(X, Y, method="mcmc", draws=1200, **settings)
    drawn = found.posterior["structure"].to_numpy()
    assert set(drawn.ravel()) <= set(exact)
    assert len(exact) == 9
    for name, mass in exact.items():
        p = mass / exact.total()
        error = np.sqrt(p * (1 - p) / 500)
        assert (drawn == name).mean() == pytest.approx(p, abs=3.5 * error + 0.002), name
    assert found.converged
    assert found.structure == exact.most_common(1)[0][0]
    assert found.summary["weight"].sum() == pytest.approx(1)


def test_mcmc_leaves_the_joint_distribution_invariant(float64):
    """Geweke's test: alternating a sweep with fresh data must keep the prior."""
    rng, x = np.random.default_rng(1), X[:3, None]
    library = Library(scales_of(X[:, None], Y))
    grammar = Grammar.of([gp.White(), gp.Linear()], library, changepoints=True, most_leaves=3)

    def from_prior():
        if rng.uniform() < LEAF:
            base = grammar.bases[rng.integers(2)]
            return trees.leaf(base, rng.uniform(*base.table[:2]))
        operator, gate = ("+", "*", "change")[rng.integers(3)], grammar.gates[0]
        node = trees.Node(operator, (from_prior(), from_prior()))
        return (
            node._replace(base=gate, u=rng.uniform(*gate.table[:2]))
            if operator == "change"
            else node
        )

    def features(tree):
        nodes, first = [n for _, n in trees.walk(tree)], trees.holders(tree)[0]
        place = (first.u[0] - first.base.table[0, 0]) / np.ptp(first.base.table[:2, 0])
        counts = [sum(n.op == op for n in nodes) for op in ("+", "*", "change")]
        return [*counts, sum(n.base is grammar.noise for n in nodes), place, place**2]

    forward = list(filter(grammar.allows, (from_prior() for _ in range(20_000))))
    # Many short chains from the prior are independent, so their errors need no estimate of mixing.
    ends = []
    for tree in forward[:1200]:
        for _ in range(2):
            covariance = np.linalg.inv(Evidence(library.recipes, x, np.zeros(3)).precision(tree))
            evidence = Evidence(
                library.recipes, x, np.linalg.cholesky(covariance) @ rng.normal(size=3)
            )
            tree = Chain(grammar, evidence, rng).sweep(State(tree, evidence.loss(tree))).tree
        ends.append(features(tree))
    expected, ends = np.array([features(tree) for tree in forward]), np.array(ends)
    error = expected.std(axis=0) * np.sqrt(1 / len(ends) + 1 / len(expected))
    assert np.abs((ends.mean(axis=0) - expected.mean(axis=0)) / error).max() < 3.5
    assert (ends != expected[:1200]).any(axis=1).mean() > 0.8


def test_nuts_matches_importance_sampling_from_the_prior():
    rng, size = np.random.default_rng(2), 300_000
    noise, variance = log_uniform(rng, 1e-10, 10, size), log_uniform(rng, 1e-3, 1e3, size)
    offset = rng.uniform(-2, 3, (size, 1, 1))
    logs = log_likelihoods(variance * (X[:, None] - offset) * (X - offset) + noise * np.eye(6))
    weights = np.exp(logs - logsumexp(logs))

    found = gp.discover(X, 10 * Y + 3, structure="Linear", method="nuts", draws=1000)
    for drawn, proposed in (
        (np.log(found.posterior["White.variance"] / 100), np.log(noise)),
        (np.log(found.posterior["Linear.variance"] / 100), np.log(variance)),
        (found.posterior["Linear.offset"], offset),
    ):
        error = drawn.std() / np.sqrt(effective_sample_size(drawn.to_numpy()))
        assert drawn.mean() == pytest.approx(
            weights @ proposed.ravel(), abs=4 * float(error) + 0.02
        )
    assert found.predict([2.0])["sd"].item() > found.predict([0.5])["sd"].item()


def test_chains_that_are_too_short_say_so():
    found = gp.discover(X, Y, method="mcmc", draws=10, bases=["linear", "rbf"], changepoints=False)
    assert not found.converged
    assert "Not converged" in found.describe()
