"""Whose choice does a participant follow? Latent groups against pairwise similarity."""

from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, ArrayLike
from numpyro.distributions import CategoricalProbs, Distribution
from scipy.special import softmax

from bnp.errors import InputError
from bnp.fitting.model import Held, Model, Params, Prepared, Tables
from bnp.fitting.priors import BoundedLogNormal
from bnp.fitting.responses import LAPSE, LAPSE_MEANING, LAPSE_PRIOR, with_lapse
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.partitions import PartitionPrior
from bnp.runtime import quickly_compiled
from bnp.settings import setting
from perception.latent_groups import (
    MOST_OPTIONS,
    MOST_PEOPLE,
    Conventions,
    group_prior,
    next_choice_by_groups,
)

_NUMBERS = tuple((str(number),) for number in range(1, MOST_OPTIONS + 1))
_OWN, _AGENT, _RESPONSE = (
    Column(name, description, "choice", may_be_empty=True, levels=_NUMBERS, numbered=numbered)
    for name, description, numbered in (
        ("own", "the participant's choice before seeing the others'; not scored", False),
        ("agent", "each other person's choice, if it was shown", True),
        ("response", "the participant's choice after seeing the others'", False),
    )
)
_ISSUES, _MYSTERIES, _AGENTS = 8, 4, 3


def sharpened(probabilities: ArrayLike, beta: ArrayLike, lapse: ArrayLike = 0.0) -> Array:
    """The response rule: p ∝ Pᵝ over the last axis, except on a lapse."""
    chosen = jax.nn.softmax(beta * jnp.log(probabilities))
    return with_lapse(chosen, lapse, chosen.shape[-1])


