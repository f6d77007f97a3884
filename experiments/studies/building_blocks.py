"""What the three priors expect before any data: clusters, features and functions."""

import math
from typing import Annotated, ClassVar

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array
from msgspec import Meta

from bnp.features import IBP
from bnp.gp import GP, RBF
from bnp.partitions import CRP
from bnp.runtime import quickly_compiled, seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure

Concentration = Annotated[float, Meta(ge=0.1, le=10)]
Lengthscale = Annotated[float, Meta(ge=0.01, le=1)]

_POINTS, _CURVES_SHOWN = 100, 3
_PRIORS = {
    "crp": ("Chinese restaurant process", "α", "clusters"),
    "ibp": ("Indian buffet process", "α", "features"),
    "gp": ("Gaussian process", "ℓ", "zero crossings"),
}


class BuildingBlocks(Study):
    """Draws from each prior at three values of its parameter, counted against closed forms."""

    concentrations: tuple[Concentration, Concentration, Concentration] = setting(
        (0.5, 2.0, 6.0), "three values of α, for the CRP and the IBP"
    )
    discount: float = setting(0.0, "the CRP's Pitman-Yor discount", ge=0, le=0.9)
    lengthscales: tuple[Lengthscale, Lengthscale, Lengthscale] = setting(
        (0.3, 0.1, 0.03), "three values of ℓ, for the GP"
    )
    items: int = setting(30, "the number of items", ge=2, le=100)
    draws: int = setting(400, "from each prior at each value", ge=100, le=2000)

    title: ClassVar[str] = "Building blocks: clusters, features and functions"
    question: ClassVar[str] = (
        "How many kinds of thing are there, how many features do they have, and how wiggly is the "
        "curve that relates them? A learner cannot know in advance. What does a prior look like "
        "that sets no limit, and yet prefers few?"
    )
    account: ClassVar[str] = (
        "In the Chinese restaurant process each item joins one cluster, in proportion to its size, "
        "or opens a new one, in proportion to α. In the Indian buffet process item n takes each "
        "known feature in proportion to its popularity, and Poisson(α / n) new ones. In both, "
        "structure grows with the logarithm of the number of items. A Gaussian process is a prior "
        "over functions, whose values are alike over about a lengthscale ℓ."
    )
    original: ClassVar[str] = "The three priors and their expectations, which are standard results."
    reconstruction: ClassVar[str] = (
        "The values shown. This is no experiment: each effect is a claim about a prior, and holds "
        "if the mean of our draws is within four standard errors of the exact value."
    )
    citation: ClassVar[str] = (
        "Gershman & Blei (2012); Griffiths & Ghahramani (2011); Rasmussen & Williams (2006)."
    )

    def run(self, seed: int) -> xr.DataTree:
        alphas, scales = np.array(self.concentrations, float), np.array(self.lengthscales, float)
        x = np.linspace(0, 1, _POINTS)
        features = alphas * np.sum(1 / np.arange(1, self.items + 1))
        room = math.ceil(features.max() + 7 * math.sqrt(features.max()) + 5)
        labels, owners, curves = map(
            np.asarray,
            quickly_compiled(_draw)(
                (self.draws, self.items, room), seed_for(seed), alphas, self.discount, scales, x
            ),
        )
        clusters = np.ones(len(alphas))
        for seated in range(1, self.items):
            clusters += (alphas + self.discount * clusters) / (alphas + seated)
        # Two standard normals with the correlation ρ differ in sign with probability arccos(ρ) / π.
        crossings = (_POINTS - 1) * np.arccos(np.exp(-0.5 * (x[1] / scales) ** 2)) / np.pi
        seats = labels[0, ..., None] == np.arange(self.items)
        parts = {
            "crp": (alphas, seats, labels.max(axis=-1) + 1, clusters),
            "ibp": (alphas, owners[0], owners.any(axis=-2).sum(axis=-1), features),
            "gp": (scales, curves[:_CURVES_SHOWN].transpose(1, 2, 0), _crossed(curves), crossings),
        }
        return xr.DataTree.from_dict(
            {
                name: xr.Dataset(
                    {
                        "parameter": ("level", values),
                        "example": (("level", "row", "column"), example.astype(float)),
                        "counts": (("draw", "level"), counts),
                        "exact": ("level", exact),
                    }
                )
                for name, (values, example, counts, exact) in parts.items()
            }
        )

    def effects(self, results: xr.DataTree) -> list[Effect]:
        rows = []
        for name, (title, symbol, counted) in _PRIORS.items():
            own = results[name]
            levels = zip(*(own[v].values.T for v in ("parameter", "counts", "exact")), strict=True)
            for number, (parameter, counts, exact) in enumerate(levels, start=1):
                mean, error = counts.mean(), counts.std(ddof=1) / np.sqrt(len(counts))
                claim = f"At {symbol} = {parameter:g} the prior expects {exact:.2f} {counted}."
                holds = bool(abs(mean - exact) < 4 * error)
                rows.append(Effect(f"{name}/{number}", claim, title, mean, holds, error))
        return rows

    def panels(self, results: xr.DataTree) -> list[Panel]:
        return [_draws_panel(results), _counts_panel(results)]


