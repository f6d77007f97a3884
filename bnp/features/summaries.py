"""Summaries of sampled features, none of which depends on the order of the features."""

from typing import NamedTuple

import numpy as np

from bnp.features.buffet import FeatureModel
from bnp.features.sampler import FeatureDraw, FeatureRunner, sample_features

_ALIKE, _ROWS_COMPARED = 0.6, 2000
_PATIENCES = (40, 80, 160)


class Summary(NamedTuple):
    """The features that most draws have: means over those draws, and the share of them."""

    probabilities: np.ndarray
    loadings: np.ndarray
    baseline: np.ndarray
    persistence: np.ndarray
    draws: list[list[FeatureDraw]]
    doubts: list[str]


def infer_features(
    model: FeatureModel, rows: np.ndarray, chains: int, draws: int, rng: np.random.Generator
) -> Summary:
    """Search and sample. While the chains disagree, they do so again, with twice the patience."""
    order = rng.permutation(len(rows))
    runners = [FeatureRunner(model, rows[order], own) for own in rng.spawn(chains)]
    for patience in _PATIENCES:
        summary = summarise(sample_features(runners, patience, draws), model.additive)
        if not summary.doubts:
            break
    back = np.argsort(order)
    kept = [[draw._replace(owners=draw.owners[back]) for draw in own] for own in summary.draws]
    return summary._replace(probabilities=summary.probabilities[back], draws=kept)


def summarise(chains: list[list[FeatureDraw]], additive: bool) -> Summary:
    """Follow the features of the best draw through the others.

    A chain that scores far below the best is in a mode of negligible mass, and is set aside. At
    least two must be left, and agree. `additive` features match their complements too.
    """
    scores = np.array([[draw.score for draw in chain] for chain in chains])
    means = scores.mean(axis=1)
    near = means > means.max() - 5 - 1.5 * np.median(scores.std(axis=1))
    kept = [chain for chain, is_near in zip(chains, near, strict=True) if is_near]
    bests = [max(chain, key=lambda draw: draw.score) for chain in kept]
    best = max(bests, key=lambda draw: draw.score)

    total = sum(map(len, kept))
    owners, loadings = np.zeros(best.owners.shape), np.zeros(best.loadings.shape)
    baseline, found = np.zeros(best.baseline.shape), np.zeros(len(best.loadings))
    for draw in (draw for chain in kept for draw in chain):
        own, other, flipped = _matches(best, draw, additive)
        owners[:, own] += draw.owners[:, other] ^ flipped
        loadings[own] += draw.loadings[other] * (1 - 2 * flipped[:, None])
        baseline += draw.baseline + draw.loadings[other[flipped]].sum(axis=0)
        found[own] += 1
    # Among many rows, the noisiest is likely to hold a feature of its own much of the time.
    lasting = np.flatnonzero(found / total > np.where(owners.sum(axis=0) < 2.5 * found, 0.98, 0.5))
    lasting = lasting[np.argsort(-owners[:, lasting].sum(axis=0) / found[lasting], kind="stable")]

    doubts = ["only one chain reached the best features"] * (len(kept) < 2)
    for reference in bests:
        shares = np.array([_persistence(reference, chain[::4], additive) for chain in kept])
        # A feature of a row or two comes and goes too slowly to tell chains apart by.
        if (np.ptp(shares, axis=0) * (reference.owners.sum(axis=0) > 2) > 0.75).any():
            doubts = ["the chains found different features that fit about as well"]
    counts = found[lasting]
    averages = owners[:, lasting] / counts, loadings[lasting] / counts[:, None], baseline / total
    return Summary(*averages, counts / total, kept, doubts)


def _persistence(reference: FeatureDraw, draws: list[FeatureDraw], additive: bool) -> np.ndarray:
    matched = np.concatenate([_matches(reference, draw, additive)[0] for draw in draws])
    return np.bincount(matched, minlength=len(reference.loadings)) / len(draws)


def _matches(first: FeatureDraw, second: FeatureDraw, additive: bool) -> tuple[np.ndarray, ...]:
    """Pairs of features that add much the same to the table, and whether they are complements."""
    owners = [draw.owners[:_ROWS_COMPARED].T.astype(float) for draw in (first, second)]
    if len(first.owners) > _ROWS_COMPARED:
        rare = first.owners[:, first.owners.mean(axis=0) < 0.02].any(axis=1)
        rows = rare | (np.arange(len(first.owners)) < _ROWS_COMPARED)
        owners = [draw.owners[rows].T.astype(float) for draw in (first, second)]
    if additive:
        owners = [own - own.mean(axis=1, keepdims=True) for own in owners]
    by_rows = _cosines(*owners)
    likeness = by_rows * _cosines(first.loadings, second.loadings)
    own = np.flatnonzero((likeness > _ALIKE).any(axis=1))
    other = likeness[own].argmax(axis=1) if len(own) else own
    return own, other, by_rows[own, other] < 0


def _cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sizes = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    return first @ second.T / np.maximum(sizes, 1e-300)
