"""Tables of features, similarities and relations, as people save them."""

import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.grammars import forms
from bnp.grammars.forms.reading import read_table

NAMES = ["red", "green", "blue", "grey"]
ALIKE = np.array([[1, 0.5, 0.25, 0.1], [0.5, 1, 0.4, 0.2], [0.25, 0.4, 1, 0.6], [0.1, 0.2, 0.6, 1]])
FRAME = pd.DataFrame(ALIKE, NAMES, NAMES)
CLEAN, BARE = FRAME.to_csv(), FRAME.to_csv(header=False, index=False)
LINKS = np.eye(4, k=1)
APART = np.abs(np.arange(6)[:, None] - np.arange(6)) / 2


@pytest.fixture
def read(tmp_path):
    def from_text(source, kind="auto"):
        if isinstance(source, str):
            (tmp_path / "table.csv").write_text(source, encoding="utf-8")
            source = tmp_path / "table.csv"
        return read_table(source, kind, None, False)

    return from_text


SPELLINGS = {
    "clean": CLEAN,
    "decimal comma": FRAME.to_csv(sep=";", decimal=","),
    "title and empty rows": "Colours\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    "no corner": FRAME.to_csv(sep=" ", index_label=False),
    "other order and case": FRAME.iloc[:, ::-1].rename(columns=str.upper).to_csv(sep="\t"),
    "only a header": FRAME.to_csv(index=False),
    "only a first column": FRAME.to_csv(header=False),
    "abbreviated header": FRAME.rename(columns=lambda name: name[:-1]).to_csv(),
    "names last": FRAME.reset_index().iloc[:, ::-1].to_csv(index=False),
    "frame": FRAME,
    "frame with a column of names": FRAME.reset_index(),
    "frame with no index": FRAME.reset_index(drop=True),
}


@pytest.mark.parametrize("source", SPELLINGS.values(), ids=SPELLINGS)
def test_a_square_matrix_is_read_however_it_is_saved(read, source):
    table = read(source)
    assert (table.kind, table.names.tolist()) == ("similarity", NAMES)
    np.testing.assert_array_equal(table.values, ALIKE)


@pytest.mark.parametrize(("source", "first"), [(BARE, 1), ("Colours\n" + BARE, 1), (ALIKE, 0)])
def test_a_matrix_needs_no_names(read, source, first):
    table = read(source)
    assert (table.kind, table.names.tolist()) == ("similarity", [*range(first, first + 4)])
    np.testing.assert_array_equal(table.values, ALIKE)


def test_an_empty_diagonal_does_not_make_the_first_row_a_header(read):
    hollow = pd.DataFrame(np.where(np.eye(4), np.nan, ALIKE), range(1, 5), range(1, 5))
    for text in (hollow.to_csv(), hollow.to_csv(header=False, index=False)):
        np.testing.assert_array_equal(read(text).values, hollow)


