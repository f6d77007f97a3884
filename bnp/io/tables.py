"""Read a trial table and its side tables against a model's schema, and write them back."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bnp import data, registry
from bnp.errors import InputError, unknown
from bnp.io.cells import read_column
from bnp.io.files import write_atomically
from bnp.io.folders import open_folder
from bnp.io.rows import only_trials, recoded
from bnp.io.schema import PARTICIPANT, Column, Schema, Table
from bnp.io.sheet import Sheet, Source, open_sheet


@dataclass(frozen=True)
class Experiment:
    """Checked tables. The index of `trials` is each row's place in the user's table.

    `roles` gives the column of `trials` for each extra column, as the user named it.
    """

    trials: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    sheet: Sheet
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)


class CellError(InputError):
    """Raised by a model's `prepare` at a trial that it cannot take. The file's name is added."""

    def __init__(self, row: object, column: str, problem: str) -> None:
        super().__init__(f"Row {row}, column {column!r}: {problem}")
        self.row, self.column, self.problem = row, column, problem


@contextmanager
def naming_cells(sheet: Sheet) -> Iterator[None]:
    """Turn a `CellError` into one that names the user's file and header."""
    try:
        yield
    except CellError as error:
        raise sheet.error(error.row, error.column, error.problem) from None


def refuse_rows(bad: pd.Series, column: str, problem: str) -> None:
    """Raise a `CellError` at the first row, if any, where `bad` is true."""
    if bad.any():
        raise CellError(bad.idxmax(), column, problem)


def read_experiment(
    schema: Schema,
    trials: Source,
    tables: Mapping[str, Source] | None = None,
    columns: Mapping[str, str] | None = None,
    responses: bool = True,
    *,
    extra: Iterable[str] = (),
    where: Mapping[str, object] | None = None,
    recode: Mapping[object, object] | None = None,
) -> Experiment:
    """Read and check every table that `schema` declares.

    Args:
        trials: A DataFrame, a file, a folder of files, or the name of a published data set.
        tables: Side tables by name. One that is not given comes from the data set, or from the
            file that `side_path` names.
        columns: The user's own name for each role.
        responses: False to read a design, whose responses are not needed.
        extra: More columns to read, as labels, from the trials or the table `participants`.
        where: For some columns, the values of the rows to keep.
        recode: What responses stand for, such as `{"f": "same"}`.
    """
    renamed, notes = dict(columns or {}), []
    trial_columns = _trial_columns(schema, responses)
    known = [*_trial_columns(schema, True), *(c for table in schema.tables for c in table.columns)]
    for role in renamed:
        if not any(column.members([role]) for column in known):
            raise unknown("column role", role, dict.fromkeys(column.name for column in known))

    sources = dict(tables or {})
    for name in sources.keys() - {"participants", *(table.name for table in schema.tables)}:
        notes.append(f"This model does not read the table {name!r}.")
    trials, name, found = _locate(trials, [table.name for table in schema.tables])
    for table_name, source in found.items():
        if table_name not in sources and isinstance(source, Path):
            notes.append(f"The {table_name} table was read from {source.name}.")
    if isinstance(trials, str | os.PathLike) and Path(trials).is_dir():
        taken = [
            source for source in {**found, **sources}.values() if not hasattr(source, "columns")
        ]
        sheet = open_folder(Path(trials), trial_columns, renamed, taken, notes)
    else:
        sheet = open_sheet(trials, name, trial_columns, renamed)
    sheet = only_trials(sheet, schema, where or {})
    if recode and schema.derive:
        raise InputError("This model has no response column to recode.")
    sheet = recoded(sheet, schema.response.name, recode) if recode and responses else sheet
    if sheet.left_out:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in sheet.left_out.items())
        notes.append(f"Rows left out: {counts}.")
    for header in sorted(sheet.unread):
        if schema.stray and re.fullmatch(schema.stray[0], header):
            raise InputError(f"{sheet.source}: column {header!r} {schema.stray[1]}")

    side = {}
    for table in schema.tables:
        source = {**found, **sources}.get(table.name)
        if source is not None:
            side[table.name] = read_table(source, table, renamed)
        elif table.required:
            raise InputError(
                f"The {table.name} table (columns {', '.join(c.name for c in table.columns)}) is "
                f"missing. Give it with --table {table.name}=FILE (in Python, tables=)."
            )
    for name in side:
        referring = [column for column in trial_columns if column.refers_to == name]
        if referring and not any(column.members(sheet.headers) for column in referring):
            role = referring[0].name
            raise InputError(
                f"{sheet.source}: no column {role!r} ties the trials to the {name} table. If it "
                f"has another name, say --column {role}=NAME."
            )
    ids = {name: set(frame.iloc[:, 0]) for name, frame in side.items()}
    frame = _read_columns(sheet, trial_columns, ids)
    if "participants" in sources and "participants" not in side:
        sheet = _with_participants(sheet, frame["participant"], sources["participants"], renamed)
    roles = {}
    for wanted in extra:
        sheet, role = sheet.including(wanted)
        if role not in frame:
            frame[role] = read_column(sheet, role, Column(role, kind="label", may_be_empty=True))
        roles[wanted] = role
    counts = frame["participant"].value_counts()
    if counts.min() == 1 < counts.median():
        lone = counts.idxmin()
        notes.append(f"Participant {lone!r} has only one row. If it is a total or a typo, mend it.")
    if schema.sequential:
        frame = _in_order(frame, schema, sheet)
    if schema.derive:
        with naming_cells(sheet):
            frame[schema.response.name] = schema.derive(frame, side, not responses)
    return Experiment(frame, side, sheet, notes, roles)


