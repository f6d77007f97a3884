import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnp
from bnp.gp.displays import DISPLAYS
from bnp.io.tables import read_experiment

SCHEMA = bnp.Schema(
    (
        bnp.Column("set_size", kind="integer", minimum=1),
        bnp.Column("delay"),
        bnp.Column("display", kind="label", required=False, refers_to="displays"),
    ),
    bnp.Column.binary("response", no=("same",), yes=("change",)),
)
CLEAN = "participant,set_size,delay,response\nZoë,2,0.5,1\nZoë,4,1.25,0\nb,8,2,\n"


def read(tmp_path, content, schema=SCHEMA, **options):
    path = tmp_path / "trials.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_experiment(schema, path, **options).trials.reset_index(drop=True)


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "title and empty rows": "Study 2, pilot\n\n" + CLEAN.replace("\nb", "\n,,,\n\nb") + "\n\n",
    "letter case and spaces": CLEAN.replace("participant,set_size", "PARTICIPANT, Set Size "),
    "words": CLEAN.replace(",1\n", ",Change\n").replace(",0\n", ",FALSE\n").replace(",\n", ",NA\n"),
    "floats": CLEAN.replace(",1\n", ",1.0\n").replace(",4,", ",4.0,"),
    "header repeated": CLEAN.replace("\nb", "\nparticipant,set_size,delay,response\nb"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_table(tmp_path, name):
    expected = pd.DataFrame(
        {
            "participant": ["Zoë", "Zoë", "b"],
            "set_size": [2.0, 4, 8],
            "delay": [0.5, 1.25, 2],
            "response": [1, 0, np.nan],
        }
    )
    pd.testing.assert_frame_equal(read(tmp_path, VARIANTS[name]), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "row 1: the file is empty"),
        (CLEAN.splitlines()[0], "row 1: the header has no rows"),
        (CLEAN.replace("delay", "wait"), "row 1: no column 'delay'.*--column delay=NAME"),
        (
            "title\n\n" + CLEAN.replace("1.25", "long"),
            "row 5, column 'delay': 'long' is not a number",
        ),
        (CLEAN.replace("1.25", ""), "row 3, column 'delay': a value is needed"),
        (CLEAN.replace("1.25", "inf"), "row 3, column 'delay': inf is not a finite"),
        (CLEAN.replace("1.25", '"1,250"'), "row 3, column 'delay'.*decimals or thousands"),
        (CLEAN.replace(",0\n", ",2\n"), "row 3, column 'response': '2' is not one of"),
        (CLEAN.replace(",4,", ",4.5,"), "row 3, column 'set_size': 4.5 is not a whole"),
        (CLEAN.replace(",4,", ",0,"), "row 3, column 'set_size': 0 must be at least 1"),
        (CLEAN.replace("\nb", "\n"), "row 4, column 'participant'"),
        (CLEAN.replace("1.25", "1,25"), "row 3: 5 cells"),
        (CLEAN.replace("4,1.25", "4"), "row 3: 3 cells"),
        (
            "participant,set_size,delay,response,delay\na,1,1,1,2\n",
            "'delay' appears more than once",
        ),
        (b"PK\x03\x04\x00\x00\x08\x00\xff\x81", "not a text table"),
    ],
)
def test_bad_input_is_placed_and_named(tmp_path, content, message):
    with pytest.raises(bnp.InputError, match=f"trials.csv.*{message}"):
        read(tmp_path, content)


def test_an_unclosed_quote_does_not_swallow_the_rows_after_it(tmp_path):
    with pytest.raises(bnp.InputError, match="quote"):
        read(tmp_path, 'participant,set_size,delay,response,note\na,1,1,1,"oops\na,2,1,0,fine\n')


def test_an_unknown_display_is_placed(tmp_path):
    schema = bnp.Schema(SCHEMA.columns, SCHEMA.response, (DISPLAYS,))
    content = "participant,set_size,delay,response,Picture\na,1,1,1,d1\na,1,1,1,d9\n"
    (tmp_path / "trials.displays.csv").write_text("picture,x,y\nd1,0,0\n")
    with pytest.raises(bnp.InputError, match="row 3, column 'Picture': 'd9' is not an id"):
        read(tmp_path, content, schema, columns={"display": "picture"})


def test_ids_that_look_like_numbers_are_unchanged(tmp_path):
    ids = ["007", "7", "1e3", "NA", "7.0"]
    rows = "".join(f"{name},1,1,1\n" for name in ids)
    assert (
        read(tmp_path, "participant,set_size,delay,response\n" + rows)["participant"].tolist()
        == ids
    )


@given(st.lists(st.floats(-1e12, 1e12), min_size=1), st.sampled_from(",;\t|"))
def test_numbers_are_read_to_the_last_digit(tmp_path_factory, values, separator):
    frame = pd.DataFrame({"participant": "a b", "set_size": 1, "delay": values, "response": True})
    assert (
        read(tmp_path_factory.mktemp("t"), frame.to_csv(sep=separator))["delay"].tolist() == values
    )
