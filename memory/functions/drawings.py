"""Curves drawn through, or on from, a display of dots."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array
from numpyro.distributions import Distribution

from bnp.fitting.model import Params, Prepared, Shared, Tables
from bnp.io.schema import Column, Schema
from bnp.io.tables import refuse_rows
from bnp.settings import setting
from memory.functions.episodes import Episode
from memory.functions.noise import NOISE_PRIORS, DrawnCurve
from memory.functions.task import DISPLAY, FunctionModel, practice_displays

MOST_NODES = 128
_PARAMETERS = {
    "human": ("noise", "reach", "tails"),
    "correlated": ("noise", "reach"),
    "heavy-tailed": ("noise", "tails"),
    "white": ("noise",),
}


class FunctionDrawing(FunctionModel):
    """A person sees some dots and draws the function: one row for each point of the drawing.

    The learner meets the dots in the order of their table. The drawing is its mean prediction plus
    an error that is heavy-tailed and correlated along the curve, and is scored as a whole.
    """

    errors: Literal["human", "correlated", "heavy-tailed", "white"] = setting(
        "human", "human errors are both correlated and heavy-tailed, and white ones neither"
    )

    @property
    def schema(self) -> Schema:
        columns = (
            Column("drawing", "which of the participant's drawings", "label"),
            DISPLAY,
            Column("x", "where the point was drawn"),
        )
        return self.on_displays(columns, Column("response", "the height drawn"), unit="drawing")

    def response_priors(self) -> dict[str, Distribution]:
        return {name: NOISE_PRIORS[name] for name in _PARAMETERS[self.errors]}

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        drawings = trials.groupby(["participant", "drawing"], sort=False)
        refuse_rows(
            trials["display"] != drawings["display"].transform("first"),
            "display",
            "this drawing began on another display. Give each drawing an id of its own.",
        )
        dots, across, up = self.dots(tables, trials["x"])
        x, episodes = across.to_unit(trials["x"]), []
        shown, place = np.empty(len(x), int), np.empty(len(x))
        for number, (name, rows) in enumerate(trials.groupby("display").indices.items()):
            # The learner is asked at each x that was drawn, or if there are many at even steps.
            nodes = np.unique(x[rows])
            if len(nodes) > MOST_NODES:
                nodes = np.linspace(nodes[0], nodes[-1], MOST_NODES)
            shown[rows], place[rows] = number, np.interp(x[rows], nodes, np.arange(len(nodes)))
            episodes.append(Episode.asking(*dots[str(name)], nodes))
        studied, index = self.studied(episodes)

        drawing, position = drawings.ngroup().to_numpy(), drawings.cumcount().to_numpy()
        order = np.empty(len(x), int)
        order[np.argsort(drawing, kind="stable")] = position[np.lexsort((x, drawing))]
        rows = {"episode": index[shown], "x": x, "place": place, "order": order}
        return studied | rows | {"axis": Shared(up)}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        own, place, up = prepared["episode"][:, :1], prepared["place"], prepared["axis"]
        curves = self.read(params, prepared, own, lambda belief, _: belief.mean)[:, 0]
        left, right = (
            jnp.take_along_axis(curves, side(place).astype(int), axis=1)
            for side in (jnp.floor, jnp.ceil)
        )
        intended = up.from_unit(left + (place % 1) * (right - left))
        order = jnp.where(prepared["real"], prepared["order"], jnp.arange(place.shape[1]))
        noise = params["noise"], params.get("reach"), params.get("tails")
        return DrawnCurve(intended, prepared["x"], prepared["answered"], order, *noise, up.span)

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Drawings of 16 points across displays whose dots stop at 70% of the width."""
        displays = practice_displays(np.linspace(0, 0.7, 16), rng)
        shown = np.resize(displays["display"].unique(), n_trials)
        drawings = pd.DataFrame({"drawing": np.arange(1, n_trials + 1), "display": shown})
        points = pd.DataFrame({"x": np.linspace(0, 1, 16)})
        return {"trials": drawings.merge(points, how="cross"), "displays": displays}
