"""Rivals with no library: rational rules, similarity, and guessing."""

from collections.abc import Iterator
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Params, Prepared
from bnp.fitting.priors import BoundedLogNormal
from bnp.settings import setting
from memory.concepts.curricula import (
    ARITHMETIC,
    FEATURES,
    Curriculum,
    answer_shares,
    examples_of,
)
from memory.concepts.task import CITATION, RESPONSE_MEANINGS, ConceptModel

_CONSTANTS, _STIMULI_AT_ONCE = 4, 16


class RationalRules(ConceptModel):
    """RR: the posterior over rules from a fixed grammar, given all the examples in any order.

    A rule is +, − or × of two operands. Each is another rule with probability 1/2, a feature
    with 1/4, and one of 0 to 3 with 1/4. If no rule fits, the answers are the prior's.
    """

    operators: int = setting(3, "the most operators in a rule; all such are summed", ge=1, le=4)

    citation: ClassVar[str] = f"Goodman, Tenenbaum, Feldman & Griffiths (2008), as in {CITATION}"

    def learned(self, seen: Curriculum, stimuli: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.split(stimuli, range(_STIMULI_AT_ONCE, len(stimuli), _STIMULI_AT_ONCE))
        return {"shares": np.vstack([self._posterior(examples_of(seen), part) for part in parts])}

    def explains(self, seen: Curriculum) -> bool:
        examples = examples_of(seen)
        blocks = rules(examples[:, :-1], self.operators)
        return any((outputs == examples[:, -1]).all(axis=1).any() for outputs, _ in blocks)

    def _posterior(self, examples: np.ndarray, stimuli: np.ndarray) -> np.ndarray:
        inputs, n = np.vstack([examples[:, :-1], stimuli]), len(examples)
        for bound in (examples[:, -1], examples[:0, -1]):
            shares = np.zeros((len(stimuli), self.longest + 1))
            for outputs, weights in rules(inputs, self.operators):
                fits = (outputs[:, : len(bound)] == bound).all(axis=1)
                shares += answer_shares(outputs[fits, n:], weights[fits], self.longest)
            if shares.any():
                break
        return shares / shares.sum(axis=1, keepdims=True)


def rules(inputs: np.ndarray, operators: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """All rules of up to some operators, in blocks: outputs (rule, input), and prior weights."""
    constants = np.arange(_CONSTANTS)[:, None] + np.zeros(len(inputs))
    shares = np.repeat([1 / len(FEATURES), 1 / _CONSTANTS], [len(FEATURES), _CONSTANTS])
    operands = [(np.vstack([inputs.T, constants]), shares / 4)]
    for size in range(1, operators + 1):
        blocks = []
        for (left, left_weights), (right, right_weights) in zip(
            operands, operands[::-1], strict=True
        ):
            weights = np.outer(left_weights, right_weights).ravel() / len(ARITHMETIC.primitives)
            for primitive in ARITHMETIC.primitives:
                block = primitive(left[:, None], right[None]).reshape(-1, len(inputs)), weights
                yield block
                blocks += [block] * (size < operators)
        if blocks:
            outputs, weights = map(np.concatenate, zip(*blocks, strict=True))
            distinct, back = np.unique(outputs + 0.0, axis=0, return_inverse=True)
            operands.append((distinct, np.bincount(back.ravel(), weights) / 2))


class Similarity(ConceptModel):
    """Each example votes for its own result, with weight exp(−Σ w |difference in a feature|)."""

    citation: ClassVar[str] = f"After Tversky (1977), as in {CITATION}"
    meanings: ClassVar[dict[str, str]] = {
        **{f"w_{name}": f"the weight of a difference in {name}" for name in FEATURES},
        **RESPONSE_MEANINGS,
    }

    def learning_priors(self) -> dict[str, Distribution]:
        return {f"w_{name}": BoundedLogNormal(0.7, 1.0, 1e-3, 20.0) for name in FEATURES}

    def learned(self, seen: Curriculum, stimuli: np.ndarray) -> dict[str, np.ndarray]:
        examples = examples_of(seen)
        results = np.tile(examples[:, -1].astype(int), (len(stimuli), 1))
        differences = np.abs(stimuli[:, None] - examples[:, :-1])
        return {"differences": differences, "results": results, "shown": results >= 0}

    def shares(self, params: Params, prepared: Prepared) -> Array:
        distances = prepared["differences"] @ jnp.stack([params[f"w_{n}"] for n in FEATURES])
        votes = jax.nn.softmax(jnp.where(prepared["shown"], -distances, -jnp.inf))
        chosen = prepared["results"][..., None] == jnp.arange(self.longest + 1)
        return (votes[..., None] * chosen).sum(axis=1)


class RandomAnswers(ConceptModel):
    """The baseline: every answer is a guess."""

    def fixed(self) -> dict[str, float]:
        return {"lapse": 1.0}

    def learned(self, seen: Curriculum, stimuli: np.ndarray) -> dict[str, np.ndarray]:
        return {"shares": np.full((len(stimuli), self.longest + 1), 1 / (self.longest + 1))}
