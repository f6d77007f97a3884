"""Does code length predict how badly people redraw a pattern from memory?"""

import numpy as np
import xarray as xr

import bnp
from bnp.study import Effect, Panel
from bnp.style import new_figure
from experiments.datasets.schulz2020 import redrawing_errors
from experiments.studies.display_tasks import COLOURS, PRIORS

NOISES = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0)


def code_lengths_and_errors() -> xr.Dataset:
    """For each published pattern that was drawn: people's mean error, and its code lengths."""
    tables = bnp.data.get("schulz2020")
    error = redrawing_errors(tables).groupby("display")["error"].mean()
    lengths = [
        [
            bnp.gp.code_length(tables["displays"], prior, noise=noise)["code_length"].sel(
                display=list(error.index)
            )
            for noise in NOISES
        ]
        for prior in PRIORS
    ]
    kinds = tables["patterns"].set_index("display")["kind"][error.index]
    return xr.Dataset(
        {
            "code_length": (("prior", "noise", "pattern"), np.array(lengths)),
            "error": ("pattern", error.to_numpy()),
        },
        {"prior": list(PRIORS), "noise": list(NOISES), "kind": ("pattern", list(kinds))},
    )


def held_out_lengths(lengths: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each pattern's code length, as a z-score, at the noise level that suits the other patterns.

    `lengths` has the shape (noise, pattern). A pattern's duplicates are left out with it.
    """
    scores = []
    for own in lengths.T:
        others = ~np.isclose(lengths.T, own).all(axis=1)
        best = np.corrcoef(lengths[:, others], errors[others])[-1, :-1].argmax()
        scores.append((own[best] - lengths[best, others].mean()) / lengths[best, others].std())
    return np.array(scores)


def effects(found: xr.Dataset) -> list[Effect]:
    """The correlation under each prior, with the noise cross-validated."""
    claim = (
        "Some patterns are redrawn from memory worse than others (Schulz, Quiroga & Gershman "
        "2020). The correlation of code length with people's error, with the noise level "
        "cross-validated."
    )
    errors, rows = found["error"].to_numpy(), []
    for prior, label in PRIORS.items():
        lengths = found["code_length"].sel(prior=prior)
        r, fixed = (
            np.corrcoef(v, errors)[0, 1]
            for v in (held_out_lengths(lengths.values, errors), lengths.sel(noise=0.5))
        )
        error = np.sqrt((1 - r**2) / (len(errors) - 2))
        model, note = (
            f"{label}; {len(errors)} published patterns",
            f"With the noise fixed at 0.5, r = {fixed:.3f}.",
        )
        rows.append(
            Effect(f"redrawing/{prior}", claim, model, r, r > 2 * error, error, reason=note)
        )
    return rows


def panel(found: xr.Dataset) -> Panel:
    """Error against held-out code length, under each prior."""
    figure, (axes,) = new_figure(1, len(PRIORS), 3.1, sharey=True)
    errors = found["error"].to_numpy()
    for ax, (prior, label) in zip(axes, PRIORS.items(), strict=True):
        lengths = held_out_lengths(found["code_length"].sel(prior=prior).values, errors)
        for kind in np.unique(found["kind"]):
            own = found["kind"].values == kind
            ax.scatter(lengths[own], errors[own], 22, COLOURS[kind], label=kind)
        ax.set(
            title=f"{label}: r = {np.corrcoef(lengths, errors)[0, 1]:.2f}",
            xlabel="code length (z-score)",
        )
    axes[0].set_ylabel("people's redrawing error")
    axes[0].legend(frameon=False, handletextpad=0)
    caption = (
        "Each dot is a published pattern that people saw for ten seconds and then redrew. A "
        "pattern's code length is taken at the noise level that best fits the other patterns. "
        "Compare the three priors: a good correlation is not yet evidence for composition."
    )
    return Panel("Model against people: redrawing from memory", caption, figure)
