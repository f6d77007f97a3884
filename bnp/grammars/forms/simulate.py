"""Draw features over a graph."""

import numpy as np
from jaxtyping import ArrayLike

from bnp.errors import InputError
from bnp.grammars.forms.field import inverses, precision, terminals
from bnp.grammars.forms.graph import Graph
from bnp.runtime import seed_for


def simulate(
    graph: Graph,
    features: int,
    *,
    entity_length: ArrayLike = 0.1,
    link_length: ArrayLike = 0.4,
    sigma: float = 3.0,
    seed: int = 0,
) -> np.ndarray:
    """A matrix (entity, feature) whose columns have the graph's `covariance`.

    A length is one number, or one for each entity or each of `graph.links()`.
    """
    n, counts = len(graph.homes), (len(graph.homes), len(graph.homes), len(graph.links()))
    graph.check_connected()
    given = {"sigma": sigma, "entity_length": entity_length, "link_length": link_length}
    for (name, own), count in zip(given.items(), counts, strict=True):
        numbers = np.asarray(own, float)
        if numbers.shape not in ((), (1,), (count,)) or not all(
            0 < x < np.inf for x in numbers.flat
        ):
            raise InputError(f"{name} must be one positive number, or {count} of them.")
    lengths = map(np.broadcast_to, (sigma**2, entity_length, link_length), counts)
    matrix = precision(terminals(graph), 1 / np.concatenate(list(lengths)), n + graph.size)
    rng = np.random.default_rng(seed_for(seed, "forms", "features"))
    root = np.linalg.cholesky(inverses(matrix[None])[0][0, :n, :n])
    return root @ rng.normal(size=(n, features))
