"""Write a new plugin's package."""

import keyword
import re
import sys
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

import bnp
from bnp.errors import InputError
from bnp.io.files import write_atomically


def new_plugin(name: str, out: Path | None = None) -> list[Path]:
    """A package `bnp_NAME` whose model is called `name`, in a folder that is new or empty."""
    words = re.split("[-_]", name)
    kind = "".join(word.capitalize() for word in words)
    if not re.fullmatch(r"[A-Za-z][A-Za-z\d]*([-_][A-Za-z\d]+)*", name) or keyword.iskeyword(kind):
        raise InputError(
            f"{name!r} cannot name a plugin. Use letters, digits and -, as in my-model."
        )
    if name in bnp.registry.models.names():
        raise InputError(f"There is a model called {name!r} already. Choose another name.")
    folder = Path(name) if out is None else out
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Give --out a new folder.")
    package = "_".join(["bnp", *words]).lower().replace("bnp_bnp_", "bnp_")
    if package in ("bnp_cognition", *sys.modules):
        raise InputError(f"The package {package} would hide another. Choose another name.")
    loader = PackageLoader("experiments", "templates/plugin")
    environment = Environment(loader=loader, undefined=StrictUndefined, keep_trailing_newline=True)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "model.py": f"src/{package}/__init__.py",
        "test_contract.py": "tests/test_contract.py",
    }
    for template, path in files.items():
        text = environment.get_template(f"{template}.j2").render(
            name=name, package=package, kind=kind
        )
        with write_atomically(folder / path) as draft:
            draft.write_text(text, encoding="utf-8")
    return [folder / path for path in files.values()]
