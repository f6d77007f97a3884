"""The `bnp` command. Each command imports what it needs, so that `--help` is instant."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import bnp
from bnp.errors import InputError, NumericalError
from experiments.cli import discover, discover_form, modelling
from experiments.cli.common import (
    PLAIN,
    Json,
    Plugins,
    Seed,
    Settings,
    emit,
    outline,
    pairs,
    print_files,
    start_computing,
)

app = typer.Typer(
    help="Bayesian nonparametric models of cognition.",
    add_completion=False,
    pretty_exceptions_enable=False,
    **PLAIN,
)
data_app = typer.Typer(help="Published data sets.", **PLAIN)
plugin_app = typer.Typer(help="Start and check your own models.", **PLAIN)
app.add_typer(modelling.app)
discover.app.command()(discover_form.form)
app.add_typer(discover.app, name="discover")
app.add_typer(data_app, name="data")
app.add_typer(plugin_app, name="plugin")


@app.command("list")
def list_(
    name: Annotated[str | None, typer.Argument()] = None,
    settings: Settings = None,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """List what is registered, or describe one name."""
    found = bnp.list(name, pairs("--set", settings))
    if name is None:
        for entries in bnp.registry.BY_KIND.values():
            for fault in entries.broken().values():
                print(f"Warning: {fault}", file=sys.stderr)
        emit(as_json, found, outline({kind: ", ".join(names) for kind, names in found.items()}))
    else:
        headed = {
            f"{name} ({bnp.registry.BY_KIND[kind].kind})": about for kind, about in found.items()
        }
        emit(as_json, found, outline(headed))


@app.command()
def run(
    studies: Annotated[list[str], typer.Argument(metavar="STUDY...", help="Names, or `all`.")],
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("report"),
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Run case studies into one HTML page, with their figures and netCDF files."""
    start_computing()
    from bnp.summary import as_data
    from experiments.report import run_studies

    names = bnp.registry.studies.names() if "all" in studies else studies
    trees = run_studies(names, out, pairs("--set", settings), seed)
    page = out / "index.html"
    text = "\n\n".join([*map(bnp.show, trees), f"Report: {page}"])
    emit(as_json, {"studies": [as_data(tree) for tree in trees], "report": str(page)}, text)


@data_app.command("list")
def data_list(as_json: Json = False) -> None:
    """Say what each data set is, and whether it is on this machine."""
    found = bnp.data.list()
    text = {
        f"{d['name']} ({'present' if d['present'] else 'not downloaded'})": d["description"]
        for d in found
    }
    emit(as_json, {"datasets": found}, outline(text))


@data_app.command("get")
def data_get(name: str, as_json: Json = False) -> None:
    """Download a data set if need be, and check it."""
    found: dict[str, Any] = {
        key: {"rows": len(t), "columns": list(t.columns)} for key, t in bnp.data.get(name).items()
    }
    text = {key: f"{t['rows']} rows of {', '.join(t['columns'])}" for key, t in found.items()}
    emit(as_json, {"tables": found}, outline(text))


@data_app.command("export")
def data_export(
    name: str,
    out: Annotated[Path, typer.Option(help="The trials' CSV file; other tables go beside it.")],
    as_json: Json = False,
) -> None:
    """Write a data set as CSV."""
    print_files(as_json, bnp.data.export(name, out))


@plugin_app.command("new")
def plugin_new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of the package and its model.")],
    out: Annotated[Path | None, typer.Option(help="Its folder.  [default: NAME]")] = None,
    as_json: Json = False,
) -> None:
    """Write a small package with a model and its tests, ready for `pip install`."""
    from experiments.scaffold import new_plugin

    print_files(as_json, new_plugin(name, out))


@plugin_app.command("check")
def plugin_check(
    model: modelling.ModelName,
    settings: Settings = None,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Run the contract suite on a model."""
    start_computing()
    faults = bnp.testing.faults(model, settings=pairs("--set", settings))
    emit(as_json, faults, outline({name: fault or "passed" for name, fault in faults.items()}))
    if any(faults.values()):
        raise typer.Exit(1)


def main() -> None:
    """Run the command. A user's mistake gets one message and exit status 2."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except (InputError, NumericalError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
