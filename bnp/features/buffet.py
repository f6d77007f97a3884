"""What samplers of latent features share: their state, and the prior's part in redrawing a row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, gammaln
from jaxtyping import Array, ArrayLike, Bool, Float

from bnp.features.distributions import log_patterns
from bnp.sampling import either, pick


class FeatureChain(NamedTuple):
    """Which rows own which features, and what each feature does to each column.

    Rows that are not `present` are padding, or wait to be added. `rows` has its missing cells
    drawn, if the model needs that. `score` is about the log joint density, for comparing states.
    Once `overflow` is set, a row has lacked a free slot, and the sweep must be run again with more.
    """

    present: Float[Array, " size"]
    owners: Float[Array, "size slots"]
    loadings: Float[Array, "slots columns"]
    baseline: Float[Array, " columns"]
    rows: Float[Array, "size columns"]
    parameters: dict[str, Array]
    concentration: Float[Array, ""]
    score: Float[Array, ""]
    overflow: Bool[Array, ""]


class FeatureModel(eqx.Module):
    """A likelihood for rows given an IBP's features. A `concentration` of None is Gamma(1, 1)."""

    concentration: ArrayLike | None = None

    def start(self, rows: np.ndarray, slots: int, n: int | None = None) -> FeatureChain:
        """No features, with the first `n` rows present; by default all."""
        size, width = rows.shape
        parts: Any = (
            np.arange(size) < (size if n is None else n),
            np.zeros((size, slots)),
            np.zeros((slots, width)),
            np.zeros(width),
            np.nan_to_num(rows),
            self.first_parameters(width),
            1.0 if self.concentration is None else self.concentration,
            -np.inf,
        )
        return FeatureChain(*jax.tree.map(lambda a: np.asarray(a, float), parts), np.array(False))

    def first_parameters(self, width: int) -> dict[str, Any]:
        """Those that a chain starts from."""
        raise NotImplementedError

    def sweep(self, rows: Array, chain: FeatureChain, key: Array, n: Any = None) -> FeatureChain:
        """One step of a Markov chain given the first `n` rows, in which NaN is a missing cell."""
        raise NotImplementedError

    def rearranged(
        self, rows: np.ndarray, chain: FeatureChain, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Owners and loadings after a random edit of whole features, to escape a poor optimum."""
        raise NotImplementedError

    def _redrawn_concentration(self, chain: FeatureChain, key: Array) -> Array:
        if self.concentration is not None:
            return chain.concentration
        return jax.random.gamma(key, 1.0 + chain.owners.any(axis=0).sum()) / (1 + _harmonic(chain))

    def _log_prior(self, chain: FeatureChain) -> Array:
        """That of the owners, up to a constant, if no two features are equal."""
        counts = chain.owners.sum(axis=0)
        number, patterns = (counts > 0).sum(), log_patterns(counts, chain.present.sum())
        if self.concentration is not None:
            return patterns + number * jnp.log(self.concentration)
        return patterns + gammaln(1.0 + number) - number * jnp.log(1 + _harmonic(chain))


def _harmonic(chain: FeatureChain) -> Array:
    return digamma(chain.present.sum() + 1) + np.euler_gamma


def redraw_shared(
    own: Array,
    others: Array,
    n: Array,
    chances: Float[Array, "2 slots"],
    view: Any,
    flipped: Callable[[Any, Array, Array], Any],
    log_likelihood: Callable[[Any], Array],
) -> tuple[Array, Any]:
    """Gibbs steps, in a random order, on each feature that some of the n − 1 `others` have.

    `view` is what the likelihood needs of the row's features `own`, and `flipped(view, k, sign)`
    is that with feature k added or taken away.
    """

    def step(_: Array, state: tuple) -> tuple:
        waiting, own, view, present = state
        k = jnp.argmin(waiting)
        sign = 1 - 2 * own[k]
        tried = flipped(view, k, sign)
        new = log_likelihood(tried)
        odds = new - present + sign * jnp.log(others[k] / (n - others[k]))
        changed = (own.at[k].add(sign), tried, new)
        kept = either(chances[1, k] * (1 + jnp.exp(-odds)) < 1, changed, (own, view, present))
        return waiting.at[k].set(2), *kept

    start = (jnp.where(others > 0, chances[0], 2), own, view, log_likelihood(view))
    return jax.lax.fori_loop(0, (others > 0).sum(), step, start)[1:3]


def draw_unshared(
    log_likelihoods: Float[Array, " slots+1"], others: Array, rate: Array, chance: Array
) -> tuple[Array, Array]:
    """Slots for a row's own features, given the likelihood of each number of them; and overflow."""
    numbers = np.arange(len(log_likelihoods))
    log_factorials = np.cumsum(np.log(np.maximum(numbers, 1)))
    number = pick(log_likelihoods + numbers * jnp.log(rate) - log_factorials, chance)
    free = others == 0
    return free & (jnp.tri(len(free)) @ free <= number), number >= free.sum()
