"""The figure of relations, sorted by their entities' clusters."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from bnp.partitions.result import listed
from bnp.style import new_figure, sorted_matrix

if TYPE_CHECKING:
    from bnp.partitions.relations.result import Relations

_MOST_PANELS, _MOST_BINS = 4, 200


def relations_figure(found: "Relations") -> Figure:
    """Up to four matrices, shared among the first relations."""
    names = list(found.findings["relations"])[:_MOST_PANELS]
    panels = [panel for name in names for panel in _panels(found, name, _MOST_PANELS // len(names))]
    across = min(len(panels), 2)
    down = -(-len(panels) // across)
    figure, axes = new_figure(down, across, 8.5 * down / across)
    for ax, (title, kinds, shades, labels, ids) in zip(axes.flat, panels, strict=False):
        sorted_matrix(ax, shades, labels, ids)
        ax.set_title(textwrap.shorten(title, 48, placeholder=" …"), parse_math=False, fontsize=10)
        ax.set_ylabel(kinds[0], parse_math=False)
        ax.set_xlabel(kinds[1], parse_math=False)
    for ax in axes.flat[len(panels) :]:
        ax.set_axis_off()
    return figure


def _panels(found: "Relations", name: str, most: int) -> Iterator[tuple[Any, ...]]:
    """Each has two arguments as its sides, and sums over one cluster of each of the others."""
    relation, kinds = found.relation(name)[1], found.findings["relations"][name]["types"]
    ids = [found.labels[kind].index.to_numpy() for kind in kinds]
    seats = [found.labels[kind].to_numpy() for kind in kinds]
    twins = [n for n, kind in enumerate(kinds) if kinds.count(kind) > 1]
    sides = [*dict.fromkeys([*twins, *range(len(kinds))])][:2]
    others, shown = [n for n in range(len(kinds)) if n not in sides], []
    # Each argument gets a type of its own, whose clusters on the sides are bins of sorted entities.
    apart = relation._replace(shape=relation.shape._replace(types=tuple(range(len(kinds)))))
    for side in sides:
        order, bins = np.argsort(seats[side], kind="stable"), min(len(seats[side]), _MOST_BINS)
        firsts = order[-(-np.arange(bins) * len(order) // bins)]
        shown.append((seats[side][firsts], ids[side][firsts]))
        seats[side] = order.argsort() * bins // len(order)
    shown += [(np.zeros(1, int), np.array([""]))] * (2 - len(sides))
    coarse = [0 * own if n in sides else own for n, own in enumerate(seats)]
    totals = apart.tally(coarse, [own.max() + 1 for own in coarse])[0]
    slots = [own.max() + 1 if n in sides else 1 for n, own in enumerate(seats)]
    for flat in np.argsort(-totals.ravel(), kind="stable")[:most]:
        chosen = np.unravel_index(flat, totals.shape)
        only = [own if n in sides else 1 * (own != chosen[n]) for n, own in enumerate(seats)]
        blocks = apart.tally(only, slots).transpose(0, *(n + 1 for n in sides + others))
        links, known = blocks.reshape(2, slots[sides[0]], -1)
        shades = links / np.where(known > 0, known, np.nan)
        title = "; ".join(f"{kinds[n]} {listed(ids[n][only[n] == 0], 3)}" for n in others)
        yield (
            title or name,
            [*(kinds[side] for side in sides), ""],
            shades / (np.nan_to_num(shades).max() or 1),
            *zip(*shown, strict=True),
        )
