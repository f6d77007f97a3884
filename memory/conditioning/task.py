"""What models of conditioning share: their columns, their response rule and their designs."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Array

from bnp.errors import InputError, NumericalError, unknown
from bnp.fitting.model import Model, Params, Prepared, Tables
from bnp.fitting.priors import BoundedLogNormal
from bnp.io.schema import Column, Schema
from bnp.runtime import double_precision, padded_size, seed_for
from bnp.settings import setting
from memory.conditioning.schedule import HOURS_A_TRIAL, check_cue_names, cues_of, parse_schedule

GAIN = BoundedLogNormal(1.0, 1.0, 1e-4, 1e4)
NOISE = BoundedLogNormal(0.15, 1.0, 1e-4, 1e4)
RESPONSE_MEANINGS = {
    "gain": "the response to an outcome that is certain, above the baseline",
    "noise": "the SD of the response",
    "baseline": "the response when no outcome is expected",
}
_OUTCOME = "empty on a test trial, from which nothing is learned"
_FEWEST_CUES = 4
_UNNAMED_CUE = (
    r"(CS|[A-Z])\d*|(?i:tone|light|context)\w*",
    "looks like a cue, but by default only A and B are. Name them all, as in --set cues=A,B,C.",
)


class ConditioningModel(Model):
    """A learner whose response is N(baseline + gain × V, noise²), where V is its expectation.

    A subclass gives `learning_priors`, `typical` and `expectations`.

    Attributes:
        typical: The value of each learning parameter that `expect` takes by default.
        held: The learning parameters that a fit holds at those values unless they are freed.
    """

    cues: tuple[str, ...] = setting(
        (), "the cue and context columns, each 0 or 1; by default the schedule's, or A and B"
    )
    schedule: str = setting(
        "", "all the trials to simulate, such as '10 A+, 10 B+ | 10 AB+ | B?'; else a random design"
    )

    typical: ClassVar[dict[str, float]] = {}
    held: ClassVar[tuple[str, ...]] = ()
    own_columns: ClassVar[tuple[Column, ...]] = (
        Column("outcome", f"its size, or 0 for none; {_OUTCOME}", may_be_empty=True),
    )

    def __check_init__(self) -> None:
        check_cue_names(self.cues, "The setting cues")
        for cue in cues_of(parse_schedule(self.schedule)) if self.schedule else ():
            if cue not in self.cue_names:
                raise InputError(
                    f"The schedule has the cue {cue!r}, but the setting cues lacks it."
                )

    @property
    def cue_names(self) -> list[str]:
        """The cue columns."""
        if self.cues or not self.schedule:
            return list(self.cues or ("A", "B"))
        return cues_of(parse_schedule(self.schedule))

    @property
    def schema(self) -> Schema:
        about = "a cue or context; name yours with --set cues=tone,context"
        cues = [Column.binary(cue, about, ("absent",), ("present",)) for cue in self.cue_names]
        response = Column("response", "the conditioned response, which rises with expectation")
        stray = None if self.cues or self.schedule else _UNNAMED_CUE
        return Schema((*cues, *self.own_columns), response, sequential=True, stray=stray)

    @abstractmethod
    def learning_priors(self) -> dict[str, dist.Distribution]:
        """The priors of the parameters that `expectations` reads."""

    @abstractmethod
    def expectations(self, params: Params, prepared: Prepared, key: Array) -> Array:
        """V on each trial, before its outcome; pure JAX. A cue column of NaN is padding."""

    def priors(self) -> dict[str, dist.Distribution]:
        response = {"gain": GAIN, "noise": NOISE, "baseline": dist.StudentT(2.0, 0.0, 0.5)}
        return self.learning_priors() | response

    def fixed(self) -> dict[str, float]:
        return {name: self.typical[name] for name in self.held} | {"baseline": 0.0}

    def lasting(self) -> tuple[str, ...]:
        return tuple(self.learning_priors())

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        return self._arrays(trials, self.cue_names)

    def predict(self, params: Params, prepared: Prepared, key: Array) -> dist.Distribution:
        known = "expectation" in prepared
        expected = prepared["expectation"] if known else self.expectations(params, prepared, key)
        mean = params["baseline"] + params["gain"] * expected
        return dist.Normal(mean, params["noise"], validate_args=False)

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """The schedule. Without one, four daily sessions of single cues and some compounds, in
        which the outcome follows the first cue on the first and third days only."""
        cues = self.cue_names
        if self.schedule:
            trials = parse_schedule(self.schedule)
            return {"trials": trials.assign(**{cue: 0 for cue in cues if cue not in trials})}
        shown = np.eye(len(cues), dtype=bool)[rng.integers(len(cues), size=n_trials)]
        shown |= rng.uniform(size=shown.shape) < 0.2
        order = np.arange(n_trials)
        day = 4 * order // n_trials
        trials = pd.DataFrame(shown.astype(int), columns=cues)
        outcome = (shown[:, 0] & (day % 2 == 0)).astype(int)
        return {"trials": trials.assign(outcome=outcome, time=25 * day + HOURS_A_TRIAL * order)}

    @double_precision()
    def expect(
        self, schedule: str, *, only_tests: bool = False, seed: int = 0, **parameters: float
    ) -> pd.DataFrame:
        """A schedule's trials, with the learner's `expectation` of the outcome on each.

        Args:
            schedule: Such as "10 A+, 10 B+ | 10 AB+ | B?"; see `parse_schedule`.
            only_tests: Return the `?` trials alone, which saves a sampler most of its work.
            seed: For a learner that samples.
            parameters: Learning parameters, in place of the `typical` ones.
        """
        trials, priors = parse_schedule(schedule), self.learning_priors()
        for name, value in parameters.items():
            if name not in priors:
                raise unknown("learning parameter", name, priors)
            low, high = priors[name].support.lower_bound, priors[name].support.upper_bound
            if not low <= value <= high:
                raise InputError(f"{name}={value} is not valid: give {low:g} to {high:g}.")
        wanted = trials["outcome"].isna().to_numpy() | (not only_tests)
        found = self._expect(trials, wanted, self.typical | parameters, seed)
        result = trials.assign(**found)[wanted]
        if not np.isfinite(result["expectation"]).all():
            raise NumericalError(f"With these parameters, learning diverges on {schedule!r}.")
        return result

    def _expect(
        self, trials: pd.DataFrame, wanted: np.ndarray, params: Mapping[str, float], seed: int
    ) -> dict[str, np.ndarray]:
        # Padded, so that most schedules share one program.
        arrays, n = self._arrays(trials, cues_of(trials)), len(trials)
        spare = max(_FEWEST_CUES - arrays["cues"].shape[1], 0)
        arrays["cues"] = np.pad(arrays["cues"], ((0, 0), (0, spare)), constant_values=np.nan)
        rows = np.minimum(np.arange(padded_size(n, 64)), n - 1)
        arrays = {name: column[rows] for name, column in arrays.items()}
        arrays["outcome"][n:] = np.nan
        values = {name: np.asarray(value, float) for name, value in params.items()}
        return {"expectation": np.asarray(_expectations(self, values, arrays, seed_for(seed)))[:n]}

    def _arrays(self, trials: pd.DataFrame, cues: list[str]) -> dict[str, np.ndarray]:
        own = {column.name: trials[column.name].to_numpy(float) for column in self.own_columns}
        return own | {"cues": trials[cues].to_numpy(float)}


def binary_outcome() -> Column:
    """The outcome column of a model for which an outcome has no size."""
    about = f"1 if it occurred and 0 if not; {_OUTCOME}"
    return Column("outcome", about, "integer", may_be_empty=True, minimum=0, maximum=1)


@eqx.filter_jit
def _expectations(model: ConditioningModel, params: Any, arrays: Prepared, seed: Any) -> Array:
    return model.expectations(params, arrays, jax.random.wrap_key_data(seed, impl="threefry2x32"))
