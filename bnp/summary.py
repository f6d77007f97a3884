"""A result as a table, as text, and as plain data for JSON."""

import json
import os
import textwrap
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.fitting.reports import DATA, PAGES, present, tidy_tables
from bnp.io.results import load, to_frame


def estimates(result: xr.DataTree) -> pd.DataFrame:
    """A tidy table. For a fit, each participant's `estimate`, `standard_error` and `flag` by
    parameter; for a comparison, a row a model; for a recovery, estimates beside `true` values."""
    if result.attrs.get("kind") not in PAGES:
        raise InputError("estimates needs the result of bnp.fit, bnp.compare or bnp.recover.")
    return tidy_tables(result)["estimates"]


def as_data(result: xr.DataTree) -> dict[str, Any]:
    """What `--json` prints for a result. A number that does not exist is None."""
    attrs = result.attrs
    if attrs["kind"] in DATA:
        return DATA[attrs["kind"]](result)
    if attrs["kind"] == "curve":
        return json.loads(attrs["findings"]) | forecast_data(result["forecast"].to_dataset())
    if "findings" in attrs:
        by_row = {name: v.to_numpy().tolist() for name, v in result["rows"].data_vars.items()}
        return json.loads(attrs["findings"]) | by_row
    return {
        "name": attrs["study"],
        "settings": json.loads(attrs["settings"]),
        "seed": int(attrs["seed"]),
        "effects": [present(effect) for effect in to_frame(result["effects"]).to_dict("records")],
    }


def forecast_data(forecast: xr.Dataset) -> dict[str, list]:
    """A curve's forecast as lists, with timestamps as ISO text."""
    columns = {str(name): forecast[name].to_numpy() for name in [*forecast.coords, *forecast]}
    return {
        name: (np.datetime_as_string(v, "auto") if v.dtype.kind == "M" else v).tolist()
        for name, v in columns.items()
    }


def curve_notes(curve: dict[str, Any]) -> list[str]:
    """From a curve's findings: how they were reached, and what to beware of."""
    used = sum(structure["weight"] > 0 for structure in curve["structures"])
    basis = {
        "search": f"average over {used} structures" if used > 1 else "use this structure",
        "mcmc": f"average over sampled parameters of {used} sampled structures",
        "nuts": "average over sampled parameters of this structure",
    }[curve["settings"]["method"]]
    exactly = f"Approximation: {curve['approximation']}." if curve["approximation"] else None
    if drift := round(100 * curve.get("drift_weight", 0)):
        basis += f", and past the data give {drift}% of the weight to a model that drifts"
    return [
        f"Forecasts {basis}.",
        exactly or f"All {curve['n_points']:,} points were used exactly.",
        *curve["notes"],
    ]


def curve_text(curve: dict[str, Any]) -> str:
    """From a curve's findings: its structure and components."""
    lines = [f"Structure: {curve['structure']}"]
    if len(curve["structures"]) > 1:
        lines[0] += f" (probability {curve['structures'][0]['probability']:.2f})"
    if len(curve["inputs"]) > 1:
        lines.append("Inputs: " + ", ".join(f"[{i}] {n}" for i, n in enumerate(curve["inputs"])))
        used = {name for component in curve["components"] for name in component["inputs"]}
        if idle := [name for name in curve["inputs"] if name not in used]:
            lines.append(f"No effect was found of: {', '.join(idle)}")
    sentences = [
        textwrap.fill(f"{number}. {component['description']}", 100, subsequent_indent="   ")
        for number, component in enumerate(curve["components"], start=1)
    ]
    return "\n".join([*lines, "", *sentences, "", textwrap.fill(" ".join(curve_notes(curve)), 100)])


def _found_text(found: dict[str, Any]) -> str:
    sentences = [textwrap.fill(s, 100, subsequent_indent="   ") for s in found["sentences"]]
    parts = [found["headline"], "\n".join(sentences), textwrap.fill(" ".join(found["notes"]), 100)]
    return "\n\n".join(filter(None, parts))


def show(result: xr.DataTree | str | os.PathLike[str]) -> str:
    """A result, or the file that it was saved in, as text to print."""
    tree = result if isinstance(result, xr.DataTree) else load(result)
    if "findings" in tree.attrs:
        findings = json.loads(tree.attrs["findings"])
        return curve_text(findings) if tree.attrs["kind"] == "curve" else _found_text(findings)
    data = as_data(tree)
    if tree.attrs["kind"] in PAGES:
        lead, tables, notes = PAGES[tree.attrs["kind"]](data)
        titled = [
            f"{title}\n" * (len(tables) > 1) + table.to_string(index=False)
            for title, table in tables.items()
        ]
        return "\n\n".join(["\n".join(lead), *titled, "\n".join(notes)])
    lines, claim = [f"{data['name']}: {tree.attrs['title']}"], None
    for effect in data["effects"]:
        if effect["claim"] != claim:
            claim = effect["claim"]
            lines.append(textwrap.fill(claim, 100, initial_indent="  ", subsequent_indent="  "))
        human = "" if effect["human"] is None else f" (people: {effect['human']:.3g})"
        verdict = "holds" if effect["holds"] else "does not hold"
        lines.append(f"    {verdict:13}  {effect['value']:8.3g}  {effect['model']}{human}")
    return "\n".join(lines)
