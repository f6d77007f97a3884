"""How fitting scales with participants and workers, and what each method costs."""

import os
import sys
from functools import partial
from pathlib import Path

import bnp
from benchmarks.measure import COMMAND, SEED, header, process, row, timed

MODEL = "numerosity-power-law"
_TWICE = f"""
import sys, time, bnp
for _ in range(2):
    start = time.perf_counter()
    bnp.fit({MODEL!r}, sys.argv[1])
print(time.perf_counter() - start)
"""


def participants(folder: Path) -> None:
    """A default fit of 200 trials a person, warm."""
    header("Participants", "Warm (s)", "Over 100's", "Peak (GB)")
    times = []
    for count in (100, 1000):
        path, *_ = bnp.simulate(MODEL, participants=count, seed=SEED).write(folder / "t.csv")
        _, peak, printed = process([sys.executable, "-c", _TWICE, path], folder)
        times.append(float(printed))
        row(count, times[-1], times[-1] / times[0], peak)


def _pin(dask_worker: object) -> None:
    """Give a worker, and every thread that it has or starts, one core."""
    core = sorted(os.sched_getaffinity(0))[int(dask_worker.name)]  # type: ignore[attr-defined]
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def workers(folder: Path) -> None:
    """Eight-fold cross-validation of 40 people, on Dask workers of one core each; Linux only."""
    from distributed import Client, LocalCluster

    header("Workers", "With compilation (s)", "Speed-up", "Warm (s)", "Speed-up")
    trials, times = bnp.simulate(MODEL, participants=40, trials=400, seed=SEED).trials, []
    for count in (1, 2):
        options = {"n_workers": count, "threads_per_worker": 1, "dashboard_address": None}
        with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
            client.run(_pin)
            job = partial(bnp.fit, MODEL, trials, method="cv", scheduler=client)
            times.append([timed(job)[0] for _ in range(2)])
        (cold, warm), (first_cold, first_warm) = times[-1], times[0]
        row(count, cold, first_cold / cold, warm, first_warm / warm)


def methods(folder: Path) -> None:
    """Each method through the command, with defaults, on 20 people of 200 trials."""
    header("Method", "Cold (s)", "Peak (GB)")
    model = "change-detection-slots"
    path, *_ = bnp.simulate(model, participants=20, seed=SEED).write(folder / "t.csv")
    for method in ("map", "cv", "nuts", "hierarchical", "svi"):
        line = [COMMAND, "fit", model, path, "--method", method, "--out", folder / "fit.nc"]
        row(f"`{method}`", *process(line, folder / method)[:2])


SECTIONS = (participants, workers, methods)
