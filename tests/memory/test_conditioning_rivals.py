import numpy as np
import pytest

import bnp
from memory.conditioning import KalmanFilter, RescorlaWagner


def test_rescorla_wagner_blocks_by_its_closed_form():
    found = RescorlaWagner().expect("6 A+ | A? | 4 AB+ | B?", only_tests=True, rate=0.1)
    left = 0.9**6
    np.testing.assert_allclose(found["expectation"], [1 - left, left * (1 - 0.8**4) / 2])


def test_the_kalman_filter_is_regression_with_a_random_walk_kernel():
    schedule = "3 A+, 2 AB- | B? | 3 BC+, 2 A-"
    trials = KalmanFilter().expect(schedule, drift=0.1, outcome_variance=0.5).dropna()
    x, y, age = trials[["A", "B", "C"]].to_numpy(), trials["outcome"].to_numpy(), np.arange(10)
    kernel = x @ x.T * (1 + 0.1 * np.minimum.outer(age, age))
    means = [kernel[t, :t] @ np.linalg.solve(kernel[:t, :t] + np.eye(t) / 2, y[:t]) for t in age]
    np.testing.assert_allclose(trials["expectation"], means, atol=1e-12)


def test_a_learning_rate_is_recovered_across_test_trials_and_missing_responses():
    model = RescorlaWagner(schedule="20 A+, 20 B- | 2 AB? | 20 A-, 20 B+")
    truth = {"rate": 0.15, "gain": 60.0, "noise": 3.0}
    trials = bnp.simulate(model, participants=1, fix=truth).trials
    trials.loc[::7, "response"] = np.nan
    found = bnp.estimates(bnp.fit(model, trials, method="mle")).set_index("parameter")
    for name, value in truth.items():
        estimate, error = found.loc[name, ["estimate", "standard_error"]]
        assert estimate == pytest.approx(value, abs=4 * error)
        assert error < 0.1 * value
