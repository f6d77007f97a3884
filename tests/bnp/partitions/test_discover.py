import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.scipy.special import gammaln
from sklearn.metrics import adjusted_rand_score

import bnp
from bnp.partitions import Clusters, Component, discover, point_partition
from bnp.partitions.summaries import disagreement, same_clusters

RNG = np.random.default_rng(0)
TRUTH = np.arange(60) % 3
POINTS = 8 * np.eye(3)[TRUTH, :2] + RNG.normal(size=(60, 2))


@pytest.fixture(scope="module")
def found():
    return discover(POINTS)


def test_clusters_are_found_summarised_and_saved(found, tmp_path):
    assert found.labels.tolist() == TRUTH.tolist()
    assert (found.n_clusters, found.converged) == (3, True)
    assert np.abs(found.co_clustering() - (TRUTH[:, None] == TRUTH)).mean() < 0.03
    np.testing.assert_allclose(found.means, [POINTS[k == TRUTH].mean(axis=0) for k in range(3)])
    bnp.save(found, tmp_path / "found.nc")
    again = Clusters.restore(tmp_path / "found.nc")
    assert again.as_data() == found.as_data()
    assert bnp.show(tmp_path / "found.nc").startswith("3 clusters in 60 rows")


def test_units_change_nothing_and_noise_is_one_cluster(found):
    assert discover(POINTS * [1e-9, 1e6] + [0, 1e12]).labels.tolist() == found.labels.tolist()
    assert discover(RNG.normal(size=(60, 2))).n_clusters == 1


def test_totals_and_copied_rows_count_once(found):
    assert "'3' was left out" in (total := discover(np.c_[POINTS, POINTS.sum(1)])).describe()
    assert total.labels.tolist() == found.labels.tolist()
    assert discover(np.tile(POINTS, (3, 1))).labels.tolist() == 3 * found.labels.tolist()


def test_mixed_columns_with_gaps_keep_the_users_names():
    frame = pd.DataFrame(POINTS, [f"${i}$" for i in range(60)], ["cost $_$", "age"])
    frame = frame.assign(kind=np.array(["a", "B", "c"])[TRUTH], visits=RNG.poisson(1 + 9 * TRUTH))
    frame = frame.mask(RNG.random(frame.shape) < 0.1).assign(site="lab")
    mixed = discover(frame, types={"visits": "count"})
    assert adjusted_rand_score(TRUTH, mixed.labels) > 0.9
    assert mixed.table()["row"].tolist() == frame.index.tolist()
    assert "'site' was left out" in mixed.describe()
    assert mixed.to_tree()["figures/1"]["png"].size


def test_the_blocked_sampler_outgrows_its_first_capacity():
    truth = np.arange(1200) % 36
    points = 12 * np.c_[truth // 6, truth % 6] + RNG.normal(size=(1200, 2))
    many = discover(points, chains=2, draws=60)
    assert many.findings["method"] == "blocked"
    assert adjusted_rand_score(truth, many.labels) > 0.99


@pytest.mark.parametrize("method", ["exact", "particles", "local-map"])
def test_the_other_methods_with_a_users_component(method):
    @bnp.registry.components.register("waits")
    class Waits(Component):
        column_type = "count"

        def statistics(self, row):
            return jnp.array([1.0, row[0]])

        def log_marginal(self, statistics):
            return gammaln(1 + statistics[0]) - (1 + statistics[0]) * jnp.log1p(statistics[1])

    waits = discover(
        [1, 9000, 2, 1, 7000, 8000], method=method, component="waits", concentration=0.2
    )
    assert waits.labels.tolist() == [0, 1, 0, 0, 1, 1]


def test_summaries_ignore_labels_and_passing_outliers():
    chains = np.array([[[0, 0, 1, 1, 2]] * 4, [[2, 2, 0, 0, 1]] * 4]).repeat(5, axis=2)
    assert disagreement(chains) == 0
    assert same_clusters(chains)
    chains[0, 0, 3] = 7
    labels, confidence = point_partition(chains)
    assert labels.tolist() == chains[0, 1].tolist()
    assert confidence.min() > 0.8
    chains[1] = 0
    assert disagreement(chains) > 0.3
    assert not same_clusters(chains)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (POINTS, {"method": "exact"}, "up to 10 rows"),
        (POINTS, {"component": "poisson"}, "not a whole number"),
        (POINTS, {"component": "gauss"}, "Unknown mixture component"),
        (POINTS, {"concentration": 0}, "concentration"),
        (POINTS, {"types": {"3": "real"}}, "no column '3'"),
        (POINTS[:1], {}, "at least 2 rows"),
        (np.ones((5, 2)), {}, "no column of data varies"),
        ([[1.0, np.inf], [2, 3], [4, 5]], {}, "not a finite number"),
        (np.zeros((2_000_001, 1)), {}, "more than the limit"),
        (np.zeros((3, 3, 3)), {}, "an array of rows"),
    ],
)
def test_bad_input_is_named(table, settings, message):
    with pytest.raises(bnp.InputError, match=message):
        discover(table, **settings)
