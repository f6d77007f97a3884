"""The two kinds of function learner: those that step through examples, and Bayesian ones."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import logsumexp
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.errors import InputError, NumericalError
from bnp.fitting.model import Params
from bnp.fitting.priors import BoundedLogNormal
from bnp.runtime import one_blas_thread, with_progress
from memory.functions.episodes import Belief, Episode

NOISE_LEVELS = np.array([0.01, 0.03, 0.09, 0.27])
MOST_EXAMPLES, MOST_REMEMBERED, MOST_CELLS = 5_000, 512, 25_000_000
FUNCTIONS_AT_ONCE = 16
Studied = dict[str, Any]


class Parameter(NamedTuple):
    """A learner's parameter: its value when none is given, and its prior for fitting."""

    typical: float
    prior: Distribution


def positive(typical: float, low: float, high: float, spread: float = 1.0) -> Parameter:
    """A parameter with a log-normal prior about its typical value."""
    return Parameter(typical, BoundedLogNormal(typical, spread, low, high))


class FunctionLearner(ABC):
    """Turns the examples of an `Episode` into a `Belief` at each of its questions.

    Attributes:
        carries: Whether one task changes what it expects of the next.
        uncertain: Whether its beliefs have variances.
    """

    carries: ClassVar[bool] = False
    uncertain: ClassVar[bool] = False

    @property
    def most_cycles(self) -> float | None:
        """The fastest cycle across x's range on its grid; None if it has no such grid."""
        return None

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """Its parameters, by name."""

    def study(self, episodes: Episode) -> Studied:
        """On the host, all that no parameter changes, with a leading axis for the episodes."""
        return {}

    def carried(self, params: Params, studied: Studied) -> Studied:
        """`studied`, whose leading axes are (task, variant), with what earlier tasks taught."""
        return studied

    @abstractmethod
    def belief(self, params: Params, episode: Episode, studied: Studied) -> Belief:
        """Pure JAX, for one episode."""


class Stepwise(FunctionLearner):
    """A learner with a state that each example changes."""

    @abstractmethod
    def start(self, params: Params) -> Any:
        """The state before any example."""

    @abstractmethod
    def learn(self, params: Params, state: Any, x: Array, y: Array) -> Any:
        """The state after one more."""

    def kept(self, params: Params, state: Any) -> Any:
        """The part of a state that `answer` needs, which is stored for every step."""
        return state

    @abstractmethod
    def answer(self, params: Params, kept: Any, x: Array) -> tuple[Array, Array]:
        """The log probability and the value of each answer that it might give at x."""

    def study(self, episodes: Episode) -> Studied:
        if episodes.x.shape[1] > MOST_EXAMPLES:
            raise InputError(
                f"One function has {episodes.x.shape[1]:,} examples, and the limit is "
                f"{MOST_EXAMPLES:,}. If these are several functions, add a task column."
            )
        return {}

    def belief(self, params: Params, episode: Episode, studied: Studied) -> Belief:
        def step(state: Any, example: tuple[Array, Array]) -> tuple[Any, Any]:
            return self.learn(params, state, *example), self.kept(params, state)

        examples = jnp.append(episode.x, 0.0), jnp.append(episode.y, 0.0)
        history = jax.lax.scan(step, self.start(params), examples)[1]

        def reply(seen: Array, x: Array) -> tuple[Array, Array]:
            return self.answer(params, jax.tree.map(lambda kept: kept[seen], history), x)

        seen = episode.seen[0] if len(episode.seen) == 1 else episode.seen
        log_weights, means = jax.vmap(reply, (0 if seen.ndim else None, 0))(seen, episode.at)
        return Belief(log_weights, means, jnp.zeros_like(means))


def near(levels: np.ndarray, centre: Array, width: float) -> Array:
    """Log probabilities of some levels, from a log-normal about `centre`."""
    return jax.nn.log_softmax(-0.5 * (jnp.log(levels / centre) / width) ** 2)


