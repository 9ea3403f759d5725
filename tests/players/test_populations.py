"""Population files, and the episode ids that they draw their members by."""

import secrets
import sys
from collections import defaultdict
from itertools import pairwise

import gymnasium
import numpy as np
import pytest

from chinese_ten_agents import evaluate, exploit, make_agent, tournament, train
from chinese_ten_agents.models.features import dealt_hands
from chinese_ten_agents.players.population import PopulationPlayer
from chinese_ten_env import Game, GameBatch, InputError, View


class Diarist:
    """Notes what it is shown in each episode, in a diary that its copies share."""

    def __init__(self):
        self.diary = secrets.token_hex()

    @property
    def seen(self):
        return vars(sys).setdefault("diaries", {}).setdefault(self.diary, defaultdict(list))

    def act(self, observations, masks, seeds=None, episodes=None):
        for view, episode in zip(map(View, observations), episodes.tolist(), strict=True):
            self.seen[episode].append((view.deals_done, view.hand))
        return masks.argmax(axis=1)

    def assert_whole_episodes(self, count, deals=1):
        assert len(self.seen) == count
        for decisions in self.seen.values():
            assert {deal for deal, _ in decisions} == set(range(deals))
            for (deal, hand), (next_deal, next_hand) in pairwise(decisions):
                assert next_deal == deal + 1 or (next_deal == deal and set(next_hand) <= set(hand))


def league(folder, text, name="league.toml"):
    (folder / name).write_text(text)
    return folder / name


def test_an_id_lasts_through_one_seats_match_and_is_never_shared():
    diarist = Diarist()
    evaluate("greedy", diarist, players=3, match=2, deals=20)
    diarist.assert_whole_episodes(10 * 3 * 2, deals=2)


def test_ids_differ_between_the_pairings_of_a_tournament():
    diarist = Diarist()
    tournament([diarist, "greedy", "random"], deals=5)
    diarist.assert_whole_episodes(2 * 5 * 2)


def test_environments_batches_and_training_give_ids_too(tmp_path):
    env = gymnasium.make(
        "chinese_ten/ChineseTen-v0", players=3, opponents=(diarist := Diarist())
    ).unwrapped
    for seed in (0, None, None):
        env.reset(seed=seed)
        while not env.step(int(env.action_masks().argmax()))[2]:
            pass
    diarist.assert_whole_episodes(3 * 2)

    GameBatch(7, seed=0).play_out(diarist := Diarist())
    diarist.assert_whole_episodes(7 * 2)

    opponents = {"current": 0, "fixed": 1, "agents": [diarist := Diarist()]}
    train(out=tmp_path, steps=300, opponents=opponents, ppo={"games": 16}, evaluation={"times": 0})
    diarist.assert_whole_episodes(2 * 16)


def test_one_member_plays_a_whole_episode_and_members_are_drawn_by_weight():
    members = Diarist(), Diarist()
    inner = PopulationPlayer("inner", [members[0], members[1]], [1, 1])
    evaluate("random", PopulationPlayer("outer", [members[0], inner], [1, 1]), deals=300)
    assert sum(len(member.seen) for member in members) == 600
    assert len(members[0].seen) / 600 == pytest.approx(0.75, abs=0.05)
    assert all(len(hands[0][1]) == 12 for member in members for hands in member.seen.values())


def test_without_ids_a_member_still_plays_a_whole_deal():
    members = Diarist(), Diarist()
    population = PopulationPlayer("both", members, [1, 1])
    for seed in range(20):
        game = Game(3, seed=seed)
        dealt = [sum(1 << int(card) for card in hand) for hand in game.hands]
        while not game.done:
            observation, mask = (part[None] for part in game.observe())
            assert dealt_hands(observation)[0] == dealt[game.mover]
            game.apply(population.act(observation, mask)[0])
    assert sum(len(member.seen) for member in members) == 60
    assert min(len(member.seen) for member in members) > 15


def test_a_file_is_a_spec_whose_margin_is_its_members_mean(tmp_path):
    spec = league(tmp_path, 'agents = ["greedy", "random", "counter"]\nweights = [3, 1, 0]')
    low, high = evaluate("greedy", spec, deals=4000)["ci95"]
    assert low < evaluate("greedy", "random", deals=4000)["margin"] / 4 < high


