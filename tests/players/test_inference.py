from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import advise, evaluate, make_agent, tournament
from chinese_ten_agents.global_rngs import seeded_torch
from chinese_ten_agents.kernels.playouts import RolloutPolicy
from chinese_ten_agents.kernels.scripts import COUNTER, GREEDY, NETWORK
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.players.posterior import Posterior
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import Card, Game, InputError, View

from .positions import choice

FORMATS = Path(__file__).parents[1] / "formats"


def beliefs(observation, players=2):
    opponents = make_agent("expert", players).guide.opponents
    return Posterior(View(observation), opponents, np.random.default_rng(0))


def played(game, spec, turns):
    agent = make_agent(spec, game.players, game.rules)
    while len(game.view().history) < 2 * turns:
        game.apply(choice(agent, game))
    return game


@pytest.mark.parametrize(
    ("spec", "script"), [("ppo", NETWORK), ("counter", COUNTER), ("greedy", GREEDY)]
)
def test_a_seats_plays_tell_who_should_stand_in_for_it(spec, script):
    drawn = []
    for seed in range(10):
        position = beliefs(played(Game(seed=seed, auto_capture=True), spec, 20).observe()[0])
        drawn.append(position.sample(50).scripts)
    own, other = np.concatenate(drawn).T[:2]
    assert (own == NETWORK).all()
    assert Counter(other.tolist()).most_common(1)[0][0] == script


def test_a_script_takes_the_networks_seat_in_the_worlds_that_name_it():
    position = beliefs(played(Game(seed=1, auto_capture=True), "ppo", 4).observe()[0])
    setups, worlds, cards = (
        position.view._setups,
        position.sample(40).games,
        np.array(position.view.legal),
    )
    scripts = np.tile([[COUNTER] * 4, [NETWORK] * 4], (20, 1))
    cut_short = make_agent("expert").guide.rollout
    whole = replace(cut_short, critic=None)
    mixed = whole.play(setups, worlds, cards, scripts).margins
    assert (
        mixed[:, ::2] == RolloutPolicy(COUNTER).play(setups, worlds, cards).margins[:, ::2]
    ).all()
    assert (mixed[:, 1::2] == whole.play(setups, worlds, cards).margins[:, 1::2]).all()
    tables = [cut_short.play(setups, worlds, cards, each).ends["table"] for each in (scripts, None)]
    assert (tables[0] != tables[1]).any(axis=0)[::2].any()
    assert (tables[0] == tables[1])[:, 1::2].all()


def test_the_scale_of_someones_logits_makes_no_difference(tmp_path):
    network = RankNetwork.load("ppo-v1")
    for parameter in network.heads.parameters():
        parameter.data[:2] /= 30
    network.save(tmp_path / "flat.safetensors")
    flat, usual = (make_agent(f"{s}@1").guide for s in (tmp_path / "flat.safetensors", "ppo-v1"))
    assert 30 * flat.temperature == pytest.approx(usual.temperature, rel=0.02)


def test_a_critic_is_used_only_if_it_values_points(tmp_path):
    network = RankNetwork.load("ppo-v1")
    network.critic_value[2].reset_parameters()
    network.save(tmp_path / "lost.safetensors")
    assert make_agent(f"{tmp_path}/lost.safetensors@1").guide.critic is None
    assert all(
        make_agent(f"{name}@1", n).guide.critic for name in ("ppo", "ppo-v1") for n in (2, 3, 4)
    )


def test_anyones_weights_can_be_searched_wherever_a_spec_goes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with seeded_torch():
        RankNetwork(3, "red-frog", width=16).save("raw.safetensors")
    result = evaluate("raw.safetensors@32", "raw.safetensors", deals=30)
    assert (result["players"], result["ci95"][0] > 0) == (3, True)
    assert "raw.safetensors@2+par" in str(tournament(["raw.safetensors@2+par", "greedy"], deals=2))
    listed = load_config(evaluation={"against": ["raw.safetensors@2"]}).evaluation.against
    assert listed == (f"{tmp_path.resolve()}/raw.safetensors@2",)


@pytest.mark.parametrize("file", ["policy-v4.onnx", "graph-v4.safetensors", "mlp-v1.safetensors"])
def test_any_network_can_be_searched(file):
    agent = make_agent(f"{FORMATS / file}@400")
    rules = make_agent(FORMATS / file).weights.rules
    game = played(
        Game(rules.players, rules, seed=2, auto_capture=True), "ppo", 24 - 2 * rules.players + 1
    )
    advice = advise(game.view(), samples=4000)["cards"]
    scores = agent.preferences(*(part[None] for part in game.observe()))[0]
    # The others have one card left, so it does not matter who plays on.
    for row in advice:
        assert scores[Card(row["card"])] == pytest.approx(row["margin"], abs=1.5)


@pytest.mark.slow
def test_a_search_improves_on_a_graph():
    spec = str(FORMATS / "policy-v4.onnx")
    assert evaluate(f"{spec}@64", spec, deals=30)["ci95"][0] > 0


@pytest.mark.parametrize("name", ["./ppo-v1", "mine@200", "expert+par"])
def test_a_users_file_with_a_new_kind_of_name_is_still_theirs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RankNetwork(3, width=16).save(name)
    assert make_agent(name).weights.network.width == 16


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("expert+glory", "Unknown aim"),
        ("ppo+par", "only search, expert and a network with @"),
        (f"{FORMATS}/solved-mini-v1.safetensors@9", "a solved policy needs no search"),
        ("expert@many", "a number of samples"),
        ("ppo@200~1", "only a network takes a temperature"),
        ("runs/nowhere@200", "no run folder or weights file runs/nowhere"),
        ("exprt@5", "Did you mean 'expert'"),
        ("expert+par@20", r"expert@200\+par"),
        (f"{FORMATS}/population-v1.toml@20", "only search, expert and a network"),
        (f"{FORMATS}/qpg-run-v1+par", r"qpg-run-v1@200\+par"),
        (f"{FORMATS}/qpg-run-v1@many", r"qpg-run-v1@200\+par"),
    ],
)
def test_bad_specs_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec)
