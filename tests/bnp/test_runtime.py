import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bnp import gp
from bnp.runtime import calls_lapack, map_on_cores, padded_size


@given(st.integers(16, 10**7))
def test_padding_adds_at_most_a_quarter(size):
    assert size <= padded_size(size) <= 1.25 * size


def test_worker_threads_compute_in_float64_and_keep_the_order():
    found = map_on_cores(lambda n: np.asarray(n * jnp.ones(())), range(8), "")
    assert [(value.item(), value.dtype) for value in found] == [(n, "float64") for n in range(8)]


def test_factorisations_are_noticed_however_deep_they_lie():
    x = np.ones((2, 3, 1))
    assert calls_lapack(
        jax.make_jaxpr(jax.jit(lambda y: gp.GP(gp.RBF(), x, 1.0).log_prob(y)))(np.ones(3))
    )
    assert calls_lapack(jax.make_jaxpr(jnp.linalg.inv)(np.eye(2)))
    assert not calls_lapack(jax.make_jaxpr(lambda y: jnp.tril(y @ y))(np.eye(2)))
