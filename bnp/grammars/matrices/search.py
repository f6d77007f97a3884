"""Greedy search of the grammar, by the probability of held-out rows and columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnp.errors import InputError, NumericalError
from bnp.grammars.matrices.gaps import stand_in
from bnp.grammars.matrices.gibbs import Gibbs, settled
from bnp.grammars.matrices.nodes import Gaussian, symbols
from bnp.grammars.matrices.predictive import log_predictive
from bnp.grammars.matrices.productions import Grower, Production, Times, productions
from bnp.runtime import seed_for, with_progress

PARTS, LEAST_GAIN = 5, 1.0
MOST_SEARCHED = 320
_PARENT_SHARE, _ANY_LEVEL = 0.01, 10.0

Scores = tuple[np.ndarray, np.ndarray]
"""The log probability of each held-out row, and of each held-out column."""


@dataclass(frozen=True)
class Fold:
    """A table, the rows and columns to fit, those to score, and whether columns are `centred`."""

    values: np.ndarray
    kept: Times
    held: Times
    centred: bool = False

    @cached_property
    def training(self) -> np.ndarray:
        """The cells to fit."""
        return self.values[np.ix_(*self.kept)]

    @cached_property
    def _complete(self) -> np.ndarray:
        return stand_in(self.training)

    def _observed(self, node: Gaussian, rng: np.random.Generator) -> Gaussian:
        """With the table's own cells and their noise, and a draw in each missing one."""
        mean, cells = node.mean(), self.training
        variance = np.nanmean((cells - mean) ** 2, keepdims=True)
        drawn = rng.normal(mean, np.sqrt(variance), cells.shape)
        return node._replace(value=np.where(np.isnan(cells), drawn, cells), variance=variance)

    def start(self, rng: np.random.Generator) -> Gaussian:
        """G."""
        return self._observed(Gaussian(self.training, np.ones((1, 1))), rng)

    def fitted(self, parent: Gaussian, production: Production, grower: Grower) -> Gaussian:
        """The expression after a production, sampled and then settled."""
        missing = np.isnan(self.training)
        if parent.is_leaf and missing.any():
            node = grower.grown(parent._replace(value=self._complete), production, self.kept)
            node = self._observed(node, grower.rng)
        else:
            node = grower.grown(parent, production, self.kept)
        for _ in range(grower.draws):
            node = Gibbs(grower.rng).sweep(node, missing)
        return settled(node, missing)

    def scores(self, fit: Gaussian, rng: np.random.Generator) -> Scores:
        """Of held-out rows on the fitted columns, and of held-out columns on the fitted rows."""
        (held_rows, held_columns), (kept_rows, kept_columns) = self.held, self.kept
        rows = log_predictive(fit, self.values[held_rows][:, kept_columns], held_rows, rng)
        # Centred columns all sum to 0. That is our doing, and no expression may gain by it.
        cells, level_sd = self.values[kept_rows][:, held_columns].T, _ANY_LEVEL * self.centred
        columns = log_predictive(fit.T, cells, held_columns, rng, level_sd)
        if not np.isfinite(rows.sum() + columns.sum()):
            raise NumericalError(f"The score of {symbols(fit)} is not finite.")
        return rows, columns


