"""The analyses of errors and choices in León-Villagrá's thesis, as small NumPyro models.

Each model can be run with NumPyro directly. The functions after them take a table.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Array

from bnp.errors import InputError, unknown
from bnp.io.schema import PARTICIPANT, Column, Table
from bnp.io.sheet import Source
from bnp.io.tables import read_table
from bnp.runtime import seed_for
from memory.functions.posteriors import described, sampled

Rope = tuple[float, float] | None
_CONDITION = Column("condition", "the group of the participant", "label", required=False)
_BLOCK = Column("block", "its number")
_ERROR = Column("error", "the mean absolute error in that block", may_be_empty=True, positive=True)
_RESPONSE = Column("response", "the option chosen", "label", may_be_empty=True)
_EXACT_DRAWS = 40_000


def _by_person(name: str, member: Array, centre: dist.Distribution, spread: Any) -> Array:
    """Normal values about each condition's own; `member` is (person, condition)."""
    group = numpyro.sample(name, centre.expand(member.shape[1:]))
    own = numpyro.sample(f"{name}_z", dist.Normal().expand(member.shape[:1]))
    return member @ group + spread * own


def log_normal_decay(member: Array, person: Array, block: Array, error: Array) -> None:
    """log error ~ N(a + b × block, σ), where each person's a and b are N(their condition's, 1),
    the conditions' are N(0, 10), and σ ~ HalfCauchy(5) (section 5.2.1.1)."""
    own = []
    for name in ("log_start", "log_ratio"):
        group = numpyro.sample(name, dist.Normal(0, 10).expand(member.shape[1:]))
        own.append(numpyro.sample(f"own_{name}", dist.Normal(member @ group, 1))[person])
    sd = numpyro.sample("sd", dist.HalfCauchy(5))
    numpyro.sample("error", dist.LogNormal(own[0] + own[1] * block, sd), obs=error)


def exponential_decay(member: Array, person: Array, block: Array, error: Array) -> None:
    """error ~ N(k exp(−d × block), σ), with positive k and d for each person (appendix D.2.2).

    The thesis gives them gamma distributions under Gamma(0.01, 0.01) priors, most of whose mass
    is below 10⁻³⁰. Ours are log-normal about each condition's median, for errors of mean 1.
    """
    spreads = numpyro.sample("spreads", dist.HalfNormal(0.5).expand([2]))
    start = _by_person("log_start", member, dist.Normal(0, 2), spreads[0])
    rate = _by_person("log_rate", member, dist.Normal(-2, 1.5), spreads[1])
    mean = jnp.exp(start[person] - jnp.exp(rate[person]) * block)
    numpyro.sample("error", dist.Normal(mean, numpyro.sample("sd", dist.HalfNormal(1))), obs=error)


def hierarchical_binomial(successes: Array, trials: Array, chance: Any) -> None:
    """successes ~ Binomial(trials, logistic θ), with θ ~ N(μ, σ) for each group and
    μ ~ N(logit chance, 2) (section 6.2.4). The prior σ ~ HalfNormal(1) is ours."""
    centre = dist.Normal(jax.scipy.special.logit(chance), 2)
    spread = numpyro.sample("sd", dist.HalfNormal(1))
    logits = _by_person("mean", jnp.ones((len(trials), 1)), centre, spread)
    numpyro.sample("successes", dist.BinomialLogits(logits, trials), obs=successes)


def dirichlet_multinomial(counts: Array, concentration: float = 1.0) -> None:
    """counts ~ Multinomial(θ), with θ ~ Dirichlet(concentration) (appendix D.3)."""
    shares = numpyro.sample("shares", dist.Dirichlet(jnp.full(counts.shape, concentration)))
    numpyro.sample("counts", dist.Multinomial(counts.sum(axis=-1), shares), obs=counts)


def _read(source: Source, columns: Mapping[str, str] | None, *wanted: Column) -> pd.DataFrame:
    """The rows that have a value in the last of the columns `wanted`."""
    table, measure = read_table(source, Table("trials", wanted), columns), wanted[-1].name
    table = table[table[measure].notna() & (table[measure] != "")]
    if table.empty:
        raise InputError(f"The column {measure!r} is empty.")
    return table if "condition" in table else table.assign(condition="all")


