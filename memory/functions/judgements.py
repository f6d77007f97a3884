"""Ratings of predictability, and forced choices between completions.

Both come from letting the learner predict dots one by one, which every learner can do.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.stats import norm
from jaxtyping import Array
from numpyro.distributions import CategoricalProbs, Distribution, constraints

from bnp.errors import InputError
from bnp.fitting.model import Params, Prepared, Tables
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.fitting.responses import LAPSE_PRIOR, with_lapse
from bnp.gp.patterns import display_table
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.settings import setting
from memory.functions.episodes import Axis, Belief, Episode
from memory.functions.noise import NOISE_PRIORS, RESOLUTION
from memory.functions.task import DISPLAY, Dots, FunctionModel, practice_displays, practice_dots

_OPTIONS = Column(
    "option", "the id of each completion's own dots", "label", refers_to="displays", numbered=True
)


def _once(episode: Episode) -> Any:
    """Which questions are not padding."""
    return episode.seen > jnp.r_[-1, episode.seen[:-1]]


def rating_episode(x: np.ndarray, y: np.ndarray) -> Episode:
    """The dots in an order that spreads them evenly, with the second half predicted in turn."""
    order = np.argsort(x, kind="stable")[np.argsort(np.arange(len(x)) * 0.618034 % 1)]
    return Episode.one_by_one(x[order], y[order], len(x) // 2)._replace(shown=len(x))


def predictability(belief: Belief, episode: Episode) -> Array:
    """−log(RMS error / 0.1) in a `rating_episode`, so 0 for errors of a tenth of the range."""
    errors, counted = belief.mean - episode.y[episode.seen], _once(episode)
    return -0.5 * jnp.log((counted @ errors**2 / counted.sum() + RESOLUTION**2) / 0.1**2)


class _Slider(Distribution):
    """A normal response, of which all that falls beyond an end of the scale is put at that end."""

    support = constraints.real
    pytree_data_fields = ("centre", "sd")
    pytree_aux_fields = ("ends",)

    def __init__(self, centre: Array, sd: Array, ends: tuple[float, float]) -> None:
        self.centre, self.sd, self.ends = centre, sd, ends
        super().__init__(centre.shape, validate_args=False)

    @property
    def mean(self) -> Array:
        def beyond(end: float) -> Array:
            z = (self.centre - end) / self.sd
            return self.sd * (z * norm.cdf(z) + norm.pdf(z))

        return self.ends[0] + beyond(self.ends[0]) - beyond(self.ends[1])

    def log_prob(self, value: Array) -> Array:
        z, low, high = (value - self.centre) / self.sd, value <= self.ends[0], value >= self.ends[1]
        at_end = norm.logcdf(jnp.where(low, z, -z))
        return jnp.where(low | high, at_end, norm.logpdf(z) - jnp.log(self.sd))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        errors = self.sd * jax.random.normal(key, sample_shape + self.batch_shape)
        return jnp.clip(self.centre + errors, *self.ends)


class FunctionRating(FunctionModel):
    """A person rates how well they could predict a new point of a display.

    The learner sees half of the dots and predicts the rest one by one. With z = −log(RMS error /
    0.1), the rating is normal about logistic(bias + gain × z) of the way along the scale, and
    stops at its ends.
    """

    rating_range: tuple[float, float] = setting((0.0, 100.0), "the ends of the scale, LOW,HIGH")

    meanings: ClassVar[dict[str, str]] = FunctionModel.meanings | {
        "bias": "the log odds of the rating for errors of a tenth of y's range",
        "gain": "how fast ratings rise as the log error falls",
    }

    def __check_init__(self) -> None:
        Axis.of("rating", self.rating_range, [])

    @property
    def schema(self) -> Schema:
        return self.on_displays((DISPLAY,), Column("response", "higher is more predictable"))

    def response_priors(self) -> dict[str, Distribution]:
        return {
            "bias": BoundedNormal(0.0, 1.0, -10.0, 10.0),
            "gain": BoundedNormal(1.0, 1.0, -10.0, 10.0),
            "noise": BoundedLogNormal(0.12, 0.7, 0.002, 2.0),
        }

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        if "response" in trials:
            low, high = self.rating_range
            outside = (trials["response"] < low) | (trials["response"] > high)
            mend = f"this is outside the scale, {low:g} to {high:g}. Set rating_range=LOW,HIGH."
            refuse_rows(outside, "response", mend)
            top, enough = trials["response"].max(), trials["response"].count() >= 5
            if enough and (low, high) == (0, 100) and top <= 10:
                raise InputError(
                    f"No rating is above {top:g}, so the scale can hardly run from 0 to 100. Set "
                    "rating_range=LOW,HIGH."
                )
        dots, (shown, names) = self.dots(tables)[0], pd.factorize(trials["display"])
        studied, index = self.studied([rating_episode(*dots[name]) for name in names])
        return studied | {"episode": index[shown, None]}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        ease = self.read(params, prepared, prepared["episode"], predictability)[:, 0]
        scale = Axis.of("rating", self.rating_range, [])
        centre = scale.from_unit(jax.nn.sigmoid(params["bias"] + params["gain"] * ease))
        return _Slider(centre, scale.span * params["noise"], self.rating_range)

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Displays of 16 dots, from nearly noiseless to noisy."""
        displays = practice_displays(np.linspace(0, 1, 16), rng)
        shown = np.resize(displays["display"].unique(), n_trials)
        return {"trials": pd.DataFrame({"display": shown}), "displays": displays}


