"""The command, run as users run it."""

import contextvars
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnp
from bnp.summary import as_data
from experiments.cli import app, main
from tests.experiments.test_search_studies import CASES as SEARCH_STUDIES
from tests.forking import run_script
from tests.function_effects import assert_function_effects

COMMAND = Path(sys.executable).with_name("bnp")
# These have tests of their own, through tests/study_checks.py, and need not be run twice.
CHECKED_ALONE = {
    *SEARCH_STUDIES,
    "automatic-statistician",
    "category-hierarchy",
    "cross-cutting-categories",
    "extinction",
    "feature-learning",
    "model-grammars",
    "relational-systems",
    "size-principle",
    "statistical-regularities",
    "structural-forms",
    "summation",
}


@pytest.fixture
def run(tmp_path):
    def command(line, status=0, afresh=False):
        if afresh:
            words = [COMMAND, *line.split()]
            done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        else:
            script = f"import sys, experiments.cli; sys.argv = {['bnp', *line.split()]!r}"
            done = run_script(f"{script}; experiments.cli.main()", tmp_path)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return (
            done.stderr if status else json.loads(done.stdout) if "--json" in line else done.stdout
        )

    return command


def test_help_and_list_import_nothing_heavy(run):
    script = "import sys, experiments.cli, bnp; bnp.list(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"jax", "numpy", "pandas"} & set(loaded)
    assert "simulate" in run("--help", afresh=True)
    listed = run("list --json", afresh=True)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert listed["models"] == sorted(project["entry-points"]["bnp.models"])
    assert {"studies", "kernels", "datasets"} <= listed.keys()


def test_every_name_is_described(run):
    for kind, names in run("list --json").items():
        assert all(bnp.list(name)[kind]["description"] for name in names)
    described = run("list short-term-memory")
    assert all(word in described for word in ("study_1", "criterion", "probe_noise", "Schulz"))


@pytest.mark.parametrize("model", ["change-detection-slots", "social-groups"])
def test_what_simulate_writes_fit_reads_back(run, tmp_path, model):
    run(f"simulate {model} --participants 2 --trials 40 --out data/t.csv")
    fit = run(
        f"fit {model} data/t.csv --out fit.nc --json", afresh=model == "change-detection-slots"
    )
    truth = pd.read_csv(tmp_path / "data/t.parameters.csv", index_col="participant")
    assert [person["participant"] for person in fit["participants"]] == list(truth.index)
    for person in fit["participants"]:
        assert (person["n_trials"], list(person["parameters"])) == (40, list(truth.columns))
        assert person["log_likelihood"] < 0
    assert as_data(bnp.load(tmp_path / "fit.nc")) == fit


