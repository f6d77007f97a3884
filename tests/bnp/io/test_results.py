import json
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bnp
from experiments.report import write_report
from tests.toy_models import Mean


class Configured(Mean):
    nothing: float | None = None
    switch: bool = True
    nested: dict = bnp.setting(None, "a nested setting")


@pytest.fixture(scope="module")
def fit():
    ids = np.repeat(np.array([1, "b", "007", "NA", "<é/$>"], object), 4)
    trials = pd.DataFrame({"participant": ids, "response": np.r_[np.nan, np.arange(19.0) % 3]})
    return bnp.fit(Configured(nested={"a": {"b": [1, 2]}}), trials)


def test_a_fit_round_trips_and_opens_without_its_model(fit, tmp_path):
    bnp.save(fit, tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded, fit)
    assert loaded["estimates"]["participant"].values.tolist() == ["1", "b", "007", "NA", "<é/$>"]
    assert json.loads(loaded.attrs["settings"]) == {
        "nothing": None,
        "switch": True,
        "nested": {"a": {"b": [1, 2]}},
    }
    assert bnp.show(tmp_path / "fit.nc") == bnp.show(fit)


def test_a_reloaded_fit_predicts_with_its_side_tables(tmp_path):
    simulation = bnp.simulate("numerosity", participants=2, trials=30, settings={"prior": "rbf"})
    fit = bnp.fit(
        "numerosity", simulation.trials, tables=simulation.tables, settings={"prior": "rbf"}
    )
    bnp.save(fit, tmp_path / "fit.nc")
    np.testing.assert_allclose(
        bnp.predict(bnp.load(tmp_path / "fit.nc"))["predicted"], fit["predictions"]["response"]
    )


def test_arviz_reads_the_posterior(fit):
    means = arviz_stats.mean(fit, var_names="mean", round_to="none")
    np.testing.assert_allclose(means["mean"], fit["estimates"]["estimate"].sel(parameter="mean"))


def test_a_setting_that_cannot_be_saved_is_refused_before_fitting():
    with pytest.raises(bnp.InputError, match="could not be saved"):
        Configured(nested={"f": print})


def test_a_failed_save_keeps_the_old_file(fit, tmp_path):
    bnp.save(fit, tmp_path / "fit.nc")
    broken = fit.copy()
    broken.attrs = fit.attrs | {"extra": {"a": None}}
    with pytest.raises(bnp.InputError, match="not written"):
        bnp.save(broken, tmp_path / "fit.nc")
    xr.testing.assert_identical(bnp.load(tmp_path / "fit.nc"), fit)
    assert len(list(tmp_path.iterdir())) == 1


def test_foreign_damaged_and_future_files_are_named(fit, tmp_path):
    future = fit.copy()
    future.attrs = fit.attrs | {"bnp_format": 99}
    bnp.save(future, tmp_path / "future.nc")
    xr.Dataset({"a": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "future.nc").read_bytes()[:3000])
    for name, message in (("future", "Upgrade"), ("foreign", "did not write"), ("cut", "damaged")):
        with pytest.raises(bnp.InputError, match=message):
            bnp.load(tmp_path / f"{name}.nc")


def test_a_file_of_format_1_opens_whole():
    saved = bnp.load(Path(__file__).with_name("format-1-fit.nc"))
    assert saved["estimates"]["parameter"].values.tolist() == [
        "capacity",
        "attention",
        "guess[high]",
        "guess[low]",
    ]
    assert "change-detection-slots, map" in bnp.show(saved)
    np.testing.assert_allclose(bnp.predict(saved)["predicted"], saved["predictions"]["response"])


def test_a_study_of_format_1_opens_whole_without_its_code(tmp_path):
    saved = bnp.load(Path(__file__).with_name("format-1-study.nc"))
    assert saved["results"]["value"].values.tolist() == [0, 1]
    write_report([saved], tmp_path / "study.html")
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    assert "Responding grows." in page
    assert "base64,iVBOR" in page


def test_clusters_and_features_of_format_1_open_whole():
    clusters = bnp.partitions.Clusters.restore(Path(__file__).with_name("format-1-clusters.nc"))
    assert clusters.labels.tolist() == [0, 0, 1, 1]
    assert clusters.co_clustering()[0, 1] > 0.5 > clusters.co_clustering()[0, 2]
    features = bnp.features.Features.restore(Path(__file__).with_name("format-1-features.nc"))
    assert features.owners.sum(axis=0).tolist() == [5, 4]
    assert features.reconstruction().round()[0].values.tolist() == [1, 1, 1, 0, 0, 0]


def test_views_relations_and_trees_of_format_1_open_whole():
    folder = Path(__file__).parent
    views = bnp.partitions.Views.restore(folder / "format-1-views.nc")
    assert views.views.tolist() == [0, 0, 1, 1]
    assert views.impute()[["row", "column", "value"]].values.tolist() == [[0, "b", "no"]]
    assert views.simulate(200, {"b": "yes"})["a"].median() > 3
    relations = bnp.partitions.Relations.restore(folder / "format-1-relations.nc")
    assert relations.labels["row"].tolist() == [0] * 5 + [1] * 5
    assert relations.predict([(0, 1), (0, 9)])["probability"].round().tolist() == [1, 0]
    tree = bnp.partitions.Hierarchy.restore(folder / "format-1-tree.nc")
    assert tree.paths[:4].tolist() == [[0, 1, 2], [0, 1, 3], [0, 4, 5], [0, 4, 6]]
    assert tree.co_clustering(1)[0, 1] > 0.5 > tree.co_clustering(2)[0, 1]
    assert all(found.plot().axes for found in (views, relations, tree))
