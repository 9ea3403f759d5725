"""`RankPolicy`, `make_ppo` and the two callbacks, used as any other part of SB3 is."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import (
    BaseCallback,
    CheckpointCallback,
    StopTrainingOnRewardThreshold,
)
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_agents.models import RankNetwork
from chinese_ten_agents.sb3 import (
    ChineseTenVecEnv,
    DuplicateEvalCallback,
    RankPolicy,
    SB3Agent,
    SelfPlayCallback,
    export_model,
    make_ppo,
)
from chinese_ten_env import GameBatch, InputError, Rules
from tests.env.support import ENV_ID

TINY = {"n_steps": 12, "batch_size": 48, "n_epochs": 1, "seed": 0}
SMALL = {"num_envs": 64, "batch_size": 256}


def positions(players=2, rules="standard"):
    """In the middle of a deal. Some await a pick."""
    games = GameBatch(200, players, rules, seed=0)
    for _ in range(11):
        games.step(games.observe()[1].argmax(axis=1))
    return games.observe()


def cards_of(model, *game):
    observations, masks = positions(*game)
    return model.predict(observations, action_masks=masks, deterministic=True)[0].tolist()


def tensors(model):
    return [each.clone() for each in model.policy.parameters()]


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    out = tmp_path_factory.mktemp("sb3")
    model = make_ppo(**SMALL, tensorboard_log=str(out))
    evaluation = DuplicateEvalCallback(["greedy", "random"], out=out, every=10_000, deals=100)
    return model.learn(30_000, callback=[SelfPlayCallback(), evaluation]), evaluation, out


def test_self_play_soon_beats_greedy(learnt):
    assert type(learnt[0]) is MaskablePPO
    assert evaluate(learnt[2] / "best.safetensors", "greedy", deals=1000)["ci95"][0] > 0


def test_the_margins_are_logged_and_the_best_model_is_kept(learnt):
    _, evaluation, out = learnt
    rows = json.loads((out / "evaluations.json").read_text())["evaluations"]
    assert [row["step"] // 10_000 for row in rows] == [1, 2, 3, 3]
    assert evaluation.best_mean_reward == max(row["margin"] for row in rows)
    logs = EventAccumulator(str(next(out.glob("*PPO_1")))).Reload()
    low, margin, high = (
        logs.Scalars(f"eval/{n}_greedy")[0].value for n in ("low", "margin", "high")
    )
    assert low < margin == pytest.approx(rows[0]["against"]["greedy"]["margin"], abs=1e-5)
    assert margin < high
    best = MaskablePPO.load(out / "best_model.zip")
    assert best.num_timesteps == max(rows, key=lambda row: row["margin"])["step"]
    assert make_agent(out / "best.safetensors").act(*positions()).tolist() == cards_of(best)
    assert evaluate(out / "best.safetensors", deals=100)["margin"] not in [
        row["against"]["greedy"]["margin"] for row in rows
    ]


def test_only_a_better_form_of_the_same_model_replaces_the_best(learnt, tmp_path):
    out, against = shutil.copytree(learnt[2], tmp_path / "out"), ["greedy", "random"]
    kept, going_on = (
        (out / "best_model.zip").read_bytes(),
        DuplicateEvalCallback(against, out, deals=100),
    )
    model = MaskablePPO.load(out / "best_model.zip", env=ChineseTenVecEnv(2))
    model.policy.network.heads.weight.data *= -1
    model.learn(1, callback=going_on, reset_num_timesteps=False)
    assert len(going_on.evaluations) > 4
    assert (out / "best_model.zip").read_bytes() == kept
    for callback in (going_on, DuplicateEvalCallback(against, out, deals=100)):
        with pytest.raises(InputError, match="best model of another run"):
            make_ppo(**SMALL).learn(1).learn(1, callback=callback, reset_num_timesteps=False)


def test_stored_evaluations_still_set_the_bar(tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "sb3-evaluations-v1.json"
    model = make_ppo(**SMALL)
    model.chinese_ten_run = json.loads(stored.read_text())["run"]
    shutil.copy(stored, tmp_path / "evaluations.json")
    model.learn(1, callback=(evaluation := DuplicateEvalCallback(out=tmp_path, deals=20)))
    assert evaluation.best_mean_reward == evaluation.evaluations[0]["margin"]
    assert not (tmp_path / "best_model.zip").exists()


def test_even_one_update_learns_and_long_names_are_logged(tmp_path):
    files = [tmp_path / f"a-long-name-that-ends-alike-{n}.safetensors" for n in range(2)]
    for file in files:
        RankNetwork().save(file)
    before = tensors(model := make_ppo(**SMALL, verbose=1, policy_kwargs=None))
    model.learn(1, callback=DuplicateEvalCallback(files, deals=2))
    assert not before[-1].equal(tensors(model)[-1])


def test_a_subclass_is_measured_as_it_plays(tmp_path):
    class Same(RankPolicy):
        pass

    class Contrary(RankPolicy):
        def get_distribution(self, obs, action_masks=None):
            logits = super().get_distribution(obs).distribution.logits
            return self.action_dist.proba_distribution(-logits.clamp(min=-99))

    for kind, is_good in (Same, True), (Contrary, False):
        evaluation = DuplicateEvalCallback("greedy", out := tmp_path / kind.__name__, deals=30)
        make_ppo(policy=kind, start_from="ppo", num_envs=4, batch_size=48).learn(1, evaluation)
        assert (evaluation.best_mean_reward > 0) == (out / "best.safetensors").exists() == is_good


def test_a_wrapper_that_hides_the_players_is_told_what_to_do():
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make(ENV_ID, players=4))
    with pytest.raises(InputError, match="'players': 4"):
        MaskablePPO(RankPolicy, env, **TINY | {"batch_size": 12}).learn(1)
    MaskablePPO(RankPolicy, env, **TINY | {"batch_size": 12}, policy_kwargs={"players": 4}).learn(1)


def test_it_loads_in_a_new_process(learnt, tmp_path):
    learnt[0].save(tmp_path / "model")
    np.save(tmp_path / "seen", positions()[0])
    code = (
        "import numpy; from sb3_contrib import MaskablePPO as M;"
        "print(M.load('model').predict(numpy.load('seen.npy'), deterministic=True)[0].tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert json.loads(printed) == cards_of(learnt[0])


def test_a_loaded_model_goes_on_with_its_optimizer(learnt, tmp_path):
    learnt[0].save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model", env=ChineseTenVecEnv(4))
    before, after = (m.policy.optimizer.state_dict() for m in (learnt[0], loaded))
    torch.testing.assert_close([before["muon"], before["state"]], [after["muon"], after["state"]])
    assert before["muon"][0]["momentum"].any()
    loaded.learn(1)
    learnt[0].policy.save(tmp_path / "policy")
    assert cards_of(RankPolicy.load(tmp_path / "policy")) == cards_of(learnt[0])


@pytest.mark.parametrize(
    ("players", "rules", "options"),
    [
        (2, "standard", {}),
        (3, "red-frog", {"auto_capture": True, "reward": "par", "deals": 2}),
        (4, Rules(must_capture=True, values={"AS": 70}), {"reward": "dense", "dtype": "uint8"}),
    ],
)
@pytest.mark.parametrize("is_vector", [False, True])
def test_it_learns_in_any_game_and_exports_as_rank_weights(
    players, rules, options, is_vector, tmp_path
):
    options = {"players": players, "rules": rules, **options}
    env = ChineseTenVecEnv(4, **options) if is_vector else gymnasium.make(ENV_ID, **options)
    model = MaskablePPO(RankPolicy, env, **TINY | {"batch_size": 12}, learning_rate=0.01)
    untrained = cards_of(model, players, rules)
    model.learn(96, callback=[SelfPlayCallback(), DuplicateEvalCallback(deals=4, every=999)])
    export_model(model, file := tmp_path / "mine.safetensors")
    assert RankNetwork.load(file).steps == 96
    for agent in (make_agent(file), SB3Agent(model)):
        played = agent.act(*positions(players, rules)).tolist()
        assert played == cards_of(model, players, rules) != untrained
    for spec in (f"{file}~0.5", f"{file}@16")[: 1 + is_vector]:
        assert evaluate(spec, deals=2)["players"] == players


def test_it_exports_as_a_graph_too(learnt, tmp_path):
    export_model(learnt[0], file := tmp_path / "mine.onnx")
    assert np.mean(make_agent(file).act(*positions()) == cards_of(learnt[0])) > 0.99


def test_it_samples_its_softmax_and_scores_the_cards_that_it_drew(learnt):
    policy, (observations, masks) = learnt[0].policy, positions()
    seen = torch.tensor(observations)
    chances = policy.get_distribution(seen, masks).distribution.probs.detach()
    row = chances.max(dim=1).values.argmin()
    torch.manual_seed(0)
    cards, values, log_probs = policy(seen[row].repeat(4000, 1))
    assert cards.bincount(minlength=52) / 4000 == pytest.approx(chances[row], abs=0.03)
    again = policy.evaluate_actions(seen[row].repeat(4000, 1), cards)
    torch.testing.assert_close(again[:2], (values, log_probs))
    torch.testing.assert_close(log_probs.exp(), chances[row, cards])


@pytest.mark.parametrize("players", [2, 4])
def test_it_starts_from_ppo(players):
    expected = make_agent("ppo", players).act(*positions(players))
    model = make_ppo(players, start_from="ppo", num_envs=16, batch_size=96)
    assert np.mean(expected == cards_of(model, players)) > 0.99
    assert np.mean(expected == cards_of(model.learn(400), players)) > 0.85


def test_a_saved_model_needs_no_weights_that_it_started_from(tmp_path):
    RankNetwork(width=32, depth=2, history=True).save(start := tmp_path / "start.safetensors")
    options = {"policy_kwargs": {"start_from": start}, **TINY}
    model = MaskablePPO(RankPolicy, ChineseTenVecEnv(4), **options).learn(1)
    model.save(tmp_path / "model")
    start.unlink()
    assert cards_of(MaskablePPO.load(tmp_path / "model")) == cards_of(model)
    with pytest.raises(InputError, match=r"start\.safetensors"):
        MaskablePPO(RankPolicy, ChineseTenVecEnv(4), **options).learn(1)


def test_sb3s_own_callbacks_and_wrappers_work(tmp_path):
    env, second = (
        VecNormalize(make_vec_env(ENV_ID, 2, env_kwargs={"players": 3}), norm_obs=False)
        for _ in range(2)
    )
    model = MaskablePPO(RankPolicy, env, **TINY | {"batch_size": 24})
    own = MaskableEvalCallback(second, eval_freq=12, n_eval_episodes=1, verbose=0)
    stop = StopTrainingOnRewardThreshold(-100)
    ours = DuplicateEvalCallback(out=tmp_path, every=40, deals=4, callback_on_new_best=stop)
    model.learn(999, callback=[own, ours, SelfPlayCallback(), CheckpointCallback(12, tmp_path)])
    assert model.num_timesteps == 40
    assert {"best_vecnormalize.pkl", "rl_model_24_steps.zip"} < {f.name for f in tmp_path.iterdir()}
    assert np.isfinite(evaluate_policy(model, VecMonitor(ChineseTenVecEnv(2, players=3)), 2)[0])


class Watch(BaseCallback):
    """Notes each game's opponent, and whether the model plays as it does."""

    def _init_callback(self):
        self.rounds = []

    def _on_rollout_start(self):
        opponents, own = self.training_env.get_attr("opponents"), cards_of(self.model)
        seen = positions()
        alike = {id(o): np.mean(o.act(*seen) == own) > 0.99 for o in set(opponents)}
        self.rounds.append([(repr(each), alike[id(each)]) for each in opponents])

    def _on_step(self):
        return True


