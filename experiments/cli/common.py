"""The options and the printing that commands share."""

import json
import os
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

import bnp
from bnp.errors import InputError

PLAIN: dict[str, Any] = {"no_args_is_help": True, "rich_markup_mode": None}


def repeated(flag: str, metavar: str, description: str, **more: Any) -> Any:
    """An option that may be given many times."""
    return typer.Option(flag, metavar=metavar, help=f"{description} May be repeated.", **more)


def _load_plugins(paths: list[Path] | None) -> None:
    if paths:
        start_computing()
    for path in paths or []:
        bnp.load_plugin(path)


Plugins = Annotated[
    list[Path] | None,
    repeated("--plugin", "FILE.py", "Run your own models' file first.", callback=_load_plugins),
]
Settings = Annotated[list[str] | None, repeated("--set", "NAME=VALUE", "Change a setting.")]
Columns = Annotated[list[str] | None, repeated("--column", "ROLE=NAME", "Your name for a column.")]
Seed = Annotated[int, typer.Option(help="The random seed.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def start_computing() -> None:
    """Keep compiled programs between runs, and show progress."""
    from bnp.io.files import cache_folder

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    from bnp.runtime import show_progress

    show_progress.set(True)


def check_out(out: Path, trials: str | None, tables: list[str] | None) -> None:
    """Refuse, before any work, an output that is an input or cannot be written."""
    from bnp.io.files import check_writable
    from bnp.io.tables import side_path

    side = pairs("--table", tables)
    outputs = {path.resolve() for path in (out, *(side_path(out, name) for name in side))}
    for source in filter(None, [trials, *side.values()]):
        if Path(source).resolve() in outputs:
            raise InputError(f"{source} is one of the inputs. Give --out another name.")
    check_writable(out)


def pairs(flag: str, items: list[str] | None) -> dict[str, str]:
    """NAME=VALUE options as a dict."""
    pairs = {}
    for item in items or []:
        name, equals, value = item.partition("=")
        if not (name and equals):
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}.")
        if name in pairs:
            raise InputError(f"{flag} names {name!r} twice.")
        pairs[name] = value
    return pairs


def outline(items: dict[str, Any], depth: int = 0) -> str:
    """Nested names and values as indented text."""
    lines, margin = [], "  " * depth
    for name, value in items.items():
        if isinstance(value, dict):
            lines += [f"{margin}{name}", outline(value, depth + 1) or f"{margin}  none"]
        elif "\n" in str(value):
            lines += [f"{margin}{name}", textwrap.indent(value, f"{margin}  ")]
        else:
            indents: dict[str, Any] = {
                "initial_indent": margin,
                "subsequent_indent": f"{margin}    ",
            }
            lines.append(textwrap.fill(f"{name}: {value}", 100, break_on_hyphens=False, **indents))
    return "\n".join(lines)


def emit(as_json: bool, data: Any, text: str) -> None:
    """Print a result."""
    print(json.dumps(data, indent=2, allow_nan=False) if as_json else text)


def print_files(as_json: bool, paths: list[Path]) -> None:
    """Say what was written."""
    emit(as_json, {"files": list(map(str, paths))}, "\n".join(f"Wrote {path}" for path in paths))
