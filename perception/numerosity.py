"""How many dots are there? A power law, and an observer for whom structure hides number."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.counts import REFERENCE, LogNormalCount, RoundedCount
from bnp.fitting.display_model import SCHULZ_2017, DisplayModel
from bnp.fitting.model import Held, Model, Params, Prepared, Tables
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.gp.displays import DISPLAYS
from bnp.gp.observer import LEAST_NOISE, describe
from bnp.gp.patterns import GRID, display_table, mixed_patterns
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.settings import setting

_COLUMNS = (
    Column("n_dots", "the number of dots shown", "integer", positive=True),
    Column("duration", "the viewing time, in any unit", required=False, positive=True),
)
_RESPONSE = Column("response", "the estimate", "integer", minimum=0, maximum=1e12)
# With less spread than this, even w = 1 would move estimates by under 3%.
_LEAST_COMPRESSION_SD = 0.03


class PowerLaw(Model):
    """Estimates of number that grow as a power of the true number and of viewing time.

    The median estimate of N dots is 30 × gain × (N / 30)^exponent × (T / T₀)^duration_exponent,
    where T₀ is the geometric mean of the person's viewing times.
    """

    rule: Literal["rounding", "log-normal"] = setting(
        "rounding", "heavy-tailed noise with rounding to fives and tens, or plain log-normal noise"
    )

    citation: ClassVar[str] = "The classic power law of numerosity; the response rule is ours."
    meanings: ClassVar[dict[str, str]] = {
        "gain": "the median estimate of 30 dots, over 30",
        "exponent": "how estimates grow with number",
        "duration_exponent": "how estimates grow with viewing time",
        "noise": "the scale of errors in the log estimate",
        "rounding": "the probability that an estimate of 30 is rounded",
        "tens": "the probability that it is then rounded to tens, not fives",
        "growth": "how the odds of both grow with the estimate",
        "w": "the share of a display's compression that is lost from its number",
    }

    @property
    def schema(self) -> Schema:
        return Schema(_COLUMNS, _RESPONSE)

    def priors(self) -> dict[str, Distribution]:
        priors = {
            "gain": BoundedLogNormal(0.85, 0.3, 0.05, 10.0),
            "exponent": BoundedNormal(0.8, 0.2, 0.0, 2.0),
            "duration_exponent": BoundedNormal(0.05, 0.08, -1.0, 1.0),
            "noise": BoundedLogNormal(0.18, 0.4, 0.01, 2.0),
        }
        if self.rule == "rounding":
            priors |= {
                "rounding": BoundedNormal(0.6, 0.3, 0.001, 0.999),
                "tens": BoundedNormal(0.3, 0.3, 0.001, 0.999),
                "growth": BoundedNormal(1.5, 1.2, 0.0, 8.0),
            }
        return priors

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        time = np.log(trials.get("duration", pd.Series(1.0, trials.index)))
        time -= time.groupby(trials["participant"]).transform("mean")
        return {"log_number": np.log(trials["n_dots"] / REFERENCE), "log_time": time}

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        answered, held = prepared["answered"], {}
        if np.ptp(prepared["log_time"][answered]) < 1e-9:
            held["duration_exponent"] = Held(0.0, "duration is absent or does not vary")
        if np.ptp(prepared["log_number"][answered]) == 0:
            held["exponent"] = Held(1.0, "n_dots does not vary")
        return held

    def _log_effective_number(self, params: Params, prepared: Prepared) -> Array:
        return prepared["log_number"]

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        growth = params["exponent"] * self._log_effective_number(params, prepared)
        growth += params["duration_exponent"] * prepared["log_time"]
        median = REFERENCE * params["gain"] * jnp.exp(growth)
        if self.rule == "log-normal":
            return LogNormalCount(median, params["noise"])
        return RoundedCount(
            median, *(params[name] for name in ("noise", "rounding", "tens", "growth"))
        )

    def expected(self, distribution: Distribution) -> Array:
        return distribution.median

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """From 10 to 100 dots, evenly on a log scale, shown for 0.1 to 3 s."""
        n_dots = np.rint(10 ** rng.uniform(1, 2, n_trials)).astype(int)
        return {
            "trials": pd.DataFrame(
                {"n_dots": n_dots, "duration": rng.choice([0.1, 0.3, 1, 3], n_trials)}
            )
        }


class Numerosity(PowerLaw, DisplayModel):
    """Estimates of number from an observer for whom dots on a simple curve count for less.

    The effective number is N × (1 − w × compression), where compression is the share of a
    display's code length that the function prior saves. It takes the place of N in
    numerosity-power-law, so w = 0 is that model.
    """

    observer_noise: float = setting(
        0.5, "the SD of the observer's noise on heights", ge=LEAST_NOISE, le=10
    )

    citation: ClassVar[str] = f"The model is ours. The effect is that of {SCHULZ_2017}"

    @property
    def schema(self) -> Schema:
        display = Column(
            "display", "the display shown", "label", required=False, refers_to="displays"
        )
        return Schema((*_COLUMNS, display), _RESPONSE, (replace(DISPLAYS, required=False),))

    def priors(self) -> dict[str, Distribution]:
        return super().priors() | {"w": BoundedNormal(0.4, 0.4, 0.0, 1.0)}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        compression = np.zeros(len(trials))
        if "displays" in tables:
            viewer = self.viewer(tables)
            shown = viewer.displays.find(trials["display"])
            refuse_rows(
                trials["n_dots"] != np.array([len(y) for y in viewer.displays.y])[shown],
                "n_dots",
                "this is not the number of dots that the displays table gives this display.",
            )
            distinct, position = np.unique(shown, return_inverse=True)
            lengths = describe(viewer, distinct, self.observer_noise)
            compression = lengths["compression"].to_numpy()[position]
        return super().prepare(trials, tables) | {"compression": compression}

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        held = super().unidentified(prepared)
        compression, number = (
            prepared[name][prepared["answered"]] for name in ("compression", "log_number")
        )
        # What number alone predicts of compression is absorbed by the gain and the exponent.
        trend = np.column_stack([np.ones(len(number)), number])
        if (
            np.std(compression - trend @ np.linalg.lstsq(trend, compression)[0])
            < _LEAST_COMPRESSION_SD
        ):
            held["w"] = Held(0.0, "there are no displays, or their compression hardly varies")
        return held

    def _log_effective_number(self, params: Params, prepared: Prepared) -> Array:
        return prepared["log_number"] + jnp.log1p(-params["w"] * prepared["compression"])

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Those numbers and times, with the dots on a pattern or, in a third, scattered."""
        trials = super().design(n_trials, rng)["trials"]
        displays = {}
        for trial, pattern in enumerate(mixed_patterns(n_trials, rng)):
            x, scattered = rng.uniform(size=(2, trials["n_dots"][trial]))
            displays[f"d{trial + 1}"] = (x, np.interp(x, GRID, pattern) if trial % 3 else scattered)
        return {
            "trials": trials.assign(display=list(displays)),
            "displays": display_table(displays),
        }
