"""How do people find rewards among more options than they can try?"""

from typing import Any, ClassVar

import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, PALETTE, new_figure
from experiments.studies import search_tasks as tasks
from experiments.studies.search_tasks import contrast, earned
from memory.exploration import Options, play

# The medians of Giron et al. (2023), for the full model and for each lesion.
_MODELS: dict[str, tuple[dict[str, Any], dict[str, float]]] = {
    "GP-UCB": ({}, {"lengthscale": 0.664, "beta": 0.379, "temperature": 0.030}),
    "λ lesion": ({"learner": "tracker"}, {"error_sd": 4.303, "beta": 0.305, "temperature": 0.047}),
    "β lesion": ({}, {"lengthscale": 1.656, "beta": 0.0, "temperature": 0.133}),
    "τ lesion": (
        {"choice": "epsilon-greedy"},
        {"lengthscale": 0.322, "beta": 1.939, "epsilon": 0.60},
    ),
}
_KINDS = {"smooth": tasks.SMOOTH, "rough": tasks.ROUGH}


class SpatialBandit(Study):
    """GP-UCB and its lesions search lines, grids and a space of features."""

    worlds: int = setting(1000, "the worlds of each kind", ge=10, le=100_000)
    conceptual_cost: float = setting(
        2.0, "the factor by which β falls, and τ rises, in the conceptual task", ge=1, le=20
    )

    title: ClassVar[str] = "The spatial bandit: generalization guides search"
    question: ClassVar[str] = (
        "People click tiles to earn rewards, with far fewer clicks than tiles. Nearby tiles pay "
        "alike: very much so in smooth worlds, and less in rough ones. The tiles may lie on a line "
        "or a grid, or be patterns whose tilt and stripes are alike. How do people do so well?"
    )
    account: ClassVar[str] = (
        "A Gaussian process carries each reward over to similar options, as far as its length "
        "scale λ. An option is worth its expected reward plus β times its uncertainty, and a "
        "softmax of temperature τ chooses. Each lesion removes one part: λ by learning options one "
        "by one, β by ignoring uncertainty, and τ by choosing the best or else at random."
    )
    original: ClassVar[str] = (
        "The models, the grid and its 25 choices, and the parameters, which are the published "
        "medians. The conceptual task was found to have the same λ, a lower β and a higher τ."
    )
    reconstruction: ClassVar[str] = (
        "The worlds are our own draws, with length scales of 4 and 1. All agents have the median "
        "parameters, where the papers sample people's. The line of 30 tiles has the grid's "
        "parameters and horizon. As in the paper, the conceptual space has the grid's geometry. "
        "The size of the conceptual cost is assumed, so that effect "
        f"illustrates the account and does not test it. {tasks.ABOUT_EFFECTS}"
    )
    citation: ClassVar[str] = (
        "Wu, Schulz, Speekenbrink, Nelson & Meder (2018); Schulz, Wu, Ruggeri & Meder (2019); Wu, "
        "Schulz, Garvert, Meder & Schuck (2020); Giron et al. (2023)."
    )

    def run(self, seed: int) -> xr.DataTree:
        grid, full = Options.grid(8), _MODELS["GP-UCB"][1]
        cost = {"beta": full["beta"] / self.conceptual_cost}
        cost["temperature"] = full["temperature"] * self.conceptual_cost
        # Eight tilts by eight counts of stripes, each an even step from the last.
        gabors = Options.features(np.indices((8, 8))[::-1].reshape(2, -1).T)
        runs = {name: (grid, *model) for name, model in _MODELS.items()}
        runs |= {"line": (Options.line(30), {}, full), "conceptual": (gabors, {}, full | cost)}
        played: list[list[xr.Dataset]] = []
        examples = []
        for smoothness in _KINDS.values():
            played.append([])
            for options, settings, parameters in runs.values():
                worlds = options.worlds(self.worlds, smoothness, [seed, int(smoothness)])
                own = play(
                    "gp-ucb",
                    options,
                    worlds,
                    parameters,
                    noise=tasks.NOISE,
                    settings=settings,
                    seed=seed,
                )
                played[-1].append(own.assign(step=tasks.steps_taken(options, own["option"])))
            examples.append(worlds[0])
        found = xr.combine_nested(played, ["kind", "agent"], join="outer")
        found = found.assign_coords(kind=list(_KINDS), agent=list(runs))
        found["example"] = (("kind", "tile"), examples)
        if (trials := tasks.people("schulz2019")) is not None:
            moves = trials.groupby(["participant", "round"])[["x", "y"]].diff().abs()
            trials = trials.assign(
                kind=trials["condition"].str.lower(), step=moves["x"] + moves["y"]
            )
            means = trials.groupby(["kind", "trial"])[["reward", "step"]].mean().to_xarray()
            found["people"], found["people_step"] = means["reward"] / 50, means["step"]
        return xr.DataTree(found)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        rewards, people = results["reward"], results.to_dataset().get("people")
        scores, grid = earned(rewards), rewards.sel(agent="GP-UCB")
        curve = None if people is None else people.mean("kind")
        smoother, step = np.nan, np.nan
        if people is not None:
            smoother = float(earned(people).sel(kind="smooth") - earned(people).sel(kind="rough"))
            step = float(results["people_step"].mean())
        found = [tasks.gain("learning/grid", "GP-UCB; grid", grid, tasks.human_gain(curve))]
        found += [
            tasks.gain(f"learning/{name}", f"GP-UCB; {name}", rewards.sel(agent=name))
            for name in ("line", "conceptual")
        ]
        for agent, space in (("GP-UCB", "grid"), ("line", "line"), ("conceptual", "conceptual")):
            own, human = scores.sel(agent=agent), smoother if space == "grid" else np.nan
            claim = "People earn more in smooth worlds than in rough ones. The difference."
            sides = own.sel(kind="smooth"), own.sel(kind="rough")
            found.append(
                contrast(f"smooth-is-easier/{space}", claim, f"GP-UCB; {space}", *sides, human)
            )
        claim = (
            "Each part is needed to search as people do. The full model's reward, less a lesion's."
        )
        for name, lesion in zip(("lambda", "beta", "tau"), list(_MODELS)[1:], strict=True):
            sides = scores.sel(agent="GP-UCB"), scores.sel(agent=lesion)
            found.append(contrast(f"lesion/{name}", claim, lesion, *sides))
        claim = "People search locally. A random move's 5.25 tiles, less the mean move."
        steps = results["step"].sel(agent="GP-UCB")
        found.append(
            contrast("local-search", claim, "GP-UCB", 0 * steps + 5.25, steps, 5.25 - step)
        )
        claim = "With less directed and more random exploration, conceptual search pays less."
        sides = scores.sel(agent="GP-UCB"), scores.sel(agent="conceptual")
        why = "People's median β is above the one that earns most, so a lower one helps."
        return [*found, contrast("conceptual-cost", claim, "GP-UCB", *sides, if_reversed=why)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        rewards, people = results["reward"], results.to_dataset().get("people")
        worlds, (axes,) = new_figure(1, 2, 3.2)
        for ax, kind in zip(axes, _KINDS, strict=True):
            path = results["option"].sel(kind=kind, agent="GP-UCB").isel(world=0)
            tasks.draw_round(ax, results["example"].sel(kind=kind), path, f"A {kind} world")
        spaces, (axes,) = new_figure(1, 3, 3.0, sharey=True)
        for ax, agent, title in zip(
            axes, ("line", "GP-UCB", "conceptual"), ("Line", "Grid", "Conceptual"), strict=True
        ):
            for kind, colour in zip(_KINDS, (BLUE, ORANGE), strict=True):
                tasks.draw_curve(ax, rewards.sel(kind=kind, agent=agent), color=colour, label=kind)
                if people is not None and agent == "GP-UCB":
                    tasks.draw_people(ax, people.sel(kind=kind), colour, "")
            ax.set(title=title, xlabel="trial")
        axes[0].set_ylabel("mean reward")
        axes[0].legend(frameon=False)
        lesions, (axes,) = new_figure(1, 2, 3.2, sharey=True)
        for ax, kind in zip(axes, _KINDS, strict=True):
            for agent, colour in zip(_MODELS, (BLUE, *PALETTE[2:4], GREY), strict=True):
                tasks.draw_curve(ax, rewards.sel(kind=kind, agent=agent), color=colour, label=agent)
            tasks.draw_people(ax, None if people is None else people.sel(kind=kind), INK)
            ax.set(title=f"{kind.capitalize()} grids", xlabel="trial")
        axes[0].set_ylabel("mean reward")
        axes[1].legend(frameon=False, fontsize=8, ncols=2)
        dots = " Dots are 160 children and adults." * (people is not None)
        return [
            Panel(
                "Two worlds", "Darker tiles pay more. One agent's path, from the square.", worlds
            ),
            Panel("Learning curves", f"GP-UCB, with two standard errors.{dots}", spaces),
            Panel("The three lesions", f"Each has its own published medians.{dots}", lesions),
        ]
