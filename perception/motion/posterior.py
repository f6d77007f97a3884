"""The posterior over trees: listed for few dots, and sampled for many."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bnp.partitions.trees import all_trees
from bnp.runtime import map_on_cores
from perception.motion.analysis import VectorAnalysis, checked
from perception.motion.chain import Target, run_chain
from perception.motion.search import TIE, search
from perception.motion.target import moves_a_sweep, sweep_cost, target_of, with_modes

_WITHIN_REACH = 8.0
_MOST_DISAGREEMENT = 0.2


class Posterior(NamedTuple):
    """The best tree as Φ, and draws (chain, draw, dot, dot) with their weights and log joints."""

    best: np.ndarray
    trees: np.ndarray
    weights: np.ndarray
    log_joint: np.ndarray
    doubts: list[str]


def enumerated(analysis: VectorAnalysis) -> Posterior:
    """Every tree, as one chain of weighted draws."""
    trees = all_trees(len(analysis.dots), analysis.depth)
    scores = analysis.scores(trees).sum(axis=0)
    return Posterior(_best(trees, scores), trees[None], softmax(scores)[None], scores[None], [])


def best_tree(analysis: VectorAnalysis) -> np.ndarray:
    """The search's best Φ, without any draws."""
    found, dots = search(analysis, target_of(analysis)), len(analysis.dots)
    return _best(found.trees, found.scores)[:dots, :dots]


def sampled(
    analysis: VectorAnalysis, chains: int | None, draws: int | None, rng: np.random.Generator
) -> Posterior:
    """Chains from the best trees of a search, run on for longer while they disagree.

    The search has random numbers of its own, so that `rng` moves only the draws.
    """
    target, dots = target_of(analysis), len(analysis.dots)
    found = search(analysis, target)
    near = found.trees[found.scores > found.scores[0] - _WITHIN_REACH]
    target = with_modes(target, found.trees, found.scores)
    affordable = 4e9 / sweep_cost(target)
    chains = chains or (4 if affordable > 100 else 2)
    draws = draws or int(np.clip(affordable / chains / 4, 4, 250))
    starts = near[np.linspace(0, len(near) - 1, chains).astype(int)]
    for thinning in (1, 4, 16):
        trees, scores = _chains(target, analysis.depth, starts, draws, thinning, rng)
        starts, trees = trees[:, -1], trees[..., :dots, :dots]
        agreed = disagreement(trees) < _MOST_DISAGREEMENT
        if agreed or thinning * draws * chains > 2 * affordable:
            break
    doubts = ["the chains disagree on which dots share nodes"] * (not agreed)
    if not found.confirmed or scores.max() > found.scores[0] + TIE:
        doubts.append("the best tree was reached only once, so there may be a better")
    best = _best(
        np.concatenate([found.trees[:, :dots, :dots], *trees]), np.r_[found.scores, scores.ravel()]
    )
    weights = np.full(scores.shape, 1 / scores.size)
    return Posterior(best, trees, weights, scores + analysis.log_constants.sum(), doubts)


def _chains(
    target: Target,
    depth: int,
    starts: np.ndarray,
    draws: int,
    thinning: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    def run(task: tuple[np.ndarray, np.random.Generator]) -> list[np.ndarray]:
        sweeps, moves = (draws + draws // 5) * thinning, moves_a_sweep(target)
        drawn = run_chain(target, depth, task[0], sweeps, moves, task[1])
        return [part[thinning - 1 :: thinning][-draws:].copy() for part in drawn]

    tasks = list(zip(starts, rng.spawn(len(starts)), strict=True))
    trees, scores = map(
        np.stack, zip(*map_on_cores(run, tasks, "Sampling", warm=True), strict=True)
    )
    return trees, checked(scores)


def disagreement(trees: np.ndarray) -> float:
    """How far the worst chain's mean Φ strays from that of all, in nodes, beyond what chance
    would do with a quarter as many independent draws: the 95th percentile over pairs of dots."""
    each = trees.mean(axis=1)
    chance = 2 * trees.std(axis=1).mean(axis=0) / np.sqrt(trees.shape[1] / 4)
    return float(np.quantile(np.abs(each - each.mean(axis=0)) - chance, 0.95, axis=(1, 2)).max())


def _best(trees: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of trees that tie, the one in which earlier dots lie deeper, whatever rounding says."""
    return max(trees[scores > scores.max() - TIE], key=np.ndarray.tobytes)
