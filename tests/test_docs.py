"""The manual's examples run. `console` blocks are those that need a network or a cluster."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.M | re.S)


def strip_margins(text):
    return re.sub(r"\de\+\d+ × noise", "", text)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(sh|python)", p.read_text())], ids=lambda p: p.name
)
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace, output = {}, ""
    for language, name, code in BLOCK.findall(page.read_text()):
        if name:
            Path(name).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "text":
            assert strip_margins(code) in strip_margins(output)
        for program, *arguments in map(shlex.split, code.splitlines() if language == "sh" else ()):
            if program == "wlkit":
                output = cli(*arguments).stdout
            else:
                subprocess.run([sys.executable, "-m", program, *arguments], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_model_table_is_what_check_finds():
    assert (
        runpy.run_path(ROOT / "docs/model_table.py")["format_table"]()
        in (ROOT / "docs/models.md").read_text()
    )
