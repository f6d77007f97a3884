"""The prior over motion trees: a nested CRP, and a preference for equal and small depths."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy.special import gammaln, logsumexp

from bnp.partitions.trees import Shared, log_nested, log_seating, node_counts


class TreePrior(NamedTuple):
    """log p(tree) = log nCRP(paths | depths) + α #{pairs of equal depth} − ρ Σ depths + constant.

    A dot of depth 0 is padding. A search may hold all dots at the depth `pinned`, if it is not 0.
    """

    concentration: Any = 1.0
    agreement: Any = 1.0
    depth_cost: Any = 0.1
    pinned: Any = 0.0

    def log_prob(self, shared: Shared, depth: int) -> Array:
        """Without the constant."""
        counts = _at_each_depth(shared, shared.diagonal() > 0, depth)
        nested = log_nested(*node_counts(shared, shared.diagonal() > 0, depth), self.concentration)
        return nested + counts @ (self.agreement * (counts - 1) / 2 - self._costs(depth))

    def log_places(
        self, shared: Shared, among: Bool[Array, " dot"], depth: int
    ) -> Float[Array, "dot depth depth"]:
        """The weight of each place for one more dot, laid out as by `log_seating`."""
        own = self.agreement * _at_each_depth(shared, among, depth) - self._costs(depth)
        return log_seating(shared, among, depth, self.concentration) + own

    def log_constant(self, dots: int, depth: int) -> float:
        """What makes `log_prob` sum to one: a convolution over the number of dots at each depth."""
        counts = np.arange(dots + 1)
        rest = counts[:, None] - counts
        total = np.where(counts == 0, 0.0, -np.inf)
        for level in range(1, depth + 1):
            own = counts * (self.agreement * (counts - 1) / 2 - self.depth_cost * level)
            terms = np.where(rest >= 0, total[rest], -np.inf) + own - gammaln(counts + 1)
            total = logsumexp(terms, axis=1)
        return -float(total[-1] + gammaln(dots + 1))

    def _costs(self, depth: int) -> Float[Array, " depth"]:
        levels = jnp.arange(1, depth + 1)
        return self.depth_cost * levels + 1e6 * ((self.pinned > 0) & (levels != self.pinned))


def _at_each_depth(shared: Shared, among: Array, depth: int) -> Float[Array, " depth"]:
    return ((shared.diagonal() == jnp.arange(1, depth + 1)[:, None]) & among).sum(1, dtype=float)
