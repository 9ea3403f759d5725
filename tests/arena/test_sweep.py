import csv
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from chinese_ten_agents import evaluate, sweep
from chinese_ten_agents.arena import runs
from chinese_ten_agents.arena.comparison import compare
from chinese_ten_agents.evaluation.pairings import Conditions
from chinese_ten_env import InputError, Rules
from tests.arena.training import NETWORK, TINY

CONFIGS = {
    "=$good_$": f"{TINY}against = []",
    "typo": "sede = 1",
    "broken": f'{TINY}against = ["mine.py:Floats"]',
}


@pytest.fixture
def configs(folder):
    for name, text in CONFIGS.items():
        (folder / f"{name}.toml").write_text(text)
    return [f"{name}.toml" for name in CONFIGS]


@pytest.mark.figures
def test_failed_runs_are_reported_and_the_rest_compared(cli, folder, configs):
    run = cli(
        "sweep", *configs[::-1], "--seeds", "4,7", "--deals", 50, "--workers", 1, "--out", "out"
    )
    assert run.status == 1
    assert "typo failed with seed 4, 7: typo.toml: Unknown setting 'sede'" in run.out
    assert "broken failed with seed 7: " in run.out

    best, *failed = json.loads((folder / "out/results.json").read_text())["configs"]
    margins = [evaluate(f"out/runs/=$good_$/seed-{seed}", deals=50)["margin"] for seed in (4, 7)]
    assert margins[0] != margins[1]
    assert best["margin"] == pytest.approx(np.mean(margins))
    assert best["ci95"] == pytest.approx(list(stats.ttest_1samp(margins, 0).confidence_interval()))
    assert [(entry["failed"], entry["margin"]) for entry in failed] == [(2, None)] * 2
    with open(folder / "out/results.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if not row["error"]]
    assert [(row["config"], float(row["margin"])) for row in rows] == [
        ("'=$good_$", m) for m in margins
    ]
    with Image.open(folder / "out/curves.png") as picture:
        assert (0, 114, 178) in {colour for _, colour in picture.convert("RGB").getcolors(10**6)}


def test_a_sweep_goes_on_where_it_was(folder, configs, monkeypatch):
    calls, train = [], runs.train
    monkeypatch.setattr(runs, "train", lambda *a, **k: calls.append(list(k)) or train(*a, **k))
    settings = {"configs": configs[:1], "deals": 20, "out": "out"}
    first = sweep(seeds=1, **settings)
    (run,) = first["runs"]
    assert first["configs"][0]["ci95"] is None
    assert [point["step"] > 0 for point in run["curve"]] == [False, True, True]
    assert run["curve"][-1] == {
        "step": run["steps"],
        "margin": run["margin"],
        "seconds": run["seconds"],
    }

    assert sweep(seeds=2, **settings)["runs"][0] == run
    (folder / "out/runs/=$good_$/seed-0/result.json").unlink()
    assert sweep(seeds=1, **settings) == first
    assert [call[0] for call in calls] == ["out", "out", "resume"]
    with pytest.raises(InputError, match="differs in steps"):
        sweep(seeds=1, steps=3000, **settings)


@pytest.mark.slow
def test_a_run_that_kills_its_worker_costs_no_other_run(folder, configs, monkeypatch):
    monkeypatch.setattr("chinese_ten_agents.evaluation.workers.ATTEMPTS", 1)
    (folder / "crash.py").write_text(
        NETWORK.replace("super().__init__()", "import os; os._exit(1)")
    )
    (folder / "crash.toml").write_text('[network]\nkind = "crash.py:Net"')
    report = sweep(["crash.toml", configs[0]], seeds=1, deals=20, workers=2, out="out")
    crashed, good = report["runs"]
    assert "crashed or was killed" in crashed["error"]
    assert good["margin"] == evaluate("out/runs/=$good_$/seed-0", deals=20)["margin"]


def test_configs_are_separated_seed_by_seed_as_effects_are():
    rng, rules, verdicts = np.random.default_rng(0), Rules().for_players(2), []
    for _ in range(40):
        shared = rng.normal(0, 1, 5)
        samples = {"a": shared[:3] + rng.normal(1, 0.3, 3), "b": shared + rng.normal(0, 0.3, 5)}
        results = {n: {s: {"margin": m} for s, m in enumerate(ms)} for n, ms in samples.items()}
        report = compare(results, dict.fromkeys("ab", Conditions(rules)), dict.fromkeys("ab", ()))
        verdicts.append(not report["configs"][0]["not_separated_from"])
        assert verdicts[-1] == (stats.ttest_rel(samples["a"], samples["b"][:3]).pvalue < 0.05)
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--seeds", "0"], "seeds must be"),
        (["--seeds", "1,1"], "given twice"),
        (["--seeds", "many"], "--seeds takes"),
        (["--against", "gredy"], "Did you mean 'greedy'"),
        (["--steps", 5, "--minutes", 1], "Keep one"),
        (["--workers", 2, "--ray", "unused"], "Leave out --workers"),
    ],
)
def test_bad_input_is_refused_before_any_training(cli, folder, configs, flags, complaint):
    shutil.copy(configs[0], "good.toml")
    run = cli("sweep", "good.toml", "--out", "out", *flags)
    assert run.status == 2
    assert complaint in run.err
    assert not (folder / "out").exists()


def test_a_sweep_from_ppo_goes_on_with_the_network_that_it_began_with(folder):
    def swept(out, start, seeds):
        config = {"steps": 1, "ppo": {"games": 16}, "evaluation": {"times": 0}, "start_from": start}
        return sweep({"a": config}, out=out, seeds=seeds, deals=4)["runs"]

    assert swept("new", "ppo", 1) == swept("new", "ppo", 1)
    first = swept("old", "ppo-v1", [1])
    with pytest.raises(InputError, match="differs in start_from"):
        swept("old", "ppo", [1])
    stored = folder / "old/runs/a/seed-1/config.toml"
    stored.write_text(re.sub(r"(?m)^(history|flip_samples) .*|-v1", "", stored.read_text()))
    stored.with_name("inputs.json").unlink()
    stored.with_name("run.json").write_text('{"version": 1}')
    both = swept("old", "ppo", 2)
    assert both[1:] == first
    assert 'start_from = "ppo-v1"' in (folder / "old/runs/a/seed-0/config.toml").read_text()
    assert swept("old", "ppo", 2) == both
