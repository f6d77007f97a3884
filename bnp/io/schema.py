"""What a model reads: its columns, side tables and scored unit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        name: Its role. Users with another name for it say `--column ROLE=NAME`.
        description: What it holds, in a few words.
        kind: A `number` or an `integer` is read as a float, and a `label` as unchanged text.
            A `choice` is read as the position of its level in `levels`.
        required: Whether the table must have it.
        may_be_empty: Whether a cell may be empty. A response always may.
        minimum, maximum: The allowed range, inclusive.
        positive: Whether zero and below are refused.
        levels: For a choice, the accepted spellings of each level, in any letter case.
        refers_to: For a label, the side table whose ids it holds.
        numbered: Whether this stands for the columns `name_1`, `name_2` and so on.
    """

    name: str
    description: str = ""
    kind: Literal["number", "integer", "label", "choice"] = "number"
    required: bool = True
    may_be_empty: bool = False
    minimum: float | None = None
    maximum: float | None = None
    positive: bool = False
    levels: tuple[tuple[str, ...], ...] = ()
    refers_to: str | None = None
    numbered: bool = False

    @classmethod
    def binary(
        cls,
        name: str,
        description: str = "",
        no: tuple[str, ...] = (),
        yes: tuple[str, ...] = (),
        required: bool = True,
    ) -> "Column":
        """A choice of 0 or 1, also written as no/yes, false/true, or the words given."""
        levels = (("0", "no", "n", "false", *no), ("1", "yes", "y", "true", *yes))
        return cls(name, description, "choice", required, levels=levels)

    def members(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that this column stands for, numbered ones in order."""
        if not self.numbered:
            return [self.name] if self.name in names else []
        found = [name for name in names if re.fullmatch(rf"{re.escape(self.name)}_\d+", name)]
        return sorted(found, key=lambda name: int(name.rpartition("_")[2]))


@dataclass(frozen=True)
class Table:
    """A side table of stimuli. Its first column holds the ids that trials refer to."""

    name: str
    columns: tuple[Column, ...]
    required: bool = True


@dataclass(frozen=True)
class Schema:
    """The trial table of a model: one row a trial, with a `participant` column.

    Attributes:
        columns: The columns that describe a trial.
        response: The column that is scored.
        tables: The side tables.
        unit: None to score each row. Otherwise a column whose value groups a participant's
            rows into one scored response, such as the points of a drawn curve.
        order: The optional columns that give the order of trials, outermost first.
        sequential: Whether the order matters. Rows are then sorted and duplicates refused.
        stray: A pattern for headers that the model would be wrong to ignore, and the mend.
        left_out: What cross-validation leaves out: a column, such as the round; `next`, to predict
            later trials from earlier ones; or `k-fold`. By default a sequential model leaves out
            blocks if it has them and otherwise predicts the next trials, and any other is k-fold.
        derive: For a choice that other columns spell, such as a tile's x and y. From the trials,
            the side tables and whether this is a design, it gives the number of each chosen
            option, or NaN where none is scored. The table then needs no `response` column.
    """

    columns: tuple[Column, ...]
    response: Column
    tables: tuple[Table, ...] = ()
    unit: str | None = None
    order: tuple[str, ...] = ("session", "block", "trial")
    sequential: bool = False
    stray: tuple[str, str] | None = None
    left_out: str | None = None
    derive: Callable[[Any, Any, bool], Any] | None = None


PARTICIPANT = Column("participant", "who responded", "label")
