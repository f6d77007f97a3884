"""Settings of models and studies: typed fields that come from Python, the command or a file."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import equinox as eqx
import msgspec

from bnp.errors import InputError, unknown
from bnp.registry import Registry


def setting(default: Any, description: str, **limits: float) -> Any:
    """A field with a description for `bnp list`, and limits named `gt`, `ge`, `lt` or `le`."""
    return eqx.field(default=default, metadata={"description": description, "limits": limits})


class Configurable(eqx.Module):
    """Something whose fields are settings, checked against their annotations when it is made."""

    def __check_init__(self) -> None:
        for name, value in self.settings().items():
            _convert(type(self), name, value, strict=True)

    def settings(self) -> dict[str, Any]:
        """The value of every setting."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def configure(registry: Registry, chosen: Any, settings: Mapping[str, Any] | None = None) -> Any:
    """An instance of `chosen` (a name, class or instance) with `settings`, which may be text."""
    if isinstance(chosen, str):
        chosen = registry.get(chosen)
    kind = chosen if isinstance(chosen, type) else type(chosen)
    if not issubclass(kind, Configurable):
        raise InputError(f"Expected a {registry.kind} or its name, not {kind.__name__}.")
    values = {} if chosen is kind else chosen.settings()
    names = [field.name for field in dataclasses.fields(kind)]
    for name, value in (settings or {}).items():
        if name not in names:
            if hasattr(kind, "priors") and name in kind(**values).priors():  # type: ignore[attr-defined]
                raise InputError(
                    f"{name!r} is a parameter, not a setting. Say --fix {name}={value}."
                )
            raise unknown("setting", name, names)
        values[name] = _convert(kind, name, value, strict=False)
    return kind(**values)


def to_json(configured: Configurable) -> str:
    """The settings as text that `configure` can rebuild them from."""
    return json.dumps(_plain(configured.settings()))


def _plain(value: Any) -> Any:
    def from_numpy(item: Any) -> Any:
        if hasattr(item, "tolist"):
            return item.tolist()
        raise InputError(
            f"The setting {item!r} could not be saved with a result. Settings must be numbers, "
            "text, True, False, None, or lists and dicts of those."
        )

    return msgspec.to_builtins(value, enc_hook=from_numpy)


def _convert(kind: type, name: str, value: Any, strict: bool) -> Any:
    annotation = get_type_hints(kind, include_extras=True)[name]
    field = next(field for field in dataclasses.fields(kind) if field.name == name)
    limits = msgspec.Meta(**field.metadata.get("limits", {}))
    given = value
    takes_several = any(get_origin(a) in (tuple, list) for a in (annotation, *get_args(annotation)))
    if isinstance(value, str) and not strict:
        if value.lower() == "none" and type(None) in get_args(annotation):
            value = None
        elif takes_several:
            value = [_with_leading_zero(part) for part in value.split(",")]
        else:
            value = _with_leading_zero(value)
    try:
        converted = msgspec.convert(_plain(value), Annotated[annotation, limits], strict=strict)
        json.dumps(converted, allow_nan=False)
    except (msgspec.ValidationError, ValueError) as error:
        choices = ", ".join(map(str, get_args(annotation)))
        mend = f"choose from {choices}" if get_origin(annotation) is Literal else error
        raise InputError(f"Setting {name}={given!r} is not valid: {mend}.") from None
    return converted


def _with_leading_zero(text: str) -> str:
    return re.sub(r"^(-?)\.(?=\d+$)", r"\g<1>0.", text.strip())
