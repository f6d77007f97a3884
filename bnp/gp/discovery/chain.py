"""Markov chain Monte Carlo over expressions and their parameters.

The prior over binary expressions is a context-free one, restricted to what the grammar allows: a
node is a base kernel with probability `LEAF`, and otherwise a sum, product or changepoint.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnp.gp.discovery import trees
from bnp.gp.discovery.bases import Base
from bnp.gp.discovery.evidence import Evidence
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.trees import Node

LEAF = 0.7


class State(NamedTuple):
    """An expression, and minus its log likelihood."""

    tree: Node
    loss: float


class Chain:
    """Metropolis-Hastings moves that each leave the joint posterior invariant."""

    def __init__(self, grammar: Grammar, evidence: Evidence, rng: np.random.Generator) -> None:
        self.grammar, self.evidence, self.rng = grammar, evidence, rng
        self.bases = tuple(dict.fromkeys((*grammar.bases, grammar.noise)))

    def sweep(self, state: State) -> State:
        """A few edits of the expression, and then moves of its parameters."""
        for edit in (self._resize, self._redraw, self._resize, self._redraw):
            state = self._try(state, edit)
        return self._diffuse(state, 3)

    def _try(self, state: State, edit: Callable[[Node], tuple[Node, float]]) -> State:
        tree, log_ratio = edit(state.tree)
        if log_ratio == -np.inf or not self.grammar.allows(tree):
            return state
        loss = self.evidence.loss(tree)
        return State(tree, loss) if self._accepts(state.loss - loss + log_ratio) else state

    def _accepts(self, log_ratio: float) -> bool:
        return -self.rng.exponential() < log_ratio

    def _pick[Option](self, options: Sequence[Option]) -> Option:
        return options[int(self.rng.integers(len(options)))]

    def _drawn(self, base: Base) -> np.ndarray:
        return base.quantile(self.rng.uniform(size=base.recipe.size))

    def _new_leaf(self) -> Node:
        base = self._pick(self.bases)
        return trees.leaf(base, self._drawn(base))

    def _resize(self, tree: Node) -> tuple[Node, float]:
        """Join a new leaf to any subexpression, or take any leaf away with its operator.

        All that is new comes from its prior, so only the odds of branching and the counts of
        places remain in the ratio: m leaves offer 2m − 1 places with two sides each.
        """
        places, leaves = list(trees.walk(tree)), trees.n_leaves(tree)

        def growing(m: int) -> float:
            return math.log(LEAF * (1 - LEAF) * 2 * (2 * m - 1) / (m + 1))

        if self.rng.uniform() < 0.5:
            path, node = self._pick(places)
            children = (node, self._new_leaf())[:: self._pick((1, -1))]
            op: Any = self._pick(("+", "*", "change")[: 2 + bool(self.grammar.gates)])
            grown = Node(op, children)
            if grown.op == "change":
                gate = self._pick(self.grammar.gates)
                grown = grown._replace(base=gate, u=self._drawn(gate))
            return trees.replaced(tree, path, grown), growing(leaves)
        if leaves == 1:
            return tree, -np.inf
        path = self._pick([path for path, node in places if node.op == "leaf"])
        sibling = trees.at(tree, (*path[:-1], 1 - path[-1]))
        return trees.replaced(tree, path[:-1], sibling), -growing(leaves - 1)

    def _redraw(self, tree: Node) -> tuple[Node, float]:
        """Draw a leaf, or one parameter, afresh from its prior."""
        path, node = self._pick([place for place in trees.walk(tree) if place[1].base is not None])
        if self.rng.uniform() < 0.5:
            return trees.replaced(tree, path, self._new_leaf()), 0 if node.op == "leaf" else -np.inf
        chosen = np.arange(len(node.u)) == self.rng.integers(max(len(node.u), 1))
        u = np.where(chosen, self._drawn(node.base), node.u)
        return trees.replaced(tree, path, node._replace(u=u)), 0

    def _diffuse(self, state: State, moves: int) -> State:
        """Langevin steps in the metric of the average information (Girolami & Calderhead 2011)."""
        nodes = trees.holders(state.tree)
        bases, u = [node.base for node in nodes], np.concatenate([node.u for node in nodes])
        ends = np.cumsum([len(node.u) for node in nodes])[:-1]

        def log_prior(u: np.ndarray) -> float:
            return sum(map(Base.log_prior, bases, np.split(u, ends)))

        def survey(u: np.ndarray, prior: float) -> tuple:
            loss, gradient, curvature = self.evidence.local(trees.with_coordinates(state.tree, u))
            precisions, axes = np.linalg.eigh(curvature)
            precisions = np.maximum(precisions, 0) + 0.7
            return u, loss, prior, axes, precisions, axes @ (gradient @ axes / precisions)

        def log_proposal(origin: tuple, u: np.ndarray, step: float) -> float:
            start, _, _, axes, precisions, newton = origin
            offset = (u - start + step**2 / 2 * newton) @ axes / step
            return 0.5 * (np.log(precisions).sum() - precisions @ offset**2)

        here = survey(u, log_prior(u))
        for _ in range(moves):
            step = math.exp(self.rng.uniform(-1.2, 0.3)) * len(u) ** (-1 / 6)
            u, loss, prior, axes, precisions, newton = here
            kick = axes @ (self.rng.normal(size=len(u)) / np.sqrt(precisions))
            proposed = u - step**2 / 2 * newton + step * kick
            if (new_prior := log_prior(proposed)) == -np.inf:
                continue
            there = survey(proposed, new_prior)
            back, forth = log_proposal(there, u, step), log_proposal(here, proposed, step)
            if self._accepts(loss - there[1] + new_prior - prior + back - forth):
                here = there
        return State(trees.with_coordinates(state.tree, here[0]), here[1])
