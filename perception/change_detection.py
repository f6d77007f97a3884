"""Did the dots change? Two observers that see a display as samples of a function."""

from typing import Any, ClassVar, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.criterion import CRITERION_PRIOR, NoiseGrid, exceeds_criterion
from bnp.fitting.display_model import SCHULZ_2017, DisplayModel
from bnp.fitting.model import Params, Prepared, Tables
from bnp.fitting.priors import BoundedLogNormal
from bnp.fitting.responses import LAPSE, LAPSE_MEANING, LAPSE_PRIOR, yes_or_no
from bnp.gp.displays import DISPLAYS
from bnp.gp.observer import LEAST_NOISE, Observer
from bnp.gp.patterns import display_table, dots_on, mixed_patterns, with_swaps
from bnp.io.schema import Column, Schema
from bnp.settings import setting
from perception.change_columns import RESPONSE

_NOISES = NoiseGrid(LEAST_NOISE, 4.0, 10)
_PAIRS_AT_ONCE = 2048
_QUANTILES = 32


class ChangeDetection(DisplayModel):
    """Reports of a change between two dot displays, by an observer who sees noisy copies.

    The same-function observer weighs two independent functions against one shared function, with
    the same noise on both displays. The recall-and-compare observer denoises its memory of the
    first display with the GP posterior, and measures the squared distance to the second. Either
    says "change" when its statistic exceeds a criterion.
    """

    observer: Literal["same-function", "recall-and-compare"] = setting(
        "same-function", "how the two displays are compared"
    )
    test_noise: float = setting(
        0.2, "for recall-and-compare, the noise SD on the test display", ge=0, le=10
    )

    citation: ClassVar[str] = f"{SCHULZ_2017} The noisy copies and recall-and-compare are ours."
    meanings: ClassVar[dict[str, str]] = {
        "noise": "the SD of the noise on heights, where heights scattered evenly have SD 1",
        "criterion": "the threshold for saying change, in SDs of the statistic above its mean",
        "lapse": LAPSE_MEANING,
    }

    @property
    def schema(self) -> Schema:
        columns = (
            Column("study_display", "the display shown first", "label", refers_to="displays"),
            Column("test_display", "the display shown second", "label", refers_to="displays"),
        )
        return Schema(columns, RESPONSE, (DISPLAYS,))

    def priors(self) -> dict[str, Distribution]:
        noise = BoundedLogNormal(0.7, 0.5, _NOISES.low, _NOISES.high)
        return {"noise": noise, "criterion": CRITERION_PRIOR, "lapse": LAPSE_PRIOR}

    def fixed(self) -> dict[str, float]:
        return {"lapse": LAPSE}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        viewer = self.viewer(tables)
        shown = viewer.displays.find(trials[["study_display", "test_display"]])
        pairs, pair_of_trial = np.unique(shown, axis=0, return_inverse=True)
        blocks = np.array_split(pairs, -(-len(pairs) // _PAIRS_AT_ONCE))
        table = np.concatenate([_quantiles(self._statistic(viewer, block)) for block in blocks])
        return {"statistic": _NOISES.splines(table)[pair_of_trial]}

    def _statistic(self, viewer: Observer, pairs: np.ndarray) -> np.ndarray:
        """Evidence of a change, shape (pair, noise, draw)."""
        noises = _NOISES.nodes
        if self.observer == "recall-and-compare":
            return np.log(viewer.recall_distance(pairs, noises, self.test_noise))
        # The criterion is relative, so σ² changes no response. It makes the table smooth in σ.
        return -viewer.log_odds_same(pairs, noises) * noises[:, None] ** 2

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        trials = jnp.arange(len(prepared["real"]))
        statistic = _NOISES.interpolate(prepared["statistic"], trials, params["noise"])
        return yes_or_no(
            exceeds_criterion(statistic, params["criterion"], prepared["real"]), params["lapse"]
        )

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """30 dots on one of 40 patterns; in half the trials, 6 to 24 of them swap heights."""
        displays = {
            f"p{n + 1}": dots_on(pattern, 30) for n, pattern in enumerate(mixed_patterns(40, rng))
        }
        studied = rng.choice(list(displays), n_trials)
        tested = list(studied)
        for trial in rng.choice(n_trials, n_trials // 2, replace=False):
            tested[trial] = f"{studied[trial]}-changed{trial + 1}"
            displays[tested[trial]] = with_swaps(
                displays[studied[trial]], rng.choice([6, 12, 18, 24]), rng
            )
        trials = pd.DataFrame({"study_display": studied, "test_display": tested})
        return {"trials": trials, "displays": display_table(displays)}


def _quantiles(draws: np.ndarray) -> np.ndarray:
    """The means of equal slices of the sorted draws: their distribution, in fewer numbers."""
    return np.sort(draws).reshape(*draws.shape[:-1], _QUANTILES, -1).mean(axis=-1, dtype=np.float32)
