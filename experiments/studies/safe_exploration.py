"""How do people explore when one bad outcome costs them everything?"""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, INK, ORANGE, new_figure
from experiments.studies import search_tasks as tasks
from memory.exploration import Options, play

_THRESHOLD, _CHOICES = 0.5, 10
_AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "UCB": ("ucb", tasks.ADULT),
    "SafeOpt": ("safe", tasks.ADULT),
    "P(safe)": ("safety", {"temperature": tasks.ADULT["temperature"]}),
}
_MEASURES = {
    "survived": "rounds with no reward\nbelow the threshold",
    "step": "tiles moved a choice",
    "novel": "choices of a new tile",
}


class SafeExploration(Study):
    """Three values of an option, in rounds that are safe and rounds that a low reward ends."""

    worlds: int = setting(400, "the worlds", ge=10, le=20_000)
    lengthscale: float = setting(1.3, "the agents' λ", ge=0.1, le=10)

    title: ClassVar[str] = "Safe exploration: searching above a threshold"
    question: ClassVar[str] = (
        "People search a grid from a tile that is known to be good. In risky rounds, a reward "
        "below a threshold ends the round. They then keep closer to what they know."
    )
    account: ClassVar[str] = (
        "SafeOpt considers only options whose lower confidence bound clears the threshold. Among "
        "them it tries the most uncertain one that might be best, or might show another to be "
        "safe. A simpler rule picks by the probability of being safe. UCB ignores the danger."
    )
    original: ClassVar[str] = (
        "The three rules. The grid of 11 by 11, the ten choices, the threshold half way up and "
        "λ are those of Witte et al., whose data give the human values where present."
    )
    reconstruction: ClassVar[str] = (
        "The worlds are our own draws. β and τ are those of adults in another task. Our SafeOpt "
        "has soft edges to its sets. In a safe round the threshold is far below every reward, so "
        f"the probability of being safe gives no guidance there. {tasks.ABOUT_EFFECTS}"
    )
    citation: ClassVar[str] = (
        "Schulz, Wu, Huys, Krause & Speekenbrink (2018); Witte, Wise, Huys & Schulz (2024); Sui, "
        "Gotovos, Burdick & Krause (2015)."
    )

    def run(self, seed: int) -> xr.DataTree:
        grid, rng = Options.grid(11), np.random.default_rng(seed)
        worlds = grid.worlds(self.worlds, 2.0, rng)
        start = (rng.uniform(size=worlds.shape) + (worlds > _THRESHOLD + 0.05)).argmax(axis=1)
        shared = {"trials": _CHOICES, "noise": tasks.NOISE / 2, "start": start, "seed": seed}
        played = [
            [
                play(
                    "gp-ucb",
                    grid,
                    worlds,
                    own | {"lengthscale": self.lengthscale},
                    threshold=threshold,
                    settings={"value": value},
                    **shared,
                )
                for value, own in _AGENTS.values()
            ]
            for threshold in (-10.0, _THRESHOLD)
        ]
        found = xr.combine_nested(played, ["round", "agent"])
        found = found.assign_coords(round=["safe", "risky"], agent=list(_AGENTS))
        found["novel"] = tasks.earned((~tasks.repeats(found["option"])).where(found["option"] >= 0))
        found["step"] = tasks.steps_taken(grid, found["option"]).mean("trial")
        found["survived"] = found["reward"].min("trial") >= _THRESHOLD
        shown = np.abs(worlds[np.arange(self.worlds), start] - 0.7).argmin()
        found["example"], found["path"] = (
            ("tile", worlds[shown]),
            found["option"].sel(round="risky", drop=True).isel(world=shown),
        )
        if (trials := tasks.people("witte2024")) is not None:
            found["people"] = (("round", "measure"), _measures(trials).to_numpy())
        return xr.DataTree(found.assign_coords(measure=list(_MEASURES)))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        claims = {
            "survived": "Under risk, more rounds stay above the threshold. The gain in share.",
            "step": "Under risk, people move less far. The tiles saved a choice.",
            "novel": "Under risk, people try fewer new tiles. The fall in their share.",
        }
        found = []
        for measure, claim in claims.items():
            order = ["risky", "safe"] if measure == "survived" else ["safe", "risky"]
            human = np.nan
            if "people" in results.data_vars:
                human = -results["people"].sel(round=order, measure=measure).diff("round").item()
            for agent, (value, _) in _AGENTS.items():
                more, less = 1.0 * results[measure].sel(agent=agent, round=order)
                why = "It ignores the danger, but its risky rounds end while it still explores."
                effect = tasks.contrast(
                    f"{measure}/{value}", claim, agent, more, less, human, why * (value == "ucb")
                )
                found.append(effect)
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        paths, (axes,) = new_figure(1, 3, 3.0)
        for ax, agent in zip(axes, _AGENTS, strict=True):
            chosen = results["path"].sel(agent=agent)
            tasks.draw_round(ax, results["example"], chosen, agent)
            ax.contour(results["example"].values.reshape(11, 11), [_THRESHOLD], colors=BLUE)
        bars, (axes,) = new_figure(1, 3, 3.0)
        for ax, (measure, label) in zip(axes, _MEASURES.items(), strict=True):
            for kind, shift, colour in (("safe", -0.2, BLUE), ("risky", 0.2, ORANGE)):
                means = results[measure].sel(round=kind).mean("world").to_series()
                if "people" in results.data_vars:
                    means["people"] = results["people"].sel(round=kind, measure=measure).item()
                ax.bar(np.arange(len(means)) + shift, means, 0.4, color=colour, label=kind)
            ax.set_xticks(range(len(means)), means.index, color=INK, fontsize=9)
            ax.set_ylabel(label)
        axes[0].legend(frameon=False, fontsize=8)
        return [
            Panel(
                "One risky round",
                "The blue line is the threshold. Paths start at the square.",
                paths,
            ),
            Panel("Safe and risky rounds", "The means over rounds.", bars),
        ]


def _measures(trials: pd.DataFrame) -> pd.DataFrame:
    """By kind of round. The first two did not always end at a low reward, so are left out."""
    trials, keys = trials[trials["round"] > 2], ["risky", "participant", "round"]
    moves = trials.groupby(keys)[["x", "y"]].diff().abs()
    novel = (~trials.duplicated([*keys, "x", "y"])).where(moves["x"].notna()).astype(float)
    rows = trials.assign(survived=trials["reward"] > 50, step=moves["x"] + moves["y"], novel=novel)
    rounds = rows.groupby(keys).agg({"survived": "all", "step": "mean", "novel": "mean"})
    return rounds.groupby("risky").mean()