@pytest.mark.parametrize("policy", [RankPolicy, "MlpPolicy"])
def test_the_opponents_are_the_model_its_snapshots_and_the_fixed_agents(policy):
    def hoarder(view):
        return min(view.legal, key=view.value)

    model = make_ppo(policy=policy, num_envs=256, n_steps=8, batch_size=256, auto_capture=False)
    self_play = SelfPlayCallback(0.3, 0.2, ["greedy", hoarder], pool_size=2, pool_every=4000)
    model.learn(6 * 2048, callback=[self_play, watch := Watch()])
    names, is_current = map(np.array, zip(*watch.rounds[-1], strict=True))
    assert np.mean(is_current) == pytest.approx(0.5, abs=0.1)
    assert np.mean((names == "the model") & ~is_current) == pytest.approx(0.3, abs=0.1)
    assert all(0.04 < np.mean(names == name) < 0.18 for name in ("greedy", "hoarder"))
    assert len(self_play.snapshots) == 2


def test_a_seed_repeats_a_run():
    runs = [make_ppo(seed=s, **SMALL).learn(3000, callback=SelfPlayCallback()) for s in (1, 1, 2)]
    first, again, other = (torch.cat([t.ravel() for t in tensors(run)]) for run in runs)
    assert first.equal(again)
    assert not first.equal(other)


