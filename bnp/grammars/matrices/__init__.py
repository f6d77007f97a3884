"""The grammar of matrix decompositions of Grosse, Salakhutdinov, Freeman & Tenenbaum (2012)."""

from bnp.grammars.matrices.discover import discover
from bnp.grammars.matrices.result import Decomposition

__all__ = ["Decomposition", "discover"]
