import itertools

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bnp
from perception.precision_observer import change_probability

MODEL = "change-detection-precision"
EQUAL = {"variant": "equal"}
DELTAS = np.array([0, 0.15, 0.4, 0.8, 1.5, np.pi])
DRAWS = 100_000
QUADRATURE_ERROR = 0.004

probability = jax.jit(change_probability)


def simulated_observer(deltas, set_size, precision, criterion, scale):
    """The share of "change" answers from an observer who measures actual displays."""
    rng, shape = np.random.default_rng(0), (2, DRAWS, set_size)
    information = rng.gamma(precision / scale, scale, shape) if scale else np.full(shape, precision)
    grid = np.geomspace(1e-6, 1e5, 5000)
    kappa = np.interp(information, grid * special.i1e(grid) / special.i0e(grid), grid)
    items = rng.uniform(-np.pi, np.pi, shape[1:])
    evidence = kappa * np.exp(1j * rng.vonmises(items, kappa))

    def log_i0(x):
        return np.log(special.i0e(x)) + x

    apart = log_i0(kappa).sum(axis=0)
    log_ratios, shares = apart - log_i0(np.abs(evidence.sum(axis=0))), []
    for delta in deltas:
        together = np.abs(evidence[0, :, 0] + evidence[1, :, 0] * np.exp(1j * delta))
        log_ratios[:, 0] = apart[:, 0] - log_i0(together)
        shares.append(np.mean(special.logsumexp(log_ratios, axis=1) - np.log(set_size) > criterion))
    return np.array(shares)


def assert_matches_simulation(computed, simulated):
    sampling_error = np.sqrt(simulated * (1 - simulated) / DRAWS)
    np.testing.assert_array_less(abs(computed - simulated), QUADRATURE_ERROR + 4 * sampling_error)


def predicted(deltas, set_size=4, **settings):
    trials = pd.DataFrame({"participant": "a", "set_size": set_size, "delta": deltas})
    fix = {"precision": 40, "power": 1.5, "criterion": 0.1, "lapse": 0.1}
    fit = bnp.fit(MODEL, trials.assign(response=1), fix=fix, settings=EQUAL | settings)
    return fit["predictions"]["response"].to_numpy()


@pytest.mark.parametrize(
    "case",
    [
        (1, 30.0, 0.0, None),
        (2, 150.0, 0.5, None),
        (4, 5.0, -0.3, None),
        (8, 0.5, 0.01, None),
        (1, 50.0, -0.1, 120.0),
        (1, 300.0, 0.0, 300.0),
        (2, 25.0, 0.3, 20.0),
        (2, 10.0, 0.0, 0.1),
        (4, 1.9, 0.09, 40.0),
        (8, 5.0, -0.1, 15.0),
        (8, 3.0, 0.0, 30.0),
    ],
    ids=str,
)
def test_quadrature_agrees_with_a_simulated_observer(float64, case):
    assert_matches_simulation(probability(DELTAS, *case), simulated_observer(DELTAS, *case))


@pytest.mark.parametrize("scale", [None, 15.0])
def test_single_precision_is_enough_for_the_observer(scale):
    single = np.asarray(probability(DELTAS, 4, 8.0, -0.1, scale))
    with jax.enable_x64(True):
        assert_allclose(single, probability(DELTAS, 4, 8.0, -0.1, scale), atol=1e-3)
    assert single.dtype == np.float32


def test_variable_precision_tends_to_equal_precision(float64):
    narrow, equal = (probability(DELTAS, 4, 8.0, 0.1, scale) for scale in (1e-3, None))
    assert_allclose(narrow, equal, atol=QUADRATURE_ERROR)


@pytest.mark.parametrize("variable", [False, True])
def test_gradients_match_differences_and_are_finite_at_every_corner(float64, variable):
    @jax.jit
    @jax.value_and_grad
    def mean_probability(values, set_size):
        precision, criterion, scale = values
        scale = scale if variable else None
        return change_probability(DELTAS, set_size, precision, criterion, scale).mean()

    point = np.array([8.0, -0.1, 15.0])
    # Steps this wide would expose a gradient that follows ripples of the quadrature.
    for step, slope in zip(np.diag([0.2, 0.01, 0.4]), mean_probability(point, 4)[1], strict=True):
        rise = mean_probability(point + step, 4)[0] - mean_probability(point - step, 4)[0]
        assert_allclose(slope, rise / (2 * step.sum()), rtol=0.02)

    for *corner, set_size in itertools.product([5e-7, 300], [-3, 0, 3], [0.1, 300], [1, 2, 100]):
        value, gradient = mean_probability(np.array(corner, float), set_size)
        assert 0 <= value <= 1 and np.isfinite(gradient).all(), (corner, set_size)


