import numpy as np
import pytest
from sklearn import metrics

from bnp.partitions.summaries import adjusted_rand_index
from experiments.studies.relational_data import link_scores
from tests.study_checks import checked_effects


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    chances = rng.integers(1, 10, 300) / 10
    truth = 1 * (rng.random(300) < chances)
    theirs = (metrics.log_loss, metrics.roc_auc_score, metrics.average_precision_score)
    ours = np.abs([*link_scores(truth, chances).values()])
    assert ours == pytest.approx([score(truth, chances) for score in theirs])
    expected = metrics.adjusted_rand_score(truth, chances * 10 // 3)
    assert adjusted_rand_index(truth, chances * 10 // 3) == pytest.approx(expected)


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.delenv("BNP_DATA", raising=False)


@pytest.mark.slow
def test_crosscat_learns_two_systems_and_a_flat_mixture_does_not(offline):
    effects = checked_effects("cross-cutting-categories")
    assert effects["views"].holds
    assert effects["both-systems"].holds
    assert not effects["both-systems-flat"].holds


def test_kinship_sections_are_found(offline):
    effects = checked_effects("relational-systems", sweeps=10)
    assert effects["sections"].holds
    assert effects["links-sections"].holds


@pytest.mark.slow
def test_trees_of_objects_and_of_documents_are_found(offline):
    assert all(effect.holds for effect in checked_effects("category-hierarchy").values())
