"""Grammars over structures. Each loads on first use."""

from importlib import import_module
from typing import Any

__all__ = ["forms", "matrices", "programs"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
