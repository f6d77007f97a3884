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
            amplitude of a cycle (half of peak to trough), and otherwise the standard deviation.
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
    fluctuation = 0.0
    if part.has_mean:
        profiles = {column: part.mean(part.sweep(column)) + mean for column in part.columns or [0]}
        sentence = _baseline(part, axes, output, profiles)
        if fluctuation := _fluctuation(part, axes):
            manner = "roughly" if part.is_rough else "smoothly"
            size = spelled(fluctuation)
            sentence += f" About that it varies {manner}, with a standard deviation of {size}."
    else:
        varying = sorted({f.base.column or 0 for f in part.factors if f.base.recipe.is_envelope})
        profiles = {column: _sizes(part, column) for column in varying or [0]}
        measure = "amplitude" if part.kind == "cycle" else "standard deviation"
        courses = [_course(part, axes, column, profile) for column, profile in profiles.items()]
        sentence = f"{_noun(part, axes)}. Its {measure} {', and '.join(courses)}."
        largest = max(map(np.max, profiles.values()))
        if part.kind == "noise" and largest**2 < 2 * NOISE_FLOOR * part.given.y.var():
            sentence = "No noise: the other components fit the data to three digits or more."
    profile = next(iter(profiles.values()))
    return Component(
        part.kind,
        sentence,
        tuple(axes[column].name for column in part.columns),
        (*part.waves, *(period for _, period in part.periods)),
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


def _sizes(part: Part, column: int) -> np.ndarray:
    """Its size along a sweep: the prior's envelope, scaled to the fit between changepoints."""
    sweep, x = part.sweep(column), part.given.x
    if part.kind == "noise":
        return part.envelope(sweep)
    if part.is_irregular:
        return np.full(len(sweep), part.fitted.std())
    places = [place for place, _ in _changes(part, column)]
    envelope, sizes = part.envelope(x), part.envelope(sweep)
    for stretch in range(len(places) + 1):
        inside = np.searchsorted(places, x[:, column]) == stretch
        inside = inside if inside.sum() > 2 else np.ones(len(x), bool)
        mean, prior = part.fitted[inside], envelope[inside] + 1e-9 * envelope.max()
        clear = prior > 0.3 * np.quantile(prior, 0.9)
        swing = np.ptp(mean[clear] / prior[clear]) / 2
        scale = swing if part.kind == "cycle" else np.sqrt(mean.var() / np.mean(prior**2))
        sizes[np.searchsorted(places, sweep[:, column]) == stretch] *= scale
    return sizes


def _noun(part: Part, axes: tuple[Axis, ...]) -> str:
    if part.kind == "noise":
        return "Uncorrelated noise"
    core = [factor for factor in part.main_factors if not factor.base.recipe.is_envelope]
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
        if part.waves:
            waves = " and ".join(map(axes[part.periods[0][0]].length, part.waves))
            noun += f" (made of waves of {waves})"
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
    """A phrase for each stretch. A change between two that read the same is passed over."""
    places = [axis.place(place) for place, _ in _changes(part, column)]
    changes = zip(pairwise(phrases), places, strict=True)
    until = [f"{before} until {place}" for (before, after), place in changes if before != after]
    return ", then ".join([*until, phrases[-1]])


def _is_straight(values: np.ndarray, tolerance: float) -> bool:
    bend = np.abs(values - np.linspace(values[0], values[-1], len(values))).max()
    return bool(bend <= tolerance * np.ptp(values))


def _course(part: Part, axes: tuple[Axis, ...], column: int, profile: np.ndarray) -> str:
    """How a size, which is never negative, goes along one input."""

    def phrase(sizes: np.ndarray) -> str:
        first, last, least = (
            spelled(v, max(v, profile.max() / 30)) for v in (sizes[0], sizes[-1], sizes.min())
        )
        if sizes.max() < 0.05 * profile.max() and part.kind != "noise":
            return "is near 0"
        if sizes.max() < _NOTICEABLE * sizes.min():
            return f"is {spelled(sizes.mean())}"
        if _NOTICEABLE * sizes.min() + 0.1 * sizes.max() < min(sizes[0], sizes[-1]):
            return f"shrinks from {first} to {least} and grows again to {last}"
        manner = " linearly" * _is_straight(sizes, 0.03)
        return f"{'grows' if sizes[-1] > sizes[0] else 'shrinks'}{manner} from {first} to {last}"

    stretches = _stretches(part, column, profile)
    every = np.concatenate(stretches)
    steady = every.max() < _NOTICEABLE * every.min()
    course = (
        phrase(every) if steady else _in_turn(part, axes[column], column, [*map(phrase, stretches)])
    )
    along = len(axes) > 1 and np.ptp(profile) > 0 and not _changes(part, column)
    return course + f" along {axes[column].name}" * bool(along)


def _baseline(
    part: Part, axes: tuple[Axis, ...], output: str, profiles: dict[int, np.ndarray]
) -> str:
    if part.kind == "level":
        return f"A constant level of {spelled(profiles[0][0], part.given.y.std())}."

    def phrase(values: np.ndarray, profile: np.ndarray) -> str:
        size = max(np.ptp(profile), 1e-3 * part.given.y.std())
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
        _in_turn(part, axes[c], c, [phrase(v, profile) for v in _stretches(part, c, profile)])
        + f" along {axes[c].name}" * (len(axes) > 1)
        for c, profile in profiles.items()
    ]
    (column, profile), *others = profiles.items()
    noun, rate = "A trend", ", each with the other inputs at their medians" * bool(others)
    if any(_changes(part, column) for column in profiles):
        noun = "A baseline that changes"
    elif not others and " and " not in phrase(profile, profile):
        straight = _is_straight(profile, 0.005)
        shape = "linear" if straight else "uneven" if part.is_rough else "curved"
        noun = f"A {'rising' if profile[-1] > profile[0] else 'falling'}, {shape} trend"
        unit, length = axes[column].unit(axes[column].span / 3)
        slope = abs(profile[-1] - profile[0]) / axes[column].span * length
        rate = f", by {spelled(slope)} per {unit}" + " on average" * (not straight)
    return f"{noun}: {output} {', and '.join(courses)}{rate}."
