import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.gp import read_curve

DAYS = pd.to_datetime(["2024-01-05", "2024-01-13", "2024-02-01"])


@pytest.fixture
def file(tmp_path):
    def write(text, name="t.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "1.5,10\n2.5,20.25\n3.5,30\n",
        "t,level\n1.5,10\n2.5,20.25\n3.5,30\n",
        "Y,X\n10,1.5\n20.25,2.5\n30,3.5\n",
        "1,5;10\n2,5;20,25\n3,5;30\n",
        "t\tlevel\r\n1,5\t10\r\n2,5\t20,25\r\n3,5\t30\r\n",
        "1.5  10\n2.5  20.25\n3.5  30\n",
        "Levels in 2024,\n,\nt,level\n1.5,10\n\n2.5,20.25\n3.5,30\n,\n",
        "Levels in 2024\nCreated,2024-05-01\nt,level\n1.5,10\n2.5,20.25\n3.5,30\n",
        "A title\n1.5,10\n2.5,20.25\n3.5,30\n",
        ",t,level\n0,1.5,10\n1,2.5,20.25\n2,3.5,30\n",
        "site,t,level\nNew York,1.5,10\nNew York,2.5,20.25\nNew York,3.5,30\n",
        "# t level\n1.5 10\n2.5 20.25\n3.5 30\n",
        '"t" "level"\n"1" 1.5 10\n"2" 2.5 20.25\n"3" 3.5 30\n',
        ",0\n1.5,10\n2.5,20.25\n3.5,30\n",
        "day,2024\n1.5,10\n2.5,20.25\n3.5,30\n",
        "Y,M\n1.5,10\n2.5,20.25\n3.5,30\n",
        "level,x\n[m],[s]\n10,1.5\n20.25,2.5\n30,3.5\n",
        "1.5,10,\n2.5,20.25,\n3.5,30,\n",
    ],
)
def test_every_spelling_gives_the_same_numbers(file, text):
    x, y, _ = read_curve(file(text))
    assert x.to_numpy().ravel().tolist() == [1.5, 2.5, 3.5]
    assert y.tolist() == [10, 20.25, 30]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%Y%m%d",
        "%Y%m%d00",
        "%Y%m%d 00:00",
        "%d %b %Y",
        '"%B %d, %Y"',
        "%d-%b-%Y",
        "%Y-%m-%d 00:00",
        "%Y-%m-%dT01:00:00+01:00",
        "%m/%d/%Y 12:00 AM",
    ],
)
def test_every_spelling_gives_the_same_dates(file, form):
    x, _, _ = read_curve(file("when,v\n" + "".join(f"{day:{form}},1\n" for day in DAYS)))
    assert x["when"].tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        "2023-10 2024-01",
        "202310 202401",
        "10.2023 01.2024",
        "2023.10 2024.01",
        "2023-Q4 2024-Q1",
        "2023Q4 2024Q1",
        "Oct-2023 Jan-2024",
        "10/2023 01/2024",
    ],
)
def test_months_and_quarters(file, cells):
    x, _, _ = read_curve(file("".join(f"{cell},1\n" for cell in cells.split())))
    assert x["x"].tolist() == [pd.Timestamp("2023-10-01"), pd.Timestamp("2024-01-01")]


def test_an_ambiguous_order_is_asked_for_and_a_second_file_inherits_it(file):
    unclear = file("d,v\n01/02/2024,1\n01/03/2024,2\n")
    with pytest.raises(bnp.InputError, match=r"row 2, column 'd'.*--day-first"):
        read_curve(unclear)
    assert read_curve(unclear, day_first=False).x["d"].iloc[1] == pd.Timestamp("2024-01-03")
    clear = file("d,v\n13/02/2024,1\n01/03/2024,2\n", "clear.csv")
    assert read_curve(clear, at=unclear).at["d"].iloc[1] == pd.Timestamp("2024-03-01")


def test_utf8_with_few_special_characters_is_not_taken_for_windows_text(file):
    assert read_curve(file("x,y\n1,−3.5\n2,4\n")).y.tolist() == [-3.5, 4]


def test_weeks_and_a_late_start(file):
    weeks = read_curve(file("202351,1\n202352,2\n202401,3\n")).x["x"]
    assert weeks.diff().dropna().dt.days.tolist() == [7, 7]
    late = read_curve(file("".join(f"{i},{i if i > 250 else ''}\n" for i in range(1, 400)))).y
    assert (len(late), late.count()) == (399, 149)


def test_columns_are_chosen_by_name_or_position(file):
    path = file("a,b,c\n1,2,3\n4,5,\n")
    for x, y in ((["a", "B"], "c"), ("1,2", "3")):
        found = read_curve(path, x, y, at=file("b,a\n7,6\n", "at.csv"))
        assert found.x.to_dict("list") == {"a": [1, 4], "b": [2, 5]}
        assert found.at.to_dict("list") == {"a": [6], "b": [7]}
        np.testing.assert_array_equal(found.y, [3, np.nan])


@pytest.mark.parametrize(
    "text", ["7,5\n8,5\n", "t\n7,5\n8,5\n", "7,5;1\n8,5;2\n", "t;v\n7,5;\n8,5;\n", "7.5,1\n8.5,2\n"]
)
def test_new_inputs_come_with_or_without_header_and_outputs(file, text):
    found = read_curve(file("t;v\n1,5;2\n2,5;3\n"), at=file(text, "at.csv"))
    assert found.at["t"].tolist() == [7.5, 8.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("x,y\n", "no rows of numbers"),
        ("1\n2\n3\n", "two columns"),
        ("a,b,c\n1,2,3\n", "not clear which.*a, b, c"),
        ("x,y\n1,2\n2,lots\n3,4\n", "row 3, column 'y': 'lots' is not a number"),
        ("x,y\n1,lots\n2,3\n3,4\n", "row 2, column 'y'"),
        ("1,lots\n2,3\n3,4\n", "row 1, column '2'"),
        ("about 1,2\n2,3\n3,4\n", "row 1, column '1'"),
        ("1.949,5;112,5\n1.950,5;118,0\n", "'1.949,5' is not a number"),
        ('day,sales,id\n1,"1,200.5",7\n2,"1,300.5",8\n', "not clear which"),
        ("d;v\n1;980\n2;1.004\n", "row 3.*decimals or thousands"),
        ("0,1\n0.5,3.1\n1.5,3.3\n", "header that pandas"),
        ("Year,Month,Sales\n2020,Jan,1\n2020,Feb,2\n", "'Year' repeats, and 'Month'"),
        ("".join(f"202305{day:02},1\n" for day in range(2, 20)) + "2023051,1\n", "row 19.*date"),
        ("x,y\n1,2\n,3\n3,4\n", "row 3, column 'x': a value is needed"),
        ("x,y\n1,2\n2,3,4\n3,4\n", "row 3: 3 cells"),
        ("x,y\n1,2\n2,3\nTotal,5\n", "row 4, column 'x'"),
        ("x,y\n1/13/24,2\n1/14/24,3\n", "four digits"),
        ("x,y\n2024-01-31,2\n2024-13-01,3\n", "row 3.*not a date"),
        ("x,y\n13/01/2024,2\n01/14/2024,3\n", "row 3.*with the day first"),
        ("x,y\n10:00,2\n10:05,3\n", "'10:00' is not a number"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(file, text, cause):
    with pytest.raises(bnp.InputError, match=cause):
        read_curve(file(text))
