"""Criteria, random-effects selection and recovery."""

from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from groupBMC.groupBMC import GroupBMC
from scipy import stats

import bnp
from bnp.fitting.selection import exceedance_of, select
from bnp.summary import as_data
from experiments.report import write_shown
from tests.toy_models import Mean, Tracker


@pytest.fixture(scope="module")
def trials():
    return bnp.simulate(Mean(), participants=8, trials=30, fix={"sd": 1}).trials


def ranked(fits, **options):
    return bnp.estimates(bnp.compare(fits, **options)).set_index("model")


def test_evidence_has_the_right_sign_and_equal_evidence_decides_nothing():
    assert select(np.tile([-100.0, -105.0], (12, 1))).protected_exceedance[0] == pytest.approx(
        0.9982, abs=1e-4
    )
    assert select(np.full((12, 2), -100.0)).protected_exceedance == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(("people", "models"), [(5, 2), (20, 3), (60, 5)])
def test_selection_agrees_with_another_implementation(people, models):
    rng = np.random.default_rng(people)
    evidence = rng.normal(np.arange(models) / 3, 2, (people, models))
    peer = GroupBMC(evidence.T, np.ones(models), max_iter=999, tolerance=1e-12)
    ours, theirs = select(evidence), peer.get_result()
    np.testing.assert_allclose(ours.frequency, theirs.frequency_mean, atol=1e-4)
    np.testing.assert_allclose(ours.exceedance, theirs.exceedance_probability, atol=1e-4)
    # Its null is normalised only if the prior counts sum to one, so that has its closed form here.
    equal = np.log(np.exp(evidence).mean(axis=1)).sum()
    assert ours.risk == pytest.approx(1 / (1 + np.exp(peer.F1() - equal)), abs=1e-4)
    counts = 1 + 50 * people * ours.frequency
    sampled = np.bincount(rng.dirichlet(counts, 100_000).argmax(axis=1), minlength=models) / 1e5
    np.testing.assert_allclose(exceedance_of(counts), sampled, atol=0.006)


def test_aic_and_bic_match_their_definitions_whatever_the_order_of_rows(trials, tmp_path):
    fits = {
        "own": bnp.fit(Mean(), trials, method="mle", fix={"sd": 1}),
        "pooled": bnp.fit(Mean(), trials[::-1], method="mle", fix={"sd": 1}, pool=True),
    }
    table, y = ranked(fits), trials["response"]
    own = (
        stats.norm(y.groupby(trials["participant"]).transform("mean"))
        .logpdf(y)
        .reshape(8, 30)
        .sum(1)
    )
    pooled = stats.norm(y.mean()).logpdf(y).reshape(8, 30).sum(1)
    assert table["aic"].tolist() == pytest.approx([16 - 2 * own.sum(), 2 - 2 * pooled.sum()])
    assert table["bic"].tolist() == pytest.approx(
        [8 * np.log(30) - 2 * own.sum(), np.log(240) - 2 * pooled.sum()]
    )
    assert table["difference_se"]["pooled"] == pytest.approx(
        2 * 8**0.5 * np.std(own - pooled, ddof=1), rel=1e-3
    )
    assert table["exceedance"]["own"] > 0.9
    write_shown(bnp.compare(fits), tmp_path)
    assert pd.read_csv(tmp_path / "estimates.csv")["model"].tolist() == ["own", "pooled"]


def test_predictive_r2_is_against_chance_or_the_mean(trials):
    choices = bnp.simulate("change-detection-slots", participants=1, trials=60).trials
    fit = bnp.fit("change-detection-slots", choices, method="cv", folds=2)
    held_out = fit["estimates"]["log_likelihood"].item()
    assert ranked([fit, fit])["predictive_r2"].iloc[0] == pytest.approx(
        1 - held_out / (60 * np.log(0.5))
    )
    fit = bnp.fit(Mean(), trials[:30], method="cv", estimator="mle", folds=30, fix={"sd": 1})
    assert ranked([fit, fit])["predictive_r2"].iloc[0] == pytest.approx(
        1 - (30 / 29) ** 2, abs=1e-3
    )


