"""M and B for the rows of a matrix, from the samplers of the CRP and the IBP.

Rows are given by their leading principal coordinates, padded to one of a few shapes. So one program
for each sampler serves every expression of a search.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bnp.errors import NumericalError
from bnp.features import LinearGaussian
from bnp.features.sampler import FeatureRunner
from bnp.grammars.matrices.spectra import Spectrum, unexplained, unmixing
from bnp.partitions import (
    Chain,
    Component,
    Mixture,
    PartitionPrior,
    collapsed_gibbs,
    split_merge,
    update_hyperparameters,
)
from bnp.partitions.sampler import FIRST_SLOTS, more_slots
from bnp.partitions.starts import start_from
from bnp.runtime import quickly_compiled
from bnp.splitmix import quick_key

_FEWEST_ROWS, _FEWEST_COLUMNS = 256, 32
_MOST_STARTING_FEATURES, _MOST_PATIENT_ROWS = 48, 400


class Spherical(Component):
    """Rows of `width` cells, each N(μ, noise), where μ ~ N(0, ratio × noise) in every cell.

    A row is given as its coordinates along some orthonormal directions, and then the squared length
    of the remainder. Remainders are taken to be orthogonal to one another, as noise nearly is.
    """

    width: Float[Any, ""]
    noise: Float[Any, ""] = 1.0
    ratio: Float[Any, ""] = 1.0

    def hyperparameters(self) -> list[Any]:
        return [self.noise, self.ratio]

    def statistics(self, row: Array) -> Array:
        return jnp.concatenate([jnp.stack([1, row[:-1] @ row[:-1] + row[-1]]), row])

    def log_marginal(self, statistics: Array) -> Array:
        count, squares, total = statistics[0], statistics[1], statistics[2:-1]
        explained = (jnp.sum(total**2) + statistics[-1]) * self.ratio / (1 + count * self.ratio)
        volume = count * jnp.log(2 * math.pi * self.noise) + jnp.log1p(count * self.ratio)
        return -(self.width * volume + (squares - explained) / self.noise) / 2


def _room(size: int, least: int) -> int:
    return max(least, 2 ** (size - 1).bit_length())


def _run_crp(
    slots: int, component: Spherical, rows: Array, labels: Array, sweeps: Array, seed: Array
) -> tuple[Array, Array, Array]:
    mixture = Mixture.of(component, rows, PartitionPrior.among(1.0), slots, (labels >= 0).sum())

    def sweep(number: Array, state: tuple[Chain, Array]) -> tuple[Chain, Array]:
        keys = jax.random.split(jax.random.fold_in(quick_key(seed), number), 3)
        # The start has too many clusters, which greedy merges undo.
        greedy = (number == 1) | (number == 2)
        chain = collapsed_gibbs(mixture, state[0], keys[0])
        chain = split_merge(mixture, chain, keys[1], 16 + 200 * greedy, greedy)
        return update_hyperparameters(mixture, chain, keys[2])

    start = (Chain.at(component, rows, labels, slots), jnp.zeros(()))
    chain, score = jax.lax.fori_loop(0, sweeps, sweep, start)
    return chain.labels, score, chain.overflow


def clusters(
    points: np.ndarray, sweeps: int, rng: np.random.Generator, start: np.ndarray | None = None
) -> np.ndarray:
    """M, drawn under CRP(1) with the likelihood of `Spherical`, from k-means or an earlier M."""
    (n, width), centred = points.shape, points - points.mean(axis=0)
    spectrum = Spectrum.of(points, centred=True)
    kept = spectrum.coordinates if min(n, width) <= _FEWEST_COLUMNS else spectrum.leading
    rows = np.zeros((_room(n, _FEWEST_ROWS), _room(kept.shape[1], _FEWEST_COLUMNS) + 1))
    rows[:n, : kept.shape[1]] = kept
    rows[:n, -1] = np.maximum(np.sum(centred**2, axis=1) - np.sum(kept**2, axis=1), 0)

    members = _one_hot(start_from(kept, kept, rng).labels) if start is None else start
    within = np.sum(unexplained(members, centred) ** 2)
    noise = max(within / (width * max(n - members.shape[1], 1)), 1e-8)
    component = Spherical(float(width), noise, max(np.mean(centred**2) / noise - 1, 0.05))
    component = jax.tree.map(np.float64, component)
    labels = np.pad(members.argmax(axis=1), (0, len(rows) - n), constant_values=-1)
    given = (component, rows, labels, sweeps, rng.integers(2**32, size=2, dtype=np.uint32))
    slots = _room(members.shape[1] + 1, FIRST_SLOTS)
    while (run := quickly_compiled(_run_crp)(slots, *given))[2]:
        slots = more_slots(slots)
    if not np.isfinite(run[1]):
        raise NumericalError("The clusters' likelihood is not finite. Look for extreme values.")
    return _one_hot(np.asarray(run[0])[:n])


def _one_hot(labels: np.ndarray) -> np.ndarray:
    """With the largest cluster first."""
    used, sizes = np.unique(labels, return_counts=True)
    return (labels[:, None] == used[np.argsort(-sizes, kind="stable")]).astype(float)


def features(
    points: np.ndarray,
    noise: float | None,
    patience: int,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """B, drawn under IBP(1) with a linear-Gaussian likelihood, from independent components.

    `noise` is the variance of the points' noise, if known. `start` replaces those components.
    """
    n, spectrum = len(points), Spectrum.of(points, noise, centred=True)
    leading = spectrum.leading / np.sqrt(spectrum.noise)
    # The directions that do not stand out are noise, and fresh noise pads the rows in their place.
    spare = _room(leading.shape[1], _FEWEST_COLUMNS) - leading.shape[1]
    rows = np.column_stack([leading, rng.standard_normal((n, spare))])
    # Turned at random, every column has about the same noise, as in the grammar.
    rows = rows @ np.linalg.qr(rng.standard_normal((rows.shape[1],) * 2))[0]
    model = LinearGaussian(1.0, noise_shape=4.0, noise_scale=4.0, log_ratios=(0.0, 0.0))
    runner = FeatureRunner(model, rows, rng, room=_room(n, _FEWEST_ROWS))

    def begun(owners: np.ndarray) -> Any:
        chain = runner.with_features(owners, np.zeros_like(owners.T @ rows))
        design = np.column_stack([np.ones(n), owners])
        left = np.maximum(np.mean(unexplained(design, rows) ** 2, axis=0), 1)
        ratio = np.log(np.mean(rows**2 / left) / max(owners.sum(axis=1).mean(), 1))
        scores = np.full(2, ratio) / model.log_ratio_sds
        fitted = {"noise_variance": left, "ratio_scores": scores}
        return runner.swept(chain._replace(parameters=fitted), 3)

    some = leading[:, :_MOST_STARTING_FEATURES]
    starts = [_two_levels(some @ unmixing(some, skewed, rng)) for skewed in (True, False)]
    chains = map(begun, starts if start is None else [start])
    runner.chain = max(chains, key=lambda chain: float(chain.score))
    # With many rows a sweep is dear, and independent components are a better start.
    patience = min(patience, max(patience * _MOST_PATIENT_ROWS // n, 3))
    runner.search(patience if spectrum.rank else 0)
    owners = runner.draw().owners
    owners = owners ^ (owners.mean(axis=0) > 0.5)
    # A feature of one row comes and goes, and says nothing about other rows.
    order = np.argsort(-owners.sum(axis=0), kind="stable")[: np.sum(owners.sum(axis=0) > 1)]
    return np.column_stack([np.ones(n), owners[:, order]])


def _two_levels(sources: np.ndarray) -> np.ndarray:
    """Each column cut in two by 2-means, with 1 for the smaller part."""
    cuts: Any = np.zeros(sources.shape[1])
    for _ in range(8):
        sides = (sources > cuts, sources <= cuts)
        cuts = sum((sources * s).sum(axis=0) / np.maximum(s.sum(axis=0), 1) for s in sides) / 2
    above = sources > cuts
    return (above ^ (above.mean(axis=0) > 0.5)).astype(float)
