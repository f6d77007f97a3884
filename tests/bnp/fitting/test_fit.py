import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import bnp
from bnp.fitting.priors import BoundedNormal
from tests.toy_models import Mean


def people(counts, seed=0):
    names = np.repeat([f"s{n}" for n in range(len(counts))], counts)
    frame = pd.DataFrame(
        {"participant": names, "response": np.random.default_rng(seed).normal(1, 2, len(names))}
    )
    return frame.sample(frac=1, random_state=0)


def table(model, trials, **options):
    return bnp.estimates(bnp.fit(model, trials, **options)).set_index("parameter")


def test_mle_and_its_standard_errors_match_the_closed_form():
    trials = people([50])
    sd = trials["response"].std(ddof=0)
    found = table(Mean(), trials, method="mle")
    np.testing.assert_allclose(found["estimate"], [trials["response"].mean(), sd], rtol=1e-4)
    np.testing.assert_allclose(found["standard_error"], [sd / 50**0.5, sd / 10], rtol=1e-3)


def test_map_matches_the_conjugate_posterior_with_a_missing_response():
    trials = pd.DataFrame({"participant": "a", "response": [0.3, np.nan, 1.1]})
    found = table(Mean(), trials, fix={"sd": 1})
    assert found["estimate"]["mean"] == pytest.approx(1.4 / 2.25, abs=1e-4)
    assert found["standard_error"]["mean"] == pytest.approx(2.25**-0.5, rel=1e-3)
    assert found["flag"].tolist() == ["", "fixed"]


def test_unequal_interleaved_people_are_scored_as_if_alone():
    trials = people([1, 7, 40])
    fit = bnp.fit(Mean(), trials, fix={"mean": 0.5, "sd": 1.5})
    expected = trials.groupby("participant")["response"].agg(
        lambda y: stats.norm(0.5, 1.5).logpdf(y).sum()
    )
    np.testing.assert_allclose(fit["estimates"]["log_likelihood"].sortby("participant"), expected)
    assert fit["log_likelihood"].sizes["unit"] == 48


def test_pooling_gives_everyone_the_grand_mean():
    trials = people([5, 30])
    fit = bnp.fit(Mean(), trials, method="mle", pool=True)
    np.testing.assert_allclose(
        fit["posterior"]["mean"].squeeze(), trials["response"].mean(), rtol=1e-4
    )
    assert fit.attrs["n_parameters"] == 2


