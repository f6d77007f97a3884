"""People as a mixture: some find the adaptor grammar's concept, and the rest settle for less."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Held, Params, Prepared, Shared, Tables
from bnp.fitting.priors import BoundedLogNormal
from bnp.grammars.programs import Library
from bnp.grammars.programs.chart import Chart
from bnp.io.schema import Schema
from bnp.io.tables import refuse_rows
from bnp.settings import setting
from memory.concepts.adaptor import CachingModel
from memory.concepts.curricula import FEATURES, Curriculum, as_answers, as_columns, examples_of
from memory.concepts.rule_mixture import Responses, RuleMixture, padded
from memory.concepts.task import (
    GUESSES,
    LEAST_PROBABILITY,
    RESPONSE_MEANINGS,
    ConceptModel,
    gathered,
    share_prior,
    stimulus_arrays,
)

_LATER = ("build", "revisit", "persist", "recall")


class AdaptorSearch(CachingModel):
    """Each person holds one rule in a phase, found by a search that may fail.

    One whose rule fitted builds on it as the adaptor grammar does. Others keep their rule, or
    search afresh. A failed search ends on a rule of thumb: one operator, with small errors. With
    personal=true, a person's earlier answers tell which rule they hold.
    """

    guesses: Literal["uniform", "fitted"] = setting("fitted", GUESSES)
    personal: bool = setting(False, "whether an answer is scored given the person's earlier ones")

    citation: ClassVar[str] = f"Our extension of {ConceptModel.citation}"
    meanings: ClassVar[dict[str, str]] = RESPONSE_MEANINGS | {
        "search": "the chance that a fresh search finds a concept that is within reach",
        "build": "the chance of building on a rule that fitted all earlier examples",
        "revisit": "the chance of taking a newly found concept back to the earlier phases",
        "persist": "the chance of keeping a rule that did not fit",
        "error_cost": "nats for each segment by which a rule of thumb misses, on average",
        "recall": "the weight of earlier phases' examples in a rule of thumb's error",
        "lapse": "the share of guesses under a rule that fits",
        "doubt": "the further share of guesses under a rule that does not fit",
    }

    @property
    def schema(self) -> Schema:
        return replace(super().schema, sequential=self.personal)

    def learning_priors(self) -> dict[str, Distribution]:
        shares = {name: share_prior(0.4) for name in ("search", *_LATER, "doubt")}
        return shares | {"error_cost": BoundedLogNormal(1.0, 1.0, 1e-3, 30.0)}

    def lasting(self) -> tuple[str, ...]:
        return tuple(self.priors() if self.personal else self.learning_priors())

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        later = prepared["phase"][prepared["answered"]].any()
        return {} if later else dict.fromkeys(_LATER, Held(0.4, "no answer follows a second phase"))

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        people = trials.groupby("participant", sort=False)["curriculum"]
        refuse_rows(
            trials["curriculum"] != people.transform("first"),
            "curriculum",
            "this participant already has another. Give each curriculum its own participant label.",
        )
        stimuli, by_trial, by_curriculum = trials[list(FEATURES)].to_numpy(int), [], []
        for number, (curriculum, rows) in enumerate(self.taught(trials, tables)):
            distinct, back = np.unique(stimuli[rows], axis=0, return_inverse=True)
            answers, own = self.rules(curriculum, distinct)
            by_trial.append((rows, {"answers": answers[back.ravel()], "taught": 0 * rows + number}))
            by_curriculum.append(([number], {name: array[None] for name, array in own.items()}))
        return {
            **stimulus_arrays(trials),
            **gathered(by_trial, len(trials)),
            "phase": trials["phase"].to_numpy(int) - 1,
            "rules": Shared(gathered(by_curriculum, len(by_curriculum))),
            # Its length spares `predict` the padding, which is most of a short table.
            "longest_table": Shared(np.zeros(people.size().max())),
        }

    def rules(self, curriculum: Curriculum, stimuli: np.ndarray) -> tuple[np.ndarray, dict]:
        """The answers (stimulus, rule) of all rules that can be told apart, and their weights."""
        examples, phases = examples_of(curriculum), range(1, len(curriculum) + 1)
        inputs = as_columns(np.vstack([examples[:, :-1], stimuli]))
        simple = Chart(replace(self.adaptor, depth=1), Library(), inputs)
        sources: list[tuple[np.ndarray, Any]] = [(simple.outputs, simple.prior)]
        for seen in (curriculum[:phase] for phase in phases):
            for order in (seen, seen[::-1], seen[-1:]):
                concepts = self.concepts(order)[-1]
                outputs, weights = concepts.outputs(inputs)
                sources.append((outputs, weights) if concepts.explained else (outputs[:0], []))
        outputs = np.nan_to_num(np.vstack([own for own, _ in sources]))
        outputs[:, len(examples) :] = as_answers(outputs[:, len(examples) :], self.longest)
        distinct, back = np.unique(outputs + 0.0, axis=0, return_inverse=True)
        places = np.split(back.ravel(), np.cumsum([len(own) for own, _ in sources])[:-1])
        prior, *found = (
            np.bincount(own, weights, len(distinct)).astype(float)
            for own, (_, weights) in zip(places, sources, strict=True)
        )
        errors = np.abs(distinct[:, : len(examples)] - examples[:, -1]).T
        sizes = np.array([len(phase) for phase in curriculum])
        ends = np.cumsum(sizes)
        total = np.cumsum(np.minimum(errors, 1e6), axis=0)[ends - 1]
        new = np.diff(total, axis=0, prepend=0)
        return distinct[:, len(examples) :].T.astype(np.int8), {
            "prior": prior,
            "found": np.reshape(found, (len(curriculum), 3, -1)),
            "errors": np.stack([new, total - new], axis=1),
            "sizes": np.column_stack([sizes, ends - sizes]),
            "fits": total == 0,
        }

    def _next(self, params: Params, rules: Prepared, phase: Array, held: Array) -> Array:
        """The log probability of a phase's rule, given that of the rule `held`: zeros at first."""
        attention = jnp.stack([1.0, params["recall"]])
        error = (
            attention @ rules["errors"][phase] / jnp.maximum(attention @ rules["sizes"][phase], 1)
        )
        log_prior = jnp.where(rules["prior"] > 0, jnp.log(rules["prior"]), -jnp.inf)
        thumb = jax.nn.softmax(log_prior - params["error_cost"] * error)

        def tried(found: Array, chance: Any, otherwise: Array) -> Array:
            return chance * found + (1 - chance * found.sum()) * otherwise

        onwards, backwards, alone = rules["found"][phase]
        solved = tried(backwards, params["revisit"], tried(alone, 1.0, thumb))
        fresh = tried(solved, params["search"], thumb)
        fitted = held * rules["fits"][phase - 1]
        built = fitted.sum() * tried(onwards, params["build"], fresh)
        others = params["persist"] * (held - fitted)
        chances = built + others + (1 - fitted.sum() - others.sum()) * fresh
        return jnp.log(jnp.maximum(chances, 1e-30))

    def _responses(self, params: Params, prepared: Prepared, rules: Prepared) -> Responses:
        guesses, unchanged, blank = self.guessing(params, prepared)
        followed = (1 - params["lapse"]) * jnp.stack([1 - params["doubt"], 1.0])
        other = (1 - followed)[:, None] * ((1 - blank) * guesses)[:, None]
        other += (blank * unchanged)[:, None] + LEAST_PROBABILITY
        fits = rules["fits"][prepared["phase"]]
        return Responses(prepared["answers"], fits, (1 - blank) * followed, other)

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        rules, trials = _own(prepared)
        responses, phases = self._responses(params, trials, rules), len(rules["fits"])
        during = trials["phase"] == jnp.arange(phases)[:, None]
        evidence = jnp.zeros(trials["answers"].shape)
        if self.personal:
            heard = responses.by_rule(trials["response"], jnp.log)
            evidence = jnp.where(trials["answered"][:, None], heard, 0.0)
        totals = during @ evidence

        def advance(held: Array, phase: Array) -> tuple[Array, Array]:
            start = self._next(params, rules, phase, held)
            return jax.nn.softmax(start + totals[phase]), start

        starts = jax.lax.scan(advance, 0 * rules["prior"], jnp.arange(phases))[1]
        # A personal table is sorted by phase, so this leaves the earlier answers of the same one.
        offsets = starts - (jnp.cumsum(totals, axis=0) - totals)
        beliefs = jax.nn.softmax(during.T @ offsets + jnp.cumsum(evidence, axis=0) - evidence)
        return RuleMixture(beliefs, responses, len(prepared["real"]))

    def sample(self, params: Params, prepared: Prepared, key: Array, draw: Array) -> Array:
        rules, trials = _own(prepared)
        for_rules, for_answers = jax.random.split(draw)
        noise = jax.random.gumbel(for_rules, rules["fits"].shape)

        def advance(held: Array, phase: Array) -> tuple[Array, Array]:
            rule = jnp.argmax(self._next(params, rules, phase, held) + noise[phase])
            return jax.nn.one_hot(rule, len(held), dtype=held.dtype), rule

        chosen = jax.lax.scan(advance, 0 * rules["prior"], jnp.arange(len(noise)))[1]
        given = self._responses(params, trials, rules).sample(chosen[trials["phase"]], for_answers)
        return padded(given, len(prepared["real"]))


def _own(prepared: Prepared) -> tuple[Prepared, Prepared]:
    """The rules of one person's curriculum, and their trials without most of the padding."""
    names = ("answers", "phase", "segments", "blank", "response", "answered")
    trials = {name: prepared[name][: len(prepared["longest_table"])] for name in names}
    return {name: array[prepared["taught"][0]] for name, array in prepared["rules"].items()}, trials