def folds_of(
    values: np.ndarray, number: int, rng: np.random.Generator, centred: bool = False
) -> list[Fold]:
    """Each holds out its own one of every five neighbouring rows, and likewise of columns.

    Of a table with more than 320 rows or columns, they use that many, taken at random.
    """
    used, parts = [], []
    for size in values.shape:
        used.append(np.sort(rng.permutation(size)[:MOST_SEARCHED]))
        turns = rng.permuted(np.tile(np.arange(PARTS), (size // PARTS + 1, 1)), axis=1)
        parts.append(turns.ravel()[: len(used[-1])])

    def where(part: int, held: bool) -> Times:
        return used[0][(parts[0] == part) == held], used[1][(parts[1] == part) == held]

    return [Fold(values, where(part, False), where(part, True), centred) for part in range(number)]


class Candidate(NamedTuple):
    """An expression, the productions that led to it, and its fit to each fold."""

    structure: str
    derivation: tuple[Production, ...]
    fits: list[Gaussian]
    scores: Scores

    @property
    def total(self) -> float:
        """The log probability of all held-out rows and columns."""
        return float(self.scores[0].sum() + self.scores[1].sum())

    def gain_over(self, other: "Candidate") -> tuple[float, float]:
        """The mean of the gain for a row and that for a column, in nats, and its standard error."""
        gains = [own - others for own, others in zip(self.scores, other.scores, strict=True)]
        error = np.sqrt(sum(gain.var() / max(len(gain) - 1, 1) for gain in gains)) / 2
        return float(sum(gain.mean() for gain in gains) / 2), float(error)


class Search(NamedTuple):
    """The candidates of each level, best first, and how many levels after G were accepted.

    `refusals` says why any candidate was left out.
    """

    levels: list[list[Candidate]]
    depth: int
    refusals: list[str]

    @property
    def best(self) -> Candidate:
        """The best of the last level accepted."""
        return self.levels[self.depth][0]


def search(folds: Sequence[Fold], depth: int, beam: int, draws: int, seed: int) -> Search:
    """From G, expand the best `beam` of each level, while the best gains more than a nat."""
    rng = np.random.default_rng(seed_for(seed, "start"))
    fits = [fold.start(rng) for fold in folds]
    levels, refusals = [[Candidate("G", (), fits, _scores(folds, fits, rng))]], []

    def children(jobs: list[tuple[Candidate, Production]], patient: bool) -> Iterator[Candidate]:
        for parent, production in with_progress(jobs, f"Level {len(levels)}", len(jobs)):
            own = np.random.default_rng(seed_for(seed, parent.derivation, production))
            try:
                yield _child(folds, parent, production, Grower(own, draws, patient))
            except InputError as error:
                refusals.append(f"{production} was not applied to {parent.structure}. {error}")

    for level in range(depth):
        parents = {parent.derivation: parent for parent in levels[-1][:beam]}
        jobs = [(parent, own) for parent in parents.values() for own in productions(parent.fits[0])]
        ranked = _ranked(children(jobs, False), beam)
        # Binary features have many poor optima, so those that might win get a longer search.
        gains = [own.gain_over(levels[-1][0])[0] for own in ranked]
        jobs = [
            (parents[own.derivation[:-1]], own.derivation[-1])
            for own, gain in zip(ranked, gains, strict=True)
            if own.derivation[-1].rule == "features"
            and gain > gains[0] - max(gains[0] / 4, 2 * LEAST_GAIN)
            and own.gain_over(parents[own.derivation[:-1]])[0] > LEAST_GAIN / 2
        ]
        levels.append(_ranked([*ranked, *children(jobs, True)], beam))
        if levels[-1][0].gain_over(levels[-2][0])[0] <= LEAST_GAIN:
            return Search(levels, level, refusals)
    return Search(levels, depth, refusals)


def _ranked(candidates: Iterable[Candidate], beam: int) -> list[Candidate]:
    """The best derivation of each expression. Only those that may be expanded keep their fits."""
    ranked: list[Candidate] = []
    for candidate in candidates:
        best: dict[str, Candidate] = {}
        for own in sorted([*ranked, candidate], key=lambda own: -own.total):
            best.setdefault(own.structure, own if len(best) < beam else own._replace(fits=[]))
        ranked = list(best.values())
    return ranked


def _scores(folds: Sequence[Fold], fits: list[Gaussian], rng: np.random.Generator) -> Scores:
    each = [fold.scores(fit, rng) for fold, fit in zip(folds, fits, strict=True)]
    return np.concatenate([own[0] for own in each]), np.concatenate([own[1] for own in each])


def _child(
    folds: Sequence[Fold], parent: Candidate, production: Production, grower: Grower
) -> Candidate:
    fits = [
        fold.fitted(fit, production, grower) for fold, fit in zip(folds, parent.fits, strict=True)
    ]
    # A little of the parent keeps one odd row from sinking a good expression.
    rows, columns = (
        np.logaddexp(own + np.log1p(-_PARENT_SHARE), before + np.log(_PARENT_SHARE))
        for own, before in zip(_scores(folds, fits, grower.rng), parent.scores, strict=True)
    )
    return Candidate(symbols(fits[0]), (*parent.derivation, production), fits, (rows, columns))
