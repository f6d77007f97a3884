"""Find the clusters in a table's rows."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

import jax
import numpy as np
from msgspec import Meta

from bnp import registry
from bnp.errors import InputError, NumericalError
from bnp.io.items import ItemColumn, read_items
from bnp.partitions.component import Columns, Component
from bnp.partitions.exact import enumerate_posterior
from bnp.partitions.labels import MOST_ENUMERATED
from bnp.partitions.prior import PartitionPrior
from bnp.partitions.result import Clusters, clusters_of
from bnp.partitions.sampler import FIRST_SLOTS, more_slots, sample_partitions
from bnp.partitions.sequential import particle_filter
from bnp.partitions.starts import start_from
from bnp.partitions.summaries import Posterior
from bnp.runtime import double_precision, seed_for
from bnp.settings import Configurable, configure, setting

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 2_000_000, 5_000, 50_000_000
_MOST_FULL, _MOST_COLLAPSED, _MOST_HISTORIES = 30, 1_000, 20_000_000
_BY_TYPE = {"binary": "bernoulli", "categorical": "categorical", "count": "poisson"}


class ClusterSettings(Configurable):
    """The settings of `discover`."""

    method: Literal["auto", "gibbs", "blocked", "exact", "particles", "local-map"] = setting(
        "auto", "auto is gibbs up to 1,000 rows, and blocked beyond"
    )
    component: str | None = setting(None, "one component for all columns; by default, by type")
    concentration: Annotated[float, Meta(gt=0, le=1e6)] | None = setting(
        None, "α; by default it is inferred"
    )
    discount: float = setting(0.0, "the Pitman-Yor discount", ge=0, lt=1)
    chains: Annotated[int, Meta(ge=2, le=64)] | None = setting(None, "4, or 2 above 10,000 rows")
    draws: Annotated[int, Meta(ge=10, le=100_000)] | None = setting(
        None, "kept from each chain; 100, or 16 above 10,000 rows"
    )
    particles: int = setting(200, "for the particle filter", ge=1, le=100_000)


@double_precision()
def discover(
    table: Any, *, types: Mapping[Any, str] | None = None, seed: int = 0, **settings: Any
) -> Clusters:
    """The posterior over partitions of a table's rows, under a Chinese restaurant mixture.

    Args:
        table: A path, a DataFrame, or an array of the shape (rows, columns). Cells may be empty.
        types: For some columns, one of `real`, `binary`, `categorical`, `count`, `name`, `ignore`.
        seed: Picks starts and draws.
        settings: Those of `ClusterSettings`.
    """
    chosen = configure(registry.components, ClusterSettings, settings)
    kind = registry.components.get(chosen.component) if chosen.component else None
    types = {"*": kind.column_type, **(types or {})} if kind else types
    items = read_items(table, types, (MOST_ROWS, MOST_COLUMNS))
    n, rng = len(items.names), np.random.default_rng(seed_for(seed, "clusters"))
    component, rows, used = _model(items.columns, chosen.component, rng)
    points = _points(items.columns)
    prior = PartitionPrior.vague(chosen.discount)
    if chosen.concentration:
        prior = PartitionPrior.among(chosen.concentration, chosen.discount)

    method = chosen.method
    if method == "auto":
        method = "gibbs" if n <= _MOST_COLLAPSED else "blocked"
    if method == "exact":
        posterior = _exactly(component, rows, prior)
    elif method in ("particles", "local-map"):
        particles = chosen.particles if method == "particles" else 1
        posterior = _in_one_pass(component, rows, prior, particles, method == "local-map", rng)
    else:
        chains, draws = (4, 100) if n <= 10_000 else (2, 16)
        # Moves that look at a cluster's first few rows need those to be a fair sample.
        order = rng.permutation(n)
        rows, shuffled = rows[order], points[order]
        starts = [start_from(rows, shuffled, rng) for _ in range(chosen.chains or chains)]
        blocked = method == "blocked" and _can_draw(component, chosen.method)
        method = "blocked" if blocked else "gibbs"
        run = sample_partitions(component, rows, prior, starts, blocked, chosen.draws or draws, rng)
        posterior = run._replace(labels=run.labels[..., np.argsort(order)])
    return clusters_of(items, points, posterior, prior, method, used, chosen, seed)


def _model(
    columns: list[ItemColumn], name: str | None, rng: np.random.Generator
) -> tuple[Component, np.ndarray, dict[str, str]]:
    """The component, the rows as it wants them, and the name of the one used for each type."""
    parts, blocks, used = [], [], {}
    for kind in dict.fromkeys(column.type for column in columns):
        own = [column.values for column in columns if column.type == kind]
        gaussian = "full-gaussian" if 1 < len(own) <= _MOST_FULL else "diagonal-gaussian"
        suits = name and registry.components.get(name).column_type == kind
        used[kind] = name if name and suits else _BY_TYPE.get(kind, gaussian)
        blocks.append(np.column_stack([_smoothed(v, rng) for v in own] if kind == "real" else own))
        parts.append(registry.components.get(used[kind]).for_columns(blocks[-1]))
    widths = tuple(block.shape[1] for block in blocks)
    return parts[0] if len(parts) == 1 else Columns(tuple(parts), widths), np.hstack(blocks), used


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - np.nanmean(values)) / np.nanstd(values)


def _smoothed(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With rounding undone by noise. Otherwise rows that share a value are a perfect cluster."""
    values = _standardised(values)
    gaps = np.diff(np.sort(values[~np.isnan(values)][:5000]))
    if gaps.all():
        return values
    step = min(np.quantile(gaps[gaps > 0], 0.1), 1.0) if gaps.any() else 1.0
    return values + 0.5 * step * rng.standard_normal(len(values))


