"""Markov chain Monte Carlo with people (Sanborn & Griffiths 2008), one choice at a time.

A person chooses between a chain's state s and a symmetric proposal s′. If they take s′ with
probability p(s′) / (p(s) + p(s′)), which is Barker's rule, the chain samples from their own p.
"""

import math
import os
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from scipy.special import expit

from bnp.errors import InputError
from bnp.io.files import write_atomically
from bnp.runtime import seed_for

State = dict[str, Any]
MOST_CHAINS = 100
_RESERVED = ("chain", "step", "accepted")


class Continuous(msgspec.Struct, tag="continuous", frozen=True):
    """A parameter in [low, high], with normal proposals of SD `step`; by default 7% of the range.

    One proposal in five is seven times as wide, as in chapter 4 of León-Villagrá's thesis. They
    are reflected at the bounds. Drawing again, as the thesis did, would not be symmetric.
    """

    low: float
    high: float
    step: float | None = None

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"A parameter needs finite bounds with low < high, not {self}.")
        if self.step is not None and not 0 < self.step < math.inf:
            raise InputError(f"step={self.step} is not valid: it must be above 0.")

    def holds(self, value: Any) -> bool:
        """Whether a chain can stand there."""
        return isinstance(value, Real) and self.low <= float(value) <= self.high

    def start(self, rng: np.random.Generator) -> Any:
        """A value at random."""
        return rng.uniform(self.low, self.high)

    def propose(self, value: Any, far: bool, rng: np.random.Generator) -> Any:
        """A value nearby."""
        width = self.high - self.low
        moved = value + rng.normal() * (self.step or 0.07 * width) * (7 if far else 1)
        return self.high - abs((moved - self.low) % (2 * width) - width)


class Discrete(msgspec.Struct, tag="discrete", frozen=True):
    """One of some named options, such as kernel structures. Any other is proposed equally often."""

    options: list[str]

    def __post_init__(self) -> None:
        named = not isinstance(self.options, str) and all(isinstance(o, str) for o in self.options)
        if not named or not 2 <= len(set(self.options)) == len(self.options):
            raise InputError(f"Give at least two options, each with its own name, not {self}.")

    def holds(self, value: Any) -> bool:
        """Whether a chain can stand there."""
        return value in self.options

    def start(self, rng: np.random.Generator) -> Any:
        """An option at random."""
        return self.options[rng.integers(len(self.options))]

    def propose(self, value: Any, far: bool, rng: np.random.Generator) -> Any:
        """Another option."""
        onward = self.options.index(value) + rng.integers(1, len(self.options))
        return self.options[onward % len(self.options)]


