"""Draw a parsed display. Each `draw_` function fills one axes, so that studies can arrange them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from bnp.animation import Animation, moving_dots
from bnp.style import GREY, INK, PALETTE, new_mosaic
from perception.motion.scene import on_circle, relative_intervals

if TYPE_CHECKING:
    from perception.motion.result import Motion

_MOST_NAMED, _MOST_ARROWS, _MOST_TRACED = 24, 40, 12
_TEXT: dict[str, Any] = {"parse_math": False, "fontsize": 8}


def node_colour(node: int) -> str:
    """The root is black."""
    return PALETTE[(node - 1) % len(PALETTE)] if node > 0 else INK


def dot_colours(found: "Motion") -> list[str]:
    """The colour of each dot's last node."""
    return [node_colour(path[-1]) if path else GREY for path in found.paths]


def draw_stimulus(ax: Axes, found: "Motion") -> None:
    """Each dot's trajectory, with a mark where it starts."""
    places = _in_plane(found, found.tree["stimulus"]["position"].to_numpy())
    moving = ~np.isnan(found.components["velocity"].to_numpy()[..., :1])
    steps = np.stack([places[:-1], places[1:], np.nan * places[1:]], axis=1)
    lines = np.where(moving[:, None], steps, np.nan).reshape(-1, *places.shape[1:])
    few = len(found.names) <= _MOST_NAMED
    for dot, (name, colour) in enumerate(zip(found.names, dot_colours(found), strict=True)):
        start = places[np.isnan(places[:, dot, 0]).argmin(), dot]
        ax.plot(*lines[:, dot].T, color=colour, linewidth=1 if few else 0.4, alpha=0.7)
        ax.plot(*start, "o", color=colour, markersize=5 if few else 2)
        if len(found.names) <= 8:
            ax.annotate(name[:12], start, (-5, 4), textcoords="offset points", ha="right", **_TEXT)
    _square(ax)


def draw_vectors(ax: Axes, found: "Motion", frame: int | None = None) -> None:
    """Each dot's components in one frame, head to tail. By default it is a frame with many dots,
    in which there is much motion below the root."""
    means, sds, nodes = (found.components[name].to_numpy() for name in ("mean", "sd", "node"))
    if frame is None:
        seen = (~np.isnan(sds[..., 0])).sum(axis=1)
        below = np.nansum(means[:, :, 1:] ** 2, axis=(1, 2, 3))
        frame = int(np.argmax(np.where(seen >= 0.8 * seen.max(), below, -1)))
    dots = np.flatnonzero(~np.isnan(sds[frame, :, 0]))
    dots = dots[np.unique(np.linspace(0, len(dots) - 1, _MOST_ARROWS).astype(int))]
    positions = found.tree["stimulus"]["position"].to_numpy()[frame]
    places = _in_plane(found, positions)[dots]
    arrows = _arrows(found, positions[dots], means[frame, dots])
    # Arrows are enlarged or shrunk to suit the spacing of the dots.
    room = np.ptp(places, axis=0).max() / np.sqrt(len(dots))
    longest = np.linalg.norm(arrows, axis=-1).sum(axis=1).max()
    scale = float(f"{room / longest:.1g}") if room * longest > 0 else 1.0
    tips = places[:, None] + scale * np.cumsum(arrows, axis=1)
    used = nodes[dots] >= 0
    colours = [node_colour(node) for node in nodes[dots][used]]
    ax.quiver(
        *(tips - scale * arrows)[used].T,
        *arrows[used].T,
        color=colours,
        angles="xy",
        scale_units="xy",
        scale=1 / scale,
        width=0.008 if len(dots) < 15 else 0.004,
        zorder=3,
    )
    widths = 2 * scale * sds[frame, dots][used]
    style: dict[str, Any] = {"facecolors": "none", "edgecolors": colours, "alpha": 0.25}
    ax.add_collection(
        EllipseCollection(
            widths,
            widths,
            0,
            units="xy",
            offsets=tips[used],
            offset_transform=ax.transData,
            **style,
        )
    )
    ax.update_datalim(np.vstack([tips[used] + side * widths[:, None] / 2 for side in (1, -1)]))
    ax.plot(*places.T, "o", color=GREY, markersize=5 if len(dots) < 15 else 2)
    time = found.components["frame"][frame].item()
    ax.set_xlabel(f"Frame {time:g}" + f", arrows × {scale:g}" * (scale != 1))
    _square(ax)


