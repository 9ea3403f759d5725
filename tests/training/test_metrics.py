"""A run's figures, after a spreadsheet has saved them again."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chinese_ten_agents import train
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training import loop
from chinese_ten_agents.training.folder import RunFolder, read_figures
from chinese_ten_agents.training.metrics import Metrics
from chinese_ten_env import InputError

from .conftest import TINY

PLAIN = "step,seconds,loss\n1000,2.125,-1e-05\n2000,4,0.5\n"
ROWS = [{"step": 1000, "seconds": 2.125, "loss": -1e-5}, {"step": 2000, "seconds": 4, "loss": 0.5}]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", "\r"),
        "\ufeffstep;seconds;loss\r\n1000;2,125;-1,00E-05\r\n2000,00;4;0,5",
        '"step","seconds","loss"\n"1000","2,125","-1E-05"\n"2000","4","0,5"\n',
        "\n;;;\nloss;step;seconds;\n0.5;2000;4;\n\n;;;\n-1e-05;1000;2.125;\n",
        f"{PLAIN}30",
        f"{PLAIN}3000,6,1e-",
        f"{PLAIN}3000,6\0\0\0",
    ],
)
def test_figures_are_read_however_they_were_saved_or_cut_off(text, tmp_path):
    (tmp_path / "metrics.csv").write_bytes(text.encode())
    assert read_figures(tmp_path / "metrics.csv") == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"step;seconds\n12.000;2,5\n", "line 2, '12.000' is no step"),
        (b"step;seconds\n1,23E+07;2,5\n", "line 2, '1,23E.07' is no step"),
        (b'step,seconds,speed\n1,2.5,"120,345"\n', "line 2, '120,345'.*thousands"),
        (b"step;seconds\n1;1.234,5\n", "line 2, '1.234,5' is no plain number"),
        (b"step,seconds,note\n1,2,\n2,3,good", "line 3, 'good' is no plain number"),
        (b"step,seconds\n1,2,5\n", "Line 2 has 3 cells for 2 columns"),
        (b"step,seconds,\n1,2,5\n", "line 2, '5' needs a column with a name"),
        (b"step,seconds,a,a\n1,2,3,4\n", "line 2, '4' needs a column with a name"),
        (b"My run\nstep,seconds\n1,2\n", "first line must name the columns"),
        (PLAIN.encode("utf-16"), "UTF-8"),
    ],
)
def test_what_could_be_misread_is_refused(content, cause, tmp_path):
    (tmp_path / "metrics.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"metrics.csv: .*{cause}"):
        read_figures(tmp_path / "metrics.csv")


def test_resuming_keeps_every_row_or_changes_nothing(tiny_run):
    folder = RunFolder(tiny_run(steps=1))
    text = folder.metrics.read_text()
    folder.metrics.write_text(f"{text}my best run\n")
    files = {file: file.read_bytes() for file in folder.path.glob("*.*")}
    with pytest.raises(InputError, match="Line 3"):
        train(resume=folder.path, steps=4000)
    assert files == {file: file.read_bytes() for file in folder.path.glob("*.*")}

    folder.metrics.write_text(text.replace(",", ";").replace(".", ","), "utf-8-sig")
    train(resume=folder.path, steps=4000)
    assert folder.metrics.read_text().startswith(text)
    assert read_figures(folder.metrics)[-1]["step"] >= 4000


def test_added_columns_and_the_spare_files_rows_are_kept_and_names_stay_text(tmp_path):
    folder = RunFolder(tmp_path)
    folder.metrics.write_text("mine;seconds;step\n0,123456789;2;10\n")
    (tmp_path / "metrics.new.csv").write_text("step,seconds\n10,2\n20,4\n30,6\n")
    with closing(Metrics(folder, 20, ["=a\x1b"])) as metrics:
        folder.metrics.write_text("saved;over;meanwhile")
        metrics.log(25, 5, {"steps_per_second": 1, "=a\x1b": 7})
    expected = (
        "step,seconds,steps_per_second,'=a\\x1b,mine\n10,2,,,0.123456789\n20,4,,,\n25,5,1,7,\n"
    )
    assert folder.metrics.read_text() == expected
    with closing(Metrics(folder, 25, ["=a\x1b"])):
        assert folder.metrics.read_text() == expected


@pytest.mark.parametrize("closed_at", [3, None])
def test_a_run_goes_on_while_a_spreadsheet_locks_its_files(
    closed_at, tmp_path, monkeypatch, caplog
):
    locked, replace, open_path = set(), os.replace, Path.open

    def refusing(call, index):
        def refuse(*arguments, **keywords):
            if Path(arguments[index]).name in locked:
                raise PermissionError(13, "Permission denied")
            return call(*arguments, **keywords)

        return refuse

    def lock(figures):
        locked.update(("metrics.csv", "evaluations.csv", "curve.png"))
        if figures["update"] == closed_at:
            locked.clear()

    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_LOGS", 0)
    monkeypatch.setattr(os, "replace", refusing(replace, 1))
    monkeypatch.setattr(Path, "open", refusing(open_path, 0))
    settings = {
        "steps": 3000,
        "evaluation.times": 2,
        "evaluation.deals": 2,
        "checkpoint_seconds": 0,
    }
    folder = RunFolder(train(out=tmp_path, callback=lock, **TINY | settings))
    locked.clear()
    for name in ("metrics", "evaluations"):
        assert caplog.text.count(f"{name}.csv is locked") == 1
    steps = [1056, 2112, 3168]
    board = EventAccumulator(str(folder.tensorboard)).Reload()
    assert [event.step for event in board.Scalars("train/entropy")] == steps
    assert [row["step"] for row in read_figures(folder.metrics)] == (steps if closed_at else [])
    assert Weights.load(tmp_path).steps == steps[-1]


def test_a_deleted_run_folder_is_named(tiny_run, tmp_path):
    with pytest.raises(InputError, match="was deleted or moved"):
        tiny_run(callback=lambda figures: shutil.rmtree(tmp_path / "run-0"))
