"""Trial-by-trial predictions, with feedback on some trials."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Params, Prepared, Shared, Tables
from bnp.io.schema import Column, Schema
from bnp.settings import setting
from memory.functions.episodes import Episode, axes
from memory.functions.noise import NOISE_PRIORS, Answer
from memory.functions.task import FunctionModel, practice_dots


class FunctionPrediction(FunctionModel):
    """On each trial a person sees x, predicts y, and may then be shown the true y.

    The learner takes one of its hypotheses, experts or retrieved inputs with its probability, and
    the response is that one's prediction plus a heavy-tailed error. A new `task` starts a new
    function. A point that was only shown is a row with a y and no response.
    """

    errors: Literal["human", "white"] = setting("human", "Student's t errors, or normal ones")

    schema = Schema(
        (
            Column("x", "the input"),
            Column("y", "the true y shown after the response; empty if none", may_be_empty=True),
            Column("task", "which function, if a person learns several", "label", required=False),
            Column("context", "a cue that the experts learner attends to", "label", required=False),
        ),
        Column("response", "the predicted y"),
        order=("session", "task", "block", "trial"),
        sequential=True,
    )

    def response_priors(self) -> dict[str, Distribution]:
        names = ("noise", "tails") if self.errors == "human" else ("noise",)
        return {name: NOISE_PRIORS[name] for name in names}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        across, up = axes(self.x_range, self.y_range, trials["x"], trials["y"])
        x, y = across.to_unit(trials["x"]), up.to_unit(trials["y"])
        keys = trials.reindex(columns=["participant", "task", "context"], fill_value="")
        task = keys.groupby(["participant", "task"], sort=False).ngroup()
        episodes = []
        for rows in task.groupby(task).indices.values():
            context, told = pd.factorize(keys["context"].iloc[rows])[0], ~np.isnan(y[rows])
            examples = x[rows][told], y[rows][told], context[told]
            episodes.append(Episode(*examples, x[rows], context, told.cumsum() - told, told.sum()))
        studied, index = self.studied(episodes)

        person = pd.factorize(trials["participant"])[0]
        turn = task.groupby(person).rank(method="dense").to_numpy(int) - 1
        sequences = np.zeros((person.max() + 1, turn.max() + 1, 1), int)
        sequences[person, turn, 0] = index[task]
        position = task.groupby(task).cumcount().to_numpy()
        shared = {"sequences": Shared(sequences), "axis": Shared(up)}
        return studied | shared | {"person": person, "turn": turn, "position": position}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        belief = self.read(params, prepared, prepared["sequences"][prepared["person"][0]])
        own, up = (prepared["turn"], 0, prepared["position"]), prepared["axis"]
        intended = up.from_unit(belief.means[own])
        return Answer(
            belief.log_weights[own], intended, up.span * params["noise"], params.get("tails")
        )

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Functions of 40 trials: 30 with feedback in the middle of the range, then 10 tests."""
        tasks = []
        for task in range(-(-n_trials // 40)):
            x, y = practice_dots(np.r_[rng.uniform(0.2, 0.8, 30), rng.uniform(size=10)], 0.03, rng)
            told = np.where(np.arange(40) < 30, y, np.nan)
            tasks.append(pd.DataFrame({"task": task + 1, "x": x, "y": told}))
        return {"trials": pd.concat(tasks, ignore_index=True).head(n_trials)}
