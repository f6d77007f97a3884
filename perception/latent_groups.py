"""The ideal observer of who belongs with whom, from the choices that people make."""

from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array, Float
from scipy.special import gammaln, logsumexp, softmax

from bnp.errors import InputError, unknown
from bnp.partitions import Categorical, Enumeration, PartitionPrior, enumerate_posterior
from bnp.partitions.labels import MOST_ENUMERATED
from bnp.runtime import double_precision, padded_size, quickly_compiled

Conventions = Literal["correct", "published"]

MOST_PEOPLE, MOST_OPTIONS = MOST_ENUMERATED, 20
CONCENTRATIONS = tuple(np.linspace(1e-5, 10, 6).tolist())


def group_prior(
    people: int,
    concentration: float | Sequence[float] | np.ndarray = CONCENTRATIONS,
    weights: Sequence[float] | np.ndarray | None = None,
    conventions: Conventions = "correct",
) -> PartitionPrior:
    """A CRP whose α takes each value in proportion to `weights`, by default equally.

    The authors' code lacked the CRP's factor 1 / Γ(α + people) until 2019. `published` restores
    that fault, which moves nearly all the weight to the largest α.
    """
    if conventions not in ("correct", "published"):
        raise unknown("conventions", conventions, ("correct", "published"))
    values = np.ravel(np.asarray(concentration, float))
    shares = np.ones(len(values)) if weights is None else np.ravel(np.asarray(weights, float))
    for name, numbers in (("concentration", values), ("weights", shares)):
        if not (len(numbers) and np.isfinite(numbers).all() and (numbers > 0).all()):
            raise InputError(f"{name} must hold finite numbers above 0.")
    if len(shares) != len(values):
        raise InputError(f"There are {len(shares)} weights for {len(values)} concentrations.")
    logs = np.log(shares) + (gammaln(values + people) if conventions == "published" else 0)
    return PartitionPrior(values, logs - logsumexp(logs))


