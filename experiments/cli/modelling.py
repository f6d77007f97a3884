"""`bnp simulate`, `fit`, `compare`, `recover` and `show`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import bnp
from bnp.errors import InputError
from experiments.cli.common import (
    Columns,
    Json,
    Plugins,
    Seed,
    Settings,
    check_out,
    emit,
    pairs,
    print_files,
    repeated,
    start_computing,
)

app = typer.Typer()

Texts = list[str] | None
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A name from `bnp list`.")]
Tables = Annotated[Texts, repeated("--table", "NAME=FILE", "A side table.")]
Where = Annotated[Texts, repeated("--where", "COL=VALUES", "Keep these rows; with != drop them.")]
Keep = Annotated[Texts, repeated("--keep", "COL", "Save one more column.")]
Fix = Annotated[Texts, repeated("--fix", "NAME=VALUE", "Hold a parameter at a value.")]
Free = Annotated[Texts, repeated("--free", "NAME", "Release a parameter that is held.")]
Vary = Annotated[Texts, repeated("--vary", "NAME=COL", "A value for each level of a column.")]
Priors = Annotated[Texts, repeated("--prior", "NAME=PRIOR", "A prior, as 'Normal(3, 1)'.")]
Design = Annotated[str | None, typer.Option(metavar="FILE", help="Your own trials to answer.")]
Trials = Annotated[int | None, typer.Option(help="Trials for each.  [default: 200]")]
Method = Annotated[str, typer.Option(help="map, mle, cv, nuts, hierarchical or svi.")]
Saved = Annotated[Path | None, typer.Option(help="Save the result in this netCDF file.")]
Starts = Annotated[int, typer.Option(help="Optimisations for each participant.")]
Scheme = Annotated[str | None, typer.Option(help="What cv leaves out: k-fold, next or a column.")]
Folds = Annotated[int | None, typer.Option(help="The number of folds.  [default: 8]")]
Estimator = Annotated[str | None, typer.Option(help="How cv fits each fold: map or mle.")]
Chains = Annotated[int | None, typer.Option(help="The number of chains.  [default: 4]")]
Draws = Annotated[int | None, typer.Option(help="Kept from each chain.  [default: 500]")]
Criterion = Annotated[str | None, typer.Option(help="held_out, loo, waic, bic or aic.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, or `serial` for one core.")
]
Resume = Annotated[bool, typer.Option(help="Take up what an interrupted run had finished.")]

_FLAGS = {"tables": "--table", "columns": "--column", "settings": "--set", "priors": "--prior"}
_PAIRED = (*_FLAGS, "where", "recode", "fix", "vary", "effects")


def _options(given: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as its Python function takes them."""
    options = {k: v for k, v in given.items() if k not in ("out", "as_json", "plugins")}
    if "effects" in options:
        # Two effects on one parameter add up.
        terms: dict[str, list[str]] = {}
        for item in options["effects"] or []:
            for name, term in pairs("--effect", [item]).items():
                terms.setdefault(name, []).append(term)
        options["effects"] = [f"{name}={'+'.join(own)}" for name, own in terms.items()]
    if options.get("recode"):
        options["recode"] = ",".join(options["recode"]).split(",")
    for name in options.keys() & set(_PAIRED):
        options[name] = pairs(_FLAGS.get(name, f"--{name}"), options[name])
    return {name: value for name, value in options.items() if value is not None}


def _check_saved(out: Path | None, inputs: list[Any], tables: Texts = None) -> None:
    if out and out.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".json", ".html"):
        raise InputError(f"{out}: the result is saved as netCDF, so end the name in .nc.")
    for source in inputs if out else []:
        check_out(out, source, tables)  # type: ignore[arg-type]


def _finish(result: Any, out: Path | None, as_json: bool) -> None:
    """Saved first, so that a closed pipe loses nothing, and printed even if saving fails."""
    from bnp.summary import as_data

    try:
        if out:
            bnp.save(result, out)
    finally:
        if resumed := result.attrs.get("resumed"):
            print(f"Resumed: {resumed} parts were finished already.", file=sys.stderr)
        emit(as_json, as_data(result) if as_json else None, "" if as_json else bnp.show(result))


