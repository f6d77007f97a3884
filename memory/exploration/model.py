"""The models `gp-ucb` and `bmt-ucb`, whose settings choose an agent's parts."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Array

from bnp.errors import InputError, unknown
from bnp.fitting.model import Params, Prepared, StagedModel, Tables
from bnp.fitting.priors import BoundedLogNormal, BoundedNormal
from bnp.io.schema import Column, Schema
from bnp.settings import setting
from memory.exploration import designs, generalizers, learners, preparation, reading, scales
from memory.exploration.agent import Agent, View
from memory.exploration.biases import BIASES
from memory.exploration.options import Options
from memory.exploration.rounds import run_rounds
from memory.exploration.schema import COLUMNS, ORDER, TABLES
from memory.exploration.similarity import Similarity
from memory.exploration.values import VALUES

LEARNERS: dict[str, Any] = {
    "gp": generalizers.GaussianProcess,
    "forgetful": generalizers.ForgetfulProcess,
    "episodic": generalizers.Episodic,
    "linear": generalizers.LinearRegression,
    "tracker": learners.MeanTracker,
    "kalman": learners.KalmanFilter,
    "feature-rl": learners.FeatureRL,
    "attention": learners.Attention,
}
Task = Literal["grid", "line", "features", "graph", "contextual", "risky"]

# The authors' bounds, and a little more, since their files round the estimates that lie on them.
_PUBLISHED_BOUNDS = (math.exp(-5) * (1 - 1e-9), math.exp(5) * (1 + 1e-9))
_LEARNER = f"what learns the rewards: {', '.join(LEARNERS)}"


class GPUCB(StagedModel):
    """Search guided by generalization: a Gaussian process learns the rewards within each round.

    An option's value is its upper confidence bound, mean + beta × SD, and a softmax with a lapse
    makes the choice. Settings swap each part. The three lesions are learner=tracker (no
    generalization), value=mean (no directed exploration) and choice=epsilon-greedy (no softmax).
    """

    learner: str = setting("gp", _LEARNER)
    kernel: str = setting("auto", "any kernel expression; by default RBF, or diffusion on a graph")
    value: str = setting("ucb", f"what an option is worth: {', '.join(VALUES)}")
    choice: Literal["softmax", "epsilon-greedy"] = setting("softmax", "the choice rule")
    biases: tuple[str, ...] = setting((), f"other pulls on a choice: {', '.join(BIASES)}")
    social: bool = setting(False, "learn from partners' rewards too, as noisier observations")
    conventions: Literal["proper", "published"] = setting(
        "proper", "published has the authors' clamps, floors and bounds, and no lapse"
    )
    reward_range: tuple[float, ...] = setting((), "LOW,HIGH; by default that of the whole table")
    x_range: tuple[int, ...] = setting((), "FIRST,LAST; by default that of the whole table")
    y_range: tuple[int, ...] = setting((), "likewise")
    task: Task = setting("grid", "the design to simulate, if none is given")
    smoothness: float = setting(2.0, "the length scale of simulated worlds", gt=0, le=100)
    reward_noise: float = setting(0.02, "their noise SD, as a share of the range", ge=0, le=0.4)

    citation: ClassVar[str] = (
        "Wu, Schulz, Speekenbrink, Nelson & Meder (2018), Nature Human Behaviour 2, 915-924."
    )
    meanings: ClassVar[Mapping[str, str]] = {
        "lengthscale": "λ, how far rewards generalize, in steps; on a graph, the diffusion α",
        "error_sd": "the noise that the learner assumes, as a share of the range of the rewards",
        "prior_mean": "what an unknown option is expected to pay, from −½ (lowest) to ½",
        "beta": "β, the bonus for uncertainty",
        "temperature": "τ, how random choices are",
        "lapse": "the share of choices that are made at random",
    }

    def __check_init__(self) -> None:
        named = [("learner", self.learner, LEARNERS), ("value", self.value, VALUES)]
        for kind, name, known in [*named, *(("bias", name, BIASES) for name in self.biases)]:
            if name not in known:
                raise unknown(kind, name, known)
        for name in ("reward_range", "x_range", "y_range"):
            ends = getattr(self, name)
            if ends and not (len(ends) == 2 and ends[0] < ends[1]):
                raise InputError(f"Setting {name} needs two numbers, the lower first, as in 0,10.")
        learner = self.agent.learner
        if self.kernel != "auto" and learner.needs != "similarity":
            raise InputError(f"The learner {self.learner} has no kernel.")
        if not learner.uncertain and self.value not in ("ucb", "mean"):
            raise InputError(f"The learner {self.learner} has no uncertainty. Set value=mean.")
        learner.priors()

    @property
    def agent(self) -> Agent:
        """The parts that the settings name. A subclass can put in parts of its own."""
        kind = LEARNERS[self.learner]
        return Agent(
            kind(Similarity(self.kernel)) if kind.needs == "similarity" else kind(),
            VALUES["mean" if self.value == "ucb" and not kind.uncertain else self.value],
            tuple((name, BIASES[name]) for name in dict.fromkeys(self.biases)),
            self.choice == "epsilon-greedy",
            self.social,
            self.conventions == "published",
        )

    @property
    def schema(self) -> Schema:
        response = Column("response", "the number of the option that was chosen", "integer")
        return Schema(
            COLUMNS, response, TABLES, None, ORDER, True, left_out="round", derive=self._choices
        )

    @property
    def without_gradient(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(name for name in self.priors() if self.agent.greedy and name != "epsilon")

    def lasting(self) -> tuple[str, ...]:
        return (*self.agent.learner.priors(), "prior_mean", *["social_noise"] * self.social)

    def priors(self) -> dict[str, dist.Distribution]:
        agent = self.agent
        priors = agent.learner.priors()
        if agent.social:
            priors["social_noise"] = BoundedLogNormal(10.0, 1.5, 1e-3, 1e3)
        if agent.value.has_beta:
            priors["beta"] = BoundedNormal(0.35, 0.3, 0.0, math.inf)
        if agent.greedy:
            priors["epsilon"] = dist.Kumaraswamy(1.5, 2.0)
        else:
            priors["temperature"] = BoundedLogNormal(agent.value.temperature, 1.0, 1e-3, 1e3)
        if not (agent.greedy or agent.published):
            priors["lapse"] = dist.Kumaraswamy(1.3, 10.0)
        size = 0.15 if agent.greedy or agent.published else 2.0
        priors |= {name: dist.Normal(0.0, size) for name, _ in agent.biases}
        if agent.published:
            priors.pop("locality", None)
            centres = {"lengthscale": 0.8, "beta": 0.3, "temperature": 0.04}
            centres |= {"error_sd": 2.0} if agent.learner.needs == "nothing" else {}
            for name in priors.keys() & centres.keys():
                spread = 1.0 if name == "lengthscale" else 1.5
                priors[name] = BoundedLogNormal(centres[name], spread, *_PUBLISHED_BOUNDS)
        return priors | {"prior_mean": dist.Normal(0.0, 0.3)}

    def fixed(self) -> dict[str, float]:
        return self.agent.learner.fixed() | {"prior_mean": 0.0}

    def estimator(self) -> str:
        return "mle" if self.agent.published else "map"

    def options(self, trials: pd.DataFrame, tables: Tables) -> Options:
        """The options of a task whose tables have been read."""
        return reading.options_of(trials, tables, {"x": self.x_range, "y": self.y_range})

    def scale(self, trials: pd.DataFrame, tables: Tables) -> reading.Range:
        """The rewards that count as −½ and ½."""
        return scales.reward_range(trials, tables, self.reward_range, self.agent.published)

    def _choices(self, trials: pd.DataFrame, tables: Tables, design: bool) -> np.ndarray:
        chosen = 0 if design else reading.locate(self.options(trials, tables), trials)
        return np.where(reading.is_free(trials) & (chosen >= 0), chosen, np.nan)

    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        options, scale = self.options(trials, tables), self.scale(trials, tables)
        return preparation.prepare(self.agent, options, scale, trials, tables)

    def believe(self, params: Params, prepared: Prepared) -> View:
        return run_rounds(self.agent, params, prepared, self.lasting())[0]

    def decide(self, params: Params, beliefs: View, prepared: Prepared) -> dist.Distribution:
        agent, space = self.agent, prepared["space"]
        varied = {name: value for name, value in params.items() if jnp.ndim(value)}
        each = jax.vmap(lambda own, view: agent.decide({**params, **own}, space, view))
        return agent.choice(*each(varied, beliefs))

    def sample(self, params: Params, prepared: Prepared, key: Array, draw: Array) -> Array:
        """In a world that pays, it plays. Otherwise each choice follows the real ones before it."""
        if "payoffs" not in prepared:
            return super().sample(params, prepared, key, draw)
        return run_rounds(self.agent, params, prepared, self.lasting(), draw)[1]

    def design(self, n_trials: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        risky = self.task == "grid" and self.agent.value.risky
        task, ranges = "risky" if risky else self.task, {"x": self.x_range, "y": self.y_range}
        return designs.default_design(task, n_trials, ranges, self.reward_range or (0, 100), rng)

    def set_up(
        self, trials: pd.DataFrame, tables: Tables, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, Tables]:
        from memory.exploration.demonstrators import demonstrators

        options, tables, given = self.options(trials, tables), dict(tables), "payoffs" in tables
        if options.adjacency is None:
            tables.setdefault("options", options.table)
        if not given:
            paid = self.reward_range or ("reward" in trials and trials["reward"].nunique() > 1)
            scale = self.scale(trials, tables) if paid else (0.0, 100.0)
            trials, tables["payoffs"] = designs.with_worlds(
                options, trials, scale, self.smoothness, rng
            )
        elif "world" not in trials:
            trials = trials.assign(world=designs.any_worlds(trials, tables["payoffs"], rng))
        if preparation.watches(self.agent) and not (given and "partners" in tables):
            tables["partners"] = demonstrators(options, trials, tables, self.smoothness, rng)
        trials = designs.with_shown_options(options, trials, tables, given, rng)
        noise = designs.reward_noise(
            len(trials), self.reward_noise, self.scale(trials, tables), rng
        )
        return trials.assign(**{preparation.NOISE: noise}), tables

    def record(self, trials: pd.DataFrame, tables: Tables) -> pd.DataFrame:
        return designs.record(self.options(trials, tables), trials, tables)


class BMTUCB(GPUCB):
    """Search without generalization: a Bayesian mean tracker learns each option by itself.

    It is gp-ucb with learner=tracker, and has the same columns and settings.
    """

    learner: str = setting("tracker", _LEARNER)
    meanings: ClassVar[Mapping[str, str]] = {
        **GPUCB.meanings,
        "error_sd": "the noise that the learner assumes, beside a prior variance of 5",
    }
