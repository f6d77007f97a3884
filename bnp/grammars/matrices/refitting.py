"""Fit the chosen expression to the whole matrix, and average what it predicts for each cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnp.errors import NumericalError
from bnp.grammars.matrices.gibbs import Gibbs, settled
from bnp.grammars.matrices.nodes import Gaussian
from bnp.grammars.matrices.productions import Grower, Production
from bnp.grammars.matrices.search import Fold

_DOUBLINGS, _DRIFT = 4, 0.1


class Fit(NamedTuple):
    """A settled state, and each cell's posterior predictive mean and variance, given M and B."""

    root: Gaussian
    mean: np.ndarray
    variance: np.ndarray
    doubts: list[str]


def refitted(
    values: np.ndarray, derivation: Sequence[Production], draws: int, rng: np.random.Generator
) -> Fit:
    """Apply the productions in turn, and sample until two stretches of the chain agree.

    They agree if their means differ by less than a tenth of the noise's variance, in mean square.
    """
    everything = (np.arange(values.shape[0]), np.arange(values.shape[1]))
    whole, missing = Fold(values, everything, everything), np.isnan(values)
    node = whole.start(rng)
    for production in derivation:
        node = whole.fitted(node, production, Grower(rng, draws, patient=True))

    def stretch(node: Gaussian, sweeps: int) -> tuple[Gaussian, np.ndarray]:
        moments = np.zeros((2, *values.shape))
        for _ in range(sweeps):
            node = Gibbs(rng).sweep(node, missing)
            mean = node.mean()
            moments[0] += mean
            moments[1] += mean**2 + node.variance
        return node, moments / sweeps

    node, before = stretch(node, draws)
    for doubling in range(1, _DOUBLINGS + 1):
        node, now = stretch(node, draws * 2**doubling)
        drift = float(np.mean((now[0] - before[0]) ** 2) / node.variance.item())
        if drift < _DRIFT:
            break
        before = now
    if not np.isfinite(now).all():
        raise NumericalError("The fitted matrix is not finite. Look for extreme values.")
    doubts = [f"the fitted cells still move by {drift:.0%} of the noise's variance"]
    return Fit(settled(node, missing), now[0], now[1] - now[0] ** 2, doubts * (drift >= _DRIFT))