@dataclass(frozen=True)
class Bayesian(FunctionLearner):
    """A learner that weighs groups of hypotheses, each at four levels of noise.

    The posterior within each group is worked out once. Parameters then only weigh the groups,
    which makes a fit cheap. A noise level σ has the weight p(σ) p(examples | σ)^adaptation, where
    p(σ) is log-normal about `assumed_noise`: adaptation 1 is Bayes's rule, and 0 never learns σ.

    Attributes:
        memory: How many of the latest examples it remembers; by default all.
    """

    memory: int | None = None
    uncertain: ClassVar[bool] = True

    @property
    @abstractmethod
    def groups(self) -> list[str]:
        """The name of each group."""

    @abstractmethod
    def tabulate(self, episode: Episode) -> np.ndarray:
        """The log evidence, predictive mean and variance, shape (3, function, query, noise, group).

        `episode.y` has a row for each of some functions that share all else.
        """

    @abstractmethod
    def log_prior(self, params: Params) -> Array:
        """The log prior probability of each group."""

    def parameters(self) -> dict[str, Parameter]:
        return {
            "assumed_noise": positive(0.05, 0.005, 0.5),
            "adaptation": Parameter(1.0, BoundedLogNormal(0.3, 2.0, 1e-3, 1.0)),
        }

    def study(self, episodes: Episode) -> Studied:
        count, questions = episodes.at.shape
        longest = min(int(episodes.seen.max()), self.memory or MOST_REMEMBERED + 1)
        if longest > MOST_REMEMBERED:
            raise InputError(
                f"This learner weighs up to {MOST_REMEMBERED} examples at once, and one function "
                f"has {episodes.seen.max():,}. Set memory={MOST_REMEMBERED} or less, or add a task "
                "column if these are several functions."
            )
        if count * questions * len(NOISE_LEVELS) * len(self.groups) > MOST_CELLS:
            raise InputError(
                f"{count:,} different stimuli of {questions} points each are too many for this "
                "learner at once. Fit some participants at a time, with --where."
            )
        layouts = np.column_stack(episodes._replace(y=episodes.shown))
        alike = pd.Series(range(count)).groupby([row.tobytes() for row in layouts]).indices
        batches = [
            rows[first:][:FUNCTIONS_AT_ONCE]
            for rows in alike.values()
            for first in range(0, len(rows), FUNCTIONS_AT_ONCE)
        ]
        tables = np.empty((count, 3, questions + self.carries, len(NOISE_LEVELS), len(self.groups)))
        with one_blas_thread():
            for rows in with_progress(batches, "Learning", len(batches)):
                shared = Episode._make(part[rows[0]] for part in episodes)
                tables[rows] = self._remembered(shared._replace(y=episodes.y[rows])).swapaxes(0, 1)
        if not np.isfinite(tables).all():
            raise NumericalError("The learner's evidence for some stimulus is not finite.")
        studied = {"table": tables[:, :, :questions]}
        return studied | ({"lesson": tables[:, 0, -1]} if self.carries else {})

    def _remembered(self, episode: Episode) -> np.ndarray:
        """`tabulate`, with each question given only the examples that are still in memory."""
        asked = np.column_stack(np.broadcast_arrays(episode.at, episode.at_context, episode.seen))
        if self.carries:
            asked = np.vstack([asked, [0, 0, episode.shown]])
        asked, back = np.unique(asked, axis=0, return_inverse=True)
        at, (context, seen) = asked[:, 0], asked[:, 1:].T.astype(int)
        firsts = np.maximum(seen - (self.memory or seen.max()), 0)
        table = np.empty((3, len(episode.y), len(at), len(NOISE_LEVELS), len(self.groups)))
        for first in np.unique(firsts):
            own = firsts == first
            x, y, cues = (part[..., first : seen[own].max()] for part in episode[:3])
            window = Episode(x, y, cues, at[own], context[own], seen[own] - first, len(x))
            table[:, :, own] = self.tabulate(window)
        return table[:, :, back]

    def log_posterior(self, params: Params, log_prior: Array, log_evidence: Array) -> Array:
        """Over the last two axes of `log_evidence`, which are (noise, group)."""
        joint = log_prior + log_evidence
        by_noise = logsumexp(joint, axis=-1, keepdims=True)
        expected = near(NOISE_LEVELS, params["assumed_noise"], 0.5)[:, None]
        return joint - by_noise + jax.nn.log_softmax(expected + params["adaptation"] * by_noise, -2)

    def belief(self, params: Params, episode: Episode, studied: Studied) -> Belief:
        log_evidence, means, variances = studied["table"]
        log_prior = studied["log_prior"] if self.carries else self.log_prior(params)
        # Questions that have seen the same examples share their weights.
        weights = self.log_posterior(params, log_prior, log_evidence[: len(episode.seen)])
        parts = jnp.broadcast_arrays(weights, means, variances)
        return Belief(*(part.reshape(len(means), -1) for part in parts))


def read_beliefs(
    learner: FunctionLearner,
    params: Params,
    episodes: Episode,
    studied: Studied,
    own: Array,
    read: Any = lambda belief, episode: belief,
) -> Any:
    """`read(belief, episode)` for one person's episodes; pure JAX.

    `own` gives their places, with the shape (task, variant): tasks in the order met, and for each
    the variants, such as the options of a choice, which share the examples that were shown.
    """

    def one(episode: Episode, table: Studied) -> Any:
        return read(learner.belief(params, episode, table), episode)

    if not learner.carries and len(episodes.x) <= own.size:
        return jax.tree.map(lambda part: part[own], jax.vmap(one)(episodes, studied))
    episodes, studied = jax.tree.map(lambda part: part[own], (episodes, studied))
    return jax.vmap(jax.vmap(one))(episodes, learner.carried(params, studied))
