"""The ideal observer of dot displays, which takes the dots for noisy samples of a function."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp, softmax

from bnp.errors import InputError, NumericalError, unknown
from bnp.gp import bank_evidence
from bnp.gp.bank_evidence import Dots
from bnp.gp.displays import DISPLAYS, DRAWS, Area, Displays
from bnp.gp.features import DEGREE, features_of
from bnp.io.sheet import Source
from bnp.io.tables import read_table
from bnp.runtime import map_on_cores

BANK_SIZE = 256
LEAST_NOISE = 0.15
_DISPLAYS_AT_ONCE = 4


class Observer:
    """One function prior's view of a set of displays, which are named by position.

    Methods that take `noises` return a statistic for each of those noise SDs and each fixed draw
    of the noise, shape (row, noise, draw). Rows on the same x share their factorisations.
    """

    def __init__(
        self, displays: Displays, prior: str, bank_size: int, dtype: Any = np.float32
    ) -> None:
        self.displays, self.dtype = displays, dtype
        self.features = features_of(prior, bank_size)
        with jax.enable_x64(True):
            self.groups = jax.device_put(jax.tree.map(self._cast, self.features.groups))

    def evidence_by_kernel(self, rows: np.ndarray, noise: float) -> np.ndarray:
        """log p(k) p(D | k) / p(D | noise alone), where a row lists the displays that make up D."""

        def task(chunk: np.ndarray) -> Any:
            dots = _together([self._dots(column, None) for column in chunk.T])
            return bank_evidence.by_kernel(self.groups, dots, self._cast(noise))

        return self._tabulate(task, rows)

    def log_odds_same(self, pairs: np.ndarray, noises: np.ndarray) -> np.ndarray:
        """log p(D₁, D₂ | one function) − log p(D₁) − log p(D₂), with the same noise on both."""

        def task(chunk: np.ndarray) -> Any:
            dots = (self._dots(column, role) for role, column in enumerate(chunk.T))
            return bank_evidence.on_one_layout(self.groups, *dots, self._cast(noises))

        def together(chunk: np.ndarray) -> Any:
            first, second = (self._dots(column, role) for role, column in enumerate(chunk.T))
            dots = _together([first, second])._replace(
                noise=bank_evidence.crossed(first.noise, second.noise)
            )
            return bank_evidence.alone(self.groups, dots, self._cast(noises))

        aligned = np.equal(*self.displays.layout[pairs].T)
        table = np.empty((len(pairs), len(noises), 2 * DRAWS), self.dtype)
        if aligned.any():
            table[aligned] = self._tabulate(task, pairs[aligned])
        if not aligned.all():
            apart = pairs[~aligned]
            alone = (self._alone(apart[:, role], role, noises) for role in (0, 1))
            table[~aligned] = bank_evidence.crossed_log_odds(
                self._tabulate(together, apart), *alone
            )
        return table

    def log_odds_match(
        self, pairs: np.ndarray, noises: np.ndarray, probe_noise: float
    ) -> np.ndarray:
        """The same, with `noises` on the first display and `probe_noise` on the second."""

        def task(chunk: np.ndarray) -> Any:
            dots = (self._dots(column, role) for role, column in enumerate(chunk.T))
            return bank_evidence.given_probe(
                self.groups, *dots, self._cast(noises), self._cast(probe_noise)
            )

        return self._tabulate(task, pairs) - self._alone(pairs[:, 0], 0, noises)

    def recall_distance(
        self, pairs: np.ndarray, noises: np.ndarray, test_noise: float
    ) -> np.ndarray:
        """The mean squared distance from the denoised first display to a copy of the second."""
        tests_of = pd.Series(pairs[:, 1]).groupby(pairs[:, 0]).indices
        distances: dict[int, np.ndarray] = {}

        def task(chunk: np.ndarray) -> np.ndarray:
            recalled = np.asarray(
                bank_evidence.recalled(self.groups, self._dots(chunk[:, 0], 0), self._cast(noises))
            )
            for study, series in dict(zip(chunk[:, 0], recalled, strict=True)).items():
                for row in tests_of[study]:
                    test = pairs[row, 1]
                    noise = test_noise * self.displays.noise(test, 1).T
                    copies = self._cast(self.displays.y[test] + np.vstack([noise, -noise]))
                    distances[row] = (
                        (series @ self._cast(self._basis(test)).T - copies) ** 2
                    ).mean(axis=-1)
            return np.zeros(len(chunk))

        self._tabulate(task, pairs[:, :1])
        return np.array([distances[row] for row in range(len(pairs))])

    def _alone(self, shown: np.ndarray, role: int, noises: np.ndarray) -> np.ndarray:
        def task(chunk: np.ndarray) -> Any:
            return bank_evidence.alone(
                self.groups, self._dots(chunk[:, 0], role), self._cast(noises)
            )

        return self._tabulate(task, shown[:, None])

    def _cast(self, values: Any) -> np.ndarray:
        return np.asarray(values, self.dtype)

    def _basis(self, display: int) -> np.ndarray:
        return np.cos(np.outer(np.arccos(2 * self.displays.x[display] - 1), np.arange(DEGREE)))

    def _dots(self, members: np.ndarray, role: int | None) -> Dots:
        """Displays of one layout, with the noise draws of `role`, or with none."""
        basis = self._cast(self._basis(members[0]))
        heights = self._cast([self.displays.y[member] for member in members])
        if role is None:
            noise = np.zeros((*heights.shape, 1), self.dtype)
        else:
            noise = self._cast([self.displays.noise(member, role) for member in members])
        return Dots(basis.T @ basis, heights @ basis, basis.T @ noise)

    def _tabulate(self, task: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
        """Run `task` once for each distinct row, in equal chunks of rows with the same layouts."""
        distinct, position = np.unique(rows, axis=0, return_inverse=True)
        _, layouts = np.unique(self.displays.layout[distinct], axis=0, return_inverse=True)
        alike = pd.Series(layouts).groupby(layouts).indices.values()
        size = _DISPLAYS_AT_ONCE if len(distinct) >= 3 * len(alike) else 1
        chunks = [
            chunk for rows in alike for chunk in np.resize(rows, (-(-len(rows) // size), size))
        ]
        results = map_on_cores(
            lambda chunk: np.asarray(task(distinct[chunk])), chunks, "Viewing displays"
        )
        table = np.empty((len(distinct), *results[0].shape[1:]), self.dtype)
        for chunk, result in zip(chunks, results, strict=True):
            table[chunk] = result
        if not np.isfinite(table).all():
            raise NumericalError("The observer's evidence for some display is not finite.")
        return table[position]


def _together(parts: Sequence[Dots]) -> Dots:
    return Dots(*(sum(fields) for fields in zip(*parts, strict=True)))


def describe(observer: Observer, shown: np.ndarray, noise: float) -> xr.Dataset:
    """What `code_length` returns, for the displays at the positions `shown`."""
    joint = observer.evidence_by_kernel(shown[:, None], noise).astype(float)
    dots = np.array([len(observer.displays.y[display]) for display in shown])
    energy = np.array([np.sum(observer.displays.y[display] ** 2) for display in shown])

    def independent(variance: float) -> np.ndarray:
        return 0.5 * (dots * np.log(2 * np.pi * variance / noise**2) + energy / variance)

    length = independent(noise**2) - logsumexp(joint, axis=1)
    baseline = independent(1 + noise**2)
    structure, names = pd.factorize(observer.features.structures, sort=True)
    belief = softmax(joint, axis=1) @ np.eye(len(names))[structure]
    return xr.Dataset(
        {
            "code_length": ("display", length),
            "independent_length": ("display", baseline),
            "compression": ("display", np.clip(1 - length / baseline, 0, 1)),
            "probability": (("display", "structure"), belief),
        },
        {"display": observer.displays.ids[shown].to_numpy(str), "structure": names},
    )


def _exact_observer(
    displays: Source, prior: str, noise: float, area: Area | None, bank_size: int
) -> Observer:
    if not LEAST_NOISE <= noise < np.inf:
        raise InputError(f"noise={noise} is not valid: it must be at least {LEAST_NOISE}.")
    return Observer(
        Displays.from_table(read_table(displays, DISPLAYS), area), prior, bank_size, np.float64
    )


def code_length(
    displays: Source,
    prior: str = "compositional",
    *,
    noise: float = 0.5,
    area: Area | None = None,
    bank_size: int = BANK_SIZE,
) -> xr.Dataset:
    """How many nats each display takes to describe: L = −ln Σₖ p(k) p(D | k, σ) − n ln σ.

    Heights are coded to a resolution of σ, the observer's noise, so L is positive.

    Args:
        displays: A table with the columns display, x and y, one row a dot.
        prior: The name of a function prior.
        noise: σ, in units where heights scattered evenly over the area have SD 1.
        area: (x min, x max, y min, y max); by default the extent of all displays together.
        bank_size: The number of kernels that stand for the prior.

    Returns:
        By display: `code_length` L; `independent_length` L₀, for heights drawn independently
        from N(0, 1 + σ²); `compression`, 1 − L/L₀ clipped to [0, 1]; and each structure's
        posterior `probability`.
    """
    observer = _exact_observer(displays, prior, noise, area, bank_size)
    return describe(observer, np.arange(len(observer.displays.ids)), noise)


def log_odds_same(
    displays: Source,
    pairs: Sequence[tuple[object, object]],
    prior: str = "compositional",
    *,
    noise: float = 0.5,
    area: Area | None = None,
    bank_size: int = BANK_SIZE,
) -> xr.DataArray:
    """For each pair of ids, ln p(D₁, D₂ | one function) − ln p(D₁) − ln p(D₂).

    The displays are taken to be the observer's own copies: no noise is added to them. The other
    arguments are those of `code_length`.
    """
    observer = _exact_observer(displays, prior, noise, area, bank_size)
    ids = np.array(pairs, str)
    if ids.ndim != 2 or ids.shape[1] != 2:
        raise InputError("pairs must be a list of (first id, second id).")
    rows = observer.displays.find(ids)
    if (rows < 0).any():
        raise unknown("display", str(ids[rows < 0][0]), observer.displays.ids[:20])
    together, first, second = (
        logsumexp(observer.evidence_by_kernel(part, noise), axis=1)
        for part in (rows, rows[:, :1], rows[:, 1:])
    )
    labels = {"first": ("pair", ids[:, 0]), "second": ("pair", ids[:, 1])}
    return xr.DataArray(together - first - second, labels, "pair", "log_odds_same")
