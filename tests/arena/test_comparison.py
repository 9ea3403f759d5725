"""Sweeps of several learners: dicts as configs, cross-play, and the page."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import evaluate, exploit, sweep
from chinese_ten_agents.arena.comparison import _half_width, compare
from chinese_ten_agents.evaluation.pairings import Conditions
from chinese_ten_agents.training.algorithms import ALGORITHMS
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError, Rules

QUIET = {"times": 2, "against": [], "snapshots": 0}


def tiny(algorithm, rules="mini"):
    return {"algorithm": algorithm, "rules": rules, algorithm: {"games": 32}, "evaluation": QUIET}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    configs = [tiny("mmd"), tiny("dmc"), tiny("mmd", "standard"), {"algorithm": "<b>"}]
    numbers = {"seeds": np.array([3, 4]), "steps": np.int64(300), "cross_play": np.int32(30)}
    return out, sweep(configs, out=out, deals=20, **numbers)


def test_each_run_has_its_exploitability_against_time(swept):
    out, report = swept
    runs = [run for run in report["runs"] if run["config"] == "dmc"]
    assert runs[0]["exploitability"] == exploit(out / "runs/dmc/seed-3")["gain"]
    start, second, *_ = runs[0]["exploitability_curve"]
    untrained = RunFolder(out / "runs/dmc/seed-3").snapshot(0)
    assert start == {"step": 0, "seconds": 0, "exploitability": exploit(untrained)["gain"]}
    assert 0 < second["seconds"] < runs[0]["seconds"]
    (config,) = (entry for entry in report["configs"] if entry["config"] == "dmc")
    assert config["exploitability"] == pytest.approx(np.mean([r["exploitability"] for r in runs]))
    assert json.loads((out / "results.json").read_text()) == report


def test_the_runs_of_each_game_meet_each_other(swept):
    out, report = swept
    mini, full = report["cross_play"]
    assert (mini["configs"], full["configs"]) == (["mmd", "dmc"], ["mmd #2"])
    assert mini["agents"][2:] == ["dmc, seed 3", "dmc, seed 4", "greedy", "counter"]
    margins = [
        evaluate(out / f"runs/dmc/seed-{seed}", "counter", deals=30)["margin"] for seed in (3, 4)
    ]
    (cell,) = (c for c in mini["by_config"] if (c["config"], c["against"]) == ("dmc", "counter"))
    assert cell["margin"] == pytest.approx(np.mean(margins), abs=1e-5)


def test_the_errors_of_the_deals_and_both_sides_seeds_add():
    rows, columns = np.array([[0.0], [2]]), np.array([0.0, 4])
    assert _half_width(rows - columns, 2 * 12.706, True) == pytest.approx(12.706 * 3, abs=0.01)


def test_a_config_with_one_seed_has_no_interval_from_either_side():
    margins = np.array([[0.0], [2]])
    assert _half_width(margins, 0, True) is _half_width(margins.T, 0, True) is None
    assert _half_width(margins, 0, False) == pytest.approx(12.706, abs=0.01)  # A yardstick.


def compared(metric, **by_config):
    results = {
        name: {seed: {"margin": each, metric: each} for seed, each in enumerate(values)}
        for name, values in by_config.items()
    }
    game = Conditions(Rules().for_players(2))
    return compare(results, dict.fromkeys(results, game), {name: {} for name in results})["configs"]


def test_a_lead_that_the_shared_seeds_deny_is_not_real():
    first, _ = compared("margin", a=[1.0, 1.1, 5.0], b=[2.0, 2.11])
    assert (first["config"], first["not_separated_from"]) == ("a", ["b"])


@pytest.mark.parametrize(("metric", "best"), [("margin", "b"), ("exploitability", "a")])
def test_a_lead_on_every_seed_is_real(metric, best):
    first, _ = compared(metric, a=[1.0, 1.1], b=[2.0, 2.11])
    assert (first["config"], first["not_separated_from"]) == (best, [])


def test_a_win_share_stays_a_share():
    assert compared("win_share", a=[0.5, 0.6])[0]["win_share_ci95"] == [0, 1]


def test_the_page_is_one_file_and_shows_it_all(swept):
    page = (swept[0] / "report.html").read_text()
    assert not re.findall(r'(?:src|href)="(?!data:)|<script|<b>', page)
    assert page.count("data:image/png") == 4
    assert page.count("Cross-play of all runs") == 2
    assert "Unknown algorithm &#39;&lt;b&gt;&#39;" in page


def test_a_dict_of_configs_names_them(tmp_path):
    report = sweep({"rate=1": tiny("mmd")}, out=tmp_path, seeds=1, steps=50, deals=2)
    assert report["runs"][0]["config"] == "rate=1"
    alone = sweep(tiny("mmd"), out=tmp_path, seeds=1, steps=50, deals=2)
    assert alone["runs"][0]["config"] == "mmd"
    with pytest.raises(InputError, match="can't name a folder"):
        sweep({"../up": {}}, out=tmp_path)


def test_the_published_comparison_gives_every_learner_the_same_time():
    files = (Path(__file__).parents[2] / "configs" / "comparison").glob("*.toml")
    terms = {
        (
            c.algorithm,
            c.rules.preset,
            c.minutes,
            c.clock,
            c.compiled,
            c.network.width,
            c.network.history,
        )
        for c in map(load_config, files)
    }
    games, alike = (("short", 2), ("standard", 5)), ("processor", False, 48, False)
    assert terms == {(name, *game, *alike) for name in ALGORITHMS for game in games}


def test_configs_that_play_matches_are_ranked_by_winning_them(tmp_path):
    match = {"match": 2, "win_by": "deals"}
    configs = {"match": tiny("mmd") | match, "rival": tiny("dmc") | match}
    first, second = sweep(configs, out=tmp_path, seeds=2, steps=300, deals=40)["configs"]
    assert first["win_share"] >= second["win_share"] > 0
    assert "Win share" in (tmp_path / "report.html").read_text()
