"""Draws of a small NumPyro model, and their summary by HPD intervals and a ROPE."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpyro.infer import NUTS, init_to_uniform

from bnp.errors import InputError, NumericalError
from bnp.fitting.bayes.sampling import MOST_DIVERGING, diagnostics, passes
from bnp.runtime import double_precision, quickly_compiled, seed_for
from bnp.splitmix import quick_key

CHAINS, WARMUP, DRAWS = 4, 500, 1000
_EFFORTS = ((1, 0.85), (4, 0.98))  # Steps for each draw that is kept, and the acceptance sought.


def _chain(model: Callable, data: tuple, seed: Any, thinning: Any, acceptance: Any) -> tuple:
    kernel = NUTS(model, target_accept_prob=acceptance, init_strategy=init_to_uniform(radius=1))
    state = kernel.init(quick_key(seed), WARMUP, model_args=data)

    def draw(state: Any, steps: Any) -> tuple[Any, tuple]:
        state = jax.lax.fori_loop(0, steps, lambda _, now: kernel.sample(now, data, {}), state)
        return state, (kernel.postprocess_fn(data, {})(state.z), state.diverging)

    steps = thinning + WARMUP * (np.arange(DRAWS) == 0)
    return jax.lax.scan(draw, state, steps)[1]


@double_precision()
def sampled(model: Callable, data: tuple, seed: int) -> dict[str, np.ndarray]:
    """Every site's draws by NUTS, chains end to end. Chains that fail their checks are run again
    with more effort, and then refused."""
    run = quickly_compiled(_chain)
    for effort in _EFFORTS:
        chains = [run(model, data, seed_for(seed, chain), *effort) for chain in range(CHAINS)]
        sites, diverging = jax.tree.map(lambda *parts: np.stack(parts), *chains)
        everything = np.concatenate([s.reshape(CHAINS, DRAWS, -1) for s in sites.values()], axis=-1)
        checks = diagnostics(everything)
        if passes(checks).all() and diverging.mean() <= MOST_DIVERGING:
            return {name: np.concatenate(site) for name, site in sites.items()}
    raise NumericalError(
        f"The chains of {model.__name__} did not converge: R-hat is up to "
        f"{checks['r_hat'].max():.2f}, and {diverging.mean():.1%} of the steps diverged. There may "
        "be too few participants or blocks for this model."
    )


def hpd(draws: np.ndarray, probability: float = 0.95) -> np.ndarray:
    """The shortest interval that holds this share of each column's draws, shape (2, column)."""
    from arviz_stats.base import array_stats

    if not 0 < probability < 1:
        raise InputError(f"probability={probability} is not valid: it must be between 0 and 1.")
    return array_stats.hdi(draws.T, prob=probability).T


def described(
    draws: np.ndarray,
    labels: Sequence[Any] | pd.Index,
    probability: float,
    rope: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Each column's `mean`, and the `low` and `high` ends of its HPD interval.

    A region of practical equivalence adds `in_rope`, the share of draws inside it, and a `decision`
    (Kruschke 2018): `above` or `below` if the interval is wholly so, `equivalent` if it is wholly
    inside, and otherwise `undecided`.
    """
    low, high = hpd(draws, probability)
    table = pd.DataFrame({"mean": draws.mean(axis=0), "low": low, "high": high}, labels)
    if rope is None:
        return table
    if not rope[0] < rope[1]:
        raise InputError(f"rope={rope} is not valid: give (low, high) with low < high.")
    cases = [low > rope[1], high < rope[0], (low >= rope[0]) & (high <= rope[1])]
    return table.assign(
        in_rope=((draws >= rope[0]) & (draws <= rope[1])).mean(axis=0),
        decision=np.select(cases, ["above", "below", "equivalent"], "undecided"),
    )
