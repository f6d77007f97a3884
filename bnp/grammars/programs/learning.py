"""Learn one program for each phase of a curriculum, with a particle filter over libraries."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.grammars.programs.adaptor import Adaptor, Library
from bnp.grammars.programs.chart import Chart
from bnp.grammars.programs.language import Language
from bnp.grammars.programs.terms import Columns, Program
from bnp.runtime import seed_for

MOST_PHASES, MOST_PARTICLES = 12, 100_000
_MOST_WORK = 2_000_000_000  # Outputs in one phase: about a minute.
_AT_ONCE = 10_000_000  # Candidate libraries that are held together.
_MOST_SAMPLED_SHARE = 0.1


@dataclass(frozen=True)
class Concepts:
    """What is believed after one phase.

    Attributes:
        programs: The probability of each program as this phase's concept.
        cached: For each formula, the probability that the library holds it.
        explained: False if no program within reach fits. `programs` is then the prior, and
            the library is as it was.
        log_evidence: The log of the likelihood's mean over the programs that the earlier phases
            lead one to expect.
        exact: Whether the formulas' probabilities are sums over everything within reach, and
            not estimates from a sample.
    """

    language: Language
    programs: Mapping[Program, float]
    cached: Mapping[str, float]
    explained: bool
    log_evidence: float = np.nan
    exact: bool = False

    @property
    def formulas(self) -> pd.Series:
        """The probability of each formula, summed over routers, the likeliest first."""
        return _ranked({program.formula: p for program, p in self._by_formula()})

    @property
    def library(self) -> pd.Series:
        """`cached`, the likeliest first."""
        return _ranked(self.cached)

    def outputs(self, inputs: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each formula's outputs (formula, row) on a table of inputs, and its probability."""
        columns = self.language.read(inputs)
        programs, probabilities = zip(*self._by_formula(), strict=True)
        return np.stack([program.run(columns) for program in programs]), np.array(probabilities)

    def predict(self, inputs: Any) -> pd.DataFrame:
        """The probability of each output (a column) for each row of a table of inputs."""
        outputs, probabilities = self.outputs(inputs)
        codes, values = pd.factorize(outputs.ravel(), sort=True, use_na_sentinel=False)
        shares = [
            np.bincount(row, probabilities, len(values)) for row in codes.reshape(outputs.shape).T
        ]
        return pd.DataFrame(shares, pd.DataFrame(inputs).index, pd.Index(values, name="output"))

    def _by_formula(self) -> list[tuple[Program, float]]:
        first: dict[str, Program] = {}
        totals: dict[str, float] = defaultdict(float)
        for program, probability in self.programs.items():
            first.setdefault(program.formula, program)
            totals[program.formula] += probability
        return [(first[formula], total) for formula, total in totals.items()]

    def __str__(self) -> str:
        lines = [] if self.explained else ["No program within reach fits. The prior:"]
        return "\n".join(lines + [f"{p:.3f}  {f}" for f, p in self.formulas.head(5).items()])


def _ranked(probabilities: Mapping[str, float]) -> pd.Series:
    series = pd.Series(probabilities, dtype=float, name="probability").rename_axis("formula")
    return series.sort_values(ascending=False, kind="stable")


