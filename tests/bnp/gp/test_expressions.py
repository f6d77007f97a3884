import numpy as np
import pytest

import bnp
from bnp import gp
from bnp.gp.stacking import gram_matrices
from tests.random_kernels import random_expression

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("inputs", [1, 2])
def test_random_expressions_keep_their_value(inputs):
    rng = np.random.default_rng(inputs)
    x = rng.uniform(0, 4, (6, inputs))
    shortened = 0
    for _ in range(40):
        kernel, matrix = random_expression(rng, x, rng.integers(1, 7))
        text, simple = gp.to_text(kernel), gp.simplify(kernel)
        assert gp.to_text(gp.parse(text)) == text
        assert str(gp.parse(str(kernel))) == str(kernel)
        assert gp.to_text(gp.simplify(simple)) == gp.to_text(simple)
        for same in (kernel, gp.parse(text), simple, kernel.with_leaves(kernel.leaves())):
            np.testing.assert_allclose(same(x), matrix, rtol=1e-9, atol=1e-12)
        shortened += len(simple.leaves()) < len(kernel.leaves())
    assert shortened > 5


def test_a_changepoint_multiplies_out():
    kernel = gp.Changepoint(gp.RBF() + gp.Linear(), gp.Cycle(), 1.5, 0.3) * gp.Linear()
    x = np.linspace(0, 3, 7)[:, None]
    np.testing.assert_allclose(gram_matrices([kernel], x)[0], kernel(x), atol=1e-12)


@pytest.mark.parametrize(("text", "value"), [("(2 + 3) * 5", 25), ("2 + 3 * 5", 17)])
def test_brackets_matter(text, value):
    kernel = gp.parse(text)
    for same in (kernel, gp.simplify(kernel), gp.parse(gp.to_text(kernel))):
        assert same([0.0]).item() == value


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("RBF * Linear * RBF * 3", "RBF * Linear"),
        ("White + rbf + White", "White + RBF"),
        ("Cycle * Linear * White * Matern32", "White * Linear"),
        ("RBF[0] * RBF[1]", "RBF[0] * RBF[1]"),
        ("(1 + 2) * ornstein_uhlenbeck", "OrnsteinUhlenbeck"),
    ],
)
def test_simplest_forms(text, simple):
    assert str(gp.simplify(gp.parse(text))) == simple


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("RBF +", "invalid syntax"),
        ("RBF - Linear", "not a kernel, a sum or a product"),
        ("RFB", "Unknown kernel"),
        ("RBF(lengthscale=-1)", "above 0"),
        ("RBF(width=1)", "width"),
        ("Changepoint(RBF)", "two kernels"),
        ("RBF(variance=print(1))", "not a number"),
        ("RBF(variance='a')", "not a number"),
        ("os.getcwd()", "not a kernel"),
        ("RBF + " * 5000, "longer than"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(bnp.InputError, match=cause):
        gp.parse(text)


def test_a_cycle_averages_to_zero_over_its_period():
    x = np.arange(64) / 64 * 2.5
    np.testing.assert_allclose(gp.Cycle(3.0, 2.5, 0.4)(x).mean(axis=1), 0, atol=1e-12)
