import itertools
from collections import Counter

import equinox as eqx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import bnp
from bnp import partitions as p
from bnp.partitions.views.sampler import Table, ViewsRunner
from bnp.partitions.views.view import View
from experiments.planted import crossed_table
from tests import sampler_checks as checks

ALPHAS = (0.5, 2.0)
CENTRE = View.of(
    [p.DiagonalGaussian(scale=0.3, strength=0.5, dof=300.0), p.Poisson(2.0), p.Categorical((3,))],
    [1, 1, 1],
)
ROWS = np.array([[-1.0, 0, 0], [-0.8, 5, np.nan], [1.2, 1, 2], [np.nan, 4, 2]])


def runner_at(rows, views, labels, rng):
    table = Table.of(CENTRE, rows, p.PartitionPrior.among(np.array(ALPHAS)))
    runner = ViewsRunner(table, None, rng)
    runner.place(np.array(views), labels)
    return runner


def crp(labels):
    return np.mean([checks.crp_probability(labels, alpha) for alpha in ALPHAS])


def marginal(column, cells):
    """Of one cluster's cells, by the chain rule or as one joint density."""
    cells = cells[~np.isnan(cells)]
    if column == 0 and len(cells):
        shape = 0.3 * (np.eye(len(cells)) + 1 / 0.5)
        return stats.multivariate_t(np.zeros(len(cells)), shape, df=300).pdf(cells)
    total = 1.0
    for i, cell in enumerate(cells):
        counts = stats.nbinom.pmf(cell, 1 + cells[:i].sum(), (0.5 + i) / (1.5 + i))
        total *= counts if column == 1 else (1 + (cells[:i] == cell).sum()) / (3 + i)
    return total


def test_the_chain_matches_enumeration(float64):
    seatings = checks.partitions(4)
    fits = np.array(
        [
            [np.prod([marginal(j, ROWS[np.equal(z, k), j]) for k in set(z)]) for j in range(3)]
            for z in seatings
        ]
    )
    exact = Counter()
    for views in checks.partitions(3):
        each = [
            fits[:, np.equal(views, view)].prod(axis=1) * [*map(crp, seatings)]
            for view in range(max(views) + 1)
        ]
        for z, weight in zip(seatings, each[0], strict=True):
            exact[views, z] = crp(views) * weight * np.prod([own.sum() for own in each[1:]])

    runner, seen = runner_at(ROWS, [0, 0, 0], [np.zeros(4, int)], np.random.default_rng(0)), []
    for _ in range(3000):
        runner.move_rows()
        runner.move_columns()
        labels = np.asarray(runner.seatings[runner.views[0]].labels)[:4]
        seen.append((checks.in_order(runner.views), checks.in_order(labels)))
    checks.assert_frequencies(seen, exact, thinning=3)
    checks.assert_frequencies([views for views, _ in seen], marginalised(exact), thinning=3)


def marginalised(exact):
    totals = Counter()
    for (views, _), weight in exact.items():
        totals[views] += weight
    return totals


def test_the_chain_keeps_the_joint_distribution(float64):
    rng, n = np.random.default_rng(1), 5

    def measure(runner, rows):
        logs = np.log(np.concatenate(runner.view.hyperparameters()))
        labels = [np.asarray(runner.seatings[view].labels)[:n] for view in runner.views]
        gaps = np.abs(np.tanh(rows[:, None] / 2) - np.tanh(rows / 2))
        spreads = [np.nansum((z[:, None] == z) * gaps[..., j]) for j, z in enumerate(labels)]
        together = runner.views == np.roll(runner.views, 1)
        return np.r_[logs, logs**2, spreads, together, [len(set(z)) for z in labels]]

    before, after = [], []
    for _ in range(800):
        scale, strength, dof, shape, pseudo = values = np.exp(rng.normal(0, 2, 5)) * [
            0.3,
            0.5,
            300,
            1,
            1,
        ]
        views = checks.crp_draw(3, rng.choice(ALPHAS), rng)
        labels = [checks.crp_draw(n, rng.choice(ALPHAS), rng) for _ in range(views.max() + 1)]
        z = [labels[view] for view in views]
        variances = dof * scale / rng.chisquare(dof, n)
        means = rng.normal(0, np.sqrt(variances / strength))
        chances = rng.dirichlet(np.full(3, pseudo), n)
        rows = np.c_[
            rng.normal(means[z[0]], np.sqrt(variances[z[0]])),
            rng.poisson(rng.gamma(shape, 2 / shape, n)[z[1]]),
            rng.multinomial(1, chances[z[2]]).argmax(axis=1),
        ]
        rows[0, 0] = rows[1, 1] = rows[2, 2] = np.nan
        runner = runner_at(rows, views, labels, rng)
        runner.view = eqx.tree_at(lambda v: v.hyperparameters(), CENTRE, list(values[:, None]))
        before.append(measure(runner, rows))
        runner.sweep()
        after.append(measure(runner, rows))
    checks.assert_same_joint(before, after)


def planted(seed):
    return crossed_table(200, [4, 4, 4], [2, 3, 4], np.random.default_rng(seed))


