"""Playing, and fitting what was played."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bnp
from memory.exploration import GPUCB, Options, judgments, play
from tests.search_helpers import posterior, rbf, scores_at

TRUTH = {"lengthscale": 1.5, "beta": 0.3, "temperature": 0.05, "lapse": 0.1}
LINE = Options.line(4)


def test_agents_choose_as_enumeration_says():
    payoffs, prior, exact = np.array([0.0, 0.7, 1.0, 0.2]), rbf(LINE.points, 1.5), np.zeros((4, 4))

    def chances(seen):
        mean, covariance = posterior(prior, seen, payoffs[seen] - 0.5, 1e-4)
        return 0.9 * special.softmax((mean + 0.3 * covariance.diagonal() ** 0.5) / 0.2) + 0.1 / 4

    for first in range(4):
        exact[first] = chances([1])[first] * chances([1, first])
    agents = TRUTH | {"temperature": xr.DataArray(np.full(20_000, 0.2), dims="agent")}
    played = play("gp-ucb", LINE, payoffs, agents, trials=2, start=1)
    chosen = played["option"].values[:, 0]
    assert_allclose(played["reward"][:, 0], payoffs[chosen])
    counts = np.bincount(4 * chosen[:, 1] + chosen[:, 2], minlength=16)
    assert stats.chisquare(counts, 20_000 * exact.ravel()).pvalue > 1e-3


@pytest.mark.parametrize(
    ("payoffs", "parameters", "message"),
    [
        ([0, 1, 2], TRUTH, "payoffs must be finite"),
        ([1, 1, 1, 1], TRUTH, "must vary"),
        ([0, 1, 2, 3], {"beta": 1}, "'lengthscale' needs a value"),
        ([0, 1, 2, 3], TRUTH | {"lapse": 2}, "lapse must be from 0 to 1"),
        ([0, 1, 2, 3], TRUTH | {"beta": [1, 2]}, "DataArray"),
    ],
)
def test_play_names_a_mistake(payoffs, parameters, message):
    with pytest.raises(bnp.InputError, match=message):
        play("gp-ucb", LINE, payoffs, parameters)


@pytest.fixture(scope="module")
def simulation():
    return bnp.simulate("gp-ucb", participants=3, fix=TRUTH, seed=1)


@pytest.fixture(scope="module")
def fit(simulation):
    return bnp.fit(
        "gp-ucb", simulation.trials, tables=simulation.tables, method="cv", estimator="mle"
    )


def test_rewards_come_from_the_worlds_and_parameters_are_recovered(simulation, fit):
    paid = simulation.trials.merge(simulation.tables["payoffs"])
    assert len(paid) == 3 * 208
    assert (paid["reward"] - paid["payoff"]).std() == pytest.approx(2, rel=0.1)
    table = bnp.estimates(fit).query("flag == ''")
    assert len(table) >= 11
    errors = (table["estimate"] - table["parameter"].map(TRUTH)) / table["standard_error"]
    assert np.abs(errors).max() < 3.5
    assert fit["estimates"]["n_trials"].values.tolist() == [200] * 3
    assert (fit.attrs["cv"], fit.attrs["folds"], fit.attrs["n_options"]) == ("round", 8, 64)


def test_a_fold_is_the_optimum_of_the_other_rounds(simulation, fit):
    trials = simulation.trials.query("participant == 'p02'")
    found = fit["folds"]["estimate"].sel(participant="p02").to_pandas()
    around = np.exp(np.random.default_rng(0).normal(0, 0.02, (60, 4)))
    sets = pd.concat([found, found.loc[[2] * 60, list(TRUTH)] * around]).fillna(found.iloc[0])
    scores = scores_at(GPUCB(), trials, lambda _: sets, simulation.tables)["p02"]
    by_round = scores.reshape(len(sets), 8, 26).sum(axis=2)
    held_out = fit["estimates"]["log_likelihood"].sel(participant="p02").item()
    assert by_round.diagonal().sum() == pytest.approx(held_out)
    training = by_round.sum(axis=1) - by_round[:, 2]
    assert training[2] > training.max() - 1e-3


def test_standard_errors_are_those_of_the_curvature(simulation, fit):
    table = bnp.estimates(fit).query("participant == 'p01'").set_index("parameter").loc[list(TRUTH)]
    steps = 0.02 * np.diag(table["standard_error"])
    corners = [
        a * one + b * other for one in steps for other in steps for a in (1, -1) for b in (1, -1)
    ]
    sets = pd.DataFrame(table["estimate"].to_numpy() + corners, columns=list(TRUTH))
    trials = simulation.trials.query("participant == 'p01'")
    totals = scores_at(GPUCB(), trials, lambda _: sets, simulation.tables)["p01"].sum(axis=1)
    curvature = totals.reshape(4, 4, 4) @ [-1, 1, 1, -1] / (4 * 0.02**2)
    assert_allclose(np.linalg.inv(curvature).diagonal(), 1, atol=0.05)


def test_judgments_are_the_posterior_in_the_rewards_units(simulation, fit, tmp_path):
    bnp.save(fit, tmp_path / "fit.nc")
    probes = pd.DataFrame(
        {"participant": "p03", "round": 2, "trial": [4, None], "x": 5, "y": [1, 6]}
    )
    found = judgments(tmp_path / "fit.nc", probes.assign(confidence=[7, 8]))
    assert found["confidence_given"].tolist() == [7, 8]
    rows = simulation.trials.query("participant == 'p03' and round == 2")
    lengthscale = fit["posterior"]["lengthscale"].sel(participant="p03").item()
    prior = rbf(Options.grid(8).points, lengthscale)
    for (_, probe), seen in zip(found.iterrows(), (rows[:5], rows), strict=True):
        mean, covariance = posterior(prior, seen["x"] + 8 * seen["y"], seen["reward"] - 50, 1e-4)
        tile = int(probe["x"] + 8 * probe["y"])
        sd = covariance[tile, tile] ** 0.5
        assert_allclose(list(probe.iloc[-3:]), [50 + mean[tile], 100 * sd, 1 - sd], 1e-6)
    with pytest.raises(bnp.InputError, match="row 0: the fit has no such round"):
        judgments(fit, probes.assign(round=9))


def test_conditions_and_pooling_match_a_plain_optimiser():
    """With uncertainty worth nothing and noiseless rewards, a tracker is a logistic regression."""
    rng = np.random.default_rng(0)
    trials = pd.DataFrame({"participant": np.repeat(["a", "b"], 120), "round": np.arange(240) // 2})
    first, reward = rng.integers(2, size=120), rng.uniform(-0.5, 0.5, 120)
    hot = np.arange(120) % 2
    again = rng.uniform(size=120) < special.expit(reward / np.where(hot, 0.4, 0.1))
    trials["arm"] = np.c_[first, np.where(again, first, 1 - first)].ravel()
    trials = trials.assign(reward=reward.repeat(2), heat=hot.repeat(2))
    options = {"settings": {"value": "mean", "reward_range": (-0.5, 0.5)}, "method": "mle"}
    options |= {"fix": {"lapse": 0, "error_sd": 0.001}, "pool": True}
    fit = bnp.fit("bmt-ucb", trials, vary={"temperature": "heat"}, **options)
    for level in (0, 1):
        signed = np.where(again, reward, -reward)[hot == level]
        best = optimize.minimize_scalar(
            lambda heat, signed=signed: -special.log_expit(signed / heat).sum(), bounds=(0.01, 5)
        )
        assert_allclose(fit["posterior"]["temperature"][0, 0, :, level], best.x, 0.02)
    with pytest.raises(bnp.InputError, match="cannot change within a round"):
        bnp.fit("bmt-ucb", trials, vary={"error_sd": "arm"})


def test_a_social_learner_on_a_graph_gets_partners_and_is_scored_as_it_played():
    settings = {"social": True, "task": "graph"}
    fix = TRUTH | {"social_noise": 0.1}
    played = bnp.simulate("gp-ucb", participants=1, trials=100, fix=fix, settings=settings)
    assert len(played.tables["partners"]) == 3 * len(played.trials)
    sets = pd.DataFrame([fix, fix | {"social_noise": 1000.0}])
    scores = scores_at(GPUCB(**settings), played.trials, lambda _: sets, played.tables)["p01"]
    assert scores[0].sum() > scores[1].sum() + 10


def test_epsilon_greedy_is_fitted_without_a_gradient():
    truth = {"error_sd": 2.0, "beta": 0.1, "epsilon": 0.3}
    settings = {"choice": "epsilon-greedy", "task": "risky"}
    played = bnp.simulate("bmt-ucb", participants=1, trials=400, fix=truth, settings=settings)
    trials = played.trials
    assert (trials["reward"] < 50).any()
    assert (trials[trials.duplicated("round", keep="last")]["reward"] >= 50).all()
    fit = bnp.fit("bmt-ucb", trials, tables=played.tables, settings=settings, method="mle")
    model = GPUCB("tracker", **settings)
    at_truth = scores_at(model, trials, lambda _: pd.DataFrame([truth]), played.tables)["p01"].sum()
    assert fit["estimates"]["log_likelihood"].item() > at_truth - 1e-3
