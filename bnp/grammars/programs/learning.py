"""Learn one program for each phase of a curriculum, with a particle filter over libraries."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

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


@dataclass(frozen=True)
class Concepts:
    """What is believed after one phase.

    Attributes:
        programs: The probability of each program as this phase's concept.
        cached: For each formula, the probability that the library holds it.
        explained: False if no program within reach fits. `programs` is then the prior, and
            the library is as it was.
        log_evidence: log p(this phase's examples | the earlier phases).
    """

    language: Language
    programs: Mapping[Program, float]
    cached: Mapping[str, float]
    explained: bool
    log_evidence: float = np.nan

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

    p(z_1..z_k | examples) ∝ ∏_i P(z_i | the library of z_1..z_{i−1}) L_i(z_i). Each particle's
    next program is drawn from its exact conditional, so only the libraries are sampled.

    Args:
        phases: Up to 12 tables of examples, with the language's columns and `output`.
        cumulative: Whether a phase's program must fit the earlier phases' examples too. Say
            False if each phase is a task of its own.
        exception_cost: L = exp(−cost × examples missed). By default none may be missed.
        library: Programs that are known from the start.
        particles: A library much rarer than 1 / particles is lost, with all built on it.
    """
    if isinstance(phases, pd.DataFrame | Mapping | str) or not 1 <= len(phases) <= MOST_PHASES:
        raise InputError(f"Give a list of 1 to {MOST_PHASES} tables of examples, one a phase.")
    if not (isinstance(particles, Integral) and 1 <= particles <= MOST_PARTICLES):
        raise InputError(f"particles={particles!r} is not valid: give 1 to {MOST_PARTICLES:,}.")
    cost = np.inf if exception_cost is None else exception_cost
    if not (isinstance(cost, Real) and cost >= 0):
        raise InputError(f"exception_cost={cost!r} is not valid: give 0 or more, or None.")
    if output in adaptor.language.columns:
        raise InputError(f"The output {output!r} is also an input. Name another with output=.")
    tables = [adaptor.language.read(phase, output) for phase in phases]
    rng, libraries, found = np.random.default_rng(seed_for(seed)), [library or Library()], []
    for number in range(len(tables)):
        seen = tables[0 if cumulative else number : number + 1]
        examples = {name: np.concatenate([own[name] for own in seen]) for name in seen[0]}
        concepts, libraries = _advance(adaptor, libraries, examples, output, cost, particles, rng)
        found.append(concepts)
    return found


def _advance(
    adaptor: Adaptor,
    libraries: list[Library],
    examples: Columns,
    output: str,
    cost: float,
    particles: int,
    rng: np.random.Generator,
) -> tuple[Concepts, list[Library]]:
    """Resample the libraries by their evidence, and give each a program for these examples."""
    groups = _alike(libraries, examples)

    def weighed(group: list[Library]) -> tuple[Chart, np.ndarray]:
        chart = Chart(adaptor, group[0], examples)
        if chart.outputs.size * len(groups) > _MOST_WORK:
            raise InputError(
                f"{len(groups):,} libraries differ, and each reaches {len(chart.prior):,} "
                "formulas. That would take minutes: lower the depth or the particles."
            )
        missed = _missed(chart.outputs, examples[output], output)
        log_likelihood = np.where(missed, -cost * np.maximum(missed, 1), 0.0)
        with np.errstate(divide="ignore"):
            return chart, np.log(chart.prior) + log_likelihood

    # Charts can be large, so they are made again for the draws rather than all kept.
    shares = np.array([len(group) for group in groups]) / len(libraries)
    log_joint = np.log(shares) + [_log_sum(weighed(group)[1]) for group in groups]
    log_evidence = _log_sum(log_joint)
    explained = log_evidence > -np.inf
    chosen = _systematic(np.exp(log_joint - log_evidence) if explained else shares, particles, rng)
    programs, after = [], []
    for number, size in Counter(chosen).items():
        chart, log_weights = weighed(group := groups[number])
        weights = np.exp(log_weights - log_weights.max()) if explained else chart.prior
        members = rng.permutation(_systematic(np.ones(len(group)), size, rng))
        for member, formula in zip(members, _systematic(weights, size, rng), strict=True):
            programs.append(chart.program(formula, group[member], rng))
            after.append(group[member].seated(formula, programs[-1]))
    after = after if explained else libraries
    held = Counter(f for own in after for f in dict.fromkeys(p.formula for p in own.programs))
    concepts = Concepts(
        adaptor.language,
        {program: count / particles for program, count in Counter(programs).items()},
        {formula: count / len(after) for formula, count in held.items()},
        bool(explained),
        log_evidence,
    )
    return concepts, after


def _alike(libraries: list[Library], examples: Columns) -> list[list[Library]]:
    """Groups that these examples cannot tell apart, and that can therefore share a chart."""
    outputs: dict[str, tuple] = {}
    groups = defaultdict(list)
    for library in libraries:
        for program in library.programs:
            if program.formula not in outputs:
                outputs[program.formula] = tuple(program.run(examples).tolist())
        groups[library.counts, *(outputs[p.formula] for p in library.programs)].append(library)
    return list(groups.values())


def _missed(outputs: np.ndarray, wanted: np.ndarray, name: str) -> np.ndarray:
    numeric = outputs.dtype.kind in "biuf"
    if numeric and wanted.dtype.kind not in "biuf":
        raise InputError(
            f"The column {name!r} holds {wanted[0]!r}, but programs give numbers or True and False."
        )
    rounded = numeric and "f" in (outputs.dtype.kind, wanted.dtype.kind)
    same = np.isclose(outputs, wanted, 1e-9, 1e-12) if rounded else outputs == wanted
    return (~same).sum(axis=1)


def _log_sum(logs: np.ndarray) -> float:
    peak = logs.max()
    return float(peak + np.log(np.exp(logs - peak).sum())) if peak > -np.inf else -np.inf


def _systematic(weights: np.ndarray, size: int, rng: np.random.Generator) -> list[int]:
    totals = np.cumsum(weights)
    points = (np.arange(size) + 1 - rng.random()) / size * totals[-1]
    return totals.searchsorted(np.minimum(points, totals[-1])).tolist()
