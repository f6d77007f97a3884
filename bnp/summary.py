"""A result as a table, as text, and as plain data for JSON."""

import json
import math
import os
import textwrap
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.io.results import load, to_frame

_FLAGS = {
    "at bound": ("b", "at a bound of its range, so it has no standard error"),
    "not identified": ("?", "not identified: other values fit as well"),
    "not converged": ("!", "not converged: do not use it; try more --starts"),
    "not fitted": ("-", "not fitted"),
    "fixed": ("=", "fixed"),
}


def estimates(fit: xr.DataTree) -> pd.DataFrame:
    """One row for each participant and parameter: `estimate`, `standard_error` and `flag`."""
    if fit.attrs.get("kind") != "fit":
        raise InputError("estimates needs the result of bnp.fit.")
    columns = fit["estimates"].to_dataset()[["estimate", "standard_error", "flag"]]
    return columns.to_dataframe(["participant", "parameter"]).reset_index()


def as_data(result: xr.DataTree) -> dict[str, Any]:
    """What `--json` prints for a result. A number that does not exist is None."""
    attrs = result.attrs
    if attrs["kind"] == "curve":
        return json.loads(attrs["findings"]) | forecast_data(result["forecast"].to_dataset())
    if "findings" in attrs:
        by_row = {name: v.to_numpy().tolist() for name, v in result["rows"].data_vars.items()}
        return json.loads(attrs["findings"]) | by_row
    common = {"settings": json.loads(attrs["settings"]), "seed": int(attrs["seed"])}
    if attrs["kind"] == "study":
        effects = [_present(effect) for effect in to_frame(result["effects"]).to_dict("records")]
        return {"name": attrs["study"], **common, "effects": effects}

    table = result["estimates"].to_dataset()
    names = table["parameter"].to_numpy().tolist()
    people = [
        {
            "participant": row["participant"],
            "n_trials": row["n_trials"],
            **_present({"log_likelihood": row["log_likelihood"]}),
            "parameters": _present(dict(zip(names, row["estimate"], strict=True))),
            "standard_errors": _present(dict(zip(names, row["standard_error"], strict=True))),
            "flags": {name: flag for name, flag in zip(names, row["flag"], strict=True) if flag},
            "converged": row["converged"],
            "notes": json.loads(row["notes"]),
        }
        for row in pd.DataFrame(
            {name: table[name].to_numpy().tolist() for name in ["participant", *table.data_vars]}
        ).to_dict("records")
    ]
    fitted = [person for person in people if person["log_likelihood"] is not None]
    return {
        "model": attrs["model"],
        "method": attrs["method"],
        **common,
        "pooled": bool(attrs["pooled"]),
        "log_likelihood": sum(person["log_likelihood"] for person in fitted),
        "n_trials": sum(person["n_trials"] for person in fitted),
        "n_parameters": int(attrs["n_parameters"]),
        "notes": json.loads(attrs["notes"]),
        "participants": people,
    }


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: None if isinstance(v, float) and math.isnan(v) else v for name, v in values.items()
    }


def fit_table(fit: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """From `as_data`: a row of text for each participant, and the notes that go beneath."""

    def cell(person: dict[str, Any], name: str) -> str:
        value, error = person["parameters"][name], person["standard_errors"][name]
        mark = _FLAGS[person["flags"][name]][0] if name in person["flags"] else f"({error:.2g})"
        return mark if value is None else f"{round(value, 7):.4g} {mark}"

    rows = [
        {
            "participant": person["participant"],
            "trials": person["n_trials"],
            "log likelihood": "-"
            if person["log_likelihood"] is None
            else f"{person['log_likelihood']:.2f}",
            **{name: cell(person, name) for name in person["parameters"]},
        }
        for person in fit["participants"]
    ]
    used = {flag for person in fit["participants"] for flag in person["flags"].values()}
    legend = [f"{mark}  {meaning}" for flag, (mark, meaning) in _FLAGS.items() if flag in used]
    return pd.DataFrame(rows), ["( ) standard error", *legend, *fit["notes"]]


def fit_headline(fit: dict[str, Any]) -> str:
    """From `as_data`: one line on the whole fit."""
    return (
        f"{fit['model']}, {fit['method']}{', pooled' * fit['pooled']}: log likelihood "
        f"{fit['log_likelihood']:.2f} over {fit['n_trials']} trials, with "
        f"{fit['n_parameters']} free parameters in all"
    )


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
    if tree.attrs["kind"] == "fit":
        table, notes = fit_table(data)
        return "\n".join([fit_headline(data), "", table.to_string(index=False), "", *notes])
    lines, claim = [f"{data['name']}: {tree.attrs['title']}"], None
    for effect in data["effects"]:
        if effect["claim"] != claim:
            claim = effect["claim"]
            lines.append(textwrap.fill(claim, 100, initial_indent="  ", subsequent_indent="  "))
        human = "" if effect["human"] is None else f" (people: {effect['human']:.3g})"
        verdict = "holds" if effect["holds"] else "does not hold"
        lines.append(f"    {verdict:13}  {effect['value']:8.3g}  {effect['model']}{human}")
    return "\n".join(lines)
