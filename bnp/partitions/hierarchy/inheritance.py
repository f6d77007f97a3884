"""Features that change down a tree, with every node's values summed out by passing messages.

A message is a tuple of arrays, by node first and by column last, that add when likelihoods of a
node's values multiply.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bnp.partitions.hierarchy.grafting import Likelihood, Links, Tree
from bnp.sampling import metropolis_on_logs

type Message = tuple[Array, ...]


class Channel(eqx.Module):
    """Columns of one kind. Each has its own noise; the rate of change is shared within a level."""

    statistics: Float[Any, "items statistics columns"]

    def observed(self, statistics: Array, noise: Array) -> Message:
        """What items say of their leaf."""
        raise NotImplementedError

    def passed(self, message: Message, rate: Array) -> Message:
        """What a node's message says of its parent, or of its child."""
        raise NotImplementedError

    def at_root(self, message: Message) -> Message:
        """With any part of the root's prior that `total` leaves out."""
        return message

    def total(self, message: Message) -> Float[Array, "... columns"]:
        """The log likelihood, with the node's value summed out."""
        raise NotImplementedError


class Drift(Channel):
    """Real columns. The root is N(0, 1), a child N(parent, rate) and an item N(leaf, noise).

    A message (a, b, c) stands for exp(c + bθ − aθ²/2).
    """

    @classmethod
    def of(cls, values: np.ndarray) -> "Drift":
        """From standardised values (items, columns)."""
        known = np.nan_to_num(values)
        return cls(np.stack([~np.isnan(values), known, known**2], axis=1))

    def observed(self, statistics: Array, noise: Array) -> Message:
        count, total, squares = jnp.moveaxis(statistics, -2, 0)
        constant = -(squares / noise + count * jnp.log(2 * np.pi * noise)) / 2
        return count / noise, total / noise, constant

    def passed(self, message: Message, rate: Array) -> Message:
        a, b, c = message
        kept = 1 / (1 + a * rate)
        return a * kept, b * kept, c + (jnp.log(kept) + b**2 * rate * kept) / 2

    def at_root(self, message: Message) -> Message:
        return message[0] + 1, *message[1:]

    def total(self, message: Message) -> Array:
        a, b, c = message
        return c + (b**2 / a - jnp.log(a)) / 2


class Mutation(Channel):
    """Columns of categories (Kemp, Perfors & Tenenbaum 2004). The root's value is drawn from the
    `base` rates. A child's is drawn anew with the odds `rate`, and an item's with the odds `noise`.
    """

    base: Float[Any, "levels columns"]

    @classmethod
    def of(cls, values: np.ndarray) -> "Mutation":
        """From whole numbers (items, columns)."""
        marks = 1.0 * (values[:, None] == np.arange(np.nanmax(values) + 1)[:, None])
        counts = marks.sum(axis=0) + marks.any(axis=0) + 1e-30
        return cls(marks, counts / counts.sum(axis=0))

    def observed(self, statistics: Array, noise: Array) -> Message:
        redrawn = (statistics * jnp.log(self.base * noise / (1 + noise))).sum(
            axis=-2, keepdims=True
        )
        return (redrawn + statistics * jnp.log1p(1 / (noise * self.base)),)

    def _scaled(self, message: Message) -> tuple[Array, Array, Array]:
        # Unrolled, since XLA is slow to reduce over a short axis.
        each = jnp.unstack(message[0], axis=-2)
        highest = jnp.max(message[0], axis=-2) if len(each) > 2 else jnp.maximum(*each)
        chances = jnp.exp(message[0] - highest[..., None, :])
        weighted = chances * self.base
        mean = weighted.sum(axis=-2) if len(each) > 2 else jnp.add(*jnp.unstack(weighted, axis=-2))
        return highest, chances, mean

    def passed(self, message: Message, rate: Array) -> Message:
        highest, chances, mean = self._scaled(message)
        return (
            highest[..., None, :] + jnp.log((chances + rate * mean[..., None, :]) / (1 + rate)),
        )

    def total(self, message: Message) -> Array:
        highest, _, mean = self._scaled(message)
        return highest + jnp.log(mean)


def _plus(first: Message, second: Message, sign: int = 1) -> Message:
    return tuple(a + sign * b for a, b in zip(first, second, strict=True))


def _noise(latent: tuple) -> Array:
    """Columns may be as alike in noise as in rates, or pure noise would get a leaf a row."""
    (*_, typical, spread), own = latent
    return typical * own ** (spread / (1 + spread))


