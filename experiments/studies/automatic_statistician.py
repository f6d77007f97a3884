"""A search over kernels reads a time series as a person would."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bnp
from bnp.gp.discovery.result import Discovery
from bnp.io.results import from_frame, to_frame
from bnp.runtime import seed_for
from bnp.settings import setting
from bnp.study import Effect, Panel, Study

PAPER_BASES = ("white", "constant", "linear", "rbf", "cycle")
_GROWS = 1.2


def generated_series(years: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Monthly values with the four components of the lecture's example, at its sizes."""
    x = 1949 + (np.arange(12 * years) + 0.5) / 12
    progress = (x - x[0]) / np.ptp(x)
    harmonics = np.arange(1, 4)[:, None]
    season = np.sum(np.cos(2 * np.pi * (harmonics * x + rng.uniform(size=(3, 1)))) / harmonics, 0)
    variances, directions = np.linalg.eigh(np.exp(-0.5 * ((x[:, None] - x) / 0.7) ** 2))
    smooth = directions @ (np.sqrt(variances.clip(0)) * rng.normal(size=len(x)))
    size = 1 + 4 * progress
    noise = 1.8 * size * rng.normal(size=len(x))
    return x, 110 + 370 * progress + 14 * size * season + 12 * smooth + noise


class AutomaticStatistician(Study):
    """The components that a search finds in monthly totals of passengers."""

    years: int = setting(12, "the length of the generated series", ge=4, le=80)
    bases: tuple[str, ...] = setting(PAPER_BASES, "the base kernels of the search")

    title: ClassVar[str] = "The Automatic Statistician: what is in a curve?"
    question: ClassVar[str] = (
        "Shown twelve years of monthly airline passengers, people see parts: the numbers rise, "
        "they swing with the seasons, and the swings grow. Can a learner that knows only a few "
        "kinds of function, and how to combine them, arrive at the same description?"
    )
    account: ClassVar[str] = (
        "The learner explains the series with a Gaussian process whose kernel is an expression: "
        "sums, products and changepoints of noise, constants, lines, smooth functions and cycles. "
        "Starting from noise alone, it keeps making the edit that most improves the evidence, "
        "after a charge for each parameter.\n\n"
        "Multiplied out, the winning expression is a sum of independent components. Each factor "
        "of a component adds a clause to its description: a line that multiplies a cycle, for "
        "one, makes the cycle's amplitude grow."
    )
    original: ClassVar[str] = (
        "The base kernels, the greedy search by BIC, the airline series where it is present, and "
        "the four components reported for it. The claims are that report's, and not people's data."
    )
    reconstruction: ClassVar[str] = (
        "The generated series, which is built from those four components, and the wording. Our "
        "search has no windows, charges a little more for each base kernel, and starts periods "
        "and changepoints from the residuals."
    )
    citation: ClassVar[str] = (
        "Lloyd, Duvenaud, Grosse, Tenenbaum & Ghahramani (2014). Automatic construction and "
        "natural-language description of nonparametric regression models. AAAI."
    )

    def run(self, seed: int) -> xr.DataTree:
        rng = np.random.default_rng(seed_for(seed, "automatic-statistician"))
        series: dict[str, Any] = {"generated": generated_series(self.years, rng)}
        if bnp.data.is_present("lloyd2014"):
            table = bnp.data.get("lloyd2014")["trials"].query("series == 'airline'")
            series["airline"] = (table["x"], table["y"])
        results = xr.DataTree()
        for name, (x, y) in series.items():
            named = pd.Series(x, name="year"), pd.Series(y, name="passengers")
            found = bnp.gp.discover(*named, bases=self.bases, seed=seed)
            results[name] = found.to_tree(figure=False)
            rows = [
                (
                    c.kind,
                    c.description,
                    c.periods[0] if c.periods else np.nan,
                    c.first,
                    c.last,
                    c.fluctuation,
                )
                for c in found.components
            ]
            frame = pd.DataFrame(
                rows, columns=["kind", "description", "period", "first", "last", "fluctuation"]
            )
            results[f"{name}/components"] = from_frame(frame, "component")
        return results

    def effects(self, results: xr.DataTree) -> list[Effect]:
        each = [_effects(name, to_frame(node["components"])) for name, node in results.items()]
        return [effect for claim in zip(*each, strict=True) for effect in claim]

    def panels(self, results: xr.DataTree) -> list[Panel]:
        caption = (
            "At the top, the series with the model's forecast and the band that should hold 95% "
            "of new observations. Below, each component with the sentence written for it."
        )
        return [
            Panel(f"The {name} series", caption, Discovery.restore(node).plot())
            for name, node in results.items()
        ]


def _effects(series: str, components: pd.DataFrame) -> list[Effect]:
    def effect(name: str, claim: str, kind: str, measure: Any, holds: Any) -> Effect:
        rows = components[components["kind"] == kind]
        if kind == "smooth" and rows.empty:
            rows = components[components["description"].str.contains("varies smoothly")]
        if kind == "cycle":
            rows = rows.iloc[np.argsort(np.abs(rows["period"].to_numpy() - 1))]
        if rows.empty:
            return Effect(
                f"{name}-{series}", claim, f"{series} series", 0.0, False, reason="None was found."
            )
        value, sentence = float(measure(rows.iloc[0])), rows["description"].iloc[0]
        return Effect(
            f"{name}-{series}", claim, f"{series} series", value, holds(value), reason=sentence
        )

    def growth(row: pd.Series) -> float:
        return row["last"] / max(row["first"], 1e-3 * row["last"])

    return [
        effect(
            "rising-trend",
            "There is a rising trend. Its last value minus its first.",
            "trend",
            lambda row: row["last"] - row["first"],
            lambda rise: rise > 0,
        ),
        effect(
            "yearly-cycle",
            "There is a yearly cycle. Its period in years; it holds within 2%.",
            "cycle",
            lambda row: row["period"],
            lambda period: abs(period - 1) < 0.02,
        ),
        effect(
            "growing-amplitude",
            f"The cycle grows. Its last amplitude over its first; it holds above {_GROWS}.",
            "cycle",
            growth,
            lambda ratio: ratio > _GROWS,
        ),
        effect(
            "smooth-part",
            "There is a smooth part, alone or within the trend. Its standard deviation.",
            "smooth",
            lambda row: row["fluctuation"] or (row["first"] + row["last"]) / 2,
            lambda sd: sd > 0,
        ),
        effect(
            "growing-noise",
            f"The noise grows. Its last SD over its first; it holds above {_GROWS}.",
            "noise",
            growth,
            lambda ratio: ratio > _GROWS,
        ),
    ]
