"""People prefer compositional completions, even of patterns that are not compositional."""

from typing import ClassVar

import jax
import numpy as np
import xarray as xr
from scipy.special import softmax

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import GREY, INK, PALETTE, new_figure
from experiments.stimuli import KINDS, matched_patterns
from experiments.studies import function_tasks as tasks
from memory.functions.catalogue import beliefs
from memory.functions.episodes import Episode
from memory.functions.judgements import choice_episode, plausibility
from memory.functions.noise import PEOPLE

PRIORS = ("compositional", "spectral-mixture", "rbf")
_CHOOSERS, _SHOWN = (*PRIORS[:2], "nearest-the-truth"), 24


class PatternCompletion(Study):
    """Choosing and drawing the rest of a pattern, under compositional and spectral truth."""

    patterns: int = setting(16, "patterns of each kind", ge=3, le=200)
    sensitivity: float = setting(0.3, "the power of an option's density in a choice", gt=0, le=50)

    title: ClassVar[str] = "Pattern completion: how does it go on?"
    question: ClassVar[str] = (
        "People see most of a pattern, and choose among three endings or draw their own. They "
        "prefer the compositional ending even if the pattern came from a spectral mixture. Is that "
        "accuracy, or a bias?"
    )
    account: ClassVar[str] = (
        "A learner finds the endings of its own prior most plausible, whatever made the pattern. A "
        "chooser who only tracked the truth would follow the pattern's kind instead."
    )
    original: ClassVar[str] = (
        "The three kernels, the two kinds of pattern, endings that are posterior means, and the "
        "RMS distance of a drawing from each. Only the directions of people's effects are known "
        "here."
    )
    reconstruction: ClassVar[str] = (
        f"The patterns, with {_SHOWN} of {tasks.DOTS} dots shown, and the choice rule. Drawings "
        "are a learner's mean plus the errors that people make in drawing. That a learner "
        "prefers its own ending is nearly built in; the contrast is with its rivals. "
        f"{tasks.CRITERION}"
    )
    citation: ClassVar[str] = f"{tasks.SCHULZ}."

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed)
        dots = tasks.dotted(np.concatenate(matched_patterns(self.patterns, rng)))
        x, heights = dots[0][0], np.array([y for _, y in dots])
        episodes = [Episode.asking(x[:_SHOWN], y[:_SHOWN], x) for y in heights]
        curves = np.stack([beliefs(prior, episodes).mean for prior in PRIORS], axis=1)
        offered = [
            choice_episode((x[:_SHOWN], y[:_SHOWN]), (x[_SHOWN:], ending[_SHOWN:]))
            for y, own in zip(heights, curves, strict=True)
            for ending in own
        ]
        asked = jax.tree.map(lambda *parts: np.stack(parts), *offered)
        score = jax.jit(jax.vmap(plausibility))
        scores = [score(beliefs(prior, offered), asked) for prior in _CHOOSERS[:2]]
        chances = softmax(self.sensitivity * np.reshape(scores, (2, *curves.shape[:2])), axis=-1)
        nearest = np.eye(len(PRIORS))[_distance(curves, heights[:, None]).argmin(axis=1)]
        drawn = curves[:, :2].swapaxes(0, 1) + PEOPLE.errors(x, len(heights), rng)
        cases = {
            "height": (("pattern", "x"), heights),
            "completion": (("pattern", "ending", "x"), curves),
            "chosen": (("chooser", "pattern", "ending"), np.array([*chances, nearest])),
            "distance": (("drawer", "pattern", "ending"), _distance(drawn[:, :, None], curves)),
        }
        coords = {
            "x": x,
            "ending": list(PRIORS),
            "chooser": list(_CHOOSERS),
            "drawer": list(PRIORS[:2]),
            "kind": ("pattern", np.repeat(KINDS, self.patterns)),
        }
        return tasks.tree_of(patterns=xr.Dataset(cases, coords))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        found, pair = [], list(PRIORS[:2])
        for kind, own in results["patterns"].to_dataset().sel(ending=pair).groupby("kind"):
            claim = (
                f"Of {kind} patterns, people choose the compositional ending. Its share of choices "
                "minus the spectral ending's."
            )
            for chooser in _CHOOSERS:
                gain = -own["chosen"].sel(chooser=chooser).diff("ending")
                found.append(
                    tasks.advantage(f"choice/{kind}-truth/{chooser}", claim, chooser, gain)
                )
            claim = (
                f"Their drawings of {kind} patterns lie nearest the compositional ending. The RMS "
                "distance to the spectral ending minus that to the compositional one."
            )
            if kind == "spectral":
                claim = f"A prediction, which the source does not test. {claim}"
            for drawer in pair:
                gain = own["distance"].sel(drawer=drawer).diff("ending")
                found.append(tasks.advantage(f"drawing/{kind}-truth/{drawer}", claim, drawer, gain))
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        patterns = results["patterns"].to_dataset()
        examples, axes = new_figure(2, 3, 4.0, sharex=True, sharey=True)
        shares, (bars,) = new_figure(1, 2, 2.8, sharey=True)
        for row, ax, (kind, own) in zip(axes, bars, patterns.groupby("kind"), strict=True):
            for cell, height, curves in zip(row, own["height"], own["completion"], strict=False):
                cell.plot(own["x"][:_SHOWN], height[:_SHOWN], ".-", color=INK, lw=0.5)
                cell.plot(own["x"][_SHOWN:], height[_SHOWN:], ".", color=GREY, label="truth")
                for prior, curve, colour in zip(PRIORS, curves, PALETTE, strict=False):
                    cell.plot(own["x"][_SHOWN - 1 :], curve[_SHOWN - 1 :], colour, label=prior)
            row[0].set_ylabel(kind)
            chosen = own["chosen"].mean("pattern").to_pandas()
            tasks.grouped_bars(ax, chosen, title=f"{kind} patterns", xlabel="chooser")
        bars[0].set_ylabel("share of choices")
        for figure in (examples, shares):
            tasks.legend_below(figure)
        return [
            Panel(
                "Three endings",
                "The first patterns of each kind, as each prior ends them.",
                examples,
            ),
            Panel(
                "Which ending is chosen", "Colours are the priors that made the endings.", shares
            ),
        ]


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The RMS distance over the part that was not shown."""
    return np.sqrt(((first - second)[..., _SHOWN:] ** 2).mean(axis=-1))
