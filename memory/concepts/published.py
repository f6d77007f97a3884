"""The learning loop and the score behind the predictions of Zhao, Lucas & Bramley (2024).

Their score adds the factors of the Pitman-Yor probability where it should add their logarithms,
and the loop leaves no known distribution invariant. It is here to replicate their results.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from math import log
from typing import NamedTuple

import numpy as np

from bnp.grammars.programs import Adaptor, Application, Concepts, Constant, Program, Read
from bnp.grammars.programs.terms import routes, sides
from bnp.runtime import seed_for
from memory.concepts.curricula import ARITHMETIC, Curriculum, as_columns, examples_of

KEPT, BATCH = 3, 20
_AT_ONCE, _DRAWS, _MOST_STEPS = 500, 5000, 3

# What fills a slot, each with its composition log probability. Programs of the target type
# follow, from the seed on. `_NOTHING` is the second operand of a frame that has only one.
_ATOMS: list[tuple[Program, float]] = [(Constant(float(n)), -log(5)) for n in range(5)]
_ATOMS += [(Read("stripes"), -log(2)), (Read("spots"), -log(2)), (Read("segments"), -log(4))]
_ATOMS += [(Constant(0.0), 0.0), (Read("segments"), -log(16))]
_STRIPES, _SPOTS, _SEGMENTS, _NOTHING, _SEED = range(5, 10)
_EGG, _STICK, _BOTH = (0,), (1,), (0, 1)
_FILLERS = {(): range(5), _EGG: (_STRIPES, _SPOTS), _STICK: (_SEGMENTS,), _BOTH: (_SEED,)}
_AS_IT_IS = len(ARITHMETIC.primitives)


class Frame(NamedTuple):
    """A program with open slots. `_SEED` among a slot's fillers stands for the whole library."""

    weight: float
    operator: int
    routers: tuple[str, ...]
    left: Sequence[int]
    right: Sequence[int]


@cache
def frames() -> list[Frame]:
    """The 115 frames of depth 1, whose weights total 5.5. The first is the bare slot."""
    lone = [(1.0, _SEED), *3 * [(0.25, _STRIPES), (0.25, _SPOTS)]]
    return [Frame(weight, _AS_IT_IS, (), (filler,), (_NOTHING,)) for weight, filler in lone] + [
        Frame(route.probability, operator, route.routers, *(_FILLERS[r] for r in route.reached))
        for operator in range(_AS_IT_IS)
        for route in routes(_BOTH, 2)
    ]


class Loop:
    """One learner. Programs are known by their numbers, and tested as vectors of outputs.

    Attributes:
        programs, scores: Every program met so far, and its composition log probability.
    """

    def __init__(self, discount: float, rng: np.random.Generator) -> None:
        self.discount, self.rng = discount, rng
        self.programs: list[Program] = [program for program, _ in _ATOMS]
        self.scores = [score for _, score in _ATOMS]
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._weights = np.array([frame.weight for frame in frames()])
        self._operators = np.array([frame.operator for frame in frames()])
        self._frame_scores = np.log(self._weights) - log(3) * (self._operators != _AS_IT_IS)

    def phase(self, examples: np.ndarray, earlier: Counter[int], iterations: int) -> Counter[int]:
        """How often each program was kept. `earlier` is that tally from the phase before."""
        columns = as_columns(examples)

        @cache
        def outputs(number: int) -> bytes:
            return self.programs[number].run(columns).tobytes()

        @cache
        def survivors(library: tuple[bytes, ...]) -> tuple[np.ndarray, ...]:
            vectors = [np.frombuffer(own) for own in (*map(outputs, range(_SEED)), *library)]
            return self._fitting(np.array(vectors), columns["result"])

        tally: Counter[int] = Counter()
        kept: list[int] = []
        for step in range(iterations):
            if step % _AT_ONCE == 0:
                batches, recalled = self._batches(), self._recalled(earlier)
            library = {_SEED: 1}
            for number in (*kept, *recalled[step % _AT_ONCE]):
                library[number] = library.get(number, 0) + 1
            found = survivors(tuple(map(outputs, library)))
            if not (len(found[0]) or earlier):
                break  # Nothing is kept or recalled, so no later iteration would differ.
            plain = not (step or earlier)
            kept = self._keep(library, found, batches[step % _AT_ONCE], plain)
            tally.update(kept)
        return tally

    def _batches(self) -> np.ndarray:
        """For some iterations, the batch in which each frame comes up, drawn by its weight."""
        clocks = self.rng.standard_exponential((_AT_ONCE, len(self._weights))) / self._weights
        return clocks.argsort(axis=1).argsort(axis=1) // BATCH

    def _recalled(self, earlier: Counter[int]) -> list[list[int]]:
        """For some iterations, up to three distinct programs, drawn by their tallies."""
        clocks = self.rng.standard_exponential((_AT_ONCE, len(earlier))) / list(earlier.values())
        return np.array(list(earlier), int)[clocks.argsort(axis=1)[:, :KEPT]].tolist()

    def _fitting(self, vectors: np.ndarray, results: np.ndarray) -> tuple[np.ndarray, ...]:
        """Every frame, left filler and right filler that together give the results."""
        left, right = vectors[:, None], vectors[None]
        made = [primitive(left, right) for primitive in ARITHMETIC.primitives] + [left + 0 * right]
        fits = (np.array(made) == results).all(axis=-1)[self._operators]
        may_left, may_right = _slots(len(vectors))
        return np.nonzero(fits & may_left[:, :, None] & may_right[:, None])

    def _keep(
        self, library: dict[int, int], found: tuple[np.ndarray, ...], batch: np.ndarray, plain: bool
    ) -> list[int]:
        """Up to three survivors from the first batch that has any, drawn by their scores."""
        if not len(found[0]):
            return []
        arrivals = batch[found[0]]
        first = np.flatnonzero(arrivals == arrivals.min())
        if len(first) > KEPT:
            frame, left, right = (part[first] for part in found)
            terms = self._slot_scores(library, plain)
            scores = self._frame_scores[frame] + terms[left] + terms[right]
            first = first[(scores + self.rng.gumbel(size=len(first))).argsort()[-KEPT:]]
        fillers = [*range(_SEED), *library]
        chosen = zip(*(part[first].tolist() for part in found), strict=True)
        return [self.number(frame, fillers[left], fillers[right]) for frame, left, right in chosen]

    def _slot_scores(self, library: dict[int, int], plain: bool) -> np.ndarray:
        """ℓ + a for each filler. The adaptor term a is 0 in the very first library."""
        terms = self.scores[:_SEED] + [self.scores[number] for number in library]
        if not plain:
            size, discount = len(library), self.discount
            common = sum(count * self.scores[number] for number, count in library.items())
            common -= (1 - discount) * size * (size - 1) / 2
            for place, count in enumerate(library.values(), _SEED):
                terms[place] += common + (count - 1) * (count / 2 - discount)
            terms[_SEGMENTS] *= 2  # The only program of its type, so its a is its ℓ.
        return np.array(terms)

    def number(self, frame: int, left: int, right: int) -> int:
        """The number of the program that fills a frame."""
        if frame == 0:
            return left
        if (frame, left, right) not in self._numbers:
            self._numbers[frame, left, right] = len(self.programs)
            own, operands = frames()[frame], (self.programs[left], self.programs[right])
            self.programs.append(
                operands[0]
                if own.operator == _AS_IT_IS
                else Application(ARITHMETIC.primitives[own.operator], operands, own.routers)
            )
            score = float(self._frame_scores[frame]) + self.scores[left] + self.scores[right]
            self.scores.append(score)
        return self._numbers[frame, left, right]


