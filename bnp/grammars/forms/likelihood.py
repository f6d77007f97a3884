"""What the search asks of the data, whether features, similarities or a relation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnp.grammars.forms.graph import Graph, Nearness


class Fit(NamedTuple):
    """A graph and ln p(data | graph).

    Attributes:
        log_weights: For features: ln σ, then the entities' edges, then those of `graph.links()`.
        version: For a relation: how the graph is read, in words.
        against: Whether the relation runs against the direction of the edges.
    """

    graph: Graph
    log_evidence: float
    converged: bool = True
    log_weights: np.ndarray = np.empty(0)
    version: str = ""
    against: bool = False


Screen = Callable[[Sequence[Graph]], tuple[np.ndarray, Sequence[Any]]]


class Likelihood(ABC):
    """Data that can score graphs.

    Attributes:
        distances: Squared distances between the entities.
        directed: Whether the edges' direction matters.
        slack: How far a screened score may fall short of the fitted one, in nats.
    """

    distances: np.ndarray
    directed: bool = False
    slack: float = 0.0

    @abstractmethod
    def fit(self, graph: Graph, start: Any = None, bar: float = -np.inf) -> Fit | None:
        """The graph's fit; or None as soon as its evidence is seen to be below `bar`."""

    @abstractmethod
    def screen(self, graphs: Sequence[Graph]) -> tuple[np.ndarray, Sequence[Any]]:
        """Each graph's rough log evidence, and a start for its fit."""

    @abstractmethod
    def around(self, fit: Fit) -> tuple[Nearness, Screen]:
        """What is near what in a fitted graph, and a `screen` for graphs one move from it."""
