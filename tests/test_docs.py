"""The manual's examples run: Python blocks in order, and then the `bnp` lines of `sh` blocks."""

import os
import re
import shlex
from pathlib import Path

import pytest

from tests.forking import run_script

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LONG = (
    "comparing.md",
    "curves.md",
    "exploration.md",
    "extending.md",
    "plugins.md",
    "gp.md",
    "numpyro.md",
    "posteriors.md",
    "studies.md",
    "tutorial.md",
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, id=p.name, marks=[pytest.mark.slow] * (p.name in LONG)) for p in PAGES],
)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, published):
    if page.name == "tutorial.md":
        published("rouder2008")
        (tmp_path / "lk2clean.csv").symlink_to(
            Path(os.environ["BNP_DATA"], "rouder2008_change_detection/lk2clean.csv")
        )
    for name, text in re.findall(
        r'^```python title="(.+?)"\n(.*?)^```', page.read_text("utf-8"), re.S | re.M
    ):
        (tmp_path / name).write_text(text, encoding="utf-8")
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bnp ")]
    # In one process, since starting one costs more than most commands. test_cli.py starts them.
    script = [*blocks(page, "python"), "from experiments.cli import app as _command"]
    script += [f"assert not _command({words!r}, standalone_mode=False)" for words in commands]
    if len(script) > 1:
        done = run_script("\n".join(script), tmp_path)
        assert done.returncode == 0, done.stderr
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
