"""Learners that carry a reward over to similar options. All are pure JAX."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Float
from numpyro.distributions import Distribution, Normal

from bnp.fitting.model import Params
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.gp.gaussian import cholesky
from memory.exploration.learners import RewardLearner
from memory.exploration.similarity import Similarity
from memory.exploration.space import Belief, Observation, Space, Vector

ERROR_SD = BoundedLogNormal(0.3, 1.2, 1e-3, 1e3)
_FORGOTTEN = 30.0  # A log noise ratio at which a memory no longer counts.


class _Factor(NamedTuple):
    """`rows` is L⁻¹ K[seen, :], for the Cholesky factor L of the observations so far."""

    belief: Belief
    rows: Float[Array, "slot option"]


class _Similar(RewardLearner):
    similarity: Similarity = Similarity()
    needs: ClassVar[str] = "similarity"

    def priors(self) -> dict[str, Distribution]:
        return self.similarity.priors() | {"error_sd": ERROR_SD}

    def check(self, space: Space) -> None:
        self.similarity.check(space)


class GaussianProcess(_Similar):
    """m = k′G⁻¹y and v = k(a, a) − k′G⁻¹k, with G = K + error_sd² I (Wu et al. 2018).

    Each reward adds one row to the Cholesky factor of G, so nothing is fitted twice.
    """

    def fixed(self) -> dict[str, float]:
        return {"error_sd": 0.01}

    def work(self, slots: int) -> int:
        return slots ** (2 + self.refits)

    def row(self, params: Params, space: Space, option: Array) -> Vector:
        """One option's prior covariance with every option."""
        return self.similarity.row(params, space, option)

    def prior(self, params: Params, space: Space) -> Belief:
        """Before any reward."""
        variance = self.similarity.variances(params, space)
        return Belief(jnp.full(space.size, params["prior_mean"], variance.dtype), variance)

    def start(self, params: Params, space: Space, slots: int) -> Any:
        return _Factor(self.prior(params, space), jnp.zeros((slots, space.size)))

    def factor(self, params: Params, space: Space, state: Any, trial: Array) -> _Factor:
        """The posterior."""
        return state

    def believe(self, params: Params, space: Space, state: Any, trial: Array) -> Belief:
        return self.factor(params, space, state, trial).belief

    def update(self, params: Params, space: Space, state: Any, seen: Observation) -> Any:
        (mean, variance), rows = state
        weight = seen.seen * jax.lax.rsqrt(
            variance[seen.option] + params["error_sd"] ** 2 + seen.doubt
        )
        row = weight * (self.row(params, space, seen.option) - rows[:, seen.option] @ rows)
        surprise = weight * (seen.reward - mean[seen.option])
        rows = jax.lax.dynamic_update_index_in_dim(rows, row, seen.slot, 0)
        return _Factor(Belief(mean + surprise * row, variance - row**2), rows)

    def covariance(self, params: Params, space: Space, state: Any, trial: Array) -> Array:
        prior = jax.vmap(lambda option: self.row(params, space, option))(jnp.arange(space.size))
        rows = self.factor(params, space, state, trial).rows
        return prior - rows.T @ rows


class LinearRegression(GaussianProcess):
    """Bayesian linear regression with an intercept, on features scaled to lie within −1 and 1.

    Each weight is N(0, 1), so this is a GP with the kernel 1 + x·x′.
    """

    needs: ClassVar[str] = "features"

    def priors(self) -> dict[str, Distribution]:
        return {"error_sd": ERROR_SD}

    def fixed(self) -> dict[str, float]:
        return {}

    @staticmethod
    def _scaled(space: Space) -> Array:
        return space.features / jnp.maximum(jnp.abs(space.features).max(axis=0), 1.0)

    def row(self, params: Params, space: Space, option: Array) -> Vector:
        return 1 + self._scaled(space) @ self._scaled(space)[option]

    def prior(self, params: Params, space: Space) -> Belief:
        variance = 1 + (self._scaled(space) ** 2).sum(axis=1)
        return Belief(jnp.full(space.size, params["prior_mean"], variance.dtype), variance)


