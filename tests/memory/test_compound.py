"""Simultaneous causes, against quadrature, enumeration and their own generative process."""

import itertools
import math
from collections import Counter
from functools import cache

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special

import bnp
from memory.conditioning import CompoundGeneralization, compound, parse_schedule
from memory.conditioning.regions import log_region_evidence
from memory.conditioning.simultaneous import Causes, Experience, World, metropolis
from tests.sampler_checks import assert_frequencies, assert_same_joint, histories, partitions


@cache
def box(low, high, n, least):
    def density(side):
        ends = special.ndtr(np.array([high - side / 2, low + side / 2]) / math.sqrt(10))
        return (ends[1] - ends[0]) * side**-n / (5 - least)

    return integrate.quad(density, max(least, high - low), 5, epsabs=0, limit=200)[0]


@pytest.mark.parametrize("least", [0.01, 0.3])
def test_regions_match_adaptive_quadrature(least):
    table = log_region_evidence(np.array([[1.0, -2.0], [0.0, -2.0]]), least, 60)
    for n in (2, 7, 60):
        second = box(-2, -2, n, least)
        expected = [box(*ends, n, least) * second for ends in ((1, 1), (0, 0), (0, 1))]
        np.testing.assert_allclose(table[1:, n], np.log(expected), atol=1e-6)


def posterior(trials, outcomes, positions, alpha, emission, weight_mean, variance, most_silent):
    """Each (grouping of stimuli, activity matrix), its weight, and the last trial's mean outcome.

    Causes with each history of activity are Poisson in number, as the IBP has them.
    """
    n, stimuli = len(trials), [(t, cue) for t, cues in enumerate(trials) for cue in cues]
    kinds = [h for h in itertools.product((0, 1), repeat=n) if any(h)]
    rate = {h: alpha / (sum(h) * math.comb(n, sum(h))) for h in kinds}

    def options(group):
        sizes = np.bincount([t for t, _ in group], minlength=n) if group else np.zeros(n, int)
        points = positions[[cue for _, cue in group]]
        region = math.prod(box(min(x), max(x), len(x), 0.3) for x in points.T) if group else 1
        emits = math.prod(emission * 0.9 * 0.1 ** (j - 1) * math.factorial(j) for j in sizes if j)
        for h in kinds:
            if all(np.array(h) >= (sizes > 0)):
                yield h, rate[h] * region * emits * (1 - emission) ** (sum(h) - sum(sizes > 0))

    mutes = [
        (chosen, math.prod(map(math.factorial, Counter(chosen).values())))
        for k in range(most_silent + 1)
        for chosen in itertools.combinations_with_replacement(list(options([])), k)
    ]
    for labels in partitions(len(stimuli)):
        groups = [[s for s, z in zip(stimuli, labels, strict=True) if z == k] for k in set(labels)]
        for loud, (mute, twins) in itertools.product(
            itertools.product(*map(options, groups)), mutes
        ):
            columns, weights = zip(*loud, *mute, strict=True)
            active = np.array(columns).T
            prior, kernel = weight_mean * active.sum(axis=1), active @ active.T
            covariance, errors = kernel[:-1, :-1] + variance * np.eye(n - 1), outcomes - prior[:-1]
            solved = np.linalg.solve(covariance, errors)
            fit = math.exp(-errors @ solved / 2) / math.sqrt(np.linalg.det(covariance))
            mean = prior[-1] + kernel[-1, :-1] @ solved
            yield histories(active), math.prod(weights) / twins * fit, mean


def test_the_model_predicts_what_enumeration_does():
    trials, positions = [[0], [1], [0, 1]], np.array([[1.0, 0.0], [0.0, 1.0]])
    _, weights, means = zip(*posterior(trials, [1, 1], positions, 5, 0.99, 0, 0.01, 1), strict=True)
    found = CompoundGeneralization(tolerance=0.01).expect("A+, B+ | AB?", only_tests=True).iloc[0]
    assert found["expectation"] == pytest.approx(np.average(means, weights=weights), abs=0.04)


CUES, SLOTS = 4, 9


@jax.jit
def moved(world, seen, causes, keys):
    return jax.vmap(lambda *given: metropolis(*given, 60))(world, seen, causes, keys)


def stacked(cases):
    return jax.tree.map(lambda *parts: np.stack(parts), *cases)


def activity(shown, causes):
    emits = (causes.sources[..., None] == np.arange(SLOTS)) & shown[..., None]
    return emits.any(axis=-2) | causes.silent


