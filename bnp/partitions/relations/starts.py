"""Places for a type's entities, near those that have like links, for k-means to start from."""

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import svds

from bnp.partitions.relations.relation import Relation

_DIMENSIONS, _MOST_DENSE = 24, 500


def embedding(relations: list[Relation], kind: int, sizes: list[int]) -> np.ndarray:
    """Leading singular vectors of the entities' links, weighted by how far they clear the noise."""
    unfolded = [
        _unfolded(relation, position, sizes)
        for relation in relations
        for position in relation.shape.positions(kind)
    ]
    links = scipy.sparse.hstack(unfolded).tocsr()
    # Without this, the best-linked entities of a sparse relation take the leading vectors.
    down, across = (abs(links).sum(axis=axis) for axis in (1, 0))
    links = (links / np.sqrt(down + down.mean())[:, None] / np.sqrt(across + across.mean())).tocsr()
    if sizes[kind] <= _MOST_DENSE:
        squares, vectors = np.linalg.eigh((links @ links.T).toarray())
    elif links.shape[1] <= _DIMENSIONS:
        return links.toarray()
    else:
        vectors, values, _ = svds(links, _DIMENSIONS, tol=0.05, rng=0)
        squares = values**2
    leading = np.argsort(-squares)[:_DIMENSIONS]
    floor = squares[leading[-1]] * (len(squares) >= _DIMENSIONS)
    return vectors[:, leading] * np.sqrt(np.maximum(squares[leading] - floor, 0))


def _unfolded(relation: Relation, position: int, sizes: list[int]) -> scipy.sparse.coo_array:
    """One row for each entity, and one column for each combination of the other arguments."""
    others = relation.cells.copy()
    others[:, position] = 0
    flat = np.ravel_multi_index(tuple(others.T), [sizes[kind] for kind in relation.shape.types])
    distinct, columns = np.unique(flat, return_inverse=True)
    values = relation.values if relation.shape.closed else relation.values - relation.values.mean()
    shape = (sizes[relation.shape.types[position]], len(distinct))
    places = (relation.cells[:, position], columns)
    return scipy.sparse.coo_array((np.nan_to_num(values), places), shape)
