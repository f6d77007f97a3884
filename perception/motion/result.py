"""What `discover` found in a display of moving dots."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError
from bnp.found import Found
from bnp.partitions.trees import Tree, parse_tree, tree_text
from bnp.settings import Configurable
from perception.motion.analysis import VectorAnalysis
from perception.motion.posterior import Posterior
from perception.motion.search import TIE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bnp.animation import Animation

_MOST_LISTED, _MOST_DESCRIBED = 10, 20


class Motion(Found):
    """A posterior over motion trees, and the decomposition under the most probable one."""

    kind = "motion"
    caption = (
        "Above: the dots' trajectories; each dot's velocity in one frame as the sum of its nodes' "
        "motions, drawn head to tail with a ring at one standard deviation; and the most probable "
        "tree. Below: the path that each node's motion traces alone, and how many nodes two dots "
        "share, on average over the posterior."
    )

    @property
    def names(self) -> np.ndarray:
        """The dots' labels, in the order of every other result."""
        return self.tree["rows"]["names"].to_numpy()

    @property
    def paths(self) -> list[list[int]]:
        """Each dot's nodes in the most probable tree, root first."""
        return self.findings["paths"]

    @property
    def structure(self) -> str:
        """That tree as text, such as "0 0.1 0"."""
        return self.findings["structure"]

    @property
    def components(self) -> xr.Dataset:
        """By frame, dot and level: the `mean` and `sd` of the motion of that level's `node`."""
        return self.tree["components"].to_dataset()

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: `paths`, `weight` and `log_joint`."""
        return self.tree["posterior"].to_dataset()

    @property
    def trees(self) -> pd.DataFrame:
        """The leading trees: `structure`, `probability` and `log_joint`."""
        return pd.DataFrame(self.findings["trees"])

    def probability(self, tree: Tree) -> float:
        """A tree's posterior probability, or its share of the draws."""
        wanted, draws = parse_tree(tree), self.posterior["paths"].to_numpy()
        if len(wanted) != len(self.names):
            raise InputError(f"The tree has {len(wanted)} paths for {len(self.names)} dots.")
        if (wanted[:, 0] > 0).any():
            raise InputError("Every path of the tree must start at the same root.")
        if (spare := draws.shape[-1] - wanted.shape[1]) < 0:
            return 0.0
        same = (draws == np.pad(wanted, [(0, 0), (0, spare)], constant_values=-1)).all(axis=(2, 3))
        return float(self.posterior["weight"].to_numpy()[same].sum())

    def sharing(self) -> xr.DataArray:
        """The probability that two dots use one node at each level."""
        draws, weights = (self.posterior[name].to_numpy() for name in ("paths", "weight"))
        distinct, _, shares = _distinct(draws, weights)
        total = np.zeros((len(self.names), *distinct.shape[1:]))
        for paths, share in zip(distinct, shares, strict=True):
            total += share * ((paths[:, None] == paths) & (paths >= 0))
        levels = np.arange(total.shape[-1])
        return xr.DataArray(total, {"dot": self.names, "other": self.names, "level": levels})

    def table(self) -> pd.DataFrame:
        """A row for each frame, dot and node: `vx`, `vy` and their `sd`."""
        parts = self.components
        nodes, sd = parts["node"].to_numpy(), parts["sd"].to_numpy()
        frame, dot, level = at = np.nonzero(~np.isnan(sd) & (nodes >= 0))
        means = parts["mean"].to_numpy()[at].T
        frames = parts["frame"].to_numpy()
        return pd.DataFrame(
            {
                "frame": (frames if (frames % 1).any() else frames.astype(int))[frame],
                "dot": self.names[dot],
                "level": level,
                "node": nodes[dot, level],
                **{
                    f"v{axis}": mean for axis, mean in zip(parts["axis"].values, means, strict=True)
                },
                "sd": sd[at],
            }
        )

    def plot(self) -> "Figure":
        from perception.motion.figures import motion_figure

        return motion_figure(self)

    def animate(self) -> "Animation":
        """The stimulus, beside the same dots with the root's motion taken out."""
        from perception.motion.figures import motion_animation

        return motion_animation(self)

    def to_tree(self) -> xr.DataTree:
        tree = super().to_tree()
        tree["animations/1"] = self.animate().group()
        return tree


