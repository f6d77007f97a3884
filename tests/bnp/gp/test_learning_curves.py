import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnp
from bnp.gp import RBF, OrnsteinUhlenbeck
from bnp.gp.learning_curves import METHODS, eigenvalues, learning_curve


def test_eigenvalues_of_the_rbf_kernel_under_normal_inputs_are_geometric():
    from scipy.special import ndtri

    # Rasmussen & Williams (2006), section 4.3.1, for inputs of SD 1 and a length scale of 1.
    a, b = 0.25, 0.5
    total = a + b + np.sqrt(a**2 + 2 * a * b)
    exact = np.sqrt(2 * a / total) * (b / total) ** np.arange(4)
    assert_allclose(eigenvalues(RBF(), ndtri((np.arange(512) + 0.5) / 512))[:4], exact, rtol=0.02)


def test_the_curves_bracket_the_error_of_simulated_regression():
    rng, noise, n, errors = np.random.default_rng(0), 0.05, 20, []
    for _ in range(400):
        x = rng.uniform(size=n + 50)
        gram = np.exp(-np.abs(x[:, None] - x) / 0.2)
        cross = gram[:n, n:]
        errors.append(
            1 - np.mean(np.sum(cross * np.linalg.solve(gram[:n, :n] + noise * np.eye(n), cross), 0))
        )
    spectrum = eigenvalues(OrnsteinUhlenbeck(1.0, 0.2))
    lower, upper, bound = (learning_curve(spectrum, noise, [0, n], method=m) for m in METHODS)
    assert bound[1] < lower[1] < np.mean(errors) < upper[1] < 1.3 * np.mean(errors)
    assert_allclose([lower[0], upper[0], bound[0]], 1)


@pytest.mark.parametrize(("noise", "n", "message"), [(0, 5, "noise"), (1, 10**6, "more inputs")])
def test_impossible_curves_are_refused(noise, n, message):
    with pytest.raises(bnp.InputError, match=message):
        learning_curve(np.ones(10), noise, n)
