import jax
import numpy as np
from scipy import stats

from bnp.splitmix import quick_key


def test_bits_are_those_of_the_reference_generator(float64):
    bits = jax.random.bits(quick_key(np.array([0, 1234567], np.uint32)), (3,), "uint64")
    assert bits.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_split_keys_give_independent_draws(float64):
    keys = jax.random.split(quick_key(np.array([1, 2], np.uint32)), 20_000)
    draws = np.asarray(jax.vmap(lambda key: jax.random.gamma(key, 0.7, (3,)))(keys))
    assert stats.kstest(draws.ravel(), stats.gamma(0.7).cdf).pvalue > 1e-4
    assert np.abs(np.corrcoef(np.c_[draws[1:], draws[:-1]].T) - np.eye(6)).max() < 0.03