@double_precision()
def infer_groups(
    choices: Any,
    options: int = 2,
    *,
    concentration: float | Sequence[float] | np.ndarray = CONCENTRATIONS,
    weights: Sequence[float] | np.ndarray | None = None,
    smoothing: float = 1.0,
    conventions: Conventions = "correct",
) -> xr.Dataset:
    """The exact posterior of the latent group model (Gershman, Pouncy & Gweon 2017).

    People are split into groups by z ~ CRP(α). On each issue a group has its own probabilities
    θ ~ Dirichlet(γ, …, γ) for the options, and each member draws a choice from them.

    Args:
        choices: An array or DataFrame (person, issue) of options numbered from 1, with NaN where
            a choice was not seen. Up to 10 people.
        options: How many there are on each issue.
        concentration, weights: α, or several values of it and their prior weights.
        smoothing: γ.
        conventions: `published` has the authors' first prior (see `group_prior`), and counts a
            seen choice in its own prediction.

    Returns:
        `prediction` (person, issue, option), the probability of each choice given all the
        *other* choices; `next_choice`, the same given every choice, for a person asked again;
        `co_clustering` (person, other); `labels` (partition, person) with their `posterior`;
        `concentration_posterior`; and `log_evidence`.
    """
    frame = _checked(choices, options, smoothing)
    (people, issues), codes = frame.shape, frame.to_numpy() - 1
    prior = group_prior(people, concentration, weights, conventions)
    padded = np.pad(codes, ((0, 0), (0, padded_size(issues) - issues)), constant_values=np.nan)
    found, log_joint = jax.tree.map(
        np.asarray, quickly_compiled(_with_prior_table)(options, padded, float(smoothing), prior)
    )
    posterior, groups = np.exp(found.log_posterior), found.labels.max(axis=1) + 1
    counts = smoothing + found.statistics.reshape(len(found.subsets), -1, options)[:, :issues]
    seen = codes[..., None] == np.arange(options)

    def predict(left_out: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        by_person = [
            _predict(counts[members] - own, found.cluster_probabilities[members], own)
            for members, own in zip(found.subsets.T, left_out, strict=True)
        ]
        return ("person", "issue", "option"), np.array(by_person)

    return xr.Dataset(
        {
            "prediction": predict(seen & (conventions == "correct")),
            "next_choice": predict(np.zeros_like(seen)),
            "co_clustering": (("person", "other"), found.co_clustering()),
            "labels": (("partition", "person"), found.labels),
            "posterior": ("partition", posterior),
            "concentration_posterior": (
                "concentration",
                softmax(log_joint, axis=0) @ np.bincount(groups, posterior),
            ),
            "log_evidence": found.log_evidence,
        },
        {
            "person": list(frame.index),
            "other": list(frame.index),
            "issue": list(frame.columns),
            "option": np.arange(1, options + 1),
            "concentration": prior.concentrations,
        },
    )


def _checked(choices: Any, options: int, smoothing: float) -> pd.DataFrame:
    if not isinstance(options, int | np.integer) or not 2 <= options <= MOST_OPTIONS:
        raise InputError(f"options={options} is not a whole number from 2 to {MOST_OPTIONS}.")
    if not 0 < smoothing < np.inf:
        raise InputError(f"smoothing={smoothing} is not a finite number above 0.")
    try:
        shape, frame = np.shape(choices), pd.DataFrame(choices).astype(float)
    except (TypeError, ValueError):
        shape = ()
    if len(shape) != 2 or 0 in shape:
        raise InputError("choices must be numbers, with a row a person and a column an issue.")
    if len(frame) > MOST_PEOPLE:
        raise InputError(f"choices has {len(frame)} rows, but the limit is {MOST_PEOPLE} people.")
    for row, column in np.argwhere(frame.notna() & ~frame.isin(range(1, options + 1)))[:1]:
        raise InputError(
            f"Person {frame.index[row]}, issue {frame.columns[column]}: "
            f"{frame.iat[row, column]:g} is not an option from 1 to {options}. Number the options "
            "from 1, say how many there are, and write NaN for a choice that was not seen."
        )
    return frame


def _enumerate(options: int, codes: Array, smoothing: Array, prior: PartitionPrior) -> Enumeration:
    issues = Categorical(levels=(options,) * codes.shape[1], weights=smoothing)
    return enumerate_posterior(issues, codes, prior)


def _with_prior_table(
    options: int, codes: Array, smoothing: Array, prior: PartitionPrior
) -> tuple[Enumeration, Array]:
    return _enumerate(options, codes, smoothing, prior), prior.log_joint(len(codes), len(codes))


def _predict(counts: np.ndarray, probabilities: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """One person's choices, from the counts (group, issue, option) of each group they may be in."""
    by_group = counts / counts.sum(axis=-1, keepdims=True)
    # Dividing by the chance of a choice takes it out of the posterior over groups.
    chance = np.where(left_out, by_group, 1).prod(axis=-1, keepdims=True)
    total = np.tensordot(probabilities, by_group / chance, 1)
    return total / total.sum(axis=-1, keepdims=True)


def next_choice_by_groups(
    options: int,
    blocks: Float[Array, "block person issue"],
    places: tuple[Array, Array],
    smoothing: Array,
) -> Float[Array, "place groups option"]:
    """P(K groups, and the first person's next choice | the block so far) at α = 1; pure JAX.

    `blocks` has options numbered from 0, and `places` gives each block and issue to predict.
    Another prior only reweights K, from 1 up, so a fit of α need not enumerate again.
    """
    _, people, issues = blocks.shape

    def at(place: tuple[Array, Array]) -> Array:
        block, issue = place
        so_far = jnp.where(jnp.arange(issues) <= issue, blocks[block], jnp.nan)
        found = _enumerate(options, so_far, smoothing, PartitionPrior.among(1.0))
        counts = smoothing + found.statistics.reshape(-1, issues, options)[:, issue]
        own_group = (found.labels == 0) @ 2 ** np.arange(people)
        chances = (counts / counts.sum(axis=1, keepdims=True))[own_group]
        joint = jnp.exp(found.log_posterior)[:, None] * chances
        return jax.ops.segment_sum(joint, found.labels.max(axis=1), people)

    return jax.lax.map(at, places)
