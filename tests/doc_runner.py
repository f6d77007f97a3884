"""Run a page's examples in a process that was forked with the libraries already imported."""

import multiprocessing
import os
import sys
import traceback

# Importing these starts no thread and makes no array, so a fork is safe, and saves seconds a page.
LOADED = [
    "bnp.fitting.fit",
    "bnp.fitting.simulate",
    "bnp.gp",
    "experiments.cli",
    "matplotlib.backends.backend_agg",
    "scipy.stats",
    "tests.doc_runner",
]


def run_script(script, folder):
    """Why the script failed, or nothing."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LOADED)
    process = context.Process(target=_run, args=(script, folder))
    process.start()
    process.join(600)
    process.kill()
    fault = folder / "fault.txt"
    died = "" if process.exitcode == 0 else f"The process ended with {process.exitcode}."
    return fault.read_text() if fault.exists() else died


def _run(script, folder):
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.stdout = (folder / "printed.txt").open("w", encoding="utf-8")
    try:
        exec(script, vars(sys.modules["__main__"]))
    except BaseException:
        (folder / "fault.txt").write_text(traceback.format_exc())