def test_one_program_serves_all_trial_counts_and_new_data():
    class Counted(Mean):
        pass

    compiled = []

    def listen(event, seconds, fun_name="", **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        bnp.fit(Counted(), people(range(61, 101)))
        assert sum("descend" in name for name in compiled) == 1
        compiled.clear()
        bnp.fit(Counted(), people(range(61, 101), seed=1), method="mle")
        assert not compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


class Awkward(Mean):
    def priors(self):
        return {
            "capped": dist.Uniform(-1, 0.5),
            "unused": dist.Uniform(0, 1),
            "sd": dist.HalfNormal(2),
        }

    def predict(self, params, prepared, key):
        return super().predict({"mean": params["capped"], "sd": params["sd"]}, prepared, key)


def test_estimates_at_a_bound_or_not_identified_are_flagged_without_an_error():
    found = table(Awkward(), people([200]), method="mle")
    assert found["flag"].tolist() == ["at bound", "not identified", ""]
    assert found["estimate"]["capped"] == pytest.approx(0.5)
    assert found["standard_error"].isna().tolist() == [True, True, False]


def test_an_optimiser_that_is_misled_does_not_pass_for_converged():
    class HiddenGradient(Mean):
        def predict(self, params, prepared, key):
            return super().predict(
                {"mean": jax.lax.stop_gradient(params["mean"]) - 50, "sd": 1.0}, prepared, key
            )

    fit = bnp.fit(HiddenGradient(), people([20]), method="mle", fix={"sd": 1})
    assert not fit["estimates"]["converged"].item()
    assert "not converged" in bnp.show(fit)


def test_several_starts_find_the_higher_of_two_peaks():
    class Wavy(Mean):
        def predict(self, params, prepared, key):
            mean = 2 * jnp.exp(-((params["mean"] - 2.5) ** 2) * 4) + jnp.exp(-(params["mean"] ** 2))
            return super().predict({"mean": mean, "sd": 1.0}, prepared, key)

    trials = pd.DataFrame({"participant": "a", "response": [3.0] * 9})
    assert table(Wavy(), trials, method="mle", fix={"sd": 1})["estimate"]["mean"] == pytest.approx(
        2.5, abs=0.01
    )


def test_a_peak_where_the_prior_is_thin_is_found():
    class Remote(Mean):
        def priors(self):
            return {"mean": BoundedNormal(0, 0.3, -5, 5)}

        def predict(self, params, prepared, key):
            mean = 2 * jnp.exp(-((params["mean"] - 4) ** 2)) + jnp.exp(-(params["mean"] ** 2))
            return super().predict({"mean": mean, "sd": 1.0}, prepared, key)

    trials = pd.DataFrame({"participant": "a", "response": [3.0] * 9})
    assert table(Remote(), trials, method="mle")["estimate"]["mean"] == pytest.approx(4, abs=0.01)


def test_reversed_coding_and_an_unseen_condition_do_not_pass_for_estimates():
    trials = bnp.simulate("change-detection-slots", participants=2).trials
    second = trials["participant"] == "p02"
    trials = trials.assign(
        response=trials["response"] ^ second, condition=second.map({True: "b", False: "a"})
    )
    fit = bnp.fit("change-detection-slots", trials)
    assert "suits the task (1 of 2: p02)" in bnp.show(fit)
    assert fit["posterior"]["guess"].isnull().squeeze().values.tolist() == [
        [False, True],
        [True, False],
    ]
    assert bnp.predict(fit)["predicted"].notna().all()


def test_a_participant_without_responses_gets_no_estimate_and_spares_the_rest():
    trials = people([9, 9])
    trials.loc[trials["participant"] == "s1", "response"] = np.nan
    found = bnp.estimates(bnp.fit(Mean(), trials)).set_index("participant")
    assert found.loc["s1", "estimate"].isna().all()
    assert (found.loc["s1", "flag"] == "not fitted").all()
    assert (found.loc["s0", "flag"] == "").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mcmc"}, "Choose from: map, mle"),
        ({"fix": {"men": 1}}, "Did you mean 'mean'"),
        ({"fix": {"sd": -1}}, "from 0 to inf"),
        ({"settings": {"depth": 1}}, "Unknown setting 'depth'"),
        ({"settings": {"sd": 1}}, "--fix sd=1"),
        ({"columns": {"participant": "response"}}, "cannot be both"),
        ({"columns": {"subject": "id"}}, "Unknown column role"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bnp.InputError, match=message):
        bnp.fit(Mean(), people([3]), **options)


def test_a_simulated_participant_does_not_depend_on_who_else_is_simulated():
    few, many = (bnp.simulate(Mean(), participants=n, trials=5, seed=3) for n in (2, 4))
    pd.testing.assert_frame_equal(few.trials, many.trials[:10])
    assert many.trials["response"].nunique() == 20


@pytest.mark.parametrize("x64", [False, True])
def test_importing_and_fitting_leave_the_callers_precision_alone(x64):
    script = f"""
import jax, jax.numpy as jnp
jax.config.update("jax_enable_x64", {x64})
before = jnp.ones(1).dtype
import bnp, bnp.gp
from bnp.fitting.priors import BoundedNormal
from tests.toy_models import Mean
assert jnp.ones(1).dtype == before
fit = bnp.fit(Mean(), bnp.simulate(Mean(), participants=2).trials)
assert jnp.ones(1).dtype == before and fit["estimates"]["estimate"].dtype == "float64"
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=200).returncode == 0