@app.command()
def simulate(
    model: ModelName,
    out: Annotated[Path, typer.Option(help="The trials' CSV file; other tables go beside it.")],
    participants: Annotated[
        int | None, typer.Option(help="How many people.  [default: 10]")
    ] = None,
    trials: Trials = None,
    design: Design = None,
    tables: Tables = None,
    columns: Columns = None,
    where: Where = None,
    keep: Keep = None,
    settings: Settings = None,
    fix: Fix = None,
    free: Free = None,
    vary: Vary = None,
    priors: Priors = None,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Simulate participants, as tables that `fit` reads back."""
    options = _options(locals())
    start_computing()
    from bnp.io.tables import check_table_path

    check_out(check_table_path(out), design, tables)
    print_files(as_json, bnp.simulate(**options).write(out))


@app.command()
def fit(
    model: ModelName,
    trials: Annotated[
        str, typer.Argument(metavar="TRIALS", help="A file, a folder, or a data set's name.")
    ],
    method: Method = "map",
    out: Saved = None,
    tables: Tables = None,
    columns: Columns = None,
    where: Where = None,
    recode: Annotated[Texts, repeated("--recode", "KEY=RESPONSE", "What a response means.")] = None,
    keep: Keep = None,
    settings: Settings = None,
    fix: Fix = None,
    free: Free = None,
    vary: Vary = None,
    priors: Priors = None,
    effects: Annotated[
        Texts, repeated("--effect", "NAME=COL", "A predictor, in a hierarchy.")
    ] = None,
    pool: Annotated[bool, typer.Option("--pool", help="One set of parameters for all.")] = False,
    starts: Starts = 6,
    cv: Scheme = None,
    folds: Folds = None,
    estimator: Estimator = None,
    chains: Chains = None,
    draws: Draws = None,
    scheduler: Scheduler = None,
    resume: Resume = True,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Estimate each participant's parameters."""
    options = _options(locals())
    start_computing()
    _check_saved(out, [trials], tables)
    _finish(bnp.fit(**options), out, as_json)


@app.command()
def compare(
    fits: Annotated[
        list[Path], typer.Argument(metavar="FIT...", help="Saved fits of the same data.")
    ],
    criterion: Criterion = None,
    unit: Annotated[str, typer.Option(help="What LOO leaves out: trial or participant.")] = "trial",
    out: Saved = None,
    as_json: Json = False,
) -> None:
    """Rank models by information criteria, held-out scores and random-effects selection."""
    _check_saved(out, list(map(str, fits)))
    _finish(bnp.compare(fits, criterion=criterion, unit=unit), out, as_json)


@app.command()
def recover(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Names from `bnp list`.")],
    design: Design = None,
    participants: Annotated[
        int | None, typer.Option(help="How many from each model.  [default: 30, or the design's]")
    ] = None,
    trials: Trials = None,
    method: Method = "map",
    criterion: Criterion = None,
    out: Saved = None,
    tables: Tables = None,
    columns: Columns = None,
    where: Where = None,
    settings: Settings = None,
    fix: Fix = None,
    free: Free = None,
    vary: Vary = None,
    priors: Priors = None,
    starts: Starts = 6,
    cv: Scheme = None,
    folds: Folds = None,
    estimator: Estimator = None,
    chains: Chains = None,
    draws: Draws = None,
    scheduler: Scheduler = None,
    resume: Resume = True,
    seed: Seed = 0,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Simulate from each model and fit them all: parameter recovery and a confusion matrix."""
    options = _options(locals())
    start_computing()
    _check_saved(out, [design], tables)
    _finish(bnp.recover(**options), out, as_json)


@app.command()
def show(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A saved result.")],
    out: Annotated[
        Path | None, typer.Option(help="A folder for a report and tables, or a .html or .csv file.")
    ] = None,
    by: Annotated[
        Texts, repeated("--by", "COL", "A condition for a fit's predictive plot.")
    ] = None,
    as_json: Json = False,
    plugins: Plugins = None,
) -> None:
    """Print a saved result, and write its report."""
    if out and out.suffix not in ("", ".html", ".csv", ".tsv") and not out.is_dir():
        raise InputError(f"{out}: give a folder, or a name ending in .html or .csv.")
    if by and not out:
        raise InputError("--by shapes a figure of the report, so give --out too.")
    tree = bnp.load(result)
    if out:
        start_computing()
        from experiments.report import write_shown

        write_shown(tree, out, ",".join(by).split(",") if by else ())
    tree.attrs.pop("resumed", None)
    _finish(tree, None, as_json)
