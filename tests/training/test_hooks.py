"""Callbacks, and what `train` takes from Python."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from chinese_ten_agents import exploit, make_agent, train
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training import loop
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError

from .test_algorithms import last

MEASURED = {"evaluation.times": 2, "evaluation.deals": 10}


def test_the_callback_gets_every_update_and_evaluation(tiny_run):
    seen = []
    run = tiny_run(rules="mini", steps=400, callback=seen.append, **MEASURED)
    updates = [figures for figures in seen if figures["event"] == "update"]
    assert [figures["update"] for figures in updates] == list(range(1, len(updates) + 1))
    assert updates[-1]["step"] == Weights.load(run).steps
    assert updates[0]["value_loss"] > 0
    first, second = (figures for figures in seen if figures["event"] == "evaluation")
    assert list(first["against"]) == ["greedy", "counter"]
    assert first["margin"] == pytest.approx(
        np.mean([row["margin"] for row in first["against"].values()])
    )
    assert second["exploitability"] == exploit(run)["gain"]
    assert json.loads(json.dumps(seen)) == seen


def test_false_stops_the_run_and_it_can_go_on(tiny_run):
    run = tiny_run(steps=3000, callback=lambda figures: np.int64(figures["update"]) < 2)
    assert Weights.load(run).steps == 2 * 48 * 22
    assert last(train(resume=run)) == last(tiny_run(steps=3000))


def test_a_callbacks_error_is_raised_once_the_run_is_saved(tiny_run, tmp_path):
    def fail(figures):
        raise OSError("mine")

    with pytest.raises(OSError, match="mine"):
        tiny_run(callback=fail)
    assert Weights.load(tmp_path / "run-0").steps == 48 * 22


@pytest.mark.parametrize(("clock", "seconds"), [("wall", 100), ("processor", 1)])
def test_the_clock_counts_updates_but_the_first_and_no_callback(
    clock, seconds, tiny_run, monkeypatch
):
    now, update, seen = {"wall": 1, "processor": 1}, SelfPlay.update, []

    def tick(*_):
        now.update(wall=now["wall"] + 100, processor=now["processor"] + 1)

    fake = SimpleNamespace(monotonic=lambda: now["wall"], thread_time=lambda: now["processor"])
    monkeypatch.setattr(loop, "time", fake)
    monkeypatch.setattr(SelfPlay, "update", lambda *arguments: tick() or update(*arguments))
    length = {"steps": None, "minutes": 1.5 * seconds / 60}
    tiny_run(
        clock=clock, processes=1, callback=lambda f: tick() or seen.append(f["seconds"]), **length
    )
    assert seen == [0, seconds, 2 * seconds]


def test_numpy_values_and_paths_are_as_good_as_plain_ones(tmp_path):
    (tmp_path / "house.toml").write_text("must_capture = true")
    plain = {"players": 3, "minutes": 0.5, "remove_flip_luck": False, "reward": "par"}
    plain |= {"ppo": {"games": 64, "entropy": 0.25}, "rules": str(tmp_path / "house.toml")}
    plain |= {"opponents": {"fixed": 1, "agents": ["greedy", "random"], "weights": [1, 2]}}
    others = {"players": np.int64(3), "minutes": np.float32(0.5), "remove_flip_luck": np.False_}
    others |= {"reward": np.str_("par"), "rules": tmp_path / "house.toml"}
    others |= {"ppo": {"games": np.int32(64)}, "ppo.entropy": np.float64(0.25)}
    others["opponents"] = {
        "fixed": 1,
        "agents": np.array(["greedy", "random"]),
        "weights": np.arange(1, 3),
    }
    assert load_config(**others) == load_config(others) == load_config(**plain)


def test_opponents_are_met_by_their_weights():
    opponents = {"current": 0, "fixed": 1, "agents": ["greedy", "random"], "weights": [3, 1]}
    lineup = SelfPlay(load_config(opponents=opponents)).opponents.lineup(
        8000, np.random.default_rng(0), []
    )
    assert np.mean(lineup.seating.max(axis=1) == 0) == pytest.approx(0.75, abs=0.02)
    with pytest.raises(InputError, match="one number for each"):
        load_config(opponents=opponents | {"weights": [1]})


def test_a_live_opponent_trains_like_its_spec_and_is_given_again_to_resume(tiny_run):
    greedy = make_agent("greedy")
    run = tiny_run(
        opponents={"fixed": 1, "agents": [greedy]},
        callback=lambda figures: False,
    )
    assert '"<greedy>"' in (run / "config.toml").read_text()
    with pytest.raises(InputError, match="was a Python object"):
        train(resume=run)
    with pytest.raises(InputError, match="can't change its opponents"):
        train(resume=run, opponents={"agents": ["counter"]})
    train(resume=run, opponents={"agents": [greedy]})
    assert last(run) == last(tiny_run(opponents={"fixed": 1, "agents": ["greedy"]}))


def test_a_live_function_can_be_measured_against_and_exploited(tiny_run, tmp_path):
    def first(view):
        return view.legal[0]

    run = tiny_run(rules="mini", steps=100, **MEASURED, **{"evaluation.against": [first]})
    assert "<first>" in (run / "evaluations.csv").read_text()
    found = exploit(first, rules="mini", steps=100, deals=10, out=tmp_path / "response")
    assert (found["method"], found["agent"]) == ("train", "first")


def test_an_opponent_that_draws_on_torch_is_seeded(tiny_run):
    class Gambler:
        def act(self, observations, masks, seeds=None):
            return torch.multinomial(torch.tensor(masks).float(), 1)[:, 0].numpy()

    opponents = {"fixed": 1, "agents": [Gambler]}
    assert last(tiny_run(opponents=opponents)) == last(tiny_run(opponents=opponents))