def motion_of(
    analysis: VectorAnalysis, posterior: Posterior, method: str, settings: Configurable, seed: int
) -> Motion:
    """Summarise a posterior."""
    scene, best, draws = analysis.scene, *map(analysis.paths, posterior[:2])
    parts, by_draw = analysis.decompose(best), ("chain", "draw")
    groups = {
        "rows": xr.Dataset({"names": ("row", scene.names)}),
        "stimulus": xr.Dataset(
            {"position": (("frame", "dot", "axis"), scene.positions)},
            {"frame": scene.frames, "dot": scene.names, "axis": parts["axis"]},
        ),
        "components": parts,
        "posterior": xr.Dataset(
            {
                "paths": ((*by_draw, "dot", "level"), draws),
                "weight": (by_draw, posterior.weights),
                "log_joint": (by_draw, posterior.log_joint),
            }
        ),
    }
    score = analysis.scores(posterior.best[None]).sum()
    leading = _leading(best, score, draws, posterior)
    variance, lengthscale, noise = analysis.constants
    notes = [
        _certainty(leading, method, posterior.weights.size),
        f"The field's variance is {variance:.3g}, its length scale {lengthscale:.3g}, and the "
        f"noise variance {noise:.3g}.",
        *scene.notes,
    ]
    if len(unseen := np.delete(scene.names, analysis.dots)):
        notes.append(f"No path is given for {_listed(unseen)}: never in two frames running.")
    nodes, levels = best.max() + 1, (best >= 0).sum(axis=1).max()
    return Motion.of(
        groups,
        settings,
        seed,
        posterior.doubts,
        notes,
        headline=(
            f"{_counted(nodes, 'motion')} on {_counted(levels, 'level')}, in "
            f"{_counted(len(scene.names), 'dot')} over {len(scene.frames):,} frames"
        ),
        sentences=_sentences(parts),
        structure=tree_text(best),
        paths=[path[path >= 0].tolist() for path in best],
        probability=leading[0]["probability"],
        trees=leading,
        constants=dict(
            zip(analysis.constants._fields, map(float, analysis.constants), strict=True)
        ),
        method=method,
    )


def _distinct(draws: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each tree once, with its first position among the draws and its total weight."""
    flat = draws.reshape(-1, *draws.shape[2:])
    _, first, which = np.unique(
        [paths.tobytes() + b"." for paths in flat], return_index=True, return_inverse=True
    )
    return flat[first], first, np.bincount(which, weights.ravel())


def _leading(
    best: np.ndarray, score: float, draws: np.ndarray, posterior: Posterior
) -> list[dict[str, Any]]:
    distinct, first, shares = _distinct(draws, posterior.weights)
    scores, is_best = posterior.log_joint.ravel()[first], (distinct == best).all(axis=(1, 2))
    others = [i for i in np.argsort(-scores, kind="stable")[:_MOST_LISTED] if not is_best[i]]
    rows = [
        (best, shares[is_best].sum(), score),
        *((distinct[i], shares[i], scores[i]) for i in others),
    ]
    return [
        {"structure": tree_text(paths), "probability": float(share), "log_joint": float(joint)}
        for paths, share, joint in rows[:_MOST_LISTED]
    ]


def _certainty(leading: list[dict[str, Any]], method: str, draws: int) -> str:
    share = leading[0]["probability"]
    text = f"This tree has probability {share:.2g}, by exact enumeration"
    if method != "exact":
        text = f"This tree is in {round(share * draws):,} of {draws:,} draws"
    tied = [row for row in leading[1:] if row["log_joint"] > leading[0]["log_joint"] - TIE]
    return f"{text}." + f" It ties with {_counted(len(tied), 'other')}." * bool(tied)


def _sentences(parts: xr.Dataset) -> list[str]:
    nodes, means, names = (parts[name].to_numpy() for name in ("node", "mean", "dot"))
    sizes = np.bincount(nodes[nodes >= 0])
    sentences = []
    for node in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_DESCRIBED]):
        dots, (level, *_) = np.nonzero(nodes == node)
        own = means[:, dots, level].reshape(-1, means.shape[-1])
        own = own[~np.isnan(own[:, 0])]
        speed = np.sqrt(np.mean(np.sum(own**2, axis=1)))
        # Rounded on the scale of the speed, so that nearly nothing reads as 0.
        digits = 2 - int(np.floor(np.log10(speed or 1)))
        drift = ", ".join(f"{round(value, digits) + 0.0:g}" for value in own.mean(axis=0))
        place = f"under node {nodes[dots[0], level - 1]}" if level else "the root"
        sentences.append(
            f"Node {node}, {place}: {_listed(names[dots])}. Mean velocity ({drift}) a frame; "
            f"RMS speed {speed:.3g}."
        )
    rest = len(sizes) - len(sentences)
    return sentences + [f"{_counted(rest, 'more node')} with fewer dots."] * bool(rest)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def _listed(names: np.ndarray) -> str:
    more = f" and {len(names) - 8:,} more" * (len(names) > 8)
    return f"dot{'s' * (len(names) > 1)} {', '.join(names[:8])}{more}"
