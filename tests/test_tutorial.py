"""The tutorial's notebook is its page, and runs in a real kernel."""

import base64
import re
from pathlib import Path

import jupytext
import nbformat
import pytest
from nbclient import NotebookClient

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
SIZES = "STEPS, DEALS = 300_000, 5000"


def run(folder, sizes):
    """Each code cell's printed text, and the pictures shown."""
    notebook = nbformat.read(PAGE.with_suffix(".ipynb"), as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert SIZES in cells[0].source
    cells[0].source = cells[0].source.replace(SIZES, sizes)
    client = NotebookClient(notebook, kernel_name="python3")
    client.execute(cwd=str(folder))
    outputs = [output for cell in cells for output in cell.outputs]
    pictures = [each.data["image/png"] for each in outputs if "image/png" in each.get("data", {})]
    return ["".join(each.get("text", "") for each in cell.outputs) for cell in cells], pictures


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))


def test_the_notebook_is_the_page():
    page, notebook = jupytext.read(PAGE), nbformat.read(PAGE.with_suffix(".ipynb"), as_version=4)
    assert [cell.source for cell in notebook.cells] == [cell.source for cell in page.cells]


def test_a_small_run_shows_its_pictures(tmp_path):
    printed, pictures = run(tmp_path, "STEPS, DEALS = 1, 40")
    assert "The effect is" in printed[-1]
    assert [base64.b64decode(each)[1:4] for each in pictures] == [b"PNG"] * 3


@pytest.mark.slow
def test_at_full_size_its_claims_hold(tmp_path):
    printed, _ = run(tmp_path, SIZES)
    assert float(printed[3].split()[0]) == pytest.approx(-3.4, abs=0.3)
    assert "better" in printed[-2]
    assert float(re.search(r"interval \[(.*?),", printed[-1])[1]) > 0
