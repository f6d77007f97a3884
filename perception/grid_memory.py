"""Change detection in a grid of two colours, from a summary of its texture and a few cells.

After Brady & Tenenbaum (2013). A grid x of −1 and +1 is a Markov random field,
p(x | g) ∝ exp(g_across Σ x x_right + g_down Σ x x_below). Every sum is exact: a row has few
enough states to pass them down the grid.
"""

import itertools
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import logsumexp, softmax

from bnp.errors import InputError, unknown

MOST_SIDE = 6
TEXTURES = np.array(list(itertools.product(np.linspace(-1, 1, 11), repeat=2)))
"""The values of (g_across, g_down) that the observer finds equally likely."""

Memory = Literal["outliers", "summary", "items"]


def sample_grids(
    textures: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """One exact draw (rows, columns) for each texture in an array (n, 2)."""
    states, steps, within, below = _transfer(np.asarray(textures, float), shape)
    each, rows = np.arange(len(within)), []
    from_above = np.zeros_like(within)
    for rest in below:
        rows.append((from_above + within + rest + rng.gumbel(size=within.shape)).argmax(axis=1))
        from_above = steps[each, rows[-1]]
    return states[np.transpose(rows)]


def texture_posterior(grids: np.ndarray) -> np.ndarray:
    """p(texture | grid) over `TEXTURES`, for grids of the shape (n, rows, columns)."""
    grids = _checked(grids)
    across = (grids[:, :, 1:] * grids[:, :, :-1]).sum(axis=(1, 2))
    down = (grids[:, 1:] * grids[:, :-1]).sum(axis=(1, 2))
    scores = np.column_stack([across, down]) @ TEXTURES.T
    return softmax(scores - _log_normalisers(grids.shape[1:]), axis=1)


def remember(
    grids: np.ndarray, capacity: int, memory: Memory, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each grid's texture (n, 2), and its stored cells (n, rows, columns), with 0 for the rest.

    `outliers` keeps the likeliest texture, and the `capacity` cells that are least likely under
    it given their neighbours. `summary` keeps the texture and random cells, and `items` only those.
    """
    if memory not in ("outliers", "summary", "items"):
        raise unknown("memory", memory, ("outliers", "summary", "items"))
    grids = _checked(grids)
    if not 0 <= capacity <= grids[0].size:
        raise InputError(f"capacity={capacity} is not from 0 to the {grids[0].size} cells.")
    textures = TEXTURES[texture_posterior(grids).argmax(axis=1)] * (memory != "items")
    oddness = _log_flip_ratios(grids, textures) * (memory == "outliers")
    order = np.argsort((1e-6 * rng.random(grids.shape) - oddness).reshape(len(grids), -1))
    return textures, grids * (np.argsort(order) < capacity).reshape(grids.shape)


def log_odds_changed(textures: np.ndarray, stored: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """log p(test | one cell changed) / p(test | none did), given what `remember` kept.

    The first grid is taken for a draw from the field with its stored cells held, so the ratio is
    the mean, over cells, of p(test with that cell flipped) / p(test). It is infinite if a stored
    cell differs. The observer does not ask why it stored the cells that it did.
    """
    tests = _checked(tests)
    ratios = np.where(stored == 0, _log_flip_ratios(tests, textures), -np.inf)
    odds = logsumexp(ratios, axis=(1, 2)) - np.log(tests[0].size)
    return np.where((stored * tests < 0).any(axis=(1, 2)), np.inf, odds)


def proportion_correct(
    grids: np.ndarray, capacity: int, memory: Memory, rng: np.random.Generator
) -> np.ndarray:
    """For each grid, when half the tests change one cell, and the likelier answer is given."""
    grids = _checked(grids)
    kept = remember(grids, capacity, memory, rng)
    flips = 1 - 2 * np.eye(grids[0].size).reshape(-1, *grids.shape[1:])
    hits = np.mean([log_odds_changed(*kept, grids * flip) > 0 for flip in flips], axis=0)
    return (hits + (log_odds_changed(*kept, grids) <= 0)) / 2


def _checked(grids: np.ndarray) -> np.ndarray:
    grids = np.asarray(grids)
    if grids.ndim != 3 or not grids.size or not np.isin(grids, (-1, 1)).all():
        raise InputError("Grids must hold −1 and 1, in the shape (grids, rows, columns).")
    return grids


def _log_flip_ratios(grids: np.ndarray, textures: np.ndarray) -> np.ndarray:
    """For each cell, log p(the grid with it flipped) / p(the grid)."""
    framed = np.pad(grids, ((0, 0), (1, 1), (1, 1)))
    beside = framed[:, 1:-1, :-2] + framed[:, 1:-1, 2:]
    over = framed[:, :-2, 1:-1] + framed[:, 2:, 1:-1]
    across, down = textures.T[..., None, None]
    return -2 * grids * (across * beside + down * over)


def _transfer(textures: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """A row's states, and log weights: between two rows, within one, and of all below each row."""
    rows, columns = shape
    if not 1 <= min(shape) <= max(shape) <= MOST_SIDE:
        raise InputError(f"A grid's sides must be from 1 to {MOST_SIDE}, not {rows} by {columns}.")
    states = np.array(list(itertools.product((-1, 1), repeat=columns)))
    within = textures[:, :1] * (states[:, 1:] * states[:, :-1]).sum(axis=1)
    steps = textures[:, 1, None, None] * (states @ states.T)
    below = [np.zeros_like(within)]
    for _ in range(rows - 1):
        below.insert(0, logsumexp(steps + (within + below[0])[:, None], axis=2))
    return states, steps, within, np.array(below)


@cache
def _log_normalisers(shape: tuple[int, ...]) -> np.ndarray:
    _, _, within, below = _transfer(TEXTURES, shape)
    return logsumexp(within + below[0], axis=1)
