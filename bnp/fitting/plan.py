"""What a user asks of a fit, checked before any table is read."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any

from bnp.errors import InputError, unknown
from bnp.fitting.levels import check_conditions
from bnp.fitting.model import Model
from bnp.fitting.parameters import checked_priors
from bnp.fitting.user_priors import prior_text
from bnp.io.tables import Experiment

METHODS = ("map", "mle", "cv", "nuts", "hierarchical", "svi")
SCHEMES = ("k-fold", "next")
_SUITS = {
    "effects": ("hierarchical", "svi"),
    "cv": ("cv",),
    "folds": ("cv",),
    "estimator": ("cv",),
    "chains": ("nuts", "hierarchical", "svi"),
    "draws": ("nuts", "hierarchical", "svi"),
}
_RANGES = {"starts": (1, 1000), "folds": (2, 10_000), "chains": (2, 64), "draws": (50, 100_000)}


@dataclass(frozen=True)
class Plan:
    """The options of `fit` that its result depends on."""

    method: str = "map"
    fix: dict[str, Any] = field(default_factory=dict)
    free: tuple[str, ...] = ()
    vary: dict[str, tuple[str, ...]] = field(default_factory=dict)
    priors: dict[str, str] = field(default_factory=dict)
    effects: dict[str, tuple[str, ...]] = field(default_factory=dict)
    pool: bool = False
    starts: int = 6
    cv: str | None = None
    folds: int | None = None
    estimator: str | None = None
    chains: int | None = None
    draws: int | None = None
    seed: int = 0

    @classmethod
    def checked(cls, models: Sequence[Model], **given: Any) -> "Plan":
        """From options as a user gives them. A parameter must be in one of the `models`."""
        options = {name: value for name, value in given.items() if value is not None}
        options["free"], options["fix"] = listed(given.get("free")), dict(given.get("fix") or {})
        for name, convert in (("vary", listed), ("effects", listed), ("priors", prior_text)):
            options[name] = {key: convert(value) for key, value in (given.get(name) or {}).items()}
        plan = cls(**options)
        plan._check_method()
        known = [name for model in models for name in checked_priors(model)]
        levelled = [name.partition("[")[0] for name in (*plan.fix, *plan.free)]
        for name in (*levelled, *plan.vary, *plan.effects, *plan.priors):
            if name not in known:
                raise unknown("parameter", name, dict.fromkeys(known))
        for name in plan.fix.keys() & {*plan.vary, *plan.effects, *plan.priors}:
            raise InputError(f"{name!r} is fixed, so it cannot vary or have an effect or a prior.")
        # To say how a parameter is estimated is to free it.
        return replace(
            plan, free=tuple(dict.fromkeys([*plan.free, *plan.vary, *plan.effects, *plan.priors]))
        )

    def _check_method(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        for name, methods in _SUITS.items():
            if getattr(self, name) and self.method not in methods:
                raise InputError(
                    f"The option {name} needs --method {' or '.join(methods)}, not {self.method}."
                )
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, Integral) and low <= int(value) <= high
            ):
                raise InputError(f"{name}={value} is not valid: give {low} to {high:,}.")
        if self.estimator not in (None, "map", "mle"):
            raise unknown("estimator", str(self.estimator), ("map", "mle"))
        if self.pool and (self.method == "hierarchical" or self.effects):
            raise InputError(
                "A pooled fit has no hierarchy. Leave out --pool, or say --method nuts."
            )

    def for_model(self, model: Model) -> "Plan":
        """Without what concerns the parameters of other models."""
        own = model.priors()
        kept: dict[str, Any] = {
            option: {k: v for k, v in getattr(self, option).items() if k.partition("[")[0] in own}
            for option in ("fix", "vary", "priors", "effects")
        }
        return replace(self, free=tuple(n for n in self.free if n.partition("[")[0] in own), **kept)

    @property
    def columns(self) -> list[str]:
        """The user's columns that these options name."""
        terms = [term for terms in (*self.vary.values(), *self.effects.values()) for term in terms]
        scheme = [self.cv] if self.cv and self.cv not in SCHEMES else []
        return [*map(column_of, terms), *scheme]

    def varying(self, experiment: Experiment, unit: str | None = None) -> dict[str, list[str]]:
        """The columns that each parameter varies by, with its effects within a participant."""
        by = {
            name: [experiment.roles[column_of(t)] for t in own] for name, own in self.vary.items()
        }
        people = experiment.trials.groupby("participant")
        for name, terms in self.effects.items():
            for role in (experiment.roles[column_of(term)] for term in terms):
                if people[role].nunique().max() > 1:
                    by.setdefault(name, []).append(role)
        for role in {role for roles in by.values() for role in roles}:
            check_conditions(experiment, role, unit)
        return by

    def to_json(self) -> str:
        """As a result records it."""
        return json.dumps(asdict(self), default=lambda number: number.item())


def listed(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Names from a list, or from text that joins them with + or a comma."""
    parts = re.split("[+,]", names) if isinstance(names, str) else names or ()
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def column_of(term: str) -> str:
    """The column of a term such as `age` or `factor(group)`."""
    return re.sub(r"^factor\((.+)\)$", r"\1", term)
