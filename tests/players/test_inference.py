from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent, tournament, train
from chinese_ten_agents.global_rngs import seeded_torch
from chinese_ten_agents.kernels.playouts import RolloutPolicy
from chinese_ten_agents.kernels.posterior import InformationSet, weigh_worlds
from chinese_ten_agents.kernels.scripts import COUNTER, GREEDY, NETWORK
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import Card, Game, GameBatch, InputError, Rules
from chinese_ten_env.core.cards import to_bits

from .positions import choice, game_with

FORMATS = Path(__file__).parents[1] / "formats"


def beliefs(observation, players=2):
    position = InformationSet(observation)
    position.infer(make_agent("expert", players).playouts().opponent_model, np.uint64(0))
    return position


def held(worlds, seat):
    return (worlds["hands"][:, seat, None] >> np.arange(52) & 1).mean(axis=0)


def played(game, spec, turns):
    agent = make_agent(spec, game.players, game.rules)
    while len(game.view().history) < 2 * turns:
        game.apply(choice(agent, game))
    return game


def errors(spec, players):
    """Squared errors about the next seat's hand: of the beliefs, and of even chances."""
    games, agent, found = (
        GameBatch(16, players, seed=0, auto_capture=True),
        make_agent(spec, players),
        [],
    )
    for _ in range(14):
        games.step(agent.act(*games.observe()))
    seat = (games.mover[0] + 1) % players
    for row, observation in enumerate(games.observe()[0]):
        truth, view = held(games._array.games[[row]], seat), games._array.game(row).view()
        even = np.isin(np.arange(52), view.unseen) * truth.sum() / len(view.unseen)
        guess = held(beliefs(observation, players).sample(200, 0), seat)
        found.append([np.square(each - truth).sum() for each in (guess, even)])
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    ("spec", "players", "most"),
    [("ppo", 2, 0.8), ("counter", 2, 0.9), ("ppo", 4, 0.95), ("random", 2, 1.2)],
)
def test_it_reads_hands_without_being_told_whose_and_is_not_misled_far(spec, players, most):
    inferred, even = errors(spec, players)
    assert inferred < most * even


@pytest.mark.parametrize(
    ("spec", "script"), [("ppo", NETWORK), ("counter", COUNTER), ("greedy", GREEDY)]
)
def test_a_seats_plays_tell_who_should_stand_in_for_it(spec, script):
    drawn = []
    for seed in range(10):
        position = beliefs(played(Game(seed=seed, auto_capture=True), spec, 20).observe()[0])
        drawn.append(position.scripts(position.sample(50, 0)))
    own, other = np.concatenate(drawn).T[:2]
    assert (own == NETWORK).all()
    assert Counter(other.tolist()).most_common(1)[0][0] == script


def test_a_script_takes_the_networks_seat_in_the_worlds_that_name_it():
    position = beliefs(played(Game(seed=1, auto_capture=True), "ppo", 4).observe()[0])
    setups, worlds, cards = position.setups, position.sample(40, 0), position.distinct_cards()
    scripts = np.tile([[COUNTER] * 4, [NETWORK] * 4], (20, 1))
    cut_short = make_agent("expert").playouts()
    whole = replace(cut_short, critic=None)
    mixed = whole.margins(setups, worlds, cards, scripts)
    assert (mixed[:, ::2] == RolloutPolicy(COUNTER).margins(setups, worlds, cards)[:, ::2]).all()
    assert (mixed[:, 1::2] == whole.margins(setups, worlds, cards)[:, 1::2]).all()
    tables = [cut_short.play(setups, worlds, cards, each).ends["table"] for each in (scripts, None)]
    assert (tables[0] != tables[1]).any(axis=0)[::2].any()
    assert (tables[0] == tables[1])[:, 1::2].all()


def test_the_chains_draw_hands_by_their_likelihood():
    game = played(Game(seed=3, auto_capture=True), "ppo", 18)
    position, view = beliefs(game.observe()[0]), game.view()
    hands = [to_bits(cards) for cards in combinations(view.unseen, 3)]
    worlds, chances = position.sample(len(hands), 0), np.ones(len(hands))
    worlds["hands"][:, 1] = hands
    weigh_worlds(position._evidence, worlds, chances)
    drawn = Counter(position.sample(20_000, 1)["hands"][:, 1].tolist())
    shares = [drawn[hand] / 20_000 for hand in hands]
    assert shares == pytest.approx(chances / chances.sum(), abs=0.015)
    assert chances.max() > 20 * chances.min()


def test_a_capture_passed_over_makes_a_card_unlikely_but_not_impossible():
    game = game_with("2C", "KH QC JC 4C", stock="7C")
    game.apply(Card("2C"))
    view = game.view()
    chances = held(beliefs(view.observation).sample(4000, 0), 0)
    assert 0 < chances[Card("KD")] < chances[list(view.unseen)].mean() / 3


@pytest.mark.parametrize("rules", [Rules(must_capture=True), Rules(bottom_card=True)])
def test_every_world_could_be_the_real_one(rules):
    game = played(Game(2, rules, seed=4, auto_capture=True), "ppo", 13)
    position = beliefs(game.observe()[0])
    worlds, array = position.sample(50, 0), GameBatch(1, 2, rules, auto_capture=True)._array
    array.games = worlds
    assert (array.observe(np.arange(50))[0] == game.observe()[0]).all()
    ruled_out = position._possible[0, list(game.view().unseen)] == 0
    assert ruled_out.any() == bool(rules.must_capture)
    assert not held(worlds, 0)[position._possible[0] == 0].any()


def test_the_scale_of_someones_logits_makes_no_difference(tmp_path):
    network = RankNetwork.load("ppo-v1")
    for parameter in network.heads.parameters():
        parameter.data[:2] /= 30
    network.save(tmp_path / "flat.safetensors")
    flat, usual = (make_agent(s).guide for s in (tmp_path / "flat.safetensors", "ppo-v1"))
    assert 30 * flat.temperature == pytest.approx(usual.temperature, rel=0.02)


def test_a_critic_is_used_only_if_it_values_points(tmp_path):
    network = RankNetwork.load("ppo-v1")
    network.critic_value[2].reset_parameters()
    network.save(tmp_path / "lost.safetensors")
    assert make_agent(tmp_path / "lost.safetensors").guide.critic is None
    assert all(make_agent("ppo-v1", players).guide.critic for players in (2, 3, 4))


def test_anyones_weights_can_be_searched_wherever_a_spec_goes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with seeded_torch():
        RankNetwork(3, "red-frog", width=16).save("raw.safetensors")
    result = evaluate("raw.safetensors@32", "raw.safetensors", deals=30)
    assert (result["players"], result["ci95"][0] > 0) == (3, True)
    assert "raw.safetensors@2+par" in str(tournament(["raw.safetensors@2+par", "greedy"], deals=2))
    listed = load_config(evaluation={"against": ["raw.safetensors@2"]}).evaluation.against
    assert listed == (f"{tmp_path.resolve()}/raw.safetensors@2",)


def test_weights_that_cannot_be_searched_say_what_they_lack(tmp_path):
    run = train(out=tmp_path, steps=1, network={"kind": "mlp"}, evaluation={"times": 0})
    with pytest.raises(InputError, match=r"lack the rank network.*kind mlp"):
        make_agent(f"{run}@200")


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
