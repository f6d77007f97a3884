"""The discovery of structural form (Kemp & Tenenbaum 2008).

`covariance` is pure JAX. The search is host code: it takes and returns NumPy arrays and tables.
"""

from bnp.grammars.forms.branches import Hierarchy, Partition, Tree
from bnp.grammars.forms.discover import FormSettings, discover, score
from bnp.grammars.forms.field import covariance
from bnp.grammars.forms.grammar import Form
from bnp.grammars.forms.graph import Graph
from bnp.grammars.forms.lines import Chain, Order, Ring
from bnp.grammars.forms.products import Cylinder, Grid
from bnp.grammars.forms.result import Forms
from bnp.grammars.forms.simulate import simulate

__all__ = [
    "Chain",
    "Cylinder",
    "Form",
    "FormSettings",
    "Forms",
    "Graph",
    "Grid",
    "Hierarchy",
    "Order",
    "Partition",
    "Ring",
    "Tree",
    "covariance",
    "discover",
    "score",
    "simulate",
]
