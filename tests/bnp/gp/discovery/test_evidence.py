import numpy as np
import pytest
from scipy.stats import multivariate_normal

from bnp import gp
from bnp.gp.changepoint import Gate
from bnp.gp.discovery import trees
from bnp.gp.discovery.bases import Library
from bnp.gp.discovery.evidence import NOISE_FLOOR, Evidence, _climb
from bnp.gp.discovery.forecast import Conditioned
from bnp.gp.discovery.pairs import sample_of
from bnp.gp.gaussian import inverse_from_factor
from bnp.gp.spectrum import periodogram, scales_of
from bnp.runtime import quickly_compiled
from tests.random_kernels import random_expression

pytestmark = pytest.mark.usefixtures("float64")

KINDS = (
    gp.Constant,
    gp.White,
    gp.Linear,
    gp.RBF,
    gp.OrnsteinUhlenbeck,
    gp.Periodic,
    gp.Cycle,
    Gate,
)
INPUTS = {
    "grid with gaps and repeats": lambda rng: rng.integers(0, 30, (21, 1)) / 7,
    "irregular": lambda rng: rng.uniform(0, 4, (21, 1)),
    "two inputs": lambda rng: rng.uniform(0, 4, (21, 2)),
}


def setting(name):
    rng = np.random.default_rng(0)
    x, y = INPUTS[name](rng), rng.normal(size=21)
    library = Library(scales_of(x, y))
    for kind in KINDS:
        library.base(kind(), 0)
    return rng, x, y, library, Evidence(library.recipes, x, y)


@pytest.mark.parametrize("name", INPUTS)
def test_one_program_gives_every_expression_its_likelihood_and_gradient(name):
    rng, x, y, library, evidence = setting(name)
    compiled = quickly_compiled(_climb)._cache_size()
    for _ in range(25):
        kernel, matrix = random_expression(rng, x, rng.integers(1, 7))
        tree = trees.from_kernel(kernel + gp.White(0.5), library.base)
        loss, gradient, curvature = evidence.local(tree)
        covariance = matrix + (0.5 + NOISE_FLOOR) * np.eye(len(x))
        assert loss == pytest.approx(-multivariate_normal(cov=covariance).logpdf(y), rel=1e-9)
        assert evidence.loss(trees.binary(trees.tidied(tree))) == pytest.approx(loss, rel=1e-9)

        u = trees.flatten(tree).u
        nudged = [
            [evidence.loss(trees.with_coordinates(tree, u + sign * step)) for sign in (1, -1)]
            for step in 1e-6 * np.eye(len(u))
        ]
        np.testing.assert_allclose(gradient, -np.diff(nudged)[:, 0] / 2e-6, rtol=1e-4, atol=1e-5)
        assert np.linalg.eigvalsh(curvature).min() > -1e-8 * np.abs(curvature).max()
    assert quickly_compiled(_climb)._cache_size() <= compiled + 1


@pytest.mark.parametrize("name", ["irregular", "two inputs"])
def test_forecasts_are_those_of_the_textbook(name):
    rng, x, y, library, _ = setting(name)
    at = rng.uniform(-1, 5, (5, x.shape[1]))
    for _ in range(10):
        kernel, matrix = random_expression(rng, np.vstack([x, at]), rng.integers(1, 6))
        matrix += (0.5 + NOISE_FLOOR * y.var()) * np.eye(len(matrix))
        given = Conditioned(
            library.recipes, trees.from_kernel(kernel + gp.White(0.5), library.base), x, y
        )
        mean, variance = given.moments(given.signal, at)
        gain = np.linalg.solve(matrix[:21, :21], matrix[:21, 21:]).T
        np.testing.assert_allclose(mean, gain @ y, atol=1e-8)
        left = np.diag(matrix[21:, 21:] - gain @ matrix[:21, 21:])
        np.testing.assert_allclose(variance + given.noise_variance(at), left, rtol=1e-7)


def test_months_and_rounded_numbers_count_as_grids_and_jitter_does_not():
    months = np.arange("1990-01", "2000-01", dtype="datetime64[M]").astype("datetime64[D]")
    even = np.round(1949 + np.arange(120) / 12, 6)
    jittered = even + np.random.default_rng(0).normal(0, 1e-3, 120)
    for x, shared in ((months.astype(float), True), (even, True), (jittered, False)):
        sample = sample_of(x[:, None], np.zeros(120), stationary=True)
        lags = np.abs(sample.pairs.first - sample.pairs.second)[0][sample.index[:120, :120]]
        np.testing.assert_allclose(lags, np.abs(x[:, None] - x), atol=2e-6)
        assert (len(sample.pairs.same) <= 512) == shared


def test_spacing_passes_over_near_repeats_but_not_over_working_hours():
    days = 24.0 * np.arange(20)[:, None]
    for within, spacing in (([0, 0.03], 23.97), (np.arange(8), 1)):
        x = (days + within).reshape(-1, 1)
        assert scales_of(x, np.sin(x[:, 0])).spacing == pytest.approx([spacing])


def test_the_inverse_by_halves():
    root = np.random.default_rng(0).normal(size=(261, 300))
    matrix = root @ root.T
    inverse = inverse_from_factor(np.linalg.cholesky(matrix))
    np.testing.assert_allclose(inverse @ matrix, np.eye(261), atol=1e-10)


def test_the_periodogram_is_the_direct_sum():
    rng = np.random.default_rng(0)
    x, weights = np.sort(rng.choice(200, 60, replace=False)) * 0.5, rng.normal(size=60)
    precision = np.linalg.inv(np.exp(-np.abs(x[:, None] - x)))
    frequencies, power = periodogram(x, weights, 0.5, precision)
    waves = np.exp(2j * np.pi * frequencies[:, None] * x)
    direct = np.abs(waves @ weights) ** 2 / np.sum((waves.conj() @ precision) * waves, axis=1).real
    np.testing.assert_allclose(power, direct, rtol=1e-6)