def learn(
    adaptor: Adaptor,
    phases: Sequence[Any],
    *,
    output: str = "result",
    cumulative: bool = True,
    exception_cost: float | None = None,
    library: Library | None = None,
    particles: int = 1000,
    seed: int = 0,
) -> list[Concepts]:
    """The posterior over each phase's program z_k, given the phases up to k.

    p(z_1..z_k | examples) ∝ ∏_i P(z_i | the library of z_1..z_{i−1}) L_i(z_i). Every library
    is followed, with its exact weight, until there are more than `particles` of them.

    Args:
        phases: Up to 12 tables of examples, with the language's columns and `output`.
        cumulative: Whether a phase's program must fit the earlier phases' examples too. Say
            False if each phase is a task of its own.
        exception_cost: L = exp(−cost × examples missed). By default none may be missed.
        library: Programs that are known from the start.
        particles: The most libraries to follow. Beyond that the rarest are sampled, and a warning
            says if a later phase turns on them.
    """
    if not isinstance(adaptor, Adaptor):
        raise InputError("Give the grammar first, as in learn(Adaptor(language), phases).")
    if isinstance(phases, pd.DataFrame | Mapping | str) or not 1 <= len(phases) <= MOST_PHASES:
        raise InputError(f"Give a list of 1 to {MOST_PHASES} tables of examples, one a phase.")
    if not (isinstance(particles, Integral) and 1 <= particles <= MOST_PARTICLES):
        raise InputError(f"particles={particles!r} is not valid: give 1 to {MOST_PARTICLES:,}.")
    cost = np.inf if exception_cost is None else exception_cost
    if not (isinstance(cost, Real) and cost >= 0):
        raise InputError(f"exception_cost={cost!r} is not valid: give 0 or more, or None.")
    if output in adaptor.language.columns:
        raise InputError(f"The output {output!r} is also an input. Name another with output=.")
    programs, counts = library or Library()
    if len(programs) != len(counts) or not all(
        isinstance(program, Program) and count >= 1
        for program, count in zip(programs, counts, strict=True)
    ):
        raise InputError("A library needs programs, and a count of 1 or more for each.")
    start = Library(tuple(programs), tuple(counts))
    tables = [adaptor.language.read(phase, output) for phase in phases]
    rng = np.random.default_rng(seed_for(seed))
    followed, complete, found = [_Particle([start], 1.0, False)], True, []
    for number in range(len(tables)):
        seen = tables[0 if cumulative else number : number + 1]
        examples = {name: np.concatenate([own[name] for own in seen]) for name in seen[0]}
        step = _advance(adaptor, followed, examples, output, cost, particles, rng)
        explained, log_evidence = bool(step.after), step.log_evidence
        if step.sampled_share > _MOST_SAMPLED_SHARE or not (explained or complete):
            warnings.warn(
                f"Phase {number + 1} may turn on libraries that were too rare to follow, so its "
                f"result may change with the seed. Raise particles from {particles:,}.",
                stacklevel=2,
            )
        if not explained:
            step = _advance(adaptor, followed, examples, output, 0.0, particles, rng)
        exact = complete and not any(particle.sampled for particle in step.after)
        if explained:
            followed, complete = step.after, exact
        cached = _cached(followed)
        found.append(
            Concepts(adaptor.language, step.programs, cached, explained, log_evidence, exact)
        )
    return found


class _Particle(NamedTuple):
    """One library of formulas.

    Attributes:
        routings: Equally likely draws of its routers, on which no later formula depends.
        sampled: Whether its weight also stands for rare libraries that were dropped.
    """

    routings: list[Library]
    weight: float
    sampled: bool


class _Step(NamedTuple):
    """One phase. `sampled_share` is the most weight that came from any one sampled library."""

    after: list[_Particle]
    programs: dict[Program, float]
    log_evidence: float
    sampled_share: float


