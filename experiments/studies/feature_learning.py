"""Parts that always go together are learned as wholes, and parts that vary freely as parts."""

import itertools
from typing import ClassVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bnp.settings import setting
from bnp.study import Effect, Panel, Study
from bnp.style import BLUE, ORANGE, new_figure, new_mosaic
from perception.object_features import learn_features

_PLAN = np.array(
    [
        list(row)
        for row in (
            "1...##..44",
            "1111##444.",
            ".1..##..4.",
            "22..##...5",
            ".222##5555",
            "..2.##.5..",
            ".3..##.6.6",
            "3333##6666",
            "3...##....",
        )
    ]
)
BASE, PARTS = np.isin(_PLAN, "#"), np.array([np.isin(_PLAN, part) for part in "123456"])
# Each part is in two of the four, so the two training sets show every part equally often.
SEEN = ((0, 1, 3), (0, 2, 4), (1, 4, 5), (2, 3, 5))
UNSEEN = tuple(tuple(sorted({*range(6)} - {*parts})) for parts in SEEN)
TRAINING = {
    "correlated": SEEN * 4,
    "independent": tuple(c for c in itertools.combinations(range(6), 3) if c not in UNSEEN),
}
_TESTS = ("seen", "unseen combination", "displaced parts")
_MODEL = "IBP with a noisy-OR"


def objects(combinations: tuple[tuple[int, ...], ...]) -> np.ndarray:
    """Images (object, row, column) of the base with some parts."""
    return BASE | PARTS[np.array(combinations)].any(axis=1)


class FeatureLearning(Study):
    """One observer after each of two training sets that have the same parts."""

    concentration: float = setting(0.8, "the IBP's α", gt=0, le=10)
    leak: float = setting(0.05, "the chance that a pixel is on with no feature", gt=0, lt=1)
    efficacy: float = setting(0.99, "the chance that a feature turns a pixel on", gt=0, lt=1)
    density: float = setting(0.4, "the prior share of pixels in a feature", gt=0, lt=1)

    title: ClassVar[str] = "Feature learning: wholes or parts?"
    question: ClassVar[str] = (
        "People study sixteen objects, each a base with three of six parts. One group sees four "
        "combinations four times each, and the other sixteen different ones. Shown a new "
        "combination of the same parts, the second group accepts it more readily as one of the "
        "set. Did they learn different features from the same pixels?"
    )
    account: ClassVar[str] = (
        "The observer explains each image as an overlay of features, without knowing how many "
        "there are or what they look like. An Indian buffet process makes it prefer few. Four "
        "wholes are the cheapest account of four repeated objects, and six parts of sixteen "
        "different ones. Only parts can be put together anew. This needs a prior that allows "
        "large features: with a density of 0.1, the observer learns parts from both sets."
    )
    original: ClassVar[str] = (
        "The model and the design, as the authors describe them in a later chapter. The "
        "parameters are the starting values of their 2010 paper; those of 2011, and people's "
        "ratings, are not available to us, so only directions are compared."
    )
    reconstruction: ClassVar[str] = (
        "The images, the choice of combinations, the displaced parts, holding the parameters "
        "fixed, and the log predictive probability as the measure of acceptance."
    )
    citation: ClassVar[str] = "Austerweil & Griffiths (2011)."

    def run(self, seed: int) -> xr.DataTree:
        tests = np.array([objects(SEEN), objects(UNSEEN), np.roll(objects(UNSEEN), 1, axis=1)])
        pixels = ("row", "column")
        groups = {"tests": xr.Dataset({"images": (("test", "object", *pixels), tests)})}
        for name, combinations in TRAINING.items():
            learned = learn_features(objects(combinations), seed=seed, **self.settings())
            scores = learned.log_probability(np.concatenate(tests)).reshape(len(tests), -1)
            groups[name] = xr.Dataset(
                {
                    "training": (("image", *pixels), objects(combinations)),
                    "features": (("feature", *pixels), learned.images),
                    "log_probability": (("test", "object"), scores),
                },
                {"test": list(_TESTS)},
            )
        return xr.DataTree.from_dict(groups)

    def effects(self, results: xr.DataTree) -> list[Effect]:
        rows = []
        for name, unit, targets in (
            ("correlated", "wholes", objects(SEEN)),
            ("independent", "parts", PARTS),
        ):
            features = results[name]["features"].values > 0.5
            # The base is in every object, so any feature may carry it.
            same = ((features[:, None] == targets) | BASE).all(axis=(2, 3))
            found, others = same.any(axis=0).sum(), (features & ~BASE).any(axis=(1, 2)).sum()
            claim = (
                f"From {name} parts, people learn {unit}. How many of the {len(targets)} are "
                "features, pixel for pixel outside the base."
            )
            holds = bool(found == others == len(targets))
            note = f"It learns {len(features)} features."
            rows.append(Effect(unit, claim, _MODEL, float(found), holds, reason=note))

        correlated, independent = (results[name]["log_probability"].values for name in TRAINING)
        for name, claim, gains in (
            (
                "generalisation",
                "Unseen combinations are accepted more after independent than correlated parts.",
                independent[1] - correlated[1],
            ),
            (
                "only-known-parts",
                "After independent parts, new combinations are accepted more than displaced parts.",
                independent[1] - independent[2],
            ),
        ):
            gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(len(gains))
            # A nat or less is within the error of the sampling.
            holds = bool(gain > max(2 * error, 1))
            claim += " The gain in log probability."
            rows.append(Effect(name, claim, _MODEL, gain, holds, error))
        return rows

    def panels(self, results: xr.DataTree) -> list[Panel]:
        return [_features_panel(results), _tests_panel(results)]


