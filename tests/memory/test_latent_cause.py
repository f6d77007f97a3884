"""Against the authors' outputs, sums over every partition, and a dense search."""

import math

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bnp
from memory.conditioning import LatentCause, TimedLatentCause, concentration_posterior
from memory.conditioning.latent_cause import filter_causes, local_map
from tests.conditioning_files import reference
from tests.sampler_checks import partitions

HARTLEY = {
    "columns": {"participant": "subject", "outcome": "us", "response": "cr"},
    "settings": {"cues": "cs_plus,cs_minus", "conventions": "published"},
}


def designs():
    for name, own in reference("lcm_reference/schedules.csv").groupby("design"):
        rows = np.full((45, 5), np.nan)
        rows[: len(own)] = own[["US", "cue1", "cue2", "cue3", "cue4"]]
        yield name, rows[:, 1:], rows[:, 0]


def test_local_map_matches_the_authors_code(float64):
    outputs = reference("lcm_reference/local_map.csv").groupby(["design", "alpha", "stickiness"])
    run = jax.jit(lambda *given: local_map(*given, published=True)[0])
    inputs = {name: arrays for name, *arrays in designs()}
    assert len(outputs) == 90
    for (name, alpha, stickiness), own in outputs:
        found = run(*inputs[name], alpha, float(stickiness))[: len(own)]
        assert_allclose(found, own["V"], rtol=0, atol=1e-8, err_msg=f"{name} {alpha} {stickiness}")


def test_the_published_filter_matches_the_authors_runs(float64):
    outputs = reference("lcm_reference/particle_filter.csv").groupby("design")
    options = {"particles": 3000, "key": jax.random.key(0), "published": True}
    run = jax.jit(lambda *given: filter_causes(*given, **options))
    inputs = {name: arrays for name, *arrays in designs()}
    for name, own in outputs:
        errors = run(*inputs[name])[: len(own)] - own["V_mean"].to_numpy()
        assert np.abs(errors).max() < 4 * own["V_sd"].max() / np.sqrt(5)


def test_all_106_people_get_the_reference_evidence():
    found = concentration_posterior(reference("gershman_hartley_2015/scr.csv"), **HARTLEY)
    for file, names in (
        ("gh2015_fit_all_recomputed", ["alpha_all", "logBF_all"]),
        ("gh2015_fit_local_map", ["posterior_mean_alpha", "logBF"]),
    ):
        known = reference(f"lcm_reference/{file}.csv")
        own = found[["mean_concentration", "log_bayes_factor"]].to_dataframe()
        assert_allclose(own.loc[known["subject"].astype(str)], known[names], rtol=0, atol=1e-8)
    assert found.sizes["participant"] == 106


def test_a_fit_is_as_good_as_a_far_denser_grid():
    trials = reference("gershman_hartley_2015/scr.csv").query("subject <= 6")
    fit = bnp.fit("latent-cause", trials, method="mle", **HARTLEY)
    dense = concentration_posterior(trials, points=5001, **HARTLEY)["log_likelihood"]
    assert (fit["estimates"]["log_likelihood"] > dense.max("concentration") - 1e-3).all()
    assert fit["estimates"]["converged"].all()


def test_alpha_is_recovered_where_it_can_be_and_flagged_where_not():
    design = pd.DataFrame({"participant": ["low", "high"]}).merge(
        LatentCause().design(60, np.random.default_rng(0))["trials"], how="cross"
    )
    # Above about 2.4, every trial has its own cause and V hardly leaves one half.
    truth = pd.DataFrame({"concentration": [0.8, 7.0], "noise": [0.005, 0.3]}, ["low", "high"])
    fix = {"gain": 2.0, "baseline": 0.5}
    trials = bnp.simulate("latent-cause", design=design, parameters=truth, fix=fix).trials
    fit = bnp.fit("latent-cause", trials, free=["baseline"])
    found = bnp.estimates(fit).set_index(["participant", "parameter"])
    for name, value in (fix | {"concentration": 0.8}).items():
        estimate, error, flag = found.loc["low", name]
        assert flag == "" and abs(estimate - value) < 4 * error < 0.4
    assert found.loc[("high", "concentration"), "flag"] == "not identified"
    assert_allclose(bnp.predict(fit)["predicted"], fit["predictions"]["response"])


