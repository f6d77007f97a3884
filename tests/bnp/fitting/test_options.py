"""Parameters that vary by condition or have the user's prior, and cross-validation."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import bnp
from tests.toy_models import Drawing, Mean, Tracker


@pytest.fixture(scope="module")
def trials():
    rows = bnp.simulate(Mean(), participants=2, trials=24).trials
    return rows.assign(Side=["left", "right"] * 24, dose=np.arange(48) // 2 % 3)


def test_a_model_written_for_scalars_varies_by_two_columns(trials):
    fit = bnp.fit(Mean(), trials, method="mle", vary={"mean": "side + dose"}, fix={"sd": 1})
    cells = trials.groupby(["participant", "Side", "dose"])["response"]
    np.testing.assert_allclose(fit["posterior"]["mean"].values.ravel(), cells.mean(), atol=1e-3)
    assert fit["estimates"]["parameter"][0] == "mean[left, 0]"
    again = bnp.predict(fit, model=Mean())["predicted"]
    np.testing.assert_allclose(again, cells.transform("mean"), atol=1e-3)


def test_simulation_follows_the_conditions(trials):
    fix = {"mean[left]": -50, "mean[right]": 50, "sd": 1}
    drawn = bnp.simulate(Mean(), design=trials, vary={"mean": "side"}, fix=fix).trials
    assert drawn.groupby("side")["response"].mean().tolist() == pytest.approx([-50, 50], abs=1)


def test_a_replaced_prior_gives_the_conjugate_mode_and_its_own_bounds(trials):
    own = trials[:24]
    for prior in ("normal(5, .5)", dist.Normal(5.0, 0.5)):
        fit = bnp.fit(Mean(), own, priors={"mean": prior}, fix={"sd": 1})
        assert fit["posterior"]["mean"].item() == pytest.approx((own["response"].sum() + 20) / 28)
    drawn = bnp.simulate(Mean(), participants=150, trials=1, priors={"sd": "Normal(1, 2)"})
    assert stats.kstest(drawn.parameters["sd"], stats.truncnorm(-0.5, 99, 1, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"sd": "Uniform(-3, -1)"}}, "outside the parameter's range"),
        ({"priors": {"sd": "Normal(0, -1)"}}, r"Normal\(loc, scale\)"),
        ({"priors": {"sd": "__import__('os')"}}, "Unknown family"),
        ({"vary": {"mean": "colour"}}, "no column 'colour'"),
        ({"vary": {"sd": "side"}, "fix": {"sd": 1}}, "is fixed"),
        ({"effects": {"mean": "side"}}, "needs --method hierarchical"),
        ({"method": "hierarchical", "pool": True}, "no hierarchy"),
        ({"method": "cv", "cv": "participant"}, "Say --pool"),
        ({"method": "cv", "folds": 1}, "folds=1"),
    ],
)
def test_bad_options_are_named(trials, options, message):
    with pytest.raises(bnp.InputError, match=message):
        bnp.fit(Mean(), trials, **options)


@pytest.mark.parametrize(
    ("options", "folds"),
    [
        ({}, 8),
        ({"cv": "dose"}, 3),
        ({"cv": "next", "folds": 5}, 5),
        ({"cv": "participant", "pool": True}, 2),
    ],
)
def test_held_out_scores_match_the_closed_form(trials, options, folds):
    rows = trials.assign(response=trials["response"].mask(trials.index == 3))
    fit = bnp.fit(Mean(), rows, method="cv", estimator="mle", fix={"sd": 1}, **options)
    rows, expected = rows.assign(fold=fit["folds"]["of_row"]).dropna(), []
    for row in rows[rows["fold"] >= 0].itertuples():
        others = rows["fold"] < row.fold if "folds" in options else rows["fold"] != row.fold
        others &= (rows["participant"] == row.participant) | ("pool" in options)
        expected.append(stats.norm(rows["response"][others].mean()).logpdf(row.response))
    assert fit.attrs["folds"] == folds
    np.testing.assert_allclose(fit["log_likelihood"]["response"][0, 0], expected, atol=1e-3)
    assert fit["estimates"]["n_trials"].sum() == len(expected)
    if "folds" in options:
        assert rows.groupby("participant")["fold"].is_monotonic_increasing.all()


def test_held_out_trials_still_drive_learning():
    rows = bnp.simulate(Tracker(), participants=1, trials=30).trials
    assert bnp.fit(Tracker(), rows, method="cv", folds=2).attrs["cv"] == "next"
    rows = rows.assign(block=np.arange(30) // 10)
    fit = bnp.fit(Tracker(), rows, method="cv")
    assert fit.attrs["cv"] == "block"
    rate, inertia = fit["folds"]["estimate"][0, 1].values
    whole = bnp.fit(Tracker(), rows, fix={"rate": rate, "inertia": inertia})
    scores = [own["log_likelihood"]["response"][0, 0, 10:20] for own in (fit, whole)]
    np.testing.assert_allclose(*scores)


def test_whole_curves_are_left_out_together():
    rows = bnp.simulate(Drawing(), participants=1, trials=6).trials
    fit = bnp.fit(Drawing(), rows, method="cv", folds=3, starts=1)
    folds = pd.Series(fit["folds"]["of_row"]).groupby(rows["curve"])
    assert folds.nunique().max() == 1
    assert folds.first().value_counts().tolist() == [2, 2, 2]


@pytest.mark.slow
def test_rounding_predicts_held_out_estimates_of_number_better(published):
    rows = published("cheyette2019")["trials"]
    fits = {
        rule: bnp.fit("numerosity-power-law", rows, method="cv", starts=2, settings={"rule": rule})
        for rule in ("rounding", "log-normal")
    }
    table = bnp.estimates(bnp.compare(fits)).set_index("model")
    assert table["difference"]["log-normal"] / len(rows) < -0.9


def test_a_learning_rate_changes_in_mid_session_or_is_refused():
    outcomes, rates = np.tile([1, 1, 1, 0, 0, 0], 10), np.repeat([0.3, 0.02], 30)
    values = [0.0]
    for outcome, rate in zip(outcomes[:-1], rates, strict=False):
        values.append(values[-1] + rate * (outcome - values[-1]))
    noise = np.random.default_rng(0).normal(0, 0.005, 60)
    rows = pd.DataFrame({"outcome": outcomes, "half": rates, "response": values + noise})
    rows = rows.assign(participant="a", A=1, B=0)
    fit = bnp.fit("rescorla-wagner", rows, vary={"rate": "half"})
    assert fit["posterior"]["rate"].values.ravel() == pytest.approx([0.02, 0.3], rel=0.1)
    with pytest.raises(bnp.InputError, match="only between participants"):
        bnp.fit("latent-cause", rows, vary={"concentration": "half"})


def test_a_predictive_plot_refuses_a_model_that_has_changed(trials):
    class Flipped(Mean):
        def predict(self, params, prepared, key):
            return super().predict(params | {"mean": -params["mean"]}, prepared, key)

    with pytest.raises(bnp.InputError, match="has changed since this fit"):
        bnp.plot_predictive(bnp.fit(Mean(), trials), model=Flipped())
