"""The learned code against every prefix code, and against counts made by hand."""

import itertools

import numpy as np
import pytest

import bnp
from memory.compression import apparent_number, code_lengths, huffman_lengths, items_held


@pytest.mark.parametrize("seed", range(3))
def test_no_prefix_code_is_shorter(seed):
    weights = np.random.default_rng(seed).dirichlet(np.full(5, 0.7))
    codes = np.array(list(itertools.product(range(1, 5), repeat=5)))
    best = (codes[(0.5**codes).sum(axis=1) <= 1] @ weights).min()
    lengths = huffman_lengths(weights)
    assert (0.5**lengths).sum() == 1
    assert lengths @ weights == pytest.approx(best)


def test_a_display_is_coded_from_earlier_ones_alone():
    displays = [[0, 1, 0, 1, 0, 1], [0, 1, 0, 1, -1, -1], [0, 1, -1, -1, -1, -1]]
    # Four pairs take 2 bits each, until one outweighs the rest together and takes 1.
    np.testing.assert_array_equal(code_lengths(displays, 2, every=1), [6, 2, 1])
    np.testing.assert_array_equal(code_lengths(displays, 2, every=2), [6, 4, 1])
    np.testing.assert_array_equal(code_lengths(displays, 2, chunk=1, every=1), [6, 4, 2])


def test_the_learned_code_reaches_the_entropy_of_its_source():
    pairs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    drawn = np.random.default_rng(0).choice(pairs, (2000, 4), p=[1 / 8, 1 / 2, 1 / 4, 1 / 8])
    bits = code_lengths(drawn.reshape(-1, 8), 2)
    assert bits[200:].mean() == pytest.approx(4 * 1.75, abs=0.16)


def test_readouts():
    np.testing.assert_allclose(items_held(8, np.array([24, 5]), 12), [4, 8])
    np.testing.assert_allclose(apparent_number(10, np.array([30, 15]), 8, 0.2), [10, 9])


@pytest.mark.parametrize(
    ("displays", "message"),
    [([[0, 2]], "from 0 to 1"), ([[0, 1, 0]], "even number"), ([[0, -1]], "even number")],
)
def test_a_mistake_is_named(displays, message):
    with pytest.raises(bnp.InputError, match=message):
        code_lengths(displays, 2)