class ForgetfulProcess(GaussianProcess):
    """A GP whose memory of a reward has the noise variance

    error_sd² exp(forgetting × age + good_surprise × max(d, 0) + bad_surprise × max(−d, 0)),

    where d was its prediction error. That precision falls with age and with surprise is from Ten
    et al. (PsyArXiv hupq5); the equation is ours. It must be fitted afresh on each trial.
    """

    refits: ClassVar[bool] = True

    def priors(self) -> dict[str, Distribution]:
        surprise = Normal(0.0, 5.0)
        own = {"forgetting": BoundedNormal(0.4, 0.6, 0.0, math.inf)}
        return super().priors() | own | {"good_surprise": surprise, "bad_surprise": surprise}

    def start(self, params: Params, space: Space, slots: int) -> Any:
        kinds = Observation(int, float, bool, float, float, int, int)
        memories = Observation(*(jnp.zeros(slots, kind) for kind in kinds))
        return memories, jnp.zeros((slots, space.size))

    def update(self, params: Params, space: Space, state: Any, seen: Observation) -> Any:
        new = (seen, seen.seen * self.row(params, space, seen.option))
        return jax.tree.map(lambda old, one: old.at[seen.slot].set(one), state, new)

    def factor(self, params: Params, space: Space, state: Any, trial: Array) -> _Factor:
        memories, across = state
        error = memories.reward - memories.expected
        blur = params["forgetting"] * (trial - 1 - memories.trial)
        blur += jnp.where(error > 0, params["good_surprise"], -params["bad_surprise"]) * error
        noise = params["error_sd"] ** 2 * jnp.exp(jnp.clip(blur, -10.0, _FORGOTTEN))
        among = across[:, memories.option] * memories.seen
        root = cholesky(among + jnp.diag(jnp.where(memories.seen, noise + memories.doubt, 1.0)))
        residual = memories.seen * (memories.reward - params["prior_mean"])
        solved = solve_triangular(root, jnp.column_stack([across, residual]), lower=True)
        rows, (mean, variance) = solved[:, :-1], self.prior(params, space)
        belief = Belief(mean + solved[:, -1] @ rows, variance - (rows**2).sum(axis=0))
        return _Factor(belief, rows)


class Episodic(_Similar):
    """Remembered rewards, weighted by similarity (Gershman & Daw 2017).

    With s = error_sd², m = Σ kᵢyᵢ / (s + Σ kᵢ) and v = s / (s + Σ kᵢ). Episodes here take no
    account of one another. `replayed_weights` shows that this is all that parts it from a GP.
    """

    def start(self, params: Params, space: Space, slots: int) -> Array:
        return jnp.zeros((2, space.size))

    def believe(self, params: Params, space: Space, state: Array, trial: Array) -> Belief:
        return Belief(params["prior_mean"] + state[0] / (1 + state[1]), 1 / (1 + state[1]))

    def update(self, params: Params, space: Space, state: Array, seen: Observation) -> Array:
        similar = jnp.maximum(self.similarity.row(params, space, seen.option), 0.0)
        weight = seen.seen * similar / (params["error_sd"] ** 2 + seen.doubt)
        return state + jnp.stack([weight * (seen.reward - params["prior_mean"]), weight])


def replayed_weights(
    similarities: Float[Array, "episode episode"],
    rewards: Float[Array, " episode"],
    noise: ArrayLike,
    replays: int,
) -> Float[Array, " episode"]:
    """Weights w for an episodic value Σ wᵢ k(x, xᵢ), learned by replaying each episode in turn.

    A replay corrects its episode's weight by what all the episodes together leave unexplained
    of its reward. That is the Gauss-Seidel iteration for (K + noise I) w = y, so the value
    converges to the mean of a GP.
    """
    system = jnp.asarray(similarities) + noise * jnp.eye(len(rewards))

    def replay(turn: Array, weights: Array) -> Array:
        episode = turn % len(rewards)
        error = jnp.asarray(rewards)[episode] - system[episode] @ weights
        return weights.at[episode].add(error / system[episode, episode])

    return jax.lax.fori_loop(0, replays * len(rewards), replay, jnp.zeros(len(rewards)))
