"""Find the most probable tree by annealing from several starts, until two runs agree on it."""

from typing import NamedTuple

import numpy as np

from bnp.runtime import map_on_cores
from perception.motion.analysis import VectorAnalysis, checked
from perception.motion.chain import Heat, Target, run_chain
from perception.motion.target import sweep_cost, target_of

TIE = 1e-6
_RUNS, _MOST_ROUNDS = 4, 6
_SLIGHT_SWEEP, _CHEAP_SWEEP, _FEW_FRAMES = 3e5, 3e7, 8


class Search(NamedTuple):
    """Each run's best tree as Φ and its log joint, best first."""

    trees: np.ndarray
    scores: np.ndarray

    @property
    def confirmed(self) -> bool:
        """Whether two runs reached the best score."""
        return bool(self.scores[0] - self.scores[1] < TIE)


def search(analysis: VectorAnalysis, target: Target, stream: int = 0) -> Search:
    """The prior's liking for equal depths is a barrier between them, so runs start at each depth,
    and one starts without that liking. A large display is annealed on a few of its frames."""
    dots, depth, rng = len(analysis.dots), analysis.depth, np.random.default_rng(stream)
    rough = target if sweep_cost(target) < _CHEAP_SWEEP else target_of(analysis, _FEW_FRAMES)
    seen, seen_roughly = ((t.frames.who >= 0).sum() / dots for t in (target, rough))
    length = int(np.clip(3e8 / sweep_cost(rough), 6, 48))
    moves = max(2 * dots, 120) if length > 12 else dots

    def run(task: tuple[int, np.ndarray, float, np.random.Generator]) -> tuple[np.ndarray, float]:
        number, start, first_power, own = task
        warm = np.geomspace(first_power / seen_roughly, seen / seen_roughly, length)
        cold = np.geomspace(1, 30, length // 3)
        agreement = np.linspace(0, 1, length) ** 3 if number % _RUNS == 0 else np.ones(length)
        heat = Heat(
            np.r_[np.ones(length), cold],
            np.r_[warm, warm[-1] * cold],
            np.r_[agreement, np.ones(len(cold))],
        )
        trees, scores = run_chain(rough, depth, start, len(heat.prior), moves, own, heat)
        if rough is not target:
            trees, scores = _polish(target, depth, trees[-1], 2 * moves, own)
        return trees[checked(scores).argmax()], scores.max()

    runs: list[tuple[np.ndarray, float]] = []
    for round_ in range(_MOST_ROUNDS):
        tasks = []
        for number, own in enumerate(rng.spawn(_RUNS), start=len(runs)):
            level = depth - (number % _RUNS - 1 + round_ * (_RUNS - 1)) % depth
            tasks.append((number, analysis.padded(np.full((dots, dots), level)), 0.3, own))
        runs += map_on_cores(run, tasks, "Searching", warm=True)
        runs.sort(key=lambda found: -found[1])
        found = Search(*map(np.array, zip(*runs, strict=True)))
        # Where it costs little, a second round looks for trees that are nearly as good.
        if found.confirmed and (round_ or sweep_cost(target) > _SLIGHT_SWEEP):
            break
    return found


def _polish(
    target: Target, depth: int, tree: np.ndarray, moves: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cold sweeps, until one changes nothing."""
    for _ in range(10):
        trees, scores = run_chain(target, depth, tree, 1, moves, rng, Heat(30, 30))
        if (trees[0] == tree).all():
            break
        tree = trees[0]
    return trees, scores
