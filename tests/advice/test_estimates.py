import itertools

import numpy as np
import pytest

from chinese_ten_agents import make_agent
from chinese_ten_agents.analysis.advice import estimates, read_position
from chinese_ten_env import Game, InputError, sample_game
from chinese_ten_env.core.cards import to_bits
from chinese_ten_env.engine import layout

GREEDY = make_agent("greedy")


def value_cards(position, agent, samples=None, seed=0):
    advice = estimates.value_cards(read_position(position), agent, samples, seed)
    return advice._replace(posterior=None)


def greedy_move(game):
    observation, mask = game.observe()
    return game.apply(GREEDY.act(observation[None], mask[None])[0])


def late_game(seed, deals=1, deals_done=0):
    """Seat 1's last choice between two cards: four cards are unseen."""
    game = Game(2, deals=deals, seed=seed)
    while (view := game.view()).deals_done < deals_done or len(view.history) < 42:
        greedy_move(game)
    while game.view().pending is not None:
        greedy_move(game)
    return game


def without_history(view):
    """So that all layouts are equally likely."""
    observation = view.observation.copy()
    observation[layout.LAID_AT : layout.VALUES] = 0
    return observation


def exact_margin(view, card):
    """The mean over every layout of the unseen cards."""
    margins = []
    for held, *stock in itertools.permutations(view.unseen):
        game = sample_game(view, np.random.default_rng(0))
        seat = game.mover
        game._games["hands"][0, 1 - seat] = to_bits([held])
        game._games["deck"][0, 21:24] = stock
        margin = game.apply(card)[seat]
        while game.view().deals_done == view.deals_done:
            margin += greedy_move(game)[seat]
        margins.append(margin)
    return np.mean(margins)


@pytest.mark.parametrize(("deals", "deals_done"), [(1, 0), (3, 1)])
def test_margins_and_gaps_agree_with_every_layout_played_out(deals, deals_done):
    errors = []
    for seed in range(12):
        view = late_game(seed, deals, deals_done).view()
        advice = value_cards(without_history(view), GREEDY, samples=400, seed=seed)
        exact = {card: exact_margin(view, card) for card in view.legal}
        assert {row.card for row in advice.cards} == set(exact)
        for card, margin, gap, *_ in advice.cards:
            errors.append((abs(margin.mean - exact[card]), margin.half_width))
            exact_gap = exact[card] - exact[advice.cards[0].card]
            assert abs(gap.mean - exact_gap) <= 2 * gap.half_width + 1e-9
            assert gap.mean <= 0
    assert all(error <= 2 * reach + 1e-9 for error, reach in errors)
    # Intervals that were too wide would make the line above too easy.
    assert any(error > reach / 2 > 0 for error, reach in errors)


def test_common_layouts_make_a_gap_more_precise_than_two_margins():
    best, second, *_ = value_cards(Game(2, seed=0).view(), GREEDY, samples=200).cards
    assert second.gap.half_width < 0.8 * np.hypot(best.margin.half_width, second.margin.half_width)


def test_without_piles_the_margin_is_of_the_points_in_play():
    view = late_game(0).view()
    gone = sum(view.piles, ())
    cards = {"hand": view.hand, "table": view.table, "players": 2}
    partial = value_cards(cards | {"gone": gone}, GREEDY, 64)
    whole = value_cards(cards | {"piles": view.piles}, GREEDY, 64)
    lead = (view.points[0] - view.points[1]) / 2
    assert lead != 0
    for part, full in zip(partial.cards, whole.cards, strict=True):
        assert part.margin.mean + lead == pytest.approx(full.margin.mean)
        assert part.gap == full.gap


def test_the_seed_settles_the_advice():
    view, agent = Game(4, seed=0).view(), make_agent("random", 4)
    assert value_cards(view, agent, 32, seed=1) == value_cards(view, agent, 32, seed=1)
    assert value_cards(view, agent, 32, seed=1) != value_cards(view, agent, 32, seed=2)


def test_only_the_default_number_of_samples_gives_way_to_a_slow_agent(monkeypatch):
    monkeypatch.setattr(estimates, "PATIENCE_SECONDS", -1)
    view = Game(4, seed=0).view()
    hurried, asked = value_cards(view, GREEDY), value_cards(view, GREEDY, 50)
    assert (hurried.samples, hurried.cut_short) == (estimates.MIN_SAMPLES, True)
    assert (asked.samples, asked.cut_short) == (50, False)
    assert value_cards(view, GREEDY, hurried.samples).cards == hurried.cards


@pytest.mark.parametrize("samples", [1, 10**7])
def test_samples_have_limits(samples):
    with pytest.raises(InputError, match="from 16 to 1,000,000"):
        value_cards(Game(2, seed=0).view(), GREEDY, samples)
