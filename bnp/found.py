"""What the structure learners on tables return: a result that saves, prints and draws itself."""

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.io.results import figure_group, load, new_result
from bnp.settings import Configurable, to_json
from bnp.summary import as_data, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Found:
    """A view of a `tree` of arrays and text. Its group `rows` has one entry for each row."""

    tree: xr.DataTree

    kind: ClassVar[str]
    caption: ClassVar[str]
    remedy: ClassVar[str] = "Try more draws."

    @classmethod
    def of(
        cls,
        groups: dict[str, xr.Dataset],
        settings: Configurable,
        seed: int,
        doubts: list[str],
        notes: list[str],
        **findings: Any,
    ) -> Self:
        """`findings` are plain data, with a `headline` and a list of `sentences` among them."""
        warning = [f"Not converged: {'; '.join(doubts)}. {cls.remedy}"] * bool(doubts)
        findings |= {"converged": not doubts, "notes": warning + notes}
        findings |= {"settings": json.loads(to_json(settings)), "seed": int(seed)}
        attrs = {"findings": json.dumps(findings), "settings": to_json(settings), "seed": str(seed)}
        return cls(new_result(cls.kind, groups, **attrs))

    @classmethod
    def restore(cls, saved: xr.DataTree | str | os.PathLike[str]) -> Self:
        """From a saved result."""
        tree = saved if isinstance(saved, xr.DataTree) else load(saved)
        if tree.attrs.get("kind") != cls.kind:
            raise InputError(f"This result holds a {tree.attrs.get('kind')}, not {cls.kind}.")
        return cls(tree)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.findings['headline']}>"

    @property
    def findings(self) -> dict[str, Any]:
        """What was found, without the entries for each row."""
        return json.loads(self.tree.attrs["findings"])

    @property
    def converged(self) -> bool:
        """Whether the chains agree."""
        return self.findings["converged"]

    @property
    def notes(self) -> list[str]:
        """What else a reader should know."""
        return self.findings["notes"]

    def describe(self) -> str:
        """The findings in plain English."""
        return show(self.tree)

    def as_data(self) -> dict[str, Any]:
        """What `--json` prints."""
        return as_data(self.tree)

    def table(self) -> pd.DataFrame:
        """What was found of each row, in the user's order."""
        raise NotImplementedError

    def plot(self) -> "Figure":
        """The figure of the report."""
        raise NotImplementedError

    def to_tree(self) -> xr.DataTree:
        """What `bnp.save` writes, which has the figure too."""
        tree = self.tree.copy()
        tree["figures/1"] = figure_group(f"The {self.kind}", self.caption, self.plot())
        return tree
