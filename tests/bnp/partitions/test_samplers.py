import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import betaln

import bnp
from bnp import partitions as p
from tests import sampler_checks as checks

pytestmark = pytest.mark.usefixtures("float64")

ROWS = np.array([[1, 1, 0], [1, 1, np.nan], [0, 1, 1], [0, 0, 1], [1, 0, 0.0]])
COMPONENT, PRIOR = p.Bernoulli(0.5, 0.7), p.PartitionPrior.among(np.array([0.5, 2.0]), 0.2)
KEYS = jax.random.split(jax.random.key(0), 8000)


def joint(labels):
    prior = np.mean([checks.crp_probability(labels, alpha, 0.2) for alpha in (0.5, 2.0)])
    groups = [ROWS[np.equal(labels, k)] for k in set(labels)]
    logs = [betaln(0.5 + (g == 1).sum(0), 0.7 + (g == 0).sum(0)) - betaln(0.5, 0.7) for g in groups]
    return prior * np.exp(np.sum(logs))


EXACT = {labels: joint(labels) for labels in checks.partitions(5)}
POSTERIOR = np.array(list(EXACT.values())) / sum(EXACT.values())
MOVES = {
    "collapsed": p.collapsed_gibbs,
    "split-merge": lambda *given: p.split_merge(*given, attempts=40),
    "blocked": p.blocked_gibbs,
}


def test_enumeration_matches_a_sum_over_all_labellings():
    found = p.enumerate_posterior(COMPONENT, ROWS, PRIOR)
    np.testing.assert_allclose(np.exp(found.log_posterior), POSTERIOR)
    assert found.log_evidence == pytest.approx(np.log(sum(EXACT.values())))
    together = sum(w * np.equal.outer(z, z) for z, w in zip(EXACT, POSTERIOR, strict=True))
    np.testing.assert_allclose(found.co_clustering(), together)
    np.testing.assert_allclose(p.co_clustering(found.labels, POSTERIOR), together)


@pytest.mark.parametrize("name", MOVES)
def test_each_move_keeps_the_enumerated_posterior(name):
    padded = np.pad(ROWS, ((0, 1), (0, 0)))
    mixture = p.Mixture.of(COMPONENT, padded, PRIOR, 6, n=5)

    def run(given):
        chain = p.Chain.at(COMPONENT, padded, jnp.append(given[0], -1), 6)
        chain = jax.lax.fori_loop(
            0, 8, lambda i, c: MOVES[name](mixture, c, jax.random.fold_in(given[1], i)), chain
        )
        return chain.labels, chain.statistics - p.Chain.at(
            COMPONENT, padded, chain.labels, 6
        ).statistics

    starts = np.random.default_rng(0).choice(list(EXACT), len(KEYS), p=POSTERIOR)
    # The blocked move keeps the number of clusters. The others must forget any start.
    ends, errors = jax.lax.map(run, (starts * (name == "blocked"), KEYS))
    assert (ends[:, 5] == -1).all()
    assert not errors.any()
    ends = list(map(checks.in_order, np.asarray(ends)[:, :5]))
    assert np.mean([end != tuple(start) for end, start in zip(ends, starts, strict=True)]) > 0.5
    checks.assert_frequencies(ends, EXACT)


def test_the_particle_filter_matches_enumeration_and_local_map_is_greedy():
    def run(key):
        return p.particle_filter(COMPONENT, ROWS, PRIOR, key, 100, 6)

    filtered = jax.lax.map(run, KEYS[:3000])
    chosen = np.asarray(filtered.labels)[
        np.arange(3000), np.random.default_rng(0).integers(100, size=3000)
    ]
    checks.assert_frequencies(list(map(checks.in_order, chosen)), EXACT)
    evidence = np.exp(filtered.log_predictive.sum(axis=1)).mean()
    assert evidence == pytest.approx(sum(EXACT.values()), rel=0.005)
    greedy = (
        p.particle_filter(COMPONENT, ROWS, PRIOR, KEYS[0], 1, 6, greedy=True).labels[0].tolist()
    )
    for n in range(2, 6):
        upto = p.enumerate_posterior(COMPONENT, ROWS[:n], PRIOR)
        allowed = (upto.labels[:, :-1] == greedy[: n - 1]).all(axis=1)
        assert (
            upto.labels[np.where(allowed, upto.log_posterior, -np.inf).argmax(), -1]
            == greedy[n - 1]
        )


