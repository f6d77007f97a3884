"""Displays drawn from the motion model, and its density, written apart from the package."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy.stats import multivariate_normal

from tests.sampler_checks import crp_probability, in_order


def shared(paths):
    return np.array([[len({*a} & {*b} - {-1}) for b in paths] for a in paths], np.int8)


def numbered(paths):
    """Nodes named by their whole ancestry, numbered in order of first appearance."""
    names = {}
    return tuple(
        tuple(names.setdefault(tuple(path[: k + 1]), len(names)) for k in range(len(path)))
        for path in paths
    )


def trees(depths):
    """Every tree in which the items have these depths."""
    choices = [list(itertools.product(range(i + 1), repeat=d - 1)) for i, d in enumerate(depths)]
    return sorted({numbered([(0, *p) for p in paths]) for paths in itertools.product(*choices)})


def nested_probability(paths, concentration):
    nodes = {node for path in paths for node in path}
    children = ([p[p.index(node) + 1] for p in paths if node in p[:-1]] for node in nodes)
    return math.prod(crp_probability(in_order(own), concentration) for own in children)


def prior_weight(paths, concentration, agreement, depth_cost):
    depths = Counter(map(len, paths))
    pairs, total = sum(math.comb(n, 2) for n in depths.values()), sum(map(len, paths))
    return nested_probability(paths, concentration) * np.exp(agreement * pairs - depth_cost * total)


def covariance(places, counts, variance, lengthscale, noise):
    squares = np.sum((places[:, None] - places) ** 2, axis=-1)
    return variance * np.exp(-squares / 2 / lengthscale**2) * counts + noise * np.eye(len(places))


def log_likelihood(positions, counts, *constants):
    total = 0.0
    for places, steps in zip(positions, np.diff(positions, axis=0), strict=False):
        if (seen := ~np.isnan(steps[:, 0])).any():
            own = covariance(places[seen], counts[np.ix_(seen, seen)], *constants)
            total += multivariate_normal(cov=own).logpdf(steps[seen].T).sum()
    return total


def drawn_paths(rng, depths, concentration=1.0):
    paths = []
    for i, depth in enumerate(depths):
        path = (0,)
        while len(path) < depth:
            ahead = [p[len(path)] for p in paths if p[: len(path)] == path and p != path]
            k = int(rng.uniform(0, len(ahead) + concentration))
            path += (ahead[k] if k < len(ahead) else -1 - i,)
        paths.append(path)
    return numbered(paths)


def display(rng, paths, frames, constants=(1.0, 10.0, 0.01), axes=2):
    """Positions (frames + 1, dot, axis)."""
    positions, counts = [rng.normal(size=(len(paths), axes))], shared(paths)
    for _ in range(frames):
        factor = np.linalg.cholesky(covariance(positions[-1], counts, *constants))
        positions.append(positions[-1] + factor @ rng.normal(size=(len(paths), axes)))
    return np.array(positions)
