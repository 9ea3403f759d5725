import numpy as np
import pytest
import torch

from chinese_ten_agents import evaluate, make_agent, train
from chinese_ten_agents.models import RankNetwork, rank_features
from chinese_ten_agents.models.covered_rules import beyond_cover, draw_setups
from chinese_ten_agents.models.inference import critic_of, rank_layers
from chinese_ten_agents.training.algorithms import qpg as module
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.core.setups import make_setup, rules_of
from chinese_ten_env.sim.array import GameArray

from .conftest import played

SMALL = {"algorithm": "qpg", "evaluation": {"times": 0}}


def self_play(qpg=None, **settings):
    qpg = {"games": 48, "batch_size": 100, **(qpg or {})}
    return SelfPlay(load_config(SMALL, qpg=qpg, network={"history": True, "depth": 2}, **settings))


@pytest.mark.parametrize("players", [2, 3, 4])
def test_drawn_rules_make_games_within_the_range_and_vary_in_every_setting(players):
    setups = draw_setups(players, 300, np.random.default_rng(0))
    drawn = [rules_of(setups[row:]).for_players(players) for row in range(len(setups))]
    assert not any(map(beyond_cover, drawn))
    assert [rules.total for rules in drawn] == setups["total"].tolist()
    assert len({rules.hand_size for rules in drawn}) == {2: 6, 3: 3, 4: 3}[players]
    assert len({tuple(rules.values.values()) for rules in drawn}) > 100
    for switch in ("must_capture", "bottom_card", "red_five_bonus"):
        assert {bool(getattr(rules, switch)) for rules in drawn} == {False, True}


@pytest.mark.parametrize("players", [2, 4])
def test_the_kernels_learn_what_torch_does(players):
    runs = [self_play(other_rules=0.5, players=players, compiled=each) for each in (True, False)]
    before = runs[0].weights().tensors
    figures = [run.update(0.9) for run in runs]
    assert figures[0] == pytest.approx(figures[1], rel=1e-2, abs=1e-5)
    for name, ours in runs[0].weights().tensors.items():
        change = np.linalg.norm(ours - before[name])
        assert np.linalg.norm(ours - runs[1].weights().tensors[name]) < 0.05 * change, name


def test_mixed_deals_show_what_an_agent_is_shown_and_pay_each_games_margins():
    array, trajectories = played(self_play(other_rules=0.8, players=3), 12)
    games = np.nonzero(trajectories.seats >= 0)[1]
    assert len(set(np.bincount(games))) > 1
    for game in range(12):
        setups = array.setups[game:]
        twin = GameArray.dealt(deal_keys(0, np.array([game])), setups, rules_of(setups))
        for row in np.flatnonzero(games == game):
            features = rank_features(twin.observe(twin.all_rows)[0], history=True)
            assert (features[0] == trajectories.inputs["features"][row].numpy()).all()
            twin.step(twin.all_rows, trajectories.cards[[row]])
        assert not len(twin.running())
        margins = 10 * twin.margins[0] / twin.rules.total
        assert trajectories.rewards[:, game].sum(axis=0) == pytest.approx(margins, abs=1e-4)


def test_returns_are_the_rewards_to_come_less_the_luck_of_later_turns():
    run = self_play({"trace": 1}, other_rules=0.5, players=3)
    run.update(0)
    trajectories = played(run, 12)[1]
    before, after = (trajectories.inputs[name] for name in ("before", "after"))
    returns = run.learner._returns(trajectories, before, after)
    turns, games = np.nonzero(trajectories.seats >= 0)
    for row in range(0, len(turns), 7):
        later = np.flatnonzero((games == games[row]) & (turns > turns[row]))
        luck = sum(np.roll(after[each] - before[each], turns[each]) for each in later)
        by_seat = trajectories.rewards[turns[row] :, games[row]].sum(axis=0) - luck
        assert returns[row] == pytest.approx(np.roll(by_seat, -turns[row]), abs=1e-4)
    assert abs(after - before).max() > 0.01


@pytest.mark.parametrize("players", [2, 3])
def test_the_critic_of_cards_is_torchs_in_search(players):
    run = self_play(players=players, rules="red-frog")
    run.update(0)
    weights, rules = run.weights(), run.config.rules
    array = GameArray.dealt(deal_keys(1, np.arange(5)), make_setup(rules, auto_capture=True), rules)
    for _ in range(7):
        array.step(array.all_rows, array.observe(array.all_rows)[1].argmax(axis=1))
    inputs = run.compute.tensors(run.network.inputs(array, array.all_rows))
    cards = run.compute.run(run.network, inputs)[1].argmax(dim=1)
    by_place = run.network.critic(inputs).of_policy(torch.eye(52)[cards]).detach().numpy()
    expected = np.roll(by_place, 7, axis=1) * rules.total / 10
    found = critic_of(weights).of_games(rank_layers(weights), array.setups, array.games)
    assert found == pytest.approx(expected, abs=1e-3)
    assert abs(expected).max() > 0.1


def test_a_run_on_a_mix_plays_other_rules_and_one_without_does_not(tmp_path):
    for share in (0, 0.5):
        settings = {"qpg": {"games": 32}, "other_rules": share}
        train(SMALL, out=tmp_path / str(share), steps=1, players=4, **settings)
    RankNetwork.load(tmp_path / "0.5").save(tmp_path / "copy.safetensors")
    assert evaluate(tmp_path / "copy.safetensors", rules="taiwan", deals=4)["deals"] == 4
    with pytest.raises(InputError, match="not taiwan"):
        make_agent(tmp_path / "0", rules="taiwan")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"match": 2}, "match"),
        ({"rules": "short", "qpg": {"other_rules": 0.3}}, "other_rules"),
        ({"opponents": {"pool": 1}}, "opponents.pool"),
        ({"network": {"critic": "hidden"}}, "network.critic"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, named):
    with pytest.raises(InputError, match=f"Leave {named} out"):
        load_config(SMALL, **settings)


def test_a_missing_triton_is_named(monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("Cannot find a working triton installation.\nDetails")

    monkeypatch.setattr(torch, "compile", lambda function: function)
    assert module._can_compile("cpu")
    monkeypatch.setattr(torch, "compile", lambda function: fail)
    assert not module._can_compile("cpu")
    assert "triton" in caplog.text


def test_the_fixed_tensors_that_a_gpu_needs_change_nothing():
    plain, fixed = (self_play(other_rules=0.5) for _ in range(2))
    for name in ("_choose", "_step"):
        setattr(fixed.learner, name, module._Replayed(getattr(fixed.learner, name), records=False))
    for _ in range(2):
        assert fixed.update(0) == pytest.approx(plain.update(0), rel=1e-3)


@pytest.mark.slow
def test_torch_compile_takes_both_steps_whole():
    plain, compiled = (self_play(other_rules=0.5, compiled=False) for _ in range(2))
    learner, options = (
        compiled.learner,
        {"backend": "aot_eager", "fullgraph": True, "dynamic": False},
    )
    learner._choose = module._Replayed(torch.compile(learner._choices, **options), records=False)
    learner._losses = torch.compile(learner._loss, **options)
    assert compiled.update(0) == pytest.approx(plain.update(0), rel=1e-2)
