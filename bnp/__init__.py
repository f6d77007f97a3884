"""Bayesian nonparametric models of cognition.

Names load on first use, so that importing the package costs nothing and changes nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = ("data", "features", "gp", "grammars", "partitions", "registry", "testing")
_HOMES = {
    "InputError": "errors",
    "NumericalError": "errors",
    "CRP": "partitions.distributions",
    "CRPSticks": "partitions.distributions",
    "NestedCRP": "partitions.nested",
    "IBP": "features.distributions",
    "IBPSticks": "features.distributions",
    "StructureGibbs": "gibbs.kernel",
    "double_precision": "runtime",
    "setting": "settings",
    "Column": "io.schema",
    "Schema": "io.schema",
    "Table": "io.schema",
    "load": "io.results",
    "save": "io.results",
    "Learner": "fitting.learner",
    "Model": "fitting.model",
    "Note": "fitting.model",
    "Shared": "fitting.model",
    "StagedModel": "fitting.model",
    "fit": "fitting.fit",
    "predict": "fitting.predict",
    "compare": "fitting.compare",
    "recover": "fitting.recover",
    "plot_predictive": "fitting.predictive",
    "load_plugin": "plugins",
    "simulate": "fitting.simulate",
    "Animation": "animation",
    "Effect": "study",
    "Panel": "study",
    "Study": "study",
    "run": "study",
    "list": "catalogue",
    "estimates": "summary",
    "show": "summary",
}

__all__ = [*_SUBMODULES, *(name for name in _HOMES if name != "list")]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bnp.{name}")
    if name in _HOMES:
        return getattr(import_module(f"bnp.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'bnp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_SUBMODULES, *_HOMES])
