"""One Markov chain over trees, the nested CRP's concentration and a likelihood's own unknowns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bnp.errors import NumericalError
from bnp.partitions.chains import new_seed
from bnp.partitions.hierarchy.grafting import Likelihood, Tree, log_prior, move_items, move_nodes
from bnp.partitions.prior import PartitionPrior
from bnp.partitions.sampler import FIRST_SLOTS, more_slots
from bnp.runtime import quickly_compiled
from bnp.sampling import pick
from bnp.splitmix import quick_key


class Draw(NamedTuple):
    """Each item's slot at each level below the root, γ, and the log joint probability."""

    labels: np.ndarray
    concentration: float
    log_joint: float


def _renewed(
    _: None, likelihood: Likelihood, tree: Tree, prior: PartitionPrior, seed: Array
) -> tuple[Any, Array, Array]:
    keys = jax.random.split(quick_key(seed))
    latent, log_likelihood = likelihood.renewed(tree, keys[0])
    concentrations = jnp.asarray(prior.concentrations)
    each = jax.vmap(log_prior, (None, 0))(tree, concentrations)
    chosen = pick(each + prior.log_weights, jax.random.uniform(keys[1]))
    return latent, concentrations[chosen], log_likelihood + each[chosen]


def _moved(
    _: None,
    likelihood: Likelihood,
    tree: Tree,
    gamma: Array,
    items: Array,
    seed: Array,
    whole: Array,
) -> tuple[Tree, Array]:
    size = max(len(items), *map(len, tree.parents))
    chances = jax.random.uniform(quick_key(seed), (len(tree.parents), size))
    tree, overflow = move_items(
        likelihood, tree, gamma, items, (items >= 0).sum(), chances[0], whole
    )
    for level in range(len(tree.parents), 1, -1):
        tree, full = move_nodes(likelihood, tree, gamma, level, items, chances[level - 1])
        overflow |= full
    return tree, overflow


@dataclass
class TreeRunner:
    """`start` gives the `n` items' labels at each level below the root, and `size` pads them."""

    likelihood: Likelihood
    n: int
    size: int
    prior: PartitionPrior
    start: Callable[[np.random.Generator], np.ndarray]
    rng: np.random.Generator
    tree: Tree = field(init=False)

    def begin(self) -> None:
        self._plant(self.start(self.rng), FIRST_SLOTS)
        self.renew()

    def sweep(self) -> None:
        self.move(self.rng.permutation(self.n))
        self.renew()

    def draw(self) -> Draw:
        paths = jax.tree.map(np.asarray, self.tree).paths()
        return Draw(np.array(paths[1:], np.int16)[:, : self.n], self.concentration, self.log_joint)

    def renew(self) -> None:
        """Move all but the tree."""
        given = (self.likelihood, self.tree, self.prior, new_seed(self.rng))
        latent, concentration, log_joint = quickly_compiled(_renewed)(None, *given)
        self.likelihood = eqx.tree_at(lambda own: own.latent, self.likelihood, latent)
        self.concentration, self.log_joint = float(concentration), float(log_joint)
        if not np.isfinite(self.log_joint):
            raise NumericalError("The tree's likelihood is not finite. Look for extreme values.")

    def move(self, items: np.ndarray, whole_leaves: bool = False) -> None:
        """Regraft these items, and then their nodes."""
        padded = np.pad(items, (0, self.size - len(items)), constant_values=-1)
        given = (self.concentration, padded, new_seed(self.rng), whole_leaves)
        while (moved := quickly_compiled(_moved)(None, self.likelihood, self.tree, *given))[1]:
            self._plant(self.draw().labels, more_slots(len(self.tree.parents[-1])))
        self.tree = moved[0]

    def _plant(self, labels: np.ndarray, slots: int) -> None:
        """The level below the root gets half the slots of the others."""
        seats = [np.unique(own, return_inverse=True)[1] for own in labels]
        sizes = [min(slots // 2 if len(seats) > 1 else slots, self.size + 1)]
        sizes += [min(slots, self.size + 1)] * (len(seats) - 1)
        if any(own.max() >= size for own, size in zip(seats, sizes, strict=True)):
            return self._plant(labels, more_slots(slots))
        parents = [np.zeros(size, np.int32) for size in sizes]
        for own, above, below in zip(parents[1:], seats, seats[1:], strict=False):
            own[below] = above
        leaves = np.pad(seats[-1].astype(np.int32), (0, self.size - self.n), constant_values=-1)
        self.tree = Tree(parents, leaves)
        return None