def error_decay(
    errors: Source,
    form: Literal["log-normal", "exponential"] = "log-normal",
    *,
    columns: Mapping[str, str] | None = None,
    probability: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """How errors fall over blocks, from the columns participant, block, error and any condition.

    Returns:
        By condition, the typical `start`, which is the error in the first block, and `change`, the
        share by which it changes in each block. Each has its mean and HPD interval.
    """
    if form not in ("log-normal", "exponential"):
        raise unknown("form", form, ("log-normal", "exponential"))
    table = _read(errors, columns, PARTICIPANT, _CONDITION, _BLOCK, _ERROR)
    if table["block"].nunique() < 2:
        raise InputError("A change in error needs at least two blocks.")
    person, people = pd.MultiIndex.from_frame(table[["participant", "condition"]]).factorize()
    condition, names = people.get_level_values(1).factorize()
    unit, block = table["error"].mean(), table["block"].to_numpy() - table["block"].min()
    data = np.eye(len(names))[condition], person, block, table["error"].to_numpy() / unit
    if form == "log-normal":
        draws = sampled(log_normal_decay, data, seed)
        log_ratio = draws["log_ratio"]
    else:
        draws = sampled(exponential_decay, data, seed)
        log_ratio = -np.exp(draws["log_rate"])
    values = np.hstack([unit * np.exp(draws["log_start"]), np.expm1(log_ratio)])
    labels = pd.MultiIndex.from_product([["start", "change"], names], names=["value", "condition"])
    return described(values, labels, probability)


def choice_rate(
    trials: Source,
    option: str,
    chance: float,
    *,
    by: str = "participant",
    rope: Rope = None,
    columns: Mapping[str, str] | None = None,
    probability: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """How often the column response is `option`, under `hierarchical_binomial`.

    Args:
        chance: The rate of guessing, on which the prior is centred.
        by: The column whose levels each have a rate.
        rope: The rates that count as chance; by default those within 0.05 of it.

    Returns:
        The mean, HPD interval and decision for the `population`, logistic μ, and then each level.
    """
    if not 0 < chance < 1:
        raise InputError(f"chance={chance} is not valid: it must be between 0 and 1.")
    table = _read(trials, columns, Column(by, kind="label"), _RESPONSE)
    if str(option) not in set(table["response"]):
        raise unknown("option", str(option), table["response"].unique()[:20])
    chosen = (table["response"] == str(option)).groupby(table[by], sort=False).agg(["sum", "size"])
    draws = sampled(hierarchical_binomial, (*chosen.to_numpy().T, chance), seed)
    logits = draws["mean"] + draws["sd"][:, None] * np.pad(draws["mean_z"], ((0, 0), (1, 0)))
    labels = pd.Index(["population", *chosen.index], name=by)
    rope = rope or (chance - 0.05, chance + 0.05)
    return described(1 / (1 + np.exp(-logits)), labels, probability, rope)


def choice_shares(
    trials: Source,
    options: Sequence[str] | None = None,
    *,
    rope: Rope = None,
    columns: Mapping[str, str] | None = None,
    probability: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Each option's share of the column response in each condition, under `dirichlet_multinomial`.

    The posterior is Dirichlet(1 + counts), so it is drawn from directly.

    Args:
        options: All that were offered; by default those that someone chose.
        rope: The shares that count as chance; by default those within 0.05 of it.

    Returns:
        By condition and option: the mean, HPD interval, decision, and p(share > chance).
    """
    table = _read(trials, columns, _CONDITION, _RESPONSE)
    offered = list(dict.fromkeys(map(str, table["response"] if options is None else options)))
    for stray in sorted(set(table["response"]) - set(offered)):
        raise unknown("option", stray, offered)
    if len(offered) < 2:
        raise InputError("Everyone chose the same option. Name all that were offered, in options=.")
    counts = pd.crosstab(table["condition"], table["response"]).reindex(
        columns=offered, fill_value=0
    )
    rng, chance = np.random.default_rng(seed_for(seed, "shares")), 1 / len(offered)
    draws = np.hstack([rng.dirichlet(1 + row, _EXACT_DRAWS) for row in counts.to_numpy()])
    labels = pd.MultiIndex.from_product([counts.index, offered], names=["condition", "option"])
    found = described(draws, labels, probability, rope or (chance - 0.05, chance + 0.05))
    return found.assign(above_chance=(draws > chance).mean(axis=0))