def test_members_may_be_files_beside_it(tmp_path):
    (tmp_path / "mine.py").write_text("def first(view): return view.legal[0]")
    league(tmp_path, 'agents = ["mine.py:first", "ppo~1"]', "inner.toml")
    spec = league(tmp_path, 'agents = ["inner.toml", "greedy"]')
    assert make_agent(spec).shares.tolist() == [0.25, 0.25, 0.5]


@pytest.mark.slow
def test_results_ignore_the_workers(tmp_path):
    (tmp_path / "mine.py").write_text("def first(view): return view.legal[0]")
    spec = league(tmp_path, 'agents = ["mine.py:first", "ppo~1"]')
    assert evaluate(spec, deals=30) == evaluate(spec, deals=30, workers=2)


def test_a_changed_member_plays_its_pairings_again(tmp_path):
    spec, margins = league(tmp_path, 'agents = ["mine.py:pick", "greedy"]'), []
    for place in (0, -1):
        (tmp_path / "mine.py").write_text(f"def pick(view): return view.legal[{place}]")
        margins.append(tournament([spec, "counter"], deals=20, out=tmp_path / "out")["pairs"][0])
    assert margins[0] != margins[1]


def test_the_best_response_does_not_know_which_member_it_meets(tmp_path):
    members = [lambda view: view.legal[0], lambda view: view.legal[-1]]
    mixed = PopulationPlayer("both", [make_agent(member) for member in members], [1, 3])

    class Behavioural:
        """Without picks each seat has one choice, so mixing by deal or by move is the same."""

        def act(self, observations, masks, seeds=None):
            return np.where(seeds % 4, 51 - masks[:, ::-1].argmax(axis=1), masks.argmax(axis=1))

        def probabilities(self, observations, masks):
            first, last = masks.argmax(axis=1), 51 - masks[:, ::-1].argmax(axis=1)
            return 0.25 * np.eye(52)[first] + 0.75 * np.eye(52)[last]

    gain, behavioural, *alone = (
        exploit(agent, method="exact", rules="mini", auto_capture=True)["gain"]
        for agent in (mixed, Behavioural(), *members)
    )
    assert gain == pytest.approx(behavioural)
    assert all(gain != pytest.approx(each) for each in alone)


def test_an_agent_with_memory_gets_a_search_but_no_exact_answer():
    with pytest.raises(InputError, match="takes episodes"):
        exploit(Diarist(), method="exact", rules="mini")
    found = exploit(diarist := Diarist(), rules="short", method="search", deals=3, effort=0.1)
    assert found["model"] == "counter"
    diarist.assert_whole_episodes(3 * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing required field agents"),
        ("agents = []", "length >= 1"),
        ("minutes = 2", "is not a population"),
        ('agents = ["gredy"]', "league.toml: Unknown agent 'gredy'"),
        ('agents = ["greedy"]\nweights = [1, 2]', "a weight for each"),
        ('agents = ["greedy"]\nweights = [0]', "not 0 for all"),
        ('agents = ["greedy"]\nweights = [-1]', "weights"),
        ('agents = ["greedy"]\nweights = [nan]', "weights"),
        ('agents = ["league.toml"]', "member of itself"),
        ('version = 2\nagents = ["greedy"]', "Upgrade"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    for use in (make_agent, evaluate):
        with pytest.raises(InputError, match=message):
            use(league(tmp_path, text))


def test_each_evaluation_in_training_has_new_episodes(tmp_path):
    evaluation = {"times": 2, "deals": 3, "against": [diarist := Diarist()]}
    train(out=tmp_path, steps=700, ppo={"games": 16}, evaluation=evaluation)
    diarist.assert_whole_episodes(2 * 3 * 2)


def test_the_position_in_which_an_agent_with_memory_fails_is_found():
    class Fussy:
        def act(self, observations, masks, seeds=None, episodes=None):
            assert len(episodes) == len(masks)
            assert not (masks[:, 0] & masks[:, 51]).any()
            return masks.argmax(axis=1)

    with pytest.raises(InputError, match=r"legal: AC .* KS"):
        evaluate(Fussy, deals=200)
