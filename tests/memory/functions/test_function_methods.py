"""Chains with people, iterated learning, classification, and the analyses of errors and choices."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bnp
from memory.functions import (
    ChoiceChains,
    Continuous,
    Discrete,
    Hand,
    choice_rate,
    choice_shares,
    classify,
    error_decay,
    iterate,
    modes,
    summarise,
)
from memory.functions.catalogue import values_for
from memory.functions.curves import Curves
from memory.functions.gaussian import Types
from memory.functions.iterated import POINTS
from tests.sampler_checks import assert_frequencies, assert_same_joint

SPACE = {"kind": Discrete(["a", "b", "c"]), "size": Continuous(0, 1, 0.3)}
X, SQUARE = np.linspace(0.05, 0.95, 23), {"x_range": (0, 1), "y_range": (0, 1)}


def test_chains_converge_to_the_simulated_participants_belief():
    weights = {"a": 1, "b": 2, "c": 5}
    chains = ChoiceChains(SPACE).simulate(lambda kind, size: np.log(weights[kind] * size), 18_000)
    draws = chains.table().query("step % 20 == 0")
    cells = list(zip(draws["kind"], (3 * draws["size"]).astype(int), strict=True))
    assert_frequencies(
        cells, {(k, n): w * (2 * n + 1) for k, w in weights.items() for n in range(3)}
    )
    assert summarise(chains).converged


def test_two_modes_are_found_in_draws_that_repeat():
    centres = np.repeat([[-1, 0], [1, 0.5]], [140, 60], axis=0)
    states = np.random.default_rng(0).normal(centres, 0.15).repeat(3, axis=0)
    found = modes(pd.DataFrame(states, columns=["a", "b"]))
    assert_allclose(found[["weight", "a", "b"]], [[0.7, -1, 0], [0.3, 1, 0.5]], atol=0.1)


def test_chains_that_never_meet_have_not_converged():
    starts = [{"size": 0.1}, {"size": 0.9}]
    chains = ChoiceChains({"size": Continuous(0, 1, 0.005)}, 2, starts=starts)
    assert not summarise(chains.simulate(lambda size: 0.0, 120)).converged


@given(st.lists(st.sampled_from(["left", "right"]), max_size=12), st.integers(0, 12))
def test_saved_chains_resume_exactly(tmp_path_factory, answers, stop):
    path = tmp_path_factory.getbasetemp() / "chains.json"
    whole, broken = ChoiceChains(SPACE, seed="p7"), ChoiceChains(SPACE, seed="p7")
    for trial, answer in enumerate(answers):
        if trial == stop:
            broken.save(path)
            broken = ChoiceChains.load(path)
        shown = whole.pair()
        assert shown == broken.pair()
        for chains in (whole, broken):
            chains.choose(answer)
        assert broken.states[-1] == shown[answer == "right"]


def test_chains_made_of_numpy_values_are_saved_and_need_every_field(tmp_path):
    space = {"kind": Discrete(np.array(["a", "b"])), "size": Continuous(0, 5)}
    chains = ChoiceChains(space, 1, starts=[{"kind": "a", "size": np.int64(2)}])
    chains.save(path := tmp_path / "chains.json")
    assert ChoiceChains.load(path).pair() == chains.pair()
    path.write_text(path.read_text().replace('"seed"', '"Seed"'))
    with pytest.raises(bnp.InputError, match="no `seed`"):
        ChoiceChains.load(path)


def test_the_order_of_the_dimensions_does_not_change_what_is_shown():
    space, starts = dict.fromkeys("ab", Continuous(0, 1)), [{"a": 0.2, "b": 0.6}]
    forward, backward = (
        ChoiceChains(dict(order(space.items())), 1, starts=starts) for order in (list, reversed)
    )
    assert forward.pair() == backward.pair()


def test_faulty_chains_are_refused(tmp_path):
    (tmp_path / "cut.json").write_text('{"space": {"size": {"type": "continuous", "low": 0')
    for mistake, message in (
        (lambda: ChoiceChains.load(tmp_path / "cut.json"), "could not be read"),
        (lambda: ChoiceChains(SPACE).choose("up"), "'left' or 'right'"),
        (lambda: ChoiceChains(SPACE, 1, starts=[{"kind": "z", "size": 0}]), "not in the space"),
        (lambda: summarise(ChoiceChains(SPACE)), "R-hat needs"),
        (lambda: Continuous(1, 0), "low < high"),
    ):
        with pytest.raises(bnp.InputError, match=message):
            mistake()


def test_a_generation_keeps_the_joint_distribution_of_functions_and_data():
    rng, learner, shown = np.random.default_rng(0), Types(), np.array([3, 17, 30])
    curves = Curves(learner.hypotheses, POINTS)
    log_prior = learner.log_weights(values_for(learner, {"simplicity": 0}))
    first = curves.draw(log_prior, shown[:0], np.empty((3000, 0)), 0.2, rng)
    seen = first[1][:, shown] + rng.normal(0, 0.2, (3000, 3))
    second = curves.draw(log_prior, shown, seen, 0.2, rng)
    before, after = (
        np.column_stack([kinds, f[:, 0], f[:, 10] ** 2, (f[:, 17] - seen[:, 1]) ** 2])
        for kinds, f in (first, second)
    )
    assert_same_joint(before, after)


def test_iterated_learning_ends_at_the_prior():
    found = iterate(
        "types", [1, 0], generations=40, chains=600, examples=2, noise=0.5, simplicity=0.5
    )
    ends = np.repeat(range(5), np.rint(600 * found["share"][-1].to_numpy()).astype(int))
    assert_frequencies(ends.tolist(), dict(enumerate(np.sqrt([8, 1, 0.1, 0.01, 0.01]))))


def test_classification_reaches_the_likelihood_that_it_reports():
    rng = np.random.default_rng(0)
    x, wave = 10 + 40 * X, 0.2 * np.sin(2 * np.pi * X / 0.3)
    curves = 100 * (0.3 + 0.4 * X + np.outer([0, 1], wave) + rng.normal(0, 0.01, (2, len(X))))
    fits = classify(x, curves, hand=None, x_range=(10, 50), y_range=(0, 100))
    assert list(fits["best"]) == ["Lin", "Lin+Cos"]
    line, both = fits.isel(curve=0).sel(kernel="Lin"), fits.isel(curve=1).sel(kernel="Lin+Cos")
    assert_allclose([line["slope"], line["intercept"]], np.polyfit(x, curves[0], 1), rtol=1e-6)
    assert_allclose(both["period"], 12, rtol=0.02)
    at = {name: both[name].item() for name in both.data_vars}
    cosine = at["cos_variance"] * np.cos(2 * np.pi * (x[:, None] - x) / at["period"])
    normal = stats.multivariate_normal(
        at["intercept"] + at["slope"] * x, cosine + at["scatter"] ** 2 * np.eye(23)
    )
    assert_allclose(at["log_likelihood"], normal.logpdf(curves[1]))


def test_a_cycle_beyond_the_bounds_brings_a_warning():
    with pytest.warns(UserWarning, match="periods down to 0.1 "):
        classify(X, 0.5 + 0.2 * np.sin(20 * np.pi * X), ["Cos"], **SQUARE)


def test_with_a_hand_alone_the_likelihood_is_that_of_its_t_steps():
    from scipy.optimize import minimize

    hand = Hand(0.1, 0.5, 3.0)
    y = 0.2 + 0.5 * X + hand.errors(X, 1, np.random.default_rng(1))[0]
    lasting = np.r_[0, np.exp(-np.diff(X) / 0.5)]

    def loss(given):
        errors, size = y - given[0] - given[1] * X, 0.1 * np.exp(0.4 * given[2])
        scales = np.sqrt(size**2 * (1 - lasting**2) + 1e-6)
        return (
            given[2] ** 2 / 2
            - stats.t.logpdf(errors, 3, lasting * np.roll(errors, 1), scales).sum()
        )

    fit = classify(X, y, ["Lin"], hand=hand, bounds={"scatter": (1e-6, 2e-6)}, **SQUARE)
    assert_allclose(fit["log_likelihood"].item(), -minimize(loss, [0.2, 0.5, 0]).fun, atol=1e-3)


def test_the_choice_model_gives_the_thesiss_estimates(published):
    experiments = published("leonvillagra_oneshot")["trials"].groupby("experiment")
    rates = pd.DataFrame(
        [choice_rate(own, "true", 0.25).loc["population"] for _, own in experiments]
    )
    assert_allclose(rates["mean"], [0.41, 0.32, 0.40, 0.28], atol=0.02)
    assert_allclose(
        rates[["low", "high"]], [[0.36, 0.45], [0.27, 0.38], [0.33, 0.46], [0.23, 0.32]], atol=0.02
    )
    assert list(rates["decision"]) == ["above", "undecided", "above", "undecided"]


def test_shares_have_their_beta_marginals():
    trials = pd.DataFrame({"response": ["a"] * 11 + [None] + ["b"] * 5, "participant": 1})
    found = choice_shares(trials, list("abcdef")).loc["all"]
    exact = stats.beta(12, 10)
    assert_allclose(
        found.loc["a", ["mean", "low", "high"]].astype(float),
        [exact.mean(), *exact.interval(0.95)],
        atol=0.01,
    )
    assert list(found["decision"][:3]) == ["above", "undecided", "undecided"]
    with pytest.raises(bnp.InputError, match="Unknown option 'b'"):
        choice_shares(trials, ["a", "c"])


@pytest.mark.parametrize("form", ["log-normal", "exponential"])
def test_error_decay_recovers_each_conditions_start(form):
    rng, truth = np.random.default_rng(0), {"easy": (40, 0.3), "hard": (80, 0.1)}
    rows = [
        (f"{name}{person}", name, block, start * np.exp(-rate * (block - 1) + rng.normal(0, 0.2)))
        for name, (start, rate) in truth.items()
        for person in range(8)
        for block in (1, 2, 3)
    ]
    found = error_decay(
        pd.DataFrame(rows, columns=["participant", "condition", "block", "error"]), form
    )
    expected = np.array([40, 80, np.expm1(-0.3), np.expm1(-0.1)])
    assert ((found["low"] < expected) & (expected < found["high"])).all()
    assert_allclose(found.loc["start", "mean"], expected[:2], rtol=0.2)


def test_chains_from_the_first_release_go_on_with_the_same_pair():
    chains = ChoiceChains.load(Path(__file__).with_name("saved-chains.json"))
    assert chains.table()["accepted"].tolist() == [True, True, True]
    assert [state["kernel"] for state in chains.pair()] == ["cycle", "cycle"]
    assert [state["slope"] for state in chains.pair()] == pytest.approx([-0.8189864, -0.8136626])
