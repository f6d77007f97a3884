"""Which structure did the dots have? The tables, response rule and design that rivals share."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, ArrayLike
from msgspec import Meta
from numpyro.distributions import CategoricalProbs, Distribution

from bnp.fitting.model import Model, Params, Prepared, Tables
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.fitting.responses import LAPSE_PRIOR, with_lapse
from bnp.io.schema import Column, Schema
from bnp.settings import setting
from perception.motion.candidates import GLOBAL_SHARE, OWN_SHARE, Candidates, parse_candidates
from perception.motion.clips import TRAJECTORIES, Clips, circular_table, read_clips

YANG_2021 = "Yang, Bill, Drugowitsch & Gershman (2021), Scientific Reports."
# Their displays: turns a second, seconds, and frames a second.
SPEED, TIME_CONSTANT, FRAME_RATE = 1 / np.pi, 1.5, 50.0
_FRAMES, _SHARES = 201, (0.0, 0.2, 0.35, 0.55, 0.75)
_LAPSE = 0.14


def choose_structure(
    evidence: ArrayLike, owners: np.ndarray, beta: ArrayLike, biases: ArrayLike, lapse: ArrayLike
) -> Array:
    """The response rule of Yang et al. (2021), from (..., tree) to (..., label).

    A tree h of a label c with m trees has weight exp(β(ℓₕ − ln m) + b꜀), and a label has the sum
    of its trees' weights, except on a lapse. Their bias is b / β; ours stays finite as β falls.
    """
    members = np.eye(owners.max() + 1)[owners]
    drive = beta * (evidence - np.log(members.sum(axis=0))[owners]) + jnp.asarray(biases)[owners]
    return with_lapse(jax.nn.softmax(drive) @ members, lapse, members.shape[1])


class StructureChoice(Model):
    """A choice among candidate structures, by each tree's log likelihood for the display."""

    candidates: tuple[str, ...] = setting(
        ("C", "H"), "responses and their trees, as in I,G,C,H or 'one: 0 0 0, two: 0 0 1 | 0 1 0'"
    )
    period: Annotated[float, Meta(ge=0)] | None = setting(
        None, "for x alone, the circumference, or 0 for a line; by default the table's column"
    )

    meanings: ClassVar = {
        "beta": "the inverse temperature: the weight on a tree's log likelihood",
        "bias_H": "the log odds added to a response; each label but the first has one",
        "lapse": "the share of trials answered at random",
        "noise": "the sd of sensory noise in a velocity, over the display's RMS speed",
    }

    def __check_init__(self) -> None:
        parse_candidates(tuple(self.candidates))

    @property
    def structures(self) -> Candidates:
        """The parsed `candidates`."""
        return parse_candidates(tuple(self.candidates))

    @property
    def schema(self) -> Schema:
        levels = tuple((label,) for label in self.structures.labels)
        return Schema(
            (Column("display", "the display's id", "label", refers_to=TRAJECTORIES.name),),
            Column("response", "the label of the chosen candidate", "choice", levels=levels),
            (TRAJECTORIES,),
        )

    def priors(self) -> dict[str, Distribution]:
        return {
            "beta": BoundedLogNormal(0.1, 2.0, 1e-4, 10.0),
            **dict.fromkeys(self.structures.biases, BoundedNormal(0.0, 5.0, -100.0, 100.0)),
            "lapse": LAPSE_PRIOR,
        }

    def fixed(self) -> dict[str, float]:
        return {"lapse": _LAPSE}

    @abstractmethod
    def summarise(self, batches: list[Clips]) -> list[np.ndarray]:
        """For each batch, all that `evidence` needs, with the shape (display, tree, ...)."""

    def evidence(self, params: Params, prepared: Prepared) -> Array:
        """Each tree's log likelihood, with the shape (trial, tree)."""
        return prepared["summary"]

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        table = tables[TRAJECTORIES.name]
        shown = table[table["display"].isin(trials["display"])]
        batches = list(read_clips(shown, self.structures.shared.shape[1], self.period))
        names = pd.Index(np.concatenate([clips.names for clips in batches]))
        summaries = np.concatenate(self.summarise(batches))
        return {"summary": summaries[names.get_indexer(trials["display"])]}

    def predict(self, params: Params, prepared: Prepared, key: Array) -> Distribution:
        biases = jnp.array([0.0, *(params[name] for name in self.structures.biases)])
        evidence, owners = self.evidence(params, prepared), self.structures.owners
        chosen = choose_structure(evidence, owners, params["beta"], biases, params["lapse"])
        return CategoricalProbs(jnp.maximum(chosen, 1e-12), validate_args=False)

    def expected(self, distribution: Distribution) -> Array:
        """The mean label, counted from 0: with two labels, the probability of the second."""
        return distribution.probs @ jnp.arange(len(self.structures.labels))

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Blends of two labels' first trees. For C and H, this is Yang et al.'s experiment 2."""
        _, firsts = np.unique(self.structures.owners, return_index=True)
        pure = self.structures.covariances(GLOBAL_SHARE, OWN_SHARE)[firsts]
        pairs = np.sort(rng.random((n_trials, len(pure))).argsort(axis=1)[:, :2], axis=1)
        blend = rng.permutation(np.resize(_SHARES, n_trials))[:, None, None] / GLOBAL_SHARE
        turns = _wander((1 - blend) * pure[pairs[:, 0]] + blend * pure[pairs[:, 1]], rng)
        period = 2 * np.pi if self.period is None else self.period
        x = turns % 1 * period if period else turns * 2 * np.pi
        names = [f"d{number + 1}" for number in range(n_trials)]
        times = np.tile(np.arange(_FRAMES) / FRAME_RATE, (n_trials, 1))
        table = circular_table(names, times, x, period)
        return {"trials": pd.DataFrame({"display": names}), TRAJECTORIES.name: table}


def _wander(covariances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions (display, frame, dot) in turns, whose velocities are Ornstein-Uhlenbeck."""
    displays, dots, _ = covariances.shape
    kicks = rng.standard_normal((displays, _FRAMES, dots)) @ np.linalg.cholesky(covariances).mT
    kept = np.exp(-1 / (FRAME_RATE * TIME_CONSTANT))
    for frame in range(1, _FRAMES):
        kicks[:, frame] = kept * kicks[:, frame - 1] + np.sqrt(1 - kept**2) * kicks[:, frame]
    return rng.random((displays, 1, dots)) + SPEED / FRAME_RATE * kicks.cumsum(axis=1)
