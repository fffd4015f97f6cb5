"""Runs the commands and programs of the manual, and checks its links."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from flatstat._formats.shared.topics import TOPICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(console|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, samples, tmp_path):
    shutil.copytree(samples, tmp_path / "sample_traces")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {"cwd": tmp_path, "env": {**os.environ, "PATH": path, "COLUMNS": "80", "PYTHONUTF8": "1"}}
    settings |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    program = ""
    for language, text in blocks(page):
        if language == "python":
            program += text
            continue
        for example in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.M)[1:]:
            line, *shown = example.splitlines()
            done = subprocess.run(["bash", "-ec", line], check=False, **settings)
            status = re.search(r"# status (\d)$", line)
            assert done.returncode == (int(status[1]) if status else 0), f"{line}\n{done.stdout}"
            printed = "".join(f"{text.rstrip()}\n" for text in done.stdout.splitlines() if text.strip())
            # A line of dots stands for any number of lines. All others must match in order, and only notes may follow.
            pattern = "".join(r"(?:.*\n)*?" if text == "..." else re.escape(text) + r"\n" for text in shown if text)
            assert re.fullmatch(pattern + r"(?:note: .*\n)*", printed), f"{line}\n{done.stdout}"
    done = subprocess.run([sys.executable, "-c", program], check=False, **settings)
    assert done.returncode == 0, done.stdout


def test_the_tutorial_and_the_guides_have_their_examples():
    assert len(blocks(ROOT / "docs" / "tutorial.md")) >= 6
    guides = list((ROOT / "docs" / "guides").glob("*.md"))
    assert len(guides) >= 6
    assert all(len(blocks(page)) >= 2 for page in guides)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor


def test_the_lists_of_options_are_current():
    tool = runpy.run_path(str(ROOT / "tools" / "list_options.py"))
    page = tool["PAGE"].read_text(encoding="utf-8")
    assert page == tool["current"](page), "run python tools/list_options.py"
    assert "--stale" not in tool["current"](page.replace("--fail-on STAT", "--stale STAT"))


def test_every_page_and_loss_is_listed():
    readme, notices = PAGES[0].read_text(), (ROOT / "docs/notices.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
    assert [code for code, topic in TOPICS.items() if topic.lost and code not in notices] == []


def test_the_changelog_opens_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[0] == version
