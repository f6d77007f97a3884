"""The adaptor grammar as a model of people's predictions."""

from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.errors import InputError
from bnp.fitting.model import Held, Params, Prepared
from bnp.grammars.programs import Adaptor, Concepts, learn
from bnp.settings import setting
from memory.concepts.curricula import ARITHMETIC, Curriculum, answer_shares, as_columns, checked
from memory.concepts.published import learn_as_published
from memory.concepts.task import RESPONSE_MEANINGS, ConceptModel, share_prior


class CachingModel(ConceptModel):
    """A learner with a library of concepts."""

    concentration: float = setting(1.0, "α, the readiness to build a new concept", gt=0)
    discount: float = setting(0.2, "δ, the Pitman-Yor discount", ge=0, lt=1)
    depth: int = setting(1, "the operators that may nest in one step: 1 or 2", ge=1, le=2)
    particles: int = setting(
        1000, "the most libraries to follow; rarer ones are sampled", ge=1, le=100_000
    )
    sampler_seed: int = setting(0, "for learning, which is done once before a fit", ge=0)

    @property
    def adaptor(self) -> Adaptor:
        """The grammar."""
        return Adaptor(ARITHMETIC, self.depth, self.concentration, self.discount)

    def concepts(self, curriculum: Any) -> tuple[Concepts, ...]:
        """The programs and the library after each phase. `curriculum` is as in `generalize`."""
        return _sampled(self.adaptor, checked(curriculum), None, self.particles, self.sampler_seed)

    def explains(self, seen: Curriculum) -> bool:
        return self.concepts(seen)[-1].explained


class AdaptorGrammar(CachingModel):
    """AG: builds a program of bounded depth that fits the examples, and caches it for reuse.

    What was cached in one phase is a leaf in the next, so the order of the phases decides what
    is within reach. If nothing fits, the answers are the prior's. With reprocessing=true it is
    AGR, in which a share of the answers come from going through the phases in reverse.
    """

    reprocessing: bool = setting(False, "whether the phases are also taken in reverse (AGR)")
    conventions: Literal["correct", "published"] = setting(
        "correct", "the Pitman-Yor posterior, or the authors' own score and loop"
    )
    iterations: int = setting(5000, "of the published loop, in each phase", ge=1, le=100_000)
    exception_cost: float | None = setting(
        None, "nats for each example that a concept misses; by default it may miss none"
    )

    meanings: ClassVar[dict[str, str]] = {
        "reversal": "the share of answers that come from the phases in reverse",
        **RESPONSE_MEANINGS,
    }

    def __check_init__(self) -> None:
        if self.exception_cost is not None and self.exception_cost < 0:
            raise InputError(f"Setting exception_cost={self.exception_cost} must not be negative.")
        if self.conventions == "published" and (self.depth, self.exception_cost) != (1, None):
            raise InputError(
                "The published conventions have depth 1 and no exceptions. Leave those settings "
                "out, or say --set conventions=correct."
            )

    def concepts(self, curriculum: Any) -> tuple[Concepts, ...]:
        taught, seed = checked(curriculum), self.sampler_seed
        if self.conventions == "published":
            return _as_published(self.adaptor, taught, self.iterations, seed)
        return _sampled(self.adaptor, taught, self.exception_cost, self.particles, seed)

    def learning_priors(self) -> dict[str, Distribution]:
        return {"reversal": share_prior(0.4)} if self.reprocessing else {}

    def learned(self, seen: Curriculum, stimuli: np.ndarray) -> dict[str, np.ndarray]:
        orders = {"shares": seen} | ({"reversed": seen[::-1]} if self.reprocessing else {})
        return {
            name: answer_shares(
                *self.concepts(order)[-1].outputs(as_columns(stimuli)), self.longest
            )
            for name, order in orders.items()
        }

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        answered = prepared["answered"]
        if self.reprocessing and np.allclose(
            prepared["shares"][answered], prepared["reversed"][answered]
        ):
            return {"reversal": Held(0.0, "both orders give the same answers")}
        return {}

    def shares(self, params: Params, prepared: Prepared) -> Array:
        if not self.reprocessing:
            return prepared["shares"]
        reversal = params["reversal"]
        return (1 - reversal) * prepared["shares"] + reversal * prepared["reversed"]


_as_published = lru_cache(maxsize=64)(learn_as_published)


@lru_cache(maxsize=64)
def _sampled(
    adaptor: Adaptor, curriculum: Curriculum, cost: float | None, particles: int, seed: int
) -> tuple[Concepts, ...]:
    phases = [as_columns(phase) for phase in curriculum]
    return tuple(learn(adaptor, phases, exception_cost=cost, particles=particles, seed=seed))
