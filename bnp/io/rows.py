"""Tell trials from the other rows that experiment software and spreadsheets write."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import MISSING, as_text, without_decimals
from bnp.io.schema import Schema
from bnp.io.sheet import Sheet

TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_PSYCHOPY = re.compile(r"psychopyVersion|.+\.this(N|TrialN|RepN)")
_JSPSYCH = {"trial_index", "time_elapsed", "internal_node_id"}
_KINDS = ("trial_type", "task", "trial_part", "test_part", "phase")
_PRACTICE = re.compile(r"prac(t|\b|_)", re.IGNORECASE)


def only_trials(sheet: Sheet, schema: Schema, where: Mapping[str, object]) -> Sheet:
    """Without the rows that `where` excludes, those that show no stimulus, and a last of totals."""
    for name, wanted in where.items():
        sheet = _filtered(sheet, name, wanted)
    last = _words(sheet.cells["participant"]).str.strip(" :")
    if len(last) > 1 and last.iloc[-1] in TOTALS and (last == last.iloc[-1]).sum() == 1:
        sheet = sheet.without(last == last.iloc[-1], "of totals")

    software = bool(_JSPSYCH & set(sheet.unread)) or any(map(_PSYCHOPY.fullmatch, sheet.unread))
    response = [schema.response.name] * (schema.response.name in sheet.headers)
    design = [role for column in schema.columns for role in column.members(sheet.headers)]
    # A key pressed on an instruction screen is no response, but elsewhere it marks a lost cell.
    required = [role for c in schema.columns if c.required for role in c.members(design)]
    telling = (required or design) if software else design + response
    if design and not all(column.may_be_empty for column in schema.columns):
        sheet = sheet.without(sheet.cells[telling].apply(_is_empty).all(axis=1), "with no stimulus")
    if sheet.cells.empty:
        raise InputError(f"{sheet.source}: no row is a trial. Check the columns and any --where.")
    if software and response and not where:
        _refuse_doubtful(sheet, ~_is_empty(sheet.cells[response[0]]), schema.sequential)
    return sheet


def recoded(sheet: Sheet, role: str, meanings: Mapping[object, object]) -> Sheet:
    """With some values of a column, in any letter case, replaced."""
    words = {_word(old): as_text(new) for old, new in meanings.items()}
    cells = sheet.cells[role].astype(object)
    cells = _words(cells).map(words).astype(object).fillna(cells)
    return replace(sheet, cells=sheet.cells.assign(**{role: cells}))


def _word(cell: object) -> str:
    return without_decimals(as_text(cell).casefold())


def _words(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    texts = pd.Series([*(_word(cell) for cell in distinct), ""], dtype=object)
    return texts.iloc[codes].set_axis(cells.index)


def _is_empty(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iufb":
        return cells.isna()
    return _words(cells).isin({*MISSING, "undefined"})


def _filtered(sheet: Sheet, name: str, wanted: object) -> Sheet:
    """`task=a,b` keeps those values, `task!=a,b` all others, and `task=*` any that is not empty."""
    values = wanted.split(",") if isinstance(wanted, str) else wanted
    values = values if isinstance(values, list | tuple | set) else [values]
    words = [_word(value) for value in values]
    wider, role = sheet.including(name.removesuffix("!"))
    cells = _words(wider.cells[role])
    for word in set(words) - {"*", *cells}:
        present = ", ".join(filter(None, cells.unique()))[:300]
        raise InputError(f"{sheet.source}: no row has {role} = {word!r}. It has: {present}.")
    matched = cells.isin(words) | (("*" in words) & ~_is_empty(cells))
    return sheet.without(matched == name.endswith("!"), f"by {name}={','.join(words)}")


def _refuse_doubtful(sheet: Sheet, answered: pd.Series, learns: bool) -> None:
    """Practice, and screens that carry a trial's columns, may or may not be meant as trials."""
    every = "To keep every row, say --where participant=*."
    for header, cells in sheet.unread.items():
        if _PSYCHOPY.fullmatch(header) and _PRACTICE.search(header):
            if (answered & ~_is_empty(cells)).any():
                raise InputError(
                    f"{sheet.source}: some responses are from the loop of {header!r}. To leave "
                    f"them out, say --where '{header}!=*'. {every}"
                )
        elif header in _KINDS:
            for kind, count in answered.groupby(_words(cells)).sum().items():
                if _PRACTICE.search(kind) if count else learns:
                    doubt = "may be practice" if count else "have no response, yet would be learned"
                    raise InputError(
                        f"{sheet.source}: the rows with {header} = {kind!r} {doubt}. To leave them "
                        f"out, say --where '{header}!={kind}'. {every}"
                    )
