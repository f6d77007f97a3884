"""What the studies of views, relations and trees share."""

from collections.abc import Mapping

import xarray as xr

from bnp.found import Found
from bnp.study import Panel

ALIKE = 0.8
"""The adjusted Rand index above which a planted partition counts as found."""


def kept(design: xr.Dataset, found: Mapping[str, Found]) -> xr.DataTree:
    """A study's results, with each discovery whole under its name."""
    results = xr.DataTree.from_dict({"design": design})
    for name, own in found.items():
        results[name] = own.tree
    return results


def found_panel(title: str, found: Found) -> Panel:
    """A discovery's own figure."""
    doubt = " The chains disagree, so this is their consensus." * (not found.converged)
    return Panel(title, f"{found.findings['headline']}. {found.caption}{doubt}", found.plot())
