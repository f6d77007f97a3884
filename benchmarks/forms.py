"""The search for structural form, against the same search scored by plain NumPy and SciPy."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime, minimize
from threadpoolctl import threadpool_limits

import bnp
from benchmarks.measure import SEED, header, process, row
from bnp.grammars.forms import FormSettings, Graph
from bnp.grammars.forms.gaussian import Features
from bnp.grammars.forms.observations import from_features
from bnp.grammars.forms.search import Search, run

_SAMPLE = 30


class Counting(Features):
    """Keeps the graphs that a search fits, and counts those that it screens."""

    def __init__(self, data: Features) -> None:
        super().__init__(data.moments, data.counts)
        self.fitted: list[tuple[Graph, np.ndarray, Any]] = []
        self.screened = 0

    def fit(self, graph: Graph, start: Any = None, *limits: float) -> Any:
        start = self.screen([graph])[1][0] if start is None else start
        self.fitted.append((graph, start, found := super().fit(graph, start, *limits)))
        return found

    def around(self, fit: Any) -> Any:
        near, screen = super().around(fit)

        def counted(graphs: Sequence[Graph]) -> Any:
            self.screened += len(graphs)
            return screen(graphs)

        return near, counted


def plain_loss(graph: Graph, moments: np.ndarray, m: float, gradient: bool) -> Callable:
    """−E(x) as the model states it: invert the Laplacian, and take the entities' block."""
    n, size = len(moments), len(moments) + graph.size
    a, b = np.array([*enumerate(graph.homes + n), *(np.add(link, n) for link in graph.links())]).T

    def loss(x: np.ndarray) -> Any:
        weights, adjacency = np.exp(x[1:]), np.zeros((size, size))
        adjacency[a, b] = adjacency[b, a] = weights
        ground = np.exp(-2 * x[0]) * (np.arange(size) < n)
        field = np.linalg.inv(np.diag(adjacency.sum(axis=1) + ground) - adjacency)
        inverse = np.linalg.inv(field[:n, :n])
        misfit = n * np.log(2 * np.pi) - np.linalg.slogdet(inverse)[1] + np.sum(inverse * moments)
        value = m / 2 * misfit + np.sum(np.log(0.4) + x + np.exp(-x) / 0.4)
        if not gradient:
            return value
        by_cell = -m / 2 * field[:, :n] @ (inverse - inverse @ moments @ inverse) @ field[:n]
        by_edge = weights * (by_cell[a, a] + by_cell[b, b] - 2 * by_cell[a, b])
        return value, np.r_[-2 * ground @ by_cell.diagonal(), by_edge] + 1 - np.exp(-x) / 0.4

    return loss


def _cpu(job: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = job(*arguments, **options)
    return time.process_time() - start, result


def _baseline(data: Counting, gradient: bool) -> tuple[float, float]:
    """Seconds for the whole search, scaled from a sample; and the worst error in an evidence.

    A screened graph costs two evaluations, as in our search. A fit is L-BFGS-B from our start. Only
    the fits that our search finishes pay for a Hessian, by differences of analytic gradients.
    """
    rng, m = np.random.default_rng(SEED), data.counts[0]
    fitting, screening, errors = [], [], [0.0]
    for number in rng.choice(len(data.fitted), _SAMPLE if not gradient else 10 * _SAMPLE):
        graph, start, ours = data.fitted[number]
        loss, both = (plain_loss(graph, data.pooled, m, own) for own in (gradient, True))
        bounds = [(-8, 12)] * len(start)
        seconds, best = _cpu(minimize, loss, start, jac=gradient, method="L-BFGS-B", bounds=bounds)
        if ours:
            more, hessian = _cpu(approx_fprime, best.x, lambda x, both=both: both(x)[1], 1e-6)
            volume = (len(start) * np.log(2 * np.pi) - np.linalg.slogdet(hessian)[1]) / 2
            errors.append(abs(volume - best.fun - ours.log_evidence))
            seconds += more
        fitting.append(seconds)
        screening.append(2 * _cpu(loss, start)[0])
    return len(data.fitted) * np.mean(fitting) + data.screened * np.mean(screening), max(errors)


def structural_forms(folder: Path) -> None:
    """All eight forms on the 33 animals, in CPU seconds with one BLAS thread."""
    if not bnp.data.is_present("kemp2008"):
        print("structural_forms needs the data set kemp2008.")
        return
    animals = bnp.data.get("kemp2008")["trials"].set_index("entity")
    animals.to_csv(folder / "animals.csv")
    data = Counting(from_features(animals.to_numpy(float)))
    searches = [
        Search(form(), data, np.random.default_rng([SEED, number]))
        for number, form in enumerate(bnp.registry.forms.working().values())
    ]
    header("Scored by", "Screened", "Fitted", "CPU (s)", "Ratio", "Largest difference (nats)")
    with threadpool_limits(1):
        ours, _ = _cpu(run, searches, FormSettings().restarts)
        row("Ours", f"{data.screened:,}", f"{len(data.fitted):,}", ours, "", "")
        for name, gradient in (("numerical", False), ("analytic", True)):
            theirs, error = _baseline(data, gradient)
            row(f"SciPy, {name} gradient", "", "", f"{theirs:,.0f}", theirs / ours, error)
    header("Command", "Seconds", "Peak (GB)")
    line = [sys.executable, "-c", "from experiments.cli import main; main()", "discover", "form"]
    row("`bnp discover form animals.csv`", *process([*line, folder / "animals.csv"], folder)[:2])


SECTIONS = (structural_forms,)
