"""An expression as additive components: terms that differ only in their envelopes are one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bnp.gp.discovery.forecast import Conditioned
from bnp.gp.discovery.trees import Factor

Kind = Literal["level", "trend", "cycle", "smooth", "rough", "noise"]
Terms = list[tuple[Factor, ...]]

_SWEEP = 401
_ROUGH = ("OrnsteinUhlenbeck",)


@dataclass(frozen=True)
class Part:
    """One component of a `Conditioned` expression. Exactly one part `has_mean` of y."""

    given: Conditioned
    kind: Kind
    terms: Terms
    has_mean: bool = False

    @property
    def factors(self) -> list[Factor]:
        """Each base kernel once, without noise and constants, and without a gate's side."""
        every = (factor._replace(side=0) for term in self.terms for factor in term)
        return [f for f in dict.fromkeys(every) if f.base.name not in ("White", "Constant")]

    @property
    def columns(self) -> list[int]:
        """The inputs that it depends on."""
        seen = {factor.base.column for factor in self.factors}
        return [i for i in range(self.given.x.shape[1]) if i in seen or None in seen]

    @property
    def is_rough(self) -> bool:
        """Whether its functions have no derivative."""
        return any(factor.base.name in _ROUGH for factor in self.factors)

    def parameter(self, factor: Factor, name: str) -> float | None:
        """A factor's parameter, if it has one of that name that is one number."""
        return _parameter(self.given, factor, name)

    @property
    def periods(self) -> list[tuple[int, float]]:
        """The input and period of each of its cycles."""
        found: list[tuple[int, float]] = []
        for factor in self.factors if self.kind == "cycle" else ():
            column, period = factor.base.column or 0, self.parameter(factor, "period")
            if period and not any(c == column and _alike(p, period) for c, p in found):
                found.append((column, period))
        return found

    def sweep(self, column: int) -> np.ndarray:
        """Inputs that cross the range of one column, with the others at their medians."""
        x = self.given.x
        points = np.tile(np.median(x, axis=0), (_SWEEP, 1))
        points[:, column] = np.linspace(x[:, column].min(), x[:, column].max(), _SWEEP)
        return points

    def moments(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance. Those of noise are for new observations."""
        if self.kind == "noise":
            return np.zeros(len(at)), self.given.noise_variance(at)
        return self.given.moments(self.terms, at)

    def mean(self, at: np.ndarray) -> np.ndarray:
        """The posterior mean alone, which costs far less."""
        return np.zeros(len(at)) if self.kind == "noise" else self.given.mean(self.terms, at)

    @cached_property
    def fitted(self) -> np.ndarray:
        """The posterior mean at the data."""
        return self.mean(self.given.x)

    def envelope(self, at: np.ndarray) -> np.ndarray:
        """The prior SD."""
        if self.kind == "noise":
            return np.sqrt(self.given.noise_variance(at))
        return np.sqrt(self.given.prior_variance(self.terms, at))


def parts_of(given: Conditioned) -> list[Part]:
    """The baseline, then the rest from the largest down, and noise last."""
    baseline: Terms = []
    grouped: dict[tuple, Terms] = {}
    for term in given.signal:
        core = [f for f in term if not f.base.recipe.is_envelope and f.base.name != "Constant"]
        if not core:
            baseline.append(term)
            continue
        periods = _periods(given, core)
        alike = (key for key in grouped if key[0] == "cycle" and _all_alike(key[1:], periods))
        rough = any(factor.base.name in _ROUGH for factor in core)
        key: tuple = ("rough" if rough else "smooth", *sorted(factor.start for factor in core))
        grouped.setdefault(next(alike, ("cycle", *periods)) if periods else key, []).append(term)

    parts = [Part(given, key[0], terms) for key, terms in grouped.items()]
    parts.sort(key=lambda part: -part.fitted.std())
    first = Part(given, "trend", baseline, has_mean=True)
    if not first.factors:
        trends = [part for part in parts if part.kind != "cycle" and _is_monotone(part)]
        first = Part(given, "level", baseline, has_mean=True)
        if trends:
            first = Part(given, "trend", baseline + trends[0].terms, has_mean=True)
            parts = [part for part in parts if part is not trends[0]]
    return [first, *parts, Part(given, "noise", given.noise)]


def _parameter(given: Conditioned, factor: Factor, name: str) -> float | None:
    place = factor.base.recipe.places.get(name)
    if place is None or place.stop - place.start > 1:
        return None
    return factor.base.value(given.flat.u[factor.start :][: factor.base.recipe.size], name)


def _periods(given: Conditioned, core: list[Factor]) -> list[float]:
    """A term's periods. What is forgotten within a third of a period does not repeat."""
    periods = []
    for factor in core:
        period = _parameter(given, factor, "period")
        memories = [
            _parameter(given, other, "lengthscale") or np.inf
            for other in core
            if not other.base.repeats and other.base.column == factor.base.column
        ]
        if period and min(memories, default=np.inf) > period / 3:
            periods.append(period)
    return sorted(periods)


def _alike(a: float, b: float) -> bool:
    return abs(a / b - 1) < 0.01


def _all_alike(a: tuple, b: list[float]) -> bool:
    return len(a) == len(b) and all(map(_alike, a, b))


def _is_monotone(part: Part) -> bool:
    """Whether nine tenths of its ups and downs, seen in 20 stretches, go one way."""
    if len(part.columns) != 1:
        return False
    mean = part.mean(part.sweep(part.columns[0]))
    steps = np.diff([stretch.mean() for stretch in np.array_split(mean, 20)])
    return bool(abs(steps.sum()) > 0.8 * np.abs(steps).sum())
