import copy
import itertools
import pickle
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import evaluate_bots, exploitability, outcome_sampling_mccfr

from chinese_ten_agents import evaluate, exploit, make_agent
from chinese_ten_env import Card, Game, GameBatch, InputError
from chinese_ten_env.openspiel import AgentBot, AgentPolicy, PolicyAgent

from .support import play_randomly

GAMES = [(2, "standard"), (3, "main-merah"), (4, "taiwan"), (2, "mini"), (3, "short")]


def load(players=2, rules="mini", auto_capture=True):
    options = {"players": players, "rules": rules, "auto_capture": auto_capture}
    return pyspiel.load_game("chinese_ten", options)


@pytest.mark.parametrize("auto_capture", [False, True])
@pytest.mark.parametrize(("players", "rules"), GAMES)
def test_openspiels_own_checks_pass(players, rules, auto_capture):
    pyspiel.random_sim_test(load(players, rules, auto_capture), 1, serialize=True, verbose=False)


@pytest.mark.parametrize(("players", "rules"), GAMES)
def test_a_state_is_our_game_and_resamples_without_a_trace(players, rules):
    spiel, game = load(players, rules, False), Game(players, rules, seed=3)
    sampler, changed = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0), 0
    seats = itertools.cycle(range(players))
    while not game.done:
        state, seat = spiel.state_of(game), next(seats)
        assert state.current_player() == game.mover
        assert state.legal_actions() == list(game.legal_actions())
        other = state.resample_from_infostate(seat, sampler)
        assert other.information_state_string(seat) == state.information_state_string(seat)
        assert other.information_state_tensor(seat) == game.observe(seat)[0].tolist()
        changed += str(other) != str(state)
        play_randomly(game, 1 + game.rules.hand_size // 4)
    assert changed
    assert spiel.state_of(game).returns() == list(game.result())


def test_chance_deals_every_table_that_stands_equally_often(tmp_path):
    (tmp_path / "r.toml").write_text('preset = "short"\ntable_size = 4\nredeal = true')
    states = [(load(rules=str(tmp_path / "r.toml")).new_initial_state(), 1.0)]
    for _ in range(4):
        states = [(s.child(card), p * q) for s, p in states for card, q in s.chance_outcomes()]
    kings = Counter(sum(Card(card).name[0] == "K" for card in s.history()) for s, _ in states)
    assert kings == {0: 70, 1: 224, 2: 168}
    assert [p for _, p in states] == pytest.approx([1 / 462] * 462)


@pytest.mark.slow
def test_its_exploitability_is_ours():
    game = load()
    theirs = exploitability.nash_conv(game, AgentPolicy(game, make_agent("greedy", rules="mini")))
    assert theirs / 2 == pytest.approx(
        exploit("greedy", rules="mini", auto_capture=True)["gain"], abs=1e-9
    )


@pytest.mark.slow
def test_we_measure_its_policies():
    game = load()
    uniform = PolicyAgent(game, policy.UniformRandomPolicy(game))
    assert round(exploit(uniform, rules="mini", auto_capture=True)["gain"], 5) == 1.58730
    greedy = PolicyAgent(game, AgentPolicy(game, make_agent("greedy", rules="mini")))
    assert round(exploit(greedy, rules="mini", auto_capture=True)["gain"], 5) == 0.15079


def test_an_agent_made_a_policy_and_an_agent_again_plays_as_before():
    game, greedy = load(rules="short"), make_agent("greedy", rules="short")
    agent = PolicyAgent(game, AgentPolicy(game, greedy))
    games = GameBatch(20, rules="short", auto_capture=True, seed=0)
    for _ in range(4):
        seen = games.observe()
        assert agent.probabilities(*seen) == pytest.approx(greedy.probabilities(*seen))
        games.step(agent.act(*seen))
    with pytest.raises(InputError, match="This policy is for"):
        agent.act(*GameBatch(1).observe())


def test_our_agents_are_its_bots():
    game, rng = load(2, "standard", False), np.random.RandomState(0)
    bots = [AgentBot(make_agent("ppo")), pyspiel.make_uniform_random_bot(1, 0)]
    margins = [
        evaluate_bots.evaluate_bots(game.new_initial_state(), bots, rng)[0] for _ in range(20)
    ]
    assert np.mean(margins) > 10


@pytest.mark.slow
def test_the_example_runs():
    example = runpy.run_path(
        str(Path(__file__).parents[2] / "examples" / "openspiel_cfr_ismcts.py")
    )
    assert example["run_cfr"](iterations=1) == pytest.approx(1.5873, abs=1e-4)  # Still uniform.
    assert example["run_ismcts"](deals=1, simulations=5) % 1 == 0


def test_a_pick_that_the_policys_game_lacks_is_refused():
    spiel = load(rules="short")
    agent = PolicyAgent(spiel, policy.UniformRandomPolicy(spiel))
    game = Game(
        2,
        "short",
        deal={"hands": ["AC 9C KC", "9D AS KD"], "table": "", "stock": "AH KH KS AD 9H 9S"},
    )
    for card in ("AC", "9D", "AC"):
        game.apply(Card(card))
    with pytest.raises(InputError, match="auto_capture=True"):
        agent.act(*(part[None] for part in game.observe()))


class Fixed:
    def __init__(self, chances):
        self.chances = chances

    def action_probabilities(self, state):
        return dict(enumerate(self.chances))


@pytest.mark.parametrize("chances", [np.arange(1, 53) / 1378, np.eye(52)[7]])
def test_a_policy_is_conditioned_on_the_legal_cards(chances):
    agent = PolicyAgent(load(2, "standard", False), Fixed(chances))
    observations, masks = GameBatch(30, seed=0).observe()
    expected = np.where((masks @ chances > 0)[:, None], masks * chances, masks)
    expected /= expected.sum(axis=1, keepdims=True)
    assert agent.probabilities(observations, masks) == pytest.approx(expected)
    assert expected[np.arange(30), agent.act(observations, masks)].all()


@pytest.mark.parametrize("chance", [np.nan, -1])
def test_what_is_no_probability_is_refused(chance):
    with pytest.raises(InputError, match="from 0 to 1"):
        PolicyAgent(load(), Fixed([chance] * 52)).act(*GameBatch(1, rules="mini").observe())


def test_a_random_agent_is_not_passed_off_as_a_deterministic_policy():
    game = load(2, "standard")
    state = game.state_of(Game(seed=0, auto_capture=True))
    fixed = AgentPolicy(game, make_agent(lambda view: view.legal[0]))
    assert list(fixed.action_probabilities(state).values()) == [1] + [0] * 11
    drawing = AgentPolicy(game, make_agent(lambda view, rng: rng.choice(view.legal)))
    with pytest.raises(InputError, match="chooses at random"):
        drawing.action_probabilities(state)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_copies_go_on_alike_and_apart(clone):
    game = load(3, "main-merah", False)
    state = game.state_of(play_randomly(Game(3, "main-merah", seed=0), 5))
    bot, before = AgentBot(make_agent("random")), str(state)
    twin, twin_bot = clone(state), clone(bot)
    assert (str(clone(game)), str(twin)) == (str(game), before)
    assert [twin_bot.step(twin) for _ in range(9)] == [bot.step(state) for _ in range(9)]
    twin.apply_action(twin.legal_actions()[0])
    assert str(state) == before != str(twin) == str(state.child(state.legal_actions()[0]))
    assert clone(clone(game).new_initial_state()).is_chance_node()


def test_a_solver_and_a_state_load_in_a_new_process_without_their_rules_file(tmp_path):
    (rules := tmp_path / "r.toml").write_text('preset = "mini"\nvalues = { AS = 7 }')
    game = load(rules=str(rules))
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(game)
    solver.iteration()
    state = game.state_of(play_randomly(Game(2, rules, auto_capture=True, seed=0)))
    rules.unlink()
    program = (
        "import pickle, sys; solver, state = pickle.load(sys.stdin.buffer); "
        "solver.iteration(); print(state.returns())"
    )
    data = pickle.dumps((solver, state))
    printed = subprocess.check_output([sys.executable, "-c", program], input=data)
    assert printed.decode().strip() == str(state.returns())


@pytest.fixture
def cpp_agent():
    game = load()
    solver = pyspiel.OutcomeSamplingMCCFRSolver(game, seed=0)
    for _ in range(300):
        solver.run_iteration()
    yield PolicyAgent(game, solver.average_policy())  # noqa: PT022 - the policy needs its solver


def test_a_cpp_solvers_policy_is_copied_as_a_table(cpp_agent):
    agent, seen = cpp_agent, GameBatch(60, rules="mini", auto_capture=True, seed=0).observe()
    chances, twice_copied = agent.probabilities(*seen), copy.deepcopy(copy.deepcopy(agent))
    assert twice_copied.probabilities(*seen) == pytest.approx(chances)
    assert len(np.unique(chances)) > 5
    with pytest.raises(InputError, match="too large to tabulate"):
        copy.deepcopy(PolicyAgent(load(rules="short"), pyspiel.UniformPolicy()))


@pytest.mark.slow
def test_a_cpp_solvers_policy_plays_alike_in_workers(cpp_agent):
    alone, shared = (
        evaluate(cpp_agent, rules="mini", auto_capture=True, deals=20, workers=n) for n in (1, 2)
    )
    assert alone["margin"] == shared["margin"]
