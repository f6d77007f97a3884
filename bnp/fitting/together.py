"""Search for the optima of all of a group's folds together, since they share most of their trials.

Wherever one fold's loss is computed, all are. So one screen of the parameters serves every fold,
the basins of the whole data are found once, and a point that one fold finds is offered to the rest.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bnp.fitting.estimate import NOT_CONVERGED, Estimate, Probe, Surface, assess
from bnp.fitting.likelihood import Objective, score
from bnp.fitting.model import StagedModel
from bnp.fitting.parameters import Parameters
from bnp.fitting.plan import Plan
from bnp.fitting.staged import Axes, Descent, Folded, Stages, descend, screen
from bnp.optimize import Box
from bnp.runtime import quickly_compiled, seed_for

_MOST_STEPS = 200
_TOLERANCE, _ROUGHLY = 5e-4, 0.05  # The gain that a last step promises; the second finds a basin.
_SAME_BASIN = 0.3  # Ends are the same if no fold's loss differs by this much.
_WITHIN_REACH = 2.0  # A basin this far behind in a fold's loss may still hold that fold's optimum.
_GAIN = 0.01
_ROUNDS = 8
_SPREADS = np.geomspace(0.6, 0.01, 12)


@dataclass(frozen=True)
class Search:
    """What is the same for every group.

    Attributes:
        points: The screen (belief, point, entry), in the coordinates of `axes`.
        lasting, rough: Which entries shape beliefs, and which have no gradient.
    """

    stages: Stages
    axes: Axes
    points: np.ndarray
    lasting: np.ndarray
    rough: np.ndarray
    starts: int
    seed: int

    @classmethod
    def of(cls, parameters: Parameters, box: Box, plan: Plan, batch: int) -> "Search":
        """With a screen that covers the priors evenly, and their tails more than they would."""
        model, layout, free = parameters.model, parameters.layout, np.isnan(parameters.fixed)
        assert isinstance(model, StagedModel)
        axes, lasting = Axes.of(box), np.isin(layout.owners, model.lasting())
        shape = (2 * plan.starts, 48)
        # In the batches for which a program has already been compiled.
        turns = range(-(-1000 // batch))
        draws = np.vstack([layout.draw(model, seed_for(plan.seed, n), batch) for n in turns])
        draws = axes.coordinates(np.clip(draws, axes.least, axes.most))
        rng = np.random.default_rng(seed_for(plan.seed, "screen"))
        spots = np.full((*shape, len(free)), 0.5)
        spots[..., free & lasting] = _evenly(shape[:1], np.sum(free & lasting), rng)[:, None]
        spots[..., free & ~lasting] = _evenly(shape, np.sum(free & ~lasting), rng)
        spots = 0.25 * (1 - np.cos(np.pi * spots)) + 0.5 * spots
        points = [np.quantile(draws[:, entry], spots[..., entry]) for entry in range(len(free))]
        stages = Stages(model, layout, tuple(np.flatnonzero(free).tolist()))
        rough = free & np.isin(layout.owners, model.without_gradient)
        return cls(stages, axes, np.stack(points, -1), lasting, rough, plan.starts, plan.seed)

    def run(
        self, objective: Objective, masks: np.ndarray, held: np.ndarray
    ) -> list[Estimate | None]:
        """An estimate for each of `masks`, with its own row of `held`. The first is all trials."""
        counted = np.isnan(held) * objective.prior_weight
        weights = masks.reshape(len(masks), -1).astype(float)
        folded = jax.device_put(Folded(objective.trials, weights, counted, self.axes))
        state = _State(self, folded, held)
        with np.errstate(invalid="ignore"):
            state.explore()
        if not np.isfinite(state.losses[0]):
            return [None] * len(masks)
        surface = _Surface(objective, state)
        found: list[Estimate | None] = [
            assess(surface, surface.inside(state.points[0]), state.losses[0])
        ]
        for fold in range(1, len(masks)):
            values = np.where(
                np.isnan(held[fold]), self.axes.values(state.points[fold]), held[fold]
            )
            flags = np.full(len(values), "" if state.settled[fold] else NOT_CONVERGED)
            scores = map(np.asarray, quickly_compiled(_score)(self.stages, values, folded.trials))
            own = Estimate(values, np.nan * values, flags, bool(state.settled[fold]), *scores)
            found.append(own if np.isfinite(state.losses[fold]) else None)
        return found


def _evenly(shape: tuple[int, ...], dimensions: Any, rng: np.random.Generator) -> np.ndarray:
    """Points in the unit cube, of which any run is evenly spread: steps by irrational numbers."""
    count = np.prod(shape)
    if dimensions == 1:
        return ((np.arange(count).reshape(shape[::-1]).T + 0.5) / count)[..., None]
    root = max(np.roots([1, *[0] * (dimensions - 1), -1, -1]).real) if dimensions else 2.0
    steps = root ** -np.arange(1.0, dimensions + 1)
    return (rng.uniform(size=dimensions) + np.arange(count).reshape(*shape, 1) * steps) % 1


class _State:
    """Each fold's best point so far."""

    def __init__(self, search: Search, folded: Folded, held: np.ndarray) -> None:
        self.search, self.folded, self.free = search, folded, np.isnan(held)
        ends = (search.axes.least, search.axes.most)
        self.bounds = np.stack(
            [search.axes.coordinates(np.where(self.free, end, held)) for end in ends], axis=1
        )
        self.points, self.losses = self.bounds[:, 0].copy(), np.full(len(held), np.inf)
        self.settled = np.zeros(len(held), bool)
        self.ends: list[Descent] = []

    def explore(self) -> None:
        search = self.search
        points = np.clip(search.points, *self.bounds[0])
        losses = self.screen(points)
        if search.rough.any():
            self.evolve(points, losses)
        else:
            self.climb(points, losses)
        self.exchange()

    def climb(self, points: np.ndarray, losses: np.ndarray) -> None:
        """Descend on all trials from the screen's best rows, and on each fold from those basins."""
        rows = np.argsort(losses[..., 0].min(axis=1))[: self.search.starts]
        tried = rows, losses[rows, :, 0].argmin(axis=1)
        # The best row, the worst and one between. If they meet, there is no need for the others.
        first = sorted({0, len(rows) // 2, len(rows) - 1})
        for start in points[tried][first]:
            self.descend(0, start, tolerance=_ROUGHLY)
        if len(self.basins()) > 1 or not self.settled[0]:
            for start in np.delete(points[tried], first, axis=0):
                self.descend(0, start, tolerance=_ROUGHLY)
        self.losses[0], near = np.inf, self.losses[0] + _WITHIN_REACH
        for end in self.basins():
            if end.losses[0] < near:
                self.descend(0, end.point, end.curvature)
        basins = self.basins()
        for fold in range(1, len(self.losses)):
            for end in sorted(basins, key=lambda end: end.losses[fold]):
                if end.losses[fold] < self.losses[fold] + _WITHIN_REACH:
                    self.descend(fold, self.predicted(end, fold), end.curvature)
            # Without one odd round, the rest may favour a place that all trials together do not.
            own = losses[..., fold]
            if own.min() < own[tried].min() - 1:
                self.descend(fold, points.reshape(own.size, -1)[own.argmin()])

    def predicted(self, end: Descent, fold: int) -> np.ndarray:
        """One cautious Newton step for a fold, from where another run ended."""
        inside = self.free[fold] & (end.point[None] != self.bounds[fold]).all(axis=0)
        gradient = inside * end.gradients[fold]
        curvature = end.curvature * np.outer(inside, inside) + np.diag(1 + 3 * np.abs(gradient))
        return end.point - np.linalg.solve(curvature, gradient)

    def screen(self, points: np.ndarray) -> np.ndarray:
        losses = np.asarray(quickly_compiled(screen)(self.search.stages, self.folded, points))
        return np.where(np.isnan(losses), np.inf, losses)

    def run(
        self,
        fold: int,
        start: np.ndarray,
        steps: int,
        known: Any = 0.0,
        tolerance: float = _TOLERANCE,
    ) -> Descent:
        known = known + np.zeros((len(start), len(start)))
        start = np.clip(start, *self.bounds[fold])
        bounds = np.where(self.search.rough, start, self.bounds[fold])
        found = descend(
            self.search.stages, self.folded, fold, start, known, bounds, (tolerance, steps)
        )
        return Descent(*map(np.asarray, found))

    def descend(
        self, fold: int, start: np.ndarray, known: Any = 0.0, tolerance: float = _TOLERANCE
    ) -> Descent:
        end = self.run(fold, start, _MOST_STEPS, known, tolerance)
        self.ends.append(end)
        if end.losses[fold] < self.losses[fold]:
            self.points[fold], self.losses[fold] = end.point, end.losses[fold]
            self.settled[fold] = end.settled
        return end

    def basins(self) -> list[Descent]:
        """The distinct ends so far, best first."""
        kept: list[Descent] = []
        for end in sorted(self.ends, key=lambda end: end.losses[0]):
            if all(np.abs(end.losses - other.losses).max() > _SAME_BASIN for other in kept):
                kept.append(end)
        return kept

    def exchange(self) -> None:
        """Descend again wherever one fold's end beats another fold's best."""
        for _ in range(_ROUNDS):
            losses = np.array([end.losses for end in self.ends])
            behind = np.flatnonzero(losses.min(axis=0) < self.losses - _GAIN).tolist()
            if not behind:
                return
            for fold in behind:
                self.descend(fold, self.ends[losses[:, fold].argmin()].point)

    def evolve(self, points: np.ndarray, losses: np.ndarray) -> None:
        """With no gradient: screen ever more closely around the best points of the folds."""
        rng, folds = np.random.default_rng(seed_for(self.search.seed)), np.arange(len(self.losses))
        rows, columns, size = points.shape
        best, lowest = np.zeros((len(folds), size)), np.full(len(folds), np.inf)
        for spread in [*_SPREADS, 0.0]:
            flat = losses.reshape(-1, len(folds))
            gained = flat.min(axis=0) < lowest
            best[gained] = points.reshape(-1, size)[flat.argmin(axis=0)[gained]]
            lowest = np.minimum(lowest, flat.min(axis=0))
            if spread:
                moves = rng.normal(0, spread, points.shape) * rng.uniform(size=(rows, columns, 1))
                moves = np.where(self.search.lasting, moves[:, :1], moves)
                centres = best[rng.permutation(max(rows, len(folds)))[:rows] % len(folds), None]
                points = np.clip(centres + moves, *self.bounds[0])
                losses = self.screen(points)
        for fold, start in enumerate(best):
            self.descend(fold, start)


def _in_box(_: None, box: Box, points: Any) -> tuple[Any, ...]:
    return *jax.jvp(box.values, (points,), (jnp.ones_like(points),)), box.at_bound(points)


def _coordinates(_: None, box: Box, values: Any) -> Any:
    return box.coordinates(values, margin=0.0)


def _score(stages: Stages, values: Any, trials: Any) -> Any:
    return score(stages.model, stages.layout, values, trials)


class _Surface(Surface):
    """The first fold's objective, through the programs that are already compiled."""

    def __init__(self, objective: Objective, state: _State) -> None:
        super().__init__(objective, smooth=not state.search.rough.any())
        self.state, self.z = state, state.search.axes
        # Sharp choices make a likelihood whose curvature changes fast.
        self.step = 1e-4 if self.smooth else self.step

    def inside(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(
            quickly_compiled(_coordinates)(None, self.objective.box, self.z.values(point))
        )

    def _values(self, points: np.ndarray) -> list[np.ndarray]:
        padded = np.resize(points, (-(-len(points) // 64) * 64, points.shape[1]))
        parts = quickly_compiled(_in_box)(None, self.objective.box, padded)
        values, slope, at_bound = (np.asarray(part)[: len(points)] for part in parts)
        return [np.where(self.free, values, self.objective.held), slope * self.free, at_bound]

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With half the differences, unless the two sides disagree, as they do at a kink."""
        if self.smooth:
            offsets = self.step * np.vstack([0 * point, self.axes, -self.axes])
            gradients = self.gradients(point + offsets)
            ahead, behind = np.split((gradients[1:] - gradients[0]) / self.step, 2)
            self.quadratic = np.allclose(ahead.diagonal(), -behind.diagonal(), rtol=0.2)
            if self.quadratic:
                return gradients[0], (ahead - behind + (ahead - behind).T) / 4
        return super().derivatives(point)

    def probe(self, points: np.ndarray) -> Probe:
        values, slope, at_bound = self._values(points)
        there = [self.state.run(0, point, 1) for point in self.z.coordinates(values)]
        gradient = np.array([end.gradients[0] for end in there]) * slope / self.z.slope(values)
        losses = np.array([end.losses[0] for end in there])
        return Probe(losses, gradient, values, slope, at_bound, None, None)

    def at(self, point: np.ndarray) -> Probe:
        values, slope, at_bound = (part[0] for part in self._values(point[None]))
        scores = quickly_compiled(_score)(
            self.state.search.stages, values, self.state.folded.trials
        )
        return Probe(None, None, values, slope, at_bound, *map(np.asarray, scores))

    def descend(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        end = self.state.descend(0, self.z.coordinates(self._values(start[None])[0][0]))
        return self.inside(end.point), float(end.losses[0])
