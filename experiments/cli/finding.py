"""What the `bnp discover` commands share."""

import json
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from bnp.errors import InputError
from experiments.cli.common import check_out, emit, pairs, repeated

TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table, with or without a header.")
]
FoundOut = Annotated[
    Path | None, typer.Option(help="A folder for all, or a .nc, .csv, .png or .html file.")
]
Types = Annotated[
    list[str] | None,
    repeated("--type", "COL=TYPE", "real, binary, categorical, count, name or ignore."),
]


def find(
    kind: str,
    discover: Callable[..., Any],
    file: Path | list[Path],
    given: dict[str, Any],
    out: Path | None,
    settings: list[str] | None,
    seed: int,
    as_json: bool,
    more: Callable[[Any], dict[str, Any]] | None = None,
) -> None:
    """Check `out`, call `discover(file, seed=seed, **given, **settings)`, print and save.

    `more` gives further tables to print, by name.
    """
    chosen = pairs("--set", settings)
    for name in chosen.keys() & {"table", "trajectories", "relations", "seed", *given}:
        raise InputError(
            f"{name} is not a setting. It has its own place in the command: see --help."
        )
    if out:
        from experiments.report import found_paths, write_found

        for path, own in product(
            found_paths(kind, out), file if isinstance(file, list) else [file]
        ):
            check_out(path, str(own), None)
    found = discover(file, seed=seed, **given, **chosen)
    data, text = found.as_data(), found.describe()
    if out:
        write_found(found.to_tree(), found.table(), out)
    for name, table in (more(found) if more else {}).items():
        data[name] = json.loads(table.to_json(orient="records"))
        text += "\n\n" + table.to_string(index=False, na_rep="")
    emit(as_json, data, text)
