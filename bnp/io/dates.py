"""Read a column of dates, however they are spelled, or say why that is ambiguous."""

import re
import warnings

import pandas as pd

from bnp.io.sheet import Sheet

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}|\d{{4}}[- ]?q[1-4]"
    rf"|(?:[a-z]+,? )?(?:\d+(?:st|nd|rd|th)?[-./ ]*)?{_MONTH}"
    r"[-./ ]*\d+(?:st|nd|rd|th)?(?:[-/, ]+\d+)?)"
    r"(?:,?[ t]\d\d?:[\d:.]+ ?(?:[ap]m)? ?(?:z|utc|[+-][\d:]+)?)?",
    re.IGNORECASE,
)
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})"
_PACKED = r"(?:1[89]|20|21)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])?"


def holds_dates(cells: pd.Series) -> bool:
    """Whether most of a column's cells are dates, or all are like 20240131 or 202401."""
    texts = cells.str.strip()
    packed = texts.str.fullmatch(_PACKED).all() and texts.str.len().nunique() == 1
    # Consecutive six-digit numbers can pass for the months of one year, but not of two.
    packed = packed and (len(texts.iloc[0]) == 8 or texts.str[:4].nunique() > 1)
    return bool(packed or texts.head(200).map(DATE.fullmatch).notna().mean() > 0.5)


def read_dates(sheet: Sheet, role: str, day_first: bool | None) -> tuple[pd.Series, bool | None]:
    """Timestamps, in UTC if they name a zone, and whether days came before months, if that arose.

    The whole column decides that order, unless `day_first` does.
    """
    texts = sheet.cells[role].str.strip()

    def refuse(bad: pd.Series, problem: str) -> None:
        if bad.any():
            raise sheet.error(bad.idxmax(), role, problem.format(repr(texts[bad.idxmax()])))

    refuse(texts == "", "a date is needed here. Fill it in or remove the row.")
    packed = texts.str.fullmatch(_PACKED)
    refuse(~packed & texts.map(DATE.fullmatch).isna(), "{} is not a date. Correct it.")
    refuse(
        ~texts.str.contains(r"(?<![\d.+])\d{4}|\.\d{4}(?: |,|$)"),
        "{} does not give its year in four digits. Write dates like 2024-01-31.",
    )
    parts = texts.str.extract(_YEAR_LAST).dropna()
    if len(parts):
        first, second = parts[0].astype(int), parts[2].astype(int)
        if day_first is None and ((first > 12).any() or (parts[1] == ".").all()):
            day_first = True
        elif day_first is None and (second > 12).any():
            day_first = False
        elif day_first is None:
            refuse(
                first != second,
                "{} could have its day or its month first. Say --day-first or --month-first (in "
                "Python, day_first=), or write dates like 2024-01-31.",
            )
    spelled = texts.str.replace(_YEAR_LAST, r"\4-\3-\1" if day_first else r"\4-\1-\3", regex=True)
    spelled = spelled.mask(packed & (texts.str.len() == 6), texts + "01")
    dates = pd.to_datetime(spelled, format="ISO8601", utc=True, errors="coerce")
    # Only words go to the lenient parser, which would read 2024-13-01 as the 13th of January.
    worded = dates.isna() & spelled.str.contains(r"[A-Za-z]|^\d\d?[-/]\d{4}$")
    if worded.any():
        with warnings.catch_warnings(action="ignore"):
            lenient = pd.to_datetime(spelled[worded], format="mixed", utc=True, errors="coerce")
        dates = pd.concat([dates[~worded], lenient]).reindex(texts.index)
    order = {True: ", with the day first", False: ", with the month first", None: ""}[day_first]
    refuse(dates.isna(), f"{{}} is not a date{order}. Correct it.")
    return dates.dt.tz_localize(None), day_first
