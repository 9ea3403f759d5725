"""Every learner gets whole runs, and plays as it means to."""

import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from chinese_ten_agents import evaluate, exploit, make_agent, train
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.models.weights import Weights
from chinese_ten_agents.training.algorithms import ALGORITHMS
from chinese_ten_agents.training.folder import RunFolder
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import Game

from .test_learner import REINFORCE

NEW = [name for name in ALGORITHMS if name != "ppo"]
QUICK = {"psro": {"response_updates": 3, "payoff_deals": 24}, "nfsp": {"reservoir": 1000}}


def small(algorithm, **more):
    section = {"games": 48, "batch_size": 256, **QUICK.get(algorithm, {})}
    return {"algorithm": algorithm, algorithm: section, "evaluation": {"times": 0}, **more}


def last(run):
    return (run / "last.safetensors").read_bytes()


@pytest.mark.parametrize(("algorithm", "players"), list(zip(NEW, [2, 3, 4, 3, 4], strict=True)))
def test_a_run_logs_its_figures_plays_and_resumes_exactly(algorithm, players, tmp_path):
    opponents = {} if algorithm == "qpg" else {"pool": 0.2, "pool_every": 1000}
    settings = small(algorithm, players=players, opponents=opponents, steps=3500)
    run = train(settings, out=tmp_path / "whole")
    *_, row = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    assert np.isfinite([float(figure) for figure in row.values()]).all()
    assert evaluate(run, deals=10)["players"] == players
    halves = train(settings, out=tmp_path / "halves", callback=lambda f: f["update"] < 2)
    assert last(halves) != last(train(resume=halves)) == last(run)


@pytest.mark.parametrize("algorithm", NEW)
@pytest.mark.slow
def test_it_gets_far_nearer_to_equilibrium_than_random_play(algorithm, tmp_path):
    settings = small(algorithm, rules="short", steps=60_000)
    settings[algorithm] |= {"games": 256} | (
        {"response_updates": 20} if algorithm == "psro" else {}
    )
    run = train(settings, out=tmp_path)
    # Sampled, the same weights are measured in a tenth of the time.
    assert exploit(f"{run}~0.01" if algorithm == "dmc" else run)["gain"] < 2  # Random's is 4.87.


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_learns_under_mixed_rules_and_with_the_critic_of_cards(algorithm, tmp_path):
    settings = small(algorithm, other_rules=0.5, network={"critic": "cards"}, steps=12_000)
    settings[algorithm] |= {"games": 64} | ({"response_updates": 9} if algorithm == "psro" else {})
    run = train(settings, out=tmp_path)
    before = evaluate(f"{RunFolder(run).snapshot(0)}~1", "random", rules="red-frog", deals=200)
    assert evaluate(f"{run}~0", "random", rules="red-frog", deals=200)["ci95"][0] > max(
        before["ci95"][1], 8
    )
    saved = safetensors.numpy.load_file(RunFolder(run).checkpoint)
    assert saved["response/critic.heads" if algorithm == "nfsp" else "network/critic.heads"].any()


@pytest.mark.parametrize(("algorithm", "heat"), [("mmd", 0.25), ("nfsp", 1), ("dmc", 0)])
def test_a_run_is_sampled_if_its_algorithm_means_it_to_be(algorithm, heat, tmp_path):
    run = train(small(algorithm), out=tmp_path, steps=1000)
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

    first = SelfPlay(load_config(start_from=run)).weights().tensors["first.weight"]
    is_first = [np.array_equal(first, each) for each in weights.tensors["first.weight"]]
    assert np.flatnonzero(is_first).tolist() == [np.argmax(weights.shares)]


def test_runs_in_threads_give_the_weights_that_they_give_alone(tmp_path):
    def run(number, where):
        return last(train(configs[number], out=tmp_path / f"{where}-{number}", steps=2500))

    configs = [small("ppo", seed=1), small("ppo", seed=2), small("qpg"), small("nfsp")]
    configs += [{"algorithm": REINFORCE, "evaluation": {"times": 0}, "seed": s} for s in (1, 2)]
    alone = [run(number, "alone") for number in range(len(configs))]
    with ThreadPoolExecutor(len(configs)) as pool:
        assert list(pool.map(run, range(len(configs)), ["together"] * len(configs))) == alone


def test_a_psro_run_too_short_for_one_response_still_plays_what_it_learnt(tmp_path):
    run = train(small("psro"), out=tmp_path, steps=500)
    first, learnt = (RankNetwork.load(w).first.weight for w in (RunFolder(run).snapshot(0), run))
    assert not first.equal(learnt)
