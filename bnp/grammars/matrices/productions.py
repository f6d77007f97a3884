"""The grammar's productions, each of which fits its new matrices to the one that it replaces."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from bnp.grammars.matrices import discrete
from bnp.grammars.matrices.gibbs import Gibbs, smoothed
from bnp.grammars.matrices.nodes import Discrete, Gaussian, Node, Place, Walk, nodes, pooled
from bnp.grammars.matrices.spectra import (
    Spectrum,
    regression,
    rows_are_alike,
    unexplained,
    unmixing,
    whitening,
)

Rule = Literal["low rank", "clusters", "features", "walk", "sparsity"]
Times = tuple[np.ndarray, np.ndarray]
"""The positions of a matrix's rows, and of its columns, among those of the whole table."""

_RIGHT_SIDES = {
    "low rank": ("GG+G", "GG+G"),
    "clusters": ("MG+G", "GMᵀ+G"),
    "features": ("BG+G", "GBᵀ+G"),
    "walk": ("CG+G", "GCᵀ+G"),
    "sparsity": ("exp(G)∘G", "exp(G)∘G"),
}
_OTHER = {"left": "right", "right": "left", "scales": "scales"}
_LEAST_VARIANCE, _STEP_RATIOS = 1e-6, np.geomspace(1e-5, 1e3, 13)


class Production(NamedTuple):
    """Replace the matrix at `place`, which is a `letter`, by a rule on its rows or its columns."""

    place: Place
    letter: str
    rule: Rule
    on_columns: bool = False

    @property
    def T(self) -> "Production":
        place = tuple(_OTHER[step] for step in self.place)
        return self._replace(place=place, on_columns=not self.on_columns)

    def __str__(self) -> str:
        mark = "ᵀ" * (self.letter != "G" and self.on_columns)
        if (self.letter, self.rule) == ("M", "features"):
            return f"M{mark} → B{mark}"
        return f"{self.letter}{mark} → {_RIGHT_SIDES[self.rule][self.on_columns]}"


def productions(root: Gaussian) -> Iterator[Production]:
    """All that apply to an expression. The whole matrix, and a scale, cannot be made sparse."""
    for place, node in nodes(root):
        if isinstance(node, Discrete):
            on_columns = place[-1] == "right"
            yield Production(place, node.letter, "features", on_columns)
            if node.letter == "M":
                yield Production(place, "M", "clusters", on_columns)
        elif isinstance(node, Gaussian) and node.is_leaf:
            yield Production(place, "G", "low rank")
            for rule in ("clusters", "features", "walk"):
                yield from (Production(place, "G", rule, side) for side in (False, True))
            if place and "scales" not in place:
                yield Production(place, "G", "sparsity")


class Grower(NamedTuple):
    """Applies productions. `draws` sets the samplers' effort, and `patient` multiplies it."""

    rng: np.random.Generator
    draws: int
    patient: bool = False

    def grown(self, node: Gaussian, production: Production, times: Times) -> Gaussian:
        """The expression after one production, in a state from which Gibbs sampling can go on."""
        place = production.place
        if place[:1] == ("right",) or (not place and production.on_columns):
            return self.grown(node.T, production.T, times[::-1]).T
        if not place:
            return self._expanded(node, production.rule, times[0])
        step, rest = place[0], production._replace(place=place[1:])
        if step == "scales":
            return node._replace(scales=self.grown(node.scales, rest, times))
        if not isinstance(node.right, Walk):
            if not rest.place and (rest.rule == "sparsity" or not rest.on_columns):
                return self._with_factor_grown(node, rest, times[0])
            times = (times[0], np.arange(len(node.right.value)))
        return node._replace(left=self.grown(node.left, rest, times))

    def _with_factor_grown(
        self, node: Gaussian, production: Production, times: np.ndarray
    ) -> Gaussian:
        """In X = UV + noise, the rows of U are compared by what they do to X, in units of noise."""
        rule, old = production.rule, node.left
        if isinstance(old, Discrete):
            relaxed = _leaf(regression(node.right.value.T, node.value.T).T, axis=0)
            node = Gibbs(None).sweep(node._replace(left=relaxed))
        other = node.right.value / np.sqrt(node.variance.mean(axis=0))
        squares, vectors = np.linalg.eigh(other @ other.T)
        points = node.left.value @ vectors * np.sqrt(np.maximum(squares, 0))
        if (production.letter, rule) == ("M", "features"):
            owners = self._features(points, 1.0, old.value)
            return _with_design(node, owners, node.right)
        if rule == "sparsity":
            node = _rebased(node, unmixing(node.left.value, False, self.rng))
        elif rule == "walk":
            white, moves = whitening(node.left.value), np.diff(node.left.value, axis=0)
            node = _rebased(node, white @ np.linalg.eigh(white.T @ moves.T @ moves @ white)[1])
        elif rule != "low rank":
            design = self._design(rule, points, 1.0)
            if isinstance(node.right, Gaussian):
                # In this basis the noise of both factors is uncorrelated, as the model has it.
                spread = np.sqrt(node.right.variance.mean(axis=1)) * np.ones(points.shape[1])
                rest = unexplained(design.value, node.left.value) * spread
                node = _rebased(node, spread[:, None] * np.linalg.eigh(rest.T @ rest)[1])
            return node._replace(left=_with_design(node.left, design))
        return node._replace(left=self._expanded(node.left, rule, times))

    def _features(
        self, points: np.ndarray, noise: float | None, start: np.ndarray | None = None
    ) -> Discrete:
        patience = 3 * self.draws if self.patient else self.draws // 8
        return Discrete("B", discrete.features(points, noise, patience, self.rng, start))

    def _design(self, rule: Rule, points: np.ndarray, noise: float | None) -> Discrete:
        if rule == "features":
            return self._features(points, noise)
        # Past the two dozen clusters of the start, splits need more sweeps.
        sweeps = 3 * self.draws if self.patient else self.draws // 2
        members = discrete.clusters(points, sweeps, self.rng)
        if noise is not None and members.shape[1] > 1:
            # Each column of a factor has a variance of its own.
            spread = np.sqrt(np.mean(unexplained(members, points) ** 2, axis=0) + noise / 10)
            members = discrete.clusters(points / spread, self.draws // 4, self.rng, members)
        return Discrete("M", members)

    def _expanded(self, leaf: Gaussian, rule: Rule, times: np.ndarray) -> Gaussian:
        if rule == "sparsity":
            logs = np.log(leaf.value**2 / leaf.variance + 0.1)
            scales = Gaussian(logs - logs.mean(), np.full((1, 1), 2.0))
            return leaf._replace(variance=leaf.variance * np.exp(logs.mean()), scales=scales)
        if rule == "walk":
            return _with_walk(leaf, Walk(times))
        if rule == "low rank":
            leading = Spectrum.of(leaf.value).leading
            return _with_design(leaf, _leaf(leading / _sizes(leading), axis=0))
        if leaf.variance.size == 1 and rows_are_alike(leaf.value):
            # Any M or B would do as well as another, and the samplers would return their priors.
            letter: Literal["M", "B"] = "M" if rule == "clusters" else "B"
            return _with_design(leaf, Discrete(letter, np.ones((len(times), 1))))
        return _with_design(leaf, self._design(rule, leaf.value, None))


def _sizes(values: np.ndarray, axis: int = 0) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis=axis, keepdims=True) + _LEAST_VARIANCE)


