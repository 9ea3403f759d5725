"""An observation holds all that its seat knows, where the layout says."""

import json
from pathlib import Path

import numpy as np
import pytest

import chinese_ten_env
from chinese_ten_env import Card, Game, Rules, View, observation_fields
from chinese_ten_env.envs.spaces import observation_space

from ..reference import CARDS, in_order
from .support import (
    arranged_deal,
    every_player_count,
    every_variant,
    legal_names,
    names,
    play_randomly,
    side_by_side,
    standard,
)

FROZEN = Path(__file__).parents[1] / "formats" / "observation-v0.json"
SWITCHES = ("must_capture", "bottom_card", "dealer_leads", "loser_leads", "redeal")


def from_seat(seat, by_seat):
    return list(by_seat[seat:]) + list(by_seat[:seat])


def plane(cards):
    return [int(card in cards) for card in CARDS]


def one_hot(index, size):
    return [int(index == position) for position in range(size)]


def digits(number, count):
    return [number // 4**power % 4 for power in range(count)]


def digit_planes(by_card, count):
    return [[by_card.get(card, 0) // 4**power % 4 for card in CARDS] for power in range(count)]


def took(lay):
    return 0 if not lay.taken else 5 if len(lay.taken) == 3 else 1 + "CDHS".index(lay.taken[0][1])


def expected_fields(match, seat):
    deal, rules = match.deal, match.rules
    nobody = 4 - rules.players
    earlier = from_seat(seat, match.earlier_points())
    took_by_card = {lay.card: took(lay) for lay in deal.history}

    def relative(other):
        return one_hot(None if other is None else (other - seat) % rules.players, 4)

    return {
        "hand": [(card in deal.hands[seat]) * (8 if deal.matches(card) else 1) for card in CARDS],
        "table": [4 * present for present in plane(deal.table)],
        "pending": [4 * present for present in plane([deal.pending])],
        "unseen": plane(deal.hidden_from(seat)),
        "bottom": plane(deal.bottom_seen_by(seat)),
        "piles": [plane(pile) for pile in from_seat(seat, deal.piles) + [[]] * nobody],
        "laid_at": digit_planes({lay.card: n for n, lay in enumerate(deal.history, 1)}, 3),
        "took": [took_by_card.get(card, 0) for card in CARDS],
        "values": digit_planes(rules.values, 4),
        "players": one_hot(rules.players - 2, 3),
        "place": one_hot(deal.order.index(seat), 4),
        "mover": relative(match.mover),
        "bonus_taker": relative(deal.bonus_taker),
        "lays": digits(len(deal.history), 3),
        "hand_size": digits(rules.hand_size, 2),
        "red_five_bonus": digits(rules.red_five_bonus, 4),
        "switches": [*(getattr(rules, name) for name in SWITCHES), match.auto_capture],
        "deals": digits(match.deals, 5),
        "deals_done": digits(len(match.scores), 5),
        "deals_won": [digits(won, 5) for won in from_seat(seat, match.deals_won()) + [0] * nobody],
        "behind": [digits(max(earlier) - own, 12) for own in earlier] + [digits(0, 12)] * nobody,
    }


def as_lists(fields):
    return {name: field.tolist() for name, field in fields.items()}


def assert_view_knows(view, match, seat):
    deal, players = match.deal, match.rules.players
    assert names(view.hand) == in_order(deal.hands[seat])
    assert names(view.table) == in_order(deal.table)
    assert view.pending == (deal.pending and Card(deal.pending))
    assert [names(pile) for pile in view.piles] == from_seat(seat, [*map(in_order, deal.piles)])
    assert names(view.unseen) == deal.hidden_from(seat)
    assert view.bottom == next(map(Card, deal.bottom_seen_by(seat)), None)
    assert view.gone == ()
    assert [(m.seat, m.card.name, m.flipped, names(m.taken)) for m in view.history] == [
        ((lay.seat - seat) % players, lay.card, lay.flipped, lay.taken) for lay in deal.history
    ]
    assert names(view.legal) == (deal.legal() if match.mover == seat else [])
    assert view.mover == (None if match.over else (match.mover - seat) % players)
    assert (view.players, view.place) == (players, deal.order.index(seat))
    assert (view.deals, view.deals_done) == (match.deals, len(match.scores))
    assert list(view.points) == from_seat(seat, deal.points())
    assert list(view.total_points) == from_seat(seat, match.total_points())
    assert list(view.deals_won) == from_seat(seat, match.deals_won())
    for card in view.hand[:1]:
        assert names(view.matches(card)) == deal.matches(card.name)


@every_variant
def test_bytes_and_view_agree_with_the_reference(variant):
    space = observation_space()
    positions = side_by_side(variant, seed=3, deals=2, auto_capture=variant.preset == "red-frog")
    for step, (game, match) in enumerate(positions):
        seat = ((match.mover or 0) + step // 2) % variant.players  # On turn and off it.
        observation, mask = game.observe(seat)
        assert space.contains(observation)
        assert as_lists(observation_fields(observation)) == expected_fields(match, seat)
        assert legal_names(mask) == (match.deal.legal() if match.mover == seat else [])
        assert_view_knows(View(observation), match, seat)
    view = game.view()
    assert view.rules.differences(game.rules) == []
    assert {card: view.value(Card(card)) for card in CARDS} == match.rules.values


@every_player_count
@pytest.mark.parametrize("table", ["5C 5D 5H 5S", "5C 5D 5H KS", "7C 7D 7H 7S"])
def test_special_openings_are_observed(players, table):
    variant = standard(players, red_five_bonus=200)
    for game, match in side_by_side(variant, 0, arranged_deal(players, table=table)):
        assert as_lists(observation_fields(game.observe(1)[0])) == expected_fields(match, 1)
        assert_view_knows(game.view(1), match, 1)


def test_the_longest_match_at_the_highest_values_is_observed_exactly():
    rules = Rules(values=dict.fromkeys(CARDS, 255), red_five_bonus=255)
    game = play_randomly(Game(2, rules, deals=1000, auto_capture=True, seed=0))
    view = game.view(0)
    assert (view.deals_done, sum(game.points)) == (1000, 1000 * 52 * 255)
    assert view.total_points == game.points


@every_player_count
def test_state_adds_the_hidden_cards_to_seat_zeros_observation(players):
    for game, match in side_by_side(standard(players), seed=1):
        hands = match.deal.hands + [[]] * (4 - players)
        depths = {card: depth for depth, card in enumerate(match.deal.stock, 1)}
        hidden = {"hands": [plane(h) for h in hands], "stock_depth": digit_planes(depths, 3)}
        assert as_lists(observation_fields(game.state())) == expected_fields(match, 0) | hidden


def test_fields_are_views_with_any_leading_shape():
    observations = chinese_ten_env.GameBatch(6, seed=0).observe()[0].reshape(2, 3, -1)
    piles = observation_fields(observations)["piles"]
    assert piles.shape == (2, 3, 4, 52)
    assert np.shares_memory(piles, observations)


def test_a_card_that_is_nowhere_is_gone():
    game = play_randomly(Game(seed=0), moves=10)
    observation = game.observe()[0]
    fields = observation_fields(observation)
    fields["piles"][:] = fields["laid_at"][:] = fields["took"][:] = 0
    view, whole = View(observation), game.view()
    assert set(view.gone) == {*whole.piles[0], *whole.piles[1]} != set()
    assert (view.history, view.unseen, view.legal) == ((), whole.unseen, whole.legal)


def test_an_observation_of_version_0_is_still_read_and_written():
    frozen = json.loads(FROZEN.read_text())
    observation = np.array([int(byte) for byte in "".join(frozen["observation"])], np.uint8)
    view = View(observation)
    assert (names(view.hand), names(view.table)) == (frozen["hand"], frozen["table"])
    assert list(view.total_points) == frozen["total_points"]
    game = Game(frozen["players"], frozen["rules"], deals=frozen["deals"], seed=frozen["seed"])
    for card in frozen["moves"].split():
        game.apply(Card(card))
    assert game.observe(frozen["seat"])[0].tolist() == observation.tolist()
