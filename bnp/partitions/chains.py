"""Run Markov chains over several partitions at once until they agree on all of them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from msgspec import Meta

from bnp.partitions.summaries import verdict
from bnp.runtime import map_on_cores
from bnp.settings import Configurable, setting

_MOST_DRAWS, _DOUBLINGS = 50, 2


class ChainSettings(Configurable):
    """How many chains run, and for how long."""

    chains: Annotated[int, Meta(ge=1, le=64)] | None = setting(None, "4, or 2 for large data")
    sweeps: Annotated[int, Meta(ge=2, le=1_000_000)] | None = setting(
        None, "of each chain, half of them warm-up; by default they run on while they disagree"
    )


class Runner(Protocol):
    """One chain."""

    def begin(self) -> None:
        """Find a start, by any means."""

    def sweep(self) -> None:
        """Move in a way that keeps the posterior."""

    def draw(self) -> Any:
        """What is kept of the present state."""


class Sampled(NamedTuple):
    """Draws by chain, the sweeps that each chain made, reasons not to trust them, and notes."""

    draws: list[list[Any]]
    sweeps: int
    doubts: list[str]
    notes: list[str]


def run_chains(
    new_runner: Callable[[np.random.Generator], Runner],
    partitions: Callable[[list[list[Any]]], Mapping[str, np.ndarray]],
    settings: ChainSettings,
    large: bool,
    rng: np.random.Generator,
) -> Sampled:
    """While the chains disagree, and unless `sweeps` is set, they run twice as long again.

    `partitions` gives, by what is partitioned, the labels (chains, draws, n) to compare.
    """
    runners = [new_runner(own) for own in rng.spawn(settings.chains or (2 if large else 4))]
    kept = (settings.sweeps or (30 if large else 100)) // 2
    map_on_cores(_begin, runners, "Starting")
    total = 1
    for doubling in range(1 if settings.sweeps else _DOUBLINGS + 1):
        passed, length = (kept - 1) * (doubling == 0), kept * 2**doubling
        draws = map_on_cores(partial(_run, passed, length), runners, "Sampling", warm=True)
        total += passed + length
        if len(runners) == 1:
            return Sampled(draws, total, ["one chain has no other to be compared with"], [])
        verdicts = {name: verdict(labels) for name, labels in partitions(draws).items()}
        doubts, rough = (_named(verdicts, kind) for kind in ("apart", "rough"))
        if not doubts and (doubling or large or not rough):
            break
    return Sampled(
        draws,
        total,
        [f"the chains find different groups of {doubts}"] * bool(doubts),
        [f"Each chain finds these groups of {rough}, but their probabilities are rough."]
        * bool(rough),
    )


def _begin(runner: Runner) -> None:
    runner.begin()
    runner.sweep()  # So that no two threads compile the same program.


def _run(passed: int, length: int, runner: Runner) -> list[Any]:
    marks = set(passed + np.linspace(length - 1, 0, min(length, _MOST_DRAWS)).astype(int))
    draws = []
    for number in range(passed + length):
        runner.sweep()
        if number in marks:
            draws.append(runner.draw())
    return draws


def _named(verdicts: Mapping[str, str], kind: str) -> str:
    return " and of ".join(name for name, own in verdicts.items() if own == kind)


def stacked(draws: list[list[Any]], field: Callable[[Any], Any], fill: float = 0) -> np.ndarray:
    """A field of every draw as one array (chains, draws, ...), padded to the largest."""
    arrays = [np.asarray(field(draw)) for own in draws for draw in own]
    shape = np.max([array.shape for array in arrays], axis=0).astype(int)
    whole = np.full((len(arrays), *shape), fill, arrays[0].dtype)
    for number, array in enumerate(arrays):
        whole[(number, *map(slice, array.shape))] = array
    return whole.reshape(len(draws), -1, *shape)


def new_seed(rng: np.random.Generator) -> np.ndarray:
    """The two words of a `quick_key`."""
    return rng.integers(2**32, size=2, dtype=np.uint32)
