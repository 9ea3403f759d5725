"""The manual's examples run, its links lead somewhere, and every command explains itself."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from chinese_ten_agents.cli import COMMANDS, build_app, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def parse(arguments):
    """Raise if the command would refuse these flags."""
    name, *rest = arguments
    typer.main.get_command(build_app()).commands[name].make_context(name, rest)


# test_tutorial.py runs the tutorial.
WITH_EXAMPLES = [page for page in PAGES if blocks(page, "python") and page.stem != "tutorial"]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_are_current(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"
    for block in blocks(page, "(?:sh|bash|console)"):
        for line in re.findall(r"(?m)^(?:\$ )?chinese-ten (.*)", block.replace("\\\n", " ")):
            parse(shlex.split(line, comments=True))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    example = re.search(
        r"(?s)Examples?:\s+chinese-ten (.*?)(\n\n|\s+Example:|\s+chinese-ten)",
        capsys.readouterr().out,
    )
    parse(shlex.split(re.sub(r"-\n\s+", "-", example[1])))


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from chinese_ten_agents.cli import build_app; build_app();"
        "print(*{'numpy', 'numba', 'torch', 'gymnasium', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