def test_trials_get_the_observer_s_probability_with_a_lapse():
    degrees = np.array([0, 7.3, -7.3, 31.1, 90])
    simulated = simulated_observer(np.radians(2 * degrees), 4, 40 * 4**-1.5, 0.1, None)
    assert_matches_simulation((predicted(degrees) - 0.05) / 0.9, simulated)


@pytest.mark.parametrize(("period", "turn"), [("360", 360), ("pi", np.pi), ("2pi", 2 * np.pi)])
def test_only_the_share_of_a_turn_matters(period, turn):
    shares = np.array([0, 0.03, 0.21, 0.5])
    assert_allclose(predicted(shares * turn, period=period), predicted(shares * 180))


@pytest.mark.parametrize(
    ("deltas", "period", "message"),
    [
        ([0, 20, 45], "pi", "larger than 1.571"),
        ([0, 20, 45], "2pi", "larger than 3.142"),
        ([0, 20, 170], 180, "larger than 90"),
        ([0, 0.4, 1.57], 180, "looks like radians"),
        ([0, 0.4, 3.14], 360, "looks like radians"),
    ],
)
def test_the_wrong_unit_is_refused(deltas, period, message):
    with pytest.raises(bnp.InputError, match=f"delta.*{message}.*period="):
        predicted(deltas, period=period)


def test_too_many_items_are_refused():
    with pytest.raises(bnp.InputError, match=r"set_size.*at most 100"):
        predicted([0, 45], set_size=101)


@pytest.mark.parametrize("n_trials", [1, 2, 3, 16])
def test_a_design_of_any_length_passes_the_unit_check(n_trials):
    simulated = bnp.simulate(MODEL, participants=1, trials=n_trials, settings=EQUAL)
    assert (simulated.trials["delta"] > 0).sum() == n_trials // 2


def test_one_set_size_holds_the_power():
    trials = pd.DataFrame({"participant": "a", "set_size": 4, "delta": [0, 45], "response": [0, 1]})
    fit = bnp.fit(MODEL, trials, fix={"precision": 5, "criterion": 0}, settings=EQUAL)
    assert "power is fixed at 0" in fit.attrs["notes"]


@pytest.mark.parametrize(
    ("variant", "well_measured"),
    # With variable precision, the mean and the scale trade off: see docs/models/item-arrays.md.
    [
        ("equal", ["precision", "power", "criterion"]),
        ("variable", ["power", "criterion"]),
    ],
)
@pytest.mark.slow
def test_parameters_are_recovered_within_their_standard_errors(variant, well_measured):
    settings = {"variant": variant}
    simulated = bnp.simulate(MODEL, participants=12, trials=1800, settings=settings)
    found = bnp.fit(MODEL, simulated.trials, settings=settings, starts=2)["estimates"]
    estimates = found["estimate"].to_pandas().drop(columns="lapse")
    truth = simulated.parameters[estimates.columns]
    assert (estimates.corrwith(truth)[well_measured] > 0.8).all()
    errors = found["standard_error"].to_pandas()[estimates.columns]
    assert ((estimates - truth).abs() < 2 * errors).mean(axis=None) > 0.8


@pytest.mark.slow
def test_variable_precision_wins_on_keshvari2013(published):
    published("keshvari2013")
    rivals = {
        "slots": ("change-detection-slots", {"test": "whole-display"}),
        "equal": (MODEL, EQUAL),
        "variable": (MODEL, {}),
    }
    bic = pd.DataFrame()
    for name, (model, settings) in rivals.items():
        fit = bnp.fit(model, "keshvari2013", method="mle", settings=settings, starts=3)
        found = fit["estimates"]
        assert found["converged"].all()
        assert set(found["flag"].to_numpy().ravel()) <= {"", "fixed"}
        penalty = fit.attrs["n_parameters"] / 10 * np.log(1800)
        bic[name] = penalty - 2 * found["log_likelihood"].to_pandas()
    assert (bic["variable"] < bic["equal"]).all() and (bic["equal"] < bic["slots"]).all()
