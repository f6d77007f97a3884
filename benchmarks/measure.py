"""Timing, peak memory and Markdown tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

COMMAND = str(Path(sys.executable).with_name("bnp"))
SEED = 2027  # Not a seed that any test or default was chosen on.


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds taken, and the result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def process(arguments: list[Any], cache: Path) -> tuple[float, float, str]:
    """Seconds, peak gigabytes and output of a new process."""
    # A child inherits its parent's peak memory, so a small process in between does the measuring.
    wrapper = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-c", wrapper, *map(str, arguments)]
    seconds, output = timed(
        lambda: subprocess.check_output(line, env=os.environ | {"BNP_CACHE": str(cache)}, text=True)
    )
    *printed, peak = output.splitlines()
    return seconds, int(peak) / (2**30 if sys.platform == "darwin" else 2**20), "\n".join(printed)


def row(*cells: Any) -> None:
    """One row of a Markdown table."""
    print(
        "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells) + " |",
        flush=True,
    )


def header(*cells: str) -> None:
    """The head of a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))
