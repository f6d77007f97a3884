"""Change detection with a memory whose precision falls with the number of items."""

from typing import Any, ClassVar, Literal

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Held, Model, Params, Prepared, Shared, Tables
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.fitting.responses import LAPSE, LAPSE_MEANING, LAPSE_PRIOR, yes_or_no
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.settings import setting
from perception.change_columns import RESPONSE, SET_SIZE
from perception.precision_observer import MAX_SET_SIZE, change_probability

_DELTA = Column("delta", "the size of the change, and 0 where there was none")
_PERIODS = {180: 180.0, 360: 360.0, "pi": np.pi, "2pi": 2 * np.pi}
_ROUNDING = 1.02  # Lets π/2 be written as 1.6.

# The observer is computed at these changes, and trials are interpolated between them.
_STEPS = 360
_CHANGES = np.linspace(0, np.pi, _STEPS + 1)


class Precision(Model):
    """Change detection in which every item is remembered, each with limited precision.

    Each item of both displays is measured with von Mises noise. Its mean precision (Fisher
    information) is J = precision · N^(−power) at set size N; it is the same for every item, or
    varies as a gamma distribution with the given scale. The observer knows each measurement's
    precision, averages the items' likelihood ratios of a change, and answers "change" when the
    log of that average exceeds the criterion. At most one item changes, and the test shows all.
    """

    variant: Literal["variable", "equal"] = setting(
        "variable", "whether precision varies between items and trials"
    )
    period: Literal[180, 360, "pi", "2pi"] = setting(
        180, "a full turn in the unit of delta: 180 or pi for orientation, 360 or 2pi for colour"
    )

    schema: ClassVar = Schema((SET_SIZE, _DELTA), RESPONSE)
    citation = "Keshvari, van den Berg & Ma (2013), PLoS Computational Biology 9, e1002927."
    meanings: ClassVar = {
        "precision": "mean precision at set size 1, with a full turn counted as 2π",
        "power": "how fast precision falls with set size; at 1 a fixed total is shared out",
        "scale": "the variance of precision divided by its mean (variable precision only)",
        "criterion": 'the log likelihood ratio needed to answer "change"; 0 suits even odds',
        "lapse": LAPSE_MEANING,
    }

    def priors(self) -> dict[str, Distribution]:
        variability = {"scale": BoundedLogNormal(15.0, 1.0, 0.1, 300.0)}
        return {
            "precision": BoundedLogNormal(30.0, 0.8, 0.5, 300.0),
            "power": BoundedNormal(1.0, 0.4, 0.0, 3.0),
            **(variability if self.variant == "variable" else {}),
            "criterion": BoundedNormal(0.0, 0.3, -3.0, 3.0),
            "lapse": LAPSE_PRIOR,
        }

    def fixed(self) -> dict[str, float]:
        return {"lapse": LAPSE}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        refuse_rows(
            trials["set_size"] > MAX_SET_SIZE,
            "set_size",
            f"this model takes at most {MAX_SET_SIZE} items.",
        )
        set_sizes, size_index = np.unique(trials["set_size"].to_numpy(int), return_inverse=True)
        steps = _STEPS * self._share_of_half_turn(trials["delta"])
        step_below = np.minimum(steps.astype(int), _STEPS - 1)
        return {
            "set_sizes": Shared(set_sizes),
            "size_index": size_index,
            "step_below": step_below,
            "beyond_step": steps - step_below,
        }

    def _share_of_half_turn(self, delta: pd.Series) -> np.ndarray:
        size, half_turn = delta.abs(), _PERIODS[self.period] / 2
        refuse_rows(
            size > half_turn * _ROUNDING,
            "delta",
            f"with period={self.period} no change is larger than {half_turn:.4g}. Use --set "
            "period=180 or 360 for degrees, or pi or 2pi for radians, and measure each change "
            "the short way round.",
        )
        if self.period in (180, 360) and size.max() <= np.pi * _ROUNDING:
            refuse_rows(
                size > 0,
                "delta",
                f"no change is larger than {size.max():.3g}, which looks like radians, but "
                f"period={self.period} means degrees. Use --set period=pi or 2pi. If these are "
                "degrees, convert them to radians first.",
            )
        return np.minimum(size.to_numpy() / half_turn, 1)

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        if len(np.unique(prepared["size_index"][prepared["answered"]])) > 1:
            return {}
        return {"power": Held(0.0, "there is one set size, so precision is that at this size")}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        def curve(set_size: Array) -> Array:
            mean = params["precision"] * set_size ** -params["power"]
            return change_probability(
                _CHANGES, set_size, mean, params["criterion"], params.get("scale")
            )

        curves = jax.vmap(curve)(prepared["set_sizes"])
        size, step = prepared["size_index"], prepared["step_below"]
        below, above = curves[size, step], curves[size, step + 1]
        return yes_or_no(below + prepared["beyond_step"] * (above - below), params["lapse"])

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Set sizes 2, 4, 6 and 8, with a change of uniform size on half of the trials of each."""
        cell = rng.permutation(n_trials)
        # The sizes are evenly spaced, so that even a short design reaches the largest change.
        size = 1 - rng.permutation(n_trials // 2) / max(n_trials // 2, 1)
        delta = np.zeros(n_trials)
        delta[cell % 2 == 1] = size * _PERIODS[self.period] / 2
        return {"trials": pd.DataFrame({"set_size": 2 + 2 * (cell // 2 % 4), "delta": delta})}
