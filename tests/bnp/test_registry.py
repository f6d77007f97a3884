import subprocess
import sys
from typing import Literal

import pytest

import bnp
from bnp.registry import Registry
from bnp.settings import Configurable, configure


def install(folder, package, entries, source="THING = 1"):
    """Lay a package out as pip would."""
    (folder / f"{package}.py").write_text(source)
    info = folder / f"{package}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[bnp.things]\n" + "".join(f"{name} = {package}:THING\n" for name in entries)
    )


def test_plugins_load_when_used_and_faults_stay_with_their_names(tmp_path, monkeypatch):
    install(tmp_path, "lab_one", ["own", "contested"])
    install(tmp_path, "lab_two", ["contested", "broken"], "raise RuntimeError('oops')")
    monkeypatch.syspath_prepend(tmp_path)
    things = Registry("thing", "bnp.things")
    assert things.names() == ["broken", "contested", "own"]
    assert "lab_one" not in sys.modules
    with pytest.raises(bnp.InputError, match="lab_one and lab_two"):
        things.get("contested")
    with pytest.raises(bnp.InputError, match=r"'broken' failed to load.*oops"):
        things.get("broken")
    assert things.get("own") == 1


def test_registering_again_replaces_but_a_built_in_name_is_taken():
    things = Registry("thing", "bnp.things")
    for value in (1, 2):
        things.register("mine")(value)
    assert things.get("mine") == 2
    with pytest.raises(bnp.InputError, match="claimed by perception and tests"):
        bnp.registry.models.register("numerosity")(object)


def test_a_users_file_that_hides_a_package_is_named(tmp_path):
    (tmp_path / "memory.py").write_text("")
    script = "import bnp; bnp.registry.models.get('short-term-memory')"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"{tmp_path / 'memory.py'} hides" in done.stderr


class Tunable(Configurable):
    size: int = bnp.setting(3, "a size", ge=1)
    rate: float = 0.5
    on: bool = False
    mode: Literal["a", "b"] = "a"
    cues: tuple[str, ...] = ()
    area: tuple[float, float] | None = (0, 1)


def test_settings_are_read_from_text_by_their_annotations():
    text = {
        "size": "4",
        "rate": ".25",
        "on": "True",
        "mode": "b",
        "cues": "tone,light",
        "area": "none",
    }
    assert configure(bnp.registry.models, Tunable, text) == Tunable(
        4, 0.25, True, "b", ("tone", "light"), None
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [("size", "0"), ("size", "1.5"), ("rate", "nan"), ("mode", "c"), ("area", "1,2,3")],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(bnp.InputError, match=f"Setting {name}="):
        configure(bnp.registry.models, Tunable, {name: value})
