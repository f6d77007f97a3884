"""What the parts of an agent hand to one another. Rewards are scaled to run from −½ to ½."""

from typing import Any, NamedTuple

from jaxtyping import Array, Float

Vector = Float[Array, " option"]


class Space(NamedTuple):
    """The options of one round. What a task lacks is None.

    Attributes:
        exists: False for the padding of a graph that is smaller than others.
        features: (option, dimension), centred, in steps between neighbouring options.
        spectrum: The eigenvalues and eigenvectors of a graph's Laplacian.
        log_distance: (option, option): log max(1, steps from one to the other).
        contexts: (trial, dimension), from −1 to 1.
    """

    exists: Any
    features: Any = None
    spectrum: Any = None
    log_distance: Any = None
    contexts: Any = None

    @property
    def size(self) -> int:
        """How many options there are."""
        return self.exists.shape[-1]


class Belief(NamedTuple):
    """Of each option's mean reward."""

    mean: Vector
    variance: Vector


class Observation(NamedTuple):
    """One reward.

    Attributes:
        seen: False if there is none after all; the other fields are then placeholders.
        expected: The learner's mean for that option before this trial.
        doubt: Noise variance beyond the learner's own, as for a partner's reward.
        trial, slot: How many trials, and how many observations, of this round came before.
    """

    option: Any
    reward: Any
    seen: Any
    expected: Any
    doubt: Any
    trial: Any
    slot: Any