def _draw(
    sizes: tuple[int, int, int],
    seed: Array,
    alphas: Array,
    discount: Array,
    scales: Array,
    x: Array,
) -> tuple[Array, Array, Array]:
    """Draws (draw, level, ...) from the three priors, as one program."""
    (draws, items, room), keys = sizes, jax.random.split(jax.random.wrap_key_data(seed), 3)

    def functions(scale: Array) -> Array:
        return GP(RBF(1.0, scale), x).sample(keys[2], (draws,))

    return (
        CRP(alphas, items, discount).sample(keys[0], (draws,)),
        IBP(alphas, items, room).sample(keys[1], (draws,)).astype(bool),
        jax.lax.map(functions, scales).swapaxes(0, 1),
    )


def _crossed(curves: np.ndarray) -> np.ndarray:
    return np.diff(curves > 0).sum(axis=-1)


def _draws_panel(results: xr.DataTree) -> Panel:
    figure, axes = new_figure(3, 3, 6.6, sharex="col", sharey="col")
    for column, (name, (title, symbol, counted)) in zip(axes.T, _PRIORS.items(), strict=True):
        examples = results[name]["example"].values
        for ax, example, value in zip(column, examples, results[name]["parameter"], strict=True):
            if name == "gp":
                ax.set_prop_cycle(color=[BLUE, ORANGE, GREY])
                ax.plot(np.linspace(0, 1, len(example)), example, linewidth=1.2)
            else:
                used = example[:, : max(examples.any(axis=(0, 1)).sum(), 2)]
                ax.pcolormesh(used, cmap="Blues", vmin=0, vmax=1.2, edgecolor="white", lw=0.2)
                ax.set(ylim=(len(used), 0), ylabel="items")
                ax.locator_params(integer=True)
            heading = f"{title}\n" * (ax is column[0])
            ax.set_title(f"{heading}{symbol} = {value.item():g}", fontsize=10)
        column[-1].set_xlabel("x" if name == "gp" else counted)
    caption = (
        "An item has exactly one cluster, but any number of features. A larger α gives more of "
        "either, and a shorter lengthscale gives functions that turn more often."
    )
    return Panel("Draws from the three priors", caption, figure)


def _counts_panel(results: xr.DataTree) -> Panel:
    figure, (axes,) = new_figure(1, 3, 2.8)
    for ax, (name, (_, symbol, counted)) in zip(axes, _PRIORS.items(), strict=True):
        own = results[name]
        edges = np.arange(own["counts"].max() + 2) - 0.5
        for level, colour in enumerate((GREY, BLUE, ORANGE)):
            label = f"{symbol} = {own['parameter'][level].item():g}"
            ax.hist(
                own["counts"][:, level], edges, density=True, color=colour, alpha=0.7, label=label
            )
            ax.axvline(own["exact"][level], color=INK, linewidth=0.8, linestyle=":")
        ax.set_xlabel(counted)
        ax.legend(frameon=False, fontsize=8)
    axes[0].set_ylabel("share of draws")
    caption = "The amount of structure is itself uncertain. Dotted lines are the exact means."
    return Panel("How much structure each prior expects", caption, figure)
