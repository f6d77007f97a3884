"""Can people learn which option suits which situation?"""

from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, ORANGE, PALETTE, new_figure
from experiments.studies import search_tasks as tasks
from memory.exploration import Options, play
from memory.exploration.designs import smooth_functions

_CHOICE = {"beta": 0.3, "temperature": 0.03}
_LEARNERS = {
    "gp": ("GP", {"lengthscale": 1.0, "error_sd": 0.2}),
    "linear": ("linear regression", {"error_sd": 0.2}),
    "kalman": ("Kalman filter", {"error_sd": 1.0, "drift_sd": 0.1}),
    "tracker": ("mean tracker", {"error_sd": 1.0}),
}
_TASKS = ("discrete", "linear", "nonlinear")


class ContextualBandit(Study):
    """Four planets whose yield depends on three elements, searched by four learners."""

    worlds: int = setting(60, "the simulated people in each experiment", ge=5, le=5000)
    trials: int = setting(150, "their choices", ge=20, le=400)

    title: ClassVar[str] = "The contextual bandit: a function for each option"
    question: ClassVar[str] = (
        "People choose one of four planets to mine, after seeing the levels of three elements. "
        "Each planet reacts to them in its own way. The levels are on or off, or continuous, and "
        "the reactions are linear or not. People learn in all three experiments."
    )
    account: ClassVar[str] = (
        "Each planet has its own Gaussian process from elements to yield, and the choice is by "
        "upper confidence bound. Linear regression also reads the context. The mean tracker and "
        "the Kalman filter do not."
    )
    original: ClassVar[str] = (
        "The learners, the four options, three features and 150 trials, and the linear payoffs: "
        "three planets pay 50 plus a multiple of one element less the next, and the fourth pays 50."
    )
    reconstruction: ClassVar[str] = (
        "The trial data are not available to us, so all parameters are assumed, and the learners "
        "are compared by what they earn, not by fit to people. So are the range of the continuous "
        "levels, a noise SD of 5 and the nonlinear functions. An effect holds when it lies two "
        "standard errors, over simulated people, above zero."
    )
    citation: ClassVar[str] = "Schulz, Konstantinidis & Speekenbrink (2018); Schulz (2017), ch. 7."

    def run(self, seed: int) -> xr.DataTree:
        rng, shape = np.random.default_rng(seed), (self.worlds, self.trials + 1, 3)
        contexts = np.stack([rng.choice([-1.0, 1.0], shape), *rng.uniform(-1, 1, (2, *shape))])
        slopes = np.array([15, 30])[:, None, None, None]
        linear = slopes * (contexts[:2] - np.roll(contexts[:2], -1, axis=-1))
        curved = np.array([20 * smooth_functions(own, 3, 0.7, rng) for own in contexts[2]])
        payoffs = 50 + np.pad(np.concatenate([linear, curved[None]]), [(0, 0)] * 3 + [(0, 1)])
        payoffs, contexts = (np.concatenate(own) for own in (payoffs, contexts))
        gains = []
        for learner, (_, own) in _LEARNERS.items():
            played = play(
                "gp-ucb",
                Options.arms(4),
                payoffs,
                _CHOICE | own,
                trials=self.trials,
                noise=5.0,
                contexts=contexts,
                settings={"learner": learner, "reward_range": (0, 100)},
                seed=seed,
            )
            chosen = np.take_along_axis(payoffs, played["option"].values[..., None], -1)[..., 0]
            gains.append([chosen - payoffs.mean(axis=-1), chosen == payoffs.max(axis=-1)])
        both = np.reshape(gains, (len(_LEARNERS), 2, len(_TASKS), self.worlds, -1))
        dims = ("learner", "task", "world", "trial")
        coords = {"learner": list(_LEARNERS), "task": list(_TASKS), "trial": np.arange(shape[1])}
        return xr.DataTree(
            xr.Dataset({"gain": (dims, both[:, 0]), "best": (dims, both[:, 1])}, coords)
        )

    def effects(self, results: xr.DataTree) -> list[Effect]:
        gains, late = results["gain"], results["gain"].isel(trial=slice(self.trials // 2, None))
        found = [
            tasks.gain(f"learning/{t}", f"GP; {t}", gains.sel(learner="gp", task=t)) for t in _TASKS
        ]
        claim = (
            "People use the context. The GP's reward in the second half, less a blind learner's."
        )
        for task in _TASKS:
            for blind in ("tracker", "kalman"):
                sides = (late.sel(learner=name, task=task) for name in ("gp", blind))
                model = f"against the {_LEARNERS[blind][0]}; {task}"
                found.append(
                    tasks.contrast(
                        f"context/{blind}-{task}", claim, model, next(sides), next(sides)
                    )
                )
        claim = "People learn nonlinear functions too. The GP's reward there, less regression's."
        gp, linear = late.sel(learner=["gp", "linear"], task="nonlinear")
        return [*found, tasks.contrast("beyond-lines", claim, "GP; nonlinear", gp, linear)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, (axes,) = new_figure(1, 3, 3.2, sharey=True)
        blocks = (
            results["best"].isel(trial=slice(1, None)).coarsen(trial=10, boundary="trim").mean()
        )
        for ax, task in zip(axes, _TASKS, strict=True):
            for (learner, (label, _)), colour in zip(
                _LEARNERS.items(), (BLUE, ORANGE, PALETTE[2], GREY), strict=True
            ):
                tasks.draw_curve(
                    ax, blocks.sel(learner=learner, task=task), color=colour, label=label
                )
            ax.set(title=task.capitalize(), xlabel="trial", ylim=(0, 1.02))
        axes[0].set_ylabel("share of best choices")
        axes[0].legend(frameon=False, fontsize=8, loc="lower right")
        caption = (
            "In blocks of ten trials, with two standard errors. With discrete levels, all planets "
            "tie on a quarter of the trials."
        )
        return [Panel("Learning the best planet", caption, figure)]
