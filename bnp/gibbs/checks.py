"""Refuse a model whose clusters are not what the sweeps take them for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array
from numpyro.infer.util import compute_log_probs

from bnp.errors import InputError
from bnp.gibbs.sites import Site, Values

_FAULTS = (
    "The model's density changes when the clusters or features of {name!r} are renumbered. List "
    "every site that has one value for each, as in per_cluster={{{name!r}: ['mu']}}, and give "
    "them one prior along their first axis.",
    "The prior of the sites listed for {name!r} ties clusters or features together, as a sum to "
    "zero or one does. Make them independent, given sites that they share.",
    "The model uses the parameters of clusters or features that {name!r} leaves empty, as a mean "
    "over all of them does. Use only those that some item has.",
)


def checked(site: Site, model: Callable[[], Any], values: Values) -> Values:
    """`values`, if the model passes three tests there. Under a trace, the error comes later."""
    faults = jax.jit(partial(_faults, site, model))(values)
    for fault, text in zip(faults, _FAULTS, strict=True):
        if not isinstance(fault, jax.core.Tracer) and fault:
            raise InputError(text.format(name=site.name))
        if isinstance(fault, jax.core.Tracer):
            values = eqx.error_if(values, fault, text.format(name=site.name))
    return values


def _faults(site: Site, model: Callable[[], Any], values: Values) -> list[Array]:
    def terms(values: Values) -> Array:
        """The log density of the per-cluster sites, and that of the rest but the site's own."""
        logs, trace = compute_log_probs(model, (), {}, values)
        inside = [trace[name]["fn"].support(values[name]).all() for name in site.dependents]
        own = sum(logs.pop(name) for name in site.dependents) + jnp.log(jnp.all(jnp.array(inside)))
        return jnp.array([own, sum(log for name, log in logs.items() if name != site.name)])

    def differ(first: Array, second: Array) -> Array:
        return jnp.isfinite(first) & ~(jnp.abs(first - second) <= 1e-4 * (1 + jnp.abs(first)))

    used = site.used(values[site.name])
    other = site.redrawn(model, values, jnp.zeros_like(used), jax.random.key(0))
    kept, swapped = (
        terms(values | {d: site.mixed(slots, values[d], other[d]) for d in site.dependents})
        for slots in (used, ~used)
    )
    own = terms(values)
    return [
        differ(own.sum(), terms(site.rotated(values)).sum()),
        differ(own[0] + terms(other)[0], kept[0] + swapped[0]),
        differ(own[1], kept[1]),
    ]
