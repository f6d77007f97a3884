"""Find models, studies, kernels, function priors, mixture components, forms and data sets by name.

A package declares an entry point in the group `bnp.<kind>`, as the built-in ones do; it is
imported when first used. A script or notebook uses the decorator, as in
`@bnp.registry.models.register("my-model")`.
"""

import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bnp.errors import InputError, unknown

_COMMON_NAMES = ("experiments", "memory", "perception")


class Registry:
    """The named things of one kind."""

    def __init__(self, kind: str, group: str) -> None:
        self.kind = kind
        self.group = group
        self._registered: dict[str, tuple[str, Any]] = {}

    @cached_property
    def _declared(self) -> dict[str, list[EntryPoint]]:
        declared: dict[str, list[EntryPoint]] = {}
        for point in entry_points(group=self.group):
            declared.setdefault(point.name, []).append(point)
        return declared

    def register[Entry](self, name: str) -> Callable[[Entry], Entry]:
        """A decorator. Registering again from the same package replaces the earlier entry."""
        package = _package(sys._getframe(1).f_globals.get("__name__", "__main__"))

        def add(entry: Entry) -> Entry:
            owners = {_package(point.module) for point in self._declared.get(name, [])}
            if name in self._registered:
                owners.add(self._registered[name][0])
            self._refuse_rivals(name, owners | {package})
            self._registered[name] = (package, entry)
            return entry

        return add

    def names(self) -> list[str]:
        """Every name, without importing anything."""
        return sorted({*self._declared, *self._registered})

    def get(self, name: str) -> Any:
        """The entry called `name`."""
        if name in self._registered:
            return self._registered[name][1]
        if name not in self._declared:
            raise unknown(self.kind, name, self.names())
        points = self._declared[name]
        self._refuse_rivals(name, {_package(point.module) for point in points})
        _refuse_shadowing(_package(points[0].module))
        try:
            return points[0].load()
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The {self.kind} {name!r} failed to load from {points[0].value}: {error!r}"
            ) from error

    def working(self) -> dict[str, Any]:
        """Every entry that loads. Each that does not is named in a warning."""
        entries = {}
        for name in self.names():
            try:
                entries[name] = self.get(name)
            except InputError as error:
                warnings.warn(f"{error} It was left out.", stacklevel=2)
        return entries

    def broken(self) -> dict[str, str]:
        """What is wrong with each name that another package declares, if it does not load."""
        faults = {}
        for name, points in self._declared.items():
            if any(_package(point.module) not in ("bnp", *_COMMON_NAMES) for point in points):
                try:
                    self.get(name)
                except InputError as error:
                    faults[name] = str(error)
        return faults

    def name_of(self, entry: type) -> str:
        """The name under which a class is found, or its own name if it is not registered."""
        for name, (_, registered) in self._registered.items():
            if registered is entry:
                return name
        for name, points in self._declared.items():
            if points[0].value == f"{entry.__module__}:{entry.__qualname__}":
                return name
        return entry.__name__

    def _refuse_rivals(self, name: str, packages: set[str]) -> None:
        if len(packages) > 1:
            raise InputError(
                f"The {self.kind} name {name!r} is claimed by {' and '.join(sorted(packages))}. "
                "Rename or uninstall one of them."
            )


def _package(module: str) -> str:
    return module.partition(".")[0]


def _refuse_shadowing(package: str) -> None:
    """Name the user's own file if it hides one of our commonly named packages."""
    if package not in _COMMON_NAMES:
        return
    for name in _COMMON_NAMES if package == "experiments" else (package,):
        spec = find_spec(name)
        if spec is None:
            continue
        found = spec.origin or next(iter(spec.submodule_search_locations or []), name)
        if Path(found).resolve().parent.parent != Path(__file__).resolve().parent.parent:
            raise InputError(
                f"{found} hides bnp's own {name!r} package. Rename it, or start Python in "
                "another folder."
            )


models = Registry("model", "bnp.models")
studies = Registry("study", "bnp.studies")
kernels = Registry("kernel", "bnp.kernels")
function_priors = Registry("function prior", "bnp.function_priors")
components = Registry("mixture component", "bnp.components")
forms = Registry("form", "bnp.forms")
datasets = Registry("data set", "bnp.datasets")

BY_KIND = {
    "models": models,
    "studies": studies,
    "kernels": kernels,
    "function_priors": function_priors,
    "components": components,
    "forms": forms,
    "datasets": datasets,
}


def registered() -> dict[str, Any]:
    """What the decorators have added, for `adopt` in another process."""
    return {kind: entries._registered for kind, entries in BY_KIND.items()}


def adopt(entries: dict[str, Any]) -> None:
    """Take on what another process `registered`."""
    for kind, added in entries.items():
        BY_KIND[kind]._registered.update(added)
