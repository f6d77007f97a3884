"""A learner that caches compositions would carry them over. People did not."""

from typing import ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import binomtest

from bnp.io.results import to_frame
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import INK, heatmap, new_figure
from experiments.studies import function_tasks as tasks
from experiments.studies import transfer_tasks as transfer
from memory.functions.catalogue import values_for
from memory.functions.classification import KERNELS, classify
from memory.functions.curves import Curves
from memory.functions.noise import PEOPLE, Hand
from memory.functions.transfer import Hierarchical

GENERATORS = {name: transfer.composed(name) for name in KERNELS}
X = np.r_[0.05, 0.17, 0.30, np.linspace(0.67, 0.95, 20)]
# The thesis's bounds. The period is 2π times the cosine's length scale, of 0.02 to 0.05.
BOUNDS = {"period": (0.126, 0.314), "cos_variance": (0.02, 0.2), "ou_variance": (0.015, 0.2)}
_TRAINING, _GUESSED, _SETS = np.linspace(0.05, 0.95, 30), 10, 3
_GIVEN = {"Lin": (0.24, 0.28, 0.35), "Cos": (0.39, 0.60, 0.40)}
# The dots, the two training blocks, the option that the thesis predicted, and people's share of it
# with and without that training. Table F.3 is not legible enough to give those for the line.
_GROUPS = [
    ("Lin", "Lin+Cos", "Lin+Cos", "Lin+Cos", np.nan),
    ("Lin", "Lin+OU", "Lin+OU", "Lin+OU", np.nan),
    ("Lin", "Lin+Cos", "Lin+OU", "Lin", np.nan),
    ("Cos", "Lin+Cos", "Lin+Cos", "Lin+Cos", 0.11 - 0.16),
    ("Cos", "Cos+OU", "Cos+OU", "Cos+OU", 0.22 - 0.12),
    ("Cos", "Lin+Cos", "Cos+OU", "Cos", 0.21 - 0.36),
]
_LEARNERS = ("wholes", "parts")
_HANDS: dict[str, Hand | None] = {"white": None, "human": PEOPLE}


