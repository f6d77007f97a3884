"""Small regions explain their stimuli better, which decides whether cues share a cause."""

from itertools import product
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from bnp.io.results import from_frame, to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, new_figure
from experiments.studies import conditioning_tasks as tasks
from memory.conditioning import CompoundGeneralization
from memory.conditioning.regions import log_region_evidence

_SIDES, _TRIALS = (0.03, 0.1, 0.3, 0.6), (1, 2, 5, 10, 20)
_LAYOUTS = {"two modalities": tasks.ACROSS_MODALITIES, "one modality": tasks.WITHIN_A_MODALITY}
_EXAMPLES, _OFFSETS = (1, 3, 10), np.linspace(0, 3, 61)
_MODEL = "compound-generalization"
_CLAIMS = {
    "generalization-narrows": (
        "Repeating an example narrows generalization. The density of a stimulus 0.5 away, "
        "relative to the example's own, after 1 example minus after 10."
    ),
    "summation-across-modalities": "Cues of two modalities summate. AB minus one outcome.",
    "less-summation-within-a-modality": (
        "Equally distant cues of one modality summate less (Kehoe et al. 1994). AB across "
        "modalities minus AB within one."
    ),
}
_REASONS = {("", _MODEL): "This depends on the least side and the number of trials; see the grid."}


