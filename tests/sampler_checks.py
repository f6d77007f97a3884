"""Checks that samplers share, with references written apart from the package."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy.stats import chi2


def in_order(labels):
    firsts = {}
    return tuple(firsts.setdefault(label, len(firsts)) for label in np.asarray(labels).tolist())


def partitions(n):
    return sorted({in_order(labels) for labels in itertools.product(range(n), repeat=n)})


def crp_probability(labels, concentration, discount=0.0):
    """By seating the customers one at a time."""
    tables, probability = Counter(), 1.0
    for i, label in enumerate(labels):
        new = concentration + discount * len(tables)
        probability *= (tables[label] - discount if label in tables else new) / (concentration + i)
        tables[label] += 1
    return probability


def crp_draw(n, concentration, rng):
    """Each customer copies an earlier one, or opens a table."""
    labels = []
    for i in range(n):
        copied = int(rng.random() * (i + concentration))
        labels.append(labels[copied] if copied < i else max(labels, default=-1) + 1)
    return np.array(labels)


def histories(matrix):
    """A feature matrix without its order of columns or its empty ones."""
    return tuple(sorted(tuple(c) for c in np.asarray(matrix, int).T.tolist() if any(c)))


def feature_classes(n, most, concentration):
    """Each class of up to `most` features: each history's count is an independent Poisson."""
    kinds = [h for h in itertools.product((0, 1), repeat=n) if any(h)]
    rates = {h: concentration / (sum(h) * math.comb(n, sum(h))) for h in kinds}
    for number in range(most + 1):
        for chosen in itertools.combinations_with_replacement(kinds, number):
            terms = (rates[h] ** k / math.factorial(k) for h, k in Counter(chosen).items())
            yield chosen, math.exp(-sum(rates.values())) * math.prod(terms)


def assert_frequencies(draws, weights, thinning=1):
    """Pearson's test, with rare outcomes pooled, at a false-alarm rate of 1 in 10,000."""
    counts, total = Counter(draws[::thinning]), sum(weights.values())
    size = counts.total()
    expected = {key: size * w / total for key, w in weights.items() if size * w / total >= 10}
    assert len(expected) > 2
    statistic = sum((counts[key] - e) ** 2 / e for key, e in expected.items())
    rest, expected_rest = size - sum(counts[key] for key in expected), size - sum(expected.values())
    statistic += (rest - expected_rest) ** 2 / max(expected_rest, 1)
    assert chi2.sf(statistic, len(expected)) > 1e-4


def assert_same_joint(before, after):
    """Geweke's test on independent replicates, with statistics in columns.

    `before` is from parameters drawn with their data, and `after` from those parameters once
    a sampler has moved them given that data.
    """
    changes = np.asarray(after, float) - np.asarray(before, float)
    assert (changes.std(axis=0) > 0).all()
    scores = changes.mean(axis=0) / changes.std(axis=0) * np.sqrt(len(changes))
    assert np.abs(scores).max() < 4, scores
