import jax
import numpy as np
import pytest
from scipy import stats

from bnp import partitions as p

pytestmark = pytest.mark.usefixtures("float64")

REAL = np.random.default_rng(0).normal(size=(6, 3)) @ np.triu(np.ones((3, 3)))
PRIOR = {"mean": 0.3, "scale": np.array([0.5, 1.0, 2.0]), "strength": 0.7, "dof": 2.5}


def student(rows, scale):
    """The textbook predictive of a normal-inverse-Wishart."""
    n = len(rows)
    strength, dof, offset = 0.7 + n, 2.5 + n, rows.mean(axis=0) - 0.3
    spread = 2.5 * np.diag(scale) + n * np.cov(rows.T, bias=True)
    spread = spread + 0.7 * n / strength * np.outer(offset, offset)
    return 0.3 + n * offset / strength, spread * (strength + 1) / strength / dof, dof


def diagonal_reference(rows, row):
    parts = [student(rows[:, [j]], PRIOR["scale"][[j]]) for j in range(3)]
    return sum(stats.multivariate_t(*part).logpdf(x) for part, x in zip(parts, row, strict=True))


CASES = {
    "bernoulli": (
        p.Bernoulli(2.0, 1.0, strength=0.5),
        np.array([[1, 0], [1, np.nan], [0, 0], [1, 1]]),
        lambda rows, row: np.log(3 / 4.5 * 1 / 3.5),
    ),
    "categorical": (
        p.Categorical((3, 2)),
        np.array([[2, 0], [2, np.nan], [0, 1], [2, 1]]),
        lambda rows, row: np.log(3 / 6 * 2 / 4),
    ),
    "poisson": (
        p.Poisson(2.0, 3.0),
        np.array([[4, 0], [1, np.nan], [2, 3]]),
        lambda rows, row: stats.nbinom([8, 3], [3.5 / 4.5, 2.5 / 3.5]).logpmf(row).sum(),
    ),
    "diagonal": (p.DiagonalGaussian(**PRIOR), REAL, diagonal_reference),
    "full": (
        p.FullGaussian(**PRIOR),
        REAL,
        lambda rows, row: stats.multivariate_t(*student(rows, PRIOR["scale"])).logpdf(row),
    ),
    "mixed": (
        p.Columns((p.Bernoulli(), p.DiagonalGaussian(**PRIOR)), (1, 3)),
        np.c_[[1, 1, 0, 1, 1, 0], REAL],
        lambda rows, row: np.log(2 / 7) + diagonal_reference(rows[:, 1:], row[1:]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_marginals_predictives_and_draws_agree_with_the_textbook(name):
    component, rows, reference = CASES[name]

    @jax.jit
    def three_ways(rows):
        sums, new = (
            jax.vmap(component.statistics)(rows[:-1]).sum(axis=0),
            component.statistics(rows[-1]),
        )
        keys = jax.random.split(jax.random.key(0), 20_000)
        drawn = jax.lax.map(lambda key: component.draw(sums, key) @ new, keys)
        return component.log_marginal(0 * sums), [
            way + component.log_base(rows[-1])
            for way in (
                component.log_marginal(sums + new) - component.log_marginal(sums),
                component.log_predictive(component.predictor(sums), rows[-1]),
                jax.nn.logmeanexp(drawn),
            )
        ]

    empty, (by_ratio, by_predictor, by_draws) = three_ways(rows)
    expected = reference(rows[:-1], rows[-1])
    np.testing.assert_allclose([empty, by_ratio, by_predictor], [0, expected, expected], atol=1e-10)
    assert by_draws == pytest.approx(expected, abs=0.05)


def test_a_full_gaussian_sums_out_and_draws_missing_cells():
    component, (mean, shape, dof) = p.FullGaussian(**PRIOR), student(REAL, PRIOR["scale"])
    predictor = component.predictor(jax.vmap(component.statistics)(REAL).sum(axis=0))
    row = np.array([np.nan, 2.0, np.nan])
    expected = stats.t(dof, mean[1], shape[1, 1] ** 0.5).logpdf(2.0)
    assert component.log_predictive(predictor, row) == pytest.approx(expected)
    assert component.log_predictive(predictor, np.full(3, np.nan)) == pytest.approx(0, abs=1e-10)
    # Hiding cells of a draw and filling them again leaves its distribution as it was.
    whole = stats.multivariate_t(mean, shape, dof, seed=0).rvs(20_000)
    keys = jax.random.split(jax.random.key(0), len(whole))
    filled = jax.jit(jax.vmap(component.fill, (None, 0, 0)))(predictor, whole * row / 2, keys)
    np.testing.assert_allclose(np.cov(filled.T), np.cov(whole.T), atol=0.12)
    np.testing.assert_allclose(filled.mean(axis=0), mean, atol=0.05)
