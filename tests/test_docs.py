"""The docs' commands and snippets run."""

import re
import subprocess
import sys

import pytest

from helpers import ROOT, WorkingDirectory, parse_code_blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_resolve(page, tmp_path):
    for language, name, text in parse_code_blocks(page):
        if language == "python" and not name:
            directory = ROOT if "examples/" in text else tmp_path
            subprocess.run([sys.executable, "-c", text], cwd=directory, check=True)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-")
                for h in re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            ]


def test_readme_example_gives_the_code_that_it_shows(tmp_path):
    directory = WorkingDirectory(tmp_path)
    blocks = {language: (name, text) for language, name, text in parse_code_blocks(PAGES[0])}
    directory.write(*blocks["python"])
    assert "0.731" in directory.run("python", blocks["python"][0]).stdout
    for command in blocks["console"][1].splitlines():
        directory.run(*command.split()[1:])
    path, excerpt = blocks["c"]
    assert all(line in directory.read(path) for line in excerpt.splitlines() if "..." not in line)


def test_kernel_table_matches_specs():
    assert (
        WorkingDirectory(ROOT).ukgen("list", "--table").stdout
        in (ROOT / "docs/kernels.md").read_text()
    )
