"""Run a script in a process of its own, forked with the libraries already imported."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

# Importing these starts no thread and makes no array, so a fork is safe, and saves seconds.
LOADED = [
    "bnp.fitting.fit",
    "bnp.fitting.simulate",
    "bnp.gp",
    "experiments.cli",
    "matplotlib.backends.backend_agg",
    "scipy.stats",
    "tests.forking",
]


def run_script(script, folder):
    """As `subprocess.run` would give for `python -c script` in that folder."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LOADED)
    with TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("out", "err")]
        process = context.Process(target=_run, args=(script, folder, dict(os.environ), streams))
        process.start()
        process.join(600)
        process.kill()
        return CompletedProcess(script, process.exitcode, *(s.read_text("utf-8") for s in streams))


def _run(script, folder, environment, streams):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.stdout, sys.stderr = (stream.open("w", encoding="utf-8") for stream in streams)
    exec(script, vars(sys.modules["__main__"]))
