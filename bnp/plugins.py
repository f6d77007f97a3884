"""Run a user's own .py file, so that what it registers is found by name."""

import os
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

from bnp.errors import InputError
from bnp.registry import registered


def load_plugin(path: str | os.PathLike[str]) -> ModuleType:
    """Import a file of models, kernels or studies. Loading it again replaces them.

    Its code travels to Dask workers with each job, so they need no copy of the file.
    """
    import cloudpickle

    path = Path(path)
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{path}: a plugin must be a .py file that exists.")
    # Its own name could hide a package, as memory.py would.
    module = ModuleType("plugin_" + re.sub(r"\W", "_", path.stem))
    module.__file__, sys.modules[module.__name__] = str(path), module
    before = {kind: dict(entries) for kind, entries in registered().items()}
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        for kind, entries in registered().items():
            entries.clear()
            entries.update(before[kind])
        steps = traceback.extract_tb(error.__traceback__)
        lines = [f", line {step.lineno}" for step in steps if step.filename == str(path)]
        raise InputError(
            f"The plugin {path}{''.join(lines[-1:])} failed: {type(error).__name__}: {error}"
        ) from error
    cloudpickle.register_pickle_by_value(module)
    return module
