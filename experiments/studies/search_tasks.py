"""What the studies of search share: published parameters, contrasts and learning curves."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

import bnp
from bnp.study import Effect
from bnp.style import GREY
from experiments.studies.display_tasks import difference
from memory.exploration import Options

# The medians of the adults in Schulz, Wu, Ruggeri & Meder (2019).
ADULT = {"lengthscale": 0.84, "beta": 0.233, "temperature": 0.036}
SMOOTH, ROUGH = 4.0, 1.0
NOISE = 0.02
ABOUT_EFFECTS = (
    "Rewards run from 0 to 1. A difference holds when it lies two standard errors, taken over "
    "simulated worlds, on people's side of zero."
)


def earned(rewards: xr.DataArray) -> xr.DataArray:
    """The mean reward of the free choices in each round."""
    return rewards.isel(trial=slice(1, None)).mean("trial")


def contrast(
    name: str,
    claim: str,
    model: str,
    more: xr.DataArray,
    less: xr.DataArray,
    human: float = np.nan,
    if_reversed: str = "",
) -> Effect:
    """The effect that `more` exceeds `less`, paired by `world` and averaged over all else."""
    sides = (side.mean(set(side.dims) - {"world"}).to_series() for side in (more, less))
    return difference(name, claim, model, next(sides), next(sides), if_reversed, human)


def gain(name: str, model: str, rewards: xr.DataArray, human: float = np.nan) -> Effect:
    """The effect that the last fifth of a round pays more than its first."""
    fifth = max(rewards.sizes["trial"] // 5, 1)
    late, early = rewards.isel(trial=slice(-fifth, None)), rewards.isel(trial=slice(1, fifth + 1))
    claim = "People earn more as a round goes on. The last fifth of the choices, less the first."
    return contrast(name, claim, model, late, early, human)


def human_gain(curve: xr.DataArray | None) -> float:
    """What `gain` measures, from people's mean reward on each trial."""
    if curve is None:
        return np.nan
    fifth = max(len(curve) // 5, 1)
    return float(curve[-fifth:].mean() - curve[1 : fifth + 1].mean())


def people(name: str) -> pd.DataFrame | None:
    """A data set's trials, if it is on this machine."""
    return bnp.data.get(name)["trials"] if bnp.data.is_present(name) else None


def steps_taken(options: Options, chosen: xr.DataArray) -> xr.DataArray:
    """The city-block distance of each choice from the last; NaN once a round has ended."""
    assert options.points is not None
    points = xr.DataArray(options.points, dims=("option", "axis"))[chosen].where(chosen >= 0)
    return np.abs(points.diff("trial")).sum("axis", skipna=False)


def repeats(chosen: xr.DataArray) -> xr.DataArray:
    """Whether each choice is of an option that the round has already had."""
    same = chosen.values[..., None] == chosen.values[..., None, :]
    return chosen.copy(data=np.tril(same, -1).any(axis=-1))


def draw_curve(ax: Axes, values: xr.DataArray, along: str = "trial", **style: Any) -> None:
    """The mean over all else, with a band of two standard errors over worlds."""
    each = values.mean(set(values.dims) - {along, "world"})
    mean, error = each.mean("world"), each.std("world") / np.sqrt(each.sizes["world"])
    (line,) = ax.plot(values[along], mean, **style)
    band = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
    ax.fill_between(values[along], mean - 2 * error, mean + 2 * error, **band)  # type: ignore[arg-type]


def draw_people(
    ax: Axes, curve: xr.DataArray | None, colour: str = GREY, label: str = "people"
) -> None:
    """People's mean on each trial, where it is known."""
    if curve is not None:
        ax.plot(np.arange(len(curve)), curve, "o", ms=3, color=colour, label=label)


def draw_round(ax: Axes, world: xr.DataArray, chosen: xr.DataArray, title: str) -> None:
    """A square grid's rewards, with one agent's path from the tile that it was shown."""
    side = round(world.size**0.5)
    y, x = np.divmod(chosen.values[chosen.values >= 0], side)
    ax.imshow(world.values.reshape(side, side), "YlOrBr", vmin=0, vmax=1.15, origin="lower")
    ax.plot(x, y, "o-", color="black", ms=3, lw=0.6, alpha=0.7)
    ax.plot(x[0], y[0], "s", color="black", mfc="white")
    ax.set(xticks=[], yticks=[], title=title)
    ax.spines[:].set_visible(False)
