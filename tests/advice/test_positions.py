import numpy as np
import pytest

from chinese_ten_agents.analysis.advice import read_position
from chinese_ten_env import Game, InputError, Rules, sample_game
from chinese_ten_env.core.cards import DECK, parse_cards
from chinese_ten_env.engine import layout

SIX = "AH 7D TH 5S KC 2C"
TABLES = [
    (2, "standard"),
    (3, "standard"),
    (4, "standard"),
    (4, "taiwan"),
    (2, "main-merah"),
    (3, "main-merah"),
    (3, Rules(must_capture=True)),
    (2, Rules(hand_size=13)),
]


def typed(hand, table, *piles, **more):
    return {"hand": hand, "table": table, "piles": piles, **more}


def typed_position(cards, players=None, rules=None, seat=None):
    return read_position(cards | {"players": players, "rules": rules, "seat": seat})


def views_of(game, rng):
    while not game.done:
        yield game.view()
        game.apply(rng.choice(game.legal_actions()))


def assert_typed_as_seen(view):
    singles = {"pending": view.pending, "bottom": view.bottom}
    cards = typed(view.hand, view.table, *view.piles, **singles)
    position = typed_position(cards, view.players, view.rules, view.place)
    differs = position.view.observation != view.observation
    differs[layout.LAID_AT : layout.VALUES] = False  # A typed position has no history.
    if any("bonus" in note for note in position.notes):
        differs[layout.BONUS_TAKER : layout.LAYS] = False
    assert not differs.any(), view
    assert position.view.legal == view.legal

    cards = typed(view.hand, view.table, gone=view.piles, **singles)
    from_gone = typed_position(cards, view.players, view.rules).view
    assert (from_gone.place, from_gone.unseen) == (view.place, view.unseen)


@pytest.mark.parametrize(("players", "rules"), TABLES)
def test_every_position_of_real_games_is_read_as_the_engine_shows_it(players, rules):
    rng = np.random.default_rng(0)
    for seed in range(3):
        for view in views_of(Game(players, rules, seed=seed), rng):
            assert_typed_as_seen(view)


@pytest.mark.parametrize("table", ["KC KD KH KS", "5C 5D 5H 2S", "AC AD 9C 9D", "7C 7D 7H 7S"])
@pytest.mark.parametrize("rules", ["standard", "taiwan"])
def test_rare_opening_tables_are_accepted(table, rules):
    rng = np.random.default_rng(1)
    for _ in range(3):
        rest = rng.permutation([card for card in DECK if card not in parse_cards(table)])
        deal = {"hands": rest[:24].reshape(4, 6), "table": table, "stock": rest[24:]}
        for view in views_of(Game(4, rules, deal=deal), rng):
            assert_typed_as_seen(view)


def test_players_and_seat_follow_from_the_counts():
    view = typed_position(typed(SIX, "9C 3H 3S QD", gone="4C 6C JC JD")).view
    assert (view.players, view.place) == (4, 2)


def test_counts_that_fit_several_tables_say_so():
    game = Game(2, seed=0)
    while len(game.view().hand) > 1 or game.view().pending is not None:
        game.apply(game.legal_actions()[0])
    view = game.view()
    position = typed_position(typed(view.hand, view.table, gone=view.piles))
    assert position.view.players == 2
    assert "fit 2 or 3 or 4 players" in position.notes[0]


def test_points_are_known_only_with_the_own_pile():
    table = "9C 3H 3S QD"
    assert typed_position(typed(SIX, table)).piles_known
    assert not typed_position(typed(SIX, table, gone="4H 6C")).piles_known
    assert typed_position(typed(SIX, table, "", gone="4H 6C")).piles_known


def test_a_bottom_card_that_is_not_given_counts_as_unseen():
    cards = typed(SIX, "9C 3H 3S QD", gone="4C 6C JC JD 4D 6D")
    position = typed_position(cards, rules="taiwan")
    assert (position.view.bottom, len(position.view.unseen)) == (None, 36)
    assert "--bottom" in position.notes[0]


@pytest.mark.parametrize(
    ("cards", "options", "reason"),
    [
        (typed(SIX, "AH 3H 3S QD"), {}, "AH is given 2 times, in --hand and --table"),
        (typed("AH AH", "9C"), {}, "AH is given 2 times, in --hand"),
        (typed("", "9C"), {}, "hand is empty"),
        (typed(SIX, "9C 3H 3S QD", "4C 5C"), {}, "--pile number 1 are not matched pairs"),
        (typed(SIX, "9C 3H 3S QD", gone="JC JD JH"), {}, "--gone are not matched pairs"),
        (typed(SIX, "9C 3H 3S"), {"players": 4}, "come to 4, 6, 8 or 10 .by seat., not 3"),
        (typed("AH 7D", "9C 3H 3S QD"), {}, "No other number of players fits"),
        (typed(SIX + " 2D", "9C 3H 3S QD"), {"players": 4}, "starts with 6 cards"),
        (typed(SIX, "QC QD 3H 3S", gone="QH QS"), {}, "can't clear.*QC QD"),
        (typed("7D TH 5S KC 2C 2D", "AC AD AH 9C 9D 3C"), {}, "can't clear"),
        (typed(SIX, "QC QD JC JD 4C 6C"), {}, "opening table of 6 cards, not 4"),
        (typed(SIX, "QC QD QH QS"), {}, "dealer takes"),
        (typed(SIX, "", gone="4C 6C JC JD"), {}, "starts with 4 cards on the table"),
        (typed(SIX, "9C 3H 3S QD"), {"seat": 2}, "seat 0's turn, not seat 2's"),
        (typed(SIX, "9C 3H 3S QD", "4C 6C"), {}, "seat 1 has laid only 0"),
        (typed(SIX, "9C 3H 3S QD", *[""] * 5), {}, "4 piles, not 5"),
        (typed(SIX, "9C 3H 3S QD", *[""] * 4, gone="4C 6C"), {}, "Drop --gone"),
        (typed(SIX, "9C 3H 3S QD", pending="QC"), {}, "nothing to pick"),
        (typed(SIX, "9C QH QS QD", pending="QC"), {}, "sweeps"),
        (typed(SIX, "9C 3H 3S QD", bottom="QC"), {"rules": "taiwan"}, "Only the last seat"),
        (typed(SIX, "9C 3H 3S QD"), {"rules": "tiawan"}, "Did you mean 'taiwan'"),
    ],
)
def test_an_impossible_position_is_refused_with_its_reason(cards, options, reason):
    with pytest.raises(InputError, match=reason):
        typed_position(cards, **options)


def test_a_mistyped_position_is_either_refused_or_clears():
    rng, accepted, refused = np.random.default_rng(2), 0, 0
    for seed in range(5):
        for view in views_of(Game(2, seed=seed), rng):
            for _ in range(4):
                swap = rng.permutation([*view.hand, *view.table, *view.unseen]).tolist()
                hand, table = swap[: len(view.hand)], swap[len(swap) - len(view.table) :]
                cards = typed(hand, table, *view.piles)
                try:
                    game = sample_game(typed_position(cards, 2).view, rng)
                except InputError:
                    refused += 1
                    continue
                accepted += 1
                while not game.done:
                    game.apply(game.legal_actions()[0])
                assert game.table == ()
    assert min(accepted, refused) > 50