class SizePrinciple(Study):
    """Summation by the least side of a region and the amount of training."""

    trials: int = setting(10, "training trials of each cue", ge=1, le=100)
    smallest_side: float = setting(0.3, "the least side of a cause's region", ge=1e-3, lt=5)

    title: ClassVar[str] = "The size principle: one cause or two?"
    question: ClassVar[str] = (
        "Why should a tone and a light summate, and two tones not, even when the two pairs are "
        "equally easy to tell apart?"
    )
    account: ClassVar[str] = (
        "A cause draws its stimuli uniformly from a box. Each stimulus then has a density of one "
        "over the box's volume, so with every trial a small box gains on a large one. Two cues "
        "on one axis fit in a thin box, and can share a cause. Cues on two axes need a large "
        "box, so two small ones explain them better, and their effects add.\n\n"
        "The same principle limits the result. If boxes may be very small, enough training gives "
        "every cue its own, and all cues summate. If they must be large, none do."
    )
    original: ClassVar[str] = (
        "The priors on causes, weights and boxes, and the cues' positions: (1, 0) and (0, 1), or "
        "(√2, 0) and (0, 0)."
    )
    reconstruction: ClassVar[str] = (
        "The paper lets a side shrink to 0, for which repeated stimuli leave no proper posterior. "
        "The least side and the numbers of trials are ours, and the default pair was chosen to "
        "give the paper's pattern, so read the grid as well. The likelihood is normalised, where "
        f"the paper averages over assignments of stimuli to causes. {tasks.CRITERION}"
    )
    citation: ClassVar[str] = "Soto, Gershman & Niv (2014), Psychological Review 121, 526-558."

    def run(self, seed: int) -> xr.DataTree:
        rows = []
        sides, counts = sorted({*_SIDES, self.smallest_side}), sorted({*_TRIALS, self.trials})
        for (layout, positions), side, n in product(_LAYOUTS.items(), sides, counts):
            model = CompoundGeneralization(positions=positions, smallest_side=side)
            value, error = tasks.last_test(model, f"{n} A+, {n} B+ | AB?", seed)
            rows.append(
                {"layout": layout, "side": side, "trials": n, "compound": value, "error": error}
            )
        gradients = xr.Dataset(
            {"density": (("offset", "examples"), _gradients(self.smallest_side))},
            {"offset": _OFFSETS, "examples": list(_EXAMPLES)},
        )
        grid = from_frame(pd.DataFrame(rows), "row")
        return xr.DataTree.from_dict({"grid": grid, "gradients": gradients})

    def effects(self, results: xr.DataTree) -> list[Effect]:
        grid = to_frame(results["grid"]).set_index(["side", "trials", "layout"])
        across, within = (grid.loc[self.smallest_side, self.trials, name] for name in _LAYOUTS)
        near = results["gradients"]["density"].sel(offset=0.5, method="nearest").to_numpy()
        verdicts = [
            tasks.judged(near[0] - near[-1], np.nan),
            tasks.judged(across["compound"] - 1, across["error"]),
            tasks.judged(
                across["compound"] - within["compound"], np.hypot(across["error"], within["error"])
            ),
        ]
        table = pd.DataFrame(verdicts).assign(effect=list(_CLAIMS), model=_MODEL)
        return tasks.effects_of(table, _CLAIMS, _REASONS)

    def panels(self, results: xr.DataTree) -> list[Panel]:
        return [self._regions(results), self._grid(to_frame(results["grid"]))]

    def _regions(self, results: xr.DataTree) -> Panel:
        figure, ((left, middle, right),) = new_figure(1, 3, 3.0)
        _draw_boxes(left, np.eye(2), self.smallest_side, "Two modalities")
        _draw_boxes(middle, np.array([[2**0.5, 0], [0, 0]]), self.smallest_side, "One modality")
        for n, colour in zip(_EXAMPLES, (GREY, ORANGE, BLUE), strict=True):
            density = results["gradients"]["density"].sel(examples=n)
            right.plot(_OFFSETS, density, color=colour, label=f"after {n}")
        right.set(xlabel="distance from the example", ylabel="relative density")
        right.set_title("Generalization")
        right.legend(frameon=False)
        caption = (
            "The smallest boxes for one shared cause (orange) and for two (blue). The cues are "
            "equally far apart in both. Right: where a cause's next stimulus is expected, after "
            "it has given the same one 1, 3 or 10 times."
        )
        return Panel("Consequential regions", caption, figure)

    def _grid(self, grid: pd.DataFrame) -> Panel:
        figure, (axes,) = new_figure(1, 2, 3.2, sharey=True)
        for ax, (layout, own) in zip(axes, grid.groupby("layout", sort=False), strict=True):
            table = own.pivot(index="side", columns="trials", values="compound")
            ax.imshow(table, "Blues", vmin=0.8, vmax=2.2, aspect="auto", origin="lower")
            for (y, x), value in np.ndenumerate(table.to_numpy()):
                look: dict[str, Any] = {"color": "white" if value > 1.6 else INK}
                ax.text(x, y, f"{value:.1f}", ha="center", va="center", **look)
            x, y = table.columns.get_loc(self.trials), table.index.get_loc(self.smallest_side)
            ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=ORANGE, lw=2))
            ax.set_xticks(range(table.shape[1]), table.columns)
            ax.set_yticks(range(len(table)), table.index)
            ax.set(title=str(layout).capitalize(), xlabel="training trials of each cue")
        axes[0].set_ylabel("least side of a region")
        caption = (
            "The outcome expected from AB after A+ and B+: 2 is full summation, and 1 is none. "
            "The paper's pattern needs 2 on the left and 1 on the right. The effects are from the "
            f"outlined cell. No standard error exceeds {grid['error'].max():.2f}."
        )
        return Panel("How summation depends on region size and training", caption, figure)


def _gradients(smallest_side: float) -> np.ndarray:
    """The density of a cause's next stimulus at each offset, after n at 0, relative to 0's."""
    tables = [
        log_region_evidence(np.array([[0.0], [offset]]), smallest_side, max(_EXAMPLES) + 1)
        for offset in _OFFSETS
    ]
    both = np.array(tables)[:, 0b11, np.add(_EXAMPLES, 1)]
    return np.exp(both - both[0])


def _draw_boxes(ax: Axes, points: np.ndarray, side: float, title: str) -> None:
    for members, colour in (([0, 1], ORANGE), ([0], BLUE), ([1], BLUE)):
        low, high = points[members].min(axis=0), points[members].max(axis=0)
        size = np.maximum(high - low, side)
        ax.add_patch(Rectangle(tuple((low + high - size) / 2), *size, color=colour, alpha=0.35))
    for name, (x, y) in zip("AB", points, strict=True):
        ax.text(x, y, name, ha="center", va="center", color=INK)
    limits = (-0.2 - side / 2, 1.6 + side / 2)
    ax.set(title=title, xlim=limits, ylim=limits, aspect="equal", xlabel="axis 1", ylabel="axis 2")
