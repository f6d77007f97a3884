"""The Model contract: an account of one participant's responses."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.errors import InputError
from bnp.io.schema import Schema
from bnp.settings import Configurable

Params = Mapping[str, Array]
Prepared = Mapping[str, Any]
Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Shared:
    """Marks an entry of `prepare` that has no row for each trial: everyone gets all of it."""

    value: Any


@dataclass(frozen=True)
class Note:
    """An entry of `prepare` that tells the user what was assumed about their table."""

    text: str


class Held(NamedTuple):
    """The value at which a parameter is held, and why the data cannot estimate it."""

    value: float
    reason: str


class Model(Configurable):
    """Subclass this, give `schema`, `priors` and `predict`, and add settings as fields.

    Likelihood, simulation and fitting all derive from `predict`. The class's docstring is what
    `bnp list NAME` shows.

    Attributes:
        citation: The source of the model.
        meanings: A few words on each parameter.
        varies_by: For a parameter with one value for each level of a label column, that column.
            `predict` then gets the parameter as an array with one value a trial.
        by_trial: Other parameters that `predict` can take with one value a trial.
        without_gradient: Parameters in which the likelihood has no useful gradient.
    """

    citation: ClassVar[str] = ""
    meanings: ClassVar[Mapping[str, str]] = {}
    varies_by: ClassVar[Mapping[str, str]] = {}
    by_trial: ClassVar[tuple[str, ...]] = ()
    without_gradient: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The columns and side tables that the model reads. A class attribute will do."""

    @abstractmethod
    def priors(self) -> dict[str, Distribution]:
        """A scalar, continuous prior for each parameter. Its support gives the bounds."""

    def fixed(self) -> dict[str, float]:
        """Parameters that are held at a value unless the user frees them."""
        return {}

    def estimator(self) -> str:
        """How cross-validation fits a fold, unless the user says: `map` or `mle`."""
        return "map"

    def lasting(self) -> tuple[str, ...]:
        """Parameters that act on later trials too, as a learning rate does; by default all of a
        sequential model's. They can vary within a participant only if they are `by_trial`."""
        return tuple(self.priors()) if self.schema.sequential else ()

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        """Compute, once and on the host, all that no parameter changes.

        `trials` holds everyone's rows, so that work on a stimulus is done once. Return arrays
        with one row for each row of `trials`, and anything else wrapped in `Shared`. By
        default these are the numeric columns.
        """
        return {
            str(name): column.to_numpy() for name, column in trials.select_dtypes("number").items()
        }

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        """Parameters that these trials say nothing about. `prepared` is NumPy, with no padding."""
        return {}

    @abstractmethod
    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        """One participant's response distribution, with a batch entry for each scored unit.

        Pure JAX. `prepared` holds that person's rows of `prepare`, padded with copies of the
        last, and three more arrays: `real` (not padding), `answered` (real, with a response)
        and `response` (a placeholder where not answered). With `schema.unit` the arrays have
        the shape (unit, point), and a distribution over whole units must itself leave out the
        points that are not answered. `key` stays the same throughout a fit.
        """

    def sample(self, params: Params, prepared: Prepared, key: Array, draw: Array) -> Array:
        """Simulated responses: `key` is that of `predict`, and `draw` picks the responses."""
        distribution, shape = self.predict(params, prepared, key), prepared["real"].shape
        batch = shape[: len(shape) - distribution.event_dim]
        whole = distribution if distribution.batch_shape == batch else distribution.expand(batch)
        return whole.sample(draw)

    def expected(self, distribution: Distribution) -> Array:
        """The point prediction that is set beside each response."""
        return distribution.mean

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """A default experiment for one person: `trials` without responses, and side tables."""
        raise InputError("This model has no design of its own. Give one with --design FILE.")

    def set_up(
        self, trials: pd.DataFrame, tables: Tables, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, Tables]:
        """A design with all that simulation needs, such as an environment that answers choices."""
        return trials, tables

    def record(self, trials: pd.DataFrame, tables: Tables) -> pd.DataFrame:
        """Trials that have their simulated responses, as an experiment would have saved them."""
        return trials


class StagedModel(Model):
    """A model whose time goes to beliefs that only a few of its parameters change.

    A fit then reuses beliefs among values of the other parameters, and lets each evaluation serve
    every fold. Each row is scored alone. The beliefs' parameters are those that `lasting` names.
    They can vary within a participant, but not within one value of `prepared["episode"]`.
    """

    @abstractmethod
    def believe(self, params: Params, prepared: Prepared) -> Any:
        """What is known before each trial, as a pytree. It may read only `lasting` parameters."""

    @abstractmethod
    def decide(self, params: Params, beliefs: Any, prepared: Prepared) -> Distribution:
        """The responses, given beliefs. A parameter is a number, or has a value for each trial."""

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        return self.decide(params, self.believe(params, prepared), prepared)


class ProfiledModel(Model):
    """A model whose likelihood jumps in the parameters `without_gradient`, and that can give the
    best values of all the others in closed form. A fit then searches a grid over the former,
    whose priors must be bounded. No parameter may vary by a column.
    """

    @property
    def scan_points(self) -> int:
        """About how many points that grid has."""
        return 512

    @abstractmethod
    def profile(
        self, values: Mapping[str, np.ndarray], people: Any
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """`values` with each NaN at its likeliest value, and the log likelihood at each point.

        Host code. `values` has an array of points for each parameter, and `people` is what
        `predict` receives with a leading axis for the participants who share them.
        """

    def knowing(self, values: Mapping[str, float], people: Any) -> Any:
        """`people`, with anything that spares `predict` work once the grid has given `values`."""
        return people