def test_running_out_of_slots_is_flagged():
    prior, start = p.PartitionPrior.among(50.0), p.Chain.at(COMPONENT, ROWS, np.zeros(5), 2)
    assert p.collapsed_gibbs(p.Mixture.of(COMPONENT, ROWS, prior, 2), start, KEYS[0]).overflow
    assert p.particle_filter(COMPONENT, ROWS, prior, KEYS[0], 5, 2).overflow


def gaussian_worlds(count, n, rng):
    """Hyperparameters, labels and rows from the prior of a full Gaussian in two dimensions."""
    logs = np.log([1.0, 1.0, 300.0]) + 2 * rng.normal(size=(count, 3))
    labels = np.asarray(bnp.CRP(1.0, n).sample(KEYS[1], (count,)))
    scale, strength, dof = np.exp(logs).T[..., None, None, None]
    root = np.tril(rng.normal(size=(count, n, 2, 2)), -1)
    root += np.eye(2) * np.sqrt(rng.chisquare(dof + np.array([1, 0]), (count, n, 1, 2)))
    spread = np.linalg.inv(root).swapaxes(-1, -2) * np.sqrt(dof * scale)
    means = spread @ rng.normal(size=(count, n, 2, 1)) / np.sqrt(strength)
    own = np.arange(count)[:, None], labels
    return logs, labels, (means[own] + spread[own] @ rng.normal(size=(count, n, 2, 1)))[..., 0]


def test_all_moves_keep_the_joint_distribution_with_hyperparameters_and_missing_cells():
    count, n, centre = 4000, 6, p.FullGaussian(dof=300.0)
    logs, labels, rows = gaussian_worlds(count, n, np.random.default_rng(0))
    hidden = np.ones((n, 2))
    hidden[0, 1] = hidden[1] = np.nan

    def measure(chain):
        same, rows = chain.labels[:, None] == chain.labels, jnp.tanh(chain.rows)
        logs = jnp.log(jnp.stack(chain.component.hyperparameters()))
        gaps = jnp.abs(rows[:, None] - rows).sum(axis=-1)
        together = [(chain.counts > 0).sum(), same[0, 2], same[1, 2], (same * gaps).sum()]
        return jnp.r_[
            logs, logs**2, logs[0] * gaps.sum(), jnp.stack(together), gaps[0, 2], rows[1] ** 2
        ]

    def run(world):
        logs, labels, rows, key = world
        mixture = p.Mixture.of(centre, rows * hidden, p.PartitionPrior.among(1.0), n + 1)
        own = eqx.tree_at(lambda c: c.hyperparameters(), centre, list(jnp.exp(logs)))
        start = p.Chain.at(own, rows, labels, n + 1)

        def sweep(chain, keys):
            chain = p.collapsed_gibbs(
                mixture, p.blocked_gibbs(mixture, chain, keys[0]), keys[1], np.arange(2)
            )
            chain = p.split_merge(mixture, chain, keys[2])
            return p.update_hyperparameters(mixture, chain, keys[3])[0], None

        return measure(start), measure(jax.lax.scan(sweep, start, jax.random.split(key, (4, 4)))[0])

    checks.assert_same_joint(*jax.lax.map(run, (logs, labels, rows, KEYS[:count])))


def test_the_particle_filter_keeps_the_joint_distribution():
    rng, count = np.random.default_rng(1), 3000
    labels = np.asarray(bnp.CRP(1.0, 6).sample(KEYS[2], (count,)))
    rows = rng.poisson(rng.gamma(1.0, 4.0, (count, 6))[np.arange(count)[:, None], labels]) * 1.0

    def run(world):
        prior = p.PartitionPrior.among(1.0)
        found = p.particle_filter(p.Poisson(4.0), world[0][:, None], prior, world[1], 100, 7)
        return jax.random.choice(jax.random.fold_in(world[1], 9), found.labels)

    def measure(labels):
        same = labels[:, None] == labels[..., None]
        gaps = np.abs(rows[:, None] - rows[..., None])
        return np.c_[
            labels.max(axis=1), same[:, 0, 1], same[:, 0, 5], (same * gaps).sum(axis=(1, 2))
        ]

    checks.assert_same_joint(
        measure(labels), measure(np.asarray(jax.lax.map(run, (rows, KEYS[:count]))))
    )
