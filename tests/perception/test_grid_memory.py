"""The observer of grids against a list of every grid."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

import bnp
from perception import grid_memory
from tests.sampler_checks import assert_frequencies, assert_same_joint

EVERY = np.array(list(itertools.product((-1, 1), repeat=6))).reshape(-1, 3, 2)


def field(across, down):
    def energy(grid):
        beside = sum(grid[r, 0] * grid[r, 1] for r in range(3))
        above = sum(grid[r, c] * grid[r + 1, c] for r in range(2) for c in range(2))
        return across * beside + down * above

    return softmax([energy(grid) for grid in EVERY])


def test_draws_follow_the_field():
    textures = np.tile([0.5, -0.3], (20_000, 1))
    draws = grid_memory.sample_grids(textures, (3, 2), np.random.default_rng(0))
    weights = {grid.tobytes(): p for grid, p in zip(EVERY, field(0.5, -0.3), strict=True)}
    assert_frequencies([grid.tobytes() for grid in draws], weights)


def test_the_posterior_over_textures_matches_enumeration():
    likelihoods = np.array([field(*texture) for texture in grid_memory.TEXTURES]).T
    expected = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(grid_memory.texture_posterior(EVERY), expected)


def test_draws_and_posterior_share_one_joint_distribution():
    rng = np.random.default_rng(0)
    before = rng.choice(grid_memory.TEXTURES, 3000)
    grids = grid_memory.sample_grids(before, (4, 4), rng)
    chances = grid_memory.texture_posterior(grids).cumsum(axis=1)
    after = grid_memory.TEXTURES[(chances > rng.random((3000, 1))).argmax(axis=1)]
    match = (grids[:, 0, 0] * grids[:, 0, 1])[:, None]
    assert_same_joint(*(np.hstack([g, g**2, g * match]) for g in (before, after)))


def test_the_odds_of_a_change_match_enumeration():
    stored = np.array([[1, 0], [0, 0], [0, -1]])
    unchanged = field(0.6, 0.2) * (EVERY * stored >= 0).all(axis=(1, 2))
    changed = ((EVERY[:, None] != EVERY).sum(axis=(2, 3)) == 1) @ unchanged / 6
    odds = grid_memory.log_odds_changed(np.array([[0.6, 0.2]]), stored[None], EVERY)
    possible = unchanged > 0
    np.testing.assert_allclose(odds[possible], np.log(changed[possible] / unchanged[possible]))
    assert np.isposinf(odds[~possible]).all()


def test_the_odd_cell_is_the_one_stored():
    grid = np.ones((1, 5, 5), int)
    grid[0, 1, 3] = -1
    _, stored = grid_memory.remember(grid, 1, "outliers", np.random.default_rng(0))
    np.testing.assert_array_equal(stored, np.minimum(grid, 0))


def test_items_alone_give_the_accuracy_of_slots():
    correct = grid_memory.proportion_correct(EVERY, 2, "items", np.random.default_rng(0))
    np.testing.assert_allclose(correct, (1 + 2 / 6) / 2)


@pytest.mark.parametrize(
    ("grids", "capacity", "message"),
    [(EVERY > 0, 1, "−1 and 1"), (EVERY, 7, "6 cells"), (np.ones((1, 9, 9)), 1, "from 1 to 6")],
)
def test_a_mistake_is_named(grids, capacity, message):
    with pytest.raises(bnp.InputError, match=message):
        grid_memory.remember(grids, capacity, "outliers", np.random.default_rng(0))
