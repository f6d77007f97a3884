"""What `discover` found: describe it, forecast with it, take it apart, draw it and save it."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bnp.errors import InputError, NumericalError
from bnp.gp.algebra import Kernel, Scales
from bnp.gp.discovery import trees
from bnp.gp.discovery.axes import Axis, numbers_on
from bnp.gp.discovery.bases import Library
from bnp.gp.discovery.components import Part, parts_of
from bnp.gp.discovery.forecast import Conditioned, Drift, Mixture
from bnp.gp.discovery.sentences import Component, described
from bnp.gp.discovery.trees import Node
from bnp.gp.expressions import parse, to_text
from bnp.gp.kernels import Constant
from bnp.io.results import figure_group, load, new_result
from bnp.runtime import double_precision
from bnp.summary import curve_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Discovery:
    """A posterior over kernel structures. Every number is in the user's units.

    Attributes:
        summary: By structure, from the most probable down: its `probability`, its `weight` in
            forecasts, `bic`, `log_marginal_likelihood` and `n_parameters`.
        approximation: Its name, or "" if every point was used exactly.
        converged: Whether the best structure's optimisation, and any sampler, can be trusted.
        notes: What else a reader should know.
    """

    axes: tuple[Axis, ...]
    output: str
    y: np.ndarray
    summary: xr.Dataset
    mixture: Mixture
    best: Node
    scales: Scales
    groups: dict[str, xr.Dataset]
    approximation: str
    converged: bool
    notes: list[str]
    settings: str
    seed: int

    def __repr__(self) -> str:
        return f"<Discovery: {self.structure}>"

    @property
    def structure(self) -> str:
        """The most probable expression."""
        return trees.text(self.best)

    @property
    def kernel(self) -> Kernel:
        """That expression with its best parameters, for y minus its mean.

        It includes the noise, and ends in a constant if the level was unknown.
        """
        kernel = trees.to_kernel(self.best, self.y.var())
        return kernel + Constant(self.y.var()) if json.loads(self.settings)["level"] else kernel

    @property
    def posterior(self) -> xr.Dataset:
        """By chain and draw: the parameters under `nuts`, or the structure under `mcmc`."""
        if "posterior" not in self.groups:
            raise InputError("Only the methods mcmc and nuts give draws.")
        return self.groups["posterior"]

    @cached_property
    @double_precision()
    def parts(self) -> list[Part]:
        """The lower floor of `components`, for y minus its mean."""
        library = Library(self.scales)
        tree = trees.from_kernel(self.kernel, library.base)
        recipes = tuple(dict.fromkeys((*self.mixture.recipes, *library.recipes)))
        return parts_of(Conditioned(recipes, tree, self.mixture.x, self.y - self.y.mean()))

    @cached_property
    @double_precision()
    def components(self) -> list[Component]:
        """The additive components of the most probable structure."""
        return [described(part, self.axes, self.output, self.y.mean()) for part in self.parts]

    @property
    def periods(self) -> list[float]:
        """Those of its cycles, from the strongest down: in x's units, or days for timestamps."""
        return [period for component in self.components for period in component.periods]

    def describe(self) -> str:
        """The structure and its components in plain English."""
        return curve_text(self.as_data())

    @double_precision()
    def predict(self, at: Any = None) -> xr.Dataset:
        """The forecast at `at`, by default the data's own x, averaged over structures.

        Returns:
            By point: the `mean`; the `sd` of a new observation, and `lower` and `upper`, which
            are 1.96 of those to each side; and the `function_sd`, which leaves out the noise.
        """
        points = self._points(at)
        mean, variance, noise = self.mixture.moments(points)
        mean, sd = self.y.mean() + self.y.std() * mean, self.y.std() * np.sqrt(variance + noise)
        columns = {
            "mean": mean,
            "sd": sd,
            "lower": mean - 1.959964 * sd,
            "upper": mean + 1.959964 * sd,
            "function_sd": self.y.std() * np.sqrt(variance),
        }
        return xr.Dataset({name: ("point", v) for name, v in columns.items()}, self._labels(points))

    @double_precision()
    def decompose(self, at: Any = None) -> xr.Dataset:
        """Each component's `mean` and `sd` at `at`. The means add up to the best structure's."""
        points = self._points(at)
        means, variances = np.stack([part.moments(points) for part in self.parts], axis=1)
        if not np.isfinite([means, variances]).all():
            raise NumericalError("The components overflow: some inputs are too far from the data.")
        means[0] += self.y.mean()
        about = {
            name: ("component", [getattr(component, name) for component in self.components])
            for name in ("kind", "description")
        }
        dims = ("component", "point")
        values = {"mean": (dims, means), "sd": (dims, np.sqrt(variances))}
        return xr.Dataset(values, about | self._labels(points))

    @double_precision()
    def plot(self, at: Any = None) -> "Figure":
        """The data with a forecast, out to `at` if that is given, and a plot of each component."""
        from bnp.gp.discovery.figures import curve_figure

        return curve_figure(self, None if at is None else self._points(at))

    def as_data(self) -> dict[str, Any]:
        """The findings as plain data."""
        return {
            "structure": self.structure,
            "kernel": to_text(self.kernel),
            "periods": self.periods,
            "inputs": [axis.name for axis in self.axes],
            "units": [
                "days" if axis.origin else "seconds" if axis.is_duration else "as given"
                for axis in self.axes
            ],
            "output": self.output,
            "n_points": len(self.y),
            "components": [vars(component) for component in self.components],
            "structures": self.summary.to_dataframe().reset_index().to_dict("records"),
            "drift_weight": self.mixture.drift.weight if self.mixture.drift else 0.0,
            "approximation": self.approximation or None,
            "converged": self.converged,
            "notes": self.notes,
            "settings": json.loads(self.settings),
            "seed": int(self.seed),
        }

    def to_tree(self, forecast: xr.Dataset | None = None, figure: bool = True) -> xr.DataTree:
        """What `bnp.save` writes, with a `forecast`: by default that at the data's x."""
        forecast = self.predict() if forecast is None else forecast
        weights, members = zip(*self.mixture.members, strict=True)
        kernels = [to_text(trees.to_kernel(tree)) for tree in (*members, self.best)]
        drift = to_text(trees.to_kernel(self.mixture.drift.tree)) if self.mixture.drift else ""
        origins = [axis.origin.isoformat() if axis.origin else "" for axis in self.axes]
        groups = {
            "data": xr.Dataset(
                {
                    "x": (("point", "input"), self.mixture.x),
                    "y": ("point", self.y),
                    "origin": ("input", origins),
                    "extent": ("input", [axis.span for axis in self.axes]),
                    **{name: ("input", getattr(self.scales, name)) for name in Scales._fields[:3]},
                    "periods": (("peak", "input"), self.scales.periods),
                }
            ),
            "members": xr.Dataset(
                {"kernel": ("member", kernels[:-1]), "weight": ("member", list(weights))},
                attrs={"best": kernels[-1], "drift": drift},
            ),
            "structures": self.summary,
            "forecast": forecast,
        }
        if figure:
            groups["figures/1"] = figure_group(
                "The curve and its components",
                "Bands hold 95%: of new observations at the top, and of each component below.",
                self.plot(forecast["x"].values if len(self.axes) == 1 else None),
            )
        return new_result(
            "curve",
            groups | self.groups,
            findings=json.dumps(self.as_data()),
            settings=self.settings,
            seed=str(self.seed),
        )

    @classmethod
    @double_precision()
    def restore(cls, saved: xr.DataTree | str | os.PathLike[str]) -> "Discovery":
        """Rebuild a saved result, to forecast again. Its kernels must be registered."""
        tree = saved if isinstance(saved, xr.DataTree) else load(saved)
        if tree.attrs.get("kind") != "curve":
            raise InputError("restore needs a result of bnp.gp.discover.")
        findings, data, members = json.loads(tree.attrs["findings"]), tree["data"], tree["members"]
        scales = Scales(*(data[name].to_numpy() for name in Scales._fields))
        library, y = Library(scales), data["y"].to_numpy()
        texts = [members.attrs["best"], *members["kernel"].to_numpy()]
        best, *others = (trees.from_kernel(parse(text), library.base) for text in texts)
        weighted = list(zip(members["weight"].to_numpy(), others, strict=True))
        drift = None
        if text := members.attrs.get("drift"):
            drift = Drift(findings["drift_weight"], trees.from_kernel(parse(text), library.base))
        ends = zip(
            findings["inputs"],
            data["origin"].values,
            data["extent"].values,
            findings["units"],
            strict=True,
        )
        return cls(
            axes=tuple(
                Axis(n, pd.Timestamp(str(o)) if o else None, span, u == "seconds")
                for n, o, span, u in ends
            ),
            output=findings["output"],
            y=y,
            summary=tree["structures"].to_dataset(),
            mixture=Mixture(
                library.recipes, weighted, data["x"].to_numpy(), (y - y.mean()) / y.std(), drift
            ),
            best=best,
            scales=scales,
            groups={g: tree[g].to_dataset() for g in ("posterior", "sample_stats") if g in tree},
            approximation=findings["approximation"] or "",
            converged=findings["converged"],
            notes=findings["notes"],
            settings=json.dumps(findings["settings"]),
            seed=findings["seed"],
        )

    def _points(self, at: Any) -> np.ndarray:
        if at is None:
            return self.mixture.x
        if np.ndim(at) and len(at) > MOST_POINTS:
            raise InputError(f"{len(at):,} new inputs are more than the limit of {MOST_POINTS:,}.")
        return numbers_on(self.axes, at)

    def _labels(self, points: np.ndarray) -> dict[str, Any]:
        names = ["x"] if len(self.axes) == 1 else [f"x_{i + 1}" for i in range(len(self.axes))]
        columns = zip(names, self.axes, points.T, strict=True)
        return {name: ("point", axis.labels(column)) for name, axis, column in columns}
