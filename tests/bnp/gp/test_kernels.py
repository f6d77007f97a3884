import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process import kernels as peer

import bnp
from bnp import gp
from bnp.gp.stacking import gram_matrices

X = np.random.default_rng(0).normal(size=(7, 2))
LINE = X[:, :1]


@pytest.fixture(scope="module", autouse=True)
def in_float64():
    with bnp.double_precision():
        yield


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (gp.Constant(2.0), peer.ConstantKernel(2.0), X),
        (gp.White(0.3), peer.WhiteKernel(0.3), X),
        (gp.Linear(2.0), 2.0 * peer.DotProduct(0.0), X),
        (gp.RBF(2.0, [0.5, 3.0]), 2.0 * peer.RBF([0.5, 3.0]), X),
        (gp.OrnsteinUhlenbeck(1.0, 0.7), peer.Matern(0.7, nu=0.5), X),
        (gp.Matern32(1.0, [0.7, 2.0]), peer.Matern([0.7, 2.0], nu=1.5), X),
        (gp.Matern52(1.0, 0.7), peer.Matern(0.7, nu=2.5), X),
        (gp.RationalQuadratic(1.0, 0.7, 2.5), peer.RationalQuadratic(0.7, 2.5), X),
        (gp.Periodic(1.0, 1.3, 0.8), peer.ExpSineSquared(0.8, 1.3), LINE),
    ],
    ids=str,
)
def test_matches_scikit_learn(ours, theirs, x):
    np.testing.assert_allclose(ours(x), theirs(x), atol=1e-12)
    np.testing.assert_allclose(ours(x[:3], x), theirs(x[:3], x), atol=1e-12)
    np.testing.assert_allclose(ours.diagonal(x), theirs.diag(x), atol=1e-12)


def test_spectral_mixture_is_the_fourier_transform_of_its_density():
    weights, means, sds = [0.7, 0.5], [0.4, 1.5], [0.1, 0.3]
    s = np.linspace(-6, 6, 20001)
    density = sum(
        w * np.exp(-0.5 * ((s - m) / v) ** 2) / (v * np.sqrt(2 * np.pi))
        for w, m, v in zip(weights, means, sds, strict=True)
    )
    expected = np.trapezoid(density * np.cos(2 * np.pi * LINE * s), s)
    np.testing.assert_allclose(
        gp.SpectralMixture(weights, means, sds)(LINE, [0.0])[:, 0], expected, atol=1e-9
    )


def test_cosine_is_a_spectral_line():
    line = gp.SpectralMixture([2.0], [[1 / 3, 1 / 5]], [[0.0, 0.0]])
    np.testing.assert_allclose(gp.Cosine(2.0, [3.0, 5.0])(X), line(X), atol=1e-12)


@pytest.mark.parametrize("name", bnp.registry.kernels.names())
def test_every_kernel_is_a_covariance_with_finite_gradients_at_repeated_points(name):
    kernel, x = bnp.registry.kernels.get(name)(), np.vstack([X, X[:2]])
    assert np.linalg.eigvalsh(kernel(x)).min() > -1e-9
    assert np.allclose(kernel(x + 3), kernel(x)) == kernel.stationary
    gradient = jax.grad(lambda k: k(x).sum())(jax.tree.map(jnp.asarray, kernel))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def test_gradient_at_zero_distance_equals_finite_differences():
    def total(lengthscale):
        return gp.Matern32(1.0, lengthscale)(np.array([[0.0, 0], [0, 0], [1, 2]])).sum()

    assert jax.grad(total)(0.9) == pytest.approx(
        float(total(0.9001) - total(0.8999)) / 2e-4, rel=1e-6
    )


def test_white_noise_is_independent_at_a_repeated_input():
    np.testing.assert_array_equal(gp.White(2.0)(np.zeros(2)), 2 * np.eye(2))


def test_nested_sums_and_products_keep_their_value_and_their_brackets():
    a, b, c = gp.Constant(2.0), gp.Constant(3.0), gp.Constant(5.0)
    np.testing.assert_array_equal(
        gram_matrices([(a + b) * c, a + b * c], np.zeros(1)).ravel(), [25, 17]
    )
    assert str((a + b) * c) == "(Constant + Constant) * Constant"
    assert sum([a, 2 * b, c + 1])(np.zeros(1)) == 14


leaves = st.sampled_from([gp.RBF(0.5, 0.7), gp.RBF(2.0, 3.0), gp.Linear(0.3, 1.0), gp.White(0.2)])
trees = st.recursive(
    leaves.map(lambda kernel: (kernel, lambda: np.asarray(kernel(LINE)))),
    lambda inner: st.tuples(inner, inner, st.booleans()).map(
        lambda t: (
            (t[0][0] + t[1][0], lambda: t[0][1]() + t[1][1]())
            if t[2]
            else (t[0][0] * t[1][0], lambda: t[0][1]() * t[1][1]())
        )
    ),
    max_leaves=6,
)


@given(trees)
def test_random_expressions_and_their_masked_form_match_matrix_arithmetic(tree):
    kernel, matrix = tree
    np.testing.assert_allclose(kernel(LINE), matrix(), atol=1e-10)
    np.testing.assert_allclose(
        gram_matrices([gp.Periodic(), kernel], LINE)[1], matrix(), atol=1e-10
    )


def test_impossible_parameters_are_refused():
    with pytest.raises(bnp.InputError, match="lengthscale must be above 0"):
        gp.RBF(lengthscale=0.0)
    with pytest.raises(bnp.InputError, match="for each component"):
        gp.SpectralMixture([1.0], [1.0, 2.0], [1.0])
    with pytest.raises(ValueError, match="1 dimension"):
        gp.RBF(lengthscale=[1.0, 2.0])(LINE)
