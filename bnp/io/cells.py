"""Turn one column of cells into checked values."""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from bnp.io.schema import Column
from bnp.io.sheet import Sheet

MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"))
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DOTTED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_WHOLE = re.compile(r"(-?\d+)[.,]0+")


def read_column(
    sheet: Sheet, role: str, column: Column, ids: Collection[str] | None = None
) -> pd.Series:
    """Floats with NaN for empty cells, or text with "" for them. A label must be one of `ids`."""
    cells = sheet.cells[role]
    if column.kind in ("number", "integer") and cells.dtype.kind in "iuf":
        values = cells.astype(float)
    else:
        values = _parse(sheet, role, column, ids)

    def refuse(bad: pd.Series, problem: str) -> None:
        if bad.any():
            row = bad.idxmax()
            raise sheet.error(row, role, problem.format(as_text(cells[row])))

    if not column.may_be_empty:
        empty = values == "" if column.kind == "label" else values.isna()
        refuse(empty, "a value is needed here. Fill it in or remove the row.")
    if column.kind in ("number", "integer"):
        refuse(np.isinf(values), "{} is not a finite number.")
        if column.kind == "integer":
            refuse(values % 1 > 0, "{} is not a whole number.")
        if column.positive:
            refuse(values <= 0, "{} must be above 0.")
        if column.minimum is not None:
            refuse(values < column.minimum, f"{{}} must be at least {column.minimum:g}.")
        if column.maximum is not None:
            refuse(values > column.maximum, f"{{}} must be at most {column.maximum:g}.")
    return values


def as_text(cell: object) -> str:
    """A cell as the user would write it."""
    # pandas turns whole-number ids into floats as soon as one cell is empty.
    whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return f"{cell:.0f}" if whole else str(cell).strip()


def _parse(sheet: Sheet, role: str, column: Column, ids: Collection[str] | None) -> pd.Series:
    codes, distinct = pd.factorize(sheet.cells[role])
    texts = [*map(as_text, distinct), ""]  # An empty cell has the code -1.
    parse: Callable[[str], object]
    if column.kind == "label":
        parse = _label_parser(column, ids)
    elif column.kind == "choice":
        parse = _choice_parser(column)
    else:
        parse = _number_parser(texts)

    values = []
    for code, text in enumerate(texts):
        try:
            values.append(parse(text))
        except ValueError as problem:
            raise sheet.error(
                sheet.cells.index[np.argmax(codes == code)], role, str(problem)
            ) from None
    dtype = object if column.kind == "label" else float
    return pd.Series(np.array(values, dtype)[codes], sheet.cells.index)


def without_decimals(text: str) -> str:
    """2 for 2.0, which is how a column of whole numbers with gaps gets saved."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def _label_parser(column: Column, ids: Collection[str] | None) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if ids is None or text in ids:
            return text
        if without_decimals(text) in ids:
            return without_decimals(text)
        if text.casefold() in MISSING:
            return ""
        raise ValueError(
            f"{text!r} is not an id in the {column.refers_to} table. Correct it, or add it there."
        )

    return parse


def _choice_parser(column: Column) -> Callable[[str], float]:
    codes = {word.casefold(): code for code, words in enumerate(column.levels) for word in words}

    def parse(text: str) -> float:
        word = without_decimals(text.casefold())
        if word in codes:
            return codes[word]
        if word in MISSING:
            return np.nan
        accepted = "; ".join(" / ".join(words) for words in column.levels)
        raise ValueError(
            f"{text!r} is not one of the declared values. Use: {accepted}. For a response, "
            f"--recode {word}={column.levels[-1][0]} would say what it means."
        )

    return parse


def _number_parser(texts: list[str]) -> Callable[[str], float]:
    # The column as a whole says what a comma means: 1,234 is a decimal only beside the like of 0,5.
    has_points = any("." in text for text in texts)
    has_decimal_commas = any(
        _DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS.fullmatch(text) for text in texts
    )

    # 1.004 beside 980, with no other kind of decimal, is how much of Europe writes a thousand.
    dots_may_group = any(re.fullmatch(r"[+-]?[1-9]\d\d", text) for text in texts) and all(
        _DOTTED_THOUSANDS.fullmatch(text) for text in texts if "." in text
    )

    def parse(text: str) -> float:
        if text.casefold() in MISSING:
            return np.nan
        if dots_may_group and "." in text:
            raise ValueError(
                f"the point in {text!r} could mark decimals or thousands. Write this column with "
                "no thousands separator, or with decimals in every row."
            )
        spelled = text.replace("−", "-")
        if _DECIMAL_COMMA.fullmatch(spelled):
            if has_points or not has_decimal_commas:
                raise ValueError(
                    f"the comma in {text!r} could mark decimals or thousands. Write this column "
                    "with decimal points and no thousands separator."
                )
            spelled = spelled.replace(",", ".")
        try:
            return float(spelled.replace("_", " "))
        except ValueError:
            raise ValueError(f"{text!r} is not a number. Correct it.") from None

    return parse