def extrapolations(count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` drawings on `X` by people who mean each of the six kernels, in their order."""
    generators = transfer.Generators(GENERATORS, X)
    meant = np.concatenate([generators.draw(name, count, rng) for name in KERNELS])
    return meant + PEOPLE.errors(X, len(meant), rng)


class CompositionTransfer(Study):
    """Transfer by wholes and by parts, and why white noise hides what people meant."""

    patterns: int = setting(16, "simulated people in each group", ge=3, le=200)
    concentration: float = setting(1.0, "the learners' readiness for a new kind", ge=0.01, le=100)

    title: ClassVar[str] = "Transfer of compositions: a prediction that people did not bear out"
    question: ClassVar[str] = (
        "People learn two sums of functions: the same sum twice, or two that share a part. The "
        "thesis predicted that they would then expect the repeated sum, or else the shared part. "
        "They did neither. Its analysis of their drawings also named the rough OU kernel for most "
        "people, whatever their training. Why?"
    )
    account: ClassVar[str] = (
        "Learners that cache wholes or parts do show a preference for a repeated sum, so here they "
        "are wrong about people. As for the drawings: a hand's errors wander, and with only white "
        "noise the OU kernel is the one way to explain a wander."
    )
    original: ClassVar[str] = (
        "The kernels of table 7.1, the six groups and their controls, one of the three sets of "
        "transfer dots, the bounds on the period and the variances, and people's choices."
    )
    reconstruction: ClassVar[str] = (
        "The learners and their choice rule. In the recovery, drawings are made with the errors "
        "fitted to Little's data, and classified by BIC with and without that model of errors. So "
        f"the model of errors is right by construction. {tasks.CRITERION}"
    )
    citation: ClassVar[str] = f"{tasks.THESIS}, ch. 7."

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed)
        choices, drawn = self._choices(rng), extrapolations(self.patterns, rng)
        screen = {"x_range": (0, 1), "y_range": (0, 1), "bounds": BOUNDS}
        recovered = []
        for noise, hand in _HANDS.items():
            fits = classify(X, drawn, hand=hand, starts=8, **screen)  # type: ignore[arg-type]
            columns = {"best": fits["best"], "converged": fits["converged"].all("kernel")}
            meant = np.repeat(KERNELS, self.patterns)
            recovered.append(pd.DataFrame(columns).assign(noise=noise, meant=meant))
        return tasks.tree_of(choices=choices, recovered=pd.concat(recovered, ignore_index=True))

    def _choices(self, rng: np.random.Generator) -> pd.DataFrame:
        teacher = transfer.Generators(GENERATORS, _TRAINING)
        offers = transfer.Generators(GENERATORS, X, transfer.SHIFT)
        sets = {name: teacher.draw(name, _SETS, rng) for name in KERNELS[3:]}
        turns = np.arange(self.patterns)
        blocks = [
            np.stack([sets[first][turns % _SETS], sets[second][(turns + 1) % _SETS]], axis=1)
            for _, first, second, *_ in _GROUPS
        ]
        options = np.concatenate(
            [
                np.stack(
                    [offers.draw(k, self.patterns, rng, _GIVEN[dots]) for k in KERNELS], axis=1
                )
                for dots, *_ in _GROUPS
            ]
        )
        group = np.repeat(np.arange(len(_GROUPS)), self.patterns)
        predicted = np.arange(len(group)), np.array([KERNELS.index(g[3]) for g in _GROUPS])[group]
        mind, rows = Curves(Hierarchical().hypotheses, X), []
        untrained = Hierarchical().log_weights(values_for(Hierarchical(), {}))
        control = transfer.choices(mind, untrained[None], options)[predicted]
        for reuse in _LEARNERS:
            learner, lessons = Hierarchical(reuse=reuse), np.concatenate(blocks)  # type: ignore[arg-type]
            log_priors, _ = transfer.trained(
                learner, _TRAINING, lessons, _GUESSED, self.concentration
            )
            gain = transfer.choices(mind, log_priors, options)[predicted] - control
            rows.append(pd.DataFrame({"learner": reuse, "group": group, "gain": gain}))
        return pd.concat(rows, ignore_index=True)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        choices, found = to_frame(results["choices"]), []
        repeated = np.array([first == second for _, first, second, *_ in _GROUPS])
        for name, what, groups in (
            ("no-gain-for-a-repeated-whole", "a sum that they met twice", repeated),
            ("no-gain-for-a-shared-part", "the part that two sums shared", ~repeated),
        ):
            claim = (
                f"Against the thesis's prediction, people do not choose {what} more than controls "
                "do. The gain in its share; people's is for the periodic dots."
            )
            human = float(np.nanmean(np.array([group[-1] for group in _GROUPS])[groups]))
            why_not = (
                "The learner shows the transfer that the thesis predicted, and people did not."
            )
            for learner, own in choices[groups[choices["group"]]].groupby("learner", sort=False):
                gain = own["gain"]
                verdict = gain.mean(), gain.mean() < 2 * gain.sem(), human, why_not, gain.sem()
                found.append(tasks.judged(f"{name}/{learner}", claim, learner, *verdict))

        return found + self._recovery(to_frame(results["recovered"]))

    def _recovery(self, recovered: pd.DataFrame) -> list[Effect]:
        found = []
        smooth = recovered[~recovered["meant"].str.contains("OU")]
        rough = smooth["best"].str.contains("OU").groupby(smooth["noise"])
        claims = {
            "white": "With white noise, a rough kernel is often named although none was meant.",
            "human": "With our model of errors it is not.",
        }
        for noise, claim in claims.items():
            named = rough.get_group(noise)
            often = binomtest(named.sum(), len(named), 0.05, "greater").pvalue < 0.05
            claim += " Its share of such drawings; often means significantly above 0.05."
            verdict = (
                named.mean(),
                often == (noise == "white"),
                np.nan,
                "Not in this sample.",
                np.nan,
            )
            found.append(tasks.judged(f"rough-kernel/{noise}-noise", claim, noise, *verdict))
        meant = recovered[(recovered["noise"] == "human") & recovered["meant"].str.contains("OU")]
        share = meant["best"].str.contains("OU").mean()
        claim = "A rough kernel that was meant is still found. Its share; it counts from a half."
        why_not = "Twenty points cannot tell a wander this mild from an unsteady hand."
        verdict = share, share > 0.5, np.nan, why_not, np.nan
        found.append(tasks.judged("rough-kernel/still-found", claim, "human", *verdict))
        right = (recovered["best"] == recovered["meant"]).groupby(recovered["noise"])
        claim = (
            "Our model of errors recovers more kernels. The gain in the share classified rightly."
        )
        gain = tasks.difference(
            *(right.get_group(noise).astype(float) for noise in ("human", "white"))
        )
        return [*found, tasks.advantage("better-recovery", claim, "human against white", gain)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        gains, ((ax,),) = new_figure(1, 1, 3.0)
        table = to_frame(results["choices"]).pivot_table("gain", "group", "learner", sort=False)
        table.index = [f"{a}, {b}\n{dots} dots → {option}" for dots, a, b, option, _ in _GROUPS]
        tasks.grouped_bars(ax, table, ylabel="gain over controls")
        ax.plot([group[-1] for group in _GROUPS], "D", color=INK, mfc="white", label="people")
        ax.axhline(0, color=INK, lw=0.5)
        tasks.legend_below(gains)
        recovered = to_frame(results["recovered"])
        confusion, (axes,) = new_figure(1, 2, 3.2)
        for ax, (noise, own) in zip(axes, recovered.groupby("noise", sort=False), strict=True):
            shares = pd.crosstab(own["meant"], own["best"], normalize="index")
            shares = shares.reindex(index=KERNELS, columns=KERNELS, fill_value=0)
            heatmap(ax, shares.to_numpy(), KERNELS, KERNELS, "share")
            ax.set(title=f"{noise} noise", xlabel="classified as", ylabel="meant")
        caption = f"{recovered['converged'].mean():.0%} of the drawings' fits converged."
        return [
            Panel("The predicted option", "Its share of choices after each pair of blocks.", gains),
            Panel("Recovering the kernel that was meant", caption, confusion),
        ]
