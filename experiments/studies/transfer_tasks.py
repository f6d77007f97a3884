"""The stimuli of chapters 5 and 7 of León-Villagrá's thesis, and simulated people who meet them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from bnp.gp.algebra import Kernel
from bnp.gp.kernels import Cosine, Linear, OrnsteinUhlenbeck
from memory.functions.catalogue import beliefs, group_probabilities
from memory.functions.curves import Curves
from memory.functions.episodes import Episode
from memory.functions.hypotheses import Hypotheses, Hypothesis
from memory.functions.transfer import Hierarchical

NOISE = 0.01
SHIFT = 0.1
SEEN_NOISE = 0.03  # The SD with which simulated people see a dot.


def line(variance: float, intercept: float, slope: float) -> Hypothesis:
    """The thesis's Lin."""
    return Hypothesis("", Linear(variance), trend=(intercept, slope, 0.0))


def level(kernel: Kernel) -> Hypothesis:
    """A kernel about the middle of the screen."""
    return Hypothesis("", kernel)


def cosine(variance: float, lengthscale: float) -> Hypothesis:
    """The thesis's Cos, whose period is 2π × its length scale."""
    return level(Cosine(variance, 2 * np.pi * lengthscale))


_CHAPTER_7 = {
    "Lin": line(0.018, 0.2, 0.5),
    "Cos": cosine(0.03, 0.035),
    "OU": level(OrnsteinUhlenbeck(0.05, 1.0)),
}


def composed(name: str) -> Hypothesis:
    """A sum of the kernels of table 7.1, such as Lin+Cos, about the mean of the first."""
    parts = [_CHAPTER_7[part] for part in name.split("+")]
    return parts[0]._replace(kernel=reduce(add, (part.kernel for part in parts)))


class Generators:
    """Named GPs on fixed inputs, from which patterns are drawn.

    Options must pass through given dots, so theirs have an intercept that varies with SD `shift`.
    """

    def __init__(self, each: Mapping[str, Hypothesis], x: np.ndarray, shift: float = 0.0) -> None:
        named = [h._replace(group=name, spread=(shift**2, 0.0, 0.0)) for name, h in each.items()]
        self.names, self.x = list(each), x
        self.curves = Curves(Hypotheses(named, dict.fromkeys(each, 0.0)), x)

    def draw(
        self, name: str, count: int, rng: np.random.Generator, given: Sequence[float] = ()
    ) -> np.ndarray:
        """Patterns through the first heights `given`. Those most within the screen are kept."""
        only = np.where(np.array(self.names) == name, 0.0, -np.inf)
        heights = np.tile(given, (4 * count, 1))
        drawn = self.curves.draw(only, np.arange(len(given)), heights, SEEN_NOISE, rng)[1]
        drawn += rng.normal(0, NOISE, drawn.shape)
        drawn[:, : len(given)] = given
        outside = np.maximum(np.abs(drawn - 0.5).max(axis=1), 0.5)
        return np.clip(drawn[np.argsort(outside, kind="stable")[:count]], 0, 1)


class Trained(NamedTuple):
    """People after their training.

    Attributes:
        log_priors: What each expects of the next function, shape (person, hypothesis).
        errors: Their mean absolute error on the last points of each block, shape (person, block).
    """

    log_priors: np.ndarray
    errors: np.ndarray


def trained(
    learner: Hierarchical, x: np.ndarray, blocks: np.ndarray, guessed: int, concentration: float
) -> Trained:
    """Each person meets their `blocks` (person, block, point), guessing the last points of each."""
    unseen = Episode.asking(x[:0], x[:0], x[:1])
    each = [[Episode.one_by_one(x, y, len(x) - guessed) for y in own] + [unseen] for own in blocks]
    episodes = [episode for own in each for episode in own]
    found = beliefs(learner, episodes, len(blocks), concentration=concentration)
    means = found.mean.reshape(len(blocks), -1, guessed)[:, :-1]
    expected = group_probabilities(learner, found)[len(each[0]) - 1 :: len(each[0]), 0]
    return Trained(np.log(expected), np.abs(means - blocks[..., -guessed:]).mean(axis=-1))


def choices(mind: Curves, log_priors: np.ndarray, options: np.ndarray) -> np.ndarray:
    """Each person's chance of choosing each of their `options` (person, option, point).

    An option counts by its density under the person's prior, over that under equal weights on all
    hypotheses. Density alone would always pick a line, as the least surprising of all curves.
    """
    points = np.arange(options.shape[-1])
    evidence = mind.log_evidence(points, options.reshape(-1, len(points)), SEEN_NOISE)
    evidence = evidence.reshape(*options.shape[:2], -1)
    expected = logsumexp(log_priors[:, None] + evidence, axis=-1)
    return softmax(expected - logsumexp(evidence, axis=-1), axis=1)
