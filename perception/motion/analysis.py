"""The observer for one display: its constants, and what it makes of any given tree."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from bnp.errors import InputError, NumericalError
from bnp.partitions.trees import Tree, parse_tree, paths_of, shared_nodes
from bnp.runtime import double_precision, padded_size, quickly_compiled
from perception.motion.likelihood import Frames, components, log_likelihood
from perception.motion.prior import TreePrior
from perception.motion.scene import AXES, Scene

MOST_PAIRS = 50_000_000
LEAST_NOISE = 1e-6
_TREES_AT_ONCE = 256


class Constants(NamedTuple):
    """A field's variance τ and length scale ℓ, and the noise variance σ², in the scene's units."""

    variance: float
    lengthscale: float
    noise: float

    @classmethod
    def for_scene(
        cls,
        scene: Scene,
        variance: float | None = None,
        lengthscale: float | None = None,
        noise: float | None = None,
    ) -> "Constants":
        """τ is the mean squared displacement, ℓ ten times the spread, and σ² = τ / 100."""
        variance = variance or scene.mean_squared_displacement
        return cls(variance, lengthscale or 10 * scene.spread, noise or variance / 100)


PUBLISHED = Constants(variance=1.0, lengthscale=10.0, noise=0.01)


@dataclass(frozen=True, eq=False)
class VectorAnalysis:
    """Bayesian vector analysis of one scene (Gershman, Tenenbaum & Jäkel 2016).

    Each dot has a path from the root of a tree. In each frame, each node has a flow field
    f ~ GP(0, τ exp(−‖s − s′‖² / 2ℓ²)) for each axis, and a dot's velocity is the sum of the fields
    on its path, plus noise of variance σ². A tree is text such as "0 0.1 0", or a list of paths.
    """

    scene: Scene
    constants: Constants
    prior: TreePrior = TreePrior()  # noqa: RUF009 (it is immutable)
    depth: int = 3

    def __post_init__(self) -> None:
        frames, most = len(self.scene.moving), self.scene.moving.sum(axis=1).max()
        if frames * int(most) ** 2 > MOST_PAIRS:
            raise InputError(
                f"{frames:,} frames of up to {most:,} dots are too many: frames × dots² may be up "
                f"to {MOST_PAIRS:,}. Give fewer frames."
            )
        if not self.constants.noise >= LEAST_NOISE * self.constants.variance:
            raise InputError(f"The noise must be at least {LEAST_NOISE:g} of the field's variance.")

    @cached_property
    def dots(self) -> np.ndarray:
        """The positions, among the scene's dots, of those that are seen to move or stay."""
        return np.flatnonzero(self.scene.moving.any(axis=0))

    @cached_property
    def frames(self) -> Frames:
        """The display as the likelihood takes it."""
        return self.frames_at(slice(None))

    @double_precision()
    def frames_at(self, chosen: slice | np.ndarray) -> Frames:
        """Some of the frames."""
        variance, lengthscale, noise = self.constants
        places, velocities = (
            values[chosen][:, self.dots]
            for values in (self.scene.places[:-1], self.scene.velocities)
        )
        return Frames.of(places, velocities / np.sqrt(variance), lengthscale, noise / variance)

    def padded(self, shared: np.ndarray) -> np.ndarray:
        """Φ for as many dots as the compiled programs have."""
        extra = padded_size(len(self.dots), 2) - len(self.dots)
        return np.pad(shared, [(0, 0)] * (shared.ndim - 2) + [(0, extra)] * 2).astype(np.int8)

    def shared(self, tree: Tree) -> np.ndarray:
        """Φ for a tree with one path for each of the scene's dots."""
        paths = parse_tree(tree)
        if len(paths) != len(self.scene.names):
            raise InputError(f"The tree has {len(paths)} paths for {len(self.scene.names)} dots.")
        paths = paths[self.dots]
        if (paths[:, 0] != paths[0, 0]).any() or (paths[:, 0] < 0).any():
            raise InputError("Every path of the tree must start at the same root.")
        if paths.shape[1] > self.depth:
            raise InputError(f"The tree has {paths.shape[1]} levels, but depth is {self.depth}.")
        return shared_nodes(paths)

    def paths(self, shared: np.ndarray) -> np.ndarray:
        """Paths for all the scene's dots. One that is never in two frames running has only −1."""
        paths = np.full((*shared.shape[:-2], len(self.scene.names), self.depth), -1, np.int16)
        paths[..., self.dots, :] = paths_of(shared, self.depth)[..., : len(self.dots), :]
        return paths

    @cached_property
    def log_constants(self) -> np.ndarray:
        """What the lower floor's log prior and log likelihood lack."""
        count = self.scene.moving.sum() * self.scene.velocities.shape[-1]
        units = -0.5 * count * np.log(self.constants.variance)
        return np.array([self.prior.log_constant(len(self.dots), self.depth), units])

    @double_precision()
    def scores(self, trees: np.ndarray) -> np.ndarray:
        """The log prior and log likelihood, shape (2, trees), for Φ of the shape (trees, n, n)."""
        scores, size = [], _TREES_AT_ONCE if len(self.dots) < 20 else 1
        for first in range(0, len(trees), size):
            some = self.padded(trees[first : first + size])
            filled = np.resize(some, (size, *some.shape[1:]))
            found = quickly_compiled(_scores)(
                self.depth, self.frames, self.prior, filled, len(some)
            )
            scores.append(np.asarray(found)[: len(some)])
        return checked(np.concatenate(scores) + self.log_constants).T

    def log_prior(self, tree: Tree) -> float:
        """log p(tree)."""
        return float(self.scores(self.shared(tree)[None])[0, 0])

    def log_likelihood(self, tree: Tree) -> float:
        """log p(velocities | tree), a density in the scene's units."""
        return float(self.scores(self.shared(tree)[None])[1, 0])

    @double_precision()
    def decompose(self, tree: Tree) -> xr.Dataset:
        """Each dot's motion by level of its path: the posterior `mean` and `sd`, given the tree.

        `node` says which node that is. Levels below a dot's last hold 0, and frames in which it
        has no velocity hold NaN. What the means leave of `velocity` is noise.
        """
        shared, scene = self.shared(tree), self.scene
        found = quickly_compiled(components)(self.depth, self.frames, self.padded(shared))
        means, variances = (checked(np.asarray(part)) for part in found)
        frame, slot = np.nonzero(self.frames.who >= 0)
        dot, unit = self.dots[self.frames.who[frame, slot]], np.sqrt(self.constants.variance)
        mean = np.full((*scene.moving.shape, *means.shape[2:]), np.nan)
        sd = np.full(mean.shape[:-1], np.nan)
        mean[frame, dot] = unit * means[frame, slot]
        sd[frame, dot] = unit * np.sqrt(variances[frame, slot].clip(0))
        return xr.Dataset(
            {
                "mean": (("frame", "dot", "level", "axis"), mean),
                "sd": (("frame", "dot", "level"), sd),
                "velocity": (("frame", "dot", "axis"), scene.velocities),
                "node": (("dot", "level"), self.paths(shared)),
            },
            {
                "frame": scene.frames[:-1],
                "dot": scene.names,
                "level": np.arange(self.depth),
                "axis": list(AXES[: mean.shape[-1]]),
            },
        )


def checked(values: np.ndarray) -> np.ndarray:
    """`values`, if all are finite."""
    if not np.isfinite(values).all():
        raise NumericalError("The motion's likelihood is not finite. Raise the noise.")
    return values


def _scores(depth: int, frames: Frames, prior: TreePrior, trees: Any, count: Any) -> Any:
    def one(number: Any, scores: Any) -> Any:
        both = prior.log_prob(trees[number], depth), log_likelihood(frames, trees[number])
        return scores.at[number].set(jnp.stack(both))

    return jax.lax.fori_loop(0, count, one, jnp.zeros((len(trees), 2)))