def _leaf(values: np.ndarray, axis: int) -> Gaussian:
    """A G whose cells share their variance along an axis."""
    return Gaussian(values, _sizes(values, axis) ** 2)


def _with_design(node: Gaussian, left: Gaussian | Discrete, before: Node | None = None) -> Gaussian:
    """node = left G + noise. The G keeps the form of the factor that was there `before`."""
    value = regression(left.value, node.value)
    right = _leaf(value, axis=0 if node.variance.shape[1] > 1 else 1)
    if isinstance(before, Gaussian):
        right = _refitted(before, value, right.variance)
    squares = pooled((node.value - left.value @ value) ** 2, node.variance)
    # With nothing left over, Gibbs steps could not move the variance up again.
    variance = np.maximum(squares, 1e-3 * node.variance)
    return Gaussian(node.value, variance, left, right)


def _refitted(old: Gaussian, value: np.ndarray, variance: np.ndarray) -> Gaussian:
    """The same expression, loosely fitted to a value with another number of rows."""
    new, rows = Gaussian(value, variance), np.arange(len(value))

    def resized(node: Gaussian) -> Gaussian:
        cells = node.value[rows % len(node.value)]
        return _refitted(node, cells, pooled(cells**2, np.ones((1, 1))) + _LEAST_VARIANCE)

    if old.scales is not None:
        return new._replace(scales=resized(old.scales))
    if isinstance(old.left, Walk):
        return new._replace(left=Walk(rows), right=resized(old.right))
    if isinstance(old.left, Discrete):
        cells = old.left.value[rows % len(old.left.value)]
        return new._replace(left=old.left._replace(value=cells), right=old.right)
    return new if old.is_leaf else new._replace(left=resized(old.left), right=old.right)


def _with_walk(leaf: Gaussian, walk: Walk) -> Gaussian:
    """With the variances of greatest marginal likelihood, among ratios of step to noise."""
    data, like = leaf.value.T, leaf.variance.T[:, :1]
    unit, still = np.ones((1, 1)), np.zeros((1, 1))
    noises, scores = [], []
    for ratio in _STEP_RATIOS:
        path, pivots = smoothed(data, unit, still, ratio * walk.gaps)
        noises.append(np.maximum(pooled(data * (data - path), like), 1e-12))
        scores.append(-np.log(noises[-1] * ratio) - np.log(pivots[0]).mean())
    best = np.argmax(scores, axis=0)
    noise = np.take_along_axis(np.array(noises), best[None], axis=0)[0]
    spread = noise * _STEP_RATIOS[best]
    path = smoothed(data, noise, still, spread * walk.gaps)[0]
    steps = np.diff(path, axis=1, prepend=0) / np.sqrt(walk.gaps)
    shaped = np.ones(leaf.variance.shape)
    return Gaussian(leaf.value, noise.T * shaped, walk, Gaussian(steps.T, spread.T * shaped))


def _rebased(node: Gaussian, basis: np.ndarray) -> Gaussian:
    """UV as (UA)(A⁻¹V), where U is a leaf, unless the form of V ties it to its basis."""
    basis = basis / _sizes(node.left.value @ basis)
    right = _mixed(node.right, np.linalg.inv(basis))
    if right is None:
        return node
    return node._replace(left=_leaf(node.left.value @ basis, axis=0), right=right)


def _mixed(node: Node, mixing: np.ndarray) -> Gaussian | None:
    """The expression for `mixing` times a node, if it has one of the same form."""
    if not isinstance(node, Gaussian) or node.scales is not None:
        return None
    left = None if node.is_leaf else _mixed(node.left, mixing)
    if left is None and not node.is_leaf:
        return None
    variance = mixing**2 @ np.broadcast_to(node.variance.mean(axis=1)[:, None], (len(mixing), 1))
    return Gaussian(mixing @ node.value, variance, left, node.right)
