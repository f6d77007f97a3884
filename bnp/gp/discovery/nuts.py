"""The No-U-Turn sampler over the parameters of one expression."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro.infer.hmc import hmc

from bnp.gp.discovery import programs, trees
from bnp.gp.discovery.bases import Recipe
from bnp.gp.discovery.evidence import Evidence, value_and_gradient
from bnp.gp.discovery.pairs import Sample
from bnp.gp.discovery.programs import Program
from bnp.gp.discovery.trees import Node
from bnp.runtime import map_on_cores


def sample_parameters(
    tree: Node, evidence: Evidence, chains: int, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates (chain, draw, coordinate) and divergences (chain, draw), from a fitted tree.

    The sampler moves in the logits of the priors' quantiles, whitened by the curvature at the
    fit, because a period is known a thousand times better than a variance.
    """
    flat = trees.flatten(tree)
    free = np.setdiff1d(np.arange(len(flat.u)), flat.pinned)
    knots = np.concatenate([base.knots for base in flat.bases])[free]
    edges = np.linspace(0, 1, knots.shape[1])
    shares = np.array(
        [np.interp(u, row, edges) for u, row in zip(flat.u[free], knots, strict=True)]
    )
    shares = np.clip(shares, 0.002, 0.998)
    stretch = np.ptp(knots, axis=1) * shares * (1 - shares)
    curvature = evidence.local(tree)[2][np.ix_(free, free)] * np.outer(stretch, stretch)
    precisions, axes = np.linalg.eigh(curvature)
    frame = (free, knots, np.log(shares / (1 - shares)), axes / np.sqrt(precisions.clip(0) + 0.5))
    program = programs.program_of(flat, evidence.recipes)

    def run(seed: int) -> tuple[np.ndarray, np.ndarray]:
        u, diverged = _chain(evidence.recipes, draws, program, evidence.sample, frame, seed)
        return np.asarray(u)[:, : len(flat.u)], np.asarray(diverged)

    runs = map_on_cores(run, rng.integers(2**31, size=chains).tolist(), "Sampling")
    return np.stack([u for u, _ in runs]), np.stack([diverged for _, diverged in runs])


@partial(jax.jit, static_argnums=(0, 1))
def _chain(
    recipes: tuple[Recipe, ...],
    draws: int,
    program: Program,
    sample: Sample,
    frame: tuple,
    seed: int,
) -> tuple[Array, Array]:
    free, knots, centre, axes = frame
    edges = jnp.linspace(0, 1, knots.shape[1])

    @jax.custom_jvp
    def loss(u: Array) -> Array:
        return value_and_gradient(recipes, program, sample, u)[0]

    @loss.defjvp
    def loss_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        value, gradient = value_and_gradient(recipes, program, sample, primals[0])
        return value, gradient @ tangents[0]

    def coordinates(white: Array) -> Array:
        shares = jax.nn.sigmoid(centre + axes @ white)
        own = jax.vmap(jnp.interp, (0, None, 0))(shares, edges, knots)
        return program.numbers[0].at[free].set(own)

    def potential(white: Array) -> Array:
        logits = centre + axes @ white
        return loss(coordinates(white)) + jnp.sum(
            jax.nn.softplus(logits) + jax.nn.softplus(-logits)
        )

    begin, advance = hmc(potential, algo="NUTS")
    start_key, chain_key = jax.random.split(jax.random.key(seed))
    start = jax.random.normal(start_key, centre.shape)
    state = begin(
        start,
        draws,
        step_size=0.3,
        dense_mass=True,
        target_accept_prob=0.9,
        max_tree_depth=8,
        rng_key=chain_key,
    )

    def step(state: tuple, _: None) -> tuple:
        moved = advance(state)
        return moved, (coordinates(moved.z), moved.diverging)

    trace: tuple[Array, Array] = jax.lax.scan(step, state, length=2 * draws)[1]
    return trace[0][draws:], trace[1][draws:]
