"""What models of concept learning share: their tables, their response rule and their design."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array, Float
from numpyro.distributions import CategoricalProbs, Distribution

from bnp.errors import InputError, unknown
from bnp.fitting.model import Model, Params, Prepared, Shared, Tables
from bnp.fitting.priors import BoundedNormal
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.runtime import double_precision
from bnp.settings import setting
from memory.concepts import curricula
from memory.concepts.curricula import CURRICULA, FEATURES, TESTS, Curriculum

CITATION = "Zhao, Lucas & Bramley (2024), Nature Human Behaviour 8:125-136."
GUESSES = "on a lapse: any answer alike, as in the paper, or small ones near the stick's length"
LEAST_PROBABILITY = 1e-12
GUESS_PRIORS = {
    "guess_nearness": BoundedNormal(0.3, 0.5, -1.0, 3.0),
    "guess_smallness": BoundedNormal(0.0, 0.3, -1.0, 3.0),
    "guess_unchanged": BoundedNormal(0.0, 1.0, -5.0, 5.0),
    "blank_egg": BoundedNormal(0.3, 0.3, 0.0, 1.0),
}
RESPONSE_MEANINGS = {
    "lapse": "the share of answers that are guesses",
    "guess_nearness": "the fall in a guess's log odds for each segment from the stick's length",
    "guess_smallness": "the fall in a guess's log odds for each segment from 0",
    "guess_unchanged": "the added log odds of guessing the stick's length itself",
    "blank_egg": "the chance of answering 'no change' for an egg with no stripes and no spots",
}


def share_prior(centre: float) -> BoundedNormal:
    """A broad prior for a probability."""
    return BoundedNormal(centre, 0.4, 0.0, 1.0)


class ConceptModel(Model):
    """A learner who sees a curriculum's phases in turn, and predicts new cases after each.

    A subclass gives `learned`, and if it has parameters, `learning_priors` and `shares`.
    """

    guesses: Literal["uniform", "fitted"] = setting("uniform", GUESSES)
    longest: int = setting(16, "the largest answer", ge=1, le=curricula.LARGEST)
    curriculum: Literal["construct", "de-construct", "combine", "flip"] = setting(
        "construct", "the one to simulate, unless --design gives trials"
    )

    citation: ClassVar[str] = CITATION
    meanings: ClassVar[dict[str, str]] = RESPONSE_MEANINGS

    @property
    def schema(self) -> Schema:
        name = Column("curriculum", "what the person was taught", "label", refers_to="curricula")
        response = Column(
            "response", "the predicted segments", "integer", minimum=0, maximum=self.longest
        )
        columns = (name, curricula.PHASE, *curricula.STIMULUS)
        return Schema(columns, response, (curricula.TABLE,), order=("phase", "trial"))

    def learning_priors(self) -> dict[str, Distribution]:
        """The priors of the parameters that `shares` reads."""
        return {}

    def learned(self, seen: Curriculum, stimuli: np.ndarray) -> dict[str, np.ndarray]:
        """Host code: arrays with a row for each stimulus, after the phases that were `seen`."""
        raise NotImplementedError

    def explains(self, seen: Curriculum) -> bool:
        """False for a learner of rules that can reach none that fits these phases."""
        return True

    def shares(self, params: Params, prepared: Prepared) -> Float[Array, "trial answer"]:
        """The probability of each answer before any lapse; pure JAX."""
        return prepared["shares"]

    def priors(self) -> dict[str, Distribution]:
        guessing = GUESS_PRIORS if self.guesses == "fitted" else {}
        return {**self.learning_priors(), "lapse": share_prior(0.4), **guessing}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        stimuli, parts = trials[list(FEATURES)].to_numpy(int), []
        for curriculum, own in self.taught(trials, tables):
            for phase, rows in _positions(trials["phase"].to_numpy(int), own):
                distinct, back = np.unique(stimuli[rows], axis=0, return_inverse=True)
                found = self.learned(curriculum[:phase], distinct)
                parts.append((rows, {name: array[back.ravel()] for name, array in found.items()}))
        return stimulus_arrays(trials) | gathered(parts, len(trials))

    def taught(
        self, trials: pd.DataFrame, tables: Tables
    ) -> Iterator[tuple[Curriculum, np.ndarray]]:
        """Each curriculum that the trials name, with the positions of its trials."""
        known = curricula.from_table(tables["curricula"]) if "curricula" in tables else CURRICULA
        refuse_rows(
            ~trials["curriculum"].isin(list(known)),
            "curriculum",
            f"this is none of {', '.join(known)}. Give your own with --table curricula=FILE.",
        )
        phases = trials["curriculum"].map({name: len(own) for name, own in known.items()})
        refuse_rows(trials["phase"] > phases, "phase", "this trial's curriculum has no such phase.")
        for name, rows in trials.groupby("curriculum", sort=False).indices.items():
            if (largest := curricula.examples_of(known[name])[:, -1].max()) > self.longest:
                raise InputError(
                    f"The curriculum {name!r} has a result of {largest:g}, but the largest answer "
                    f"is {self.longest}. Raise it with --set longest=N."
                )
            # That de-construct is out of reach is its point. Elsewhere it may be a typing slip.
            if known[name] not in CURRICULA.values():
                self._warn_if_unexplained(str(name), known[name])
            yield known[name], rows

    def _warn_if_unexplained(self, name: str, curriculum: Curriculum) -> None:
        for phase in range(1, len(curriculum) + 1):
            if not self.explains(curriculum[:phase]):
                warnings.warn(
                    f"{type(self).__name__} reaches no rule that fits the curriculum {name!r} up "
                    f"to phase {phase}, so it learns no concept there. If that is not intended, "
                    "check the examples, or let it try larger rules.",
                    stacklevel=1,
                )
                return

    def guessing(self, params: Params, prepared: Prepared) -> tuple[Array, Array, Array]:
        """Each trial's guesses, its answer of no change (both by answer), and that one's chance."""
        answers = jnp.arange(self.longest + 1)
        away = jnp.abs(answers - jnp.minimum(prepared["segments"], self.longest)[:, None])
        own = {name: params.get(name, 0.0) for name in GUESS_PRIORS}
        odds = own["guess_unchanged"] * (away == 0) - own["guess_nearness"] * away
        guesses = jax.nn.softmax(odds - own["guess_smallness"] * answers)
        return guesses, away == 0, own["blank_egg"] * prepared["blank"][:, None]

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        guesses, unchanged, blank = self.guessing(params, prepared)
        own = (1 - params["lapse"]) * self.shares(params, prepared) + params["lapse"] * guesses
        return _Answers(jnp.maximum((1 - blank) * own + blank * unchanged, LEAST_PROBABILITY))

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Half of the trials after each phase: the paper's eight tests, and then random ones."""
        each = -(-n_trials // 2)
        stimuli = np.vstack([TESTS, rng.integers((0, 0, 1), 5, (each, 3))])[:each]
        taught = {str(self.curriculum): CURRICULA[self.curriculum]}
        trials = trial_table(self.curriculum, 2, stimuli)[:n_trials]
        return {"trials": trials, "curricula": curricula.to_table(taught)}

    @double_precision()
    def generalize(self, curriculum: Any, stimuli: Any = TESTS, **values: float) -> xr.DataArray:
        """The probability of each answer, by `phase`, `stimulus` and `answer`.

        Args:
            curriculum: One of the paper's names, or a list of phases, each a list of
                (stripes, spots, segments, result).
            stimuli: A list of (stripes, spots, segments); by default the paper's eight.
            values: Parameters. By default there is no lapse, and the others are at the centres
                of their priors.
        """
        taught, priors = curricula.checked(curriculum), self.priors()
        tests = curricula.whole_rows(stimuli, FEATURES, "stimuli")
        for name, value in values.items():
            if name not in priors:
                raise unknown("parameter", name, priors)
            if not (low := priors[name].low) <= value <= (high := priors[name].high):
                raise InputError(f"{name}={value} is not valid: give {low:g} to {high:g}.")
        params = {name: prior.centre for name, prior in priors.items()}
        params |= {"lapse": 0.0, "blank_egg": 0.0} | values
        trials = trial_table("given", len(taught), tests).assign(participant="")
        prepared = self.prepare(trials, {"curricula": curricula.to_table({"given": taught})})
        arrays = {name: a.value if isinstance(a, Shared) else a for name, a in prepared.items()}
        nothing = np.zeros(len(trials), int)
        arrays |= {"response": nothing, "answered": nothing > 0, "real": nothing == 0}
        found = _probabilities(self, {n: np.float64(v) for n, v in params.items()}, arrays)
        coords = {name: ("stimulus", own) for name, own in zip(FEATURES, tests.T, strict=True)}
        return xr.DataArray(
            np.asarray(found).T.reshape(len(taught), len(tests), -1),
            {"phase": np.arange(len(taught)) + 1, "answer": np.arange(self.longest + 1), **coords},
            ("phase", "stimulus", "answer"),
            "probability",
        )


class _Answers(CategoricalProbs):
    """The categories are numbers, so they have a mean."""

    def __init__(self, probs: Array) -> None:
        super().__init__(probs, validate_args=False)

    @property
    def mean(self) -> Array:
        return self.probs @ jnp.arange(self.probs.shape[-1])


@eqx.filter_jit
def _probabilities(model: ConceptModel, params: Any, prepared: Prepared) -> Array:
    distribution = model.predict(params, prepared, jax.random.key(0))
    answers = jnp.arange(model.longest + 1)[:, None] + 0 * prepared["response"]
    return jnp.exp(jax.vmap(distribution.log_prob)(answers))


def trial_table(curriculum: str, phases: int, stimuli: Any) -> pd.DataFrame:
    """The same stimuli after each phase."""
    numbers = pd.DataFrame({"curriculum": curriculum, "phase": np.arange(phases) + 1})
    return numbers.merge(pd.DataFrame(stimuli, columns=list(FEATURES)), how="cross")


def stimulus_arrays(trials: pd.DataFrame) -> dict[str, Any]:
    """What `guessing` reads."""
    blank = (trials["stripes"] == 0) & (trials["spots"] == 0)
    return {"segments": trials["segments"].to_numpy(int), "blank": blank.to_numpy()}


def gathered(parts: list[tuple[Any, dict[str, np.ndarray]]], size: int) -> dict[str, np.ndarray]:
    """Arrays of `size` rows from parts (positions, arrays), with zeros where a part is narrower."""
    whole = {}
    for name, first in parts[0][1].items():
        shape = np.max([arrays[name].shape[1:] for _, arrays in parts], axis=0)
        whole[name] = np.zeros((size, *shape.astype(int)), first.dtype)
        for rows, arrays in parts:
            whole[name][rows, *map(slice, arrays[name].shape[1:])] = arrays[name]
    return whole


def _positions(values: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    return ((value, rows[values[rows] == value]) for value in np.unique(values[rows]).tolist())
