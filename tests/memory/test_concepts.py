"""Models of concept learning against hand calculations, enumeration and stored predictions."""

import itertools
import math
import operator
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

import bnp
from memory.concepts import (
    CURRICULA,
    TESTS,
    AdaptorGrammar,
    AdaptorSearch,
    RationalRules,
    Regression,
    Similarity,
    read_curricula,
)
from memory.concepts.curricula import to_table
from memory.concepts.published import Loop, frames
from memory.concepts.task import trial_table
from tests.concept_scoring import scores_at

TRUE_RULE, RIVAL = [0, 0, 5, 3, 7, 2, 12, 12], [0, 0, 4, 0, 3, 0, 12, 0]
STIMULI, EXAMPLES = np.array(TESTS), np.concatenate(CURRICULA["construct"])
examples = st.tuples(*[st.integers(0, 4)] * 4)


def final(model, curriculum):
    """Without a lapse, and without compiling anything."""
    return model.learned(CURRICULA.get(curriculum, curriculum), STIMULI)["shares"]


def agreement(model, curriculum, answers=TRUE_RULE):
    return final(model, curriculum)[range(8), answers].mean()


@pytest.mark.parametrize("conventions", ["correct", "published"])
def test_the_order_of_the_phases_decides_what_is_learned(conventions):
    model = AdaptorGrammar(conventions=conventions, iterations=500)
    assert agreement(model, "construct") > 0.99 and agreement(model, "de-construct") < 0.25
    assert agreement(model, "combine") > 0.99 and agreement(model, "flip", RIVAL) > 0.99
    assert not any(phase.explained for phase in model.concepts("de-construct"))


def test_more_depth_removes_the_order_effect_and_exceptions_let_a_near_miss_be_cached():
    assert agreement(AdaptorGrammar(depth=2), "de-construct") > 0.99
    first, _ = AdaptorGrammar(exception_cost=8.0).concepts("de-construct")
    assert first.explained and "3 − spots" in first.library


@given(st.lists(examples, min_size=2, max_size=4))
def test_rational_rules_ignore_the_order(shown):
    model, curriculum = RationalRules(operators=2), (tuple(shown[:1]), tuple(shown[1:]))
    np.testing.assert_allclose(final(model, curriculum), final(model, curriculum[::-1]))


@pytest.mark.filterwarnings("ignore:.*too rare to follow")
@given(st.lists(st.lists(examples, min_size=1, max_size=2).map(tuple), min_size=1, max_size=3))
def test_any_curriculum_gives_a_distribution(phases):
    for model in (AdaptorGrammar(particles=20), Regression()):
        np.testing.assert_allclose(final(model, tuple(phases)).sum(axis=1), 1)


def test_rational_rules_match_a_sum_over_trees():
    inputs = np.vstack([EXAMPLES[3:, :3], STIMULI])
    leaves = [(x, 1 / 12) for x in inputs.T] + [(np.full(11, n), 1 / 16) for n in range(4)]

    def joined(lefts, rights):
        parts = itertools.product((operator.add, operator.sub, operator.mul), lefts, rights)
        return [(f(x, y), p * q / 3) for f, (x, p), (y, q) in parts]

    small = joined(leaves, leaves)
    nested, exact = [(x, p / 2) for x, p in small], np.zeros((8, 17))
    for outputs, weight in small + joined(nested, leaves) + joined(leaves, nested):
        if (outputs[:3] == EXAMPLES[3:, 3]).all():
            exact[range(8), np.clip(outputs[3:], 0, 16)] += weight
    ours = final(RationalRules(operators=2), CURRICULA["de-construct"][:1])
    np.testing.assert_allclose(ours, exact / exact[0].sum())


def test_the_published_frames_and_scores():
    assert (len(frames()), sum(frame.weight for frame in frames())) == (115, 5.5)
    loop = Loop(0.2, np.random.default_rng(0))
    tally = loop.phase(EXAMPLES[:3].astype(float), Counter(), 100)
    tally += loop.phase(EXAMPLES.astype(float), tally, 100)
    scores = {loop.programs[number].routed: loop.scores[number] for number in tally}
    product = "[CB [B × stripes] segments]"
    assert scores[product] == pytest.approx(-6.6438, abs=1e-4)
    assert scores[f"[SC [BB − {product}] spots]"] == pytest.approx(-12.5944, abs=1e-4)


