"""Read a folder with a file for each person as one table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bnp.errors import InputError
from bnp.io.cells import as_text
from bnp.io.grids import PARQUET, WORKBOOKS
from bnp.io.schema import Column
from bnp.io.sheet import Sheet, open_sheet

_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS, *PARQUET)


def open_folder(
    folder: Path,
    columns: Sequence[Column],
    renamed: Mapping[str, str],
    taken: Iterable[Any],
    notes: list[str],
) -> Sheet:
    """The tables in `folder`, by name, but for those `taken` as side tables.

    A file with no column of participants is one person's, who has its name.
    """
    others = {Path(path).resolve() for path in taken}
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    entries = [path for path in entries if path.resolve() not in others]
    files = [path for path in entries if _is_table(path)]
    if not files:
        raise InputError(f"{folder} holds no table. Files must end in {', '.join(_SUFFIXES)}.")
    notes.append(f"{len(files):,} files were read.")
    if skipped := [path.name for path in entries if path not in files]:
        notes.append(
            f"Other files and subfolders were not: {len(skipped):,}, such as {skipped[0]}."
        )
    lenient = [replace(c, required=False) if c.name == "participant" else c for c in columns]
    try:
        sheets = [_named(open_sheet(path, "trials", lenient, renamed), path.stem) for path in files]
    except InputError as error:
        raise InputError(
            f"{error} If that file holds no trials, move it out of {folder}."
        ) from None
    _refuse_unlike(sheets)
    cells = pd.concat({sheet.source: sheet.cells.astype(object) for sheet in sheets})
    unread = pd.concat([s.unread.loc[:, ~s.unread.columns.duplicated()] for s in sheets])
    return Sheet(
        cells.reset_index(drop=True),
        str(folder),
        sheets[0].headers,
        unread.reset_index(drop=True),
        sum((sheet.left_out for sheet in sheets), Counter()),
        cells.index,
    )


def _is_table(path: Path) -> bool:
    is_readme = path.stem.casefold() in ("readme", "license", "licence", "notes")
    return path.is_file() and path.suffix.lower() in _SUFFIXES and not is_readme


def _named(sheet: Sheet, name: str) -> Sheet:
    if "participant" in sheet.headers:
        return sheet
    headers = {**sheet.headers, "participant": "participant"}
    return replace(sheet, cells=sheet.cells.assign(participant=name), headers=headers)


def _refuse_unlike(sheets: list[Sheet]) -> None:
    """Files with different columns, or with the same trials."""
    first, seen = sheets[0], dict[bytes, Sheet]()
    for sheet in sheets:
        for role in sheet.headers.keys() ^ first.headers.keys():
            has, lacks = (sheet, first) if role in sheet.headers else (first, sheet)
            raise InputError(f"{lacks.source} has no column {role!r}, which {has.source} has.")
        cells = sheet.cells[list(first.headers)].astype(object).map(as_text).replace("nan", "")
        twin = seen.setdefault(
            pd.util.hash_pandas_object(cells, index=False).values.tobytes(), sheet
        )
        if twin is not sheet:
            raise InputError(f"{twin.source} and {sheet.source} hold the same trials. Move one.")
