import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import bnp
from bnp.gp.patterns import GRID, display_table, mixed_patterns
from memory.short_term import sternberg_lists
from tests.noisy_observer import BruteForce, assert_agrees, mean_recovery, share_above


@pytest.fixture(scope="module")
def design():
    rng, displays = np.random.default_rng(4), {}
    for n, pattern in enumerate(mixed_patterns(8, rng)):
        chosen = rng.choice(len(GRID), 12 + n) if n % 2 else np.arange(0, 101, 7)
        displays[str(n)] = (GRID[chosen], pattern[chosen])
    return sternberg_lists(list(displays), 20, rng).assign(participant="a"), display_table(displays)


def simulate(trials, table, **fix):
    return bnp.simulate(
        "short-term-memory",
        design=trials,
        tables={"displays": table},
        fix=fix,
        settings={"area": (0, 1, 0, 1)},
    )


@pytest.mark.parametrize(
    ("noise", "criterion", "load", "decay"),
    [
        pytest.param(0.25, 0.5, 0.0, 0.0, marks=pytest.mark.slow),
        (0.8, 0.0, 0.25, 0.25),
        pytest.param(1.5, -0.2, 0.6, 0.8, marks=pytest.mark.slow),
    ],
)
def test_agrees_with_a_brute_force_noisy_observer(design, noise, criterion, load, decay):
    trials, table = design
    brute, rng, statistic = BruteForce(table), np.random.default_rng(0), []
    for *cells, probe in trials.drop(columns="participant").to_numpy():
        items, seen = list(filter(None, cells)), brute.copy(probe, 0.2, rng, 2000)
        noises = noise * len(items) ** load * np.arange(len(items), 0, -1) ** decay
        each = [
            brute.log_odds_same(brute.copy(item, sd, rng, 2000), seen)
            for item, sd in zip(items, noises, strict=True)
        ]
        statistic.append(logsumexp(each, axis=0) - np.log(len(items)))
    found = simulate(trials, table, noise=noise, criterion=criterion, load=load, decay=decay)
    assert_agrees(found.expected, share_above(np.array(statistic), criterion))


@pytest.mark.slow
def test_parameters_are_recovered():
    recovery = mean_recovery("short-term-memory", [0])
    assert set(recovery.index) == {"noise", "criterion"}
    assert recovery.min() >= 0.8


def test_numeric_ids_survive_a_column_with_empty_cells(design, tmp_path):
    trials, table = design
    as_pandas_reads = (
        trials.drop(columns="participant").apply(pd.to_numeric).assign(participant="a")
    )
    as_pandas_reads.to_csv(tmp_path / "lists.csv", na_rep="NA")
    expected = simulate(trials, table).expected
    for source in (as_pandas_reads, tmp_path / "lists.csv"):
        np.testing.assert_array_equal(simulate(source, table).expected, expected)


def test_a_list_with_a_gap_is_refused(design):
    trials, table = design
    with pytest.raises(bnp.InputError, match=r"row 0, column 'study_2'.*no gaps"):
        simulate(trials.assign(study_2="", study_3="1"), table)
    with pytest.raises(bnp.InputError, match="no column 'study_2'"):
        simulate(trials.drop(columns="study_2"), table)
