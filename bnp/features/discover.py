"""Find the features that a table's rows are made of."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from bnp import registry
from bnp.errors import InputError
from bnp.features.linear_gaussian import LinearGaussian
from bnp.features.noisy_or import NoisyOr
from bnp.features.result import Features, features_of
from bnp.features.summaries import infer_features
from bnp.io.items import read_items
from bnp.runtime import double_precision, seed_for
from bnp.settings import Configurable, configure, setting

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 50_000, 5_000, 5_000_000
_FAR_FROM_ZERO = 30

Share = Annotated[float, Meta(gt=0, lt=1)] | None


class FeatureSettings(Configurable):
    """The settings of `discover`."""

    likelihood: Literal["auto", "linear-gaussian", "noisy-or"] = setting(
        "auto", "auto is noisy-or if no column holds more than two numbers"
    )
    concentration: Annotated[float, Meta(gt=0, le=20)] | None = setting(None, "α; or inferred")
    leak: Share = setting(None, "noisy-or: the chance of a 1 without a cause; or inferred")
    efficacy: Share = setting(None, "noisy-or: the chance that a cause gives a 1; or inferred")
    density: Share = setting(None, "noisy-or: the share of columns in a feature; or inferred")
    chains: int = setting(4, "independent runs", ge=2, le=64)
    draws: int = setting(60, "kept from each chain", ge=10, le=10_000)


@double_precision()
def discover(
    table: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Features:
    """The posterior over which latent features each row has, under an Indian buffet process.

    Args:
        table: A path, a DataFrame, or an array of the shape (rows, columns). Cells may be empty.
        types: For some columns, one of `real`, `binary`, `categorical`, `name` or `ignore`.
        seed: Picks edits and draws.
        settings: Those of `FeatureSettings`.
    """
    chosen = configure(registry.models, FeatureSettings, settings)
    items = read_items(table, types, (MOST_ROWS, MOST_COLUMNS), keep_constant=True)
    cells = len(items.names) * sum(max(len(column.levels) - 1, 1) for column in items.columns)
    if cells > MOST_CELLS:
        raise InputError(f"{cells:,} cells are more than the limit of {MOST_CELLS:,}.")
    columns = dict(pair for column in items.columns for pair in column.indicators())
    rows = np.column_stack(list(columns.values()))
    graded = [column.name for column in items.columns if not column.levels]
    if graded and chosen.likelihood == "noisy-or":
        raise InputError(f"noisy-or needs columns of two values, and {graded[0]!r} has more.")

    additive = bool(graded) or chosen.likelihood == "linear-gaussian"
    origin, unit = np.zeros(len(columns)), np.ones(len(columns))
    if additive:
        if any(getattr(chosen, name) for name in ("leak", "efficacy", "density")):
            raise InputError("leak, efficacy and density are settings of noisy-or alone.")
        # Zero is left in place where it may mean "no features", which tells one from its absence.
        mean, varies = np.nanmean(rows, axis=0), np.nanmax(rows, axis=0) > np.nanmin(rows, axis=0)
        unit = np.where(varies, np.nanstd(rows, axis=0), 0)
        origin = np.where(np.abs(mean) >= _FAR_FROM_ZERO * unit, mean, 0)
        rows = (rows - origin)[:, varies] / unit[varies]
    model = (
        LinearGaussian(chosen.concentration)
        if additive
        else NoisyOr(chosen.concentration, chosen.leak, chosen.efficacy, chosen.density)
    )

    rng = np.random.default_rng(seed_for(seed, "features"))
    summary = infer_features(model, rows, chosen.chains, chosen.draws, rng)
    return features_of(items, list(columns), summary, origin, unit, additive, chosen, seed)
