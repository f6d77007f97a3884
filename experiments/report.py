"""Write results as one self-contained HTML page."""

import base64
import json
import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

import bnp
from bnp.errors import InputError, unknown
from bnp.io.files import check_writable, write_atomically
from bnp.io.results import as_png
from bnp.io.tables import write_tables
from bnp.settings import configure
from bnp.summary import as_data, curve_notes, fit_headline, fit_table
from experiments.fit_figures import fit_panels


def run_studies(
    names: Sequence[str],
    out: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> list[xr.DataTree]:
    """Run studies into `out`: `index.html`, and a netCDF file and PNG figures for each.

    A setting goes to each of the studies that has it.
    """
    defaults = {name: configure(bnp.registry.studies, name) for name in names}
    known = {setting for study in defaults.values() for setting in study.settings()}
    for setting in (settings or {}).keys() - known:
        raise unknown("setting", setting, sorted(known))
    studies = {
        name: configure(
            bnp.registry.studies,
            study,
            {k: v for k, v in (settings or {}).items() if k in study.settings()},
        )
        for name, study in defaults.items()
    }
    page, trees = check_writable(Path(out) / "index.html"), []
    for name, study in studies.items():
        trees.append(bnp.run(study, seed=seed).tree)
        bnp.save(trees[-1], page.with_name(f"{name}.nc"))
        for number, (_, _, png) in enumerate(_saved_figures(trees[-1]), start=1):
            with write_atomically(page.parent / "figures" / f"{name}-{number}.png") as draft:
                draft.write_bytes(png)
    write_report(trees, page)
    return trees


def write_report(results: Sequence[xr.DataTree], path: str | os.PathLike[str]) -> None:
    """Write results to one HTML file, which needs nothing else to open."""
    environment = Environment(
        loader=PackageLoader("experiments"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    builders = {"study": _study, "fit": _fit, "curve": _curve}
    sections = [builders.get(tree.attrs["kind"], _found)(tree) for tree in results]
    page = environment.get_template("report.html.j2").render(
        sections=sections, version=bnp.__version__
    )
    with write_atomically(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _saved_figures(study: xr.DataTree) -> list[tuple[str, str, bytes]]:
    figures = study["figures"].children if "figures" in study else {}
    ordered = [figures[number] for number in sorted(figures, key=int)]
    return [(f.attrs["title"], f.attrs["caption"], f["png"].to_numpy().tobytes()) for f in ordered]


def _study(tree: xr.DataTree) -> dict[str, Any]:
    data = as_data(tree)
    claims = [(claim, list(rows)) for claim, rows in groupby(data["effects"], lambda e: e["claim"])]
    return tree.attrs | data | {"claims": claims, "figures": _saved_figures(tree)}


def _curve(tree: xr.DataTree) -> dict[str, Any]:
    data = as_data(tree)
    own = {"title": f"The structure of {data['output']}", "notes": curve_notes(data)}
    return data | own | {"kind": "curve", "figures": _saved_figures(tree)}


def _found(tree: xr.DataTree) -> dict[str, Any]:
    findings = json.loads(tree.attrs["findings"])
    return findings | {
        "kind": "found",
        "title": findings["headline"],
        "figures": _saved_figures(tree),
    }


def write_found(tree: xr.DataTree, table: pd.DataFrame, out: Path) -> None:
    """Write a discovery, its table, figure or report, by the suffix; to a folder, all four."""
    for path in found_paths(tree.attrs["kind"], out):
        suffix = path.suffix.lower()
        if suffix == ".nc":
            bnp.save(tree, path)
        elif suffix == ".html":
            write_report([tree], path)
        elif suffix == ".png":
            with write_atomically(path) as draft:
                draft.write_bytes(_saved_figures(tree)[0][2])
        else:
            # A spreadsheet would run a name such as =1+1.
            write_tables({"trials": table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)}, path)


def found_paths(kind: str, out: Path) -> list[Path]:
    """The files that `write_found` writes."""
    if not out.suffix or out.is_dir():
        own = ("forecast.csv", "components.png") if kind == "curve" else ("rows.csv", f"{kind}.png")
        return [out / name for name in (f"{kind}.nc", *own, "index.html")]
    if out.suffix.lower() not in (".nc", ".csv", ".tsv", ".png", ".html"):
        raise InputError(f"{out}: give a folder, or a name ending in .nc, .csv, .png or .html.")
    return [out]


def _fit(tree: xr.DataTree) -> dict[str, Any]:
    data = as_data(tree)
    table, notes = fit_table(data)
    figures = [(title, caption, as_png(figure)) for title, caption, figure in fit_panels(tree)]
    own = {"title": f"Fit of {data['model']}", "headline": fit_headline(data), "table": table}
    return data | own | {"kind": "fit", "notes": notes, "figures": figures}
