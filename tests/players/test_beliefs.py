"""`infer_hands`: equal to brute force where hands can be listed, and calibrated elsewhere."""

import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from chinese_ten_agents import infer_hands, make_agent
from chinese_ten_agents.players import posterior
from chinese_ten_agents.players.asking import as_policy
from chinese_ten_agents.players.population import PopulationPlayer, members_of
from chinese_ten_agents.players.posterior import Opponents, Posterior, SeatModel
from chinese_ten_env import Card, Game, GameBatch, InputError, Rules
from chinese_ten_env.core.setups import deal_of

from .positions import choice, game_with


def hoarder(view):
    """Its picks depend on its hand."""
    if view.pending is not None:
        return view.legal[sum(view.hand) % len(view.legal)]
    return min(view.legal, key=view.value)


def agent_for(spec, game):
    make = lambda each: make_agent(each, game.players, game.rules)  # noqa: E731
    if isinstance(spec, tuple):
        return PopulationPlayer("league", list(map(make, spec)), [3, 1])
    return make(spec)


def played(game, agent, turns):
    """The actions of so many turns. Of a population, the first member plays."""
    actions, agent = [], members_of(agent)[0][1]
    while len(game.view().history) < 2 * turns or game.view().pending is not None:
        actions.append(choice(agent, game))
        game.apply(actions[-1])
    return actions


def shares(unseen, sizes):
    """Every way to give each holder so many of these cards."""
    if not sizes:
        yield ()
    for first in combinations(unseen, sizes[0]) if sizes else ():
        for rest in shares([card for card in unseen if card not in first], sizes[1:]):
            yield (first, *rest)


def brute_force(game, actions, seat, agent):
    """Deal every possible set of hands, and replay the whole deal through the public `Game`."""
    view, rules, players = game.view(seat), game.rules, game.players
    others = [(seat + place) % players for place in range(1, players)]
    dealt = deal_of(game._games["deck"][0], rules)
    hides_bottom = bool(rules.bottom_card and view.bottom is None)
    sizes = [len(game.hands[other]) for other in others] + [1] * hides_bottom
    chances, total, members = np.zeros((players - 1, 52)), 0.0, members_of(agent)
    for guess in shares(view.unseen, sizes):
        hands = [[Card(c) for c in hand] for hand in dealt["hands"]]
        for other, rest in zip(others, guess, strict=False):
            hands[other] = [*(c for c in hands[other] if c not in game.hands[other]), *rest]
        stock = [move.card for move in view.history if move.flipped]
        stock += [card for card in view.unseen if card not in sum(guess, ())]
        stock += guess[-1] if hides_bottom else [view.bottom] * bool(rules.bottom_card)
        world = Game(players, rules, deal=dealt | {"hands": hands, "stock": stock})
        odds = np.tile([share for share, _ in members], (players, 1))
        for action in actions:
            if action not in world.legal_actions():
                odds[:] = 0
                break
            seen = [part[None] for part in world.observe()]
            for index, (_, member) in enumerate(members if world.mover != seat else ()):
                stated = getattr(member, "probabilities", None)
                chance = stated(*seen)[0, action] if stated else member.act(*seen)[0] == action
                odds[world.mover, index] *= chance
            if not odds.any(axis=1).all():
                break
            world.apply(action)
        total += (weight := odds.sum(axis=1).prod())
        for row, hand in zip(chances, guess, strict=False):
            row[list(hand)] += weight
    return chances / total


HOUSE = Rules(must_capture=True, bottom_card=True, red_five_bonus=30)


@pytest.mark.parametrize(
    ("players", "rules", "turns", "spec"),
    [
        (2, "short", 2, "counter"),
        (2, "short", 3, hoarder),
        (2, "short", 3, ("greedy", "random")),
        (3, "short", 2, "greedy"),
        (2, "standard", 19, "ppo"),
        (2, "standard", 20, "ppo~1"),
        (2, "standard", 20, ("ppo-v1", hoarder)),
        (2, HOUSE, 20, "ppo~2"),
        (2, HOUSE, 21, hoarder),
        (3, "red-frog", 21, "ppo~1"),
        (4, "taiwan", 22, "ppo~1"),
    ],
)
def test_listed_hands_have_the_probabilities_of_brute_force(players, rules, turns, spec):
    informed = 0.0
    for seed in range(3):
        game = Game(players, rules, seed=seed)
        actions = played(game, agent := agent_for(spec, game), turns)
        view = game.view(seat := seed % players)
        beliefs, expected = infer_hands(view, agent), brute_force(game, actions, seat, agent)
        assert beliefs.is_exact
        assert beliefs.probabilities == pytest.approx(expected, abs=1e-5)
        informed = max(informed, np.ptp(expected[:, list(view.unseen)], axis=1).max())
    assert informed > 0.02