def _advance(
    adaptor: Adaptor,
    followed: list[_Particle],
    examples: Columns,
    output: str,
    cost: float,
    particles: int,
    rng: np.random.Generator,
) -> _Step:
    """Extend each library by each formula that fits. If none does, no library is left."""
    groups, before = _alike(followed, examples), np.log([own.weight for own in followed])

    def weighed(group: np.ndarray) -> tuple[Chart, np.ndarray]:
        chart = Chart(adaptor, followed[group[0]].routings[0], examples)
        if chart.outputs.size * len(groups) > _MOST_WORK:
            raise InputError(
                f"{len(groups):,} libraries differ, and each reaches {len(chart.prior):,} "
                "formulas. That would take minutes: lower the depth or the particles."
            )
        missed = _missed(chart.outputs, examples[output], output)
        log_likelihood = np.where(missed, -cost * np.maximum(missed, 1), 0.0)
        with np.errstate(divide="ignore"):
            return chart, np.log(chart.prior) + log_likelihood

    # A candidate is (group, formula, library).
    candidates, logs = np.empty((0, 3), int), np.empty(0)
    for number, group in enumerate(groups):
        formulas, own = _thinned(weighed(group)[1], min(particles, _AT_ONCE // len(group)), rng)
        places, joint = _thinned((own[:, None] + before[group]).ravel(), particles, rng)
        rows, members = np.divmod(places, len(group))
        more = np.column_stack([np.full(len(rows), number), formulas[rows], group[members]])
        candidates, logs = np.vstack([candidates, more]), np.append(logs, joint)
        if len(logs) > 2 * particles or number == len(groups) - 1:
            kept, logs = _thinned(logs, particles, rng)
            candidates = candidates[kept]
    log_evidence = float(np.logaddexp.reduce(logs))
    after, charted, shares = [], None, np.zeros(len(followed))
    programs: dict[Program, float] = defaultdict(float)
    for (number, formula, member), log in zip(candidates.tolist(), logs, strict=True):
        # Charts can be large, so they are made again for the routers rather than all kept.
        if number != charted:
            charted, (chart, own) = number, weighed(groups[number])
        parent, weight, routings = followed[member], float(np.exp(log - log_evidence)), []
        draws = max(round(weight * particles), 1)
        for share in rng.random(draws):
            library = parent.routings[int(share * len(parent.routings))]
            program = chart.program(formula, library, rng)
            programs[program] += weight / draws
            routings.append(library.seated(formula, program))
        shares[member] += weight * parent.sampled
        after.append(_Particle(routings, weight, log > before[member] + own[formula] + 1e-9))
    return _Step(after, dict(programs), log_evidence, float(shares.max()))


def _cached(followed: list[_Particle]) -> dict[str, float]:
    held: dict[str, float] = defaultdict(float)
    for particle in followed:
        for formula in dict.fromkeys(p.formula for p in particle.routings[0].programs):
            held[formula] += particle.weight
    return dict(held)


def _alike(followed: list[_Particle], examples: Columns) -> list[np.ndarray]:
    """Groups that these examples cannot tell apart, and that can therefore share a chart."""
    outputs: dict[str, tuple] = {}
    groups = defaultdict(list)
    for number, particle in enumerate(followed):
        programs, counts = particle.routings[0]
        for program in programs:
            if program.formula not in outputs:
                outputs[program.formula] = tuple(program.run(examples).tolist())
        groups[counts, *(outputs[p.formula] for p in programs)].append(number)
    return [np.array(group) for group in groups.values()]


def _missed(outputs: np.ndarray, wanted: np.ndarray, name: str) -> np.ndarray:
    numeric = outputs.dtype.kind in "biuf"
    if numeric and wanted.dtype.kind not in "biuf":
        raise InputError(
            f"The column {name!r} holds {wanted[0]!r}, but programs give numbers or True and False."
        )
    rounded = numeric and "f" in (outputs.dtype.kind, wanted.dtype.kind)
    same = np.isclose(outputs, wanted, 1e-9, 1e-12) if rounded else outputs == wanted
    return (~same).sum(axis=1)


def _thinned(logs: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Up to `size` places, with log weights that keep each weight's mean and their total.

    Weights above a floor stay as they are. Of the others a systematic sample is raised to the
    floor (Fearnhead & Clifford 2003).
    """
    peak = logs.max(initial=-np.inf)
    live = np.flatnonzero(logs > peak - 600)  # The others would underflow.
    if len(live) <= size:
        return live, logs[live]
    weights = np.exp(logs[live] - peak)
    rising = np.sort(weights)
    floors = np.cumsum(rising)[-size:] / np.arange(1, size + 1)
    floor = floors[np.flatnonzero(rising[-size:] <= floors)[-1]]
    totals = np.cumsum(np.minimum(weights / floor, 1))
    points = np.minimum(np.arange(size) + 1 - rng.random(), totals[-1])
    kept = live[np.unique(totals.searchsorted(points))]
    return kept, np.maximum(logs[kept], peak + np.log(floor))
