"""Write results as one self-contained HTML page."""

import base64
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

import bnp
from bnp.errors import InputError, unknown
from bnp.fitting.reports import PAGES, tidy_tables
from bnp.io.files import check_writable, write_atomically
from bnp.io.results import as_png
from bnp.io.tables import write_tables
from bnp.settings import configure
from bnp.summary import as_data, curve_notes
from experiments.fit_figures import PANELS

_GROUPS = {"gif": "animations", "png": "figures"}


def run_studies(
    names: Sequence[str],
    out: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> list[xr.DataTree]:
    """Run studies into `out`: `index.html`, and a netCDF file and pictures for each.

    A setting goes to each of the studies that has it. If some fail, the others are still written,
    and then the error names them.
    """
    faults: dict[str, Exception] = {}

    @contextmanager
    def spared(name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if len(names) == 1:
                raise
            faults[name] = error

    defaults = {}
    for name in names:
        if name not in bnp.registry.studies.names():
            raise unknown("study", name, bnp.registry.studies.names())
        with spared(name):
            defaults[name] = configure(bnp.registry.studies, name)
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
        with spared(name):
            trees.append(bnp.run(study, seed=seed).tree)
        if name in faults:
            continue
        bnp.save(trees[-1], page.with_name(f"{name}.nc"))
        for kind in _GROUPS:
            for number, (*_, image) in enumerate(_saved_images(trees[-1], kind), start=1):
                with write_atomically(page.parent / "figures" / f"{name}-{number}.{kind}") as draft:
                    draft.write_bytes(image)
    if trees:
        write_report(trees, page)
    if faults:
        listed = " ".join(f"The study {name!r} failed: {error}" for name, error in faults.items())
        raise InputError(listed + f" The others are in {page}." * bool(trees))
    return trees


def write_report(
    results: Sequence[xr.DataTree], path: str | os.PathLike[str], by: Sequence[str] = ()
) -> None:
    """Write results to one HTML file, which needs nothing else to open.

    `by` gives the conditions of a fit's predictive plot.
    """
    environment = Environment(
        loader=PackageLoader("experiments"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    builders: dict[str, Any] = {"study": _study, "curve": _curve}
    builders |= dict.fromkeys(PAGES, partial(_modelling, by=by))
    sections = [builders.get(tree.attrs["kind"], _found)(tree) for tree in results]
    page = environment.get_template("report.html.j2").render(
        sections=sections, version=bnp.__version__
    )
    with write_atomically(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _saved_images(tree: xr.DataTree, kind: str) -> list[tuple[str, str, str, bytes]]:
    images = tree[_GROUPS[kind]].children if _GROUPS[kind] in tree else {}
    ordered = [images[number] for number in sorted(images, key=int)]
    return [(i.attrs["title"], i.attrs["caption"], kind, i[kind].values.tobytes()) for i in ordered]


def _saved_figures(tree: xr.DataTree) -> list[tuple[str, str, str, bytes]]:
    return [image for kind in _GROUPS for image in _saved_images(tree, kind)]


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
    """Write a discovery, its table, figure or report, by the suffix; to a folder, them all."""
    for path in found_paths(tree.attrs["kind"], out):
        suffix = path.suffix.lower()
        if suffix == ".nc":
            bnp.save(tree, path)
        elif suffix == ".html":
            write_report([tree], path)
        elif suffix[1:] in _GROUPS:
            with write_atomically(path) as draft:
                draft.write_bytes(_saved_images(tree, suffix[1:])[0][-1])
        else:
            _write_table(table, path)


def found_paths(kind: str, out: Path) -> list[Path]:
    """The files that `write_found` writes."""
    own = {
        "curve": ("forecast.csv", "components.png"),
        "motion": ("components.csv", "motion.png", "motion.gif"),
    }.get(kind, ("rows.csv", f"{kind}.png"))
    names = (f"{kind}.nc", *own, "index.html")
    if not out.suffix or out.is_dir():
        return [out / name for name in names]
    suffixes = [Path(name).suffix for name in names]
    if out.suffix.lower() not in (*suffixes, ".tsv"):
        raise InputError(f"{out}: give a folder, or a name ending in {', '.join(suffixes)}.")
    return [out]


def _modelling(tree: xr.DataTree, by: Sequence[str]) -> dict[str, Any]:
    kind, data = tree.attrs["kind"], as_data(tree)
    panels, remarks = PANELS[kind](tree, by)
    page = PAGES[kind](data)
    return {
        "kind": "modelling",
        "title": f"Fit of {data['model']}" if kind == "fit" else f"Model {kind}",
        "settings": {"seed": data["seed"], **data.get("settings", {})} if "seed" in data else {},
        "figures": [(title, caption, "png", as_png(figure)) for title, caption, figure in panels],
        **page._replace(notes=page.notes + remarks)._asdict(),
    }


def write_shown(tree: xr.DataTree, out: Path, by: Sequence[str] = ()) -> None:
    """Write a report or a tidy table, by the suffix; to a folder, the report and every table."""
    tables = tidy_tables(tree) if tree.attrs["kind"] in PAGES else {}
    if out.suffix.lower() in (".csv", ".tsv"):
        if not tables:
            raise InputError(f"A {tree.attrs['kind']} has no table of estimates. Give a folder.")
        _write_table(tables["estimates"], out)
    elif out.suffix == ".html":
        write_report([tree], out, by)
    else:
        write_report([tree], out / "index.html", by)
        for name, table in tables.items():
            _write_table(table, out / f"{name}.csv")


def _write_table(table: pd.DataFrame, path: Path) -> None:
    # A spreadsheet would run a name such as =1+1.
    write_tables({"trials": table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)}, path)
