"""Find a table's features by search, and then sample about them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from bnp.errors import InputError, NumericalError
from bnp.features.buffet import FeatureChain, FeatureModel
from bnp.runtime import map_on_cores, padded_size, quickly_compiled
from bnp.splitmix import quick_key

MOST_FEATURES = 128
_FIRST_SLOTS, _ROWS_SEARCHED, _SWEEPS_AFTER_EDIT = 16, 400, 3
_REAL_GAIN, _MOST_EDITS = 5.0, 25  # The latter is in units of patience.


class FeatureDraw(NamedTuple):
    """One state, with only the features in use."""

    owners: np.ndarray
    loadings: np.ndarray
    baseline: np.ndarray
    parameters: dict[str, np.ndarray]
    concentration: float
    score: float


def _sweep(
    _: None, model: FeatureModel, rows: Array, chain: FeatureChain, seed: Array, n: Array
) -> FeatureChain:
    return model.sweep(rows, chain, quick_key(seed), n)


@dataclass
class FeatureRunner:
    """One chain, which takes more slots when it needs them. Use it inside `double_precision`.

    With `room`, it takes all rows at once, padded to that many, so that runners share a program.
    """

    model: FeatureModel
    rows: np.ndarray
    rng: np.random.Generator
    room: int = 0
    chain: FeatureChain = field(init=False)

    def __post_init__(self) -> None:
        self._take(min(len(self.rows), self.room or _ROWS_SEARCHED))
        self.chain = self.model.start(self._padded, _FIRST_SLOTS, self.n)

    def _take(self, n: int) -> None:
        spare = (self.room or padded_size(n)) - n
        self.n, self._padded = n, np.pad(self.rows[:n], ((0, spare), (0, 0)))

    def with_features(self, owners: np.ndarray, loadings: np.ndarray) -> FeatureChain:
        """The present state with these features in place of its own."""
        used, slots = owners.any(axis=0), len(self.chain.loadings)
        while used.sum() >= slots:
            slots = _more(slots)
        spare = (0, slots - used.sum())
        return self.chain._replace(
            owners=np.pad(owners[:, used].astype(float), ((0, len(self._padded) - self.n), spare)),
            loadings=np.pad(loadings[used].astype(float), (spare, (0, 0))),
        )

    def swept(self, chain: FeatureChain, sweeps: int = 1) -> FeatureChain:
        """A state some sweeps later."""
        for seed in self.rng.integers(2**32, size=(sweeps, 2), dtype=np.uint32):
            run = quickly_compiled(_sweep)
            while (new := run(None, self.model, self._padded, chain, seed, self.n)).overflow:
                more = (0, _more(len(chain.loadings)) - len(chain.loadings))
                owners, loadings = (
                    np.pad(chain.owners, ((0, 0), more)),
                    np.pad(chain.loadings, (more, (0, 0))),
                )
                chain = chain._replace(owners=owners, loadings=loadings)
            chain = new
        if not np.isfinite(chain.score):
            raise NumericalError("The features' likelihood is not finite. Look for extreme values.")
        return chain

    def _in_use(self) -> FeatureChain:
        chain = jax.tree.map(np.asarray, self.chain)
        used = chain.owners.any(axis=0)
        own = {"owners": chain.owners[: self.n, used], "loadings": chain.loadings[used]}
        return chain._replace(rows=chain.rows[: self.n], **own)

    def search(self, patience: int) -> None:
        """Keep edits that score better some sweeps on, until `patience` in a row gain little."""
        record, stalls = -np.inf, 0
        for _ in range(_MOST_EDITS * patience):
            self.chain = self.swept(self.chain)
            edit = self.model.rearranged(self.rows[: self.n], self._in_use(), self.rng)
            tried = self.swept(self.with_features(*edit), _SWEEPS_AFTER_EDIT)
            self.chain = max(self.chain, tried, key=lambda chain: float(chain.score))
            stalls += 1
            if float(self.chain.score) > record + _REAL_GAIN:
                record, stalls = float(self.chain.score), 0
            if stalls >= patience:
                break

    def add_the_other_rows(self) -> bool:
        """Whether there were any. They enter one by one, in the next sweep."""
        if self.n == len(self.rows):
            return False
        old, n = self.chain, self.n
        self._take(len(self.rows))
        blank = self.model.start(self._padded, len(old.loadings), n)
        grown: dict[str, Any] = {
            name: np.concatenate([np.asarray(getattr(old, name))[:n], getattr(blank, name)[n:]])
            for name in ("present", "owners", "rows")
        }
        self.chain = self.swept(old._replace(**grown), _SWEEPS_AFTER_EDIT)
        return True

    def draw(self, sweeps: int = 1) -> FeatureDraw:
        """The state after some more sweeps."""
        self.chain = self.swept(self.chain, sweeps)
        own = self._in_use()
        numbers = float(own.concentration), float(own.score)
        return FeatureDraw(own.owners > 0, own.loadings, own.baseline, own.parameters, *numbers)


def _more(slots: int) -> int:
    if slots >= MOST_FEATURES:
        raise InputError(f"These rows need more than the limit of {MOST_FEATURES} features.")
    return 2 * slots


def sample_features(
    runners: list[FeatureRunner], patience: int, draws: int
) -> list[list[FeatureDraw]]:
    """Each chain searches, on a few hundred rows at first, and is then left to sample."""

    def run(runner: FeatureRunner) -> list[FeatureDraw]:
        runner.search(patience)
        if runner.add_the_other_rows():
            runner.search(patience // 4)
        runner.draw(draws // 4)
        return [runner.draw() for _ in range(draws)]

    runners[0].draw()
    return map_on_cores(run, runners, "Sampling", warm=True)
