"""Choices among motion structures, with the evidence of Bayesian vector analysis."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.polynomial import chebyshev
from numpyro.distributions import Distribution

from bnp.fitting.model import Params, Prepared
from bnp.fitting.priors import BoundedLogNormal
from bnp.runtime import map_on_cores
from bnp.settings import setting
from perception.motion.clips import Clips
from perception.motion.scene import Scene
from perception.motion.task import YANG_2021, StructureChoice

_LEAST_NOISE, _MOST_NOISE = 0.02, 5.0
_CENTRE, _REACH = np.log(_LEAST_NOISE * _MOST_NOISE) / 2, np.log(_MOST_NOISE / _LEAST_NOISE) / 2
# The evidence is analytic in log noise, so each term of its series cuts the error 1.7 times.
_TERMS = 28
_ENTRIES_AT_ONCE = 1_000_000


class MotionStructure(StructureChoice):
    """Bayesian vector analysis: people choose the tree of motions that best explains the dots.

    Each node of a tree is a smooth flow field, drawn afresh in each frame, and a dot's velocity
    is the sum of the fields on its path. So in each frame and axis v ~ N(0, K ∘ Φ + σ²I), where
    K is an RBF kernel between the dots' places and Φ counts the nodes that two dots share. K's
    variance is the display's mean squared speed, so units do not matter. The response is a
    softmax over trees, with a bias for each label and a lapse.
    """

    lengthscale: float = setting(
        10.0, "the fields' length scale, over the RMS spread of positions", ge=1e-3, le=1e6
    )

    citation: ClassVar[str] = (
        "The likelihood is from Gershman, Tenenbaum & Jäkel (2016), and the response rule from "
        f"{YANG_2021} Joining them, and scaling by the display, is ours."
    )

    def priors(self) -> dict[str, Distribution]:
        return {"noise": BoundedLogNormal(0.3, 1.0, _LEAST_NOISE, _MOST_NOISE), **super().priors()}

    def summarise(self, batches: list[Clips]) -> list[np.ndarray]:
        """Chebyshev coefficients (display, tree, term) of the evidence against log noise."""
        nodes = chebyshev.chebpts1(_TERMS)
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, _TERMS - 1)).T
        noises = np.exp(_CENTRE + _REACH * nodes)

        def series(clips: Clips) -> np.ndarray:
            logs = log_evidence(clips, self.structures.shared, noises, self.lengthscale)
            return (logs - logs.mean(axis=1, keepdims=True)) @ to_series

        return map_on_cores(series, batches, "Watching", warm=True)

    def evidence(self, params: Params, prepared: Prepared) -> Array:
        place = (jnp.log(params["noise"]) - _CENTRE) / _REACH
        # cos(n arccos x) would have no gradient at the bounds.
        terms = [jnp.ones_like(place), place]
        while len(terms) < _TERMS:
            half = len(terms) // 2
            terms.append(2 * terms[half] * terms[len(terms) - half] - terms[len(terms) % 2])
        return prepared["summary"] @ jnp.stack(terms)


def log_evidence(
    clips: Clips, shared: np.ndarray, noises: np.ndarray, lengthscale: float = 10.0
) -> np.ndarray:
    """Σ log N(v; 0, K ∘ Φ + σ²I) over frames and axes, with the shape (display, tree, noise).

    One eigendecomposition of K ∘ Φ serves every σ. Velocities and `noises` are in units of the
    display's RMS speed, and `lengthscale` in units of its spread. `shared` is Φ (tree, dot, dot).
    """
    places, velocities = _in_own_units(clips)
    displays, frames, dots, axes = velocities.shape
    moving = ~np.isnan(velocities[..., 0])
    places, velocities = np.nan_to_num(places / lengthscale), np.nan_to_num(velocities)
    # A dot that is not shown leaves an eigenvalue of 0, whose ln σ² is taken back here.
    constant = np.log(2 * np.pi) * moving.sum(axis=(1, 2))[:, None]
    absent = np.log(noises**2) * (~moving).sum(axis=(1, 2))[:, None]
    total = np.repeat(axes * (constant - absent)[:, None], len(shared), axis=1)
    stride = max(_ENTRIES_AT_ONCE // (displays * dots**2), 1)
    for start in range(0, frames, stride):
        at, seen, velocity = (v[:, start : start + stride] for v in (places, moving, velocities))
        distances = np.sum((at[:, :, None] - at[:, :, :, None]) ** 2, axis=-1)
        closeness = np.exp(-distances / 2) * (seen[:, :, None] & seen[..., None])
        for tree, counts in enumerate(shared):
            values, vectors = np.linalg.eigh(closeness * counts)
            energy = np.sum((vectors.mT @ velocity) ** 2, axis=-1)
            for level, noise in enumerate(noises):
                variance = values + noise**2
                total[:, tree, level] += (energy / variance + axes * np.log(variance)).sum((1, 2))
    return -total / 2


def _in_own_units(clips: Clips) -> tuple[np.ndarray, np.ndarray]:
    """Places at the start of each step over their spread, and velocities over their RMS."""
    rates = clips.steps / np.diff(clips.times)[..., None, None]
    scenes = [
        Scene(times, np.arange(positions.shape[1]), positions, velocities, clips.period, [])
        for times, positions, velocities in zip(clips.times, clips.positions, rates, strict=True)
    ]
    return (
        np.stack([scene.places[:-1] / scene.spread for scene in scenes]),
        np.stack([s.velocities / np.sqrt(s.mean_squared_displacement) for s in scenes]),
    )
