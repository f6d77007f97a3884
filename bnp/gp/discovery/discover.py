"""Find, explain and forecast the structure of a curve."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from msgspec import Meta

from bnp import registry
from bnp.errors import InputError
from bnp.gp.algebra import Kernel
from bnp.gp.discovery import methods, trees
from bnp.gp.discovery.axes import Axis, axes_of
from bnp.gp.discovery.bases import Library
from bnp.gp.discovery.drift import drifting_rival
from bnp.gp.discovery.evidence import Evidence
from bnp.gp.discovery.forecast import Mixture
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.result import MOST_POINTS, Discovery
from bnp.gp.discovery.search import Search, bic, fit_structure
from bnp.gp.discovery.subsets import subset
from bnp.gp.expressions import kernel_class, parse
from bnp.gp.inputs import as_numbers
from bnp.gp.kernels import Constant, White
from bnp.gp.spectrum import scales_of
from bnp.runtime import double_precision, seed_for
from bnp.settings import Configurable, configure, setting, to_json

DEFAULT_BASES = ("white", "constant", "linear", "rbf", "ornstein-uhlenbeck", "cycle")
MOST_EXACT, MOST_INPUTS = 2_000, 10


class CurveSettings(Configurable):
    """The settings of `discover`."""

    method: Literal["search", "mcmc", "nuts"] = setting("search", "what forecasts average over")
    bases: tuple[str, ...] | None = setting(None, "base kernels; by default six, and plugins'")
    changepoints: bool = setting(True, "whether expressions may have changepoints")
    level: bool = setting(True, "whether y's level is unknown, or else taken to be its mean")
    drift: bool = setting(True, "whether a drifting model shares in forecasts past the data")
    structure: str | None = setting(None, "an expression to fit in place of a search")
    depth: int = setting(8, "the most rounds of search", ge=1, le=30)
    restarts: int = setting(3, "starts for each new base kernel", ge=1, le=50)
    most_kernels: int = setting(14, "the most base kernels in an expression", ge=1, le=20)
    chains: int = setting(4, "for mcmc and nuts", ge=2, le=64)
    draws: Annotated[int, Meta(ge=10, le=100_000)] | None = setting(
        None, "kept from each chain, after as many for warm-up; 1,500 for mcmc and 400 for nuts"
    )
    points: int = setting(
        MOST_EXACT, "the most points used; more are subsampled", ge=100, le=MOST_EXACT
    )


@double_precision()
def discover(x: Any, y: Any, *, seed: int = 0, **settings: Any) -> Discovery:
    """Search sums, products and changepoints of base kernels for those that explain y.

    Starting from noise, each round tries every edit of the best expression so far, and scores it
    by BIC (Lloyd, Duvenaud, Grosse, Tenenbaum & Ghahramani 2014).

    Args:
        x: Numbers or timestamps of shape (n,) or (n, d), in any order, with repeats or gaps.
            The names of a Series or of a DataFrame's columns are used in descriptions.
        y: Outputs of shape (n,). Points where y is NaN are left out.
        seed: Picks starting values, subsets and draws.
        settings: Those of `CurveSettings`. Here `bases` and `structure` may also hold kernels.
    """
    chosen, kernels, structure = _configured(settings)
    rng = np.random.default_rng(seed_for(seed, "curve"))
    axes, points, values, notes = _checked(x, y)
    scales = scales_of(points, (values - values.mean()) / values.std())
    n_given = len(values)
    if n_given > chosen.points:
        rows = subset(points, chosen.points, rng)
        points, values = points[rows], values[rows]
    n, sd = len(values), values.std()
    if sd == 0:
        raise InputError(f"y varies at so few points that a subset of {n:,} misses them all.")

    library = Library(scales)
    # The sample's mean is not the level: part of a cycle, for one, shifts it.
    level = trees.leaf(library.base(Constant()), np.zeros(1))
    if structure is None:
        grammar = Grammar.of(kernels, library, chosen.changepoints, chosen.most_kernels)
    else:
        given = trees.from_kernel(structure, library.base)
        if not trees.is_noisy(given):
            given = trees.from_kernel(structure + White(0.1), library.base)
    evidence = Evidence(library.recipes, points, (values - values.mean()) / sd, float(chosen.level))
    if structure is None:
        fits = Search(grammar, evidence, chosen.restarts, rng).run(chosen.depth)
    else:
        fits = [fit_structure(given, evidence, 2 * chosen.restarts, rng)]

    if chosen.method == "mcmc":
        weighed = methods.by_mcmc(fits, grammar, evidence, chosen.chains, chosen.draws or 1500, rng)
    elif chosen.method == "nuts":
        weighed = methods.by_nuts(fits[0], evidence, sd**2, chosen.chains, chosen.draws or 400, rng)
    else:
        weighed = methods.by_evidence(fits, n)
    doubts = weighed.doubts + ["the best structure's parameters were still moving"] * (
        not weighed.fits[0].settled
    )
    if doubts:
        more = "draws" if weighed.doubts else "restarts"
        notes.append(f"Not converged: {'; '.join(doubts)}. Try more {more}.")

    members = [
        (weight, trees.Node("+", (tree, level)) if chosen.level else tree)
        for weight, tree in weighed.members
    ]
    hedged = chosen.drift and chosen.method == "search" and structure is None
    drift = drifting_rival(fits[0].tree, level, grammar, evidence) if hedged else None
    return Discovery(
        axes=axes,
        output=str(getattr(y, "name", None) or "y"),
        y=values,
        summary=_summary(weighed, n, sd),
        mixture=Mixture(library.recipes, members, points, evidence.y, drift),
        best=weighed.fits[0].tree,
        scales=scales,
        groups=weighed.groups,
        approximation=f"subset of data: {n:,} of {n_given:,} points" if n < n_given else "",
        converged=not doubts,
        notes=notes,
        settings=to_json(chosen),
        seed=seed,
    )


def _configured(settings: Mapping[str, Any]) -> tuple[CurveSettings, list[Kernel], Kernel | None]:
    """The settings as they are recorded, the base kernels, and the structure if one is given."""
    bases, structure = settings.get("bases"), settings.get("structure")
    if bases is None:
        kinds = registry.kernels.working()
        plugins = [name for name, kind in kinds.items() if not kind.__module__.startswith("bnp.")]
        bases = [*DEFAULT_BASES, *plugins]
    bases = bases.split(",") if isinstance(bases, str) else bases
    kernels = [
        _base_kernel(base) for base in (bases if isinstance(bases, list | tuple) else [bases])
    ]
    if not kernels:
        raise InputError("bases needs at least one kernel.")
    if not isinstance(structure, Kernel | str | None):
        raise InputError(f"structure must be a kernel or its text, not {structure!r}.")
    recorded = {
        "bases": [registry.kernels.name_of(type(kernel)) for kernel in kernels],
        "structure": str(structure) if isinstance(structure, Kernel) else structure,
    }
    chosen = configure(registry.kernels, CurveSettings, {**settings, **recorded})
    if chosen.structure is None:
        return chosen, kernels, None
    if chosen.method == "mcmc":
        raise InputError("mcmc samples structures. For the parameters of one, say method=nuts.")
    return chosen, kernels, parse(structure) if isinstance(structure, str) else structure


def _base_kernel(base: Any) -> Kernel:
    kind = kernel_class(base.strip()) if isinstance(base, str) else base
    try:
        kernel = kind() if isinstance(kind, type) else kind
    except TypeError:
        raise InputError(f"The kernel {base} needs a default for each of its fields.") from None
    if not isinstance(kernel, Kernel) or len(kernel.leaves()) > 1:
        raise InputError(f"bases takes base kernels or their names, not {base}.")
    return kernel


def _checked(x: Any, y: Any) -> tuple[tuple[Axis, ...], np.ndarray, np.ndarray, list[str]]:
    """The axes, the points that have a y in an order of their own, and notes."""
    if np.size(y) > MOST_POINTS:
        raise InputError(
            f"{np.size(y):,} points are more than the limit of {MOST_POINTS:,}. Average them over "
            "wider steps of x."
        )
    axes, points = axes_of(x)
    if np.shape(y) not in ((len(points),), (len(points), 1)):
        raise InputError(f"x has {len(points)} points, but y has the shape {np.shape(y)}.")
    if len(axes) > MOST_INPUTS:
        raise InputError(f"{len(axes)} inputs are more than the limit of {MOST_INPUTS}.")
    missing = pd.isna(np.ravel(np.asarray(y))) | np.ravel(y.mask if np.ma.isMA(y) else False)
    values = as_numbers(np.where(missing, 0, np.ravel(y)), "y", None)[~missing, 0]
    points = points[~missing]
    if len(values) < 4:
        raise InputError(
            f"Structure needs at least 4 points with a y, and there are {len(values)}."
        )
    for name, column in zip(["y", *(axis.name for axis in axes)], [values, *points.T], strict=True):
        if column.min() == column.max():
            raise InputError(f"{name} does not vary, so there is no structure to find along it.")
        if np.abs(column).max() > 1e100 or np.ptp(column) < 1e-100:
            raise InputError(f"{name} is beyond 1e100 or varies by less than 1e-100. Rescale it.")
    # Sorted by y, ties have one order however they came. Shuffled, subsets cannot depend on y.
    order = np.random.default_rng(0).permutation(np.lexsort([values, *points.T[::-1]]))
    order = order[np.lexsort(points[order].T[::-1])]
    notes = [f"{missing.sum():,} of {len(missing):,} points have no y, and were left out."]
    return axes, points[order], values[order], notes * bool(missing.any())


def _summary(weighed: methods.Weighed, n: int, sd: float) -> xr.Dataset:
    names = [trees.text(fit.tree) for fit in weighed.fits]
    weights = dict.fromkeys(names, 0.0)
    total = sum(weight for weight, _ in weighed.members)
    for weight, tree in weighed.members:
        weights[trees.text(tree)] += weight / total
    shift = n * np.log(sd)
    columns = {
        "probability": weighed.probabilities,
        "weight": list(weights.values()),
        "bic": [bic(fit, n) + 2 * shift for fit in weighed.fits],
        "log_marginal_likelihood": [-fit.loss - shift for fit in weighed.fits],
        "n_parameters": [trees.n_parameters(fit.tree) for fit in weighed.fits],
    }
    return xr.Dataset({k: ("structure", v) for k, v in columns.items()}, {"structure": names})
