"""Fits, comparisons and recoveries as plain data, tidy tables and text, from the result alone."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bnp.io.results import to_frame

_FLAGS = {
    "at bound": ("b", "at a bound of its range, so it has no standard error"),
    "not identified": ("?", "not identified: other values fit as well"),
    "not converged": ("!", "not converged: do not use it; try more --starts or --draws"),
    "not fitted": ("-", "no estimate"),
    "fixed": ("=", "fixed"),
}
_BY_PARAMETER = ("lower", "upper", "r_hat", "ess_bulk", "ess_tail")
_TITLES = {
    "held_out": "held out",
    "loo": "LOO",
    "waic": "WAIC",
    "bic": "BIC",
    "aic": "AIC",
    "predictive_r2": "R²",
}


class Page(NamedTuple):
    """What is shown of a result: lines above, tables of text by title, and lines below."""

    lead: list[str]
    tables: dict[str, pd.DataFrame]
    notes: list[str]


def tidy_tables(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    """`estimates` first, and any other table that a report writes beside it."""
    if result.attrs["kind"] == "comparison":
        people = result["participants"].to_dataset().to_dataframe().reset_index()
        return {"estimates": _frame(result["models"]), "participants": people}
    if result.attrs["kind"] == "recovery":
        tables = {name: to_frame(result[name]) for name in ("estimates", "parameters")}
        return tables | {n: _frame(result[n]) for n in ("confusion",) if n in result.children}
    table = result["estimates"].to_dataset()
    kept = ["estimate", "standard_error", "flag", *(n for n in _BY_PARAMETER if n in table)]
    tables = {"estimates": table[kept].to_dataframe(["participant", "parameter"]).reset_index()}
    return tables | {n: _frame(result[n]) for n in ("population",) if n in result.children}


def _frame(group: Any) -> pd.DataFrame:
    return group.to_dataset().to_dataframe().reset_index()


def present(values: dict[str, Any]) -> dict[str, Any]:
    """With None for a number that does not exist."""
    return {
        name: None if isinstance(v, float) and not math.isfinite(v) else v
        for name, v in values.items()
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [present(row) for row in table.to_dict("records")]


def fit_data(result: xr.DataTree) -> dict[str, Any]:
    """What `--json` prints for a fit."""
    attrs, table = result.attrs, result["estimates"].to_dataset()
    names = table["parameter"].to_numpy().tolist()
    columns = {name: table[name].to_numpy().tolist() for name in ["participant", *table.data_vars]}
    renamed = {"estimate": "parameters", "standard_error": "standard_errors"}
    people: list[dict[str, Any]] = []
    for row in pd.DataFrame(columns).to_dict("records"):
        flags = {name: flag for name, flag in zip(names, row.pop("flag"), strict=True) if flag}
        own = {
            renamed.get(key, key): present(dict(zip(names, v, strict=True)))
            if isinstance(v, list)
            else v
            for key, v in row.items()
        }
        people.append(present(own) | {"flags": flags, "notes": json.loads(row["notes"])})
    fitted = [person for person in people if person["log_likelihood"] is not None]
    data = {
        "model": attrs["model"],
        "method": attrs["method"],
        "settings": json.loads(attrs["settings"]),
        "seed": int(attrs["seed"]),
        "pooled": bool(attrs["pooled"]),
        "log_likelihood": sum(person["log_likelihood"] for person in fitted),
        "n_trials": sum(person["n_trials"] for person in fitted),
        "n_parameters": int(attrs["n_parameters"]),
        "converged": all(person["converged"] for person in fitted),
        "rows_left_out": json.loads(attrs.get("rows_left_out", "{}")),
        "notes": json.loads(attrs["notes"]),
    }
    if "cv" in attrs:
        data |= {"cv": attrs["cv"], "folds": int(attrs["folds"])}
    if "sampler" in attrs:
        data |= {"sampler": attrs["sampler"], "interval": attrs["interval"]} | _checks(result)
    if "population" in result.children:
        data["population"] = _records(_frame(result["population"]))
    return data | {"participants": people}


def _checks(result: xr.DataTree) -> dict[str, Any]:
    sizes = result["posterior"].sizes
    found: dict[str, Any] = {"chains": sizes["chain"], "draws": sizes["draw"]}
    if "sample_stats" in result.children:
        groups = [result[name] for name in ("estimates", "population") if name in result.children]
        every = {n: np.concatenate([np.ravel(g[n]) for g in groups]) for n in _BY_PARAMETER[2:]}
        counts = result["estimates"]["divergences"].to_numpy()
        shared = result.attrs["pooled"] or "population" in result.children
        found["diagnostics"] = present(
            {
                "divergences": int(counts.max() if shared else counts.sum()),
                "r_hat": float(np.fmax.reduce(every["r_hat"])),
                **{name: float(np.fmin.reduce(every[name])) for name in ("ess_bulk", "ess_tail")},
            }
        )
    return found


def comparison_data(result: xr.DataTree) -> dict[str, Any]:
    """What `--json` prints for a comparison."""
    attrs, models = result.attrs, _records(_frame(result["models"]))
    return {
        "best": models[0]["model"],
        "criterion": attrs["criterion"],
        "unit": attrs["unit"],
        "n_units": int(attrs["n_units"]),
        "n_participants": result["participants"].sizes["participant"],
        "omnibus_risk": float(attrs["omnibus_risk"]),
        "models": models,
        "notes": json.loads(attrs["notes"]),
    }


def recovery_data(result: xr.DataTree) -> dict[str, Any]:
    """What `--json` prints for a recovery."""
    attrs, confusion = result.attrs, {}
    if "confusion" in result.children:
        confusion = result["confusion"]["share"].to_pandas().to_dict("index")
    return {
        "method": attrs["method"],
        "criterion": attrs["criterion"] or None,
        "seed": int(attrs["seed"]),
        "parameters": _records(to_frame(result["parameters"])),
        "confusion": confusion,
        "notes": json.loads(attrs["notes"]),
    }


def _text(value: Any, form: str = ".3g") -> str:
    return "-" if value is None else value if isinstance(value, str) else format(value, form)


def fit_page(fit: dict[str, Any]) -> Page:
    """From `fit_data`."""

    def cell(person: dict[str, Any], name: str) -> str:
        value, error = person["parameters"][name], person["standard_errors"][name]
        flag = person["flags"].get(name)
        mark = _FLAGS[flag][0] if flag else f"({_text(error, '.2g')})"
        return "-" if value is None else f"{round(value, 7):.4g} {mark}"

    score = {"cv": "held-out log likelihood"}.get(fit["method"], "log likelihood")
    score = "mean log likelihood" if "sampler" in fit else score
    rows = [
        {
            "participant": person["participant"],
            "trials": person["n_trials"],
            score: _text(person["log_likelihood"], ".2f"),
            **{name: cell(person, name) for name in person["parameters"]},
        }
        for person in fit["participants"]
    ]
    how = f" ({fit['cv']}, {fit['folds']} folds)" if "cv" in fit else ""
    lead = [
        f"{fit['model']}, {fit['method']}{how}{', pooled' * fit['pooled']}: {score} "
        f"{fit['log_likelihood']:.2f} over {fit['n_trials']} trials, with "
        f"{fit['n_parameters']} free parameters in all"
    ]
    if checks := fit.get("diagnostics"):
        lead.append(
            f"{fit['sampler']}, {fit['chains']} chains of {fit['draws']} draws: "
            f"{checks['divergences']} divergences, R-hat at most {_text(checks['r_hat'], '.3f')}, "
            f"effective sample size at least {_text(checks['ess_bulk'], '.0f')} "
            f"({_text(checks['ess_tail'], '.0f')} in the tails)"
        )
    if not fit["converged"]:
        lead.append("Not converged, in whole or in part: see what is marked ! below")
    tables = {}
    if "population" in fit:
        forms = {"r_hat": ".3f", "ess_bulk": ".0f", "p_positive": ".3f"}
        hidden = ("kind", "ess_tail", "converged")
        tables["The population"] = pd.DataFrame(
            {k: _text(v, forms.get(k, ".4g")) for k, v in term.items() if k not in hidden}
            for term in fit["population"]
        ).rename(columns={"lower": "2.5%", "upper": "97.5%", "p_positive": "P(> 0)"})
    tables["By participant"] = pd.DataFrame(rows)
    used = {
        "not fitted" if person["parameters"][name] is None else flag
        for person in fit["participants"]
        for name, flag in person["flags"].items()
    }
    legend = [f"{mark}  {meaning}" for flag, (mark, meaning) in _FLAGS.items() if flag in used]
    brackets = "posterior SD, after the posterior mean" if "sampler" in fit else "standard error"
    return Page(lead, tables, [f"( ) {brackets}", *legend, *fit["notes"]])


def comparison_page(data: dict[str, Any]) -> Page:
    """From `comparison_data`."""

    def cell(model: dict[str, Any], key: str) -> str:
        if f"{key}_se" not in model or model[key] is None:
            return _text(model[key])
        return f"{model[key]:.1f} ({_text(model[f'{key}_se'], '.1f')})"

    models, criterion = data["models"], _TITLES[data["criterion"]]
    keys = [key for key in (*_TITLES, "n_parameters", "p_loo") if key in models[0]]
    keys.sort(key=lambda key: key != data["criterion"])
    keys.insert(1, "difference")
    scores = [
        {"model": m["model"], **{_TITLES.get(k, k): cell(m, k) for k in keys}} for m in models
    ]
    shares = ("frequency", "exceedance", "protected_exceedance")
    people = [
        {"model": m["model"], "best for": _text(m["best_for"], "g")}
        | {key.replace("_", " "): _text(m[key], ".3f") for key in shares}
        for m in models
    ]
    gap, error = abs(models[1]["difference"]), models[1]["difference_se"]
    close = ", which is too close to call" * (error is None or gap <= 2 * error)
    lead = [
        f"By {criterion} score over {data['n_units']:,} {data['unit']}s, {data['best']} leads "
        f"{models[1]['model']} by {gap:.1f} ({_text(error, '.1f')}){close}"
    ]
    notes = [
        "( ) standard error. Lower is better for AIC and BIC, and higher for the others.",
        f"The risk that all models are equally frequent is {data['omnibus_risk']:.2g}.",
    ]
    title = f"Random effects over {data['n_participants']:,} participants"
    tables = {"Criteria": pd.DataFrame(scores), title: pd.DataFrame(people)}
    return Page(lead, tables, notes + data["notes"])


def recovery_page(data: dict[str, Any]) -> Page:
    """From `recovery_data`."""
    rows = [
        {k: _text(v, "d" if k == "n" else ".3g") for k, v in r.items()} for r in data["parameters"]
    ]
    tables = {"Parameters": pd.DataFrame(rows)}
    notes = ["Coverage is how often the 95% interval, where there is one, holds the true value."]
    if data["confusion"]:
        title = f"The best model by {_TITLES[data['criterion']]}, as a share of participants"
        tables[title] = pd.DataFrame(
            {"simulated from": name, **{other: f"{share:.2f}" for other, share in row.items()}}
            for name, row in data["confusion"].items()
        )
    return Page(
        [f"Recovery by {data['method']}, of values drawn from the priors"],
        tables,
        notes + data["notes"],
    )


DATA = {"fit": fit_data, "comparison": comparison_data, "recovery": recovery_data}
PAGES = {"fit": fit_page, "comparison": comparison_page, "recovery": recovery_page}
