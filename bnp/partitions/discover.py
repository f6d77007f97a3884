"""Find the clusters in a table's rows."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

import jax
import numpy as np
from msgspec import Meta

from bnp import registry
from bnp.errors import InputError, NumericalError
from bnp.io.items import read_items
from bnp.partitions.columns import as_points, derived, modelled, originals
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

MOST_ROWS, MOST_COLUMNS = 2_000_000, 5_000
_MOST_COLLAPSED, _MOST_HISTORIES = 1_000, 20_000_000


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
    spare, numbers = derived(items.columns), originals(items.columns)
    firsts = np.unique(numbers, return_index=True)[1]
    n, rng = len(firsts), np.random.default_rng(seed_for(seed, "clusters"))
    for name in (items.columns[i].name for i in spare):
        items.notes.append(f"Column {name!r} was left out, as it follows from the others.")
    if n < len(numbers):
        items.notes.append(
            f"{len(numbers) - n:,} rows are copies of others, and were counted once."
        )
    items = items._replace(columns=[c for i, c in enumerate(items.columns) if i not in spare])
    points = as_points(items.columns)
    once = [column._replace(values=column.values[firsts]) for column in items.columns]
    component, rows, used = modelled(once, chosen.component, rng)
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
        rows, shuffled = rows[order], points[firsts[order]]
        starts = [start_from(rows, shuffled, rng) for _ in range(chosen.chains or chains)]
        blocked = method == "blocked" and _can_draw(component, chosen.method)
        method = "blocked" if blocked else "gibbs"
        run = sample_partitions(component, rows, prior, starts, blocked, chosen.draws or draws, rng)
        posterior = run._replace(labels=run.labels[..., np.argsort(order)])
    posterior = posterior._replace(labels=posterior.labels[..., numbers])
    return clusters_of(items, points, posterior, prior, method, used, chosen, seed)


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
