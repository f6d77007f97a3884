"""Regular displays are easier to compare, easier to hold, and look less numerous."""

from typing import ClassVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bnp.runtime import seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, ORANGE, new_figure, new_mosaic
from memory.compression import apparent_number, code_lengths, items_held
from perception.grid_memory import Memory, proportion_correct, sample_grids

_KINDS = {"regular": BLUE, "random": ORANGE}
_MEMORIES: dict[Memory, str] = {
    "outliers": "texture and outliers",
    "summary": "texture and random cells",
    "items": "random cells only",
}
_CODES = {"pairs": 2, "colours": 1}
_SIDE, _SMOOTHNESS = 5, (0.2, 0.5)
_COLOURS, _BLOCKS, _TRIALS = 8, 10, 60
_KEPT = 0.725  # With the pairs that shuffling restores, about 80% are regular.
_ARRAYS, _PAIRS = 200, (2, 10)


class StatisticalRegularities(Study):
    """Three observers who exploit regularities, each beside one who cannot."""

    grids: int = setting(300, "change detection: grids of each kind", ge=10, le=5000)
    capacity: int = setting(4, "change detection: the cells that memory holds", ge=0, le=25)
    learners: int = setting(12, "simulated people in the other two tasks", ge=3, le=200)
    budget: float = setting(10.0, "memory: its size in bits", gt=0, le=100)
    weight: float = setting(0.2, "numerosity: the share of an estimate due to bits", ge=0, le=1)

    title: ClassVar[str] = "Statistical regularities: what does structure buy?"
    question: ClassVar[str] = (
        "A change is easier to see in a patterned grid than in a random one. People hold more "
        "colours in mind when the colours come in familiar pairs. And an array of such pairs "
        "looks less numerous than the same dots shuffled. Can an observer who describes displays "
        "economically show all three?"
    )
    account: ClassVar[str] = (
        "For grids, memory keeps a summary, how far neighbours match across and down, and the few "
        "cells that fit it worst. A test that fits the summary badly has probably changed.\n\n"
        "For colours, the observer counts how often each pair occurs and gives common pairs short "
        "codes. Memory holds a fixed number of bits, so short codes mean more colours. If the "
        "sense of number leans on the length of that code, regular arrays look sparser."
    )
    original: ClassVar[str] = (
        "The three findings, and in outline the first two models: a Markov random field with "
        "outliers, and a learned Huffman code with a fixed budget. We had neither the papers nor "
        "their data, so only directions are compared."
    )
    reconstruction: ClassVar[str] = (
        "Every number, stimulus and decision rule, and the whole model of numerosity. That model "
        "assumes that fewer bits look like fewer dots, so its size of effect is set by the weight."
    )
    citation: ClassVar[str] = (
        "Brady & Tenenbaum (2013); Brady, Konkle & Alvarez (2009); Zhao & Yu (2016)."
    )

    def run(self, seed: int) -> xr.DataTree:
        tasks = {"change": self._change, "memory": self._memory, "number": self._number}
        return xr.DataTree.from_dict(
            {
                name: task(np.random.default_rng(seed_for(seed, name)))
                for name, task in tasks.items()
            }
        )

    def _change(self, rng: np.random.Generator) -> xr.Dataset:
        smooth = rng.uniform(*_SMOOTHNESS, (self.grids, 2))
        grids = [sample_grids(textures, (_SIDE, _SIDE), rng) for textures in (smooth, 0 * smooth)]
        correct = [[proportion_correct(g, self.capacity, m, rng) for g in grids] for m in _MEMORIES]
        return xr.Dataset(
            {
                "correct": (("memory", "kind", "grid"), np.array(correct)),
                "examples": (("kind", "example", "row", "column"), np.array(grids)[:, :3]),
            },
            {"memory": list(_MEMORIES), "kind": list(_KINDS)},
        )

    def _memory(self, rng: np.random.Generator) -> xr.Dataset:
        last = np.arange(_BLOCKS * _TRIALS) >= (_BLOCKS - 1) * _TRIALS
        shown = [
            [_paired_displays(kept * ~last, rng) for _ in range(self.learners)]
            for kept in (_KEPT, 0.0)
        ]
        held = items_held(_COLOURS, _bits(np.array(shown)), self.budget)
        by_block = held.reshape(*held.shape[:-1], _BLOCKS, _TRIALS).mean(axis=-1)
        pairs = np.array(shown[0])[:, ~last].reshape(-1, 2)
        return xr.Dataset(
            {
                "held": (("code", "kind", "learner", "block"), by_block),
                "regular_share": np.mean((pairs[:, 0] % 2 == 0) & (np.diff(pairs)[:, 0] == 1)),
            },
            {"code": list(_CODES), "kind": list(_KINDS), "block": np.arange(1, _BLOCKS + 1)},
        )

    def _number(self, rng: np.random.Generator) -> xr.Dataset:
        shape, width = (self.learners, _ARRAYS), 2 * _PAIRS[1]
        dots = 2 * rng.integers(*_PAIRS, shape, endpoint=True)
        absent = np.arange(width) >= dots[..., None]
        pairs = rng.integers(_COLOURS // 2, size=(*shape, _PAIRS[1]))
        regular = np.where(absent, -1, 2 * pairs.repeat(2, axis=-1) + np.arange(width) % 2)
        shuffled = np.take_along_axis(regular, np.argsort(rng.random(absent.shape) + absent), -1)
        seen = apparent_number(dots, _bits(np.array([regular, shuffled])), _COLOURS, self.weight)
        return xr.Dataset(
            {"error": (("code", "kind", "learner", "array"), seen / dots - 1)},
            {"code": list(_CODES), "kind": list(_KINDS), "array": np.arange(1, _ARRAYS + 1)},
        )

    def effects(self, results: xr.DataTree) -> list[Effect]:
        claim = "Changes are easier to see in smooth grids. The gain in proportion correct."
        rows = [
            _advantage(
                f"change/{memory}", claim, label, results["change/correct"].sel(memory=memory)
            )
            for memory, label in _MEMORIES.items()
        ]
        for code in _CODES:
            model, held = f"a code for {code}", results["memory/held"].sel(code=code)
            claim = "More colours are held once their pairs are familiar. The gain in block 9."
            rows.append(_advantage(f"memory/{code}", claim, model, held.sel(block=_BLOCKS - 1)))
            claim = (
                "Arrays of recurring pairs look less numerous. The fall, as a share of the dots."
            )
            error = results["number/error"].sel(code=code).mean("array")
            rows.append(_advantage(f"number/{code}", claim, model, -error))

        held = results["memory/held"].sel(code="pairs")
        claim = "The gain goes when the pairs are shuffled. The fall from block 9 to block 10."
        fall = held.sel(kind="regular", block=[_BLOCKS - 1, _BLOCKS]).T
        gap = (held[0] - held[1]).sel(block=_BLOCKS).mean().item()
        note = f"In block 10 it holds {gap:+.2f} colours against the control, in a code now stale."
        return [*rows, _advantage("memory-falls-back", claim, "a code for pairs", fall, note)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        return [_change_panel(results["change"]), _code_panel(results)]


def _paired_displays(kept: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each colour once a trial. The pairs (0, 1), (2, 3), … are `kept` or shuffled together."""
    displays = np.tile(np.arange(_COLOURS), (len(kept), 1))
    loose = (rng.random((len(kept), _COLOURS // 2)) >= kept[:, None]).repeat(2, axis=1)
    trials = np.nonzero(loose)[0]
    displays[loose] = displays[loose][np.argsort(trials + rng.random(len(trials)))]
    return displays


def _bits(shown: np.ndarray) -> np.ndarray:
    """From displays (kind, learner, trial, item), their bits (code, kind, learner, trial)."""
    return np.array(
        [
            [[code_lengths(displays, _COLOURS, chunk) for displays in kind] for kind in shown]
            for chunk in _CODES.values()
        ]
    )


def _advantage(name: str, claim: str, model: str, scores: xr.DataArray, note: str = "") -> Effect:
    """The first row of `scores` against the second; it holds beyond two standard errors."""
    differences = scores.values[0] - scores.values[1]
    value = round(float(differences.mean()), 12)
    error = float(differences.std(ddof=1) / np.sqrt(len(differences)))
    holds = value > 2 * error
    reason = note or ("" if holds else "The two kinds of display do not differ reliably for it.")
    return Effect(name, claim, model, value, holds, error, reason=reason)


def _change_panel(found: xr.DataTree) -> Panel:
    figure, axes = new_mosaic("abcg;defg", 3.0, width_ratios=(1, 1, 1, 4.5))
    for letter, grid in zip("abcdef", found["examples"].values.reshape(6, _SIDE, -1), strict=True):
        axes[letter].pcolormesh(grid, cmap="Greys", vmin=-1.6, vmax=1.6, edgecolor="white")
        axes[letter].set(xticks=[], yticks=[], xlim=(-0.5, _SIDE + 0.5), aspect=1, frame_on=False)
    for letter, offset, (kind, colour) in zip("ad", (-0.2, 0.2), _KINDS.items(), strict=True):
        axes[letter].set_ylabel(kind)
        correct = found["correct"].sel(kind=kind)
        error = correct.std("grid") / np.sqrt(correct.sizes["grid"])
        places = np.arange(len(_MEMORIES)) + offset
        axes["g"].bar(places, correct.mean("grid"), 0.38, yerr=error, color=colour, label=kind)
    labels = [label.replace(" and ", " and\n") for label in _MEMORIES.values()]
    axes["g"].set_xticks(range(len(labels)), labels)
    axes["g"].set(ylabel="proportion correct", ylim=(0.5, 1))
    axes["g"].legend(frameon=False)
    caption = (
        "Left: smooth and random grids. Right: accuracy when one cell changes on half the trials, "
        "for three memories with the same number of cells. Bars show standard errors over grids."
    )
    return Panel("Change detection in grids", caption, figure)


def _code_panel(results: xr.DataTree) -> Panel:
    figure, ((memory, number),) = new_figure(1, 2, 3.2)

    def draw(ax: Axes, curves: xr.DataArray, along: str) -> None:
        for kind, colour in _KINDS.items():
            ax.plot(curves[along], curves.sel(code="pairs", kind=kind), color=colour, label=kind)
        rival = curves.sel(code="colours", kind="regular")
        ax.plot(curves[along], rival, "--", color=GREY, label="regular, blind to pairs")

    draw(memory, results["memory/held"].mean("learner"), "block")
    memory.set(title="Memory", xlabel="block", ylabel="colours held", ylim=(0, _COLOURS))
    memory.legend(frameon=False, fontsize=8, loc="lower left")
    draw(number, 100 * results["number/error"].mean("learner").coarsen(array=10).mean(), "array")
    number.set(title="Numerosity", xlabel="arrays seen", ylabel="error in the estimate (%)")
    caption = (
        f"Left: {results['memory/regular_share'].item():.0%} of pairs are regular for nine blocks, "
        "and the tenth is random. Right: arrays of 4 to 20 dots in recurring pairs, against the "
        "same dots shuffled. Both curves are means over simulated people."
    )
    return Panel("A learned code: memory and numerosity", caption, figure)