def test_predictions_match_the_authors(published):
    published("zhao2024")
    path = Path(os.environ.get("BNP_DATA", ""), "bootstrapping/model_predictions.csv")
    if not path.is_file():
        pytest.skip("the authors' predictions are not in the folder that BNP_DATA names")
    stored = pd.read_csv(path).groupby(["condition", "phase"])
    for name, phase in itertools.product(("construct", "combine", "flip"), (1, 2)):
        own, seen = stored.get_group((name, phase)), CURRICULA[name][:phase]
        ag, rr, lm = (own[f"raw_{m}"].to_numpy().reshape(8, 17) for m in ("ag", "rr", "lm"))
        published_rule = AdaptorGrammar(conventions="published")
        np.testing.assert_allclose(final(published_rule, seen), ag, atol=0.03)
        np.testing.assert_allclose(final(RationalRules(), seen), rr, atol=0.05)
        whole = np.isclose(lm.sum(axis=1), 1)
        np.testing.assert_allclose(final(Regression(), seen)[whole], lm[whole], atol=0.01)


def test_similarity_and_the_response_rule_by_hand():
    values = {"w_stripes": 1.0, "w_spots": 0.5, "w_segments": 2.0, "lapse": 0.3, "blank_egg": 0.4}
    values |= {"guess_nearness": 0.6, "guess_smallness": 0.1, "guess_unchanged": 0.7}
    found = Similarity(guesses="fitted").generalize("construct", [(0, 0, 3), (2, 0, 1)], **values)
    for ours, stimulus, blank in zip(
        found.sel(phase=1), [(0, 0, 3), (2, 0, 1)], (0.4, 0), strict=True
    ):
        votes = special.softmax(-np.abs(EXAMPLES[:3, :3] - stimulus) @ [1.0, 0.5, 2.0])
        away = np.abs(np.arange(17) - stimulus[2])
        guesses = special.softmax(0.7 * (away == 0) - 0.6 * away - 0.1 * np.arange(17))
        own = 0.7 * np.bincount(EXAMPLES[:3, 3], votes, 17) + 0.3 * guesses
        np.testing.assert_allclose(ours, (1 - blank) * own + blank * (away == 0))


def test_multinomial_regression_matches_scikit_learn():
    design, at = (np.c_[np.ones(len(x)), x] for x in (EXAMPLES[:, :3], STIMULI))
    theirs = LogisticRegression(alpha=0.01, fit_intercept=False, tol=1e-10, max_iter=10_000)
    theirs.fit(design, EXAMPLES[:, 3])
    ours = final(Regression(kind="multinomial"), "construct")
    np.testing.assert_allclose(ours[:, theirs.classes_], theirs.predict_proba(at), atol=0.01)


def test_the_gp_has_a_length_scale_for_each_feature():
    x, y = EXAMPLES[:, :3], EXAMPLES[:, 3]
    prior = stats.norm(np.log([10, 0.3, 3, 3, 3]), [2, 2, 1.5, 1.5, 1.5])

    def covariance(logs, points):
        distances = (((points[:, None] - points) / np.exp(logs[2:])) ** 2).sum(axis=-1)
        return np.exp(logs[0] - distances / 2) + (np.exp(logs[1]) + 1 / 12) * np.eye(len(points))

    def loss(logs):
        return (
            -stats.multivariate_normal(cov=covariance(logs, x)).logpdf(y) - prior.logpdf(logs).sum()
        )

    joint = covariance(optimize.minimize(loss, prior.mean()).x, np.vstack([x, STIMULI]))
    gain = np.linalg.solve(joint[:6, :6], joint[:6, 6:]).T
    variance = np.diag(joint[6:, 6:] - gain @ joint[:6, 6:])
    exact = special.softmax(
        -((np.arange(17) - (gain @ y)[:, None]) ** 2) / 2 / variance[:, None], 1
    )
    np.testing.assert_allclose(final(Regression(kind="gp"), "construct"), exact, atol=1e-3)
    assert np.isfinite(final(Regression(kind="gp"), (((1, 0, 3, 3),) * 8,))).all()


