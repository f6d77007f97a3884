"""A new plugin, from `bnp plugin new` to a fit, beside a broken one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import bnp
from experiments.report import run_studies
from experiments.scaffold import new_plugin

COMMAND = Path(sys.executable).with_name("bnp")


def test_a_new_plugin_installs_passes_its_tests_and_outlives_a_broken_one(tmp_path):
    site = tmp_path / "site"

    def run(*line, status=0):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    run(COMMAND, "plugin", "new", "my-model")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    run(*pip, "--target", site, "./my-model")
    run(sys.executable, "-m", "pytest", "my-model")
    info = site / "bad-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[bnp.models]\nbad = bad:M\n[bnp.kernels]\nbad = bad:K\n"
    )
    (site / "bad.py").write_text("raise SystemExit('needs MATLAB')")
    listed = run(COMMAND, "list", "--json")
    assert {"my-model", "numerosity"} <= set(json.loads(listed.stdout)["models"])
    assert "model 'bad' failed to load" in listed.stderr
    assert "needs MATLAB" in run(COMMAND, "fit", "bad", "t.csv", status=2).stderr
    run(sys.executable, "-c", "import bnp; bnp.gp.parse('RationalQuadratic + White')")


@pytest.mark.parametrize(
    ("name", "message"), [("../x", "cannot name"), ("numerosity", "already"), ("ok", "exists")]
)
def test_a_new_plugin_overwrites_nothing(tmp_path, name, message):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(bnp.InputError, match=message):
        new_plugin(name, tmp_path)


def test_a_file_that_fails_is_placed_and_registers_nothing(tmp_path):
    (tmp_path / "memory.py").write_text(
        "import bnp\nbnp.registry.models.register('half')(1)\n1 / 0"
    )
    with pytest.raises(bnp.InputError, match=r"memory.py, line 3 failed: ZeroDivisionError"):
        bnp.load_plugin(tmp_path / "memory.py")
    assert "half" not in bnp.registry.models.names()


def test_a_broken_study_spares_the_report_of_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(bnp.registry.studies, "_registered", {})
    bnp.registry.studies.register("abstract")(bnp.Study)
    with pytest.raises(bnp.InputError, match=r"study 'abstract' failed.*The others are in"):
        run_studies(["abstract", "slow-and-smooth"], tmp_path)
    assert "data:image/gif" in (tmp_path / "index.html").read_text(encoding="utf-8")
