"""One Markov chain over views, their clusters of rows, and the columns' hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.errors import NumericalError
from bnp.partitions.blocked import blocked_gibbs
from bnp.partitions.chains import new_seed
from bnp.partitions.collapsed import collapsed_gibbs
from bnp.partitions.distributions import CRP
from bnp.partitions.prior import PartitionPrior, log_partition, opening_table
from bnp.partitions.sampler import FIRST_SLOTS, more_slots
from bnp.partitions.split_merge import split_merge
from bnp.partitions.state import Chain, Mixture, tally
from bnp.partitions.views.view import View
from bnp.runtime import padded_size, quickly_compiled
from bnp.splitmix import quick_key

_VISITS, _FEWEST_SPARED, _MERGING_SWEEPS, _TRIAL_SWEEPS, _FEW_ROWS = 64, 5_000, 3, 8, 512


def rows_at_start(n: int) -> int:
    """How many of the first rows a start is for."""
    return n if n <= 3 * _FEW_ROWS else _FEW_ROWS


class Table(NamedTuple):
    """What chains share: the columns with their priors' centres, and `n` rows before padding."""

    view: View
    rows: Array
    n: int
    prior: PartitionPrior

    @classmethod
    def of(cls, view: View, rows: np.ndarray, prior: PartitionPrior) -> "Table":
        """With the rows padded, and moved to the device once."""
        padded = np.pad(rows, ((0, padded_size(len(rows), 8) - len(rows)), (0, 0)))
        return cls(jax.device_put(view), jax.device_put(padded), len(rows), prior)


class Seating(NamedTuple):
    """A partition of the rows, its sums, and each column's log likelihood under it."""

    labels: Any
    counts: Any
    statistics: Any
    fits: Any


class Draw(NamedTuple):
    """Each column's view; by view, the rows' `labels` and the `weights` of the clusters that a
    new row may join, a new one last; and each part's `predictors`, by cluster in its column's view.
    """

    views: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    predictors: list[np.ndarray]
    log_likelihood: float


def _seated(slots: int, view: View, rows: Array, labels: Array) -> Seating:
    counts, statistics = tally(view, rows, labels, slots)
    return Seating(labels, counts, statistics, view.log_likelihoods(statistics))


def _from_prior(size: int, concentration: Array, seed: Array) -> Array:
    return CRP(concentration, size, validate_args=False).sample(quick_key(seed))


def _moved_rows(
    _: None, mixture: Mixture, seating: Seating, visited: Array, seed: Array, greedy: Array
) -> tuple[Seating, Array]:
    keys, view = jax.random.split(quick_key(seed), 3), mixture.component
    assert isinstance(view, View)
    chain = Chain(view, mixture.rows, *seating[:3], jnp.array(False))
    chain = blocked_gibbs(mixture, chain, keys[0])
    chain = collapsed_gibbs(mixture, chain, keys[1], visited)
    # One attempt in eight is a split, which reads every row.
    attempts = jnp.where(greedy, 200, 8 if len(chain.rows) < _FEWEST_SPARED else 2)
    chain = split_merge(mixture, chain, keys[2], attempts, greedy)
    fits = view.log_likelihoods(chain.statistics)
    return Seating(chain.labels, chain.counts, chain.statistics, fits), chain.overflow


def _moved_hyperparameters(
    _: None, view: View, centre: View, statistics: Array, seed: Array
) -> tuple[View, Array]:
    return view.with_new_hyperparameters(centre, statistics, quick_key(seed))


def _predictors(_: None, view: View, statistics: Array) -> list[Array]:
    return jax.vmap(view.predictor)(statistics)


