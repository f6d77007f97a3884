import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.gp.patterns import display_table
from tests.noisy_observer import mean_recovery


def total(fit):
    return float(fit["estimates"]["log_likelihood"].sum())


def bic(fit):
    return fit.attrs["n_parameters"] * np.log(200) - 2 * total(fit)


def both(simulation):
    return [
        bnp.fit(name, simulation.trials, tables=simulation.tables, method="mle")
        for name in ("numerosity", "numerosity-power-law")
    ]


@pytest.mark.slow
def test_parameters_are_recovered():
    recovery = mean_recovery("numerosity", range(2))
    assert {"w", "noise"} <= set(recovery.index)
    assert recovery.min() >= 0.8


def test_the_gp_beats_its_rival_on_structured_displays():
    observer, rival = both(bnp.simulate("numerosity", seed=1))
    assert bic(observer) < bic(rival) - 20


def test_the_gp_does_not_beat_its_rival_on_random_displays():
    rng = np.random.default_rng(0)
    numbers = rng.integers(10, 90, 200)
    displays = display_table(
        {str(n): rng.uniform(size=(2, count)) for n, count in enumerate(numbers)}
    )
    one = pd.DataFrame({"display": range(200), "n_dots": numbers})
    design = pd.DataFrame({"participant": list("abc")}).merge(one, how="cross")
    observer, rival = both(
        bnp.simulate("numerosity", design=design, tables={"displays": displays}, fix={"w": 0.7})
    )
    assert total(observer) == pytest.approx(total(rival), abs=0.01)
    assert "w is fixed at 0" in bnp.show(observer)
    assert "duration_exponent is fixed at 0" in bnp.show(observer)


def test_the_unit_of_duration_changes_nothing():
    trials = bnp.simulate("numerosity-power-law", participants=2).trials
    seconds, milliseconds = (
        bnp.estimates(bnp.fit("numerosity", trials.assign(duration=unit * trials["duration"])))
        for unit in (1, 1000)
    )
    np.testing.assert_allclose(seconds["estimate"], milliseconds["estimate"], atol=1e-3)


def test_trials_must_agree_with_their_displays():
    simulation = bnp.simulate("numerosity", participants=1, trials=10)
    trials = simulation.trials
    with pytest.raises(bnp.InputError, match="row 0, column 'n_dots'"):
        bnp.fit("numerosity", trials.assign(n_dots=trials["n_dots"] + 1), tables=simulation.tables)
    with pytest.raises(bnp.InputError, match="no column 'display'"):
        bnp.fit("numerosity", trials.drop(columns="display"), tables=simulation.tables)


@pytest.mark.slow
def test_cheyette_reaches_the_reference_scores(published):
    trials = published("cheyette2019")["trials"]
    plain = bnp.fit("numerosity-power-law", trials, method="mle", settings={"rule": "log-normal"})
    assert total(plain) == pytest.approx(-5404.1, abs=0.1)
    assert plain["posterior"]["exponent"].median() == pytest.approx(0.75, abs=0.01)
    fit = bnp.fit("numerosity", "cheyette2019", method="mle")
    assert total(fit) >= -3800
    assert fit["estimates"].sizes["parameter"] <= 8
    assert fit["estimates"]["converged"].all()
