"""People assume that the world is rougher than it is. Does that cost them?"""

from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import INK, new_figure
from experiments.studies.search_tasks import contrast
from memory.exploration import Options, play

# The longest length scale in tiles, the conventions, and the choice rule.
_SETUPS = {
    "people's task": (3.0, "published", {"beta": 0.4696, "temperature": 0.0155}),
    "optimization": (10.0, "proper", {"beta": 2.0, "temperature": 0.001}),
}
_SHOWN, _WINDOW = [5, 10, 20, 39], 3


class Undergeneralization(Study):
    """A student's GP-UCB searches functions that a teacher's GP drew, at each pair of scales."""

    lengthscales: int = setting(10, "how many, evenly spaced; the paper has 30", ge=4, le=60)
    worlds: int = setting(100, "the functions for each pair", ge=10, le=500)

    title: ClassVar[str] = "Undergeneralization: is it a bias that pays?"
    question: ClassVar[str] = (
        "In every search task, people's fitted length scale is shorter than the one that made the "
        "rewards. Is that a flaw?"
    )
    account: ClassVar[str] = (
        "A student that generalizes too far is sure of places that it has not seen, and stops "
        "looking. One that generalizes too little only looks for longer. So the two errors might "
        "have different costs."
    )
    original: ClassVar[str] = (
        "People's task is the authors' simulation: centred functions of unit variance on a grid of "
        "11 by 11, length scales up to 3 tiles, 39 choices with no noise, and their β, τ and "
        "clamps. The thesis also has an optimization set-up, with length scales from a tenth of "
        "the space to all of it."
    )
    reconstruction: ClassVar[str] = (
        "We run the optimization on the same grid, and assume β = 2 and an all but greedy choice. "
        "The contrasts take the student at half and at twice the teacher's scale, on the last "
        "three choices. Rough worlds leave more regret whoever searches them, so the whole map is "
        "also compared within teachers. One holds when it lies two standard errors, over "
        "functions, above zero."
    )
    citation: ClassVar[str] = (
        "Wu, Schulz, Speekenbrink, Nelson & Meder (2018); Schulz (2017), chapter 8."
    )

    def run(self, seed: int) -> xr.DataTree:
        grid, rng = Options.grid(11), np.random.default_rng(seed)
        shares, regrets = np.arange(1, self.lengthscales + 1) / self.lengthscales, []
        for longest, conventions, choice in _SETUPS.values():
            students = choice | {"lengthscale": xr.DataArray(longest * shares, dims="student")}
            settings = {"conventions": conventions, "reward_range": (-0.5, 0.5)}
            for teacher in longest * shares:
                worlds = grid.worlds(self.worlds, teacher, rng, scaled=False)
                worlds -= worlds.mean(axis=1, keepdims=True)
                own = int(rng.integers(2**31))
                found = play(
                    "gp-ucb", grid, worlds, students, trials=39, settings=settings, seed=own
                )
                recent = found["reward"].values[..., np.subtract.outer(_SHOWN, range(_WINDOW))]
                regrets.append(worlds.max(axis=1)[:, None] - recent.mean(axis=-1))
        dims = ("setup", "teacher", "student", "world", "trial")
        table = np.reshape(regrets, (len(_SETUPS), len(shares), *regrets[0].shape))
        coords = {"setup": list(_SETUPS), "teacher": shares, "student": shares, "trial": _SHOWN}
        return xr.DataTree(xr.Dataset({"regret": (dims, table)}, coords))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        numbers = xr.DataArray(np.arange(2, self.lengthscales // 2 + 1, 2), dims="pair")
        claims = {
            "too-far-hurts": "Generalizing too far is costly. The regret that it adds.",
            "too-little-is-safer": "Too little costs less than too far. The difference in regret.",
        }
        why = (
            "A length scale of a tile or less carries little to the neighbours, while a long one "
            "extrapolates slopes and so finds the peak sooner."
        )
        found = []
        for (name, claim), factor in zip(claims.items(), (1, 0.5), strict=True):
            for setup, regret in zip(_SETUPS, results["regret"].sel(trial=39), strict=True):
                over, other = (
                    regret.isel(teacher=numbers - 1, student=(times * numbers).astype(int) - 1)
                    for times in (2, factor)
                )
                label = f"{name}/{setup.split()[-1]}"
                found.append(
                    contrast(label, claim, f"GP-UCB; {setup}", over, other, if_reversed=why)
                )
        claim = "The same over the whole map. The mean regret above the diagonal, less that below."
        for setup, regret in zip(_SETUPS, results["regret"].sel(trial=39), strict=True):
            # Rough worlds leave more regret whoever searches them, and lie mostly above the line.
            maps = {"raw": regret, "within teachers": regret - regret.mean("student")}
            excess = regret["student"] - regret["teacher"]
            for kind, own in maps.items():
                label, model = f"{kind.split()[0]}-map/{setup.split()[-1]}", f"{setup}; {kind}"
                sides = own.where(excess > 0), own.where(excess < 0)
                found.append(contrast(label, claim, model, *sides, if_reversed=why))
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, rows = new_figure(2, len(_SHOWN), 4.8, sharex="row", sharey="row")
        for axes, (setup, (longest, *_)) in zip(rows, _SETUPS.items(), strict=True):
            means = results["regret"].sel(setup=setup).mean("world")
            scales, excess = longest * means["teacher"], means - means.min("student")
            for ax, trial in zip(axes, _SHOWN, strict=True):
                own = excess.sel(trial=trial).transpose("student", "teacher")
                mesh = ax.pcolormesh(scales, scales, own, cmap="Reds", vmin=0, vmax=1)
                ax.axline((1, 1), slope=1, color=INK, lw=1, ls=":")
                ax.set(title=f"Choice {trial}", xlabel="teacher's λ", aspect=1)
            axes[0].set_ylabel(f"{setup.capitalize()}\nstudent's λ")
        figure.colorbar(
            mesh, ax=rows, label="regret beyond the best student's", shrink=0.6, extend="max"
        )
        caption = (
            "Regret is the best payoff less the reward, over three choices. Below the dotted line "
            "the student generalizes too little, and above it too far."
        )
        return [Panel("Teachers and students", caption, figure)]