@dataclass
class ViewsRunner:
    """`start` gives one or more choices of each column's view and each view's labels."""

    table: Table
    start: Callable[[np.random.Generator], list[tuple[np.ndarray, list[np.ndarray]]]]
    rng: np.random.Generator
    view: View = field(init=False)
    views: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.owners = self.table.view.owners()

    def begin(self) -> None:
        if rows_at_start(self.table.n) < self.table.n:
            self._grow()
        else:
            self._choose()

    def place(self, views: np.ndarray, labels: list[np.ndarray]) -> None:
        """Stand at these partitions, with hyperparameters at the centres of their priors."""
        self.view, self.views = self.table.view, views
        self.seatings = [self._seat(own) for own in labels]

    def _grow(self) -> None:
        """Twin clusters fade far sooner among a few rows, so a chain on those comes first."""
        view, rows, n, prior = self.table
        few = rows_at_start(n)
        first = ViewsRunner(
            Table(view, jax.device_put(np.asarray(rows)[:few]), few, prior), self.start, self.rng
        )
        first.begin()
        for _ in range(_TRIAL_SWEEPS):
            first.sweep()
        first._merge()
        self.view, self.views = first.view, first.views
        # A blocked step reseats the other rows by the first ones' sums, wherever they stand.
        self.seatings = []
        for own in first.seatings:
            labels = np.where(np.arange(len(rows)) < n, np.argmax(own.counts), -1).astype(np.int32)
            labels[:few] = own.labels
            self.seatings.append(own._replace(labels=labels))
        self.move_rows(greedy=True)

    def _choose(self) -> None:
        starts, tried = self.start(self.rng), []
        for views, labels in starts:
            self.place(views, labels)
            self._merge()
            for _ in range(_TRIAL_SWEEPS * (len(starts) > 1)):
                self.sweep()
            tried.append(
                (len(starts) > 1 and self._log_joint(), self.view, self.views, self.seatings)
            )
        _, self.view, self.views, self.seatings = max(tried, key=lambda own: own[0])

    def _merge(self) -> None:
        """A start has too many clusters. Large ones are slow to fade, so merges undo them."""
        for _ in range(_MERGING_SWEEPS):
            self.move_rows(greedy=True)
            self.move_hyperparameters()

    def _log_joint(self) -> float:
        partitions = [np.bincount(self.views), *(np.asarray(own.counts) for own in self.seatings)]
        return self.log_likelihood + sum(log_partition(self.table.prior, c) for c in partitions)

    def sweep(self) -> None:
        self.move_rows()
        self.move_columns()
        self.move_hyperparameters()

    def _seat(self, labels: np.ndarray) -> Seating:
        n, rows, slots = self.table.n, self.table.rows, FIRST_SLOTS
        padded = np.full(len(rows), -1, np.int32)
        padded[:n] = labels[:n]
        while slots <= padded.max() + 1:
            slots = more_slots(slots)
        return quickly_compiled(_seated)(slots, self.view, rows, padded)

    def move_rows(self, greedy: bool = False) -> None:
        """In each view, by the flat mixture's blocked, collapsed and split-merge steps."""
        _, rows, n, prior = self.table
        for number, seating in enumerate(self.seatings):
            view = View(self.view.parts, self.view.widths, 1.0 * (self.views == number))
            visited = self.rng.choice(n, min(n, _VISITS), replace=False)
            visited = np.pad(visited, (0, _VISITS - len(visited)), constant_values=n)
            given = (visited, new_seed(self.rng), greedy)
            while True:
                slots = len(seating.counts)
                mixture = Mixture(view, rows, n, opening_table(prior, n)[: slots + 2], 0.0)  # type: ignore[arg-type]
                moved, overflow = quickly_compiled(_moved_rows)(None, mixture, seating, *given)
                if not overflow:
                    break
                seating = seating._replace(
                    counts=np.pad(seating.counts, (0, more_slots(slots) - slots)),
                    statistics=np.pad(seating.statistics, ((0, more_slots(slots) - slots), (0, 0))),
                )
            self.seatings[number] = moved

    def _fresh(self) -> Seating:
        prior = self.table.prior
        concentration = self.rng.choice(prior.concentrations, p=np.exp(prior.log_weights))
        given = (len(self.table.rows), concentration, new_seed(self.rng))
        return self._seat(np.asarray(quickly_compiled(_from_prior)(*given)))

    def move_columns(self) -> None:
        """Gibbs steps with one spare view from the prior, kept until a column takes it or another
        falls empty (Favaro & Teh 2013)."""
        views, seatings = self.views, [*self.seatings, self._fresh()]
        fits = np.array([seating.fits for seating in seatings])
        sizes = np.bincount(views, minlength=len(seatings))
        opening, spare = np.diff(opening_table(self.table.prior, len(views))), len(seatings) - 1
        for column in range(len(views)):
            sizes[views[column]] -= 1
            spare = spare if sizes[views[column]] else views[column]
            weights = np.log(sizes, out=np.full(len(sizes), -np.inf), where=sizes > 0)
            weights[spare] = opening[np.count_nonzero(sizes)]
            views[column] = np.argmax(weights + fits[:, column] + self.rng.gumbel(size=len(sizes)))
            sizes[views[column]] += 1
            if sizes[spare]:
                seatings.append(self._fresh())
                fits, spare = np.vstack([fits, seatings[-1].fits]), len(sizes)
                sizes = np.append(sizes, 0)
        used, self.views = np.unique(views, return_inverse=True)
        self.seatings = [seatings[number] for number in used]

    def _own_statistics(self) -> np.ndarray:
        """Each column's statistics in the clusters of its view, with empty slots last."""
        slots = max(len(seating.counts) for seating in self.seatings)
        statistics = np.zeros((slots, len(self.owners)))
        for number, seating in enumerate(self.seatings):
            own = np.asarray(seating.statistics)[np.asarray(seating.counts) > 0]
            statistics[: len(own)] += own * (self.views[self.owners] == number)
        return statistics

    def move_hyperparameters(self) -> None:
        """Metropolis steps on every column's at once."""
        given = (self.view, self.table.view, self._own_statistics(), new_seed(self.rng))
        self.view, fits = quickly_compiled(_moved_hyperparameters)(None, *given)
        self.log_likelihood = float(np.sum(np.asarray(fits)))
        if not np.isfinite(self.log_likelihood):
            raise NumericalError("The table's likelihood is not finite. Look for extreme values.")

    def draw(self) -> Draw:
        n = self.table.n
        counts = [np.asarray(seating.counts) for seating in self.seatings]
        labels = [
            (np.cumsum(own > 0) - 1).astype(np.int16)[np.asarray(seating.labels)[:n]]
            for own, seating in zip(counts, self.seatings, strict=True)
        ]
        # With the concentration summed out, a new row's weights are those of n + 1 rows.
        opening = np.exp(np.diff(opening_table(self.table.prior, n + 1)))
        weights = np.zeros((len(counts), max(map(np.count_nonzero, counts)) + 1))
        for row, own in zip(weights, counts, strict=True):
            row[: np.count_nonzero(own) + 1] = [*own[own > 0], opening[np.count_nonzero(own)]]
        statistics = self._own_statistics()
        statistics = np.vstack([statistics, 0 * statistics[0]])
        predictors = quickly_compiled(_predictors)(None, self.view, statistics)
        return Draw(
            self.views.astype(np.int16),
            np.array(labels),
            weights / weights.sum(axis=1, keepdims=True),
            [np.asarray(part)[: weights.shape[1]].astype(np.float32) for part in predictors],
            self.log_likelihood,
        )
