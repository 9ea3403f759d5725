"""Every learner gets whole runs, and plays as it means to."""

import csv
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import evaluate, exploit, make_agent, train
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training.algorithms import ALGORITHMS
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_env import Game

from .test_learner import REINFORCE
from .test_no_lost_work import stopped_past

NEW = [name for name in ALGORITHMS if name != "ppo"]
QUICK = {"psro": {"response_updates": 3, "payoff_deals": 24}, "nfsp": {"reservoir": 1000}}


def small(algorithm, **more):
    section = {"games": 48, "batch_size": 256, **QUICK.get(algorithm, {})}
    return {"algorithm": algorithm, algorithm: section, "evaluation": {"times": 0}, **more}


def last(run):
    return (run / "last.safetensors").read_bytes()


@pytest.mark.parametrize("players", [2, 3, 4])
@pytest.mark.parametrize("algorithm", NEW)
def test_a_run_has_its_curves_and_plays(algorithm, players, tmp_path):
    settings = small(algorithm, players=players, evaluation={"times": 2, "deals": 10})
    opponents = {} if algorithm == "qpg" else {"pool": 0.2, "pool_every": 1000}
    run = train(settings, out=tmp_path, steps=4000, opponents=opponents)
    *_, row = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    assert np.isfinite([float(figure) for figure in row.values()]).all()
    assert (run / "curve.png").exists()
    assert evaluate(run, deals=10)["players"] == players


@pytest.mark.parametrize("algorithm", NEW)
def test_it_gets_far_nearer_to_equilibrium_than_random_play(algorithm, tmp_path):
    settings = small(algorithm, rules="short", steps=60_000)
    settings[algorithm] |= {"games": 256} | (
        {"response_updates": 20} if algorithm == "psro" else {}
    )
    run = train(settings, out=tmp_path)
    # Sampled, the same weights are measured in a tenth of the time.
    assert exploit(f"{run}~0.01" if algorithm == "dmc" else run)["gain"] < 2  # Random's is 4.87.


@pytest.mark.parametrize(
    "kind", ["mlp", f"{Path(__file__).parents[2]}/configs/own_network.py:ResidualNetwork"]
)
@pytest.mark.parametrize("algorithm", [name for name in NEW if name != "qpg"])
def test_it_trains_other_networks(algorithm, kind, tmp_path):
    run = train(small(algorithm), out=tmp_path, steps=2500, network={"kind": kind, "width": 16})
    assert evaluate(run, deals=4)["deals"] == 4


@pytest.mark.parametrize("algorithm", NEW)
@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_weights(algorithm, tmp_path):
    whole = train(small(algorithm), out=tmp_path / "whole", steps=20_000, checkpoint_seconds=0)
    killed = RunFolder(tmp_path / "killed")
    stopped_past(4000, signal.SIGKILL, killed, whole / "config.toml", "--out", killed.path)
    assert Weights.load(killed.path).steps < 20_000
    assert last(train(resume=killed.path)) == last(whole)


@pytest.mark.parametrize(("algorithm", "heat"), [("mmd", 0.25), ("nfsp", 1), ("dmc", 0)])
def test_a_run_is_sampled_if_its_algorithm_means_it_to_be(algorithm, heat, tmp_path):
    run = train(small(algorithm), out=tmp_path, steps=3000)
    observation, mask = (part[None] for part in Game(seed=1).observe())
    logits = np.where(mask, RankNetwork.load(run)(observation).logits.detach().numpy(), -np.inf)
    odds, likeliest = np.exp(logits / (heat or 1)), np.eye(52)[logits.argmax(axis=1)]
    played = make_agent(run).probabilities(observation, mask)
    assert played == pytest.approx(odds / odds.sum() if heat else likeliest, abs=1e-5)
    assert make_agent(f"{run}~0").probabilities(observation, mask) == pytest.approx(likeliest)


def test_a_psro_run_plays_its_mixture(tmp_path):
    settings = small("psro", rules="mini", steps=2000)
    settings["psro"] |= {"payoff_deals": 2, "response_updates": 1}  # Noise makes it mix.
    run = train(settings, out=tmp_path / "run")
    weights = Weights.load(run)
    assert len(weights.shares) > 1
    names = [f"{index}.safetensors" for index in range(len(weights.shares))]
    for index, name in enumerate(names):
        weights.member(index).save(tmp_path / name)
    league = tmp_path / "league.toml"
    league.write_text(f"agents = {names}\nweights = {list(weights.shares)}")
    assert exploit(run)["gain"] == pytest.approx(exploit(league)["gain"])
    assert evaluate(run, deals=300)["margin"] == evaluate(league, deals=300)["margin"]
    assert train(start_from=run, rules="mini", steps=100, out=tmp_path / "more").exists()


def test_runs_in_threads_give_the_weights_that_they_give_alone(tmp_path):
    own_network = {
        "kind": f"{Path(__file__).parents[2]}/configs/own_network.py:ResidualNetwork",
        "width": 16,
    }
    configs = [small(name, seed=seed) for seed, name in enumerate(ALGORITHMS)]
    configs += [small("ppo", network=own_network, seed=seed) for seed in (7, 8)]
    configs += [{"algorithm": REINFORCE, "evaluation": {"times": 0}}]

    def run(number, where):
        return last(train(configs[number], out=tmp_path / f"{where}-{number}", steps=5000))

    alone = [run(number, "alone") for number in range(len(configs))]
    with ThreadPoolExecutor(len(configs)) as pool:
        assert list(pool.map(run, range(len(configs)), ["together"] * len(configs))) == alone


def test_a_psro_run_too_short_for_one_response_still_plays_what_it_learnt(tmp_path):
    run = train(small("psro"), out=tmp_path, steps=500)
    first, learnt = (RankNetwork.load(w).first.weight for w in (RunFolder(run).snapshot(0), run))
    assert not first.equal(learnt)