def test_only_the_published_conventions_cap_the_causes():
    free, capped = (
        LatentCause(conventions=name).expect("30 A+", concentration=10)["expectation"].to_numpy()
        for name in ("correct", "published")
    )
    # With a cause for each of n earlier trials, they have 2/3 for cue and outcome; a new one 1/2.
    n = np.arange(30)
    assert_allclose(free, (n * 4 / 9 + 10 / 4) / (n * 2 / 3 + 10 / 2))
    assert_allclose(capped[:10], free[:10])
    assert capped[-1] > free[-1] + 0.2


def test_a_filter_that_runs_out_of_slots_is_run_again_with_more(float64):
    def found(alpha):
        return filter_causes(np.ones((90, 1)), np.ones(90), jax.random.key(0), alpha, particles=2)

    # With these, all trials share one cause, or each has its own.
    together, apart = jax.vmap(found)(np.array([0.0, 1e9]))
    n = np.arange(90)
    assert_allclose(together, (n + 1) / (n + 2))
    assert_allclose(apart, 0.5, atol=1e-6)


def histories(trials, weight, chance):
    """Each partition of the trials, with p(it, them) if the last has the outcome 1 and 0."""
    for labels in partitions(len(trials)):
        joint = []
        for last in (1, 0):
            rows = np.nan_to_num(trials[["outcome", "A", "B"]].to_numpy(float), nan=last)
            total = 1.0
            for t, label in enumerate(labels):
                members = [[s for s in range(t) if labels[s] == k] for k in range(t + 1)]
                weights = [weight(own, t) for own in members[: max(labels[:t], default=-1) + 2]]
                chances = chance(rows[members[label]])
                total *= weights[label] / sum(weights)
                total *= np.where(rows[t] == 1, chances, 1 - chances).prod()
            joint.append(total)
        yield labels, *joint


def test_the_particle_filter_approaches_the_sum_over_partitions():
    model = LatentCause(particles=4000, a=0.2, b=0.3)
    trials = model.expect("2 A+ | B-, AB- | A?", concentration=1.5, stickiness=2)
    _, yes, no = zip(
        *histories(
            trials,
            lambda own, t: len(own) + 2 * (t - 1 in own) if own else 1.5,
            lambda rows: (rows.sum(axis=0) + 0.2) / (len(rows) + 0.5),
        ),
        strict=True,
    )
    assert trials["expectation"].iloc[-1] == pytest.approx(sum(yes) / sum(yes + no), abs=0.003)


def delta_rule(rows):
    chances = np.array([0.05, 0.5, 0.5])
    for row in rows:
        chances += np.array([0.4 if row[0] else 0.2, 0.2, 0.2]) * (row - chances)
    return chances


@pytest.mark.parametrize("hours", [10, 30])
def test_the_timed_filter_sums_over_partitions_and_keeps_the_best_overnight(hours):
    trials = TimedLatentCause(particles=2000).expect(f"2 A+ | B- | wait {hours} h | AB- | A?")
    time = trials["time"].to_numpy()

    def weight(own, t):
        return 0.1 + sum(math.exp(-0.1 * (time[t] - time[s])) for s in own) if own else 0.2

    best = max(histories(trials[:3], weight, delta_rule), key=lambda history: history[1])[0]
    kept = [h for h in histories(trials, weight, delta_rule) if hours < 24 or h[0][:3] == best]
    _, yes, no = zip(*kept, strict=True)
    assert trials["expectation"].iloc[-1] == pytest.approx(sum(yes) / sum(yes + no), abs=0.003)


def test_faulty_trials_are_named():
    trials = pd.DataFrame(
        {"participant": "a", "A": 1, "B": 0, "outcome": 1, "time": [0, 2, 1], "response": 0.5}
    )
    with pytest.raises(bnp.InputError, match=r"row 2, column 'time'.*earlier"):
        bnp.fit("latent-cause-timed", trials)
    with pytest.raises(bnp.InputError, match="column 'outcome'"):
        bnp.fit("latent-cause", trials.assign(outcome=2))
    with pytest.raises(bnp.InputError, match="fewer than 3 responses"):
        concentration_posterior(trials[:2].assign(response=[0, 1]))
    with pytest.raises(bnp.InputError, match="all are the same"):
        concentration_posterior(trials)
