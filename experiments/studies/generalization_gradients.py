"""A kernel is a gradient of generalization, and its width trades bias against variance."""

from typing import ClassVar

import numpy as np
import xarray as xr
from scipy import stats

from bnp.gp.kernels import RBF, OrnsteinUhlenbeck
from bnp.gp.stacking import gram_matrices
from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, GREY, INK, ORANGE, PALETTE, new_figure
from experiments.studies import function_tasks as tasks

_X = np.linspace(0, 1, 64)
_DISTANCES, _LENGTHSCALES = 4 * _X, np.geomspace(0.02, 2, 64)
_QUANTILES = (np.arange(len(_LENGTHSCALES)) + 0.5) / len(_LENGTHSCALES)
_TRUTH = -np.cos(2 * np.pi * _X) + 0.3 * np.sin(6 * np.pi * _X)
_TOLERANCE = 0.05


class GeneralizationGradients(Study):
    """Shepard's law beside three kernels, and the error of a GP against its length scale."""

    examples: int = setting(20, "noisy examples of the seasonal curve", ge=2, le=200)
    noise: float = setting(0.4, "their SD; the curve's own is 0.74", ge=0.01, le=10)
    patterns: int = setting(100, "samples of inputs to average over", ge=3, le=2000)

    title: ClassVar[str] = "Generalization gradients: how far should one example reach?"
    question: ClassVar[str] = (
        "What is learned about one stimulus spreads to its neighbours, and across species it fades "
        "about exponentially with distance. Which kernels behave so, and how wide should one be?"
    )
    account: ClassVar[str] = (
        "After one example, a GP's prediction is its kernel. The RBF kernel is flat at the top, "
        "unlike Shepard's gradient, but a learner unsure of its length scale has a sharp peak "
        "again. A narrow kernel follows the noise, and a wide one misses the function."
    )
    original: ClassVar[str] = (
        "Shepard's derivation: the chance that a second point lies in the same consequential "
        "interval, whose size has an Erlang prior. The lectures' comparison with the RBF kernel."
    )
    reconstruction: ClassVar[str] = (
        "The half-normal prior on the length scale is chosen because it gives the exponential "
        "exactly; other priors give other peaked curves. A generated seasonal curve stands in for "
        "the lecture's London temperatures. There are no human data in this study."
    )
    citation: ClassVar[str] = "Shepard (1987), Science 237; Geman, Bienenstock & Doursat (1992)."

    def run(self, seed: int) -> xr.DataTree:
        sizes = stats.gamma(2).ppf((np.arange(2000) + 0.5) / 2000)
        unsure = [RBF(1.0, scale) for scale in stats.halfnorm.ppf(_QUANTILES)]
        smooth, rough = gram_matrices([RBF(), OrnsteinUhlenbeck()], _DISTANCES)[:, 0]
        gradients = {
            "Shepard": np.maximum(1 - _DISTANCES[:, None] / sizes, 0).mean(axis=1),
            "ornstein-uhlenbeck": rough,
            "rbf": smooth,
            "rbf-of-unknown-width": gram_matrices(unsure, _DISTANCES)[:, 0].mean(axis=0),
        }
        rng, grams = (
            np.random.default_rng(seed),
            gram_matrices([RBF(1.0, s) for s in _LENGTHSCALES], _X),
        )
        means, scatter = [], []
        for shown in rng.integers(len(_X), size=(self.patterns, self.examples)):
            noisy = grams[:, shown[:, None], shown] + self.noise**2 * np.eye(self.examples)
            weights = np.linalg.solve(noisy, grams[:, shown])
            means.append(_TRUTH[shown] @ weights)
            scatter.append(self.noise**2 * (weights**2).sum(axis=1))
        parts = {
            "squared bias": ((np.mean(means, axis=0) - _TRUTH) ** 2).mean(axis=1),
            "variance": (np.var(means, axis=0) + np.mean(scatter, axis=0)).mean(axis=1),
        }
        return tasks.tree_of(
            gradients=xr.Dataset(
                {name: ("distance", v) for name, v in gradients.items()}, {"distance": _DISTANCES}
            ),
            errors=xr.Dataset(
                {name: ("lengthscale", v) for name, v in parts.items()},
                {"lengthscale": _LENGTHSCALES},
            ),
        )

    def effects(self, results: xr.DataTree) -> list[Effect]:
        gradients, errors = results["gradients"].to_dataset(), results["errors"]
        claim = (
            "Generalization falls exponentially with distance. The largest gap from Shepard's "
            f"gradient; it counts below {_TOLERANCE}."
        )
        gaps = abs(gradients.drop_vars("Shepard") - gradients["Shepard"]).max()
        why_not = "A Gaussian is flat at the top, where the exponential is steepest."
        found = [
            tasks.judged(f"shepards-law/{n}", claim, str(n), gap, gap < _TOLERANCE, np.nan, why_not)
            for n, gap in gaps.items()
        ]
        total = (errors["squared bias"] + errors["variance"]).to_numpy()
        ratio = total[[0, -1]].min() / total.min()
        claim = "A middling width predicts best. The error at the better extreme over the least."
        why_not = "With these examples and this noise, an extreme width does as well."
        verdict = ratio, ratio > 1.1, np.nan, why_not
        return [*found, tasks.judged("bias-against-variance", claim, "rbf", *verdict)]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        figure, ((left, right),) = new_figure(1, 2, 3.2)
        gradients, errors = results["gradients"].to_dataset(), results["errors"]
        left.plot(_DISTANCES, gradients["Shepard"], color=GREY, lw=6, alpha=0.5, label="Shepard")
        kernels = gradients.drop_vars("Shepard").items()
        for (name, gradient), colour, style in zip(
            kernels, PALETTE, ("-", "-", "--"), strict=False
        ):
            left.plot(_DISTANCES, gradient, style, color=colour, label=name)
        left.set(xlabel="distance", ylabel="generalization")
        for name, colour in (("squared bias", BLUE), ("variance", ORANGE)):
            right.plot(_LENGTHSCALES, errors[name], color=colour, label=name)
        right.plot(_LENGTHSCALES, errors["squared bias"] + errors["variance"], INK, label="error")
        right.set(xlabel="length scale", xscale="log", ylabel="mean squared error")
        for ax in (left, right):
            ax.legend(frameon=False, fontsize=8)
        caption = (
            "Left: the prediction at each distance from one example. Right: a GP's error on a "
            "seasonal curve. A very narrow kernel is biased too, since it falls back to its mean."
        )
        return [Panel("Gradients, and their width", caption, figure)]
