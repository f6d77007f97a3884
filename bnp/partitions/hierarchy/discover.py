"""Find a tree of categories in objects' features or documents' words."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import equinox as eqx
import jax
import numpy as np

from bnp import registry
from bnp.io.items import ItemColumn
from bnp.partitions.chains import ChainSettings, run_chains, stacked
from bnp.partitions.columns import as_points, smoothed
from bnp.partitions.hierarchy.inheritance import Channel, Drift, Inheritance, Mutation
from bnp.partitions.hierarchy.reading import read_objects
from bnp.partitions.hierarchy.result import Hierarchy, hierarchy_of
from bnp.partitions.hierarchy.sampler import TreeRunner
from bnp.partitions.hierarchy.starts import by_shared_words, frequencies, nested_clusters
from bnp.partitions.hierarchy.topics import Topics
from bnp.partitions.prior import PartitionPrior
from bnp.runtime import double_precision, padded_size, seed_for
from bnp.settings import configure, setting


class TreeSettings(ChainSettings):
    """The settings of `discover_tree`."""

    depth: int = setting(3, "the number of levels, with the root's", ge=2, le=6)
    data: Literal["auto", "features", "words"] = setting(
        "auto", "auto takes a table of sparse counts for words"
    )


@double_precision()
def discover_tree(
    table: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Hierarchy:
    """The posterior over trees of a table's rows, under the nested CRP (Blei et al. 2010).

    Features drift or mutate down the tree. Words come from one topic at each node on a path.

    Args:
        table: A path, a DataFrame or an array, with one row for each object or document; or a list
            with the columns `document`, `word` and perhaps `count`.
        types: For some columns, one of `real`, `binary`, `categorical`, `count`, `name`, `ignore`.
        seed: Picks starts and draws.
        settings: Those of `TreeSettings`.
    """
    chosen = configure(registry.components, TreeSettings, settings)
    items, counts = read_objects(table, types, chosen.data)
    n, rng = len(items.names), np.random.default_rng(seed_for(seed, "tree"))
    size, prior = padded_size(n, 8), PartitionPrior.vague()
    columns = items.columns if counts is None else frequencies(counts, rng)
    points = as_points(columns)
    inheritance = Inheritance.of(_channels(columns, size, rng), chosen.depth)
    start = partial(nested_clusters, points, chosen.depth)
    by_features = partial(_FeatureRunner, jax.device_put(inheritance), n, size, prior, start)
    runners: list[TreeRunner] = []
    new_runner: Any = by_features
    if counts is not None:
        topics = Topics.of(np.pad(counts, ((0, size - n), (0, 0))), chosen.depth)
        from_features = partial(_tree_of, by_features, counts)
        new_runner = partial(_WordRunner, jax.device_put(topics), n, size, prior, from_features)

    def kept(rng: np.random.Generator) -> TreeRunner:
        runners.append(new_runner(rng))
        return runners[-1]

    large = n > 500 or (counts is not None and counts.sum() > 50_000)
    sampled = run_chains(kept, _by_level, chosen, bool(large), rng)
    topics_found = [own.likelihood for own in runners if isinstance(own.likelihood, Topics)]
    return hierarchy_of(items, sampled, topics_found, chosen, seed)


class _FeatureRunner(TreeRunner):
    def begin(self) -> None:
        """A start has too many leaves. Large ones would take long to fade, so merges undo them."""
        super().begin()
        for _ in range(5):
            self.sweep()
            self.renew()
            firsts = np.unique(self.draw().labels[-1], return_index=True)[1]
            self.move(self.rng.permutation(firsts), whole_leaves=True)


class _WordRunner(TreeRunner):
    def begin(self) -> None:
        """Words settle on their levels before the tree may move to suit them."""
        latent = self.likelihood.latent
        levels = self.rng.integers(len(latent.shares), size=len(latent.levels), dtype=np.int32)
        self.likelihood = eqx.tree_at(lambda own: own.latent.levels, self.likelihood, levels)
        super().begin()
        for _ in range(40):
            self.renew()


def _tree_of(new_runner: Any, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Given words' levels, branches cannot merge. So a start comes from the words' frequencies."""
    runner = new_runner(rng)
    runner.begin()
    for _ in range(5):
        runner.sweep()
    return by_shared_words(runner.draw().labels, counts)


def _by_level(draws: list[list[Any]]) -> dict[str, np.ndarray]:
    labels = stacked(draws, lambda draw: draw.labels)
    return {f"rows at level {n + 1}": labels[:, :, n] for n in range(labels.shape[2])}


def _channels(columns: list[ItemColumn], size: int, rng: np.random.Generator) -> list[Channel]:
    channels: list[Channel] = []
    for kinds in (("real", "count"), ("binary",), ("categorical",)):
        own = [
            c.values if c.levels else smoothed(c.values ** (0.5 if c.type == "count" else 1), rng)
            for c in columns
            if c.type in kinds
        ]
        if own:
            values = np.pad(
                np.array(own).T, ((0, size - len(own[0])), (0, 0)), constant_values=np.nan
            )
            channels.append((Drift if "real" in kinds else Mutation).of(values))
    return channels
