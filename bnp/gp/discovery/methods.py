"""The three ways from fitted structures to weighted expressions to forecast with."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from scipy.special import softmax

from bnp.gp.discovery import trees
from bnp.gp.discovery.chain import Chain, State
from bnp.gp.discovery.evidence import Evidence, Fit
from bnp.gp.discovery.grammar import Grammar
from bnp.gp.discovery.search import cost
from bnp.gp.discovery.trees import Node
from bnp.runtime import map_on_cores

# No expression is true of a real series, so its evidence overstates its lead in forecasting.
TEMPERATURE = 3.0
_DRAWS_AVERAGED = 100
_HIGHEST_R_HAT, _LEAST_ESS = 1.05, 100


class Weighed(NamedTuple):
    """Structures from the most probable down, members to forecast with, and any doubts."""

    fits: list[Fit]
    probabilities: np.ndarray
    members: list[tuple[float, Node]]
    doubts: list[str]
    groups: dict[str, xr.Dataset]


def by_evidence(fits: list[Fit], n: int) -> Weighed:
    """Probabilities from BIC, and weights from their 1 / `TEMPERATURE` power."""
    costs = np.array([cost(fit, n) for fit in fits]) if len(fits) > 1 else np.zeros(1)
    weights = softmax(-costs / TEMPERATURE)
    members = [(w, fit.tree) for w, fit in zip(weights, fits, strict=True) if w > 0.002]
    return Weighed(fits, softmax(-costs), members, [], {})


def by_mcmc(
    fits: list[Fit],
    grammar: Grammar,
    evidence: Evidence,
    chains: int,
    draws: int,
    rng: np.random.Generator,
) -> Weighed:
    """Sample expressions, with each chain starting from another of the search's best."""

    def run(job: tuple[int, np.random.Generator]) -> list[State]:
        fit, chain = fits[job[0] % len(fits)], Chain(grammar, evidence, job[1])
        states = [State(trees.binary(fit.tree), fit.loss)]
        for _ in range(2 * draws):
            states.append(chain.sweep(states[-1]))
        return states[-draws:]

    runs = map_on_cores(run, list(enumerate(rng.spawn(chains))), "Sampling")
    names = np.array([[trees.text(state.tree) for state in run] for run in runs])
    losses = np.array([[state.loss for state in run] for run in runs])
    states = [state for run in runs for state in run]
    counts = Counter(names.ravel().tolist()).most_common()
    best = {name: states[i] for i in np.argsort(-losses, axis=None) for name in [names.flat[i]]}
    ranked = [Fit(best[name].tree, best[name].loss, False) for name, _ in counts]
    ranked[0] = evidence.climb(ranked[0].tree)

    watched = {
        "the likelihood": losses,
        "the size of the expression": np.array([[trees.n_leaves(s.tree) for s in r] for r in runs]),
        **{f"the probability of {name}": names == name for name, _ in counts[:3]},
    }
    posterior = xr.Dataset({"structure": (("chain", "draw"), names)})
    shares = np.array([count for _, count in counts]) / len(states)
    members = _thinned([state.tree for state in states])
    return Weighed(ranked, shares, members, _doubts(watched), {"posterior": posterior})


def by_nuts(
    fit: Fit, evidence: Evidence, variance: float, chains: int, draws: int, rng: np.random.Generator
) -> Weighed:
    """Sample one structure's parameters, which are reported for y of this `variance`."""
    from bnp.gp.discovery.nuts import sample_parameters

    u, diverged = sample_parameters(fit.tree, evidence, chains, draws, rng)
    in_units = trees.flatten(trees.scaled(fit.tree, np.log(variance)))
    values = u + in_units.u - trees.flatten(fit.tree).u
    parameters, seen, start = {}, Counter[str](), 0
    for base in in_units.bases:
        label = "Changepoint" if base.recipe.role == "gate" else base.label
        seen[label] += 1
        label += f"_{seen[label]}" * (seen[label] > 1)
        own = base.values(values[..., start : start + base.recipe.size])
        for name, place in base.recipe.places.items():
            for i in range(place.start, place.stop):
                entry = f"[{i - place.start}]" * (place.stop - place.start > 1)
                if start + i not in in_units.pinned:
                    parameters[f"{label}.{name}{entry}"] = own[..., i]
        start += base.recipe.size

    doubts = _doubts(parameters)
    if diverged.mean() > 0.01:
        doubts.append(f"{diverged.sum()} of {diverged.size} draws diverged")
    dims, coords = ("chain", "draw"), {"chain": np.arange(chains), "draw": np.arange(draws)}
    groups = {
        "posterior": xr.Dataset({name: (dims, v) for name, v in parameters.items()}, coords),
        "sample_stats": xr.Dataset({"diverging": (dims, diverged)}, coords),
    }
    members = _thinned([trees.with_coordinates(fit.tree, own) for own in np.concatenate(u)])
    return Weighed([fit], np.ones(1), members, doubts, groups)


def _thinned(drawn: list[Node]) -> list[tuple[float, Node]]:
    kept = drawn[:: -(-len(drawn) // _DRAWS_AVERAGED)]
    return [(1 / len(kept), tree) for tree in kept]


def _doubts(watched: dict[str, np.ndarray]) -> list[str]:
    """The worst R-hat and effective sample size of the ranks, if they are too poor to trust."""
    from scipy.stats import rankdata

    ranks = {
        name: rankdata(v).reshape(v.shape) for name, v in watched.items() if v.min() != v.max()
    }
    doubts = []
    with np.errstate(all="ignore"):
        r_hats = {
            name: np.nan_to_num(split_gelman_rubin(v), nan=np.inf) for name, v in ranks.items()
        }
        sizes = {name: np.nan_to_num(effective_sample_size(v)) for name, v in ranks.items()}
    if ranks and r_hats[worst := max(r_hats, key=r_hats.__getitem__)] > _HIGHEST_R_HAT:
        doubts.append(f"the chains disagree on {worst} (R-hat {min(r_hats[worst], 99):.2f})")
    elif ranks and sizes[worst := min(sizes, key=sizes.__getitem__)] < _LEAST_ESS:
        doubts.append(f"{worst} rests on about {max(sizes[worst], 1):.0f} independent draws")
    return doubts
