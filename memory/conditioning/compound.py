"""Compound generalization by simultaneous latent causes (Soto, Gershman & Niv 2014)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Array, Float

from bnp.errors import InputError, NumericalError
from bnp.fitting.model import Params, Prepared, Tables
from bnp.runtime import double_precision, quickly_compiled, seed_for
from bnp.settings import setting
from memory.conditioning.regions import LARGEST_SIDE, log_region_evidence
from memory.conditioning.schedule import cues_of
from memory.conditioning.simultaneous import Causes, Experience, World, metropolis
from memory.conditioning.task import RESPONSE_MEANINGS, ConditioningModel

MOST_CUES = 10
_CHAINS, _STEPS, _MOST_RUNS, _RUNS_AFTER_A_LEAP = 8, 64, 4096, 8
_FEWEST_CUES, _FEWEST_ROWS, _SPARE_SLOTS, _MOST_SLOTS = 2, 48, 8, 80
_PATIENCE = 32
_FARTHEST = 20.0


class CompoundGeneralization(ConditioningModel):
    """Several latent causes act at once, each drawing stimuli from its own region of cue space.

    The outcome is the sum of the active causes' weights. Small regions explain their stimuli
    better, so distant cues get separate causes and summate, while close ones share a cause and do
    not. The response is normal about baseline + gain × the expected outcome. Only that rule is
    fitted: the learner's assumptions are settings.
    """

    positions: str = setting(
        "", "each cue's coordinates, as in 'A=1,0; B=0,1'; by default each has its own axis"
    )
    smallest_side: float = setting(0.3, "a region's least side", ge=1e-3, lt=LARGEST_SIDE)
    concentration: float = setting(5.0, "α of the Indian buffet process", gt=0, le=50)
    weight_mean: float = setting(0.0, "the prior mean of a cause's weight, whose SD is 1")
    outcome_variance: float = setting(0.01, "the outcome's variance, given the causes", ge=1e-4)
    tolerance: float = setting(0.05, "the largest standard error of an expectation", gt=0)

    citation: ClassVar[str] = (
        "Soto, Gershman & Niv (2014), Psychological Review 121, 526-558. The least side, the "
        "normalised likelihood and the sampler are ours."
    )
    meanings: ClassVar[dict[str, str]] = RESPONSE_MEANINGS

    def __check_init__(self) -> None:
        _parse_positions(self.positions)

    def learning_priors(self) -> dict[str, dist.Distribution]:
        return {}

    def expectations(self, params: Params, prepared: Prepared, key: Array) -> Array:
        return prepared["expectation"]

    @double_precision()
    def prepare(self, trials: pd.DataFrame, tables: Tables) -> dict[str, Any]:
        cues, expected, known = self.cue_names, np.empty(len(trials)), {}
        for rows in trials.groupby("participant").indices.values():
            own = trials.iloc[rows]
            order = own[[*cues, "outcome"]].to_numpy(float).tobytes()
            if order not in known:
                known[order] = self._sample(own, cues, np.ones(len(own), bool), 0)[0]
            expected[rows] = known[order]
        return {"expectation": expected}

    def _expect(
        self, trials: pd.DataFrame, wanted: np.ndarray, params: Mapping[str, float], seed: int
    ) -> dict[str, np.ndarray]:
        expected, errors = self._sample(trials, cues_of(trials), wanted, seed)
        return {"expectation": expected, "standard_error": errors}

    def _coordinates(self, cues: list[str]) -> Float[np.ndarray, "cues dimensions"]:
        if len(cues) > MOST_CUES:
            raise InputError(f"This model takes up to {MOST_CUES} cues, not {len(cues)}.")
        placed = _parse_positions(self.positions)
        if placed and (missing := [cue for cue in cues if cue not in placed]):
            raise InputError(f"The setting positions does not place the cue {missing[0]!r}.")
        return np.array([placed[cue] for cue in cues]) if placed else np.eye(len(cues))

    def _sample(
        self, trials: pd.DataFrame, cues: list[str], wanted: np.ndarray, seed: int
    ) -> Float[np.ndarray, "2 trials"]:
        """The expectation on each wanted trial, given those before it, and its standard error."""
        # Padded, so that most schedules share one program.
        spare = (0, max(_FEWEST_CUES - len(cues), 0))
        shown = np.pad(trials[cues].to_numpy(bool), ((0, 0), spare))
        outcomes = trials["outcome"].to_numpy(float)
        size = _FEWEST_ROWS * -(-(np.isfinite(outcomes).sum() + 1) // _FEWEST_ROWS)
        positions = np.pad(self._coordinates(cues), (spare, (0, 0)))
        world = World(
            log_region_evidence(positions, self.smallest_side, size * len(positions)),
            float(self.concentration),
            weight_mean=float(self.weight_mean),
            outcome_variance=float(self.outcome_variance),
        )
        chains = _Chains(jax.device_put(world), size, len(positions), seed)
        found = np.full((2, len(trials)), np.nan)
        for trial, outcome in enumerate(outcomes):
            chains.show(shown[trial])
            if wanted[trial]:
                settled = trial == 0 or (wanted[trial - 1] and np.isfinite(outcomes[trial - 1]))
                found[:, trial] = chains.expect(self.tolerance, settled)
                if not found[1, trial] <= self.tolerance:
                    raise NumericalError(
                        f"On trial {trial + 1} the sampler's chains disagree: the expectation has "
                        f"a standard error of {found[1, trial]:.2g}. Raise the setting tolerance "
                        "to accept that. Outcomes should be of about the size 1."
                    )
            chains.finish(outcome)
        return found


class _Chains:
    """Chains that follow a learner from trial to trial."""

    def __init__(self, world: World, size: int, cues: int, seed: int) -> None:
        self.world, self.rng = world, np.random.default_rng(seed_for(seed, "compound"))
        self.shown, self.outcomes, self.n = np.zeros((size, cues), bool), np.full(size, np.nan), 0
        # Half start with one cause for all cues, and half with one for each, so that a failure
        # to pass between the two shows as disagreement.
        self.sources = np.zeros((_CHAINS, size, cues), np.int32)
        self.sources[::2] = np.arange(cues)
        self.silent = np.zeros((_CHAINS, size, cues + _SPARE_SLOTS), bool)
        self.unrun = True

    def show(self, cues: np.ndarray) -> None:
        """Begin a trial, giving each cue the cause that it last had."""
        for cue in np.flatnonzero(cues):
            for earlier in np.flatnonzero(self.shown[:, cue])[-1:]:
                self.sources[:, self.n, cue] = self.sources[:, earlier, cue]
        self.shown[self.n] = cues
        self.n += 1

    def finish(self, outcome: float) -> None:
        """Learn the trial's outcome or, if it was a test, forget the trial."""
        self.outcomes[self.n - 1] = outcome
        if np.isnan(outcome):
            self.n -= 1
            self.shown[self.n], self.silent[:, self.n] = False, False

    def expect(self, tolerance: float, settled: bool) -> tuple[float, float]:
        """The mean of a run that goes on until the chains agree, and its standard error.

        Chains that are `settled` on all but the last trial need little time, and spend it there.
        """
        if self.unrun:
            # Some start with a cause that is always active, which is hard to reach by steps.
            for cue, chain in zip(range(self.shown.shape[1]), (0, 2, 4), strict=False):
                self.silent[chain, : self.n, cue] = ~self.shown[: self.n, cue]
            self.unrun = False
        least, focus = (1, 0.7) if settled else (_RUNS_AFTER_A_LEAP, 0.3)
        runs = [self._run(focus) for _ in range(least)]
        while True:
            # Disagreement that lasts is about the earlier trials.
            focus = focus if len(runs) < _PATIENCE else 0.1
            runs += [self._run(focus) for _ in range(max(least, len(runs) // 2))]
            means = np.mean(runs[max(least, len(runs) // 4) :], axis=0)
            error = means.std(ddof=1) / np.sqrt(_CHAINS)
            if error <= tolerance or len(runs) >= _MOST_RUNS:
                return means.mean(), error

    def _run(self, focus: float) -> np.ndarray:
        seeds = self.rng.integers(2**32, size=(_CHAINS, 2), dtype=np.uint32)
        seen = (self.shown, self.outcomes, self.n)
        while True:
            given = (self.world, seen, (self.sources, self.silent), seeds, focus)
            causes, expected, full = quickly_compiled(_advance)(None, *given)
            if not np.asarray(full).any():
                self.sources, self.silent = map(np.array, causes)
                return np.asarray(expected)
            if self.silent.shape[2] >= _MOST_SLOTS:
                raise InputError(
                    f"These trials need more than the limit of {_MOST_SLOTS} causes. Scale the "
                    "outcomes to about 1, or raise the setting outcome_variance."
                )
            self.silent = np.concatenate([self.silent, np.zeros_like(self.silent)], axis=2)


def _advance(
    _: None, world: World, seen: tuple, causes: tuple, seeds: Array, focus: Array
) -> tuple:
    def one(own: Causes, seed: Array) -> tuple:
        key = jax.random.wrap_key_data(seed, impl="threefry2x32")
        return metropolis(world, Experience(*seen), own, key, _STEPS, focus)

    return jax.vmap(one)(Causes(*causes), seeds)


def _parse_positions(text: str) -> dict[str, list[float]]:
    placed: dict[str, list[float]] = {}
    for item in filter(str.strip, text.split(";")):
        cue, _, numbers = map(str.strip, item.partition("="))
        try:
            point = [float(number) for number in numbers.split(",")]
        except ValueError:
            point = [np.nan]
        if cue in placed or not np.abs(point).max() <= _FARTHEST:
            raise InputError(
                f"{item.strip()!r} in the setting positions is not valid. Place each cue once, as "
                f"in 'A=1,0; B=0,1', with coordinates from -{_FARTHEST:g} to {_FARTHEST:g}."
            )
        placed[cue] = point
    if len({len(point) for point in placed.values()}) > 1:
        raise InputError(
            "In the setting positions, every cue needs as many coordinates as the rest."
        )
    return placed
