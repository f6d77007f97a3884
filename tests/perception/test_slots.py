from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import bnp

MODEL = "change-detection-slots"


def from_counts(counts):
    """100 trials for each (set size, change), of which the given number are answered "change"."""
    rows = [("a", *cell, int(n < yes)) for cell, yes in counts.items() for n in range(100)]
    return pd.DataFrame(rows, columns=["participant", "set_size", "change", "response"])


def best_log_likelihood(trials):
    """SciPy's maximum, searching separately between the set sizes, where the model is smooth."""
    cells = trials.groupby(["condition", "set_size", "change"])["response"].agg(["sum", "size"])
    condition, size, change = cells.index.codes[0], *map(cells.index.get_level_values, (1, 2))

    def loss(values):
        held = values[1] * np.minimum(1, values[0] / size.to_numpy())
        p = held * change.to_numpy() + (1 - held) * values[2:][condition]
        yes, no = cells["sum"].to_numpy(), (cells["size"] - cells["sum"]).to_numpy()
        return -(yes @ np.log(p) + no @ np.log1p(-p))

    shares = [(1e-6, 1 - 1e-6)] * 4
    return -min(
        optimize.minimize(loss, [np.mean(ends), 0.8, 0.5, 0.5, 0.5], bounds=[ends, *shares]).fun
        for ends in pairwise([0, 2, 5, 8])
    )


@pytest.mark.parametrize(
    ("test", "expected"),
    [("single-probe", [0.04, 0.84, 0.14, 0.44]), ("whole-display", [0.2, 0.84, 0.2, 0.44])],
)
def test_response_probabilities_below_and_above_capacity(test, expected):
    trials = from_counts({(2, 0): 0, (2, 1): 0, (8, 0): 0, (8, 1): 0}).drop_duplicates()
    fix = {"capacity": 3, "attention": 0.8, "guess": 0.2}
    fit = bnp.fit(MODEL, trials, fix=fix, settings={"test": test})
    assert_allclose(fit["predictions"]["response"], expected)


@pytest.mark.parametrize(
    ("test", "capacity"),
    [("single-probe", 6 * (0.7 - 0.2)), ("whole-display", 6 * (0.7 - 0.2) / (1 - 0.2))],
)
def test_one_set_size_gives_the_formulas_of_cowan_and_pashler(test, capacity):
    trials = from_counts({(6, 0): 20, (6, 1): 70})
    fit = bnp.fit(MODEL, trials, method="mle", settings={"test": test})
    found = fit["estimates"]["estimate"].to_pandas().loc["a"]
    assert_allclose(found[["capacity", "attention"]], [capacity, 1], rtol=1e-4)
    assert "attention is fixed at 1" in fit.attrs["notes"]


def test_a_capacity_beyond_every_set_size_gets_no_standard_error():
    trials = from_counts({(2, 0): 6, (2, 1): 94, (4, 0): 4, (4, 1): 96})
    found = bnp.fit(MODEL, trials, method="mle")["estimates"].sel(participant="a")
    assert found["estimate"].sel(parameter="capacity") > 3.99
    assert found["flag"].sel(parameter="capacity") == "not identified"
    assert_allclose(found["estimate"].sel(parameter="attention"), 0.9, atol=1e-4)


def test_parameters_are_recovered():
    simulated = bnp.simulate(MODEL, participants=30, trials=700)
    found = bnp.fit(MODEL, simulated.trials)["estimates"]["estimate"].to_pandas()
    assert (found.corrwith(simulated.parameters) > 0.8).all()


def test_words_mean_the_same_as_numbers():
    trials = from_counts({(6, 0): 20, (6, 1): 70})
    words = trials.assign(
        change=trials["change"].map({0: "no change", 1: "Change"}),
        response=trials["response"].map({0: "SAME", 1: "different"}),
    )
    assert bnp.fit(MODEL, words)["estimates"].equals(bnp.fit(MODEL, trials)["estimates"])


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("set_size", 0, "at least 1"),
        ("set_size", 2.5, "whole number"),
        ("change", 2, "declared values"),
        ("response", "maybe", "declared values"),
    ],
)
def test_bad_cells_are_named(column, value, message):
    trials = from_counts({(6, 0): 20}).astype(object)
    trials.loc[3, column] = value
    with pytest.raises(bnp.InputError, match=f"{column}.*{message}"):
        bnp.fit(MODEL, trials)


@pytest.fixture(scope="module")
def rouder_maxima(published):
    return published("rouder2008")["trials"].groupby("participant").apply(best_log_likelihood)


@pytest.mark.parametrize("seed", range(3))
def test_rouder2008_reaches_each_person_s_maximum(rouder_maxima, seed):
    found = bnp.fit(MODEL, "rouder2008", method="mle", seed=seed)["estimates"]
    scores = found["log_likelihood"].to_pandas()
    assert_allclose(scores, rouder_maxima[scores.index], atol=0.01)
    assert scores.sum() >= -4773.2
    assert 3.2 < found["estimate"].sel(parameter="capacity").mean() < 3.5
    assert list(found["parameter"][2:]) == ["guess[0.3]", "guess[0.5]", "guess[0.7]"]
