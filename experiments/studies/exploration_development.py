"""How does search change from childhood to adulthood?"""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, PALETTE, new_figure
from experiments.studies import search_tasks as tasks
from experiments.studies.hill_climbing import ALGORITHMS, COOLINGS, climb, refined
from memory.exploration import Options, play

_NAMES = {"lengthscale": "λ", "beta": "β", "temperature": "τ"}
_LIMITS = np.log([[0.095, 5.71], [0.044, 2.39], [np.exp(-5), 0.475]])
# The medians of Giron et al. (2023) in each age group, which is named by its middle.
_BY_AGE = xr.DataArray(
    [
        [0.419, 0.448, 0.665, 0.670, 0.717, 0.895, 1.229],
        [0.545, 0.525, 0.379, 0.367, 0.339, 0.278, 0.236],
        [0.074, 0.018, 0.028, 0.031, 0.031, 0.031, 0.033],
    ],
    {"parameter": list(_NAMES), "age": [5.5, 7.5, 9.5, 12, 15.5, 21, 40]},
)
_FINE, _CLIMBERS = 100, 120


class ExplorationDevelopment(Study):
    """GP-UCB at each age's parameters, and hill climbing over what those parameters earn."""

    lattice: int = setting(12, "the values of each parameter that are simulated", ge=4, le=30)
    rounds: int = setting(100, "the rounds that each of them plays", ge=10, le=1000)
    people: int = setting(160, "how many of schulz2019 to fit, if it is present", ge=0, le=160)

    title: ClassVar[str] = "Development: growing up as an optimization"
    question: ClassVar[str] = (
        "Children explore more than adults and earn less. Are they only more random? And why do "
        "their strategies change quickly at first, and then settle?"
    )
    account: ClassVar[str] = (
        "With age, GP-UCB generalizes more (λ rises), and seeks uncertainty less (β falls). The "
        "temperature τ falls only in the first years. The path resembles a stochastic optimizer "
        "that climbs the reward which each setting of the three parameters earns, and cools."
    )
    original: ClassVar[str] = (
        "The medians by age, the smooth grids, the limits of the landscape, and the optimizers "
        "with their three cooling schedules, on a lattice of 100 values a parameter."
    )
    reconstruction: ClassVar[str] = (
        "The authors simulate a million settings. We simulate a coarser lattice, smooth it and "
        "interpolate, so our landscape has fewer small peaks. Climbers start at the estimates of "
        "the youngest children if giron2023 is present, and otherwise around their median. With "
        f"schulz2019, we also fit people with our own defaults. {tasks.ABOUT_EFFECTS}"
    )
    citation: ClassVar[str] = (
        "Giron, Ciranka, Schulz, van den Bos, Ruggeri, Meder & Wu (2023); Schulz, Wu, Ruggeri & "
        "Meder (2019)."
    )

    def run(self, seed: int) -> xr.DataTree:
        grid, rng = Options.grid(8), np.random.default_rng(seed)
        worlds = grid.worlds(self.rounds, tasks.SMOOTH, rng)
        coarse = {
            name: xr.DataArray(np.exp(np.linspace(ends[0], ends[1], self.lattice)), dims=name)
            for name, ends in zip(_NAMES, _LIMITS, strict=True)
        }
        played = play("gp-ucb", grid, worlds, coarse, seed=seed)
        landscape = refined(tasks.earned(played["reward"]).mean("world").values, _FINE)
        ages = {name: _BY_AGE.sel(parameter=name, drop=True) for name in _NAMES}
        by_age = play("gp-ucb", grid, worlds, ages, noise=tasks.NOISE, seed=seed)

        def cells(values: np.ndarray) -> np.ndarray:
            share = (np.log(values) - _LIMITS[:, 0]) / np.ptp(_LIMITS, axis=1)
            return np.rint(np.clip(share, 0, 1) * (_FINE - 1)).astype(int)

        groups = {}
        starts = _BY_AGE.values[:, 0] * rng.lognormal(0, 0.7, (_CLIMBERS, 3))
        if bnp.data.is_present("giron2023"):
            tables = bnp.data.get("giron2023")
            starts = tables["youngest"][list(_NAMES)].to_numpy()
            groups["published"] = (
                tables["trials"][list(_NAMES)].assign(years=tables["trials"]["age"]).to_xarray()
            )
        paths = np.array(
            [[climb(landscape, cells(starts), a, c, rng) for c in COOLINGS] for a in ALGORITHMS]
        )
        values = np.exp(_LIMITS[:, 0] + paths / (_FINE - 1) * np.ptp(_LIMITS, axis=1))
        heights, dims = landscape[*np.moveaxis(paths, -1, 0)], ("algorithm", "cooling", "step")
        found = xr.Dataset(
            {
                "reward": by_age["reward"],
                "medians": _BY_AGE,
                "height_by_age": ("age", landscape[*cells(_BY_AGE.values.T).T]),
                "landscape": (
                    ("lengthscale_step", "beta_step"),
                    landscape[..., cells(_BY_AGE.values.T)[-1, 2]],
                ),
                "path": ((*dims, "parameter"), np.median(values, axis=3)),
                "height": (dims, heights.mean(axis=3)),
                "highest": landscape.max(),
            },
            {"algorithm": list(ALGORITHMS), "cooling": list(COOLINGS)},
        )
        if self.people >= 10 and (trials := tasks.people("schulz2019")) is not None:
            groups["fitted"] = self._fitted(trials).to_xarray()
        return xr.DataTree.from_dict({"/": found, **groups})

    def _fitted(self, trials: pd.DataFrame) -> pd.DataFrame:
        ages = trials.groupby("participant", sort=False)["age"].first().sort_values(kind="stable")
        ages = ages.iloc[np.linspace(0, len(ages) - 1, self.people).round().astype(int)]
        fit = bnp.fit("gp-ucb", trials[trials["participant"].isin(ages.index)])
        table = fit["estimates"]["estimate"].to_pandas()[list(_NAMES)]
        return table.assign(years=ages)[fit["estimates"]["converged"].values]

    def effects(self, results: xr.DataTree) -> list[Effect]:
        scores, path = tasks.earned(results["reward"]), results["path"]
        claim = "Adults earn more than young children. The difference, at their medians."
        found = [tasks.contrast("adults-earn-more", claim, "GP-UCB", scores[-1], scores[0])]
        if "fitted" in results.children:
            ranks = (
                results["fitted"].to_dataset(inherit=False).to_dataframe().corr("spearman")["years"]
            )
            error = (results["fitted"].sizes["participant"] - 1) ** -0.5
            for name, sign, verb in (("lengthscale", 1, "rises"), ("beta", -1, "falls")):
                claim = f"{_NAMES[name]} {verb} with age. The rank correlation."
                holds = bool(sign * ranks[name] > 2 * error)
                reason = "Too weak in a sample of this size." * (not holds)
                model = "GP-UCB, fitted to schulz2019"
                found.append(
                    Effect(f"age/{name}", claim, model, ranks[name], holds, error, reason=reason)
                )
        fast = path.sel(algorithm="hill climbing", cooling="fast")
        moved, grown = np.log(fast[-1] / fast[0]), np.log(_BY_AGE[:, -1] / _BY_AGE[:, 0])
        for name, value, human in zip(_NAMES, moved.values, grown.values, strict=True):
            verb = "rises" if human > 0 else "falls"
            claim = f"{_NAMES[name]} {verb} from age 5 to adulthood. The log ratio."
            holds = bool(value * human > 0)
            reason = "The optimizer goes the other way." * (not holds)
            found.append(
                Effect(
                    f"climb/{name}",
                    claim,
                    "hill climbing, fast cooling",
                    value,
                    holds,
                    human=human,
                    reason=reason,
                )
            )
        best, heights = (
            results["height"].isel(step=-1).max().item(),
            results["height_by_age"].values,
        )
        share = (heights[-1] - heights[0]) / (best - heights[0])
        claim = "Adults end about as high as the optimizers. Their share of the best one's climb."
        reason = "We take 0.8 to be about as high."
        return [
            *found,
            Effect("adults-near-the-top", claim, "GP-UCB", share, bool(share > 0.8), reason=reason),
        ]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        ages, (axes,) = new_figure(1, 3, 3.0, sharex=True)
        for ax, (name, symbol) in zip(axes, _NAMES.items(), strict=True):
            for group, colour in (("published", GREY), ("fitted", ORANGE)):
                if group in results.children:
                    own = results[group]
                    ax.plot(
                        own["years"], own[name], ".", ms=3, alpha=0.5, color=colour, label=group
                    )
            ax.loglog(
                results["age"],
                results["medians"].sel(parameter=name),
                "o-",
                color=INK,
                label="medians",
            )
            ax.set(
                title=f"{symbol}, {name}",
                xlabel="age",
                ylim=np.exp(_LIMITS[list(_NAMES).index(name)]) * [0.2, 2],
            )
            ax.set_xticks([5, 10, 20, 40], ["5", "10", "20", "40"])
            ax.set_xticks([], minor=True)
        axes[0].legend(frameon=False, fontsize=8)
        figure, ((hill, curves),) = new_figure(1, 2, 3.8)
        edges = (np.exp(np.linspace(ends[0], ends[1], _FINE)) for ends in _LIMITS[:2])
        levels = hill.contourf(*edges, results["landscape"].values.T, 14, cmap="YlOrBr")
        figure.colorbar(levels, label="mean reward")
        fast = results["path"].sel(algorithm="hill climbing", cooling="fast")
        hill.loglog(*fast.values.T[:2], color=BLUE, label="hill climbing, fast")
        hill.loglog(
            *results["medians"].values[:2], "o-", color=INK, mfc="white", label="people, by age"
        )
        hill.set(xlabel="λ", ylabel="β")
        hill.legend(fontsize=8, loc="upper right")
        for algorithm, line in zip(ALGORITHMS, ("-", "--"), strict=True):
            for cooling, colour in zip(COOLINGS, PALETTE, strict=False):
                height = results["height"].sel(algorithm=algorithm, cooling=cooling)
                curves.plot(height, line, color=colour, label=f"{algorithm}, {cooling}")
        curves.axhline(results["height_by_age"][-1].item(), color=INK, lw=1, ls=":", label="adults")
        curves.set(xlabel="step", ylabel="mean reward")
        curves.legend(frameon=False, fontsize=7)
        about = (
            "Grey dots are the authors' estimates, and orange ones ours, where data are present."
        )
        caption = (
            "Left: the landscape at the adults' τ, with the median path of the climbers. Right: "
            "the height that each optimizer reaches."
        )
        return [Panel("Parameters by age", about, ages), Panel("Climbing", caption, figure)]
