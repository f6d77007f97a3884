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

    @property
    def is_irregular(self) -> bool:
        """Whether it has a kernel that is not stationary, and of whose shape nothing is known."""
        return any(factor.base.recipe.role == "general" for factor in self.factors)

    @cached_property
    def main_factors(self) -> list[Factor]:
        """The factors of those terms that make up much of it."""
        if len(self.terms) == 1:
            return self.factors
        sizes = [self.given.mean([term], self.given.x).std() for term in self.terms]
        main = [t for t, size in zip(self.terms, sizes, strict=True) if size >= 0.4 * max(sizes)]
        return Part(self.given, self.kind, main).factors

    @cached_property
    def waves(self) -> list[float]:
        """If a cycle is only a few of its higher harmonics, their periods, strongest first."""
        if len(self.periods) != 1:
            return []
        (column, period), x = self.periods[0], self.given.x
        step = min(factor.base.scales.spacing[0] for factor in self.factors if factor.base.repeats)
        orders = np.arange(1, np.clip(period / step / 2, 1, 8) // 1 + 1)
        turns = 2 * np.pi * (x[:, [column]] - x[0, column]) * orders / period
        design = np.hstack([np.cos(turns), np.sin(turns)]) * self.envelope(x)[:, None]
        weights = np.linalg.lstsq(design, self.fitted, rcond=1e-3)[0]
        each = (design * weights).reshape(len(x), 2, -1).sum(axis=1)
        shares = np.mean(each**2, axis=0) / np.mean(self.fitted**2)
        strong = [i for i in np.argsort(-shares)[:3] if shares[i] > 0.03]
        unexplained = np.mean((self.fitted - each[:, strong].sum(axis=1)) ** 2)
        if 0 in strong or unexplained > 0.03 * np.mean(self.fitted**2):
            return []
        return [float(period / orders[i]) for i in strong]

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
        first = Part(given, "level", baseline, has_mean=True)
    for part in parts:
        # A larger function that goes one way, or turns once, is what a reader calls the trend.
        if part.kind != "cycle" and part.fitted.std() > first.fitted.std():
            joined = Part(given, "trend", baseline + part.terms, has_mean=True)
            if _turns_at_most_once(joined):
                first, parts = joined, [other for other in parts if other is not part]
                break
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


def _turns_at_most_once(part: Part) -> bool:
    """Whether, seen in 20 stretches, it is little longer than the way through one extreme."""
    if len(part.columns) != 1 or part.is_irregular:
        return False
    sweep = part.mean(part.sweep(part.columns[0]))
    means = np.array([stretch.mean() for stretch in np.array_split(sweep, 20)])
    through = np.abs(means - means[0]) + np.abs(means - means[-1])
    return bool(through.max() > 0.8 * np.abs(np.diff(means)).sum())