def _points(columns: list[ItemColumn]) -> np.ndarray:
    """The rows in a space where distance makes sense."""
    cells = len(columns[0].values) * sum(max(len(column.levels) - 1, 1) for column in columns)
    if cells > MOST_CELLS:
        raise InputError(f"{cells:,} cells are more than the limit of {MOST_CELLS:,}.")
    blocks = []
    for column in columns:
        if column.type == "categorical":
            marks = np.column_stack([values for _, values in column.indicators()])
            blocks.append(1.4 * (marks - np.nanmean(marks, axis=0)))
        else:
            blocks.append(_standardised(column.values ** (0.5 if column.type == "count" else 1)))
    return np.column_stack(blocks)


def _can_draw(component: Component, asked: str) -> bool:
    parts = component.parts if isinstance(component, Columns) else [component]
    unable = [type(part).__name__ for part in parts if type(part).draw is Component.draw]
    if unable and asked == "blocked":
        raise InputError(f"The blocked sampler needs {unable[0]}.draw. Say method=gibbs.")
    return not unable


def _exactly(component: Component, rows: np.ndarray, prior: PartitionPrior) -> Posterior:
    if len(rows) > MOST_ENUMERATED:
        raise InputError(f"The exact method takes up to {MOST_ENUMERATED} rows, not {len(rows):,}.")
    if component.fills:
        raise InputError(
            "With empty cells, this component has no exact form. Say method=gibbs, or "
            "component=diagonal-gaussian."
        )
    log_posterior = jax.jit(lambda *given: enumerate_posterior(*given)[:2])(component, rows, prior)
    labels, scores = (np.asarray(part)[None] for part in log_posterior)
    return Posterior(labels, np.exp(scores), None, [], [])


def _in_one_pass(
    component: Component,
    rows: np.ndarray,
    prior: PartitionPrior,
    particles: int,
    greedy: bool,
    rng: np.random.Generator,
) -> Posterior:
    if particles * len(rows) > _MOST_HISTORIES:
        raise InputError(f"Rows times particles is more than the limit of {_MOST_HISTORIES:,}.")
    slots, key = FIRST_SLOTS // 2, jax.random.key(rng.integers(2**32))
    while True:
        run = partial(particle_filter, particles=particles, slots=slots, greedy=greedy)
        filtered = jax.jit(run)(component, rows, prior, key)
        if not filtered.overflow:
            break
        slots = more_slots(slots)
    if not np.isfinite(filtered.log_predictive).all():
        raise NumericalError("The clusters' likelihood is not finite. Look for extreme values.")
    note = "This is one pass through the rows, so it depends on their order and is overconfident."
    return Posterior(np.asarray(filtered.labels, np.int16)[None], None, None, [], [note])