class ChoiceChains(msgspec.Struct):
    """Interleaved chains for one participant. Show `pair()`, pass the answer to `choose`, repeat.

    What is shown depends only on the seed and the choices so far, so a file written by `save` after
    any trial resumes exactly. Give each participant a seed of their own, such as their id.

    Attributes:
        space: Each dimension of a state. With both kinds, a proposal changes either all the
            continuous ones or one discrete one.
        chains: How many take turns.
        starts: Each chain's first state; by default at random.
        states, accepted: After each trial, its chain's state and whether that was the proposal.
    """

    space: dict[str, Continuous | Discrete]
    chains: int = 3
    seed: int | str = 0
    starts: list[State] = []
    states: list[State] = []
    accepted: list[bool] = []

    def __post_init__(self) -> None:
        kinds = all(isinstance(d, Continuous | Discrete) for d in self.space.values())
        if not self.space or not kinds or self.space.keys() & _RESERVED:
            raise InputError(
                f"space needs a Continuous or a Discrete for each name, other than {_RESERVED}."
            )
        counted = isinstance(self.chains, Integral) and 1 <= self.chains <= MOST_CHAINS
        if not counted or len(self.starts) not in (0, self.chains):
            raise InputError(f"Give 1 to {MOST_CHAINS} chains, and a start for each or for none.")
        self.seed, rng = str(self.seed), self._rng("starts")
        self.starts = self.starts or [
            {name: dimension.start(rng) for name, dimension in self.space.items()}
            for _ in range(self.chains)
        ]
        for state in (*self.starts, *self.states):
            if state.keys() != self.space.keys():
                raise InputError(f"A state names {list(state)}, but the space {list(self.space)}.")
            for name, dimension in self.space.items():
                if not dimension.holds(state[name]):
                    raise InputError(f"{name}={state[name]!r} is not in the space {dimension}.")
        if len(self.states) != len(self.accepted):
            raise InputError("Each trial needs both its state and whether it was accepted.")

    @property
    def trials(self) -> int:
        """How many choices have been made."""
        return len(self.states)

    def _rng(self, purpose: object) -> np.random.Generator:
        return np.random.default_rng(seed_for(str(self.seed), purpose))

    def _next(self) -> tuple[list[State], int]:
        """The two states as they are shown, and the side of the proposal."""
        rng, first_round = self._rng(self.trials), self.trials < self.chains
        current = self.starts[self.trials] if first_round else self.states[-self.chains]
        every = sorted(self.space)  # Other programs that handle the JSON may reorder its keys.
        sliding = [name for name in every if isinstance(self.space[name], Continuous)]
        moves = [[name] for name in every if name not in sliding] + [sliding] * bool(sliding)
        far, side, names = (
            rng.uniform() < 0.2,
            int(rng.integers(2)),
            moves[rng.integers(len(moves))],
        )
        shown = [dict(current), dict(current)]
        shown[side] |= {name: self.space[name].propose(current[name], far, rng) for name in names}
        return shown, side

    def pair(self) -> tuple[State, State]:
        """The states to show on the left and the right. Asking again gives the same two."""
        left, right = self._next()[0]
        return left, right

    def choose(self, side: str) -> None:
        """Record the answer to `pair()`: "left" or "right"."""
        if side not in ("left", "right"):
            raise InputError(f"The choice must be 'left' or 'right', not {side!r}.")
        shown, proposed = self._next()
        self.states.append(shown[side == "right"])
        self.accepted.append(int(side == "right") == proposed)

    def simulate(
        self,
        log_belief: Callable[..., float],
        trials: int,
        sensitivity: float = 1.0,
        lapse: float = 0.0,
    ) -> "ChoiceChains":
        """Let a simulated participant make `trials` more choices.

        They choose in proportion to exp(sensitivity × log_belief(**state)), except on a lapse. The
        chains then converge to that distribution, if there are no lapses.
        """
        if trials < 0 or not 0 < sensitivity < math.inf or not 0 <= lapse <= 1:
            raise InputError("trials must be at least 0, sensitivity above 0, and lapse in [0, 1].")
        for _ in range(trials):
            left, right = (float(log_belief(**state)) for state in self.pair())
            if math.isnan(left) or math.isnan(right):
                raise InputError(f"log_belief is NaN for one of {self.pair()}.")
            chance = expit(sensitivity * (right - left)) if left != right else 0.5
            takes = self._rng(("choice", self.trials)).uniform() < chance + lapse * (0.5 - chance)
            self.choose("right" if takes else "left")
        return self

    def table(self) -> pd.DataFrame:
        """One row a trial: `chain`, `step`, `accepted` and the state after the choice."""
        step, chain = np.divmod(np.arange(self.trials), self.chains)
        order = pd.DataFrame({"chain": chain + 1, "step": step + 1, "accepted": self.accepted})
        return order.join(pd.DataFrame(self.states, columns=list(self.space)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON. A failure leaves the old file whole."""
        with write_atomically(path) as draft:
            draft.write_bytes(msgspec.json.encode(self, enc_hook=lambda value: value.tolist()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "ChoiceChains":
        """Read what `save` wrote."""
        try:
            saved = msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=dict)
            # A default in place of a lost field would go on with other stimuli, or start afresh.
            for name in cls.__struct_fields__:
                if name not in saved:
                    raise msgspec.ValidationError(f"it has no `{name}`.")
            return msgspec.convert(saved, cls)
        except (OSError, UnicodeError, msgspec.MsgspecError) as error:
            raise InputError(f"{path} could not be read as saved chains: {error}") from None
