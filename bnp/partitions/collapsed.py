"""Gibbs sampling of one row at a time, with the clusters' parameters summed out."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Int

from bnp.partitions.prior import seating
from bnp.partitions.state import Chain, Mixture
from bnp.sampling import metropolis_on_logs, pick


def collapsed_gibbs(
    mixture: Mixture, chain: Chain, key: Array, visited: Int[Array, " visits"] | None = None
) -> Chain:
    """Redraw the cluster of each `visited` row, by default of all (Neal 2000, algorithm 3).

    Where the component `fills`, a row's missing cells are drawn together with its cluster.
    """
    component = chain.component
    visited = jnp.arange(len(chain.rows)) if visited is None else jnp.asarray(visited)
    for_choices, for_cells = jax.random.split(key)
    chances = jax.random.uniform(for_choices, visited.shape)

    def moved(chain: Chain, predictors: Any, row: Array, slot: Array, sign: int) -> tuple:
        count = chain.counts[slot] + sign
        # An emptied slot must not keep the rounding error of its sums.
        own = (chain.statistics[slot] + sign * component.statistics(row)) * (count > 0)
        counts, statistics = chain.counts.at[slot].set(count), chain.statistics.at[slot].set(own)
        renewed = jax.tree.map(lambda a, b: a.at[slot].set(b), predictors, component.predictor(own))
        return chain._replace(counts=counts, statistics=statistics), renewed

    def visit(step: Array, state: tuple[Chain, Any]) -> tuple[Chain, Any]:
        i = visited[step]
        row, old = mixture.rows[i], state[0].labels[i]
        chain, predictors = moved(*state, state[0].rows[i], old, -1)
        opened = (chain.counts > 0).sum()
        new = jnp.exp(mixture.log_opening[opened + 1] - mixture.log_opening[opened])
        fits = jax.vmap(component.log_predictive, (0, None))(predictors, row)
        weights = seating(chain.counts, jnp.where(opened > 0, new, 1), mixture.discount)
        slot = pick(jnp.log(weights) + fits, chances[step])
        if component.fills:
            own = jax.tree.map(lambda each: each[slot], predictors)
            row = component.fill(own, row, jax.random.fold_in(for_cells, step))
            chain = chain._replace(rows=chain.rows.at[i].set(row))
        overflow = chain.overflow | (opened == len(chain.counts))
        chain = chain._replace(labels=chain.labels.at[i].set(slot), overflow=overflow)
        return moved(chain, predictors, row, slot, 1)

    predictors = jax.lax.map(component.predictor, chain.statistics)
    return jax.lax.fori_loop(0, (visited < mixture.n).sum(), visit, (chain, predictors))[0]


def update_hyperparameters(mixture: Mixture, chain: Chain, key: Array) -> tuple[Chain, Array]:
    """Metropolis steps on the log of each hyperparameter in turn, and the log likelihood then.

    Their priors are log-normal about the values in `mixture.component`, with an SD of 2.
    """
    now, unravel = ravel_pytree(chain.component.hyperparameters())
    if not len(now):
        return chain, chain.log_likelihood()

    def rebuilt(values: Array) -> Chain:
        component = eqx.tree_at(lambda c: c.hyperparameters(), chain.component, unravel(values))
        return chain._replace(component=component)

    centres = ravel_pytree(mixture.component.hyperparameters())[0]
    values, scores = metropolis_on_logs(
        lambda values: rebuilt(values).log_likelihood()[None],
        *(now, centres, np.zeros(len(now), int), key, max(3 // len(now), 1)),
    )
    return rebuilt(values), scores[0]
