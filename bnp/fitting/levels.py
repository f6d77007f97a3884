"""The conditions by which a parameter varies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import as_text
from bnp.io.tables import Experiment

MOST_LEVELS = 64


class Levels(NamedTuple):
    """Each row's level, and the levels' labels and their text in each column."""

    codes: np.ndarray
    labels: list[str]
    table: pd.DataFrame

    @classmethod
    def of(cls, experiment: Experiment, columns: Sequence[str]) -> "Levels":
        """Each combination of the columns' values that some row has, in sorted order."""
        texts = experiment.trials[list(columns)].apply(as_labels)
        grouped = texts.groupby(list(columns))
        table = grouped.size().index.to_frame(index=False)
        labels = [", ".join(level) for level in table.to_numpy()]
        return cls(grouped.ngroup().to_numpy(), labels, table)


def as_labels(column: pd.Series) -> pd.Series:
    """A column as text, with "" for an empty cell."""
    codes, distinct = pd.factorize(column)
    return pd.Series(np.array([*map(as_text, distinct), ""], object)[codes], column.index)


def checked_labels(experiment: Experiment, role: str) -> pd.Series:
    """A column of conditions, refusing an empty cell and two spellings of one label."""
    labels = as_labels(experiment.trials[role])
    if (labels == "").any():
        problem = "a value is needed here. Fill it in, or leave the row out with --where."
        raise experiment.sheet.error((labels == "").idxmax(), role, problem)
    distinct = labels.drop_duplicates()
    if (again := distinct.str.casefold().duplicated()).any():
        problem = f"{distinct[again.idxmax()]!r} differs from another label only in letter case."
        raise experiment.sheet.error(again.idxmax(), role, f"{problem} Spell them alike, or apart.")
    return labels


def check_conditions(experiment: Experiment, role: str, unit: str | None) -> None:
    """Refuse a column that a parameter cannot have a value for each level of."""
    labels, trials = checked_labels(experiment, role), experiment.trials
    if labels.nunique() > MOST_LEVELS:
        raise InputError(
            f"Column {role!r} has {labels.nunique():,} values, and a parameter may vary by up to "
            f"{MOST_LEVELS}. Group them into fewer."
        )
    if (
        unit is not None
        and labels.groupby([trials["participant"], trials[unit]]).nunique().max() > 1
    ):
        raise InputError(f"Column {role!r} changes within a {unit}, which is scored as a whole.")
