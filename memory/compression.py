"""An observer who learns how often each thing is seen, and gives common things short codes.

After Brady, Konkle & Alvarez (2009), whose things are pairs of colours.
"""

import heapq

import numpy as np

from bnp.errors import InputError


def huffman_lengths(weights: np.ndarray) -> np.ndarray:
    """The bits for each symbol in the prefix code of least expected length (Huffman 1952)."""
    lengths = np.zeros(len(weights), int)
    trees = [(weight, [symbol]) for symbol, weight in enumerate(np.asarray(weights).tolist())]
    heapq.heapify(trees)
    while len(trees) > 1:
        (first, left), (second, right) = heapq.heappop(trees), heapq.heappop(trees)
        lengths[left + right] += 1
        heapq.heappush(trees, (first + second, left + right))
    return lengths


def code_lengths(
    displays: np.ndarray, colours: int, chunk: int = 2, smoothing: float = 1.0, every: int = 10
) -> np.ndarray:
    """The bits that each display takes, in a code learned from those before it.

    A display is read as runs of `chunk` items. The observer has a Dirichlet prior over all the
    possible runs, and a Huffman code for its posterior mean, (count + smoothing) / total.

    Args:
        displays: Colours numbered from 0, of the shape (trial, item). A shorter display ends in −1.
        colours: How many there are.
        chunk: 2 to learn pairs; 1 to learn only how common each colour is.
        smoothing: The prior count of each run.
        every: The number of trials between revisions of the code.
    """
    displays = np.asarray(displays)
    if chunk not in (1, 2) or every < 1 or not 0 < smoothing < np.inf:
        raise InputError("chunk must be 1 or 2, every at least 1, and smoothing above 0.")
    if displays.ndim != 2 or not np.isin(displays, np.arange(-1, colours)).all():
        raise InputError(f"displays must be (trial, item), with colours from 0 to {colours - 1}.")
    whole = displays.shape[1] % chunk == 0
    runs = displays.astype(int).reshape(len(displays), -1, chunk if whole else 1)
    shown = runs[..., 0] >= 0
    if not whole or ((runs >= 0) != shown[..., None]).any():
        raise InputError("To be read in pairs, each display needs an even number of items.")
    symbols = np.where(shown, runs @ colours ** np.arange(chunk), 0)
    counts, bits = np.full(colours**chunk, float(smoothing)), np.zeros(len(displays))
    for first in range(0, len(displays), every):
        now = slice(first, first + every)
        bits[now] = (huffman_lengths(counts)[symbols[now]] * shown[now]).sum(axis=1)
        counts += np.bincount(symbols[now][shown[now]], minlength=len(counts))
    return bits


def items_held(items: np.ndarray | int, bits: np.ndarray, budget: float) -> np.ndarray:
    """How many of a display's items fit in a memory of `budget` bits."""
    return items * np.minimum(1, budget / bits)


def apparent_number(
    items: np.ndarray | int, bits: np.ndarray, colours: int, weight: float
) -> np.ndarray:
    """A blend of the true number, and the number of unrelated items that take as many bits."""
    return (1 - weight) * items + weight * bits / np.log2(colours)
