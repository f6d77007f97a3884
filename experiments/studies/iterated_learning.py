"""A function that is passed from learner to learner turns into a rising line."""

from typing import ClassVar

import numpy as np
import xarray as xr

from bnp.errors import InputError
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, PALETTE, new_figure
from experiments.studies import function_tasks as tasks
from memory.functions.iterated import POINTS, iterate

_SHOWN_CHAINS = 8


class IteratedLearning(Study):
    """Chains of Bayesian learners from four starting functions."""

    learner: str = setting("types", "a learner with a set of GP hypotheses")
    generations: int = setting(100, "learners in each chain", ge=4, le=1000)
    chains: int = setting(200, "chains from each start", ge=10, le=1000)
    examples: int = setting(4, "points that each learner sees", ge=1, le=32)

    title: ClassVar[str] = "Iterated learning: where does a function drift?"
    question: ClassVar[str] = (
        "One person's answers become the next person's training. Whatever the first function, "
        "after a few people it is usually a rising line. Why?"
    )
    account: ClassVar[str] = (
        "If each learner hands on a draw from their posterior, the chain is a Gibbs sampler whose "
        "stationary distribution is the prior. The end of the chain shows the bias, not the start."
    )
    original: ClassVar[str] = (
        "The four starts: a rising line, a falling line, a U and random points. Only the direction "
        "of people's result is used."
    )
    reconstruction: ClassVar[str] = (
        "Our learners see a few noisy points, where people had many trials and a poor memory of "
        "them. With more examples the chains reach the same prior more slowly. Even so they take "
        "tens of generations, and people only a few."
    )
    citation: ClassVar[str] = "Kalish, Griffiths & Lewandowsky (2007); Lucas et al. (2015)."

    def run(self, seed: int) -> xr.DataTree:
        starts = {
            "rising": POINTS,
            "falling": 1 - POINTS,
            "U": (2 * POINTS - 1) ** 2,
            "random": np.random.default_rng(seed).permutation(POINTS),
        }
        size = {"generations": self.generations, "chains": self.chains, "examples": self.examples}
        runs = []
        for number, first in enumerate(starts.values()):
            run = iterate(self.learner, first, seed=len(starts) * seed + number, **size)
            if "prior" not in run:
                raise InputError(
                    f"{self.learner} has no prior over hypotheses. Use one like types."
                )
            slopes = (run["function"] * (run["x"] - 0.5)).mean("x") / POINTS.var()
            runs.append(
                run.isel(chain=slice(_SHOWN_CHAINS)).assign(rising=(slopes > 0).mean("chain"))
            )
        return tasks.tree_of(chains=xr.concat(runs, "start").assign_coords(start=list(starts)))

    def effects(self, results: xr.DataTree) -> list[Effect]:
        found = []
        for start in results["chains"]["start"].to_numpy():
            run = results["chains"].to_dataset().sel(start=start)
            late = run.isel(generation=slice(-(self.generations // 4), None)).mean("generation")
            gap = abs(late["share"] - run["prior"]).sum().item() / 2
            claim = (
                f"From the {start} start, chains reach the learner's prior. The total variation "
                "distance over the last quarter of the generations; it counts below 0.1."
            )
            verdict = gap, gap < 0.1, np.nan, "The chains need more generations."
            found.append(tasks.judged(f"reaches-the-prior/{start}", claim, self.learner, *verdict))
            claim = (
                f"From the {start} start, most chains end up rising. Their share; it counts from "
                "2/3."
            )
            why_not = "The prior does not favour rising lines, or the chains have not reached it."
            verdict = late["rising"].item(), late["rising"] > 2 / 3, np.nan, why_not
            found.append(tasks.judged(f"ends-rising/{start}", claim, self.learner, *verdict))
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        chains = results["chains"].to_dataset()
        shown = [
            0,
            1,
            2,
            max(3, self.generations // 10),
            max(4, self.generations // 3),
            self.generations,
        ]
        drift, axes = new_figure(chains.sizes["start"], len(shown), 5.0, sharex=True, sharey=True)
        shares, ((ax,),) = new_figure(1, 1, 2.6)
        likeliest = chains["prior"][0].idxmax().item()
        for row, start, colour in zip(axes, chains["start"].to_numpy(), PALETTE, strict=False):
            own = chains.sel(start=start)
            for cell, generation in zip(row, shown, strict=True):
                cell.plot(POINTS, own["function"][generation].T, color=BLUE, lw=0.7)
                cell.set(ylim=(-0.5, 1.5), xticks=[], yticks=[])
            row[0].set_ylabel(start)
            ax.plot(
                own["generation"], own["share"].sel(group=likeliest), colour, label=f"from {start}"
            )
        for cell, generation in zip(axes[0], shown, strict=True):
            cell.set_title(f"generation {generation}", fontsize=9)
        ax.axhline(chains["prior"].max(), color=GREY, ls="--", label="prior")
        ax.set(xlabel="generation", ylabel=f"share that are {likeliest}", ylim=(0, 1))
        tasks.legend_below(shares)
        return [
            Panel(
                "Down the generations", f"The first {_SHOWN_CHAINS} chains from each start.", drift
            ),
            Panel("Convergence to the prior", "The likeliest group of hypotheses.", shares),
        ]