def test_a_triangle_scores_as_the_whole(tmp_path):
    rows = [row.split(",")[: n + 1 if n else None] for n, row in enumerate(CLEAN.splitlines())]
    (tmp_path / "half.csv").write_text("\n".join(map(",".join, rows)))
    graph = forms.Graph.of([(0, 1)], [0, 0, 1, 1])
    assert forms.score(tmp_path / "half.csv", "chain", graph) == forms.score(ALIKE, "chain", graph)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (LINKS, "relation"),
        (3 * LINKS, "relation"),
        (LINKS + LINKS.T, "relation"),
        (pd.DataFrame(LINKS > 0, NAMES, NAMES), "relation"),
        (np.arange(16.0).reshape(4, 4) / 3, "features"),
        (np.c_[ALIKE, ALIKE], "features"),
        (np.c_[[0.5, 0.1, 0.7, 0.2], ALIKE], "features"),
        ("name,legs,covering\nant,6,shell\ncat,4,fur\ndog,4,fur\nhen,2,down\n", "features"),
    ],
)
def test_the_kind_of_data_is_told_from_the_table(read, source, kind):
    assert read(source).kind == kind


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (CLEAN.replace("0.25", "lots", 1), {}, "row 2, column 'blue': 'lots'"),
        (CLEAN.replace("\ngrey", "\ngray"), {}, "'gray' names only a row"),
        (BARE.replace("1.0", "inf", 1), {}, "inf is not a finite number"),
        (CLEAN.replace(",0.25", "", 1), {}, "row 2: 4 cells"),
        ("a,b\nann,bob\nbob,cy\ncy,dan\ndan,ann\n", {}, "list of pairs"),
        ("from,to,n\n1,2,5\n2,3,1\n3,4,2\n4,1,2\n", {}, "list of pairs"),
        (1 - ALIKE, {}, "If these are distances"),
        (np.where(np.tri(6, k=-1), APART, np.nan), {}, "look like distances"),
        (3 * (LINKS + LINKS.T), {}, "counts of a relation, or ratings"),
        (ALIKE, {"data": "relation"}, "from '0' to '1' is 0.5"),
        (np.ones((4, 6)), {"data": "similarity"}, "must be a square matrix"),
        (np.zeros((4, 4)), {}, "the same for every pair"),
        (np.ones((4, 6)), {}, "no column of data varies"),
        (np.full((4, 4), np.nan), {}, "has no values"),
        (np.c_[ALIKE, ALIKE] * [[1], [np.nan], [1], [1]], {}, "'1' has no values"),
        (ALIKE[:2], {}, "3 to 100 rows, and there are 2"),
        (np.eye(101), {}, "3 to 100 rows, and there are 101"),
        (np.eye(101, 3), {}, "limit of 100"),
        (ALIKE, {"forms": "rnig"}, "Did you mean 'ring'"),
        (LINKS, {"forms": "tree"}, "do not apply to a relation"),
    ],
)
def test_a_faulty_table_gets_a_message_with_the_cause(tmp_path, source, settings, message):
    if isinstance(source, str):
        (tmp_path / "table.csv").write_text(source)
        source = tmp_path / "table.csv"
    with pytest.raises(bnp.InputError, match=message):
        forms.discover(source, **settings)


@pytest.mark.parametrize("half", [np.tril(ALIKE), pd.DataFrame(np.triu(ALIKE), NAMES, NAMES)])
def test_a_triangle_may_be_padded_with_zeros(half):
    graph = forms.Graph.of([(0, 1)], [0, 0, 1, 1])
    assert forms.score(half, "chain", graph) == forms.score(ALIKE, "chain", graph)


def test_similarities_with_no_diagonal_are_not_taken_for_distances(read):
    assert read(np.where(np.eye(6), np.nan, np.exp(-APART))).kind == "similarity"


def test_a_triangle_of_links_holds_both_ways(read):
    links = LINKS + LINKS.T
    np.testing.assert_array_equal(read(np.where(np.tri(4), links, np.nan)).values, links)
    np.testing.assert_array_equal(read(np.triu(np.ones((4, 4)))).values, np.triu(np.ones((4, 4))))


def test_a_form_is_scored_only_on_relations_that_it_applies_to():
    graph = forms.Graph.of([(0, 1)], [0, 0, 1, 1])
    for form, message in (("tree", "does not apply"), ("order", "Say directed=True")):
        with pytest.raises(bnp.InputError, match=message):
            forms.score(LINKS, form, graph)


@pytest.mark.parametrize(
    ("homes", "length", "message"),
    [([0, 1], 0, "positive"), ([0, 1], [1, 2], "or 1 of them"), ([0, 3], 1, "node 2")],
)
def test_a_faulty_graph_is_not_simulated(homes, length, message):
    with pytest.raises(bnp.InputError, match=message):
        forms.simulate(forms.Graph.of([(0, 1)], homes), 5, link_length=length)


def test_unrelated_rows_are_likened_to_noise():
    found = forms.discover(0.9 * np.eye(4) + 1e-4, forms="partition", restarts=0)
    assert "pure noise" in found.notes[-1]


def test_too_many_patterns_of_gaps_are_refused():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((100, 501)) < 0.2, np.nan, rng.normal(size=(100, 501)))
    with pytest.raises(bnp.InputError, match="501 patterns, and with 100 rows the limit is 500"):
        forms.discover(values)
