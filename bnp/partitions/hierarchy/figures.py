"""The figure of a tree of categories."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bnp.style import GREY, INK, by_rank, new_figure, sorted_matrix

if TYPE_CHECKING:
    from bnp.partitions.hierarchy.result import Hierarchy


def tree_figure(found: "Hierarchy") -> Figure:
    """The branches, level with the rows of the sorted table."""
    shown, nodes = found.tree["shown"].to_dataset(), found.nodes
    rows = shown["shown"].to_numpy()
    paths, depth = found.paths[rows], found.paths.shape[1]
    order = np.lexsort(paths.T[::-1])
    walk = pd.Index(pd.unique(paths[order].ravel()))
    figure, ((left, right),) = new_figure(1, 2, 8, width_ratios=(4, 5))
    names = (found.tree["rows"]["names"].to_numpy()[rows], shown["column"].to_numpy())
    labels = (walk.get_indexer(paths[:, -1]), walk.get_indexer(shown["node"].to_numpy()))
    sorted_matrix(right, by_rank(shown["value"].to_numpy().T), labels, names)
    right.yaxis.tick_right()
    right.tick_params(length=0)

    heights = {node: np.nonzero(paths[order] == node)[0] for node in walk}
    for node, own in heights.items():
        level, parent, marks = nodes.loc[node, ["level", "parent", "marks"]]
        middle, start = own.mean(), level - 1 if node else -0.1
        left.plot(
            [start, start, level], [heights.get(parent, own).mean(), middle, middle], color=GREY
        )
        lines = int(len(own) / len(rows) * 55) if node else 0
        words = [word[:24] for word in marks.split(", ")]
        text = (
            "\n".join(words[:lines]) if lines > 1 else ", ".join(words[:2])[: 84 // depth] * lines
        )
        box = {"facecolor": "white", "linewidth": 0, "pad": 1}
        style = {"va": "center", "fontsize": 7, "color": INK, "parse_math": False}
        left.text(start + 0.08, middle, text, bbox=box if text else None, **style)
    left.set(ylim=(len(rows) - 0.5, -0.5), xlim=(-0.1, depth - 1))
    if root := nodes.loc[0, "marks"]:
        left.set_title(f"At the root: {root}"[:60], fontsize=8, parse_math=False)
    left.set_axis_off()
    return figure
