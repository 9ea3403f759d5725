import numpy as np
import pytest
import torch

from chinese_ten_agents import evaluate, make_agent, train
from chinese_ten_agents.models import RankNetwork, rank_features
from chinese_ten_agents.models.covered_rules import beyond_cover, draw_setups
from chinese_ten_agents.models.inference import critic_of, rank_layers
from chinese_ten_agents.models.rank_network import by_rank
from chinese_ten_agents.training.compute import Compute
from chinese_ten_agents.training.self_play import SelfPlay
from chinese_ten_agents.training.settings import load_config
from chinese_ten_env import InputError
from chinese_ten_env.core.seeding import deal_keys
from chinese_ten_env.core.setups import rules_of
from chinese_ten_env.sim.array import GameArray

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
    runs = [
        self_play({"other_rules": 0.5}, players=players, compiled=each) for each in (True, False)
    ]
    before = runs[0].weights().tensors
    figures = [run.update(0.9) for run in runs]
    assert figures[0] == pytest.approx(figures[1], rel=1e-2, abs=1e-5)
    for name, ours in runs[0].weights().tensors.items():
        change = np.linalg.norm(ours - before[name])
        assert np.linalg.norm(ours - runs[1].weights().tensors[name]) < 0.05 * change, name


def test_mixed_deals_show_what_an_agent_is_shown_and_pay_each_games_margins():
    run = self_play({"other_rules": 0.8}, players=3)
    deals, keys = run.learner._deals, deal_keys(0, np.arange(48))
    deals.draw_rules(np.random.default_rng(0))
    rows = np.flatnonzero(~deals._plain)[:10]
    setups = [deals._setups[deals._rule_sets[row] :] for row in rows]
    twins = [GameArray.dealt(keys[[r]], s, rules_of(s)) for r, s in zip(rows, setups, strict=True)]
    for _, cards in deals.play(keys):
        cards[:] = deals.latest[2][:, 1].argmax(dim=1)
        for row, twin in zip(rows, twins, strict=True):
            if len(twin.running()):
                features = rank_features(twin.observe(twin.all_rows)[0], history=True)
                assert (features[0] == deals.latest[0][row].numpy()).all()
                twin.step(twin.all_rows, cards[[row]])
    margins = np.array([10 * twin.margins[0] / twin.rules.total for twin in twins])
    assert deals.rewards().sum(dim=0)[rows].numpy() == pytest.approx(margins, abs=1e-4)
    assert len(set(deals.lengths[rows])) > 1


@pytest.mark.parametrize("players", [2, 3])
def test_the_critic_of_cards_is_torchs_in_search(players):
    run = self_play(players=players, rules="red-frog")
    run.update(0)
    deals, critic, weights = run.learner._deals, run.network.critic, run.weights()
    deals._plain[:] = False
    for turn, cards in deals.play(deal_keys(1, np.arange(48))):
        features, hands, planes = deals.latest
        cards[:] = planes[:, 1].argmax(dim=1)
        if turn == 7:
            break
    logits = run.network.outputs({"features": features}).logits
    cards = logits.masked_fill(planes[:, 1] == 0, -1e9).argmax(dim=1)
    valuation = critic(features, hands, by_rank(planes[:, 0]))
    by_place = valuation.leads(valuation.of_policy(torch.eye(52)[cards]))[:, 0].detach().numpy()
    expected = np.roll(by_place, 7, axis=1) * weights.rules.total / 10
    for row in range(5):
        leads = critic_of(weights).of_games(
            rank_layers(weights), deals._setups, deals._games[[row]]
        )
        assert leads[0] == pytest.approx(expected[row], abs=1e-3)
    assert abs(expected).max() > 0.1


def test_a_run_on_a_mix_plays_other_rules_and_one_without_does_not(tmp_path):
    for share in (0, 0.5):
        qpg = {"games": 32, "other_rules": share}
        train(SMALL, out=tmp_path / str(share), steps=1, players=4, qpg=qpg)
    RankNetwork.load(tmp_path / "0.5").save(tmp_path / "copy.safetensors")
    assert evaluate(tmp_path / "copy.safetensors", rules="taiwan", deals=4)["deals"] == 4
    with pytest.raises(InputError, match="not taiwan"):
        make_agent(tmp_path / "0", rules="taiwan")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"match": 2}, "match"),
        ({"reward": "par"}, "reward"),
        ({"rules": "short", "qpg": {"other_rules": 0.3}}, "other_rules"),
        ({"opponents": {"pool": 1}}, "opponents.pool"),
        ({"network": {"kind": "mlp"}}, "network.kind"),
        ({"network": {"critic": "hidden"}}, "network.critic"),
        ({"algorithm": "ppo", "network": {"critic": "cards"}}, "algorithm"),
        ({"algorithm": "ppo", "network": {"kind": "mlp", "history": True}}, "network.kind"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, named):
    with pytest.raises(InputError, match=f"Leave {named} out"):
        load_config(SMALL, **settings)


@pytest.mark.parametrize("has_triton", [True, False])
def test_on_a_gpu_it_uses_torch_compile_only_if_that_works(has_triton, monkeypatch, caplog):
    calls, make = [], Compute.__init__

    def as_on_a_gpu(compute, *arguments):
        make(compute, *arguments)
        compute._may_fuse = True

    def compile_lazily(function, **_):
        def compiled(*arguments):
            if not has_triton:
                raise RuntimeError("Cannot find a working triton installation.\nDetails")
            calls.append(function.__name__)
            return function(*arguments)

        return compiled

    monkeypatch.setattr(Compute, "__init__", as_on_a_gpu)
    monkeypatch.setattr(torch, "compile", compile_lazily)
    assert self_play().update(0)["entropy"] > 0
    assert ({"_choose", "_loss"} <= set(calls)) == has_triton
    assert ("triton" in caplog.text) != has_triton
