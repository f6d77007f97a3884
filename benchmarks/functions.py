"""Classifying extrapolations: speed against GPy, and recovery under each model of errors.

Run alone with `python -m benchmarks.functions`.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import SEED, header, process, row
from experiments.studies.composition_transfer import BOUNDS, GENERATORS, X, extrapolations
from experiments.studies.transfer_tasks import Generators
from memory.functions import classification
from memory.functions.classification import KERNELS, classify
from memory.functions.noise import PEOPLE

CURVES, RESTARTS, TIMED_IN_GPY, EACH_RECOVERED = 400, 50, 3, 40
SCREEN = {"x_range": (0, 1), "y_range": (0, 1), "bounds": BOUNDS}


def in_gpy(curve: np.ndarray, kernel: str) -> float:
    """The greatest log likelihood that GPy finds for the same model within the same bounds."""
    import GPy

    bounds, parts = classification.BOUNDS | BOUNDS, []
    if "Cos" in kernel:
        parts.append(GPy.kern.Cosine(1, 0.05, 0.03))
        parts[-1].variance.constrain_bounded(*bounds["cos_variance"], warning=False)
        lengthscales = np.array(bounds["period"]) / (2 * np.pi)
        parts[-1].lengthscale.constrain_bounded(*lengthscales, warning=False)
    if "OU" in kernel:
        parts.append(GPy.kern.OU(1, 0.05, 0.5))
        parts[-1].variance.constrain_bounded(*bounds["ou_variance"], warning=False)
        parts[-1].lengthscale.constrain_bounded(*bounds["ou_lengthscale"], warning=False)
    if not parts:
        parts.append(GPy.kern.Bias(1, 1e-14))
        parts[-1].fix()
    mean = GPy.mappings.Constant(1, 1, 0.5)
    if "Lin" in kernel:
        mean = GPy.mappings.Additive(mean, GPy.mappings.Linear(1, 1))
    covariance = sum(parts[1:], parts[0])
    model = GPy.models.GPRegression(
        X[:, None], curve[:, None], covariance, noise_var=0.01, mean_function=mean
    )
    model.likelihood.variance.constrain_bounded(*np.square(bounds["scatter"]), warning=False)
    model.optimize_restarts(RESTARTS, robust=True, verbose=False)
    return float(model.log_likelihood())


def _ours(folder: Path) -> None:
    """In a process of its own, so that its time holds imports and compilation."""
    fits = classify(X, np.load(folder / "curves.npy"), hand=None, **SCREEN)
    np.save(folder / "scores.npy", fits["log_likelihood"])
    print(time.process_time(), fits["converged"].mean().item())


def classifying(folder: Path) -> None:
    """400 extrapolations and six kernels, with white noise. GPy is timed on a few and scaled."""
    rng = np.random.default_rng(SEED)
    curves = rng.permutation(extrapolations(-(-CURVES // len(KERNELS)), rng))[:CURVES]
    np.save(folder / "curves.npy", curves)
    _, peak, printed = process([sys.executable, "-m", "benchmarks.functions", folder], folder)
    ours, converged = map(float, printed.split())
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        import GPy  # noqa: F401 (Its import is not timed.)

        np.random.seed(SEED)  # noqa: NPY002 (GPy draws its restarts from the global generator.)
        start = time.process_time()
        peer = [[in_gpy(curve, kernel) for kernel in KERNELS] for curve in curves[:TIMED_IN_GPY]]
    theirs = (time.process_time() - start) * CURVES / TIMED_IN_GPY
    lead = np.load(folder / "scores.npy")[:TIMED_IN_GPY] - peer
    header(
        "GPy, scaled (CPU s)",
        "Ours, cold (CPU s)",
        "GPy's time over ours",
        "Our log likelihood less GPy's: least",
        "Most",
        "Converged",
        "Peak (GB)",
    )
    row(round(theirs), ours, theirs / ours, float(lead.min()), float(lead.max()), converged, peak)


def recovering(folder: Path) -> None:
    """Which kernel is named, for drawings with our errors and with errors of another form."""
    rng, meant = np.random.default_rng(SEED), np.repeat(KERNELS, EACH_RECOVERED)
    generators = Generators(GENERATORS, X)
    clean = np.concatenate([generators.draw(name, EACH_RECOVERED, rng) for name in KERNELS])
    smooth = 0.05**2 * np.exp(-0.5 * ((X[:, None] - X) / 0.1) ** 2)
    slips = rng.normal(0, 0.1, clean.shape) * (rng.uniform(size=clean.shape) < 0.05)
    errors = {
        "As fitted to people": PEOPLE.errors(X, len(meant), rng),
        "A smooth wobble, and slips": rng.multivariate_normal(0 * X, smooth, len(meant)) + slips,
    }
    header(
        "Errors drawn",
        "Errors assumed",
        "Criterion",
        "OU named, not meant",
        "OU named, meant",
        "Right",
    )
    rough = np.char.find(meant, "OU") >= 0
    for name, error in errors.items():
        white, human = (classify(X, clean + error, hand=h, **SCREEN) for h in (None, PEOPLE))
        for noise, criterion, best in (
            ("White", "Likelihood", white["log_likelihood"].idxmax("kernel")),
            ("White", "BIC", white["best"]),
            ("Ours", "Likelihood", human["log_likelihood"].idxmax("kernel")),
            ("Ours", "BIC", human["best"]),
        ):
            named = np.char.find(best.to_numpy().astype(str), "OU") >= 0
            shares = named[~rough].mean(), named[rough].mean(), np.mean(best.to_numpy() == meant)
            row(name, noise, criterion, *(f"{share:.0%}" for share in shares))


SECTIONS = (classifying, recovering)

if __name__ == "__main__":
    if sys.argv[1:]:
        _ours(Path(sys.argv[1]))
    else:
        for section in SECTIONS:
            with tempfile.TemporaryDirectory() as scratch:
                section(Path(scratch))