@cache
def _slots(fillers: int) -> tuple[np.ndarray, np.ndarray]:
    places = np.minimum(np.arange(fillers), _SEED)
    sides = np.array([[np.isin(places, side) for side in (f.left, f.right)] for f in frames()])
    return sides[:, 0], sides[:, 1]


def learn_as_published(
    adaptor: Adaptor, curriculum: Curriculum, iterations: int, seed: int
) -> tuple[Concepts, ...]:
    """Each phase's predictive distribution. `cached` holds each formula's share of the tally."""
    loop, found = Loop(adaptor.discount, np.random.default_rng(seed_for(seed))), []
    tally: Counter[int] = Counter()
    for phase in range(1, len(curriculum) + 1):
        tally = loop.phase(examples_of(curriculum[:phase]), tally, iterations)
        cached: Counter[str] = Counter()
        for number, count in tally.items():
            cached[loop.programs[number].formula] += count
        library = tally + Counter({_SEED: 1})
        entries = [loop.programs[number] for number in library]
        programs = _Generator(adaptor, entries, list(library.values()), loop.rng).predictive()
        shares = {formula: count / tally.total() for formula, count in cached.items()}
        found.append(Concepts(ARITHMETIC, programs, shares, bool(tally)))
    return tuple(found)


class _Generator:
    """Draws from a final library, which stays as it is."""

    def __init__(
        self, adaptor: Adaptor, entries: list[Program], counts: list[int], rng: np.random.Generator
    ) -> None:
        self.rng, self.chances = rng, adaptor.chances(counts)
        self.reuses_egg = adaptor.chances([1])[0]
        self.entries = {own: [_ATOMS[n][0] for n in numbers] for own, numbers in _FILLERS.items()}
        self.totals = {own: adaptor.chances([1] * len(n)).cumsum() for own, n in _FILLERS.items()}
        self.entries[_BOTH], self.totals[_BOTH] = entries, self.chances.cumsum()

    def predictive(self) -> dict[Program, float]:
        """Reuse has its exact weight, and only construction is sampled."""
        draws = int(_DRAWS * self.chances[-1]) + 20
        built = [(self._construct(_BOTH, 0), self.chances[-1] / draws) for _ in range(draws)]
        weights: dict[Program, float] = {}
        for program, weight in (*zip(self.entries[_BOTH], self.chances, strict=False), *built):
            if program is not None:
                weights[program] = weights.get(program, 0.0) + float(weight)
        total = sum(weights.values())
        return {program: weight / total for program, weight in weights.items()}

    def _draw(self, inputs: tuple[int, ...], step: int) -> Program | None:
        """None for a draw that nests too deeply, or that lacks the egg it needs."""
        if step > _MOST_STEPS:
            return None
        entries = self.entries[inputs]
        if not inputs:
            return entries[self.rng.integers(len(entries))]
        place = self.totals[inputs].searchsorted(self.rng.random())
        return entries[place] if place < len(entries) else self._construct(inputs, step)

    def _construct(self, inputs: tuple[int, ...], step: int) -> Program | None:
        choice = int(self.rng.integers(_AS_IT_IS + 2))
        if choice >= _AS_IT_IS:
            # The egg is drawn too: reused, or wrapped in the identity at the cost of a step.
            in_time = step + self.rng.geometric(self.reuses_egg) <= _MOST_STEPS
            return self.entries[_EGG][choice - _AS_IT_IS] if in_time and 0 in inputs else None
        router = "".join("BCSK"[letter] for letter in self.rng.integers(4, size=len(inputs)))
        left, right = sides(inputs, router)
        first, second = self._draw(left, step + 1), self._draw(right, step + 1)
        if first is None or second is None:
            return None
        primitive = ARITHMETIC.primitives[choice]
        return Application(primitive, (first, second), ("B" * len(left), router))
