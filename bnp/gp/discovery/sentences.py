"""Components in plain English, with every number in the user's own units."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bnp.gp.discovery.axes import Axis, spelled
from bnp.gp.discovery.components import Kind, Part
from bnp.gp.discovery.evidence import NOISE_FLOOR

_NOTICEABLE = 1.2


@dataclass(frozen=True)
class Component:
    """One additive component of a curve.

    Attributes:
        kind: `level`, `trend`, `cycle`, `smooth`, `rough` or `noise`.
        description: One sentence.
        inputs: The names of the inputs that it depends on.
        periods: In x's units, or in days for timestamps.
        changepoints: Where it changes, in x's units or in days since the first timestamp.
        first, last: At the two ends of its (first) input: the value of a level or trend, the
            amplitude of a cycle, and otherwise the standard deviation.
        fluctuation: For a trend that is one function with its own short-term ups and downs,
            their standard deviation about a parabola; otherwise 0.
    """

    kind: Kind
    description: str
    inputs: tuple[str, ...]
    periods: tuple[float, ...]
    changepoints: tuple[float, ...]
    first: float
    last: float
    fluctuation: float


def described(part: Part, axes: tuple[Axis, ...], output: str, mean: float) -> Component:
    """Put a part into words. `output` names y, whose `mean` was taken away before fitting."""
    varying = sorted({f.base.column or 0 for f in part.factors if f.base.recipe.is_envelope})
    fluctuation = 0.0
    if part.has_mean:
        varying = part.columns
    sweeps = {column: part.sweep(column) for column in varying or [0]}
    if part.has_mean:
        profiles = {column: part.mean(at) + mean for column, at in sweeps.items()}
        sentence = _baseline(part, axes, output, profiles)
        if fluctuation := _fluctuation(part, axes):
            manner = "roughly" if part.is_rough else "smoothly"
            size = spelled(fluctuation)
            sentence += f" About that it varies {manner}, with a standard deviation of {size}."
    else:
        scale = _scale(part)
        profiles = {column: scale * part.envelope(at) for column, at in sweeps.items()}
        measure = "amplitude" if part.kind == "cycle" else "standard deviation"
        courses = [_course(part, axes, column, profile) for column, profile in profiles.items()]
        sentence = f"{_noun(part, axes)}. Its {measure} {', and '.join(courses)}."
        if (
            part.kind == "noise"
            and max(map(np.max, profiles.values())) ** 2 < 2 * NOISE_FLOOR * part.given.y.var()
        ):
            sentence = "No noise: the other components fit the data to three digits or more."
    profile = next(iter(profiles.values()))
    return Component(
        part.kind,
        sentence,
        tuple(axes[column].name for column in part.columns),
        tuple(period for _, period in part.periods),
        tuple(place for column in part.columns for place, _ in _changes(part, column)),
        float(profile[0]),
        float(profile[-1]),
        fluctuation,
    )


def _fluctuation(part: Part, axes: tuple[Axis, ...]) -> float:
    lengths = [part.parameter(factor, "lengthscale") or np.inf for factor in part.factors]
    if len(part.columns) != 1 or _changes(part, part.columns[0]):
        return 0.0
    if not part.is_rough and min(lengths) > axes[part.columns[0]].span / 5:
        return 0.0
    x = part.given.x[:, part.columns[0]]
    design = np.vander((x - x.mean()) / x.std(), 3)
    return float(np.std(part.fitted - design @ np.linalg.lstsq(design, part.fitted)[0]))


def _scale(part: Part) -> float:
    """What turns the prior SD into the size that the component turned out to have."""
    if part.kind == "noise":
        return 1.0
    mean, envelope = part.fitted, part.envelope(part.given.x)
    if part.kind == "cycle":
        clear = envelope > 0.3 * envelope.max()
        return float(np.ptp(np.quantile(mean[clear] / envelope[clear], [0.02, 0.98])) / 2)
    return float(np.sqrt(mean.var() / np.mean(envelope**2)))


def _noun(part: Part, axes: tuple[Axis, ...]) -> str:
    if part.kind == "noise":
        return "Uncorrelated noise"
    core = [factor for factor in part.factors if not factor.base.recipe.is_envelope]
    lengths: dict[int, float] = {}
    for factor in core:
        length, column = part.parameter(factor, "lengthscale"), factor.base.column or 0
        if length and not factor.base.repeats:
            lengths[column] = min(length, lengths.get(column, np.inf))
    over = " and ".join(
        f"about {axes[column].length(length)}"
        if length < axes[column].span
        else f"more than the whole range of {axes[column].name}"
        for column, length in lengths.items()
    )
    if part.kind == "cycle":
        periods = " and ".join(axes[column].length(period) for column, period in part.periods)
        noun = f"cycle with {'a period' if len(part.periods) == 1 else 'periods'} of {periods}"
        if not lengths:
            return f"A {noun}"
        return f"An approximate {noun}, whose shape changes over {over}"
    steady = [factor for factor in core if not factor.base.repeats] or core
    main = min(steady, key=lambda factor: part.parameter(factor, "lengthscale") or np.inf)
    noun = main.base.recipe.template.description or f"a function of the kind {main.base.name}"
    return noun[0].upper() + noun[1:] + (f", which varies over {over}" if over else "")


def _changes(part: Part, column: int) -> list[tuple[float, float]]:
    """The location and width of each changepoint on one input, in order."""
    gates = [f for f in part.factors if f.base.recipe.role == "gate" and f.base.column == column]
    return sorted(
        (part.parameter(gate, "location") or 0.0, part.parameter(gate, "width") or 0.0)
        for gate in gates
    )


def _stretches(part: Part, column: int, profile: np.ndarray) -> list[np.ndarray]:
    """The profile between changepoints, leaving out the changes themselves where it can."""
    grid = part.sweep(column)[:, column]
    stretches = []
    for (start, rise), (stop, fall) in pairwise(
        [(-np.inf, 0), *_changes(part, column), (np.inf, 0)]
    ):
        clear = (grid > start + 6 * rise) & (grid < stop - 6 * fall)
        middle = np.abs(grid - (max(start, grid[0]) + min(stop, grid[-1])) / 2).argmin()
        stretches.append(profile[clear] if clear.any() else profile[middle, None])
    return stretches


def _in_turn(part: Part, axis: Axis, column: int, phrases: list[str]) -> str:
    places = [axis.place(place) for place, _ in _changes(part, column)]
    until = [f"{phrase} until {place}" for phrase, place in zip(phrases, places, strict=False)]
    return ", then ".join([*until, phrases[-1]])


def _course(part: Part, axes: tuple[Axis, ...], column: int, profile: np.ndarray) -> str:
    """How a size, which is never negative, goes along one input."""

    def phrase(sizes: np.ndarray) -> str:
        first, last, least = (
            spelled(v, max(v, profile.max() / 30)) for v in (sizes[0], sizes[-1], sizes.min())
        )
        if sizes.max() < 0.01 * profile.max() and part.kind != "noise":
            return "is near 0"
        if sizes.max() < _NOTICEABLE * sizes.min():
            return f"is {spelled(sizes.mean())}"
        if _NOTICEABLE * sizes.min() + 0.1 * sizes.max() < min(sizes[0], sizes[-1]):
            return f"shrinks from {first} to {least} and grows again to {last}"
        bend = np.abs(sizes - np.linspace(sizes[0], sizes[-1], len(sizes))).max()
        manner = " linearly" * bool(bend < 0.03 * np.ptp(sizes))
        return f"{'grows' if sizes[-1] > sizes[0] else 'shrinks'}{manner} from {first} to {last}"

    course = _in_turn(
        part, axes[column], column, list(map(phrase, _stretches(part, column, profile)))
    )
    along = len(axes) > 1 and np.ptp(profile) > 0 and not _changes(part, column)
    return course + f" along {axes[column].name}" * bool(along)


def _baseline(
    part: Part, axes: tuple[Axis, ...], output: str, profiles: dict[int, np.ndarray]
) -> str:
    if part.kind == "level":
        return f"A constant level of {spelled(profiles[0][0], part.given.y.std())}."
    size = max(np.ptp(profile) for profile in profiles.values())

    def phrase(values: np.ndarray, axis: Axis) -> str:
        first, last = spelled(values[0], size), spelled(values[-1], size)
        if np.ptp(values) <= 0.02 * size:
            return f"stays at {spelled(values.mean(), size)}"
        high, low = values.max(), values.min()
        if high - max(values[0], values[-1]) > 0.15 * (high - low):
            return f"rises from {first} to {spelled(high, size)} and falls to {last}"
        if min(values[0], values[-1]) - low > 0.15 * (high - low):
            return f"falls from {first} to {spelled(low, size)} and rises to {last}"
        return f"{'rises' if values[-1] > values[0] else 'falls'} from {first} to {last}"

    courses = [
        _in_turn(part, axes[c], c, [phrase(v, axes[c]) for v in _stretches(part, c, profile)])
        + f" along {axes[c].name}" * (len(axes) > 1)
        for c, profile in profiles.items()
    ]
    (column, profile), *others = profiles.items()
    noun, rate = "A trend", ", each with the other inputs at their medians" * bool(others)
    if any(_changes(part, column) for column in profiles):
        noun = "A baseline that changes"
    elif not others and " and " not in phrase(profile, axes[column]):
        straight = np.abs(np.diff(profile, 2)).max() * len(profile) ** 2 <= 1e-3 * size
        shape = "linear" if straight else "uneven" if part.is_rough else "curved"
        noun = f"A {'rising' if profile[-1] > profile[0] else 'falling'}, {shape} trend"
        unit, length = axes[column].unit(axes[column].span / 3)
        slope = abs(profile[-1] - profile[0]) / axes[column].span * length
        rate = f", by {spelled(slope)} per {unit}" + " on average" * (not straight)
    return f"{noun}: {output} {', and '.join(courses)}{rate}."
