"""Smooth functions, and compositional ones, are judged more predictable."""

from typing import ClassVar

import jax
import numpy as np
import xarray as xr

from bnp.gp.kernels import RBF, Matern32, Matern52, OrnsteinUhlenbeck
from bnp.gp.learning_curves import eigenvalues, learning_curve
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import PALETTE, new_figure
from experiments.stimuli import KINDS, study_patterns
from experiments.studies import function_tasks as tasks
from memory.functions.catalogue import beliefs
from memory.functions.judgements import predictability, rating_episode

_KERNELS = {
    "Matérn 1/2": OrnsteinUhlenbeck,
    "Matérn 3/2": Matern32,
    "Matérn 5/2": Matern52,
    "RBF": RBF,
}
_NOISES, _EXAMPLES = [0.05, 0.1, 0.15, 0.2], [10, 20, 30, 40]
_PRIORS = ("compositional", "spectral-mixture")


class Predictability(Study):
    """Learning curves from kernels' spectra, and learners' errors on two kinds of pattern."""

    lengthscale: float = setting(0.2, "of the four kernels, as a share of the width", ge=0.02, le=2)
    patterns: int = setting(30, "generated patterns of each kind", ge=3, le=200)

    title: ClassVar[str] = "Predictability: which functions look easy?"
    question: ClassVar[str] = (
        "People rate how well they could predict a new point of a scatterplot. Which matters most: "
        "the function's smoothness, the noise, or the number of dots? And are compositional "
        "functions rated above spectral ones?"
    )
    account: ClassVar[str] = (
        "A rating follows the error that the learner expects. That error depends on how fast the "
        "kernel's eigenvalues fall, which smoothness sets; noise and sample size only move the "
        "point at which they are cut off."
    )
    original: ClassVar[str] = (
        "The three factors, Sollich's learning curves, and where present the 40 published "
        "patterns. Only the directions of people's effects are known here."
    )
    reconstruction: ClassVar[str] = (
        f"The levels: four Matérn orders, noise SDs of {_NOISES} and {_EXAMPLES} dots. Which "
        "factor matters most depends on such ranges. For the patterns, predictability is that of "
        f"the model function-rating, on {tasks.DOTS} dots. {tasks.CRITERION}"
    )
    citation: ClassVar[str] = (
        f"Schulz, Tenenbaum, Reshef, Speekenbrink & Gershman (2015), CogSci; {tasks.SCHULZ}; "
        "Sollich (1999)."
    )

    def run(self, seed: int) -> xr.DataTree:
        spectra = [eigenvalues(kernel(1.0, self.lengthscale)) for kernel in _KERNELS.values()]
        errors = [[learning_curve(s, sd**2, _EXAMPLES) for sd in _NOISES] for s in spectra]
        levels = {"smoothness": list(_KERNELS), "noise": _NOISES, "examples": _EXAMPLES}
        patterns = study_patterns(self.patterns, np.random.default_rng(seed))
        episodes = [rating_episode(*dots) for dots in tasks.dotted(patterns["height"].to_numpy())]
        asked = jax.tree.map(lambda *parts: np.stack(parts), *episodes)
        rate = jax.jit(jax.vmap(predictability))
        ease = np.array([rate(beliefs(prior, episodes), asked) for prior in _PRIORS])
        return tasks.tree_of(
            curves=xr.Dataset({"error": (list(levels), np.array(errors))}, levels),
            patterns=patterns.assign(ease=(("prior", "pattern"), ease), prior=list(_PRIORS)),
        )

    def effects(self, results: xr.DataTree) -> list[Effect]:
        ease, model = -np.log(results["curves"]["error"]), "learning curves"
        gain = {str(f): float((ease.isel({f: -1}) - ease.isel({f: 0})).mean()) for f in ease.dims}
        gain["noise"] *= -1
        words = {"smoothness": "Smoother", "noise": "Less noisy", "examples": "More densely dotted"}
        measure = "The fall in log error from one end of the range to the other."
        found = [
            tasks.judged(
                f, f"{words[f]} functions are more predictable. {measure}", model, v, v > 0
            )
            for f, v in gain.items()
        ]
        for rival in ("noise", "examples"):
            claim = f"Smoothness matters more than {rival}. The difference between those two falls."
            lead, why_not = gain["smoothness"] - gain[rival], "Not at this length scale."
            name = f"smoothness-over-{rival}"
            found.append(tasks.judged(name, claim, model, lead, lead > 0, np.nan, why_not))
        claim = (
            "Compositional patterns are more predictable than spectral ones. The difference in "
            "minus the log RMS error."
        )
        for source, own in results["patterns"].to_dataset().groupby("source"):
            for prior in _PRIORS:
                by_kind = (own["ease"].sel(prior=prior)[own["kind"] == kind] for kind in KINDS)
                name, model = f"compositional/{prior}-{source}", f"{prior}, {source} patterns"
                found.append(tasks.advantage(name, claim, model, tasks.difference(*by_kind)))
        return found

    def panels(self, results: xr.DataTree) -> list[Panel]:
        curves, (axes,) = new_figure(1, len(_NOISES), 2.9, sharey=True)
        for ax, noise in zip(axes, _NOISES, strict=True):
            errors = results["curves"]["error"].sel(noise=noise)
            for name, error, colour in zip(_KERNELS, errors, PALETTE, strict=False):
                ax.semilogy(_EXAMPLES, error, "o-", color=colour, label=name, ms=3)
            ax.set(title=f"noise SD {noise}", xlabel="dots")
        axes[0].set_ylabel("mean squared error")
        sources = results["patterns"].to_dataset().groupby("source")
        bars, (axes,) = new_figure(1, len(sources), 2.8, sharey=True)
        for ax, (source, own) in zip(axes, sources, strict=True):
            errors = 0.1 * np.exp(-own["ease"].groupby(own["kind"]).mean())
            table = errors.transpose("prior", "kind").to_pandas()
            tasks.grouped_bars(ax, table, title=f"{source} patterns", xlabel="learner")
        axes[0].set_ylabel("typical RMS error")
        for figure in (curves, bars):
            tasks.legend_below(figure)
        return [
            Panel("Learning curves", "Each is computed from its kernel's eigenvalues.", curves),
            Panel("Two kinds of pattern", "A lower error gives a higher rating.", bars),
        ]
