"""An MCMC kernel for NumPyro models that hold a CRP or an IBP."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array
from numpyro import handlers
from numpyro.infer import HMC, init_to_sample
from numpyro.infer.gibbs import conditioned, with_conditioning
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import compute_log_probs, unconstrain_fn
from numpyro.util import is_prng_key

from bnp.errors import InputError, unknown
from bnp.features.distributions import IBP
from bnp.gibbs.checks import checked
from bnp.gibbs.sites import Site, Values
from bnp.partitions.distributions import CRP
from bnp.partitions.nested import NestedCRP

_STRUCTURES = CRP | NestedCRP | IBP


class StructureGibbsState(NamedTuple):
    """The latent values `z`, and the state of the inner kernel, if there is anything continuous."""

    z: Values
    hmc_state: Any
    diverging: Array
    i: Array
    rng_key: Array


class StructureGibbs(MCMCKernel):
    """Gibbs sampling of every CRP, nested CRP and IBP site, in turn with NUTS or HMC on the rest.

    Clusters are redrawn by Neal's (2000) algorithm 8, so the likelihood need not be conjugate. The
    model is evaluated once for each item and cluster in a sweep, which suits hundreds of items.

    Args:
        inner_kernel: `NUTS(model)` or `HMC(model)`.
        per_cluster: For a CRP or IBP site, the sites with one value for each of its clusters, nodes
            or features, along the axis that follows its batch. Their length there is the room for
            clusters. They are permuted when labels change, and redrawn from their prior while
            unused. It must treat clusters alike and independently. If room runs out after the
            warm-up, the run stops with an error.
    """

    sample_field = "z"
    default_fields = ("z", "diverging")

    def __init__(
        self, inner_kernel: HMC, per_cluster: Mapping[str, Sequence[str] | str] | None = None
    ) -> None:
        if not isinstance(inner_kernel, HMC) or inner_kernel.model is None:
            raise InputError("StructureGibbs needs NUTS(model) or HMC(model) to wrap.")
        self.model = inner_kernel.model
        self.inner_kernel = inner_kernel.wrap_model(conditioned)
        self.per_cluster = {
            name: [others] if isinstance(others, str) else list(others)
            for name, others in (per_cluster or {}).items()
        }
        self._sample_fn: Callable | None = None

    def init(
        self,
        rng_key: Array,
        num_warmup: int,
        init_params: Any,
        model_args: tuple,
        model_kwargs: dict,
    ) -> StructureGibbsState:
        """`init_params` may hold values of CRP and IBP sites, and unconstrained ones of others."""
        self._warmup = num_warmup
        self._inspect(model_args, model_kwargs or {})
        start = partial(self._start, args=model_args, kwargs=model_kwargs or {})
        if is_prng_key(rng_key):
            self._sample_fn = self._step
            return start(rng_key, init_params or {})
        self._sample_fn = jax.vmap(self._step, (0, None, None))
        return jax.vmap(start)(rng_key, init_params or {})

    def sample(self, state: Any, model_args: tuple, model_kwargs: dict) -> StructureGibbsState:
        assert self._sample_fn is not None
        return self._sample_fn(state, model_args, model_kwargs or {})

    def postprocess_fn(self, model_args: tuple, model_kwargs: dict) -> Callable[[Values], Values]:
        def with_deterministic(values: Values) -> Values:
            trace = self._trace(values, model_args, model_kwargs or {})
            return values | {
                n: s["value"] for n, s in trace.items() if s["type"] == "deterministic"
            }

        return with_deterministic

    def _trace(self, values: Values, args: tuple, kwargs: dict) -> dict[str, Any]:
        return handlers.trace(handlers.substitute(self.model, values)).get_trace(*args, **kwargs)

    def _score(self, site: Site, args: tuple, kwargs: dict, values: Values) -> Array:
        """The log density without the site's own term, which needs its labels in order."""
        terms = compute_log_probs(self.model, args, kwargs, values)[0]
        return sum((term for name, term in terms.items() if name != site.name), jnp.zeros(()))

    def _inspect(self, args: tuple, kwargs: dict) -> None:
        """Find the sites, and refuse a model for which sampling would be wrong."""

        def prototype(site: dict[str, Any]) -> Any:
            if isinstance(site.get("fn"), _STRUCTURES) and not site["is_observed"]:
                zeros = jnp.zeros(site["fn"].shape(), int)
                if isinstance(site["fn"], NestedCRP):
                    return jnp.where(site["fn"].used, site["fn"].support.feasible_like(zeros), -1)
                return zeros
            return init_to_sample(site)

        model = handlers.substitute(handlers.seed(self.model, 0), substitute_fn=prototype)
        trace = handlers.trace(model).get_trace(*args, **kwargs)
        latent = {n: s for n, s in trace.items() if s["type"] == "sample" and not s["is_observed"]}
        names = [name for name, site in latent.items() if isinstance(site["fn"], _STRUCTURES)]
        self._continuous = [name for name in latent if name not in names]
        if not names:
            raise InputError("StructureGibbs found no latent CRP or IBP site in the model.")
        for name in self._continuous:
            if latent[name]["fn"].support.is_discrete:
                raise InputError(
                    f"The site {name!r} is discrete, but not a plain CRP or IBP. Sum it out."
                )
        listed = [other for others in self.per_cluster.values() for other in others]
        for name in self.per_cluster.keys() - set(names):
            raise unknown("CRP or IBP site", name, names)
        for name in set(listed) - set(self._continuous):
            raise unknown("continuous latent site", name, self._continuous)
        if len(set(listed)) < len(listed):
            raise InputError("per_cluster may list a site only once.")
        self._sites = [Site.of(name, self.per_cluster.get(name, ()), trace) for name in names]

    def _start(self, key: Array, given: Values, args: tuple, kwargs: dict) -> StructureGibbsState:
        key, for_inner, *for_sites = jax.random.split(key, 2 + len(self._sites))
        values = {
            site.name: jnp.asarray(given[site.name], int) if site.name in given else site.start(own)
            for site, own in zip(self._sites, for_sites, strict=True)
        }
        inner, held = None, with_conditioning(kwargs, values)
        if self._continuous:
            rest = {name: value for name, value in given.items() if name not in values}
            inner = self.inner_kernel.init(for_inner, self._warmup, rest or None, args, held)
            values |= self._constrained(inner, args, held)
        for site in self._sites:
            values = checked(site, partial(self.model, *args, **kwargs), values)
        return StructureGibbsState(values, inner, jnp.array(False), jnp.zeros((), int), key)

    def _constrained(self, inner: Any, args: tuple, held: dict) -> Values:
        values = self.inner_kernel.postprocess_fn(args, held)(inner.z)
        return {name: values[name] for name in self._continuous}

    def _step(self, state: StructureGibbsState, args: tuple, kwargs: dict) -> StructureGibbsState:
        values, inner, key = state.z, state.hmc_state, state.rng_key
        for site in self._sites:
            key, for_unused, for_sweep = jax.random.split(key, 3)
            model = partial(self.model, *args, **kwargs)
            values = site.redrawn(model, values, site.used(values[site.name]), for_unused)
            prior = self._trace(values, args, kwargs)[site.name]["fn"]
            score = partial(self._score, site, args, kwargs)
            values, overflow = site.sweep(score, prior, values, for_sweep)
            values = eqx.error_if(
                values,
                overflow & (state.i >= self._warmup),
                f"The site {site.name!r} needs room for more than {site.slots} clusters or "
                "features. Lengthen the sites listed for it, and for an IBP raise max_features.",
            )
        if inner is None:
            return StructureGibbsState(values, None, state.diverging, state.i + 1, key)
        held = with_conditioning(kwargs, {site.name: values[site.name] for site in self._sites})
        continuous = {name: values[name] for name in self._continuous}
        inner = inner._replace(z=unconstrain_fn(self.inner_kernel.model, args, held, continuous))
        inner = self.inner_kernel.sample(self.inner_kernel.refresh(inner, args, held), args, held)
        values |= self._constrained(inner, args, held)
        return StructureGibbsState(values, inner, inner.diverging, state.i + 1, key)