def draw_tree(ax: Axes, found: "Motion") -> None:
    """The most probable tree, with each dot hanging from its last node."""
    paths, floor = found.paths, -max(map(len, found.paths))
    order = sorted((dot for dot, path in enumerate(paths) if path), key=paths.__getitem__)
    members: dict[tuple[int, ...], list[int]] = {}
    for place, dot in enumerate(order):
        for level in range(len(paths[dot])):
            members.setdefault(tuple(paths[dot][: level + 1]), []).append(place)
    at = {path: (float(np.mean(places)), 1 - len(path)) for path, places in members.items()}
    for place, dot in enumerate(order):
        ax.plot(*zip(at[tuple(paths[dot])], (place, floor), strict=True), color="#c9ced6", lw=0.6)
    few = len(at) <= 14
    for path, spot in at.items():
        colour = node_colour(path[-1])
        if len(path) > 1:
            ax.plot(*zip(at[path[:-1]], spot, strict=True), color=colour, linewidth=1.5)
        ax.plot(*spot, "o", color=colour, markersize=13 if few else 4, zorder=3)
        if few:
            ax.text(*spot, str(path[-1]), color="white", ha="center", va="center_baseline", **_TEXT)
    colours, named = np.array(dot_colours(found))[order], len(order) <= _MOST_NAMED
    ax.scatter(range(len(order)), [floor] * len(order), 16 if named else 3, colours, zorder=3)
    labels = [name[:14] for name in found.names[order]] * named
    ax.set_xticks(range(len(labels)), labels, rotation=90 * (len("".join(labels)) > 22), **_TEXT)
    ax.set(yticks=[], xlim=(-0.7, len(order) - 0.3), ylim=(floor - 0.1, 0.3))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def draw_percept(ax: Axes, found: "Motion") -> None:
    """The path that each node's motion traces alone. Along one axis, it is drawn against time."""
    nodes, times = found.components["node"].to_numpy(), found.tree["stimulus"]["frame"].to_numpy()
    sizes = np.bincount(nodes[nodes >= 0])
    for node in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_TRACED]):
        trace = _trace(found, node)
        points = trace.T[_shown_axes(found)] if trace.shape[1] > 1 else (times, trace[:, 0])
        ax.plot(
            *points, color=node_colour(node), label=f"Node {node}", marker="o", markevery=[-1], ms=3
        )
    ax.legend(frameon=False, fontsize=8, ncols=1 + (len(sizes) > 6))
    if trace.shape[1] > 1:
        _square(ax)
    else:
        ax.set(xlabel="Frame", ylabel="Displacement")


def motion_figure(found: "Motion") -> Figure:
    """Stimulus, vectors and tree, above the nodes' paths and the posterior."""
    figure, axes = new_mosaic("abc;dde", 6.6)
    drawings = {
        "a": (draw_stimulus, "Stimulus"),
        "b": (draw_vectors, "Vector analysis"),
        "c": (draw_tree, "Motion tree"),
        "d": (draw_percept, "Each node's motion alone"),
        "e": (_draw_sharing, "Shared nodes"),
    }
    for letter, (draw, title) in drawings.items():
        draw(axes[letter], found)
        axes[letter].set_title(title)
    return figure


def motion_animation(found: "Motion") -> Animation:
    """The stimulus, and the motion that is left without the root's."""
    positions = found.tree["stimulus"]["position"].to_numpy()
    displays = [_in_plane(found, p) for p in (positions, positions - _trace(found, 0)[:, None])]
    caption = "Left: the stimulus. Right: the dots, coloured by node, less the root's motion."
    return Animation("The display", caption, moving_dots(displays, [None, dot_colours(found)]))


def _draw_sharing(ax: Axes, found: "Motion") -> None:
    order = sorted(range(len(found.paths)), key=found.paths.__getitem__)
    sharing = found.sharing()
    expected = sharing.sum("level").to_numpy()[np.ix_(order, order)]
    image = ax.imshow(expected, "Blues", vmin=0, vmax=sharing.sizes["level"], interpolation="none")
    labels = [name[:14] for name in found.names[order]] * (len(order) <= 16)
    ax.set_yticks(range(len(labels)), labels, **_TEXT)
    ax.set(xticks=[], xlabel="Dots, in the tree's order")
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1)), ticks=range(7))


def _trace(found: "Motion", node: int) -> np.ndarray:
    """A node's mean motion over its dots, summed over time."""
    dots, (level, *_) = np.nonzero(found.components["node"].to_numpy() == node)
    own = found.components["mean"].to_numpy()[:, dots, level]
    velocity = np.nansum(own, axis=1) / np.maximum((~np.isnan(own)).sum(axis=1), 1)
    intervals = relative_intervals(found.tree["stimulus"]["frame"].to_numpy())
    return np.pad(np.cumsum(velocity * intervals[:, None], axis=0), [(1, 0), (0, 0)])


def _in_plane(found: "Motion", positions: np.ndarray) -> np.ndarray:
    """Two axes for any display: a circle's plane, or for a line, one row for each dot."""
    if period := found.findings["settings"]["period"]:
        return on_circle(positions, period)
    if positions.shape[-1] > 1:
        return positions[..., _shown_axes(found)]
    whole = found.tree["stimulus"]["position"].to_numpy()
    rows = np.linspace(0, np.nanmin(whole) - np.nanmax(whole), positions.shape[-2])[:, None] / 2
    return np.concatenate([positions, rows + 0 * positions], axis=-1)


def _arrows(found: "Motion", positions: np.ndarray, means: np.ndarray) -> np.ndarray:
    if period := found.findings["settings"]["period"]:
        tangents = on_circle(positions + period / 4, period) * 2 * np.pi / period
        return means * tangents[:, None]
    return np.pad(means, [(0, 0), (0, 0), (0, 1)])[..., _shown_axes(found)]


def _shown_axes(found: "Motion") -> np.ndarray:
    """Of three axes, the two along which positions vary most."""
    spreads = np.nanvar(found.tree["stimulus"]["position"].to_numpy(), axis=(0, 1))
    return np.delete(np.arange(3), spreads.argmin() if len(spreads) == 3 else 2)


def _square(ax: Axes) -> None:
    ax.set_aspect("equal", "datalim")
    ax.margins(0.12)
    ax.autoscale_view()
    ax.locator_params(nbins=4)
    ax.tick_params(labelsize=8)
