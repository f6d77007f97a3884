from functools import partial

import jax
import numpy as np
import pytest

from memory.conditioning import KalmanFilter, RescorlaWagner
from memory.conditioning.rivals import kalman_filter, rescorla_wagner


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


@pytest.mark.parametrize("learn", [rescorla_wagner, partial(kalman_filter, outcome_variance=0.5)])
def test_a_test_trial_leaves_the_gradient_right(float64, learn):
    cues, outcomes = np.array([[1.0, 0], [1, 1], [1, 1], [0, 1]]), np.array([1, np.nan, 0, 1])
    both = jax.jit(jax.value_and_grad(lambda value: learn(cues, outcomes, value).sum()))
    np.testing.assert_allclose(both(0.3)[1], (both(0.3001)[0] - both(0.2999)[0]) / 2e-4, rtol=1e-6)
