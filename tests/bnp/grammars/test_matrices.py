"""The search over matrix decompositions, as users call it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import bnp
from bnp.grammars.matrices import Decomposition, discover
from bnp.grammars.matrices.productions import Production
from bnp.grammars.matrices.refitting import refitted
from bnp.grammars.matrices.scaling import read_matrix
from experiments.cli import app
from experiments.studies.model_grammars_stimuli import STRUCTURES, matrix
from tests.sampler_checks import in_order
from tests.study_checks import checked_effects

QUICK = {"beam": 1, "folds": 2, "draws": 12}
KNOWN_MISS = pytest.param(
    "binary factorisation",
    marks=pytest.mark.xfail(
        raises=AssertionError,
        strict=True,
        reason="on this matrix it goes a step too far, to (BG+G)(GBᵀ+G)+G",
    ),
)


def clustered(rng, n=60, d=40):
    labels = np.arange(n) % 3
    return labels, rng.normal(size=(3, d))[labels]


def test_clusters_are_found_in_any_units_and_gaps_are_filled():
    rng = np.random.default_rng(0)
    (labels, signal), units = clustered(rng), 10 ** rng.uniform(-2, 3, 40)
    values = (signal + rng.normal(0, 0.5, signal.shape) + 50) * units
    gaps = rng.random(values.shape) < 0.3
    found = discover(np.where(gaps, np.nan, values), depth=2, **QUICK)
    assert (found.structure, found.converged) == ("MG+G", True)
    assert in_order(found.components["rows' clusters"].argmax("row cluster")) == tuple(labels)
    assert "3 clusters, of 20, 20, 20" in found.describe()
    filled = found.imputed().to_numpy()
    assert_array_equal(filled[~gaps], values[~gaps])
    # The mean of a cluster's 14 or so cells is within 0.5 / √14 of its centre.
    assert np.std((filled / units - 50 - signal)[gaps]) < 0.18
    assert 0.85 < np.std(((filled - values) / found.cells["sd"].to_numpy())[gaps]) < 1.15


@pytest.mark.parametrize("scale", ["auto", "columns"])
def test_words_among_numbers_leave_the_noise_even(scale):
    rng = np.random.default_rng(0)
    for _ in range(6):
        labels, signal = clustered(rng, 30, 14)
        table = pd.DataFrame(rng.normal(signal, 0.3)).add_prefix("x")
        table["colour"], table["first"] = np.array(["red", "green", "blue"])[labels], labels == 0
        values = pd.DataFrame(read_matrix(table, None, scale).standardised(rng))
        noise = (values - values.groupby(labels).transform("mean")).std()
        assert noise.max() < 3 * noise.median()


def test_copies_and_sums_of_columns_leave_the_noise_even():
    rng = np.random.default_rng(0)
    for _ in range(6):
        labels, signal = clustered(rng, 30, 14)
        cells = rng.normal(signal, 0.3)
        table = np.c_[cells, 2.54 * cells[:, 0], cells[:, 1] + cells[:, 2]]
        values = pd.DataFrame(read_matrix(table, None, "auto").standardised(rng)[:, :14])
        noise = (values - values.groupby(labels).transform("mean")).std()
        assert noise.max() < 3 * noise.median()


def test_a_centred_column_that_never_varies_is_filled_with_its_value():
    values = np.c_[np.random.default_rng(0).normal(size=(12, 10)), [np.nan, *[2020] * 11]]
    assert discover(values, depth=1, beam=1, folds=1, draws=8).imputed()[0, -1] == 2020


def test_binary_features_are_found():
    rng = np.random.default_rng(0)
    owners = rng.random((80, 3)) < 0.3
    found = discover(
        owners @ rng.normal(size=(3, 40)) + rng.normal(0, 0.4, (80, 40)), depth=1, **QUICK
    )
    assert found.structure == "BG+G"
    own = found.components["rows' features"].to_numpy()[:, 1:] > 0
    assert set(map(tuple, own.T)) == set(map(tuple, owners.T))


def test_a_walk_needs_its_order():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 80)).cumsum(axis=1) + rng.normal(size=(12, 80))
    assert discover(values, depth=1, **QUICK).structure == "GCᵀ+G"
    assert "C" not in discover(rng.permutation(values, axis=1), depth=1, **QUICK).structure


def test_column_means_are_not_taken_for_dynamics():
    rng = np.random.default_rng(0)
    values = matrix("low rank", rng, (60, 40), 0.25, 2) + rng.normal(0, 2, 40)
    assert discover(values, depth=2, **QUICK).structure == "GG+G"
    votes = rng.random((60, 40)) < rng.random(40)
    assert discover(votes, depth=1, **QUICK).findings["name"] == "one mean for all rows"


@pytest.mark.parametrize("binary", [False, True])
def test_noise_has_no_structure(binary):
    values = np.random.default_rng(0).normal(size=(50, 30))
    found = discover(values > 0.5 if binary else values, **QUICK)
    assert (found.structure, found.components) == ("G", {})
    assert len(found.candidates) == 1 + 7


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["clustered factors", "sparse coding", KNOWN_MISS])
def test_structures_of_several_productions_are_found_at_full_size(kind):
    assert discover(matrix(kind, np.random.default_rng(0))).structure in STRUCTURES[kind]


@pytest.mark.slow
def test_the_last_fit_finds_more_clusters_than_it_starts_with(float64):
    rng = np.random.default_rng(0)
    labels = np.arange(240) % 40
    points = rng.normal(size=(40, 30))[labels] + rng.normal(0, 0.2, (240, 30))
    fit = refitted(points, [Production((), "G", "clusters")], 24, rng)
    assert in_order(fit.root.left.value.argmax(axis=1)) == tuple(labels)


def test_the_command_reads_a_saved_sheet_and_writes_everything(tmp_path):
    rng = np.random.default_rng(0)
    signal = clustered(rng, 15, 30)[1]
    votes = pd.DataFrame(np.where(signal > 0, 1.0, -1.0), columns=[f"v{n}" for n in range(30)])
    votes.index = pd.Index([r"$\bad{$ <b>", *"abcdefghijklmn"], name="name")
    truth, votes.iloc[4, 7] = votes.iloc[4, 7], np.nan
    text = votes.to_csv(sep=";", decimal=",")
    (tmp_path / "votes.csv").write_text(f"Votes in May\n\n{text}", encoding="utf-8")
    line = ["discover", "matrix", str(tmp_path / "votes.csv"), "--out", str(tmp_path / "out")]
    done = CliRunner().invoke(app, [*line, "--json", "--set", "depth=1", "--set", "folds=2"])
    printed, direct = json.loads(done.stdout), discover(votes, depth=1, folds=2)
    assert printed == direct.as_data()
    assert (printed["n_imputed"], printed["names"][0]) == (1, votes.index[0])
    filled = pd.read_csv(tmp_path / "out/rows.csv", index_col=0)
    assert 0.5 < filled.iloc[4, 7] * truth <= 1
    assert Decomposition.restore(tmp_path / "out/matrix.nc").describe() == direct.describe()
    assert printed["structure"] in (tmp_path / "out/index.html").read_text(encoding="utf-8")


def test_a_file_of_format_1_opens_whole():
    saved = Decomposition.restore(Path(__file__).parents[1] / "io/format-1-matrix.nc")
    assert saved.structure == saved.as_data()["structure"] == "MG+G"
    assert saved.components["rows' clusters"].sum("row").to_numpy().tolist() == [6, 6, 6]
    assert saved.cells["observed"].isnull().sum() == 1
    assert saved.table().notna().all(axis=None)
    assert saved.candidates["gain"].idxmax() == 1
    assert "3 clusters" in bnp.show(saved.tree)


def test_scaling_follows_the_noise_and_not_the_signal():
    rng = np.random.default_rng(0)
    values, units = matrix("low rank", rng, (200, 40), 0.1, 3), 10 ** rng.uniform(-3, 3, 40)
    assert np.ptp(read_matrix(values, None, "auto").unit) == 0
    ratios = read_matrix(values * units, None, "auto").unit / units
    assert_allclose(ratios, np.median(ratios), rtol=0.25)
    assert np.ptp(read_matrix(values * units, None, "matrix").unit) == 0


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (np.eye(9, 30), {}, "At least 10 of each"),
        (np.ones((20, 20)), {}, "no column of data varies"),
        (np.eye(10_001, 2), {}, "10,001 rows are more than the limit"),
        (np.eye(5001, 200), {}, "1,000,200 cells are more than the limit"),
        (np.where(np.tri(40, 20, 1) * np.tri(20, 40).T, np.eye(40, 20), np.nan), {}, "are empty"),
        (np.where(np.eye(20), np.inf, np.arange(20.0) ** 2), {}, "inf"),
        (np.eye(20), {"depth": 0}, "depth=0"),
        (np.eye(20), {"scale": "rows"}, "choose from auto, matrix, columns"),
    ],
)
def test_bad_input_is_refused(table, settings, message):
    with pytest.raises(bnp.InputError, match=message):
        discover(table, **settings)


def test_the_study_recovers_co_clusters():
    effects = checked_effects(
        "model-grammars", kinds="noise,co-clusters", size=60, noise=0.3, depth=2, published=False
    )
    assert [(name, own.holds) for name, own in effects.items()] == [
        ("noise", True),
        ("co-clusters", True),
    ]
    with pytest.raises(bnp.InputError, match="co-clusters"):
        bnp.run("model-grammars", settings={"kinds": "coclusters"})


def test_the_senate_is_read_whole(published):
    tables = published("senate111")
    votes = tables["trials"].set_index("senator")
    assert (votes.shape, tables["senators"]["democrat"].sum()) == ((98, 696), 58)
    assert votes.isna().mean(axis=None) == pytest.approx(0.035, abs=5e-4)


@pytest.mark.slow
def test_the_study_fills_in_published_matrices(published):
    published("animals50"), published("senate111")
    effects = checked_effects("model-grammars", kinds="noise")
    assert effects["animals50/hidden-cells"].holds
    assert effects["senate111/hidden-cells"].holds