def _with_participants(
    sheet: Sheet, names: pd.Series, source: Source, renamed: Mapping[str, str]
) -> Sheet:
    """With each person's row of a table of participants beside their trials, as unread columns."""
    people = open_sheet(source, "participants", [PARTICIPANT], renamed)
    listed = read_column(people, "participant", PARTICIPANT)
    if listed.duplicated().any():
        raise people.error(listed.duplicated().idxmax(), "participant", "this one has two rows.")
    if not (known := names.isin(listed)).all():
        raise sheet.error(known.idxmin(), "participant", f"this one is not in {people.source}.")
    own = people.unread.set_axis(listed).loc[names].set_axis(names.index)
    return replace(sheet, unread=pd.concat([sheet.unread, own], axis=1))


def read_table(
    source: Source, table: Table, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read and check one side table."""
    sheet = open_sheet(source, table.name, table.columns, columns or {})
    return _read_columns(sheet, table.columns, {})


def _trial_columns(schema: Schema, responses: bool) -> list[Column]:
    scored = [replace(schema.response, may_be_empty=True)] * (responses and not schema.derive)
    # A design need not say what its choices will be, or what they will bring.
    unplayed = schema.derive and not responses
    columns = [replace(c, required=False) if unplayed else c for c in schema.columns]
    own = [PARTICIPANT, *columns, *scored]
    order = [
        Column(name, kind="label", required=False, may_be_empty=not schema.sequential)
        for name in schema.order
        if name not in {column.name for column in own}
    ]
    return [own[0], *order, *own[1:]]


def _locate(trials: Source, side_names: Sequence[str]) -> tuple[Source, str, Mapping[str, Source]]:
    """The trials, a name for them in messages, and the side tables that come with them."""
    if not isinstance(trials, str | os.PathLike):
        return trials, "trials", {}
    path = Path(trials)
    if not path.is_file() and str(trials) in registry.datasets.names():
        published = data.get(str(trials))
        return published["trials"], str(trials), published
    if not path.exists() and not Path(str(path).rpartition("#")[0]).is_file():
        names = ", ".join(registry.datasets.names())
        raise InputError(f"{path}: no such file, and not a data set ({names}).")
    beside = {
        name: path / f"{name}.csv" if path.is_dir() else side_path(path, name)
        for name in side_names
    }
    return trials, "trials", {name: side for name, side in beside.items() if side.is_file()}


def _read_columns(
    sheet: Sheet, columns: Sequence[Column], ids: Mapping[str, set[str]]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            role: read_column(sheet, role, column, ids.get(column.refers_to or ""))
            for column in columns
            for role in column.members(sheet.headers)
        }
    )


def _in_order(frame: pd.DataFrame, schema: Schema, sheet: Sheet) -> pd.DataFrame:
    """Sort each participant's rows by the order columns, refusing ties."""
    names = [name for name in schema.order if name in frame]
    keys = pd.DataFrame({"participant": pd.factorize(frame["participant"])[0]}, frame.index)
    for name in names:
        named = pd.to_numeric(frame[name], errors="coerce").isna().any()
        if named and name != schema.order[-1]:
            # Named blocks have no order of their own, so each person's follow the file.
            keys[name] = frame.groupby(["participant", name], sort=False).ngroup()
        else:
            keys[name] = read_column(sheet, name, Column(name))
    if schema.order[-1] in names and schema.unit is None and keys.duplicated().any():
        raise sheet.error(
            keys.duplicated().idxmax(),
            names[-1],
            f"this participant already has a row with the same {' and '.join(names)}. If trial "
            f"numbers restart, add a column that says where ({' or '.join(schema.order[:-1])}).",
        )
    return frame.iloc[np.lexsort(keys.to_numpy(float).T[::-1])]


def side_path(trials: Path, name: str) -> Path:
    """Where a side table stands beside its trials: `trials.csv` has `trials.displays.csv`."""
    return trials.with_name(f"{trials.stem}.{name}{trials.suffix}")


def check_table_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a name that promises another format than text."""
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{path}: tables are written as text, so end the name in .csv or .tsv.")
    return Path(path)


def write_tables(tables: Mapping[str, pd.DataFrame], path: str | os.PathLike[str]) -> list[Path]:
    """Write `tables["trials"]` to `path` as CSV and the other tables beside it."""
    path = check_table_path(path)
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    written = []
    for name, table in tables.items():
        written.append(path if name == "trials" else side_path(path, name))
        with write_atomically(written[-1]) as draft:
            table.to_csv(draft, sep=separator, index=False)
    return written


def spell_choices(trials: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Checked trials as a user would write them: whole numbers as such, and choices by name."""
    spelled = {}
    for column in (*schema.columns, schema.response):
        for role in column.members(trials.columns):
            values = trials[role]
            words = [spellings[0] for spellings in column.levels]
            if words != [str(code) for code in range(len(words))]:
                spelled[role] = values.map(dict(enumerate(words)))
            elif column.kind in ("integer", "choice") and values.notna().all():
                spelled[role] = values.astype(int)
    return trials.assign(**spelled)
