"""Typed programs with routers, and an adaptor grammar that caches and reuses them.

This is host code: it takes and returns NumPy arrays and tables.
"""

from bnp.grammars.programs.adaptor import Adaptor, Library
from bnp.grammars.programs.language import Language
from bnp.grammars.programs.learning import Concepts, learn
from bnp.grammars.programs.terms import Application, Constant, Primitive, Program, Read

__all__ = [
    "Adaptor",
    "Application",
    "Concepts",
    "Constant",
    "Language",
    "Library",
    "Primitive",
    "Program",
    "Read",
    "learn",
]
