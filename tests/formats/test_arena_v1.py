import json
import shutil
from pathlib import Path

import pytest

from chinese_ten_agents import evaluate, sweep, tournament
from chinese_ten_agents.evaluation.jobs import Job
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_agents.training.settings import load_config
from tests.formats.test_seeded_results import leaves

HERE = Path(__file__).parent


def test_version_1_of_the_evaluation_json_keeps_its_meaning():
    saved = json.loads((HERE / "evaluation-v1.json").read_text())
    (old,) = saved["results"]
    settings = {"rules": saved["rules"], "seed": saved["seed"], "deals": old["deals"]}
    new = evaluate(old["agent"], old["against"], players=old["players"], **settings)
    for name, value in old.items():
        assert new[name] == pytest.approx(value)


def test_a_version_1_tournament_goes_on_without_playing_again(tmp_path, monkeypatch):
    old, out = HERE / "tournament-v1", tmp_path / "out"
    shutil.copytree(old, out)
    monkeypatch.setattr(Job, "__call__", lambda job: pytest.fail(f"played {job}"))
    tournament(["greedy", "counter"], deals=6, out=out)
    # Later releases add figures, and columns at the end.
    before, after = (leaves(json.loads((at / "results.json").read_text())) for at in (old, out))
    assert before.items() <= after.items()
    before, after = ((at / "results.csv").read_text().splitlines() for at in (old, out))
    assert all(line.startswith(f"{start},") for start, line in zip(before, after, strict=True))


def test_a_version_1_sweep_goes_on_without_training_again(tmp_path):
    old, config = HERE / "sweep-v1", tmp_path / "base.toml"
    config.write_text("steps = 1")
    run = RunFolder(tmp_path / "runs/base/seed-0")
    run.write_config(load_config(config))
    shutil.copy(old / "sweep.json", tmp_path)
    shutil.copy(old / "result.json", run.path)
    report = sweep([config], seeds=1, deals=300, out=tmp_path)
    assert (report["runs"][0]["steps"], report["configs"][0]["margin"]) == (90_112, 1.44)
