"""Weights of versions 2 and 3, the checkpoints of the later learners, and a population file."""

import json
import shutil
from pathlib import Path

import pytest

from chinese_ten_agents import evaluate, make_agent, train
from chinese_ten_agents.models.weights import Weights

HERE = Path(__file__).parent
MARGINS = json.loads((HERE / "weights-v2-margins.json").read_text())


@pytest.mark.parametrize("name", MARGINS)
def test_it_plays_as_it_did(name):
    result = evaluate(HERE / name, "greedy", deals=60, match=3)
    assert result["margin"] == pytest.approx(MARGINS[name])


def test_the_samples_have_all_that_version_2_adds():
    weights = Weights.load(HERE / "psro-run-v1")
    assert (weights.temperature, weights.standing, len(weights.shares) > 1) == (1, True, True)
    assert make_agent(HERE / "population-v1.toml").shares.tolist() == [0.75, 0.25]


@pytest.mark.parametrize("name", ["psro-run-v1", "nfsp-run-v1", "qpg-run-v1"])
def test_a_run_goes_on(name, tmp_path):
    run = shutil.copytree(HERE / name, tmp_path / name)
    steps = Weights.load(run).steps
    assert Weights.load(train(resume=run, steps=steps + 1)).steps > steps


def test_weights_of_version_3_play_as_they_did_under_other_rules():
    weights = Weights.load(HERE / "qpg-run-v1")
    assert (weights.history, weights.all_rules, weights.network.critic) == (True, True, "cards")
    for rules, margin in json.loads((HERE / "weights-v3-margins.json").read_text()).items():
        result = evaluate(HERE / "qpg-run-v1", rules=rules, deals=60)
        assert result["margin"] == pytest.approx(margin)
