import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.io.items import read_items

LIMITS = (100, 100)
FRAME = pd.DataFrame(
    {
        "name": ["ant", "bee", "cat", "dog", "eel", "fox"],
        "size": [0.5, 1.5, np.nan, 20.25, 3.0, 7.5],
        "flies": ["no", "Yes", "NO", "no", "", "no"],
        "home": ["land", "air", "Land", "land", "sea", "land"],
        "legs": [6, 6, 4, 4, 0, 4],
    }
)


def read(source, **types):
    items = read_items(source, types, LIMITS)
    return [(c.name, c.type, np.nan_to_num(c.values, nan=-1).tolist()) for c in items.columns]


def test_types_are_inferred_and_can_be_overridden():
    assert read_items(FRAME, None, LIMITS).names.tolist() == FRAME["name"].tolist()
    assert read(FRAME, legs="count", size="ignore") == [
        ("flies", "binary", [0, 1, 0, 0, -1, 0]),
        ("home", "categorical", [1, 0, 1, 1, 2, 1]),
        ("legs", "count", [6, 6, 4, 4, 0, 4]),
    ]


@pytest.mark.parametrize("columns", [list(FRAME), ["flies", "home"], ["size", "legs"]])
@pytest.mark.parametrize(
    ("options", "title"),
    [
        ({"index": False}, ""),
        ({}, ""),
        ({"index": False, "sep": ";", "decimal": ","}, "Animals\n\n"),
        ({"index": False, "sep": "\t", "na_rep": "NA"}, ""),
    ],
)
def test_files_as_people_save_them_give_the_same_columns(columns, options, title, tmp_path):
    (tmp_path / "t.csv").write_text(title + FRAME[columns].to_csv(**options))
    assert read(tmp_path / "t.csv") == read(FRAME[columns])


@pytest.mark.parametrize("header", [True, False])
def test_a_header_that_counts_columns_is_not_data(header, tmp_path):
    cells = np.random.default_rng(0).integers(2, size=(9, 5))
    pd.DataFrame(cells).to_csv(tmp_path / "t.csv", index=False, header=header)
    assert [values for *_, values in read(tmp_path / "t.csv")] == cells.T.tolist()


def test_a_slip_in_a_column_of_numbers_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n5,six\n7,8\n")
    with pytest.raises(bnp.InputError, match="row 4, column 'b': 'six' is not a number"):
        read(tmp_path / "t.csv")


def test_rows_of_units_and_of_totals_are_not_items(tmp_path):
    header, *lines = FRAME.to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([header, ",kg,,,count", *lines, "Total,32.75,,,24"]))
    assert read(tmp_path / "t.csv") == read(FRAME)


def test_ids_ticks_twin_headers_and_all_other_columns(tmp_path):
    (tmp_path / "t.csv").write_text("Subj,x,x,seen\n101,1,5,x\n102,2,7,\n201,4,6,X\n")
    assert read(tmp_path / "t.csv") == [
        ("x (2)", "real", [1, 2, 4]),
        ("x (3)", "real", [5, 7, 6]),
        ("seen", "binary", [1, 0, 1]),
    ]
    assert [name for name, *_ in read(FRAME, **{"*": "ignore", "legs": "real"})] == ["legs"]
    pd.DataFrame(np.arange(36.0).reshape(3, 12)).to_csv(tmp_path / "t.csv")
    assert np.shape([values for *_, values in read(tmp_path / "t.csv")]) == (12, 3)