def test_the_sampler_visits_states_as_enumeration_weighs_them(float64):
    positions, shown = np.array([[0.0], [0.8], [0], [0]]), np.zeros((3, CUES), bool)
    shown[[0, 1, 2, 2], [0, 0, 0, 1]] = True
    weights = Counter()
    for state, weight, _ in posterior([[0], [0], [0, 1]], [1, 1], positions, 1, 0.9, 0.3, 0.2, 2):
        weights[state] += weight
    case = (
        World(log_region_evidence(positions, 0.3, CUES), 1.0, 0.9, 0.9, 0.3, 0.2),
        Experience(shown, np.array([1, 1, np.nan]), 3),
        Causes(np.zeros((3, CUES), np.int32), np.zeros((3, SLOTS), bool)),
    )
    (world, seen, causes), draws = stacked([case] * 600), []
    for turn, keys in enumerate(jax.random.split(jax.random.key(0), (9, 600))):
        causes = moved(world, seen, causes, keys)[0]
        if turn in (4, 8):
            draws += map(histories, activity(shown, jax.tree.map(np.asarray, causes)))
    assert_frequencies(draws, weights)


def generated(rng):
    """Three trials from the generative process, in which every stimulus is a cue of its own."""
    active = np.zeros((3, 0), bool)
    for t in range(3):
        active[t] = rng.uniform(size=active.shape[1]) < active[:t].sum(axis=0) / (t + 1)
        new = np.repeat(np.arange(3)[:, None] == t, rng.poisson(1.0 / (t + 1)), axis=1)
        active = np.hstack([active, new])
    k = active.shape[1]
    sizes = active * (rng.uniform(size=(3, k)) < 0.7) * rng.geometric(0.7, (3, k))
    if sizes.sum() > CUES or k >= SLOTS:
        return generated(rng)
    centres, sides = rng.normal(0, math.sqrt(10), k), rng.uniform(0.3, 5, k)
    trial, cause = np.repeat(np.nonzero(sizes), sizes[sizes > 0], axis=1)
    cue, positions = rng.permutation(len(trial)), np.zeros((CUES, 1))
    positions[cue, 0] = centres[cause] + sides[cause] * rng.uniform(-0.5, 0.5, len(cue))
    shown, sources = np.zeros((3, CUES), bool), np.zeros((3, CUES), np.int32)
    shown[trial, cue], sources[trial, cue] = True, cause
    outcomes = rng.normal(active @ rng.normal(0.3, 1, k), math.sqrt(0.2))
    return (
        World(log_region_evidence(positions, 0.3, CUES), 1.0, 0.7, 0.7, 0.3, 0.2),
        Experience(shown, outcomes, 3),
        Causes(sources, np.pad(active & (sizes == 0), ((0, 0), (0, SLOTS - k)))),
    )


def test_the_sampler_keeps_the_joint_distribution(float64):
    rng = np.random.default_rng(0)
    world, seen, before = stacked([generated(rng) for _ in range(600)])
    after = before
    for keys in jax.random.split(jax.random.key(1), (3, 600)):
        after = jax.tree.map(np.asarray, moved(world, seen, after, keys)[0])

    def statistics(causes):
        active = activity(seen.shown, causes)
        emitting = activity(seen.shown, causes._replace(silent=False))
        return np.column_stack(
            [
                active.any(axis=1).sum(axis=1),
                emitting.any(axis=1).sum(axis=1),
                causes.silent.sum(axis=(1, 2)),
                (active.sum(axis=1) > 1).sum(axis=1),
                (active.sum(axis=2) * seen.outcomes).sum(axis=1),
                (active[:, 0] & active[:, 1]).sum(axis=1) * seen.outcomes[:, :2].prod(axis=1),
            ]
        )

    assert_same_joint(statistics(before), statistics(after))


def test_prepared_expectations_are_each_persons_own_and_ignore_later_trials():
    model = CompoundGeneralization()
    orders = {"a": "6 A+, 6 B-", "b": "6 A-, 6 B+"}
    design = pd.concat(
        [parse_schedule(order).assign(participant=name) for name, order in orders.items()],
        ignore_index=True,
    )
    simulation = bnp.simulate(model, design=design, fix={"gain": 1})
    trials = simulation.trials.assign(expected=simulation.expected).astype({"trial": int})
    assert (trials.query("trial == 1")["expected"] == 0).all()
    late = trials.query("trial > 8")
    np.testing.assert_allclose(late["expected"], late["outcome"], atol=0.15)


def test_chains_that_disagree_are_refused(monkeypatch):
    monkeypatch.setattr(compound, "_MOST_RUNS", 2)
    with pytest.raises(bnp.NumericalError, match="chains disagree"):
        CompoundGeneralization(tolerance=1e-5).expect("A+, B+ | AB?")


@pytest.mark.parametrize(
    ("positions", "message"),
    [("A=1; B=x", "not valid"), ("A=1; B=0,1", "as many"), ("A=1", "does not place the cue 'B'")],
)
def test_faulty_positions_are_explained(positions, message):
    with pytest.raises(bnp.InputError, match=message):
        CompoundGeneralization(positions=positions).expect("AB+")
