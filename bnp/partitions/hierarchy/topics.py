"""Hierarchical latent Dirichlet allocation (Blei, Griffiths & Jordan 2010).

Each node has a topic ~ Dirichlet(η of its level), and each document has shares of the levels
~ Dirichlet(α). A word draws a level, and then itself from that level's topic on the path.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, Int

from bnp.partitions.hierarchy.grafting import Likelihood, Links, Tree, along_paths, upwards
from bnp.runtime import padded_size
from bnp.sampling import log_beta, log_gamma_draws, metropolis_on_logs, pick

_SMOOTHING, _SHARES, _REDRAWS = 0.1, 3.0, 3


class Latent(NamedTuple):
    """Each token's level, and by level η and α."""

    levels: Int[Any, " tokens"]
    smoothing: Float[Any, " depth"]
    shares: Float[Any, " depth"]


class Topics(Likelihood):
    """Each document's distinct `words`, and for each token its document and its place among those.

    Tokens after the first `length` are padding, and belong to no document.
    """

    words: Int[Any, "documents distinct"]
    documents: Int[Any, " tokens"]
    places: Int[Any, " tokens"]
    length: Any
    vocabulary: int = eqx.field(static=True)

    @classmethod
    def of(cls, counts: np.ndarray, depth: int) -> "Topics":
        """From counts (documents, words), with every token at the root."""
        most = min(padded_size((counts > 0).sum(axis=1).max(), 4), counts.shape[1])
        words = np.argsort(counts == 0, axis=1, kind="stable")[:, :most]
        own = np.take_along_axis(counts, words, axis=1).astype(int).ravel()
        tokens = np.full(padded_size(own.sum()), words.size)
        tokens[: own.sum()] = np.arange(words.size).repeat(own)
        latent = Latent(
            np.zeros(len(tokens), np.int32), *np.outer([_SMOOTHING, _SHARES], [1] * depth)
        )
        return cls(latent, words, tokens // most, tokens % most, own.sum(), counts.shape[1])

    def sums(self, tree: Tree) -> tuple[Array, Array, Array]:
        """Counts by leaf, level and word; by leaf and level; and by document, level and place."""
        depth, slots = len(tree.parents) + 1, len(tree.parents[-1])
        own = jnp.zeros((len(self.words), depth, self.words.shape[1]))
        own = own.at[self.documents, self.latent.levels, self.places].add(1, mode="drop")
        where = (tree.leaves[:, None, None], np.arange(depth)[:, None], self.words[:, None])
        by_leaf = jnp.zeros((slots, depth, self.vocabulary)).at[where].add(own)
        return by_leaf, by_leaf.sum(axis=-1), own

    def share(self, sums: tuple, item: Array, leaf: Array, whole_leaf: Array) -> tuple:
        return self.words[item], sums[2][item]

    def added(self, sums: tuple, share: tuple, leaf: Array, sign: int) -> tuple:
        words, counts = share
        by_leaf = sums[0].at[leaf, np.arange(len(counts))[:, None], words].add(sign * counts)
        return by_leaf, sums[1].at[leaf].add(sign * counts.sum(axis=-1)), sums[2]

    def item_gains(self, sums: tuple, links: Links, share: tuple) -> list[Array]:
        return self._gains(sums[0][..., share[0]], sums[1], links, share[1])

    def node_gains(self, sums: tuple, links: Links, level: int, node: Array) -> list[Array]:
        below = upwards(links, jnp.eye(len(sums[0])))[level][node]
        return self._gains(sums[0], sums[1], links, jnp.tensordot(below, sums[0][:, :level], 1))

    def _gains(self, by_leaf: Array, totals: Array, links: Links, cut: Array) -> list[Array]:
        def rise(level: int, counts: Array, total: Array) -> Array:
            """log Γ(x + m) / Γ(x) is −log B(x, m), but for a term that every place shares."""
            eta, more = self.latent.smoothing[level], cut[level]
            each = log_beta(eta + counts, jnp.maximum(more, 1)) * (more > 0)
            whole = log_beta(self.vocabulary * eta + total, jnp.maximum(more.sum(), 1))
            return whole * more.any() - each.sum(axis=-1)

        levels, zero = range(len(cut)), jnp.zeros(())
        existing = [
            rise(n, upwards(links, by_leaf[:, n])[n], upwards(links, totals[:, n])[n])
            for n in levels
        ]
        return along_paths(links, existing, [rise(n, zero, zero) for n in levels])

    def renewed(self, tree: Tree, key: Array) -> tuple[Latent, Array]:
        levels, smoothing, shares = self.latent
        depth, keys = len(shares), jax.random.split(key, 3)
        sizes = [1, *map(len, tree.parents)]
        owners = np.arange(depth).repeat(sizes)
        paths = (jnp.stack(tree.paths(), axis=1) + np.cumsum([0, *sizes[:-1]]))[self.documents]
        words, real = self.words[self.documents, self.places], self.documents < len(self.words)

        def tally(levels: Array) -> tuple[Array, Array]:
            nodes = jnp.take_along_axis(paths, levels[:, None], axis=1)[:, 0]
            counts = jnp.zeros((len(owners), self.vocabulary)).at[nodes, words].add(real)
            return counts, jnp.zeros((len(self.words), depth)).at[self.documents, levels].add(real)

        def redraw(number: Array, levels: Array) -> Array:
            """Every token at once, given drawn topics and shares."""
            (counts, used), own = (
                tally(levels),
                jax.random.split(jax.random.fold_in(keys[0], number), 3),
            )
            topics = jax.nn.log_softmax(log_gamma_draws(own[0], counts + smoothing[owners, None]))
            scores = log_gamma_draws(own[1], used + shares)[self.documents]
            scores += topics[paths, words[:, None]]
            return pick(scores, jax.random.uniform(own[2], levels.shape))

        levels = jax.lax.fori_loop(0, _REDRAWS, redraw, levels)
        counts, used = tally(levels)

        def of_topics(tried: Array) -> Array:
            prior = jnp.broadcast_to(tried[owners, None], counts.shape)
            return jax.ops.segment_sum(_log_urn(counts, prior), owners, depth)

        smoothing, first = metropolis_on_logs(
            of_topics, smoothing, np.full(depth, _SMOOTHING), np.arange(depth), keys[1]
        )
        shares, second = metropolis_on_logs(
            lambda tried: _log_urn(used, tried).sum()[None],
            *(shares, np.full(depth, _SHARES), np.zeros(depth, int), keys[2]),
        )
        return Latent(levels, smoothing, shares), first.sum() + second.sum()

    def counts(self, paths: np.ndarray) -> np.ndarray:
        """Tokens by node and word, on the host, given each document's nodes."""
        documents, places, levels = (
            np.asarray(own)[: int(self.length)]
            for own in (self.documents, self.places, self.latent.levels)
        )
        counts = np.zeros((paths.max() + 1, self.vocabulary))
        np.add.at(counts, (paths[documents, levels], np.asarray(self.words)[documents, places]), 1)
        return counts


def _log_urn(counts: Array, prior: Array) -> Array:
    """The log probability of a sequence with these counts, under a Dirichlet prior."""
    each = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
    return each - gammaln((counts + prior).sum(axis=-1)) + gammaln(prior.sum(axis=-1))