def test_earlier_answers_are_used_as_in_a_sum_over_pairs_of_rules():
    model, rng = AdaptorSearch(personal=True, guesses="uniform"), np.random.default_rng(0)
    p = dict(zip(model.priors(), rng.uniform(0.2, 0.8, 20), strict=False))
    answers, rules = model.rules(CURRICULA["flip"], STIMULI)
    responses = np.array([[3, 0, 2, 0, 1, 0, 9, np.nan], [0, 0, 4, 0, 7, 0, 12, 0]])
    fresh, likelihoods = [], []
    for k, (_, backwards, alone) in enumerate(rules["found"]):
        error = (rules["errors"][k, 0] + p["recall"] * rules["errors"][k, 1]) / (
            3 + 3 * k * p["recall"]
        )
        thumb = rules["prior"] * np.exp(-p["error_cost"] * error)
        solved = p["revisit"] * backwards + (1 - p["revisit"]) * alone
        fresh.append(p["search"] * solved + (1 - p["search"]) * thumb / thumb.sum())
        followed = (1 - p["lapse"]) * np.where(rules["fits"][k], 1, 1 - p["doubt"])
        each = followed * (answers == responses[k, :, None]) + (1 - followed) / 17
        likelihoods.append(each[~np.isnan(responses[k])].prod(axis=0))
    built = p["build"] * rules["found"][1, 0] + (1 - p["build"]) * fresh[1]
    kept = p["persist"] * np.eye(len(built)) + (1 - p["persist"]) * fresh[1]
    moves = np.where(rules["fits"][0][:, None], built, kept)
    exact = math.log((fresh[0] * likelihoods[0]) @ moves @ likelihoods[1])

    trials = trial_table("flip", 2, TESTS).assign(participant="a", response=responses.ravel())
    longer = trial_table("mine", 3, TESTS).assign(participant="b", response=1)
    mine = {"mine": (*CURRICULA["combine"], ((2, 1, 3, 5),))}
    both = pd.concat([trials, longer]).sample(frac=1, random_state=0)
    scores = scores_at(model, both, p, {"curricula": to_table(CURRICULA | mine)})
    assert scores["a"] == pytest.approx(exact)


@pytest.mark.parametrize("model", [AdaptorGrammar(), RationalRules(operators=2)])
def test_a_curriculum_that_no_rule_fits_is_pointed_out(model):
    slip = (CURRICULA["flip"][0], ((1, 1, 3, 12),))
    trials = trial_table("slip", 2, TESTS)
    with pytest.warns(UserWarning, match="'slip' up to phase 2"):
        model.prepare(trials, {"curricula": to_table({"slip": slip})})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"curriculum": "mine"}, "column 'curriculum'.*--table curricula"),
        ({"phase": 3}, "no such phase"),
        ({"response": 17}, "column 'response'"),
        ({"curriculum": ["flip", "combine"] * 8}, "already has another"),
    ],
)
def test_bad_trials_are_named(change, message):
    trials = trial_table("flip", 2, TESTS).assign(participant="a", response=1)
    with pytest.raises(bnp.InputError, match=message):
        bnp.fit("adaptor-search", trials.assign(**change))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: AdaptorGrammar().concepts("decon"), "de-construct"),
        (lambda: AdaptorGrammar().concepts([(1, 0, 3, 3)]), "A phase must be a list"),
        (lambda: AdaptorGrammar().concepts([[(1, 0, 3, 2.5)]]), "has 2.5"),
        (lambda: AdaptorGrammar().generalize([[(5, 0, 4, 20)]]), "longest"),
        (lambda: AdaptorGrammar().generalize("flip", lapse=2), "lapse=2"),
        (lambda: AdaptorGrammar(conventions="published", depth=2), "depth 1"),
        (lambda: AdaptorGrammar(depth=3), "depth"),
        (lambda: read_curricula(to_table(CURRICULA).query("phase == 2")), "no example in phase 1"),
    ],
)
def test_other_mistakes_are_named(mistake, message):
    with pytest.raises(bnp.InputError, match=message):
        mistake()
