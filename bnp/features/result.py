"""What `discover` found that a table's rows are made of."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.features.summaries import Summary
from bnp.found import Found
from bnp.io.items import Items
from bnp.settings import Configurable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Features(Found):
    """The features that most of the posterior's draws have, from the commonest down."""

    kind = "features"
    caption = (
        "Above: what each feature does to each column. Below: the probability that each row has "
        "each feature, and the posterior over the number of features, passing ones included."
    )

    @property
    def n_features(self) -> int:
        """How many there are."""
        return self.findings["n_features"]

    @property
    def owners(self) -> np.ndarray:
        """By row and feature, 1 where the row more likely than not has it."""
        return self.tree["rows"]["owners"].to_numpy()

    @property
    def probabilities(self) -> np.ndarray:
        """By row and feature, the probability that the row has it."""
        return self.tree["rows"]["probabilities"].to_numpy()

    @property
    def loadings(self) -> xr.DataArray:
        """By feature and column: what it adds, or for noisy-OR the chance that it covers it."""
        return self.tree["features"]["loadings"]

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: `n_features`, `concentration`, `score`, and the noise's parameters."""
        return self.tree["posterior"].to_dataset()

    def reconstruction(self) -> xr.DataArray:
        """What these features predict for every cell, empty ones too: a mean, or a probability."""
        loadings, mean = self.loadings.to_numpy(), self.posterior.mean(["chain", "draw"])
        if self.findings["likelihood"] == "noisy-or":
            off = np.full((len(self.owners), loadings.shape[1]), 1 - mean["leak"].item())
            for has, covers in zip(self.probabilities.T, loadings, strict=True):
                off *= 1 - mean["efficacy"].item() * np.outer(has, covers)
            values = 1 - off
        else:
            values = self.tree["features"]["baseline"].to_numpy() + self.probabilities @ loadings
        names = self.tree["rows"]["names"].to_numpy()
        return xr.DataArray(values, {"row": names, "column": self.loadings["column"].to_numpy()})

    def table(self) -> pd.DataFrame:
        columns = {f"feature_{k}": own for k, own in enumerate(self.probabilities.T)}
        return pd.DataFrame({"row": self.tree["rows"]["names"].to_numpy(), **columns})

    def plot(self) -> "Figure":
        from bnp.features.figures import features_figure

        return features_figure(self)


def features_of(
    items: Items,
    columns: list[str],
    summary: Summary,
    origin: np.ndarray,
    unit: np.ndarray,
    additive: bool,
    settings: Configurable,
    seed: int,
) -> Features:
    """In the user's units. A column whose `unit` is 0 does not vary, and was not modelled."""

    def in_units(values: np.ndarray) -> np.ndarray:
        whole = np.zeros((*values.shape[:-1], len(unit)))
        whole[..., unit > 0] = values
        return whole * unit

    def by_draw(value: Callable[..., Any]) -> np.ndarray:
        return np.array([[value(draw) for draw in chain] for chain in summary.draws])

    loadings, owners = in_units(summary.loadings), (summary.probabilities > 0.5).astype(int)
    counts, dims = by_draw(lambda draw: len(draw.loadings)), ("chain", "draw")
    posterior: dict[str, Any] = {
        "n_features": (dims, counts),
        "concentration": (dims, by_draw(lambda draw: draw.concentration)),
        "score": (dims, by_draw(lambda draw: draw.score)),
    }
    if additive:
        variances = by_draw(lambda draw: draw.parameters["noise_variance"])
        posterior["noise_sd"] = ((*dims, "column"), in_units(np.sqrt(variances)))
    else:
        for name in ("leak", "efficacy", "density"):
            posterior[name] = (dims, by_draw(lambda draw, name=name: draw.parameters[name]))
    groups = {
        "rows": xr.Dataset(
            {
                "names": ("row", items.names),
                "owners": (("row", "feature"), owners),
                "probabilities": (("row", "feature"), summary.probabilities),
            }
        ),
        "features": xr.Dataset(
            {
                "loadings": (("feature", "column"), loadings),
                "baseline": ("column", origin + in_units(summary.baseline)),
                "unit": ("column", unit),
                "persistence": ("feature", summary.persistence),
            },
            {"feature": np.arange(len(loadings)), "column": columns},
        ),
        "posterior": xr.Dataset(posterior),
    }
    sentences = [
        f"Feature {k}: in {size:,} row{'s' * (size != 1)}; {_effect(own, unit, columns, additive)}."
        for k, (size, own) in enumerate(zip(owners.sum(axis=0).tolist(), loadings, strict=True))
    ]
    number, shares = len(loadings), np.bincount(counts.ravel()) / counts.size
    likelihood = "linear-gaussian" if additive else "noisy-or"
    return Features.of(
        groups,
        settings,
        seed,
        summary.doubts,
        [f"{len(columns):,} columns were modelled as {likelihood}.", *items.notes],
        headline=f"{number} feature{'s' * (number != 1)} in {len(owners):,} rows",
        sentences=sentences,
        n_features=number,
        columns=columns,
        loadings=loadings.tolist(),
        n_features_posterior={str(k): share for k, share in enumerate(shares.tolist()) if share},
        concentration=float(posterior["concentration"][1].mean()),
        likelihood=likelihood,
    )


def _effect(loadings: np.ndarray, unit: np.ndarray, columns: list[str], additive: bool) -> str:
    sizes = np.abs(loadings) / np.where(unit > 0, unit, 1)
    strong = np.flatnonzero(sizes > (0.4 * sizes.max() if additive else 0.5))
    shown = np.sort(strong[np.argsort(-sizes[strong], kind="stable")[:6]])
    named = [columns[i] + f" ({loadings[i]:+.3g})" * additive for i in shown]
    rest = f" and {len(strong) - len(shown)} more" * (len(strong) > len(shown))
    return f"{'changes' if additive else 'covers'} {', '.join(named) or 'no column clearly'}{rest}"
