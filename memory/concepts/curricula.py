"""The task of Zhao, Lucas & Bramley (2024): an egg touches a stick, and changes its length."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError, unknown
from bnp.grammars.programs import Language, Primitive
from bnp.grammars.programs.learning import MOST_PHASES
from bnp.io.schema import Column, Table
from bnp.io.sheet import Source
from bnp.io.tables import read_table

Phase = tuple[tuple[int, ...], ...]
Curriculum = tuple[Phase, ...]

LARGEST, MOST_EXAMPLES = 100, 100
FEATURES = ("stripes", "spots", "segments")
ARITHMETIC = Language(
    {"egg": {"stripes": "num", "spots": "num"}, "segments": "num"},
    "num",
    [
        Primitive(name, ("num", "num"), "num", function)
        for name, function in (("+", np.add), ("−", np.subtract), ("×", np.multiply))
    ],
    # Floats, which grow large where whole numbers would wrap round.
    {"num": (0.0, 1.0, 2.0, 3.0, 4.0)},
)

# An example is (stripes, spots, segments, result). All follow stripes × segments − spots.
_MULTIPLY: Phase = ((1, 0, 3, 3), (2, 0, 2, 4), (3, 0, 1, 3))
_COMPOUND: Phase = ((1, 3, 3, 0), (2, 2, 2, 2), (3, 1, 1, 2))
_SUBTRACT: Phase = ((1, 1, 3, 2), (1, 2, 3, 1), (1, 3, 3, 0))
CURRICULA: dict[str, Curriculum] = {
    "construct": (_MULTIPLY, _COMPOUND),
    "de-construct": (_COMPOUND, _MULTIPLY),
    "combine": (_MULTIPLY, _SUBTRACT),
    "flip": (_SUBTRACT, _MULTIPLY),
}
TESTS = ((0, 0, 3), (0, 2, 1), (2, 1, 3), (2, 3, 3), (3, 2, 3), (3, 4, 2), (4, 0, 3), (4, 4, 4))

STIMULUS = tuple(
    Column(name, about, "integer", minimum=0, maximum=LARGEST)
    for name, about in zip(
        FEATURES, ("on the egg", "on the egg", "of the stick, before the touch"), strict=True
    )
)
PHASE = Column("phase", "counted from 1", "integer", minimum=1, maximum=MOST_PHASES)
TABLE = Table(
    "curricula",
    (
        Column("curriculum", "its name; without this table, one of the paper's four", "label"),
        PHASE,
        *STIMULUS,
        Column("result", "segments after the touch", "integer", minimum=0, maximum=LARGEST),
    ),
    required=False,
)


def read_curricula(source: Source) -> dict[str, Curriculum]:
    """Curricula by name, from a file or DataFrame with one example a row.

    The columns are `curriculum`, `phase`, `stripes`, `spots`, `segments` and `result`.
    """
    return from_table(read_table(source, TABLE))


def from_table(table: pd.DataFrame) -> dict[str, Curriculum]:
    """The same, for a table that has been read."""
    found = {}
    for name, own in table.groupby("curriculum", sort=False):
        phases = dict(list(own.groupby("phase")))
        if gaps := set(range(1, int(max(phases)))) - set(phases):
            raise InputError(
                f"The curriculum {name!r} has no example in phase {min(gaps)}. Number its phases "
                "1, 2 and so on."
            )
        found[str(name)] = checked([p[[*FEATURES, "result"]] for p in phases.values()])
    return found


def to_table(curricula: Mapping[str, Curriculum]) -> pd.DataFrame:
    """The inverse of `from_table`."""
    rows = [
        (name, number, *example)
        for name, curriculum in curricula.items()
        for number, phase in enumerate(curriculum, start=1)
        for example in phase
    ]
    return pd.DataFrame(rows, columns=[column.name for column in TABLE.columns])


def checked(curriculum: Any) -> Curriculum:
    """From one of the paper's names, or a list of phases, each a list of examples."""
    if isinstance(curriculum, str):
        if curriculum not in CURRICULA:
            raise unknown("curriculum", curriculum, CURRICULA)
        return CURRICULA[curriculum]
    if not isinstance(curriculum, list | tuple) or not 1 <= len(curriculum) <= MOST_PHASES:
        raise InputError(f"A curriculum is a name, or a list of 1 to {MOST_PHASES} phases.")
    phases = [whole_rows(phase, (*FEATURES, "result"), "A phase") for phase in curriculum]
    if (size := sum(map(len, phases))) > MOST_EXAMPLES:
        raise InputError(f"A curriculum has {size} examples. The limit is {MOST_EXAMPLES}.")
    return tuple(tuple(map(tuple, phase.tolist())) for phase in phases)


def whole_rows(rows: Any, names: tuple[str, ...], what: str) -> np.ndarray:
    """Rows of whole numbers in range, from a list of tuples or a DataFrame with those `names`."""
    try:
        array = np.asarray(rows[list(names)] if isinstance(rows, pd.DataFrame) else rows, float)
    except (KeyError, TypeError, ValueError):
        array = np.empty(0)
    if array.shape[1:] != (len(names),) or not array.size:
        raise InputError(f"{what} must be a list of one or more ({', '.join(names)}).")
    if not (valid := np.isin(array, np.arange(LARGEST + 1))).all():
        raise InputError(f"{what} has {array[~valid][0]:g}. Give whole numbers, 0 to {LARGEST}.")
    return array.astype(int)


def as_columns(rows: Any) -> dict[str, np.ndarray]:
    """Stimuli or examples, as programs read them."""
    return dict(zip((*FEATURES, "result"), np.asarray(rows, float).T, strict=False))


def examples_of(curriculum: Curriculum) -> np.ndarray:
    """All of its examples, (example, 4)."""
    return np.concatenate(curriculum).astype(float)


def as_answers(outputs: np.ndarray, longest: int) -> np.ndarray:
    """The nearest answers that the task allows."""
    return np.clip(np.nan_to_num(outputs), 0, longest).astype(int)


def answer_shares(outputs: np.ndarray, weights: np.ndarray, longest: int) -> np.ndarray:
    """The weight (stimulus, answer) of each answer, from outputs (rule, stimulus)."""
    return np.array([np.bincount(a, weights, longest + 1) for a in as_answers(outputs, longest).T])
