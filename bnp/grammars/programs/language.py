"""The inputs, types, primitives and constants from which programs are made."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bnp.errors import InputError, unknown
from bnp.grammars.programs.terms import Columns, Constant, Primitive, Program, Read

MOST_INPUTS = 4


@dataclass(frozen=True, eq=False)
class Language:
    """Programs from some inputs to one output. A type is any name.

    Attributes:
        inputs: For each of up to four inputs, its type. An object has instead a dict with the
            type of each feature, and is routed as a whole. Each plain input and each feature is
            a column of the examples.
        returns: The type of the output.
        primitives: The functions.
        constants: For a type, its values.
    """

    inputs: Mapping[str, str | Mapping[str, str]]
    returns: str
    primitives: Sequence[Primitive]
    constants: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.inputs, Mapping):
            raise InputError("Give the inputs with their types, as in {'x': 'num'}.")
        for kind, values in self.constants.items():
            if isinstance(values, str) or not isinstance(values, Sized):
                raise InputError(f"Give the constants of {kind!r} as a list, as in [{values!r}].")
        if not 1 <= len(self.inputs) <= MOST_INPUTS:
            raise InputError(
                f"A language takes 1 to {MOST_INPUTS} inputs, not {len(self.inputs)}. For more, "
                "make them the features of one object, as in {'object': {'red': 'bool', ...}}."
            )
        if not all(isinstance(primitive, Primitive) for primitive in self.primitives):
            raise InputError(
                "Give each primitive as Primitive(name, arguments, returns, function)."
            )
        leaves = [str(value) for values in self.constants.values() for value in values]
        for names in (self.columns, [primitive.name for primitive in self.primitives]):
            for name in names:
                if names.count(name) > 1 or name in leaves:
                    raise InputError(f"{name!r} names two things in this language. Rename one.")
        made = {kind for features in self._features for kind in features.values()}
        made |= {kind for kind, values in self.constants.items() if len(values)}
        for _ in self.primitives:
            made |= {p.returns for p in self.primitives if made.issuperset(p.arguments)}
        needs = {f"The primitive {p.name!r}": p.arguments for p in self.primitives}
        for user, kinds in ({"The output": [self.returns]} | needs).items():
            for kind in set(kinds) - made:
                raise InputError(
                    f"{user} needs the type {kind!r}, which cannot be made from the inputs and "
                    f"constants. The types that can are: {', '.join(sorted(made))}."
                )
        used = {self.returns}.union(*(p.arguments for p in self.primitives))
        for kind in set(self.constants) - used:
            raise unknown("type for constants", kind, sorted(used))

    @cached_property
    def _features(self) -> list[Mapping[str, str]]:
        return [{name: k} if isinstance(k, str) else k for name, k in self.inputs.items()]

    @property
    def columns(self) -> list[str]:
        """The columns that programs read."""
        return [column for features in self._features for column in features]

    def leaves(self, kind: str, reached: Sequence[int]) -> list[Program]:
        """What the inputs at the positions `reached` offer of a type; if nothing, its constants."""
        own = [c for i in reached for c, given in self._features[i].items() if given == kind]
        return [*map(Read, own)] or [*map(Constant, self.constants.get(kind, ()))]

    def read(self, table: Any, *more: str) -> Columns:
        """The language's columns, and `more`, from a DataFrame or a dict of columns."""
        try:
            frame = pd.DataFrame(table).infer_objects()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Give a DataFrame or a dict of equally long columns: {error}"
            ) from None
        if frame.empty:
            raise InputError("The table has no rows.")
        names = [*self.columns, *more]
        for name in names:
            if name not in frame:
                raise InputError(f"The column {name!r} is missing. Needed: {', '.join(names)}.")
            if (empty := frame[name].isna()).any():
                raise InputError(f"Row {empty.idxmax()}, column {name!r}: the cell is empty.")
        for name, kind in (pair for features in self._features for pair in features.items()):
            # NumPy would take any text, even "no" or "False", as true.
            numbers = [v for v in self.constants.get(kind, ()) if isinstance(v, Real | np.bool_)]
            if numbers and (text := frame[name].astype(object).map(type).eq(str)).any():
                raise InputError(
                    f"Row {text.idxmax()}, column {name!r}: {frame[name][text].iloc[0]!r} is text, "
                    f"but the type {kind!r} has values such as {numbers[0]}. Convert the column."
                )
        return {name: np.asarray(frame[name]) for name in names}