def test_loo_matches_arviz_and_exact_refits_and_names_its_units(trials):
    fits = {
        "sd": bnp.fit(Mean(), trials, method="nuts", fix={"sd": 1}),
        "free": bnp.fit(Mean(), trials, method="nuts"),
    }
    table, y = ranked(fits), trials["response"].to_numpy().reshape(8, 30)
    exact = stats.norm((y.sum(1, keepdims=True) - y) / 29.25, np.sqrt(1 + 1 / 29.25)).logpdf(y)
    assert table.loc["sd", ["loo", "waic"]].tolist() == pytest.approx([exact.sum()] * 2, abs=0.8)
    theirs = arviz_stats.loo(fits["free"], reff=1.0)
    assert table.loc["free", ["loo", "loo_se"]].tolist() == pytest.approx(
        [theirs.elpd, theirs.se], rel=3e-3
    )
    assert "over 240 trials" in bnp.show(bnp.compare(fits))
    by_person = bnp.show(bnp.compare(fits, unit="participant"))
    assert all(
        text in by_person for text in ("over 8 participants", "Pareto k above", "refit with")
    )
    with pytest.raises(bnp.InputError, match="criterion in common"):
        bnp.compare([fits["sd"], bnp.fit(Mean(), trials)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.assign(response=t["response"].mask(t.index == 40, 0)),
            "differ in the response, for participant 'p02'",
        ),
        (lambda t: t[:-1], "240 and 239 trials"),
        (lambda t: t[:-30], "has participant 'p08'"),
    ],
)
def test_fits_of_different_data_are_refused(trials, change, message):
    with pytest.raises(bnp.InputError, match=message):
        bnp.compare([bnp.fit(Mean(), rows) for rows in (trials, change(trials))])


def test_fits_of_other_held_out_trials_are_refused_and_a_released_fit_is_not(trials):
    fits = [bnp.fit(Mean(), trials[:60], method="cv", cv=cv, folds=2) for cv in ("next", "k-fold")]
    with pytest.raises(bnp.InputError, match="score different trials"):
        bnp.compare(fits)
    old = bnp.load(Path(__file__).parents[1] / "io/format-1-fit.nc")
    new = bnp.fit("change-detection-slots", bnp.predict(old), method="mle", fix={"capacity": 0.1})
    assert as_data(bnp.compare({"old": old, "new": new}))["best"] == "old"


def test_recovery_on_a_users_design_with_columns_that_only_one_model_reads(tmp_path):
    outcomes = np.random.default_rng(0).normal(0, 2, 120)
    design = pd.DataFrame({"who": "me", "trial": np.arange(120)[::-1], "outcome": outcomes})
    found = bnp.recover(
        [Tracker(), Mean()], design=design, columns={"participant": "who"}, participants=12
    )
    data = as_data(found)
    assert [row["n"] for row in data["parameters"]] == [12] * 4
    assert min(row["r"] for row in data["parameters"]) > 0.9
    assert data["confusion"] == {
        "Tracker": {"Tracker": 1, "Mean": 0},
        "Mean": {"Tracker": 0, "Mean": 1},
    }
    bnp.save(found, tmp_path / "found.nc")
    write_shown(bnp.load(tmp_path / "found.nc"), tmp_path)
    table = pd.read_csv(tmp_path / "estimates.csv").query("parameter == 'rate'")
    assert table["true"].corr(table["estimate"]) == pytest.approx(data["parameters"][0]["r"])


def test_twins_are_confused_half_the_time():
    found = bnp.recover({"a": Mean(), "b": Mean()}, participants=2, trials=10)
    assert (found["confusion"]["share"] == 0.5).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("posterior", "R-hat at most"),
        ("cv", "held-out"),
        ("comparison", "leads"),
        ("recovery", "simulated from"),
    ],
)
def test_results_of_format_1_open_whole(name, text, tmp_path):
    saved = bnp.load(Path(__file__).parents[1] / f"io/format-1-{name}.nc")
    assert text in bnp.show(saved)
    write_shown(saved, tmp_path)
    assert len(pd.read_csv(tmp_path / "estimates.csv")) == len(bnp.estimates(saved)) > 1
    assert "data:image/png" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_learners_in_different_orders_are_refused():
    rows = bnp.simulate(Tracker(), participants=1, trials=20).trials.drop(columns="trial")
    with pytest.raises(bnp.InputError, match="different orders"):
        bnp.compare([bnp.fit(Tracker(), own) for own in (rows, rows[::-1])])


def test_loo_takes_scores_that_sit_on_a_floor():
    saved = bnp.load(Path(__file__).parents[1] / "io/format-1-posterior.nc")
    scores = saved["log_likelihood"]["response"].values
    scores[:] = np.log(0.01)
    scores[0, :5] = np.log(0.02)
    scores[1, 0] = np.log(0.00999)
    assert ranked([saved, saved])["loo"].iloc[0] == pytest.approx(
        24 * np.log(0.01 / 0.975), rel=1e-3
    )