def follow_the_similar(
    choices: np.ndarray, options: int, smoothing: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The dyadic observer, after each issue of `choices` (..., person, issue), numbered from 0.

    Returns the first person's similarity (..., other, issue) to each other one,
    (agreements + 1) / (comparisons + 2), and their next choice (..., issue, option). That is in
    proportion to `smoothing` plus the votes, where their own counts 1 and another's its similarity.
    """
    own, others = choices[..., :1, :], choices[..., 1:, :]
    similarity = ((own == others).cumsum(-1) + 1) / (np.isfinite(own + others).cumsum(-1) + 2)
    weights = np.concatenate([np.ones_like(own), similarity], axis=-2)
    votes = smoothing + (weights[..., None] * (choices[..., None] == np.arange(options))).sum(-3)
    return similarity, votes / votes.sum(axis=-1, keepdims=True)


class _SocialChoice(Model):
    """The table and response rule that the rivals share. Each block has its own agents."""

    options: int = setting(2, "the number of options on each issue", ge=2, le=MOST_OPTIONS)
    smoothing: float = setting(1.0, "γ, the prior count of each option", ge=1e-3, le=1e3)

    schema: ClassVar = Schema((_OWN, _AGENT), _RESPONSE, sequential=True)
    meanings: ClassVar = {
        "beta": "the power that sharpens the observer's probabilities; 1 matches them",
        "lapse": LAPSE_MEANING,
        "alpha": "the readiness to posit a new group",
    }

    def priors(self) -> dict[str, Distribution]:
        return {"beta": BoundedLogNormal(5.0, 1.0, 0.01, 500.0), "lapse": LAPSE_PRIOR}

    def fixed(self) -> dict[str, float]:
        return {"lapse": LAPSE}

    def lasting(self) -> tuple[str, ...]:
        return ()

    def _blocks(self, trials: pd.DataFrame) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Choices (block, person, issue), the participant first, and each row's block and issue."""
        people = ["own", *_AGENT.members(trials.columns)]
        for column in trials.columns.intersection([*people, "response"]):
            refuse_rows(
                trials[column] >= self.options,
                column,
                f"this is not an option from 1 to {self.options}. If there are more, say "
                "--set options=N.",
            )
        keys = list(trials.columns.intersection(["participant", "session", "block"]))
        grouped = trials.groupby(keys, sort=False)
        block, issue = grouped.ngroup().to_numpy(), grouped.cumcount().to_numpy()
        blocks = np.full((block.max() + 1, len(people), issue.max() + 1), np.nan)
        blocks[block, :, issue] = trials[people]
        return blocks, (block, issue)

    def _probabilities(self, params: Params, prepared: Prepared) -> Array:
        return prepared["probabilities"]

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        if np.ptp(prepared["probabilities"][prepared["answered"]], axis=1).max() > 1e-9:
            return {}
        reason = "the observer is indifferent on every scored trial"
        return {name: Held(1.0, reason) for name in self.priors() if name != "lapse"}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        chosen = sharpened(self._probabilities(params, prepared), params["beta"], params["lapse"])
        return CategoricalProbs(jnp.maximum(chosen, 1e-12), validate_args=False)

    def expected(self, distribution: Distribution) -> Array:
        """The mean option, counted from 0: with two options, the probability of the second."""
        return distribution.probs @ jnp.arange(self.options)

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Blocks of 8 issues and 4 mystery trials, on each of which two of three agents differ."""
        block, issue = np.divmod(np.arange(n_trials), _ISSUES + _MYSTERIES)
        own = rng.integers(self.options, size=(n_trials, 1))
        agrees = rng.random((n_trials, _AGENTS)) < rng.random((block[-1] + 1, _AGENTS))[block]
        rank = rng.random((n_trials, _AGENTS)).argsort(axis=1)
        mystery = issue[:, None] >= _ISSUES
        shift = np.where(mystery, rank, ~agrees * rng.integers(1, self.options, agrees.shape))
        agents = np.where(mystery & (rank > 1), np.nan, (own + shift) % self.options + 1)
        columns = {f"agent_{number + 1}": agents[:, number] for number in range(_AGENTS)}
        stated = np.where(mystery, np.nan, own + 1)[:, 0]
        order = {"block": block + 1, "trial": issue + 1}
        return {"trials": pd.DataFrame({**order, "own": stated, **columns})}


class SocialGroups(_SocialChoice):
    """Social influence by latent groups: people follow those whom they take to be of their kind.

    The participant and up to 9 agents are split into groups by a Chinese restaurant process, and
    on each issue a group shares its chances of choosing each option. From the block's choices so
    far, the observer sums over every grouping to predict its own choice, P. It responds with
    p ∝ P^beta. Options are numbered from 1, and each `block` has new agents.
    """

    concentration: Literal["inferred", "fitted"] = setting(
        "inferred", "the observer infers α among 6 values up to 10, or it is the parameter alpha"
    )
    conventions: Conventions = setting(
        "correct", "published weights the 6 values as the authors' code did until 2019"
    )

    citation: ClassVar[str] = (
        "Gershman, Pouncy & Gweon (2017); Lau, Pouncy, Gershman & Cikara (2018), Journal of "
        "Experimental Psychology: General 147, 1881."
    )

    def priors(self) -> dict[str, Distribution]:
        own = {"alpha": BoundedLogNormal(2.0, 1.0, 0.01, 100.0)}
        return super().priors() | (own if self.concentration == "fitted" else {})

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        blocks, places = self._blocks(trials)
        people = blocks.shape[1]
        if people > MOST_PEOPLE:
            raise InputError(
                f"There are {people - 1} agent columns, but the limit is {MOST_PEOPLE - 1}. Each "
                "block has its own agents, so blocks can share columns."
            )
        by_groups = np.asarray(
            quickly_compiled(next_choice_by_groups)(self.options, blocks, places, self.smoothing)
        )
        # An agent who never chooses changes nothing, unless the published prior counts them.
        present = 1 + np.isfinite(blocks[:, 1:]).any(axis=2).sum(axis=1)
        priors = [group_prior(n, conventions=self.conventions) for n in range(1, people + 1)]
        logs = np.array([quickly_compiled(_log_weights)(people, prior) for prior in priors])
        total = np.einsum("tk,tkv->tv", softmax(logs, axis=1)[present[places[0]] - 1], by_groups)
        return {"by_groups": by_groups, "probabilities": total / total.sum(axis=1, keepdims=True)}

    def _probabilities(self, params: Params, prepared: Prepared) -> Array:
        if self.concentration == "inferred":
            return prepared["probabilities"]
        logs = _log_weights(prepared["by_groups"].shape[1], PartitionPrior.among(params["alpha"]))
        total = jax.nn.softmax(logs) @ prepared["by_groups"]
        return total / total.sum(axis=1, keepdims=True)


def _log_weights(people: int, prior: PartitionPrior) -> Array:
    """The prior's weight on 1, 2, … groups, against that of α = 1 and up to a constant."""
    return prior.log_opening(people, people)[1:]


class DyadicSimilarity(_SocialChoice):
    """Social influence by similarity: people follow each agent as far as the two have agreed.

    An agent's similarity is (agreements + 1) / (comparisons + 2) over the block so far, whatever
    the agents' agreement with one another. Each agent votes with that weight, which gives P, and
    the response is p ∝ P^beta. Options are numbered from 1, and each `block` has new agents.
    """

    citation: ClassVar[str] = (
        "The similarity is from Lau, Gershman & Cikara (2020). The weighted vote is ours."
    )

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        blocks, places = self._blocks(trials)
        _, probabilities = follow_the_similar(blocks, self.options, self.smoothing)
        return {"probabilities": probabilities[places]}
