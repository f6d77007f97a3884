"""Describe what is registered."""

import builtins
import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from bnp import registry
from bnp.errors import unknown


def list(name: str | None = None, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The names of each kind or, given a name, its description under each kind that has it.

    A model's columns and parameters are those that it has with `settings`.
    """
    names = {kind: entries.names() for kind, entries in registry.BY_KIND.items()}
    if name is None:
        return names
    kinds = [kind for kind in names if name in names[kind]]
    if not kinds:
        raise unknown("name", name, sorted(set().union(*names.values())))
    if settings:
        return {"models": _model(name, registry.models.get(name), settings)}
    return {kind: _DESCRIBE[kind](name, registry.BY_KIND[kind].get(name)) for kind in kinds}


def _settings(kind: type) -> dict[str, str]:
    return {
        field.name: f"{field.metadata.get('description', '')} (default: {field.default})".strip()
        for field in dataclasses.fields(kind)
    }


def _columns(columns: Any) -> dict[str, str]:
    described = {}
    for column in columns:
        name = f"{column.name}_1, {column.name}_2, ..." if column.numbered else column.name
        words = "; ".join("/".join(level) for level in column.levels)
        described[name] = (
            column.description + f" [{words}]" * bool(words) + " (optional)" * (not column.required)
        ).strip()
    return described


def _model(name: str, kind: type, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    from bnp.io.schema import PARTICIPANT
    from bnp.settings import configure

    model = configure(registry.models, kind, settings)
    schema, fixed = model.schema, model.fixed()
    parameters = {}
    for parameter, prior in model.priors().items():
        low, high = (
            float(getattr(prior.support, end, default))
            for end, default in (("lower_bound", "-inf"), ("upper_bound", "inf"))
        )
        shape = repr(prior) if not repr(prior).startswith("<") else type(prior).__name__
        parts: builtins.list[str] = [
            model.meanings.get(parameter, ""),
            f"{shape} from {low:g} to {high:g}",
        ]
        parts += (
            [f"one for each {model.varies_by[parameter]}"] if parameter in model.varies_by else []
        )
        parts += [f"fixed at {fixed[parameter]:g} unless freed"] if parameter in fixed else []
        parameters[parameter] = "; ".join(filter(None, parts))
    response = [] if schema.derive else [schema.response]
    return {
        "description": inspect.getdoc(kind),
        "columns": _columns([PARTICIPANT, *schema.columns, *response]),
        **{f"table {table.name}": _columns(table.columns) for table in schema.tables},
        "parameters": parameters,
        "settings": _settings(kind),
        "citation": model.citation,
        "example": f"bnp simulate {name} --out trials.csv\nbnp fit {name} trials.csv",
    }


def _study(name: str, kind: Any) -> dict[str, Any]:
    return {
        "description": kind.question,
        "settings": _settings(kind),
        "citation": kind.citation,
        "example": f"bnp run {name} --out report",
    }


def _kernel(name: str, kind: Any) -> dict[str, Any]:
    return {
        "description": f"{kind.description.capitalize()}.\n{inspect.getdoc(kind)}",
        "stationary": kind.stationary,
        "parameters": {
            field.name: f"default: {field.default}" for field in dataclasses.fields(kind)
        },
    }


def _dataset(name: str, dataset: Any) -> dict[str, Any]:
    example = f"bnp data export {name} --out {name}.csv"
    return {"description": dataset.description, "citation": dataset.citation, "example": example}


_DESCRIBE: dict[str, Any] = {
    "models": _model,
    "studies": _study,
    "kernels": _kernel,
    "function_priors": lambda name, prior: {"description": inspect.getdoc(prior)},
    "components": lambda name, kind: {
        "description": inspect.getdoc(kind),
        "columns": kind.column_type,
    },
    "forms": lambda name, kind: {
        "description": inspect.getdoc(kind),
        "example": f"bnp discover form table.csv --set forms={name}",
    },
    "datasets": _dataset,
}