@pytest.mark.parametrize(
    ("players", "turns", "spec"),
    [(2, 15, "ppo"), (2, 16, "ppo~1"), (2, 16, "greedy"), (3, 19, "counter")],
)
def test_sampled_hands_approach_the_listed_ones(players, turns, spec, monkeypatch):
    game = Game(players, seed=1)
    played(game, agent_for(spec, game), turns)
    exact = infer_hands(game.view(), spec)
    monkeypatch.setattr(posterior, "_MOST_LISTED", 0)
    sampled = infer_hands(game.view(), spec)
    assert (exact.is_exact, sampled.is_exact) == (True, False)
    assert sampled.probabilities == pytest.approx(exact.probabilities, abs=0.1)
    assert np.ptp(exact.probabilities[:, list(game.view().unseen)]) > 0.3


@pytest.mark.parametrize(("players", "turns"), [(2, 16), (3, 19)])
def test_the_quick_models_chains_draw_hands_by_their_likelihood(players, turns, monkeypatch):
    game = Game(players, seed=3)
    played(game, make_agent("ppo", players), turns)
    opponents = Opponents(make_agent("expert", players).guide.opponents.network)
    listed = Posterior(game.view(), opponents, np.random.default_rng(0))
    monkeypatch.setattr(posterior, "_MOST_LISTED", 0)
    sampled = Posterior(game.view(), opponents, np.random.default_rng(0), effort=5)
    assert (listed.is_exact, sampled.is_exact) == (True, False)
    assert sampled.probabilities() == pytest.approx(listed.probabilities(), abs=0.02)


def test_what_is_called_exact_does_not_depend_on_the_seed():
    played(game := Game(seed=1), make_agent("counter"), 15)
    first, second = (infer_hands(game.view(), seed=seed) for seed in range(2))
    assert first.is_exact
    assert first.probabilities == pytest.approx(second.probabilities, abs=0.01)


def test_chains_from_the_truth_are_draws_from_the_posterior():
    game = Game(seed=2)
    played(game, agent := make_agent("counter"), 16)
    opponents = Opponents(None, [SeatModel([(1, as_policy(agent, "", game.rules))], True)])
    start = Posterior(game.view(), opponents, np.random.default_rng(0), effort=0.01)
    exact = infer_hands(game.view(), agent).probabilities
    chains = start.started_from_truth(game._games, 300, 200)
    assert chains.probabilities() == pytest.approx(exact, abs=0.05)


def forecasts(spec, told, players, turns, deals):
    """For each unseen card and other seat: the probability given, the even one, and the truth."""
    games, rows = GameBatch(deals, players, seed=0), []
    for row in range(deals):
        played(game := games._array.game(row), agent_for(spec, game), turns)
        view = game.view()
        for place, given in enumerate(infer_hands(view, told).probabilities, 1):
            hand = game.hands[(game.mover + place) % players]
            rows += [(given[c], len(hand) / len(view.unseen), c in hand) for c in view.unseen]
    return np.array(rows).T


def log_loss(given, truth):
    return -np.log(np.where(truth, given, 1 - given)).mean()


@pytest.mark.parametrize(
    ("spec", "told", "players", "turns", "most"),
    [
        ("counter", "counter", 2, 10, 0.85),
        ("greedy", "greedy", 4, 12, 0.97),
        ("ppo", None, 2, 18, 0.6),
        ("ppo-v1", None, 2, 10, 0.92),
        ("counter", None, 3, 15, 0.95),
    ],
)
def test_it_is_calibrated_on_the_full_game_and_beats_even_chances(spec, told, players, turns, most):
    given, even, truth = forecasts(spec, told, players, turns, 20)
    assert log_loss(given, truth) < most * log_loss(even, truth)
    for low, high in (0, 0.1), (0.1, 0.3), (0.3, 0.6), (0.6, 1):
        rows = (given >= low) & (given <= high)
        noise = np.sqrt((given * (1 - given))[rows].sum())
        assert abs((truth - given)[rows].sum()) <= 3 * noise + 1


