"""The studies of social groups, features, the three priors and statistical regularities."""

import numpy as np
import pytest

from experiments.studies.feature_learning import SEEN, TRAINING, UNSEEN, objects
from experiments.studies.social_development import SocialDevelopment
from experiments.studies.social_influence import SocialInfluence
from tests.study_checks import checked_run


def failing(effects):
    return {effect.name for effect in effects if not effect.holds}


def test_only_groups_see_the_third_person():
    found = checked_run("social-influence")
    assert {name for name in failing(found.effects) if "groups" in name} == {
        "rate-with-opponent/groups"
    }
    assert {e.name for e in found.effects if e.holds and "dyadic" in e.name} == {
        "follow-the-similar/dyadic"
    }
    follow = found.tree["results/follow_b"]
    np.testing.assert_allclose(follow.sel(model="dyadic"), 0.5)
    np.testing.assert_allclose(follow.sel(model="groups", c_agrees=[0, 8]), 0.5)


def test_published_conventions_give_the_figure_that_lau_prints():
    follow = SocialInfluence(conventions="published").run(0)["follow_b"]
    assert follow.sel(model="groups", c_agrees=1).item() == pytest.approx(0.4995, abs=1e-4)


def test_infants_match_the_closed_form_and_training_cuts_both_ways():
    found = checked_run("social-development")
    # Two opposite reactions favour two groups by (3/2)², against prior odds of α.
    alpha = np.linspace(0, 60, 600_001)
    for months, mean in ((14, 0.2), (18, 2.0)):
        weights = np.exp(-alpha / mean) / (1 + alpha)
        apart = weights @ (2.25 * alpha) / (weights @ (1 + 2.25 * alpha))
        offer = found.tree["results/by_age"].sel(months=months, readout="groups")
        assert offer.item() == pytest.approx(apart, abs=2e-3)
    steps = found.tree["results/trained"].sel(readout="groups").diff("demonstrations")
    assert (steps.sel(training="diverse") > 0).all()
    assert (steps.sel(training="same") < 0).all()
    assert failing(found.effects) == {"training-suffices/groups", "14-months/prediction"}


def test_an_age_effect_needs_the_ages_to_differ():
    study = SocialDevelopment(older=0.2)
    assert "18-months/groups" in failing(study.effects(study.run(0)))


def test_training_sets_match_pixel_by_pixel_and_hide_the_unseen():
    correlated, independent = map(objects, TRAINING.values())
    np.testing.assert_array_equal(correlated.sum(axis=0), independent.sum(axis=0))
    assert [len(set(shown)) for shown in TRAINING.values()] == [4, 16]
    for shown in TRAINING.values():
        assert set(SEEN) <= set(shown)
        assert not set(UNSEEN) & set(shown)


def test_wholes_and_parts_are_learned():
    found = checked_run("feature-learning").effects
    assert [effect.value for effect in found[:2]] == [4, 6]
    assert failing(found) == set()


def test_draws_from_the_priors_match_their_exact_means():
    found = checked_run("building-blocks", settings={"discount": 0.5, "items": 3})
    assert len(found.effects) == 9
    assert failing(found.effects) == set()
    # At α = 2 and d = 1/2, three items make 1, 2 or 3 clusters in 1, 5 and 10 of 16 draws.
    assert found.tree["results/crp/exact"][1].item() == pytest.approx((1 + 10 + 30) / 16)


def test_regularities_help_only_observers_who_see_them():
    found = checked_run("statistical-regularities")
    assert failing(found.effects) == {"change/items", "memory/colours", "number/colours"}
    assert found.tree["results/memory/regular_share"].item() == pytest.approx(0.8, abs=0.02)
    blind = found.tree["results/memory/held"].sel(code="colours")
    np.testing.assert_allclose(blind, 10 / 3)
