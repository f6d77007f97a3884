"""A Chinese restaurant mixture of GP experts, learned by a particle filter."""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.special import gammaln, logsumexp

from bnp.fitting.model import Params
from bnp.partitions.prior import seating
from bnp.partitions.sequential import choose
from bnp.runtime import seed_for
from memory.functions.episodes import Episode
from memory.functions.gaussian import TYPE_TRENDS, TYPE_VARIANCE, TYPE_WEIGHTS
from memory.functions.learner import NOISE_LEVELS, Bayesian, Parameter, near, positive

CONCENTRATIONS = np.array([0.02, 0.3, 4.0])
KINDS = ("rising", "falling", "quadratic", "smooth")
SMOOTH_LENGTHSCALE = 0.25
# An expert's x are normal, with a normal-inverse-gamma prior about the middle of the range.
GATE_WEIGHT, GATE_SHAPE, GATE_SCALE = 0.5, 2.0, 0.06
CONTEXT_WEIGHT = 0.5
_BINS, _MORE_SLOTS, _SMOOTH_FEATURES = 8, 4, 8
_NODES = np.linspace(0, 1, 33)

_seating, _choose = jax.jit(seating), jax.jit(choose)


def _similarity(x: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * ((x[:, None] - _NODES) / SMOOTH_LENGTHSCALE) ** 2)


@cache
def _projection() -> np.ndarray:
    values, vectors = np.linalg.eigh(_similarity(_NODES))
    return vectors[:, -_SMOOTH_FEATURES:] / np.sqrt(values[-_SMOOTH_FEATURES:])


def _features(x: np.ndarray) -> np.ndarray:
    """1, x, x² and the leading eigenfunctions of the RBF kernel, shape (feature, point)."""
    return np.column_stack([np.vander(x, 3, True), _similarity(x) @ _projection()]).T


class _Experts(NamedTuple):
    """Each array starts with the axes (particle, slot). An expert keeps a GP of every kind."""

    counts: np.ndarray
    sums: np.ndarray  # Of x − ½ and its square.
    contexts: np.ndarray
    log_kinds: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def unused(cls, particles: int, contexts: int) -> "_Experts":
        means, variances = np.zeros((2, len(KINDS), 3 + _SMOOTH_FEATURES))
        means[:, :3], variances[:, :3] = np.swapaxes([TYPE_TRENDS[kind] for kind in KINDS], 0, 1)
        variances[:-1, 1] += TYPE_VARIANCE
        variances[-1, 3:] = TYPE_VARIANCE
        weights = np.array([TYPE_WEIGHTS[kind] for kind in KINDS])
        blank = (np.zeros(()), np.zeros(2), np.zeros(contexts), np.log(weights / weights.sum()))
        one = (*blank, means, np.array([np.diag(row) for row in variances]))
        return cls(*(np.tile(part, (particles, _MORE_SLOTS) + (1,) * part.ndim) for part in one))

    def log_gate(self, concentration: float, x: np.ndarray, context: np.ndarray) -> np.ndarray:
        """log p(expert, x, context), shape (particle, slot, point)."""
        count, (total, squares) = self.counts[..., None], np.split(self.sums, 2, axis=-1)
        weight, shape = GATE_WEIGHT + count, GATE_SHAPE + count / 2
        width = (2 * GATE_SCALE + squares - total**2 / weight) * (1 + 1 / weight)
        place = gammaln(shape + 0.5) - gammaln(shape) - 0.5 * np.log(np.pi * width)
        place = place - (shape + 0.5) * np.log1p((x - 0.5 - total / weight) ** 2 / width)
        base = CONTEXT_WEIGHT / self.contexts.shape[-1]
        cue = (self.contexts[..., context] + base) / (count + CONTEXT_WEIGHT)
        seats = np.asarray(_seating(self.counts, concentration))[..., None]
        with np.errstate(divide="ignore"):
            return place + np.log(cue * seats / seats.sum(axis=1, keepdims=True))

    def predict(self, x: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of y, shape (particle, slot, kind, point)."""
        features = _features(x)
        shared = np.tensordot(self.covariances, features, 1)
        return np.tensordot(self.means, features, 1), (shared * features).sum(axis=-2) + noise**2

    def taught(
        self, example: tuple, concentration: float, noise: float, offset: float
    ) -> tuple["_Experts", float]:
        """The particles after one more (x, y, context), and its log probability."""
        x, y, context = example
        mean, variance = (part[..., 0] for part in self.predict(np.array([x]), noise))
        by_kind = self.log_kinds - 0.5 * ((y - mean) ** 2 / variance + np.log(2 * np.pi * variance))
        fit = np.logaddexp.reduce(by_kind, axis=-1)
        joint = fit + self.log_gate(concentration, np.array([x]), np.array([context]))[..., 0]
        parents, slots = map(np.asarray, _choose(joint, offset))
        old, own = (parents, slots), (np.arange(len(parents)), slots)
        new = _Experts(*(part[parents] for part in self))
        shared = new.covariances[own] @ _features(np.array([x]))[:, 0]
        gain = shared / variance[old][..., None]
        new.counts[own] += 1
        new.sums[own] += (x - 0.5, (x - 0.5) ** 2)
        new.contexts[*own, context] += 1
        new.log_kinds[own] = by_kind[old] - fit[old][:, None]
        new.means[own] += gain * (y - mean[old])[..., None]
        new.covariances[own] -= gain[..., None] * shared[..., None, :]
        if new.counts[:, -1].any():
            more = _Experts.unused(len(parents), self.contexts.shape[-1])
            new = _Experts(*(np.concatenate(pair, axis=1) for pair in zip(new, more, strict=True)))
        return new, float(np.logaddexp.reduce(joint.ravel()) - np.log(len(parents)))


def _binned(log_weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A mixture (component, point) as `_BINS` equal ones from low to high, with the same moments.

    Returns their means and variances, shape (2, point, bin).
    """
    order = np.argsort(means, axis=0)
    log_weights, means, variances = (
        np.take_along_axis(part, order, 0).T for part in (log_weights, means, variances)
    )
    weights = np.exp(log_weights - logsumexp(log_weights, axis=1, keepdims=True))
    ends = _BINS * np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0)))
    shares = np.diff(np.clip(ends[:, None] - np.arange(_BINS)[:, None], 0, 1))
    mean, square = (np.einsum("pbc,pc->pb", shares, m) for m in (means, variances + means**2))
    return np.stack([mean, square - mean**2])


