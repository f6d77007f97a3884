"""Was this display on the list? Sternberg's task with patterns of dots."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import logsumexp
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.criterion import CRITERION_PRIOR, NoiseGrid, exceeds_criterion
from bnp.fitting.display_model import SCHULZ_2017, DisplayModel
from bnp.fitting.model import Params, Prepared, Shared, Tables
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.fitting.responses import LAPSE, LAPSE_MEANING, LAPSE_PRIOR, yes_or_no
from bnp.gp.displays import DISPLAYS
from bnp.gp.observer import LEAST_NOISE
from bnp.gp.patterns import display_table, dots_on, mixed_patterns
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.runtime import padded_size
from bnp.settings import setting

_NOISES = NoiseGrid(LEAST_NOISE, 30.0, 14)
_STUDY = Column(
    "study",
    "the list, in the order shown",
    "label",
    may_be_empty=True,
    refers_to="displays",
    numbered=True,
)


class ShortTermMemory(DisplayModel):
    """Old-new judgments of a probe display, by an observer with a noisy copy of each list item.

    The likelihood ratio of old to new is the mean, over the N items, of the evidence that item
    and probe share one function. An item's noise SD is noise × N^load × lag^decay, where the
    last item has lag 1. The observer says "old" when the log ratio exceeds a criterion.
    """

    probe_noise: float = setting(0.2, "the noise SD on the probe", ge=LEAST_NOISE, le=10)

    citation: ClassVar[str] = f"{SCHULZ_2017} The noisy copies and their growth are ours."
    meanings: ClassVar[dict[str, str]] = {
        "noise": "the noise SD on a lone item, where heights scattered evenly have SD 1",
        "criterion": "the threshold for saying old, in SDs of the log ratio above its mean",
        "load": "how noise grows with the length of the list",
        "decay": "how noise grows with an item's lag",
        "lapse": LAPSE_MEANING,
    }

    @property
    def schema(self) -> Schema:
        probe = Column("probe", "the display to be judged", "label", refers_to="displays")
        response = Column.binary(
            "response", "1 for old", no=("new", "absent"), yes=("old", "present")
        )
        return Schema((_STUDY, probe), response, (DISPLAYS,))

    def priors(self) -> dict[str, Distribution]:
        return {
            "noise": BoundedLogNormal(1.2, 0.5, _NOISES.low, 8.0),
            "criterion": CRITERION_PRIOR,
            "load": BoundedNormal(0.25, 0.25, 0.0, 1.0),
            "decay": BoundedNormal(0.25, 0.25, 0.0, 1.0),
            "lapse": LAPSE_PRIOR,
        }

    def fixed(self) -> dict[str, float]:
        return {"load": 0.25, "decay": 0.25, "lapse": LAPSE}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        columns = _STUDY.members(trials.columns)
        filled = trials[columns] != ""
        for position, column in enumerate(columns):
            needed = filled.iloc[:, position:].any(axis=1) if position else True
            refuse_rows(
                needed & ~filled[column],
                column,
                "this cell is empty, but a list must start in study_1 and have no gaps.",
            )
        viewer = self.viewer(tables)
        items, probes = viewer.displays.find(trials[columns]), viewer.displays.find(trials["probe"])
        listed = items >= 0
        shown = np.column_stack([items[listed], probes[np.nonzero(listed)[0]]])
        pairs, pair_of_item = np.unique(shown, axis=0, return_inverse=True)
        table = _NOISES.splines(viewer.log_odds_match(pairs, _NOISES.nodes, self.probe_noise))
        pair = np.zeros(items.shape, int)
        pair[listed] = pair_of_item
        return {
            "pair": pair,
            "lag": listed * (listed.sum(axis=1, keepdims=True) - np.arange(len(columns))),
            "log_odds": Shared(np.resize(table, (padded_size(len(table), 256), *table.shape[1:]))),
        }

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        listed, lag = prepared["lag"] > 0, jnp.maximum(prepared["lag"], 1)
        size = lag[:, :1]
        noise = params["noise"] * size ** params["load"] * lag ** params["decay"]
        each = _NOISES.interpolate(prepared["log_odds"], prepared["pair"], noise)
        log_ratio = logsumexp(each, axis=1, where=listed[..., None]) - jnp.log(size)
        return yes_or_no(
            exceeds_criterion(log_ratio, params["criterion"], prepared["real"]),
            params["lapse"],
        )

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Lists of 1 to 5 out of 30 patterns of 20 dots; half the probes are old."""
        displays = {
            f"p{n + 1}": dots_on(pattern, 20) for n, pattern in enumerate(mixed_patterns(30, rng))
        }
        return {
            "trials": sternberg_lists(list(displays), n_trials, rng),
            "displays": display_table(displays),
        }


def sternberg_lists(pool: list[str], n_trials: int, rng: np.random.Generator) -> pd.DataFrame:
    """Trials with lists of 1 to 5 displays from `pool`, balanced over length and old or new."""
    rows = []
    for trial in rng.permutation(n_trials):
        size, old = 1 + trial // 2 % 5, trial % 2
        new, *items = rng.choice(pool, size + 1, replace=False)
        rows.append([*items, *[""] * (5 - size), rng.choice(items) if old else new])
    return pd.DataFrame(rows, columns=[*(f"study_{n}" for n in range(1, 6)), "probe"])
