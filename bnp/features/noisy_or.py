"""Binary rows as the overlay of binary features."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import betaln
from jaxtyping import Array, ArrayLike

from bnp.features import edits
from bnp.features.buffet import FeatureChain, FeatureModel, draw_unshared, redraw_shared

_STEPS = 9
_LEAK_PRIOR, _EFFICACY_PRIOR = (1.0, 9.0), (9.0, 1.0)


class NoisyOr(FeatureModel):
    """P(x = 1) = 1 − (1 − ε)(1 − λ)^(z · y), where y ~ Bernoulli(p) says which features cover x.

    From Wood, Griffiths & Ghahramani (2006). Left as None, the `leak` ε is Beta(1, 9), the
    `efficacy` λ is Beta(9, 1), and the `density` p is uniform.
    """

    leak: ArrayLike | None = None
    efficacy: ArrayLike | None = None
    density: ArrayLike | None = None

    def first_parameters(self, width: int) -> dict[str, Any]:
        usual = {"leak": 0.1, "efficacy": 0.9, "density": 0.2}
        return {n: v if getattr(self, n) is None else getattr(self, n) for n, v in usual.items()}

    def sweep(self, rows: Array, chain: FeatureChain, key: Array, n: Any = None) -> FeatureChain:
        keys = jax.random.split(key, 5)
        rows, chain = jax.tree.map(jnp.asarray, (rows, chain))
        chain = _redraw_rows(rows, chain, keys[0], len(rows) if n is None else n)
        ones, zeros = (chain.present[:, None] * (rows == value) for value in (1, 0))
        chain = _redraw_loadings(ones, zeros, chain, keys[1])
        leak, efficacy, score = self._redraw_noise(ones, zeros, chain, keys[2])
        on = chain.loadings.sum()
        off = chain.owners.any(axis=0).sum() * rows.shape[1] - on
        if self.density is None:
            both = jax.random.gamma(keys[3], jnp.stack([on, off]) + 1)
            density, score = both[0] / both.sum(), score + betaln(on + 1, off + 1)
        else:
            density = chain.parameters["density"]
            score += on * jnp.log(density) + off * jnp.log1p(-density)
        return chain._replace(
            parameters={"leak": leak, "efficacy": efficacy, "density": density},
            concentration=self._redrawn_concentration(chain, keys[4]),
            score=score + self._log_prior(chain),
        )

    def _redraw_noise(self, ones: Array, zeros: Array, chain: FeatureChain, key: Array) -> tuple:
        """Metropolis steps on the logits of ε and λ, and the log likelihood then."""
        covers, bins = (chain.owners @ chain.loadings).astype(int), chain.owners.shape[1] + 1
        counts = [jnp.bincount(covers.ravel(), w.ravel(), length=bins) for w in (ones, zeros)]
        free = np.array([self.leak is None, self.efficacy is None])
        a, b = np.transpose([_LEAK_PRIOR, _EFFICACY_PRIOR])
        sizes, jumps, chances = jax.random.uniform(key, (3, _STEPS))

        def log_likelihood(both: Array) -> Array:
            off = _log_off(both[0], both[1], jnp.arange(bins))
            return counts[0] @ _log_on(off) + counts[1] @ off

        def log_density(both: Array) -> Array:
            return log_likelihood(both) + jnp.sum(a * jnp.log(both) + b * jnp.log1p(-both))

        def step(number: Array, both: Array) -> Array:
            jump = 3 * 0.02 ** sizes[number] * (2 * jumps[number] - 1)
            moved = jax.nn.sigmoid(jax.scipy.special.logit(both) + jump)
            tried = jnp.where(free & (np.arange(2) == number % 2), moved, both)
            gain = log_density(tried) - log_density(both)
            return jnp.where(jnp.log(chances[number]) < gain, tried, both)

        both = jnp.stack([chain.parameters["leak"], chain.parameters["efficacy"]])
        both = jax.lax.fori_loop(0, _STEPS, step, both) if free.any() else both
        return both[0], both[1], log_likelihood(both)

    def rearranged(
        self, rows: np.ndarray, chain: FeatureChain, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return edits.of_overlays(rows, chain.owners > 0, chain.loadings > 0, rng)


def _log_off(leak: Array, efficacy: Array, covers: ArrayLike) -> Array:
    return jnp.log1p(-leak) + covers * jnp.log1p(-efficacy)


def _log_on(log_off: Array) -> Array:
    return jnp.log(-jnp.expm1(log_off))


def _redraw_rows(rows: Array, chain: FeatureChain, key: Array, n: Any) -> FeatureChain:
    (size, slots), width = chain.owners.shape, rows.shape[1]
    leak, efficacy, density = (chain.parameters[name] for name in ("leak", "efficacy", "density"))
    # By the features that cover a cell, and the new ones, whose loadings are summed out.
    steps = np.arange(slots + 1)
    off = _log_off(leak, efficacy, steps[:, None]) + steps * jnp.log1p(-efficacy * density)
    table = jnp.stack([off, _log_on(off), 0 * off])
    kinds = jnp.where(jnp.isnan(rows), 2, rows).astype(int)
    chances = jax.random.uniform(key, (size, 2 * slots + 1))

    def visit(i: Array, state: tuple) -> tuple:
        present, owners, loadings, counts, overflow = state
        others, among, cells = counts[1:] - owners[i], counts[0] - present[i] + 1, table[:, :, 0]
        own, _ = redraw_shared(
            owners[i],
            others,
            among,
            chances[i, 1:].reshape(2, -1),
            owners[i] @ loadings,
            lambda covers, k, sign: covers + sign * loadings[k],
            lambda covers: cells[kinds[i], covers.astype(int)].sum(),
        )
        shared, loadings = own * (others > 0), loadings * (others > 0)[:, None]
        covers = (shared @ loadings).astype(int)
        by_number = table[kinds[i], covers].sum(axis=0)
        new, full = draw_unshared(by_number, others, chain.concentration / among, chances[i, 0])

        def draw_one(state: tuple) -> tuple:
            waiting, loadings, covers = state
            k, later = jnp.argmax(waiting), waiting.sum() - 1
            odds = table[kinds[i], covers + 1, later] - table[kinds[i], covers, later]
            chance = jax.random.uniform(jax.random.fold_in(key, size + i * slots + k), (width,))
            on = chance < jax.nn.sigmoid(odds + jnp.log(density / (1 - density)))
            return waiting.at[k].set(False), loadings.at[k].set(on), covers + on

        loadings = jax.lax.while_loop(lambda s: s[0].any(), draw_one, (new, loadings, covers))[1]
        counts = jnp.append(among, others + shared + new)
        return (
            present.at[i].set(1),
            owners.at[i].set(shared + new),
            loadings,
            counts,
            overflow | full,
        )

    counts = jnp.append(chain.present.sum(), chain.owners.sum(axis=0))
    start = (chain.present, chain.owners, chain.loadings, counts, chain.overflow)
    present, owners, loadings, _, overflow = jax.lax.fori_loop(0, n, visit, start)
    return chain._replace(present=present, owners=owners, loadings=loadings, overflow=overflow)


def _redraw_loadings(ones: Array, zeros: Array, chain: FeatureChain, key: Array) -> FeatureChain:
    leak, efficacy, density = (chain.parameters[name] for name in ("leak", "efficacy", "density"))
    slots, used = len(chain.loadings), chain.owners.any(axis=0)
    gains = jnp.diff(_log_on(_log_off(leak, efficacy, np.arange(slots + 1))))
    chances = jax.random.uniform(key, (slots, chain.loadings.shape[1] + 1))
    order = jnp.argsort(chances[:, 0] - used)

    def redraw(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        (loadings, covers), k = state, order[step]
        owners = chain.owners[:, k]
        covers -= jnp.outer(owners, loadings[k])
        odds = owners @ (ones * gains[covers.astype(int)] + zeros * jnp.log1p(-efficacy))
        on = chances[k, 1:] < jax.nn.sigmoid(odds + jnp.log(density / (1 - density)))
        return loadings.at[k].set(on), covers + jnp.outer(owners, on)

    start = (chain.loadings * used[:, None], chain.owners @ chain.loadings)
    return chain._replace(loadings=jax.lax.fori_loop(0, used.sum(), redraw, start)[0])