@dataclass(frozen=True)
class Experts(Bayesian):
    """Each example belongs to one expert, under a Chinese restaurant process (Lucas et al. 2015).

    An expert has a normal density over x, a categorical one over contexts, and a GP that is a
    rising line, a falling line, a quadratic or smooth. So experts may split the range of x, share
    it, or each take a context. The concentration is averaged over three values near
    `concentration`. There is no cap on the number of experts.
    """

    particles: int = 32

    @property
    def groups(self) -> list[str]:
        return [f"concentration {value:g}" for value in CONCENTRATIONS for _ in range(_BINS)]

    def parameters(self) -> dict[str, Parameter]:
        return super().parameters() | {"concentration": positive(0.3, 0.005, 15.0, 1.5)}

    def log_prior(self, params: Params) -> Array:
        return jnp.repeat(near(CONCENTRATIONS, params["concentration"], 1.0), _BINS) - np.log(_BINS)

    def tabulate(self, episode: Episode) -> np.ndarray:
        cases = itertools.product(episode.y, NOISE_LEVELS, CONCENTRATIONS)
        each = [self.filtered(episode._replace(y=y), value, noise) for y, noise, value in cases]
        shape = len(episode.y), len(NOISE_LEVELS), len(CONCENTRATIONS), 3, -1, _BINS
        table = np.reshape(each, shape).transpose(3, 0, 4, 1, 2, 5)
        return table.reshape(*table.shape[:4], -1)

    def filtered(self, episode: Episode, concentration: float, noise: float) -> np.ndarray:
        """The log evidence, means and variances for one prior, shape (3, query, bin)."""
        # One context more than have been met stands for any new one.
        contexts = 2 + max(episode.context.max(initial=0), episode.at_context.max())
        experts, log_evidence = _Experts.unused(self.particles, contexts), 0.0
        rng = np.random.default_rng(seed_for("experts"))
        table = np.empty((3, len(episode.at), _BINS))
        for seen in range(episode.seen.max() + 1):
            if seen:
                example = tuple(part[seen - 1] for part in episode[:3])
                experts, score = experts.taught(example, concentration, noise, rng.uniform())
                log_evidence += score
            if (own := episode.seen == seen).any():
                at = episode.at[own]
                gate = experts.log_gate(concentration, at, episode.at_context[own])
                parts = (
                    gate[:, :, None] + experts.log_kinds[..., None],
                    *experts.predict(at, noise),
                )
                table[0, own] = log_evidence
                table[1:, own] = _binned(*(part.reshape(-1, len(at)) for part in parts))
        return table