def recovered(found, views, labels):
    return found.views.tolist() == views.tolist() and all(
        adjusted_rand_score(*pair) > 0.8 for pair in zip(labels, found.labels.T, strict=True)
    )


@pytest.mark.slow
def test_planted_views_are_recovered_on_nine_seeds_of_ten():
    worlds = [planted(seed) for seed in range(100, 110)]
    assert sum(recovered(p.discover_views(table), *truth) for table, *truth in worlds) >= 9


@pytest.mark.slow
def test_a_long_table_keeps_no_twin_clusters():
    table, *truth = crossed_table(20_000, [8, 8], [3, 5], np.random.default_rng(0))
    found = p.discover_views(table)
    assert recovered(found, *truth)
    assert [(np.bincount(own) > 100).sum() for own in found.labels.T] == [3, 5]


@pytest.fixture(scope="module")
def gappy():
    table, views, labels = planted(0)
    hidden = np.random.default_rng(0).random(table.shape) < 0.1
    return table, views, labels, p.discover_views(table.mask(hidden), sweeps=40)


def test_views_types_and_similarity_are_found_through_gaps(gappy):
    table, views, labels, found = gappy
    assert found.views.tolist() == views.tolist()
    assert [*found.types.values()] == ["real", "binary", "categorical", "count"] * 3
    assert np.abs(found.dependence().to_numpy() - (views[:, None] == views)).max() < 0.2
    alike = [found.similarity(column=table.columns[4 * view]).to_numpy() for view in range(3)]
    for own, z in zip(alike, labels, strict=True):
        assert np.abs(own - (z[:, None] == z)).mean() < 0.15
    assert np.abs(found.similarity().to_numpy() - np.mean(alike, axis=0)).mean() < 0.01


def test_imputation_is_accurate_and_calibrated(gappy):
    table, *_, found = gappy
    cells = found.impute()
    truth = np.array([table.at[cell] for cell in zip(cells.row, cells.column, strict=True)], object)
    numbers = cells.probability.isna()
    assert len(cells) == sum(np.isnan(column.values).sum() for column in found.columns)
    inside = (cells.lower[numbers] <= truth[numbers]) & (truth[numbers] <= cells.upper[numbers])
    assert 0.82 < inside.mean() < 0.99
    real = cells.column.str.startswith("real")
    assert np.median(np.abs(cells.value[real] - truth[real])) < 1.1  # The noise alone gives 0.67.
    right = (cells.value == truth)[~numbers].mean()
    assert right == pytest.approx(cells.probability.mean(), abs=0.1)


def test_probabilities_are_normalised_and_simulation_follows_them(gappy):
    *_, found = gappy
    grid = pd.DataFrame(
        itertools.product(np.arange(-8, 14, 0.25), [0, 1], "ABCD"),
        columns=["real_0", "binary_1", "category_6"],
    )
    assert np.exp(found.log_probability(grid)).sum() / 4 == pytest.approx(1, abs=0.002)
    joint = np.exp(found.log_probability(pd.DataFrame({"count_3": range(80), "binary_1": 1})))
    alone = np.exp(found.log_probability(pd.DataFrame({"binary_1": [1], "real_0": np.nan})))
    assert joint.sum() == pytest.approx(alone[0], abs=0.002)
    blank = pd.DataFrame({"binary_1": 1, "real_0": ["", "NA"]})
    assert np.exp(found.log_probability(blank)) == pytest.approx(alone[0])
    drawn = found.simulate(4000, given=pd.Series({"binary_1": 1}))
    assert (drawn.binary_1 == 1).all()
    checks.assert_frequencies(drawn.count_3.tolist(), dict(enumerate(joint)))
    below = np.exp(found.log_probability(pd.DataFrame({"real_4": np.arange(-19.95, 2, 0.1)}))).sum()
    assert (found.simulate(4000).real_4 < 2).mean() == pytest.approx(below / 10, abs=0.03)


def test_a_saved_result_answers_the_same(gappy, tmp_path):
    *_, found = gappy
    bnp.save(found, tmp_path / "views.nc")
    again = p.Views.restore(tmp_path / "views.nc")
    pd.testing.assert_frame_equal(again.impute(), found.impute())
    assert again.as_data() == found.as_data()


def test_bad_questions_are_refused_by_name(gappy):
    table, *_, found = gappy
    for ask, words in (
        (lambda: found.simulate(5, {"category_2": "z"}), "'z' is not one of a, b"),
        (lambda: found.simulate(5, {"count_3": 1.5}), "is not a count"),
        (lambda: found.simulate(5, {"count_3": [1, 2]}), "to one value"),
        (lambda: found.log_probability("rows.csv"), "must be a DataFrame"),
        (lambda: found.simulate(0), "whole number"),
        (lambda: found.similarity(column="real0"), "real_0"),
        (lambda: found.impute(90), "between 0 and 1"),
        (lambda: p.discover_views(table, types={"real_0": "count"}), "column 'real_0'"),
        (lambda: p.discover_views(np.eye(1001)), "limit of 1,000"),
    ):
        with pytest.raises(bnp.InputError, match=words):
            ask()
