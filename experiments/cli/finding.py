"""What the `bnp discover` commands share."""

from collections.abc import Callable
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
    file: Path,
    given: dict[str, Any],
    out: Path | None,
    settings: list[str] | None,
    seed: int,
    as_json: bool,
) -> None:
    """Check `out`, call `discover(file, seed=seed, **given, **settings)`, print and save."""
    chosen = pairs("--set", settings)
    for name in chosen.keys() & {"table", "trajectories", "seed", *given}:
        raise InputError(
            f"{name} is not a setting. It has its own place in the command: see --help."
        )
    if out:
        from experiments.report import found_paths, write_found

        for path in found_paths(kind, out):
            check_out(path, str(file), None)
    found = discover(file, seed=seed, **given, **chosen)
    emit(as_json, found.as_data(), found.describe())
    if out:
        write_found(found.to_tree(), found.table(), out)