@pytest.mark.parametrize(("players", "deals"), [(2, 1), (3, 2)])
def test_removing_the_flips_luck_keeps_the_mean_and_lowers_the_variance(players, deals):
    def returns(removes):
        options = {"players": players, "deals": deals, "auto_capture": True, "reward": "dense"}
        env = ChineseTenVecEnv(3000, seed=0, remove_flip_luck=removes, **options)
        env.reset()
        return sum(
            env.step(env.action_masks().argmax(axis=1))[1] for _ in range(deals * 24 // players)
        )

    plain, steadier = returns(False), returns(True)
    assert abs((plain - steadier).mean()) < 3 * (plain - steadier).std() / 3000**0.5
    assert steadier.var() < 0.9 * plain.var()


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: make_ppo(player=3), "Did you mean 'players'"),
        (lambda: make_ppo(3, env=ChineseTenVecEnv(2)), "players is an option of the environment"),
        (lambda: make_ppo(start_from="nowhere.safetensors", **SMALL), "nowhere"),
        (
            lambda: make_ppo(policy_kwargs={"net_arch": [64]}, **SMALL),
            "Unknown option of RankPolicy",
        ),
        (lambda: make_ppo(start_from="ppo", policy_kwargs={"width": 32}), "Leave width out"),
        (lambda: make_ppo(opponents="conter"), "Did you mean 'counter'"),
        (lambda: PPO(RankPolicy, ChineseTenVecEnv(2)), "MaskablePPO"),
        (lambda: MaskablePPO(RankPolicy, "CartPole-v1"), "needs the spaces of"),
        (lambda: MaskablePPO(RankPolicy, VecNormalize(ChineseTenVecEnv(2))).learn(1), "norm_obs"),
        (lambda: ChineseTenVecEnv(2, remove_flip_luck=True), "needs auto_capture"),
        (lambda: SelfPlayCallback(pool=0.8, fixed=0.4), "add up to 1 at most"),
        (lambda: make_ppo(**SMALL).learn(1, DuplicateEvalCallback("conter")), "Did you mean"),
    ],
)
def test_a_slip_is_named_in_a_line(attempt, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        attempt()
    assert "\n" not in str(refusal.value)


def test_a_policy_for_other_players_is_refused_before_it_learns(learnt, tmp_path):
    learnt[0].save(tmp_path / "model")
    model = MaskablePPO.load(tmp_path / "model", env=ChineseTenVecEnv(2, players=3))
    with pytest.raises(InputError, match="is for 2 players, and the game has 3"):
        model.learn(1)
    with pytest.raises(InputError, match="trained for 2 players, not 3"):
        make_ppo(3, start_from=learnt[2] / "best.safetensors", **SMALL)
