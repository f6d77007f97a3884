"""Models whose state changes from trial to trial."""

from abc import abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array
from numpyro.distributions import Distribution, constraints

from bnp.fitting.model import Model, Params, Prepared


class Learner(Model):
    """A model written as `init`, `respond` and `step`; `predict` and simulation follow.

    Its schema must say `sequential=True`. In `respond` and `step`, `trial` holds one row of each
    prepared array, and the whole of each shared one.
    """

    def __check_init__(self) -> None:
        if not self.schema.sequential:
            raise TypeError(f"{type(self).__name__} learns, so its schema needs sequential=True.")

    @abstractmethod
    def init(self, params: Params, trial: Prepared) -> Any:
        """The state before the first trial, as a pytree."""

    @abstractmethod
    def respond(self, params: Params, state: Any, trial: Prepared) -> Distribution:
        """The distribution of the response on one trial."""

    @abstractmethod
    def step(self, params: Params, state: Any, trial: Prepared) -> Any:
        """The state after a trial. Where `trial["answered"]` is false, the response is unknown."""

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        return _Stacked(self._run(params, prepared, None), len(prepared["real"]))

    def sample(self, params: Params, prepared: Prepared, key: Array, draw: Array) -> Array:
        return self._run(params, prepared, draw)

    def _run(self, params: Params, prepared: Prepared, draw: Array | None) -> Any:
        """Each trial's distribution given the real responses or, with `draw`, simulated ones."""
        shared = {name: prepared[name] for name in prepared.shared}  # type: ignore[attr-defined]
        rows = {name: value for name, value in prepared.items() if name not in shared}

        def at(index: Array | int) -> tuple[Params, dict[str, Any]]:
            now = {name: p[index] if jnp.ndim(p) else p for name, p in params.items()}
            return now, jax.tree.map(lambda column: column[index], rows) | shared

        def advance(state: Any, index: Array) -> tuple[Any, Any]:
            now, trial = at(index)
            outcome = self.respond(now, state, trial)
            if draw is not None:
                outcome = outcome.sample(jax.random.fold_in(draw, index))
                trial |= {
                    "response": outcome.astype(trial["response"].dtype),
                    "answered": trial["real"],
                }
            return self.step(now, state, trial), outcome

        return jax.lax.scan(advance, self.init(*at(0)), jnp.arange(len(rows["real"])))[1]


class _Stacked(Distribution):
    """The per-trial distributions that a scan has stacked, as one batch."""

    support = constraints.dependent
    pytree_data_fields = ("trials",)

    def __init__(self, trials: Distribution, length: int) -> None:
        self.trials = trials
        super().__init__((length, *trials.batch_shape), trials.event_shape, validate_args=False)

    def log_prob(self, value: Array) -> Array:
        return jax.vmap(lambda trial, response: trial.log_prob(response))(self.trials, value)

    @property
    def mean(self) -> Array:
        return jax.vmap(lambda trial: trial.mean)(self.trials)