def test_a_random_player_misleads_it_only_a_little():
    given, even, truth = forecasts("random", None, 2, 14, 20)
    assert log_loss(given, truth) < 1.15 * log_loss(even, truth)


@pytest.mark.parametrize("turns", [5, 19])
def test_plays_that_the_model_cant_explain_leave_it_whole(turns):
    game = Game(seed=0)
    played(game, make_agent("random"), turns)
    never = SimpleNamespace(act=lambda _, masks, seeds=None: 51 - masks[:, ::-1].argmax(axis=1))
    for model in ("ppo", never):
        beliefs = infer_hands(game.view(), model)
        assert beliefs.probabilities.sum() == pytest.approx(len(game.hands[1 - game.mover]))


def test_a_capture_passed_over_makes_a_card_unlikely_or_for_greedy_impossible():
    game = game_with("2C", "KH QC JC 4C", stock="7C")
    game.apply(Card("2C"))
    view = game.view()
    for rules_out, (chances,) in enumerate(
        infer_hands(view, o).probabilities for o in (None, "greedy")
    ):
        assert (
            0 < chances[Card("KD")] < chances[list(view.unseen)].mean() / (100 if rules_out else 3)
        )


@pytest.mark.parametrize("opponents", [None, "counter", ["greedy", None]])
@pytest.mark.parametrize("turns", [0, 10, 20])
def test_sampled_games_fit_the_view_and_the_probabilities(opponents, turns):
    game = Game(3, HOUSE, seed=4)
    played(game, make_agent("greedy", 3), turns)
    beliefs = infer_hands(game.view(), opponents)
    games, again = (beliefs.sample_games(2000, np.random.default_rng(0)) for _ in range(2))
    assert (games.observe()[0] == game.observe()[0]).all()
    assert games._array.games.tobytes() == again._array.games.tobytes()
    hands = games._array.games["hands"][:, (games.mover[0] + np.array([1, 2])) % 3]
    held = (hands[..., None] >> np.arange(52) & 1).mean(axis=0)
    assert held == pytest.approx(beliefs.probabilities, abs=0.04)
    assert not held[beliefs.probabilities == 0].any()
    assert games.play_out(make_agent("greedy", 3)).sum(axis=1) == pytest.approx(0)


def test_every_view_of_a_match_has_beliefs():
    game, agent = Game(4, "taiwan", deals=2, seed=0), make_agent("random", 4)
    for step in range(99):
        if step % 6 == 0 or game.done or game.view().pending is not None:
            sizes = np.roll(list(map(len, game.hands)), -(seat := step % 4))[1:]
            assert infer_hands(game.view(seat)).probabilities.sum(axis=1) == pytest.approx(sizes)
        if game.done:
            break
        game.apply(choice(agent, game))


def test_a_typed_position_is_read_by_its_history_if_it_has_one():
    hand = "AH 7D 10H 5S KC 2C 3D 4D 6D 8D 9D JD"
    bare = {"hand": hand, "table": "9C 3H 3S QD"}
    assert set(infer_hands(bare, "greedy").probabilities[0].tolist()) == {0, 12 / 36}
    told = {"hand": hand, "opening": "9C 3H 3S QD", "history": "2S JS"}
    assert infer_hands(told, "greedy").probabilities[0, Card("QH")] < 0.01


class Remembers:
    def act(self, observations, masks, seeds=None, episodes=None):
        return masks.argmax(axis=1)


@pytest.mark.parametrize(
    ("opponents", "cause"),
    [
        (["ppo", "ppo"], "a list of 1, not of 2"),
        ("gredy", "Did you mean 'greedy'"),
        (Remembers, "has a memory"),
        (lambda view, rng: view.legal[rng.integers(len(view.legal))], "not deterministic"),
    ],
)
def test_an_opponent_that_cant_be_a_model_is_refused(opponents, cause):
    with pytest.raises(InputError, match=cause):
        infer_hands(Game(seed=0).view(), opponents)


@pytest.mark.slow
def test_a_users_search_gains_by_it():
    example = Path(__file__).parents[2] / "examples" / "own_search.py"
    printed = subprocess.check_output([sys.executable, example, "--deals", "300"], text=True)
    assert float(re.search(r"\((\S+) to", printed)[1]) > 0