def _show(ax: Axes, images: np.ndarray, across: int, title: str, colours: str = "Greys") -> None:
    """Images in rows of `across`, with gaps between."""
    spare = max(-len(images) % across, across * (not len(images)))
    framed = np.pad(images.astype(float), ((0, spare), (1, 1), (1, 1)), constant_values=np.nan)
    sheet = np.vstack([np.hstack(row) for row in framed.reshape(-1, across, *framed.shape[1:])])
    ax.imshow(sheet, colours, vmin=-0.1, vmax=1.1)
    ax.set_title(title, fontsize=10)
    ax.set(anchor="N")
    ax.set_axis_off()


def _features_panel(results: xr.DataTree) -> Panel:
    figure, axes = new_figure(2, 2, 3.6, width_ratios=(2, 1))
    for (shown, learned), name in zip(axes, TRAINING, strict=True):
        _show(shown, results[name]["training"].values, 8, f"Training: {name} parts")
        _show(learned, results[name]["features"].values, 4, "Features learned", "Blues")
    caption = (
        "Each part appears in half the objects of either set. Shading on the right is the "
        "posterior probability that a feature covers a pixel."
    )
    return Panel("What is seen, and what is learned", caption, figure)


def _tests_panel(results: xr.DataTree) -> Panel:
    figure, axes = new_mosaic("ad;bd;cd", 3.3, width_ratios=(2, 3))
    for letter, images, title in zip("abc", results["tests/images"].values, _TESTS, strict=True):
        _show(axes[letter], images, 4, title)
    for offset, name, colour in zip((-0.2, 0.2), TRAINING, (ORANGE, BLUE), strict=True):
        surprise = -results[name]["log_probability"].mean("object")
        axes["d"].bar(np.arange(3) + offset, surprise, 0.38, color=colour, label=f"after {name}")
    axes["d"].set_xticks(range(3), _TESTS)
    axes["d"].set_ylabel("surprise, −log p")
    axes["d"].legend(frameon=False)
    caption = (
        "The test objects, and how surprising each kind is. Lower means more readily accepted."
    )
    return Panel("Generalisation to new objects", caption, figure)
