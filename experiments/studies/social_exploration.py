"""How much should one learn from people whose tastes are only like one's own?"""

from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, PALETTE, new_figure
from experiments.studies import search_tasks as tasks
from experiments.studies.search_tasks import contrast, earned
from memory.exploration import Options, play
from memory.exploration.demonstrators import related_worlds

_PUBLISHED = {"lengthscale": 1.14, "beta": 0.28, "temperature": 0.03}
_NOISES = {"at face value": 0.001, "people's grain of salt": 26.6, "almost alone": 1000.0}
_SWEPT = np.array(sorted([*_NOISES.values(), 0.01, 0.1, 0.3, 1.0, 3.0, 100.0]))
_CORRELATIONS = [0.2, 0.6, 0.9]


class SocialExploration(Study):
    """Groups of four GP-UCB agents, who treat one another's rewards as noisy observations."""

    worlds: int = setting(150, "the groups for each setting", ge=10, le=10_000)

    title: ClassVar[str] = "Social exploration: learning with a grain of salt"
    question: ClassVar[str] = (
        "Four people search at once, each on a grid of their own, and see what the others find. "
        "The grids are alike but not the same. Should they copy one another, or go it alone?"
    )
    account: ClassVar[str] = (
        "Social generalization puts the others' rewards into one's own Gaussian process, with more "
        "noise. With none, they count as one's own. With a great deal, they are ignored."
    )
    original: ClassVar[str] = (
        "The model, groups of four, the grid of 11 by 11 and 14 choices. The parameters are the "
        "medians of the authors' teaching sample of 12 people, which are not the paper's result."
    )
    reconstruction: ClassVar[str] = (
        "The worlds are our own draws, mixed so that two members' correlate by about 0.6, and by "
        "0.2 and 0.9 for comparison. The noise of 1 was picked on seeing the sweep. "
        f"{tasks.ABOUT_EFFECTS}"
    )
    citation: ClassVar[str] = "Witt, Toyokawa, Lala, Gaissmaier & Wu (2023), PsyArXiv c3fuq."

    def run(self, seed: int) -> xr.DataTree:
        grid, rng = Options.grid(11), np.random.default_rng(seed)
        parents = grid.worlds(self.worlds, 2.0, rng)
        noises = xr.DataArray(_SWEPT, {"social_noise": _SWEPT})
        rewards = [
            play(
                "gp-ucb",
                grid,
                related_worlds(grid, parents, 4, correlation**0.5, 2.0, rng),
                _PUBLISHED | {"social_noise": noises},
                trials=14,
                noise=tasks.NOISE / 2,
                teams=True,
                settings={"social": True},
                seed=seed,
            )["reward"].mean("member")
            for correlation in _CORRELATIONS
        ]
        found = (
            xr.concat(rewards, "correlation").assign_coords(correlation=_CORRELATIONS).to_dataset()
        )
        if (trials := tasks.people("witt2023")) is not None:
            found["people"] = trials.groupby("trial")["reward"].mean().to_xarray()
        return xr.DataTree(found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        scores, usual = earned(results["reward"]), results["reward"].sel(correlation=0.6)
        trusting, salted, alone = (scores.sel(social_noise=noise) for noise in _NOISES.values())
        human = tasks.human_gain(results.to_dataset().get("people"))
        found = [tasks.gain("learning", "people's noise", usual.sel(social_noise=26.6), human)]
        rivals = {
            "others-help": ("It pays to learn from others. The gain over going alone.", alone),
            "grain-of-salt": ("It pays to discount them. The gain over face value.", trusting),
        }
        for name, (claim, rival) in rivals.items():
            for label, model, noise in (
                ("people", "people's noise", 26.6),
                ("1", "a noise of 1", 1),
            ):
                sides = earned(usual.sel(social_noise=noise)), rival.sel(correlation=0.6)
                found.append(contrast(f"{name}/{label}", claim, model, *sides))
        claim = (
            "Discounting pays more, the less alike the others are. Its gain at 0.2, less at 0.9."
        )
        unlike, _, alike = (salted - trusting).transpose("correlation", ...)
        return [*found, contrast("salt-for-strangers", claim, "people's noise", unlike, alike)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, ((curves, sweep),) = new_figure(1, 2, 3.4)
        for (label, noise), colour in zip(_NOISES.items(), (ORANGE, BLUE, GREY), strict=True):
            own = results["reward"].sel(correlation=0.6, social_noise=noise)
            tasks.draw_curve(curves, own, color=colour, label=label)
        tasks.draw_people(curves, results.to_dataset().get("people"), INK)
        curves.set(title="Worlds that correlate by 0.6", xlabel="trial", ylabel="mean reward")
        for correlation, colour in zip(_CORRELATIONS, PALETTE[2:], strict=False):
            own = earned(results["reward"].sel(correlation=correlation))
            tasks.draw_curve(sweep, own, "social_noise", color=colour, label=f"r = {correlation}")
        sweep.axvline(26.6, color=INK, lw=1, ls=":", label="people")
        sweep.set(title="How much to discount", xscale="log", xlabel="social noise (variance)")
        for ax in (curves, sweep):
            ax.legend(frameon=False, fontsize=8)
        return [Panel("Learning from others", "Bands are two standard errors over groups.", figure)]
