"""A learner, a value, a choice rule and some biases, joined into an agent; pure JAX."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array

from bnp.fitting.model import Params
from bnp.fitting.responses import UNAVAILABLE, Choice
from memory.exploration.biases import Bias, History, nearness
from memory.exploration.learners import ByContext, RewardLearner
from memory.exploration.space import Observation, Space
from memory.exploration.values import Outlook, Value

Trial = Mapping[str, Any]

PUBLISHED_LIMITS = (math.log(1e-5), math.log(0.99999))
_SMALLEST_VARIANCE = 1e-14
_TIE = 1e-10


class View(NamedTuple):
    """All that a choice depends on, but for the parameters that act on that choice alone."""

    outlook: Outlook
    cues: dict[str, Array]


class Agent(eqx.Module):
    """P(option) = (1 − lapse) softmax(value / temperature + Σ weight × cue) + lapse / options.

    Attributes:
        greedy: Choose the highest value + Σ weight × cue, except with the probability `epsilon`.
        social: Learn from partners' rewards too, with `social_noise` more variance.
        published: Use the conventions of the authors' code, which docs/models/exploration.md lists.
    """

    learner: RewardLearner
    value: Value = eqx.field(static=True)
    biases: tuple[tuple[str, Bias], ...] = eqx.field(static=True, default=())
    greedy: bool = False
    social: bool = False
    published: bool = False

    def _learner(self, space: Space) -> RewardLearner:
        contextual = space.contexts is not None and self.learner.needs != "nothing"
        return ByContext(self.learner) if contextual else self.learner

    def _on_grid(self, space: Space) -> bool:
        """Whether the conventions are those of the studies of lone search on a grid."""
        return self.published and space.spectrum is None and not self.social

    def view(self, params: Params, space: Space, mind: Any, trial: Trial) -> View:
        """What the agent knows as a trial begins."""
        (state, history), learner, number = mind, self._learner(space), trial["number"]
        mean, variance = learner.believe(params, space, state, number)
        options = jnp.arange(space.size)
        if self._on_grid(space) and self.learner.needs == "similarity":
            exact = (number == 1) & (options == history.last)
            mean = jnp.where(exact, history.last_reward, mean)
            variance = jnp.where(exact, 0.0, jnp.abs(variance + params["error_sd"] ** 2))
        offered = None if space.spectrum is None else space.exists
        if "offered" in trial:
            offered = (trial["offered"][:, None] == options).any(axis=0)
        sd = jnp.sqrt(jnp.maximum(variance, _SMALLEST_VARIANCE * (1e-16 if self.published else 1)))
        joint = learner.covariance(params, space, state, number) if self.value.joint else None
        threshold = trial["threshold"] if self.value.risky else None
        cues = {name: bias.cue(space, history) for name, bias in self.biases}
        if self.published and "locality" in cues:
            cues["locality"] = jnp.exp(nearness(space, history.last))
        return View(Outlook(mean, sd, offered, threshold, joint), cues)

    def decide(self, params: Params, space: Space, view: View) -> tuple[Array, Array, Array]:
        """The logits, the lapse and the number of options on offer, as `choice` takes them."""
        value, cues = self.value.function(params, view.outlook), dict(view.cues)
        if self._on_grid(space) and not self.greedy:
            raised = value <= 0 if self.learner.needs == "nothing" else value < 0
            value = jnp.where(raised, 1e-4, jnp.minimum(value, 100.0))
        if self.published:
            value *= cues.pop("locality", 1.0)
        pull = sum(params[name] * cue for name, cue in cues.items())
        if self.greedy:
            value += pull
            logits = jnp.where(value >= view.outlook.best(value) - _TIE, 0.0, -1e3)
            lapse = params["epsilon"]
        elif self.published:
            logits, lapse = (value + pull) / params["temperature"], jnp.zeros(())
        else:
            logits, lapse = value * (1 / params["temperature"]) + pull, params["lapse"]
        if (offered := view.outlook.offered) is None:
            return logits, lapse, jnp.asarray(space.size, logits.dtype)
        return jnp.where(offered, logits, UNAVAILABLE), lapse, offered.sum(dtype=logits.dtype)

    def choice(self, logits: Array, lapse: Array, on_offer: Array) -> Choice:
        """The distribution of one choice or of many."""
        floored = self.published and not (self.greedy or self.social)
        return Choice(logits, lapse, on_offer, PUBLISHED_LIMITS if floored else None)

    def run(
        self,
        params: Params,
        space: Space,
        trials: Trial,
        pay: Callable[[Trial, Array], Array] | None = None,
        key: Array | None = None,
        team: str | None = None,
    ) -> tuple[View, Array, Array]:
        """Go through one round, and give each trial's view, option and reward.

        Args:
            trials: Arrays with a row a trial. `option` is −1 and `reward` NaN where there is none.
                `offered`, `threshold`, `partner_options` and `partner_rewards` are optional.
            pay: Gives a trial's reward for an option, in place of `reward`.
            key: Makes the agent choose for itself where `free` is true, with any parameters in
                `trials["params"]`.
            team: The name of a mapped axis whose other members are its partners.
        """
        learner, length = self._learner(space), len(trials["option"])
        watched = trials["partner_options"].shape[1] if "partner_options" in trials else 0
        watched = jax.lax.axis_size(team) if team else watched
        each = 1 + watched * self.social

        def advance(mind: Any, trial: Trial) -> tuple[Any, Any]:
            view, option, number = (
                self.view(params, space, mind, trial),
                trial["option"],
                trial["number"],
            )
            if key is not None:
                choice = self.choice(*self.decide({**params, **trial["params"]}, space, view))
                chosen = choice.sample(jax.random.fold_in(key, number))
                option = jnp.where(trial["free"], chosen, option)
            reward = pay(trial, option) if pay else trial["reward"]
            others = (
                trial.get("partner_options", jnp.zeros(0, int)),
                trial.get("partner_rewards", ()),
            )
            if team:
                all_options, all_rewards = jax.lax.all_gather((option, reward), team)
                others = all_options.at[jax.lax.axis_index(team)].set(-1), all_rewards

            def observation(option: Array, reward: Array, doubt: Any, place: Any) -> Observation:
                seen, at = (option >= 0) & ~jnp.isnan(reward), jnp.maximum(option, 0)
                reward, slot = jnp.where(seen, reward, 0.0), each * number + place
                return Observation(at, reward, seen, view.outlook.mean[at], doubt, number, slot)

            def watch(place: Array, state: Any) -> Any:
                theirs = others[0][place], others[1][place], params["social_noise"], place + 1
                return learner.update(params, space, state, observation(*theirs))

            own = observation(option, reward, 0.0, 0)
            state = learner.update(params, space, mind[0], own)
            state = jax.lax.fori_loop(0, watched, watch, state) if each > 1 else state
            mind = learner.wait(params, state), mind[1].after(option, own, others[0])
            return mind, (view, option, reward)

        first = learner.start(params, space, each * length), History.empty(space, watched)
        return jax.lax.scan(advance, first, {**trials, "number": jnp.arange(length)})[1]
