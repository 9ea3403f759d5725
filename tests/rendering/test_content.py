import re

import numpy as np
import pytest

from chinese_ten_env import Card, Game, Rules
from chinese_ten_env.core.cards import DECK
from chinese_ten_env.rendering import render_game
from chinese_ten_env.rendering.canvas import face
from chinese_ten_env.rendering.picture import HEIGHT, WIDTH, Painter, draw_scene
from chinese_ten_env.rendering.scene import scene_of

from ..records.games import SETTINGS, recorded

CROWDED = (2, Rules(table_size=20, redeal=True), 1)
LONG_HANDS = (2, Rules(hand_size=13), 1)


def known_to(game, seat):
    view = game.view(seat)
    return set(DECK) - set(view.unseen)


def named_in(text):
    return {Card(name) for name in re.findall(r"\b[A2-9TJQK][CDHS]\b", text)}


@pytest.mark.parametrize("setting", SETTINGS)
def test_text_names_exactly_the_cards_that_a_seat_knows(setting):
    for game in recorded(*setting)[1]:
        assert named_in(render_game(game, "ansi")) == set(DECK)
        for seat in range(game.players):
            assert named_in(render_game(game, "ansi", seat)) == known_to(game, seat)


@pytest.mark.parametrize("setting", [*SETTINGS, CROWDED, LONG_HANDS])
def test_the_picture_has_exactly_the_known_cards_and_all_within_it(setting, monkeypatch):
    drawn, draw = set(), Painter.card

    def spy(self, card, x, y, width, dim=False):
        assert 0 < x < WIDTH - width
        assert 0 < y < HEIGHT - 1.4 * width
        drawn.add(card)
        draw(self, card, x, y, width, dim)

    monkeypatch.setattr(Painter, "card", spy)
    states = recorded(*setting)[1]
    for game in [*states[:30:9], states[-1]]:
        for seat in (None, game.players - 1):
            drawn.clear()
            frame = render_game(game, "rgb_array", seat)
            assert (frame.shape, frame.dtype) == ((HEIGHT, WIDTH, 3), np.uint8)
            assert drawn - {None} == (set(DECK) if seat is None else known_to(game, seat))


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_swapping_hidden_cards_changes_nothing_for_a_seat(mode):
    deal = recorded(4, "taiwan")[0].deals[0]
    hands, stock = deal["hands"], deal["stock"]
    other = {**deal, "hands": [hands[0], stock[:6], hands[3], hands[2]]}
    other["stock"] = [*stock[6:], *hands[1]]
    games = [Game(4, "taiwan", deal=cards) for cards in (deal, other)]
    assert np.array_equal(*(render_game(game, mode, 0) for game in games))
    assert not np.array_equal(*(render_game(game, mode) for game in games))


def test_a_known_position_reads_as_it_should():
    hands = [["7H", "AC", "2C", "4C", "5C", "8C"], ["AD", "2D", "4D", "5D", "6D", "7D"]]
    hands += [["AH", "2H", "4H", "5H", "6H", "8H"], ["AS", "2S", "4S", "5S", "7S", "8S"]]
    table = ["3C", "3H", "6S", "QD"]
    used = {*table, "QS", *(name for hand in hands for name in hand)}
    stock = ["QS", *(card.name for card in DECK if card.name not in used)]
    game = Game(4, deal={"hands": hands, "table": table, "stock": stock})
    game.apply(Card("7H"))
    assert render_game(game, "ansi", 1).endswith(
        "player_0 played 7H, which awaits a pick\nplayer_0 to pick a card to take: 3C 3H"
    )
    game.apply(Card("3H"))
    lines = render_game(game, "ansi", 1).splitlines()
    assert lines[1:6] == [
        "  player_0: 20 points, par 70",
        "    hand: 5 cards",
        "    pile: QD 7H 3H QS",
        "> player_1: 0 points, par 70",
        "    hand: AD 2D 4D 5D 6D 7D",
    ]
    assert lines[-4:] == [
        "stock: 23 cards",
        "table: 3C 6S",
        "player_0 played 7H, took 3H; flipped QS, took QD",
        "player_1 to play",
    ]
    assert "  player_3 (dealer): 0 points, par 70" in lines


@pytest.mark.parametrize(("deals", "heading"), [(1, "Deal over"), (3, "Match over")])
def test_the_last_frame_has_the_result(deals, heading):
    game = recorded(3, deals=deals)[1][-1]
    text = render_game(game, "ansi", 0)
    assert [float(margin) for margin in re.findall(r"margin (\S+)", text)] == list(game.result())
    assert text.splitlines()[-1].startswith(heading)


@pytest.mark.parametrize("width", [22, 48, 76])
def test_no_two_cards_look_alike(width):
    assert len({face(card, width).tobytes() for card in DECK}) == 52


def test_a_long_name_stays_out_of_the_rest_of_the_picture():
    game = Game(4, seed=0)
    short, long = (
        np.array(draw_scene(scene_of(game, None, ["a", "b", name, "d"])))
        for name in ("c", "撿é\n" + "W" * 400)
    )
    columns = np.flatnonzero((short != long).any(axis=(0, 2)))
    assert WIDTH / 3 < columns.min() < columns.max() < WIDTH * 0.6
