"""The structures that a participant chooses among, each a response label with its trees."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from bnp.errors import InputError
from bnp.partitions.trees import parse_tree, shared_nodes

# Yang et al.'s structures of three dots: independent, global, clustered and hierarchical.
KNOWN = {
    "I": "0 1 2",
    "G": "0 0 0",
    "C": "0 0 1 | 0 1 0 | 1 0 0",
    "H": "0.1 0.1 0.2 | 0.1 0.2 0.1 | 0.2 0.1 0.1",
}
GLOBAL_SHARE, OWN_SHARE = 0.75, 1 / 64
_EXAMPLE = "as in 'rigid: 0 0 0, split: 0 0 1 | 0 1 0', or one of I, G, C and H"


@dataclass(frozen=True)
class Candidates:
    """Response labels and their trees.

    Attributes:
        labels: The responses, in order.
        owners: The position of each tree's label.
        shared: How many nodes two dots both use, with the shape (tree, dot, dot).
    """

    labels: tuple[str, ...]
    owners: np.ndarray
    shared: np.ndarray

    @property
    def biases(self) -> list[str]:
        """The name of the bias towards each label but the first."""
        return ["bias_" + re.sub(r"\W", "_", label) for label in self.labels[1:]]

    def covariances(self, global_share: float, own_share: float) -> np.ndarray:
        """The covariance (tree, dot, dot) of velocities when each node is one rigid source.

        Each dot has `own_share` to itself. Of the rest, a node with children takes `global_share`
        of what the nodes above it leave, and a node without takes it all. On I, G, C and H this
        gives the matrices of Yang et al. (2021); the rule for other trees is ours.
        """
        total = np.zeros(self.shared.shape)
        depths = self.shared.diagonal(axis1=1, axis2=2)
        for level in range(depths.max()):
            together = self.shared > level
            has_children = (together & (depths[:, None] > level + 1)).any(axis=2, keepdims=True)
            left = (1 - global_share) ** level
            total += together * left * np.where(has_children, global_share, 1.0)
        return (1 - own_share) * total + own_share * np.eye(depths.shape[1])


@cache
def parse_candidates(entries: tuple[str, ...]) -> Candidates:
    """From entries such as "split: 0 0 1 | 0 1 0", or the name of a known structure."""
    labels, owners, shared = [], [], []
    for owner, entry in enumerate(entries):
        label, colon, trees = (part.strip() for part in entry.partition(":"))
        if not label or not (colon or label.upper() in KNOWN):
            raise InputError(f"The candidate {entry!r} needs a label and its trees, {_EXAMPLE}.")
        labels.append(label if colon else label.upper())
        for tree in (trees if colon else KNOWN[label.upper()]).split("|"):
            owners.append(owner)
            shared.append(shared_nodes(parse_tree(tree)))
    if len(labels) < 2:
        raise InputError(f"A choice needs at least two candidates, {_EXAMPLE}.")
    if len(sizes := sorted({len(tree) for tree in shared})) > 1:
        raise InputError(f"The candidates mix trees of {sizes[0]} and of {sizes[-1]} dots.")
    if len({re.sub(r"\W", "_", label).casefold() for label in labels}) < len(labels):
        raise InputError("Two candidates have the same label, but for case or punctuation.")
    seen: dict[bytes, int] = {}
    for number, matrix in enumerate(shared):
        if (twin := seen.setdefault(matrix.tobytes(), number)) != number:
            raise InputError(
                f"One tree is listed twice, under {labels[owners[twin]]!r} and under "
                f"{labels[owners[number]]!r}. Renaming its nodes does not make it another."
            )
    return Candidates(tuple(labels), np.array(owners), np.array(shared))