def test_own_column_names_and_a_report_in_which_text_stays_text(run, tmp_path):
    trials = bnp.simulate("change-detection-slots", participants=1, trials=60).trials
    trials = trials.assign(participant="<script>x</script>", condition=["$a^$", "b/c"] * 30)
    trials.rename(columns={"participant": "Who"}).to_csv(tmp_path / "t.csv", sep=";")
    assert "<script>x" in run(
        "fit change-detection-slots t.csv --column participant=Who --out f.nc"
    )
    run("show f.nc --out report")
    page = (tmp_path / "report/index.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert page.count("data:image/png") == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit numerosity t.csv", "t.csv, row 3, column 'response': 'lots' is not a number"),
        ("fit numerosty t.csv", "Did you mean 'numerosity'"),
        ("fit numerosity absent.csv", "absent.csv: no such file"),
        ("fit numerosity t.csv --set prior", "NAME=VALUE"),
        ("fit numerosity t.csv --out t.csv", "netCDF"),
        ("simulate numerosity --design t.csv --out t.csv", "one of the inputs"),
        ("discover curve t.csv --y height", "no column 'height'"),
        ("discover curve t.csv --out t.csv", "one of the inputs"),
        ("discover curve t.csv --out t.xlsx", "give a folder"),
        ("fit numerosity t.csv --effect gain=age", "needs --method hierarchical"),
        ("compare t.csv", "two fits or more"),
        ("list --plugin t.csv", "must be a .py file"),
        ("run numerosity --set w=7", "Setting w="),
        ("show t.csv", "not a netCDF result"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(tmp_path, monkeypatch, capsys, line, message):
    content = "participant,n_dots,response\na,20,18\na,30,lots\n"
    (tmp_path / "t.csv").write_text(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["bnp", *line.split()])
    with pytest.raises(SystemExit, match=r"^2$"):
        contextvars.copy_context().run(main)
    assert message in capsys.readouterr().err
    assert (tmp_path / "t.csv").read_text() == content


def test_all_stands_for_every_study(monkeypatch):
    asked = []
    monkeypatch.setattr(
        "experiments.report.run_studies", lambda names, *_: asked.extend(names) or []
    )
    contextvars.copy_context().run(app, ["run", "all"], standalone_mode=False)
    assert asked == bnp.registry.studies.names()


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_run_works_offline_into_one_self_contained_page(run, tmp_path, monkeypatch, whole):
    monkeypatch.delenv("BNP_DATA", raising=False)
    names = [name for name in bnp.registry.studies.names() if name not in CHECKED_ALONE]
    names = names if whole else ["numerosity", "change-detection", "social-influence"]
    studies = run(f"run {' '.join(names)} --set patterns=6 --out report --json")["studies"]
    assert [study["name"] for study in studies] == names
    if whole:
        assert_function_effects(studies)
    page = (tmp_path / "report/index.html").read_text()
    assert (
        page.count('src="')
        == page.count('src="data:')
        == len(list(tmp_path.glob("report/figures/*")))
        == sum(
            "caption" in group.attrs
            for path in tmp_path.glob("report/*.nc")
            for group in bnp.load(path).subtree
        )
        > 2 * len(studies)
    )
    for study in studies:
        assert all(effect["holds"] or effect["reason"] for effect in study["effects"])
        assert len({effect["name"] for effect in study["effects"]}) == len(study["effects"])
        assert as_data(bnp.load(tmp_path / f"report/{study['name']}.nc")) == study
    assert run("show report/numerosity.nc --json") in studies


def test_discover_curve_forecasts_at_another_files_dates(run, tmp_path):
    days, rng = pd.date_range("2025-01-01", periods=70), np.random.default_rng(0)
    truth = 50 + 5 * np.sin(2 * np.pi * np.arange(70) / 7)
    table = pd.DataFrame({"Tag": days, "<b>Umsatz</b>": truth + rng.normal(0, 0.3, 70), "Nr": 1})
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "index": False}
    table[:60].to_csv(tmp_path / "t.csv", **german)
    table[:59:-1]["Tag"].to_csv(tmp_path / "at.csv", **german)
    found = run(
        "discover curve t.csv --x tag --column y=2 --at at.csv --set depth=3 --out o --json"
    )
    assert found["structure"] == "Cycle + White"
    assert found["periods"] == pytest.approx([7], rel=0.01)
    assert found["x"][0] == "2025-03-11"
    assert (np.abs(found["mean"] - truth[:59:-1]) < 2 * np.array(found["sd"])).all()
    assert max(found["sd"]) < 0.6
    assert run("show o/curve.nc --json") == found
    assert pd.read_csv(tmp_path / "o/forecast.csv")["mean"].tolist() == pytest.approx(found["mean"])
    assert "&lt;b&gt;Umsatz" in (tmp_path / "o/index.html").read_text()


def test_discover_clusters_keeps_names_as_text(run, tmp_path):
    (tmp_path / "t.csv").write_text("id;a;b;c\n=1+1;y;y;y\n<i>;y;y;y\n007;n;n;n\n7;n;n;n\n")
    found = run("discover clusters t.csv --type c=categorical --set method=exact --out o --json")
    assert found["labels"] == [0, 0, 1, 1]
    assert found["names"] == ["=1+1", "<i>", "007", "7"]
    assert run("show o/clusters.nc --json") == found
    assert "\n'=1+1,0," in (tmp_path / "o/rows.csv").read_text()
    assert "&lt;i&gt;" in (tmp_path / "o/index.html").read_text()


def test_discover_relations_predicts_from_a_list_and_keeps_names_as_text(run, tmp_path):
    people = ["=1+1", "<i>", "007", "7", "$a$", "ann", "bo", "cy", "di", "ed"]
    links = [(a, b) for i, a in enumerate(people) for b in people[i + 1 : 5 if i < 5 else 10]]
    pd.DataFrame(links, columns=["from", "to"]).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "at.csv").write_text("to,from\nAnn,bo\nann,007\n")
    found = run("discover relations t.csv --at at.csv --set sweeps=20 --out o --json")
    labels = dict(zip(found["names"], found["labels"], strict=True))
    assert labels == {name: i // 5 for i, name in enumerate(people)}
    within, across = (cell["probability"] for cell in found.pop("predicted"))
    assert within > 0.8 > 0.2 > across
    assert run("show o/relations.nc --json") == found
    assert "'=1+1,0," in (tmp_path / "o/rows.csv").read_text()
    assert "<i>" not in (tmp_path / "o/index.html").read_text()


def test_data_commands(run, tmp_path, published):
    rows = len(published("rouder2008")["trials"])
    assert {d["name"]: d["present"] for d in run("data list --json")["datasets"]}["rouder2008"]
    assert run("data get rouder2008 --json")["tables"]["trials"]["rows"] == rows
    run("data export rouder2008 --out r.csv")
    assert run("fit change-detection-slots r.csv --method mle --json")["log_likelihood"] >= -4773.2
