"""The manual's examples run: Python blocks in order, and then the `bnp` lines of `sh` blocks."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path):
    command = Path(sys.executable).with_name("bnp")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    jobs = [
        [command, *shlex.split(line, comments=True)[1:]]
        for line in lines
        if line.startswith("bnp ")
    ]
    if script := "\n".join(blocks(page, "python")):
        jobs.insert(0, [sys.executable, "-c", script])
    for job in jobs:
        done = subprocess.run(job, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
