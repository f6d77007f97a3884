"""The predictive probability of an image against the buffet's own story."""

import itertools

import numpy as np
import pytest

import bnp
from bnp.features.sampler import FeatureDraw
from perception.object_features import LearnedFeatures, learn_features, log_predictive
from tests.sampler_checks import assert_frequencies

IMAGES = np.array(list(itertools.product((0, 1), repeat=3)))
DRAW = FeatureDraw(
    owners=np.array([[1, 0], [1, 1], [1, 0]], bool),
    loadings=np.array([[1.0, 0, 0], [1, 1, 0]]),
    baseline=np.zeros(3),
    parameters={"leak": 0.1, "efficacy": 0.7, "density": 0.3},
    concentration=3.0,
    score=0.0,
)


def test_predictions_match_simulated_customers():
    rng, size = np.random.default_rng(0), 40_000
    covers = (rng.random((size, 2)) < [3 / 4, 1 / 4]) @ DRAW.loadings
    covers += rng.binomial(rng.poisson(3 / 4, (size, 1)), 0.3, (size, 3))
    images = rng.random((size, 3)) < 1 - 0.9 * 0.3**covers
    probabilities = np.exp(log_predictive(DRAW, IMAGES))
    assert probabilities.sum() == pytest.approx(1, abs=1e-9)
    assert_frequencies((images @ [4, 2, 1]).tolist(), dict(enumerate(probabilities)))


def test_predictions_average_probabilities_over_draws():
    bare = DRAW._replace(owners=np.zeros((3, 0), bool), loadings=np.zeros((0, 3)))
    learned = LearnedFeatures(DRAW.loadings, DRAW.owners, [DRAW, bare])
    probabilities = np.exp(learned.log_probability(IMAGES))
    # A blank image needs no leak, and no new feature to show: a thinned Poisson's chance of 0.
    blank = 0.9**3 * np.exp(-3 / 4 * (1 - (1 - 0.7 * 0.3) ** 3))
    hidden = (1 / 4 + 3 / 4 * 0.3) * (3 / 4 + 1 / 4 * 0.3**2)
    assert probabilities[0] == pytest.approx(blank * (1 + hidden) / 2)
    with pytest.raises(bnp.InputError, match="shape"):
        learned.log_probability(np.ones((1, 4)))


def test_a_mistake_is_named():
    with pytest.raises(bnp.InputError, match="0 and 1"):
        learn_features(255 * IMAGES)
    with pytest.raises(bnp.InputError, match="leak"):
        learn_features(IMAGES, leak=0)
