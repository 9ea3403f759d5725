import numpy as np
import pytest

from chinese_ten_agents import evaluate, make_agent
from chinese_ten_env import View

from .positions import choice, game_with, random_positions


def greedy_as_described(view):
    def worth(card):
        matches = view.matches(card)
        values = [view.value(other) for other in matches]
        sweeps = len(matches) == 3 and matches[0].rank == card.rank
        return view.value(card) + (sum(values) if sweeps else max(values))

    if view.pending is not None:
        return max(view.legal, key=view.value)
    captures = [card for card in view.legal if view.matches(card)]
    return max(captures, key=worth) if captures else min(view.legal, key=view.value)


@pytest.mark.parametrize("rules", ["standard", "red-frog"])
@pytest.mark.parametrize("players", [2, 3, 4])
def test_greedy_is_as_described(players, rules):
    observations, masks = random_positions(1500, players, rules)
    expected = [greedy_as_described(View(observation)) for observation in observations]
    assert make_agent("greedy", players, rules).act(observations, masks).tolist() == expected


@pytest.mark.parametrize(("rules", "card"), [("standard", "KD"), ("taiwan", "5D")])
def test_greedy_counts_the_red_five_bonus(rules, card):
    game = game_with("5D KD", "5H KH QC JC", 4, rules)
    assert choice(make_agent("greedy", 4, rules), game).name == card


def test_counter_leaves_a_safe_capture_for_later():
    game = game_with("KD KC KS 2D", "KH 8H QC JC", 4)
    assert choice(make_agent("greedy", 4), game).name == "KD"
    assert choice(make_agent("counter", 4), game).name == "2D"


@pytest.mark.parametrize(("players", "least"), [(2, 2.8), (3, 1.7), (4, 1.1)])
def test_counter_beats_greedy(players, least):
    assert evaluate("counter", "greedy", players=players, deals=4000)["ci95"][0] > least


def test_random_is_uniform_over_the_legal_cards():
    observation, mask = game_with("", "KH KD QC JC").observe()
    cards = make_agent("random").act(np.tile(observation, (12_000, 1)), np.tile(mask, (12_000, 1)))
    counts = np.bincount(cards, minlength=52)
    assert (counts[mask == 0] == 0).all()
    assert np.abs(counts[mask == 1] - 1000).max() < 120
