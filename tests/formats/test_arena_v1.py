import json
import shutil
import tomllib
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


def test_a_version_1_result_of_a_run_is_read(tmp_path):
    old, config = HERE / "sweep-v1", tmp_path / "base.toml"
    config.write_text("steps = 1")
    run = RunFolder(tmp_path / "runs/base/seed-0")
    run.write_config(load_config(config))
    shutil.copy(old / "sweep.json", tmp_path)
    shutil.copy(old / "result.json", run.path)
    report = sweep([config], seeds=1, deals=300, out=tmp_path)
    assert (report["runs"][0]["steps"], report["configs"][0]["margin"]) == (90_112, 1.44)


@pytest.mark.parametrize("release", ["97774f5", "99b6d79"])
def test_a_released_sweep_keeps_its_run_and_adds_seeds_with_its_settings(release, tmp_path):
    old, out = HERE / f"sweep-of-{release}", tmp_path / "out"
    shutil.copytree(old, out)
    (then,) = json.loads((old / "results.json").read_text())["runs"]
    weights = "runs/base/seed-0/last.safetensors"

    def go_on(seeds):
        report = sweep([out / "base.toml"], seeds=seeds, deals=300, out=out)
        assert (out / weights).read_bytes() == (old / weights).read_bytes()
        return report["runs"]

    kept, added = go_on(2)
    assert leaves(then).items() <= leaves(kept).items()
    assert added["steps"] == then["steps"]
    first, second = (
        tomllib.loads((out / f"runs/base/seed-{seed}/config.toml").read_text()) for seed in (0, 1)
    )
    for setting in ("batch_size", "learning_rate", "muon_rate", "gae_lambda", "entropy"):
        assert second["ppo"][setting] == first["ppo"][setting]

    (out / "runs/base/seed-0/result.json").write_text("{}")  # So it is measured again.
    assert go_on(1)[0]["margin"] == pytest.approx(then["margin"])
