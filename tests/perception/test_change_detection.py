import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.gp.patterns import GRID, display_table, dots_on, mixed_patterns, with_swaps
from tests.noisy_observer import BruteForce, assert_agrees, mean_recovery, share_above


@pytest.fixture(scope="module")
def design():
    """Unchanged, partly swapped, and resampled at other x: the same function or another."""
    rng, displays, pairs = np.random.default_rng(3), {}, []
    patterns = mixed_patterns(6, rng)
    for n, pattern in enumerate(patterns):
        displays[f"{n}"] = dots_on(pattern, 21)
        displays[f"{n} swapped"] = with_swaps(displays[f"{n}"], 8, rng)
        chosen = rng.choice(len(GRID), 10 + 3 * n)
        displays[f"{n} resampled"] = (GRID[chosen], patterns[n - n % 2][chosen])
        pairs += [(f"{n}", f"{n}{change}") for change in ("", " swapped", " resampled")]
    trials = pd.DataFrame(pairs, columns=["study_display", "test_display"]).assign(participant="a")
    return trials, display_table(displays)


def probabilities(trials, table, noise, criterion, **settings):
    fix = {"noise": noise, "criterion": criterion}
    return bnp.simulate(
        "change-detection", design=trials, tables={"displays": table}, fix=fix, settings=settings
    ).expected


@pytest.mark.parametrize("observer", ["same-function", "recall-and-compare"])
@pytest.mark.parametrize(
    ("noise", "criterion"),
    [
        pytest.param(0.3, -0.4, marks=pytest.mark.slow),
        (0.8, 0.0),
        pytest.param(1.8, 0.3, marks=pytest.mark.slow),
    ],
)
def test_agrees_with_a_brute_force_noisy_observer(design, observer, noise, criterion):
    trials, table = design
    brute, rng, statistic = BruteForce(table), np.random.default_rng(0), []
    for study, test in zip(trials["study_display"], trials["test_display"], strict=True):
        first = brute.copy(study, noise, rng, 2000)
        if observer == "same-function":
            statistic.append(-brute.log_odds_same(first, brute.copy(test, noise, rng, 2000)))
        else:
            statistic.append(np.log(brute.distance(first, brute.copy(test, 0.2, rng, 2000))))
    found = probabilities(trials, table, noise, criterion, observer=observer, area=(0, 1, 0, 1))
    assert_agrees(found, share_above(np.array(statistic), criterion))


def test_noise_makes_changes_hard_to_see(design):
    def discrimination(noise):
        unchanged, swapped, _ = probabilities(*design, noise, 0.0).to_numpy().reshape(-1, 3).T
        return np.mean(swapped - unchanged)

    assert discrimination(0.3) > discrimination(1.0) > discrimination(3.0)
    assert discrimination(3.0) < 0.1


def test_units_and_the_order_of_dots_change_nothing(design):
    trials, table = design
    pixels = table.assign(x=1920 * table["x"], y=1080 * table["y"] + 7).sample(
        frac=1, random_state=0
    )
    np.testing.assert_allclose(
        probabilities(trials, pixels, 0.7, 0.0), probabilities(trials, table, 0.7, 0.0), atol=1e-4
    )


@pytest.mark.slow
def test_parameters_are_recovered():
    recovery = mean_recovery("change-detection", range(2))
    assert set(recovery.index) == {"noise", "criterion"}
    assert recovery.min() >= 0.8


@pytest.mark.parametrize(
    "settings",
    [{"observer": "recall-and-compare"}, {"prior": "rbf"}, {"prior": "spectral-mixture"}],
    ids=str,
)
@pytest.mark.slow
def test_parameters_of_the_other_observers_are_recovered(settings):
    assert mean_recovery("change-detection", [0], **settings).min() >= 0.8
