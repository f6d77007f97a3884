"""Find the clusters of entities that explain some relations among them."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from bnp import registry
from bnp.partitions.chains import ChainSettings, run_chains
from bnp.partitions.prior import PartitionPrior
from bnp.partitions.relations.network import read_network
from bnp.partitions.relations.relation import Relation
from bnp.partitions.relations.result import Relations, relations_of
from bnp.partitions.relations.sampler import RelationsRunner
from bnp.partitions.relations.starts import embedding
from bnp.partitions.relations.state import System
from bnp.partitions.starts import start_from
from bnp.runtime import double_precision, one_blas_thread, seed_for
from bnp.settings import configure, setting


class RelationSettings(ChainSettings):
    """The settings of `discover_relations`."""

    directed: bool | None = setting(None, "of a type's links to itself; by default, as they look")
    unlisted: Literal["auto", "absent", "unknown"] = setting(
        "auto", "the links that a list leaves out; auto is absent unless it lists a 0"
    )


@double_precision()
def discover_relations(
    relations: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Relations:
    """The posterior of the infinite relational model (Kemp et al. 2006).

    p = ∏_types CRP(entities) ∏_relations ∏_blocks B(a + links, b + absences) / B(a, b), where a
    block has one cluster for each of a relation's arguments. Unknown cells are skipped.

    Args:
        relations: A matrix or a list of links, as a path or a DataFrame; an array of 1, 0 and NaN
            with up to five axes; a sparse matrix; or a mapping from names to any of those.
        types: The type of entity in some columns or axes, or else `value` or `ignore`.
        seed: Picks starts and draws.
        settings: Those of `RelationSettings`.
    """
    chosen = configure(registry.components, RelationSettings, settings)
    network = read_network(relations, types, chosen.unlisted, chosen.directed)
    listed, sizes = list(network.relations.values()), [len(own) for own in network.ids.values()]
    centres = [_centre(relation, sizes) for relation in listed]
    system = System.of(listed, sizes, centres, PartitionPrior.vague())
    with one_blas_thread():
        places = [embedding(listed, kind, sizes) for kind in range(len(sizes))]

    def start(rng: np.random.Generator) -> list[np.ndarray]:
        # A few entities start apart: in one cluster, opposite patterns of links would cancel.
        most = [
            min(max(n // 3, min(n, 4)), system.first_slots(kind) * 3 // 4)
            for kind, n in enumerate(sizes)
        ]
        return [start_from(p, p, rng, k).labels for p, k in zip(places, most, strict=True)]

    def partitions(draws: list[list[Any]]) -> dict[str, np.ndarray]:
        return {
            name: np.array([[draw.labels[kind] for draw in own] for own in draws])
            for kind, name in enumerate(network.ids)
        }

    runner = partial(RelationsRunner, system, start)
    rng = np.random.default_rng(seed_for(seed, "relations"))
    sampled = run_chains(runner, partitions, chosen, sum(sizes) > 5_000, rng)
    return relations_of(network, sampled, partitions(sampled.draws), chosen, seed)


def _centre(relation: Relation, sizes: list[int]) -> np.ndarray:
    """A Beta prior with the relation's own density, whose smaller parameter is ½."""
    links, known = relation.weights().sum(axis=1)
    known += relation.shape.closed * math.prod(sizes[kind] for kind in relation.shape.types)
    odds = (links + 1) / (known - links + 1)
    return np.array([(1 + max(odds, 1 / odds)) / 2, odds])
