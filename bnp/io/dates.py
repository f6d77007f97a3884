"""Read a column of dates, however they are spelled, or say why that is ambiguous."""

import re
import warnings

import pandas as pd

from bnp.io.sheet import Sheet

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}|\d{{4}}[- ]?q[1-4]"
    r"|\d{8}(?=[ t]\d)"
    rf"|(?:[a-z]+,? )?(?:\d+(?:st|nd|rd|th)?[-./ ]*)?{_MONTH}"
    r"[-./ ]*\d+(?:st|nd|rd|th)?(?:[-/, ]+\d+)?)"
    r"(?:,?[ t]\d\d?:[\d:.]+ ?(?:[ap]m)? ?(?:z|utc|[+-][\d:]+)?)?",
    re.IGNORECASE,
)
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})"
_YEAR, _MM, _DD = r"((?:1[89]|20|21)\d\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# Dates that could pass for numbers, and their formats.
_PACKED = {
    _YEAR + _MM + _DD: "%Y%m%d",
    _YEAR + _MM + _DD + r"([01]\d|2[0-3])": "%Y%m%d%H",
    _YEAR + _MM + _DD + r"([01]\d|2[0-3])[0-5]\d": "%Y%m%d%H%M",
    _YEAR + _MM + _DD + r"([01]\d|2[0-3])[0-5]\d[0-5]\d": "%Y%m%d%H%M%S",
    _YEAR + _MM: "%Y%m",
    _YEAR + r"(0[1-9]|[1-4]\d|5[0-3])": "%G%V",
    _YEAR + r"\." + _MM: "%Y.%m",
    r"(0?[1-9]|1[0-2])\." + _YEAR: "%m.%Y",
}


def packed_format(cells: pd.Series) -> str | None:
    """The format of dates like 20240131, 202401 or 01.2024, of which a few may be wrong.

    Any run of numbers can pass for the months of one year, so those must reach into a second.
    """
    texts = cells.str.strip()
    for pattern, form in _PACKED.items():
        fitting = texts[texts.str.fullmatch(pattern)]
        if len(fitting) >= 0.9 * len(texts):
            years = fitting.str[-4:] if form == "%m.%Y" else fitting.str[:4]
            # Numbers like 1990.05 or 199005 that are all alike after the year are just numbers.
            rest = fitting.str[:-4] if form == "%m.%Y" else fitting.str[4:]
            if "%d" in form or (years.nunique() > 1 and rest.nunique() > 1):
                return form
    return None


def holds_dates(cells: pd.Series) -> bool:
    """Whether most of a column's cells are dates."""
    spelled_out = cells.head(200).str.strip().map(DATE.fullmatch).notna().mean() > 0.5
    return bool(spelled_out or packed_format(cells))


def read_dates(
    sheet: Sheet, role: str, day_first: bool | None, packed: str | None
) -> tuple[pd.Series, bool | None]:
    """Timestamps, in UTC if they name a zone, and whether days came before months, if that arose.

    The whole column decides that order, unless `day_first` does. `packed` is a format to expect.
    """
    texts = sheet.cells[role].str.strip()

    def refuse(bad: pd.Series, problem: str) -> None:
        if bad.any():
            raise sheet.error(bad.idxmax(), role, problem.format(repr(texts[bad.idxmax()])))

    refuse(texts == "", "a date is needed here. Fill it in or remove the row.")
    if packed and not texts.head(1).map(DATE.fullmatch).any():
        pattern = next(pattern for pattern, form in _PACKED.items() if form == packed)
        monday = ("-1", "-%u") if packed == "%G%V" else ("", "")
        dates = pd.to_datetime(texts + monday[0], format=packed + monday[1], errors="coerce")
        refuse(dates.isna() | ~texts.str.fullmatch(pattern), "{} is not a date like the others.")
        return dates, day_first
    refuse(texts.map(DATE.fullmatch).isna(), "{} is not a date. Correct it.")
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
    spelled = spelled.str.replace(r"^(\d{4})[- ]?[Qq]", r"\1Q", regex=True)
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
