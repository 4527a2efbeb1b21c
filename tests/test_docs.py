"""The manual's code runs, its commands parse, and its links lead somewhere.

A page's `python` blocks run as one script, in an empty folder. A fragment is fenced as `py`.
"""

import contextlib
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

import tf2hlo
from tf2hlo import replace_xla
from tf2hlo.cli.parser import build_parser
from tf2hlo.kernels import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LIBRARIES = ROOT / "docs" / "libraries.md"


def code_of(page, language):
    """Other lines are left blank, so that a traceback gives the page's own line numbers."""
    lines, fence = [], ""
    for line in page.read_text().splitlines():
        if line.startswith("```"):
            line, fence = "", line.removeprefix("```")
        lines.append(line if fence == language else "")
    return "\n".join(lines)


def commands_of(page):
    lines = re.findall(r"^tf2hlo (.*)", code_of(page, "sh").replace("\\\n", ""), re.M)
    return [shlex.split(line.partition(" | ")[0], comments=True) for line in lines]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def for_pages(is_wanted):
    return pytest.mark.parametrize("page", [*filter(is_wanted, PAGES)], ids=lambda page: page.stem)


@pytest.mark.slow
def test_the_libraries_page_runs(tmp_path):
    """It downloads a model, and its libraries change the process for good."""
    counted = "\nprint('compiled', replacement.cache_info().compilations)"
    (script := tmp_path / "page.py").write_text(code_of(LIBRARIES, "python") + counted)
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count("The capital of France is") == 2, done.stderr
    assert int(re.findall(r"compiled (\d+)", done.stdout)[0]) >= 6


@for_pages(lambda page: page != LIBRARIES and code_of(page, "python").strip())
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / f"{page.stem}_page.py").write_text(code_of(page, "python"))
    with mock.patch.dict(registry._added), contextlib.ExitStack() as blocks:
        monkeypatch.setattr(tf2hlo, "replace_xla", lambda: blocks.enter_context(replace_xla()))
        runpy.run_path(str(script), run_name="__main__")
    tf.random.set_seed(None)


@for_pages(commands_of)
def test_the_commands_parse(page):
    for command in commands_of(page):
        assert "--help" in command or build_parser().parse_args(command).command == command[0]


@for_pages(None)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", code_of(page, ""))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (path, anchor)
