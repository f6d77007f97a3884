"""What does a fading memory do to search?"""

from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, ORANGE, PALETTE, new_figure
from experiments.studies import search_tasks as tasks
from experiments.studies.search_tasks import contrast, earned
from memory.exploration import Options, play

_MEMORIES = ("perfect", "fades with age", "loses good surprises", "loses bad surprises")


class ForgetfulExploration(Study):
    """A GP whose memories grow noisy with age and with surprise."""

    worlds: int = setting(400, "the worlds", ge=10, le=20_000)
    forgetting: float = setting(1.5, "the growth of a memory's log noise a trial", gt=0, le=20)
    surprise: float = setting(40.0, "its growth with a surprise of the whole range", gt=0, le=100)

    title: ClassVar[str] = "Forgetful exploration: search with a limited memory"
    question: ClassVar[str] = (
        "When past rewards do not stay on the screen, people must remember them. Their memories "
        "are less precise for older rewards, and for surprising ones, and not equally so for good "
        "and bad surprises. What does that do to their search?"
    )
    account: ClassVar[str] = (
        "Each remembered reward enters the Gaussian process with a noise of its own, which grows "
        "with its age and with its prediction error. A blurred place drifts back to the prior, "
        "and so looks worth exploring again."
    )
    original: ClassVar[str] = (
        "The idea, which we know from the abstract and a lecture. The authors' equations and data "
        "are not available to us."
    )
    reconstruction: ClassVar[str] = (
        "The equation for the noise and its weights. The other parameters are adults' in the "
        "spatial bandit. So the effects here are predictions of our model, not human findings "
        f"that it is tested against. {tasks.ABOUT_EFFECTS}"
    )
    citation: ClassVar[str] = "Ten et al., doi 10.31234/osf.io/hupq5_v1."

    def run(self, seed: int) -> xr.DataTree:
        grid, names = Options.grid(8), ("forgetting", "good_surprise", "bad_surprise")
        weights = np.eye(4)[1:] * np.array([[self.forgetting], [self.surprise], [self.surprise]])
        own = {
            n: xr.DataArray(w, {"memory": list(_MEMORIES)})
            for n, w in zip(names, weights, strict=True)
        }
        worlds = grid.worlds(self.worlds, tasks.SMOOTH, seed)
        settings = {"learner": "forgetful"}
        found = play(
            "gp-ucb",
            grid,
            worlds,
            tasks.ADULT | own,
            noise=tasks.NOISE,
            settings=settings,
            seed=seed,
        )
        poor = found["reward"] < np.maximum.accumulate(found["reward"].values, axis=-1) - 0.2
        return xr.DataTree(found.assign(returned=1.0 * (tasks.repeats(found["option"]) & poor)))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        (perfect, faded, good, bad), returns = earned(results["reward"]), results["returned"]
        model = "forgetful GP"
        return [
            contrast(
                "forgetting-costs", "Forgetting costs reward. The loss.", model, perfect, faded
            ),
            contrast(
                "returns-to-poor-tiles",
                "Forgetting leads back to tiles that paid 0.2 less than the best. The added share.",
                model,
                returns.sel(memory="fades with age"),
                returns.sel(memory="perfect"),
            ),
            contrast(
                "good-news-matters-more",
                "Losing good surprises costs more than losing bad ones. The difference in reward.",
                model,
                bad,
                good,
            ),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, (axes,) = new_figure(1, 2, 3.4)
        labels = {"reward": "mean reward", "returned": "share of returns to a poor tile"}
        for ax, (name, label) in zip(axes, labels.items(), strict=True):
            for memory, colour in zip(_MEMORIES, (GREY, BLUE, ORANGE, PALETTE[2]), strict=True):
                tasks.draw_curve(ax, results[name].sel(memory=memory), color=colour, label=memory)
            ax.set(xlabel="trial", ylabel=label)
        axes[0].legend(frameon=False, fontsize=8)
        return [Panel("Four kinds of memory", "On smooth grids, with two standard errors.", figure)]
