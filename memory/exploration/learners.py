"""The contract of a reward learner, and the learners that need no kernel. All are pure JAX."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Params
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from memory.exploration.space import Belief, Observation, Space

_TRACKER_VARIANCE = 5.0


class RewardLearner(eqx.Module):
    """Beliefs about each option's reward, within one round. They start at `prior_mean`.

    Attributes:
        needs: What it must know of the options: `nothing`, their `similarity` (from features or a
            graph), or their `features`. One that needs nothing ignores contexts too.
        uncertain: Whether its beliefs have a variance.
        refits: Whether it factorises a matrix on each trial.
    """

    needs: ClassVar[str] = "nothing"
    uncertain: ClassVar[bool] = True
    refits: ClassVar[bool] = False

    @abstractmethod
    def priors(self) -> dict[str, Distribution]:
        """Of its own parameters."""

    def fixed(self) -> dict[str, float]:
        """Those that a fit holds unless they are freed."""
        return {}

    def check(self, space: Space) -> None:
        """Refuse options that it cannot learn about."""

    def work(self, slots: int) -> int:
        """About how many operations a round of so many observations takes, for each option."""
        return slots

    @abstractmethod
    def start(self, params: Params, space: Space, slots: int) -> Any:
        """The state before a round that will have at most `slots` observations."""

    @abstractmethod
    def believe(self, params: Params, space: Space, state: Any, trial: Array) -> Belief:
        """The beliefs once `trial` trials of the round have passed."""

    @abstractmethod
    def update(self, params: Params, space: Space, state: Any, seen: Observation) -> Any:
        """The state after one reward."""

    def wait(self, params: Params, state: Any) -> Any:
        """The state once a trial has passed."""
        return state

    def covariance(self, params: Params, space: Space, state: Any, trial: Array) -> Array | None:
        """(option, option), or None if beliefs about different options are independent."""
        return None


class MeanTracker(RewardLearner):
    """The Bayesian mean tracker: options are independent, and each starts with the variance 5.

    A reward y moves its option's mean by g (y − m) and shrinks its variance by 1 − g, where
    g = v / (v + error_sd²) (Wu et al. 2018).
    """

    def priors(self) -> dict[str, Distribution]:
        return {"error_sd": BoundedLogNormal(4.0, 1.0, 1e-3, 1e3)}

    def start(self, params: Params, space: Space, slots: int) -> Belief:
        ones = jnp.ones(space.size)
        return Belief(params["prior_mean"] * ones, _TRACKER_VARIANCE * ones)

    def believe(self, params: Params, space: Space, state: Belief, trial: Array) -> Belief:
        return state

    def update(self, params: Params, space: Space, state: Belief, seen: Observation) -> Belief:
        chosen = (jnp.arange(space.size) == seen.option) & seen.seen
        noise = params["error_sd"] ** 2 + seen.doubt
        kept = jnp.where(chosen, noise / (state.variance + noise), 1.0)
        return Belief(seen.reward + kept * (state.mean - seen.reward), kept * state.variance)


class KalmanFilter(MeanTracker):
    """A mean tracker for rewards that wander: each trial adds drift_sd² to every variance."""

    def priors(self) -> dict[str, Distribution]:
        return super().priors() | {"drift_sd": BoundedNormal(0.2, 0.5, 0.0, math.inf)}

    def wait(self, params: Params, state: Belief) -> Belief:
        return Belief(state.mean, state.variance + params["drift_sd"] ** 2)


class FeatureRL(RewardLearner):
    """An option is worth the sum of the weights of its features, one on each dimension.

    The chosen option's weights gain learning_rate × (reward − worth), and all the others shrink
    by `decay` (Niv et al. 2015). Each distinct value of a dimension is a feature.
    """

    needs: ClassVar[str] = "features"
    uncertain: ClassVar[bool] = False

    def priors(self) -> dict[str, Distribution]:
        return {
            "learning_rate": BoundedNormal(0.2, 0.2, 0.0, 1.0),
            "decay": BoundedNormal(0.05, 0.2, 0.0, 1.0),
        }

    def attention(self, params: Params, weights: Array) -> Array:
        """How much each dimension counts, in worth and in learning."""
        return jnp.ones(weights.shape[1])

    def start(self, params: Params, space: Space, slots: int) -> Array:
        return jnp.zeros(space.features.shape)

    def believe(self, params: Params, space: Space, state: Array, trial: Array) -> Belief:
        worth = params["prior_mean"] + state @ self.attention(params, state)
        return Belief(worth, jnp.zeros_like(worth))

    def update(self, params: Params, space: Space, state: Array, seen: Observation) -> Array:
        error = seen.reward - self.believe(params, space, state, seen.trial).mean[seen.option]
        step = params["learning_rate"] / (1 + seen.doubt) * error * self.attention(params, state)
        shared = space.features == space.features[seen.option]
        learned = jnp.where(shared, state + step, (1 - params["decay"]) * state)
        return jnp.where(seen.seen, learned, state)


class Attention(FeatureRL):
    """Feature RL with attention weights that sum to 1, and bias both worth and learning (Leong et
    al. 2017). Ours are learned as softmax(focus × the range of each dimension's weights)."""

    def priors(self) -> dict[str, Distribution]:
        own = {"learning_rate": BoundedNormal(0.5, 0.3, 0.0, 1.0)}
        return super().priors() | own | {"focus": BoundedNormal(3.0, 10.0, 0.0, math.inf)}

    def attention(self, params: Params, weights: Array) -> Array:
        return jax.nn.softmax(params["focus"] * jnp.ptp(weights, axis=0))


class ByContext(RewardLearner):
    """One copy of a learner for each option, which generalises over the trials' contexts."""

    learner: RewardLearner

    def priors(self) -> dict[str, Distribution]:
        return self.learner.priors()

    @staticmethod
    def _contexts(space: Space) -> Space:
        return Space(jnp.ones(len(space.contexts), bool), space.contexts)

    def start(self, params: Params, space: Space, slots: int) -> Any:
        one = self.learner.start(params, self._contexts(space), slots)
        return jax.tree.map(lambda part: jnp.broadcast_to(part, (space.size, *part.shape)), one)

    def believe(self, params: Params, space: Space, state: Any, trial: Array) -> Belief:
        contexts = self._contexts(space)
        each = jax.vmap(lambda own: self.learner.believe(params, contexts, own, trial))(state)
        return Belief(each.mean[:, trial], each.variance[:, trial])

    def update(self, params: Params, space: Space, state: Any, seen: Observation) -> Any:
        def one(own: Any, option: Array) -> Any:
            here = seen._replace(option=seen.trial, seen=seen.seen & (option == seen.option))
            return self.learner.update(params, self._contexts(space), own, here)

        return jax.vmap(one)(state, jnp.arange(space.size))
