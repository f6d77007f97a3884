"""Change detection with a memory that holds a fixed number of items."""

from typing import ClassVar, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Held, Model, Params, Prepared
from bnp.fitting.priors import BoundedNormal
from bnp.fitting.responses import yes_or_no
from bnp.io.schema import Column, Schema
from bnp.settings import setting
from perception.change_columns import CHANGE, RESPONSE, SET_SIZE

_CONDITION = Column("condition", "a label; each has its own guess rate", "label", required=False)


class Slots(Model):
    """Change detection with a fixed number of slots: an item is held perfectly or not at all.

    An item among N is held with probability d = attention · min(1, capacity / N), and a change
    to a held item is always seen. With a single probe, the observer guesses only when that item
    is not held: P("change") = d·[changed] + (1 − d)·guess. With a whole display, seeing no change
    settles nothing, so the false-alarm rate is the guess rate (Pashler's form).
    """

    test: Literal["single-probe", "whole-display"] = setting(
        "single-probe", "whether the test shows one item or all of them"
    )

    schema: ClassVar = Schema((SET_SIZE, CHANGE, _CONDITION), RESPONSE)
    citation = "Rouder et al. (2008), PNAS 105, 5975; whole displays use Pashler's form."
    meanings: ClassVar = {
        "capacity": "the number of items that memory holds",
        "attention": "the share of trials on which the display is encoded at all",
        "guess": 'the probability that a guess is "change"',
    }
    varies_by: ClassVar = {"guess": "condition"}

    def priors(self) -> dict[str, Distribution]:
        return {
            "capacity": BoundedNormal(3.0, 1.5, 0.0, 20.0),
            "attention": BoundedNormal(0.9, 0.15, 0.0, 1.0),
            "guess": BoundedNormal(0.5, 0.2, 0.0, 1.0),
        }

    def unidentified(self, prepared: Prepared) -> dict[str, Held]:
        if len(np.unique(prepared["set_size"][prepared["answered"]])) > 1:
            return {}
        return {"attention": Held(1.0, "at a single set size it trades off with capacity")}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        held = params["attention"] * jnp.minimum(1, params["capacity"] / prepared["set_size"])
        detected = held * prepared["change"]
        certain = held if self.test == "single-probe" else detected
        return yes_or_no(detected + (1 - certain) * params["guess"])

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Set sizes 2, 5 and 8 equally often, with a change on half of the trials of each."""
        cell = rng.permutation(n_trials)
        set_size = np.array([2, 5, 8])[cell // 2 % 3]
        return {"trials": pd.DataFrame({"set_size": set_size, "change": cell % 2})}