def choice_episode(shown: tuple[np.ndarray, ...], option: tuple[np.ndarray, ...]) -> Episode:
    """The dots that were shown, and then an option's, each of which is predicted in turn."""
    x, y = map(np.concatenate, zip(shown, option, strict=True))
    return Episode.one_by_one(x, y, len(shown[0]))._replace(shown=len(shown[0]))


def plausibility(belief: Belief, episode: Episode, tolerance: Any = 0.0) -> Array:
    """log p(the option's dots | those shown), in a `choice_episode`."""
    return _once(episode) @ belief.log_density(episode.y[episode.seen], tolerance)


class _Numbered(CategoricalProbs):
    """A choice among options that are numbered from 1."""

    @property
    def mean(self) -> Array:
        return self.probs @ jnp.arange(1, self.probs.shape[-1] + 1)

    def log_prob(self, value: Array) -> Array:
        return super().log_prob(jnp.maximum(value - 1, 0))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return super().sample(key, sample_shape) + 1


class FunctionChoice(FunctionModel):
    """A person sees some dots and chooses among ways to complete them.

    The learner predicts each option's dots one by one, which for a Bayesian learner gives the
    option's posterior predictive density p. It chooses in proportion to p^sensitivity, except on
    a lapse. A learner with no uncertainty of its own allows normal errors of SD `tolerance`.
    """

    meanings: ClassVar[dict[str, str]] = FunctionModel.meanings | {
        "sensitivity": "the power of an option's density: 1 is probability matching",
        "lapse": "the share of trials answered at random",
        "tolerance": "the SD that it allows about its predictions, as a share of y's range",
    }

    @property
    def schema(self) -> Schema:
        response = Column("response", "the number of the option chosen", "integer", minimum=1)
        return self.on_displays((DISPLAY, _OPTIONS), response)

    def response_priors(self) -> dict[str, Distribution]:
        priors = {"sensitivity": BoundedLogNormal(0.2, 1.2, 1e-4, 50.0), "lapse": LAPSE_PRIOR}
        return priors | ({} if self.mind.uncertain else {"tolerance": NOISE_PRIORS["noise"]})

    def fixed(self) -> dict[str, float]:
        # With one prediction a point, tolerance and sensitivity only scale the same error.
        return super().fixed() if self.mind.uncertain else {"tolerance": 0.1}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        columns = _OPTIONS.members(trials.columns)
        if len(columns) < 2 or columns[0] != "option_1":
            raise InputError(
                "A choice needs the columns option_1, option_2 and so on, with no gap."
            )
        if "response" in trials:
            problem = f"there are only {len(columns)} options."
            refuse_rows(trials["response"] > len(columns), "response", problem)
        dots = self.dots(tables)[0]
        sizes = trials[columns].map(lambda name: len(dots[name][0]))
        for column in columns[1:]:
            problem = "options must have equally many dots, or their densities cannot be compared."
            refuse_rows(sizes[column] != sizes[columns[0]], column, problem)
        pairs = [trials["display"].to_numpy().repeat(len(columns)), np.ravel(trials[columns])]
        which, distinct = pd.MultiIndex.from_arrays(pairs).factorize()
        studied, index = self.studied([choice_episode(dots[a], dots[b]) for a, b in distinct])
        return studied | {"episode": index[which].reshape(len(trials), -1)}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        def score(belief: Belief, episode: Episode) -> Array:
            return plausibility(belief, episode, params.get("tolerance", 0.0))

        scores = params["sensitivity"] * self.read(params, prepared, prepared["episode"], score)
        chances = with_lapse(jax.nn.softmax(scores), params["lapse"], scores.shape[1])
        return _Numbered(chances, validate_args=False)

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Six patterns, each with its true ending, a level one, and one that runs straight on."""
        displays: Dots = {}
        rows = []
        for number in range(1, 7):
            x, y = practice_dots(np.linspace(0, 1, 16), 0.04, rng)
            onward = np.clip(y[11] + (y[11] - y[9]) / 2 * np.arange(1, 5), 0, 1)
            endings = {"true": y[12:], "level": np.full(4, y[11]), "straight": onward}
            options = {f"d{number}-{name}": (x[12:], end) for name, end in endings.items()}
            displays |= {f"d{number}": (x[:12], y[:12]), **options}
            rows.append([f"d{number}", *rng.permutation(list(options))])
        names = ["display", "option_1", "option_2", "option_3"]
        trials = pd.DataFrame(np.resize(rows, (n_trials, len(names))), columns=names)
        return {"trials": trials, "displays": display_table(displays)}
