"""Workbooks, Parquet, folders, and the files of PsychoPy and jsPsych."""

import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.io.items import read_items
from bnp.io.tables import read_experiment

SCHEMA = bnp.Schema(
    (bnp.Column("size", kind="integer"), bnp.Column("delay")),
    bnp.Column.binary("response", no=("same",), yes=("change",)),
)
CLEAN = pd.DataFrame(
    {
        "participant": ["007", "007", "7", "7"],
        "size": [2, 4, 8, 2],
        "delay": [1.004, 980, 200, 500],
        "response": [True, False, None, True],
    }
)
JSPSYCH = """participant,trial_type,trial_index,task,size,delay,response
007,instructions,0,,,," "
007,keys,1,test,2,1.0040,j
007,keys,2,fixation,,,null
007,keys,3,test,4,980,F
7,keys,0,test,8,200,null
7,keys,1,test,2,500,j
7,survey,2,,,,"{""age"":30}"
"""
PSYCHOPY = """size,delay,trials.thisN,welcome.keys,key_resp.keys,participant,psychopyVersion,
,,,space,,007,2024.1,
2,1.0040,0,,change,007,2024.1,
4,980,1,,same,007,2024.1,
8,200,0,,None,7,2024.1,
2,500,1,,change,7,2024.1,
,,,,,7,2024.1,
"""


def assert_clean(source, left_out, **options):
    found = read_experiment(SCHEMA, source, **options)
    expected = CLEAN.assign(response=[1, 0, np.nan, 1])
    trials = found.trials.reset_index(drop=True)[list(CLEAN)]
    pd.testing.assert_frame_equal(trials, expected, check_dtype=False)
    assert found.sheet.left_out == left_out
    assert all(f"{n} {reason}" in " ".join(found.notes) for reason, n in left_out.items())


def written(path, text):
    path.write_text(text, encoding="utf-8-sig")
    return path


def test_a_workbook_with_a_title_a_total_and_another_sheet(tmp_path):
    rows = pd.concat(
        [
            CLEAN[:2],
            pd.DataFrame([{}]),
            CLEAN[2:],
            pd.DataFrame([{"participant": "Total", "size": 16}]),
        ]
    )
    with pd.ExcelWriter(tmp_path / "b.xlsx") as book:
        pd.DataFrame({"Notes": ["pilot"]}).to_excel(book, sheet_name="About", index=False)
        rows.rename(columns=str.upper).to_excel(book, sheet_name="Data", startrow=2, index=False)
        book.sheets["Data"]["A1"] = "Study 2"
    assert_clean(tmp_path / "b.xlsx", {"above the header": 2, "empty": 1, "of totals": 1})
    with pd.ExcelWriter(tmp_path / "b.xlsx", mode="a") as book:
        CLEAN.to_excel(book, sheet_name="Copy", index=False)
    with pytest.raises(bnp.InputError, match=r"Say .*b.xlsx#Data or .*b.xlsx#Copy"):
        read_experiment(SCHEMA, tmp_path / "b.xlsx")
    assert_clean(f"{tmp_path}/b.xlsx#Copy", {})
    assert read_items(f"{tmp_path}/b.xlsx#Copy", None, (9, 9)).columns[1].values[0] == 1.004


def test_parquet(tmp_path):
    CLEAN.astype({"response": "boolean"}).set_index("participant").to_parquet(
        tmp_path / "t.parquet"
    )
    assert_clean(tmp_path / "t.parquet", {})


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(bnp.InputError, match=f"{name} cannot be read as"):
        read_experiment(SCHEMA, written(tmp_path / name, "participant,size\n"))


def test_a_folder_names_people_by_file_and_places_faults_in_them(tmp_path):
    CLEAN[:2].drop(columns="participant").to_excel(tmp_path / "007.xlsx", index=False)
    written(tmp_path / "7.csv", "Delay;Size;Response\n200;8;\n\n500;2;yes\n")
    written(tmp_path / "7.log", "what happened")
    assert_clean(tmp_path, {"empty": 1})
    written(tmp_path / "8.csv", "delay,size,response\n1,2,yes\n1,two,no\n")
    with pytest.raises(bnp.InputError, match=r"8.csv, row 3, column 'size'"):
        read_experiment(SCHEMA, tmp_path)


def test_a_folder_with_one_person_twice_is_refused(tmp_path):
    CLEAN.to_csv(tmp_path / "a.csv", index=False)
    CLEAN.to_csv(tmp_path / "a copy.csv", index=False, sep=";")
    with pytest.raises(bnp.InputError, match="hold the same trials"):
        read_experiment(SCHEMA, tmp_path)


def test_screens_that_are_no_trials_are_left_out_and_counted(tmp_path):
    keys = {"f": "same", "j": "change"}
    assert_clean(written(tmp_path / "j.csv", JSPSYCH), {"with no stimulus": 3}, recode=keys)
    columns = {"response": "key_resp.keys"}
    assert_clean(written(tmp_path / "p.csv", PSYCHOPY), {"with no stimulus": 2}, columns=columns)


def test_coded_keys_with_a_gap_are_recoded(tmp_path):
    CLEAN.assign(response=[2, 1, None, 2]).to_csv(tmp_path / "t.csv", index=False)
    assert_clean(tmp_path / "t.csv", {}, recode={"1": "same", "2": "change"})


def test_practice_is_not_fitted_unasked(tmp_path):
    path, keys = (
        written(tmp_path / "j.csv", JSPSYCH + "7,keys,3,Practice,2,5,f\n"),
        {"f": 0, "j": 1},
    )
    with pytest.raises(bnp.InputError, match="--where 'task!=practice'"):
        read_experiment(SCHEMA, path, recode=keys)
    assert_clean(path, {"by task=test": 4}, recode=keys, where={"task": "Test"})
    with pytest.raises(bnp.InputError, match="no row has task = 'tset'"):
        read_experiment(SCHEMA, path, where={"task": "tset"})


def test_a_learner_is_not_shown_a_trial_twice_by_its_fixation_row(tmp_path):
    learner = bnp.Schema(SCHEMA.columns, SCHEMA.response, sequential=True)
    path = written(tmp_path / "j.csv", JSPSYCH.replace("fixation,,", "fixation,4,980"))
    with pytest.raises(bnp.InputError, match=r"'fixation' have no response"):
        read_experiment(learner, path, recode={"f": 0, "j": 1})


def test_a_response_whose_stimulus_is_lost_is_not_dropped():
    with pytest.raises(bnp.InputError, match="row 1, column 'size': a value is needed"):
        read_experiment(SCHEMA, CLEAN.assign(size=[2, None, 8, 2], delay=[1, None, 1, 1]))
