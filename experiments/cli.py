"""The `bnp` command. Each command imports what it needs, so that `--help` is instant."""

import json
import os
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import bnp
from bnp.errors import InputError, NumericalError

_PLAIN: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}
app = typer.Typer(
    help="Bayesian nonparametric models of cognition.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **_PLAIN,
)
data_app = typer.Typer(help="Published data sets.", **_PLAIN)
discover_app = typer.Typer(help="Find the structure in your own table.", **_PLAIN)
app.add_typer(discover_app, name="discover")
app.add_typer(data_app, name="data")


def _repeated(flag: str, metavar: str, description: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{description} May be repeated.")


ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A name from `bnp list`.")]
Settings = Annotated[list[str] | None, _repeated("--set", "NAME=VALUE", "Change a setting.")]
Columns = Annotated[list[str] | None, _repeated("--column", "ROLE=NAME", "Your name for a column.")]
Tables = Annotated[list[str] | None, _repeated("--table", "NAME=FILE", "A side table.")]
Fix = Annotated[list[str] | None, _repeated("--fix", "NAME=VALUE", "Hold a parameter at a value.")]
Free = Annotated[list[str] | None, _repeated("--free", "NAME", "Release a parameter that is held.")]
Seed = Annotated[int, typer.Option(help="The random seed.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table, with or without a header.")
]
FoundOut = Annotated[
    Path | None, typer.Option(help="A folder for all, or a .nc, .csv, .png or .html file.")
]
Types = Annotated[
    list[str] | None,
    _repeated("--type", "COL=TYPE", "real, binary, categorical, count, name or ignore."),
]


@app.command("list")
def list_(name: Annotated[str | None, typer.Argument()] = None, as_json: Json = False) -> None:
    """List what is registered, or describe one name."""
    found = bnp.list(name)
    if name is None:
        _print(as_json, found, _outline({kind: ", ".join(names) for kind, names in found.items()}))
    else:
        headed = {
            f"{name} ({bnp.registry.BY_KIND[kind].kind})": about for kind, about in found.items()
        }
        _print(as_json, found, _outline(headed))


@app.command()
def run(
    studies: Annotated[list[str], typer.Argument(metavar="STUDY...", help="Names, or `all`.")],
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("report"),
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run case studies into one HTML page, with their figures and netCDF files."""
    _start_computing()
    from bnp.summary import as_data
    from experiments.report import run_studies

    names = bnp.registry.studies.names() if "all" in studies else studies
    trees = run_studies(names, out, _pairs("--set", settings), seed)
    page = out / "index.html"
    text = "\n\n".join([*map(bnp.show, trees), f"Report: {page}"])
    _print(as_json, {"studies": [as_data(tree) for tree in trees], "report": str(page)}, text)


@app.command()
def simulate(
    model: ModelName,
    out: Annotated[Path, typer.Option(help="The trials' CSV file; other tables go beside it.")],
    participants: Annotated[
        int | None, typer.Option(help="How many people.  [default: 10]")
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Trials for each.  [default: 200]")] = None,
    design: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own trials to answer.")
    ] = None,
    tables: Tables = None,
    columns: Columns = None,
    settings: Settings = None,
    fix: Fix = None,
    free: Free = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Simulate participants, as tables that `fit` reads back."""
    _start_computing()
    from bnp.io.tables import check_table_path

    _check_out(check_table_path(out), design, tables)
    options = _model_options(tables, columns, settings, fix, free)
    simulation = bnp.simulate(
        model, participants=participants, trials=trials, design=design, seed=seed, **options
    )
    _print_files(as_json, simulation.write(out))


@app.command()
def fit(
    model: ModelName,
    trials: Annotated[str, typer.Argument(metavar="TRIALS", help="A file, or a data set's name.")],
    method: Annotated[str, typer.Option(help="map or mle.")] = "map",
    out: Annotated[Path | None, typer.Option(help="Save the fit in this netCDF file.")] = None,
    pool: Annotated[bool, typer.Option("--pool", help="One set of parameters for all.")] = False,
    starts: Annotated[int, typer.Option(help="Optimisations for each participant.")] = 6,
    tables: Tables = None,
    columns: Columns = None,
    settings: Settings = None,
    fix: Fix = None,
    free: Free = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Estimate each participant's parameters."""
    _start_computing()
    from bnp.summary import as_data

    if out:
        if out.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".json", ".html"):
            raise InputError(f"{out}: a fit is saved as netCDF, so end the name in .nc.")
        _check_out(out, trials, tables)
    options = _model_options(tables, columns, settings, fix, free)
    result = bnp.fit(model, trials, method=method, pool=pool, starts=starts, seed=seed, **options)
    _print(as_json, as_data(result), bnp.show(result))
    if out:
        bnp.save(result, out)


@app.command()
def show(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A saved result.")],
    out: Annotated[Path | None, typer.Option(help="A folder, or .html file, for a report.")] = None,
    as_json: Json = False,
) -> None:
    """Print a saved result, and write its report."""
    from bnp.summary import as_data

    if out and out.suffix not in ("", ".html") and not out.is_dir():
        raise InputError(f"{out}: the report is HTML, so give a folder or a name ending in .html.")
    tree = bnp.load(result)
    _print(as_json, as_data(tree), bnp.show(tree))
    if out:
        from experiments.report import write_report

        write_report([tree], out if out.suffix == ".html" else out / "index.html")


@discover_app.command()
def curve(
    file: TableFile,
    x: Annotated[
        list[str] | None, _repeated("--x", "COL", "An input, by name or position.")
    ] = None,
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
) -> None:
    """Find a curve's trends, cycles and changes, describe them, and forecast."""
    _start_computing()
    from bnp.errors import unknown
    from bnp.io.curves import read_curve
    from bnp.summary import forecast_data

    roles, chosen = _pairs("--column", columns), _pairs("--set", settings)
    for role in roles.keys() - {"x", "y"}:
        raise unknown("column role", role, ["x", "y"])
    if chosen.keys() & {"x", "y", "seed"}:
        raise InputError("x, y and seed are not settings. Say --x, --y or --seed.")
    if out:
        from experiments.report import found_paths, write_found

        for path in found_paths("curve", out):
            _check_out(path, str(file), [f"at={at}"] if at else None)
    table = read_curve(file, x or roles.get("x"), y or roles.get("y"), at, day_first)
    found = bnp.gp.discover(table.x, table.y, seed=seed, **chosen)
    data, text = found.as_data(), found.describe()
    if at or out or as_json:
        forecast = found.predict(table.at if at or found.approximation else table.x)
        data |= forecast_data(forecast)
    if at:
        rows = forecast.to_dataframe()[[*forecast.coords, "mean", "sd", "lower", "upper"]]
        text += "\n\n" + rows.to_string(index=False)
    _print(as_json, data, text)
    if out:
        write_found(
            found.to_tree(forecast), forecast.to_dataframe()[[*forecast.coords, *forecast]], out
        )


@discover_app.command()
def clusters(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Group a table's rows, and infer how many groups there are."""
    _start_computing()
    given = {"types": _pairs("--type", types)}
    _discover("clusters", bnp.partitions.discover, file, given, out, settings, seed, as_json)


@discover_app.command()
def features(
    file: TableFile,
    types: Types = None,
    out: FoundOut = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the features that a table's rows are made of, and infer how many there are."""
    _start_computing()
    given = {"types": _pairs("--type", types)}
    _discover("features", bnp.features.discover, file, given, out, settings, seed, as_json)


@discover_app.command()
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
) -> None:
    """Parse moving dots into a tree of motions, and split each dot's motion among its nodes."""
    _start_computing()
    from perception.motion import discover

    given = {"columns": _pairs("--column", columns)}
    _discover("motion", discover, file, given, out, settings, seed, as_json)


def _discover(
    kind: str,
    discover: Callable[..., Any],
    file: Path,
    given: dict[str, Any],
    out: Path | None,
    settings: list[str] | None,
    seed: int,
    as_json: bool,
) -> None:
    chosen = _pairs("--set", settings)
    for name in chosen.keys() & {"table", "trajectories", "seed", *given}:
        raise InputError(
            f"{name} is not a setting. It has its own place in the command: see --help."
        )
    if out:
        from experiments.report import found_paths, write_found

        for path in found_paths(kind, out):
            _check_out(path, str(file), None)
    found = discover(file, seed=seed, **given, **chosen)
    _print(as_json, found.as_data(), found.describe())
    if out:
        write_found(found.to_tree(), found.table(), out)


@data_app.command("list")
def data_list(as_json: Json = False) -> None:
    """Say what each data set is, and whether it is on this machine."""
    found = bnp.data.list()
    text = {
        f"{d['name']} ({'present' if d['present'] else 'not downloaded'})": d["description"]
        for d in found
    }
    _print(as_json, {"datasets": found}, _outline(text))


@data_app.command("get")
def data_get(name: str, as_json: Json = False) -> None:
    """Download a data set if need be, and check it."""
    found: dict[str, Any] = {
        key: {"rows": len(t), "columns": list(t.columns)} for key, t in bnp.data.get(name).items()
    }
    text = {key: f"{t['rows']} rows of {', '.join(t['columns'])}" for key, t in found.items()}
    _print(as_json, {"tables": found}, _outline(text))


@data_app.command("export")
def data_export(
    name: str,
    out: Annotated[Path, typer.Option(help="The trials' CSV file; other tables go beside it.")],
    as_json: Json = False,
) -> None:
    """Write a data set as CSV."""
    _print_files(as_json, bnp.data.export(name, out))


def _start_computing() -> None:
    """Keep compiled programs between runs, and show progress."""
    from bnp.io.files import cache_folder

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    from bnp.runtime import show_progress

    show_progress.set(True)


def _check_out(out: Path, trials: str | None, tables: list[str] | None) -> None:
    from bnp.io.files import check_writable
    from bnp.io.tables import side_path

    side = _pairs("--table", tables)
    outputs = {path.resolve() for path in (out, *(side_path(out, name) for name in side))}
    for source in filter(None, [trials, *side.values()]):
        if Path(source).resolve() in outputs:
            raise InputError(f"{source} is one of the inputs. Give --out another name.")
    check_writable(out)


def _pairs(flag: str, items: list[str] | None) -> dict[str, str]:
    pairs = {}
    for item in items or []:
        name, equals, value = item.partition("=")
        if not (name and equals):
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}.")
        if name in pairs:
            raise InputError(f"{flag} names {name!r} twice.")
        pairs[name] = value
    return pairs


def _model_options(*given: list[str] | None) -> dict[str, Any]:
    tables, columns, settings, fix, free = given
    return {
        "tables": _pairs("--table", tables),
        "columns": _pairs("--column", columns),
        "settings": _pairs("--set", settings),
        "fix": _pairs("--fix", fix),
        "free": free or [],
    }


def _outline(items: dict[str, Any], depth: int = 0) -> str:
    lines, margin = [], "  " * depth
    for name, value in items.items():
        if isinstance(value, dict):
            lines += [f"{margin}{name}", _outline(value, depth + 1) or f"{margin}  none"]
        elif "\n" in str(value):
            lines += [f"{margin}{name}", textwrap.indent(value, f"{margin}  ")]
        else:
            indents: dict[str, Any] = {
                "initial_indent": margin,
                "subsequent_indent": f"{margin}    ",
            }
            lines.append(textwrap.fill(f"{name}: {value}", 100, break_on_hyphens=False, **indents))
    return "\n".join(lines)


def _print(as_json: bool, data: Any, text: str) -> None:
    print(json.dumps(data, indent=2, allow_nan=False) if as_json else text)


def _print_files(as_json: bool, paths: list[Path]) -> None:
    _print(as_json, {"files": list(map(str, paths))}, "\n".join(f"Wrote {path}" for path in paths))


def main() -> None:
    """Run the command. A user's mistake gets one message and exit status 2."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, NumericalError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
