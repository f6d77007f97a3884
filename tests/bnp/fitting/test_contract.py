"""The Model contract on a learner, a whole curve, and a likelihood with no gradient."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import bnp
from tests.toy_models import Counter, Drawing, Mean, Tracker


def likelihoods(model, trials, **fix):
    return bnp.fit(model, trials, fix=fix)["estimates"]["log_likelihood"].to_series()


def assert_recovers(model, simulation):
    fit = bnp.fit(model, simulation.trials, method="mle")
    table = bnp.estimates(fit).query("flag == ''").set_index(["participant", "parameter"])
    z = (table["estimate"] - simulation.parameters.stack()[table.index]) / table["standard_error"]
    assert len(z) >= 0.75 * simulation.parameters.size
    assert z.abs().max() < 4
    assert 0.3 < z.std() < 2
    return fit


def test_a_learner_learns_from_missed_trials_in_the_stated_order():
    trials = bnp.simulate(Tracker(), participants=1, trials=30).trials
    trials = trials.assign(block=np.arange(30) // 12, trial=np.arange(30) % 12)
    trials.loc[[0, 7, 8], "response"] = np.nan
    belief = last = expected = 0
    for outcome, response in trials[["outcome", "response"]].to_numpy():
        if not np.isnan(response):
            expected += stats.norm(belief + 0.4 * (last - belief), 0.2).logpdf(response)
            last = response
        belief += 0.3 * (outcome - belief)
    fit = bnp.fit(
        Tracker(), trials.sample(frac=1, random_state=0), fix={"rate": 0.3, "inertia": 0.4}
    )
    assert fit["estimates"]["log_likelihood"].item() == pytest.approx(expected)
    assert fit["estimates"]["n_trials"].item() == 27
    with pytest.raises(bnp.InputError, match=r"row 12, column 'trial'.*restart"):
        bnp.fit(Tracker(), trials.drop(columns="block"))


def test_a_learner_that_hears_its_own_answers_is_recovered():
    assert_recovers(Tracker(), bnp.simulate(Tracker()))


def test_a_whole_curve_is_one_scored_unit_with_missing_points_left_out():
    trials = bnp.simulate(Drawing(), participants=1, trials=4).trials
    trials.loc[[2, 9], "response"] = np.nan
    expected = []
    for _, curve in trials.dropna().groupby("curve"):
        x = curve["x"].to_numpy()
        covariance = np.exp(-0.5 * ((x[:, None] - x) / 0.3) ** 2) + 0.01 * np.eye(len(x))
        expected.append(stats.multivariate_normal(0.7 * x, covariance).logpdf(curve["response"]))
    fit = bnp.fit(Drawing(), trials.sort_values("x"), fix={"slope": 0.7, "lengthscale": 0.3})
    np.testing.assert_allclose(
        np.sort(fit["log_likelihood"]["response"].squeeze()), np.sort(expected)
    )


def test_whole_curves_are_recovered():
    assert_recovers(Drawing(), bnp.simulate(Drawing(), participants=6, trials=30))


def test_a_likelihood_without_a_gradient_is_fitted_and_repeats_exactly():
    simulation = bnp.simulate(Counter(), participants=6)
    fit = assert_recovers(Counter(), simulation)
    assert fit.attrs["optimizer"] == "Nelder-Mead"
    last = simulation.trials.query("participant == 'p06'")
    assert (
        likelihoods(Counter(), last, threshold=0.1)["p06"]
        == likelihoods(Counter(), simulation.trials, threshold=0.1)["p06"]
    )


def test_a_discrete_parameter_or_an_unsavable_name_is_refused_before_fitting():
    trials = pd.DataFrame({"participant": "a", "response": [1.0]})
    for name, prior, message in (
        ("k", dist.Poisson(1.0), "continuous"),
        ("a/b", dist.Normal(), "cannot name"),
    ):
        faulty = type("Faulty", (Mean,), {"priors": lambda self, found={name: prior}: found})
        with pytest.raises(bnp.InputError, match=message):
            bnp.fit(faulty(), trials)


def test_a_prediction_of_the_wrong_shape_is_not_broadcast():
    class Column(Mean):
        def predict(self, params, prepared, key):
            return dist.Normal(params["mean"], params["sd"]).expand((len(prepared["real"]), 1))

    with pytest.raises(TypeError, match="scores the shape"):
        bnp.fit(Column(), pd.DataFrame({"participant": "a", "response": [1.0, 2.0]}))
