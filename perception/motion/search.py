"""Find the most probable tree by annealing from several starts, until two runs agree on it."""

from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from bnp.runtime import map_on_cores
from perception.motion.analysis import VectorAnalysis, checked
from perception.motion.chain import Heat, Target, run_chain
from perception.motion.target import sweep_cost, target_of

TIE = 1e-6
_MOST_RUNS, _FEW_FRAMES, _DELEGATES = 24, 8, 2
# In the units of `sweep_cost`: about 1 ms, 20 ms and 0.3 s.
_SLIGHT, _AFFORDABLE, _HEAVY = 3e5, 6e6, 1e8


class Search(NamedTuple):
    """Each run's best tree as Φ and its log joint, best first."""

    trees: np.ndarray
    scores: np.ndarray

    @property
    def confirmed(self) -> bool:
        """Whether two runs reached the best score."""
        return bool(self.scores[0] - self.scores[1] < TIE)


def search(analysis: VectorAnalysis, target: Target, stream: int = 0) -> Search:
    """The prior's liking for equal depths is a barrier between them, so runs are held for a while
    at each depth, or start without that liking. A large display is annealed on some frames."""
    dots, cost, rng = len(analysis.dots), sweep_cost(target), np.random.default_rng(stream)
    seen = (target.frames.who >= 0).sum() / dots
    fewer = max(_FEW_FRAMES, int(seen * _AFFORDABLE / cost))
    rough = target_of(analysis, fewer) if 3 * fewer < seen else target
    # Delegates must be seen together, and are needless if the annealing has frames enough.
    regroup = fewer < 5 * _FEW_FRAMES and seen > len(analysis.scene.frames) / 2

    def run(task: tuple[int, np.random.Generator]) -> tuple[np.ndarray, float, int]:
        level, own = task
        trees, scores = _anneal(analysis, rough, seen, level, own)
        if rough is not target or cost > _AFFORDABLE:
            start = _regrouped(analysis, trees[-1], own) if regroup else trees[-1]
            trees, scores = _polish(target, analysis.depth, start, own)
        return trees[checked(scores).argmax()], scores.max(), level

    # Where it costs little, more runs look for trees that are nearly as good.
    at_once = 2 if cost > _HEAVY else (1 + (cost < _SLIGHT)) * max(analysis.depth + 1, 4)
    most = _MOST_RUNS if cost < _AFFORDABLE else _MOST_RUNS // 3
    runs: list[tuple[np.ndarray, float, int]] = []
    turns = cycle(range(analysis.depth, -1, -1))
    while True:
        # Half of a later round repeats the way in which the best was found.
        again = [level for *_, level in runs[:1]] * (at_once // 2)
        levels = [*again, *islice(turns, at_once - len(again))]
        tasks = list(zip(levels, rng.spawn(at_once), strict=True))
        runs = sorted(runs + map_on_cores(run, tasks, "Searching", warm=True), key=lambda r: -r[1])
        found = Search(np.array([r[0] for r in runs]), np.array([r[1] for r in runs]))
        if found.confirmed or len(runs) >= most:
            return found


def _anneal(
    analysis: VectorAnalysis, target: Target, seen: float, level: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Raise the likelihood's weight from a third of a frame to `seen` frames, and then cool all.
    At first all dots are held at the depth `level`, unless it is 0."""
    dots, depth = len(analysis.dots), analysis.depth
    length = int(np.clip(3e8 / sweep_cost(target), 6, 48))
    warm = np.geomspace(0.3, seen, length) * dots / (target.frames.who >= 0).sum()
    cold = np.geomspace(1, 30, length // 3)
    agreement = np.ones(length) if level else np.linspace(0, 1, length) ** 3
    heat = Heat(
        np.r_[np.ones(length), cold],
        np.r_[warm, warm[-1] * cold],
        np.r_[agreement, np.ones(len(cold))],
        level * (np.arange(length + len(cold)) < 0.7 * length),
    )
    start = analysis.padded(np.full((dots, dots), level or depth))
    moves = max(2 * dots, 120) if length > 12 else dots
    return run_chain(target, depth, start, len(heat.prior), moves, rng, heat)


def _regrouped(analysis: VectorAnalysis, tree: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Few frames show which dots move together, but not how those groups nest. So a few delegates
    of each group are searched over all frames, and each dot takes the path of its group's first."""
    dots, scene = len(analysis.dots), analysis.scene
    order = np.argsort(rng.random(dots) - scene.moving[:, analysis.dots].sum(axis=0))
    groups = np.unique(tree[:dots], axis=0, return_inverse=True)[1]
    same = groups[:, None] == groups[order]
    delegates = np.unique(order[np.nonzero(same & (same.cumsum(axis=1) <= _DELEGATES))[1]])
    if not 1 < len(delegates) <= dots / 2:
        return tree
    velocities, kept = np.full_like(scene.velocities, np.nan), analysis.dots[delegates]
    velocities[:, kept] = scene.velocities[:, kept]
    agreement = analysis.prior.agreement * (dots / len(delegates)) ** 2
    fewer = replace(
        analysis,
        scene=replace(scene, velocities=velocities),
        prior=analysis.prior._replace(agreement=agreement),
    )
    best = search(fewer, target_of(fewer), int(rng.integers(2**32))).trees[0]
    followed = np.searchsorted(delegates, order[same.argmax(axis=1)])
    return analysis.padded(best[np.ix_(followed, followed)])


def _polish(
    target: Target, depth: int, tree: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cold sweeps, until one changes nothing."""
    for _ in range(10):
        trees, scores = run_chain(target, depth, tree, 1, 300, rng, Heat(30, 30))
        if (trees[0] == tree).all():
            break
        tree = trees[0]
    return trees, scores
