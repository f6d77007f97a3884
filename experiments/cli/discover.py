"""`bnp discover`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bnp
from bnp.errors import InputError
from experiments.cli.common import (
    PLAIN,
    Columns,
    Json,
    Plugins,
    Seed,
    Settings,
    check_out,
    emit,
    pairs,
    repeated,
    start_computing,
)
from experiments.cli.discover_matrix import matrix
from experiments.cli.finding import FoundOut, TableFile, Types, find

app = typer.Typer(help="Find the structure in your own table.", **PLAIN)


@app.command()
def curve(
    file: TableFile,
    x: Annotated[list[str] | None, repeated("--x", "COL", "An input, by name or position.")] = None,
    y: Annotated[str | None, typer.Option("--y", metavar="COL", help="The output.")] = None,
    at: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Forecast at this table's x.")
    ] = None,
    out: FoundOut = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    columns: Columns = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Find a curve's trends, cycles and changes, describe them, and forecast."""
    start_computing()
    from bnp.errors import unknown
    from bnp.io.curves import read_curve
    from bnp.summary import forecast_data

    roles, chosen = pairs("--column", columns), pairs("--set", settings)
    for role in roles.keys() - {"x", "y"}:
        raise unknown("column role", role, ["x", "y"])
    if chosen.keys() & {"x", "y", "seed"}:
        raise InputError("x, y and seed are not settings. Say --x, --y or --seed.")
    if out:
        from experiments.report import found_paths, write_found

        for path in found_paths("curve", out):
            check_out(path, str(file), [f"at={at}"] if at else None)
    table = read_curve(file, x or roles.get("x"), y or roles.get("y"), at, day_first)
    found = bnp.gp.discover(table.x, table.y, seed=seed, **chosen)
    data, text = found.as_data(), found.describe()
    if at or out or as_json:
        forecast = found.predict(table.at if at or found.approximation else table.x)
        data |= forecast_data(forecast)
    if at:
        rows = forecast.to_dataframe()[[*forecast.coords, "mean", "sd", "lower", "upper"]]
        text += "\n\n" + rows.to_string(index=False)
    emit(as_json, data, text)
    if out:
        write_found(
            found.to_tree(forecast), forecast.to_dataframe()[[*forecast.coords, *forecast]], out
        )


@app.command()
def clusters(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Group a table's rows, and infer how many groups there are."""
    start_computing()
    given = {"types": pairs("--type", types)}
    find("clusters", bnp.partitions.discover, file, given, out, settings, seed, as_json)


@app.command()
def views(
    file: TableFile,
    types: Types = None,
    impute: Annotated[
        bool, typer.Option("--impute", help="Also print a value for each empty cell.")
    ] = False,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Group a table's columns into views, each of which clusters the rows in its own way."""
    start_computing()
    given = {"types": pairs("--type", types)}
    more = (lambda found: {"imputed": found.impute()}) if impute else None
    find("views", bnp.partitions.discover_views, file, given, out, settings, seed, as_json, more)


@app.command()
def relations(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Matrices of 1 and 0, or lists of links."),
    ],
    types: Annotated[
        list[str] | None, repeated("--type", "COL=TYPE", "A type of entity, or value or ignore.")
    ] = None,
    at: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Predict these links of the first relation.")
    ] = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Group entities by whom they are linked to, and predict links."""
    start_computing()
    if at:
        from bnp.io.items import open_table
        from experiments.report import found_paths

        open_table(at)  # So that a faulty file is named before the work, and not after.
        for path in found_paths("relations", out) if out else []:
            check_out(path, str(at), None)

    def more(found: Any) -> dict[str, Any]:
        return (
            {"predicted": found.predict(at, next(iter(found.findings["relations"])))} if at else {}
        )

    given, discover = {"types": pairs("--type", types)}, bnp.partitions.discover_relations
    find("relations", discover, files, given, out, settings, seed, as_json, more)


@app.command()
def tree(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Arrange a table's rows in a tree of categories, by their features or their words."""
    start_computing()
    given = {"types": pairs("--type", types)}
    find("tree", bnp.partitions.discover_tree, file, given, out, settings, seed, as_json)


@app.command()
def features(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Find the features that a table's rows are made of, and infer how many there are."""
    start_computing()
    given = {"types": pairs("--type", types)}
    find("features", bnp.features.discover, file, given, out, settings, seed, as_json)


@app.command()
def motion(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Columns frame, dot, x and y.")],
    columns: Columns = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for all, or a .nc, .csv, .png, .gif or .html file."),
    ] = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Parse moving dots into a tree of motions, and split each dot's motion among its nodes."""
    start_computing()
    from perception.motion import discover

    given = {"columns": pairs("--column", columns)}
    find("motion", discover, file, given, out, settings, seed, as_json)


app.command()(matrix)