def _upwards(channel: Channel, latent: tuple, sums: Array, links: Links) -> tuple[list, list]:
    """By level: what each node's items say of it, and from level 1 what that says of its parent."""
    rates, ups = latent[0], [channel.observed(sums, _noise(latent))]
    passed: list[Message] = []
    for level in reversed(range(len(links))):
        passed.insert(0, channel.passed(ups[0], rates[level]))
        ups.insert(0, tuple(jnp.tensordot(links[level], part, 1) for part in passed[0]))
    return [channel.at_root(ups[0]), *ups[1:]], passed


def _gains(
    channel: Channel,
    rates: Array,
    links: Links,
    messages: tuple[list, list],
    cut: Message,
    level: int,
) -> list[Array]:
    """`cut` is what the graft says of the node, at `level`, from which it will hang."""
    ups, passed = messages
    beliefs = [ups[0]]
    for below in range(level):
        parents = tuple(part[jnp.argmax(links[below], axis=0)] for part in beliefs[-1])
        rest = channel.passed(_plus(parents, passed[below], -1), rates[below])
        beliefs.append(_plus(ups[below + 1], rest))
    gains: list[Array] = []
    for host in reversed(range(level + 1)):
        joined = channel.total(_plus(beliefs[host], cut)) - channel.total(beliefs[host])
        gains.insert(0, joined.sum(axis=-1))
        cut = channel.passed(cut, rates[host - 1])
    return gains


class Inheritance(Likelihood):
    """`latent` holds, for each channel, two arrays: its levels' rates, then the typical noise
    and its spread; and each column's own factor of noise."""

    channels: list[Channel]

    @classmethod
    def of(cls, channels: list[Channel], depth: int) -> "Inheritance":
        """With hyperparameters at the centres of their priors."""
        return cls([_centres(channel, depth - 1) for channel in channels], channels)

    def sums(self, tree: Tree) -> list[Array]:
        slots = len(tree.parents[-1])
        return [jax.ops.segment_sum(own.statistics, tree.leaves, slots) for own in self.channels]

    def share(self, sums: list[Array], item: Array, leaf: Array, whole_leaf: Array) -> list[Array]:
        pairs = zip(self.channels, sums, strict=True)
        return [
            jnp.where(whole_leaf, own[leaf], channel.statistics[item]) for channel, own in pairs
        ]

    def added(self, sums: list[Array], share: list[Array], leaf: Array, sign: int) -> list[Array]:
        return [own.at[leaf].add(sign * more) for own, more in zip(sums, share, strict=True)]

    def item_gains(self, sums: list[Array], links: Links, share: list[Array]) -> list[Array]:
        each = []
        for channel, latent, own, cells in zip(
            self.channels, self.latent, sums, share, strict=True
        ):
            messages, cut = (
                _upwards(channel, latent, own, links),
                channel.observed(cells, _noise(latent)),
            )
            each.append(_gains(channel, latent[0], links, messages, cut, len(links)))
        return jax.tree.map(lambda *gains: sum(gains), *each)

    def node_gains(self, sums: list[Array], links: Links, level: int, node: Array) -> list[Array]:
        each = []
        for channel, latent, own in zip(self.channels, self.latent, sums, strict=True):
            messages = _upwards(channel, latent, own, links)
            cut = tuple(part[node] for part in messages[1][level - 1])
            each.append(_gains(channel, latent[0], links, messages, cut, level - 1))
        return jax.tree.map(lambda *gains: sum(gains), *each)

    def renewed(self, tree: Tree, key: Array) -> tuple[list, Array]:
        keys = jax.random.split(key, len(self.channels))
        jobs = zip(self.channels, self.latent, self.sums(tree), keys, strict=True)
        each = [_renewed(tree.links(), *job) for job in jobs]
        return [own[0] for own in each], jnp.stack([own[1] for own in each]).sum()


def _centres(channel: Channel, levels: int) -> tuple[np.ndarray, np.ndarray]:
    return np.r_[np.full(levels, 1 / (levels + 1)), 1, 1], np.ones(channel.statistics.shape[-1])


def _renewed(links: Links, channel: Channel, latent: tuple, sums: Array, key: Array) -> tuple:
    def by_column(rates: Array, noise: Array) -> Array:
        return channel.total(_upwards(channel, (rates, noise), sums, links)[0][0])[0]

    (rates, noise), centres, keys = latent, _centres(channel, len(links)), jax.random.split(key)
    columns, shared = np.arange(len(noise)), np.zeros(len(rates), int)
    noise, _ = metropolis_on_logs(
        lambda tried: by_column(rates, tried), noise, centres[1], columns, keys[0]
    )
    rates, score = metropolis_on_logs(
        lambda tried: by_column(tried, noise).sum()[None], rates, centres[0], shared, keys[1]
    )
    return (rates, noise), score[0]
