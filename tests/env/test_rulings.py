"""The rulings and examples of docs/rules.md, with the answers written out."""

import pytest

from chinese_ten_env import Card, Game, Move, Rules

from .support import arranged_deal, every_player_count, names, play_randomly


def after(moves, players=2, rules="standard", auto_capture=False, **cards):
    game = Game(players, rules, auto_capture=auto_capture, deal=arranged_deal(players, **cards))
    for card in moves.split():
        game.apply(Card(card))
    return game


def pile(game, seat):
    return " ".join(names(game.view(seat).piles[0]))


@every_player_count
def test_the_player_picks_among_matches_before_the_flip(players):
    game = after("7D", players, hands=["7D"], table="3C 3H 6S QD", stock="KC")
    assert (game.mover, names(game.legal_actions())) == (0, ["3C", "3H"])
    assert game.view().pending == Card("7D")
    assert Card("KC") in game.view().unseen
    game.apply(Card("3C"))
    assert (game.mover, pile(game, 0)) == (1, "3C 7D")
    assert names(game.table) == ["3H", "6S", "QD", "KC"]


def test_a_seat_can_act_three_times_running():
    game = after("7D 3H", hands=["7D"], table="3C 3H 6S 6D", stock="4C")
    assert (game.mover, names(game.legal_actions())) == (0, ["6D", "6S"])
    game.apply(Card("6D"))
    assert (game.mover, pile(game, 0), game.points) == (1, "3H 4C 6D 7D", (16, 0))


def test_table_cards_do_not_take_each_other():
    game = after("KC", hands=["KC"], table="AH 9C 5D 5S", stock="QC")
    assert names(game.table) == ["AH", "5D", "5S", "9C", "QC", "KC"]
    assert game.view().matches(Card("5D")) == (Card("5S"),)


def test_a_card_never_takes_a_combination():
    game = after("AH", hands=["AH"], table="3C 6D JC QC", stock="KC")
    assert pile(game, 0) == ""


def test_the_flip_may_take_the_card_just_played():
    game = after("2H", hands=["2H"], table="3C 6D JC QC", stock="8D")
    assert (pile(game, 0), game.points) == ("2H 8D", (10, 0))


@pytest.mark.parametrize(("play", "flip"), [("QS", "2C"), ("2C", "QS")])
def test_the_fourth_card_sweeps(play, flip):
    game = after(play, hands=[play], table="QC QD QH 3C", stock=flip)
    sweep = Move(0, Card("QS"), flip == "QS", (Card("QC"), Card("QD"), Card("QH")))
    assert sweep in game.view(0).history
    assert (game.mover, game.points) == (1, (20, 0))


@pytest.mark.parametrize(
    ("players", "rules", "dealer"), [(2, "standard", 1), (3, "standard", 2), (4, "taiwan", 0)]
)
def test_the_dealer_takes_four_fives_without_a_bonus_or_a_refill(players, rules, dealer):
    game = after("", players, rules, table="5C 5D 5H 5S")
    assert (game.mover, game.table, len(game.stock)) == (0, (), 24)
    assert game.points == tuple(10 * (seat == dealer) for seat in range(players))


def test_four_sevens_stay_on_the_table():
    game = after("3D", hands=["3D"], table="7C 7D 7H 7S")
    assert names(game.legal_actions()) == ["7C", "7D", "7H", "7S"]


@pytest.mark.parametrize(("rules", "bonus"), [("taiwan", 10), ("taiwan-280", 20), ("standard", 0)])
@pytest.mark.parametrize(
    ("play", "flip", "table"),
    [("5D", "2C", "5H JC QC KC"), ("2C", "5D", "5H JC QC KC"), ("5S", "2C", "5C 5D 5H KC")],
)
def test_both_red_fives_with_one_laid_card_earn_the_bonus(rules, bonus, play, flip, table):
    game = after(play, 4, rules, hands=[play], table=table, stock=flip)
    assert game.points == (10 + 3 * bonus, -bonus, -bonus, -bonus)


def test_red_fives_taken_by_two_laid_cards_earn_no_bonus():
    game = after("5C 5D", 4, "taiwan", hands=["5C"], table="5D 5H QC KC", stock="5S")
    assert game.points == (10, 0, 0, 0)


def test_auto_capture_counts_the_bonus_and_takes_the_lowest_of_equals():
    cards = {"hands": ["5D"], "table": "5H 5S 3D 3H", "stock": "7C"}
    for bonus, taken in [(0, "3D 5D 5S 7C"), (2, "3D 5D 5H 7C")]:
        rules = Rules(values={"5S": 6}, red_five_bonus=bonus)
        assert pile(after("5D", 2, rules, auto_capture=True, **cards), 0) == taken


def test_any_card_may_be_played_unless_captures_are_a_duty():
    cards = {"hands": ["7D 2C 2D 2H 2S 8C"], "table": "3C JC QC KC"}
    assert len(after("", 4, **cards).legal_actions()) == 6
    assert after("", 4, Rules(must_capture=True), **cards).legal_actions() == (Card("7D"),)


def test_the_example_pile_is_worth_80():
    view = Game(seed=0).view()
    cards = ["KD", "QH", "9D", "7H", "6D", "5D", "5H", "4H", "3D", "AH"]
    assert sum(view.value(Card(card)) for card in cards) == 80


@every_player_count
def test_the_lead_moves_on_one_seat_a_deal(players):
    game = Game(players, deals=5, auto_capture=True, seed=0)
    leaders = []
    while not game.done:
        leaders.append(game.mover)
        play_randomly(game, moves=24)
    assert leaders == [deal % players for deal in range(5)]
