"""What samplers of latent features share: their state, and the prior's part in redrawing a row."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import digamma, gammaln
from jaxtyping import Array, ArrayLike, Bool, Float

from bnp.features.distributions import log_patterns
from bnp.sampling import pick


class FeatureChain(NamedTuple):
    """Which rows own which features, and what each feature does to each column.

    Rows that are not `present` are padding, or wait to be added. `rows` has its missing cells
    drawn, if the model needs that. `score` is about the log joint density, for comparing states.
    Once `overflow` is set, a row has lacked a free slot, and the sweep must be run again with more.
    """

    present: Float[Any, " size"]
    owners: Float[Any, "size slots"]
    loadings: Float[Any, "slots columns"]
    baseline: Float[Any, " columns"]
    rows: Float[Any, "size columns"]
    parameters: dict[str, Any]
    concentration: Float[Any, ""]
    score: Float[Any, ""]
    overflow: Bool[Any, ""]


class FeatureModel(eqx.Module):
    """A likelihood for rows given an IBP's features. A `concentration` of None is Gamma(1, 1)."""

    concentration: ArrayLike | None = None

    additive: ClassVar[bool] = False
    """Whether features add, so that one and its complement can stand for each other."""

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
        numbers = jax.tree.map(lambda part: np.asarray(part, float), parts)
        return FeatureChain._make([*numbers, np.array(False)])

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
    is that with `sign` times feature k added. Most steps change nothing, so all are tried at once,
    and the loop goes straight to the first that does.
    """
    places, thresholds = chances[0], jnp.log(chances[1] / (1 - chances[1]))
    prior_odds = jnp.log(others / (n - others))

    def to_next_change(state: tuple) -> tuple:
        reached, own, view = state
        signs = 1 - 2 * own
        tried = jax.vmap(lambda k, sign: log_likelihood(flipped(view, k, sign)))(slots, signs)
        odds = tried - log_likelihood(view) + signs * prior_odds
        changes = jnp.where((others > 0) & (places > reached) & (thresholds < odds), places, 1)
        k = jnp.argmin(changes)
        sign = signs[k] * (changes[k] < 1)
        return changes[k], own + sign * (slots == k), flipped(view, k, sign)

    slots, start = np.arange(len(own)), (jnp.full((), -1, own.dtype), own, view)
    return jax.lax.while_loop(lambda state: state[0] < 1, to_next_change, start)[1:]


def draw_unshared(
    log_likelihoods: Float[Array, " slots+1"], others: Array, rate: Array, chance: Array
) -> tuple[Array, Array]:
    """Slots for a row's own features, given the likelihood of each number of them; and overflow."""
    numbers = np.arange(len(log_likelihoods))
    log_factorials = np.cumsum(np.log(np.maximum(numbers, 1)))
    number = pick(log_likelihoods + numbers * jnp.log(rate) - log_factorials, chance)
    free = others == 0
    return free & (jnp.tri(len(free)) @ free <= number), number >= free.sum()
